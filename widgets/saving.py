"""Writing a viewer's sessions to a file, without ever replacing a file by one that holds less."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import gazelab
from gazelab import storage
from gazelab.corpus import Corpus
from gazelab.errors import InputError, OutputExistsError
from gazelab.session.core import Session


class SessionWriter:
    """Exports a corpus with its edits, and remembers the files that it wrote."""

    def __init__(self, sessions: Corpus[Session]) -> None:
        self._sessions = sessions
        self._signatures: dict[Path, tuple[int, int]] = {}

    def suggest_path(self, *, reuse: bool = True) -> Path:
        """Return a name in the working directory that is free or, with `reuse`, that this writer wrote."""
        names = list(self._sessions)
        stem = re.sub(r"[^\w.-]+", "_", names[0])[:60].strip(".") if len(names) == 1 else "sessions"
        paths = (Path(f"{stem}_edited{f'_{number}' if number > 1 else ''}.h5") for number in count(1))
        return next(path for path in paths if not path.exists() or (reuse and self._is_own_file(path)))

    def write_sessions(
        self, path: Path, edited: Mapping[str, Session], *, only_edited: bool, overwrite: bool = False
    ) -> dict[str, str]:
        """Write the sessions, with `edited` in place of the originals, and return the error of each unreadable one."""
        if path.suffix.lower() not in (".h5", ".hdf5"):
            raise InputError(f"{path} is not named as an HDF5 file. End it with .h5.")
        overwrite = overwrite or self._is_own_file(path)
        if path.exists() and not overwrite:
            raise OutputExistsError(f"{path} exists already. Give a new name, or pass overwrite=True in Python.")
        stored_names = storage.groups_in(path)
        problems = {} if only_edited else dict(self._sessions.problems)

        def iterate_sessions() -> Iterator[Session]:
            for name in self._sessions:
                if name in edited:
                    yield edited[name]
                elif name in stored_names or not only_edited:
                    try:
                        yield self._sessions[name]
                    except (InputError, OSError) as error:
                        if name in stored_names:
                            raise InputError(f"{path} would lose session {name}. Give a new name. {error}") from None
                        problems[name] = str(error)

        gazelab.export_egotraj(iterate_sessions(), path, overwrite=overwrite)
        self._signatures[path.resolve()] = _read_signature(path)
        return problems

    def _is_own_file(self, path: Path) -> bool:
        """Return whether this writer wrote the file, and nothing has changed it since."""
        return path.is_file() and self._signatures.get(path.resolve()) == _read_signature(path)


def _read_signature(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
