"""One call that reads a gaze file of any supported format."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, reject_arguments, require_path
from ...subjects import SUBJECT_COLUMNS
from ...tables import Table, column_name, parse_table, read_bytes
from ..core import Gaze
from ..screen import Screen
from . import bids, eyelink
from .known import FORMATS
from .mapped import ROLES, is_set, read_mapped, roles_by_name, validate_roles
from .samples import Samples, to_gaze

GAZEBASE_NAME = re.compile(r"S_([1-9])(\d{3})_S(\d)_(?:\d_)?([A-Z]{2}[A-Z\d])", re.IGNORECASE)
# Where one of these has several values, the file holds several recordings.
RECORDING_COLUMNS = (*SUBJECT_COLUMNS, "recording_name")
OTHER_FILES = {
    b"SR_RESEARCH": "is an EyeLink EDF file. Convert it with SR Research's edf2asc, and read the .asc file",
    b"PK\x03\x04": "is a zip archive or a workbook. Use gazelab.open_gazebase, or save the sheet as 'CSV UTF-8'",
    b"\x89HDF": "is an HDF5 file. Use gazelab.load if gazelab saved it, or gazelab.open_egotraj",
}


def read_gaze(
    path: str | Path,
    *,
    screen: Screen | None = None,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    unit: str | None = None,
    rate: float | None = None,
    where: Mapping[str, Any] | None = None,
) -> Gaze:
    """Read GazeBase, GazeBaseVR, EyeLink ASC, BIDS, Tobii Pro Lab or Pupil Labs files, or any table of samples.

    An argument that the file's format has no use for is an error.

    Parameters
    ----------
    path : str or Path
        The file.
    screen : Screen, optional
        The geometry that turns positions on a screen into degrees.
    columns : mapping, optional
        Which column is which, as in ``{"time": "t", "x": "gx", "y": "gy"}``. Further keys are left_x, left_y,
        right_x, right_y, pupil, valid, target_x and target_y.
    time_unit : {"s", "ms", "us", "ns"}, optional
        Unit of the time column.
    unit : {"deg", "rad", "px", "mm", "fraction"}, optional
        Unit of the positions. A fraction is of the screen.
    rate : float, optional
        Sampling rate in Hz, for a table with no time column.
    where : mapping, optional
        Keeps the rows of a table that have these values, as in ``{"trial": 3}``.

    Returns
    -------
    Gaze
        The recording, in seconds and degrees.
    """
    if bids.PHYSIO.fullmatch(Path(path).name) and not columns:
        reject_arguments(f"{path} is one BIDS recording, which its sidecar describes", rate=rate, where=where or None)
        samples, screen = bids.read_bids(require_path(path), screen, time_unit, unit)
        return to_gaze(samples, str(path), screen)
    return parse_gaze(
        read_bytes(path), str(path), screen, columns=columns, time_unit=time_unit, unit=unit, rate=rate, where=where
    )


def parse_gaze(content: bytes, source: str, screen: Screen | None = None, **options: Any) -> Gaze:
    """`read_gaze` for content that is in memory already. `source` is the file's path, which names the result."""
    for signature, advice in OTHER_FILES.items():
        if content.startswith(signature):
            raise InputError(f"{source} {advice}.")
    name = recording_name(source)
    if eyelink.is_asc(content, source) and not options.get("columns"):
        if options.get("where"):
            raise InputError(f"{source} is no table, so where= can't select from it. Use gaze.between(start, stop).")
        stated = {name: options.get(name) for name in ("unit", "time_unit", "rate")}
        reject_arguments(f"{source} is an EyeLink file, in pixels and milliseconds", **stated)
        samples = eyelink.read_asc(content, source)
    else:
        samples = _from_table(content, source, **options)
    samples.attrs = {"name": name} | gazebase_facts(name) | samples.attrs
    return to_gaze(samples, source, screen)


def recording_name(path: str | Path) -> str:
    if match := bids.PHYSIO.fullmatch(Path(path).name):
        return match[1]
    return re.sub(r"(\.\w{2,7})?(\.(gz|xz|bz2))?$", "", Path(path).name, count=1, flags=re.IGNORECASE)


def gazebase_facts(name: str) -> dict[str, Any]:
    """What a GazeBase file's name says, or nothing for other names. 1001 and 2001 are one person in two rounds."""
    match = GAZEBASE_NAME.fullmatch(name)
    if not match:
        return {}
    return {"subject": int(match[2]), "round": int(match[1]), "session": int(match[3]), "task": match[4].upper()}


def _from_table(
    content: bytes,
    source: str,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    unit: str | None = None,
    rate: float | None = None,
    where: Mapping[str, Any] | None = None,
) -> Samples:
    expect = map(column_name, columns.values()) if columns else (name for each in (ROLES, *FORMATS) for name in each)
    table = _one_recording(parse_table(content, source, set(expect)), where or {})
    known = [read for names, read in FORMATS.items() if all(name in table for name in names)]
    if columns:
        validate_roles(columns)
    if known and not columns:
        reject_arguments(f"{source} has a time column", rate=rate)
        samples = known[0](table, time_unit)
        samples.unit = unit or samples.unit
    elif columns := columns or roles_by_name(table.names):
        if "time" in columns:
            reject_arguments(f"{source} has the time column {columns['time']!r}", rate=rate)
        else:
            reject_arguments(f"no time column of {source} is named in columns=", time_unit=time_unit)
        samples = read_mapped(table, columns, time_unit, unit, rate)
    else:
        raise InputError(
            f"{source} has the columns {', '.join(table.names[:20])}, which match no known format (GazeBase's are "
            'n, x, y). Say which is which: columns={"time": ..., "x": ..., "y": ...}.'
        )
    if time_unit != samples.time_unit:
        reject_arguments(f"the format of {source} fixes its time in {samples.time_unit!r}", time_unit=time_unit)
    samples.attrs |= {word: True for word in ("simulated", "synthetic") if word in table and is_set(table, word).any()}
    samples.cut_short = table.cut_short
    return samples


def _one_recording(table: Table, where: Mapping[str, Any]) -> Table:
    for name, value in where.items():
        column = table[column_name(name)].cast(pa.string())
        present = column.drop_null().unique().to_pylist()
        matches = [cell for cell in present if column_name(cell) == column_name(value)]
        if not matches:
            raise InputError(f"{table.source} has no row whose {name} is {value!r}. It has {present[:12]}.")
        table = table.filter(pc.is_in(column, pa.array(matches)))
    for name in RECORDING_COLUMNS:
        if name in table and len(present := table[name].drop_null().unique()) > 1:
            raise InputError(
                f"{table.source} holds several recordings: {name} has {present[:12].to_pylist()}. "
                f"Choose one, as in where={ {name: present[0].as_py()} }."
            )
    return table
