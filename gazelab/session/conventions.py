"""Whether a session was read with the right quaternion order, axes and gaze frame."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np

from . import rotation
from .rotation import FORWARD, UP, dot, normalize, rotate

if TYPE_CHECKING:
    from .core import Session

log = logging.getLogger("gazelab")

PROBES = 200
CLEARLY_BETTER = 0.5  # in mean cosines


def misreading(session: Session) -> tuple[str, str] | None:
    """A fault and its cause if another reading makes the head more upright, and face its gaze and its travel."""
    rows = np.arange(0, len(session), max(1, len(session) // PROBES))
    later = np.minimum(rows + 15, len(session) - 1)
    quaternions, gaze = (normalize(session.values(name)[rows]) for name in ("rotation", "gaze_direction"))
    travel = session.values("position")[later] - session.values("position")[rows]
    is_walking = rotation.length(travel) > 0.5 * np.abs(session.time[later] - session.time[rows])
    travel = np.where(is_walking[:, None] & (is_walking.mean() > 0.2), normalize(travel), np.nan)

    def agreement(turn: np.ndarray, ahead: np.ndarray = FORWARD, up: np.ndarray = UP) -> np.ndarray:
        facing = rotate(turn, ahead)
        return np.array([_mean(rotate(turn, up) @ up), _mean(dot(facing, gaze)), _mean(dot(facing, travel))])

    now = agreement(quaternions)
    if not np.nanmin([*now, 1]) < 0.75:
        return None
    orders = "quaternion='xyzw' if the file has w last, and the default 'wxyz' if it has w first"
    readings = [
        *(("quaternion order", orders, agreement(np.roll(quaternions, shift, axis=1))) for shift in (1, -1)),
        ("axes", "axes='openxr' if the head faces -z", agreement(quaternions, -FORWARD)),
        ("axes", "axes='ros' or 'unreal' if z is up", agreement(quaternions, rotation.RIGHT, FORWARD)),
    ]
    # People do walk backwards, so travel alone convicts nothing.
    fault, advice, best = max(readings, key=lambda reading: np.nansum(reading[2] * [1, 1, 0.4]))
    if np.nansum((best - now) * [1, 1, 0.4]) > CLEARLY_BETTER and np.nansum((best - now)[:2]) > 0.2:
        return fault, f"The head is not upright, or faces away from its gaze and travel. Read the file with {advice}."
    if now[1] < 0.7 and _mean(gaze[:, 2]) > 0.85:
        return "axes", "Gaze points along +z wherever the head faces. Read the log with gaze_frame='head'."
    return None


def warn_of_misreading(session: Session, where: str) -> Session:
    if found := misreading(session):
        log.warning("%s: %s", where, found[1])
    return session


def _mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) >= 5 else np.nan
