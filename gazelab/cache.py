"""Where results that can be made again are kept."""

import os
from pathlib import Path

from .errors import InputError


def cache_folder(cache: str | Path | None = None) -> Path:
    """The folder given, else GAZELAB_CACHE, else ~/.cache/gazelab."""
    folder = Path(cache or os.environ.get("GAZELAB_CACHE") or "~/.cache/gazelab").expanduser()
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder as the cache.")
    return folder.absolute()
