"""What the walker sees: pictures, and the true people, classes and depth in them."""

import numpy as np
import xarray as xr

from .. import rotation, shots
from ..camera import Camera
from . import raytrace
from .crowd import Crowd
from .town import town, traffic

FIELD_OF_VIEW = 86.0  # degrees
DOT_RADIUS = 0.016  # of the picture's height, as in EgoTraj


def camera(size: int) -> Camera:
    return Camera(size, size, float(size / 2 / np.tan(np.radians(FIELD_OF_VIEW / 2))))


def picture(
    crowd: Crowd, time: float, position: np.ndarray, quaternion: np.ndarray, gaze: np.ndarray, size: int
) -> np.ndarray:
    """An RGB frame with the red gaze dot burnt in."""
    lens, people = camera(size), crowd.joints(time, position[0] + 1j * position[2], 55)
    image, _ = _render(crowd.bodies(*people), time, position, quaternion, lens, smooth=True)
    u, v = lens.project(position + gaze, position, quaternion)
    if np.isfinite(u):
        radius = max(4.0, DOT_RADIUS * size)
        rows, columns = (np.flatnonzero(np.abs(np.arange(size) - middle) < radius + 1) for middle in (v, u))
        cover = np.clip(radius + 0.5 - np.hypot(rows[:, None] - v, columns - u), 0, 1)[..., None]
        image[np.ix_(rows, columns)] = image[np.ix_(rows, columns)] * (1 - cover) + cover * [255, 0, 0]
    return image


def true_shots(crowd: Crowd, time: np.ndarray, position: np.ndarray, quaternions: np.ndarray) -> xr.Dataset:
    """Scene features as a perfect model would give them. They never contain the gaze dot."""
    lens = camera(shots.GRID)
    pose = np.full((len(time), shots.PEOPLE, len(shots.JOINTS), 2), np.nan)
    track = np.full(pose.shape[:2], -1)
    segmentation, depth = np.zeros((2, len(time), shots.GRID, shots.GRID), np.uint8)
    for shot, (now, eye, quaternion) in enumerate(zip(time, position, quaternions, strict=True)):
        who, joints = crowd.joints(now, eye[0] + 1j * eye[2], 30)
        _, facts = _render(crowd.bodies(who, joints), now, eye, quaternion, lens, smooth=False)
        nearness = np.where(facts[..., 1] == raytrace.SKY, 0, 1 / facts[..., 0])
        segmentation[shot], depth[shot] = facts[..., 1], np.round(255 * nearness / nearness.max())
        seen = np.flatnonzero(np.isin(who, facts[..., 2]))[: shots.PEOPLE]
        track[shot, : len(seen)] = who[seen]
        pose[shot, : len(seen)] = (lens.project(joints[seen], eye, quaternion) + 0.5) / shots.GRID

    low, high = np.fmin.reduce(pose, axis=2), np.fmax.reduce(pose, axis=2)
    margin = 0.06 * (high - low)[..., 1:]  # flesh beyond the joints
    box = np.clip(np.concatenate([low - margin, high + margin], axis=-1), 0, 1)
    torso = [k for k, joint in enumerate(shots.JOINTS) if joint.endswith(("shoulder", "hip"))]
    centre = pose[:, :, torso].mean(axis=2)
    centre = np.clip(np.where(np.isnan(centre), (box[..., :2] + box[..., 2:]) / 2, centre), 0, 1)
    pose[((pose < 0) | (pose > 1)).any(axis=-1)] = np.nan
    arrays = {"people_box": box, "people_center": centre, "people_pose": pose, "people_track": track}
    return shots.shots_dataset(time, arrays | {"segmentation": segmentation, "depth": depth}, "simulator truth")


def _render(
    bodies: np.ndarray, time: float, position: np.ndarray, quaternion: np.ndarray, lens: Camera, smooth: bool
) -> tuple[np.ndarray, np.ndarray]:
    place, position = town(), position.copy()  # writable, or Numba would compile a second version
    axes = np.ascontiguousarray(rotation.to_matrix(quaternion).T)
    solids = np.vstack([place.furniture, traffic(time), bodies])
    visible = raytrace.in_view(solids, position, axes, lens.focal, lens.width)
    image, facts = (np.empty((lens.height, lens.width, 3), dtype) for dtype in (np.uint8, np.float32))
    raytrace.render(
        place.lots,
        place.shade,
        place.grain,
        *visible,
        position,
        axes,
        lens.focal,
        smooth,
        image,
        facts,
        np.zeros(image.shape[:2], bool),
    )
    return image, facts
