"""Splits as tables: a row for each session, a column for each fold, and the session's part in each cell."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .. import storage
from ..corpus import Corpus
from ..errors import InputError, reject_arguments, require_choice, require_path, require_whole
from ..session.core import Session
from ..tables import column_name, read_table

PARTS = ("train", "validation", "test", "unused")
HELD_OUT = {
    "people": 0.1,
    "waypoints": 3 / 21,
    "unfamiliar": 8 / 31,
}  # the paper's shares of people, pairs and strangers
ENDS = (("from", "to"), ("waypoint_start", "waypoint_end"))
NO, YES = {"false", "no", "n", "0", "0.0", "unfamiliar"}, {"true", "yes", "y", "1", "1.0", "familiar"}

Split: TypeAlias = pd.DataFrame | str | Path


class Parts(NamedTuple):
    train: Corpus[Session]
    validation: Corpus[Session] | None
    test: Corpus[Session]


def split_walks(
    walks: Corpus[Session],
    by: str = "people",
    *,
    test: float | None = None,
    validation: float | None = None,
    folds: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Assign each session to train, validation or test, with no person in two parts.

    Parameters
    ----------
    walks : Corpus
        Sessions whose subjects are stated.
    by : {"people", "waypoints", "unfamiliar", "folds"}, default "people"
        What is tested on: random people (80/10/10), held-out waypoint pairs, walkers who did not know the area, or
        each of several folds in turn (people sorted, person i in fold i mod `folds`).
    test : float, optional
        Fraction of the people, pairs or unfamiliar people. The paper's by default. Not for folds.
    validation : float, optional
        Fraction of all people. By default 0.1, or 0 for folds.
    folds : int, optional
        Number of folds, 4 by default. Only for ``by="folds"``.
    seed : int, default 0
        Seed of the random choices. In folds, only the validation people are random.

    Returns
    -------
    pandas.DataFrame
        A row for each session and a column for each fold. Keep it with `gazelab.save` or `gazelab.export_table`, and
        apply it with `gazelab.split_parts`.
    """
    require_choice("kind of split", by, (*HELD_OUT, "folds"))
    validation = (0.0 if by == "folds" else 0.1) if validation is None else validation
    if not (0 <= validation < 1 and (test is None or 0 < test < 1)):
        raise InputError(f"test={test} and validation={validation} must be shares below 1, such as 0.1.")
    walks.require_subjects()
    index, people, generator = walks.index, walks.subjects, np.random.default_rng(require_whole("seed", seed, 0))
    if by == "folds":
        reject_arguments("folds= sets the size of each test part", test=test)
        reject_arguments("folds without validation people are not random", seed=None if validation else seed or None)
        folds = require_whole("folds", 4 if folds is None else folds)
        if not 2 <= folds <= len(people):
            raise InputError(f"Can't make {folds} folds of {len(people)} people. Give from 2 folds to one for each.")
        tests = {f"fold_{fold}": index["subject"].isin(people[fold::folds]) for fold in range(folds)}
    else:
        reject_arguments(f"by={by!r} makes one split", folds=folds)
        units = _pairs(index) if by == "waypoints" else index["subject"]
        candidates = sorted(set((units[_unfamiliar(index)] if by == "unfamiliar" else units).dropna()), key=str)
        tests = {by: units.isin(_draw(candidates, (test or HELD_OUT[by]) * len(candidates), generator))}
    table = pd.DataFrame(
        {name: _assign(index["subject"], chosen, validation, generator) for name, chosen in tests.items()}
    )
    table.attrs = {"simulated": True} if "simulated" in walks.mark else {}
    return table


def _draw(items: list[Any], count: float, generator: np.random.Generator) -> list[Any]:
    return [items[place] for place in generator.permutation(len(items))[: max(1, round(count))]]


def _assign(subjects: pd.Series, is_test: pd.Series, validation: float, generator: np.random.Generator) -> pd.Series:
    is_other = ~subjects.isin(subjects[is_test])
    others = sorted(set(subjects[is_other]), key=str)
    checked = _draw(others, validation * subjects.nunique(), generator) if validation else []
    if len(checked) == len(others):
        raise InputError(
            f"Of {subjects.nunique()} people, {subjects[is_test].nunique()} go to the test part and {len(checked)} to "
            "validation, which leaves nobody to train on. Add people, lower `test`, or pass validation=0."
        )
    return pd.Series(
        np.select([is_test, subjects.isin(checked), is_other], ["test", "validation", "train"], "unused"),
        subjects.index,
    )


def _pairs(index: pd.DataFrame) -> pd.Series:
    """A name for each session's two waypoints, the same in either direction."""
    for ends in ENDS:
        if set(ends) <= set(index.columns) and len(known := index[list(ends)].dropna()):
            names = known.map(lambda place: " ".join(str(place).casefold().split()))
            return names.apply(lambda pair: " | ".join(sorted(pair)), axis=1).reindex(index.index)
    raise InputError("The sessions have no waypoints. Add the columns `from` and `to` with walks.join(table).")


def _unfamiliar(index: pd.DataFrame) -> pd.Series:
    if "familiar" not in index:
        raise InputError("The sessions don't say who knew the area. Add a column `familiar` with walks.join(table).")
    answers = index["familiar"].dropna().map(lambda answer: str(answer).strip().casefold())
    if strange := sorted(set(answers) - NO - YES - {""}):
        raise InputError(f"The column `familiar` holds {strange[:5]}. Recode it as yes and no, or True and False.")
    if not answers.isin(NO).any():
        raise InputError("Everyone is familiar with the area, so nobody can be held out. Split by 'people' instead.")
    return answers.isin(NO).reindex(index.index, fill_value=False)


def read_split(split: Split, sessions: Collection[str]) -> pd.DataFrame:
    """A split's table, from itself or from the file that it was saved or exported to."""
    source = "The split"
    if isinstance(split, str | Path):
        source, path = str(split), require_path(split)
        split = storage.load(path) if path.suffix.lower() in (".h5", ".hdf5") else read_table(path, expect=["name"])
    if not isinstance(split, pd.DataFrame) or "name" not in (split.index.name, *split.columns):
        raise InputError(f"{source} is not a table with the sessions in a column `name`. Make one with split_walks.")
    table = (split.set_index("name") if "name" in split else split).drop(columns="simulated", errors="ignore")
    table.index = pd.Index(_match_session_names(table.index, sessions), name="name")
    table = table.map(lambda part: "unused" if pd.isna(part) else column_name(str(part)))
    if unknown := sorted(set(table.to_numpy().ravel()) - set(PARTS)):
        raise InputError(f"{source} names the parts {unknown[:5]}. Use only {', '.join(PARTS)}.")
    if missing := [name for name in table.index[(table != "unused").any(axis=1)] if name not in sessions]:
        raise InputError(
            f"{source} lists sessions that are not in the corpus: {missing[:5]}. Open the data it was made for."
        )
    return table


def _match_session_names(cells: pd.Index, sessions: Collection[str]) -> list[str]:
    """The session that each cell names, although a text file may have changed its spelling."""
    names = {str(name): name for name in sessions}
    # export_table writes -5 as '-5, and a spreadsheet, or any reader of tables, takes 007 for the number 7.
    spellings = {f"'{text}": name for text, name in names.items()} | names
    numbers = pd.to_numeric(pd.Series(list(names), list(sessions)), errors="coerce")
    by_number = {number: name for name, number in numbers.dropna().drop_duplicates(keep=False).items()}
    return [spellings.get(cell, cell) if isinstance(cell, str) else by_number.get(cell, str(cell)) for cell in cells]


def split_parts(walks: Corpus[Session], split: Split, fold: int | None = None) -> Parts:
    """The training, validation (or None) and test corpora of a split, or of one of its folds."""
    table = read_split(split, walks)
    if fold is None and table.shape[1] != 1:
        raise InputError(f"This split has {table.shape[1]} folds. Choose one, as in fold=0.")
    part = table.iloc[:, require_choice("fold", fold or 0, range(table.shape[1]))]
    part = part[part != "unused"]
    if not {"train", "test"} <= set(part):
        raise InputError("The split needs at least one training session and one test session.")
    walks.select(name=part.index).require_subjects()
    counts = part.groupby(walks.index["subject"][part.index].astype(str).to_numpy()).nunique()
    if (counts > 1).any():
        raise InputError(
            f"The split puts {counts.index[counts > 1][:5].tolist()} in two parts. Keep each person in one."
        )
    train, test = (walks.select(name=part.index[part == name]) for name in ("train", "test"))
    checked = part.index[part == "validation"]
    return Parts(train, walks.select(name=checked) if len(checked) else None, test)
