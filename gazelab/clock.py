"""Sampling rates, gaps and unbroken runs, from time stamps in seconds."""

import numpy as np

TOLERANCE = 1e-6  # seconds; times closer than this are equal
GAP_STEPS = 1.75  # a step this many times the usual one has skipped a sample


def rate(time: np.ndarray) -> float:
    """Samples a second, ignoring gaps. NaN with fewer than two distinct times."""
    steps = np.diff(time)
    steps = steps[steps > TOLERANCE]
    if not steps.size:
        return np.nan
    # The mean, unlike the median, is right for rounded stamps: 60 Hz in milliseconds steps by 17, 17, 16.
    usual = np.median(steps[:: max(1, steps.size // 2000) | 1])
    return float(f"{1 / steps[steps < GAP_STEPS * usual].mean():.9g}")


def gaps(time: np.ndarray, hertz: float | None = None) -> np.ndarray:
    """For each step between samples, whether the clock skips there."""
    return np.diff(time) * (rate(time) if hertz is None else hertz) > GAP_STEPS


def runs(mask: np.ndarray, breaks: np.ndarray | None = None) -> np.ndarray:
    """(start, stop) rows of the stretches where `mask` holds, also cut at each step flagged in `breaks`."""
    joined = mask[:-1] & mask[1:]
    if breaks is not None:
        joined &= ~breaks
    first, last = mask.copy(), mask.copy()
    first[1:] &= ~joined
    last[:-1] &= ~joined
    return np.column_stack([np.flatnonzero(first), np.flatnonzero(last) + 1])
