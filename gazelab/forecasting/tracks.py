"""Sessions laid end to end as plain arrays, so that any batch of windows is cut by indexing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..corpus import Corpus
from ..errors import InputError
from ..session import rotation
from ..session.core import Session
from ..session.shots import PEOPLE
from ..subjects import PLACEHOLDER_PREFIX, normalize_subject
from ..weights import compute_checksum
from .inputs import SHOT_WIDTHS, VARIABLES, has_input, shot_table

LEVEL_ENOUGH = 0.1  # a head whose forward axis has less than this on the ground plane has no heading of its own
POINTERS = {"first": "rows", "last": "rows", "shot": "shots"}

Walks = Corpus[Session] | Session | Sequence[Session]


@dataclass(frozen=True, eq=False)
class Tracks:
    """`rows` and `shots` hold arrays by name. No value in a row depends on a later row, except `last`."""

    rows: dict[str, np.ndarray]
    shots: dict[str, np.ndarray]
    names: list[str]
    subjects: list[Any]
    lengths: list[int]
    inputs: set[str]  # the letters that some session has
    calibrated: bool  # every session maps gaze to pixels
    simulated: bool

    @classmethod
    def of_session(cls, session: Session, letters: str = "Y") -> Tracks:
        first, last = np.arange(len(session)), np.arange(len(session))
        tracked = np.zeros(len(session), bool)
        for start, stop in session.stretches():
            first[start:stop], last[start:stop], tracked[start:stop] = start, stop - 1, True
        turns = np.where(tracked[:, None], rotation.normalize(session.values("rotation")), [1.0, 0, 0, 0])
        turns[1:] *= np.cumprod(np.where(rotation.dot(turns[:-1], turns[1:]) < 0, -1, 1))[:, None]
        forward = rotation.rotate(turns, rotation.FORWARD)
        rows = {
            "time": session.time,
            # A break counts as one second, so that the clock always advances.
            "step": np.where(first == np.arange(len(session)), 1.0, np.diff(session.time, prepend=0)),
            "first": first,
            "last": last,
            "position": np.where(tracked[:, None], session.values("position"), 0),
            "rotation": turns.astype(np.float32),
            "forward": forward.astype(np.float32),
            "heading": _heading(forward, first),
        }
        if "G" in letters:
            rows["gaze"] = session.gaze_angles().astype(np.float32)
            rows["gaze_pixel"] = _gaze_pixels(session, rows["gaze"])
        shots = _shots(session, letters)
        rows["shot"] = session.values("shot_index") + 1 if len(shots["people_track"]) > 1 else np.zeros_like(first)
        present = {letter for letter in VARIABLES if has_input(session, letter)}
        subject, simulated = session.attrs.get("subject", session.name), bool(session.attrs.get("simulated"))
        return cls(
            rows, shots, [session.name], [subject], [len(session)], present, "calibration" in session.attrs, simulated
        )

    @classmethod
    def of(cls, walks: Walks, letters: str = "Y") -> Tracks:
        """The tracks of a corpus, a list of sessions or one session, with the inputs named in `letters`."""
        read = [part for _, part in as_corpus(walks).map(partial(_read, letters), workers=1)]
        parts = [part for part in read if isinstance(part, Tracks)]
        if not parts:
            raise InputError(f"No session could be read. {read[0] if read else 'The corpus is empty.'}")
        rows = {name: np.concatenate([part.rows[name] for part in parts]) for name in parts[0].rows}
        shots = {name: np.concatenate([part.shots[name] for part in parts]) for name in parts[0].shots}
        lengths = [part.lengths[0] for part in parts]
        sizes = {"rows": lengths, "shots": [len(part.shots["people_track"]) for part in parts]}
        for name, target in POINTERS.items():
            rows[name] = rows[name] + np.repeat(np.cumsum(sizes[target]) - sizes[target], lengths)
        return cls(
            rows,
            shots,
            [part.names[0] for part in parts],
            [part.subjects[0] for part in parts],
            lengths,
            set().union(*(part.inputs for part in parts)),
            all(part.calibrated for part in parts),
            any(part.simulated for part in parts),
        )

    def find_shared_people(self, people: Iterable[Any]) -> list[Any]:
        """Return the subjects here that are among `people` in any spelling.

        A session whose subject was unknown is recognised by its name, which format 1 stored as its subject.
        """
        keys = {normalize_subject(person) for person in people}
        shared = {
            subject
            for name, subject in zip(self.names, self.subjects, strict=True)
            if keys & {normalize_subject(str(subject).removeprefix(PLACEHOLDER_PREFIX)), PLACEHOLDER_PREFIX + name}
        }
        return [person for person in self.people if person in shared]

    def compute_checksum(self) -> str:
        """Return a digest of the samples, the scene inputs and the grouping of sessions by subject."""
        subject_indices = np.array([self.people.index(subject) for subject in self.subjects], np.int64)
        return compute_checksum(self.rows | self.shots | {"subject": subject_indices})

    @cached_property
    def clock(self) -> np.ndarray:
        """Seconds that increase through all the sessions."""
        return np.cumsum(self.rows["step"])

    @cached_property
    def reached(self) -> np.ndarray:
        """The latest time stamp so far, which can be searched even where a session's clock runs backwards."""
        return np.maximum.accumulate(self.rows["time"])

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.arange(len(self.clock), dtype=float)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each session."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def people(self) -> list[Any]:
        return sorted(set(self.subjects), key=lambda value: (isinstance(value, str), value))


def as_corpus(walks: Walks) -> Corpus[Session]:
    if isinstance(walks, Corpus):
        return walks
    sessions = [walks] if isinstance(walks, Session) else walks
    if not (isinstance(sessions, list | tuple) and sessions and all(isinstance(item, Session) for item in sessions)):
        raise InputError(f"Expected sessions, not {walks!r:.60}. Open them with gazelab.open_egotraj(path).")
    return Corpus.from_recordings(sessions)


def _read(letters: str, session: Session) -> Tracks:
    if not isinstance(session, Session):
        raise InputError(f"It is a {type(session).__name__}, which has no head pose. Forecasts need a Session.")
    return Tracks.of_session(session, letters)


def _heading(forward: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The direction faced on the ground plane, as the unit complex number z + ix."""
    ground, rows = forward[:, 2] + 1j * forward[:, 0], np.arange(len(forward))
    latest = np.maximum.accumulate(np.where((np.abs(ground) > LEVEL_ENOUGH) | (first == rows), rows, 0))
    return np.exp(1j * np.angle(ground[latest]))


def _gaze_pixels(session: Session, angles: np.ndarray) -> np.ndarray:
    """Where gaze falls, as fractions of the picture from its middle."""
    if (calibration := session.calibration) is None:
        return np.full_like(angles, np.nan)
    return (calibration.pixels(angles) / [calibration.width, calibration.height] - 0.5).astype(np.float32)


def _shots(session: Session, letters: str) -> dict[str, np.ndarray]:
    """A table for each scene input. Its first row is blank, for the samples that have no shot."""
    wanted = [letter for letter in letters if letter in SHOT_WIDTHS]
    count = len(session.values("shot_time")) if wanted and "shot_time" in session else 0
    # Without a tracker, a slot stands for the same person throughout.
    tables = {"people_track": np.tile(np.arange(PEOPLE), (count + 1, 1))}
    if count and "people_track" in session:
        tables["people_track"][1:] = session.values("people_track")
    for letter in wanted:
        tables[letter] = np.full((count + 1, 2, SHOT_WIDTHS[letter]), np.nan, np.float16)
        if count and has_input(session, letter):
            tables[letter][1:] = shot_table(session, letter)
    return tables
