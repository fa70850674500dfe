"""Faults in a session: what is wrong, when, and why."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from .. import clock
from ..errors import InputError
from . import rotation, tracking
from .conventions import misreading
from .statistics import marked

if TYPE_CHECKING:
    from .core import Session

FAULTS = (
    *("jump", "gap", "backwards", "lost pose", "frozen pose", "invalid gaze", "frozen gaze"),
    *("quaternion order", "axes", "video", "drift", "annotation"),
)
# Faults whose samples pass for data but aren't.
CLEANED: tuple[str, ...] = ("jump", "backwards", "lost pose", "frozen pose", "frozen gaze")
LONGEST_BLINK = 0.5  # seconds
FROZEN = 0.5  # seconds without any change
FROZEN_DEGREES = 1e-4
LARGEST_EYE_ANGLE = 75.0  # degrees; eyes turn about 55 at most
LARGEST_LAG = 0.06  # seconds: two frames
QUICK_FRAMES = 192


class Fault(NamedTuple):
    fault: str
    row: int  # the first one affected
    rows: int
    cause: str


def check(session: Session, decode: bool) -> pd.DataFrame:
    faults = [*_clock(session), *_pose(session), *_video(session, decode), *_annotations(session)]
    if misread := misreading(session):
        faults.append(Fault(misread[0], 0, len(session), misread[1]))
    faults += _gaze(session, is_misread=bool(misread))
    faults.sort(key=lambda fault: fault.row)
    first, count = (np.array([fault[k] for fault in faults], int) for k in (1, 2))
    start, duration = (
        session.time[first],
        np.abs(session.time[first + count - 1] - session.time[first]) + 1 / session.rate,
    )
    is_gap = np.array([fault.fault == "gap" for fault in faults], bool)
    # A gap lies between two rows, so its time and duration are those of the hole.
    duration[is_gap], start[is_gap] = start[is_gap] - session.time[first[is_gap] - 1], session.time[first[is_gap] - 1]
    names, causes = (pd.array([fault[k] for fault in faults], dtype="str") for k in (0, 3))
    table = pd.DataFrame(
        {"fault": names, "time": start, "duration": duration, "row": first, "rows": count, "cause": causes}
    )
    return marked(table, session.mark)


def _runs(session: Session, mask: np.ndarray, seconds: float = 0.0) -> list[list[int]]:
    """(start, stop) of each run of a mask that lasts at least so long."""
    runs = clock.runs(mask)
    return runs[np.abs(session.time[runs[:, 1] - 1] - session.time[runs[:, 0]]) >= seconds].tolist()


def _faults(session: Session, fault: str, mask: np.ndarray, cause: str, seconds: float = 0.0) -> Iterator[Fault]:
    return (Fault(fault, start, stop - start, cause) for start, stop in _runs(session, mask, seconds))


def _clock(session: Session) -> Iterator[Fault]:
    time = session.time
    steps = np.diff(time)
    is_late = np.append(False, time[1:] <= np.maximum.accumulate(time[:-1]) + clock.TOLERANCE)
    for start, stop in _runs(session, is_late):
        back = -steps[start - 1]
        cause = f"The clock goes back by {back:.3g} s." if back > clock.TOLERANCE else "A time stamp is repeated."
        yield Fault("backwards", start, stop - start, cause)
    skipped = time[1:] - np.maximum.accumulate(time[:-1])
    for step in np.flatnonzero(skipped * session.rate > clock.GAP_STEPS).tolist():
        yield Fault("gap", step + 1, 1, f"No samples for {steps[step]:.3g} s.")


def _pose(session: Session) -> Iterator[Fault]:
    position, quaternions = session.values("position"), session.values("rotation")
    for start, stop in clock.runs(session.jumps()).tolist():
        metres = rotation.length(np.diff(position[start : stop + 1], axis=0)).sum()
        degrees = rotation.angle_between(quaternions[start:stop], quaternions[start + 1 : stop + 1]).sum()
        seconds = abs(session.time[stop] - session.time[start])
        cause = f"Tracking moves the head {metres:.2f} m and turns it {degrees:.0f}° within {seconds * 1000:.0f} ms."
        yield Fault("jump", start + 1, stop - start, cause)
    yield from _faults(session, "lost pose", ~tracking.tracked(position, quaternions), "The head's pose is missing.")
    is_scaled = np.abs(rotation.length(quaternions) - 1) > 0.05
    yield from _faults(session, "lost pose", is_scaled, "The rotation is not a unit quaternion.")
    is_frozen = _unchanged(position, 0) & _unchanged(quaternions, 0)
    yield from _faults(session, "frozen pose", is_frozen, "The head's pose repeats exactly.", FROZEN)


def _unchanged(values: np.ndarray, tolerance: float) -> np.ndarray:
    return np.append(False, rotation.length(np.diff(values, axis=0)) <= tolerance)


def _gaze(session: Session, is_misread: bool) -> Iterator[Fault]:
    direction, angles = session.values("gaze_direction"), session.gaze_angles()
    size = rotation.length(direction)
    is_missing = np.isnan(size) & tracking.tracked(session.values("position"), session.values("rotation"))
    cause = "No gaze was recorded." if np.isnan(size).all() else "Gaze is missing for longer than a blink."
    yield from _faults(session, "invalid gaze", is_missing, cause, LONGEST_BLINK)
    yield from _faults(session, "invalid gaze", np.abs(size - 1) > 0.05, "The gaze direction is not a unit vector.")
    if not is_misread:
        cause = f"Gaze is more than {LARGEST_EYE_ANGLE:.0f}° from where the head faces."
        yield from _faults(session, "invalid gaze", rotation.length(angles) > LARGEST_EYE_ANGLE, cause)
    is_frozen = _unchanged(direction, 0) | _unchanged(angles, FROZEN_DEGREES)
    cause = "Gaze repeats exactly, in the world or in the head: the tracker holds its last value."
    yield from _faults(session, "frozen gaze", is_frozen, cause, FROZEN)


def _video(session: Session, decode: bool) -> Iterator[Fault]:
    if problem := session.attrs.get("video_problem"):
        yield Fault("video", int(session.has_video.argmin()), max(1, int((~session.has_video).sum())), problem)
    if "video_frame" not in session:
        return
    segment, frame, claimed = (session.values(name) for name in ("video_segment", "video_frame", "has_video"))
    is_negative = claimed & ((segment < 0) | (frame < 0))
    yield from _faults(session, "video", is_negative, "has_video is true, but the segment or frame is negative.")
    rows = np.flatnonzero(claimed & ~is_negative)
    place = segment[rows].astype(np.int64) * 2**31 + frame[rows]
    for cause, steps, seconds in [
        ("The video pointer runs backwards.", np.diff(place) < 0, 0.0),
        ("The video pointer stays on one frame.", np.diff(place) == 0, 2 * FROZEN),
    ]:
        mask = np.zeros(len(session), bool)
        mask[rows[1:][steps]] = True
        yield from _faults(session, "video", mask, cause, seconds)
    if any(files := session.attrs.get("videos", [])):
        yield from _faults(
            session, "video", claimed & ~is_negative & ~session.has_video, "The segment has no video file."
        )
        for number, file in enumerate(files):
            yield from _part(session, session.has_video & (segment == number), file) if file else ()
        yield from _lag(session, decode)


def _part(session: Session, own: np.ndarray, file: str) -> Iterator[Fault]:
    """Compare the rows of one segment with its file's frames."""
    from .video import Video

    if not (rows := np.flatnonzero(own)).size:
        return
    try:
        times = Video(file).times
    except InputError as error:
        yield Fault("video", int(rows[0]), int(rows[-1] - rows[0] + 1), str(error))
        return
    frame = session.values("video_frame")
    yield from _faults(
        session, "video", own & (frame >= len(times)), f"The pointer is past the {len(times)} frames of {file}."
    )
    if "video_lag" not in session or np.isnan(session.values("video_lag")[rows]).all():  # else the dots know better
        rows = rows[frame[rows] < len(times)]
        slip = np.zeros(len(session))
        slip[rows] = session.time[rows] - times[frame[rows]]
        slip[rows] -= np.median(slip[rows[:15]]) if rows.size else 0
        for start, stop in _runs(session, np.abs(slip) > 2 * LARGEST_LAG, 2 * FROZEN):
            cause = f"The rows' clock and that of {file} part by up to {np.abs(slip[start:stop]).max():.2f} s."
            yield Fault("drift", start, stop - start, cause)


def _lag(session: Session, decode: bool) -> Iterator[Fault]:
    from . import calibration
    from .video import frame_count

    if "video_lag" not in session:
        if not decode or not (session.has_video & ~session.bad).any():
            return
        dots = calibration.find_dots(session, max(QUICK_FRAMES, calibration.SPAN_DOTS * len(session.attrs["videos"])))
        lengths = [frame_count(file) if file else 0 for file in session.attrs["videos"]]
        for row in dots.unreadable:
            if session.values("video_frame")[row] < lengths[session.values("video_segment")[row]]:
                yield Fault("video", row, 1, "The frame is damaged. Only a sample of frames was decoded.")
        try:
            session = calibration.fit(session, dots, calibration.MAX_LAG)
        except calibration.MismatchError as error:
            yield Fault("drift", int(dots.rows[0]), int(dots.rows[-1] - dots.rows[0] + 1), str(error))
            return
        except InputError:
            return  # video without a dot can't be compared with gaze
    lags = session.values("video_lag")
    for start, stop in _runs(session, np.abs(lags) > LARGEST_LAG):
        worst = lags[start:stop][np.abs(lags[start:stop]).argmax()]
        side = "later" if worst > 0 else "earlier"
        cause = f"The dots show the gaze of up to {abs(worst):.2f} s {side}. Call synchronize()."
        yield Fault("drift", start, stop - start, cause)


def _annotations(session: Session) -> Iterator[Fault]:
    strays = [record["pose_idx"] for record in session.attrs.get("annotations", []) if record["time"] is None]
    if strays:
        cause = f"{len(strays)} annotations name rows that don't exist, such as pose_idx {strays[0]}."
        yield Fault("annotation", len(session) - 1, 1, cause)
