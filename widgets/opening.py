"""From anything that can be viewed to its view."""

from __future__ import annotations

import inspect
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gazelab
from gazelab.errors import InputError, find_nearest_name, require_choice, require_path

if TYPE_CHECKING:
    from gazelab.corpus import Corpus

    from .base import View

# By name, so that viewing one kind doesn't wait for the others' imports.
VIEWS = {"Session": "SessionViewer", "Gaze": "GazeExplorer", "Corpus": "CorpusBrowser", "Review": "Reviewer"}


def view(subject: Any, **options: Any) -> View:
    """An interactive view. Leave it as a cell's last value, or put it in a Panel layout.

    - A Session gives the session viewer: `forecast=` draws a model's forecasts, and `time=` says where to start.
    - A Gaze gives the gaze explorer: `model=` sets synthetic gaze beside it, with the people in `identities=`.
    - A Corpus gives a table that opens each row in one of those two, with `forecast=` or `model=`.
    - A Review gives the annotation review, with the frames of `sessions=`.
    - A path is opened as `gazelab view` opens it.
    """
    if isinstance(subject, str | Path):
        return view_path(subject, **options)
    kind = next((kind.__name__ for kind in type(subject).__mro__ if kind.__name__ in VIEWS), None)
    if kind is None:
        raise InputError(f"Can't view this {type(subject).__name__}. Give a Session, a Gaze, a Corpus or a Review.")
    return _make(kind, subject, options)


def _make(kind: str, subject: Any, options: dict[str, Any]) -> View:
    make = getattr(import_module(f".{kind.lower()}", __package__), VIEWS[kind])
    for option in options:
        require_choice(f"option for a {kind}:", option, list(inspect.signature(make.__init__).parameters)[2:])
    return make(subject, **options)


def view_path(
    path: str | Path, videos: str | Path | None = None, annotations: str | Path | None = None, **options: Any
) -> View:
    """The session viewer on the first session, the explorer on one gaze file, or the browser on several."""
    for option in options:
        if nearest_name := find_nearest_name(option, ("videos", "annotations"), cutoff=0.75):
            raise InputError(f"view() got an unexpected keyword argument {option!r}. Did you mean {nearest_name!r}?")
    corpus, first = _open(require_path(path), videos, annotations)
    if isinstance(first, gazelab.Session):
        return _make("Session", corpus, options)
    return view(first if len(corpus) == 1 else corpus, **options)


def _open(path: Path, videos: str | Path | None, annotations: str | Path | None) -> tuple[Corpus[Any], Any]:
    """A corpus and its first readable recording, from whichever reader understands the path."""
    readers = {"sessions": lambda: gazelab.open_walks(path, videos, annotations)}
    if videos is None and annotations is None:
        readers["gaze"] = lambda: _open_gaze(path)
    causes = []
    for kind, read in readers.items():
        try:
            corpus = read()
            return corpus, corpus[first_readable(corpus)]
        except InputError as error:
            causes.append(f"\n  As {kind}: {error}")
    raise InputError(f"Can't view {path}." + "".join(causes))


def _open_gaze(path: Path) -> Corpus[Any]:
    with suppress(InputError):
        return gazelab.open_gaze(path)
    return gazelab.open_gaze(path, pattern="*" if path.is_dir() else None)  # viewing needn't know who is who


def first_readable(corpus: Corpus[Any], tries: int = 5) -> str:
    """The name to start on, so that one damaged recording doesn't hide the others."""
    errors = [InputError("The corpus is empty. Give one that holds recordings.")]
    for name in list(corpus)[:tries]:
        try:
            corpus[name]
            return name
        except InputError as error:
            errors.append(error)
    raise errors[:2][-1]
