"""GazeBase as a Corpus, from its CSV files, its subject zips or the release zip."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd

from ...archives import intact, read_member
from ...corpus import Corpus
from ...errors import InputError, require_path
from ...listing import files_under
from ..core import Gaze
from .file import gazebase_facts, parse_gaze, read_gaze

TASKS = ("FXS", "HSS", "RAN", "TEX", "VD1", "VD2", "BLG")
SUBJECT_ZIP = re.compile(r"(?:.*/)?Subject_([1-9]\d{3})\.zip", re.IGNORECASE)
LOOK_INSIDE = 50e6  # bytes; in a larger archive of subject zips, each is taken to hold all 14 recordings

# The 59 people of round 6, whom the EKYT and EyeMakeYou papers hold out.
TEST_SUBJECTS = (
    *(1, 4, 6, 7, 11, 16, 25, 41, 43, 63, 64, 71, 93, 98, 102, 107, 108, 111, 120, 128, 136, 137, 140, 147, 149),
    *(152, 154, 158, 161, 171, 179, 180, 181, 192, 196, 207, 215, 216, 217, 240, 242, 244, 246, 249, 255, 257),
    *(259, 261, 271, 274, 285, 288, 295, 298, 314, 315, 328, 331, 332),
)

Loaders = dict[str, Callable[[], Gaze]]


def open_gazebase(path: str | Path) -> Corpus[Gaze]:
    """Index GazeBase without reading or unpacking it: a folder of CSV files or of subject zips, or the release zip.

    The index has `subject` (the person, the same in every round), `round`, `session` and `task`, and `split()`
    holds out the people of round 6.
    """
    path = require_path(path).absolute()
    loaders: Loaders = {}
    tables: dict[str, Path] = {}
    problems: dict[str, str] = {}
    for file in files_under(path):
        if file.suffix.lower() == ".zip":
            try:
                loaders |= _in_archive(file)
            except InputError as error:
                if file == path:
                    raise
                problems[file.name] = str(error)
        elif name := _standard_name(file.name):
            first = tables.setdefault(name, file)
            if first != file and first.stat().st_size != file.stat().st_size:
                problems[str(file)] = f"{file} differs from {first}, which was used. Remove one of them."
        elif re.match(r"S_\d{4}_S\d.*\.csv$", file.name):
            problems[file.name] = f"{file} is not named like S_1001_S1_TEX.csv. Rename or remove it."
    loaders |= {name: partial(read_gaze, file) for name, file in tables.items()}
    if not loaders:
        raise InputError(
            next(iter(problems.values()), "")
            or f"{path} holds no GazeBase recording. Give GazeBase_v2_0.zip, or a folder with files such as "
            "Subject_1001.zip or S_1001_S1_TEX.csv. For other data, use gazelab.open_gaze."
        )
    names = sorted(loaders)
    index = pd.DataFrame([gazebase_facts(name) for name in names], index=names)
    return Corpus(index, loaders, test_subjects=TEST_SUBJECTS, problems=problems)


def holds_gazebase(path: Path, files: list[Path]) -> bool:
    """Whether `path`, which holds `files`, is meant for `open_gazebase`."""
    archives = [file.name for file in files if file.suffix.lower() == ".zip"]
    is_named = any(SUBJECT_ZIP.fullmatch(name) or name.lower().startswith("gazebase_") for name in archives)
    return is_named or (bool(archives) and path.is_file()) or any(_standard_name(file.name) for file in files)


def _standard_name(file: str) -> str:
    """The recording's name in capitals if this is a GazeBase CSV file, else ''."""
    match = re.fullmatch(r"(?:.*/)?(S_[1-9]\d{3}_S\d_[A-Z]{2}[A-Z\d])\.csv(\.(gz|xz|bz2))?", file, re.IGNORECASE)
    return match[1].upper() if match else ""


def _in_archive(path: Path) -> Loaders:
    with intact(path), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    loaders: Loaders = {name: partial(_read, path, "", name) for name in map(_standard_name, members) if name}
    is_small = path.stat().st_size < LOOK_INSIDE
    for match in filter(None, map(SUBJECT_ZIP.fullmatch, members)):
        names = [f"S_{match[1]}_S{session}_{task}" for session in (1, 2) for task in TASKS]
        if is_small:
            with suppress(InputError), _open(path, match[0]) as inner:  # a damaged one is reported when read
                names = list(filter(None, map(_standard_name, inner.namelist())))
        loaders |= {name: partial(_read, path, match[0], name) for name in names}
    return loaders


def _read(path: Path, subject_zip: str, name: str) -> Gaze:
    with _open(path, subject_zip) as archive:
        member = next((each for each in archive.namelist() if _standard_name(each) == name), None)
        if member is None:
            raise InputError(f"{path / subject_zip} has no {name}.csv. Leave it out, or download the archive again.")
        content = read_member(archive, member)
    return parse_gaze(content, f"{path / subject_zip}/{member}")


@contextmanager
def _open(path: Path, subject_zip: str) -> Iterator[zipfile.ZipFile]:
    with intact(path / subject_zip):
        file = io.BytesIO(_subject_zip(path, subject_zip, path.stat().st_mtime_ns)) if subject_zip else path
        with zipfile.ZipFile(file) as archive:
            yield archive


@lru_cache(maxsize=2)  # a person's 14 recordings are mostly read one after another
def _subject_zip(path: Path, member: str, modified: int) -> bytes:
    with zipfile.ZipFile(path) as archive:
        return read_member(archive, member)
