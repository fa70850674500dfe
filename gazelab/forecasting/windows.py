"""Windows of past and future, in the canonical frame.

That frame has its origin at the last observed head position and is level: x right, y up, z the way the head faces.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..session import rotation
from ..session.shots import PEOPLE
from .inputs import PEOPLE_INPUTS
from .tracks import Tracks

STRIDE = 1 / 6  # seconds between scored windows: five rows at 30 Hz
SLACK = 1e-3  # seconds by which rounded time stamps may fall short of a window's span
ON_A_ROW = 1e-3  # of a step
MOST_STEPS = 10_000
PACE_RANGE, SCALE_RANGE = 0.2, 0.2  # augmentation plays a walk up to 22% faster or slower, and larger or smaller
FORGETTING = 0.4  # share of augmented windows whose session seems to have begun later


@dataclass(frozen=True)
class Protocol:
    """Seconds observed and predicted, and steps a second."""

    observe: float = 1.5
    horizon: float = 3.5
    rate: float = 30.0

    def __post_init__(self) -> None:
        steps = self.observe * self.rate, self.horizon * self.rate
        if not (self.rate > 0 and 1.5 <= steps[0] <= MOST_STEPS and 0.5 < steps[1] <= MOST_STEPS):
            raise InputError(
                f"observe={self.observe} s and horizon={self.horizon} s at rate={self.rate} Hz give {steps[0]:g} and "
                f"{steps[1]:g} steps. Use seconds that give 2 or more and 1 or more, up to {MOST_STEPS:,}."
            )

    @cached_property
    def lags(self) -> np.ndarray:
        """Seconds before the last observed instant, oldest first and ending with 0."""
        return np.arange(round(self.observe * self.rate))[::-1] / self.rate

    @cached_property
    def leads(self) -> np.ndarray:
        """Seconds after it."""
        return np.arange(1, round(self.horizon * self.rate) + 1) / self.rate

    def knots(self, count: int | None) -> np.ndarray:
        """At most `count` evenly spaced leads that end at the horizon. None gives them all."""
        count = min(count or len(self.leads), len(self.leads))
        return np.arange(1, count + 1) / count * self.leads[-1]

    def spline(self, count: int | None) -> np.ndarray:
        """The (lead, 1 + knot) matrix that interpolates linearly from the present and the knots to every lead."""
        times = np.append(0, self.knots(count))
        return np.stack([np.interp(self.leads, times, unit) for unit in np.eye(len(times))], 1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows whose last observed samples are the `rows` of `tracks`. Each may read from `first` to `last`."""

    tracks: Tracks
    protocol: Protocol
    rows: np.ndarray
    first: np.ndarray
    last: np.ndarray
    pace: np.ndarray  # recorded seconds in one of the window's; negative where it is played backwards
    scale: np.ndarray  # of the ground plane
    side: np.ndarray  # -1 where mirrored

    @classmethod
    def at(cls, tracks: Tracks, protocol: Protocol, rows: np.ndarray) -> Windows:
        ones = np.ones(len(rows), np.float32)
        return cls(tracks, protocol, rows, tracks.rows["first"][rows], tracks.rows["last"][rows], ones, ones, ones)

    @classmethod
    def every(cls, tracks: Tracks, protocol: Protocol, stride: float | None = STRIDE) -> Windows:
        """The windows with an unbroken past and future, about `stride` seconds apart, or on every row with None."""
        if stride is not None and not stride > 0:
            raise InputError(f"stride={stride} must be a number of seconds above zero.")
        chosen = []
        for start, length in zip(tracks.starts, tracks.lengths, strict=True):
            step = float(np.median(tracks.rows["step"][start : start + length]))
            hop = max(1, round((stride or 0) / step))
            chosen.append(start + np.arange(round(protocol.lags[0] / step) % hop, length, hop))
        windows = cls.at(tracks, protocol, np.concatenate(chosen))
        windows = windows[windows.has_past & (windows.ahead >= protocol.leads[-1] - SLACK)]
        if not len(windows):
            raise InputError(
                f"No session ({', '.join(tracks.names[:3])}{', ...' * (len(tracks.names) > 3)}) has "
                f"{protocol.observe + protocol.horizon:g} s without a gap, a tracking jump or a bad mark. "
                "See session.check(), or shorten `observe` or `horizon`."
            )
        return windows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Any) -> Windows:
        return Windows(self.tracks, self.protocol, *(getattr(self, field.name)[which] for field in fields(self)[2:]))

    def batches(self, size: int = 512) -> Iterator[Windows]:
        return (self[start : start + size] for start in range(0, len(self), size))

    @property
    def behind(self) -> np.ndarray:
        """Seconds of unbroken past."""
        return (self.tracks.clock[self.rows] - self.tracks.clock[self.first]) / self.pace

    @property
    def ahead(self) -> np.ndarray:
        """Seconds of unbroken future."""
        return (self.tracks.clock[self.last] - self.tracks.clock[self.rows]) / self.pace

    @property
    def has_past(self) -> np.ndarray:
        return self.behind >= self.protocol.lags[0] - SLACK

    @property
    def session(self) -> np.ndarray:
        """For each window, its place in `tracks.names`."""
        return np.searchsorted(self.tracks.starts, self.rows, "right") - 1

    @property
    def person(self) -> np.ndarray:
        """For each window, its place in `tracks.people`."""
        places = {person: place for place, person in enumerate(self.tracks.people)}
        return np.array([places[subject] for subject in self.tracks.subjects])[self.session]

    @cached_property
    def origin(self) -> np.ndarray:
        return self.tracks.rows["position"][self.rows]

    @cached_property
    def heading(self) -> np.ndarray:
        return self.tracks.rows["heading"][self.rows]

    @cached_property
    def facing(self) -> np.ndarray:
        """The quaternion that turns the canonical frame into the world's."""
        return rotation.from_yaw(np.angle(self.heading, deg=True)).astype(np.float32)

    def without_future(self) -> Windows:
        """The same windows, cut off at the last observed sample. This is all that a model gets to forecast from."""
        return replace(self, last=self.rows)

    def augmented(self, generator: np.random.Generator) -> Windows:
        """The same windows at a random pace and size, half of them mirrored."""
        pace, scale, side, forgets, kept = generator.random((5, len(self)), np.float32)
        fastest = np.minimum(self.behind / self.protocol.lags[0], self.ahead / self.protocol.leads[-1])
        pace = np.minimum(np.exp((2 * pace - 1) * PACE_RANGE), fastest)
        clock = self.tracks.clock
        latest = np.searchsorted(clock, clock[self.rows] - self.protocol.lags[0] * pace) - 1
        first = self.first + ((forgets < FORGETTING) * kept * np.maximum(latest - self.first, 0)).astype(int)
        scale, side = np.exp((2 * scale - 1) * SCALE_RANGE), np.where(side < 0.5, -1, 1).astype(np.float32)
        return replace(self, first=first, pace=pace, scale=scale, side=side)

    def backwards(self, which: np.ndarray) -> Windows:
        """The same stretches of walking, with those in the mask `which` played in reverse."""
        clock, protocol = self.tracks.clock, self.protocol
        now = clock[self.rows] + (protocol.leads[-1] - protocol.lags[0]) * self.pace
        rows = np.searchsorted(clock, now - SLACK).clip(self.first, self.last)
        reverse = {"rows": rows, "first": self.last, "last": self.first, "pace": -self.pace}
        return replace(self, **{name: np.where(which, value, getattr(self, name)) for name, value in reverse.items()})

    def past(self, lags: np.ndarray | None = None) -> Samples:
        """Samples `lags` seconds back, by default the observed steps. Before a break, the first sample is held."""
        return Samples(self, -(self.protocol.lags if lags is None else lags), self.rows)

    def future(self, leads: np.ndarray | None = None) -> Samples:
        """Samples `leads` seconds ahead, by default the predicted steps. After a break, the last sample is held."""
        return Samples(self, self.protocol.leads if leads is None else leads, self.last)

    def to_world(self, points: np.ndarray) -> np.ndarray:
        """Canonical points, shaped (window, ..., 3), as world positions."""
        turned = points.reshape(len(self), -1, 3) @ rotation.to_matrix(self.facing).swapaxes(1, 2)
        return (turned + self.origin[:, None]).reshape(points.shape)


class Samples:
    """Windows sampled at offsets in seconds from their last observed instants. Arrays are (window, offset, ...)."""

    def __init__(self, windows: Windows, offsets: np.ndarray, limit: np.ndarray) -> None:
        self.windows, tracks = windows, windows.tracks
        times = tracks.clock[windows.rows, None] + offsets * windows.pace[:, None]
        low, high = np.minimum(windows.first, limit)[:, None], np.maximum(windows.first, limit)[:, None]
        place = np.interp(times, tracks.clock, tracks.numbers).clip(low, high)
        self._before = (place + ON_A_ROW).astype(np.intp)
        self._after = np.minimum(self._before + 1, high)
        self._share = (place - self._before).astype(np.float32)[..., None]

    def _interpolate(self, name: str) -> np.ndarray:
        values = self.windows.tracks.rows[name]
        before = values.take(self._before, axis=0)
        return before + (values.take(self._after, axis=0) - before) * self._share

    def _turn(self, vectors: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
        windows = self.windows
        turn = windows.heading * scale
        matrix = np.zeros((len(windows), 3, 3), np.float32)
        matrix[:, 0, 0], matrix[:, 2, 0] = turn.real * windows.side, -turn.imag * windows.side
        matrix[:, 0, 2], matrix[:, 2, 2], matrix[:, 1, 1] = turn.imag, turn.real, 1
        return vectors.astype(np.float32, copy=False) @ matrix

    @cached_property
    def position(self) -> np.ndarray:
        return self._turn(self._interpolate("position") - self.windows.origin[:, None], self.windows.scale)

    @cached_property
    def forward(self) -> np.ndarray:
        """The head's forward axis."""
        return self._turn(self._interpolate("forward"), 1.0)

    @cached_property
    def rotation(self) -> np.ndarray:
        """Quaternions without sign flips, with w positive at the last observed instant."""
        windows = self.windows
        sign = np.copysign(1, rotation.dot(windows.facing, windows.tracks.rows["rotation"][windows.rows]))
        back = rotation.inverse(windows.facing) * sign[:, None]
        turns = rotation.normalize(rotation.multiply(back[:, None], self._interpolate("rotation")))
        turns[..., 2:] *= windows.side[:, None, None]
        return turns

    def gaze(self, pixels: bool = False) -> np.ndarray:
        """Eye-in-head yaw and pitch in degrees, or the calibrated (u, v) from the picture's middle. NaN if unknown."""
        values = self.windows.tracks.rows["gaze_pixel" if pixels else "gaze"].take(self._before, axis=0)
        values[..., 0] *= self.windows.side[:, None]
        return values

    def scene(self, letter: str) -> np.ndarray:
        """One of C, B, P, S and D from the latest shot, NaN if unknown. People keep their last observed slots."""
        tracks = self.windows.tracks
        shot = tracks.rows["shot"][self._before]
        values = tracks.shots[letter][shot, (self.windows.side < 0).astype(int)[:, None]].astype(np.float32)
        if letter not in PEOPLE_INPUTS:
            return values
        identities = tracks.shots["people_track"]
        now = identities[tracks.rows["shot"][self.windows.rows]][:, None, :, None]
        same = (identities[shot][:, :, None] == now) & (now >= 0)
        people = np.take_along_axis(values.reshape(*shot.shape, PEOPLE, -1), same.argmax(axis=3)[..., None], axis=2)
        return np.where(same.any(axis=3)[..., None], people, np.nan).reshape(values.shape)
