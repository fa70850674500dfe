"""A reference from a list of fixations or targets, for gaze that nobody recorded."""

from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import InputError, require_whole
from ..gaze.core import Gaze
from .signals import RATE

DRIFT = 0.003  # degrees a sample, as a random walk that is pulled back within about a second
SACCADE_SECONDS = (0.021, 0.0022)  # at zero amplitude, and for each degree (Carpenter, 1988)


def scripted_gaze(fixations: pd.DataFrame, *, latency: float = 0.0, task: str | None = None, seed: int = 0) -> Gaze:
    """A bare 1000 Hz path through `fixations`, to give to a generator's `sample`.

    The table has `x` and `y` in degrees and `duration` in seconds; where it has `onset`, that sets the starts. For
    targets, `latency` is the time that the eye takes to follow, about 0.2 s.
    """
    from scipy.signal import lfilter

    table = pd.DataFrame(fixations)
    if missing := [name for name in ("x", "y", "duration") if name not in table]:
        raise InputError(f"The fixations lack {', '.join(missing)}. Give x and y in degrees, and duration in seconds.")
    places, lengths = table[["x", "y"]].to_numpy(float), table["duration"].to_numpy(float)
    onsets = table["onset"].to_numpy(float) if "onset" in table else lengths.cumsum() - lengths
    if not (
        len(table)
        and np.isfinite([*places.T, lengths, onsets]).all()
        and lengths.min() > 0
        and (np.diff(onsets) > 0).all()
    ):
        raise InputError("Fixations need finite places, durations above zero and rising onsets. Check for empty cells.")
    count = (onsets[-1] + lengths[-1] - onsets[0]) * RATE
    if not 0 <= latency < count / RATE:
        raise InputError(f"Got latency={latency}, expected seconds from 0 up to the script's {count / RATE:g} s.")
    limits.require_samples(count, "The script")
    time = onsets[0] + np.arange(round(count)) / RATE
    jumps = np.diff(places, axis=0, prepend=places[:1])
    spans = np.minimum(SACCADE_SECONDS[0] + SACCADE_SECONDS[1] * np.hypot(*jumps.T), np.diff(onsets, append=np.inf))
    heading = np.maximum(np.searchsorted(onsets + latency, time, "right") - 1, 0)
    along = ((time - latency - onsets[heading]) / spans[heading]).clip(0, 1)[:, None]
    path = places[heading] - jumps[heading] * (1 + np.cos(np.pi * along)) / 2
    # Anchoring to a perfectly still path would leave an eye that never drifts.
    noise = np.random.default_rng(require_whole("seed", seed, 0)).normal(size=path.shape)
    path += lfilter([DRIFT], [1, 1 / RATE - 1], noise, axis=0)
    target = places[np.searchsorted(onsets, time + 1e-9, "right") - 1]
    attrs: dict[str, Any] = {"name": "script", "synthetic": True, "scripted": True} | ({"task": task} if task else {})
    return Gaze.from_arrays(time, path[:, 0], path[:, 1], target=target).assign_attrs(**attrs)
