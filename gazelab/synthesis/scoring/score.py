"""Sampling every model on the same recordings, and gathering the scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from ...corpus import Corpus
from ...errors import InputError
from ...gaze.core import Gaze
from ...progress import progress
from ...subjects import normalize_subject
from ..ekyt import EKYT
from .cases import Case, Cases, validate_seconds
from .controls import NOISY, REAL, REFERENCE, controls
from .identity import identity_scores, shares_weights
from .observation import Observation, Observer
from .panel import Panel
from .realism import realism_scores
from .spatial import spatial_scores
from .state import is_rated, state_scores
from .variables import ATTRIBUTES

CONTROLS = (REAL, REFERENCE, NOISY)


@dataclass(frozen=True)
class Entrant:
    model: Any
    options: Mapping[str, Any]

    def sample(self, case: Case, seed: int, **identity: Any) -> Gaze:
        return self.model.sample(case.real, seed=case.seed(seed), **{**self.options, **identity})

    def supports(self, condition: str) -> bool:
        return condition in getattr(self.model, "supports", ())


@dataclass(frozen=True)
class Result:
    """What is kept of one case. Lists have an entry for each row of the table."""

    name: str
    subject: Any
    donor: Any
    seconds: float
    seen: list[Observation]
    other: Observation | None
    embeddings: list[list[np.ndarray]]


def score_synthesis(
    models: Mapping[str, Any],
    corpus: Corpus[Gaze],
    *,
    judge: EKYT | Literal[False] | None = None,
    seconds: float | None = 5.0,
    resamples: int = 1000,
    seed: int = 0,
) -> xr.Dataset:
    """Score generators on people they never saw, beside the real data and two controls. `score_table` shows the result.

    `models` maps names to generators, or to pairs of a generator and options for its `sample`. Up to `seconds` of
    each person are scored at each task; None scores everything. Intervals come from resampling people.

    `judge` is the EKYT that scores identity. Without one, the first model's own encoder does, and the table says that
    this is circular. `judge=False` leaves identity out. The state analysis runs where the corpus has ratings.
    """
    entrants = _entrants(models)
    if not isinstance(corpus, Corpus):
        raise InputError(f"Scoring needs a Corpus, not a {type(corpus).__name__}. See Corpus.from_recordings.")
    validate_seconds(seconds)
    encoder, cases, tasks = _choose_judge(judge, entrants), Cases(corpus, seconds), {}
    with progress(None, "Scoring", total=len(cases.index.groupby(["task", "subject"])), unit="person") as bar:
        for task in sorted(set(cases.index["task"])):
            results = []
            for own in cases.by_person(task):
                results += [_run(case, entrants, encoder, seed) for case in own]
                bar.update()
            if results:
                tasks[task] = _score_task(results, cases.index, resamples, seed)
    if not tasks:
        raise InputError(f"No recording could be scored. {next(iter(cases.problems.values()), '')}")
    notes = [""] * len(CONTROLS) + [_note(entrant.model, encoder, corpus) for entrant in entrants.values()]
    facts = {name: getattr(entrant.model, "facts", {}) for name, entrant in entrants.items()}
    scores = stack_tasks(tasks).assign_coords(model=[*CONTROLS, *entrants], note=("model", notes))
    return scores.assign_attrs(
        seconds=seconds,
        seed=seed,
        simulated="simulated" in corpus.mark,
        judge=encoder and encoder.fingerprint,
        budgets={name: {key: own.get(key) for key in ("steps", "seconds", "device")} for name, own in facts.items()},
        problems=cases.problems,
    )


def _entrants(models: Mapping[str, Any]) -> dict[str, Entrant]:
    if not isinstance(models, Mapping):
        raise InputError('models must map names to generators, as in score_synthesis({"ours": model}, test).')
    entrants = {
        str(name): Entrant(*(value if isinstance(value, tuple) else (value, {}))) for name, value in models.items()
    }
    for name, entrant in entrants.items():
        if name in CONTROLS:
            raise InputError(f"The row {name!r} is always in the table. Give your model another name.")
        if not callable(getattr(entrant.model, "sample", None)):
            raise InputError(f"{name!r} is a {type(entrant.model).__name__}, which has no sample method.")
    return entrants


def _choose_judge(judge: Any, entrants: dict[str, Entrant]) -> EKYT | None:
    if judge is None:
        encoders = (getattr(entrant.model, "encoder", None) for entrant in entrants.values())
        return next((encoder for encoder in encoders if encoder is not None), None)
    if judge is not False and not (isinstance(judge, EKYT) and judge.facts):
        raise InputError(f"judge={judge!r} is not a trained EKYT. For a folder, pass EKYT.from_published(folder).")
    return judge or None


def _note(model: Any, judge: EKYT | None, corpus: Corpus[Gaze]) -> str:
    """Why this model's scores may flatter it."""
    facts, notes = getattr(model, "facts", {}), []
    if judge is not None and shares_weights(judge, model):
        notes.append("judge not independent")
    seen = set(map(normalize_subject, facts.get("subjects", ()))) & set(map(normalize_subject, corpus.subjects))
    if seen and bool(facts.get("simulated")) == ("simulated" in corpus.mark):
        notes.append(f"trained on {len(seen)} of these subject ids")
    return "; ".join(notes)


def _run(case: Case, entrants: dict[str, Entrant], judge: EKYT | None, seed: int) -> Result:
    observe = Observer(case.real)
    signals = {REAL: case.real} | controls(case.real, observe.track, case.seed(seed))
    signals |= {name: entrant.sample(case, seed) for name, entrant in entrants.items()}
    seen = [observe(signal) for signal in signals.values()]
    other = None if case.other is None else Observer(case.other)(case.other)
    embeddings = [] if judge is None else _embed(case, signals, entrants, judge, seed)
    donor = None if case.donor is None else case.donor.attrs["subject"]
    return Result(case.real.name, case.real.attrs["subject"], donor, case.real.duration, seen, other, embeddings)


def _embed(
    case: Case, signals: dict[str, Gaze], entrants: dict[str, Entrant], judge: EKYT, seed: int
) -> list[list[np.ndarray]]:
    """Each row under its own, an enrolled, a swapped and a new identity. A row that takes no identity ignores it."""
    rows = []
    for name, signal in signals.items():
        own, entrant = judge.embed(signal), entrants.get(name)
        row = [own]
        for identity, needs in ((case.other, "identity"), (case.donor, "identity"), ("new", "new identity")):
            if identity is None:
                row.append(own * np.nan)
            elif entrant and entrant.supports(needs):
                row.append(judge.embed(entrant.sample(case, seed, identity=identity)))
            elif name == REAL and identity is case.other:
                row.append(judge.embed(case.other))
            else:
                row.append(own * np.nan if entrant and needs == "new identity" else own)
        rows.append(row)
    return rows


def _score_task(results: list[Result], index: pd.DataFrame, resamples: int, seed: int) -> dict[str, xr.DataArray]:
    numbers = {subject: number for number, subject in enumerate(dict.fromkeys(result.subject for result in results))}
    panel = Panel(np.array([numbers[result.subject] for result in results]), resamples, seed)
    rows: list[Any] = [list(row) for row in zip(*(result.seen for result in results), strict=True)]
    scores = spatial_scores(panel, rows)
    scores |= realism_scores(panel, rows[0], [[result.other for result in results], *rows[1:]])
    if results[0].embeddings:
        made = np.array([result.embeddings for result in results], float).swapaxes(0, 1)
        scores |= identity_scores(panel, made, np.array([numbers.get(result.donor, -1) for result in results]))
    if is_rated(index := index.loc[[result.name for result in results]]):
        scores |= state_scores([pd.DataFrame([seen.features for seen in row], index.index) for row in rows], index)
    counts = {"people": panel.size, "seconds": sum(result.seconds for result in results)}
    return scores | {name: xr.DataArray(np.full(len(rows), count), dims="model") for name, count in counts.items()}


def stack_tasks(tasks: Mapping[str, Mapping[Any, xr.DataArray]]) -> xr.Dataset:
    """Join each task's scores along `task`, with NaN where a task lacks a score."""
    variables = {}
    for name, attrs in ATTRIBUTES.items():
        if parts := [scores[name].expand_dims(task=[task]) for task, scores in tasks.items() if name in scores]:
            variables[name] = xr.concat(parts, "task", join="outer").assign_attrs(attrs)
    return (
        xr.merge([score.rename(name) for name, score in variables.items()], join="outer", compat="equals")
        .transpose("model", "task", ...)
        .drop_attrs(deep=False)
    )
