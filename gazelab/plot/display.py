"""Showing plots in a notebook, with no network, browser extension or running kernel.

HoloViews' own extension embeds several copies of all of Bokeh and Panel. Plain plots need one copy of Bokeh.
"""

import json
import uuid
from pathlib import Path
from typing import Any

import holoviews as hv
from bokeh.core.types import ID
from bokeh.embed import json_item
from bokeh.util.paths import static_path
from holoviews.core.dimension import LabelledData
from IPython import get_ipython
from IPython.display import publish_display_data

_EMBED = """<div id="{name}"></div><script>(function show(tries) {{
  if (window.gazelabBokeh && document.getElementById("{name}")) window.gazelabBokeh.embed.embed_item({item});
  else if (tries) setTimeout(show, 100, tries - 1);
}})(600)</script>"""

_carrier: dict[str, Any] = {}  # the cell whose output holds Bokeh, and the run of it that wrote it


def notebook(*, widgets: bool = False) -> None:
    """Make plots show in this notebook and in its HTML copy, in the house style, with nothing from the network.

    `widgets=True` loads Panel as well, for plots with sliders. That adds several megabytes to the notebook, and Panel
    asks its own server for style sheets, though it works without them.
    """
    from . import style  # noqa: F401

    if get_ipython() is None:
        return
    if widgets:
        hv.extension("bokeh", inline=True, logo=False)
    else:
        _send_bokeh()


def install() -> None:
    """Draw HoloViews objects with `_bundle`, unless the user has loaded HoloViews' extension."""
    if get_ipython() is not None and not getattr(hv.extension, "_loaded", False):
        hv.Store.set_display_hook("html+js", LabelledData, _bundle)


def _cell() -> tuple[str | None, int]:
    shell = get_ipython()
    return getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId"), shell.execution_count


def _send_bokeh() -> None:
    parts = ("bokeh", "bokeh-widgets", "bokeh-tables")
    source = "\n".join((Path(static_path()) / "js" / f"{part}.min.js").read_text("utf-8") for part in parts)
    # A private copy, so that Panel or another Bokeh version can still load beside it.
    script = (
        "if (!window.gazelabBokeh) { const other = window.Bokeh; delete window.Bokeh;\n"
        f"(function () {{ {source}\n}}).call(window);\n"
        "window.gazelabBokeh = window.Bokeh; window.Bokeh = other; }"
    )
    publish_display_data({"text/html": f"<script>{script}</script>"})
    _carrier["cell"], _carrier["run"] = _cell()


def _bundle(plot: hv.core.Dimensioned) -> tuple[dict[str, Any], dict[str, Any]]:
    if plot.traverse(specs=[hv.HoloMap]):
        notebook(widgets=True)
        return hv.Store.render(plot)
    cell, run = _cell()
    if not _carrier or (cell and cell == _carrier["cell"] and run != _carrier["run"]):  # running it again erased Bokeh
        _send_bokeh()
    name = ID(f"plot-{uuid.uuid4().hex}")
    item = json_item(hv.render(plot, backend="bokeh"), name, theme=hv.renderer("bokeh").theme)
    html = _EMBED.format(name=name, item=json.dumps(item, separators=(",", ":")).replace("<", "\\u003c"))
    return {"text/html": html, "text/plain": f"<{type(plot).__name__} plot>"}, {}
