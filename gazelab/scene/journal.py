"""Results that are appended as they come, so that an interrupted job loses nothing."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..storage import FORMAT_VERSION, require_version, to_json


def digest(*parts: Any) -> str:
    """A short name for everything that a result depends on."""
    return hashlib.sha256(to_json(parts).encode()).hexdigest()[:20]


class Journal:
    """A dictionary kept as a file of JSON lines. The last value of a key wins."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, Any] = {}
        self._byte_count = 0  # of the file content that `entries` reflects
        self.refresh()

    def refresh(self) -> None:
        """Read the file again if another object or process has appended to it."""
        if not self.path.exists() or self.path.stat().st_size == self._byte_count:
            return
        content = self.path.read_bytes()
        entries: dict[str, Any] = {}
        for line in content.splitlines():
            try:
                record = json.loads(line)
            except ValueError:  # a write that was cut short counts as not made
                continue
            require_version(record["version"], self.path)
            entries |= record["entries"]
        self.entries = entries
        self._byte_count = len(content)

    def update(self, entries: Mapping[str, Any]) -> None:
        """Add entries, which are on the disk when this returns. A failure raises an OSError that names the file."""
        # Starting with the line break keeps this record apart from one that was cut short.
        line = b"\n" + to_json({"version": FORMAT_VERSION, "entries": entries}).encode()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, f"Cannot write the file ({error.strerror})", str(self.path)) from error
        self.entries |= entries
        self._byte_count += len(line)

    def require_writable(self) -> None:
        """Raise now, before any expensive work, if `update` would fail."""
        self.update({})
