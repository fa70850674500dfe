"""Events as BIDS `_physioevents.tsv.gz` files with their sidecars."""

import gzip
import json
import re
from collections.abc import Hashable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...tables.export import escape_formulas, marked
from ...writing import validate_output_path, write_atomically
from ..readers import bids
from ..readers.samples import TICKS_A_SECOND

FILE_NAME = re.compile(
    r"(?P<run>.+?)(?P<recording>_recording-[^_.]+)?(_(?P<suffix>events|physio|physioevents))?\.tsv(\.gz)?"
)
DESCRIPTIONS: dict[str, dict[str, Any]] = {
    "duration": {"Description": "Duration of the event", "Units": "s"},
    "trial_type": {"Description": "Kind of eye movement; pso is a post-saccadic oscillation"},
    "amplitude": {"Description": "Distance from the first to the last position", "Units": "deg"},
    "peak_velocity": {"Description": "Highest speed", "Units": "deg/s"},
    "dispersion": {"Description": "Spread of the positions", "Units": "deg"},
    "x": {"Description": "Position, rightwards from the centre", "Units": "deg"},
    "y": {"Description": "Position, upwards from the centre", "Units": "deg"},
    "eye": {"Description": "The eye in which the event was found"},
    "simulated": {"Description": "The recording came from a simulator"},
    "synthetic": {"Description": "The recording came from a generative model"},
}


def export_bids_events(
    events: pd.DataFrame, path: str | Path, *, start: float | None = None, overwrite: bool = False
) -> list[Path]:
    """Write eye-movement events as BIDS 1.11 does: a `_physioevents.tsv.gz` and a JSON sidecar for each eye.

    Parameters
    ----------
    events : pandas.DataFrame
        The result of ``gaze.events()``.
    path : str or Path
        The `_physioevents.tsv.gz` to write, or another file of the run, such as its `_physio.tsv.gz` or `_events.tsv`,
        beside which to write. That other file is not changed.
    start : float, optional
        Time of the recording's first sample within the run, in seconds. By default the `StartTime` of the run's
        `_physio.tsv.gz`, or 0 without that file.
    overwrite : bool, default False
        Whether to replace existing files. Further keys of an existing sidecar are kept.

    Returns
    -------
    list of Path
        The `_physioevents.tsv.gz` files. Their onsets are on the clock of the `timestamp` column of the run's
        `_physio.tsv.gz`, or in seconds within the run without that file.
    """
    path = Path(path).expanduser()
    if not (isinstance(events, pd.DataFrame) and {"onset", "duration"} <= set(events.columns)):
        raise InputError("events must be a DataFrame with the columns onset and duration. Pass gaze.events().")
    if not (name := FILE_NAME.fullmatch(path.name)):
        raise InputError(f"path must end in .tsv or .tsv.gz, as sub-01_task-a_physioevents.tsv.gz does; got {path}.")
    physio_files = bids.find_eye_files(path.parent, name["run"])
    table = marked(events, events.attrs).rename(columns={"label": "trial_type"}).sort_values("onset", kind="stable")
    table = table[["onset", "duration", *table.columns.drop(["onset", "duration"])]]
    table["onset"], time_unit = _convert_onsets(table["onset"], start, physio_files)
    tables: dict[Any, pd.DataFrame] = {events.attrs.get("eye"): table}
    if "eye" in table and len(table):
        tables = dict(list(table.groupby("eye")))

    contents: dict[Path, bytes] = {}
    for eye, rows in tables.items():
        stem = f"{name['run']}{_choose_recording_entity(name, eye, len(tables), physio_files)}_physioevents"
        sidecar_path = validate_output_path(path.with_name(f"{stem}.json"), overwrite=overwrite)
        text = escape_formulas(rows.round(6)).to_csv(
            sep="\t", na_rep="n/a", lineterminator="\n", header=False, index=False
        )
        contents[path.with_name(f"{stem}.tsv.gz")] = gzip.compress(text.encode(), mtime=0)
        contents[sidecar_path] = _format_sidecar(sidecar_path, list(rows.columns), time_unit).encode()
    with ExitStack() as stack:  # no file is moved to its target until all are written
        for target, content in contents.items():
            stack.enter_context(write_atomically(target, overwrite=overwrite)).write_bytes(content)
    return [target for target in contents if target.suffix == ".gz"]


def _convert_onsets(onsets: pd.Series, start: float | None, physio_files: dict[str, Path]) -> tuple[pd.Series, str]:
    """Return the onsets on the clock of the run's `timestamp` column, and the unit of that clock."""
    if not physio_files:
        return onsets + (start or 0), "s"
    samples, _ = bids.read_bids(next(iter(physio_files.values())), None, None, "deg")
    shift = 0 if start is None else start - samples.attrs.get("start_in_run", 0)
    return np.nanmin(samples.time) + (onsets + shift) * TICKS_A_SECOND[samples.time_unit], samples.time_unit


def _choose_recording_entity(name: re.Match[str], eye: Hashable, eye_count: int, physio_files: dict[str, Path]) -> str:
    """Return the `_recording-<label>` part of the file name for one eye's events."""
    if eye_count == 1 and (name["suffix"] == "physioevents" or (name["recording"] and eye not in physio_files)):
        return name["recording"] or ""
    if eye in physio_files or (eye_count == 1 and len(physio_files) == 1):
        physio_file = physio_files.get(str(eye)) or next(iter(physio_files.values()))
        return bids.PHYSIO.sub(r"\2", physio_file.name)
    if physio_files:
        raise InputError(
            f"Cannot match the events of eye {eye!r} to the run {name['run']}, whose eyes are {list(physio_files)}. "
            "Pass the events of one eye, and the path of that eye's _physio.tsv.gz."
        )
    return "_recording-eye2" if eye_count > 1 and eye == "right" else "_recording-eye1"


def _format_sidecar(path: Path, columns: list[str], time_unit: str) -> str:
    fields = {
        "Description": "Eye-movement events detected by gazelab",
        "Columns": columns,
        "OnsetSource": bids.COLUMNS["time"],
        "onset": {"Description": "Start of the event", "Units": time_unit},
    }
    fields |= {column: DESCRIPTIONS[column] for column in columns if column in DESCRIPTIONS}
    existing_fields = bids.read_json_object(path) if path.exists() else {}
    return json.dumps(existing_fields | fields, indent=2) + "\n"
