"""Turning the time stamps that trackers write into a clock that only runs forward."""

import numpy as np

from ..clock import GAP_STEPS, TOLERANCE
from ..errors import InputError

JUMP = 1.0  # seconds: a longer step back is a reset of the clock, and leaves a gap this long


def repair(time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | slice, dict[str, int]]:
    """Increasing times, the row that each belongs to, and a count of each kind of repair that was needed.

    `values` has a row for each stamp. It tells a row written twice, which is dropped, from two samples under one
    coarse stamp, which are both kept.
    """
    if np.isfinite(time[[0, -1]]).all() and (np.diff(time) > TOLERANCE).all():
        return time, slice(None), {}
    rows = np.flatnonzero(np.isfinite(time))
    if not rows.size:
        raise InputError("Every time stamp is missing. Give the time of each sample in seconds.")
    counts = {"rows_without_time": len(time) - len(rows)}
    time, counts["clock_jumps"] = _bridge_resets(time[rows])
    counts["rows_out_of_order"] = int((np.diff(time) < -TOLERANCE).sum())
    order = np.argsort(time, kind="stable")
    time, rows = time[order], rows[order]
    keep = ~_copies(time, values[rows])
    counts["rows_repeated"] = int((~keep).sum())
    time, counts["stamps_shared"] = _spread(time[keep])
    return time, rows[keep], {name: count for name, count in counts.items() if count}


def _bridge_resets(time: np.ndarray) -> tuple[np.ndarray, int]:
    """Where the clock steps back and stays back, move the rest behind a gap: sorting would mix two stretches."""
    steps = np.diff(time)
    if not (steps < -TOLERANCE).any():
        return time, 0
    usual, ordered = np.median(np.abs(steps[np.abs(steps) > TOLERANCE])), np.sort(time)
    shift = np.zeros_like(time)
    for row in np.flatnonzero(steps < -10 * usual) + 1:
        before, after = time[max(0, row - 5) : row], time[row : row + 5]
        back = time[row - 1] - time[row]
        crowd = np.searchsorted(ordered, time[row] + 9.5 * usual) - np.searchsorted(ordered, time[row])
        lasting = np.median(after) < np.median(before)
        if lasting and (back > JUMP or crowd > 14 * len(after) / len(np.unique(after))):  # or its times are taken
            shift[row] = back + max(JUMP, 10 * usual)
    return time + np.cumsum(shift), int(np.count_nonzero(shift))


def _copies(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    values = values.reshape(len(time), -1)
    shared = np.diff(time) <= TOLERANCE
    same = ((values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))).all(axis=1)
    # Under a coarse clock, neighbours share stamps all the time and are equal only by chance.
    coarse = shared.size and 0.05 < shared.mean() < 1 and (same[shared].mean() < 0.9 or same[~shared].mean() > 0.9)
    return np.r_[False, shared & same & (not coarse)]


def _spread(time: np.ndarray) -> tuple[np.ndarray, int]:
    """Space the samples that share a stamp evenly up to the next stamp."""
    first = np.flatnonzero(np.diff(time, prepend=-np.inf) > TOLERANCE)
    if len(first) == len(time):
        return time, 0
    if len(first) == 1:
        raise InputError(f"All {len(time):,} samples have the time {time[0]:g}. Give each its own time in seconds.")
    sizes, ticks = np.diff(first, append=len(time)), np.diff(time[first])
    tick, usual_size = np.median(ticks), np.ceil(np.median(sizes))
    ends = np.r_[ticks, np.inf] > GAP_STEPS * tick * np.maximum(1, sizes / usual_size)
    starts = np.r_[True, ends[:-1]] & ~ends
    # A stretch may begin or end midway through a tick.
    slots = np.where(starts | ends, np.maximum(sizes, usual_size), sizes)
    step = np.where(ends, tick, np.r_[ticks, tick]) / slots
    place = np.arange(len(time)) - np.repeat(first - np.where(starts, slots - sizes, 0), sizes)
    return time + place * np.repeat(step, sizes), len(time) - len(first)
