"""The files in a user's folder."""

import os
from pathlib import Path


def files_under(path: Path) -> list[Path]:
    """Every file at or below `path`, sorted. Links are followed once; hidden files and macOS's copies are left out."""
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    visited = set()
    for folder, folders, files in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        parent = Path(folder)
        found += [parent / name for name in sorted(files) if not name.startswith(".")]
    return found
