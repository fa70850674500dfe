"""Moving telemetry onto another clock."""

from collections.abc import Mapping

import numpy as np

from .. import clock
from . import rotation, tracking

TOLERANCE = 0.1  # seconds: the longest hole in the telemetry that is bridged


def resample(
    time: np.ndarray, arrays: Mapping[str, np.ndarray], wanted: np.ndarray, tolerance: float = TOLERANCE
) -> dict[str, np.ndarray]:
    """A Session's arrays at the `wanted` times. `time` must increase.

    Rotations follow SLERP, directions are interpolated and normalised, and the rest is linear. The result is NaN
    outside `time`, next to a NaN, and between samples more than `tolerance` seconds apart. At a tracking jump the
    nearer sample is taken, since the head was never in between.
    """
    before = np.clip(np.searchsorted(time, wanted + clock.TOLERANCE, "right") - 1, 0, len(time) - 1)
    is_exact = np.abs(wanted - time[before]) <= clock.TOLERANCE
    after = np.where(is_exact, before, np.minimum(before + 1, len(time) - 1))
    span = time[after] - time[before]
    is_bridged = (wanted > time[before]) & (span > 0) & (span <= tolerance + clock.TOLERANCE)
    share = np.where(is_bridged, (wanted - time[before]) / np.where(is_bridged, span, 1), np.where(is_exact, 0, np.nan))
    at_jump = np.append(tracking.jumps(time, arrays["position"], arrays["rotation"]), False)[before]
    share[at_jump] = share[at_jump].round()

    result = {}
    for name, values in arrays.items():
        first, second = values[before], values[after]
        if name == "rotation":
            result[name] = rotation.slerp(rotation.normalize(first), rotation.normalize(second), share)
            continue
        result[name] = first + (second - first) * share.reshape(-1, *[1] * (values.ndim - 1))
        if name.endswith("direction"):
            result[name] = np.moveaxis(rotation.normalize(np.moveaxis(result[name], 1, -1)), -1, 1)
    return result


def velocities(time: np.ndarray, position: np.ndarray, quaternions: np.ndarray) -> dict[str, np.ndarray]:
    """World-frame velocity (m/s) and angular velocity (rad/s) over the step that ends at each sample."""
    seconds = np.where(tracking.breaks(time, position, quaternions), np.nan, np.diff(time))[:, None]
    turned = rotation.to_rotvec(rotation.multiply(quaternions[1:], rotation.inverse(quaternions[:-1])))
    steps = {"velocity": np.diff(position, axis=0), "angular_velocity": turned}
    return {name: np.vstack([np.full(3, np.nan), step / seconds]) for name, step in steps.items()}
