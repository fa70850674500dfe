"""The annotation review's state: which frame is shown. The verdicts live in the Review, which saves each at once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
import param

import gazelab
from gazelab.errors import InputError
from gazelab.scene.frames import marked_frame
from gazelab.scene.schema import FIELDS
from gazelab.session.annotations import attach_records, find_annotated_row
from gazelab.session.core import Session

from .base import Message, View, served
from .wire import jpeg

if TYPE_CHECKING:
    from gazelab.scene.review import Review

WIDTH = 900  # pixels: enough to read a traffic light


class Reviewer(View):
    """Accept or correct a model's five labels for each frame of a sample."""

    kind = "review"

    number = param.Integer(0, doc="The frame shown, from 0. It starts at the first that needs a verdict.")

    def __init__(self, review: Review, *, sessions: Session | Mapping[str, Session] | None = None) -> None:
        if not isinstance(sessions, Session | Mapping):
            raise InputError("A review needs its frames. Give their session or corpus: view(review, sessions=walks).")
        if not len(review):
            raise InputError("The sample has no frames. Draw one with gazelab.review_sample(annotations).")
        self._review, self._sessions = review, {sessions.name: sessions} if isinstance(sessions, Session) else sessions
        if missing := [name for name in review.sample["session"].unique() if name not in self._sessions]:
            raise InputError(f"The sample has frames of {missing[0]}, which is not in sessions=. Add it.")
        if isinstance(sessions, Session):  # the sessions of a corpus are checked as their frames are shown
            attach_records(review.sample, sessions)
        self._session: Session | None = None
        super().__init__(number=review.next_open() or 0)
        self.param.number.bounds = (0, len(review) - 1)

    def __repr__(self) -> str:
        return repr(self._review)

    @param.depends("number", watch=True)
    def _moved(self) -> None:
        if not self._is_asked:
            self._rebuild()

    def _find_frame(self, item: pd.Series) -> tuple[Session, int]:
        if self._session is None or self._session.name != item["session"]:
            self._session = self._sessions[item["session"]].assign_attrs(name=item["session"])
        return self._session, find_annotated_row(item, self._session)

    @served
    def _show(self, number: int) -> Message:
        with self._asked():
            self.number = number
        item = self._review.item(number)
        try:
            picture: Message = {"jpeg": jpeg(marked_frame(*self._find_frame(item)), WIDTH)}
        except InputError as error:
            picture = {"problem": str(error)}
        said = item.astype(object).where(item.notna(), None)
        return picture | {
            "number": number,
            "place": f"{item['session']} · "
            + (f"{item['time']:.1f} s" if "time" in item else f"row {item['pose_idx']}"),
            "narration": said.get("annotation") or said.get("problem"),
            "model": said.get("model"),
            "labels": {name: said[name] for name in FIELDS},
            "notes": {name: said.get(f"{name}_note") for name in FIELDS},
            **self._get_frame_state(number),
        }

    @served
    def _judge(self, number: int, labels: dict[str, str]) -> Message:
        self._review.record(number, **labels)
        return self._get_frame_state(number)

    @served
    def _accept(self, number: int, fields: list[str]) -> Message:
        verdict = self._review.verdict(number)
        if not fields or any(field not in verdict for field in fields):
            self._review.accept(number, *fields)
        return self._get_frame_state(number)

    @served
    def _clear(self, number: int) -> Message:
        self._review.clear(number)
        return self._get_frame_state(number)

    @served
    def _undo(self) -> Message:
        return self._show(self._review.undo())

    def _get_frame_state(self, number: int) -> Message:
        return {"verdict": self._review.verdict(number), "canUndo": self._review.can_undo}

    @served
    def _agreement(self) -> Message:
        table = gazelab.agreement(self._review.sample, self._review.folder)
        rows = table.reset_index().to_dict("records")
        return {"rows": rows, "reviewers": len(table.attrs["reviewers"]), "simulated": "simulated" in table.attrs}

    def _opening(self) -> Message:
        review = self._review
        return {
            "reviewer": review.reviewer,
            "simulated": review.simulated,
            "fields": [{"name": name} | field._asdict() for name, field in FIELDS.items()],
            "given": [len(review.verdict(number)) for number in range(len(review))],
            "frame": self._show(self.number),
        }

    def _still(self) -> list[Any]:
        from .stills import review_still

        return [review_still(repr(self._review).strip("<>"), self._show(self.number))]
