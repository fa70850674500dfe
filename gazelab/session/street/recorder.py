"""A simulated headset: one walk as the raw files that a recorder would leave."""

from __future__ import annotations

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import joblib
import numpy as np
import pandas as pd

from ...errors import InputError
from ...progress import progress
from ...writing import validate_output_path, write_atomically
from .. import layout, sync
from ..core import Session
from . import view
from .simulate import FRAME_RATE, START
from .walker import Walk, walk

LEAD = 1.5
LOG = "telemetry.csv"
PARTS = 2
PEOPLE_SEED = 3  # chosen for a lively street at seed 0

# From beside the park, over a crosswalk, then left and right.
ROUTE = np.array([66 + 88j, 66 + 78j, 78 + 78j, 78 + 66j, 102 + 66j, 102 + 42j, 114 + 42j, 114 + 6j])


def part_name(segment: int) -> str:
    return f"video_walk_part{segment + 1}.mp4"


def scenic_walk(seed: int) -> Walk:
    return walk(ROUTE, True, LEAD, np.random.default_rng([seed, PEOPLE_SEED]))


def simulate_recording(
    folder: str | Path,
    duration: float = 20.0,
    *,
    seed: int = 0,
    size: int = 480,
    lag: float = 0.2,
    drift: float = 0.0,
    parts: int = PARTS,
    overwrite: bool = False,
) -> Session:
    """Write a simulated walk as a 50 Hz `telemetry.csv` and MP4 parts with the gaze dot, and return the truth.

    Parameters
    ----------
    folder : str or Path
        The output directory.
    duration : float, default 20
        Length of the log in seconds.
    seed : int, default 0
        Seed of the walk and the pedestrians.
    size : int, default 480
        Width and height of the video in pixels.
    lag : float, default 0.2
        Seconds by which the video starts after the log.
    drift : float, default 0
        Fraction by which the video's clock runs slow.
    parts : int, default 2
        Number of MP4 files.
    overwrite : bool, default False
        Whether to replace an earlier simulation in `folder`. A real log is never replaced.

    Returns
    -------
    Session
        The truth, on the log's clock.
    """
    folder, truth = Path(folder).expanduser(), scenic_walk(seed)
    if not (1 <= duration <= truth.time[-1] and 0 <= lag < duration - 0.5 and size % 2 == 0 and 64 <= size <= 4096):
        raise InputError(
            f"Can't record duration={duration}, lag={lag}, size={size}. Give 1 to {truth.time[-1]:.0f} s, "
            "a shorter lag that is not negative, and an even size from 64 to 4096."
        )
    if not (1 <= parts <= (duration - lag) * 10 and abs(drift) < 0.5):
        raise InputError(f"Can't record parts={parts}, drift={drift}. Give a few parts, and a drift such as 0.001.")
    rows = truth.time <= duration
    log = _log(truth.time[rows], {name: values[rows] for name, values in truth.arrays.items()})
    times = np.arange(lag, truth.time[rows][-1], (1 + drift) / FRAME_RATE)
    names = [part_name(number) for number in range(parts)]
    for name in (LOG, *names):
        validate_output_path(folder / name, overwrite=overwrite)
    earlier_parts = list(folder.glob("video_walk_part*.mp4")) if (folder / LOG).exists() else []
    if (folder / LOG).exists() and "simulated" not in pd.read_csv(folder / LOG, nrows=0):
        raise InputError(f"{folder} already holds a real {LOG}. Give another folder.")
    # No file is moved until all are written. The log is moved last, so it marks a whole recording.
    with ExitStack() as stack, progress(None, "Rendering", total=len(times), unit="frame") as bar:
        log_path = stack.enter_context(write_atomically(folder / LOG, overwrite=overwrite))
        log.to_csv(log_path, index=False, float_format="%.6f")
        for name, part in zip(names, np.array_split(times, parts), strict=True):
            _film(stack.enter_context(write_atomically(folder / name, overwrite=overwrite)), truth, part, size, bar)
    for file in earlier_parts:
        if file.name not in names:
            file.unlink()
    attrs = {"name": folder.name, "start": START, "simulated": True, "gaze_lead": LEAD}
    return Session(layout.dataset(truth.time, truth.arrays, attrs).isel(time=rows))


def _log(time: np.ndarray, arrays: dict[str, np.ndarray]) -> pd.DataFrame:
    columns = {"timestamp": START + time}
    for names, variable in [
        (["x", "y", "z"], "position"),
        (["qw", "qx", "qy", "qz"], "rotation"),
        ([f"gaze_origin_w{axis}" for axis in "xyz"], "gaze_origin"),
        ([f"gaze_dir_w{axis}" for axis in "xyz"], "gaze_direction"),
    ]:
        columns |= dict(zip(names, arrays[variable].T, strict=True))
    return pd.DataFrame(columns).assign(simulated=True)


def _film(path: Path, truth: Walk, times: np.ndarray, size: int, bar: Any) -> None:
    poses = sync.resample(truth.time, truth.arrays, times)
    moments = zip(times, *(poses[name] for name in ("position", "rotation", "gaze_direction")), strict=True)
    threads = joblib.Parallel(n_jobs=-1, require="sharedmem", return_as="generator", batch_size=1)
    with av.open(f"file:{path}", "w", format="mp4") as container:
        options = {"preset": "superfast", "crf": "21", "g": str(FRAME_RATE // 2)}
        stream: Any = container.add_stream("libx264", rate=FRAME_RATE, options=options)
        stream.codec_context.width = stream.codec_context.height = size
        # A second at a time, so that frames never pile up in front of the encoder.
        jobs = [joblib.delayed(view.picture)(truth.crowd, *moment, size) for moment in moments]
        for first in range(0, len(jobs), FRAME_RATE):
            for number, picture in enumerate(threads(jobs[first : first + FRAME_RATE]), first):
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts, frame.time_base = number, Fraction(1, FRAME_RATE)
                container.mux(stream.encode(frame))
                bar.update()
        container.mux(stream.encode())
