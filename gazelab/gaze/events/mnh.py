"""The default detector: Nyström and Holmqvist (2010), modified in the manner of Friedman et al. (2018).

As in the modified version, filtering is light and thresholds have fixed floors. They rise with the local noise, as in
the original, and a saccade also ends where the eye turns back.
"""

import numpy as np
from numba import njit

from ..signal import WINDOW, norm
from ..track import Track

NEIGHBOURHOOD = 0.25  # seconds on each side over which noise is the median speed
PROBES = 64  # samples of it that are looked at, at most
PEAK_NOISE, EDGE_NOISE = 4.5, 2.8  # multiples of it that a saccade must reach, and that count as movement
TROUGH = 0.3  # a dip to this share of the peak speed ends a saccade, unless it stays above TROUGH_SPEED
TROUGH_SPEED = 100.0
PAUSE = 0.006  # seconds of stillness that end an oscillation
LARGEST_PSO = 3.0  # degrees; a wider swing is a saccade of its own
LONGEST_SACCADE = 0.3  # seconds
QUIET, LONGEST_FILTER = 8.0, 0.025  # the median deg/s to which noise is filtered, within this many seconds


def mnh(
    track: Track,
    *,
    peak_speed: float = 30.0,
    edge_speed: float = 15.0,
    min_saccade: float = 0.008,
    max_pso: float = 0.05,
    min_fixation: float = 0.03,
) -> dict[str, np.ndarray]:
    """Saccades reach `peak_speed` and extend to `edge_speed` (deg/s). The other settings are seconds."""
    smear = min(1.0, track.rate / 100)  # below 100 Hz, the filter's three samples outlast a small saccade
    spans = np.array([track.samples(span) for span in (NEIGHBOURHOOD, min_saccade, max_pso, PAUSE)])
    found = _scan(
        track.position, *_quiet_velocity(track), track.stretches, peak_speed * smear, edge_speed * smear, spans
    )
    moving = np.zeros(len(track.time) + 1, np.int8)
    np.add.at(moving, found[:, 0], 1)
    np.add.at(moving, found[:, 2], -1)
    saccades = track.whole(found[found[:, 1] - found[:, 0] <= track.samples(LONGEST_SACCADE), :2])
    oscillations = found[np.isin(found[:, 0], saccades[:, 0]) & (found[:, 2] > found[:, 1]), 1:]
    still = (np.cumsum(moving[:-1]) == 0) & np.isfinite(track.speed)
    return {"fixation": track.runs(still, min_fixation), "saccade": saccades, "pso": oscillations}


def _quiet_velocity(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Velocity and speed. A noisy tracker gets a longer filter, whose noise falls as its length to the power 1.5."""
    probes = track.speed[:: 1 + len(track.speed) // 1000]
    noise = np.nanmedian(probes) if np.isfinite(probes).any() else 0
    if noise <= QUIET:
        return track.velocity, track.speed
    velocity = track.derivative(
        track.position, min(LONGEST_FILTER, max(WINDOW, 3 / track.rate) * (noise / QUIET) ** (2 / 3))
    )
    return velocity, norm(velocity)


@njit(cache=True)
def _scan(
    position: np.ndarray,
    velocity: np.ndarray,
    speed: np.ndarray,
    stretches: np.ndarray,
    peak_speed: float,
    edge_speed: float,
    spans: np.ndarray,
) -> np.ndarray:
    """Rows of saccade start, saccade stop and oscillation stop."""
    around, shortest, longest_pso, pause = spans
    found = np.empty((len(speed), 3), np.int64)
    count = 0
    for first, last in stretches:
        row = free = first
        noise, noise_row = 0.0, -len(speed) - around
        while row < last:
            if not speed[row] > peak_speed:
                row += 1
                continue
            if row - noise_row > around // 4:
                noise, noise_row = _noise(speed, row, around), row
            if not speed[row] > PEAK_NOISE * noise:
                row += 1
                continue
            edge = max(edge_speed, EDGE_NOISE * noise)
            start = row
            while start > free and edge < speed[start - 1] < speed[start]:
                start -= 1
            stop = _saccade_stop(velocity, speed, row, last, edge)
            if stop - start < shortest:
                row += 1
                continue
            row = free = _oscillation_stop(position, speed, start, stop, min(last, stop + longest_pso), edge, pause)
            found[count, 0], found[count, 1], found[count, 2] = start, stop, row
            count += 1
    return found[:count]


@njit(cache=True)
def _noise(speed: np.ndarray, row: int, around: int) -> float:
    """The median of some speeds around `row`, by insertion: np.nanmedian takes seconds to compile."""
    ordered, count = np.empty(PROBES), 0
    for other in range(max(0, row - around), min(len(speed), row + around), 1 + 2 * around // PROBES):
        if not np.isnan(speed[other]):
            place = count
            while place and ordered[place - 1] > speed[other]:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place] = speed[other]
            count += 1
    return ordered[count // 2] if count else 0.0


@njit(cache=True)
def _saccade_stop(velocity: np.ndarray, speed: np.ndarray, peak: int, last: int, edge: float) -> int:
    for row in range(peak + 1, last):
        turned = velocity[row, 0] * velocity[peak, 0] + velocity[row, 1] * velocity[peak, 1] < 0
        if turned or speed[row] < edge:
            return row
        if speed[row] > speed[peak]:
            peak = row
        elif speed[row] < min(TROUGH * speed[peak], TROUGH_SPEED) and row + 1 < last and speed[row + 1] > speed[row]:
            return row
    return last


@njit(cache=True)
def _oscillation_stop(
    position: np.ndarray, speed: np.ndarray, start: int, stop: int, limit: int, edge: float, pause: int
) -> int:
    end = stop
    for row in range(stop, limit):
        if speed[row] > edge:
            end = row + 1
        elif row - end >= pause:
            break
    if end - stop < max(2, pause // 2):
        return stop
    amplitude = np.hypot(position[stop, 0] - position[start, 0], position[stop, 1] - position[start, 1])
    swing = 0.0
    for row in range(stop, end):
        swing = max(swing, np.hypot(position[row, 0] - position[stop, 0], position[row, 1] - position[stop, 1]))
    return end if swing < min(max(amplitude, 0.5), LARGEST_PSO) else stop
