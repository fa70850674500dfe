"""Finding the red gaze dot that the headset burns into its video."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

# The dot is almost (255, 0, 0). Signs, lights and clothes seen through a camera stay below this.
REDNESS = 195
LEAST_RADIUS, MOST_RADIUS = 0.004, 0.06  # of the picture's height; EgoTraj's dot has 0.016
LEAST_OUTLINE = 0.6  # the share of the circle that must be visible as an edge of red
EDGE_LOSS = 0.7  # pixels of rim that blur takes below REDNESS
_SECTORS = 24


class Dot(NamedTuple):
    """Pixels, with (0, 0) at the centre of the top left one."""

    u: float
    v: float
    radius: float


def find_dot(picture: np.ndarray) -> Dot | None:
    """The gaze dot in an RGB picture, or None. It may be partly covered, or touch other red things."""
    return next(iter(find_dots(picture)), None)


def find_dots(picture: np.ndarray) -> list[Dot]:
    """Every pure red disc, the roundest first. A stereo picture has one for each eye."""
    height = len(picture)
    radii = max(2.0, LEAST_RADIUS * height), max(12.0, MOST_RADIUS * height)
    stride = max(1, int(radii[0]))
    coarse = _red(picture[::stride, ::stride])
    rows, columns = np.flatnonzero(coarse.any(axis=1)), np.flatnonzero(coarse.any(axis=0))
    if not rows.size:
        return []
    # Growing the patches joins the pieces of a dot that something covers.
    patches = np.pad(coarse[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 2)
    found = []
    for down, across in ndimage.find_objects(ndimage.label(ndimage.binary_dilation(patches, iterations=2))[0]):
        top, bottom = (max(0, (edge + rows[0] - 2) * stride) for edge in (down.start, down.stop))
        left, right = (max(0, (edge + columns[0] - 2) * stride) for edge in (across.start, across.stop))
        if circle := _best_circle(_red(picture[top:bottom, left:right]), radii):
            outline, (u, v), radius = circle
            found.append((outline, Dot(float(u + left), float(v + top), float(radius + EDGE_LOSS))))
    return [dot for _, dot in sorted(found, reverse=True)]


def _red(picture: np.ndarray) -> np.ndarray:
    return picture[..., 0].astype(np.int16) - np.maximum(picture[..., 1], picture[..., 2]) >= REDNESS


def _edges(red: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (u, v) points between red and other pixels, and for each the direction that leads out of the red."""
    points, outward = [], []
    for axis, step in ((1, np.array([1.0, 0])), (0, np.array([0, 1.0]))):
        change = np.diff(red.view(np.int8), axis=axis)
        v, u = np.nonzero(change)
        points.append(np.column_stack([u, v]) + step / 2)
        outward.append(-change[v, u][:, None] * step)
    return np.concatenate(points), np.concatenate(outward)


def _best_circle(red: np.ndarray, radii: tuple[float, float]) -> tuple[float, np.ndarray, float] | None:
    """The circle that best follows an outer edge of the red (RANSAC), and how much of it does."""
    points, outward = _edges(red)
    if (count := len(points)) < 12:
        return None
    rng = np.random.default_rng(0)
    kept = rng.permutation(count)[:1500]
    points, outward = points[kept] @ [1, 1j], outward[kept] @ [1, 1j]
    a = points[: max(24, len(points) // 5), None]
    near = np.abs(points - a) < 2 * radii[1]
    b, c = (points[(rng.random(near.shape) * near).argmax(axis=1), None] - a for _ in range(2))
    with np.errstate(all="ignore"):
        centres = a + (abs(b) ** 2 * c - abs(c) ** 2 * b) / (2j * (b.conj() * c).imag)
        sizes = np.abs(centres - a)
    possible = ((sizes > radii[0] - 1) & (sizes < radii[1]))[:, 0]
    if not possible.any():
        return None

    def on_rim(centre: np.ndarray, radius: np.ndarray | float) -> np.ndarray:
        spokes = points - centre
        close = np.abs(np.abs(spokes) - radius) <= np.clip(0.07 * radius, 0.9, 1.5)
        return close & ((spokes * outward.conj()).real > 0)

    rims = on_rim(centres[possible], sizes[possible])
    rim = rims[(rims.sum(axis=1) / (sizes[possible, 0] + radii[0])).argmax()]
    for _ in range(3):
        if rim.sum() < 8:
            return None
        p = points[rim]
        (u, v, rest), *_ = np.linalg.lstsq(np.column_stack([2 * p.real, 2 * p.imag, np.ones(len(p))]), abs(p) ** 2)
        centre, radius = u + 1j * v, np.sqrt(rest + u * u + v * v)
        rim = on_rim(centre, radius)
    sectors = min(_SECTORS, int(3 * radius))
    seen = np.unique((np.angle(points[rim] - centre) % (2 * np.pi) / (2 * np.pi) * sectors).astype(int))
    # A round edge crosses 8 r pixel borders. The count tells a disc from a square, whose sides graze every sector.
    outline = min(len(seen) / max(sectors, 1), rim.mean() * count / (8 * radius))
    is_dot = outline >= LEAST_OUTLINE and radii[0] - 1 < radius < radii[1]
    return (outline, np.array([u, v]), radius) if is_dot else None
