"""Whether oculomotor features follow the subjective ratings: the EyeMakeYou paper's figure 3."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

from ...corpus import Corpus
from ...errors import InputError
from ...gaze.core import Gaze
from ...tables import RATINGS

POOLED = "pooled"
FEWEST = 5  # people for a correlation
FALSE_DISCOVERIES = 0.05


def state_correlations(corpus: Corpus[Gaze], *, workers: int | None = None, client: Any = None) -> xr.Dataset:
    """Spearman correlations of the ratings with the 58 features, across people, by task, pooled and by round.

    The result holds `rho`, `p`, the Benjamini-Hochberg `q` within each task and round, and `people`. Plot it with
    `gazelab.plot.state`. Takes `workers` and `client`, as `Corpus.map` does.
    """
    if not is_rated(corpus.index):
        raise InputError(f"The corpus has no ratings. Add the columns {', '.join(RATINGS)} with corpus.join(table).")
    features = corpus.features(workers=workers, client=client)
    features = features[features.pop("problem") == ""]
    if features.empty:
        raise InputError("No recording in the corpus has features. See corpus.features()['problem'] for the causes.")
    index = corpus.index.loc[features.index]
    tasks = index["task"].fillna("any").astype(str) if "task" in index else pd.Series("any", index.index)
    parts = {task: correlate(features.loc[rows.index], rows) for task, rows in index.groupby(tasks)}
    return xr.concat(parts.values(), pd.Index(list(parts), name="task", dtype=object), join="outer").assign_attrs(
        features.attrs
    )


def is_rated(index: pd.DataFrame) -> bool:
    return bool(index.reindex(columns=list(RATINGS)).notna().any(axis=None))


def correlate(features: pd.DataFrame, index: pd.DataFrame) -> xr.Dataset:
    """One task's correlations. A person's recordings are averaged first, since they are not independent evidence."""
    rounds = sorted(index["round"].dropna().unique()) if "round" in index else []
    groups = {POOLED: index} | {f"round {number}": index[index["round"] == number] for number in rounds}
    results = np.full((4, len(groups), len(RATINGS), features.shape[1]), np.nan)
    for place, rows in enumerate(groups.values()):
        for number, rating in enumerate(RATINGS):
            rated = rows.dropna(subset=rating) if rating in rows else rows[:0].assign(**{rating: 0.0})
            people = features.loc[rated.index].assign(rating=rated[rating].astype(float))
            people = people.groupby(rated["subject"], sort=False).mean().to_numpy()
            results[:3, place, number] = _spearman(people[:, -1:], people[:, :-1])
        p = results[1, place]
        if np.isfinite(p).any():
            results[3, place][np.isfinite(p)] = stats.false_discovery_control(p[np.isfinite(p)])
    dims = ("round", "rating", "feature")
    variables = {
        name: (dims, values, {"units": "1"}) for name, values in zip(("rho", "p", "people", "q"), results, strict=True)
    }
    return xr.Dataset(variables, {"round": list(groups), "rating": list(RATINGS), "feature": list(features.columns)})


def _spearman(rating: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rho, its two-sided p and the number of people, for each column over the people who have that feature."""
    count = np.isfinite(features).sum(axis=0)
    pair = (np.where(np.isfinite(features), values, np.nan) for values in (rating, features))
    first, second = (np.nan_to_num(pd.DataFrame(values).rank().to_numpy() - (count + 1) / 2) for values in pair)
    with np.errstate(invalid="ignore", divide="ignore"):
        rho = (first * second).sum(axis=0) / np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0))
        rho = np.where(count >= FEWEST, rho.clip(-1, 1), np.nan)
        p = 2 * special.stdtr(count - 2, -np.abs(rho) * np.sqrt((count - 2) / (1 - rho**2)))
    # The t approximation gives 0 for a perfect order, which chance finds in 2 of n! tries.
    return rho, np.maximum(p, np.exp(np.log(2) - special.gammaln(np.maximum(count, 2) + 1))), count


def state_scores(features: list[pd.DataFrame], index: pd.DataFrame) -> dict[str, xr.DataArray]:
    """The correlations for each model's features, real first, and how many of the real discoveries each one keeps."""
    result = xr.concat([correlate(table, index) for table in features], "model")
    pooled = result.sel(round=POOLED, drop=True)
    signs = xr.ufuncs.sign(pooled["rho"]).where(pooled["q"] < FALSE_DISCOVERIES, 0)
    kept = (signs != 0) & (signs == signs.isel(model=0))
    counts = {"state_kept": kept, "state_added": (signs != 0) & ~kept}
    scores = {name: found.sum(["rating", "feature"]) for name, found in counts.items()}
    return scores | {f"state_{name}": result[name] for name in ("rho", "p", "q")}
