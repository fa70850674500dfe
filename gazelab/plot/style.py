"""The house style. Every plot module imports this first, which makes Bokeh ready to draw."""

from collections.abc import Iterable
from itertools import cycle
from math import ceil, floor, log10

import holoviews as hv
import holoviews.plotting.bokeh
from bokeh.themes import Theme

from . import display

# Okabe and Ito's colours, which stay apart under colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#7b5ea7", "#8c6d31", "#b5b82e")
BLUE, ORANGE, GREEN, RED, PINK, SKY, *_ = PALETTE
INK, GREY = "#222222", "#999999"  # for the truth, and for baselines and guides
EVENT_COLOURS = {"fixation": SKY, "saccade": GREEN, "pso": PINK, "blink": GREY}
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
WIDE, HALF, HEIGHT = 860, 430, 300  # pixels: a notebook's width, and half of it

_TEXT = {"text_font": "system-ui, sans-serif", "text_color": INK}
THEME = Theme(
    json={
        "attrs": {
            "Plot": {"outline_line_color": None},
            "Toolbar": {"logo": None, "autohide": True},
            "Grid": {"grid_line_color": "#eeeeee"},
            "Title": _TEXT | {"text_font_size": "13px"},
            "Axis": {f"{part}_{key}": value for part in ("axis_label", "major_label") for key, value in _TEXT.items()}
            | {"axis_label_text_font_style": "normal", "minor_tick_line_color": None, "major_tick_in": 0}
            | {"axis_line_color": GREY, "major_tick_line_color": GREY, "axis_label_text_font_size": "12px"},
            "Legend": {f"label_{key}": value for key, value in _TEXT.items()}
            | {"label_text_font_size": "11px", "border_line_color": None, "background_fill_alpha": 0.7}
            | {"spacing": 0, "padding": 4, "glyph_height": 16, "label_height": 16},
            "BaseColorBar": {"title_text_font_style": "normal", "width": 12, "title_standoff": 8},
        }
    }
)


def colours(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name, in order. The name 'real' is always black."""
    palette = cycle(PALETTE)
    return {name: INK if name == "real" else next(palette) for name in dict.fromkeys(names)}


def frame(title: str = "", width: int = HALF, height: int = HEIGHT, **options: object) -> dict[str, object]:
    """Options for `.opts(**frame(...))`: size, grid, a title that stays text, and a wheel that scrolls the page."""
    shared = {"show_grid": True, "active_tools": ["pan"], "fontsize": {"title": "13px"}, "backend": "bokeh"}
    return {"title": literal(title), "width": width, "height": height} | shared | options


def square(pixels: int) -> dict[str, object]:
    """Options for a plot whose inner area is square, whatever its axes and legend need around it."""
    # HoloViews asks for a fixed outer size that it doesn't give, and Bokeh would warn of that in the notebook.
    return {"frame_width": pixels, "frame_height": pixels, "backend_opts": {"plot.sizing_mode": None}}


def log_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Round ticks for a logarithmic axis. Bokeh's own are evenly spaced numbers when it spans under two decades."""
    decades = range(floor(log10(low)) - 1, ceil(log10(high)) + 1)
    return [
        (tick := step * 10.0**power, f"{tick:g}")
        for power in decades
        for step in (1, 2, 5)[: 3 if high < 1e3 * low else 1]
    ]


def literal(text: str) -> str:
    """Keep a name from being read as a HoloViews title template or as mathematics."""
    return text.replace("{", "{{").replace("}", "}}").replace("$$", "$\u200b$")


if not hv.Store.current_backend or hv.Store.current_backend not in hv.Store.renderers:
    hv.Store.set_current_backend("bokeh")
hv.renderer("bokeh").theme = THEME
hv.renderer("bokeh").webgl = False  # thinned curves don't need it
display.install()
