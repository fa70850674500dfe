"""Which parts of each frame to blur, from detections in some of the frames."""

import numpy as np
from scipy import fft
from scipy.optimize import linear_sum_assignment

THUMBNAIL = 128  # pixels a side, for measuring the camera's motion
MARGIN, LEAST_MARGIN = 0.12, 0.012  # around each box: of its own size, and of the picture
_WINDOW = np.outer(*[np.hanning(THUMBNAIL)] * 2).astype(np.float32)


def spectrum(thumbnail: np.ndarray) -> np.ndarray:
    return fft.rfft2((thumbnail - np.float32(thumbnail.mean())) * _WINDOW)


def shift(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How far the picture moved between two spectra, as fractions (u, v), by phase correlation."""
    cross = after * before.conj()
    likeness = fft.irfft2(cross / (np.abs(cross) ** 0.8 + 1e-6))
    v, u = np.unravel_index(likeness.argmax(), likeness.shape)
    peak = np.array([u, v], float)
    for axis, line in enumerate((likeness[v], likeness[:, u])):  # a parabola places the peak between pixels
        low, top, high = line.take(int(peak[axis]) + np.arange(-1, 2), mode="wrap")
        peak[axis] += (high - low) / (2 * (2 * top - low - high) + 1e-12)
    return (peak / THUMBNAIL + 0.5) % 1 - 0.5


class Cover:
    """Boxes for every frame, erring toward too many.

    A frame gets every box that was found within `bridge` seconds of it, before or after, both where it was found and
    where the camera's motion has since carried it. Between two detections it also gets the path from one to the next.
    """

    def __init__(self, times: np.ndarray, shifts: np.ndarray, found: dict[int, np.ndarray], bridge: float) -> None:
        self.times, self.bridge = times, bridge
        self.offsets = np.tile(np.cumsum(shifts, axis=0), 2)
        self.examined = np.array(sorted(found))
        self.found, self.examined_at = found, times[self.examined]

    def boxes(self, number: int) -> np.ndarray:
        """(left, top, right, bottom) for one frame, as fractions that may lie outside the picture."""
        now = self.times[number]
        after = int(np.searchsorted(self.examined, number))
        first, last = np.searchsorted(self.examined_at, [now - self.bridge - 1e-6, now + self.bridge + 1e-6])
        near = self.examined[min(first, max(after - 1, 0)) : max(last, after + 1)].tolist()
        carried = {one: self.found[one] + self.offsets[number] - self.offsets[one] for one in near}
        parts = [*(self.found[one] for one in near), *carried.values()]
        # The nearest detections on either side, and those beyond them, which matter if the nearest missed someone.
        earlier, later = [one for one in near if one < number], [one for one in near if one > number]
        for one in earlier[-3:]:
            for other in later[:3]:
                share = (now - self.times[one]) / max(self.times[other] - self.times[one], 1e-9)
                parts.append(_between(carried[one], carried[other], share))
        boxes = np.concatenate(parts)
        margins = MARGIN * (boxes[:, 2:] - boxes[:, :2]) + LEAST_MARGIN
        return boxes + np.hstack([-margins, margins])


def _between(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """Each box of `first`, moved a share of the way to its likeliest match in `second`."""
    distances = np.abs(first[:, None] - second).max(axis=-1)
    one, other = linear_sum_assignment(np.minimum(distances, 0.5))
    return (first[one] + share * (second[other] - first[one]))[distances[one, other] < 0.5]
