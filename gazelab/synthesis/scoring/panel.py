"""The people scored at one task, and statistics over them with intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...bootstrap import bootstrap


@dataclass(frozen=True)
class Panel:
    person: np.ndarray  # for each case, the number of its person
    resamples: int
    seed: int

    @cached_property
    def size(self) -> int:
        return int(self.person.max()) + 1

    def means(self, values: Any) -> np.ndarray:
        """From (model, case, ...) to (model, person, ...), leaving out NaN."""
        cases = np.moveaxis(np.asarray(values, float), 1, 0)
        table = pd.DataFrame(cases.reshape(len(cases), -1)).groupby(self.person).mean()
        return np.moveaxis(table.to_numpy().reshape(self.size, *cases.shape[1:]), 0, 1)

    def pooled(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each person's arrays, joined."""
        return [
            np.concatenate([values[case] for case in np.flatnonzero(self.person == n).tolist()])
            for n in range(self.size)
        ]

    def interval(self, statistic: Callable[[np.ndarray], Any], *dims: str, distance: bool = False) -> xr.DataArray:
        """`statistic` of the people drawn, on `model`, `dims` and `interval`.

        Resampling adds noise, which always lengthens a `distance`. Its interval is moved back by the median excess.
        """
        values: list[np.ndarray] = []

        def recorded(drawn: np.ndarray) -> np.ndarray:
            values.append(np.asarray(statistic(drawn), float))
            return values[-1]

        with np.errstate(invalid="ignore", divide="ignore"):
            result = bootstrap(recorded, self.size, dims=("model", *dims), resamples=self.resamples, seed=self.seed)
        if distance and len(values) > 1:
            excess = quantile(np.stack(values[1:], axis=-1), 0.5) - values[0]
            result.values[..., 1:] = np.maximum(result.values[..., 1:] - excess[..., None], 0)
        return result

    def average(self, values: dict[str, Any], *, median: bool = False) -> dict[str, xr.DataArray]:
        """The mean or median over people of each named (model, case) array."""
        people = np.stack([self.means(value) for value in values.values()], axis=1)
        result = self.interval(
            lambda drawn: quantile(people[..., drawn], 0.5) if median else mean(people[..., drawn]), "n"
        )
        return {name: result.isel(n=number) for number, name in enumerate(values)}


def mean(values: np.ndarray) -> np.ndarray:
    """Along the last axis, leaving out NaN; quietly NaN where nothing is left."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / np.isfinite(values).sum(axis=-1)


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """The same for a quantile. np.nanquantile takes a hundred times longer."""
    ordered, place = np.sort(values, axis=-1), share * np.maximum(np.isfinite(values).sum(axis=-1) - 1, 0)
    low, high = (
        np.take_along_axis(ordered, edge(place)[..., None].astype(int), -1)[..., 0] for edge in (np.floor, np.ceil)
    )
    return low + (high - low) * (place % 1)
