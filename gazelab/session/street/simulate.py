"""Simulated walks as Sessions."""

from functools import lru_cache, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ...corpus import Corpus
from ...errors import InputError
from .. import layout, rotation, sync
from ..annotations import Records
from ..core import Session
from ..shots import attach_shots
from . import plan
from .walker import Walk, walk

FRAME_RATE = 30
SHOT_STEP = 15  # rows between shots: two a second
START = 1_767_261_600.0  # Unix time of the first walk, 2026-01-01 10:00 UTC
UNFAMILIAR = 0.4  # share of people who don't know the town; EgoTraj has 31 of 75


def simulate_walks(
    people: int = 12, duration: float | None = None, *, seed: int = 0, scene: bool = True
) -> Corpus[Session]:
    """Walks through a simulated town, one for each person, without video. Each is made when it is first asked for.

    People walk between two of seven waypoints by a route of their choice, which takes one to three minutes unless
    `duration` cuts it short. The index has `from`, `to`, `familiar` and the true `gaze_lead` in seconds.
    `scene` adds the true people, segmentation and depth twice a second, and an annotation once a second.
    """
    if people < 1 or (duration is not None and not duration >= 1):
        raise InputError(f"Can't simulate people={people} with duration={duration}. Give 1 or more for each.")
    pairs = np.random.default_rng(seed).permutation(list(combinations(plan.WAYPOINTS, 2))).tolist()
    rows, loaders = {}, {}
    for person in range(people):
        name, (start, end) = f"walk_{person + 1:02}", pairs[person // 2 % len(pairs)]
        familiar = int((person + 1) * UNFAMILIAR) == int(person * UNFAMILIAR)
        lead = round(np.random.default_rng([seed, person]).uniform(1.2, 1.8), 2)
        rows[name] = {"subject": f"P{person + 1:02}", "from": start, "to": end, "familiar": familiar, "gaze_lead": lead}
        loaders[name] = partial(_session, (seed, person, 1), start, end, familiar, lead, duration, scene)
    return Corpus(pd.DataFrame.from_dict(rows, orient="index").assign(simulated=True), loaders)


@lru_cache(maxsize=48)  # a few megabytes each
def _session(
    seed: tuple[int, ...], start: str, end: str, familiar: bool, lead: float, duration: float | None, scene: bool
) -> Session:
    rng = np.random.default_rng(seed)
    truth = walk(plan.choose_route(start, end, 0.01 if familiar else 0.05, rng), familiar, lead, rng)
    time = np.arange(round(min(truth.time[-1] - 0.02, duration or np.inf) * FRAME_RATE)) / FRAME_RATE
    arrays = sync.resample(truth.time, truth.arrays, time)
    arrays |= sync.velocities(time, arrays["position"], arrays["rotation"])
    session = Session(layout.dataset(time, arrays, {"start": START + 1200 * seed[1], "simulated": True}))
    return with_truth(session, truth) if scene else session


def with_truth(session: Session, truth: Walk, offset: float = 0.0) -> Session:
    """Add what was really to be seen. `offset` is the walk's time at the session's second 0."""
    from .view import true_shots

    rows = np.arange(0, len(session), SHOT_STEP)
    rows = rows[np.isfinite(session.values("position")[rows, 0])]
    shots = true_shots(
        truth.crowd, session.time[rows] + offset, *(session.values(name)[rows] for name in ("position", "rotation"))
    )
    shots["shot_time"] = shots["shot_time"].copy(data=session.time[rows])
    people = (shots["people_track"].values >= 0).sum(axis=1)
    notes = _narrate(truth, session.time[rows[::2]] + offset, people[::2])
    return attach_shots(session, shots).with_annotations(
        [note | {"pose_idx": row} for note, row in zip(notes, rows[::2].tolist(), strict=True)]
    )


def _narrate(truth: Walk, times: np.ndarray, people: np.ndarray) -> Records:
    rows = np.minimum(np.searchsorted(truth.time, times), len(truth.time) - 1)
    place = truth.arrays["position"][rows] @ [1, 0, 1j]
    turn = np.interp(times + 2.5, truth.time, truth.heading) - truth.heading[rows]
    at_kerb = plan.is_road(
        place + 2 * rotation.direction(np.column_stack([truth.heading[rows], 0 * times])) @ [1, 0, 1j]
    )
    is_still = truth.speed[rows] < 0.3
    doing = np.select(
        [plan.is_road(place), is_still & at_kerb, is_still],
        ["crosses the road on a crosswalk", "waits at the kerb for the green light", "stands on the sidewalk"],
        "walks along the sidewalk",
    )
    intent = np.select([turn > 30, turn < -30], ["turn right", "turn left"], "keep straight on")
    company = ["Nobody is near", "One pedestrian is in view", *["Several pedestrians are in view"] * people.max()]
    notes: list[dict[str, Any]] = []
    for action, count, target, step in zip(doing, people, truth.target[rows], intent, strict=True):
        text = f"Ego {action}. {company[count]}. Ego looks at {target} and will {step}."
        notes.append({"annotation": text, "model": "simulator truth"})
    return notes
