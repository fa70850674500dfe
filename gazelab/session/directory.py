"""Raw logs and saved sessions as a corpus: one file for each session."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .. import storage
from ..corpus import Corpus, select_index_attributes
from ..errors import InputError
from ..progress import progress
from .annotations import Records, match_records, read_annotations
from .core import Session
from .egotraj import SUFFIXES, require_annotated_sessions
from .logs import LOG_SUFFIXES, read_log_attributes, read_session

MAX_LEADING_PROBLEMS = 100  # files after which a directory with no session so far is taken to hold other data


def open_session_files(
    path: Path, files: list[Path], videos: str | Path | None, annotations: str | Path | None
) -> tuple[Corpus[Session], dict[str, Path]]:
    """Return a corpus of the logs and saved sessions among the `files` of `path`, and each session's file."""
    logs: dict[Path, dict[str, Any]] = {}
    saved: dict[Path, dict[str, Any]] = {}
    problems = {}
    candidates = [file for file in files if file == path or file.suffix.lower() in (*LOG_SUFFIXES, *SUFFIXES)]
    root = path if path.is_dir() else path.parent
    for file in progress(candidates, "Indexing", unit="file"):
        try:
            if file.suffix.lower() in SUFFIXES or storage.is_saved_file(file):
                saved[file] = _read_saved_attributes(file)
            else:
                logs[file] = read_log_attributes(file)
        except (InputError, FileNotFoundError, PermissionError) as error:
            problems[file.relative_to(root).as_posix()] = str(error)
            if len(problems) == MAX_LEADING_PROBLEMS and not logs and not saved:
                break
    if not logs and not saved:
        no_files = f"{path} holds neither HDF5 files nor telemetry tables. Give the folder of your recordings."
        raise InputError(next(iter(problems.values()), no_files))
    if not logs and (videos is not None or annotations is not None):
        raise InputError(f"A saved session, as in {path}, has its own video and annotations. Leave those out.")

    preferred_names = _name_logs(list(logs), path) | {file: str(saved[file].get("name", file.stem)) for file in saved}
    session_files = _make_names_unique(preferred_names, root)
    records = {} if annotations is None else read_annotations(annotations)
    require_annotated_sessions(records, annotations, list(session_files), path)
    loaders: dict[str, Callable[[], Session]] = {}
    for name, file in session_files.items():
        video_directory = videos if videos is None or len(logs) == 1 else Path(videos, name)
        read_log = partial(_read_log, file, video_directory, records.get(name))
        loaders[name] = read_log if file in logs else partial(storage.load, file)
    attributes = logs | saved
    rows = [select_index_attributes(attributes[file]) for file in session_files.values()]
    return Corpus(pd.DataFrame(rows, index=list(session_files)), loaders, problems=problems), session_files


def _read_saved_attributes(file: Path) -> dict[str, Any]:
    header = storage.read_header(file)
    if header is None:
        raise InputError(f"{file} is damaged, or neither a saved Session nor in EgoTraj's layout. Copy it again.")
    if header.get("kind") != "Session":
        raise InputError(f"{file} holds a {header.get('kind')}, not a Session. Open it with gazelab.load.")
    return header["attrs"]


def _name_logs(logs: list[Path], path: Path) -> dict[Path, str]:
    """Name each log after its directory if each has its own, else after its file."""
    directories = [log.parent.parent if log.parent.name == "processed" else log.parent for log in logs]
    if path.is_dir() and len(set(directories)) == len(logs):
        return {log: directory.resolve().name for log, directory in zip(logs, directories, strict=True)}
    return {log: log.stem for log in logs}


def _make_names_unique(names: dict[Path, str], root: Path) -> dict[str, Path]:
    """Return the files by name. If two share a name, all are named after their paths, without slashes."""
    if len(set(names.values())) < len(names):
        names = {file: "_".join(file.relative_to(root).with_suffix("").parts) for file in names}
    if len(set(names.values())) < len(names):
        raise InputError(f"Two files in {root} differ only in their endings or separators. Rename or move one.")
    return {name: file for file, name in names.items()}


def _read_log(log: Path, videos: str | Path | None, records: Records | None) -> Session:
    session = read_session(log, videos)
    return session.assign_attrs(annotations=match_records(records, session)) if records else session
