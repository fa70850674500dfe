"""The geometry that turns places on a screen into degrees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, require_choice

# Where (0, 0) lies, as a share of the screen right of and above its centre, and whether y then counts upwards.
ORIGINS = {
    "top left": (-0.5, 0.5, False),
    "bottom left": (-0.5, -0.5, True),
    "center": (0.0, 0.0, True),
    "center, y down": (0.0, 0.0, False),
}
WIDEST = 5  # times its distance: a flat screen that spans 136 degrees


@dataclass(frozen=True)
class Screen:
    """A flat screen, viewed from `distance_mm` in front of its centre.

    `origin` is where the file's (0, 0) lies: "top left" (y down), "bottom left" or "center" (y up), or
    "center, y down". Left out, it is the top left, as trackers have it.
    """

    pixels: tuple[int, int]
    size_mm: tuple[float, float]
    distance_mm: float
    origin: str | None = None

    def __post_init__(self) -> None:
        if self.origin is not None:
            require_choice("origin", self.origin, ORIGINS)
        for name, shape, least in (("pixels", (2,), 2), ("size_mm", (2,), 20), ("distance_mm", (), 20)):
            value = np.asarray(getattr(self, name))
            if value.shape != shape or value.dtype.kind not in "iuf" or not np.all((value >= least) & (value < 1e6)):
                raise InputError(
                    f"{name}={getattr(self, name)!r} does not describe a screen. Lengths are in millimetres, as in "
                    "Screen(pixels=(1920, 1080), size_mm=(528, 297), distance_mm=650)."
                )
            object.__setattr__(self, name, tuple(value.tolist()) if shape else value.item())
        if self.size_mm[0] > WIDEST * self.distance_mm:
            raise InputError(
                f"distance_mm={self.distance_mm:g} is too near for a screen {self.size_mm[0]:g} mm wide. "
                "Give millimetres, not centimetres."
            )

    def degrees(self, x: ArrayLike, y: ArrayLike, unit: str = "px") -> tuple[np.ndarray, np.ndarray]:
        """Degrees right of and above the centre, from "px", "mm" or a "fraction" of the screen."""
        *corner, y_up = ORIGINS[self.origin or "top left"]
        spans = {"px": self.pixels, "mm": self.size_mm, "fraction": (1, 1)}
        span = spans[require_choice("unit", unit, spans)]
        angles = []
        for axis, (values, sign) in enumerate(((x, 1), (y, 1 if y_up else -1))):
            # Pixel 0 is the middle of the first pixel, half a pixel inside the edge.
            origin = corner[axis] * (span[axis] - (unit == "px"))
            millimetres = (origin + sign * np.asarray(values, float)) * (self.size_mm[axis] / span[axis])
            angles.append(
                np.where(np.isinf(millimetres), np.nan, np.degrees(np.arctan(millimetres / self.distance_mm)))
            )
        return angles[0], angles[1]
