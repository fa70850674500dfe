"""Samples that don't show where the eye looked: missing, distorted by the eyelid, or impossible."""

import numpy as np
from numba import njit

from .. import clock
from .signal import norm, samples

TOP_SPEED = 1500.0  # deg/s and deg/s², above any eye's (Friedman et al., 2018, with a margin for unfiltered steps)
TOP_ACCELERATION = 500_000.0
CALM_SPEED = 6.0  # deg/s: an artefact ends where gaze stays under this, give or take noise, for CALM seconds
CALM = 0.03
REACH = 0.3  # seconds that an eyelid takes to close or open, at most
ISLAND = 0.05  # seconds: less than this between two artefacts is part of them
ASTRAY = 30.0  # degrees from the usual gaze, where a tracker that locked onto a lash reports it
DIP = 2.0  # degrees: a vertical excursion this large that returns without a pause is a half blink


def artefacts(time: np.ndarray, position: np.ndarray, rate: float | None = None) -> np.ndarray:
    """Whether each sample of `position(time, axis[, eye])` is missing, impossible, or bent by the eyelid.

    Trackers call the samples around a blink valid while the lid drags the pupil's centre by tens of degrees. So each
    missing or impossible stretch grows outwards until gaze is calm, judged against the recording's own noise.
    """
    rate = clock.rate(time) if rate is None else rate
    if position.ndim == 3:
        return np.column_stack([artefacts(time, position[..., eye], rate) for eye in range(position.shape[2])])
    position = np.require(position, float, ["C", "W"])
    calm = samples(CALM, rate)
    if len(time) <= calm + 2:
        return np.isnan(position).any(axis=1)
    probes = np.arange(0, len(time) - calm - 2, max(1, len(time) // 1000))
    wander = _median(norm(position[probes + calm] - position[probes]))
    jitter = _median(norm(position[probes + 2] - 2 * position[probes + 1] + position[probes]))
    limits = (max(TOP_SPEED / rate, 10 * jitter), max(TOP_ACCELERATION / rate**2, 0.5, 10 * jitter))
    cone = 2.5 * wander + 0.01 + CALM_SPEED / rate * np.arange(calm + 1)
    mask = np.zeros(len(time), bool)
    breaks = clock.gaps(time, rate)
    for start, stop in clock.runs(~mask, breaks):
        _mark(position[start:stop], mask[start:stop], limits, cone, samples(REACH, rate))
        if rate > 100:  # below that, a saccade there and back looks the same
            _mark_dips(position[start:stop], mask[start:stop], cone, samples(REACH, rate), samples(0.01, rate))
    _sink_islands(position, mask, breaks, rate)
    return mask


def _sink_islands(position: np.ndarray, mask: np.ndarray, breaks: np.ndarray, rate: float) -> None:
    """Mark clean stretches that are short and surrounded by artefacts, or brief and far from all other gaze."""
    if mask.all() or not mask.any():
        return
    starts, stops = clock.runs(~mask, breaks).T
    around, before = samples(2 * ISLAND, rate), np.r_[0, np.cumsum(mask)]
    crowd = before[np.minimum(stops + around, len(mask))] - before[np.maximum(starts - around, 0)]
    # Scattered dropouts are no crowd, and swallow nothing.
    sunk = (stops - starts < ISLAND * rate) & (crowd > max(0.6 * around, 2))
    usual = position[np.flatnonzero(~mask)[:: 1 + len(mask) // 500]]
    centre = np.median(usual, axis=0)
    far = max(ASTRAY, 1.5 * np.quantile(norm(usual - centre), 0.8))
    ends = np.minimum(norm(position[starts] - centre), norm(position[stops - 1] - centre))
    sunk |= (stops - starts < REACH * rate) & (ends > far) & (crowd > 0)
    for start, stop in zip(starts[sunk], stops[sunk], strict=True):
        mask[start:stop] = True


def _median(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size else 0.0


@njit(cache=True)
def _settle(position: np.ndarray, mask: np.ndarray, row: int, way: int, cone: np.ndarray, reach: int) -> int:
    """The first row from `row` on, going `way`, after which gaze stays inside the cone; or where the search ends."""
    for _ in range(reach):
        if not 0 <= row < len(mask) or mask[row]:
            break
        calm = True
        for lag in range(1, len(cone)):
            other = row + way * lag
            if not 0 <= other < len(mask) or mask[other]:
                break
            distance = (position[other, 0] - position[row, 0]) ** 2 + (position[other, 1] - position[row, 1]) ** 2
            if distance > cone[lag] ** 2:
                calm = False
                break
        if calm:
            break
        row += way
    return row


@njit(cache=True)
def _mark(position: np.ndarray, mask: np.ndarray, limits: tuple[float, float], cone: np.ndarray, reach: int) -> None:
    x, y = position[:, 0], position[:, 1]
    seeds = np.isnan(x) | np.isnan(y)
    bend = 0.0
    for row in range(len(x) - 1):
        step, before = (x[row + 1] - x[row]) ** 2 + (y[row + 1] - y[row]) ** 2, bend
        if row + 2 < len(x):
            bend = (x[row + 2] - 2 * x[row + 1] + x[row]) ** 2 + (y[row + 2] - 2 * y[row + 1] + y[row]) ** 2
        if step > limits[0] ** 2 or (before > limits[1] ** 2 and bend > limits[1] ** 2):  # a leap, or a lone jump
            seeds[row : row + 2] = True
    row = 0
    while row < len(x):
        if not seeds[row]:
            row += 1
            continue
        start = _settle(position, seeds, row - 1, -1, cone, reach) + 1
        while row < len(x) and seeds[row]:
            row += 1
        mask[start : _settle(position, seeds, row, 1, cone, reach)] = True


@njit(cache=True)
def _mark_dips(position: np.ndarray, mask: np.ndarray, cone: np.ndarray, reach: int, stride: int) -> None:
    x, y = position[:, 0], position[:, 1]
    row = 0
    while row + stride < len(x):
        if not mask[row] and abs(y[row + stride] - y[row]) > DIP / 4:
            start = max(0, _settle(position, mask, row, -1, cone, reach))
            stop = min(len(x) - 1, _settle(position, mask, row + stride, 1, cone, reach))
            low, high = min(y[start], y[stop]), max(y[start], y[stop])
            beyond = max(low - y[start:stop].min(), y[start:stop].max() - high)
            if stop - start < reach and beyond > max(DIP, high - low, abs(x[stop] - x[start]) / 2):
                mask[start + 1 : stop] = True
            row = stop
        row += stride
