"""Plots of eye position: over time, over the screen, and its dynamics."""

from collections.abc import Iterable, Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from .. import clock
from ..errors import InputError, reject_arguments
from ..gaze import signal
from ..gaze.core import Gaze
from ..gaze.events.mnh import mnh
from ..gaze.track import Track
from .style import BLUE, EVENT_COLOURS, GREY, HALF, INK, ORANGE, SEQUENTIAL, WIDE, colours, frame, log_ticks, square
from .zoom import long_curve

Recordings = Gaze | Mapping[str, Gaze]

TIME = hv.Dimension("time", unit="s")
X, Y = hv.Dimension("x", unit="°"), hv.Dimension("y", unit="°")
AMPLITUDE, PEAK = hv.Dimension("amplitude", unit="°"), hv.Dimension("peak_velocity", label="peak speed", unit="°/s")
FREQUENCY, POWER = hv.Dimension("frequency", unit="Hz"), hv.Dimension("power", unit="dB re 1 deg²/Hz")


def trace(
    gaze: Recordings, events: str | pd.DataFrame | None = "mnh", *, velocity: bool = False
) -> hv.Overlay | hv.Layout:
    """Position, or velocity, over time. Zooming in shows every sample.

    One eye gives one panel, shaded by `events`: a detector's name, a table of events, or None. Two eyes, or a mapping
    of names to recordings, give an x and a y panel with a colour for each.
    """
    named, title = _named(gaze)
    values = {name: _signal(one, velocity) for name, one in named.items()}
    unit = "°/s" if velocity else "°"
    if isinstance(gaze, Gaze) and not gaze.eyes:
        (time, both), scale = values[""], hv.Dimension("velocity" if velocity else "position", unit=unit)
        layers = [
            long_curve(time, axis, TIME, scale, name).opts(color=colour, line_width=1.2)
            for name, axis, colour in zip("xy", both.T, (BLUE, ORANGE), strict=True)
        ]
        if "target" in gaze.data and not velocity:
            targets = gaze.data["target"].values.T
            layers += [_steps(gaze.time, axis, scale) for axis in targets if np.isfinite(axis).any()]
        layers += _shading(gaze.events(events) if isinstance(events, str) else events)
        return hv.Overlay(layers).opts(**_over_time(title, 300, clean_range([gaze], velocity)))
    if not (isinstance(events, str) and events == "mnh"):
        reject_arguments("only the trace of one eye is shaded", events=events)
    panels = []
    for axis, letter in enumerate("xy"):
        scale = hv.Dimension(f"{letter} {'velocity' if velocity else 'position'}", unit=unit)
        layers = [
            long_curve(values[name][0], values[name][1][:, axis], TIME, scale, name).opts(color=colour, line_width=1.2)
            for name, colour in colours(named).items()
        ]
        panels.append(
            hv.Overlay(layers).opts(
                **_over_time("" if axis else title, 220, clean_range(named.values(), velocity, axis))
            )
        )
    return hv.Layout(panels).cols(1)


def scanpath(gaze: Gaze, events: str | pd.DataFrame = "mnh") -> hv.Overlay:
    """Fixations in order, with area for duration and colour for time. Of two eyes, the one with fewer losses."""
    gaze = gaze.best_eye()
    table = gaze.events(events) if isinstance(events, str) else events
    table = table[table["eye"] == gaze.attrs["eye"]] if "eye" in table else table
    fixations = table[table["label"] == "fixation"]
    duration, onset = hv.Dimension("duration", unit="s"), hv.Dimension("onset", unit="s")
    points = hv.Points(fixations, [X, Y], [duration, onset]).opts(
        size=(hv.dim("duration") ** 0.5 * 18).clip(3, 40), color="onset", cmap=SEQUENTIAL, alpha=0.75
    )
    points.opts(colorbar=len(fixations) > 0, clabel="time (s)", tools=["hover"], line_color=None)
    path = hv.Path([fixations[["x", "y"]]], [X, Y]).opts(color=GREY, line_width=0.7)
    return (path * points).opts(**_over_screen(f"Scanpath: {gaze.title}", fixations[["x", "y"]].to_numpy()))


def heatmap(gaze: Recordings, blur: float = 0.5) -> hv.Image:
    """Where gaze dwelt, smoothed by a Gaussian of `blur` degrees. Several recordings add up; blinks don't count."""
    named, title = _named(gaze)
    tracks = [Track.of(one) for one in named.values()]
    points = np.concatenate([track.position[track.clean] for track in tracks])
    seconds = np.concatenate([np.full(track.clean.sum(), np.nan_to_num(1 / track.rate)) for track in tracks])
    options = _over_screen(f"Heat map: {title}", points)
    (left, right), (bottom, top) = bounds = _square(points)
    cell = (right - left) / 160
    dwell = gaussian_filter(np.histogramdd(points, 160, bounds, weights=seconds)[0], blur / cell) / cell**2
    density = hv.Dimension("dwell", unit="s/deg²")
    image = hv.Image(dwell.T[::-1].astype(np.float32), [X, Y], density, bounds=(left, bottom, right, top))
    return image.opts(**options, cmap="gist_heat_r", colorbar=True, clabel="dwell (s/deg²)", tools=["hover"])


def main_sequence(gaze: Recordings, method: str = "mnh") -> hv.Overlay:
    """Each saccade's peak speed against its amplitude, on logarithmic axes."""
    named, title = _named(gaze)
    tables = {name: one.events(method).query("label == 'saccade' and amplitude > 0") for name, one in named.items()}
    layers = [
        hv.Scatter(tables[name], AMPLITUDE, PEAK, label=name).opts(color=colour, size=4, alpha=0.6)
        for name, colour in colours(named).items()
    ]
    every = pd.concat(tables.values())
    sizes, speeds = np.r_[every["amplitude"], 0.5, 10], np.r_[every["peak_velocity"], 50, 400]
    xlim, ylim = ((values.min() / 1.2, values.max() * 1.2) for values in (sizes, speeds))
    axes: dict[str, Any] = {
        "logx": True,
        "logy": True,
        "xlim": xlim,
        "ylim": ylim,
        "xticks": log_ticks(*xlim),
        "yticks": log_ticks(*ylim),
    }
    return hv.Overlay(layers).opts(**frame(f"Main sequence: {title}", legend_position="bottom_right", **axes))


def spectrum(gaze: Recordings) -> hv.Overlay:
    """The power spectrum of position within fixations: drift on the left, the tracker's noise on the right."""
    named, title = _named(gaze)
    layers = []
    for name, colour in colours(named).items():
        track = Track.of(named[name])
        hertz, level = signal.fixation_level(track.position, mnh(track)["fixation"], track.rate)
        layers.append(hv.Curve((hertz, level), FREQUENCY, POWER, label=name).opts(color=colour, line_width=1.5))
    options = frame(f"Fixation spectrum: {title}", logx=True, xticks=log_ticks(2, 1000), legend_position="bottom_left")
    return hv.Overlay(layers).opts(**options)


def _named(gaze: Recordings) -> tuple[dict[str, Gaze], str]:
    """One eye under each name, and a title that carries every mark."""
    given = {"": gaze} if isinstance(gaze, Gaze) else gaze
    if not isinstance(given, Mapping) or not given or not all(isinstance(one, Gaze) for one in given.values()):
        raise InputError(f"Expected a Gaze, or a mapping of names to them, not {gaze!r:.80}.")
    named: dict[str, Gaze] = {}
    recordings = dict(given)
    simulated = all(one.attrs.get("simulated") for one in recordings.values())
    for name, one in recordings.items():
        marks = [word for word in one.mark.split(", ") if word and word not in str(name)]
        marks = [word for word in marks if name and not (word == "simulated" and simulated)]
        label = f"{name} ({', '.join(marks)})" if marks else str(name)
        named |= {f"{label} {eye}".strip(): one.eye(eye) for eye in one.eyes} or {label: one}
    names = {one.name for one in recordings.values() if "name" in one.attrs}
    title = (names.pop() if len(names) == 1 else f"{len(recordings)} recordings") + " (simulated)" * simulated
    return named, next(iter(recordings.values())).title if len(recordings) == 1 else title


def _signal(gaze: Gaze, velocity: bool) -> tuple[np.ndarray, np.ndarray]:
    """Time and values, with a missing sample in each gap of the clock so that no line crosses it."""
    rows = np.flatnonzero(clock.gaps(gaze.time, gaze.rate)) + 1
    values = gaze.velocity().values if velocity else gaze.position
    return np.insert(gaze.time, rows, gaze.time[rows - 1]), np.insert(values, rows, np.nan, axis=0)


def clean_range(recordings: Iterable[Gaze], velocity: bool, axis: int | slice = slice(None)) -> tuple[float, float]:
    """The range of the clean samples: a blink's edges would flatten everything else."""
    tracks = [Track.of(one) for one in recordings]
    values = np.concatenate(
        [(track.velocity if velocity else track.position)[track.clean, axis].ravel() for track in tracks]
    )
    low, high = (np.nanmin(values), np.nanmax(values)) if np.isfinite(values).any() else (0, 0)
    margin = 0.08 * (high - low) or 1
    return float(low - margin), float(high + margin)


def _shading(events: pd.DataFrame | None) -> list[hv.Element]:
    if events is None:
        return []
    layers = []
    for label, rows in events[events["label"] != "fixation"].groupby("label", sort=False):
        spans = hv.VSpans((rows["onset"], rows["onset"] + rows["duration"]), label=label)
        layers.append(spans.opts(color=EVENT_COLOURS.get(label, GREY), alpha=0.25, line_alpha=0, show_legend=True))
    return layers


def _steps(time: np.ndarray, target: np.ndarray, scale: hv.Dimension) -> hv.Curve:
    moves = np.flatnonzero(np.diff(np.nan_to_num(target, nan=1e9)))
    rows = np.unique(np.r_[0, moves, moves + 1, len(time) - 1])
    return long_curve(time[rows], target[rows], TIME, scale, "target").opts(
        color=INK, line_width=0.8, line_dash="dotted"
    )


def _over_time(title: str, height: int, limits: tuple[float, float]) -> dict[str, object]:
    tools = {"default_tools": ["xpan", "xwheel_zoom", "box_zoom", "reset", "save"], "active_tools": ["box_zoom"]}
    return frame(title, WIDE, height, legend_position="right", legend_offset=(8, 0), padding=0, ylim=limits, **tools)


def _square(points: np.ndarray) -> list[tuple[float, float]]:
    """Equal x and y ranges around the points."""
    low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else (np.zeros(2), np.zeros(2))
    half = 0.53 * (high - low).max() + 1
    return [(float(centre - half), float(centre + half)) for centre in (low + high) / 2]


def _over_screen(title: str, points: np.ndarray) -> dict[str, object]:
    xlim, ylim = _square(points)
    return frame(title, xlim=xlim, ylim=ylim) | square(HALF - 140)
