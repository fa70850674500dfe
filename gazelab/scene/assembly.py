"""From per-frame results, ours or another tool's, to the shots that a Session holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .. import clock
from ..errors import InputError
from ..session.core import Session
from ..session.shots import CLASSES, JOINTS, attach_shots, shots_dataset
from . import people
from .arguments import reject_unused_arguments
from .grids import class_grid, class_numbers, depth_grid

USUAL_FOCAL = 0.5, 0.5  # in picture widths and heights: a view of 90 degrees, about a headset's


def assemble(
    session: Session,
    time: np.ndarray,
    source: str,
    settings: dict[str, Any],
    boxes: Sequence[np.ndarray] | None = None,
    poses: Sequence[np.ndarray] | None = None,
    **grids: Any,
) -> xr.Dataset:
    """Shots from grids and from each frame's people, nearest first."""
    arrays = {name: np.stack(values) for name, values in grids.items() if values is not None}
    if boxes is not None:
        order = np.argsort(session.time, kind="stable")
        rows = order[(np.searchsorted(session.time[order], time + clock.TOLERANCE) - 1).clip(0)]
        heads = session.values("rotation")[rows]
        heads = np.where(np.isfinite(heads).all(axis=1, keepdims=True), heads, [1, 0, 0, 0])
        camera = session.camera
        focal = (camera.focal / camera.width, camera.focal / camera.height) if camera else USUAL_FOCAL
        arrays["people_box"] = people.in_slots(boxes, (4,))
        arrays["people_track"] = people.in_slots(people.track(time, boxes, heads, focal), (), -1)
        if poses is not None:
            arrays["people_pose"] = people.in_slots(poses, (len(JOINTS), 2))
        arrays["people_center"] = people.centres(arrays["people_box"], arrays.get("people_pose"))
    return shots_dataset(time, arrays, source).assign_attrs(scene_settings=settings)


def attach_scene(
    session: Session,
    time: ArrayLike,
    *,
    boxes: Sequence[ArrayLike] | None = None,
    poses: Sequence[ArrayLike] | None = None,
    segmentation: Sequence[ArrayLike] | None = None,
    depth: Sequence[ArrayLike] | None = None,
    classes: Sequence[str] = CLASSES,
    size: tuple[int, int] = (1, 1),
    source: str = "precomputed",
) -> Session:
    """A session with features that another tool computed for the frames at `time`, in seconds on its clock.

    Each argument has an entry for each frame. `boxes` are (people, 4) as left, top, right, bottom, and `poses` are
    (people, 17, 2), in fractions of the picture or in pixels of `size` (width, height). They are ranked and tracked
    here. `segmentation` is a map of numbers into `classes`, and `depth` one of inverse depth, each of any size.
    """
    seconds = np.asarray(time, float)
    if seconds.ndim != 1 or not seconds.size or not (np.diff(seconds) > 0).all() or not np.isfinite(seconds).all():
        raise InputError("time must be a list of seconds that increase. Sort the frames.")
    start = session.time.min()
    end = session.time.max()
    if seconds[0] < start - 1 or seconds[-1] > end + 1:
        raise InputError(
            f"time runs from {seconds[0]:g} to {seconds[-1]:g} s, but {session.name} from {start:g} to {end:g} s. "
            "Give seconds from its start, as in session.time, which between() does not reset."
        )
    if boxes is None and (poses is not None or (segmentation is None and depth is None)):
        raise InputError("Give boxes (poses need them too), segmentation or depth.")
    if segmentation is None:
        reject_unused_arguments("without segmentation=", classes=classes is not CLASSES)
    if boxes is None:
        reject_unused_arguments("without boxes=", size=tuple(size) != (1, 1))
    grids: dict[str, Any] = {}
    if segmentation is not None:
        maps = _entries("segmentation", segmentation, len(seconds), (-1, -1))
        if not all(np.isin(np.unique(labels), range(len(classes))).all() for labels in maps):
            raise InputError(
                f"segmentation has values outside 0 to {len(classes) - 1}. Name its classes with classes=."
            )
        grids["segmentation"] = [class_grid(class_numbers(classes)[labels.astype(int)]) for labels in maps]
    if depth is not None:
        maps = _entries("depth", depth, len(seconds), (-1, -1))
        grids["depth"] = [depth_grid(np.nan_to_num(nearness, posinf=0, neginf=0)) for nearness in maps]
    ranked_boxes = ranked_poses = None
    if boxes is not None:
        found = [one / np.tile(size, 2) for one in _entries("boxes", boxes, len(seconds), (-1, 4))]
        if any((np.abs(one - 0.5) > 1.5).any() or (one[:, 2:] < one[:, :2]).any() for one in found):
            raise InputError("boxes must be left, top, right, bottom. If they are pixels, give size=(width, height).")
        orders = []
        for one, grid in zip(found, grids.get("depth", [None] * len(found)), strict=True):
            present = np.flatnonzero(np.isfinite(one).all(axis=1) & (one[:, 3] > one[:, 1]))  # the rest is padding
            orders.append(present[people.nearest_first(one[present], grid)])
        ranked_boxes = [one[order] for one, order in zip(found, orders, strict=True)]
        if poses is not None:
            joints = _entries("poses", poses, len(seconds), (-1, len(JOINTS), 2))
            if list(map(len, joints)) != list(map(len, found)):
                raise InputError("poses and boxes differ in their numbers of people. Give a pose for each box.")
            ranked_poses = [one[order] / size for one, order in zip(joints, orders, strict=True)]
    return attach_shots(session, assemble(session, seconds, source, {}, ranked_boxes, ranked_poses, **grids))


def _entries(name: str, entries: Sequence[ArrayLike], count: int, shape: tuple[int, ...]) -> list[np.ndarray]:
    """One array for each frame, in a shape where -1 allows any length."""
    if len(entries) != count:
        raise InputError(f"{name} has {len(entries)} entries for {count} times. Give one for each frame.")
    arrays = [
        np.asarray(entry) if np.size(entry) or -1 in shape[1:] else np.zeros((0, *shape[1:])) for entry in entries
    ]
    for number, array in enumerate(arrays):
        fits = array.ndim == len(shape) and all(
            want in (-1, size) for want, size in zip(shape, array.shape, strict=True)
        )
        if not fits or array.dtype.kind not in "biuf":
            wanted = ", ".join("any" if size < 0 else str(size) for size in shape)
            raise InputError(f"Entry {number} of {name} has the shape {array.shape}. Give numbers shaped ({wanted}).")
    return arrays
