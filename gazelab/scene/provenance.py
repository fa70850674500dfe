"""Recognising the recording that a stored result belongs to, since session names need not be unique."""

import hashlib
from typing import Any

import pandas as pd

from ..session.core import Session

FRAME_COLUMNS = ["timestamp", "sample_checksum", "video_frame"]


def compute_session_checksum(session: Session) -> str:
    """Return a checksum of a session's times and head positions."""
    return hashlib.sha256(session.time.tobytes() + session.values("position").tobytes()).hexdigest()[:20]


def get_frame_provenance(annotations: pd.DataFrame) -> list[dict[str, Any]]:
    """Return, for each row, those of the values that identify its frame which the table has."""
    rows = annotations.reindex(columns=FRAME_COLUMNS).round({"timestamp": 3}).to_dict("records")
    return [{str(column): value for column, value in row.items() if pd.notna(value)} for row in rows]
