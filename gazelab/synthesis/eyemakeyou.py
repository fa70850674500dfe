"""EyeMakeYou (Hasan, Raju and Komogortsev, 2026) and its predecessor DiffEyeSyn (Jiao et al., 2024)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from ..errors import require_choice
from ..model import pick_device, seeded
from ..training import Training, train
from . import diffusion, losses
from .augment import MARGIN, remake
from .conditions import RATINGS, Condition, Context
from .denoiser import Denoiser
from .ekyt import EKYT, cut_windows
from .folds import EMBEDDING
from .generator import Generator
from .inference import FoldedDenoiser
from .layers import in_pieces
from .recipes import LiteralRecipe, LossInputs, PreconditionedRecipe
from .signals import CLEAN, RATE, WINDOW, Reference, denormalise, velocity, whole_filter
from .windows import Arrays, Windows


@dataclass(frozen=True)
class Preset:
    channels: int
    blocks: int
    dilation_cycle: int
    encoder: dict[str, Any]  # the configuration of the EKYT that `fit` trains where none is given
    window: int  # samples in a training window
    augmented_fraction: float  # of the windows; only a long run sees the real ones often enough to need many
    training: dict[str, Training]  # by recipe


PAPER_TRAINING = Training(
    steps=500_000, batch_size=32, learning_rate=2e-4, weight_decay=0.01, schedule="constant", seed=1337
)
SOAP_TRAINING = Training(optimizer="soap", betas=(0.9, 0.99), weight_decay=0.01)
PRESETS = {
    "paper": Preset(
        channels=64,
        blocks=30,
        dilation_cycle=10,
        encoder={"folds": 4},
        window=WINDOW,
        augmented_fraction=0.5,
        training={
            "preconditioned": SOAP_TRAINING.update(steps=30_000, batch_size=16, learning_rate=1.5e-3),
            "literal": PAPER_TRAINING,
        },
    ),
    "small": Preset(
        channels=32,
        blocks=8,
        dilation_cycle=8,
        encoder={"folds": 1, "light": True},
        window=1000,
        augmented_fraction=0.2,
        training={
            "preconditioned": SOAP_TRAINING.update(steps=800, batch_size=8, learning_rate=3e-3),
            "literal": PAPER_TRAINING.update(steps=800, batch_size=8, learning_rate=3e-3, schedule="cosine"),
        },
    ),
}
RECIPES = {"preconditioned": PreconditionedRecipe(), "literal": LiteralRecipe()}
ENCODER_SHARE = 0.1  # of the budget, where no encoder is supplied
TASK_SIZE = 128
STATE_SIZE = 32


class EyeMakeYou(Generator):
    """A denoising diffusion model of gaze velocity, conditioned on identity, task and state.

    Parameters
    ----------
    preset : {"paper", "small"}, default "paper"
        The network's size. "small" trains in minutes on a CPU.
    encoder : EKYT, optional
        A trained identity encoder. Without one, `fit` first trains its own.
    recipe : {"preconditioned", "literal"}, default "preconditioned"
        How the network is scaled and trained. "literal" follows the paper's text, and learns identity far more slowly.
    weights : dict of str to float, optional
        Replaces the weights of the named loss terms. The attribute `weights` lists them all.
    seed : int, default 0
        Seed of the initial weights.

    Notes
    -----
    `sample` also takes `sampler` ("ddpm", "fast" or "ddim"), `steps` for "ddim", and `warm`. The two few-step
    samplers lose variance: with an ideal denoiser, "fast" keeps 69% of the standard deviation and ten "ddim" steps 87%.
    """

    conditions = frozenset({"identity", "task", "state"})
    omitted_literal_losses: ClassVar[tuple[str, ...]] = ()
    signal_levels: Tensor

    def __init__(
        self,
        preset: str = "paper",
        *,
        encoder: EKYT | dict[str, Any] | None = None,
        recipe: str = "preconditioned",
        weights: dict[str, float] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(preset=preset, recipe=recipe, weights=weights, seed=seed)
        sizes = PRESETS[require_choice("preset", preset, PRESETS)]
        self.recipe = RECIPES[require_choice("recipe", recipe, RECIPES)]
        self.window = sizes.window
        self.defaults = sizes.training[recipe]
        omitted = self.omitted_literal_losses if recipe == "literal" else ()
        default_weights = {name: weight for name, weight in self.recipe.loss_weights.items() if name not in omitted}
        self.weights = losses.reweigh(default_weights, weights)
        self._adopt(encoder, **sizes.encoder, seed=seed)
        film = "task" in self.conditions
        self.identity_size = EMBEDDING if film else EMBEDDING * len(self.ekyt.folds)
        shape = sizes.channels, sizes.blocks, sizes.dilation_cycle, self.identity_size + film * (TASK_SIZE + STATE_SIZE)
        with seeded(seed):
            self.context = Context(TASK_SIZE, STATE_SIZE, self.recipe.state_scale) if film else None
            self.denoiser = Denoiser(*shape, film=film, task=film * TASK_SIZE)
        self.register_buffer("signal_levels", torch.tensor(diffusion.SIGNAL, dtype=torch.float32), persistent=False)

    @classmethod
    def migrate_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """A file that names no recipe was trained with the literal one."""
        return {"recipe": "literal"} | config

    def _pool(self, embeddings: Tensor) -> Tensor:
        """One vector from the folds' embeddings."""
        return embeddings.mean(1)

    def _encode(self, condition: Condition) -> tuple[Tensor, Tensor]:
        """What modulates every block, and the task's embedding."""
        identity = self.recipe.identity_norm * normalize(condition.identity, dim=-1)
        if self.context is None:
            return identity, identity[:, :0]
        task, state = self.context(condition.task, condition.state)
        return torch.cat([identity, task, state], -1), task

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The weighted terms. Samples in and around blinks count in none of them."""
        with torch.no_grad():
            steps = batch["steps"].float()
            clean = batch["status"] == CLEAN
            if "augmented" in batch:
                steps, clean = remake(steps, batch["status"], batch["augmented"], 2, self.window)
            reference = Reference.of(steps, clean)
            steps = reference.mend(steps)
            is_valid = whole_filter(clean)
            embeddings = in_pieces(self.ekyt, velocity(steps), is_valid)
        rows = torch.arange(len(steps), device=steps.device)
        enrolment_rows = batch.get("enrolment_rows", rows)
        conditions = self._encode(Condition(self._pool(embeddings)[enrolment_rows], batch["task"], batch["state"]))
        inputs = LossInputs(
            steps=steps,
            reference=reference,
            network=lambda *signals: self.denoiser(*signals, *conditions),
            signal_levels=self.signal_levels,
            compute_identity_loss=partial(self._compute_identity_loss, embeddings, is_valid, enrolment_rows == rows),
        )
        terms = self.recipe.compute_losses(inputs)
        return {name: weight * terms[name]() for name, weight in self.weights.items() if weight}

    def _compute_identity_loss(
        self, real: Tensor, is_valid: Tensor, is_own: Tensor, generated_velocity: Tensor
    ) -> Tensor:
        """Over the windows that were given their own identity; the others would teach the model to doubt it."""
        return losses.identity(self._pool(in_pieces(self.ekyt, generated_velocity, is_valid)), self._pool(real), is_own)

    def _draw_batch(
        self, windows: Windows, generator: np.random.Generator, *, size: int, augmented_fraction: float
    ) -> Arrays:
        if self.config["recipe"] == "literal":
            return windows.draw(generator, size)
        pair_count = -(-size // 2)
        batch = windows.draw_groups(generator, pair_count, 2, margin=int(MARGIN * windows.length))
        # A window's own embedding shows its state too. Enrolling from its pair leaves the ratings to explain that.
        is_rated = self.context is not None and windows.recordings[list(RATINGS)].notna().any(axis=None)
        is_exchanged = np.repeat(generator.random(pair_count) < 0.5 * is_rated, 2)
        is_augmented = np.repeat(generator.random(pair_count) < augmented_fraction, 2) & ~is_exchanged
        return batch | {"augmented": is_augmented, "enrolment_rows": np.arange(2 * pair_count) ^ is_exchanged}

    def _fit(self, windows: Windows, held_out: Windows, settings: Training) -> dict[str, pd.DataFrame]:
        histories = {}
        if self._encoder_is_blank:
            recipe = {name: getattr(EKYT.defaults, name) for name in ("learning_rate", "schedule", "clip")}
            each = settings.share(ENCODER_SHARE / len(self.ekyt.folds))
            histories = self.ekyt.fit_windows(
                windows,
                each.update(batch_size=4 * settings.batch_size, **recipe),
                augment=self.config["recipe"] != "literal",
            )
            settings = settings.share(1 - ENCODER_SHARE)
        self.to(pick_device(settings.device)).ekyt.requires_grad_(False).eval()
        draw = partial(self._draw_batch, size=settings.batch_size)
        history = train(
            nn.ModuleList([self.denoiser, self.context or nn.Identity()]),
            self.loss,
            partial(draw, windows, augmented_fraction=PRESETS[self.config["preset"]].augmented_fraction),
            settings,
            validation=held_out.batches(partial(draw, augmented_fraction=0.0)),
            stage="diffusion",
            data_id=windows.id,
            static_shapes=True,
        )
        return histories | {"diffusion": history}

    def _enrol(self, steps: Tensor, clean: Tensor) -> Tensor:
        speed, known = cut_windows(velocity(steps), whole_filter(clean))
        return self._pool(in_pieces(self.ekyt, speed, known)).mean(0)

    def _generate(  # type: ignore[override]
        self,
        reference: Reference,
        condition: Condition,
        noise: torch.Generator,
        *,
        sampler: str = "ddpm",
        steps: int | None = None,
        warm: bool | None = None,
    ) -> Tensor:
        """Each 5 s window on its own. A `warm` start begins from the noised reference, not from pure noise."""
        levels = diffusion.levels(sampler, steps)
        levels_by_step = dict(zip(diffusion.find_steps(levels), levels.tolist(), strict=True))
        if warm is None:
            warm = self.recipe.starts_from_reference or sampler != "ddpm"
        start_level = float(levels[0]) if warm else 0.0
        folded = FoldedDenoiser(self.denoiser, *self._encode(condition), list(levels_by_step))
        if self.device.type == "cuda":  # drawing on the CPU would take longer than the network does
            noise = torch.Generator(self.device).manual_seed(noise.initial_seed())

        def denoise_windows(windows: Tensor) -> Tensor:
            network = folded.bind(self.recipe.scale_reference(windows))

            def draw_noise() -> Tensor:
                return torch.randn(windows.shape, generator=noise, device=noise.device).to(self.device)

            def predict_noise(noisy: Tensor, step: float) -> Tensor:
                return self.recipe.predict_noise(
                    lambda values: network(values, step), noisy, windows, levels_by_step[step]
                )

            start = start_level**0.5 * windows + (1 - start_level) ** 0.5 * draw_noise()
            return diffusion.denoise(predict_noise, start, draw_noise, sampler, steps).transpose(0, 1).flatten(1)

        encoded = self.recipe.encode(reference.slope)
        generated = torch.cat([denoise_windows(windows) for windows in folded.split_windows(encoded)], -1)
        return denormalise(generated[None, :, : encoded.shape[-1]]) / RATE


class DiffEyeSyn(EyeMakeYou):
    """EyeMakeYou's predecessor, with the same parameters, backbone and recipes.

    The folds' embeddings are concatenated and added before each gate, and there is no task or state.
    """

    conditions = frozenset({"identity"})
    omitted_literal_losses = ("spectral", "drift", "smoothness")

    def _pool(self, embeddings: Tensor) -> Tensor:
        return embeddings.flatten(1)
