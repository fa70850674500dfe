"""The default generator: flow matching in three steps, tuned on its own output."""

from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from ..corpus import Corpus
from ..errors import InputError, require_choice, require_whole
from ..gaze.core import Gaze
from ..model import seeded
from ..training import Training
from . import losses
from .conditions import Condition, Context
from .ekyt import EKYT, cut_windows
from .flow import PATCH, PatchNetwork, describe, expand
from .generator import Generator
from .layers import in_pieces
from .signals import RATE, Reference
from .traits import IDENTITY, IdentitySpace, Traits, soften
from .windows import Windows, open_windows

RECIPE = Training(optimizer="soap", batch_size=16, learning_rate=3e-3, betas=(0.9, 0.99), weight_decay=0.01)
PRESETS: dict[str, dict[str, Any]] = {
    "base": {
        "width": 128,
        "blocks": 6,
        "encoder": {"folds": 2, "light": True},
        "window": 2000,
        "training": RECIPE.update(steps=6000),
    },
    "small": {
        "width": 64,
        "blocks": 4,
        "encoder": {"folds": 1, "light": True},
        "window": 1000,
        "training": RECIPE.update(steps=800, learning_rate=4e-3),
    },
}
WEIGHTS = {
    "flow": 1.0,
    "identity": 2.0,
    "traits": 0.5,
    "spectrum": 0.3,
    "speeds": 1.0,
    "position": 1.0,
    "miss": 0.1,
    "realism": 0.2,
}
TIMES = (0.0, 0.4, 0.7, 1.0)  # of the Euler steps; the weights are tuned for exactly these
CONDITION, TASK_SIZE, STATE_SIZE = 256, 32, 32
ENROLMENT_WINDOWS = 6  # spread over the recording; more add little but time
FEEDBACK = 0.4  # the share of the miss that a round of refining corrects; more overshoots
CHUNK, OVERLAP = 20_000, 800  # samples; the overlap covers what three steps can see, so chunks leave no seam


class Flow(nn.Module):
    """The velocity field that carries noise to compressed steps."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.context = Context(TASK_SIZE, STATE_SIZE, state_scale=4.0)
        self.person = nn.Linear(IDENTITY + TASK_SIZE + STATE_SIZE, CONDITION)
        self.time = nn.Linear(16, CONDITION)
        # Tells the sampler's three long steps from the true flow, so that tuning one doesn't fight the other.
        self.sampling = nn.Parameter(torch.zeros(len(TIMES) - 1, CONDITION))
        self.mix = nn.Sequential(nn.SiLU(), nn.Linear(CONDITION, CONDITION))
        self.network = PatchNetwork(width, blocks, CONDITION)

    def encode(self, condition: Condition) -> Tensor:
        return self.person(torch.cat([soften(condition.identity), *self.context(condition.task, condition.state)], -1))

    def forward(self, values: Tensor, time: Tensor, guide: Tensor, person: Tensor) -> Tensor:
        angles = time[:, None] * torch.arange(1, 9, device=time.device) * (torch.pi / 2)
        both = person + self.time(torch.cat([angles.sin(), angles.cos()], -1)).float()
        return self.network(values, guide, silu(both + self.mix(both))) - values

    def sample(self, noise: Tensor, guide: Tensor, person: Tensor) -> Tensor:
        """Steps in degrees, not yet anchored."""
        values = noise
        for (start, stop), marker in zip(pairwise(TIMES), self.sampling, strict=True):
            values = values + (stop - start) * self(
                values, noise.new_full((len(noise),), start), guide, person + marker
            )
        return expand(values)


class Synthesizer(Generator):
    """A fast generator of 1000 Hz gaze, conditioned on identity, task and state.

    `Synthesizer.pretrained()` needs no training. `preset` is "base", the shipped size, or "small", which trains in
    minutes on a CPU. `encoder` is a trained EKYT; without one, `fit` trains its own first. `weights` overrides
    the weights of the losses. `enrolment="own"` trains as the paper does, with each window's identity taken from
    that window alone.
    """

    conditions = frozenset({"identity", "new identity", "task", "state"})
    identity_size = IDENTITY
    enrolment_modules = ("ekyt", "space")

    def __init__(
        self,
        preset: str = "base",
        *,
        encoder: EKYT | dict[str, Any] | None = None,
        weights: dict[str, float] | None = None,
        enrolment: str = "mixed",
        seed: int = 0,
    ) -> None:
        super().__init__(preset=preset, weights=weights, enrolment=enrolment, seed=seed)
        self.enrolment = require_choice("enrolment", enrolment, ("mixed", "own"))
        self.weights = losses.reweigh(WEIGHTS, weights)
        sizes = PRESETS[require_choice("preset", preset, PRESETS)]
        self.window, self.defaults = sizes["window"], sizes["training"]
        self._adopt(encoder, **sizes["encoder"], seed=seed)
        if (weights or {}).get("traits") and not self.ekyt.config["light"]:
            raise InputError(
                f"weights={weights} sets the 'traits' loss, which needs a light encoder and is left out with this "
                "dense one. Drop 'traits', or pass an EKYT(light=True)."
            )
        self.space = IdentitySpace(len(self.ekyt.folds))
        with seeded(seed):
            self.flow = Flow(sizes["width"], sizes["blocks"])

    @classmethod
    def migrate_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Drop the weight of the `traits` loss that format 1 stored and ignored with a dense encoder."""
        if config["weights"] and config["encoder"] and not config["encoder"].get("light"):
            return config | {"weights": {name: value for name, value in config["weights"].items() if name != "traits"}}
        return config

    def _find_zeroed_tensors(self, stored: dict[str, Tensor]) -> list[str]:
        # The identity space starts as zeros and ends the file, and no fit leaves it so.
        unfitted = [name for name in stored if self.facts and name.startswith("space.") and not stored[name].any()]
        return super()._find_zeroed_tensors(stored) + unfitted

    @classmethod
    def pretrained(cls, device: str | None = None) -> Self:
        """The weights that ship with gazelab, trained on GazeBase's training people."""
        return cls.load(Path(__file__).with_name("synthesizer.safetensors"), device)

    def with_encoder(
        self, encoder: EKYT, corpus: Corpus[Gaze], weights: dict[str, float] | None = None, enrolment: str = "mixed"
    ) -> Self:
        """A copy of this trained model that takes its identities from another encoder, such as the published EKYT.

        `corpus` shows how the two encoders describe the same people. Then `fit` tunes the copy on the new one's loss.
        """
        from .curriculum import Curriculum

        self._require()
        if not isinstance(encoder, EKYT):
            raise InputError(f"Got encoder={encoder!r:.60}, expected a trained EKYT, as from EKYT.from_published.")
        preset, seed = self.config["preset"], self.config["seed"]
        model = type(self)(preset, encoder=encoder, weights=weights, enrolment=enrolment, seed=seed)
        model.flow.load_state_dict(self.flow.state_dict())
        with open_windows(corpus, self.window) as windows:
            settings = self.defaults.update(batch_size=48, device=str(self.device))
            Curriculum(model, windows, windows.of([]), settings).translate_identities(self)
            subjects = list(dict.fromkeys([*self.facts["subjects"], *windows.subjects]))
        model.facts = self.facts | {"subjects": subjects}
        return model.eval()

    def _fit(self, windows: Windows, held_out: Windows, settings: Training) -> dict[str, pd.DataFrame]:
        from .curriculum import Curriculum

        return Curriculum(self, windows, held_out, settings).run()

    def _enrol(self, steps: Tensor, clean: Tensor) -> Tensor:
        steps, clean = cut_windows(steps, clean)
        chosen = torch.linspace(0, len(steps) - 1, min(len(steps), ENROLMENT_WINDOWS)).round().long()
        vectors = in_pieces(lambda *window: Traits.measure(self.ekyt, *window).vector, steps[chosen], clean[chosen])
        return self.space(vectors.mean(0))

    def _invent(self, noise: torch.Generator | None) -> Tensor:
        return self.space.invent(noise)

    def _generate(  # type: ignore[override]
        self, reference: Reference, condition: Condition, noise: torch.Generator, *, refine: int = 0
    ) -> Tensor:
        """Each round of `refine` enrols the output, and asks again for more of what it lacked."""
        if require_whole("refine", refine, 0) and reference.clean.sum() < RATE:
            raise InputError("refine measures the output, and needs a second or more of usable gaze. Drop refine=.")
        length, asked = reference.slope.shape[-1], condition.identity
        guide = pad(describe(reference), (0, -length % PATCH))
        values = torch.randn(1, guide.shape[-1], 2, generator=noise).mT.to(self.device)
        made = self._in_chunks(values, guide, condition)[..., :length]
        for _ in range(refine):
            asked = asked + FEEDBACK * (condition.identity - self._enrol(reference.anchor(made), reference.clean))
            made = self._in_chunks(values, guide, condition._replace(identity=asked))[..., :length]
        return made

    def _in_chunks(self, values: Tensor, guide: Tensor, condition: Condition) -> Tensor:
        person, made = self.flow.encode(condition), []
        for start in range(0, values.shape[-1], CHUNK):
            wide = slice(max(0, start - OVERLAP), start + CHUNK + OVERLAP)
            made.append(
                self.flow.sample(values[..., wide], guide[..., wide], person)[..., start - wide.start :][..., :CHUNK]
            )
        return torch.cat(made, -1)
