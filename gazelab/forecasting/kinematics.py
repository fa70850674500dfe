"""Straight-line extrapolation, and the choice of how far back to measure its velocity."""

import numpy as np

from ..session import rotation
from .windows import Windows

TUNING_WINDOWS, TUNING_KNOTS, TUNING_LAGS = 3000, 7, 15


def velocity(windows: Windows, look_backs: np.ndarray) -> np.ndarray:
    """The mean velocity over each look-back in seconds, shaped (window, look-back, 3)."""
    return -windows.past(look_backs).position / look_backs[:, None].astype(np.float32)


def best_look_back(windows: Windows) -> float:
    """The look-back in seconds, within the observed steps, that gives constant velocity its lowest ADE."""
    windows = windows[:: max(1, len(windows) // TUNING_WINDOWS)]
    lags, leads = windows.protocol.lags[:-1], windows.protocol.knots(TUNING_KNOTS)
    lags = lags[np.linspace(0, len(lags) - 1, TUNING_LAGS).round().astype(int)]
    paths = velocity(windows, lags)[:, :, None] * leads[:, None]
    return float(lags[rotation.length(paths - windows.future(leads).position[:, None]).mean(axis=(0, 2)).argmin()])
