"""Scores as a table for people to read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .errors import InputError, require_choice

ABSENT = "–"


def score_table(
    scores: xr.Dataset, variables: str | Sequence[str] | None = None, *, intervals: bool = True, **selection: Any
) -> pd.DataFrame:
    """A row for each model and a column for each score, as text: "0.262 [0.241, 0.285]".

    Keywords select labels of other dimensions, as in `score_table(scores, task="TEX")`. A dimension that is left
    adds rows where every score has it, and columns otherwise. Without `variables`, the table leaves out curves
    (scores along a numeric dimension) and those with the attribute `detail`. Headings use the attributes
    `long_name` and `units`, and the corner says when the data are simulated. `variables` may also name the scores
    that share a `group` attribute. A `note` on the models becomes the last column.
    """
    if not isinstance(scores, xr.Dataset) or "model" not in scores.coords:
        raise InputError("score_table needs the result of score_forecasts or score_synthesis.")
    for dim, labels in selection.items():
        require_choice("dimension", dim, [str(name) for name in scores.dims])
        for label in np.atleast_1d(labels).tolist():
            require_choice(dim, label, scores[dim].values.tolist())
    scores = scores.sel(selection)
    if variables is None:
        variables = [str(name) for name, score in scores.items() if _is_headline(score)]
    elif isinstance(variables, str):
        members = [str(name) for name, score in scores.items() if score.attrs.get("group") == variables]
        variables = [name for name in members if not _is_curve(scores[name])] or [variables]
    chosen = [scores[require_choice("score", name, list(scores.data_vars))] for name in variables]
    if not chosen:
        raise InputError(f"Name the scores to show. Choose from: {', '.join(map(str, scores.data_vars))}.")
    chosen = [score if "model" in score.dims else score.expand_dims("model") for score in chosen]
    shared = [dim for dim in chosen[0].dims if dim not in ("model", "interval") and all(dim in s.dims for s in chosen)]
    table = pd.concat([_columns(score, [*shared, "model"], intervals) for score in chosen], axis=1)
    table = table.loc[(table != ABSENT).any(axis=1), (table != ABSENT).any()]
    if "note" in scores.coords and any(notes := np.atleast_1d(scores["note"])):
        by_model = dict(zip(np.atleast_1d(scores["model"]), notes.tolist(), strict=True))
        table["note"] = table.index.get_level_values("model").map(by_model)
    table.attrs = {word: True for word in ("simulated",) if scores.attrs.get(word)}
    return table.rename_axis(columns="simulated data" if table.attrs else None)


def _is_curve(score: xr.DataArray) -> bool:
    return any(score[dim].dtype.kind in "fiu" for dim in score.dims)


def _is_headline(score: xr.DataArray) -> bool:
    curve = _is_curve(score)
    return "model" in score.coords and score.dtype.kind in "fiu" and not curve and not score.attrs.get("detail")


def _columns(score: xr.DataArray, rows: list[Any], intervals: bool) -> pd.DataFrame:
    name, units = score.attrs.get("long_name", score.name), score.attrs.get("units", "")
    suffix = "" if units in ("", "1") else f" ({units})"
    text = _as_text(score, intervals)
    others = [dim for dim in text.dims if dim not in rows]
    columns = {}
    for place in np.ndindex(*(text.sizes[dim] for dim in others)):
        part = text.isel(dict(zip(others, place, strict=True)))
        labels = [part[dim].item() for dim in others]
        heading = ", ".join(f"{label:.3g}" if isinstance(label, float) else str(label) for label in [name, *labels])
        columns[heading + suffix] = part.transpose(*rows).to_series()
    return pd.DataFrame(columns)


def _as_text(score: xr.DataArray, intervals: bool) -> xr.DataArray:
    has_interval = "interval" in score.dims
    estimate = score.sel(interval="estimate", drop=True) if has_interval else score
    sizes = np.abs(estimate.values[np.isfinite(estimate.values) & (estimate.values != 0)])
    # Three digits of the typical value, and the same decimals down the column.
    digits = int(np.clip(2 - np.floor(np.log10(np.median(sizes))), 0, 5)) if sizes.size else 0
    digits = 0 if score.dtype.kind in "iu" else digits

    def cell(value: float, low: float = np.nan, high: float = np.nan) -> str:
        if np.isnan(value):
            return ABSENT
        return f"{value:z.{digits}f}" + ("" if np.isnan(low) else f" [{low:z.{digits}f}, {high:z.{digits}f}]")

    bounds = [score.sel(interval=end, drop=True).values for end in ("low", "high") if has_interval and intervals]
    with np.errstate(invalid="ignore"):
        return estimate.copy(data=np.vectorize(cell, otypes=[object])(estimate.values, *bounds))
