"""Velocity and spectra of position arrays. No filter reaches across missing samples or a gap in the clock."""

import numpy as np
from numba import njit

from .. import clock
from ..errors import InputError

WINDOW = 0.007  # seconds: seven samples at 1000 Hz, as in the EKYT and EyeMakeYou papers
SEGMENT = 0.128  # seconds in a spectrum's segment: most fixations hold one
FLOOR = 1e-12  # deg²/Hz, far below any tracker's noise
ROUNDING = 1.001e-3  # seconds by which rounded stamps can misstate an interval


def samples(seconds: float, rate: float, least: int = 1) -> int:
    """The number of samples that last about this long."""
    return max(least, round(seconds * rate)) if np.isfinite(rate) else least


def velocity(
    time: np.ndarray,
    position: np.ndarray,
    window: float = WINDOW,
    rate: float | None = None,
    stretches: np.ndarray | None = None,
) -> np.ndarray:
    """The second-order Savitzky-Golay derivative along the first axis, over `window` seconds or three samples.

    It is NaN where the window holds a missing sample. At the ends of the recording and at gaps in the clock, the
    polynomial of the nearest whole window is used. Given (start, stop) rows of `stretches`, it covers only those.
    """
    if not 0 < window < 1:
        raise InputError(f"window must be in seconds, between 0 and 1, such as {WINDOW}, not {window!r}.")
    rate = clock.rate(time) if rate is None else rate
    if stretches is None:
        stretches = clock.runs(np.ones(len(time), bool), clock.gaps(time, rate))
    columns = np.require(np.reshape(position, (len(time), -1)), float, ["C", "W"])
    half = samples(window / 2 - 0.0005, rate)
    result = np.full(columns.shape, np.nan)
    if 2 * half < len(time):
        offsets = np.arange(-half, half + 1.0)
        bow = offsets**2 - np.mean(offsets**2)
        taps = offsets / np.sum(offsets**2), 2 * bow / np.sum(bow**2)
        _differentiate(np.require(time, float, ["C", "W"]), columns, stretches, *taps, rate, result)
    return result.reshape(np.shape(position))


def norm(vectors: np.ndarray) -> np.ndarray:
    """The length of each (x, y) row, several times faster than np.hypot."""
    return np.sqrt(vectors[:, 0] ** 2 + vectors[:, 1] ** 2)


@njit(cache=True, error_model="numpy")
def _differentiate(
    time: np.ndarray,
    values: np.ndarray,
    stretches: np.ndarray,
    slope: np.ndarray,
    curve: np.ndarray,
    rate: float,
    result: np.ndarray,
) -> None:
    half = len(slope) // 2
    for start, stop in stretches:
        if stop - start <= 2 * half:
            continue
        for row in range(start, stop):
            centre = min(max(row, start + half), stop - 1 - half)
            span = time[centre + half] - time[centre - half]
            hertz = rate if abs(span * rate - 2 * half) <= ROUNDING * rate else 2 * half / span
            for column in range(values.shape[1]):
                total = 0.0
                for tap in range(2 * half + 1):
                    weight = slope[tap] + (row - centre) * curve[tap]
                    total += weight * (values[centre - half + tap, column] - values[centre, column])
                result[row, column] = total * hertz


def fixation_level(position: np.ndarray, fixations: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and the mean of the segments' power in decibels, which a stray microsaccade barely moves."""
    hertz, power = spectrum(position, fixations, rate)
    return hertz, 10 * np.log10(power + FLOOR).mean(axis=0) if len(power) else hertz * np.nan


def spectrum(
    position: np.ndarray, stretches: np.ndarray, rate: float, seconds: float = SEGMENT
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and the power density (deg²/Hz, x plus y) of each half-overlapping segment of `seconds`.

    Segments lie inside the (start, stop) rows of `stretches`, and lose their linear trend before the Hann window.
    """
    size = samples(seconds, rate, 4)
    starts = [start for first, stop in stretches.tolist() for start in range(first, stop - size + 1, size // 2)]
    segments = position[np.array(starts, int)[:, None] + np.arange(size)]
    ramp = (np.arange(size) - (size - 1) / 2)[:, None]
    segments = segments - segments.mean(axis=1, keepdims=True)
    segments -= ramp * (segments * ramp).sum(axis=1, keepdims=True) / (ramp**2).sum()
    taper = np.hanning(size + 1)[:-1, None]
    power = (np.abs(np.fft.rfft(segments * taper, axis=1)) ** 2).sum(axis=2) * 2 / (rate * (taper**2).sum())
    inner = slice(1, (size + 1) // 2)  # the mean is gone, and the last bin is not two-sided
    return np.fft.rfftfreq(size, 1 / rate)[inner], power[:, inner]
