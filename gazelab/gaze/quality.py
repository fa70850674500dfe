"""Data loss, precision and accuracy, as Niehorster et al. define them for ETDQualitizer."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .. import clock
from ..recording import marks
from .events.mnh import mnh
from .features import finite_median
from .signal import norm
from .track import Spans, Track

if TYPE_CHECKING:
    from .core import Gaze

BCEA_SHARE = 0.68  # of the samples lie inside the ellipse
SETTLE, DWELL = 0.4, 0.5  # seconds skipped after the target moves, and then scored
LONGEST_LAG = 0.5


def quality(gaze: Gaze) -> pd.Series:
    """See `Gaze.quality`. docs/gaze.md defines each entry."""
    if gaze.eyes:
        eyes = pd.DataFrame({eye: quality(gaze.eye(eye)) for eye in gaze.eyes})
        result = pd.concat([eyes.mean(axis=1), *(eyes[eye].add_prefix(f"{eye}_") for eye in eyes)])
    else:
        track = Track.of(gaze)
        steady = precision(track, mnh(track)["fixation"])
        values = _loss(track) | {name: finite_median(column) for name, column in steady.items()}
        if "target" in gaze.data and len(dwells := settled(track, target := gaze.data["target"].values)):
            values["accuracy"] = finite_median(on_targets(track, target, dwells)["accuracy"])
        result = pd.Series(values)
    result.name, result.attrs = gaze.name, marks(gaze.mark)
    return result


def _loss(track: Track) -> dict[str, float]:
    missing, skips = np.isnan(track.position[:, 0]), clock.gaps(track.time, track.rate)
    expected = len(missing) + np.sum(np.round(np.diff(track.time)[skips] * track.rate) - 1)
    step = np.nan_to_num(1 / track.rate)
    holes = np.diff(np.r_[track.time[0] - step, track.time[~missing], track.time[-1] + step])
    holes = holes[holes > clock.GAP_STEPS * step] - step
    return {
        "rate": track.rate,
        "data_loss": 1 - (~missing).sum() / expected,
        "artefacts": (~track.clean & ~missing).sum() / expected,
        "gaps": len(holes),
        "longest_gap": holes.max(initial=0).round(9),
    }


def precision(track: Track, stretches: np.ndarray) -> dict[str, np.ndarray]:
    """RMS-S2S and standard deviation (degrees) and BCEA (deg²) of the clean samples in each (start, stop) row."""
    spans = Spans(stretches)
    clean, position = spans.pick(track.clean), spans.pick(track.position)
    pairs = clean & spans.pick(np.r_[False, track.clean[:-1] & ~track.breaks])
    pairs[spans.offsets] = False
    x, y = np.where(clean, (position - spans.spread(_centres(track, spans))).T, 0)
    count = spans.sum(clean * 1.0)
    xx, yy, xy = spans.sum(x * x), spans.sum(y * y), spans.sum(x * y)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "rms_s2s": np.sqrt(
                spans.sum(np.where(pairs, norm(spans.steps(position)) ** 2, 0)) / spans.sum(pairs * 1.0)
            ),
            "std": np.sqrt((xx + yy) / count),
            "bcea": -2 * np.pi * np.log(1 - BCEA_SHARE) * np.sqrt(np.maximum(xx * yy - xy**2, 0)) / (count - 1),
        }


def _centres(track: Track, spans: Spans) -> np.ndarray:
    clean = spans.pick(track.clean)[:, None]
    with np.errstate(invalid="ignore"):
        return spans.sum(np.where(clean, spans.pick(track.position), 0)) / spans.sum(clean * 1.0)


def holds(track: Track, target: np.ndarray) -> np.ndarray:
    """(start, stop) rows during which the target stands still."""
    moves = (np.diff(target, axis=0) != 0).any(axis=1)
    return clock.runs(np.isfinite(target).all(axis=1), moves | clock.gaps(track.time, track.rate))


def settled(track: Track, target: np.ndarray, dwell: float = np.inf, delay: int = 0) -> np.ndarray:
    """The holds from SETTLE seconds and `delay` samples on, when the eye has arrived, cut to `dwell` seconds."""
    start, stop = holds(track, target).T
    start = start + track.samples(SETTLE) + delay
    stop = stop if np.isinf(dwell) else np.minimum(stop, start + track.samples(dwell))
    return np.column_stack([start, stop])[stop - start >= max(2, track.samples(0.05))]


def lag(track: Track, target: np.ndarray) -> int:
    """The samples by which gaze follows the target: the shift, up to LONGEST_LAG, that brings them closest."""
    stride, longest = track.samples(0.005), min(track.samples(LONGEST_LAG), len(target) // 2)
    rows = np.flatnonzero(np.isfinite(target[: len(target) - longest]).all(axis=1))[::stride]
    position, shifts = np.where(track.clean[:, None], track.position, np.nan), np.arange(0, longest + 1, stride)
    distances = np.ma.masked_invalid([norm(position.take(rows + shift, axis=0) - target[rows]) for shift in shifts])
    return int(shifts[distances.mean(axis=1).argmin()]) if rows.size else 0


def on_targets(track: Track, target: np.ndarray, dwells: np.ndarray) -> dict[str, np.ndarray]:
    """Accuracy (the angle from mean gaze to target) and precision in each (start, stop) row."""
    seen, wanted = _directions(_centres(track, Spans(dwells))), _directions(target[dwells[:, 0]])
    angle = 2 * np.degrees(np.arcsin(np.linalg.norm(seen - wanted, axis=1) / 2))
    return {"accuracy": angle} | precision(track, dwells)


def _directions(degrees: np.ndarray) -> np.ndarray:
    azimuth, elevation = np.radians(degrees).T
    return np.column_stack(
        [np.cos(elevation) * np.sin(azimuth), np.sin(elevation), np.cos(elevation) * np.cos(azimuth)]
    )
