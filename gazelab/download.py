"""Downloads that resume and are verified, whole or a few members of a remote zip."""

import hashlib
import io
import logging
import time
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import httpx

from .archives import extract_member, intact, require_room, unpack, unpack_into
from .catalog import DatasetEntry, Download, load_catalog
from .errors import InputError
from .model_hub import download_dataset, download_model, translate_hub_errors
from .progress import progress
from .writing import move_file, name_target_in_errors

RETRY_WAITS = (0.5, 2.0, 8.0)  # seconds before each new attempt after one that brought nothing
VIDEO_ARCHIVES = "*videos*.zip"  # of EgoTraj
BYTES_BAR: dict[str, Any] = {"unit": "B", "unit_scale": True}

log = logging.getLogger("gazelab")


def fetch(
    name: str,
    to: str | Path | None = None,
    *,
    subjects: Collection[int] | None = None,
    rounds: Collection[int] | None = None,
    videos: bool = False,
    catalog: str | Path | None = None,
) -> Path:
    """Download a catalog entry and return its folder. What is already there and intact is not downloaded again.

    Parameters
    ----------
    name : str
        The catalog entry.
    to : str or Path, optional
        The output directory. By default `name` under $GAZELAB_DATA or ~/gazelab_data, and for a model the Hugging
        Face cache.
    subjects, rounds : collection of int, optional
        For GazeBase: take only these people's zips, about 8 MB each, out of the 6.7 GB archive.
    videos : bool, default False
        For EgoTraj: also download the video archives, and unpack them into ``videos/``.
    catalog : str or Path, optional
        Your own catalog file.

    Returns
    -------
    Path
        The directory that holds the files.
    """
    entries = load_catalog(catalog)
    entry, folder = entries[name], Path(to).expanduser() if to else entries.folder(name)
    is_partial = subjects is not None or rounds is not None
    if is_partial and getattr(entry, "layout", None) != "gazebase":
        raise InputError(f"Only GazeBase can be fetched by subject or round. Fetch {name} whole.")
    if videos and not (entry.hub and getattr(entry, "layout", None) == "egotraj"):
        raise InputError(f"videos=True applies to EgoTraj only, got the entry {name!r}. Leave it out.")
    if entry.hub and isinstance(entry, DatasetEntry):
        return _fetch_hub_dataset(entry, folder, videos)
    if entry.hub:
        with translate_hub_errors(entry.hub):
            return download_model(entry.hub, folder if to else None)
    if not entry.files:
        raise InputError(f"{name} has no address to download from. See {entry.homepage or 'its catalog entry'}.")
    # Byte ranges must count the file's own bytes, not those of a compressed transfer.
    with httpx.Client(follow_redirects=True, timeout=60, headers={"Accept-Encoding": "identity"}) as client:
        for file in entry.files:
            if is_partial:
                _some_subjects(client, file, folder, subjects, rounds)
                continue
            _whole(client, file, folder / file.name)
            if file.unpack:
                unpack(folder / file.name, folder / Path(file.name).stem)
    return folder


def checksum(path: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with (
        path.open("rb") as file,
        progress(None, f"Checking {path.name}", total=path.stat().st_size, **BYTES_BAR) as bar,
    ):
        while block := file.read(2**22):
            digest.update(block)
            bar.update(len(block))
    return digest.hexdigest()


def _whole(client: httpx.Client, file: Download, path: Path) -> None:
    if path.exists():
        if not _matches(path, file):
            raise InputError(f"{path} exists but does not have the catalog's checksum. Move it away and fetch again.")
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.part")
    with (
        name_target_in_errors(path, part),
        part.open("ab") as output,
        progress(None, file.name, total=file.bytes, initial=output.tell(), **BYTES_BAR) as bar,
    ):

        def resume() -> None:
            with client.stream("GET", file.url, headers={"Range": f"bytes={output.tell()}-"}) as response:
                if response.status_code == 416:  # nothing is left to send
                    return
                if response.raise_for_status().status_code != 206:  # this server sends only whole files
                    output.truncate(0)
                    output.seek(0)
                remaining = int(response.headers.get("Content-Length", 0))
                require_room(remaining, path)
                bar.n, bar.total = output.tell(), file.bytes or (remaining and output.tell() + remaining)
                for block in response.iter_bytes():
                    bar.update(output.write(block))
                    if file.bytes and output.tell() > file.bytes:
                        return

        _persist(resume, file.url, output.tell)
    if not _matches(part, file):
        part.unlink()
        raise InputError(f"{file.url} did not arrive with the catalog's size and checksum. Fetch it again.")
    move_file(part, path, overwrite=False)


def _matches(path: Path, file: Download) -> bool:
    sums = {"md5": file.md5, "sha256": file.sha256}
    return file.bytes in (None, path.stat().st_size) and all(
        checksum(path, algorithm) == expected for algorithm, expected in sums.items() if expected
    )


def _some_subjects(
    client: httpx.Client, file: Download, folder: Path, subjects: Collection[int] | None, rounds: Collection[int] | None
) -> None:
    from .gaze.readers.gazebase import SUBJECT_ZIP

    if not file.bytes:
        raise InputError(f"To take parts of {file.name}, its catalog entry must give `bytes`.")
    remote = io.BufferedReader(_RemoteFile(client, file.url, file.bytes), 2**18)
    with intact(file.url), zipfile.ZipFile(remote) as archive:
        members = {
            divmod(int(match[1]), 1000): member
            for member in archive.infolist()
            if (match := SUBJECT_ZIP.fullmatch(member.filename)) and (rounds is None or int(match[1][0]) in rounds)
        }
        chosen = {key: member for key, member in members.items() if subjects is None or key[1] in subjects}
        if not chosen:
            raise InputError(
                f"{file.name} has none of these subjects in these rounds. Rounds run from 1 to 9, and subjects are "
                "numbered without the round: Subject_2007.zip is subject 7."
            )
        if absent := sorted(set(subjects or ()) - {subject for _, subject in chosen}):
            log.warning("%s has no subjects %s in these rounds.", file.name, absent)
        for (round, subject), member in progress(chosen.items(), "Subjects", unit="zip"):
            path = folder / f"Round_{round}" / f"Subject_{round}{subject:03}.zip"
            if not path.exists():
                extract_member(archive, member, path)
            elif zlib.crc32(path.read_bytes()) != member.CRC:
                raise InputError(
                    f"{path} exists but does not have the archive's checksum. Move it away and fetch again."
                )


class _RemoteFile(io.RawIOBase):
    """A file on a server that honours range requests."""

    def __init__(self, client: httpx.Client, url: str, size: int) -> None:
        self.client, self.url, self.size, self.place = client, url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.place = max(0, offset + (0, self.place, self.size)[whence])
        return self.place

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self.size - self.place)

        def request() -> None:
            wanted = f"{self.place}-{self.place + count - 1}"
            with self.client.stream("GET", self.url, headers={"Range": f"bytes={wanted}"}) as response:
                if response.raise_for_status().headers.get("Content-Range") != f"bytes {wanted}/{self.size}":
                    raise InputError(f"{self.url} does not serve parts of the catalog's file. Fetch it whole.")
                buffer[:count] = response.read()

        if count <= 0:
            return 0
        _persist(request, self.url, self.tell)
        self.place += count
        return count


def _persist(attempt: Callable[[], None], url: str, done: Callable[[], int]) -> None:
    """Repeat `attempt` after a broken connection or a busy server, for as long as it gets further."""
    failures, furthest = 0, done()
    while True:
        try:
            return attempt()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
            failures, furthest = (0, done()) if done() > furthest else (failures + 1, furthest)
            if failures > len(RETRY_WAITS) or (status and status < 500 and status != 429):
                cause = f"status {status}" if status else str(error) or type(error).__name__
                raise InputError(
                    f"Could not download {url} ({cause}). Check the address and the connection; "
                    "fetching again continues where this stopped."
                ) from None
            time.sleep(RETRY_WAITS[failures - 1] if failures else 0)


def _fetch_hub_dataset(entry: DatasetEntry, directory: Path, videos: bool) -> Path:
    ignore_patterns = [VIDEO_ARCHIVES] if entry.layout == "egotraj" and not videos else []
    with translate_hub_errors(str(entry.hub)):
        directory = download_dataset(str(entry.hub), directory, ignore_patterns)
    if videos:
        for archive in sorted(directory.rglob(VIDEO_ARCHIVES)):
            unpack_into(archive, directory / "videos")
    return directory
