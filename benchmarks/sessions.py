"""Opening, loading, checking and statistics at the size of EgoTraj's release and at ten times that.

The larger file links each session ten times, so it needs no more disk. Each size runs in a process of its own.
Times are CPU seconds on one core. Run: python benchmarks/sessions.py
"""

import json
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import h5py
import numpy as np

import gazelab as gl
from gazelab.session.layout import FIELDS

SESSIONS, ROWS, ANNOTATIONS = 75, 15_334, 38_606
ARRAYS = ["position", "rotation", "velocity", "angular_velocity", "gaze_origin", "gaze_direction"]


def cpu(function: Callable[[], object]) -> float:
    started = time.process_time()
    function()
    return time.process_time() - started


def write_release(path: Path, copies: int) -> None:
    walks = list(gl.simulate_walks(4, scene=False).values())
    rows = np.arange(ROWS)
    with h5py.File(path, "w") as file:
        for number in range(SESSIONS):
            group, walk = file.create_group(f"s{number}_0"), walks[number % len(walks)]
            group.attrs.update({"from": f"A{number % 21}", "to": "B"})
            group["pose/timestamp"] = 1.76e9 + rows / 30
            for name in ARRAYS:
                values = walk.values(name)[rows % len(walk)]
                if name in ("position", "gaze_origin"):  # each repeat of the walk starts where the last one ended
                    values = values + np.outer(rows // len(walk), walk.values(name)[-1] - walk.values(name)[0])
                group[FIELDS[name].path] = values
            group["video/segment"], group["video/frame"] = np.divmod(rows.astype(np.int32), 4600)
            group["video/has_video"] = rows >= 0
            for copy in range(1, copies):
                file[f"s{number}_{copy}"] = group
        names = list(file)
    text = "Ego walks along the sidewalk, with shops on the left and parked cars on the right. " * 4
    with path.with_suffix(".json").open("w") as notes:
        for k in range(ANNOTATIONS * copies):
            second, session = divmod(k, len(names))
            record = {
                "session": names[session],
                "pose_idx": 29 * second,
                "timestamp": 1.76e9 + second,
                "second": second,
            }
            notes.write("[,"[k > 0] + json.dumps(record | {"gaze_dot": [500 + k % 99, 510], "annotation": text}))
        notes.write("]")


def measure(path: Path) -> dict[str, float]:
    gl.open_egotraj(path)["s0_0"].check()  # imports
    started = time.process_time()
    walks = gl.open_egotraj(path, annotations=path.with_suffix(".json"))
    result = {"open": time.process_time() - started}
    result["check"] = cpu(lambda: walks.check(workers=1))
    result["statistics"] = cpu(lambda: gl.walk_statistics(walks, workers=1))

    def bare(name: str) -> list[np.ndarray]:
        with h5py.File(path) as file:
            return [array[()] for group in file[name].values() for array in group.values()]

    pairs = [(cpu(lambda name=name: walks[name]), cpu(lambda name=name: bare(name))) for name in list(walks)[:60]]
    result["load"], result["bare"] = np.median(pairs, axis=0)
    return result | {"memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def main() -> None:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            write_release(path := Path(folder, "release.h5"), copies)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                results.append(pool.submit(measure, path).result())
    small, large = results
    for step in ("open", "check", "statistics"):
        print(f"{step:11} {small[step]:6.2f} s, tenfold {large[step]:6.2f} s: {large[step] / small[step]:.1f}x")
    print(f"peak memory {small['memory']:.0f} MB and {large['memory']:.0f} MB (bar: under 1000)")
    for result in results:
        load, bare = 1000 * result["load"], 1000 * result["bare"]
        print(f"one session {load:.1f} ms, bare h5py {bare:.1f} ms: {load / (2 * bare + 10):.2f} of the bar")


if __name__ == "__main__":
    main()
