"""Tables that are recognised by their column names: GazeBase, GazeBaseVR, Tobii Pro Lab and Pupil Labs."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ...tables import Table
from .mapped import read_mapped
from .samples import Samples

PUPIL_CONFIDENCE = 0.6  # below this, Pupil Player itself discards a sample


def gazebase(table: Table, time_unit: str | None) -> Samples:
    """GazeBase, or GazeBaseVR where the columns of each eye are there: milliseconds and degrees."""
    if table.cut_short:
        raise InputError(
            f"{table.source} is cut short in the middle of a row. Copy or download it again, "
            "or delete its last line to use the rest."
        )
    eyes = {"left_x": "lx", "left_y": "ly", "right_x": "rx", "right_y": "ry"}
    roles = eyes if all(name in table for name in eyes.values()) else {"x": "x", "y": "y"}
    optional = {"dp": "pupil", "xt": "target_x", "yt": "target_y"}
    roles |= {"time": "n"} | {optional[key]: name for name in table.names if (key := name.replace("_", "")) in optional}
    samples = read_mapped(table, roles, time_unit or "ms", "deg")
    if "val" in table:
        samples.drop(table.numbers("val") > 0)
    if "lab" in table and samples.x.ndim == 1 and table["lab"].null_count < len(samples.x):
        code = table.numbers("lab")
        samples.label = np.select([code == 1, code == 2, code == -1], np.array([1, 2, 5], np.int8), np.int8(0))
    return samples


def tobii(table: Table, time_unit: str | None) -> Samples:
    """Pro Lab's data export, with or without units in the column names. Rows of events and other sensors are left."""
    if "sensor" in table and pa.types.is_string(table["sensor"].type):
        table = table.filter(pc.equal(pc.utf8_lower(table["sensor"]), "eye tracker"))
    elif "event" in table:
        table = table.filter(pc.is_null(table["event"]))

    def find(*stems: str) -> str:
        units = ("_μs", "_us", "_ms", "_dacs_px", "_hucs_mm", "_mm", "")
        names = (stem + unit for unit in units for stem in stems if stem + unit in table)
        return next((name for name in names if table[name].null_count < len(table[name])), "")

    time = find("recording_timestamp", "eyetracker_timestamp")
    if time == "recording_timestamp" and time_unit is None:  # its unit is an export setting, unlike the tracker's
        time = find("eyetracker_timestamp") or time
    roles = {"time": time}
    time_unit = "us" if time.startswith("eyetracker") else time_unit
    if find("gaze_point_3d_x"):  # glasses: x points to the wearer's left
        samples = read_mapped(table, roles | {axis: find(f"gaze_point_3d_{axis}") for axis in "xy"}, time_unit, "deg")
        samples.x, samples.y = _angles(-samples.x, samples.y, table.numbers(find("gaze_point_3d_z")))
        return samples
    for side in ("left", "right"):
        if find(f"gaze_point_{side}_x"):
            roles |= {f"{side}_{axis}": find(f"gaze_point_{side}_{axis}") for axis in "xy"}
            roles[f"{side}_pupil"] = find(f"pupil_diameter_{side}")
            validity = find(f"validity_{side}")
            roles[f"{side}_valid"] = validity if validity and pa.types.is_string(table[validity].type) else ""
    if len(roles) == 1:
        roles |= {axis: find(f"gaze_point_{axis}") for axis in "xy"}
    samples = read_mapped(table, {role: name for role, name in roles.items() if name}, time_unit, "px")
    samples.origin = "top left"
    return samples


def pupil_neon(table: Table, time_unit: str | None) -> Samples:
    """gaze.csv of Neon or Pupil Invisible: angles from the scene camera's axis, missing in blinks or when not worn."""
    samples = read_mapped(table, {"time": "timestamp_ns", "x": "azimuth_deg", "y": "elevation_deg"}, "ns", "deg")
    if "worn" in table:
        samples.drop(table.numbers("worn") == 0)
    if "blink_id" in table:
        samples.drop(np.isfinite(table.numbers("blink_id")))
    return samples


def pupil_core(table: Table, time_unit: str | None) -> Samples:
    """Pupil Player's gaze_positions.csv, from the 3D gaze point in the scene camera's frame, whose y points down."""
    right, down, ahead = (table.numbers(f"gaze_point_3d_{axis}") for axis in "xyz")
    if not np.isfinite(ahead).any():
        raise InputError(f"{table.source} has no 3D gaze points, so it gives no angles. Calibrate in Player's 3D mode.")
    # Lines of sight that diverge slightly meet behind the head, and the point is then mirrored.
    side = np.sign(ahead)
    samples = Samples(table.numbers("gaze_timestamp"), *_angles(side * right, -side * down, side * ahead), "s", "deg")
    samples.drop(table.numbers("confidence") < PUPIL_CONFIDENCE)
    return samples


def _angles(right: np.ndarray, up: np.ndarray, ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ahead = np.where(ahead == 0, np.nan, ahead)
    return np.degrees(np.arctan2(right, ahead)), np.degrees(np.arctan2(up, np.hypot(right, ahead)))


# Each reader, under the columns that give its format away.
FORMATS: dict[tuple[str, ...], Callable[[Table, str | None], Samples]] = {
    ("n", "x", "y"): gazebase,
    ("timestamp_ns", "azimuth_deg", "elevation_deg"): pupil_neon,
    ("gaze_timestamp", "gaze_point_3d_x"): pupil_core,
    **{(f"recording_timestamp{unit}",): tobii for unit in ("", "_ms", "_μs", "_us")},
}
