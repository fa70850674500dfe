"""From the columns of a telemetry table to a Session's arrays."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from .. import tables
from ..errors import InputError, reject_arguments, require_choice
from . import layout, rotation

Columns = Mapping[str, str | Sequence[str]]

TIME_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
TIME_NAMES = ["timestamp", "epoch_time", "time", "t"]


def _spellings(stems: str, letters: str = "xyz") -> list[list[str]]:
    return [[stem + letter for letter in letters] for stem in stems.split(",")]


def _eye(side: str, words: str) -> list[list[str]]:
    forms = ("{0}_gaze_{1}", "gaze_{0}_{1}", "{0}_eye_{1}", "{0}_{1}")
    return _spellings(",".join(form.format(side, word) for form in forms for word in words.split(",")))


# The columns that each quantity may have, EgoViz's first. Case, spaces and underscores don't matter.
SPELLINGS = {
    "time": [[name + unit] for name in TIME_NAMES for unit in ("", *(f"_{unit}" for unit in TIME_UNITS))],
    "position": _spellings(",pos_,w,world_,p,position_,head_pos_,head_position_"),
    "rotation": _spellings("q,quat_,quaternion_,rot_,rotation_,head_rot_,head_rotation_", "wxyz"),
    "euler": _spellings("euler_,rot_,rotation_,head_rot_,head_rotation_"),
    "velocity": _spellings("v,vel_,velocity_"),
    "angular_velocity": _spellings("angv_,angular_velocity_"),
    "gaze_origin": _spellings("gaze_origin_w,gaze_origin_"),
    "gaze_direction": _spellings("gaze_dir_w,gaze_dir_,gaze_direction_"),
    "gaze_valid": [["gaze_valid"], ["eye_tracking_data_valid_true_false"]],
    **{f"{side}_origin": _eye(side, "origin_w,origin_") for side in layout.LABELS["eye"]},
    **{f"{side}_direction": _eye(side, "dir_w,dir_,direction_") for side in layout.LABELS["eye"]},
    **{f"{side}_valid": [[f"{side}_valid"], [f"{side}_gaze_valid"]] for side in layout.LABELS["eye"]},
    "video_segment": [["video_segment"]],
    "video_frame": [["video_frame"]],
    "has_video": [["has_video"]],
}
EGOVIZ = [name for key in SPELLINGS if key != "euler" for name in SPELLINGS[key][0] if name not in SPELLINGS]


def find_columns(table: pd.DataFrame, given: Columns) -> dict[str, list[str]]:
    """The table's columns for each quantity that it has. `given` is keyed by quantity, or by EgoViz's column names."""
    present = {re.sub("_(m|deg)$|_", "", name): name for name in table.columns}
    found = {}
    for key, value in given.items():
        require_choice("key of columns=", key, [*SPELLINGS, *EGOVIZ])
        names = [tables.column_name(name) for name in ([value] if isinstance(value, str) else value)]
        count = len(SPELLINGS[key][0]) if key in SPELLINGS else 1
        if len(names) != count or not set(names) <= set(table.columns):
            raise InputError(f"columns[{key!r}] must name {count} of the columns of {_listing(table)}, not {value!r}.")
        if key in SPELLINGS:
            found[key] = names
        else:
            present[key.replace("_", "")] = names[0]
    if found.keys() >= {"rotation", "euler"}:
        raise InputError("columns= names both 'rotation' and 'euler', of which only one is used. Leave out the other.")
    for key, spellings in SPELLINGS.items():
        has_rival = key in ("rotation", "euler") and found.keys() & {"rotation", "euler"}
        options = ([present.get(name.replace("_", ""), "") for name in spelling] for spelling in spellings)
        if key not in found and not has_rival and (names := next(filter(all, options), [])):
            found[key] = names
    for key in ("time", "position", "euler" if "euler" in found else "rotation"):
        if key not in found:
            also = ' (w first), or Unity\'s Euler angles as "euler"' if key == "rotation" else ""
            example = {key: SPELLINGS[key][0]}
            raise InputError(
                f"Found no {key} among the columns of {_listing(table)}. Name yours, as in columns={example}{also}."
            )
    return found


def _listing(table: pd.DataFrame) -> str:
    return f"{table.attrs['source']} ({', '.join(table.columns[:40])})"


def read_time(table: pd.DataFrame, column: str, unit: str | None) -> tuple[np.ndarray, float]:
    """Seconds from the first stamp, and that stamp in seconds."""
    cells = table[column].dropna()
    if cells.empty:
        raise InputError(f"{table.attrs['source']} has no time stamps in {column}. Check that the log was recorded.")
    if re.match(r"\d{4}-\d\d-\d\d", str(cells.iloc[0])):
        reject_arguments(f"{column} of {table.attrs['source']} holds dates", time_unit=unit)
        dates = pd.to_datetime(table[column], format="ISO8601", utc=True, errors="coerce")
        stamps, unit = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(), "s"
    else:
        stamps = tables.numbers(table, column)
    known = stamps[np.isfinite(stamps)]
    if not known.size:
        raise InputError(f"{table.attrs['source']} has no readable time in {column}. Write seconds or ISO dates.")
    named = TIME_UNITS[require_choice("time_unit", unit, TIME_UNITS)] if unit else TIME_UNITS.get(column.split("_")[-1])
    scale = named or layout.ticks_per_second(known)
    return (stamps - known[0]) / scale, float(known[0] / scale)


def read_arrays(
    table: pd.DataFrame, found: dict[str, list[str]], quaternion: str, axes: str, gaze_frame: str
) -> dict[str, np.ndarray]:
    read = {
        key: np.column_stack([tables.numbers(table, name) for name in names])
        for key, names in found.items()
        if key != "time"
    }
    if "euler" in read:
        if (axes, quaternion) != ("unity", "wxyz"):
            raise InputError(
                f"{table.attrs['source']} has Euler angles, which are read as Unity's. Leave out axes= and quaternion=."
            )
        read["rotation"] = rotation.from_euler(read["euler"])
    for prefix in ("gaze", *layout.LABELS["eye"]):
        for flag in {"gaze_valid", f"{prefix}_valid"} & read.keys():
            if f"{prefix}_direction" in read:
                read[f"{prefix}_direction"][~(read[flag][:, 0] > 0)] = np.nan
    for part in ("origin", "direction"):
        eyes = [read.get(f"{side}_{part}") for side in layout.LABELS["eye"]]
        if any(eye is not None for eye in eyes):
            read[f"eye_{part}"] = np.dstack([read["position"] * np.nan if eye is None else eye for eye in eyes])
    arrays = {
        key: values if layout.FIELDS[key].dims else values[:, 0] for key, values in read.items() if key in layout.FIELDS
    }
    arrays = layout.standardize(arrays | layout.pointers(arrays), quaternion, axes)
    arrays["rotation"] = rotation.normalize(arrays["rotation"])
    in_head = require_choice("gaze_frame", gaze_frame, ("world", "head")) == "head"
    if in_head and not any(name.endswith(("origin", "direction")) for name in arrays):
        reject_arguments(f"{table.attrs['source']} has no gaze columns", gaze_frame=gaze_frame)
    return _world_gaze(arrays, in_head)


def _world_gaze(arrays: dict[str, np.ndarray], in_head: bool) -> dict[str, np.ndarray]:
    """Gaze in the world frame with unit directions, and the mean of the eyes where no combined gaze was logged."""
    for name in [name for name in arrays if name.endswith(("origin", "direction"))]:
        vectors = np.moveaxis(arrays[name], (0, 1), (-2, -1))  # (eye, time, axis) or (time, axis)
        if in_head:
            vectors = rotation.rotate(arrays["rotation"], vectors) + name.endswith("origin") * arrays["position"]
        vectors = rotation.normalize(vectors) if name.endswith("direction") else vectors
        arrays[name] = np.moveaxis(vectors, (-2, -1), (0, 1))
        if (combined := name.replace("eye_", "gaze_")) not in arrays:
            mean = np.where(np.isnan(vectors), vectors[::-1], vectors).mean(axis=0)
            arrays[combined] = rotation.normalize(mean) if name.endswith("direction") else mean
    return {"gaze_origin": arrays["position"]} | arrays
