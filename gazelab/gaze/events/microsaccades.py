"""Engbert and Kliegl's (2003) detector: velocity outside an ellipse that is scaled to the recording's own noise."""

import numpy as np

from ..signal import norm
from ..track import Track

QUIETEST = 0.01  # deg/s: stands in for the noise of data that has none


def microsaccades(
    track: Track,
    *,
    factor: float = 6.0,
    min_saccade: float = 0.006,
    min_separation: float = 0.02,
    max_amplitude: float = np.inf,
) -> dict[str, np.ndarray]:
    """Saccades whose velocity exceeds `factor` median-based deviations. It finds large ones too, up to `max_amplitude`.

    Those less than `min_separation` seconds apart are joined, since the second is an overshoot.
    """
    known = np.ascontiguousarray(track.velocity.T).compress(np.isfinite(track.speed), axis=1)
    if not known.size:
        return {}
    centre = _median(known)
    spread = np.maximum(_median(np.abs(known - centre[:, None])), QUIETEST)
    (across, up), (wide, tall) = track.velocity.T, factor * spread
    found = track.runs((across / wide) ** 2 + (up / tall) ** 2 > 1, min_saccade)
    if len(found) > 1:
        stretch = np.searchsorted(track.stretches[:, 0], found[:, 0], "right")
        apart = (found[1:, 0] - found[:-1, 1] >= track.samples(min_separation)) | (np.diff(stretch) > 0)
        found = np.column_stack([found[np.r_[True, apart], 0], found[np.r_[apart, True], 1]])
    found = track.whole(found)
    return {"saccade": found[norm(track.position[found[:, 1]] - track.position[found[:, 0] - 1]) <= max_amplitude]}


def _median(rows: np.ndarray) -> np.ndarray:
    # np.median also selects for the other middle value and for NaN, which triples its time.
    return np.partition(rows, rows.shape[1] // 2)[:, rows.shape[1] // 2]
