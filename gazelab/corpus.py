"""A lazy collection of recordings with a table that describes them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from html import escape
from operator import methodcaller
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from .arguments import suggest_method_keywords
from .errors import InputError, require_choice
from .parallel import ordered_map
from .progress import progress
from .recording import Recording, marks
from .subjects import is_placeholder, match_subjects, resolve_subjects
from .tables.joining import join_table

T = TypeVar("T", bound=Recording)
R = TypeVar("R")

log = logging.getLogger("gazelab")


@suggest_method_keywords
class Corpus(Mapping[str, T], Generic[T]):
    """Maps names to recordings, and reads each only when it is asked for.

    `index` has a row for each name. Its `subject` column says who was recorded ("unknown:" and the name, where
    nothing does), and its values become the recording's attributes. `loaders` holds a picklable call that reads each.
    `test_subjects` fixes the test side of `split`. `problems` maps files that could not be indexed to the cause.
    """

    def __init__(
        self,
        index: pd.DataFrame,
        loaders: Mapping[str, Callable[[], T]],
        *,
        test_subjects: Collection[Any] | None = None,
        problems: Mapping[str, str] | None = None,
    ) -> None:
        if index.index.has_duplicates:
            raise InputError(f"Two recordings are named {index.index[index.index.duplicated()][0]!r}. Rename one.")
        self._index = index.assign(subject=resolve_subjects(index)).rename_axis("name")
        self._loaders = loaders
        self.test_subjects = test_subjects
        self.problems = dict(problems or {})

    @classmethod
    def from_recordings(cls, recordings: Iterable[T] | Mapping[str, T]) -> Corpus[T]:
        """A corpus of recordings in memory, indexed by their attributes."""
        if isinstance(recordings, Mapping):
            named = list(recordings.items())
        else:
            named = [(str(item.attrs.get("name", number)), item) for number, item in enumerate(recordings)]
        index = pd.DataFrame([select_index_attributes(item.attrs) for _, item in named], [name for name, _ in named])
        return cls(index, {name: partial(_same, item) for name, item in named})

    @property
    def index(self) -> pd.DataFrame:
        return self._index.copy()

    @property
    def subjects(self) -> list[Any]:
        """The people, sorted."""
        return sorted(self._index["subject"].unique().tolist(), key=lambda value: (isinstance(value, str), value))

    @property
    def mark(self) -> str:
        """'simulated', 'synthetic', both, or '' where every recording is real."""
        words = [word for word in ("synthetic", "simulated") if word in self._index]
        return ", ".join(word for word in words if self._index[word].eq(True).any())

    def __len__(self) -> int:
        return len(self._index)

    def __iter__(self) -> Iterator[str]:
        return iter(self._index.index)

    def __contains__(self, name: object) -> bool:
        return name in self._index.index

    def __getitem__(self, name: str) -> T:
        if name not in self:
            raise KeyError(f"No recording is named {name!r}. The first names are {list(self._index.index[:3])}.")
        return self._reader(name, self._index.loc[[name]].to_dict("records")[0])()

    def _reader(self, name: str, row: dict[str, Any]) -> Callable[[], T]:
        known = {key: value for key, value in row.items() if not (pd.api.types.is_scalar(value) and pd.isna(value))}
        return partial(_read, self._loaders[name], known | {"name": name})

    def _with(self, index: pd.DataFrame) -> Corpus[T]:
        return Corpus(index, self._loaders, test_subjects=self.test_subjects, problems=self.problems)

    def select(self, **wanted: Any) -> Corpus[T]:
        """The recordings whose index columns (or `name`) equal a value, or one of a list of values."""
        table = self._index.reset_index()
        keep = np.ones(len(table), bool)
        for column, values in wanted.items():
            require_choice("column", column, list(table.columns))
            values = list(values) if pd.api.types.is_list_like(values) else [values]
            matches = match_subjects(table[column], values) if column == "subject" else table[column].isin(values)
            keep &= matches.to_numpy()
        if not keep.any():
            present = "; ".join(f"{column} has {table[column].unique()[:12].tolist()}" for column in wanted)
            raise InputError(f"No recording matches {wanted}. In this corpus, {present}.")
        return self._with(self._index[keep])

    def require_subjects(self) -> None:
        """Raise InputError unless the subject of every recording is known. The message says how to give it."""
        if len(unknown := self._index.index[self._index["subject"].map(is_placeholder).to_numpy(bool)]):
            raise InputError(
                f"The subject of {len(unknown)} of {len(self)} recordings is unknown, such as {unknown[0]!r}, so one "
                'person could be taken for several. Open the files with pattern="{subject}_{task}", join a table with '
                "the columns name and subject (corpus.join), or set subject= on each recording (assign_attrs)."
            )

    def split(self, test: float | None = None, *, seed: int = 0) -> tuple[Corpus[T], Corpus[T]]:
        """Training and test corpora with no person on both sides.

        Parameters
        ----------
        test : float, optional
            Fraction of the people to hold out at random. By default a data set's published split is used, and a
            fifth where there is none.
        seed : int, default 0
            Seed of a random split.

        Returns
        -------
        tuple of Corpus
            The training corpus and the test corpus.

        Raises
        ------
        InputError
            If the subject of a recording is unknown.
        """
        self.require_subjects()
        people = self.subjects
        if test is None and self.test_subjects is not None:
            if seed != 0:
                raise InputError(f"seed={seed} has no effect on a published split. Pass test=0.2 too for a random one.")
            held_out, fix = list(self.test_subjects), "Add people, or call split(test=0.2) for a random split."
        else:
            share = 0.2 if test is None else test
            if not 0 < share < 1:
                raise InputError(f"test={share} is not a share. Give a number between 0 and 1, such as 0.2.")
            count = min(max(1, round(share * len(people))), len(people) - 1)
            held_out = [people[row] for row in np.random.default_rng(seed).permutation(len(people))[:count]]
            fix = "A split needs two people or more."
        is_test = match_subjects(self._index["subject"], held_out)
        if is_test.all() or not is_test.any():
            empty, full = ("training", "test") if is_test.any() else ("test", "training")
            raise InputError(f"The {empty} side is empty: all {len(people)} people here are {full} people. {fix}")
        return self._with(self._index[~is_test]), self._with(self._index[is_test])

    def join(self, table: pd.DataFrame | str | Path, on: str | list[str] | None = None) -> Corpus[T]:
        """Add the columns of your own table (ratings, questionnaires), matched `on` the columns that both have.

        Parameters
        ----------
        table : DataFrame, str or Path
            The table or its file. With the columns `name` and `subject`, it says who is who.
        on : str or list of str, optional
            The key columns. A column `subject` that is not among them sets the subjects.

        Returns
        -------
        Corpus
            The same recordings, with the new columns in `index`.
        """
        joined = self._with(join_table(self._index, table, on))
        if self.test_subjects is not None and not joined._index["subject"].equals(self._index["subject"]):
            is_test = match_subjects(self._index["subject"], self.test_subjects)
            joined.test_subjects = joined._index["subject"][is_test].unique().tolist()
        return joined

    def map(
        self,
        function: Callable[[T], R],
        description: str = "Reading",
        *,
        workers: int | None = None,
        client: Any = None,
    ) -> Iterator[tuple[str, R | InputError]]:
        """Yield each name with `function(recording)`, or with the error that its file gave, which is also logged.

        Long jobs run on local processes, or on the cluster of a Dask `client`.
        """
        readers = [self._reader(name, row) for name, row in self._index.to_dict("index").items()]
        results = ordered_map(partial(_attempt, function), readers, workers=workers, client=client)
        for result, name in zip(progress(results, description, total=len(self), unit="rec"), self, strict=True):
            if isinstance(result, InputError):
                log.warning("Skipped %s: %s", name, result)
            yield name, result

    def tabulate(
        self,
        function: Callable[[T], pd.Series | pd.DataFrame],
        description: str = "Reading",
        *,
        workers: int | None = None,
        client: Any = None,
    ) -> pd.DataFrame:
        """The rows that `function` gives for each recording. A bad file gets a row with the cause in `problem`."""
        parts, problems = {}, dict(self.problems)
        for name, result in self.map(function, description, workers=workers, client=client):
            if isinstance(result, InputError):
                problems[name] = str(result)
            else:
                parts[name] = result
        first = next(iter(parts.values()), pd.Series())
        if isinstance(first, pd.Series):
            table = pd.DataFrame(list(parts.values()), index=list(parts))
        else:
            filled = {
                name: part.reset_index(drop=first.index.name is None) for name, part in parts.items() if len(part)
            }
            table = pd.concat(filled).droplevel(1) if filled else first
        table = table.assign(problem="")
        if problems:
            failed = pd.DataFrame({"problem": problems})
            table = pd.concat([table, failed]) if len(table) else failed.reindex(columns=table.columns)
        table.attrs = marks(self.mark)
        return table.rename_axis("name")

    def features(self, *, workers: int | None = None, client: Any = None) -> pd.DataFrame:
        """`Gaze.features` for each recording. Takes `workers` and `client`, as `map` does."""
        return self.tabulate(methodcaller("features"), "Features", workers=workers, client=client)

    def quality(self, *, workers: int | None = None, client: Any = None) -> pd.DataFrame:
        """`Gaze.quality` for each recording."""
        return self.tabulate(methodcaller("quality"), "Quality", workers=workers, client=client)

    def check(self, *, workers: int | None = None, client: Any = None) -> pd.DataFrame:
        """`Session.check` for each session."""
        return self.tabulate(methodcaller("check"), "Checking", workers=workers, client=client)

    def _summary(self) -> str:
        people = "1 person" if len(self.subjects) == 1 else f"{len(self.subjects):,} people"
        if any(map(is_placeholder, self.subjects)):
            people = "an unknown number of people"
        facts = f"{len(self):,} recording{'s' * (len(self) != 1)} of {people}"
        facts += f" ({self.mark})" if self.mark else ""
        return facts + (f", {len(self.problems)} unreadable files (see .problems)" if self.problems else "")

    def __repr__(self) -> str:
        return f"<Corpus: {self._summary()}>"

    def _repr_html_(self) -> str:
        return f"<b>Corpus</b>: {escape(self._summary())}{self._index.to_html(max_rows=8, border=0)}"


def select_index_attributes(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a recording's attributes that become columns of an index."""
    scalars = {key: value for key, value in attrs.items() if value is not None and pd.api.types.is_scalar(value)}
    return {key: value for key, value in scalars.items() if key not in ("name", "start")}


def _same(recording: T) -> T:
    return recording


def _read(load: Callable[[], T], attrs: dict[str, Any]) -> T:
    return load().assign_attrs(**attrs)


def _attempt(function: Callable[[T], R], read: Callable[[], T]) -> R | InputError:
    try:
        return function(read())
    except (InputError, FileNotFoundError, PermissionError) as error:
        return InputError(str(error))
