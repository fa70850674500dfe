"""A pinhole camera that sits at the head's position and faces the same way."""

from typing import NamedTuple

import numpy as np

from .rotation import inverse, rotate

NEAREST = 0.1  # metres


class Camera(NamedTuple):
    """Size and focal length in pixels. The optical axis passes through the picture's middle."""

    width: int
    height: int
    focal: float

    def project(self, points: np.ndarray, position: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        """Pixels (u, v) of world points, from the centre of the top left pixel. NaN behind the camera."""
        seen = rotate(inverse(rotation), points - position)
        ahead = np.where(seen[..., 2:] > NEAREST, seen[..., 2:], np.nan)
        return (np.array([self.width, self.height]) - 1) / 2 + self.focal * seen[..., :2] * [1, -1] / ahead
