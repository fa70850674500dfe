"""Training windows, kept in a temporary file so that memory does not grow with the corpus."""

import hashlib
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any, Self

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..errors import InputError
from ..gaze.core import Gaze
from .conditions import RATINGS, TASK_SLOTS, ratings_of, task_slot
from .signals import CLEAN, RATE
from .track import Track

Arrays = dict[str, np.ndarray]
SAMPLE_BYTES = 6  # the two steps and the status, in half precision


class Windows:
    """Non-overlapping windows that are at least half clean. Use `open_windows` to make one.

    A batch holds `steps` (batch, 2, samples), `status` (batch, samples), `person`, `task` and `state` (NaN where
    unrated). `recordings` has a row for each recording.
    """

    def __init__(
        self, file: IO[bytes], recordings: pd.DataFrame, table: pd.DataFrame, length: int, digest: str
    ) -> None:
        self.file, self.recordings, self.table, self.length, self.digest = file, recordings, table, length, digest

    def __len__(self) -> int:
        return len(self.table)

    @property
    def subjects(self) -> list[Any]:
        return self.recordings["subject"].iloc[self.table["recording"].unique()].unique().tolist()

    @property
    def id(self) -> str:
        """Tells these windows from any others."""
        return hashlib.sha256(self.digest.encode() + self.table.to_numpy().tobytes()).hexdigest()

    def of(self, subjects: list[Any]) -> Self:
        """The windows of these people."""
        wanted = self.recordings["subject"].isin(subjects).to_numpy()[self.table["recording"]]
        return type(self)(
            self.file, self.recordings, self.table[wanted].reset_index(drop=True), self.length, self.digest
        )

    def without(self, subjects: list[Any]) -> Self:
        return self.of([subject for subject in self.subjects if subject not in subjects])

    def number_tasks(self, known: list[str], subjects: Collection[Any]) -> list[str]:
        """Extend the `known` tasks by these people's, commonest first, and give each recording its slot."""
        tasks = self.recordings["task"]
        seen = tasks[self.recordings["subject"].isin(subjects)].dropna().astype(str).value_counts().index
        numbered = list(dict.fromkeys([*known, *seen]))[: TASK_SLOTS - 1]
        self.recordings["task_slot"] = [task_slot(task, numbered) for task in tasks]
        return numbered

    @cached_property
    def _columns(self) -> Arrays:
        rows = self.recordings.iloc[self.table["recording"]]
        columns = {name: rows[name].to_numpy(np.int64) for name in ("person", "task_slot", "first", "stop")}
        columns["state"] = rows[list(RATINGS)].to_numpy(np.float32)
        return columns | {name: self.table[name].to_numpy() for name in self.table}

    @cached_property
    def _by_person(self) -> list[np.ndarray]:
        return list(self.table.groupby(self._columns["person"]).indices.values())

    def read(self, rows: np.ndarray, shifts: np.ndarray | int = 0, margin: int = 0) -> Arrays:
        """A batch. Windows may be shifted within their recording, and run on by `margin` samples."""
        columns, length = {name: values[rows] for name, values in self._columns.items()}, self.length + margin
        starts = np.maximum(np.minimum(columns["start"] + shifts, columns["stop"] - length), columns["first"])
        samples = np.zeros((len(rows), length, 3), np.float16)
        for window, start, stop in zip(samples, starts.tolist(), columns["stop"].tolist(), strict=True):
            self.file.seek(start * SAMPLE_BYTES)
            self.file.readinto(window[: stop - start].data)  # type: ignore[attr-defined]
        signals = {"steps": samples[..., :2].transpose(0, 2, 1), "status": samples[..., 2]}
        return signals | {"person": columns["person"], "task": columns["task_slot"], "state": columns["state"]}

    def draw(self, generator: np.random.Generator, size: int) -> Arrays:
        return self.read(generator.integers(len(self), size=size))

    def batches(self, draw: Callable[[Self, np.random.Generator], Arrays], count: int = 2) -> list[Arrays]:
        """The same few batches each time, for validation. None where there are no windows."""
        return [draw(self, np.random.default_rng(number)) for number in range(count if len(self) else 0)]

    def draw_groups(
        self, generator: np.random.Generator, groups: int, size: int, *, one_recording: float = 0.0, margin: int = 0
    ) -> Arrays:
        """`size` consecutive windows for each of `groups` people, who repeat only when there are too few.

        A share `one_recording` of the groups stays within one recording. With a margin, windows start anywhere.
        """
        people, recording, rows = self._by_person, self._columns["recording"], []
        for person in np.resize(generator.permutation(len(people)), groups):
            own = people[person]
            if generator.random() < one_recording:
                own = own[recording[own] == recording[generator.choice(own)]]
            rows.append(np.resize(generator.permutation(own), size))
        shifts = generator.integers(-self.length // 2, self.length // 2, groups * size) if margin else 0
        return self.read(np.concatenate(rows), shifts, margin)


@contextmanager
def open_windows(corpus: Corpus[Gaze], length: int, **where: Any) -> Iterator[Windows]:
    """Read a corpus once into windows of `length` samples. Bad files are logged and left out."""
    if not isinstance(corpus, Corpus):
        raise InputError(f"Training needs a Corpus, not a {type(corpus).__name__}. See Corpus.from_recordings.")
    rows: list[dict[str, Any]] = []
    tables, digest, problems = [], hashlib.sha256(), []
    with tempfile.TemporaryFile(prefix="gazelab-") as file:
        for _, result in corpus.map(_pack, "Cutting windows", **where):
            if isinstance(result, InputError):
                problems.append(str(result))
                continue
            samples, facts = result
            clean = samples[: len(samples) // length * length, 2].reshape(-1, length) == CLEAN
            first = file.tell() // SAMPLE_BYTES
            starts = first + length * np.flatnonzero(clean.mean(axis=1) >= 0.5)
            tables.append(np.column_stack([np.full_like(starts, len(rows)), starts]))
            rows.append(facts | {"first": first, "stop": first + len(samples)})
            file.write(samples.data)
            digest.update(samples[::97].tobytes() + repr(facts).encode())
        if not sum(map(len, tables)):
            raise InputError(
                f"Nothing to train on: none of the {len(corpus)} recordings has {length / RATE:g} s that are at least "
                f"half free of blinks and data loss. {problems[0] if problems else 'Use longer recordings.'}"
            )
        recordings = pd.DataFrame(rows)
        recordings = recordings.assign(person=recordings["subject"].factorize()[0], task_slot=0)
        table = pd.DataFrame(np.concatenate(tables), columns=["recording", "start"])
        yield Windows(file, recordings, table, length, digest.hexdigest())


def _pack(gaze: Gaze) -> tuple[np.ndarray, dict[str, Any]]:
    track = Track.of(gaze)
    facts = {"subject": gaze.attrs["subject"], "task": gaze.attrs.get("task"), "rate": gaze.rate}
    samples = np.ascontiguousarray(np.vstack([track.steps, track.status]).T, np.float16)
    return samples, facts | dict(zip(RATINGS, ratings_of(gaze.attrs, gaze.name), strict=True))
