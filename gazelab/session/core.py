"""The Session object."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .. import clock, limits
from ..arguments import suggest_method_keywords
from ..attributes import SESSION_ATTRIBUTES, validate_attributes
from ..errors import InputError, reject_arguments, require_choice
from ..gaze.core import Gaze
from ..recording import Recording
from . import annotations as notes
from . import calibration as calibrating
from . import checks, footage, layout, motion, rotation, tracking
from .camera import Camera
from .statistics import describe
from .thumbnail import thumbnail


@suggest_method_keywords
class Session(Recording):
    """A head-worn recording: head pose, gaze in the world frame, and optionally video and annotations.

    Metres in Unity's axes (left-handed, y up, the head faces +z), with quaternions labelled w, x, y, z.
    """

    @classmethod
    def from_arrays(
        cls,
        time: ArrayLike,
        position: ArrayLike,
        rotation: ArrayLike | None = None,
        *,
        quaternion: str = "wxyz",
        axes: str = "unity",
        **more: Any,
    ) -> Self:
        """Make a Session from seconds, metres and quaternions.

        Parameters
        ----------
        time : array_like
            Time of each sample in seconds.
        position : array_like
            Head position in metres, with three columns.
        rotation : array_like, optional
            Head rotation as quaternions. By default the head faces forward.
        quaternion : {"wxyz", "xyzw"}, default "wxyz"
            Order of the components of `rotation`.
        axes : {"unity", "openxr", "ros", "unreal"}, default "unity"
            Coordinate system of the arrays, which are converted to Unity's.
        **more
            Arrays of further variables, such as `gaze_direction`, and standard attributes, such as `name` and
            `subject`. Set any other attribute with `assign_attrs`.
        """
        validate_attributes(cls.from_arrays, more, [*layout.FIELDS, *SESSION_ATTRIBUTES])
        if rotation is None and quaternion != "wxyz":
            reject_arguments("rotation is not given", quaternion=quaternion)
        seconds = np.asarray(time, float)
        if seconds.ndim != 1 or not seconds.size or not np.isfinite(seconds).all():
            raise InputError("time must be a list of finite numbers, in seconds.")
        limits.require_samples(seconds.size, "The session")
        given = {name: more.pop(name) for name in layout.FIELDS if name in more}
        given |= {"position": position, "rotation": [[1, 0, 0, 0]] * len(seconds) if rotation is None else rotation}
        arrays: dict[str, np.ndarray] = {
            name: np.array(values, layout.FIELDS[name].dtype) for name, values in given.items()
        }
        for name, values in arrays.items():
            shape = (len(seconds), *(len(layout.LABELS[dim]) for dim in layout.FIELDS[name].dims))
            if values.shape != shape:
                raise InputError(f"{name} has the shape {values.shape}. With {len(seconds)} times it must be {shape}.")
        arrays = layout.standardize(arrays, quaternion, axes)
        return cls(layout.dataset(seconds - seconds[0], arrays, {"start": float(seconds[0])} | more))

    def __contains__(self, variable: str) -> bool:
        return variable in self._data.variables

    def values(self, name: str) -> np.ndarray:
        """One variable as a read-only array."""
        return self._data.variables[name].values

    def assign(self, variables: xr.Dataset | None = None, /, **more: Any) -> Self:
        """A session with more variables, given as for `xarray.Dataset.assign`."""
        return type(self)(self._data.assign({} if variables is None else variables.data_vars).assign(more))

    def row(self, time: float) -> int:
        """The row nearest to a time in seconds."""
        return int(np.abs(self.time - time).argmin())

    @property
    def bad(self) -> np.ndarray:
        """For each sample, whether it is marked bad."""
        return self.values("bad") if "bad" in self._data else np.zeros(len(self), bool)

    def mark_bad(self, rows: ArrayLike | slice, bad: bool = True) -> Self:
        """Mark rows (numbers, a slice or a mask), or restore them with `bad=False`. Their values are kept."""
        marks = self.bad.copy()
        try:
            marks[rows] = bad  # type: ignore[index]
        except IndexError as error:
            raise InputError(f"Can't mark those rows of {self.name} ({error}). Use 0 to {len(self) - 1}.") from None
        return self.assign(bad=layout.variable("bad", marks))

    def jumps(self) -> np.ndarray:
        """For each step from row i to row i + 1, whether tracking jumps there."""
        return tracking.jumps(self.time, self.values("position"), self.values("rotation"))

    def stretches(self) -> np.ndarray:
        """(start, stop) rows of each unbroken stretch: known pose, no bad mark, no jump and no fault in the clock."""
        return self._stretches.copy()

    @cached_property
    def _stretches(self) -> np.ndarray:
        pose = self.values("position"), self.values("rotation")
        return clock.runs(tracking.tracked(*pose) & ~self.bad, tracking.breaks(self.time, *pose))

    def gaze_angles(self) -> np.ndarray:
        """Eye-in-head yaw (right) and pitch (up) in degrees for each row, NaN where unknown."""
        return rotation.in_head(self.values("rotation"), self.values("gaze_direction"))

    def gaze(self) -> Gaze:
        """Eye-in-head angles as a Gaze: x is yaw and y is pitch. Bad samples and those at a jump are NaN.

        It has two eyes where the session has. Looking at one place while the head turns is a slow movement here.
        """
        angles = self.gaze_angles()
        if "eye_direction" in self:
            by_eye = rotation.in_head(self.values("rotation")[:, None], self.values("eye_direction").swapaxes(1, 2))
            angles = by_eye.swapaxes(1, 2)
        angles[self.bad | np.append(False, self.jumps())] = np.nan
        attrs = {key: self.attrs[key] for key in ("name", "subject", "simulated", "synthetic") if key in self.attrs}
        gaze = Gaze.from_arrays(self.time, angles[:, 0], angles[:, 1], **attrs).data
        gaze = gaze.assign_coords(time=gaze["time"].copy(data=gaze["time"].values + gaze.attrs["start"]))
        return Gaze(gaze.assign_attrs(start=self.attrs.get("start", 0.0)))

    def check(self, decode: bool = True) -> pd.DataFrame:
        """A row for each fault: `fault`, `time`, `duration`, its first `row`, the number of `rows`, and the `cause`.

        Unless the session is calibrated, a few frames are decoded to look for lag; `decode=False` skips that.
        """
        return checks.check(self, decode)

    def clean(self, faults: Collection[str] = checks.CLEANED) -> Self:
        """Mark the samples of these kinds of fault as bad. No value is changed or dropped."""
        kinds = [
            require_choice("fault", kind, checks.FAULTS) for kind in ([faults] if isinstance(faults, str) else faults)
        ]
        found, marks = self.check(decode="drift" in kinds), np.zeros(len(self), bool)
        for row, rows in found.loc[found["fault"].isin(kinds), ["row", "rows"]].to_numpy():
            marks[row : row + rows] = True
        return self.mark_bad(marks)

    def speed(self) -> xr.DataArray:
        """Metres a second over the ground, across half a second centred on each row. NaN outside `stretches`."""
        speeds = motion.speed(self.time, self.values("position"), self.stretches())
        return xr.DataArray(speeds, {"time": self._data["time"]}, name="speed", attrs={"units": "m/s"})

    def turns(self) -> pd.DataFrame:
        """A row for each turn of 45° or more: its onset `time`, `middle`, `duration` and `angle` (right is positive).

        `gaze_lead` and `head_lead` are the seconds by which each passes the turn's halfway direction before the path.
        """
        head = rotation.rotate(self.values("rotation"), rotation.FORWARD)
        return motion.turns(self.time, self.values("position"), self.stretches(), self.values("gaze_direction"), head)

    def statistics(self) -> pd.Series:
        """Duration, distance, speeds, the stationary share, turns and the median leads, in seconds and metres."""
        return describe(self)

    @property
    def annotations(self) -> pd.DataFrame:
        """A row for each annotation: `pose_idx`, `time`, `annotation`, and any other keys of its record."""
        return notes.table(notes.locate(self.attrs.get("annotations", []), self.time))

    def with_annotations(self, table: pd.DataFrame | notes.Records) -> Self:
        """Return a session whose annotations are these.

        Parameters
        ----------
        table : pandas.DataFrame or list of dict
            Each record goes to the row at its `time`, else at its `timestamp`, else to row `pose_idx`. Records of
            other sessions, and of times that were cut from this one, are left out.

        Raises
        ------
        InputError
            If the records describe another session, or another recording with the same name.
        """
        return self.assign_attrs(annotations=notes.attach_records(table, self))

    @property
    def has_video(self) -> np.ndarray:
        """For each row, whether it points at a frame of a video file that was found."""
        return footage.pointed(self)

    def frame(self, row: int) -> np.ndarray:
        """The row's picture, as a (height, width, 3) RGB array."""
        return footage.frame(self, row)

    def frames(self, rows: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        """The pictures of many rows, by default all that have one. Rows in order take one pass through the video."""
        return footage.frames(self, np.flatnonzero(self.has_video) if rows is None else rows)

    def with_view(self, view: str) -> Self:
        """Show the "left" or "right" eye of side-by-side stereo video, or the "full" picture.

        What was measured in the former picture (calibration, camera and scene features) is left out.
        """
        if require_choice("view", view, footage.VIEWS) == self.attrs.get("view", "full"):
            return self
        data = self._data.drop_dims(["pixel", "shot"], errors="ignore").drop_vars(
            ["shot_index", "video_lag"], errors="ignore"
        )
        data.attrs = {key: value for key, value in self.attrs.items() if key not in ("calibration", "camera")}
        return type(self)(data.assign_attrs(view=view))

    @property
    def camera(self) -> Camera | None:
        """The camera's lens, where it is known."""
        return Camera(**self.attrs["camera"]) if "camera" in self.attrs else None

    def calibrate(self, frames: int = 600, max_lag: float = calibrating.MAX_LAG) -> Session:
        """Find the gaze dot in about so many frames, and fit the map to pixels and the video's lag.

        The result has `calibration`, and the variables `gaze_pixel`, `gaze_dot` and `video_lag`.
        """
        return calibrating.calibrate(self, frames, max_lag)

    @property
    def calibration(self) -> calibrating.Calibration | None:
        """What `calibrate` found."""
        return calibrating.Calibration(**self.attrs["calibration"]) if "calibration" in self.attrs else None

    def synchronize(self) -> Session:
        """Take out the video's lag, by pointing each row at the frame that was really taken at its time."""
        return calibrating.synchronize(self)

    def _summary(self) -> list[str]:
        counts = {"with video": self.has_video.sum(), "annotated": len(self.annotations), "marked bad": self.bad.sum()}
        metres = motion.distance(self.time, self.speed().values, self.stretches())
        return [
            *super()._summary(),
            f"{metres:,.0f} m",
            *(f"{count:,} {what}" for what, count in counts.items() if count),
        ]

    def _thumbnail(self) -> str:
        return thumbnail(self.values("position"), self.stretches())
