"""The statistics of EgoTraj's section 3, for one session and for a corpus."""

from __future__ import annotations

from collections import defaultdict
from itertools import combinations
from operator import methodcaller
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from ..errors import InputError
from ..recording import marks
from . import motion

if TYPE_CHECKING:
    from ..corpus import Corpus
    from .core import Session

Table = TypeVar("Table", pd.Series, pd.DataFrame)

QUANTILES = {"speed_5": 5, "speed_25": 25, "median_speed": 50, "speed_75": 75, "speed_95": 95}
ROUTE_SPACING = 1.0  # metres between the points that DTW compares
ENDS = [("from", "to"), ("waypoint_start", "waypoint_end")]


def describe(session: Session) -> pd.Series:
    speeds, turns = session.speed().values, session.turns()
    known = speeds[np.isfinite(speeds)]
    facts = {
        "duration": session.duration,
        "samples": len(session),
        "usable": len(known) / len(session),
        "distance": motion.distance(session.time, speeds, session.stretches()),
        "mean_speed": known.mean() if known.size else np.nan,
        **dict(zip(QUANTILES, np.percentile(known if known.size else [np.nan], list(QUANTILES.values())), strict=True)),
        "stationary": np.mean(known < motion.STATIONARY) if known.size else np.nan,
        "turns": len(turns),
        "gaze_lead": _median(turns["gaze_lead"]),
        "head_lead": _median(turns["head_lead"]),
        "valid_gaze": np.isfinite(session.values("gaze_direction")[:, 0]).mean(),
    }
    return marked(pd.Series(facts, dtype=float, name=session.name), session.mark)


def marked(table: Table, mark: str) -> Table:
    """Note in a table's attributes that it comes from simulated data."""
    table.attrs = marks(mark)
    return table


def _median(values: pd.Series) -> float:
    known = values.to_numpy()[np.isfinite(values.to_numpy())]
    return float(np.median(known)) if known.size else np.nan


def walk_statistics(walks: Corpus[Session], *, workers: int | None = None, client: Any = None) -> pd.DataFrame:
    """`Session.statistics` for each session. Takes `workers` and `client`, as `Corpus.map` does."""
    return walks.tabulate(methodcaller("statistics"), "Statistics", workers=workers, client=client)


def walk_totals(statistics: pd.DataFrame) -> pd.Series:
    """The figures of a whole corpus, from the table that `walk_statistics` gives."""
    if "duration" not in statistics:
        raise InputError("The table has no readable session. Pass the result of walk_statistics, and see its problems.")
    table = statistics.dropna(subset="duration")
    weights = table["duration"] * table["usable"]
    totals = {
        "sessions": len(table),
        "hours": table["duration"].sum() / 3600,
        "samples": table["samples"].sum(),
        "kilometres": table["distance"].sum() / 1000,
        **{name: (table[name] * weights).sum() / (weights.sum() or np.nan) for name in ("mean_speed", "stationary")},
        "turns": table["turns"].sum(),
        **{name: _median(table[name]) for name in ("gaze_lead", "head_lead")},
    }
    result = pd.Series(totals, dtype=float, name="simulated" if statistics.attrs.get("simulated") else "total")
    result.attrs = dict(statistics.attrs)
    return result


def route(session: Session) -> np.ndarray:
    """Map points (x + iz) about a metre apart, with jumps taken out, from 0 to an end on the positive real axis."""
    position, stretches = session.values("position"), session.stretches()
    points = position[:, 0] + 1j * position[:, 2]
    # Across a gap or a marked stretch the walker really moved; at a jump only the tracker did.
    points[1:] -= np.where(session.jumps(), np.nan_to_num(np.diff(points)), 0).cumsum()
    kept = [
        np.append(np.arange(start, stop, max(1, round(np.nan_to_num(session.rate * motion.STRIDE)))), stop - 1)
        for start, stop in stretches
    ]
    if not kept:
        raise InputError(f"{session.name} has no usable position. See its check().")
    points = points[np.concatenate(kept)] - points[kept[0][0]]
    along = np.append(0, np.abs(np.diff(points)).cumsum())
    marks = np.linspace(0, along[-1], int(np.clip(round(along[-1] / ROUTE_SPACING), 1, 50_000)) + 1)
    return np.interp(marks, along, points) * np.exp(-1j * np.angle(points[-1]))


def route_distances(walks: Corpus[Session], *, workers: int | None = None, client: Any = None) -> pd.DataFrame:
    """DTW distances, in metres, between all walks that join the same two waypoints in either direction.

    Each session has its own origin and north, so routes are first moved to one start and turned until their ends
    lie in one direction; then they are sampled every metre. `dtw` is the root of the summed squared distances along
    the best warping path, and `rms` divides it by the root of the longer route's number of points.
    """
    from dtaidistance import dtw_ndim

    index = walks.index
    columns = next((list(ends) for ends in ENDS if set(ends) <= set(index)), None)
    if columns is None:
        raise InputError("The corpus has no waypoints. Join a table with the columns `name`, `from` and `to`.")
    ends = {name: (str(start), str(end)) for name, start, end in index[columns].dropna().itertuples()}
    groups: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, points in walks.map(route, "Routes", workers=workers, client=client):
        if name in ends and not isinstance(points, InputError):
            points = points if ends[name][0] <= ends[name][1] else points[-1] - points[::-1]
            groups[" – ".join(sorted(ends[name]))][name] = np.column_stack([points.real, points.imag])
    rows = []
    for pair, routes in groups.items():
        for (first, a), (second, b) in combinations(routes.items(), 2):
            dtw = dtw_ndim.distance_fast(a, b, use_pruning=False)
            rows.append((pair, first, second, dtw, dtw / np.sqrt(max(len(a), len(b)))))
    return marked(pd.DataFrame(rows, columns=["waypoints", "first", "second", "dtw", "rms"]), walks.mark)
