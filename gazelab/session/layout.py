"""The variables of a Session, and the conventions from which they can be converted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..errors import require_choice
from .rotation import dot


class Field(NamedTuple):
    path: str  # in EgoTraj's HDF5 layout
    dims: tuple[str, ...] = ()  # after time
    units: str = ""
    dtype: type = np.float64


LABELS = {"axis": ["x", "y", "z"], "quaternion": ["w", "x", "y", "z"], "eye": ["left", "right"], "pixel": ["u", "v"]}
FIELDS = {
    "position": Field("pose/position", ("axis",), "m"),
    "rotation": Field("pose/rotation", ("quaternion",)),
    "velocity": Field("pose/velocity", ("axis",), "m/s"),
    "angular_velocity": Field("pose/angular_velocity", ("axis",)),
    "gaze_origin": Field("gaze/origin", ("axis",), "m"),
    "gaze_direction": Field("gaze/direction", ("axis",)),
    "video_segment": Field("video/segment", dtype=np.int32),
    "video_frame": Field("video/frame", dtype=np.int32),
    "has_video": Field("video/has_video", dtype=np.bool_),
    # The rest are not in the release.
    "eye_origin": Field("gaze/eye_origin", ("axis", "eye"), "m"),
    "eye_direction": Field("gaze/eye_direction", ("axis", "eye")),
    "gaze_pixel": Field("gaze/pixel", ("pixel",), "px"),
    "bad": Field("quality/bad", dtype=np.bool_),
}
ALWAYS = ("velocity", "angular_velocity", "gaze_origin", "gaze_direction")  # NaN where a source lacks them

# Each matrix takes a system's vectors, in the world and in the head alike, to Unity's.
AXES = {
    "unity": np.eye(3),  # left-handed: x right, y up, z forward
    "openxr": np.diag([1.0, 1.0, -1.0]),  # right-handed: x right, y up, z backward; also ARKit and OpenVR
    "ros": np.array([[0.0, -1, 0], [0, 0, 1], [1, 0, 0]]),  # right-handed: x forward, y left, z up
    "unreal": np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]]),  # left-handed: x forward, y right, z up
}
ORDERS = {"wxyz": [0, 1, 2, 3], "xyzw": [3, 0, 1, 2]}


def variable(name: str, values: np.ndarray) -> xr.Variable:
    field = FIELDS[name]
    attrs = {"units": field.units} if field.units else {}
    return xr.Variable(("time", *field.dims), np.asarray(values, field.dtype), attrs)


def dataset(time: np.ndarray, arrays: Mapping[str, np.ndarray], attrs: Mapping[str, Any]) -> xr.Dataset:
    """A Session's Dataset from arrays that are named as in FIELDS."""
    arrays = {**arrays, **{name: np.full((len(time), 3), np.nan) for name in ALWAYS if name not in arrays}}
    variables = {name: variable(name, arrays[name]) for name in FIELDS if name in arrays}
    coords: dict[str, Any] = {dim: LABELS[dim] for name in variables for dim in FIELDS[name].dims}
    return xr.Dataset(variables, {"time": ("time", time, {"units": "s"})} | coords, attrs)


def standardize(arrays: Mapping[str, np.ndarray], quaternion: str, axes: str) -> dict[str, np.ndarray]:
    """The arrays in Unity's axes with w first. Zero rotations and directions, which stand for 'unknown', become NaN."""
    matrix = AXES[require_choice("axes", axes, AXES)]
    result = dict(arrays)
    if require_choice("quaternion order", quaternion, ORDERS) != "wxyz":
        result["rotation"] = result["rotation"][:, ORDERS[quaternion]]
    if axes != "unity":
        # A mirror also reverses the sense of each turn.
        mirrored = matrix * np.linalg.det(matrix)
        for name, values in result.items():
            if name == "rotation":
                result[name] = np.column_stack([values[:, 0], values[:, 1:] @ mirrored.T])
            elif "axis" in FIELDS[name].dims:
                result[name] = np.einsum("ij,tj...->ti...", mirrored if name == "angular_velocity" else matrix, values)
    for name in {"rotation", "gaze_direction", "eye_direction"} & result.keys():
        vectors = np.moveaxis(result[name], 1, -1)
        size = dot(vectors, vectors)
        if (unknown := (size == 0) | np.isinf(size)).any():
            result[name] = np.where(unknown[:, None], np.nan, result[name])
    return result


def ticks_per_second(stamps: np.ndarray) -> float:
    """The unit of time stamps: seconds, or milli-, micro- or nanoseconds.

    The step shows it, as head trackers run at 1 to 300 Hz. The size of Unix time rules out units that are too large.
    """
    steps = np.diff(stamps[:2000])
    by_step = np.searchsorted([3, 3e3, 3e6], np.median(steps[steps > 0])) if (steps > 0).any() else 0
    by_size = np.searchsorted([1e11, 1e14, 1e17], abs(float(stamps[0])))
    return float(1000 ** max(by_step, by_size))


def pointers(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """All three video pointers, from those that the file has."""
    if "video_frame" not in arrays:
        return {}
    frame = arrays["video_frame"]
    segment = arrays.get("video_segment", np.zeros(len(frame), int))
    # NaN, and numbers that int32 can't hold, point at nothing.
    segment, frame = (np.where(np.abs(row) < 2**31 - 1, row, np.int64(-1)).astype(np.int32) for row in (segment, frame))
    has_video = arrays["has_video"] > 0 if "has_video" in arrays else (segment >= 0) & (frame >= 0)
    return {"video_segment": segment, "video_frame": frame, "has_video": has_video}
