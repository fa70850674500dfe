"""The paper's preprocessing as labelled data, for looking at. Training applies the same functions to batches."""

import numpy as np
import xarray as xr

from ..gaze.core import Gaze
from .signals import CLEAN, WINDOW, Reference, normalise, velocity
from .track import Track


def reference(gaze: Gaze) -> Gaze:
    """The recording thinned to 20 Hz and joined by straight lines. Blinks are bridged, and gaps stay missing."""
    track = Track.of(gaze)
    steps, status = track.tensors("cpu")
    return track.to_gaze(gaze, track.integrate(Reference.of(steps, status == CLEAN).slope), dict(gaze.attrs))


def preprocess(gaze: Gaze) -> xr.Dataset:
    """`position`, clipped `velocity` and `normalised` velocity, each for the `signal` "real" and "reference".

    `clean` is False in and around blinks, where no loss is taken, and `window` numbers the 5 s windows.
    """
    track = Track.of(gaze)
    steps, status = track.tensors("cpu")
    guide = Reference.of(steps, status == CLEAN)
    speeds = [velocity(guide.mend(steps)), velocity(guide.slope)]
    dims, rows = ("signal", "time", "axis"), track.places.round().astype(int)
    variables = {
        "position": (dims, np.stack([gaze.position, reference(gaze).position]), {"units": "deg"}),
        "velocity": (dims, np.stack([speed[0].numpy().T[rows] for speed in speeds]), {"units": "deg/s"}),
        "normalised": (dims, np.stack([normalise(speed)[0].numpy().T[rows] for speed in speeds])),
        "clean": ("time", track.status[rows] == CLEAN),
    }
    coords = {"signal": ["real", "reference"], "window": ("time", rows // WINDOW)}
    return xr.Dataset(variables, dict(gaze.data.coords) | coords, dict(gaze.attrs))
