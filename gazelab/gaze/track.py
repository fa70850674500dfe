"""One eye's samples, with what every analysis of them needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .. import clock
from . import signal
from .blinks import artefacts

if TYPE_CHECKING:
    from .core import Gaze


@dataclass(frozen=True)
class Track:
    time: np.ndarray
    position: np.ndarray  # (time, axis)
    rate: float
    clean: np.ndarray  # neither missing nor an artefact
    breaks: np.ndarray  # for each step, whether the clock or the tracker jumps there

    @classmethod
    def of(cls, gaze: Gaze) -> Track:
        """The track of a recording of one eye."""
        time, position = np.array(gaze.time), np.array(gaze.position, float, order="C")
        faulty, breaks = artefacts(time, position, gaze.rate), clock.gaps(time, gaze.rate)
        # A lone jump between two calm stretches spoils the step, not the samples on either side of it.
        for start, stop in clock.runs(faulty):
            if stop - start == 2 and np.isfinite(position[start:stop]).all():
                faulty[start:stop], breaks[start] = False, True
        return cls(time, position, gaze.rate, ~faulty, breaks)

    @cached_property
    def stretches(self) -> np.ndarray:
        """(start, stop) rows of unbroken clean samples."""
        return clock.runs(self.clean, self.breaks)

    def derivative(self, values: np.ndarray, window: float = signal.WINDOW) -> np.ndarray:
        return signal.velocity(self.time, values, window, self.rate, self.stretches)

    @cached_property
    def velocity(self) -> np.ndarray:
        return self.derivative(self.position)

    @cached_property
    def speed(self) -> np.ndarray:
        return signal.norm(self.velocity)

    def samples(self, seconds: float) -> int:
        """The number of samples that last at least this long, and one or more."""
        return max(1, int(np.ceil(seconds * self.rate - 0.01))) if np.isfinite(self.rate) else 1

    def runs(self, mask: np.ndarray, shortest: float) -> np.ndarray:
        """(start, stop) rows of the clean runs of `mask` that last `shortest` seconds or more."""
        runs = clock.runs(mask & self.clean, self.breaks)
        return runs[runs[:, 1] - runs[:, 0] >= self.samples(shortest)]

    def whole(self, spans: np.ndarray) -> np.ndarray:
        """The spans that are seen from start to end: those that touch no gap, artefact or end of the recording."""
        return spans[~(np.isin(spans[:, 0], self.stretches[:, 0]) | np.isin(spans[:, 1], self.stretches[:, 1]))]


class Spans:
    """Sums and extremes within each of many (start, stop) rows at once. `rows` lists their samples end to end."""

    def __init__(self, spans: np.ndarray) -> None:
        self.start, self.stop = spans.T
        self.size = self.stop - self.start
        self.offsets = np.cumsum(self.size) - self.size
        self.rows = np.arange(self.size.sum()) + self.spread(self.start - self.offsets)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each span's value, repeated for its samples."""
        return np.repeat(values, self.size, axis=0)

    def pick(self, values: np.ndarray) -> np.ndarray:
        """The spans' samples from an array over the whole recording."""
        return values.take(self.rows, axis=0)

    def sum(self, picked: np.ndarray) -> np.ndarray:
        return np.add.reduceat(picked, self.offsets)

    def mean(self, picked: np.ndarray) -> np.ndarray:
        return (self.sum(picked).T / self.size).T

    def max(self, picked: np.ndarray) -> np.ndarray:
        return np.fmax.reduceat(picked, self.offsets)

    def range(self, picked: np.ndarray) -> np.ndarray:
        return self.max(picked) - np.fmin.reduceat(picked, self.offsets)

    def centre(self, picked: np.ndarray) -> np.ndarray:
        return picked - self.spread(self.mean(picked))

    def steps(self, picked: np.ndarray) -> np.ndarray:
        """Each sample minus the one before it, and zero at the start of a span."""
        steps = np.diff(picked, axis=0, prepend=picked[:1])
        steps[self.offsets] = 0
        return steps
