"""Reading speed against pymovements and against bare pyarrow, and import time against xarray.

    python benchmarks/reading.py

The files are simulated, so no download is needed. Times are CPU seconds, the least of a few interleaved runs.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pymovements

import gazelab as gl

SCREEN = gl.Screen((1920, 1080), (528, 297), 650)


def cpu_seconds() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


def compare(title: str, contenders: dict[str, Callable[[], object]], repeats: int = 5) -> None:
    best = dict.fromkeys(contenders, np.inf)
    for _ in range(repeats):
        for name, call in contenders.items():
            started = cpu_seconds()
            call()
            best[name] = min(best[name], cpu_seconds() - started)
    ours = best.pop("gazelab")
    others = "; ".join(f"{name} takes {seconds / ours:.2f} times as long" for name, seconds in best.items())
    print(f"{title}: gazelab {1000 * ours:,.0f} ms; {others}", flush=True)


def write_csv(gaze: gl.Gaze, path: Path) -> None:
    x, y = gaze.position.T
    columns = {"x": x, "y": y, "val": 4 * np.isnan(x), "dP": 2000, "lab": 1, "xT": np.nan, "yT": np.nan}
    pd.DataFrame(columns).to_csv(path, index_label="n", na_rep="NaN", float_format="%.6f")


def write_asc(gaze: gl.Gaze, path: Path) -> None:
    rows = [
        f"{n}\t{x:7.1f}\t{y:7.1f}\t 2000.0\t...\n" for n, (x, y) in enumerate(gaze.position * 40 + [960, 540], 10**6)
    ]
    head = "** CONVERTED\nMSG\t1 RECCFG CR 1000 2 1 L\nSTART\t1000000 \tLEFT\tSAMPLES\tEVENTS\n"
    head += "SAMPLES\tGAZE\tLEFT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2\n"
    path.write_text(head + "".join(rows).replace("nan", "."))


def compare_files(seconds: int, folder: Path) -> None:
    gaze, table, asc = gl.simulate_gaze(seconds=seconds), folder / "a.csv", folder / "a.asc"
    write_csv(gaze, table)
    write_asc(gaze, asc)
    options = {"time_column": "n", "position_columns": ["x", "y"], "read_csv_kwargs": {"null_values": "NaN"}}
    contenders = {
        "gazelab": lambda: gl.read_gaze(table),
        "pymovements": lambda: pymovements.gaze.from_csv(table, **options),
        "bare pyarrow": lambda: pyarrow.csv.read_csv(table),
    }
    compare(f"GazeBase CSV, {seconds} s", contenders)
    contenders = {
        "gazelab": lambda: gl.read_gaze(asc, screen=SCREEN),
        "pymovements": lambda: pymovements.gaze.from_asc(asc),
    }
    compare(f"EyeLink ASC, {seconds} s", contenders, 2)


def importing(name: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, "-c", f"import {name}"], check=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="pymovements")
    with tempfile.TemporaryDirectory() as scratch:
        print("Before any analysis, pyarrow parses the numbers.")
        compare_files(60, Path(scratch))
        gl.simulate_gaze().events()
        print("Once an analysis has loaded Numba, gazelab's own parser does.")
        for length in (60, 600):
            compare_files(length, Path(scratch))
    compare("Import", {"gazelab": importing("gazelab"), "xarray": importing("xarray")}, 3)
