"""Checking a sample of annotations. Each reviewer's verdicts have their own file, apart from the model's answers."""

import logging
import re
import unicodedata
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, require_choice, require_whole, validate_keywords
from .journal import Journal, digest
from .provenance import get_frame_provenance
from .schema import FIELDS

log = logging.getLogger("gazelab")

Entries = dict[str, dict[str, Any] | None]  # from a field to its verdict, or to None if it was withdrawn


def review_sample(
    annotations: pd.DataFrame, size: int = 100, *, by: str | list[str] = "session", seed: int = 0
) -> pd.DataFrame:
    """`size` frames, shared evenly between the values of the column or columns `by`, as far as each has frames.

    Frames whose annotation failed are drawn like any other, so that they count against the model.
    """
    _require_fields(annotations)
    columns = [require_choice("column", column, list(annotations)) for column in ([by] if isinstance(by, str) else by)]
    rng = np.random.default_rng(seed)
    shuffled = annotations.sort_values(["session", "pose_idx"]).iloc[rng.permutation(len(annotations))]
    strata = shuffled.groupby(columns, dropna=False, sort=False)
    # Deal in rounds. The strata come in random order, so a short last round favours none.
    order = np.lexsort([rng.permutation(strata.ngroups)[strata.ngroup()], strata.cumcount()])
    return shuffled.iloc[order[: require_whole("size", size)]].sort_values(["session", "pose_idx"], ignore_index=True)


def _require_fields(annotations: pd.DataFrame) -> None:
    if missing := [column for column in ("session", "pose_idx", *FIELDS) if column not in annotations]:
        raise InputError(
            f"The annotations have no column {missing[0]!r}. Give the table that gazelab.annotate returns; "
            "the release's own annotations are prose, without labels to review."
        )


def frame_keys(sample: pd.DataFrame) -> list[str]:
    """A name for each frame that does not depend on the sample, the model, or how the session was cut."""
    _require_fields(sample)
    places = sample["time"].map("{:.4f}".format) if "time" in sample else sample["pose_idx"]
    return [f"{session}@{place}" for session, place in zip(sample["session"], places, strict=True)]


def find_review_files(directory: str | Path) -> list[Path]:
    """Return the path of each reviewer's journal."""
    directory = Path(directory).expanduser()
    if directory.is_file():
        raise InputError(f"{directory} is a file. Give a folder for the reviews.")
    return sorted(directory.glob("[!.]*.review.jsonl"))


def validate_provenance(sample: pd.DataFrame, journal: Journal) -> None:
    """Raise if a verdict was given for another frame that has the same session name and time."""
    for key, provenance in zip(frame_keys(sample), get_frame_provenance(sample), strict=True):
        for entry in filter(None, (journal.entries.get(f"{key} {field}") for field in FIELDS)):
            for column, value in provenance.items():
                if entry.get(column, value) != value:
                    raise InputError(
                        f"{journal.path} holds a verdict on another frame at {key}: its {column} is "
                        f"{entry[column]}, got {value} in the sample. Use another folder for this sample's reviews."
                    )


class Review:
    """One reviewer's labels for a sample's frames, which are numbered from 0. Each change is saved at once.

    Parameters
    ----------
    sample : pandas.DataFrame
        Rows of the table that `annotate` returns, usually from `review_sample`.
    folder : str or Path
        The directory with one file for each reviewer. Only this reviewer's file is read.
    reviewer : str
        The person's name. Case and spacing are ignored.
    simulated : bool, default False
        Whether to mark the verdicts as made by no person.
    """

    def __init__(self, sample: pd.DataFrame, folder: str | Path, reviewer: str, *, simulated: bool = False) -> None:
        self.reviewer = unicodedata.normalize("NFC", " ".join(str(reviewer).split()))
        if reviewer is None or not self.reviewer:
            raise InputError("The reviewer has no name. Give one, so that each person's verdicts stay apart.")
        self.sample, self.folder, self.simulated = sample, Path(folder).expanduser(), simulated
        if self.folder.is_file():
            raise InputError(f"{folder} is a file. Give a folder for the reviews.")
        self._keys = frame_keys(sample)
        name = self.reviewer.casefold()
        self._journal = Journal(self.folder / f"{re.sub('[^a-z0-9]+', '_', name)[:40]}.{digest(name)[:8]}.review.jsonl")
        validate_provenance(sample, self._journal)
        self._provenance = get_frame_provenance(sample)
        self._history: list[tuple[int, Entries, Entries]] = []  # each change's frame, and its entries before and after

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<Review by {self.reviewer}{' (simulated)' * self.simulated}: {self.done} of {len(self)} frames>"

    def item(self, number: int) -> pd.Series:
        """A frame's row of the sample, with the model's answer."""
        return self.sample.iloc[self._checked(number)]

    def verdict(self, number: int) -> dict[str, str]:
        """The labels given to a frame so far."""
        return {field: entry["label"] for field, entry in self._read_entries(number).items() if entry}

    def record(self, number: int, **labels: str) -> None:
        """Give the right label for some fields, as in `record(3, context="crosswalk")`. It replaces their verdicts."""
        validate_keywords("record", labels, FIELDS)
        if not labels:
            raise InputError(f"record() needs a label for at least one of the fields {', '.join(FIELDS)}.")
        self._apply_change(number, self._create_entries(number, labels))

    def accept(self, number: int, *fields: str) -> None:
        """Agree with the model on these fields, by default on all. A field that already has a verdict keeps it."""
        item = self.item(number)
        verdict = self.verdict(number)
        labels: dict[str, Any] = {}
        for field in fields or FIELDS:
            if require_choice("field", field, FIELDS) not in verdict:
                labels[field] = item[field]
            elif fields and verdict[field] != str(item[field]):
                log.warning("Frame %d keeps the correction %s=%r. record() changes it.", number, field, verdict[field])
        if any(pd.isna(label) for label in labels.values()):
            raise InputError(f"The model gave no answer for frame {number}. Choose its labels yourself.")
        self._apply_change(number, self._create_entries(number, labels))

    def clear(self, number: int) -> None:
        """Withdraw the verdicts on a frame. `undo` restores them."""
        self._apply_change(number, dict.fromkeys(self.verdict(number)))

    @property
    def can_undo(self) -> bool:
        """Whether this object has made a change that `undo` can revert."""
        return bool(self._history)

    def undo(self) -> int:
        """Revert this object's latest `record`, `accept` or `clear`, and return the number of its frame.

        A field that another Review object has changed since then keeps the newer verdict.
        """
        if not self._history:
            raise InputError("There is no change to undo since this review was opened.")
        number, before, after = self._history[-1]
        current = self._read_entries(number)
        self._write_entries(number, {field: before[field] for field in after if current.get(field) == after[field]})
        self._history.pop()
        return number

    def _read_entries(self, number: int) -> Entries:
        """Return a frame's entries by field, including those that another object or process has written."""
        key = self._keys[self._checked(number)]
        self._journal.refresh()
        entries = self._journal.entries
        return {field: entries[f"{key} {field}"] for field in FIELDS if f"{key} {field}" in entries}

    def _write_entries(self, number: int, entries: Entries) -> None:
        if entries:
            self._journal.update({f"{self._keys[number]} {field}": entry for field, entry in entries.items()})

    def _create_entries(self, number: int, labels: Mapping[str, str], **attributes: Any) -> Entries:
        item = self.item(number)
        attributes |= {"reviewer": self.reviewer, "simulated": self.simulated} | self._provenance[number]
        return {
            field: {
                "label": require_choice(f"label for {field}:", label, FIELDS[field].labels),
                "model_label": None if pd.isna(item[field]) else item[field],
                **attributes,
            }
            for field, label in labels.items()
        }

    def _apply_change(self, number: int, entries: Entries) -> None:
        current = self._read_entries(number)
        before = {field: current.get(field) for field in entries}
        if before != entries:
            self._write_entries(number, entries)
            self._history.append((number, before, entries))

    def _record_generated(self, number: int, labels: Mapping[str, str]) -> None:
        """Write generated labels, except to fields that a person has set or withdrawn."""
        protected = {field for field, entry in self._read_entries(number).items() if "generated" not in (entry or {})}
        labels = {field: label for field, label in labels.items() if field not in protected}
        self._apply_change(number, self._create_entries(number, labels, generated=True))

    @property
    def done(self) -> int:
        """The number of frames with a verdict on every field."""
        return sum(len(self.verdict(number)) == len(FIELDS) for number in range(len(self)))

    def next_open(self, after: int = -1) -> int | None:
        """The next frame that still needs a verdict, going round to the start, or None."""
        numbers = ((after + step) % len(self) for step in range(1, len(self) + 1))
        return next((number for number in numbers if len(self.verdict(number)) < len(FIELDS)), None)

    def _checked(self, number: int) -> int:
        if not isinstance(number, Integral) or not 0 <= number < len(self):
            raise InputError(f"The sample has no frame {number}. Give 0 to {len(self) - 1}.")
        return number


def simulate_reviews(sample: pd.DataFrame, folder: str | Path, *, slips: float = 0.1, seed: int = 0) -> None:
    """Write two made-up reviews, marked as simulated, to show the tables. They say nothing about the model.

    Both correct the model in the same random fifth of its labels, and each slips on a further share `slips`.
    A verdict that a person has changed in one of these reviews is kept.
    """
    if not isinstance(slips, Real) or not 0 <= float(slips) <= 1:
        raise InputError(f"slips must be a fraction from 0 to 1, got {slips!r}.")
    for path in find_review_files(folder):
        if not all(entry["simulated"] for entry in Journal(path).entries.values() if entry):
            raise InputError(f"{path} is a person's review. Pass another folder for simulated reviews.")
    rng = np.random.default_rng(seed)
    reviews = [Review(sample, folder, f"Simulated {letter}", simulated=True) for letter in "AB"]

    def changed(labels: Any, share: float) -> dict[str, str]:
        return {
            name: str(rng.choice(field.labels)) if rng.random() < share or pd.isna(labels[name]) else labels[name]
            for name, field in FIELDS.items()
        }

    for number in range(len(sample)):
        truth = changed(sample.iloc[number], 0.2)
        for review in reviews:
            review._record_generated(number, changed(truth, slips))
