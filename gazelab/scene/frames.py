"""Choosing a session's frames, naming them, and saying where the walker looked and how they moved."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from .. import clock
from ..errors import InputError, require_whole
from ..session import footage
from ..session.core import Session
from ..session.dot import find_dot
from .arguments import require_seconds
from .journal import digest

DOT_RADIUS = 0.016  # of the picture's height, as in EgoTraj
STANDING, TURNING, CHANGING = 0.25, 12.0, 0.25  # m/s, degrees a second, and m/s gained or lost in a second
UNKNOWN_MOTION = "Ego's motion is unknown."


def sampled_rows(session: Session, every: float) -> np.ndarray:
    """The first row with a frame in each period of `every` seconds."""
    rows = _find_video_rows(session)
    periods = np.floor((session.time[rows] + clock.TOLERANCE) / require_seconds("every", every))
    return rows[np.unique(periods, return_index=True)[1]]


def select_nested_rows(session: Session, frame_count: int) -> np.ndarray:
    """Return `frame_count` rows with a frame, spread over the session, that include those of every smaller count."""
    rows = _find_video_rows(session)
    rows = rows[np.argsort(session.time[rows], kind="stable")]
    fractions = np.zeros(1)  # the van der Corput sequence: 0, 1/2, 1/4, 3/4, 1/8, ...
    while len(fractions) < len(session):
        fractions = np.concatenate([fractions, fractions + 0.5 / len(fractions)])
    indices = np.searchsorted(session.time[rows] + clock.TOLERANCE, session.time[0] + fractions * session.duration)
    ranked_rows = pd.unique(np.concatenate([rows[indices[indices < len(rows)]], rows]))
    return np.sort(ranked_rows[: require_whole("frame_count", frame_count)])


def _find_video_rows(session: Session) -> np.ndarray:
    rows = np.flatnonzero(session.has_video)
    if not rows.size:
        footage.locate(session, 0)  # usually says why there is none
        raise InputError(f"No row of {session.name} points at a frame. session.check() lists the faults.")
    return rows


def frame_names(session: Session, rows: Sequence[int] | np.ndarray) -> list[str]:
    """For each row, a name that changes with its picture, and stays when the files are moved or copied."""
    places = [footage.locate(session, row) for row in rows]
    files = {path: _file_name(Path(path)) for path in {path for path, _ in places}}
    return [digest(files[path], number, session.attrs.get("view", "full")) for path, number in places]


def _file_name(path: Path) -> str:
    # A video's ends hold its table of frame sizes, which tells it from any other without reading it all.
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        head = file.read(2**18)
        file.seek(max(0, path.stat().st_size - 2**18))
        return hashlib.sha256(head + file.read()).hexdigest()


def pictures(session: Session, rows: Sequence[int]) -> Iterator[np.ndarray | InputError]:
    """Each row's picture, or the error that it gave: a damaged frame doesn't end a long job."""
    done = 0
    while done < len(rows):
        try:
            for picture in session.frames(rows[done:]):
                done += 1
                yield picture
        except InputError as error:
            done += 1
            yield error


def read_picture(path: str | Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            return np.array(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} can't be read as a picture ({error}). Give a JPEG or PNG file.") from None


def gaze_pixel(session: Session, row: int) -> tuple[float, float] | None:
    """Where the calibration puts a row's gaze."""
    u, v = session.values("gaze_pixel")[row] if "gaze_pixel" in session else (np.nan, np.nan)
    return (round(float(u), 1), round(float(v), 1)) if np.isfinite(u + v) else None


def with_marker(picture: np.ndarray, gaze: tuple[float, float] | None) -> tuple[np.ndarray, dict[str, float] | None]:
    """The picture with a red dot, and the dot's pixel. One is drawn at `gaze` unless the picture has its own."""
    height, width = picture.shape[:2]
    if dot := find_dot(picture):
        return picture, {"u": round(dot.u, 1), "v": round(dot.v, 1)}
    if gaze is None or not (0 <= gaze[0] < width and 0 <= gaze[1] < height):
        return picture, None
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).circle(gaze, max(3, DOT_RADIUS * height), fill=(255, 0, 0))
    return np.array(image), {"u": gaze[0], "v": gaze[1]}


def marked_frame(session: Session, row: int) -> np.ndarray:
    """A row's picture as the model sees it."""
    return with_marker(session.frame(row), gaze_pixel(session, row))[0]


def motions(session: Session, rows: Sequence[int] | np.ndarray) -> list[str]:
    """A sentence for each row on the two seconds before it, which never reach across a jump or a gap."""
    time, ground = session.time, session.values("position")[:, ::2]
    first = np.arange(len(session))
    for start, stop in session.stretches():
        first[start:stop] = start
    sentences = []
    for row in rows:
        # A second is about one stride, so the sway of the head cancels.
        earlier, before = first[row] + np.searchsorted(
            time[first[row] : row], time[row] - clock.TOLERANCE - np.array([2, 1])
        )
        if time[row] - time[before] < 0.4:
            sentences.append(UNKNOWN_MOTION)
            continue
        now = (ground[row] - ground[before]) / (time[row] - time[before])
        then = (ground[before] - ground[earlier]) / span if (span := time[before] - time[earlier]) >= 0.4 else now
        sentences.append(_sentence(complex(*now[::-1]), complex(*then[::-1]), (time[row] - time[earlier]) / 2))
    return sentences


def _sentence(now: complex, then: complex, apart: float) -> str:
    """From two velocities (z + ix, so that angles grow to the right) that are `apart` seconds apart."""
    if abs(now) < STANDING:
        return "Ego stands still." if abs(then) < STANDING else "Ego has just stopped."
    turn = np.degrees(np.angle(now / then)) / apart if abs(then) >= STANDING else 0.0
    change = (abs(now) - abs(then)) / apart
    pace = "" if abs(change) < CHANGING else ", speeding up" if change > 0 else ", slowing down"
    if abs(turn) < TURNING:
        return f"Ego walks straight at {abs(now):.1f} m/s{pace}."
    side = "right" if turn > 0 else "left"
    return f"Ego walks at {abs(now):.1f} m/s and turns {side} at {abs(turn):.0f} degrees a second{pace}."
