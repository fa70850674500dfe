"""Adding a user's table, such as ratings or questionnaires, to a corpus's index."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from ..attributes import RATINGS
from ..errors import InputError
from ..subjects import SUBJECT_COLUMNS, is_placeholder, normalize_subject, update_subjects
from .cells import column_name, no_column, normalize_key, numbers
from .reading import read_table

RESERVED = ("start", "simulated", "synthetic")  # attributes that gazelab sets
ALIASES = {
    "subject": (*SUBJECT_COLUMNS[1:], "person"),
    "round": ("round_id",),
    "session": ("session_id",),
    "task": ("task_name",),
    "difficulty": ("overall_difficulty",),
}

log = logging.getLogger("gazelab")


def join_table(index: pd.DataFrame, table: pd.DataFrame | str | Path, on: str | list[str] | None) -> pd.DataFrame:
    """`index` with the other columns of `table`, matched `on` the columns that both have.

    Keys match whatever their letter case or leading zeros, and S2 matches the number 2. The table may cover more
    recordings than the index; recordings that it lacks get missing values and are counted in a warning. A column
    `subject` that is not a key sets the subjects.
    """
    known = index.reset_index().rename(columns=column_name)
    table, source = _prepare(table, list(known.columns))
    if on is None:
        keys = [column for column in table if column in known and column not in RATINGS]
        subjects = known["subject"]
        if "name" in keys and (subjects.map(is_placeholder).any() or (subjects == known["name"]).all()):
            keys = [key for key in keys if key != "subject"]  # the table says who is who
    else:
        keys = [_standard(column_name(key), table.columns) for key in ([on] if isinstance(on, str) else on)]
    if not keys:
        raise InputError(
            f"{source} shares no column with the corpus. Its columns are {list(table.columns)}; "
            f"name those that identify a recording as in the corpus: {list(known.columns)}."
        )
    for key in keys:
        for name, frame in ((source, table), ("The corpus", known)):
            if key not in frame:
                raise no_column(name, key, frame.columns)
        if (blank := table[key].isna()).any():
            raise InputError(f"{source}, data row {blank.argmax() + 1}: {key} is empty. Fill it in on every row.")
    values = table.drop(columns=keys)
    protected = {*known.columns, *RESERVED} - {*RATINGS, "subject"}
    if clashes := [column for column in values if column in protected]:
        raise InputError(f"{source} would replace the corpus's {clashes[0]!r}. Rename that column, or match on it.")

    wanted, offered = (_keys(frame[keys], known) for frame in (known, table))
    distinct = ~pd.concat([offered.to_frame(index=False), values], axis=1).duplicated().to_numpy()
    used = distinct & offered.isin(wanted)
    if not used.any():
        raise InputError(
            f"No row of {source} matches a recording: it starts with {_describe(table[keys], 0)}, and the corpus "
            f"with {_describe(known[keys], 0)}. Write the keys as the corpus's index does."
        )
    if (repeated := offered[used].duplicated()).any():
        raise InputError(
            f"{source} has several different rows for {_describe(table.loc[used, keys], repeated.argmax())}. "
            "Keep one, or add the column that tells them apart, such as round, session or task."
        )
    if (lacking := ~wanted.isin(offered)).any():
        first = _describe(known[keys], lacking.argmax())
        log.warning("%s has no row for %d of %d recordings, such as %s.", source, lacking.sum(), len(index), first)
    matched = values[used].set_axis(offered[used]).reindex(wanted).set_axis(index.index)
    if "subject" in matched:
        matched["subject"] = update_subjects(index["subject"], matched["subject"], source)
    return index.assign(**matched)


def _prepare(table: pd.DataFrame | str | Path, known: list[str]) -> tuple[pd.DataFrame, str]:
    """The table under standard names with its ratings checked, and what to call it in errors."""
    if isinstance(table, pd.DataFrame):
        table = table.reset_index(drop=not any(table.index.names)).rename(columns=column_name)
    else:
        table = read_table(table, expect=[*known, *RATINGS])
    source = table.attrs.get("source", "The table")
    if table.attrs.get("cut_short"):
        raise InputError(f"{source} stops in the middle of its last row. Complete that row, or delete it.")
    if "\ufffd" in table.to_csv():
        raise InputError(f"{source} has accented letters that are not UTF-8. Save it as 'CSV UTF-8'.")
    table = table.rename(columns=lambda name: name if name in known else _standard(name, table.columns))
    for rating in table.columns.intersection(RATINGS):
        table[rating] = scores = numbers(table, rating)
        if (outside := np.flatnonzero((scores < 1) | (scores > 7))).size:
            raise InputError(
                f"{source}, data row {outside[0] + 1}: {rating} is {scores[outside[0]]:g}. "
                "Ratings run from 1 to 7; leave the cell empty where there is none."
            )
    return table, source


def _standard(name: str, present: pd.Index) -> str:
    """The standard name of which `name` is an alias, unless another column has a better claim to it."""
    for standard, aliases in ALIASES.items():
        if name in aliases and next((each for each in (standard, *aliases) if each in present), name) == name:
            return standard
    return name if name in present else next((key for key, aliases in ALIASES.items() if name in aliases), name)


def _keys(frame: pd.DataFrame, known: pd.DataFrame) -> pd.MultiIndex:
    def normalize(key: str, value: object) -> str:
        numbered = pd.api.types.is_numeric_dtype(known[key])
        return normalize_subject(value) if key == "subject" and not numbered else normalize_key(value, numbered)

    columns = [frame[key].map({value: normalize(key, value) for value in set(frame[key])}) for key in frame]
    return pd.MultiIndex.from_arrays(columns)


def _describe(keys: pd.DataFrame, row: int | np.integer) -> str:
    return ", ".join(f"{key} {keys[key].iloc[row]}" for key in keys)
