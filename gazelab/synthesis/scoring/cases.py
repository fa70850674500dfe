"""Which stretches of which recordings are scored, and what each is compared with."""

import logging
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...corpus import Corpus
from ...errors import InputError
from ...gaze.blinks import artefacts
from ...gaze.core import Gaze

log = logging.getLogger("gazelab")

SHORTEST = 1.0  # seconds of clean gaze worth scoring


@dataclass(frozen=True)
class Case:
    real: Gaze
    other: Gaze | None  # the same person on another occasion
    donor: Gaze | None  # another person at the same task

    def seed(self, seed: int) -> int:
        """The case's own seed: it doesn't depend on what else is scored, and no two people share their noise."""
        return zlib.crc32(f"{seed} {self.real.name}".encode())


class Cases:
    """Reads up to `seconds` of each person at each task, one person at a time. Bad files end up in `problems`."""

    def __init__(self, corpus: Corpus[Gaze], seconds: float | None) -> None:
        self.corpus, self.seconds, self.problems = corpus, seconds or np.inf, dict(corpus.problems)
        index = corpus.index
        index["task"] = index["task"].fillna("any").astype(str) if "task" in index else "any"
        index["round"] = index.get("round", 1)
        self.index = index

    def people(self, task: str) -> list[Any]:
        return self.index.loc[self.index["task"] == task, "subject"].unique().tolist()

    def by_person(self, task: str) -> Iterator[list[Case]]:
        """Each person's cases. The donor is the person before, in a ring."""
        people = self.people(task)
        donor = next((gaze for person in reversed(people) for gaze in self._excerpts(person, task)), None)
        for person in people:
            stranger = donor if donor is not None and donor.attrs["subject"] != person else None
            cases = [Case(gaze, self._other(gaze), stranger) for gaze in self._excerpts(person, task)]
            donor = cases[0].real if cases else donor
            yield cases

    def _excerpts(self, person: Any, task: str) -> Iterator[Gaze]:
        left = self.seconds
        for name in self.index.index[(self.index["subject"] == person) & (self.index["task"] == task)]:
            if left >= SHORTEST and (gaze := self._read(name, left)) is not None:
                left -= gaze.duration
                yield gaze

    def _other(self, gaze: Gaze) -> Gaze | None:
        """Preferably at the same task, and then in the same round, as in the EKYT protocol."""
        own = self.index.loc[gaze.name]
        others = self.index[self.index["subject"] == own["subject"]].drop(gaze.name)
        distance: pd.Series = 2 * (others["task"] != own["task"]) + (others["round"] != own["round"])
        found = (self._read(name, self.seconds) for name in distance.sort_values(kind="stable").index)
        return next((other for other in found if other is not None), None)

    def _read(self, name: str, seconds: float) -> Gaze | None:
        if name not in self.problems:
            try:
                return excerpt(self.corpus[name], seconds)
            except (InputError, FileNotFoundError, PermissionError) as error:
                log.warning("Skipped %s: %s", name, error)
                self.problems[name] = str(error)
        return None


def validate_seconds(seconds: float | None) -> None:
    if seconds is not None and not seconds >= SHORTEST:
        raise InputError(f"seconds={seconds} is too short. Give {SHORTEST:g} or more, or None for whole recordings.")


def excerpt(gaze: Gaze, seconds: float) -> Gaze:
    """One eye's first window of this length that is at least half clean, or failing that, its cleanest."""
    if not isinstance(gaze, Gaze):
        raise InputError(f"It is a {type(gaze).__name__}, and scoring needs a Gaze.")
    gaze = gaze.best_eye()
    clean = ~artefacts(gaze.time, gaze.position, gaze.rate)
    length = min(seconds, gaze.duration + 1)
    held = np.bincount(((gaze.time - gaze.time[0] + 1e-6) // length).astype(int), clean) / gaze.rate
    chosen = np.argmax(held >= min(length / 2, held.max()))
    if not held[chosen] >= min(SHORTEST, length / 2) or not np.ptp(gaze.position[clean], axis=0).any():
        raise InputError(f"{gaze.name} has under {SHORTEST:g} s of usable gaze, or never moves. Leave it out.")
    return gaze.between(gaze.time[0] + chosen * length, gaze.time[0] + (chosen + 1) * length)
