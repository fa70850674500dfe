"""One call that turns a notebook's or a command's arguments into a corpus of sessions."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from .. import __version__, storage
from ..cache import cache_folder
from ..corpus import Corpus
from ..errors import InputError, reject_arguments, require_path
from ..listing import files_under
from ..patterns import compile_pattern, convert_digit_columns
from .core import Session
from .directory import open_session_files
from .egotraj import SUFFIXES, open_egotraj
from .export import export_egotraj
from .logs import read_session
from .parts import video_files

FILMED = "filmed_walk"


def open_walks(
    data: str | Path | None = None,
    videos: str | Path | None = None,
    annotations: str | Path | None = None,
    *,
    pattern: str | None = None,
    seed: int = 0,
) -> Corpus[Session]:
    """Open sessions in EgoTraj's layout, saved Sessions or raw logs, from one file or a folder.

    Parameters
    ----------
    data : str or Path, optional
        The file or directory. By default the simulator stands in: `filmed_walk`, which has video, then
        ``simulate_walks(seed=seed)``.
    videos : str or Path, optional
        A directory that holds a directory of video parts for each session.
    annotations : str or Path, optional
        EgoTraj's JSON file, or a directory with one for each session.
    pattern : str, optional
        What the names of the sessions, or the paths of their files, mean: "{subject}_{task}" or "{subject}/*.csv".
        Each field becomes a column of the index.
    seed : int, default 0
        Seed of the simulator, which stands in where `data` is None.

    Returns
    -------
    Corpus
        The sessions, each read when it is asked for.
    """
    if data is None:
        reject_arguments("data is None, so no file is read", videos=videos, annotations=annotations, pattern=pattern)
        return _simulated(seed)
    path = require_path(data).absolute()
    files = files_under(path)
    session_files: dict[str, Path] = {}
    if any(storage.groups_in(file) for file in files if file == path or file.suffix.lower() in SUFFIXES):
        walks = open_egotraj(path, videos, annotations)
    else:
        walks, session_files = open_session_files(path, files, videos, annotations)
    if pattern is None:
        return walks
    root = path if path.is_dir() else path.parent
    return walks.join(_match_pattern(pattern, list(walks), session_files, root), on="name")


def _match_pattern(pattern: str, names: list[str], session_files: dict[str, Path], root: Path) -> pd.DataFrame:
    """Return the fields of `pattern` in each session's name, or in the path of its directory or file."""
    expression = compile_pattern(pattern.rstrip("/"))
    rows = {}
    for name in names:
        candidates = [name]
        if file := session_files.get(name):
            paths = [file.parent.relative_to(root).as_posix(), file.relative_to(root).as_posix()]
            candidates = paths if "/" in pattern else [name, file.name]
        if match := next(filter(None, map(expression.fullmatch, candidates)), None):
            rows[name] = match.groupdict()
    if not any(rows.values()):
        raise InputError(f"pattern={pattern!r} finds no subject for any session, such as {names[0]!r}. Correct it.")
    fields = convert_digit_columns(pd.DataFrame.from_dict(rows, orient="index")).rename_axis("name")
    fields.attrs["source"] = f"pattern={pattern!r}"
    return fields


def _simulated(seed: int) -> Corpus[Session]:
    from .street import recorder, simulate

    walks, folder = simulate.simulate_walks(seed=seed), _simulated_folder(seed)
    facts = {"subject": "P00", "from": "Park", "to": "Corner shop", "familiar": True, "gaze_lead": recorder.LEAD}
    loaders = {name: partial(_kept, folder / f"{name}.h5", partial(walks.__getitem__, name)) for name in walks}
    index = pd.concat([pd.DataFrame(facts | {"simulated": True}, index=[FILMED]), walks.index])
    return Corpus(index, loaders | {FILMED: partial(_filmed_walk, seed)})


def _simulated_folder(seed: int) -> Path:
    source = b"".join(file.read_bytes() for file in sorted((Path(__file__).parent / "street").glob("*.py")))
    return cache_folder() / "walks" / f"{__version__}-{hashlib.sha256(source).hexdigest()[:8]}-seed{seed}"


def _kept(path: Path, make: Callable[[], Session]) -> Session:
    """Make a session once, for all the notebooks and worker processes that ask for it."""
    if not path.exists():
        export_egotraj(make(), path, overwrite=True)  # another process may be writing the same session
    return next(iter(open_egotraj(path).values()))


def example_recording(seed: int = 0) -> Path:
    """The folder with the raw log and video of the simulated default. It is rendered once, into gazelab's cache."""
    from .street import recorder

    folder = _simulated_folder(seed) / FILMED
    if not all((folder / name).exists() for name in (recorder.LOG, *map(recorder.part_name, range(recorder.PARTS)))):
        recorder.simulate_recording(folder, seed=seed, overwrite=True)
    return folder


def _filmed_walk(seed: int) -> Session:
    folder = example_recording(seed)
    session = _kept(folder.with_suffix(".h5"), partial(_process, folder, seed))
    return session.assign_attrs(videos=[str(file) for file in video_files(folder)])


def _process(folder: Path, seed: int) -> Session:
    """The real pipeline: read, measure the lag, read again without it, and calibrate. Then the truth is added."""
    from .street import recorder, simulate, view

    lag = read_session(folder).calibrate(frames=150).attrs["calibration"]["lag"]
    session = read_session(folder, offset=lag).calibrate(frames=300)
    session = simulate.with_truth(session, recorder.scenic_walk(seed), session.attrs["start"] - simulate.START)
    return session.assign_attrs(camera=view.camera(session.attrs["calibration"]["width"])._asdict())
