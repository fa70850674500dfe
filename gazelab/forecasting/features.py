"""What the Forecaster is told about a window, in groups that training can hide one at a time.

Points on the ground plane are complex numbers here: forward + i * right.
"""

import numpy as np

from ..session import rotation
from .inputs import SHOT_WIDTHS
from .windows import SLACK, Windows

# Shares of the observed span, newest first and denser there.
LAGS = np.array([0, 1, 2, 4, 6, 9, 12, 15, 19, 23, 27, 32, 38, 44]) / 44
GAZE_BINS = np.array([0, 3, 8, 16, 28]) / 44
# Seconds back: the trail is sampled more coarsely as it ages.
TRAIL = np.concatenate([np.arange(0, 8, 0.5), np.arange(8, 20), np.arange(20, 60, 2.5), np.arange(60, 301, 10)])
PLACES, FACINGS = np.array([2, 2.5, 3, 4, 5, 7, 10, 15]), np.array([2, 3, 4, 6])
FADING = np.array([3.0, 10.0, 60.0])  # seconds over which the trail's averages forget
DIRECTIONS = np.exp(2j * np.pi * np.arange(12) / 12).astype(np.complex64)

Groups = dict[str, np.ndarray]


def describe(windows: Windows, inputs: str, memory: float) -> Groups:
    """Rows of numbers by group. Only the groups "trail", "habits", "bounds" and "G" look back past the window."""
    groups = _recent(windows)
    remembers = memory > windows.protocol.observe
    trail = _Trail(windows, memory) if remembers else None
    if trail:
        groups |= trail.groups()
    if "G" in inputs:
        groups["G"] = _gaze(windows, trail.usual_gaze() if trail else 0.0)
    for letter in inputs:
        if letter in SHOT_WIDTHS:
            groups[letter] = windows.past(np.zeros(1)).scene(letter)[:, 0]
    return groups


def _ground(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., 2] + 1j * vectors[..., 0]


def _join(*parts: np.ndarray) -> np.ndarray:
    real = [np.concatenate([part.real, part.imag], 1) if part.dtype.kind == "c" else part for part in parts]
    return np.concatenate(real, axis=1, dtype=np.float32)


def _soft_metres(points: np.ndarray) -> np.ndarray:
    """Near points as they are and far ones drawn in, so that a room and a street both stay in range."""
    return points / np.sqrt(1 + np.abs(points))


def _recent(windows: Windows) -> Groups:
    lags = LAGS * windows.protocol.lags[0]
    past, seconds = windows.past(lags), np.diff(lags).astype(np.float32)
    velocity = -np.diff(past.position, axis=1) / seconds[:, None]
    ground, facing, pitch = _ground(velocity), _ground(past.forward), past.forward[..., 1]
    turning = np.angle(facing[:, :-1] * facing[:, 1:].conj()) / seconds
    roll = rotation.rotate(past.rotation[:, ::2], rotation.RIGHT.astype(np.float32))[..., 1]
    speeding = ground[:, :3] - ground[:, 1:4]
    reverse = windows.pace[:, None] < 0  # only in training
    return {
        "motion": _join(ground, velocity[..., 1], np.abs(ground), speeding, _ground(past.position[:, [7, -1]])),
        "reverse": _join(reverse.repeat(3, axis=1), reverse * ground[:, ::2]),
        "head": _join(facing[:, [4, 7, 10, 13]], np.arcsinh(turning), pitch[:, ::2], np.diff(pitch[:, :5]), roll),
    }


def _gaze(windows: Windows, usual: np.ndarray | float) -> np.ndarray:
    """Mean eye-in-head angles over a few spans, as departures from the walker's usual ones."""
    lags = windows.protocol.lags[::-1]
    angles = windows.past(lags).gaze() - usual
    known = np.isfinite(angles)
    bins = (np.searchsorted(GAZE_BINS * lags[-1], lags + SLACK) - 1 == np.arange(len(GAZE_BINS))[:, None]).astype("f4")
    with np.errstate(invalid="ignore"):
        return _join(((bins @ np.where(known, angles, 0)) / (bins @ known)).reshape(len(windows), -1))


class _Trail:
    """The walker's own earlier path, back to `memory` seconds or to the last break."""

    def __init__(self, windows: Windows, memory: float) -> None:
        self.lags = np.append(TRAIL[memory > TRAIL], min(memory, TRAIL[-1] + 1))
        self.past, self.observe = windows.past(self.lags), windows.protocol.observe
        self.seconds = np.minimum(windows.behind, memory).astype(np.float32)[:, None]
        # The seconds of real past that each sample stands for, up to the next older one.
        self.spans = np.diff(np.minimum(self.lags.astype(np.float32), self.seconds), append=self.seconds)
        self._fading = np.exp(-self.lags[:, None] / FADING).astype(np.float32)
        self._total = self.spans @ self._fading

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Averages that forget at each rate."""
        return (values * self.spans) @ self._fading / self._total

    def nearest(self, seconds: np.ndarray) -> np.ndarray:
        return np.abs(self.lags - seconds[:, None]).argmin(axis=1)

    def groups(self) -> Groups:
        place, height = _ground(self.past.position), self.past.position[..., 1]
        facing, pitch = _ground(self.past.forward), self.past.forward[..., 1]
        velocity = -np.diff(place, append=place[:, -1:]) / np.maximum(self.spans, 0.25)
        speed, centre = np.abs(velocity), self.mean(place)
        pace, power, drift = self.mean(speed), self.mean(speed**2), self.mean(velocity)
        scatter = np.maximum(self.mean(np.abs(place) ** 2) - np.abs(centre) ** 2, 0)
        # Squaring a complex number doubles its angle, so these means give an axis, such as a corridor's.
        long_axis = (self.mean(place**2) - centre**2) / (scatter + 0.05)
        travel_axis = self.mean(velocity**2) / (power + 0.01)
        places, facings = self.nearest(PLACES), self.nearest(FACINGS)
        heights = _join(self.mean(height), height.max(axis=1, keepdims=True), height[:, facings])
        extent = (place[:, None] * DIRECTIONS.conj()[:, None]).real.max(axis=2)
        return {
            "trail": _join(_soft_metres(place[:, places]), facing[:, facings], np.log(self.seconds), self.seconds),
            "habits": _join(
                *(_soft_metres(centre), np.log1p(np.sqrt(scatter)), long_axis),
                *(pace, np.sqrt(power), drift, drift / (pace + 0.05), travel_axis),
                *(self.mean(facing), self.mean(pitch), np.arcsinh(10 * heights)),
            ),
            "bounds": _join(np.log1p(np.maximum(extent, 0))),  # how far the walker has ever been in each direction
        }

    def usual_gaze(self) -> np.ndarray:
        """Eye trackers are often off by a constant, which would otherwise tell the network who is walking."""
        angles = self.past.gaze()
        weights = np.isfinite(angles) * (self.spans * (self.lags >= self.observe))[..., None]
        return (np.nan_to_num(angles) * weights).sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) + 1)
