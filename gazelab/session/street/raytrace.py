"""A small ray tracer that gives the town's colour, depth and class for each pixel."""

import numba
import numpy as np

from ..shots import CLASSES
from .plan import PERIOD, PITCH, WALL
from .solids import BOX, COLOUR, FIRST, KIND, LABEL, LAMP, LEAVES, OWNER, RADIUS, SECOND, SHADOW
from .surfaces import HAZE, Colour, compiled, fraction, ground, lit, mix, scaled, sky, texture, wall
from .town import SUN

Vector = tuple[float, float, float]

FAR = 170.0  # metres
HIGHEST = 17.0  # no building is taller
TILE = 4  # pixels on each side of the squares by which solids are sorted
EDGE_CONTRAST = 40  # a pixel that differs more from its neighbour gets more rays
SKY, BUILDING = CLASSES.index("sky"), CLASSES.index("building")


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times


@compiled
def _three(table: np.ndarray, row: int, column: int) -> Vector:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@compiled
def _hit_box(a: Vector, b: Vector, inverse: Vector) -> tuple[float, int]:
    """The distance to a box with the corners a and b, relative to the eye, and the axis that its face looks along."""
    x0, x1, y0, y1 = a[0] * inverse[0], b[0] * inverse[0], a[1] * inverse[1], b[1] * inverse[1]
    z0, z1 = a[2] * inverse[2], b[2] * inverse[2]
    x, y, z = min(x0, x1), min(y0, y1), min(z0, z1)
    entry = max(x, y, z)
    return entry if 0 < entry <= min(
        max(x0, x1), max(y0, y1), max(z0, z1)
    ) else FAR, 0 if entry == x else 1 if entry == y else 2


@compiled
def _hit_capsule(a: Vector, b: Vector, radius: float, ray: Vector) -> tuple[float, Vector]:
    """The distance to the capsule's ball that lies nearest to the ray, and that ball's centre."""
    axis = _plus(b, a, -1.0)
    slope = _dot(axis, ray)
    share = (slope * _dot(a, ray) - _dot(a, axis)) / (_dot(axis, axis) - slope * slope + 1e-9)
    centre = _plus(a, axis, min(max(share, 0.0), 1.0))
    closest = _dot(centre, ray)
    inside = radius * radius - _dot(centre, centre) + closest * closest
    return closest - np.sqrt(inside) if inside > 0 and closest > radius else FAR, centre


@compiled
def _hit_building(
    lots: np.ndarray, eye: Vector, ray: Vector, inverse: Vector, limit: float
) -> tuple[float, int, int, int]:
    """Step from lot to lot along the ray. Gives the distance, the wall's axis and the lot."""
    side, last = PITCH / 2, len(lots) - 1
    i, j = int(np.floor(eye[0] / side)), int(np.floor(eye[2] / side))
    travelled = 0.0
    while travelled < limit and eye[1] + ray[1] * travelled < HIGHEST:
        x, z = ((i >> 1) + 0.5) * PITCH - eye[0], ((j >> 1) + 0.5) * PITCH - eye[2]
        corner = x + WALL * (2 * (i & 1) - 1), lots[i & last, j & last, 0] - eye[1], z + WALL * (2 * (j & 1) - 1)
        distance, axis = _hit_box((x, -eye[1], z), corner, inverse)
        if distance < limit and axis != 1:
            return distance, axis, i & last, j & last
        to_x = ((i + (ray[0] > 0)) * side - eye[0]) * inverse[0]
        to_z = ((j + (ray[2] > 0)) * side - eye[2]) * inverse[2]
        if to_x < to_z:
            i, travelled = i + (1 if ray[0] > 0 else -1), to_x
        else:
            j, travelled = j + (1 if ray[2] > 0 else -1), to_z
    return FAR, 0, 0, 0


@compiled
def _sun_on_face(axis: int, ray: Vector) -> float:
    toward = ray[0] * SUN[0] if axis == 0 else ray[1] * SUN[1] if axis == 1 else ray[2] * SUN[2]
    return 0.8 + 0.1 * axis if toward < 0 else 0.3 - 0.06 * axis


@compiled
def _trace(
    lots: np.ndarray,
    shade: np.ndarray,
    grain: np.ndarray,
    solids: np.ndarray,
    members: np.ndarray,
    first: int,
    last: int,
    eye: Vector,
    ray: Vector,
) -> tuple[Colour, float, int, int]:
    """Colour, distance, class and pedestrian along one ray. `members[first:last]` are the solids that it may hit."""
    inverse = 1 / (ray[0] + 1e-12), 1 / (ray[1] + 1e-12), 1 / (ray[2] + 1e-12)
    floor = min(-eye[1] * inverse[1], FAR) if ray[1] < 0 else FAR
    building, axis, i, j = _hit_building(lots, eye, ray, inverse, floor)
    distance, solid, centre, shadow = min(building, floor), -1, eye, 0.0
    for member in range(first, last):
        k = members[member]
        a, b, radius = _three(solids, k, FIRST), _three(solids, k, SECOND), solids[k, RADIUS]
        if solids[k, KIND] == SHADOW:
            spoke, along = _plus(scaled(ray, floor), a, -1.0), _plus(b, a, -1.0)
            spoke = _plus(spoke, along, -min(max(_dot(spoke, along) / _dot(along, along), 0.0), 1.0))
            shadow = max(shadow, min(1.0, 1.6 * (1 - _dot(spoke, spoke) / (radius * radius))))
        elif solids[k, KIND] == BOX:
            reach, face = _hit_box(a, b, inverse)
            if reach < distance:
                distance, solid, axis = reach, k, face
        else:
            reach, ball = _hit_capsule(a, b, radius, ray)
            if reach < distance and solids[k, KIND] == LEAVES:  # a ragged outline
                spoke = _plus(scaled(ray, reach), ball, -1.0)
                facing = -_dot(spoke, ray) / radius
                if facing < 0.7 and facing < 0.38 + 0.16 * _foliage(grain, spoke):
                    continue
            if reach < distance:
                distance, solid, centre = reach, k, ball

    if distance >= FAR:
        return sky(grain, ray[0], ray[1], ray[2]), FAR, SKY, -1
    x, y, z = _plus(eye, ray, distance)
    owner = -1
    if solid >= 0:
        colour, label, owner = _three(solids, solid, COLOUR), int(solids[solid, LABEL]), int(solids[solid, OWNER])
        spoke = _plus(scaled(ray, distance), centre, -1.0)
        if solids[solid, KIND] == BOX:
            sun = _sun_on_face(axis, ray)
        elif solids[solid, KIND] == LAMP:
            sun = 1.0
        else:
            sun = 0.5 + 0.55 * _dot(spoke, (SUN[0], SUN[1], SUN[2])) / solids[solid, RADIUS]
            if solids[solid, KIND] == LEAVES:
                colour = scaled(colour, 0.8 + 0.3 * sun + 0.07 * _foliage(grain, spoke))
    elif building < floor:
        along = (fraction((z if axis == 0 else x) / PITCH) - 0.5) * PITCH
        colour = wall((lots[i, j, 1], lots[i, j, 2], lots[i, j, 3]), lots[i, j, 0], along, y)
        sun, label = _sun_on_face(axis, ray), BUILDING
    else:
        colour, sun, label = ground(grain, shade, x, z, distance)
        colour, sun = scaled(colour, 1 - 0.15 * shadow), sun * (1 - 0.8 * shadow)
    return mix(lit(colour, sun), HAZE, distance / FAR), distance, label, owner


@compiled
def _foliage(grain: np.ndarray, spoke: Vector) -> float:
    x, y, z = scaled(spoke, 110.0)
    return 0.6 * (texture(grain, x, y) + texture(grain, y + 90, z) + texture(grain, z, x + 170))


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def in_view(
    solids: np.ndarray, position: np.ndarray, axes: np.ndarray, focal: float, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The solids that may show, moved so that the eye is at the origin, and a list of them for each tile.

    The list for tile t is `members[starts[t]:starts[t + 1]]`. Overwrites `solids`.
    """
    tiles, count, slope = np.zeros((len(solids), 4), np.int64), 0, size / 2 / focal
    right, up, forward = _three(axes, 0, 0), _three(axes, 1, 0), _three(axes, 2, 0)
    for k in range(len(solids)):
        half = scaled(_plus(_three(solids, k, SECOND), _three(solids, k, FIRST), -1.0), 0.5)
        x, y, z = _plus(_plus(_three(solids, k, FIRST), half, 1.0), (position[0], position[1], position[2]), -1.0)
        middle = (fraction(x / PERIOD + 0.5) - 0.5) * PERIOD, y, (fraction(z / PERIOD + 0.5) - 0.5) * PERIOD
        outside = max(abs(_dot(middle, right)), abs(_dot(middle, up))) - slope * _dot(middle, forward)
        if outside > (np.sqrt(_dot(half, half)) + solids[k, RADIUS]) * np.sqrt(1 + slope * slope):
            continue
        # Far things shrink away, so that none pops up where the town repeats.
        shrink = min((PERIOD / 2 + 0.01 - max(abs(middle[0]), abs(middle[2]))) / 12, 1.0)
        half, radius = scaled(half, shrink if solids[k, KIND] == BOX else 1.0), solids[k, RADIUS] * shrink
        for column in range(solids.shape[1]):
            solids[count, column] = solids[k, column]
        for axis in range(3):
            solids[count, FIRST + axis], solids[count, SECOND + axis] = (
                middle[axis] - half[axis],
                middle[axis] + half[axis],
            )
        solids[count, RADIUS] = radius
        extent = abs(half[0]) + radius, (abs(half[1]) + radius) * (solids[k, KIND] != SHADOW), abs(half[2]) + radius
        left, top, far_right, bottom = size * 1.0, size * 1.0, 0.0, 0.0
        for corner in range(8):
            x, y, z = (
                ((corner & 1) * 2 - 1) * extent[0],
                ((corner & 2) - 1) * extent[1],
                ((corner & 4) / 2 - 1) * extent[2],
            )
            point = _plus(middle, (x, y, z), 1.0)
            zoom = focal / max(_dot(point, forward), 1e-3)
            u, v = size / 2 + zoom * _dot(point, right), size / 2 - zoom * _dot(point, up)
            left, top, far_right, bottom = min(left, u - 1), min(top, v - 1), max(far_right, u), max(bottom, v)
        for edge, pixel in enumerate((left, top, far_right, bottom)):
            tiles[count, edge] = int(min(max(pixel, 0.0), size - 1.0)) // TILE
        count += 1
    solids, across = solids[:count], size // TILE + 1
    starts = np.zeros(across * across + 1, np.int64)
    members = np.zeros(0, np.int64)
    for filling in range(2):  # count each tile's solids, then list them
        for k in range(len(solids)):
            for row in range(tiles[k, 1], tiles[k, 3] + 1):
                for tile in range(row * across + tiles[k, 0], row * across + tiles[k, 2] + 1):
                    starts[tile] += 1 - 2 * filling
                    if filling:
                        members[starts[tile]] = k
        if not filling:
            for tile in range(1, len(starts)):
                starts[tile] += starts[tile - 1]
            members = np.zeros(starts[-1], np.int64)
    return solids, starts, members


@compiled
def render(
    lots: np.ndarray,
    shade: np.ndarray,
    grain: np.ndarray,
    solids: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    position: np.ndarray,
    axes: np.ndarray,
    focal: float,
    smooth: bool,
    picture: np.ndarray,
    facts: np.ndarray,
    is_edge: np.ndarray,
) -> None:
    """Fill `picture` (RGB) and `facts` (depth, class, pedestrian).

    `solids`, `starts` and `members` come from `in_view`, and `is_edge` is a blank mask to work in.
    The rows of `axes` are the camera's right, up and forward.
    """
    height, width = picture.shape[:2]
    across = width // TILE + 1
    eye, right, up, forward = (
        (position[0], position[1], position[2]),
        _three(axes, 0, 0),
        _three(axes, 1, 0),
        _three(axes, 2, 0),
    )
    for again in range(1 + smooth):
        for v in range(height):
            for u in range(width):
                if again and not is_edge[v, u]:
                    continue
                tile, total = v // TILE * across + u // TILE, (0.0, 0.0, 0.0)
                for sample in range(1 + again):
                    du, dv = again * (0.72 * sample - 0.36), again * (0.6 * sample - 0.3)
                    ray = _plus(scaled(forward, focal), right, u + du - (width - 1) / 2)
                    ray = _plus(ray, up, (height - 1) / 2 - v - dv)
                    ray = scaled(ray, 1 / np.sqrt(_dot(ray, ray)))
                    colour, distance, label, owner = _trace(
                        lots, shade, grain, solids, members, starts[tile], starts[tile + 1], eye, ray
                    )
                    total = _plus(total, colour, 1.0)
                if again:
                    total = scaled(
                        _plus(total, (picture[v, u, 0] * 1.0, picture[v, u, 1] * 1.0, picture[v, u, 2] * 1.0), 1.0),
                        1 / 3,
                    )
                else:
                    facts[v, u, 0], facts[v, u, 1], facts[v, u, 2] = distance * _dot(ray, forward), label, owner
                for channel in range(3):
                    picture[v, u, channel] = min(total[channel], 255.0)
                if not again:
                    for y, x in ((max(v - 1, 0), u), (v, max(u - 1, 0))):
                        if abs(total[0] - picture[y, x, 0]) + abs(total[2] - picture[y, x, 2]) > EDGE_CONTRAST:
                            is_edge[v, u] = is_edge[y, x] = True
