"""To and from MNE, whose gaze channels hold pixels or radians with y pointing down."""

from typing import Any

import numpy as np

from ... import clock, limits
from ...errors import InputError
from ..core import Gaze
from ..readers.mapped import SIDES
from ..readers.samples import Samples, to_gaze
from ..screen import Screen

SKIP = "BAD_ACQ_SKIP"  # MNE's mark for a stretch in which nothing was recorded


def to_mne(gaze: Gaze) -> Any:
    """An `mne.io.Raw` on an even clock. Gaps become NaN under a BAD_ACQ_SKIP annotation."""
    import mne

    limits.require_samples(gaze.duration * gaze.rate, f"{gaze.name}, on an even clock,")
    time, rate, data = gaze.time - gaze.time[0], gaze.rate, gaze.data
    skips = clock.gaps(time, rate)
    # Within a stretch the samples are taken as evenly spaced, so jitter in the stamps loses none of them.
    stretch, firsts = np.r_[0, np.cumsum(skips)], np.r_[0, np.flatnonzero(skips) + 1]
    rows = np.arange(len(time)) + np.maximum.accumulate(np.round(time[firsts] * rate).astype(int) - firsts)[stretch]
    channels = {}
    kinds: dict[str, tuple[str, ...]] = {}
    for side in gaze.eyes or (gaze.attrs.get("eye", "left"),):
        eye = data.sel(eye=side) if gaze.eyes else data
        for axis, sign in (("x", 1), ("y", -1)):
            channels[f"{axis}pos_{side}"] = sign * np.radians(eye["position"].sel(axis=axis).values)
            kinds[f"{axis}pos_{side}"] = ("eyegaze", "rad", side, axis)
        if "pupil" in eye:
            channels[f"pupil_{side}"], kinds[f"pupil_{side}"] = eye["pupil"].values, ("pupil", "au", side)
    values = np.full((len(channels), rows[-1] + 1), np.nan)
    values[:, rows] = list(channels.values())
    info = mne.create_info(list(channels), rate, [kind[0] for kind in kinds.values()])
    info["description"] = gaze.title
    raw = mne.io.RawArray(values, info, verbose=False)
    mne.preprocessing.eyetracking.set_channel_types_eyetrack(raw, kinds)
    starts, stops = rows[:-1][skips] + 1, rows[1:][skips]
    return raw.set_annotations(mne.Annotations(starts / rate, (stops - starts) / rate, SKIP))


def from_mne(raw: Any, screen: Screen | None = None) -> Gaze:
    """From the eye-tracking channels of an `mne.io.Raw`. Pixels need a `screen`."""
    from mne.io.constants import FIFF

    found = {}  # MNE keeps the eye and the axis in loc[3] and loc[4], as -1 or 1
    for number, (channel, kind) in enumerate(zip(raw.info["chs"], raw.get_channel_types(), strict=True)):
        if kind in ("eyegaze", "pupil"):
            part = "pupil" if kind == "pupil" else {-1: "x", 1: "y"}.get(channel["loc"][4])
            found[SIDES[int(channel["loc"][3] > 0)], part] = number
    sides = [side for side in SIDES if (side, "x") in found and (side, "y") in found]
    if not sides:
        raise InputError("This Raw has no x and y gaze channels. Declare them with MNE's set_channel_types_eyetrack.")
    kept = np.ones(raw.n_times, bool)
    for note in raw.annotations:
        if note["description"].upper() == SKIP:
            edges = np.array([0, note["duration"]]) + note["onset"] - raw.first_time
            kept[slice(*np.round(edges * raw.info["sfreq"]).astype(int).clip(0))] = False

    def by_eye(part: str) -> np.ndarray:
        values = raw.get_data([found[side, part] for side in sides]).T[kept]
        return values if len(sides) == 2 else values[:, 0]

    unit = {FIFF.FIFF_UNIT_RAD: "rad", FIFF.FIFF_UNIT_PX: "px"}.get(raw.info["chs"][found[sides[0], "x"]]["unit"])
    samples = Samples(
        raw.times[kept] + raw.first_time, by_eye("x"), by_eye("y") * (-1 if unit == "rad" else 1), "s", unit
    )
    if all((side, "pupil") in found for side in sides):
        samples.pupil = by_eye("pupil")
    marks = (raw.info["description"] or "").rpartition("(")[2].rstrip(")").split(", ")
    samples.attrs = {word: True for word in ("simulated", "synthetic") if word in marks}
    samples.attrs |= {"eye": sides[0]} if len(sides) == 1 else {}
    return to_gaze(samples, "The MNE Raw", screen)
