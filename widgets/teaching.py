"""Small controls for a notebook's figure."""

import inspect
from collections.abc import Callable
from typing import Any

from gazelab.errors import validate_keywords


def interact(function: Callable[..., Any], **controls: Any) -> None:
    """Show what `function` returns, redrawn as ipywidgets controls change. Run headless, it shows the first figure.

    Each keyword is an argument of the function: (low, high[, step]) for a slider, a list for a menu, or a widget.
    A control starts at the argument's default.
    """
    import ipywidgets
    from IPython.display import display

    from .base import is_headless

    parameters = inspect.signature(function).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        validate_keywords("interact", controls, parameters)  # ipywidgets ignores unknown keywords
    panel = ipywidgets.interactive(function, {"auto_display": not is_headless()}, **controls)
    if is_headless():
        display(function(**{control._kwarg: control.get_interact_value() for control in panel.kwargs_widgets}))
        return
    for control in panel.kwargs_widgets:
        if control.has_trait("continuous_update"):
            control.continuous_update = False
        if hasattr(getattr(control, "style", None), "description_width"):
            control.style.description_width = "initial"
    display(panel)
