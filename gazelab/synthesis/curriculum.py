"""How a Synthesizer is trained: its encoder, then the flow, then the three-step sampler itself."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..errors import InputError
from ..model import pick_device, seeded
from ..progress import progress
from ..training import Training, train
from ..training.hardware import mixed_precision, use_device
from ..training.loop import Batch, Loss
from . import losses
from .augment import AUGMENTED_FRACTION, MARGIN, remake
from .conditions import RATINGS, Condition
from .critic import Critic
from .ekyt import EKYT
from .flow import compress, describe
from .signals import KNOT_SPACING, Reference, masked_mean
from .traits import IDENTITY, Traits, identity_errors, soften
from .windows import Arrays, Windows

if TYPE_CHECKING:
    from .synthesizer import Synthesizer

GROUP = 4  # windows of one person in a batch
SURVEYED = 32  # batches that the identity space is fitted on
UNCHANGED = 1 - AUGMENTED_FRACTION
SWAPPED = 0.25  # the share of groups that get another group's identity
SOURCES = {"mixed": (0.4, 0.3, 0.3), "own": (1, 0, 0)}  # of an identity: the window, its group, or the rest of that
DENSE_SPACINGS = (2, 4, 5, 8, 10, 11, 17, 20, 25, 33)  # knots as slower trackers give them, for upsampling
SHARES = {"encoder": 0.2, "flow": 0.25, "sampler": 0.55}  # of the time
COSTS = {"encoder": 1.0, "flow": 1.0, "sampler": 3.0}  # of one step, roughly


class Curriculum:
    def __init__(self, model: Synthesizer, windows: Windows, held_out: Windows, settings: Training) -> None:
        self.model, self.windows, self.held_out, self.settings = model, windows, held_out, settings
        self.groups = max(2, settings.batch_size // GROUP)
        model.to(pick_device(settings.device)).ekyt.requires_grad_(False).eval()
        with seeded(settings.seed):
            self.critic = Critic(model.flow.network.entry.out_channels * 2 // 3).to(model.device)

    def run(self) -> dict[str, pd.DataFrame]:
        """A fitted model keeps its encoder and identity space, and only its sampler's stage runs again."""
        model, histories = self.model, {}
        stages = ["sampler"] if model.facts else list(SHARES)[0 if model._encoder_is_blank else 1 :]
        parts = {name: SHARES[name] / (1 if self.settings.minutes else COSTS[name]) for name in stages}
        budget = {name: self.settings.share(part / sum(parts.values())) for name, part in parts.items()}
        if "encoder" in budget:
            histories["encoder"] = self.train_encoder(budget["encoder"])
        if "flow" in budget:
            self.fit_space()
            histories["flow"] = self.train_flow(budget["flow"])
        return histories | {"sampler": self.train_sampler(budget["sampler"])}

    def train_encoder(self, settings: Training) -> pd.DataFrame:
        if len(self.windows.subjects) < 2:
            raise InputError("An identity encoder needs two people or more. Fit Synthesizer.pretrained() instead.")
        settings = settings.update(learning_rate=1e-2, schedule="one_cycle")
        history = self.stage("encoder", self.model.ekyt.requires_grad_(), self.encoder_loss, settings, one_recording=0)
        self.model.ekyt.requires_grad_(False)
        return history

    def train_flow(self, settings: Training) -> pd.DataFrame:
        return self.stage("flow", self.model.flow, self.flow_loss, settings)

    def train_sampler(self, settings: Training) -> pd.DataFrame:
        settings = settings.update(learning_rate=settings.learning_rate / 3, betas=(0.8, 0.99))
        return self.stage("sampler", nn.ModuleList([self.model.flow, self.critic]), self.sampler_loss, settings)

    def stage(
        self, name: str, network: nn.Module, loss: Loss, settings: Training, one_recording: float = 0.7
    ) -> pd.DataFrame:
        validation = self.held_out.batches(partial(self.draw, one_recording=one_recording, unchanged=1.0))
        draw = partial(self.draw, self.windows, one_recording=one_recording)
        return train(
            network,
            loss,
            draw,
            settings,
            validation=validation,
            stage=name,
            data_id=self.windows.id,
            static_shapes=True,
        )

    def draw(
        self, windows: Windows, generator: np.random.Generator, one_recording: float = 1.0, unchanged: float = UNCHANGED
    ) -> Arrays:
        """Windows in groups, with the random choices that belong to each."""
        length, size = windows.length, self.groups * GROUP
        # A rated recording shows its state in its traits too. Enrolling from others, and aiming at the window's own
        # traits, leaves the rating to explain it.
        rated = self.windows.recordings[list(RATINGS)].notna().any(axis=None)
        batch = windows.draw_groups(
            generator, self.groups, GROUP, one_recording=one_recording * (not rated), margin=int(MARGIN * length)
        )
        changed = np.repeat(generator.random(self.groups) >= (max(unchanged, 0.75) if rated else unchanged), GROUP)
        group = np.arange(size) // GROUP
        same, own = group[:, None] == group, np.eye(size, dtype=bool)
        sources = (0.1, 0.1, 0.8) if rated and self.model.enrolment == "mixed" else SOURCES[self.model.enrolment]
        source = generator.choice(3, size, p=sources)[:, None]
        enrolment = np.choose(source, [own, same, same & ~own]).astype(np.float32)

        spacing = np.where(generator.random(size) < 0.15, generator.choice(DENSE_SPACINGS, size), KNOT_SPACING)
        # Stretches without knots whose truth is known teach the model what to do across a blink.
        start, span = generator.integers(length, size=(2, size))
        hidden = np.stack([start, start + (50 + span % 300) * (generator.random(size) < 0.3 * length / 5000)], 1)
        person = np.where(changed, -1 - group, batch["person"])
        enrolment /= enrolment.sum(1, keepdims=True)
        return batch | {
            "person": person,
            "changed": changed,
            "enrolment": enrolment,
            "aim": own.astype(np.float32) if rated else enrolment,
            "spacing": spacing,
            "hidden": hidden,
        }

    def signals(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return remake(batch["steps"].float(), batch["status"], batch["changed"], GROUP, self.windows.length)

    def encoder_loss(self, batch: Batch) -> dict[str, Tensor]:
        steps, clean = self.signals(batch)
        embeddings = self.model.ekyt.project(Traits.measure(self.model.ekyt, steps, clean).features)
        return {
            "similarity": torch.stack(
                [losses.multi_similarity(fold, batch["person"]) for fold in embeddings.unbind(1)]
            ).mean()
        }

    @torch.no_grad()
    def survey(self, encoder: EKYT, batches: int, unchanged: float = UNCHANGED) -> Tensor:
        """The traits of random windows, which are the same for every encoder."""
        generator, device, vectors = np.random.default_rng(self.settings.seed), self.model.device, []
        with use_device(device), seeded(self.settings.seed), mixed_precision(device):
            for _ in progress(range(batches), "Measuring people", leave=False, disable=not self.settings.progress):
                arrays = self.draw(self.windows, generator, unchanged=unchanged)
                batch = {name: torch.as_tensor(values, device=device) for name, values in arrays.items()}
                vectors.append(Traits.measure(encoder, *self.signals(batch)).vector)
        return torch.cat(vectors)

    def fit_space(self) -> Tensor:
        """Returns the surveyed windows' identities."""
        space, traits = self.model.space, self.survey(self.model.ekyt, SURVEYED)
        space.fit(traits, self.model.ekyt)
        space.fit_people(space(self.survey(self.model.ekyt, 12, unchanged=1.0).unflatten(0, (-1, GROUP)).mean(1)))
        return space(traits)

    @torch.no_grad()
    def translate_identities(self, source: Synthesizer) -> None:
        """Rewire a flow trained on `source`'s identities to read this model's, by regressing one on the other."""
        from sklearn.linear_model import LinearRegression  # slow to import, and an ordinary fit has no use for it

        ours, theirs = soften(self.fit_space()), soften(source.space(self.survey(source.ekyt, SURVEYED)))
        translation = LinearRegression().fit(ours.numpy(force=True), theirs.numpy(force=True))
        layer = self.model.flow.person
        weight = layer.weight[:, :IDENTITY]
        layer.bias.add_(weight @ weight.new_tensor(translation.intercept_))
        weight.copy_(weight @ weight.new_tensor(translation.coef_))

    @torch.no_grad()
    def prepare(self, batch: Batch) -> tuple[Tensor, Tensor, Reference, Traits, Tensor]:
        """The true steps, where they are clean, their reference, their traits, and the identity to generate from."""
        steps, clean = self.signals(batch)
        sample = torch.arange(steps.shape[-1], device=steps.device)
        hidden = (sample >= batch["hidden"][:, :1]) & (sample < batch["hidden"][:, 1:])
        reference = Reference.of(steps, clean & ~hidden, sample % batch["spacing"][:, None] == 0)
        traits = Traits.measure(self.model.ekyt, steps, clean)
        identity = (batch["enrolment"][..., None] * self.model.space(traits.vector)).sum(1)
        return steps, clean, reference, traits, identity + 0.1 * torch.randn_like(identity)

    def flow_loss(self, batch: Batch) -> dict[str, Tensor]:
        steps, clean, reference, _, identity = self.prepare(batch)
        person = self.model.flow.encode(Condition(identity, batch["task"], batch["state"]))
        return {"flow": self.flow_error(steps, clean, describe(reference), person)}

    def flow_error(self, steps: Tensor, clean: Tensor, guide: Tensor, person: Tensor) -> Tensor:
        target, noise = compress(steps), torch.randn_like(steps)
        time = torch.rand(len(steps), device=steps.device)
        # In a blink the sampler will hold something like gaze, not the straight line that stands in for it here.
        target = target + 0.5 * torch.randn_like(steps) * ~clean[:, None]
        predicted = self.model.flow(noise.lerp(target, time[:, None, None]), time, guide, person)
        return masked_mean((predicted - (target - noise)).square(), clean)

    def sampler_loss(self, batch: Batch) -> dict[str, Tensor]:
        """Losses on what `sample` would return. The first groups are generated as the person of the next group."""
        model = self.model
        swapped = 0 if model.enrolment == "own" else GROUP * max(1, round(SWAPPED * self.groups))
        steps, clean, reference, real, identity = self.prepare(batch)

        def donated(values: Tensor) -> Tensor:
            return torch.cat([values.roll(-GROUP, 0)[:swapped], values[swapped:]])

        def aimed(values: Tensor) -> Tensor:
            """The output aims at the identity it was given. Aiming at its own window would teach it to doubt that."""
            with torch.autocast(values.device.type, enabled=False):  # EKYT.project takes float32
                return donated(torch.einsum("ab,b...->a...", batch["aim"], values))

        guide, own = describe(reference), slice(swapped, None)
        person = model.flow.encode(Condition(identity, batch["task"], batch["state"]))
        asked = model.flow.encode(Condition(donated(identity), batch["task"], donated(batch["state"])))
        free = model.flow.sample(torch.randn_like(steps), guide, asked)
        made = reference.anchor(free)
        wanted = Traits(aimed(real.features), aimed(real.spectrum))
        distance = ((made - steps).cumsum(-1).square().sum(1, keepdim=True) + 0.1**2).sqrt()
        fooled, caught = self.critic.losses(steps, made, guide, identity, donated(identity), clean)
        terms = {
            "flow": self.flow_error(steps, clean, guide, person),
            **identity_errors(model.ekyt, model.space, made, clean, wanted),
            "speeds": losses.speeds(made[own], steps[own], clean[own]),
            "position": masked_mean(distance, reference.clean),
            "miss": torch.asinh(reference.miss(free) / 0.1).abs().mean(),
            "realism": fooled,
        }
        return {name: model.weights[name] * term for name, term in terms.items()} | {"critic": caught}
