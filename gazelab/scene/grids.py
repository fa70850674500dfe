"""Segmentation and depth maps in the form that a Session holds."""

import re
from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..session.shots import CLASSES, GRID

# Names in ADE20K, Cityscapes and Mapillary Vistas, beside our own. Only the last has crosswalks.
_NAMES = {
    "road": "runway, service lane, bike lane, parking, lane marking",
    "sidewalk": "pavement, path, floor, pedestrian area, curb, curb cut, stairs, stairway, step",
    "terrain": "grass, earth, field, sand, land, hill, mountain, dirt track",
    "building": "house, skyscraper, tower, hovel, bridge, door, window, windowpane, awning, booth, tunnel",
    "barrier": "wall, fence, railing, bannister, guard rail, bench, ashcan, trash can",
    "pole": "column, streetlight, street lamp, street light, utility pole",
    "sign": "signboard, traffic light, traffic sign, trade name, poster, billboard",
    "vegetation": "tree, plant, palm, flower",
    "person": "rider, bicyclist, motorcyclist",
    "vehicle": "car, bus, truck, van, train, motorcycle, minibike, trailer, caravan",
}
_NUMBERS = {name: number for number, name in enumerate(CLASSES)}
_NUMBERS |= {name: CLASSES.index(ours) for ours, names in _NAMES.items() for name in names.split(", ")}


def class_numbers(names: Sequence[str]) -> np.ndarray:
    """Our class for each of a model's, whose names may run on, as in "road, route". Unknown ones are "other"."""
    heads = ["crosswalk" if "crosswalk" in name.lower() else re.split(r"[,;(]| - ", name)[0] for name in names]
    return np.array([_NUMBERS.get(head.strip().lower(), 0) for head in heads], np.uint8)


def class_grid(labels: np.ndarray) -> np.ndarray:
    """The class in the middle of each cell."""
    rows, columns = (((np.arange(GRID) + 0.5) * size / GRID).astype(int) for size in labels.shape)
    return labels[np.ix_(rows, columns)].astype(np.uint8)


def depth_grid(nearness: np.ndarray) -> np.ndarray:
    """Cell means of inverse depth, from 0 for the farthest to 255 for the nearest."""
    grid = np.asarray(Image.fromarray(nearness.astype(np.float32)).resize((GRID, GRID), Image.Resampling.BOX))
    return np.rint(255 * (grid - grid.min()) / (np.ptp(grid) or 1)).astype(np.uint8)
