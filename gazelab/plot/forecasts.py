"""Forecasts on the ground plane, and their scores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import holoviews as hv
import numpy as np
import xarray as xr

from ..errors import InputError, reject_arguments, require_choice
from ..forecasting.regions import outline
from .style import BLUE, GREY, HALF, INK, WIDE, colours, frame, square

if TYPE_CHECKING:
    from ..forecasting.base import ForecastModel
    from ..forecasting.scoring import Models
    from ..forecasting.tracks import Walks
    from ..forecasting.windows import Windows
    from ..session.core import Session

MAP, CANONICAL = ["x (m)", "z (m)"], ["right (m)", "ahead (m)"]
REGIONS_DRAWN = 4
PANEL = 195  # pixels
BESIDE = {"legend_position": "right", "legend_offset": (12, 0)}


def forecast(session: Session, model: ForecastModel, at: float, level: float = 0.9) -> hv.Overlay:
    """One forecast on the map against what followed, with its alternatives and regions if the model has them."""
    result = model.predict(session, at=[at])
    one = result.isel(window=0)
    past = session.between(one["at"].item() - model.protocol.lags[0], one["at"].item() + 1e-3).values("position")
    layers, points = [], [past[:, ::2], one["position"].values[:, ::2], one["true_position"].values[:, ::2]]
    if "region_radius" in result:
        rings = outline(result, level, 64)[0, :: -max(1, result.sizes["horizon"] // REGIONS_DRAWN)][:REGIONS_DRAWN]
        regions = hv.Polygons(list(rings), MAP, label=f"{level:.0%} regions")
        layers.append(regions.opts(color=BLUE, fill_alpha=0.07, line_color=BLUE, line_alpha=0.25, show_legend=True))
        points += list(rings)
    elif level != 0.9:
        reject_arguments(f"{type(model).__name__} gives no regions", level=level)
    if "paths" in result:
        paths, weights = one["paths"].values[..., ::2], (one["weight"] / one["weight"].max()).values
        lines = [
            {MAP[0]: path[:, 0], MAP[1]: path[:, 1], "opacity": 0.15 + 0.5 * float(weight)}
            for path, weight in zip(paths, weights, strict=True)
        ]
        others = hv.Contours(lines, MAP, "opacity", label="alternatives")
        layers.append(others.opts(color=BLUE, line_alpha="opacity", line_width=1.3, show_legend=True))
        points += list(paths)
    layers.append(hv.Curve(points[1], *MAP, label="best path").opts(color=BLUE, line_width=3.5))
    layers += _truth(points[0], points[2], MAP)
    title = f"{session.title} at {one['at'].item():.1f} s"
    return hv.Overlay(layers).opts(**_square(title, points, 380), **BESIDE)


def forecast_examples(models: Models, walks: Walks, kind: str = "turns") -> hv.Layout:
    """The models' paths on a gentle, a moderate and a sharp turn (the paper's figure 6).

    With `kind="transitions"`, on turns that have only just begun (figure 8). Each panel faces the way the head does.
    """
    from ..forecasting import examples
    from ..forecasting.inputs import parse_inputs
    from ..forecasting.scoring import named
    from ..forecasting.tracks import Tracks
    from ..forecasting.windows import Windows

    is_turns, models = require_choice("kind", kind, ("turns", "transitions")) == "turns", named(models)
    tracks = Tracks.of(walks, parse_inputs(model.inputs for model in models.values()))
    windows = Windows.every(tracks, next(iter(models.values())).protocol)
    chosen = examples.by_sharpness(windows) if is_turns else examples.transitions(windows)
    panels = [_example(models, title + _mark(tracks.simulated), window) for title, window in chosen.items()]
    for panel in panels[:-1]:
        panel.opts(show_legend=False)
    return hv.Layout(panels).cols(len(panels)).opts(shared_axes=False, toolbar=None)


def _example(models: dict[str, ForecastModel], title: str, window: Windows) -> hv.Overlay:
    past, future = window.past().position[0, :, ::2], window.future().position[0, :, ::2]
    layers, points = [], [past, future]
    for name, colour in colours(models).items():
        models[name].require_fitted()
        points.append(models[name].forecast_blind(window)["position"][0, :, ::2])
        layers.append(hv.Curve(points[-1], *CANONICAL, label=name).opts(color=colour, line_width=2))
    options = _square(title, points, PANEL) | {"fontsize": {"title": "11px"}}
    return hv.Overlay(layers + _truth(past, future, CANONICAL)).opts(**options, **BESIDE)


def _truth(past: np.ndarray, future: np.ndarray, axes: list[str]) -> list[hv.Element]:
    return [
        hv.Curve(past, *axes, label="observed").opts(color=INK, line_width=3),
        hv.Curve(future, *axes, label="what followed").opts(color=INK, line_width=2, line_dash="dashed"),
        hv.Scatter(past[-1:], *axes).opts(color=INK, size=8),
    ]


def _square(title: str, points: list[np.ndarray], pixels: int) -> dict[str, Any]:
    """Options for a square map that holds all the points, with a metre as long across as up."""
    low, high = np.nanmin(np.concatenate(points), axis=0), np.nanmax(np.concatenate(points), axis=0)
    middle, half = (low + high) / 2, max(0.55 * (high - low).max(), 0.25)
    x, y = ((float(centre - half), float(centre + half)) for centre in middle)
    options = frame(title, xlim=x, ylim=y) | square(pixels)
    return {name: value for name, value in options.items() if name not in ("width", "height")}


def _mark(simulated: object) -> str:
    return " (simulated)" if simulated else ""


def _one_split(scores: xr.Dataset) -> xr.Dataset:
    if "split" in scores.dims:
        raise InputError(
            f"These scores hold several splits. Choose one: scores.sel(split={scores['split'].values[0]!r})."
        )
    return scores


def forecast_error(scores: xr.Dataset) -> hv.Overlay:
    """Each model's mean distance from the truth by horizon, with its 95% interval."""
    error, layers = _one_split(scores)["error"], []
    for name, colour in colours(error["model"].values.tolist()).items():
        estimate, low, high = error.sel(model=name).transpose("interval", ...).values
        if np.isfinite(low).all():
            band = hv.Area((error["horizon"], low, high), "horizon (s)", ["error (m)", "high"])
            layers.append(band.opts(color=colour, alpha=0.08, line_alpha=0))
        layers.append(hv.Curve((error["horizon"], estimate), "horizon (s)", "error (m)", label=name).opts(color=colour))
    title = "Error by horizon" + _mark(scores.attrs.get("simulated"))
    return hv.Overlay(layers).opts(**frame(title, WIDE, 340, **BESIDE, ylim=(0, None)))


def forecast_coverage(scores: xr.Dataset) -> hv.Overlay:
    """How often the regions hold the walker, against how often they promise to."""
    coverage, axes = _one_split(scores)["level_coverage"].dropna("model", how="all"), ("promised (%)", "covered (%)")
    if not coverage.sizes["model"]:
        raise InputError("None of these models gives regions. Score a gazelab.Forecaster.")
    layers, promised = (
        [hv.Curve([(40, 40), (100, 100)], *axes).opts(color=GREY, line_dash="dashed")],
        100 * coverage["level"].values,
    )
    for name, colour in colours(coverage["model"].values.tolist()).items():
        estimate, low, high = coverage.sel(model=name).transpose("interval", ...).values
        layers.append(
            hv.Segments((promised, low, promised, high), [*axes, "x1", "y1"]).opts(color=colour, line_width=2)
        )
        layers.append(hv.Scatter((promised, estimate), *axes, label=name).opts(color=colour, size=8))
    title = "Coverage of the regions" + _mark(scores.attrs.get("simulated"))
    return hv.Overlay(layers).opts(**frame(title, HALF, 340, legend_position="top_left"))


def forecast_differences(scores: xr.Dataset, reference: str, score: str = "ade") -> hv.Overlay:
    """Each model's score less that of `reference`, with the paired 95% interval. Left of the line is better."""
    known = [str(name).removesuffix("_difference") for name in scores if str(name).endswith("_difference")]
    difference = _one_split(scores)[f"{require_choice('score', score, known)}_difference"]
    require_choice("reference", reference, scores["model"].values.tolist())
    difference = difference.sel(reference=reference).drop_sel(model=reference)
    estimate, low, high = difference.transpose("interval", ...).values
    rows, axis = -np.arange(len(estimate)), f"{difference.attrs['long_name']} ({difference.attrs['units']})"
    layers = [
        hv.Segments((low, rows, high, rows), [axis, "model", "x1", "y1"]).opts(color=BLUE, line_width=2),
        hv.Scatter((estimate, rows), axis, "model").opts(color=BLUE, size=8),
        hv.Curve([(0, 0.6), (0, rows[-1] - 0.6)], axis, "model").opts(color=GREY, line_dash="dashed", line_width=1.5),
    ]
    ticks = list(zip(rows.tolist(), difference["model"].values.tolist(), strict=True))
    title = f"Against {reference}" + _mark(scores.attrs.get("simulated"))
    return hv.Overlay(layers).opts(
        **frame(title, 600, 110 + 22 * len(rows), yticks=ticks, ylabel="", padding=(0.05, 0))
    )


def forecast_inputs(
    session: Session, model: ForecastModel, at: float, times: int = 3, eye_height: float = 1.6
) -> hv.Layout:
    """What the walker saw at `at` and in the next seconds, with the forecast (the paper's figure 7).

    Where the camera is known, the predicted (red) and true (green) paths are drawn on the ground in the frame,
    `eye_height` metres below the head. Otherwise, and without scene features, they are drawn on a map.
    """
    from .scenes import scene

    if eye_height != 1.6 and not (session.camera and "shot_index" in session):
        reject_arguments(
            f"{session.name} lacks a camera or scene features, so paths go on a map", eye_height=eye_height
        )
    rows = []
    for second in range(times):
        time = at + second
        shot = session.values("shot_index")[session.row(time)] if "shot_index" in session else -1
        time = session.values("shot_time")[shot] if shot >= 0 else time
        panels, row = list(scene(session, time)) if shot >= 0 else [], session.row(time)
        if panels and session.camera and session.has_video[row]:
            result, camera = model.predict(session, at=[time]).isel(window=0), session.camera
            pose, layers = (session.values("position")[row], session.values("rotation")[row]), list(panels[0])
            for name, colour in (("true_position", "#00c853"), ("position", "#ff1744")):
                u, v = (camera.project(result[name].values - [0, eye_height, 0], *pose) / camera[:2]).T
                layers.append(hv.Curve((u, 1 - v), "x", "y").opts(color=colour, line_width=4))
            panels[0] = hv.Overlay(layers).opts(**panels[0].opts.get("plot", backend="bokeh").kwargs)
        else:
            small = square(PANEL) | {"fontsize": {"title": "11px"}}
            panels.append(forecast(session, model, time).opts(**small, show_legend=second == times - 1))
        rows.append(panels)
    columns = times if all(len(panels) == 1 for panels in rows) else len(rows[0])
    return hv.Layout([panel for panels in rows for panel in panels]).cols(columns).opts(shared_axes=False, toolbar=None)
