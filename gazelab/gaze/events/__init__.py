"""Fixations, saccades, post-saccadic oscillations and blinks.

A detector takes a Track and gives (start, stop) rows for each kind of event. Blinks and measurements are shared.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ... import clock
from ...errors import InputError, require_choice
from ...recording import marks
from ..signal import norm
from ..track import Spans, Track
from .idt import idt
from .ivt import ivt
from .microsaccades import microsaccades
from .mnh import mnh

if TYPE_CHECKING:
    from ..core import Gaze

DETECTORS: dict[str, Callable[..., dict[str, np.ndarray]]] = {
    "mnh": mnh,
    "ivt": ivt,
    "idt": idt,
    "microsaccades": microsaccades,
}
CODES = {"fixation": 1, "saccade": 2, "pso": 3, "blink": 5}  # of Gaze.data.label; 0 is none
BLINK = (0.03, 1.5)  # seconds: shorter artefacts are dropouts, and longer ones lost tracking


def events(gaze: Gaze, method: str = "mnh", **settings: float) -> pd.DataFrame:
    """See `Gaze.events`."""
    detector = DETECTORS[require_choice("method", method, DETECTORS)]
    for name, value in settings.items():
        require_choice(f"{method} setting", name, list(inspect.signature(detector).parameters)[1:])
        if not (isinstance(value, Real) and float(value) >= 0):
            raise InputError(f"{name} must be a number, zero or more, in seconds or degrees; not {value!r}.")
        if name.startswith("min_") and value >= 5:
            raise InputError(f"{name}={value} is in seconds. For {value} milliseconds, give {value / 1000:g}.")
    if gaze.eyes:
        parts = [events(gaze.eye(eye), method, **settings).assign(eye=eye) for eye in gaze.eyes]
        table = pd.concat(parts).sort_values("onset", kind="stable", ignore_index=True)
        table.attrs = {"method": method} | marks(gaze.mark)
        return table
    track = Track.of(gaze)
    table = measure(track, detector(track, **settings) | {"blink": blinks(track)})
    table.attrs = {"method": method} | marks(gaze.mark) | ({"eye": gaze.attrs["eye"]} if "eye" in gaze.attrs else {})
    return table


def blinks(track: Track) -> np.ndarray:
    """(start, stop) rows of the artefacts that last as long as a blink."""
    spans = clock.runs(~track.clean, track.breaks)
    size = spans[:, 1] - spans[:, 0]
    return spans[(size >= max(2, track.samples(BLINK[0]))) & (size <= track.samples(BLINK[1])) & track.clean.any()]


def measure(track: Track, found: dict[str, np.ndarray]) -> pd.DataFrame:
    """The table of events, in order of onset. A blink has only its times."""
    labels = np.repeat(list(found), [len(spans) for spans in found.values()])
    rows = np.concatenate(list(found.values()))
    order = np.argsort(rows[:, 0], kind="stable")
    labels, spans = labels[order], Spans(rows[order])
    x, y = (spans.pick(values) for values in track.position.T)
    outside = labels == "saccade"  # its first sample has already moved, so it is measured from the samples around it
    sizes = {
        "amplitude": norm(track.position[spans.stop - 1 + outside] - track.position[spans.start - outside]),
        "peak_velocity": spans.max(spans.pick(track.speed)),
        "dispersion": spans.range(x) + spans.range(y),
        "x": spans.mean(x),
        "y": spans.mean(y),
    }
    onset = track.time[spans.start]
    times = {"onset": onset, "duration": (track.time[spans.stop - 1] - onset + 1 / track.rate).round(9)}
    sizes = {name: np.where(labels == "blink", np.nan, values) for name, values in sizes.items()}
    return pd.DataFrame({"label": labels} | times | sizes)


def sample_labels(gaze: Gaze, table: pd.DataFrame) -> np.ndarray:
    """One eye's events as a code for each sample, comparable with `Gaze.data.label`."""
    edges = np.column_stack([table["onset"], table["onset"] + table["duration"]])
    spans = Spans(np.searchsorted(gaze.time, edges - 0.5 / gaze.rate))
    labels = np.zeros(len(gaze), np.int8)
    labels[spans.rows] = spans.spread(table["label"].map(CODES).to_numpy(np.int8))
    return labels
