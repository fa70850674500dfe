"""How a simulated eye moves, and what a video tracker makes of it. Places are complex numbers, in degrees."""

import numpy as np
from numpy.random import Generator

from .traits import Traits

FIXATION, SACCADE, PSO, BLINK = 1, 2, 3, 5
REST = 0.09  # seconds at least from the end of one saccade to the next
LID = 0.025  # seconds for which a closing or opening lid drags the measured pupil
RISE = 2.6  # exponent of a saccade's start; above 2, acceleration begins at zero
CLEAR_WOBBLE = 20.0  # deg/s at which an oscillation is labelled


class Eye:
    """Fills `position` and `label` on the clock `time`, one movement after another."""

    def __init__(self, time: np.ndarray, start: complex, traits: Traits, rng: Generator, blinks: np.ndarray) -> None:
        self.time, self.traits, self.rng, self.blinks = time, traits, rng, blinks
        self.position = np.full(len(time), start, complex)
        self.label = np.full(len(time), FIXATION, np.int8)
        self.place, self.ready, self.filled = start, 0.05, 0
        # Progress along a saccade is Kumaraswamy's distribution function; this is its peak over its mean speed.
        mode = (RISE - 1) / (RISE * traits.braking - 1)
        self.peak_ratio = RISE * traits.braking * mode ** (1 - 1 / RISE) * (1 - mode) ** (traits.braking - 1)

    def look(self, goal: complex, start: float, until: float) -> None:
        """Saccade to `goal`, correct a miss if there is time, and hold it with microsaccades."""
        rng, step = self.rng, goal - self.place
        if abs(step) > 0.5:
            gain = self.traits.gain if abs(step) > 5 else 1
            self._saccade(self.place + step * complex(gain + rng.normal(0, 0.035), rng.normal(0, 0.025)), start)
            correction = self.ready + rng.uniform(0.03, 0.1)
            if abs(goal - self.place) > 0.8 and correction < until - 0.12:
                self._saccade(goal + complex(*rng.normal(0, 0.12, 2)), correction)
        while (onset := self.ready + 0.25 + rng.exponential(1 / self.traits.microsaccade_rate)) < until - 0.2:
            direction = (goal - self.place) * 4 + complex(rng.normal(), rng.normal(0, 0.4))
            self._saccade(self.place + rng.uniform(0.15, 0.55) * direction / abs(direction), onset)

    def finish(self) -> None:
        self.position[self.filled :] = self.place

    def _saccade(self, goal: complex, onset: float) -> None:
        traits, step = self.traits, goal - self.place
        overshoot = traits.overshoot * abs(step) / (abs(step) + 2) * self.rng.lognormal(0, 0.25)
        travel = abs(step) + overshoot
        duration = self.peak_ratio * travel / (traits.peak_speed(travel) * self.rng.lognormal(0, 0.05))
        onset = max(onset, self.ready)
        for closed, opened in self.blinks[np.searchsorted(self.blinks[:, 1], onset - REST) :]:
            if onset + duration + REST < closed:
                break
            onset = max(onset, opened + REST)
        end, turn = onset + duration, 2 * np.pi * traits.wobble
        first, last, ringing, still = np.searchsorted(self.time, [onset, end, end + 1 / traits.wobble, end + REST])
        direction = step / abs(step)

        done = 1 - (1 - np.clip((self.time[first:last] - onset) / duration, 0, 1) ** RISE) ** traits.braking
        self.position[self.filled : first] = self.place
        self.position[first:last] = self.place + direction * travel * done * (1 + 4j * traits.curvature * (1 - done))
        self.label[first:last] = SACCADE

        # The pupil is let go from its overshoot like a damped spring.
        since = self.time[last:still] - end
        swing = np.exp(-since / traits.damping) * (
            np.cos(turn * since) + np.sin(turn * since) / (turn * traits.damping)
        )
        self.position[last:still] = goal + direction * overshoot * swing
        cycles = turn * traits.damping
        if overshoot * np.hypot(turn, 1 / traits.damping) * np.exp(-np.arctan(cycles) / cycles) > CLEAR_WOBBLE:
            self.label[last:ringing] = PSO
        self.place, self.ready, self.filled = goal, end + REST, still


def blink_times(seconds: float, traits: Traits, rng: Generator) -> np.ndarray:
    """(closed, opened) rows in order, the lid's movements included."""
    closed = np.cumsum(0.6 + rng.exponential(1 / traits.blink_rate, int(seconds * traits.blink_rate * 2) + 8))
    rows = np.column_stack([closed, closed + 2 * LID + rng.uniform(0.06, 0.22, len(closed))])
    return rows[rows[:, 1] < seconds - REST]


def measure(eye: Eye, rate: float, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Position and pupil size as a tracker reports them: with drift, noise, a calibration error and blinks."""
    time, traits, rng = eye.time, eye.traits, eye.rng
    width = traits.noise_width * rate
    taps = np.exp(-0.5 * (np.arange(-int(3 * width), int(3 * width) + 1) / width) ** 2)
    jitter = traits.noise * _filtered(rng, len(time), taps)
    error = jitter.real + 1j * traits.noise_ratio * jitter.imag + traits.drift * _wander(rng, time, 0.5)
    position = eye.position + noise * (error + complex(*rng.normal(0, 0.25, 2)))
    pupil = traits.pupil * (1 + 0.05 * _wander(rng, time, 3.0, step=0.25).real)
    for closed, opened in eye.blinks:
        rows = slice(*np.searchsorted(time, [closed, opened]))
        covered = np.minimum(time[rows] - closed, opened - time[rows]) / LID
        covered[covered > 1] = np.nan
        position[rows] += complex(rng.normal(0, 1.5), -rng.uniform(5, 14)) * covered**2.5
        pupil[rows] *= 1 - 0.7 * covered**2
        eye.label[rows] = BLINK
    return position, pupil


def _filtered(rng: Generator, count: int, taps: np.ndarray) -> np.ndarray:
    """Complex noise through a filter, with a standard deviation of 1 on each axis."""
    x, y = rng.standard_normal((2, count + len(taps) - 1))
    taps = taps / np.linalg.norm(taps)
    return np.convolve(x, taps, "valid") + 1j * np.convolve(y, taps, "valid")


def _wander(rng: Generator, time: np.ndarray, memory: float, step: float = 0.02) -> np.ndarray:
    """A random walk that is pulled back to zero within about `memory` seconds."""
    knots = np.arange(0, time[-1] + 2 * step, step)
    return np.interp(time, knots, _filtered(rng, len(knots), np.exp(-np.arange(0, 4 * memory, step) / memory)))
