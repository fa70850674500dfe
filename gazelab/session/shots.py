"""How a Session holds scene features: once for each analysed frame (a shot), with a pointer from each row."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from .. import clock
from ..errors import InputError
from .core import Session

PEOPLE = 5  # slots, nearest first
GRID = 64  # cells on each side of segmentation and depth
HELD_FOR = 1.5  # usual intervals between shots

EDGES = ["left", "top", "right", "bottom"]
JOINTS = ["nose"] + [
    f"{side}_{joint}"
    for joint in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
]
CLASSES = [
    *("other", "road", "sidewalk", "crosswalk", "terrain", "building", "barrier"),
    *("pole", "sign", "vegetation", "sky", "person", "bicycle", "vehicle"),
]
CLASS_COLOURS = {
    **{"other": "#222222", "road": "#6b6b7b", "sidewalk": "#d8c8b0", "crosswalk": "#ffffff", "terrain": "#a8d08d"},
    **{"building": "#b0785a", "barrier": "#7b5ea7", "pole": "#f0e442", "sign": "#e69f00", "vegetation": "#2e8b57"},
    **{"sky": "#a9d6f5", "person": "#d62728", "bicycle": "#cc79a7", "vehicle": "#0050a0"},
}
# Lines through COCO's joints: the face, the arms, the legs, and the two sides of the torso.
LIMBS = [[3, 1, 0, 2, 4], [9, 7, 5, 6, 8, 10], [15, 13, 11, 12, 14, 16], [5, 11], [6, 12]]
VARIABLES: dict[str, tuple[tuple[str, ...], type]] = {
    "people_box": (("shot", "person", "edge"), np.float32),
    "people_center": (("shot", "person", "uv"), np.float32),
    "people_pose": (("shot", "person", "joint", "uv"), np.float32),
    "people_track": (("shot", "person"), np.int32),
    "segmentation": (("shot", "grid_v", "grid_u"), np.uint8),
    "depth": (("shot", "grid_v", "grid_u"), np.uint8),
}
LABELS = {"edge": EDGES, "joint": JOINTS, "uv": ["u", "v"]}


def shots_dataset(time: np.ndarray, arrays: Mapping[str, np.ndarray], source: str) -> xr.Dataset:
    """Shots from their times and from arrays that are named as in VARIABLES."""
    shots = xr.Dataset(
        {name: (VARIABLES[name][0], np.asarray(values, VARIABLES[name][1])) for name, values in arrays.items()},
        attrs={"scene_source": source},
    )
    shots["shot_time"] = ("shot", np.asarray(time, float), {"units": "s"})
    if "segmentation" in shots:
        shots["segmentation"].attrs["classes"] = CLASSES
    return shots.assign_coords({dim: labels for dim, labels in LABELS.items() if dim in shots.dims})


def attach_shots(session: Session, shots: xr.Dataset) -> Session:
    """A session with these shots in place of any that it had. Each row points at the latest shot, never a later one."""
    taken = shots["shot_time"].values
    if not (np.diff(taken) > 0).all():
        raise InputError(f"shot_time must increase from each shot of {session.name} to the next. Sort the shots.")
    latest = np.searchsorted(taken, session.time + clock.TOLERANCE, "right") - 1
    if taken.size:
        interval = np.median(np.diff(taken)) if taken.size > 1 else 1.0
        latest[session.time - taken[latest] > HELD_FOR * interval] = -1
    data = session.data.drop_dims(["shot", "person", "grid_u", "grid_v", *LABELS], errors="ignore")
    data = data.assign(shots.data_vars).assign(shot_index=("time", latest.astype(np.int32)))
    return Session(data.assign_attrs(shots.attrs))
