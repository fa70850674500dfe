"""Zip archives, read within the limits and never outside their folder."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import limits
from .errors import InputError
from .progress import progress
from .writing import reserve_temporary_path, write_atomically


@contextmanager
def intact(source: Path | str) -> Iterator[None]:
    """Turn what a broken or encrypted archive raises into an error that names it."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{source} is damaged or cut short ({error}). Download it again.") from None


def read_member(archive: zipfile.ZipFile, member: str) -> bytes:
    size = archive.getinfo(member).file_size
    limits.require_bytes(size, member)
    with archive.open(member) as file:
        return file.read(size)  # with a size, no more is inflated than the archive declares


def unpack(path: Path, folder: Path) -> None:
    """Unpack into `folder`, whole or not at all, unless that exists already."""
    if folder.exists():
        return
    with intact(path), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        for member in members:
            limits.require_bytes(member.file_size, f"{member.filename} in {path}")
        require_room(sum(member.file_size for member in members), folder)
        with reserve_temporary_path(folder) as unpacked:
            unpacked.mkdir()
            for member in progress(members, f"Unpacking {path.name}", unit="file"):
                archive.extract(member, unpacked)  # which strips "..", drives and leading slashes, and makes no links
            unpacked.rename(folder)


def unpack_into(path: Path, directory: Path) -> None:
    """Add the archive's files to `directory`, which other archives share. Existing files are kept.

    A top-level directory of the same name in the archive is not repeated.
    """
    with intact(path), zipfile.ZipFile(path) as archive:
        members = {}
        for member in archive.infolist():
            target = directory / member.filename.removeprefix(f"{directory.name}/")
            if not target.resolve().is_relative_to(directory.resolve()):
                raise InputError(f"{path} holds {member.filename!r}, which would be unpacked outside {directory}.")
            if not (member.is_dir() or target.exists()):
                members[target] = member
        require_room(sum(member.file_size for member in members.values()), directory)
        for target, member in progress(members.items(), f"Unpacking {path.name}", unit="file"):
            extract_member(archive, member, target)


def extract_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> None:
    limits.require_bytes(member.file_size, member.filename)
    with (
        write_atomically(path, overwrite=False) as temporary_path,
        archive.open(member) as source,
        temporary_path.open("wb") as output,
    ):
        shutil.copyfileobj(source, output, 2**24)  # zipfile checks the CRC


def require_room(size: int, path: Path) -> None:
    if size > (free := shutil.disk_usage(path.parent).free):
        raise InputError(f"{path} needs {size / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are free. Use another disk.")
