"""What a generator has to beat: signals that take no learning to make."""

import numpy as np

from ...gaze.core import Gaze
from ...gaze.events.mnh import mnh
from ...gaze.signal import spectrum
from ...gaze.track import Track
from ..preprocess import reference

REAL, REFERENCE, NOISY = "real", "reference", "reference + noise"


def controls(gaze: Gaze, track: Track, seed: int) -> dict[str, Gaze]:
    """The bare 20 Hz reference, and the same plus Gaussian noise with the spectrum of the recording's fixations."""
    bare = reference(gaze).assign_attrs(synthetic=True)
    data, noise = bare.data, matched_noise(track, np.random.default_rng(seed))
    return {REFERENCE: bare, NOISY: Gaze(data.assign(position=data["position"].copy(data=bare.position + noise)))}


def matched_noise(track: Track, generator: np.random.Generator) -> np.ndarray:
    """Each axis has its own spectrum. The slowest changes are left out, since the reference holds them."""
    count, fixations, noise = len(track.time), mnh(track)["fixation"], np.zeros_like(track.position)
    for axis in range(2):
        hertz, power = spectrum(track.position[:, [axis]], fixations, track.rate)
        if len(power):
            density = np.interp(np.fft.rfftfreq(count, 1 / track.rate), hertz, power.mean(axis=0), left=0)
            white = np.fft.rfft(generator.standard_normal(count))
            noise[:, axis] = np.fft.irfft(white * np.sqrt(density * track.rate / 2), count)
    return noise
