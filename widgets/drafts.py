"""Unsaved edits on disk, so that they outlive the process and can be offered to the next viewer."""

import json
import logging
import secrets
from pathlib import Path
from typing import NamedTuple

from gazelab.cache import cache_folder
from gazelab.corpus import Corpus
from gazelab.errors import InputError
from gazelab.scene.journal import digest
from gazelab.session.core import Session
from gazelab.storage import FORMAT_VERSION, require_version
from gazelab.writing import write_atomically

from .edits import Edits, Patch

log = logging.getLogger("gazelab")


class Draft(NamedTuple):
    path: Path
    modified_time: float
    patch: Patch


class DraftStore:
    """One viewer's drafts. Each session has a file for each viewer, so no viewer replaces another's edits."""

    def __init__(self) -> None:
        self.directory = cache_folder() / "edits"
        self._viewer_id = secrets.token_hex(8)

    def update_draft(self, name: str, edits: Edits) -> None:
        """Write the session's draft, or delete it if it has no unsaved edits."""
        path = self.directory / f"{digest(name)}.{edits.checksum}.{self._viewer_id}.json"
        if not edits.is_unsaved:
            path.unlink(missing_ok=True)
            return
        content = {"version": FORMAT_VERSION, "session": name, "patch": edits.create_patch()._asdict()}
        with write_atomically(path, overwrite=True) as temporary_path:
            temporary_path.write_text(json.dumps(content))

    def find_drafts(self, sessions: Corpus[Session]) -> dict[str, list[Draft]]:
        """Return the drafts that would change these sessions, oldest first. Only sessions with a draft are read."""
        names = {digest(name): name for name in sessions}
        drafts_by_name = {}
        for name_digest in sorted(names.keys() & {path.name.split(".")[0] for path in self.directory.glob("*.json")}):
            name = names[name_digest]
            try:
                edits = Edits(sessions[name])
            except (InputError, OSError):  # its drafts stay on disk until the session can be read again
                continue
            paths = self.directory.glob(f"{name_digest}.{edits.checksum}.*.json")
            drafts = sorted(filter(None, map(_read_draft, paths)), key=lambda draft: draft.modified_time)
            edits.apply_patches(draft.patch for draft in drafts)
            if edits.can_undo:
                drafts_by_name[name] = drafts
        return dict(sorted(drafts_by_name.items()))


def delete_draft(draft: Draft) -> None:
    """Delete a draft, unless its viewer is still running and has added edits to it."""
    if _read_draft(draft.path) == draft:
        draft.path.unlink(missing_ok=True)


def _read_draft(path: Path) -> Draft | None:
    try:
        content = json.loads(path.read_bytes())
        require_version(content["version"], path)
        return Draft(path, path.stat().st_mtime, Patch(**content["patch"]))
    except FileNotFoundError:  # its viewer has saved in the meantime
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        log.warning("Cannot read the unsaved edits in %s: %s", path, error)
        return None
