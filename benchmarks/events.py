"""From a CSV file to measured events, beside pymovements: `python benchmarks/events.py [GAZEBASE_CSV ...]`.

Without arguments it times simulated reading of 60 s and 300 s. The two libraries take turns, and the best time counts.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymovements as pm

import gazelab as gl
from gazelab.gaze.events import DETECTORS
from gazelab.gaze.track import Track

PROPERTIES = ["amplitude", "peak_velocity", "dispersion"]


def compare(name: str, ours: Callable[[], object], theirs: Callable[[], object], turns: int = 5) -> None:
    best = [np.inf, np.inf]
    for _ in range(turns):
        for side, call in enumerate((ours, ours, ours, theirs)):
            started = time.perf_counter()
            call()
            best[side == 3] = min(best[side == 3], time.perf_counter() - started)
    print(f"  {name:<46}{best[0] * 1e3:9.1f} ms{best[1] * 1e3:10.1f} ms{best[1] / best[0]:8.1f} x", flush=True)


def read(path: Path) -> pm.Gaze:
    experiment = pm.Experiment(1680, 1050, 47.4, 29.7, 55, "center", 1000)
    options = {"null_values": "NaN", "schema_overrides": dict.fromkeys(["x", "y", "xT", "yT", "dP", "lab"], float)}
    return pm.gaze.from_csv(
        path, experiment, time_column="n", time_unit="ms", position_columns=["x", "y"], read_csv_kwargs=options
    )


def differentiate(gaze: pm.Gaze) -> pm.Gaze:
    gaze.pos2vel("savitzky_golay", window_length=7, degree=2)
    return gaze


def detect(gaze: pm.Gaze, *methods: str, measure: bool = False) -> None:
    gaze.events = pm.Events()
    for method in methods:
        gaze.detect(method)
    if measure:
        gaze.compute_event_properties(PROPERTIES)


def benchmark(path: Path) -> None:
    ours, theirs = gl.read_gaze(path), differentiate(read(path))
    print(f"{path.name}, {ours.duration:.0f} s".ljust(53), "gazelab  pymovements")
    compare(
        "file to fixations and saccades, measured",
        lambda: gl.read_gaze(path).events(),
        lambda: detect(differentiate(read(path)), "ivt", "microsaccades", measure=True),
    )
    compare(
        "file to I-VT events, measured",
        lambda: gl.read_gaze(path).events("ivt"),
        lambda: detect(differentiate(read(path)), "ivt", measure=True),
    )
    compare("reading", lambda: gl.read_gaze(path), lambda: read(path))
    compare("velocity", ours.velocity, lambda: differentiate(theirs))
    track = Track.of(ours)
    # Both sides have their velocities by now. Our public call filters again, finds blinks and measures each event.
    for method in ("ivt", "microsaccades", "idt"):
        peer, turns = partial(detect, theirs, method), 2 if method == "idt" else 5
        compare(f"{method}, detection alone", partial(DETECTORS[method], track), peer, turns)
        compare(f"{method}, our whole call against that", partial(ours.events, method), peer, turns)


def simulated(folder: Path, seconds: int) -> Path:
    x, y = gl.simulate_gaze(seconds=seconds).position.T
    columns = {"n": np.arange(len(x)), "x": x, "y": y, "val": 4 * np.isnan(x)}
    path = folder / f"simulated_{seconds}.csv"
    table = pd.DataFrame(columns | dict.fromkeys(["dP", "lab", "xT", "yT"], np.nan))
    table.to_csv(path, index=False, na_rep="NaN", float_format="%.6f")
    return path


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for file in map(Path, sys.argv[1:]) if sys.argv[1:] else (simulated(Path(scratch), n) for n in (60, 300)):
            benchmark(file)
