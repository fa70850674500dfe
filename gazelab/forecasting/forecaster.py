"""The default forecaster: an ensemble's best path, weighted alternatives and calibrated regions."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..model import seeded
from ..session import rotation
from ..session.core import Session
from ..subjects import is_placeholder
from ..training import Training
from . import regions
from .bagging import HIDDEN, fit_forecaster
from .base import Forecast, ForecastModel
from .ensemble import Alternatives, BestPath
from .features import TRAIL, Groups, describe
from .inputs import parse_inputs
from .scaling import Scaler
from .tracks import Tracks
from .windows import Windows

KNOTS = 15


class Forecaster(ForecastModel):
    """Predicts a best path and head rotation, `paths` weighted alternatives, and regions that hold the walker.

    Parameters
    ----------
    inputs : str, default "YG"
        Letters of the inputs that it may use. Held-out errors decide whether those other than Y are kept.
    memory : float, default 60
        Seconds of the walker's own trail that it reads besides the observed window. 0 keeps strictly to the window.
    members : int, default 5
        Number of networks. Each leaves out some training people, who then calibrate the regions.
    paths : int, default 20
        Number of alternatives.
    width : int, default 128
        Units in each hidden layer.
    seed : int, optional
        Seed of the initial weights. By default, the `seed` of `fit`.
    **protocol
        `observe` and `horizon` in seconds, and `rate` in steps a second.
    """

    defaults = Training(steps=6000, batch_size=256, learning_rate=8e-3, weight_decay=0.25)
    optional_inputs = "G"
    holds_out_people = True

    shown: torch.Tensor
    factors: torch.Tensor

    def __init__(
        self,
        inputs: str = "YG",
        *,
        memory: float = 60.0,
        members: int = 5,
        paths: int = 20,
        width: int = 128,
        seed: int | None = None,
        **protocol: float,
    ) -> None:
        if members < 2 or paths < 1 or width < 1 or not 0 <= memory <= TRAIL[-1]:
            raise InputError(
                f"Forecaster needs members of 2 or more, paths and width of 1 or more, and a memory of 0 to "
                f"{TRAIL[-1]:g} s. It got members={members}, paths={paths}, width={width}, memory={memory}."
            )
        super().__init__(inputs, memory=memory, members=members, paths=paths, width=width, seed=seed, **protocol)
        still = Tracks.of_session(Session.from_arrays([0, 0.1], np.zeros((2, 3))), self.inputs)
        groups = self._groups(Windows.at(still, self.protocol, np.array([1])))
        self.widths = {name: values.shape[1] for name, values in groups.items()}
        self.knots, self._spline = self.protocol.knots(KNOTS), self.protocol.spline(KNOTS)
        self.reset(0)

    @classmethod
    def migrate_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Format 1 ignored `seed`, and so stored any value."""
        seed = config.get("seed")
        return super().migrate_config(config) | {"seed": seed if isinstance(seed, int) and seed >= 0 else None}

    def reset(self, seed: int) -> None:
        features, knots, config = sum(self.widths.values()), len(self.knots), self.config
        self.scaler = Scaler(features)
        with seeded(self.get_initial_seed(seed)):
            self.best = BestPath(config["members"], features, self.widths["motion"], knots, config["width"])
            self.alternatives = Alternatives(features, knots, config["paths"], config["width"])
        self.register_buffer("shown", torch.ones(features))
        self.register_buffer("factors", torch.ones(len(regions.LEVELS), len(self.protocol.leads)))

    def use(self, inputs: str) -> None:
        """Hide every input but these from the fitted networks. Training prepares them for that."""
        letters = parse_inputs(inputs)
        if not set(letters) <= set(self.inputs):
            raise InputError(f"Got inputs={inputs!r}, expected letters among this Forecaster's inputs {self.inputs!r}.")
        if self.facts:
            self.facts["inputs_used"] = letters
        used = [name in HIDDEN or name in letters for name in self.widths]
        self.shown.copy_(torch.as_tensor(np.repeat(used, list(self.widths.values()))))

    def _groups(self, windows: Windows) -> Groups:
        return describe(windows, self.inputs, self.config["memory"])

    def features(self, windows: Windows) -> np.ndarray:
        return np.concatenate(list(self._groups(windows).values()), axis=1)

    def learn(self, windows: Windows, validation: Windows | None, settings: Training) -> dict[str, Any]:
        facts = fit_forecaster(self, windows, validation, settings)
        people = windows.tracks.people
        if len(people) > 1 and any(map(is_placeholder, people)):
            facts["calibrated_on"] = "held-out sessions of unknown people"
        return facts

    def along(self, at_knots: np.ndarray) -> np.ndarray:
        """Values at the knots, which are 0 at present, on every predicted step."""
        return self._spline[:, 1:] @ at_knots

    def ellipses(self, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Uncalibrated radii and angles on every predicted step."""
        return regions.ellipses(self._spline @ np.concatenate([spread[:, :1], spread], axis=1))

    def forecast(self, windows: Windows) -> Forecast:
        features = self.scaler(torch.as_tensor(self.features(windows), device=self.device)) * self.shown
        path, turn, spread = (part.mean(0) for part in self.best(features.expand(self.config["members"], -1, -1)))
        points, logits = self.alternatives(features, path, self.best.typical[-1])
        weight, order = logits.softmax(1).sort(dim=1, descending=True)
        others = (points.take_along_dim(order[:, None, :, None], 2) @ self.alternatives.bends).permute(0, 2, 3, 1)
        radii, angle = self.ellipses(spread.cpu().numpy())
        return {
            "position": self.along(path.cpu().numpy()),
            "rotation": rotation.normalize(windows.past(np.zeros(1)).rotation + self.along(turn.cpu().numpy())),
            "paths": self.along((path[:, None] + others).contiguous().cpu().numpy()),
            "weight": weight.cpu().numpy(),
            "region_radius": radii[:, None] * self.factors.cpu().numpy()[..., None],
            "region_angle": angle,
        }
