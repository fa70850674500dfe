"""Attributes as JSON and pandas tables as Parquet, including the values that neither format has a type for."""

import datetime
import io
import json
from collections.abc import Callable, Hashable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .errors import InputError

DECODERS: dict[str, Callable[[Any], Any]] = {
    "__time__": pd.Timestamp,
    "__date__": datetime.date.fromisoformat,
    "__time_of_day__": datetime.time.fromisoformat,
    "__duration__": pd.Timedelta,
    "__period__": lambda arguments: pd.Period(*arguments),
    "__interval__": lambda arguments: pd.Interval(*arguments),
    "__decimal__": Decimal,
}
# What `pandas.api.types.infer_dtype` calls the object arrays that Parquet stores unchanged.
PARQUET_TYPES = ("string", "bytes", "boolean", "date", "empty")


def to_json(value: Any) -> str:
    """JSON that also holds NumPy values, dates, times and intervals. `from_json` reads it."""
    return json.dumps(value, default=_encode_value)


def from_json(text: str) -> Any:
    return json.loads(text, object_hook=_decode_value)


def _encode_value(value: Any) -> Any:
    match value:
        case np.ndarray():
            elements = value.astype(str) if value.dtype.kind == "M" else value
            return {"__array__": elements.tolist(), "dtype": value.dtype.str}
        case datetime.datetime() | np.datetime64():
            return {"__time__": pd.Timestamp(value).isoformat()}
        case datetime.date():
            return {"__date__": value.isoformat()}
        case datetime.time():
            return {"__time_of_day__": value.isoformat()}
        case datetime.timedelta() | np.timedelta64():
            return {"__duration__": str(pd.Timedelta(value))}
        case pd.Period():
            return {"__period__": [str(value), value.freqstr]}
        case pd.Interval():
            return {"__interval__": [value.left, value.right, value.closed]}
        case Decimal():
            return {"__decimal__": str(value)}
        case np.generic():
            return value.item()
        case Path():
            return str(value)
        case pd.api.typing.NAType():
            return None
    raise InputError(
        f"Cannot save {value!r:.80}: got a {type(value).__name__}, expected text, a number, a date or time, "
        "an array, a list or a dictionary. Convert it first."
    )


def _decode_value(item: dict[str, Any]) -> Any:
    if "__array__" in item:
        return np.array(item["__array__"], np.dtype(item["dtype"]).type)
    return next((decode(item[tag]) for tag, decode in DECODERS.items() if tag in item), item)


def encode_objects(data: xr.Dataset) -> tuple[xr.Dataset, list[Hashable]]:
    """Convert each element to JSON in the variables that netCDF has no type for, and return their names too."""
    if stacked := [name for name, index in data.indexes.items() if isinstance(index, pd.MultiIndex)]:
        raise InputError(f"Cannot save the MultiIndex {stacked[0]!r}. Call .unstack() or .reset_index() first.")
    names = [name for name, variable in data.variables.items() if not _fits_netcdf(variable)]
    return _map_elements(data, names, to_json), names


def decode_objects(data: xr.Dataset, names: list[Hashable]) -> xr.Dataset:
    return _map_elements(data, names, from_json)


def _fits_netcdf(variable: xr.Variable) -> bool:
    if isinstance(variable.dtype, pd.api.extensions.ExtensionDtype):
        return False
    values = variable.values
    return values.dtype != object or all(isinstance(element, str) for element in values.flat)


def _map_elements(data: xr.Dataset, names: list[Hashable], function: Callable[[Any], Any]) -> xr.Dataset:
    for name in names:
        variable = data.variables[name]
        with np.errstate(invalid="ignore"):  # formatting NaN sets the flag
            values = np.frompyfunc(function, 1, 1)(variable.values)
        if name in data.dims:
            values = pd.Index(values.tolist(), tupleize_cols=False)  # infers an IntervalIndex
        update = {name: (variable.dims, values, variable.attrs)}
        data = data.assign_coords(update) if name in data.coords else data.assign(update)
    return data


def encode_table(table: pd.DataFrame) -> tuple[bytes, dict[str, Any] | None]:
    """Return Parquet bytes, and the schema that `decode_table` needs if Parquet alone cannot hold the table.

    With a schema, the index levels and then the columns are stored by position.
    """
    index_levels = _get_levels(table.index)
    arrays = [*index_levels, *(column for _, column in table.items())]
    has_plain_labels = table.columns.is_unique and all(type(label) is str for label in table.columns)
    if has_plain_labels and not isinstance(table.columns, pd.CategoricalIndex) and all(map(_fits_parquet, arrays)):
        return table.to_parquet(), None
    encoded = [_encode_array(pd.Series(array.array, dtype=array.dtype, name=None)) for array in arrays]
    schema = {
        "encodings": [encoding for _, encoding in encoded],
        "index_names": list(table.index.names),
        "column_names": list(table.columns.names),
        "column_levels": [_encode_labels(level) for level in _get_levels(table.columns)],
    }
    return pd.DataFrame({str(index): array for index, (array, _) in enumerate(encoded)}).to_parquet(), schema


def decode_table(content: bytes, schema: dict[str, Any] | None) -> pd.DataFrame:
    stored = pd.read_parquet(io.BytesIO(content))
    if schema is None:
        return stored
    arrays = [_decode_array(stored[name], encoding) for name, encoding in zip(stored, schema["encodings"], strict=True)]
    level_count = len(schema["index_names"])
    table = pd.DataFrame(dict(enumerate(arrays[level_count:])), index=stored.index)
    table.index = _build_index(arrays[:level_count], schema["index_names"])
    table.columns = _build_index([_decode_labels(level) for level in schema["column_levels"]], schema["column_names"])
    return table


def _fits_parquet(array: pd.Series | pd.Index) -> bool:
    if isinstance(array.dtype, pd.CategoricalDtype):
        return pd.api.types.infer_dtype(array.dtype.categories) == "string"
    return array.dtype != object or pd.api.types.infer_dtype(array) in PARQUET_TYPES


def _encode_array(array: pd.Series) -> tuple[pd.Series, dict[str, Any]]:
    if _fits_parquet(array):
        return array, {"kind": "plain"}
    if isinstance(array.dtype, pd.CategoricalDtype):
        categories = array.cat.categories.tolist()
        return array.cat.codes, {"kind": "codes", "categories": categories, "ordered": array.cat.ordered}
    return array.map(to_json), {"kind": "json"}


def _decode_array(array: pd.Series, encoding: dict[str, Any]) -> pd.Series:
    if encoding["kind"] == "codes":
        return pd.Series(pd.Categorical.from_codes(array, encoding["categories"], encoding["ordered"]))
    if encoding["kind"] == "json":
        return pd.Series([from_json(cell) for cell in array], dtype=object)
    return array


def _encode_labels(labels: pd.Index) -> dict[str, Any]:
    if isinstance(labels, pd.CategoricalIndex):
        return {"values": labels.tolist(), "categories": labels.categories.tolist(), "ordered": labels.ordered}
    return {"values": labels.tolist()}


def _decode_labels(encoded: dict[str, Any]) -> Any:
    return pd.Categorical(**encoded) if "categories" in encoded else encoded["values"]


def _get_levels(index: pd.Index) -> list[pd.Index]:
    return [index.get_level_values(level) for level in range(index.nlevels)]


def _build_index(levels: list[Any], names: list[Any]) -> pd.Index:
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return pd.Index(levels[0]).rename(names[0])
