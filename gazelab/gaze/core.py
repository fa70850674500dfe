"""The Gaze object."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .. import clock, limits
from ..arguments import suggest_method_keywords
from ..attributes import GAZE_ATTRIBUTES, validate_attributes
from ..errors import InputError, require_choice
from ..recording import Recording, marks
from . import stamps
from .thumbnail import thumbnail

EYES = ("left", "right")


@suggest_method_keywords
class Gaze(Recording):
    """Eye position in degrees: `position(time, axis[, eye])`, x right and y up, with NaN where it is missing."""

    # Methods import their work on first use, so that reading a file does not wait for Numba.

    @classmethod
    def from_arrays(
        cls,
        time: ArrayLike,
        x: ArrayLike,
        y: ArrayLike,
        *,
        pupil: ArrayLike | None = None,
        target: ArrayLike | None = None,
        label: ArrayLike | None = None,
        **attrs: Any,
    ) -> Gaze:
        """Make a Gaze from seconds and degrees.

        Rows out of order are sorted, rows written twice or without a time are dropped, samples that share a stamp are
        spread up to the next one, and a reset of the clock becomes a gap. The attribute `repairs` counts each of these.

        Parameters
        ----------
        time : array_like
            Time of each sample in seconds.
        x, y : array_like
            Position in degrees. For two eyes, each has a left and a right column.
        pupil, label : array_like, optional
            Pupil size and event code, shaped like `x`.
        target : array_like, optional
            Target position in degrees, with an x and a y column.
        **attrs
            Standard attributes, such as `name`, `subject` and `task`. Set any other with `assign_attrs`.
        """
        validate_attributes(cls.from_arrays, attrs, GAZE_ATTRIBUTES)
        seconds, x, y = _seconds(time), _numbers("x", x), _numbers("y", y)
        if seconds.ndim != 1 or not seconds.size or x.shape != y.shape or x.shape[:1] != seconds.shape:
            raise InputError(
                f"time, x and y must be equally long; their shapes are {seconds.shape}, {x.shape}, {y.shape}."
            )
        if x.shape[1:] not in ((), (2,)):
            raise InputError(f"x and y have the shape {x.shape}. Give flat arrays, or two columns: left and right eye.")
        limits.require_samples(seconds.size, "The recording")
        position = np.stack([x, y], axis=1)
        position.swapaxes(1, -1)[~(np.isfinite(x) & np.isfinite(y))] = np.nan
        seconds, rows, repairs = stamps.repair(seconds, position)
        _require_units(seconds, position)
        eye = ("eye",) * (x.ndim - 1)
        variables: dict[str, Any] = {"position": (("time", "axis", *eye), position[rows], {"units": "deg"})}
        if pupil is not None:
            variables["pupil"] = (("time", *eye), _copy("pupil", _numbers("pupil", pupil), x.shape)[rows])
        if target is not None:
            target = _copy("target", _numbers("target", target), (len(x), 2))
            variables["target"] = (("time", "axis"), target[rows], {"units": "deg"})
        if label is not None:
            variables["label"] = (("time", *eye), _copy("label", np.asarray(label), x.shape)[rows])
        coords: dict[str, Any] = {"time": ("time", seconds - seconds[0], {"units": "s"}), "axis": ["x", "y"]}
        if eye:
            coords["eye"] = list(EYES)
        attrs = {"start": float(seconds[0])} | ({"repairs": repairs} if repairs else {}) | attrs
        return cls(xr.Dataset(variables, coords, attrs))

    @property
    def position(self) -> np.ndarray:
        """`data.position` as a read-only array."""
        return self._data.variables["position"].values

    @property
    def eyes(self) -> tuple[str, ...]:
        """The names along the `eye` dimension; none where the recording is of one eye."""
        return tuple(self._data["eye"].values.tolist()) if "eye" in self._data.dims else ()

    def eye(self, which: str) -> Gaze:
        """The 'left' or the 'right' eye alone."""
        recorded = self.attrs.get("eye")
        require_choice("eye", which, self.eyes or ((recorded,) if recorded in EYES else EYES))
        return type(self)(self._data.sel(eye=which, drop=True).assign_attrs(eye=which)) if self.eyes else self

    def best_eye(self) -> Gaze:
        """The eye with fewer missing samples, the left if they tie. A recording of one eye is returned as it is."""
        return self.eye(self.eyes[np.isnan(self.position[:, 0]).sum(axis=0).argmin()]) if self.eyes else self

    def velocity(self, window: float = 0.007) -> xr.DataArray:
        """Degrees a second, shaped like position: a second-order Savitzky-Golay derivative over `window` seconds.

        That is seven samples at 1000 Hz, and never fewer than three. It is NaN where one of them is missing.
        """
        from .signal import velocity

        position = self._data["position"]
        result = position.copy(deep=False, data=velocity(self.time, self.position, window, self.rate))
        result.name, result.attrs = "velocity", {"units": "deg/s"}
        return result

    def events(self, method: str = "mnh", **settings: float) -> pd.DataFrame:
        """A row for each fixation, saccade, post-saccadic oscillation (pso) and blink, in seconds and degrees.

        `method` is 'mnh' (modified Nyström-Holmqvist), 'ivt', 'idt' or 'microsaccades'. `settings` go to its
        function in `gazelab.gaze.events`. Each eye is treated alone, and named in an `eye` column if there are two.
        """
        from .events import events

        return events(self, method, **settings)

    def features(self) -> pd.Series:
        """58 oculomotor features, from the default events. With two eyes, the mean of each eye's own."""
        from .features import features

        return features(self)

    def quality(self) -> pd.Series:
        """Data loss, gaps, precision, and accuracy where there is a target. Two eyes also get entries of their own."""
        from .quality import quality

        return quality(self)

    def to_frame(self) -> pd.DataFrame:
        """A row for each sample, with column names that `read_gaze` recognises: time_s, x_deg, y_deg and so on."""
        columns = {"time_s": self.time}
        for ending, one in ({f"_{eye}": self.eye(eye) for eye in self.eyes} or {"": self}).items():
            columns |= {f"x{ending}_deg": one.position[:, 0], f"y{ending}_deg": one.position[:, 1]}
            columns |= {name + ending: one._data[name].values for name in ("pupil", "label") if name in one._data}
        if "target" in self._data:
            columns["target_x_deg"], columns["target_y_deg"] = self._data["target"].values.T
        frame = pd.DataFrame(columns)
        frame.attrs = marks(self.mark)
        return frame

    def _summary(self) -> list[str]:
        facts = [*super()._summary(), f"{np.isnan(self.position).mean():.1%} missing"]
        if self.eyes:
            facts.append("both eyes")
        if gaps := int(clock.gaps(self.time, self.rate).sum()):
            facts.append(f"{gaps:,} clock gap{'s' * (gaps > 1)}")
        facts += [f"{key} {self.attrs[key]}" for key in ("subject", "task") if key in self.attrs]
        return facts + [f"{kind.replace('_', ' ')}: {count:,}" for kind, count in self.attrs.get("repairs", {}).items()]

    def _thumbnail(self) -> str:
        return thumbnail(self.time, self.best_eye().position, clock.gaps(self.time, self.rate))


def _seconds(time: ArrayLike) -> np.ndarray:
    values = np.asarray(time)
    if values.dtype.kind in "mM":
        return (values - np.zeros((), values.dtype)) / np.timedelta64(1, "s")
    return _numbers("time", time)


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.ma.filled(np.asanyarray(values, float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, with NaN where one is missing ({error}).") from None


def _copy(name: str, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if values.shape != shape:
        raise InputError(f"{name} has the shape {values.shape}. To match x and y, it needs {shape}.")
    return values.copy()


def _require_units(seconds: np.ndarray, position: np.ndarray) -> None:
    if len(seconds) >= 100 and (step := np.median(np.diff(seconds[:1000]))) >= 0.5:
        raise InputError(f"time steps by {step:g}, too slow for eye movements. Give seconds, not milliseconds.")
    sizes = np.abs(position[:: 1 + len(position) // 1000])
    if (sizes > 180).sum() > 0.25 * np.isfinite(sizes).sum():
        raise InputError(
            f"Positions reach {np.nanmax(sizes):g}, so they are not degrees. Convert pixels with gazelab.Screen."
        )
