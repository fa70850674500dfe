"""Any collection of gaze recordings as a Corpus."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ... import storage
from ...attributes import RATINGS
from ...corpus import Corpus
from ...errors import InputError, reject_arguments, require_path, validate_keywords
from ...listing import files_under
from ...patterns import compile_pattern, convert_digit_columns
from ...progress import progress
from ...subjects import SUBJECT_COLUMNS, require_undivided_subjects, resolve_subjects
from ..core import Gaze
from ..simulator import simulate_gazebase
from . import bids
from .file import gazebase_facts, read_gaze, recording_name
from .gazebase import holds_gazebase, open_gazebase

GAZE_FILE = re.compile(r"\.(asc|csv|tsv|txt|dat|parquet|h5)(\.(gz|xz|bz2))?$", re.IGNORECASE)
READ_OPTIONS = list(inspect.signature(read_gaze).parameters)[1:]
SAVED_FACTS = (*SUBJECT_COLUMNS, "round", "session", "task", "simulated", "synthetic", *RATINGS)


def open_gaze(
    data: str | Path | Corpus[Gaze] | None = None,
    *,
    ratings: str | Path | pd.DataFrame | None = None,
    pattern: str | None = None,
    seed: int = 0,
    **options: Any,
) -> Corpus[Gaze]:
    """A Corpus from GazeBase, a BIDS folder, a folder of your own, one file, or the name of a catalog entry.

    Parameters
    ----------
    data : str, Path or Corpus, optional
        What to open. By default the simulator stands in.
    ratings : str, Path or DataFrame, optional
        A table to join.
    pattern : str, optional
        What your file names mean, as in "{subject}_{task}.asc" or "{subject}/*_run{run}.csv".
    seed : int, default 0
        Seed of the simulator, which stands in where `data` is None.
    **options
        Keyword arguments of `read_gaze`.

    Returns
    -------
    Corpus
        The recordings, each read when it is asked for.
    """
    validate_keywords("open_gaze", options, ["data", "ratings", "pattern", "seed", *READ_OPTIONS])
    options = {name: value for name, value in options.items() if value is not None}
    if data is None or isinstance(data, Corpus):
        reject_arguments("data is not a path, so no file is read", pattern=pattern, **options)
        corpus = simulate_gazebase(seed=seed) if data is None else data
    else:
        if isinstance(data, str) and not Path(data).expanduser().exists():
            data, pattern, options = _from_catalog(data, pattern, options)
        corpus = _open(require_path(data).absolute(), pattern, options)
    return corpus if ratings is None else corpus.join(ratings)


def _from_catalog(name: str, pattern: str | None, options: dict[str, Any]) -> tuple[Path, str | None, dict[str, Any]]:
    from ...catalog import load_catalog

    catalog = load_catalog()
    if (entry := catalog.datasets.get(name.lower())) is None:
        return Path(name), pattern, options
    if entry.layout == "egotraj":
        raise InputError(f"{name} holds head-worn sessions. Open it with gazelab.open_egotraj.")
    return catalog.locate(name), pattern or entry.pattern, entry.read_options | options


def _open(path: Path, pattern: str | None, options: dict[str, Any]) -> Corpus[Gaze]:
    files = files_under(path)
    if pattern is None and options.keys() <= {"screen"} and holds_gazebase(path, files):
        reject_arguments("GazeBase's positions are in degrees", **options)
        return open_gazebase(path)
    root = path if path.is_dir() else path.parent
    problems: dict[str, str] = {}
    if pattern is not None:
        rows = _by_pattern(files, root, pattern)
    elif not (rows := bids.index(files)):
        rows, problems = _by_own_facts([file for file in files if file == path or GAZE_FILE.search(file.name)], path)
    if not rows:
        sample = ", ".join(file.relative_to(root).as_posix() for file in files[:3]) or "nothing"
        wanted = f"file that matches {pattern!r}" if pattern else "gaze file"
        raise InputError(f"{path} has no {wanted}; it holds {sample}. Check the folder and the pattern.")
    names = _names(list(rows), root)
    if all(file.suffix.lower() == ".h5" for file in rows):
        reject_arguments(f"the recordings in {path} were saved by gazelab", **options)
    index = convert_digit_columns(pd.DataFrame(list(rows.values()), index=names))
    loaders = {name: _loader(file, options) for name, file in zip(names, rows, strict=True)}
    if pattern is not None and "subject" in index:
        stated = pd.DataFrame([_read_stated_facts(file) for file in rows], index=names)
        require_undivided_subjects(resolve_subjects(stated), index["subject"], f"pattern={pattern!r}")
    return Corpus(index, loaders, problems=problems)


def _read_stated_facts(file: Path) -> dict[str, Any]:
    """Return what a saved recording's header or a GazeBase name says, without reading any samples."""
    if file.suffix.lower() == ".h5":
        return (storage.read_header(file) or {}).get("attrs", {})
    return gazebase_facts(recording_name(file))


def _by_pattern(files: list[Path], root: Path, pattern: str) -> dict[Path, dict[str, Any]]:
    """Each file whose path ends as `pattern` does, with its fields."""
    compiled = compile_pattern(pattern)
    if pattern.endswith(("*", "}")):
        files = [file for file in files if GAZE_FILE.search(file.name)]
    matches = {file: compiled.fullmatch(file.relative_to(root).as_posix()) for file in files}
    return {file: match.groupdict() for file, match in matches.items() if match}


def _by_own_facts(files: list[Path], path: Path) -> tuple[dict[Path, dict[str, Any]], dict[str, str]]:
    """The files that say who was recorded, by their saved attributes or a GazeBaseVR name, and those that are bad."""
    rows, problems = {}, {}
    for file in progress(files, "Indexing", unit="file"):
        try:
            facts = _load(file).attrs if file.suffix.lower() == ".h5" else gazebase_facts(recording_name(file))
            rows[file] = {key: facts[key] for key in SAVED_FACTS if key in facts}
        except InputError as error:
            problems[file.name] = str(error)
    if problems and not rows:
        raise InputError(next(iter(problems.values())))
    named = {file: facts for file, facts in rows.items() if facts.keys() & SUBJECT_COLUMNS}
    unnamed = [file for file in rows if file not in named]
    if len(unnamed) > 1 and not named:
        # Taking each file for another person would put one person on both sides of a split.
        raise InputError(
            f"It is unclear who was recorded in the files of {path}, such as {unnamed[0].name}. Say how they are "
            f'named, as in gazelab.open_gaze(folder, pattern="{{subject}}_{{task}}{unnamed[0].suffix}"), or declare '
            "the folder in data_catalog.yaml and use the entry's name."
        )
    if named:
        problems |= {file.name: f"{file} does not say who was recorded. Give pattern=, or move it." for file in unnamed}
    return named or rows, problems


def _names(files: list[Path], root: Path) -> list[str]:
    """File names without their endings where those differ, else with their folders, else in full."""
    short = [recording_name(file) for file in files]
    nested = [(file.parent.relative_to(root) / name).as_posix() for file, name in zip(files, short, strict=True)]
    full = [file.relative_to(root).as_posix() for file in files]
    return next(names for names in (short, nested, full) if len(set(names)) == len(files))


def _loader(file: Path, options: dict[str, Any]) -> Callable[[], Gaze]:
    return partial(_load, file) if file.suffix.lower() == ".h5" else partial(read_gaze, file, **options)


def _load(file: Path) -> Gaze:
    if not isinstance(gaze := storage.load(file), Gaze):
        raise InputError(f"{file} holds a {type(gaze).__name__}, not a Gaze. Leave it out.")
    return gaze
