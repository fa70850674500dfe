"""I-DT: a dispersion threshold, with the defaults of Salvucci and Goldberg (2000)."""

import numpy as np
from numba import njit

from ..track import Track


def idt(
    track: Track, *, threshold: float = 1.0, min_fixation: float = 0.1, max_saccade: float = 0.1
) -> dict[str, np.ndarray]:
    """In a fixation, x range plus y range stays within `threshold` degrees. A short way between two is a saccade."""
    fixations = _scan(track.position, track.stretches, threshold, max(2, track.samples(min_fixation)))
    stretch = np.searchsorted(track.stretches[:, 0], fixations[:, 0], "right")
    between = np.column_stack([fixations[:-1, 1], fixations[1:, 0]])[np.diff(stretch) == 0]
    size = between[:, 1] - between[:, 0]
    return {"fixation": fixations, "saccade": between[(size > 0) & (size <= track.samples(max_saccade))]}


@njit(cache=True)
def _scan(position: np.ndarray, stretches: np.ndarray, threshold: float, shortest: int) -> np.ndarray:
    found = np.empty((len(position) // shortest + 1, 2), np.int64)
    count = 0
    for start, last in stretches:
        while start + shortest <= last:
            # Looking back from the end of the shortest window rules out many starts at once.
            earliest = _extent(position, start + shortest - 1, start - 1, -1, threshold) + 1
            if earliest > start:
                start = earliest
                continue
            stop = _extent(position, start, last, 1, threshold)
            found[count, 0], found[count, 1] = start, stop
            count, start = count + 1, stop
    return found[:count]


@njit(cache=True)
def _extent(position: np.ndarray, origin: int, limit: int, way: int, threshold: float) -> int:
    """The first row, going from `origin` towards `limit`, that would push the dispersion over the threshold."""
    left = right = position[origin, 0]
    bottom = top = position[origin, 1]
    for row in range(origin + way, limit, way):
        left, right = min(left, position[row, 0]), max(right, position[row, 0])
        bottom, top = min(bottom, position[row, 1]), max(top, position[row, 1])
        if right - left + top - bottom > threshold:
            return row
    return limit
