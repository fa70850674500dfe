"""Intervals from resampling people, for every score."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

STATISTICS = ["estimate", "low", "high"]


def bootstrap(
    statistic: Callable[[np.ndarray], ArrayLike],
    people: int,
    *,
    dims: tuple[str, ...] = (),
    resamples: int = 1000,
    level: float = 0.95,
    seed: int = 0,
) -> xr.DataArray:
    """A statistic and its percentile interval, on the dimensions `dims` and `interval` (estimate, low, high).

    `statistic` receives the numbers of the people drawn, with repeats. A seed always draws the same people, so
    intervals of differences between models are paired. One person gives no interval.
    """
    estimate = np.asarray(statistic(np.arange(people)), float)
    bounds = np.full((*estimate.shape, 2), np.nan)
    if people > 1 and resamples:
        draws = np.random.default_rng(seed).integers(people, size=(resamples, people))
        values = np.stack([np.asarray(statistic(drawn), float) for drawn in draws], axis=-1)
        known = np.isfinite(values).any(axis=-1)
        if known.any():
            bounds[known] = np.nanquantile(values[known], [(1 - level) / 2, (1 + level) / 2], axis=-1).T
    result = np.concatenate([estimate[..., None], bounds], axis=-1)
    return xr.DataArray(result, dims=(*dims, "interval"), coords={"interval": STATISTICS})
