"""Loss curves, during training and after it."""

import io
import time
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import DisplayHandle, Image, display
from matplotlib.figure import Figure

from ..errors import InputError
from .style import HEIGHT, INK, WIDE, colours, frame, log_ticks

POINTS = 200  # on a curve; each is the mean of the steps around it
DRAWING_SHARE = 0.03  # of the training time, at most
PANELS = 4  # stages shown at once


def history(losses: Any, title: str = "Training loss") -> hv.Overlay:
    """The loss, its terms and the validation loss by step, from a fitted model or its `history`."""
    table = losses if isinstance(losses, pd.DataFrame) else losses.history
    if table.empty:
        raise InputError("There is no history to plot. A model has one after fit(), but not after being loaded.")
    curves, layers = _curves(table), []
    for name, colour in _colours(curves).items():
        points = (curves[name].index, curves[name])
        layers.append(hv.Curve(points, "step", "loss", label=name).opts(color=colour, line_width=1.5))
        if name == "validation":
            layers.append(hv.Scatter(points, "step", "loss", label=name).opts(color=colour, size=6))
    values = pd.concat(curves.values())
    scale = {"logy": True, "yticks": log_ticks(values.min(), values.max())} if _wants_log(curves) else {}
    return hv.Overlay(layers).opts(**frame(title, WIDE, HEIGHT, legend_position="right", legend_offset=(8, 0), **scale))


class LiveLoss:
    """A training `callback` that redraws the losses in the running cell, with a panel for each stage of training.

    The figure is a plain picture, so it stays in a notebook that ran headless. Outside a notebook it draws nothing.
    """

    def __init__(self) -> None:
        self.stages: list[pd.DataFrame] = []
        self._handle: DisplayHandle | None = None
        self._due = 0.0

    def __call__(self, losses: pd.DataFrame) -> None:
        if self.stages and len(losses) >= len(self.stages[-1]) and losses["loss"].iloc[0] == self._first:
            self.stages.pop()
        self.stages.append(losses)
        if getattr(get_ipython(), "kernel", None) is None or time.perf_counter() < self._due:
            return
        started = time.perf_counter()
        if self._handle is None:
            self._handle = display(self.picture(), display_id=True)
            get_ipython().events.register("post_run_cell", self._finish)
        else:
            self._handle.update(self.picture())
        self._due = started + min(10, (time.perf_counter() - started) / DRAWING_SHARE)

    @property
    def _first(self) -> float:
        return self.stages[-1]["loss"].iloc[0]

    def _finish(self, _: object) -> None:
        """Draw the last steps, which the throttle may have skipped."""
        get_ipython().events.unregister("post_run_cell", self._finish)
        if self._handle is not None:
            self._handle.update(self.picture())
        self._handle, self._due = None, 0.0

    def picture(self) -> Image:
        """The latest stages, as a PNG."""
        shown = list(enumerate(self.stages, 1))[-PANELS:]
        figure = Figure(figsize=(WIDE / 100, 2.6), layout="constrained")
        for axes, (number, table) in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
            curves = _curves(table)
            for name, colour in _colours(curves).items():
                axes.plot(curves[name], "o-" if name == "validation" else "-", c=colour, label=name, lw=1.2, ms=3)
            axes.set_title(table.attrs.get("stage", f"stage {number}"), loc="left", size=9, weight="bold")
            axes.set_yscale("log" if _wants_log(curves) else "linear")
            axes.set_xlabel("step", size=8)
            axes.tick_params(which="both", labelsize=8)
            axes.spines[["top", "right"]].set_visible(False)
            beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(curves) > 2 else {}
            axes.legend(fontsize=7, frameon=False, handlelength=1.2, **beside)
        figure.savefig(png := io.BytesIO(), format="png", dpi=150)
        return Image(png.getvalue(), width=WIDE, alt="Losses by training step")


def _curves(table: pd.DataFrame) -> dict[str, pd.Series]:
    table = table.select_dtypes("number")
    terms = table.drop(columns="validation", errors="ignore")
    if terms.shape[1] == 2 and "loss" in terms:  # a single term is the loss itself
        terms = terms[["loss"]]
    bins = np.arange(len(table)) // -(-len(table) // POINTS)
    means = terms.groupby(bins).mean().set_index(table.index.to_series().groupby(bins).mean())
    return dict(means.items()) | ({"validation": table["validation"].dropna()} if "validation" in table else {})


def _colours(curves: dict[str, pd.Series]) -> dict[str, str]:
    return {"loss": INK} | colours(name for name in curves if name != "loss")


def _wants_log(curves: dict[str, pd.Series]) -> bool:
    values = pd.concat(curves.values())
    return bool(0 < 10 * values.min() < values.max())
