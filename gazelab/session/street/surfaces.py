"""The colour of the sky, the ground and the walls at a point. Colours are (red, green, blue) from 0 to 255."""

import numba
import numpy as np

from ..shots import CLASSES
from .plan import KERB, PERIOD, PITCH, WALL

Colour = tuple[float, float, float]
# Nothing here allocates, so reference counting (_nrt) would only cost time.
compiled = numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy", forceinline=True, _nrt=False)  # type: ignore[call-overload]

HAZE = (214.0, 226.0, 236.0)
ROAD, SIDEWALK, CROSSWALK, TERRAIN = (CLASSES.index(name) for name in ("road", "sidewalk", "crosswalk", "terrain"))


@compiled
def mix(a: Colour, b: Colour, share: float) -> Colour:
    share = min(max(share, 0.0), 1.0)
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@compiled
def scaled(colour: Colour, factor: float) -> Colour:
    return colour[0] * factor, colour[1] * factor, colour[2] * factor


@compiled
def lit(colour: Colour, sun: float) -> Colour:
    """Warm in full sun (1), and cool in the shade (0)."""
    return colour[0] * (0.67 + 0.39 * sun), colour[1] * (0.70 + 0.33 * sun), colour[2] * (0.77 + 0.2 * sun)


@compiled
def fraction(value: float) -> float:
    return value - np.floor(value)


@compiled
def texture(table: np.ndarray, x: float, y: float) -> float:
    """Bilinear look-up in a repeating square table whose side is a power of two."""
    i, j, s, t, last = int(np.floor(x)), int(np.floor(y)), fraction(x), fraction(y), len(table) - 1
    near = table[i & last, j & last] * (1 - t) + table[i & last, (j + 1) & last] * t
    far = table[(i + 1) & last, j & last] * (1 - t) + table[(i + 1) & last, (j + 1) & last] * t
    return near * (1 - s) + far * s


@compiled
def sky(grain: np.ndarray, x: float, y: float, z: float) -> Colour:
    y = max(y, 0.0)
    cloud = texture(grain, 42 * x / (y + 0.2), 42 * z / (y + 0.2))
    return mix(
        mix(HAZE, (78.0, 146.0, 224.0), 1.9 * y / (0.75 + y)), (252.0, 252.0, 253.0), (cloud - 0.45) * min(4 * y, 0.8)
    )


@compiled
def ground(grain: np.ndarray, shade: np.ndarray, x: float, z: float, distance: float) -> tuple[Colour, float, int]:
    """Colour, sunlight and class."""
    u, v = abs(fraction(x / PITCH) - 0.5) * PITCH, abs(fraction(z / PITCH) - 0.5) * PITCH
    out, along = max(u, v), min(u, v)
    detail, label = max(0.0, 1 - distance / 22), SIDEWALK
    if out < WALL:
        colour, label = ((206.0, 188.0, 150.0) if along < 0.8 else (112.0, 160.0, 74.0)), TERRAIN
    elif out < KERB - 0.25:
        is_joint = min(fraction(x / 0.75), fraction(z / 0.75)) < 0.04
        tone = 0.05 * fraction(0.37 * np.floor(x / 0.75) * (np.floor(z / 0.75) + 0.6)) + 0.13 * is_joint
        colour = scaled((203.0, 195.0, 182.0), 1 - detail * tone)
    elif out < KERB:
        colour = (222.0, 219.0, 212.0) if out < KERB - 0.06 else (128.0, 126.0, 122.0)
    else:
        is_crossing = WALL + 0.4 < along < KERB - 0.9
        is_stripe = is_crossing and fraction(out + 0.25) < 0.5
        is_dash = along < WALL - 1 and out > PITCH / 2 - 0.07 and fraction(along / 3 + 0.25) < 0.5
        colour = (236.0, 235.0, 228.0) if is_stripe else (232.0, 198.0, 92.0) if is_dash else (101.0, 103.0, 108.0)
        label = CROSSWALK if is_crossing else ROAD
    colour = scaled(colour, 1 + 0.022 * detail * texture(grain, 30 * x, 30 * z))
    return colour, 1 - texture(shade, x * len(shade) / PERIOD, z * len(shade) / PERIOD), label


@compiled
def wall(paint: Colour, height: float, along: float, y: float) -> Colour:
    """Shops at street level and rows of windows above. `along` is in metres from the middle of the block."""
    trim = mix(paint, (250.0, 246.0, 236.0), 0.65)
    if y > height - 0.45:
        return trim if y > height - 0.33 else scaled(paint, 0.7)
    if y > 3.6:
        across, up = abs(fraction(along / 2.5) - 0.5) * 2.5, fraction((y - 3.6) / 3) * 3
        if across > 0.66 or not 0.65 < up < 2.6:
            return trim if y < 3.8 else paint
        if across > 0.56 or across < 0.03 or not 0.8 < up < 2.5:
            return trim
        tint = fraction(0.61 * np.floor(along / 2.5) + 0.37 * np.floor((y - 3.6) / 3) + 0.013 * paint[0])
        return mix((52.0, 72.0, 96.0), (150.0, 186.0, 216.0), 0.45 * tint + 0.3 * (2.5 - up))
    across, shop = abs(fraction(along / 5) - 0.5) * 5, fraction(0.41 * np.floor(along / 5) + 0.017 * paint[1])
    accent = (44.0, 110.0, 92.0) if shop < 0.35 else (160.0, 62.0, 56.0) if shop < 0.65 else (48.0, 84.0, 134.0)
    if across > 2.05 or y > 3.3:
        return scaled(paint, min(0.78 + 0.3 * y, 0.94))
    if y > 2.65:
        return accent if fraction(along / 0.5) < 0.5 else (242.0, 236.0, 222.0)
    if across > 1.95 or 0.5 < across < 0.6 or y < (0.55 if across > 0.5 else 0.1):
        return scaled(accent, 0.7)
    glint = 0.14 * (fraction(0.45 * along + 0.3 * y) < 0.25)
    return mix((40.0, 54.0, 68.0), (156.0, 186.0, 204.0), 0.62 - 0.22 * y + glint)
