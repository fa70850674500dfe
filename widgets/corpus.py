"""The corpus browser's state: the table, its quality figures, and the recording that is open."""

from __future__ import annotations

from html import escape
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import param
from IPython.display import HTML

from gazelab.corpus import Corpus
from gazelab.errors import InputError
from gazelab.gaze.core import Gaze
from gazelab.scene.arguments import reject_unused_arguments
from gazelab.subjects import is_placeholder

from .base import Message, View, served
from .gaze import GazeExplorer, require_generator
from .opening import first_readable
from .session import SessionViewer, require_forecaster

TURN = 0.05  # seconds of measuring for each request, so that the open view's requests get their turn
STILL_ROWS = 12

# Each figure's heading and decimals.
FIGURES = {
    "duration": ("Length (s)", 1),
    "rate": ("Rate (Hz)", 0),
    "data_loss": ("Lost (%)", 1),
    "longest_gap": ("Longest gap (s)", 2),
    "rms_s2s": ("RMS‑S2S (°)", 3),
    "accuracy": ("Accuracy (°)", 2),
    "speed": ("Speed (m/s)", 2),
    "gaze_loss": ("Gaze lost (%)", 1),
    "video": ("Video (%)", 0),
    "faults": ("Faults", 0),
}


def figures(recording: Any) -> dict[str, float]:
    """A recording's entries in FIGURES."""
    shared = {"duration": recording.duration, "rate": recording.rate}
    if isinstance(recording, Gaze):
        quality = recording.quality()
        return shared | quality.filter(FIGURES).to_dict() | {"data_loss": 100 * quality["data_loss"]}
    return shared | {
        "speed": pd.Series(recording.speed().values).dropna().median(),
        "gaze_loss": 100 * np.isnan(recording.values("gaze_direction")[:, 0]).mean(),
        "video": 100 * recording.has_video.mean(),
        "faults": len(recording.check(decode=False)),
    }


class CorpusBrowser(View):
    """A sortable table of recordings. The chosen one opens beneath it."""

    kind = "corpus"

    recording: Any = param.Selector(doc="The name of the open recording, or None.")

    def __init__(self, corpus: Corpus[Any], *, forecast: Any = None, model: Any = None) -> None:
        if forecast is not None or model is not None:
            if isinstance(corpus[first_readable(corpus)], Gaze):
                reject_unused_arguments("on a corpus of gaze recordings", forecast=forecast is not None)
            else:
                reject_unused_arguments("on a corpus of sessions", model=model is not None)
            require_forecaster(forecast)
            require_generator(model)
        super().__init__()
        self._corpus, self._forecast, self._model = corpus, forecast, model
        self._figures: dict[str, Message] = {}
        self._viewer: Any = None
        self._open: str | None = None
        self.param.recording.objects = [None, *corpus]

    def __repr__(self) -> str:
        return f"<CorpusBrowser of {self._corpus._summary()}>"

    @property
    def viewer(self) -> Any:
        """The session viewer or gaze explorer that is open, or None."""
        return self._viewer if self._open else None

    @param.depends("recording", watch=True)
    def _change_recording(self) -> None:
        with self._lock:
            if self.recording == self._open:
                return
            try:
                if self.recording is not None:
                    self._show(self.recording)
            except (InputError, OSError):
                self.recording = self._open
                raise
            self._open = self.recording
            self._tell("chosen", name=self._open)

    def _show(self, name: str) -> None:
        if isinstance(self._viewer, SessionViewer):  # one viewer for all sessions, since it holds their edits
            self._viewer.recording = name
            return
        if isinstance(recording := self._corpus[name], Gaze):
            people = self._corpus.select(name=self._corpus.index.drop_duplicates("subject").index)
            supports_identity = self._model is not None and "identity" in self._model.supports
            self._viewer = GazeExplorer(recording, model=self._model, identities=people if supports_identity else None)
        else:
            self._viewer = SessionViewer(self._corpus, forecast=self._forecast, recording=name)
            self._viewer.param.watch(lambda change: setattr(self, "recording", change.new), "recording")
        self._viewer._hosts.add(self)
        self._viewer._rebuild()

    def deliver(self, message: Message) -> None:
        self._tell("inner", **message)

    @served
    def _inner(self, request: Message) -> Message:
        return self._viewer._answer(request)

    @served
    def _choose(self, name: str | None) -> None:
        self.recording = name

    @served
    def _measure(self, names: list[str]) -> dict[str, Message]:
        """The figures of the first of these recordings, and of as many more as one turn allows."""
        began, measured = perf_counter(), {}
        for name in names:
            measured[name] = self._figures_of(name)
            if perf_counter() - began > TURN:
                break
        return measured

    def _figures_of(self, name: str) -> Message:
        if name not in self._figures:
            try:
                self._figures[name] = figures(self._corpus[name])
            except (InputError, OSError) as error:
                self._figures[name] = {"problem": str(error)}
        return self._figures[name]

    def _index(self) -> pd.DataFrame:
        index = self._corpus.index
        if (index["subject"].map(is_placeholder) | (index["subject"].astype(str) == index.index)).all():
            index = index.drop(columns="subject")
        # The heading says so already.
        return index.drop(
            columns=[word for word in ("simulated", "synthetic") if word in index and index[word].eq(True).all()]
        )

    def _opening(self) -> Message:
        index = self._index()
        return {
            "title": self._corpus._summary().replace(f" ({self._corpus.mark})", ""),
            "mark": self._corpus.mark,
            "names": list(self._corpus),
            "index": {name: index[name].astype(object).where(index[name].notna(), None).tolist() for name in index},
            "headings": FIGURES,
            "figures": self._figures,
            "problems": self._corpus.problems,
            "chosen": self._open,
        }

    def _still(self) -> list[Any]:
        index = self._index().head(STILL_ROWS)
        table = pd.DataFrame([self._figures_of(name) for name in index.index], index.index)
        table = table.round({name: decimals for name, (_, decimals) in FIGURES.items()})
        table = index.join(table.rename(columns={name: title for name, (title, _) in FIGURES.items()}), rsuffix=" ")
        table = table.rename_axis(index=None).rename(columns=lambda name: str(name).replace("_", " "))
        heading = f"<b>{escape(self._corpus._summary())}</b>. Run the cell to sort and open them."
        return [
            HTML(f"{heading}<div style='font-size: 85%'>{table.to_html(border=0)}</div>"),
            *(self.viewer._still() if self.viewer else []),
        ]
