"""The session viewer's state: which session, which moment, and the edits."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import param

from gazelab.arguments import suggest_method_keywords
from gazelab.corpus import Corpus
from gazelab.errors import InputError, require_choice
from gazelab.scene.arguments import require_time_in_session
from gazelab.session import shots
from gazelab.session.core import Session

from . import moments
from .base import Message, View, log, served
from .drafts import DraftStore, delete_draft
from .edits import Edits
from .opening import first_readable
from .saving import SessionWriter

FIRST_WIDTH = 600  # pixels, for a frame that is sent before the browser has said how much room it has


@suggest_method_keywords
class SessionViewer(View):
    """Plays, inspects and cleans a session, or each of a corpus in turn."""

    kind = "session"

    time = param.Number(0.0, doc="The moment shown, in seconds. Setting it shows the nearest sample.")
    row = param.Integer(0, doc="The sample shown.")
    recording: Any = param.Selector(doc="The name of the session shown.")
    forecast = param.Parameter(doc="A fitted forecasting model, or None.")

    def __init__(
        self,
        sessions: Session | Corpus[Session],
        *,
        forecast: Any = None,
        time: float | None = None,
        recording: str | None = None,
    ) -> None:
        super().__init__(forecast=require_forecaster(forecast))
        self._sessions = (
            Corpus.from_recordings({sessions.name: sessions}) if isinstance(sessions, Session) else sessions
        )
        self._edited: dict[str, Edits] = {}
        self._writer = SessionWriter(self._sessions)
        self._draft_store = DraftStore()
        self._offered_drafts = self._draft_store.find_drafts(self._sessions)
        self._draft_error = ""
        self.problems: dict[str, str] = {}  # why the latest save left out a session
        self._width: float = FIRST_WIDTH
        self._name = ""
        self.param.recording.objects = list(self._sessions)
        self.recording = (
            first_readable(self._sessions)
            if recording is None
            else require_choice("recording", recording, list(self._sessions))
        )
        if time is not None:
            self.time = require_time_in_session(time, self.session)

    def __repr__(self) -> str:
        return f"<SessionViewer of {self.session.title} at {self.time:.3f} s>"

    @property
    def session(self) -> Session:
        """The session shown, with its edits."""
        return self._edits.session

    @property
    def unsaved(self) -> bool:
        """Whether any session has edits that no file holds."""
        return any(edits.is_unsaved for edits in self._edited.values())

    @property
    def recoverable(self) -> list[str]:
        """The names of the sessions that an earlier viewer left with unsaved edits."""
        return list(self._offered_drafts)

    def mark(self, start: int, stop: int | None = None, bad: bool = True) -> None:
        """Mark a row, or the rows from `start` up to `stop`, as bad. `bad=False` restores them."""
        stop = start + 1 if stop is None else stop
        if not 0 <= start < stop <= len(self.session):
            raise InputError(f"Can't mark rows {start} to {stop}: {self._name} has {len(self.session)}.")
        self._edit(partial(self._edits.mark, slice(start, stop), bad))

    @served
    def thin(self) -> None:
        """Keep the samples nearest to a 30 Hz clock."""
        self._edit(self._edits.thin)

    @served
    def undo(self) -> None:
        self._edit(self._edits.undo)

    @served
    def redo(self) -> None:
        self._edit(self._edits.redo)

    @served
    def recover_edits(self) -> None:
        """Add the unsaved edits of the sessions in `recoverable` to the current ones. `undo` reverts a session's."""
        with self._lock:
            for name, drafts in list(self._offered_drafts.items()):
                edits = self._edits if name == self._name else self._edited.get(name) or Edits(self._sessions[name])
                edits.apply_patches(draft.patch for draft in drafts)
                self._edited[name] = edits
                self._update_draft(name)
                if not self._draft_error:
                    for draft in drafts:
                        delete_draft(draft)
                del self._offered_drafts[name]
            self._reopen(self.session.row(self.time))

    @served
    def discard_recoverable_edits(self) -> None:
        """Delete the unsaved edits of the sessions in `recoverable` from the disk."""
        with self._lock:
            for drafts in self._offered_drafts.values():
                for draft in drafts:
                    delete_draft(draft)
            self._offered_drafts = {}
            self._tell("edited", **self._edit_state())

    def save(self, path: str | Path | None = None, *, only_edited: bool = False, overwrite: bool = False) -> Path:
        """Write the sessions with all their edits to a file in EgoTraj's layout.

        A session that can't be read is left out, logged, and listed in `problems`.

        Parameters
        ----------
        path : str or Path, optional
            An HDF5 file. The default is a name that ends in _edited.h5, in the working directory.
        only_edited : bool, default False
            Whether to leave out the sessions without edits. Those that the file already holds always stay.
        overwrite : bool, default False
            Whether to replace a file that this viewer did not write.

        Returns
        -------
        Path
            The file that was written.
        """
        with self._lock:
            path = Path(self._writer.suggest_path() if path is None else path).expanduser().absolute()
            edited = self._get_edited_sessions()
            self.problems = self._writer.write_sessions(path, edited, only_edited=only_edited, overwrite=overwrite)
            for name, problem in self.problems.items():
                log.warning("Saved %s without %s: %s", path, name, problem)
            for name, edits in self._edited.items():
                edits.saved = edits.version
                self._update_draft(name)
            self._tell("edited", **self._edit_state())
            return path

    def save_backup(self) -> Path:
        """Write the edited sessions to a new file, and return its path. Their edits stay on offer to later viewers."""
        with self._lock:
            path = self._writer.suggest_path(reuse=False).absolute()
            self._writer.write_sessions(path, self._get_edited_sessions(), only_edited=True)
            return path

    @served
    def _save(self, path: str, only_edited: bool) -> Message:
        return {"path": self.save(path, only_edited=only_edited), "problems": self.problems}

    def _get_edited_sessions(self) -> dict[str, Session]:
        edited = {name: edits.session for name, edits in self._edited.items() if edits.can_undo or edits.is_unsaved}
        return edited | {self._name: self.session}

    def _edit(self, action: Any) -> None:
        with self._lock:
            samples = self._edits.version.samples
            action()
            self._edited[self._name] = self._edits
            self._update_draft(self._name)
            if self._edits.version.samples is samples:
                self._tell("edited", **self._edit_state())
            else:
                self._reopen(self.session.row(self.time))

    def _update_draft(self, name: str) -> None:
        """Put a session's unsaved edits on disk. If that fails they stay in memory, where `save` can reach them."""
        names = list(self._edited) if self._draft_error else [name]  # catch up after a failure
        try:
            for each in names:
                self._draft_store.update_draft(each, self._edited[each])
        except OSError as error:
            if not self._draft_error:
                log.warning("Edits are in memory only, so save them before you stop: %s", error)
            self._draft_error = str(error)
        else:
            self._draft_error = ""

    def _edit_state(self) -> Message:
        edits = self._edits
        draft_times = [draft.modified_time for drafts in self._offered_drafts.values() for draft in drafts]
        return {
            "canUndo": edits.can_undo,
            "canRedo": edits.can_redo,
            "unsaved": self.unsaved,
            "spans": edits.spans(),
            "path": self._writer.suggest_path(),
            "recoverable": self.recoverable,
            "draftTime": max(draft_times, default=None),
            "draftError": self._draft_error,
        }

    @param.depends("recording", watch=True)
    def _change_session(self) -> None:
        with self._lock:
            if (name := self.recording) == self._name:
                return
            try:
                self._edits = self._edited.get(name) or Edits(self._sessions[name])
            except (InputError, OSError):
                if self._name:
                    self.recording = self._name
                raise
            self._name = name
            self._reopen(0)

    def _reopen(self, row: int) -> None:
        self.param.row.bounds = (0, len(self.session) - 1)
        self._report(row)
        self._rebuild()

    @param.depends("forecast", watch=True)
    def _change_forecast(self) -> None:
        require_forecaster(self.forecast)
        self._rebuild()

    @param.depends("time", watch=True)
    def _follow_time(self) -> None:
        if not self._is_asked:
            self._go(self.session.row(self.time))

    @param.depends("row", watch=True)
    def _follow_row(self) -> None:
        if not self._is_asked:
            self._go(self.row)

    def _go(self, row: int) -> None:
        with self._lock:
            self._report(row)
            if self._hosts:  # with its picture, as a kernel that is busy with a cell may not answer requests
                self._tell("moved", moment=self._moments([row])[0])

    @served
    def _report(self, row: int) -> None:
        with self._asked():
            self.param.update(row=row, time=float(self.session.time[row]))

    @served
    def _choose(self, name: str) -> None:
        self.recording = name

    @served
    def _mark(self, start: int, stop: int, bad: bool) -> None:
        self.mark(start, stop, bad)

    def _moments(self, rows: list[int]) -> list[Message]:
        return moments.moments(self.session, rows, self._width, self.forecast)

    @served
    def _fetch(self, rows: list[int], width: float) -> Message:
        self._width, began = width, perf_counter()
        return {"moments": self._moments(rows), "seconds": perf_counter() - began}

    @served
    def _faults(self) -> list[Message]:
        # Looking for lag decodes hundreds of frames, so it is left to calibrate().
        return self._edits.version.samples.check(decode=False).to_dict("records")

    def _opening(self) -> Message:
        session = self._edits.version.samples
        ends = [str(session.attrs[key]) for key in ("from", "to") if key in session.attrs]
        return {
            "name": self._name,
            "names": list(self._sessions),
            "mark": session.mark,
            "route": " → ".join(ends),
            "hasVideo": bool(np.any(session.has_video)),
            "overlays": moments.overlays(session, self.forecast is not None),
            "classes": [(name, shots.CLASS_COLOURS[name]) for name in shots.CLASSES],
            "limbs": shots.LIMBS,
            "model": None if self.forecast is None else type(self.forecast).__name__,
            "horizon": None if self.forecast is None else self.forecast.protocol.leads[-1],
            "level": moments.LEVEL,
            "curves": moments.curves(session),
            "edits": self._edit_state(),
            "moment": self._moments([self.row])[0],
        }

    def _still(self) -> list[Any]:
        from .stills import session_still

        return [session_still(self.session, self._moments([self.row])[0])]


def require_forecaster(model: Any) -> Any:
    if model is not None:
        if not hasattr(model, "can_predict"):
            raise InputError(f"forecast= takes a model such as gazelab.Forecaster, not a {type(model).__name__}.")
        model.require_fitted()
    return model
