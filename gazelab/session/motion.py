"""How a person walks: speed, heading and turns, never measured across a break in tracking."""

import numpy as np
import pandas as pd

from .. import clock
from .rotation import length

STATIONARY = 0.3  # m/s, as in EgoTraj's section 3.3
STEP, STRIDE = 0.5, 1.0  # seconds over which the bob and the sway of walking cancel
TURN_RATE, TURN_ANGLE = 6.0, 45.0  # a turn stays above this many degrees a second, and adds up to this many degrees
ONSET = 0.3  # of the peak rate
LOOK_BEFORE, LOOK_AFTER = 4.0, 2.0  # seconds around a turn's middle in which gaze may make the same turn
TURN_COLUMNS = ["time", "middle", "duration", "angle", "gaze_lead", "head_lead"]


def slope(time: np.ndarray, values: np.ndarray, window: float) -> np.ndarray:
    """Change a second across a centred window, which is cut short at the ends."""
    early, late = np.maximum(time - window / 2, time[0]), np.minimum(time + window / 2, time[-1])
    with np.errstate(invalid="ignore"):
        return (np.interp(late, time, values) - np.interp(early, time, values)) / (late - early)


def _on_map(position: np.ndarray) -> np.ndarray:
    """z + ix, whose angle is the yaw."""
    return position[:, 2] + 1j * position[:, 0]


def speed(time: np.ndarray, position: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """Metres a second over the ground, NaN outside the stretches."""
    result = np.full(len(time), np.nan)
    for start, stop in stretches[np.diff(stretches)[:, 0] > 1]:
        result[start:stop] = np.abs(slope(time[start:stop], _on_map(position[start:stop]), STEP))
    return result


def distance(time: np.ndarray, speeds: np.ndarray, stretches: np.ndarray) -> float:
    steps = np.nan_to_num(np.diff(time, prepend=time[0]) * (speeds + np.roll(speeds, 1)) / 2)
    steps[stretches[:, 0]] = 0
    return float(steps.sum())


def turns(
    time: np.ndarray, position: np.ndarray, stretches: np.ndarray, gaze: np.ndarray, head: np.ndarray
) -> pd.DataFrame:
    """A row for each turn of the walking direction. `gaze` and `head` are world directions."""
    found = []
    for start, stop in stretches[np.diff(stretches)[:, 0] > 5]:
        t = time[start:stop]
        velocity = slope(t, _on_map(position[start:stop]), STRIDE)
        walking = np.flatnonzero(np.abs(velocity) >= STATIONARY)
        if len(walking) < 2:
            continue
        # Standing has no direction, so stops are cut out, and a turn with a stop in it stays one turn.
        heading = np.degrees(np.unwrap(np.angle(velocity[walking])))
        rate = slope(np.gradient(t)[walking].cumsum(), heading, STRIDE)
        t = t[walking]
        side = np.sign(rate) * (np.abs(rate) > TURN_RATE)
        edges = np.flatnonzero(np.diff(side, prepend=0, append=0))
        firsts, lasts = edges[:-1], edges[1:] - 1
        angles = heading[lasts] - heading[firsts]
        for k in np.flatnonzero(angles * side[firsts] >= TURN_ANGLE):
            halfway = heading[firsts[k]] + angles[k] / 2
            middle = t[firsts[k] + np.argmax((heading[firsts[k] : lasts[k] + 1] - halfway) * angles[k] >= 0)]
            rows = slice(*(start + np.searchsorted(time[start:stop], [middle - LOOK_BEFORE, middle + LOOK_AFTER])))
            leads = [middle - _passing(time[rows], looks[rows], halfway, angles[k]) for looks in (gaze, head)]
            # The turn proper is where the rate stays above a share of its peak, without a drift before or after it.
            rates = np.abs(rate[firsts[k] : lasts[k] + 1])
            runs = clock.runs(rates >= ONSET * rates.max())
            onset, end = t[firsts[k] + runs[np.searchsorted(runs[:, 1], rates.argmax(), "right")] - [0, 1]]
            found.append((onset, middle, end - onset, angles[k], *leads))
    return pd.DataFrame(np.reshape(found, (-1, len(TURN_COLUMNS))), columns=TURN_COLUMNS)


def _passing(time: np.ndarray, directions: np.ndarray, yaw: float, angle: float) -> float:
    """When directions swing past a yaw for good: the instant that best parts those short of it from those beyond."""
    known = np.isfinite(length(directions))
    if known.sum() < max(3, len(known) / 2):
        return np.nan
    beyond = np.sign(np.angle(_on_map(directions[known]) * np.exp(-1j * np.radians(yaw))) * angle)
    split = int(np.append(0, beyond.cumsum()).argmin())
    return float(time[known][split]) if 0 < split < len(beyond) else np.nan
