"""The town's street plan and traffic lights. Map points are complex numbers, x + iz, in metres."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

PITCH = 36.0  # from one road to the next; roads run along multiples of it
BLOCKS = 4  # the town repeats after this many, so it has no edge
PERIOD = PITCH * BLOCKS
WALL, WALKWAY, KERB = 10.0, 12.0, 14.5  # from the middle of a block
SPACING = 0.1  # between the points of a path
STRAIGHT_ON = 0.4  # the weight of going straight on at a corner, against 1 for a turn

CYCLE = 24.0  # seconds of the traffic lights
DRIVING = 5.0  # seconds of each cycle in which a road's cars move
CROSSING = 8.0  # seconds that a slow walker needs to cross

# Sidewalk corners lie on these lines in x and in z. A waypoint is a pair of their numbers.
LINES = ((np.arange(BLOCKS)[:, None] + 0.5) * PITCH + [-WALKWAY, WALKWAY]).ravel()
WAYPOINTS = {
    "Library": (1, 0),
    "Station": (5, 1),
    "Market": (7, 3),
    "Museum": (6, 6),
    "Park": (3, 4),
    "School": (0, 5),
    "Theatre": (2, 7),
}


def nearest_copy(offset: np.ndarray) -> np.ndarray:
    """Of all the places where the repeating town has a thing, the nearest, given any offset to it."""
    return offset - PERIOD * np.round(offset / PERIOD)


def is_road(point: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(point.real % PITCH - PITCH / 2), np.abs(point.imag % PITCH - PITCH / 2)) > KERB


def phase(time: np.ndarray | float, along_x: np.ndarray | bool) -> np.ndarray:
    """Cycles of the lights since the cars of a road first moved. The two directions take turns."""
    return np.asarray(time / CYCLE + 0.5 * along_x)


def may_cross(time: np.ndarray | float, along_x: np.ndarray | bool) -> np.ndarray:
    """Whether the light is green for crossing a road that runs along x, or along z."""
    seconds = phase(time, along_x) % 1 * CYCLE
    return (seconds > DRIVING) & (seconds < CYCLE - CROSSING)


def choose_route(start: str, end: str, detours: float, rng: np.random.Generator) -> np.ndarray:
    """The corners of a route that is chosen corner by corner. `detours` is the weight of a step away from the goal."""
    route, goal = [complex(*WAYPOINTS[start])], complex(*WAYPOINTS[end])
    while (here := route[-1]) != goal:
        options = here + np.array([1, 1j, -1, -1j])
        weights = np.where(np.abs(options - goal) < abs(here - goal), 1, detours)
        if len(route) > 1:
            weights = weights * np.where(options - here == here - route[-2], STRAIGHT_ON, 1) * (options != route[-2])
        weights = weights * np.isin(options.real, range(len(LINES))) * np.isin(options.imag, range(len(LINES)))
        route.append(rng.choice(options, p=weights / weights.sum()))
    return LINES[np.real(route).astype(int)] + 1j * LINES[np.imag(route).astype(int)]


def rounded_path(corners: np.ndarray, rounding: float) -> np.ndarray:
    """Evenly spaced points along a route whose corners are rounded over about `rounding` metres."""
    return _evenly(gaussian_filter1d(_evenly(corners), rounding / SPACING, mode="nearest"))


def _evenly(points: np.ndarray) -> np.ndarray:
    along = np.append(0, np.abs(np.diff(points)).cumsum())
    return np.interp(np.arange(0, along[-1], SPACING), along, points)


def to_world(point: np.ndarray | complex, height: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(np.real(point), height, np.imag(point)), axis=-1)
