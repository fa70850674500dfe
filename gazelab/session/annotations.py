"""Scene annotations: records that each describe one row of a session."""

from __future__ import annotations

import json
import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import clock
from ..errors import InputError, require_path

if TYPE_CHECKING:
    from .core import Session

Record = Mapping[str, Any]
Records = list[dict[str, Any]]

COLUMNS = ["pose_idx", "time", "annotation"]
TIMESTAMP_TOLERANCE = 1e-5  # seconds; Unix time in float64 is coarser than clock.TOLERANCE after a few sums
FRAME_TOLERANCE = 0.1  # seconds between a video frame's timestamp and its row's
DAY = 86_400.0  # seconds


def read_annotations(path: str | Path) -> dict[str, Records]:
    """The records of each session, from the release's JSON list, one session's sidecar file, or a folder of those."""
    path = require_path(path)
    by_session = defaultdict(list)
    for file in sorted(path.glob("[!.]*.json")) if path.is_dir() else [path]:
        try:
            records = json.loads(file.read_text("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not valid JSON ({error}). Download or export it again.") from None
        if not isinstance(records, list):
            raise InputError(f"{file} must hold a JSON list of records with session, pose_idx and annotation.")
        for number, record in enumerate(records):
            row = _get_number(record, "pose_idx") if isinstance(record, dict) else None
            if row is None or not row.is_integer():
                raise InputError(f"Record {number} of {file} has no whole-number pose_idx. Give it its sample's row.")
            by_session[str(record.get("session", file.stem))].append(record | {"pose_idx": int(row)})
    return dict(by_session)


def attach_records(annotations: pd.DataFrame | Records, session: Session) -> Records:
    """Return the annotations that describe `session`, anchored to its rows.

    Records of other sessions, and of times that were cut from this one, are left out. It is an error if none remains.
    """
    records = annotations.to_dict("records") if isinstance(annotations, pd.DataFrame) else list(annotations)
    if not records:
        return []
    # A renamed session still holds records with its former name.
    names = {None, session.name, *map(_get_session_name, session.attrs.get("annotations", []))}
    own_records = [record for record in records if _get_session_name(record) in names]
    if not own_records:
        raise InputError(
            f"The annotations describe session {_get_session_name(records[0])!r}, got session {session.name!r}. "
            "Pass the annotated session, or correct the column 'session' if it was renamed."
        )
    anchored = match_records(own_records, session)
    for record, result in zip(own_records, anchored, strict=True):
        if result["time"] is None and all(_get_number(record, key) is None for key in ("time", "timestamp")):
            raise InputError(
                f"Each annotation of {session.name} needs a pose_idx from 0 to {len(session) - 1}, "
                f"got {record.get('pose_idx')!r}."
            )
    if not (present := [record for record in anchored if record["time"] is not None]):
        raise InputError(
            f"Session {session.name!r} has no sample at the time of any annotation. It runs from "
            f"{session.time.min():g} to {session.time.max():g} s. Pass the annotated session."
        )
    return present


def match_records(records: Records, session: Session) -> Records:
    """Anchor each record to the row that it describes. Its `time` is None if `session` has no such row."""
    attached = {_get_identity(record) for record in session.attrs.get("annotations", [])}
    matched = []
    for record in records:
        row = _find_row(record, session)
        if _get_identity(record) not in attached:
            _validate_recording(record, session, row)
        if row is None:
            matched.append(record | {"time": None})
        else:
            row = _find_frame_row(record, session, row)
            matched.append(_move_record(record, session, row))
    return matched


def move_records(records: Records, rows: Iterable[int], session: Session) -> Records:
    """Anchor the records to these rows of `session`, for an operation that resamples or shifts it."""
    return [_move_record(record, session, int(row)) for record, row in zip(records, rows, strict=True)]


def find_annotated_row(annotation: pd.Series, session: Session) -> int:
    """Return the row of `session` that one annotation describes, or raise if it belongs elsewhere."""
    return attach_records([annotation.to_dict()], session)[0]["pose_idx"]


def compute_sample_checksum(session: Session, row: int) -> str:
    """Return a checksum of the head position in millimetres, which tells apart recordings with one name and clock."""
    position = " ".join(f"{value:z.3f}" for value in session.values("position")[row].tolist())
    return f"{zlib.crc32(position.encode()):08x}"


def _get_number(record: Record, key: str) -> float | None:
    """Return a finite number, which JSON writers may have quoted, or None."""
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        if not isinstance(record[key], bool) and math.isfinite(number := float(record[key])):
            return number
    return None


def _get_text(record: Record, key: str) -> str | None:
    return None if pd.isna(record.get(key)) else str(record[key])


def _get_session_name(record: Record) -> str | None:
    return _get_text(record, "session")


def _get_identity(record: Record) -> tuple[object, ...]:
    return _get_session_name(record), _get_number(record, "timestamp"), _get_text(record, "sample_checksum")


def _find_row(record: Record, session: Session) -> int | None:
    """Find a record's row by `time`, else `timestamp`, else `pose_idx`, since only row indices shift after a cut."""
    index = _get_number(record, "pose_idx")
    row = int(index) if index is not None and index.is_integer() and 0 <= index < len(session) else None
    seconds = _get_number(record, "time")
    timestamp = _get_number(record, "timestamp")
    if seconds is not None:
        target = seconds
    elif timestamp is not None:
        target = timestamp - session.attrs.get("start", 0.0)
    else:
        return row
    for candidate in (row, None):  # pose_idx first: it saves the search, and it decides between repeated times
        nearest = session.row(target) if candidate is None else candidate
        if abs(session.time[nearest] - target) <= TIMESTAMP_TOLERANCE:
            return nearest
    if seconds is None:  # another tool's timestamp may be the frame's, or on another clock or in another unit
        is_near_row = row is not None and abs(session.time[row] - target) < FRAME_TOLERANCE
        if is_near_row or abs(target) > DAY:
            return row
    is_between_samples = session.time.min() < target < session.time.max()
    return nearest if is_between_samples and abs(session.time[nearest] - target) * session.rate < 1 else None


def _find_frame_row(record: Record, session: Session, row: int) -> int:
    """Follow the annotated video frame, if synchronization has given it to another row than `row`."""
    pointer = {key: _get_number(record, key) for key in ("video_segment", "video_frame")}
    if None in pointer.values() or "video_frame" not in session:
        return row
    if all(session.values(key)[row] == value for key, value in pointer.items()):
        return row
    rows = np.flatnonzero(np.all([session.values(key) == value for key, value in pointer.items()], axis=0))
    return int(rows[np.abs(rows - row).argmin()]) if rows.size else row


def _validate_recording(record: Record, session: Session, row: int | None) -> None:
    """Raise if the record's clock or checksum shows that it describes another recording with the same name."""
    seconds = _get_number(record, "time")
    if seconds is None:
        return
    prefix = f"The annotation at {seconds:g} s describes another recording named {_get_session_name(record)!r}"
    start = session.attrs.get("start", 0.0)
    timestamp = _get_number(record, "timestamp")
    if timestamp is not None and abs(timestamp - seconds - start) > 1:  # another tool may have rounded it
        raise InputError(
            f"{prefix}: its timestamp implies start={timestamp - seconds:.3f}, expected start={start:.3f}. "
            "Pass the annotated session."
        )
    checksum = _get_text(record, "sample_checksum")
    is_same_time = row is not None and abs(session.time[row] - seconds) <= clock.TOLERANCE
    if checksum and row is not None and is_same_time and checksum != compute_sample_checksum(session, row):
        raise InputError(
            f"{prefix}: the head position at that time differs. Pass the annotated session or, if you changed its "
            "positions, drop the column 'sample_checksum'."
        )


def _move_record(record: Record, session: Session, row: int) -> dict[str, Any]:
    """Anchor a record to `row`, and keep its provenance consistent with the new time."""
    seconds = float(session.time[row])
    moved = {**record, "pose_idx": row, "time": seconds}
    former_seconds = _get_number(record, "time")
    if former_seconds is not None and former_seconds != seconds:
        if (timestamp := _get_number(record, "timestamp")) is not None:
            moved["timestamp"] = timestamp + (seconds - former_seconds)
        if "sample_checksum" in record:
            moved["sample_checksum"] = compute_sample_checksum(session, row)
    return moved


def locate(records: Records, time: np.ndarray) -> Records:
    """The records whose samples are present, in order, with their present rows."""
    times = time.tolist()
    rows = dict(zip(times, range(len(times)), strict=True)) if records else {}
    found = [
        record
        if (row := record["pose_idx"]) < len(times) and times[row] == record["time"]
        else record | {"pose_idx": rows[record["time"]]}
        for record in records
        if record["time"] in rows
    ]
    return sorted(found, key=lambda record: record["pose_idx"])


def table(records: Records) -> pd.DataFrame:
    keys = dict.fromkeys([*COLUMNS, *(key for record in records for key in record)])
    return pd.DataFrame(records, columns=list(keys)).astype({"pose_idx": int, "time": float})
