"""Pseudonyms and seeds that can be recomputed from the source recordings, and from nothing stored with the output."""

import hashlib
import hmac
import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..errors import InputError, OutputExistsError, require_choice
from ..serialization import to_json
from ..tables import export_table, read_table


@dataclass(frozen=True)
class Pseudonymizer:
    """Keyed by the source samples, since a hash of names and a seed alone is reversed by trying the names."""

    secret: bytes

    @classmethod
    def from_sources(cls, sources: Sequence[Any], seed: int) -> Self:
        """`sources` holds the name, subject and checksum of each source recording."""
        return cls(hashlib.sha256(to_json([seed, sorted(map(to_json, sources))]).encode()).digest())

    def derive_digest(self, *labels: Any) -> bytes:
        return hmac.digest(self.secret, to_json(labels).encode(), "sha256")

    def derive_seed(self, *labels: Any) -> int:
        return int.from_bytes(self.derive_digest("seed", *labels)[:7])

    def derive_name(self, *labels: Any) -> str:
        """Ten letters. Digits would be read as a number, and could be mistaken for a subject's."""
        return "".join(string.ascii_lowercase[byte % 26] for byte in self.derive_digest("name", *labels)[:10])


def validate_key_file(key_file: str | Path, output_directory: Path, identity: object) -> Path:
    """Return `key_file` as a path, or raise if no key may be written there."""
    path = Path(key_file).expanduser()
    if not (isinstance(identity, str) and identity == "new"):
        raise InputError("key_file has no effect unless identity='new', which is what gives pseudonyms. Drop it.")
    if path.resolve().is_relative_to(output_directory.resolve()):
        raise InputError(
            f"key_file={str(path)!r} is inside the output directory {output_directory}, and would be shared with it. "
            "Pass a path outside that directory."
        )
    require_choice("suffix of key_file", path.suffix.lower(), (".csv", ".tsv", ".parquet"))
    return path


def write_key_file(key: pd.DataFrame, path: Path) -> None:
    """Write `key`, readable by its owner alone. A file that already holds it is kept, and any other is refused."""
    if not path.exists():
        export_table(key, path)
        path.chmod(0o600)
    elif set(read_table(path).get("name", ())) != set(key["name"]):
        raise OutputExistsError(f"key_file={str(path)!r} exists, and is not this run's key. Pass another path.")
