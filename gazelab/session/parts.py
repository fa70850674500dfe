"""Which video file holds which segment of a session."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
MOST_SEGMENTS = 10_000


def natural(path: Path) -> list[str | int]:
    """A sort key that puts part2 before part10."""
    return [int(piece) if k % 2 else piece for k, piece in enumerate(re.split(r"(\d+)", path.name))]


def part_number(path: Path) -> int | None:
    match = re.search(r"part[_ -]?(\d+)", path.stem, re.IGNORECASE)
    return int(match[1]) if match else None


def video_files(folder: Path) -> list[Path]:
    """The videos in a folder, in natural order. Where some are numbered parts, only those."""
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in SUFFIXES]
    return sorted([file for file in files if part_number(file) is not None] or files, key=natural)


def attributes(files: list[Path], pointers: dict[str, np.ndarray]) -> dict[str, Any]:
    """A Session's attribute `videos`, or `video_problem` with the reason why the files can't be used."""
    segment, frame = pointers["video_segment"], pointers["video_frame"]
    used = pointers["has_video"] & (segment >= 0) & (segment < MOST_SEGMENTS) & (frame >= 0)
    if not used.any():
        return {}
    try:
        return {"videos": [file and str(file) for file in match_parts(files, segment[used], frame[used])]}
    except InputError as error:
        return {"videos": [], "video_problem": str(error)}


def match_parts(files: list[Path], segment: np.ndarray, frame: np.ndarray) -> list[Path | None]:
    """The file of each segment that the pointers use, None where it is absent.

    The release's viewer sorts names as text and never reads their numbers, so `part10` or an absent file shifts its
    segments. Where the names allow several readings, the files' lengths decide; if they can't, that is an error.
    """
    count = int(segment.max()) + 1
    numbers = [part_number(file) for file in files]
    by_number = dict(zip(numbers, files, strict=True))
    numbered = None not in by_number and len(by_number) == len(files)
    readings: list[tuple[Path | None, ...]] = []
    if len(files) >= count:
        readings += [tuple(files[:count]), tuple(sorted(files, key=lambda file: file.name)[:count])]
    if numbered:
        first_numbers = [0] if 0 in by_number else [1] if count in by_number else [0, 1]
        shifted = [tuple(by_number.get(first + k) for k in range(count)) for first in first_numbers]
        is_whole = all(shifted[-1])
        readings = readings + shifted[-1:] if is_whole else shifted + readings
    readings = [reading for reading in dict.fromkeys(readings) if any(reading)]
    if len(readings) > 1:
        readings = _best_fitting(readings, files, segment, frame)
    if len(readings) != 1:
        raise InputError(
            f"Can't tell which of the {len(files)} videos in {files[0].parent} holds which of the {count} segments. "
            "Add any absent part, and number the parts from 0 with equally many digits: part00, part01, ..."
        )
    return list(readings[0])


def _best_fitting(
    readings: list[tuple[Path | None, ...]], files: list[Path], segment: np.ndarray, frame: np.ndarray
) -> list[tuple[Path | None, ...]]:
    """The readings in which every pointer has a frame and, if that leaves several, most files end with their rows."""
    from .video import frame_count

    needed = np.zeros(len(readings[0]), int)
    np.maximum.at(needed, segment, frame + 1)
    lengths = {file: frame_count(file) for file in files}
    scores = {}
    for reading in readings:
        spare = np.array(
            [lengths[file] - need for file, need in zip(reading, needed, strict=True) if file and lengths[file]]
        )
        if (spare >= 0).all():
            scores[reading] = np.count_nonzero(spare <= 2)
    return [reading for reading, score in scores.items() if score == max(scores.values())]
