"""To and from pymovements."""

from typing import Any

import numpy as np

from ...errors import InputError
from ..core import Gaze
from ..readers.samples import Samples, to_gaze
from ..screen import Screen

RESERVED = ("time", "x", "y", "pupil", "target", "label", "start")  # not free for attributes


def to_pymovements(gaze: Gaze) -> Any:
    """A `pymovements.Gaze` with `position` in degrees, y up. For two eyes it holds left x, y and then right x, y."""
    import pymovements

    position = gaze.position.swapaxes(1, -1).reshape(len(gaze), -1)
    experiment = pymovements.Experiment(sampling_rate=gaze.rate)
    result = pymovements.gaze.from_numpy(
        time=gaze.time * 1000, position=position.T, experiment=experiment, time_unit="ms"
    )
    result.metadata = {key: value for key, value in gaze.attrs.items() if key != "start"}
    if "pupil" in gaze.data and not gaze.eyes:
        result.samples = result.samples.with_columns(pupil=gaze.data["pupil"].values)
    return result


def from_pymovements(other: Any, screen: Screen | None = None) -> Gaze:
    """From a `pymovements.Gaze`. Its pixels are used if it has them and a screen is known, else its `position`.

    Pixels come first because pymovements lets y point down in the degrees that it derives from them.
    """
    table = other.samples
    if "pixel" in table.columns:
        screen = screen or _screen(other.experiment)
    column = "pixel" if "pixel" in table.columns and (screen or "position" not in table.columns) else "position"
    if column not in table.columns or "time" not in table.columns:
        raise InputError(f"This pymovements Gaze has only {table.columns}. It needs time, and pixel or position.")
    width = table[column].list.len().max()
    values = table[column].list.to_array(width).to_numpy().astype(float)
    x, y = values.T if width == 2 else (values[:, [0, 2]], values[:, [1, 3]])
    time = table["time"].to_numpy()
    time = time / np.timedelta64(1, "ms") if time.dtype.kind == "m" else time
    samples = Samples(time, x, y, "ms", "px" if column == "pixel" else "deg")
    if "pupil" in table.columns and width == 2:
        samples.pupil = table["pupil"].to_numpy()
    facts = getattr(other, "metadata", None) or {}
    samples.attrs = {key: value for key, value in facts.items() if np.isscalar(value) and key not in RESERVED}
    return to_gaze(samples, "The pymovements Gaze", screen)


def _screen(experiment: Any) -> Screen | None:
    theirs = getattr(experiment, "screen", None)
    facts = [getattr(theirs, name, None) for name in ("width_px", "height_px", "width_cm", "height_cm", "distance_cm")]
    if theirs is None or not all(facts):
        return None
    origin = {"upper left": "top left", "center": "center"}.get(theirs.origin)
    return Screen(
        (theirs.width_px, theirs.height_px),
        (10 * theirs.width_cm, 10 * theirs.height_cm),
        10 * theirs.distance_cm,
        origin,
    )
