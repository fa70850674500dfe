"""What stands and drives in the town: buildings, trees, lights and cars."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from scipy.spatial import ConvexHull

from . import plan
from .plan import BLOCKS, KERB, PERIOD, PITCH, WALL, to_world
from .solids import BOX, CAPSULE, FIRST, KIND, LAMP, LEAVES, RADIUS, SHADOW, palette, solids

SUN = np.array([-0.42, 0.84, -0.34]) / np.linalg.norm([-0.42, 0.84, -0.34])
SHADE_CELLS = 1024  # across the map of shadows on the ground
PARKS = [(1, 2), (3, 0), (2, 1)]
WALLS = palette("c9785a", "e8d5b0", "d9a866", "a8b8c0", "f0e6d6", "b5654f", "8fa89a", "dfb9a0", "c8c2b8")
GREENS = palette("5c9440", "6fa344", "4a8445", "8fae3e", "d0a03a")
PAINTS = palette("2f5d9e", "e8e8e6", "30343a", "e5b92e", "a8362f", "7d8a94", "2f8577")
IRON, GLASS, RED, GREEN = palette("343b42", "3d5568", "d2402f", "45d98a")

MIDDLES = ((np.arange(BLOCKS)[:, None] + 0.5) * PITCH + 1j * (np.arange(BLOCKS) + 0.5) * PITCH).ravel()
SIDES = np.array([1, 1j, -1, -1j])  # multiplying by one turns a place to another side of its block


class Town(NamedTuple):
    lots: np.ndarray  # (x, z, 4): height and colour of the building on each quarter of a block; 0 high is a park
    furniture: np.ndarray
    shade: np.ndarray  # (x, z): how much of the sun is blocked at the ground
    grain: np.ndarray  # noise for clouds, leaves and asphalt


@cache
def town() -> Town:
    """The one town in which all walks take place."""
    rng = np.random.default_rng(7)
    shape = (2 * BLOCKS, 2 * BLOCKS)
    lots = np.dstack([4.2 + 3 * rng.integers(1, 5, shape), rng.choice(WALLS, shape)])
    for x, z in PARKS:
        lots[2 * x : 2 * x + 2, 2 * z : 2 * z + 2, 0] = 0
    furniture = np.vstack([_trees(rng), _street_furniture()])
    layers = (gaussian_filter(rng.normal(size=(256, 256)), size, mode="wrap") * size**1.6 for size in (1, 2.5, 6, 14))
    grain = np.sum(list(layers), axis=0)
    return Town(lots, furniture, _shade(lots, furniture), (grain / grain.std()).astype(np.float32))


def _around_blocks(*places: complex) -> np.ndarray:
    return (MIDDLES[:, None, None] + SIDES[:, None] * np.array(places)).ravel()


def _trees(rng: np.random.Generator) -> np.ndarray:
    in_parks = [MIDDLES[x * BLOCKS + z] + SIDES * place for x, z in PARKS for place in (6.5 + 5.5j, 4 - 1.5j)]
    places = np.concatenate([_around_blocks(KERB - 0.5 - 5.5j, KERB - 0.5 + 5.5j), *in_parks])
    places = places[rng.random(len(places)) < 0.8]
    top = to_world(places, rng.uniform(3.7, 4.6, len(places)))
    crowns = top[:, None] + rng.uniform(-0.85, 0.85, (len(top), 5, 3)) * [1, 0.8, 1]
    colours = rng.choice(GREENS, len(top), p=[0.3, 0.3, 0.2, 0.12, 0.08])[:, None]
    trunks = solids(CAPSULE, to_world(places, 0), top, 0.11, palette("6b5340"), "vegetation")
    leaves = solids(LEAVES, crowns, crowns, rng.uniform(0.8, 1.2, (len(top), 5)), colours, "vegetation")
    return np.vstack([trunks, leaves])


_POSTS = _around_blocks((KERB - 0.35) * (1 + 1j))


def _street_furniture() -> np.ndarray:
    lamps, bench = _around_blocks(KERB - 0.4), _around_blocks(KERB - 0.75 + 1.6j, KERB - 0.3 + 3.2j).reshape(-1, 2)[::3]
    return np.vstack(
        [
            solids(CAPSULE, to_world(lamps, 0), to_world(lamps, 4.2), 0.05, IRON, "pole"),
            solids(LAMP, to_world(lamps, 4.3), to_world(lamps, 4.36), 0.19, palette("fbf3d9"), "pole"),
            solids(CAPSULE, to_world(_POSTS, 0), to_world(_POSTS, 2.5), 0.05, IRON, "pole"),
            solids(BOX, to_world(_POSTS - 0.15 - 0.15j, 2.45), to_world(_POSTS + 0.15 + 0.15j, 3.05), 0, IRON, "sign"),
            solids(BOX, to_world(bench[:, 0], 0), to_world(bench[:, 1], 0.45), 0, palette("a9794c"), "barrier"),
        ]
    )


def _shade(lots: np.ndarray, furniture: np.ndarray) -> np.ndarray:
    """Shadows of buildings and trees, drawn once on a map."""
    scale, slant = SHADE_CELLS / PERIOD, SUN[[0, 2]] / SUN[1]
    image = Image.new("L", (3 * SHADE_CELLS,) * 2)  # with a margin, which is folded back since the town repeats
    draw = ImageDraw.Draw(image)
    for crown in furniture[furniture[:, KIND] == LEAVES]:
        x, y, z = crown[FIRST : FIRST + 3]
        draw.circle((([x, z] - y * slant) * scale + SHADE_CELLS).tolist(), crown[RADIUS] * scale, 200)
    for lot in np.argwhere(lots[..., 0] > 0):
        base = (lot // 2 + 0.5) * PITCH + (lot % 2 - 1 + np.array([[0, 0], [0, 1], [1, 1], [1, 0]])) * WALL
        points = np.vstack([base, base - lots[*lot, 0] * slant]) * scale + SHADE_CELLS
        draw.polygon(points[ConvexHull(points).vertices].ravel().tolist(), 255)
    folded = np.asarray(image).reshape(3, SHADE_CELLS, 3, SHADE_CELLS).max(axis=(0, 2)).T
    return gaussian_filter(folded.astype(np.float32) / 255, 0.9, mode="wrap")


@lru_cache(maxsize=256)  # all walks take their shots at the same instants
def traffic(time: float) -> np.ndarray:
    """The cars and the pedestrian lights at an instant."""
    numbers = np.flatnonzero(np.arange(len(MIDDLES) * len(SIDES)) % 7 % 3 != 1)
    side, paint = SIDES[numbers % 4], PAINTS[numbers * 5 // 3 % len(PAINTS)]
    ahead = -1j * side  # cars keep to the right, so their block is on that side
    cycles, share = np.divmod(plan.phase(time, ahead.real != 0), 1)
    moved = np.minimum(share * plan.CYCLE / plan.DRIVING, 1)
    centre = MIDDLES[numbers // 4] + side * (KERB + 1.75) + ahead * (7 + PITCH * (cycles + moved**2 * (3 - 2 * moved)))

    def at(forward: float, outward: float, height: float) -> np.ndarray:
        return to_world(centre + ahead * forward + side * outward, height)

    parts = [
        solids(BOX, at(-1.95, -0.82, 0.28), at(1.95, 0.82, 0.9), 0, paint, "vehicle"),
        solids(BOX, at(-1.4, -0.72, 0.9), at(0.7, 0.72, 1.38), 0, GLASS, "vehicle"),
        solids(BOX, at(-1.45, -0.75, 1.38), at(0.75, 0.75, 1.46), 0, paint, "vehicle"),
        solids(SHADOW, at(-1.3, 0, 0), at(1.3, 0, 0), 1.3, IRON, "road"),
    ]
    for forward in (-1.4, -0.35, 0.7):
        parts += [solids(BOX, at(forward - 0.05, -0.74, 0.9), at(forward + 0.05, 0.74, 1.38), 0, paint, "vehicle")]
    for forward in (-1.25, 1.25):
        parts += [solids(CAPSULE, at(forward, -0.64, 0.33), at(forward, 0.64, 0.33), 0.33, IRON * 0.6, "vehicle")]
    for forward, colour in ((1.9, palette("fdf6dc")), (-1.9, RED * 0.8)):
        ends = np.stack([at(forward, -0.58, 0.7), at(forward, 0.58, 0.7)])
        parts += [solids(LAMP, ends, ends, 0.12, colour, "vehicle")]
    for along_x in (True, False):
        is_green = bool(plan.may_cross(time, along_x))
        reach, height = 0.08j if along_x else 0.08, 2.6 if is_green else 2.9
        back, front = to_world(_POSTS - reach, height), to_world(_POSTS + reach, height)
        parts += [solids(LAMP, back, front, 0.12, GREEN if is_green else RED, "sign")]
    return np.vstack(parts)
