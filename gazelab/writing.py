"""The one way in which gazelab writes a file."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from .errors import InputError, OutputExistsError
from .output_log import log_output

# Whether an existing file may be replaced, or a predicate on its path that decides it.
OverwritePolicy = bool | Callable[[Path], bool]
MAX_NAME_LENGTH = 50  # characters of up to 4 bytes, so that a temporary name stays within 255 bytes


@contextmanager
def write_atomically(path: str | Path, *, overwrite: OverwritePolicy) -> Iterator[Path]:
    """Yield a temporary path whose content moves to `path` if the block ends without an error.

    A failed write leaves nothing behind. What a killed process left is removed by the next write to `path`.

    Parameters
    ----------
    path : str or Path
        The target file. Missing parent directories are created.
    overwrite : bool or callable
        Whether an existing file may be replaced, or a predicate that is called with its path. It is checked before
        the block, and again when the file is moved.

    Raises
    ------
    OutputExistsError
        If `path` exists and `overwrite` does not permit replacing it.
    OSError
        If writing fails. Its `filename` is `path`.
    """
    path = validate_output_path(path, overwrite=overwrite)
    with reserve_temporary_path(path) as temporary_path:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        move_file(temporary_path, path, overwrite=overwrite)


@contextmanager
def reserve_temporary_path(path: Path) -> Iterator[Path]:
    """Yield an unused hidden path beside `path`, and delete the file or directory that the block leaves there."""
    prefix = f".{path.name[:MAX_NAME_LENGTH]}."
    temporary_path = path.with_name(f"{prefix}{secrets.token_hex(4)}.part")
    with (
        name_target_in_errors(path, temporary_path),
        _create_parent_directories(path),
        _lock_temporary_path(temporary_path),
    ):
        _remove_stale_paths(path.parent, prefix)
        yield temporary_path


@contextmanager
def name_target_in_errors(path: Path, temporary_path: Path) -> Iterator[None]:
    """Give `path` as the file name of an OSError that names `temporary_path`, or no file."""
    try:
        yield
    except OSError as error:
        is_about_other_file = error.filename is not None and temporary_path.stem not in str(error.filename)
        if isinstance(error, InputError) or is_about_other_file:
            raise
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, f"Cannot write the file ({cause})", str(path)) from error


def validate_output_path(path: str | Path, *, overwrite: OverwritePolicy) -> Path:
    """Return `path` with ~ expanded, or raise if `write_atomically` would refuse it. Call it before long work."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a directory. Pass the path of a file.")
    if not callable(overwrite) and overwrite not in (True, False):
        raise InputError(f"overwrite must be True or False, got {overwrite!r}.")
    if os.path.lexists(path) and not (overwrite(path) if callable(overwrite) else overwrite):
        raise OutputExistsError(f"{path} already exists. Pass another path, or overwrite=True to replace it.")
    return path


@contextmanager
def _create_parent_directories(path: Path) -> Iterator[None]:
    """Create the missing parents of `path`, and remove those that are still empty if the block fails."""
    missing_directories = [parent for parent in path.parents if not parent.exists()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for directory in missing_directories:
            with suppress(OSError):
                directory.rmdir()
        raise


@contextmanager
def _lock_temporary_path(temporary_path: Path) -> Iterator[None]:
    """Own `temporary_path` during the block, then delete it. The system releases the lock of a killed process."""
    lock_path = temporary_path.with_suffix(".lock")  # a separate file, since HDF5 locks the files that it opens
    lock = FileLock(lock_path, timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path)
        temporary_path.unlink(missing_ok=True)
        lock.release()
        lock_path.unlink(missing_ok=True)


def _remove_stale_paths(directory: Path, prefix: str) -> None:
    pattern = re.compile(re.escape(prefix) + r"[0-9a-f]{8}\.part")
    for name in filter(pattern.fullmatch, os.listdir(directory)):  # noqa: PTH208 (a Path for each entry is slow)
        # A live writer's lock raises filelock.Timeout, and another user's file PermissionError.
        with suppress(OSError), _lock_temporary_path(directory / name):
            pass


def move_file(source: Path, target: Path, *, overwrite: OverwritePolicy) -> None:
    """Move `source` to `target`. Unlike a rename, a hard link fails if another process created `target` first."""
    try:
        try:
            target.hardlink_to(source)
        except OSError:  # the target exists, or the file system (FAT, some network shares) has no hard links
            target.touch(exist_ok=False)
            source.replace(target)
    except FileExistsError:
        validate_output_path(target, overwrite=overwrite)
        with suppress(OSError):  # a private file stays private, where the file system has modes
            shutil.copymode(target, source)
        source.replace(target)
    source.unlink(missing_ok=True)
    log_output(target)
