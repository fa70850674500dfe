"""The paper's three learned forecasters, which differ only in their networks and presets."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import InputError, require_choice, require_whole
from ..model import seeded
from ..session import rotation
from ..session.shots import PEOPLE
from ..training import Training, train
from .base import Forecast, ForecastModel
from .ensemble import norm
from .inputs import PEOPLE_INPUTS, SHOT_WIDTHS
from .networks import POSE, Cascade, EarlyFusion, Pooled, Shape
from .scaling import SCENE_FLOOR, SMALLEST_SPREAD, Scaler
from .windows import Windows

EXAMPLES = 2048  # windows behind the z-scores, and in validation
FORECAST_BATCH = 128

# `patch` observed steps make one token, and the network gives `knots` poses (None: one for every step).
PAPER = {"width": 512, "layers": 3, "heads": 4, "hidden": 2048, "dropout": 0.1, "patch": 1, "knots": None, "loss": "l2"}
SMALL = {
    "width": 64,
    "layers": 1,
    "heads": 2,
    "hidden": 128,
    "dropout": 0.0,
    "patch": 9,
    "knots": 7,
    "loss": "distance",
}
SMALL_TRAINING = Training(steps=1000, batch_size=128, learning_rate=4e-3, weight_decay=0.1, keep_best=True)

LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    "l2": lambda error: error.square().mean(),
    "l1": lambda error: error.abs().mean(),
    "distance": norm,
}


class PaperModel(ForecastModel):
    """A transformer from the paper.

    Parameters
    ----------
    inputs : str, default "Y"
        Letters of the inputs, as in "Y+P+G".
    preset : {"paper", "small"}, default "paper"
        The published size, which needs a GPU, or a size for a CPU.
    augment : bool, default True
        Whether to train on mirrored and rescaled windows.
    seed : int, optional
        Seed of the initial weights. By default, the `seed` of `fit`.
    **settings
        Single settings of the preset (width, layers, heads, hidden, dropout, patch, knots, loss), or of the protocol
        (observe, horizon, rate).
    """

    architecture: ClassVar[type[nn.Module]]
    paper: ClassVar[dict[str, Any]] = PAPER
    paper_training: ClassVar[Training] = Training(steps=3000, batch_size=1024, learning_rate=5e-5, keep_best=True)

    def __init__(
        self,
        inputs: str = "Y",
        preset: str = "paper",
        *,
        augment: bool = True,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        is_small = require_choice("preset", preset, ("paper", "small")) == "small"
        settings = (SMALL if is_small else self.paper) | settings
        super().__init__(inputs, preset=preset, augment=augment, seed=seed, **settings)
        config, self.defaults = self.config, SMALL_TRAINING if is_small else self.paper_training
        require_choice("loss", config["loss"], LOSSES)
        if config["knots"] is not None:
            require_whole("knots", config["knots"])
        if (
            min(config[name] for name in ("width", "layers", "heads", "hidden", "patch")) < 1
            or config["width"] % config["heads"]
        ):
            raise InputError(f"Sizes must be 1 or more, and width a multiple of heads. They are {config}.")
        self.knots, self._spline = self.protocol.knots(config["knots"]), self.protocol.spline(config["knots"])
        lags, patch = self.protocol.lags, config["patch"]
        self._lags = np.pad(lags, (-len(lags) % patch, 0), mode="edge")
        self.reset(0)

    @classmethod
    def list_keywords(cls) -> list[str]:
        return [*super().list_keywords(), *PAPER]

    @classmethod
    def migrate_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Format 1 took knots=0 for None."""
        return super().migrate_config(config) | {"knots": config["knots"] or None}

    def reset(self, seed: int) -> None:
        patch, config = self.config["patch"], self.config
        tokens, widths = len(self._lags) // patch, SHOT_WIDTHS | {"Y": POSE * patch, "G": 2 * patch}
        # Ego-motion is scaled step by step, so that the newest few centimetres count as much as the oldest metre.
        scalers = {letter: Scaler(*[tokens][: letter == "Y"], widths[letter]) for letter in self.inputs}
        self.scalers, self.target = nn.ModuleDict(scalers), Scaler(len(self.knots), POSE)
        streams = {letter: widths[letter] + _flags(letter) for letter in self.inputs}
        sizes = (config[name] for name in ("width", "layers", "heads", "hidden", "dropout"))
        with seeded(self.get_initial_seed(seed)):
            self.network = self.architecture(Shape(streams, tokens, len(self.knots), *sizes))

    def _streams(self, windows: Windows, pixels: bool) -> dict[str, np.ndarray]:
        past, patch = windows.past(self._lags), self.config["patch"]
        streams = {"Y": np.concatenate([past.position, past.rotation], axis=2)}
        if "G" in self.inputs:
            streams["G"] = past.gaze(pixels)
        streams = {letter: part.reshape(len(windows), -1, patch * part.shape[2]) for letter, part in streams.items()}
        scenes = windows.past(self._lags[patch - 1 :: patch]) if set(self.inputs) & set(SHOT_WIDTHS) else past
        return {letter: streams[letter] if letter in streams else scenes.scene(letter) for letter in self.inputs}

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """Canonical poses at the knots, from raw streams that are NaN where unknown."""
        streams = {}
        for letter, scaler in self.scalers.items():
            known, flags = batch[letter].isfinite(), []
            if letter in PEOPLE_INPUTS:
                flags.append(known.unflatten(2, (PEOPLE, -1)).any(3))
            if letter != "Y":
                flags.append(known.any(2, keepdim=True))
            streams[letter] = torch.cat([scaler(batch[letter]), *flags], dim=2)
        return self.target.restore(self.network(streams).float())

    def learn(self, windows: Windows, validation: Windows | None, settings: Training) -> dict[str, Any]:
        self.reset(settings.seed)
        pixels = windows.tracks.calibrated and (validation is None or validation.tracks.calibrated)

        def cut(chosen: Windows) -> dict[str, np.ndarray]:
            future = chosen.future(self.knots)
            truth = np.concatenate([future.position, future.rotation], axis=2)
            return self._streams(chosen.without_future(), pixels) | {"truth": truth}

        def draw(generator: np.random.Generator, size: int = settings.batch_size) -> dict[str, np.ndarray]:
            chosen = windows[generator.integers(len(windows), size=size)]
            return cut(chosen.augmented(generator) if self.config["augment"] else chosen)

        def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
            error, measure = self(batch) - batch["truth"], LOSSES[self.config["loss"]]
            return {"path": measure(error[..., :3]).mean(), "head": measure(error[..., 3:]).mean()}

        examples = draw(np.random.default_rng(settings.seed), EXAMPLES)
        self.target.fit(examples["truth"])
        for letter, scaler in self.scalers.items():
            assert isinstance(scaler, Scaler)
            values = examples[letter].reshape(-1, *scaler.mean.shape)
            scaler.fit(values, SCENE_FLOOR if letter in SHOT_WIDTHS else SMALLEST_SPREAD)
        checks = [] if validation is None else validation[:: max(1, len(validation) // EXAMPLES)].batches(256)
        data_id = f"{zlib.crc32(examples['truth'].tobytes()):x}"
        stage = f"{type(self).__name__} {self.inputs}"
        self.history = train(
            self, loss, draw, settings, validation=[cut(part) for part in checks], stage=stage, data_id=data_id
        )
        return {"gaze": "pixels" if pixels else "angles"} if "G" in self.inputs else {}

    def forecast(self, windows: Windows) -> Forecast:
        pixels = self.facts.get("gaze") == "pixels"
        if pixels and not windows.tracks.calibrated:
            raise InputError(
                "This model learned from calibrated gaze pixels, and not every session here is calibrated. "
                "Call session.calibrate() on each, or fit on sessions without calibration."
            )
        parts = []
        for batch in windows.batches(FORECAST_BATCH):
            streams = self._streams(batch, pixels)
            parts.append(self({name: torch.as_tensor(part, device=self.device) for name, part in streams.items()}))
        now = windows.past(np.zeros(1))
        present = np.concatenate([now.position, now.rotation], axis=2)
        poses = self._spline @ np.concatenate([present, torch.cat(parts).cpu().numpy()], axis=1)
        return {"position": poses[..., :3], "rotation": rotation.normalize(poses[..., 3:])}


def _flags(letter: str) -> int:
    """Channels that say what is known: one for each person, and one for the whole token."""
    return PEOPLE * (letter in PEOPLE_INPUTS) + (letter != "Y")


class MTransformer(PaperModel):
    """M_Transformer: early fusion. See `PaperModel` for the arguments."""

    architecture = EarlyFusion


class CXATransformer(PaperModel):
    """Cascaded cross-attention (Qiu et al., 2022) over any of the inputs Y, C, B, P, S, D and G, as in "Y+P+G"."""

    architecture = Cascade


class EgoCast(PaperModel):
    """EgoCast's forecasting module (Escobar et al., 2025), on head pose. See `PaperModel` for the arguments."""

    architecture = Pooled
    paper = PAPER | {"width": 256, "heads": 8, "loss": "l1"}
    paper_training = Training(steps=60_000, batch_size=24, learning_rate=1e-4, keep_best=True)
