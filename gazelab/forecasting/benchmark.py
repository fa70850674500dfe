"""Fit and score in one call: the paper's tables 2, 3 and 4."""

import zlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from ..corpus import Corpus
from ..session.core import Session
from ..tables import column_name
from ..training.fitting import resolve_settings
from .base import ForecastModel
from .baselines import ConstantVelocity, LinearExtrapolation
from .inputs import parse_inputs, require_inputs
from .scoring import Models, named, summarize, tally
from .splits import Split, read_split, split_parts
from .tracks import Tracks
from .transformers import CXATransformer, EgoCast, MTransformer

TABLE_3 = ("Y", "Y+C", "Y+B", "Y+P", "Y+S", "Y+D", "Y+G", "Y+C+G", "Y+B+G", "Y+P+G", "Y+S+G", "Y+D+G", "Y+P+S+G")
TABLE_4 = ("Y", "Y+P", "Y+S", "Y+G", "Y+P+S+G")
COUNTS = ("people", "windows", "transitions")


def paper_models(preset: str = "small", **settings: Any) -> dict[str, ForecastModel]:
    """Construct the five models of table 2.

    Parameters
    ----------
    preset : {"small", "paper"}, default "small"
        The size of the three transformers.
    **settings
        `observe`, `horizon` and `rate` go to every model, and the other arguments of `CXATransformer` to the three
        transformers.

    Returns
    -------
    dict of str to ForecastModel
        The models under the paper's names, not yet fitted.
    """
    protocol = {name: value for name, value in settings.items() if name in ("observe", "horizon", "rate")}
    return {
        "Const_Vel": ConstantVelocity(**protocol),
        "Lin_Ext": LinearExtrapolation(**protocol),
        "M_Transformer": MTransformer(preset=preset, **settings),
        "CXA-Transformer": CXATransformer(preset=preset, **settings),
        "EgoCast": EgoCast(preset=preset, **settings),
    }


def benchmark_forecasts(
    models: Models, walks: Corpus[Session], split: Split | Mapping[str, Split], **training: Any
) -> xr.Dataset:
    """Fit a copy of each model on each fold of a split, and score all the folds' test people together.

    Several splits by name give a `split` dimension. Keywords go to every `fit`; with `checkpoint`, a folder, the
    same call goes on where it stopped.
    """
    resolve_settings(ForecastModel.defaults, training)  # before any session is read
    if isinstance(split, Mapping):
        folder = training.pop("checkpoint", None)
        results = [
            benchmark_forecasts(models, walks, one, checkpoint=_subfolder(folder, name), **training)
            for name, one in split.items()
        ]
        counted = [result.assign_coords({count: result.attrs[count] for count in COUNTS}) for result in results]
        joined = xr.concat(
            counted, pd.Index(list(split), name="split", dtype=object), coords=list(COUNTS), compat="override"
        )
        joined.attrs = {key: value for key, value in joined.attrs.items() if key not in COUNTS}
        return joined
    models, table, folder = named(models), read_split(split, walks), training.pop("checkpoint", None)
    folds = [split_parts(walks, table, fold) for fold in range(table.shape[1])]
    totals = []
    for fold, (train, validation, test) in enumerate(folds):
        fitted = {
            name: deepcopy(model).fit(train, validation, checkpoint=_subfolder(folder, f"{fold} {name}"), **training)
            for name, model in models.items()
        }
        totals.append(tally(fitted, test))
    return summarize(pool(totals), seed=training.get("seed", 0))


def pool(totals: Sequence[xr.Dataset]) -> xr.Dataset:
    """Tallies as one. A person who is tested in several folds still counts as one person."""
    joined = xr.concat(totals, "person", data_vars="minimal", coords="minimal", compat="override")
    return joined.groupby("person").sum(skipna=False, keep_attrs=True).transpose("person", ...)


def _subfolder(folder: str | Path | None, name: str) -> Path | None:
    return None if folder is None else Path(folder, f"{column_name(name)}_{zlib.crc32(name.encode()):08x}")


def ablate_inputs(
    walks: Corpus[Session],
    split: Split | Mapping[str, Split],
    rows: Sequence[str] = TABLE_3,
    *,
    preset: str = "small",
    model: Mapping[str, Any] | None = None,
    **training: Any,
) -> xr.Dataset:
    """Table 3: CXA-Transformer on each combination of inputs, with equal budgets. Several splits give table 4.

    `model` holds more arguments for `CXATransformer`. `possible_rows` tells which rows a corpus allows.
    """
    rows = [rows] if isinstance(rows, str) else rows
    require_inputs(parse_inputs(rows), Tracks.of(walks).inputs)  # before hours of training, not after
    models = {"+".join(parse_inputs(row)): CXATransformer(row, preset, **model or {}) for row in rows}
    return benchmark_forecasts(models, walks, split, **training)


def possible_rows(walks: Corpus[Session], rows: Sequence[str] = TABLE_3) -> list[str]:
    """Those of `rows` whose inputs the sessions have."""
    present = Tracks.of(walks).inputs
    return [row for row in rows if set(parse_inputs(row)) <= present]
