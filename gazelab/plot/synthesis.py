"""Plots that judge synthetic gaze."""

from collections.abc import Mapping, Sequence

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError, require_choice
from ..gaze.core import Gaze
from .gaze import AMPLITUDE, FREQUENCY, PEAK, POWER, TIME, clean_range
from .style import BLUE, DIVERGING, GREY, HALF, INK, ORANGE, WIDE, colours, frame, log_ticks
from .zoom import long_curve


def comparison(real: Gaze, synthetic: Mapping[str, Gaze]) -> hv.Layout:
    """The EyeMakeYou paper's figure 2: a row for each generator, with position and velocity over the real ones."""
    panels, real = [], real.best_eye()
    rows = {"real": real} | {name: gaze.best_eye() for name, gaze in synthetic.items()}
    limits = {}
    for kind in ("position", "velocity"):  # room for every model, but no wild one may flatten the rest
        low, high = clean_range([real], kind == "velocity")
        wanted = clean_range(rows.values(), kind == "velocity")
        limits[kind] = tuple(np.clip(wanted, low - (high - low) / 3, high + (high - low) / 3).tolist())
    for name, gaze in rows.items():
        for kind, unit in (("position", "°"), ("velocity", "°/s")):
            scale, layers = hv.Dimension(kind, unit=unit), []
            shown = [(gaze, (BLUE, ORANGE))]
            for one, pair in shown if gaze is real else [(real, ("#cccccc",) * 2), *shown]:
                values = one.position if kind == "position" else one.velocity().values
                for axis, colour in zip(values.T, pair, strict=True):
                    layers.append(long_curve(one.time, axis, TIME, scale).opts(color=colour, line_width=1.1))
            title = f"{name} ({gaze.mark})" if gaze.mark else name
            key = "x blue, y orange" if gaze is real else "real in grey"
            options = frame(title if kind == "position" else key, HALF, 180, ylim=limits[kind])
            panels.append(hv.Overlay(layers).opts(**options))
    return hv.Layout(panels).cols(2)


def synthesis_scores(scores: xr.Dataset, variables: str | Sequence[str], task: str | None = None) -> hv.Layout:
    """A panel for each named score of `score_synthesis`, with a point and an interval for each model."""
    scores, suffix = _one_task(scores, task)
    names = [variables] if isinstance(variables, str) else variables
    plain = [str(name) for name, score in scores.items() if score.dims == ("model", "interval")]
    panels = []
    for name in names:
        score = scores[require_choice("score", name, plain)]
        table = pd.DataFrame(score.to_pandas()).reset_index()[::-1]
        table["colour"] = table["model"].map(_colours(scores))
        unit = None if score.attrs["units"] == "1" else score.attrs["units"]
        value = hv.Dimension(name, label=score.attrs["long_name"], unit=unit)
        points = hv.Points((table["estimate"], table["model"], table["colour"]), [value, "model"], "colour")
        bars = hv.Segments(
            (table["low"], table["model"], table["high"], table["model"]), [value, "model", "high", "to"]
        )
        options = frame(suffix, HALF, 90 + 24 * len(table), ylabel="", padding=(0.08, 0))
        panels.append((bars.opts(color=GREY, line_width=1.5) * points.opts(color="colour", size=9)).opts(**options))
    return hv.Layout(panels).cols(2).opts(shared_axes=False)


def realism(scores: xr.Dataset, task: str | None = None) -> hv.Layout:
    """The fixation spectrum and the main sequence of each model in `score_synthesis`, with their intervals."""
    scores, suffix = _one_task(scores, task)
    panels: list[hv.Overlay] = []
    for name, x, y in (("spectrum", FREQUENCY, POWER), ("main_sequence", AMPLITUDE, PEAK)):
        layers = []
        for model, colour in _colours(scores).items():
            table = pd.DataFrame(scores[name].sel(model=model).to_pandas()).dropna(subset="estimate")
            band = table.dropna()
            if len(band):
                area = hv.Area((band.index, band["low"], band["high"]), x, [y, "high"])
                layers.append(area.opts(color=colour, alpha=0.15, line_alpha=0))
            layers.append(
                hv.Curve((table.index, table["estimate"]), x, y, label=model).opts(color=colour, line_width=1.6)
            )
        title = f"{name.replace('_', ' ').capitalize()}, {suffix}"
        legend = {"show_legend": False} if panels else {"legend_position": "bottom_left"}
        panels.append(
            hv.Overlay(layers).opts(**frame(title, HALF, 340, logx=True, xticks=log_ticks(0.6, 500), **legend))
        )
    return hv.Layout(panels).opts(shared_axes=False)


def state(
    result: xr.Dataset, model: str = "real", task: str | None = None, rounds: str | Sequence[str] | None = None
) -> hv.Overlay:
    """The paper's figure 3: correlations of ratings with features, from `state_correlations` or `score_synthesis`.

    A thin box marks p < 0.05, as in the paper. A thick one marks what survives false-discovery control.
    """
    if "state_rho" in result:
        result = result.sel(model=require_choice("model", model, result["model"].values.tolist()))
        result = result[["state_rho", "state_p", "state_q", "people"]].rename(state_rho="rho", state_p="p", state_q="q")
    if "rho" not in result:
        raise InputError("These scores hold no state analysis. Score a corpus with ratings: see Corpus.join.")
    result, suffix = _one_task(result, task)
    present = result["rho"].dropna("round", how="all")["round"].values.tolist()
    if not present:
        raise InputError(f"{suffix} has too few rated people for a correlation. It takes five.")
    asked = [rounds] if isinstance(rounds, str) else rounds or (present[:1] if len(present) == 2 else present)
    result = result.sel(round=[require_choice("round", name, present) for name in asked])
    cells = result[["rho", "p", "q"]].to_dataframe(["round", "rating", "feature"]).reset_index()
    cells["feature"] = cells["feature"].str.replace("_", " ")
    cells["row"] = cells["round"] + ": " + cells["rating"].str.replace("_", " ")
    features, rows = (list(dict.fromkeys(cells[column])) for column in ("feature", "row"))
    across, down = cells["feature"].map(features.index), -cells["row"].map(rows.index)
    cells = cells.assign(x0=across - 0.5, y0=down - 0.5, x1=across + 0.5, y1=down + 0.5)
    corners, details = ["x0", "y0", "x1", "y1"], ["rho", "p", "q", "feature", "row"]
    heat = hv.Rectangles(cells, corners, details).opts(color="rho", cmap=DIVERGING, clim=(-1, 1), line_color="white")
    heat.opts(colorbar=True, clabel="ρ", tools=["hover"], hover_tooltips=details, line_width=0.5)
    boxes = [
        hv.Rectangles(cells[cells[column] < 0.05], corners).opts(fill_alpha=0, line_color=INK, line_width=width)
        for column, width in (("p", 0.6), ("q", 2))
    ]
    name = f"{model}, " if "model" in result.coords else ""
    options = frame(f"{name}{suffix}. Thin box: p < 0.05; thick: q < 0.05", WIDE + 60, 235 + 18 * len(rows))
    options |= {"xticks": list(enumerate(features)), "yticks": [(-number, row) for number, row in enumerate(rows)]}
    options |= {"xrotation": 90, "xlabel": "", "ylabel": "", "show_grid": False, "padding": 0.003}
    return hv.Overlay([heat, *boxes]).opts(**options | {"fontsize": {"title": "13px", "ticks": "10px"}})


def _one_task(scores: xr.Dataset, task: str | None) -> tuple[xr.Dataset, str]:
    """One task's scores, by default those of the task with most people, and words for a title."""
    if "task" in scores.dims:
        tasks = scores["task"].values.tolist()
        sizes = scores["people"].transpose("task", ...).values.reshape(len(tasks), -1)
        scores = scores.sel(
            task=require_choice("task", task or tasks[np.nan_to_num(sizes).max(axis=1).argmax()], tasks)
        )
    return scores, f"{scores['task'].item()}{' (simulated)' * bool(scores.attrs.get('simulated'))}"


def _colours(scores: xr.Dataset) -> dict[str, str]:
    """The controls are grey, so that colour means a model."""
    greys = {"reference": "#bbbbbb", "reference + noise": "#777777"}
    names = scores["model"].values.tolist()
    chosen = greys | colours(name for name in names if name not in greys)
    return {name: chosen[name] for name in names}
