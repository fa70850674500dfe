"""Pedestrians who walk round their blocks, with skeletons that swing their arms and legs."""

import numpy as np

from ..shots import JOINTS
from . import plan
from .solids import CAPSULE, SHADOW, palette, solids
from .town import MIDDLES, SIDES, SUN

PER_BLOCK = 10
STRIDE = 1.4  # metres for two steps
SHIRTS = palette("2f6fb3", "f2efe6", "e0a42f", "3d8f6b", "b8473f", "7a55a3", "33383f", "e58a9b", "4db2c2")
TROUSERS = palette("2c3e5c", "25282d", "8a7a5e", "46618a", "565b61")
SKINS = palette("f1c9a5", "dba67c", "b57c52", "7d5136")
HAIR = palette("2a2019", "5a3b22", "c9a25e", "17171a", "9a9a9a")

# For the left of each pair after the nose, in JOINTS' order: metres forward, sideways and up, and forward swing.
_LEFT = np.array(
    [
        [0.09, 0.035, 1.63, 0],  # eye
        [0.0, 0.09, 1.61, 0],  # ear
        [0.0, 0.19, 1.40, 0],  # shoulder
        [-0.02, 0.235, 1.12, -0.10],  # elbow
        [0.06, 0.24, 0.87, -0.22],  # wrist
        [0.0, 0.09, 0.92, 0],  # hip
        [0.04, 0.09, 0.50, 0.19],  # knee
        [-0.03, 0.09, 0.08, 0.33],  # ankle
    ]
)
_SKELETON = np.vstack([[0.11, 0, 1.59, 0], np.stack([_LEFT, _LEFT * [1, -1, 1, -1]], axis=1).reshape(-1, 4)])


class Crowd:
    """Everyone in the town but the walker. Their places follow from the time alone."""

    def __init__(self, rng: np.random.Generator) -> None:
        count = PER_BLOCK * len(MIDDLES)
        self._middle = MIDDLES.repeat(PER_BLOCK)
        self._lane = rng.choice([10.8, 11.3, 12.8, 13.2], count) / plan.WALKWAY
        self._speed = rng.uniform(0.9, 1.5, count) * rng.choice([-1, 1], count)
        self._head_start = rng.uniform(0, 100, count)
        self.size = rng.normal(1, 0.045, count)
        self._colours = [rng.choice(colours, count) for colours in (SHIRTS, TROUSERS, SKINS, HAIR)]
        laps = plan.rounded_path(np.tile(SIDES * (1 + 1j), 3) * plan.WALKWAY, 1.2)
        first, second = np.flatnonzero((laps.real[:-1] > 0) & (laps.imag[:-1] < 0) & (laps.imag[1:] >= 0))[:2]
        self._lap = laps[first : second + 1]

    def places(self, time: np.ndarray | float, near: np.ndarray | complex = 0j) -> np.ndarray:
        """Map points (..., person), choosing the copy of the town that is nearest to `near`."""
        along = (self._head_start + self._speed * np.asarray(time)[..., None]) / plan.SPACING % (len(self._lap) - 1)
        near = np.asarray(near)[..., None]
        return near + plan.nearest_copy(
            self._middle + self._lane * np.interp(along, np.arange(len(self._lap)), self._lap) - near
        )

    def joints(self, time: float, near: complex, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The people within `reach` metres, nearest first, and their joints (person, joint, axis)."""
        places = self.places(time, near)
        distance = np.abs(places - near)
        who = np.argsort(distance)
        who = who[(distance[who] > 0.55) & (distance[who] < reach)]  # any nearer, the camera would be inside them
        facing = plan.nearest_copy(self.places(time + 0.2, near) - places)[who, None]
        cycle = 2 * np.pi * (self._head_start + np.abs(self._speed) * time)[who, None] / STRIDE
        forward, sideways, up, swing = _SKELETON.T
        lift = np.maximum(0, np.cos(cycle) * swing) * 0.3 * (up < 0.6) + 0.012 * np.cos(2 * cycle)
        offset = (forward + swing * np.sin(cycle) + 1j * sideways) * facing / np.abs(facing)
        size = self.size[who, None]
        return who, plan.to_world(places[who, None] + size * offset, size * (up + lift))

    def bodies(self, who: np.ndarray, joints: np.ndarray) -> np.ndarray:
        """The solids that flesh out skeletons."""
        shirt, trousers, skin, hair = (colours[who] for colours in self._colours)
        eye, ear, shoulder, elbow, wrist, hip, knee, ankle = (
            joints[:, first : first + 2].swapaxes(0, 1) for first in range(1, len(JOINTS), 2)
        )
        head, neck, pelvis = ear.mean(axis=0), shoulder.mean(axis=0), hip.mean(axis=0)
        ahead, up = (joints[:, 0] - head) * [9, 0, 9], np.array([0, 1, 0])
        limbs = [
            (head, head - 0.035 * up, 0.097, skin),
            (head + 0.025 * (up - ahead), head - 0.04 * ahead, 0.1, hair),
            (eye, eye, 0.013, hair * 0.3),
            (head, neck, 0.048, skin),
            (0.4 * shoulder + 0.6 * neck - 0.06 * up, 0.6 * hip + 0.4 * pelvis + 0.1 * up, 0.12, shirt),
            (shoulder, elbow, 0.055, shirt),
            (elbow, wrist, 0.04, skin),
            (hip, knee, 0.083, trousers),
            (knee, ankle + 0.04 * up, 0.06, trousers),
            (ankle - 0.03 * up, ankle - 0.035 * up + 0.13 * ahead, 0.048, palette("e9e6df")),
        ]
        parts = [solids(CAPSULE, *limb, "person", who) for limb in limbs]
        feet = pelvis * [1, 0, 1]
        return np.vstack([*parts, solids(SHADOW, feet, feet - 1.5 * SUN * [1, 0, 1] / SUN[1], 0.36, skin, "other")])
