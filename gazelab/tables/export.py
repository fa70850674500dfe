"""Results as files for other programs."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from .. import limits
from ..errors import InputError, require_choice
from ..writing import write_atomically

FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


def export_table(
    table: pd.DataFrame | pd.Series | xr.Dataset | xr.DataArray, path: str | Path, *, overwrite: bool = False
) -> None:
    """Write a result as .csv, .tsv or .parquet, by the ending of `path`.

    In .csv and .tsv, text that a spreadsheet would run as a formula gets a leading apostrophe. A table of simulated
    or synthetic data gets a column that says so.

    Parameters
    ----------
    table : DataFrame, Series, Dataset or DataArray
        The result to write.
    path : str or Path
        The target file.
    overwrite : bool, default False
        Whether to replace an existing file.
    """
    suffix = require_choice("ending of a table's name", Path(path).suffix.lower(), (".csv", ".tsv", ".parquet"))
    if not isinstance(table, pd.DataFrame | pd.Series | xr.Dataset | xr.DataArray):
        raise InputError(f"A {type(table).__name__} is no table. Export gaze.to_frame(), or a result such as events.")
    attrs = table.attrs
    if isinstance(table, xr.DataArray):
        table = table.to_dataset(name=table.name or "value")
    if isinstance(table, xr.Dataset):  # it gets a row for every combination of its dimensions
        cells = math.prod(table.sizes.values()) * len(table.variables)
        limits.require_bytes(8 * cells, f"A table over all of {', '.join(map(str, table.dims))}")
    frame = table.to_dataframe() if isinstance(table, xr.Dataset) else pd.DataFrame(table)
    counts_rows = not any(frame.index.names) and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=counts_rows).rename(columns=str)
    if frame.columns.nlevels > 1:
        frame.columns = [" ".join(parts).strip() for parts in frame.columns]
    frame = marked(frame, attrs)
    frame.attrs = {}
    with write_atomically(path, overwrite=overwrite) as temporary_path:
        if suffix == ".parquet":
            temporary_path.write_bytes(frame.apply(_convert_for_parquet).to_parquet(index=False))
        else:
            separator = "," if suffix == ".csv" else "\t"
            # With CRLF as the line end, a cell that holds either character is quoted and so can't start a row.
            escape_formulas(frame).to_csv(temporary_path, sep=separator, index=False, lineterminator="\r\n")


def _convert_for_parquet(column: pd.Series) -> pd.Series:
    """Convert intervals, and scalars of mixed types, to text as in a CSV file. Parquet has no type for either."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    values = column.cat.categories if is_categorical else column
    is_unsupported = pd.api.types.infer_dtype(values) in ("interval", "mixed", "mixed-integer")
    if is_unsupported and not any(map(pd.api.types.is_list_like, values)):
        return column.astype(object).map(str, na_action="ignore")
    return column


def marked(frame: pd.DataFrame, attrs: Mapping[Any, Any]) -> pd.DataFrame:
    """`frame` with a column for each of the marks in `attrs`, since a text file has no attributes."""
    return frame.assign(**{word: True for word in ("simulated", "synthetic") if attrs.get(word) and word not in frame})


def escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with an apostrophe before each cell or column name that a spreadsheet would run as a formula."""
    escaped = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_as_text))
    return escaped.rename(columns=_as_text)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
