"""From a session's rows to pictures, across its video parts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, require_choice

if TYPE_CHECKING:
    from .core import Session

VIEWS = ("full", "left", "right")


def pointed(session: Session) -> np.ndarray:
    """For each row, whether it points into a video file that the session knows."""
    files = session.attrs.get("videos", [])
    if not any(files) or "video_frame" not in session:
        return np.zeros(len(session), bool)
    segment = session.values("video_segment")
    known = [number for number, file in enumerate(files) if file]
    return session.values("has_video") & np.isin(segment, known) & (session.values("video_frame") >= 0)


def locate(session: Session, row: int) -> tuple[str, int]:
    """A row's file and frame number."""
    if not isinstance(row, Integral) or not -len(session) <= row < len(session):
        raise InputError(
            f"{session.name} has no row {row!r}. Give 0 to {len(session) - 1}; session.row(seconds) finds a time's row."
        )
    if "video_frame" not in session:
        raise InputError(f"{session.name} was recorded without video: it has no video/frame array.")
    if not (files := session.attrs.get("videos")):
        advice = "Give their folder: open_egotraj(path, videos=...)."
        raise InputError(f"{session.name} has no video files. {session.attrs.get('video_problem') or advice}")
    if not session.values("has_video")[row]:
        raise InputError(f"Row {row} of {session.name} has no frame. Choose a row where session.has_video is true.")
    segment = int(session.values("video_segment")[row])
    if not (0 <= segment < len(files) and files[segment]):
        raise InputError(
            f"Row {row} of {session.name} is in video segment {segment}, which has no file. Add that part."
        )
    return files[segment], int(session.values("video_frame")[row])


def frame(session: Session, row: int) -> np.ndarray:
    from .video import shared_video

    path, number = locate(session, row)
    return _view(session, shared_video(path).frame(number))


def frames(session: Session, rows: Iterable[int]) -> Iterator[np.ndarray]:
    from .video import Video

    # A decoder of its own, so that a viewer's requests don't make it seek.
    for path, places in groupby((locate(session, row) for row in rows), key=lambda place: place[0]):
        with Video(path) as video:
            yield from (_view(session, video.frame(number)) for _, number in places)


def _view(session: Session, picture: np.ndarray) -> np.ndarray:
    view, half = require_choice("view", session.attrs.get("view", "full"), VIEWS), picture.shape[1] // 2
    return picture if view == "full" else (picture[:, :half] if view == "left" else picture[:, -half:]).copy()
