"""The record of a folder of results: what ran, on what, and which files it made."""

import hashlib
import json
import os
import platform
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..listing import files_under
from ..output_log import read_output_log
from ..progress import progress
from ..storage import FORMAT_VERSION, is_saved_file, require_version
from ..writing import write_atomically

FILE_NAME, INDEX, LOCK = "manifest.json", "index.html", ".lock"
PACKAGES = ("gazelab", "numpy", "scipy", "pandas", "xarray", "numba", "torch", "transformers", "papermill")
REVIEW_SUFFIX = ".review.jsonl"  # a notebook may create such a file, but it holds a person's verdicts
WATCH_EVERY = 1.0  # seconds
GRACE = 10 * 10**9  # nanoseconds for which a killed run's kernel may still have been writing


class Manifest:
    """`steps` maps each notebook's name to its record; `files` there maps each file it made to its time of writing."""

    def __init__(self, out: Path) -> None:
        self.out, self.path = out, out / FILE_NAME
        self.steps: dict[str, dict[str, Any]] = {}
        if self.path.exists():
            try:
                content = json.loads(self.path.read_bytes())
                version, self.steps = content["gazelab_manifest"], dict(content["steps"])
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{self.path} was not written by gazelab run. Choose another --out.") from None
            require_version(version, self.path)
            for name, record in self.steps.items():
                if not record.get("logged"):
                    self._migrate_record(name, record)

    def _migrate_record(self, name: str, record: dict[str, Any]) -> None:
        """Keep only gazelab's own files in a record made without an output log, which lists all that appeared."""
        record["files"] = {
            file: written
            for file, written in record["files"].items()
            if file in get_page_names(name) or is_saved_file(self.out / file)
        }
        record["logged"] = True

    def write(self) -> None:
        with write_atomically(self.path, overwrite=True) as temporary_path:
            temporary_path.write_text(
                json.dumps({"gazelab_manifest": FORMAT_VERSION, "steps": self.steps}, indent=1, default=str)
            )

    def present(self) -> dict[str, int]:
        """The files in the folder, with their times of writing. Links to other folders are not followed."""
        found = {}
        for folder, _, files in os.walk(self.out):
            for path in (Path(folder, file) for file in files):
                with suppress(FileNotFoundError):
                    found[path.relative_to(self.out).as_posix()] = path.lstat().st_mtime_ns
        return {name: written for name, written in found.items() if name not in (FILE_NAME, INDEX, LOCK)}

    def remove(self, name: str) -> None:
        """Forget a step and delete its files, except those that were changed since."""
        record, present = self.steps.pop(name), self.present()
        slack = GRACE if record["status"] == "running" else 0
        for file in present.keys() & record["files"].keys():
            is_unchanged = present[file] <= max(record["files"][file], record["watched"]) + slack
            if is_unchanged and not file.endswith(REVIEW_SUFFIX):
                (self.out / file).unlink()
                for folder in Path(file).parents[:-1]:
                    with suppress(OSError):
                        (self.out / folder).rmdir()

    @contextmanager
    def watching(self, name: str) -> Iterator[Path]:
        """Yield the path of an output log, and credit the files logged there to a step as they appear.

        They are thus known even if the run is killed.
        """
        record, before, stop = self.steps[name], self.present(), threading.Event()
        made_here = {file for step in self.steps.values() for file in step["files"]}

        log_directory = tempfile.TemporaryDirectory()
        log_path = Path(log_directory.name, "outputs.jsonl")
        log_path.touch()
        record["logged"] = True

        def note() -> None:
            record["watched"] = time.time_ns()
            present = self.present()
            root = self.out.resolve()
            logged = {
                path.relative_to(root).as_posix() for path in read_output_log(log_path) if path.is_relative_to(root)
            }
            created = logged - before.keys()
            rewritten = {file for file in logged & made_here if present.get(file) != before.get(file)}
            credited = record["files"].keys() | get_page_names(name) | created | rewritten
            record["files"] = {file: written for file, written in present.items() if file in credited}
            self.write()

        def watch() -> None:
            while not stop.wait(WATCH_EVERY):
                note()

        note()
        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield log_path
        finally:
            stop.set()
            watcher.join()
            with log_directory:
                note()


def get_page_names(step_name: str) -> set[str]:
    """Return the names of the files that the runner itself writes for a step."""
    return {f"{step_name}.ipynb", f"{step_name}.html"}


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def fingerprint(path: Path, out: Path) -> str:
    """A file's SHA-256. For a folder, that of a `sha256sum` listing of its files, without the results in `out`."""
    if path.is_file():
        return _sha256(path)
    files = [
        file for file in files_under(path.absolute()) if file.is_file() and not file.is_relative_to(out.absolute())
    ]
    with ThreadPoolExecutor(4) as pool:
        sums = list(progress(pool.map(_sha256, files), f"Checksums of {path.name}", total=len(files), unit="file"))
    lines = (
        f"{each}  {file.relative_to(path.absolute()).as_posix()}\n" for each, file in zip(sums, files, strict=True)
    )
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
