"""A recording on the models' regular 1000 Hz grid, and the way back."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from .. import clock, limits
from ..errors import InputError
from ..gaze.blinks import artefacts
from ..gaze.core import Gaze
from .signals import ARTEFACT, CLEAN, MISSING, RATE

LONGEST_GAP = 500  # samples; a longer gap in the clock is shortened to this, as nothing is generated there


@dataclass(frozen=True)
class Track:
    position: np.ndarray  # (2, samples), with straight lines across missing samples
    status: np.ndarray  # MISSING, ARTEFACT or CLEAN
    places: np.ndarray  # where on the grid each sample of the recording lies
    in_gap: np.ndarray  # grid points at which the recording's clock was not running

    @classmethod
    def of(cls, gaze: Gaze) -> Self:
        if not isinstance(gaze, Gaze):
            raise InputError(f"Expected a Gaze, not a {type(gaze).__name__}. Read one with gazelab.read_gaze.")
        position = gaze.position
        if position.ndim > 2:
            raise InputError(f'{gaze.name} has two eyes, and these models take one. Pass gaze.eye("left").')
        valid = np.isfinite(position[:, 0] + position[:, 1])
        clean = valid & ~artefacts(gaze.time, position, gaze.rate)
        if clean.sum() < 2:
            raise InputError(f"{gaze.name} has no usable samples: all are missing or part of a blink. Leave it out.")
        gaps, strides = clock.gaps(gaze.time, gaze.rate), np.diff(gaze.time) * RATE
        strides[gaps] -= np.floor(strides[gaps] - LONGEST_GAP).clip(min=0)
        places = np.concatenate([[0], strides.cumsum()])
        if (np.diff(places.round()) > 0).all():  # up to 1000 Hz, each sample gets a grid point of its own
            places = places.round()
        limits.require_samples(places[-1], f"{gaze.name} at 1000 Hz")
        grid = np.arange(np.ceil(places[-1]) + 1)
        before = np.searchsorted(places, grid, "right") - 1
        after = np.minimum(before + (places[before] < grid), len(places) - 1)
        in_gap = np.append(gaps, False)[before] & (after > before)
        status = np.select([clean, valid], [CLEAN, ARTEFACT], MISSING).astype(np.int8)
        filled = np.stack([np.interp(grid, places[valid], axis[valid]) for axis in position.T])
        return cls(filled, np.minimum(status[before], status[after]) * ~in_gap, places, in_gap)

    @property
    def steps(self) -> np.ndarray:
        return np.diff(self.position, prepend=self.position[:, :1]).astype(np.float32)

    def tensors(self, device: torch.device | str) -> tuple[torch.Tensor, torch.Tensor]:
        """Steps and status, as a batch of one."""
        return torch.as_tensor(self.steps[None], device=device), torch.as_tensor(self.status[None], device=device)

    def integrate(self, steps: torch.Tensor) -> np.ndarray:
        """The (2, samples) positions that a batch of one's steps give, from the first clean sample's own."""
        path = steps[0].cpu().numpy().cumsum(-1, dtype=float)
        first = np.argmax(self.status == CLEAN)
        return path + (self.position[:, first] - path[:, first])[:, None]

    def to_gaze(self, gaze: Gaze, path: np.ndarray, attrs: dict[str, Any]) -> Gaze:
        """A path on the grid as a recording with the clock, gaps and targets of the one this track came from."""
        position = np.column_stack([np.interp(self.places, np.arange(len(axis)), axis) for axis in path])
        position[np.isnan(gaze.position)] = np.nan
        data = gaze.data[[name for name in ("position", "target") if name in gaze.data]]
        data.attrs = attrs
        return Gaze(data.assign(position=data["position"].copy(data=position)))

    def to_fine_gaze(self, gaze: Gaze, path: np.ndarray, attrs: dict[str, Any]) -> Gaze:
        """The same on the 1000 Hz grid itself."""
        grid = np.flatnonzero(~self.in_gap)
        sample = np.searchsorted(self.places, grid, "right") - 1
        shortened = np.round((gaze.time - gaze.time[0]) * RATE - self.places)
        time = gaze.time[0] + (grid + shortened[sample]) / RATE
        x, y = np.where(self.status > MISSING, path, np.nan)[:, grid]
        target = gaze.data["target"].values[sample] if "target" in gaze.data else None
        data = Gaze.from_arrays(time, x, y, target=target).data
        data.attrs = attrs
        return Gaze(data.assign_coords(time=data["time"].copy(data=time)))
