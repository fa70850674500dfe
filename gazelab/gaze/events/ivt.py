"""I-VT: a fixed speed threshold (Salvucci and Goldberg, 2000), with the defaults of Tobii's filter (Olsen, 2012)."""

import numpy as np

from ..track import Track


def ivt(
    track: Track, *, threshold: float = 30.0, min_fixation: float = 0.06, min_saccade: float = 0.008
) -> dict[str, np.ndarray]:
    """Fixations stay under `threshold` (deg/s), and saccades don't. The other settings are seconds."""
    return {
        "fixation": track.runs(track.speed < threshold, min_fixation),
        "saccade": track.whole(track.runs(track.speed >= threshold, min_saccade)),
    }
