"""Reading a headset's raw log and video parts into a Session."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import clock, limits, tables
from ..attributes import SESSION_ATTRIBUTES, validate_attributes
from ..errors import InputError, reject_arguments, require_path
from ..gaze import stamps
from ..subjects import find_subject_columns, normalize_subject
from . import layout, parts, sync
from .columns import TIME_NAMES, Columns, find_columns, read_arrays, read_time
from .conventions import warn_of_misreading
from .core import Session

log = logging.getLogger("gazelab")

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
LOG_SUFFIXES = (*TEXT_SUFFIXES, ".parquet")
HEAD_BYTES = 2**16  # of a log, read when a directory is indexed
Paths = str | Path | Sequence[str | Path]


def read_session(
    path: str | Path,
    videos: Paths | None = None,
    *,
    columns: Columns | None = None,
    offset: float | Sequence[float] = 0.0,
    drift: float = 0.0,
    tolerance: float = sync.TOLERANCE,
    rate: float | None = None,
    view: str = "full",
    time_unit: str | None = None,
    quaternion: str = "wxyz",
    axes: str = "unity",
    gaze_frame: str = "world",
    **attrs: Any,
) -> Session:
    """Read a telemetry table, or a folder that holds one, and put it on its video's clock.

    An argument that would have no effect on this recording is an error.

    Parameters
    ----------
    path : str or Path
        The table, or a directory that holds one.
    videos : path or list of paths, optional
        A file, the parts in order, or their directory. By default the `video_*part*` files beside the table are used;
        ``videos=[]`` uses none.
    columns : mapping, optional
        Columns that aren't named as EgoViz's, as in ``{"time": "clock", "position": ["a", "b", "c"]}``.
    offset : float or list of float, default 0
        Seconds from the table's first row to the first frame. A list gives it for each part; the parts otherwise
        follow one another without a pause.
    drift : float, default 0
        A second of video lasts ``1 + drift`` seconds of the table.
    tolerance : float, default 0.1
        When rows are resampled, holes longer than this many seconds stay NaN.
    rate : float, optional
        Without video, resample to this rate in Hz. By default the table's own rows are kept.
    view : {"full", "left", "right"}, default "full"
        The part of side-by-side stereo video to show.
    time_unit : {"s", "ms", "us", "ns"}, optional
        Unit of a numeric time column. By default it follows from the column's name or values.
    quaternion : {"wxyz", "xyzw"}, default "wxyz"
        Order of the rotation columns.
    axes : {"unity", "openxr", "ros", "unreal"}, default "unity"
        Coordinate system of the table.
    gaze_frame : {"world", "head"}, default "world"
        The frame in which gaze was logged.
    **attrs
        Standard attributes, such as `name` and `subject`. Set any other with `assign_attrs`.

    Returns
    -------
    Session
        The recording. Its `subject` comes from a column such as subject or participant, if the table has one.
    """
    validate_attributes(read_session, attrs, SESSION_ATTRIBUTES)
    if not (tolerance >= 0 and abs(drift) < 0.5 and np.isfinite(offset).all() and (rate is None or rate > 0)):
        raise InputError(
            f"Can't use offset={offset}, drift={drift}, tolerance={tolerance}, rate={rate}. Give offset and tolerance "
            "in seconds, drift as a small share such as 1e-4, and a positive rate."
        )
    path = require_path(path).resolve()
    file = _find_log(path)
    named = [name for names in (columns or {}).values() for name in ([names] if isinstance(names, str) else names)]
    table = tables.read_table(file, expect=[*TIME_NAMES, *map(tables.column_name, named)])
    found = find_columns(table, columns or {})
    time, start = read_time(table, found["time"][0], time_unit)
    arrays = read_arrays(table, found, quaternion, axes, gaze_frame)
    files = _find_videos(file, videos)
    facts: dict[str, Any] = {"name": path.name if path.is_dir() else path.stem}
    facts |= _extract_attributes(
        table.drop(columns=find_subject_columns(table.columns)) if "subject" in attrs else table
    )

    timing = {"offset": offset if np.any(offset) else None, "drift": drift or None}
    given_tolerance = None if tolerance == sync.TOLERANCE else tolerance
    if not files:
        reject_arguments(f"{file} has no video", **timing, view=None if view == "full" else view)
    if "video_frame" in arrays:
        reject_arguments(f"{file} already pairs its rows with frames", **timing, rate=rate, tolerance=given_tolerance)
        time, arrays = _own_rows(time, arrays)
        facts |= parts.attributes(files, arrays) if files else {}
    elif files or rate:
        if files and rate:
            raise InputError(f"{file} has video, whose frames set the clock. Leave out rate, or pass videos=[].")
        time, arrays, video_facts = _on_new_clock(file, time, arrays, files, offset, drift, tolerance, rate)
        facts |= video_facts
    else:
        reject_arguments(f"without video or rate=, {file} is not resampled", tolerance=given_tolerance)
        time, arrays = _own_rows(time, arrays)
    arrays = sync.velocities(time, arrays["position"], arrays["rotation"]) | arrays
    session = Session(layout.dataset(time - time[0], arrays, facts | {"start": start + float(time[0])} | attrs))
    return warn_of_misreading(session, str(file)).with_view(view)


def read_log_attributes(path: Path) -> dict[str, Any]:
    """Return the attributes that the first rows of a log state, or raise if the file is not a telemetry table."""
    if path.suffix.lower() in TEXT_SUFFIXES and path.stat().st_size > HEAD_BYTES:
        with path.open("rb") as file:
            content = b"".join(file.read(HEAD_BYTES).splitlines(keepends=True)[:-1])
    else:
        content = tables.read_bytes(path)
    table = tables.parse_table(content, str(path), TIME_NAMES).to_frame()
    find_columns(table, {})
    return _extract_attributes(table)


def _extract_attributes(table: pd.DataFrame) -> dict[str, Any]:
    attrs: dict[str, Any] = {"simulated": True} if "simulated" in table and table["simulated"].eq(True).any() else {}
    for column in find_subject_columns(table.columns):
        subjects = table[column].dropna().unique().tolist()
        if len(set(map(normalize_subject, subjects))) > 1:
            raise InputError(
                f"{table.attrs['source']} holds several people: {column} has {subjects[:12]}. Save a table for each."
            )
        if subjects:
            return attrs | {"subject": subjects[0]}
    return attrs


def _find_log(path: Path) -> Path:
    if not path.is_dir():
        return path
    files = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in LOG_SUFFIXES)
    files = [file for file in files if file.suffix.lower() != ".txt"] or files
    if len(files) != 1:
        raise InputError(
            f"{path} holds {len(files)} tables {[file.name for file in files[:5]]}. Give the log's own path."
        )
    return files[0]


def _find_videos(table: Path, videos: Paths | None) -> list[Path]:
    if videos is None:
        folder = table.parent.parent if table.parent.name == "processed" else table.parent
        files = [file for file in parts.video_files(folder) if file.match("video_*part*")]
        if (
            files
            and folder == table.parent
            and sum(not other.name.startswith(".") for other in folder.glob(f"*{table.suffix}")) > 1
        ):
            raise InputError(
                f"The videos in {folder} could belong to several tables. Name them with videos=, or pass videos=[]."
            )
        return files
    if not isinstance(videos, str | Path):
        return [Path(file).expanduser().resolve() for file in videos]
    path = require_path(videos).resolve()
    if path.is_dir() and not parts.video_files(path):
        raise InputError(f"There are no videos in {path}. Give the folder of the MP4 parts, or videos=[].")
    return parts.video_files(path) if path.is_dir() else [path]


def _own_rows(time: np.ndarray, arrays: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Every row that has a time, but a row that was written twice only once."""
    cells = np.column_stack([time, *(values.reshape(len(time), -1) for values in arrays.values())])
    is_copy = np.append(False, ((cells[1:] == cells[:-1]) | (np.isnan(cells[1:]) & np.isnan(cells[:-1]))).all(axis=1))
    keep = np.isfinite(time) & ~is_copy
    return time[keep], {name: values[keep] for name, values in arrays.items()}


def _on_new_clock(
    file: Path,
    time: np.ndarray,
    arrays: dict[str, np.ndarray],
    files: list[Path],
    offset: float | Sequence[float],
    drift: float,
    tolerance: float,
    rate: float | None,
) -> tuple[np.ndarray, dict[str, np.ndarray], dict[str, Any]]:
    frames, problem = _frame_times(files, offset, drift)
    facts: dict[str, Any] = (
        {"videos": [str(part) if len(times) else None for part, times in zip(files, frames, strict=True)]}
        if files
        else {}
    )
    if problem:
        log.warning("%s", problem)
        facts["video_problem"] = problem
    shown = np.concatenate([np.empty(0), *frames])
    if not shown.size and not rate:
        return *_own_rows(time, arrays), facts
    ordered, rows, repairs = stamps.repair(time, np.column_stack([arrays["position"], arrays["rotation"]]))
    if repairs.get("clock_jumps") and files:
        raise InputError(
            f"The clock of {file} is set back at data row {np.nanargmin(np.diff(time)) + 2}, so later rows can't be "
            "paired with frames. Split the table there, or read it with videos=[]."
        )
    if shown.size and (shown[0] > ordered[-1] or shown[-1] < ordered[0]):
        raise InputError(
            f"With offset={offset}, no frame falls within the {ordered[-1]:g} s of {file}. "
            "Give the offset in seconds after the table's first row."
        )
    hertz = rate or float(np.nan_to_num(clock.rate(shown), nan=30))
    limits.require_samples((ordered[-1] - ordered[0]) * hertz, f"{file}, at {hertz:g} Hz,")
    limits.require_bytes((ordered[-1] - ordered[0]) * hertz * 1000, f"{file}, at {hertz:g} Hz,")
    wanted, pointers = _fill_clock(frames, ordered[0], ordered[-1], 1 / hertz)
    resampled = sync.resample(ordered, {name: values[rows] for name, values in arrays.items()}, wanted, tolerance)
    return wanted, resampled | (pointers if files else {}), facts


def _frame_times(files: list[Path], offset: float | Sequence[float], drift: float) -> tuple[list[np.ndarray], str]:
    """Each part's frames on the table's clock, and why any part has none."""
    from .video import Video

    starts = np.atleast_1d(offset).astype(float)
    if len(starts) not in (1, len(files)):
        raise InputError(f"offset has {len(starts)} numbers for {len(files)} video parts. Give one, or one for each.")
    is_chained = not np.ndim(offset) or len(starts) < len(files)
    numbers = [parts.part_number(file) for file in files]
    frames, problem, following = [np.empty(0)] * len(files), "", starts[0]
    for k, (file, number) in enumerate(zip(files, numbers, strict=True)):
        try:
            expected = (numbers[k - 1] or 0) + 1 if k else 1
            if is_chained and number is not None and number > expected:
                raise InputError(f"Part {expected}, before {file}, is absent.")
            times = Video(file).times * (1 + drift)
        except InputError as error:
            problem = str(error)
            if is_chained:
                return frames, problem + " The parts from there on are not used; give offset= a start for each part."
            continue
        frames[k] = times + (following if is_chained else starts[k])
        following = frames[k][-1] + np.nan_to_num(1 / clock.rate(times), nan=1 / 30)
    if (np.diff(np.concatenate([np.empty(0), *frames])) < 0).any():
        raise InputError(f"With offset={offset}, the video parts overlap. Give each part's start in the parts' order.")
    return frames, problem


def _fill_clock(
    frames: list[np.ndarray], first: float, last: float, step: float
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The frames' times, with regular rows before, between and after the parts so that no telemetry is lost."""
    filmed = [(segment, times) for segment, times in enumerate(frames) if len(times)]
    if filmed:
        first = filmed[0][1][0] - step * max(0, np.floor((filmed[0][1][0] - first + clock.TOLERANCE) / step))
    pieces = []
    for segment, times in [*filmed, (-1, np.empty(0))]:
        if len(times):
            # Spread evenly, so that the row next to a part is not squeezed against it.
            between = np.linspace(first, times[0], max(0, round((times[0] - first) / step)), endpoint=False)
        else:
            between = np.arange(first, last + clock.TOLERANCE, step)
        pieces.append(np.column_stack([between, np.full((len(between), 2), -1)]))
        pieces.append(np.column_stack([times, np.full(len(times), segment), np.arange(len(times))]))
        first = times[-1] + step if len(times) else first
    time, segments, numbers = np.concatenate(pieces).T
    return time, layout.pointers({"video_segment": segments, "video_frame": numbers})
