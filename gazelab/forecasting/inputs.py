"""The inputs that a model can take, by the letters of the paper's table 3."""

from collections.abc import Iterable

import numpy as np

from ..errors import InputError, require_choice
from ..session.core import Session
from ..session.shots import CLASSES, GRID, JOINTS, PEOPLE

# In the order of CXA's cascade: people, then the scene, then gaze.
VARIABLES = {
    "Y": "position",
    "C": "people_center",
    "B": "people_box",
    "P": "people_pose",
    "S": "segmentation",
    "D": "depth",
    "G": "gaze_direction",
}
PEOPLE_INPUTS = "CBP"
CLASS_CELLS, DEPTH_CELLS = 4, 8  # on each side of the picture
SHOT_WIDTHS = {
    "C": PEOPLE * 2,
    "B": PEOPLE * 4,
    "P": PEOPLE * len(JOINTS) * 2,
    "S": CLASS_CELLS**2 * len(CLASSES),
    "D": DEPTH_CELLS**2,
}
OTHER_SIDE = [0] + [joint + 1 if joint % 2 else joint - 1 for joint in range(1, len(JOINTS))]


def parse_inputs(inputs: str | Iterable[str]) -> str:
    """Letters in their standard order, from "Y+P+G", "gpy" or ["Y", "G"]. Y is always among them."""
    letters = {letter for letter in "".join(inputs).upper() if letter not in "+, "} | {"Y"}
    for letter in sorted(letters):
        require_choice(f"input in {inputs!r}:", letter, VARIABLES)
    return "".join(letter for letter in VARIABLES if letter in letters)


def has_input(session: Session, letter: str) -> bool:
    if letter == "G":
        return bool(np.isfinite(session.values("gaze_direction")).any())
    return VARIABLES[letter] in session


def require_inputs(letters: Iterable[str], present: set[str]) -> None:
    if absent := [f"{letter} ({VARIABLES[letter]})" for letter in letters if letter not in present]:
        raise InputError(
            f"No session has the input {', '.join(absent)}. Leave it out of `inputs`, or add it to the sessions: "
            "people, segmentation and depth come from video, through gazelab.scene_features."
        )


def shot_table(session: Session, letter: str) -> np.ndarray:
    """A row of numbers for each shot, shaped (shot, 2, width): as seen, and as seen in a mirror."""
    seen = session.values(VARIABLES[letter])
    if letter in PEOPLE_INPUTS:
        points = seen.reshape(len(seen), PEOPLE, SHOT_WIDTHS[letter] // PEOPLE // 2, 2) - 0.5
        mirrored = points * [-1, 1]
        if letter == "B":
            mirrored[..., 0] = mirrored[..., ::-1, 0].copy()
        sides = [points, mirrored[:, :, OTHER_SIDE] if letter == "P" else mirrored]
    else:
        cells = _class_shares(seen) if letter == "S" else _blocks(seen, DEPTH_CELLS).mean(axis=(2, 4)) / 255
        sides = [cells, cells[:, :, ::-1]]
    return np.stack(sides, axis=1).reshape(len(seen), 2, SHOT_WIDTHS[letter]).astype(np.float16)


def _blocks(grids: np.ndarray, cells: int) -> np.ndarray:
    return grids.reshape(len(grids), cells, GRID // cells, cells, GRID // cells)


def _class_shares(labels: np.ndarray) -> np.ndarray:
    shape = (len(labels), CLASS_CELLS, CLASS_CELLS, len(CLASSES))
    first_bin = np.arange(0, np.prod(shape), len(CLASSES)).reshape(len(labels), CLASS_CELLS, 1, CLASS_CELLS, 1)
    counts = np.bincount((first_bin + _blocks(labels, CLASS_CELLS)).ravel(), minlength=int(np.prod(shape)))
    return counts.reshape(shape) / (GRID // CLASS_CELLS) ** 2
