"""Where head tracking breaks. Each rule looks at one step alone, so nothing later can change its verdict."""

import numpy as np

from .. import clock
from .rotation import dot, length

# A step is a jump when it is both larger and faster than a walker can move.
JUMP_METRES, JUMP_SPEED = 0.2, 6.0
JUMP_DEGREES, JUMP_TURN_RATE = 45.0, 1350.0


def jumps(time: np.ndarray, position: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """For each step between samples, whether the tracker relocated the head there."""
    seconds = np.abs(np.diff(time))
    moved = length(np.diff(position, axis=0)) > np.maximum(JUMP_METRES, JUMP_SPEED * seconds)
    allowed = np.radians(np.clip(JUMP_TURN_RATE * seconds, JUMP_DEGREES, 360))
    norm = length(rotation)
    return moved | (np.abs(dot(rotation[:-1], rotation[1:])) < np.cos(allowed / 2) * norm[:-1] * norm[1:])


def breaks(time: np.ndarray, position: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """For each step, whether nothing may cross it: a jump, a gap, or a clock that fails to advance."""
    return jumps(time, position, rotation) | clock.gaps(time) | (np.diff(time) <= clock.TOLERANCE)


def tracked(position: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """For each sample, whether the head's pose is known."""
    return np.isfinite(dot(position, position) + dot(rotation, rotation))
