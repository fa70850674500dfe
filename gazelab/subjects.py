"""Who was recorded: one value for each person, and a placeholder where nothing identifies the person."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from .errors import InputError
from .tables.cells import column_name, normalize_key

# Names of a column or attribute that identifies the person, in order of preference.
SUBJECT_COLUMNS = ("subject", "subject_id", "participant", "participant_id", "participant_name")
# A placeholder is a value, not a flag, so that it survives saving, exporting and every other copy of `subject`.
PLACEHOLDER_PREFIX = "unknown:"


def is_placeholder(subject: object) -> bool:
    """Return whether `subject` stands for a person whom nothing identifies."""
    return isinstance(subject, str) and subject.startswith(PLACEHOLDER_PREFIX)


def normalize_subject(subject: object) -> str:
    """Return a key that is equal for the spellings of one person: 1, 1.0 and "01", or "p1", "P01" and "p-1"."""
    if is_placeholder(subject):
        return str(subject)
    return re.sub(r"^([^\W\d_]+)_?0*(\d+)$", r"\1\2", normalize_key(subject))


def match_subjects(subjects: pd.Series, candidates: Iterable[Any]) -> pd.Series:
    """Return, for each of `subjects`, whether it is among `candidates` in any spelling."""
    keys = {normalize_subject(candidate) for candidate in candidates}
    return subjects.isin([subject for subject in subjects.unique() if normalize_subject(subject) in keys])


def find_subject_columns(columns: Iterable[Any]) -> list[Any]:
    """Return those of `columns` that identify the person, in order of preference."""
    return [column for name in SUBJECT_COLUMNS for column in columns if column_name(column) == name]


def resolve_subjects(index: pd.DataFrame) -> pd.Series:
    """Return each row's subject in the first spelling that `index` has for that person, or a placeholder."""
    columns = [index[column].tolist() for column in find_subject_columns(index.columns)]
    rows = list(zip(*columns, strict=True)) if columns else [()] * len(index)
    spellings: dict[str, Any] = {}
    subject_by_row = {}
    for row in dict.fromkeys(rows):
        if stated := [value for value in row if not _is_blank(value)]:
            subject = min(stated, key=is_placeholder)
            if isinstance(subject, float) and subject.is_integer():  # pandas converts a column with a missing value
                subject = int(subject)
            subject_by_row[row] = spellings.setdefault(normalize_subject(subject), subject)
    names = index.index.tolist()
    subjects = [subject_by_row.get(row, f"{PLACEHOLDER_PREFIX}{name}") for name, row in zip(names, rows, strict=True)]
    return pd.Series(subjects, index.index)


def update_subjects(current: pd.Series, given: pd.Series, source: str) -> pd.Series:
    """Return `current` with the values of `given`, which may rename or merge people but not divide one."""
    if (current == current.index).all():  # nothing but the names told these people apart
        return given
    updated = given.astype(object).where(~given.map(_is_blank), current)
    require_undivided_subjects(current, updated, source)
    return updated


def require_undivided_subjects(current: pd.Series, updated: pd.Series, source: str) -> None:
    """Raise if `updated`, which comes from `source`, has several subjects for one known person of `current`."""
    counts = updated.map(normalize_subject).groupby(current.to_numpy(), sort=False).nunique()
    if divided := [subject for subject in counts.index[counts > 1] if not is_placeholder(subject)]:
        raise InputError(
            f"{source} would divide subject {divided[0]!r} into {updated[current == divided[0]].unique().tolist()}. "
            "Give all recordings of one person the same subject."
        )


def _is_blank(value: object) -> bool:
    return pd.api.types.is_scalar(value) and (pd.isna(value) or not str(value).strip())
