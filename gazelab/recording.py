"""What a Gaze and a Session have in common."""

from collections.abc import Mapping
from functools import cached_property
from html import escape
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import xarray as xr

from . import clock, storage
from .errors import InputError


class Recording:
    """An immutable xarray Dataset on a `time` dimension, in seconds from the start.

    The attribute `start` is the absolute time of second 0, and `simulated` or `synthetic` is True where the
    samples were not recorded from a person.
    """

    def __init__(self, data: xr.Dataset) -> None:
        self._data = data.copy()
        for name, variable in self._data.variables.items():
            if name not in self._data.dims:
                variable.data = _read_only(variable.values)

    @property
    def data(self) -> xr.Dataset:
        """The samples. Its arrays are read-only; `.copy(deep=True)` gives ones that you can edit."""
        return self._data.copy()

    @property
    def attrs(self) -> Mapping[str, Any]:
        return MappingProxyType(self._data.attrs)

    @cached_property
    def time(self) -> np.ndarray:
        return _read_only(self._data.variables["time"].values)

    @cached_property
    def rate(self) -> float:
        """Samples a second, from the time stamps."""
        return clock.rate(self.time)

    @property
    def duration(self) -> float:
        """Seconds covered, counting the last sample's own interval."""
        return float(self.time[-1] - self.time[0] + np.nan_to_num(1 / self.rate))

    @property
    def name(self) -> str:
        return str(self.attrs.get("name", type(self).__name__))

    @property
    def mark(self) -> str:
        """'simulated', 'synthetic', both, or '' for a real recording."""
        return ", ".join(word for word in ("synthetic", "simulated") if self.attrs.get(word))

    @property
    def title(self) -> str:
        """The name and the mark, for summaries and plots."""
        return f"{self.name} ({self.mark})" if self.mark else self.name

    def __len__(self) -> int:
        return self._data.sizes["time"]

    def assign_attrs(self, **attrs: Any) -> Self:
        return type(self)(self._data.assign_attrs(attrs))

    def between(self, start: float | None = None, stop: float | None = None) -> Self:
        """The samples from `start` up to but not including `stop`, with their times unchanged."""
        start, stop = -np.inf if start is None else start, np.inf if stop is None else stop
        rows = np.flatnonzero((self.time >= start - clock.TOLERANCE) & (self.time < stop - clock.TOLERANCE))
        if not rows.size:
            raise InputError(
                f"{self.name} has no samples between {start:g} and {stop:g} s. "
                f"It runs from {self.time[0]:g} to {self.time[-1]:g} s."
            )
        return type(self)(self._data.isel(time=rows))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write an HDF5 file that `gazelab.load` reads back unchanged.

        Parameters
        ----------
        path : str or Path
            The target file. A file that `save` wrote is replaced.
        overwrite : bool, default False
            Whether to replace any other file at `path` too.
        """
        storage.save(self, path, overwrite=overwrite)

    def __reduce__(self) -> tuple[type[Self], tuple[xr.Dataset]]:
        return type(self), (self._data,)

    def _summary(self) -> list[str]:
        return [f"{self.duration:,.1f} s", f"{len(self):,} samples at {self.rate:.4g} Hz"]

    def _thumbnail(self) -> str:
        """Inline SVG for the notebook summary."""
        return ""

    def __repr__(self) -> str:
        kind = type(self).__name__
        title = self.title if self.name == kind else f"{kind} {self.title}"
        return f"<{title}: {', '.join(self._summary())}>"

    def _repr_html_(self) -> str:
        facts = " · ".join(escape(fact) for fact in self._summary())
        return (
            f"<div><b>{escape(self.title)}</b><div style='opacity:.7;font-size:.9em'>{facts}</div>"
            f"{self._thumbnail()}</div>"
        )


def marks(mark: str) -> dict[str, bool]:
    """A recording's or a corpus's `mark`, as the attributes of a result made from it."""
    return {word: True for word in mark.split(", ") if word}


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
