"""A directory of synthetic recordings: the recipe that says what made them, and the names of their files."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..errors import InputError, OutputExistsError
from ..provenance import validate_provenance
from ..serialization import from_json, to_json
from ..storage import FORMAT_VERSION, require_version
from ..writing import write_atomically

RECIPE = "recipe.json"
MAX_STEM_LENGTH = 240  # ASCII characters; file systems allow 255 bytes
HIDDEN_OR_RESERVED = re.compile(r"\.|$|(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)  # devices on Windows


@contextmanager
def claim_directory(
    directory: Path, recipe: dict[str, Any], compute_format_1_digest: Callable[[], str]
) -> Iterator[None]:
    """Raise unless `directory` is new or has the same `recipe`. Of two concurrent runs, one creates the recipe file.

    The recipe of format 1 was a single digest. A block that fails before any recording exists releases the directory.
    """
    path, is_owner = directory / RECIPE, False
    if _has_recordings(directory) and not path.exists():
        raise InputError(f"{directory} holds .h5 files that sample_corpus did not write. Give a new folder.")
    with suppress(OutputExistsError):
        with write_atomically(path, overwrite=False) as temporary_path:
            temporary_path.write_text(to_json({"version": FORMAT_VERSION, "recipe": recipe}))
        is_owner = True
    stored = _read_recipe_file(path)
    problem = f"{directory} belongs to another run of sample_corpus"
    if "recipe" in stored:
        validate_provenance(stored["recipe"], recipe, problem, "Give a new folder.")
    elif stored.get("sha256") != compute_format_1_digest():
        raise InputError(f"{problem}, with another model, seed, condition or release of gazelab. Give a new folder.")
    try:
        yield
    except BaseException:
        if is_owner and not _has_recordings(directory):
            path.unlink()
        raise


def get_recording_path(directory: Path, name: str) -> Path:
    """Return the file of the recording `name`: its percent-encoding, or if that is unusable, its start and a digest."""
    stem = quote(name, safe=" ")
    if len(stem) > MAX_STEM_LENGTH or HIDDEN_OR_RESERVED.match(stem):
        readable_part = re.sub(r"\W", "_", name[:50])
        stem = f"{readable_part}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return directory / f"{stem}.h5"


def _has_recordings(directory: Path) -> bool:
    return any(directory.glob("*.h5"))


def _read_recipe_file(path: Path) -> dict[str, Any]:
    try:
        stored = from_json(path.read_text())
        require_version(stored["version"], path)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is damaged, or sample_corpus did not write it. Give a new folder.") from None
    return stored
