"""Suggestions for misspelt keyword arguments, which Python itself makes only from version 3.13."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .errors import suggest_name

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def suggest_keywords(function: F) -> F:
    """Wrap `function` so that the TypeError for an unknown keyword suggests the nearest parameter.

    A function with ``**kwargs`` is returned unchanged. It must call `errors.validate_keywords` itself.
    """
    parameters = inspect.signature(function).parameters
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if takes_any_keyword or hasattr(function, "suggests_keywords"):
        return function
    valid_names = [name for name in parameters if name not in ("self", "cls")]

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        for keyword in kwargs:
            if keyword not in parameters:
                raise TypeError(
                    f"{function.__qualname__}() got an unexpected keyword argument {keyword!r}."
                    + suggest_name(keyword, valid_names)
                )
        return function(*args, **kwargs)

    call.suggests_keywords = True  # type: ignore[attr-defined]
    return cast(F, call)


def suggest_method_keywords(cls: type[T]) -> type[T]:
    """Apply `suggest_keywords` to the constructor and public methods that gazelab defines for `cls`."""
    for base in cls.__mro__:
        if base.__module__.partition(".")[0] != __package__:
            continue
        for name, member in list(vars(base).items()):
            if name.startswith("_") and name != "__init__":
                continue
            if isinstance(member, classmethod):
                setattr(base, name, classmethod(suggest_keywords(member.__func__)))
            elif inspect.isfunction(member):
                setattr(base, name, suggest_keywords(member))
    return cls


def wrap_public_names(module_name: str, import_name: Callable[[str], Any]) -> Callable[[str], Any]:
    """Return a `__getattr__` for a lazily loaded module, whose functions and classes then suggest keywords."""

    def get_public_name(name: str) -> Any:
        value = import_name(name)
        if inspect.isclass(value):
            suggest_method_keywords(value)
        elif inspect.isfunction(value) and (wrapper := suggest_keywords(value)) is not value:
            wrapper.__module__ = module_name  # where pickle finds the wrapper
            value = wrapper
        setattr(sys.modules[module_name], name, value)
        return value

    return get_public_name
