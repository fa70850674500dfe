"""The simple solids from which everything but buildings and the ground is made, each a row of numbers."""

import numpy as np
from numpy.typing import ArrayLike

from ..shots import CLASSES

CAPSULE, BOX, LEAVES, LAMP, SHADOW = range(5)  # all but BOX are two points and a radius
KIND, FIRST, SECOND, RADIUS, COLOUR, LABEL, OWNER = 0, 1, 4, 7, 8, 11, 12
WIDTH = 13


def solids(
    kind: int,
    first: ArrayLike,
    second: ArrayLike,
    radius: ArrayLike,
    colour: ArrayLike,
    label: str,
    owner: ArrayLike = -1,
) -> np.ndarray:
    """Rows for any broadcast of the arguments. `owner` is the number of the pedestrian whose part this is."""
    vectors = [np.asarray(value) for value in (first, second, colour)]
    shape = np.broadcast_shapes(*(vector.shape[:-1] for vector in vectors), np.shape(radius), np.shape(owner))
    rows = np.empty((*shape, WIDTH))
    for column, vector in zip((FIRST, SECOND, COLOUR), vectors, strict=True):
        rows[..., column : column + 3] = vector
    rows[..., KIND], rows[..., RADIUS], rows[..., LABEL], rows[..., OWNER] = kind, radius, CLASSES.index(label), owner
    return rows.reshape(-1, WIDTH)


def palette(*codes: str) -> np.ndarray:
    return np.array([list(bytes.fromhex(code)) for code in codes], float)
