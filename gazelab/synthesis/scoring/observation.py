"""All that the scores need from one signal, small enough to keep for thousands."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...errors import InputError
from ...gaze import quality
from ...gaze.core import Gaze
from ...gaze.events.mnh import mnh
from ...gaze.features import event_measures, finite_median, summarise
from ...gaze.signal import FLOOR, SEGMENT, fixation_level, norm, spectrum
from ...gaze.track import Spans, Track

KEPT_SPEEDS = 1000  # fixation samples of one recording
CHUNK = 1.0  # seconds that the classifier sees at once
QUANTILES, BANDS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1.0), 8


@dataclass(frozen=True)
class Observation:
    scalars: dict[str, float]
    targets: dict[str, np.ndarray]  # accuracy and precision at each target
    events: dict[str, np.ndarray]  # each measure's value in every event
    spectrum: pd.Series  # dB by frequency
    chunks: np.ndarray  # (chunk, feature)
    features: pd.Series


class Observer:
    """Measures signals on the samples that are clean in one real recording.

    A generator owes nothing inside a blink. Everywhere else its samples count, however impossible they are.
    """

    def __init__(self, real: Gaze) -> None:
        self.real, self.track = real, Track.of(real)

    @cached_property
    def _targets(self) -> tuple[np.ndarray, np.ndarray] | None:
        if "target" not in self.real.data:
            return None
        target = self.real.data["target"].values
        delay = quality.lag(self.track, target) if len(quality.holds(self.track, target)) > 1 else 0
        return target, quality.settled(self.track, target, quality.DWELL, delay)

    def __call__(self, gaze: Gaze) -> Observation:
        real = self.track
        if not isinstance(gaze, Gaze) or gaze.position.shape != real.position.shape:
            raise InputError(f"A model returned {gaze!r} for {self.real!r}. It must keep the input's clock.")
        own = real if gaze is self.real else Track.of(gaze)
        track = replace(real, position=own.position, clean=real.clean & np.isfinite(own.position[:, 0]))
        found = mnh(track)
        measures = event_measures(track, found)
        # A signal that never holds still is measured where the real eye did, instead of escaping the score.
        still = found["fixation"] if len(found["fixation"]) else mnh(real)["fixation"]
        speeds, distances = track.speed[np.isfinite(track.speed)], norm(track.position - real.position)[track.clean]
        scalars = {
            "position_error": distances.mean() if distances.size else np.nan,
            "rms_s2s": finite_median(quality.precision(track, still)["rms_s2s"]),
            "top_speed": np.quantile(speeds, 0.99) if speeds.size else np.nan,
            "faults": 100 * (~own.clean | np.r_[False, own.breaks & ~real.breaks])[real.clean].mean(),
        }
        hertz, level = fixation_level(track.position, still, track.rate)
        return Observation(
            scalars,
            quality.on_targets(track, *self._targets) if self._targets else {},
            _events(track, found, measures),
            pd.Series(level, hertz),
            _chunks(track),
            summarise(track, measures),
        )


def _events(
    track: Track, found: dict[str, np.ndarray], measures: dict[str, dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """The eight measures of the SP-EyeGAN paper, then durations and the size of oscillations."""
    fixations, saccades, jumps = Spans(found["fixation"]), Spans(found["saccade"]), measures["saccade"]
    acceleration = saccades.pick(norm(track.derivative(track.velocity)))
    return {
        "fixation speed": fixations.pick(track.speed)[:: 1 + len(fixations.rows) // KEPT_SPEEDS].copy(),
        "fixation mean speed": measures["fixation"]["mean_speed"],
        "fixation dispersion": fixations.range(fixations.pick(track.position)).sum(axis=1),
        "saccade peak speed": jumps["peak_speed_r"],
        "saccade mean speed": jumps["mean_speed_r"],
        "saccade peak acceleration": saccades.max(acceleration),
        "saccade mean acceleration": saccades.mean(acceleration),
        "saccade amplitude": jumps["amplitude_r"],
        "fixation duration": measures["fixation"]["duration"],
        "saccade duration": jumps["duration"],
        "oscillation range": measures["pso"]["range_r"],
    }


def _chunks(track: Track) -> np.ndarray:
    """For each second that is mostly clean: log quantiles of speed and acceleration, and log power in bands."""
    size, rows = track.samples(CHUNK), []
    motion = np.column_stack([np.abs(track.velocity), norm(track.derivative(track.velocity))])
    for start in range(0, len(motion) - size + 1, size):
        known = motion[start : start + size][np.isfinite(motion[start : start + size, 2])]
        stretches = track.stretches.clip(start, start + size)
        _, power = spectrum(track.position, stretches, track.rate, SEGMENT / 2)
        if len(known) >= size / 2 and len(power):
            levels = np.quantile(np.log(power + FLOOR), [0.25, 0.9], axis=0)  # fixations, and saccades
            bands = np.geomspace(1, power.shape[1], BANDS) - 1
            shape = [np.interp(bands, np.arange(len(level)), level) for level in levels]
            rows.append(np.r_[np.log(np.quantile(known, QUANTILES, axis=0).ravel() + 0.1), *shape])
    return np.reshape(rows, (-1, 3 * len(QUANTILES) + 2 * BANDS))
