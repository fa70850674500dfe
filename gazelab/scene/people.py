"""Ranking people by nearness, and following them from shot to shot with no look ahead."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..session import rotation
from ..session.shots import GRID, JOINTS, PEOPLE

TORSO = [JOINTS.index(f"{side}_{joint}") for joint in ("shoulder", "hip") for side in ("left", "right")]
FORGET = 2.1  # seconds unseen, after which a person counts as new
REACH = 0.35, 1.0  # a person moves at most this many of their own heights, plus this many a second


def nearest_first(boxes: np.ndarray, depth: np.ndarray | None = None) -> np.ndarray:
    """The order of (left, top, right, bottom) boxes: by the depth in their middles if known, then by height."""
    nearness = np.zeros(len(boxes))
    if depth is not None:
        cores = (boxes + 0.3 * (boxes[:, [2, 3, 0, 1]] - boxes)) * GRID
        for number, (left, top, right, bottom) in enumerate(cores.astype(int).clip(0, GRID - 1)):
            nearness[number] = np.median(depth[top : bottom + 1, left : right + 1])
    return np.lexsort([boxes[:, 1] - boxes[:, 3], -nearness])


def centres(boxes: np.ndarray, poses: np.ndarray | None) -> np.ndarray:
    """The centroid of the shoulders and hips, or the box's middle where one of those is not seen."""
    middles = (boxes[..., :2] + boxes[..., 2:]) / 2
    if poses is None:
        return middles
    torsos = poses[..., TORSO, :].mean(axis=-2)
    return np.where(np.isnan(torsos), middles, torsos)


def track(
    time: np.ndarray, boxes: Sequence[np.ndarray], heads: np.ndarray, focal: tuple[float, float]
) -> list[np.ndarray]:
    """A number for each box that stays with its person.

    People are compared by their direction in the world, from the head's rotation and the focal lengths (in picture
    widths and heights), so a turn of the head does not lose them.
    """
    known = np.zeros((0, 6))  # number, time, height, direction
    numbers, count = [], 0
    for now, shot, head in zip(time, boxes, heads, strict=True):
        known = known[now - known[:, 1] <= FORGET]
        rays = np.column_stack([(centres(shot, None) - 0.5) * [1, -1] / focal, np.ones(len(shot))])
        lengths = np.linalg.norm(rays, axis=1)
        directions = rotation.rotate(head, rays / lengths[:, None])
        heights = np.maximum(shot[:, 3] - shot[:, 1], 1e-3) / focal[1] / lengths
        waited = now - known[:, 1]
        moved = np.linalg.norm(directions[:, None] - known[:, 3:], axis=-1) / np.sqrt(heights[:, None] * known[:, 2])
        grown = np.abs(np.log(heights[:, None] / known[:, 2]))
        apart = np.hypot(moved, grown)
        possible = apart < REACH[0] + REACH[1] * np.minimum(waited, 1)
        # Of two equally good matches, the one seen more lately wins.
        new, old = linear_sum_assignment(np.where(possible, apart + 0.2 * waited, 3.0))
        new, old = new[possible[new, old]], old[possible[new, old]]
        given = np.full(len(shot), -1)
        given[new] = known[old, 0]
        given[given < 0] = count + np.arange(len(shot) - len(new))
        count += len(shot) - len(new)
        seen = np.column_stack([given, np.full(len(shot), now), heights, directions])
        known = np.vstack([np.delete(known, old, axis=0), seen])
        numbers.append(given)
    return numbers


def in_slots(shots: Sequence[np.ndarray], shape: tuple[int, ...], empty: float = np.nan) -> np.ndarray:
    """The first few people of each shot, as one array."""
    slots = np.full((len(shots), PEOPLE, *shape), empty)
    for row, people in zip(slots, shots, strict=True):
        row[: len(people)] = people[:PEOPLE]
    return slots
