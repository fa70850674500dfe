"""58 oculomotor features: rates, and medians over events.

The families are those of Rigas, Friedman and Komogortsev (2018). The list is gazelab's own, since the one that the
EyeMakeYou paper used is not public. docs/gaze.md defines each.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..errors import InputError
from ..recording import marks
from .events.mnh import mnh
from .signal import norm
from .track import Spans, Track

if TYPE_CHECKING:
    from .core import Gaze

Measures = dict[str, np.ndarray]
LOCAL = 0.04  # seconds before a saccade over which its local noise is taken


def features(gaze: Gaze) -> pd.Series:
    """See `Gaze.features`."""
    tracks = [Track.of(gaze.eye(eye)) for eye in gaze.eyes] or [Track.of(gaze)]
    tracks = [track for track in tracks if track.clean.any() and np.ptp(track.position[track.clean], axis=0).any()]
    if not tracks:
        raise InputError(f"{gaze.name} is all missing or never moves, so it has no features. Check the recording.")
    rows = [summarise(track, event_measures(track, mnh(track))) for track in tracks]
    result = rows[0] if len(rows) == 1 else pd.DataFrame(rows).mean()
    result.name, result.attrs = gaze.name, marks(gaze.mark)
    return result


def event_measures(track: Track, found: dict[str, np.ndarray]) -> dict[str, Measures]:
    """For each kind of event, each measure's value in every event."""
    fixations, saccades, oscillations = (Spans(found[kind]) for kind in ("fixation", "saccade", "pso"))
    with np.errstate(divide="ignore", invalid="ignore"):
        jumps = _saccades(track, saccades)
        parents = jumps["amplitude_r"][np.searchsorted(saccades.stop, oscillations.start)]
        return {"fixation": _fixations(track, fixations), "saccade": jumps, "pso": _psos(track, oscillations, parents)}


def summarise(track: Track, measures: dict[str, Measures]) -> pd.Series:
    counts = {kind: len(group["duration"]) for kind, group in measures.items()}
    values = {}
    for kind, group in measures.items():
        values[f"{kind}_rate"] = counts[kind] * track.rate / max(1, track.clean.sum())
        values |= {f"{kind}_{name}": finite_median(column) for name, column in group.items()}
    values["pso_share"] = counts["pso"] / counts["saccade"] if counts["saccade"] else np.nan
    return pd.Series(values)


def finite_median(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size else np.nan


def _hvr(vectors: np.ndarray) -> np.ndarray:
    """Horizontal, vertical and radial size."""
    return np.column_stack([np.abs(vectors), norm(vectors)])


def _named(name: str, columns: np.ndarray) -> Measures:
    return {f"{name}_{part}": column for part, column in zip("hvr", columns.T, strict=False)}


def _fixations(track: Track, spans: Spans) -> Measures:
    position, speed, duration = spans.pick(track.position), spans.pick(track.speed), spans.size / track.rate
    centred, time = spans.centre(position), spans.centre(spans.pick(track.time))[:, None]
    # Made orthogonal to the line, the parabola adds its own share of the variance.
    bow = spans.centre(time**2)
    bow -= time * spans.spread(spans.sum(bow * time) / spans.sum(time**2))
    variance, slope = spans.sum(centred**2), spans.sum(centred * time) / spans.sum(time**2)
    linear = slope**2 * spans.sum(time**2) / variance
    curved = np.where(spans.size[:, None] > 2, spans.sum(centred * bow) ** 2 / spans.sum(bow**2) / variance, np.nan)
    path = spans.sum(_hvr(spans.steps(position)))
    return (
        {"duration": duration}
        | _named("centroid", spans.mean(position))
        | _named("drift", _hvr(track.position[spans.stop - 1] - track.position[spans.start]))
        | _named("path", path)
        | _named("path_speed", path / duration[:, None])
        | _named("slope", slope)
        | _named("linear_r2", linear)
        | _named("quadratic_r2", linear + curved)
        | {"mean_speed": spans.mean(speed), "speed_sd": np.sqrt(spans.mean(spans.centre(speed) ** 2))}
    )


def _saccades(track: Track, spans: Spans) -> Measures:
    around = Spans(np.column_stack([spans.start - 1, spans.stop + 1]))
    duration, amplitude = spans.size / track.rate, _hvr(track.position[spans.stop] - track.position[spans.start - 1])
    path = around.sum(norm(around.steps(around.pick(track.position))))
    speeds, acceleration = _hvr(spans.pick(track.velocity)), spans.pick(track.derivative(track.speed))
    peak, mean = spans.max(speeds), spans.mean(speeds)
    rising = spans.max(np.where(speeds[:, 2] == spans.spread(peak[:, 2]), spans.rows, -1)) - spans.start + 0.5
    speeding, braking = spans.max(acceleration), spans.max(-acceleration)
    first = track.stretches[np.searchsorted(track.stretches[:, 0], spans.start, "right") - 1, 0]
    before = Spans(np.column_stack([np.maximum(first, spans.start - track.samples(LOCAL)), spans.start]))
    quiet = before.pick(track.speed)
    noise = before.mean(quiet) + 3 * np.sqrt(before.mean(before.centre(quiet) ** 2))
    return (
        {"duration": duration}
        | _named("amplitude", amplitude)
        | {"path": path, "straightness": amplitude[:, 2] / path}
        | _named("peak_speed", peak)
        | _named("mean_speed", mean)
        | {"peak_acceleration": speeding, "peak_deceleration": braking, "acceleration_ratio": speeding / braking}
        | _named("amplitude_per_duration", amplitude / duration[:, None])
        | _named("peak_speed_per_amplitude", peak / amplitude)
        | {"peak_speed_per_duration": peak[:, 2] / duration, "peak_to_mean_speed": peak[:, 2] / mean[:, 2]}
        | {"rise_to_fall": rising / (spans.size - rising), "peak_to_noise": peak[:, 2] / noise}
    )


def _psos(track: Track, spans: Spans, saccade_amplitude: np.ndarray) -> Measures:
    extent, speeds = _hvr(spans.range(spans.pick(track.position))), _hvr(spans.pick(track.velocity))
    return (
        {"duration": spans.size / track.rate}
        | _named("range", extent)
        | _named("peak_speed", spans.max(speeds))
        | {"mean_speed": spans.mean(speeds[:, 2]), "saccade_ratio": saccade_amplitude / extent[:, 2]}
    )
