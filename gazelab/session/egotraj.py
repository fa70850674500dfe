"""Opening EgoTraj's HDF5 layout: one file of sessions, or one file for each."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from .. import limits, storage
from ..corpus import Corpus
from ..errors import InputError, require_choice, require_path
from ..hdf5 import open_hdf5
from ..listing import files_under
from ..subjects import find_subject_columns
from . import layout, parts
from .annotations import Records, match_records, read_annotations
from .conventions import warn_of_misreading
from .core import Session
from .footage import VIEWS

TIMESTAMP = "pose/timestamp"
EXACT_TIME = "pose/seconds"  # in exports; as Unix time, float64 rounds to a quarter of a microsecond
HEADER = "gazelab"  # a dataset of JSON in exported sessions, for what the layout has no place for
# Attributes with a meaning of their own in a Session.
RESERVED = ("name", "start", "videos", "annotations", "video_problem", "view", "camera", "calibration")
SUFFIXES = (".h5", ".hdf5")
RELEASE_FILE = "egotraj_dataset.h5"
RELEASE_SESSION = re.compile(r"\d{8}_\d{6}")
INSIDE = "Store it in the file itself, as h5repack does."
AGAIN = "Download or export the file again."


def open_egotraj(
    path: str | Path,
    videos: str | Path | None = None,
    annotations: str | Path | None = None,
    *,
    view: str | None = None,
    quaternion: str = "wxyz",
    axes: str = "unity",
) -> Corpus[Session]:
    """Index the sessions in an HDF5 file, or in a folder of them. Samples are read when a session is asked for.

    `videos` holds a folder for each session; a folder named `videos` beside the file is found by itself.
    `annotations` is the release's JSON file, or a folder with one for each session. `view` picks the "left" or
    "right" eye of stereo video. For files that depart from EgoTraj's conventions,
    `quaternion` may be "xyzw", and `axes` may be "openxr", "ros" or "unreal".
    """
    require_choice("quaternion order", quaternion, layout.ORDERS)
    require_choice("axes", axes, layout.AXES)
    require_choice("view", view or "full", VIEWS)
    path = require_path(path).resolve()
    found, problems = _find_sessions(path)
    folders = _video_folders(path, videos, list(found))
    records = {} if annotations is None else read_annotations(annotations)
    require_annotated_sessions(records, annotations, list(found), path)
    loaders = {
        name: partial(_read_session, file, group, folders.get(name), records.get(name), view, quaternion, axes)
        for name, (file, group, _) in found.items()
    }
    index = pd.DataFrame([row for *_, row in found.values()], index=list(found))
    if not find_subject_columns(index.columns) and _is_release({file for file, *_ in found.values()}):
        index["subject"] = index.index
    return Corpus(index, loaders, problems=problems)


def require_annotated_sessions(
    records: dict[str, Records], annotations: str | Path | None, names: list[str], path: Path
) -> None:
    """Raise if `records`, read from `annotations`, describe none of the sessions `names` of `path`."""
    if records and not records.keys() & names:
        raise InputError(
            f"{annotations} describes sessions such as {next(iter(records))!r}, but {path} holds others, such as "
            f"{names[0]!r}. Give the annotations that belong to this file."
        )


def _is_release(files: set[Path]) -> bool:
    """Return whether `files` is EgoTraj's own file, which has one session for each person."""
    path, *other_files = files
    if other_files:
        return False
    with _opened(path, str(path)) as file:
        # After a renaming, the release still names its sessions by date and time, and gazelab has not written them.
        names = [name for name in file if isinstance(file.get(name), h5py.Group)]
        has_release_sessions = all(RELEASE_SESSION.fullmatch(name) and HEADER not in file[name] for name in names)
    return path.name == RELEASE_FILE or has_release_sessions


@contextmanager
def _opened(path: Path, what: str) -> Iterator[h5py.File]:
    try:
        with open_hdf5(path) as file:
            yield file
    except (FileNotFoundError, PermissionError, InputError):
        raise
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{what} is damaged, cut short or not HDF5 ({error}). {AGAIN}") from None


def _find_sessions(path: Path) -> tuple[dict[str, tuple[Path, str, dict[str, Any]]], dict[str, str]]:
    """Each session's file, group and attributes, and the files of a folder that could not be read."""
    files = [path]
    if path.is_dir():
        files = [file for file in files_under(path) if file.suffix.lower() in SUFFIXES]
    found: dict[str, tuple[Path, str, dict[str, Any]]] = {}
    problems, namesakes = {}, Counter(file.name for file in files)
    for file in files:
        try:
            groups = _index_file(file)
        except InputError as error:
            if len(files) == 1:
                raise
            problems[str(file.relative_to(path))] = str(error)
            continue
        for group, row in groups.items():
            name = group
            if group == "/":
                name = file.parent.name if namesakes[file.name] > 1 else file.stem
            if name in found:
                raise InputError(f"{found[name][0]} and {file} both hold the session {name}. Open one of them.")
            found[name] = file, group, row
    if not found:
        cause = next(iter(problems.values()), "Give an .h5 file in EgoTraj's layout, or a folder of them.")
        raise InputError(f"{path} holds no sessions. {cause}")
    return dict(sorted(found.items())), problems


def _index_file(path: Path) -> dict[str, dict[str, Any]]:
    with _opened(path, str(path)) as file:
        groups = {"/": file} if TIMESTAMP in file else dict(file.items())
        rows = {
            name: _attributes(group)
            for name, group in groups.items()
            if isinstance(group, h5py.Group) and ("pose" in group or "gaze" in group)
        }
        if not rows:
            fix = "Use gazelab.load." if HEADER in file.attrs else f"Each session needs a group that holds {TIMESTAMP}."
            raise InputError(f"{path} is not in EgoTraj's layout: it holds {list(file)[:5]}. {fix}")
    return rows


def _attributes(group: h5py.Group) -> dict[str, Any]:
    return {f"file_{key}" if key in RESERVED else key: _plain(value) for key, value in group.attrs.items()}


def _plain(value: Any) -> Any:
    """An attribute as text, a number, or a tuple of them, which a table can sort and group by."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str | int | float) else None


def _video_folders(path: Path, videos: str | Path | None, names: list[str]) -> dict[str, Path]:
    root = (path if path.is_dir() else path.parent) / "videos" if videos is None else require_path(videos).resolve()
    if (root / "videos").is_dir():  # the folder into which the archives were unpacked
        root /= "videos"
    folders = {name: root / name for name in names if (root / name).is_dir()}
    if videos is not None and not folders:
        if not root.is_dir():
            raise InputError(f"videos={str(videos)!r} is a file. Give the folder that holds a folder for each session.")
        if len(names) == 1:
            return {names[0]: root}
        if root.name in names:
            return {root.name: root}
    return folders if videos is None else {name: root / name for name in names}


def _read_session(
    path: Path, name: str, folder: Path | None, records: Records | None, view: str | None, quaternion: str, axes: str
) -> Session:
    where = str(path) if name == "/" else f"Session {name} of {path}"
    with _opened(path, where) as file:
        group = file[name]
        header = storage.from_json(group[HEADER][()]) if HEADER in group else {}
        storage.require_version(header.get("version", 0), path)
        time, start = _read_time(group, where, header.get("attrs", {}).get("start"))
        arrays = {
            key: _read_array(group, field.path, (len(time), *(len(layout.LABELS[dim]) for dim in field.dims)), where)
            for key, field in layout.FIELDS.items()
            if key in ("position", "rotation") or field.path in group
        }
        extras = {key: _read_extra(group, spec, len(time), where) for key, spec in header.get("extras", {}).items()}
    arrays = layout.standardize(arrays | layout.pointers(arrays), quaternion, axes)
    attrs = header.get("attrs", {}) | {"start": start}
    if folder is not None:
        attrs.pop("video_problem", None)
        attrs |= _find_videos(folder, arrays, attrs.get("videos", []))
    data = layout.dataset(time, arrays, attrs)
    if extras:
        data = data.assign(extras).set_coords([key for key, spec in header["extras"].items() if spec["coordinate"]])
    for key, variable_attrs in header.get("variables", {}).items():
        data.variables[key].attrs = variable_attrs
    session = warn_of_misreading(Session(data), where)
    if records is not None:
        session = session.assign_attrs(annotations=match_records(records, session))
    return session if view is None else session.with_view(view)


def _dataset(group: h5py.Group, path: str, where: str) -> h5py.Dataset:
    array = group.get(path)
    if isinstance(group.get(path, getlink=True), h5py.ExternalLink):
        raise InputError(f"{where} keeps {path} in another file. {INSIDE}")
    if not isinstance(array, h5py.Dataset) or array.shape is None:
        raise InputError(f"{where} has no array {path}. Add it, or download the file again.")
    if array.external or array.is_virtual:
        raise InputError(f"{where} keeps {path} in another file. {INSIDE}")
    limits.require_bytes(array.nbytes, f"{where}, array {path},")
    return array


def _read_array(group: h5py.Group, path: str, shape: tuple[int, ...] | None, where: str) -> np.ndarray:
    array = _dataset(group, path, where)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{where} has {array.dtype} in {path}. Store numbers there.")
    if shape is None:
        limits.require_samples(array.size, f"{where}, array {path},")
        shape = (array.size,)
    if array.shape not in (shape, (*shape, 1)):
        raise InputError(
            f"{where} has the shape {array.shape} in {path}, where {shape} is needed: one row for each time stamp. "
            + ("Transpose it." if array.shape == shape[::-1] else AGAIN)
        )
    try:
        return array[()].reshape(shape)
    except OSError as error:
        raise InputError(f"{where} is damaged in {path} ({error}). {AGAIN}") from None


def _read_time(group: h5py.Group, where: str, start: float | None) -> tuple[np.ndarray, float]:
    stamps = _read_array(group, TIMESTAMP, None, where)
    if not stamps.size:
        raise InputError(f"{where} has no samples in {TIMESTAMP}. Leave it out with select().")
    if not (finite := np.isfinite(stamps)).all():
        raise InputError(f"{where} has no time in row {finite.argmin()} of {TIMESTAMP}. Fill it in or remove the row.")
    if stamps.dtype.kind == "f" and stamps.dtype.itemsize < 8 and np.spacing(np.abs(stamps).max()) > 2e-3:
        raise InputError(f"{where} has {stamps.dtype} in {TIMESTAMP}, too coarse for its times. Write them as float64.")
    stamps = stamps.astype(float if stamps.dtype.kind == "f" else np.int64)
    if start is not None:
        exact = _read_array(group, EXACT_TIME, None, where) if EXACT_TIME in group else stamps - start
        is_unedited = exact.shape == stamps.shape and np.array_equal(exact + start, stamps)
        return exact if is_unedited else stamps - start, start
    scale = layout.ticks_per_second(stamps)
    return (stamps - stamps[0]) / scale, float(stamps[0] / scale)


def _read_extra(group: h5py.Group, spec: dict[str, Any], rows: int, where: str) -> xr.Variable:
    array = _dataset(group, spec["path"], where)
    values = array.asstr()[()] if array.dtype.kind == "O" else array[()]
    extra = xr.Variable(spec["dims"], np.asarray(values, spec["dtype"]))
    if extra.sizes.get("time", rows) != rows:
        raise InputError(f"{where} has {extra.sizes['time']} rows in {spec['path']} for {rows} time stamps. {AGAIN}")
    return extra


def _find_videos(folder: Path, arrays: dict[str, np.ndarray], stored: list[str | None]) -> dict[str, Any]:
    if "video_frame" not in arrays:
        return {}
    if any(stored):  # an export knows its files by name, wherever they have moved
        moved = [folder / Path(file).name if file else None for file in stored]
        if any(file and file.is_file() for file in moved):
            return {"videos": [file and str(file) for file in moved]}
        if all(Path(file).is_file() for file in stored if file):
            return {}
    if not (files := parts.video_files(folder)) and arrays["has_video"].any():
        return {"videos": [], "video_problem": f"There are no videos in {folder}. Unpack the session's archive there."}
    return parts.attributes(files, arrays)
