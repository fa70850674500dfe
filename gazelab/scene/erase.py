"""Taking the burnt-in gaze dot out of a picture, without leaving a mark where it was.

One painted patch would show where the walker looked, as the dot did. So the same patch is painted at every point of
a lattice that passes through the dot. The result is the same, pixel for pixel, whichever of those points held it.
"""

from functools import cache
from typing import Any

import numpy as np

from ..session.dot import find_dots
from .frames import DOT_RADIUS

METHOD = 1  # raise this when the painting changes, so that cached features are not reused
RIM, LEAST_RIM = 1.4, 1.15  # a patch's radius over the dot's: compression smears red beyond the edge
SPACING = 6  # between patches, in their radius; they cover 9% of the picture
_RING = np.exp(2j * np.pi * np.arange(48) / 48)


def erase_gaze(picture: np.ndarray, gaze: tuple[float, float] | None = None, *, seed: int = 0) -> np.ndarray:
    """A copy of an RGB picture with its dots painted out among decoys.

    If no dot is found, the lattice goes through the pixel `gaze`, or else lies at random, so that a missed dot is
    still covered and a picture without one looks like the rest.
    """
    painted, usual = picture.copy(), max(3.0, DOT_RADIUS * len(picture))
    places = [(dot.u, dot.v, dot.radius) for dot in find_dots(picture)[:3]]
    u, v = gaze or np.random.default_rng(seed).uniform(0, len(picture), 2)
    for across, down, radius in places or [(u, v, usual)]:
        size = int(np.ceil(RIM * usual))
        while size < LEAST_RIM * radius:  # in coarse steps, or noise in the measured radius would show in the lattice
            size += size // 2
        _paint_lattice(painted, round(across), round(down), size)
    return painted


def lattice_origin(u: Any, v: Any, step: int) -> tuple[Any, Any]:
    """The top left point of the lattice through (u, v), which is all that the painted picture keeps of the dot.

    Every other column lies half a step lower. Gaze stays near the horizon, so level rows would tell its height.
    """
    return u % step, (v - step // 2 * (u // step)) % step


def _paint_lattice(picture: np.ndarray, u: int, v: int, radius: int) -> None:
    height, width = picture.shape[:2]
    step = SPACING * radius
    across, down = np.mgrid[-1 : width // step + 2, -2 : height // step + 2].reshape(2, -1)
    left, top = lattice_origin(u, v, step)
    centres = np.column_stack([top + step * down + step // 2 * (across % 2), left + step * across])[:, None]
    inside, ring, weights = _patch(radius)
    around, within = centres + ring, centres + inside
    shown = [((places >= 0) & (places < (height, width))).all(axis=-1) for places in (around, within)]
    # Points of the ring that fall outside the picture have no say.
    colours = picture[around[..., 0].clip(0, height - 1), around[..., 1].clip(0, width - 1)]
    sums = weights @ (np.dstack([colours, np.ones(shown[0].shape)]) * shown[0][..., None]).astype(np.float32)
    sums = sums[shown[1]]
    picture[tuple(within[shown[1]].T)] = np.rint(sums[:, :3] / np.maximum(sums[:, 3:], 1e-9))


@cache
def _patch(radius: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets of a disc's pixels and of a ring around it, and weights that fill the disc smoothly from the ring."""
    square = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    inside = square[(square**2).sum(axis=1) <= radius**2]
    ring = np.rint(np.column_stack([_RING.real, _RING.imag]) * (radius + 1.5)).astype(int)
    return inside, ring, (1 / ((inside[:, None] - ring) ** 2).sum(axis=-1)).astype(np.float32)
