"""Errors of forecasts, one value for each window."""

import numba
import numpy as np

from ..session import motion, rotation
from .base import Forecast
from .regions import LEVELS, reach
from .windows import Windows

TRANSITION = 0.5  # seconds before the last observed instant within which a turn begins
REPORTED_LEVEL = LEVELS.index(0.9)


def errors(forecast: Forecast, position: np.ndarray, turn: np.ndarray) -> dict[str, np.ndarray]:
    """A forecast's errors against the true positions and rotations. Regions and paths add theirs."""
    miss = position - forecast["position"]
    distance = rotation.length(miss)
    relative = rotation.to_matrix(rotation.multiply(forecast["rotation"], rotation.inverse(turn)))
    result = {
        "ade": distance.mean(axis=1),
        "fde": distance[:, -1],
        "rotation_l1": np.abs(relative - np.eye(3, dtype=np.float32)).sum(axis=(1, 2, 3)) / turn.shape[1],
        "rotation_degrees": rotation.angle_between(forecast["rotation"], turn).mean(axis=1),
        "energy": distance.mean(axis=1),
        "ground_ade": rotation.length(miss[..., ::2]).mean(axis=1),
        "ground_fde": rotation.length(miss[:, -1, ::2]),
        "error": distance,
    }
    if "paths" in forecast:
        offsets = np.ascontiguousarray((forecast["paths"] - position[:, None]).swapaxes(2, 3), np.float32)
        result["min_ade"], result["min_fde"], result["energy"] = _path_errors(offsets, forecast["weight"].astype(float))
    if "region_radius" in forecast:
        radii = forecast["region_radius"]
        inside = 100.0 * (reach(miss[:, None], radii, forecast["region_angle"][:, None]) <= 1)
        result["coverage"] = inside[:, REPORTED_LEVEL].mean(axis=1)
        result["area"] = np.pi * radii[:, REPORTED_LEVEL].prod(axis=2).mean(axis=1)
        result["path_coverage"] = inside[:, REPORTED_LEVEL].min(axis=1)
        result["level_coverage"] = inside.mean(axis=2)
        result["horizon_coverage"] = inside[:, REPORTED_LEVEL]
    return result


@numba.njit(cache=True, fastmath=True)
def _mean_distance(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for step in range(a.shape[1]):
        x, y, z = a[0, step] - b[0, step], a[1, step] - b[1, step], a[2, step] - b[2, step]
        total += np.sqrt(x * x + y * y + z * z)
    return float(total) / a.shape[1]


@numba.njit(cache=True)
def _path_errors(offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """minADE, minFDE and the energy score, from paths (window, path, axis, step) relative to the truth."""
    result, truth = np.zeros((3, len(offsets))), np.zeros_like(offsets[0, 0])
    result[:2] = np.inf
    for window in range(len(offsets)):
        paths, weight = offsets[window], weights[window]
        for one in range(len(paths)):
            distance = _mean_distance(paths[one], truth)
            result[0, window] = min(result[0, window], distance)
            result[1, window] = min(result[1, window], np.sqrt(np.sum(paths[one, :, -1] ** 2)))
            result[2, window] += weight[one] * distance
            for other in range(one):
                result[2, window] -= weight[one] * weight[other] * _mean_distance(paths[one], paths[other])
    return result


def is_transition(windows: Windows) -> np.ndarray:
    """Whether one of `session.turns()` begins in each window's last half second of observation."""
    rows, clock = windows.tracks.rows, windows.tracks.clock
    stretches = np.column_stack([firsts := np.unique(windows.first), rows["last"][firsts] + 1])
    onsets = motion.turns(clock, rows["position"], stretches, rows["forward"], rows["forward"])["time"].to_numpy()
    now = clock[windows.rows] + 1e-4
    return np.searchsorted(onsets, now) > np.searchsorted(onsets, now - TRANSITION)
