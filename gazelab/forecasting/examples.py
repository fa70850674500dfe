"""Windows worth drawing. They are chosen by what the walker did, never by how well a model did."""

import numpy as np

from ..errors import InputError
from .metrics import is_transition
from .windows import Windows

TURNS = {"Gentle": 5.0, "Moderate turn": 40.0, "Sharp turn": 90.0}  # degrees, after the paper's figure 6


def _turn_and_travel(windows: Windows) -> tuple[np.ndarray, np.ndarray]:
    """Degrees between the observed direction of travel and the final one, and the slower of their two speeds."""
    observe, horizon = windows.protocol.lags[0], windows.protocol.leads[-1]
    late = np.diff(windows.future(np.array([0.7, 1]) * horizon).position, axis=1)[:, 0] / (0.3 * horizon)
    before, after = (part @ [1j, 0, 1] for part in (-windows.past(np.array([observe])).position[:, 0] / observe, late))
    return np.abs(np.angle(after * before.conj(), deg=True)), np.minimum(np.abs(before), np.abs(after))


def by_sharpness(windows: Windows) -> dict[str, Windows]:
    """Among the brisker half of the windows, the one nearest to each of the angles in TURNS."""
    angle, speed = _turn_and_travel(windows)
    brisk = np.flatnonzero(speed >= np.median(speed))
    rows = {name: brisk[np.abs(angle[brisk] - wanted).argmin()] for name, wanted in TURNS.items()}
    return {f"{name}, {angle[row]:.0f}°": windows[[row]] for name, row in rows.items()}


def transitions(windows: Windows, count: int = 3) -> dict[str, Windows]:
    """Active transitions spread evenly over the data, each from the middle of its turn's windows."""
    rows = np.flatnonzero(is_transition(windows))
    if not rows.size:
        raise InputError("No turn begins at the end of a window in these sessions. See session.turns().")
    turns = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    chosen = [
        turns[k][len(turns[k]) // 2] for k in np.unique(((np.arange(count) + 0.5) / count * len(turns)).astype(int))
    ]
    angle = _turn_and_travel(windows[chosen])[0]
    return {f"Transition {k + 1}, {angle[k]:.0f}°": windows[[row]] for k, row in enumerate(chosen)}
