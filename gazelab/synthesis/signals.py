"""Differentiable signal processing on batches at 1000 Hz.

Signals are held as `steps`, shaped (batch, 2, samples): the degrees moved since the sample before.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

RATE = 1000  # Hz
WINDOW = 5000  # samples
KNOT_SPACING = 50  # samples between the points of the 20 Hz reference
SPEED_LIMIT = 1000.0  # degrees a second
MISSING, ARTEFACT, CLEAN = 0, 1, 2  # a sample's status

# The Savitzky-Golay derivative of window 7 and order 2, written as weights on the six steps around a sample.
_TAPS = (3, 5, 6, 6, 5, 3)


def velocity(steps: Tensor) -> Tensor:
    """Savitzky-Golay velocity in degrees a second, clipped to the speed limit."""
    padded, length = pad(steps, (2, 3)), steps.shape[-1]
    total = _TAPS[0] * padded[..., :length]
    for lag, tap in enumerate(_TAPS[1:], 1):
        total = total.add(padded[..., lag : lag + length], alpha=tap)
    return (total * (RATE / sum(_TAPS))).clamp(-SPEED_LIMIT, SPEED_LIMIT)


def whole_filter(good: Tensor) -> Tensor:
    """The samples whose velocity rests on `good` samples alone."""
    return pad(good, (3, 3), value=True).unfold(-1, 7, 1).all(-1)


def normalise(speed: Tensor) -> Tensor:
    """The paper's sine normalisation, from degrees a second to [-1, 1]."""
    return torch.sin(speed.clamp(-SPEED_LIMIT, SPEED_LIMIT) * (math.pi / 2 / SPEED_LIMIT))


def denormalise(value: Tensor) -> Tensor:
    """Undo `normalise`. The paper's margin of 0.001 makes this saturate at 971.5 degrees a second."""
    return torch.asin(value.clamp(-1 + 1e-3, 1 - 1e-3)) * (2 * SPEED_LIMIT / math.pi)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of (batch, channel, samples) values over the (batch, samples) that `mask` keeps."""
    return (values.mean(1) * mask).sum() / mask.sum().clamp(min=1)


@dataclass(frozen=True)
class Reference:
    """Straight lines between knots: the slow path that a generator must follow. Knots are clean samples."""

    slope: Tensor  # the lines, as steps
    knots: Tensor  # (batch, samples)
    clean: Tensor  # (batch, samples)

    @classmethod
    def of(cls, steps: Tensor, clean: Tensor, knots: Tensor | None = None) -> Self:
        """Knots lie at 20 Hz unless given, and always at both ends of each clean stretch."""
        if knots is None:
            knots = torch.arange(steps.shape[-1], device=steps.device) % KNOT_SPACING == 0
        inner = pad(clean, (1, 0))[..., :-1] & pad(clean, (0, 1))[..., 1:]
        knots = clean & (knots | ~inner)
        line = _lines(knots)
        between = (line > 0) & (line < knots.sum(-1)[:, None, None])  # outside the knots, the eye is held still
        return cls(_line_sums(steps, line) / _line_sums(torch.ones_like(steps[:, :1]), line) * between, knots, clean)

    @property
    def seen(self) -> Tensor:
        """The steps that begin and end on a clean sample."""
        return self.clean & pad(self.clean, (1, 0))[..., :-1]

    def mend(self, steps: Tensor) -> Tensor:
        """`steps` with straight lines in place of blinks."""
        return torch.where(self.seen[:, None], steps, self.slope)

    def miss(self, steps: Tensor) -> Tensor:
        """At each sample, how far `steps` fall short of the next knot, in degrees."""
        return _line_sums(self.slope - steps, _lines(self.knots))

    def anchor(self, steps: Tensor) -> Tensor:
        """Correct `steps` to pass through every knot. The fastest steps take it, so that fixations stay level."""
        weight = avg_pool1d(pad(steps, (2, 2)), 5, 1).square().sum(1, keepdim=True) + 0.005**2
        return steps + self.miss(steps) * weight / _line_sums(weight, _lines(self.knots))

    def __getitem__(self, samples: slice) -> Self:
        return type(self)(self.slope[..., samples], self.knots[..., samples], self.clean[..., samples])


def _lines(knots: Tensor) -> Tensor:
    """The number of the line that each step belongs to."""
    return (knots.cumsum(-1) - knots.long())[:, None]


def _line_sums(values: Tensor, line: Tensor) -> Tensor:
    line = line.expand_as(values)
    # CUDA adds in a varying order. In float64 the order does not reach the float32 result, so seeds reproduce.
    addends = values.double() if values.is_cuda else values
    return torch.zeros_like(addends).scatter_add(-1, line, addends).gather(-1, line).to(values.dtype)
