"""Saving and loading: recordings and results as HDF5, models as safetensors."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends.locks import HDF5_LOCK

import gazelab

from . import limits
from .errors import InputError, require_choice, require_path
from .serialization import decode_objects, decode_table, encode_objects, encode_table, from_json, to_json
from .writing import OverwritePolicy, validate_output_path, write_atomically

FORMAT_VERSION = 1
RECORDINGS = ("Gaze", "Session")
TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".asc", ".json")


def require_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}; this gazelab reads up to {FORMAT_VERSION}. Upgrade gazelab.")


def groups_in(path: str | Path) -> set[str]:
    """The top groups of an HDF5 file, if there is one."""
    import h5py

    from .hdf5 import open_hdf5

    with suppress(OSError), open_hdf5(Path(path).expanduser()) as file:
        return {name for name in file if isinstance(file.get(name), h5py.Group)}
    return set()


def read_header(path: Path) -> dict[str, Any] | None:
    """Return the header of a file that `save` wrote, and None for any other file or a damaged one."""
    import h5py
    from safetensors import SafetensorError, safe_open

    from .hdf5 import open_hdf5

    with suppress(OSError, KeyError, RuntimeError, TypeError, ValueError, SafetensorError):
        if h5py.is_hdf5(path):
            with open_hdf5(path) as file:
                header = from_json(file.attrs["gazelab"])
                has_groups = any(isinstance(item, h5py.Group) for item in file.values())
                return None if has_groups else header  # `save` writes no groups, so another program added them
        with safe_open(path, "numpy") as tensors:
            return from_json(tensors.metadata()["gazelab"])
    return None


def is_saved_file(path: Path) -> bool:
    """Return whether `save` wrote the file."""
    return read_header(path) is not None


def require_savable(path: str | Path, *, overwrite: bool = False) -> OverwritePolicy:
    """Raise if `save` may not write `path`, and return the `overwrite` argument to pass to `write_atomically`."""
    if Path(path).suffix.lower() in TEXT_ENDINGS:  # most likely a tracker's original, or a wish for a table
        raise InputError(f"save writes binary files, so give {path} another ending. For a table, use export_table.")
    policy = overwrite or is_saved_file
    validate_output_path(path, overwrite=policy)
    return policy


def save(value: Any, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a recording, a model, or an xarray or pandas result, whole or not at all.

    Parameters
    ----------
    value : Gaze, Session, model, Dataset, DataArray, DataFrame or Series
        What to write. `load` reads it back.
    path : str or Path
        The target file. A file that `save` wrote is replaced.
    overwrite : bool, default False
        Whether to replace any other file at `path` too.
    """
    from .hdf5 import buffer_output

    if hasattr(type(value), "state_dict"):
        value.save(path, overwrite=overwrite)
        return
    policy = require_savable(path, overwrite=overwrite)
    header: dict[str, Any] = {"version": FORMAT_VERSION, "kind": type(value).__name__}
    if header["kind"] in RECORDINGS:
        data = value.data
    elif isinstance(value, xr.Dataset):
        data = value.copy()
    elif isinstance(value, xr.DataArray):
        data, header["name"] = value.copy(deep=False).to_dataset(name="array"), value.name
    elif isinstance(value, pd.DataFrame | pd.Series):
        table = value.to_frame("values") if isinstance(value, pd.Series) else value.copy(deep=False)
        header["name"], table.attrs = value.name if value.ndim == 1 else None, {}
        content, header["schema"] = encode_table(table)
        data = xr.Dataset({"parquet": ("byte", np.frombuffer(content, np.uint8))}, attrs=dict(value.attrs))
    else:
        raise InputError(f"Can't save a {header['kind']}. Pass a recording, a model, or an xarray or pandas result.")
    data, header["json_variables"] = encode_objects(data.compute())
    # netCDF attributes can't hold None or True, so all of them travel as JSON.
    header["attrs"] = data.attrs
    header["variables"] = {name: variable.attrs for name, variable in data.variables.items()}
    data = data.drop_attrs().drop_encoding().assign_attrs(gazelab=to_json(header))
    with (
        write_atomically(path, overwrite=policy) as temporary_path,
        buffer_output(temporary_path) as buffer,
        # Beside a Dask client, `to_netcdf` would ask the cluster for a lock, which fails for a file object.
        xr.backends.H5NetCDFStore.open(buffer, mode="w", lock=HDF5_LOCK) as store,
    ):
        data.dump_to_store(store)


def load(path: str | Path) -> Any:
    """Read what `save` wrote. No code in the file is ever run."""
    import h5py

    path = require_path(path)
    if not h5py.is_hdf5(path):
        from .model import Model

        return Model.load(path)
    try:
        with (
            path.open("rb") as stream,  # through a file object, HDF5 ignores the locks of other handles on the file
            xr.open_dataset(stream, engine="h5netcdf", phony_dims="sort", create_default_indexes=False) as stored,
        ):
            if "gazelab" not in stored.attrs:
                raise InputError(f"{path} was not saved by gazelab. For EgoTraj's layout, use gazelab.open_egotraj.")
            header = from_json(stored.attrs["gazelab"])
            require_version(header["version"], path)
            limits.require_bytes(stored.nbytes, str(path))
            stored = stored.load().drop_encoding()
        data = stored.assign_coords({name: stored[name].values for name in stored.dims if name in stored.coords})
        data = decode_objects(data, header.get("json_variables", []))
        data.attrs = header["attrs"]
        for name, attrs in header["variables"].items():
            data.variables[name].attrs = attrs
    except (OSError, KeyError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy or save it again.") from None
    return _rebuild(data, header)


def _rebuild(data: xr.Dataset, header: dict[str, Any]) -> Any:
    kind = require_choice("kind of file", header["kind"], (*RECORDINGS, "Dataset", "DataArray", "DataFrame", "Series"))
    if kind in RECORDINGS:
        return getattr(gazelab, kind)(data)
    if kind == "Dataset":
        return data
    if kind == "DataArray":
        array = data["array"]
        array.name = header["name"]
        return array
    table = decode_table(data["parquet"].values.tobytes(), header.get("schema"))
    series_name = tuple(header["name"]) if isinstance(header["name"], list) else header["name"]  # JSON has no tuples
    result = table["values"].rename(series_name) if kind == "Series" else table
    result.attrs = data.attrs
    return result
