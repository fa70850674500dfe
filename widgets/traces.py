"""One eye's curves and events, thinned to what a window of so many pixels can show."""

from typing import Any

import numpy as np
import pandas as pd

from gazelab.gaze.core import Gaze
from gazelab.gaze.events import CODES
from gazelab.gaze.thumbnail import peaks
from gazelab.gaze.track import Track

from .base import Message
from .wire import floats

PATH_POINTS = 6000  # of the scanpath's raw samples
MOST_EVENTS = 20_000  # in view; more would lie many to a pixel


class Traces:
    def __init__(self, gaze: Gaze) -> None:
        self._gaze, self._track = gaze, Track.of(gaze)
        self._detector: Any = None
        self._events = pd.DataFrame()

    def events(self, method: str, settings: dict[str, float]) -> pd.DataFrame:
        if self._detector != (method, settings):
            self._events, self._detector = self._gaze.events(method, **settings), (method, dict(settings))
        return self._events

    def overview(self) -> Message:
        """The whole recording in outline, and scales that hold its clean samples."""
        track = self._track
        clean = track.position[track.clean]
        low, high = (clean.min(axis=0), clean.max(axis=0)) if len(clean) else ([-1, -1], [1, 1])
        return {
            "extent": [track.time[0], track.time[0] + max(self._gaze.duration, 1e-3)],
            "step": np.nan_to_num(1 / track.rate, nan=1e-3),
            "ranges": {"x": [low[0], high[0]], "y": [low[1], high[1]]}
            | {"speed": [0, np.fmax.reduce(track.speed, initial=100)]},
            "outline": self._curve(
                np.where(track.clean, track.position[:, 0], np.nan), slice(0, len(track.time)), 1200
            ),
        }

    def drawing(self, window: tuple[float, float], width: int, method: str, settings: dict[str, float]) -> Message:
        track, table = self._track, self.events(method, settings)
        first, last = np.searchsorted(track.time, window).tolist()
        # Half a window more on each side, so that panning has something to show at once.
        margin = (last - first) // 2 + 1
        rows = slice(max(0, first - margin), min(len(track.time), last + margin))
        spread = (window[1] - window[0]) / 2
        near = table[(table["onset"] < window[1] + spread) & (table["onset"] + table["duration"] > window[0] - spread)]
        near = near.iloc[:: 1 + len(near) // MOST_EVENTS]
        path = np.arange(first, last, 1 + (last - first) // PATH_POINTS)
        curves = {"x": track.position[:, 0], "y": track.position[:, 1], "speed": track.speed}
        return {
            "curves": {name: self._curve(values, rows, 2 * max(1, width)) for name, values in curves.items()},
            "path": {
                "time": track.time[path],
                "points": floats(np.where(track.clean[path, None], track.position[path], np.nan)),
            },
            "events": {"code": near["label"].map(CODES).to_numpy(np.uint8)}
            | {name: near[name].to_numpy(float) for name in near.select_dtypes("number")},
            "summary": _summary(table[table["onset"].between(*window)]),
        }

    def _curve(self, values: np.ndarray, rows: slice, bins: int) -> Message:
        """The samples that draw these rows, with a NaN at each break of the clock or the tracker."""
        picked = rows.start + peaks(values[rows], bins)
        crossed = np.cumsum(np.r_[False, self._track.breaks][rows])[picked - rows.start]
        cuts, time = np.flatnonzero(np.diff(crossed)) + 1, self._track.time[picked]
        return {"time": np.insert(time, cuts, time[cuts]), "values": floats(np.insert(values[picked], cuts, np.nan))}


def _summary(table: pd.DataFrame) -> Message:
    fixations, saccades = (table[table["label"] == label] for label in ("fixation", "saccade"))
    return {
        "fixations": len(fixations),
        "saccades": len(saccades),
        "blinks": int((table["label"] == "blink").sum()),
        "duration": 1000 * fixations["duration"].median(),
        "amplitude": saccades["amplitude"].median(),
        "peak": saccades["peak_velocity"].median(),
    }
