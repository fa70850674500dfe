"""Writing sessions in EgoTraj's layout."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .. import storage
from ..errors import InputError
from ..hdf5 import buffer_output
from ..progress import progress
from ..writing import validate_output_path, write_atomically
from . import layout
from .annotations import locate
from .core import Session
from .egotraj import EXACT_TIME, HEADER, RESERVED, TIMESTAMP

Sessions = Session | Mapping[str, Session] | Iterable[Session]


def export_egotraj(
    sessions: Sessions, path: str | Path, *, annotations: str | Path | None = None, overwrite: bool = False
) -> None:
    """Write a session, several or a corpus to one HDF5 file, whole or not at all.

    EgoTraj's own tools read the file, and `open_egotraj` gets back everything, including marks, calibration, scene
    features and annotations.

    Parameters
    ----------
    sessions : Session, Corpus, or a mapping or iterable of sessions
        What to write. The file is assembled in memory, one session at a time.
    path : str or Path
        The target HDF5 file.
    annotations : str or Path, optional
        A JSON file that receives the annotations in the release's form as well.
    overwrite : bool, default False
        Whether to replace existing files at `path` and `annotations`.
    """
    sessions = [sessions] if isinstance(sessions, Session) else sessions
    named = sessions.items() if isinstance(sessions, Mapping) else ((session.name, session) for session in sessions)
    if annotations is not None:
        annotations = validate_output_path(annotations, overwrite=overwrite)
        if annotations.resolve() == Path(path).expanduser().resolve():
            raise InputError(f"path and annotations are both {path}. Pass two different files.")
    records = []
    with write_atomically(path, overwrite=overwrite) as temporary_path:
        with buffer_output(temporary_path) as buffer, h5py.File(buffer, "w") as file:
            for name, session in progress(named, "Exporting", unit="session"):
                if name in ("", ".") or "/" in name or name in file:
                    raise InputError(
                        f"Can't store a session as {name!r}: names must differ and hold no slash. "
                        "Rename it with session.assign_attrs(name=...)."
                    )
                _write(file.create_group(name), session)
                if annotations is not None:
                    records += _release_records(name, session)
            if not len(file):
                raise InputError(f"There are no sessions to write to {path}. Give one or more.")
        if annotations is not None:
            with write_atomically(annotations, overwrite=overwrite) as temporary_annotations:
                temporary_annotations.write_text(storage.to_json(records))


def _write(group: h5py.Group, session: Session) -> None:
    data = session.data
    group[TIMESTAMP] = session.time + session.attrs.get("start", 0.0)
    group[EXACT_TIME] = session.time
    extras = {}
    for number, (name, variable) in enumerate(data.variables.items()):
        if name in layout.FIELDS:
            field = layout.FIELDS[str(name)]
            group[field.path] = variable.transpose("time", *field.dims).values
        elif name not in ("time", "axis", "quaternion"):
            values = variable.values
            place = f"extra/{name if str(name).isidentifier() else number}"
            stored = values.astype(str).astype(h5py.string_dtype()) if values.dtype.kind in "UOMm" else values
            group.create_dataset(place, data=stored, compression="gzip" if values.nbytes > 2**16 else None)
            extras[name] = {
                "path": place,
                "dims": variable.dims,
                "dtype": values.dtype.str,
                "coordinate": name in data.coords,
            }
    attrs = {key: value for key, value in session.attrs.items() if key != "name"}
    group.attrs.update({key: value for key, value in attrs.items() if key not in RESERVED and _is_plain(value)})
    variables = {name: variable.attrs for name, variable in data.variables.items()}
    header = {"version": storage.FORMAT_VERSION, "attrs": attrs, "extras": extras, "variables": variables}
    group[HEADER] = storage.to_json(header)


def _is_plain(value: Any) -> bool:
    """Whether an HDF5 attribute can hold the value. The header holds all of them."""
    if isinstance(value, tuple | list | np.ndarray):
        all_numbers = all(isinstance(item, int | float | np.number) for item in value)
        return 0 < len(value) < 1000 and (all_numbers or all(type(item) is str for item in value))
    return type(value) is str or isinstance(value, int | float | np.number | np.bool_)


def _release_records(name: str, session: Session) -> list[dict[str, Any]]:
    records = []
    for record in locate(session.attrs.get("annotations", []), session.time):
        stamps = {"timestamp": session.attrs.get("start", 0.0) + record["time"], "second": int(record["time"])}
        own = {
            key: None if isinstance(value, float) and np.isnan(value) else value
            for key, value in record.items()
            if key != "time"
        }
        records.append(stamps | {"gaze_dot": None} | own | {"session": name})
    return records
