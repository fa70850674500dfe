"""Time and memory of indexing, preprocessing and one epoch's data feed, as the number of recordings grows.

    python benchmarks/scaling.py GAZEBASE_CSV_FOLDER [COUNT ...]

Each corpus is made of links to the folder's files, and is measured in a process of its own. GazeBase's full count,
12334, takes several minutes.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np

import gazelab as gl
from gazelab.gaze.readers.gazebase import TASKS


def link(source: Path, folder: Path, count: int) -> None:
    files = np.random.default_rng(0).permutation(sorted(source.absolute().rglob("S_*.csv")))
    names = islice(product(range(1, 10), range(1, 323), (1, 2), TASKS), count)
    for (round, subject, session, task), file in zip(names, cycle(files)):
        (folder / f"S_{round}{subject:03}_S{session}_{task}.csv").symlink_to(file)


def measure(folder: Path) -> None:
    from gazelab.synthesis.windows import open_windows

    seconds = {}

    @contextmanager
    def timed(stage: str) -> Iterator[None]:
        started = time.process_time()
        yield
        seconds[stage] = time.process_time() - started

    open_gazebase = gl.open_gazebase  # imported before the clock starts
    with timed("index"):
        corpus = open_gazebase(folder)
    with ExitStack() as stack:
        with open_windows(corpus.select(name=list(corpus)[:3]), 5000, workers=1):
            pass  # loads the compiled code
        with timed("preprocess"):
            windows = stack.enter_context(open_windows(corpus, 5000, workers=1))
        with timed("feed"):
            generator = np.random.default_rng(0)
            for _ in range(len(windows) // 32):
                windows.draw(generator, 32)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    stages = ", ".join(
        f"{name} {spent:.2f} s ({1000 * spent / len(corpus):.3g} ms each)" for name, spent in seconds.items()
    )
    print(f"{len(corpus):,} recordings, {len(windows):,} windows: {stages}; peak memory {peak:.2f} GB")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--measure":
        measure(Path(sys.argv[2]))
    else:
        for size in map(int, sys.argv[2:] or (100, 300, 900)):
            with tempfile.TemporaryDirectory() as scratch:
                link(Path(sys.argv[1]), Path(scratch), size)
                subprocess.run([sys.executable, __file__, "--measure", scratch], check=True)
