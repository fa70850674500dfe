"""Quaternions (w, x, y, z on the last axis) and directions in Unity's axes: x right, y up, z forward.

Everything broadcasts, and NaN passes through. Yaw is positive to the right, which is clockwise on a map that has x
rightwards and z upwards. Pitch is positive upwards.
"""

import numpy as np
from numpy.typing import ArrayLike

RIGHT, UP, FORWARD = np.eye(3)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def normalize(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors or quaternions; NaN where the length is zero."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return vectors / length(vectors)[..., None]


def inverse(q: np.ndarray) -> np.ndarray:
    return q * np.array([1, -1, -1, -1], q.dtype)


def multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The rotation `b` followed by `a`."""
    (w, x, y, z), (s, i, j, k) = np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)
    parts = [
        w * s - x * i - y * j - z * k,
        w * i + x * s + y * k - z * j,
        w * j - x * k + y * s + z * i,
        w * k + x * j - y * i + z * s,
    ]
    return np.stack(parts, axis=-1)


def rotate(q: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Turn vectors by unit quaternions. With the head's rotation, this takes head axes to world axes."""
    (w, x, y, z), (a, b, c) = np.moveaxis(q, -1, 0), np.moveaxis(vectors, -1, 0)
    i, j, k = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return np.stack([a + w * i + y * k - z * j, b + w * j + z * i - x * k, c + w * k + x * j - y * i], axis=-1)


def to_matrix(q: np.ndarray) -> np.ndarray:
    """3 x 3 matrices, whose columns are the turned right, up and forward axes."""
    return rotate(q[..., None, :], np.eye(3, dtype=q.dtype)).swapaxes(-1, -2)


def from_rotvec(vectors: np.ndarray) -> np.ndarray:
    """From an axis scaled by the angle in radians."""
    half = length(vectors)[..., None] / 2
    return np.concatenate([np.cos(half), vectors * np.sinc(half / np.pi) / 2], axis=-1)


def to_rotvec(q: np.ndarray) -> np.ndarray:
    """The axis scaled by the angle in radians, the short way round."""
    half = np.arctan2(length(q[..., 1:]), np.abs(q[..., 0]))
    return q[..., 1:] * np.copysign(2 / np.sinc(half / np.pi), q[..., 0])[..., None]


def from_yaw(degrees: ArrayLike) -> np.ndarray:
    """A turn to the right about the vertical."""
    return from_rotvec(np.radians(degrees)[..., None] * UP)


def from_euler(degrees: np.ndarray) -> np.ndarray:
    """From Unity's `eulerAngles` (x, y, z): yaw about y, then pitch (downwards) about x, then roll about z."""
    about_x, about_y, about_z = (from_rotvec(np.radians(degrees[..., [k]]) * np.eye(3)[k]) for k in range(3))
    return multiply(multiply(about_y, about_x), about_z)


def slerp(a: np.ndarray, b: np.ndarray, share: ArrayLike) -> np.ndarray:
    """The rotation a `share` of the shortest way from `a` to `b`."""
    return multiply(a, from_rotvec(to_rotvec(multiply(inverse(a), b)) * np.asarray(share)[..., None]))


def angle_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Degrees of the shortest turn from one rotation to another."""
    turn = multiply(inverse(a), b)
    return np.degrees(2 * np.arctan2(length(turn[..., 1:]), np.abs(turn[..., 0])))


def yaw_pitch(directions: np.ndarray) -> np.ndarray:
    """Yaw and pitch in degrees, on the last axis."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return np.degrees(np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))], axis=-1))


def direction(angles: np.ndarray) -> np.ndarray:
    """Unit vectors from yaw and pitch in degrees."""
    yaw, pitch = np.moveaxis(np.radians(angles), -1, 0)
    return np.stack([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)], axis=-1)


def heading(q: np.ndarray) -> np.ndarray:
    """Yaw in degrees of the direction in which the head faces."""
    return yaw_pitch(rotate(q, FORWARD))[..., 0]


def in_head(q: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Yaw and pitch in degrees of world directions, as seen from a head with the rotation `q`."""
    return yaw_pitch(rotate(inverse(normalize(q)), directions))
