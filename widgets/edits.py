"""The edits made to one session, with undo."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gazelab import clock
from gazelab.errors import InputError
from gazelab.scene.provenance import compute_session_checksum
from gazelab.session.annotations import locate, move_records
from gazelab.session.core import Session

THIN_RATE = 30.0


class Version(NamedTuple):
    samples: Session  # without marks
    bad: np.ndarray
    original_rows: np.ndarray  # of each sample, in the session before thinning
    is_changed: np.ndarray  # whether an edit has changed the sample's mark, even if a later one changed it back


class Patch(NamedTuple):
    """The edits to a session, relative to its original rows. Spans are [start, stop) pairs."""

    is_thinned: bool
    marked_spans: list[list[int]]
    restored_spans: list[list[int]]


class Edits:
    def __init__(self, session: Session) -> None:
        self._original = session
        unmarked = session.mark_bad(slice(None), False) if session.bad.any() else session
        self._done = [Version(unmarked, session.bad, np.arange(len(session)), np.zeros(len(session), bool))]
        self._undone: list[Version] = []
        self.saved = self._done[0]

    @property
    def version(self) -> Version:
        return self._done[-1]

    @cached_property
    def checksum(self) -> str:
        return compute_session_checksum(self._original)

    @cached_property
    def session(self) -> Session:
        return self.version.samples.mark_bad(self.version.bad) if self.can_undo else self._original

    @property
    def is_unsaved(self) -> bool:
        return self.version is not self.saved

    @property
    def can_undo(self) -> bool:
        return len(self._done) > 1

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def mark(self, rows: slice, bad: bool) -> None:
        self._add(_mark_rows(self.version, rows, bad))

    def thin(self) -> None:
        samples = self.version.samples
        if not _can_thin(samples):
            raise InputError(f"{samples.name} is at {samples.rate:.3g} Hz, so there is nothing to thin.")
        self._add(_thin_samples(self.version))

    def create_patch(self) -> Patch:
        _, bad, rows, is_changed = self.version
        marked_spans, restored_spans = (
            [[int(rows[start]), int(rows[stop - 1]) + 1] for start, stop in clock.runs(is_changed & mask)]
            for mask in (bad, ~bad)
        )
        return Patch(len(rows) < len(self._original), marked_spans, restored_spans)

    def apply_patches(self, patches: Iterable[Patch]) -> None:
        """Add the edits of `patches` to the current ones, as a single undo step."""
        version = self.version
        for patch in patches:
            if patch.is_thinned and len(version.bad) == len(self._original) and _can_thin(version.samples):
                version = _thin_samples(version)
            for spans, bad in ((patch.marked_spans, True), (patch.restored_spans, False)):
                for span in spans:
                    version = _mark_rows(version, slice(*np.searchsorted(version.original_rows, span)), bad)
        self._add(version)

    def undo(self) -> None:
        if self.can_undo:
            self._undone.append(self._done.pop())
            self.__dict__.pop("session", None)

    def redo(self) -> None:
        if self.can_redo:
            self._done.append(self._undone.pop())
            self.__dict__.pop("session", None)

    def spans(self) -> np.ndarray:
        """(start, stop) rows of each run of marks."""
        return clock.runs(self.version.bad).astype(np.int32)

    def _add(self, version: Version) -> None:
        if version is not self.version:
            self._undone = [version]
            self.redo()


def _mark_rows(version: Version, rows: slice, bad: bool) -> Version:
    """Return the version with these rows marked or restored, or `version` itself if that changes nothing."""
    if (version.bad[rows] == bad).all():
        return version
    marks = version.bad.copy()
    marks[rows] = bad
    return version._replace(bad=marks, is_changed=version.is_changed | (marks != version.bad))


def _can_thin(samples: Session) -> bool:
    return samples.rate > 1.05 * THIN_RATE


def _thin_samples(version: Version) -> Version:
    """Keep the sample nearest to each tick of a 30 Hz clock. Annotations move to the kept samples."""
    samples = version.samples
    ticks = (samples.time - samples.time[0]) * THIN_RATE
    tick = np.round(ticks)
    group = np.cumsum(np.r_[True, np.diff(tick) != 0]) - 1
    order = np.lexsort([np.abs(ticks - tick), group])
    rows = order[np.r_[True, np.diff(group[order]) > 0]]
    thinned = Session(samples.data.isel(time=rows))
    if records := locate(samples.attrs.get("annotations", []), samples.time):
        moved = move_records(records, [group[record["pose_idx"]] for record in records], thinned)
        thinned = thinned.assign_attrs(annotations=moved)
    return Version(thinned, version.bad[rows], version.original_rows[rows], version.is_changed[rows])
