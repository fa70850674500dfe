"""Simulated recordings, and a corpus of them shaped like GazeBase."""

from collections.abc import Iterable
from functools import partial
from itertools import product, takewhile
from typing import Any

import numpy as np
import pandas as pd

from ... import limits
from ...attributes import RATINGS
from ...corpus import Corpus
from ...errors import InputError, require_choice
from ..core import Gaze
from .eye import Eye, blink_times, measure
from .tasks import PLANS, WITH_TARGET
from .traits import traits_of


def simulate_gaze(
    task: str = "TEX",
    subject: int = 1,
    seconds: float = 20.0,
    seed: int = 0,
    *,
    round: int = 1,
    session: int = 1,
    difficulty: float = 4,
    mental_tiredness: float = 4,
    eye_tiredness: float = 4,
    rate: float = 1000.0,
    noise: float = 1.0,
    blinks: bool = True,
) -> Gaze:
    """A simulated recording of a GazeBase task, with the true events in `label`.

    `subject` fixes the person's traits; `seed`, `round` and `session` change what they happen to do. Each point of
    `difficulty` above 4 lengthens fixations and latencies by 8%, and each of `mental_tiredness` slows saccades by
    7%. Fixation noise doubles with every 2.5 points of `eye_tiredness`, and the blink rate with every 5. `noise`
    scales the noise, drift and calibration error together; 0 leaves only the movements.
    """
    ratings = dict(zip(RATINGS, (difficulty, mental_tiredness, eye_tiredness), strict=True))
    require_choice("task", task, PLANS)
    if not all(1 <= score <= 7 for score in ratings.values()):
        raise InputError(f"Ratings run from 1 to 7, but these are {ratings}.")
    if not (rate > 0 and seconds * rate >= 2):
        raise InputError(f"seconds={seconds} at rate={rate} gives fewer than two samples. Give more of either.")
    limits.require_samples(seconds * rate, "The simulated recording")
    rng = _generator(seed, subject, round, session, task, stream=0)
    traits = traits_of(subject, **ratings)
    time = np.arange(int(seconds * rate + 0.5)) / rate

    cues = list(takewhile(lambda cue: cue[0] < seconds, PLANS[task](traits, rng)))
    starts, places = np.array([cue[0] for cue in cues], float), np.array([cue[1] for cue in cues], complex)
    target = None
    if task in WITH_TARGET:
        shown = places[np.searchsorted(starts, time, "right") - 1]
        target = np.column_stack([shown.real, shown.imag])
        starts += traits.latency * rng.lognormal(0, 0.15, len(starts))
    eye = Eye(time, places[0], traits, rng, blink_times(seconds if blinks else 0, traits, rng))
    for place, start, until in zip(places, starts, [*starts[1:], seconds], strict=True):
        eye.look(place, start, until)
    eye.finish()
    position, pupil = measure(eye, rate, noise)
    facts = {"subject": subject, "round": round, "session": session, "task": task} | ratings
    return Gaze.from_arrays(
        time,
        position.real,
        position.imag,
        pupil=pupil,
        target=target,
        label=eye.label,
        name=_name(subject, round, session, task),
        simulated=True,
        **facts,
    )


def simulate_gazebase(
    people: int | Iterable[int] = 24,
    tasks: str | Iterable[str] = tuple(PLANS),
    rounds: int | Iterable[int] = 1,
    sessions: int | Iterable[int] = 2,
    seconds: float = 20.0,
    seed: int = 0,
) -> Corpus[Gaze]:
    """A lazy corpus with GazeBase's index columns and the three ratings. Counts may be lists of numbers instead.

    Each recording's ratings are drawn evenly from 1 to 7, whoever the person is, so that their effect can be told
    from identity.
    """
    numbered = [each if isinstance(each, Iterable) else range(1, each + 1) for each in (people, rounds, sessions)]
    tasks = [require_choice("task", task, PLANS) for task in ([tasks] if isinstance(tasks, str) else tasks)]
    rows: dict[str, dict[str, Any]] = {}
    for subject, round, session, task in product(numbered[0], numbered[1], numbered[2], tasks):
        scores = _generator(seed, subject, round, session, task, stream=1).integers(1, 8, 3).astype(float).tolist()
        facts = {"subject": subject, "round": round, "session": session, "task": task}
        rows[_name(subject, round, session, task)] = facts | dict(zip(RATINGS, scores, strict=True))
    if not rows:
        raise InputError("The corpus would be empty. Give at least one person, task, round and session.")
    loaders = {name: partial(simulate_gaze, seconds=seconds, seed=seed, **row) for name, row in rows.items()}
    return Corpus(pd.DataFrame.from_dict(rows, orient="index").assign(simulated=True), loaders)


def _generator(seed: int, subject: int, round: int, session: int, task: str, stream: int) -> np.random.Generator:
    numbers = {"seed": seed, "subject": subject, "round": round, "session": session}
    if not all(isinstance(number, int | np.integer) and number >= 0 for number in numbers.values()):
        raise InputError(f"Give whole numbers of 0 or more, not {numbers}.")
    return np.random.default_rng([*numbers.values(), list(PLANS).index(task), stream])


def _name(subject: int, round: int, session: int, task: str) -> str:
    return f"SIM_{round}{subject:03}_S{session}_{task}"
