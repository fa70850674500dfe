"""SP-EyeGAN (Prasse et al., 2023): one GAN for fixations and one for saccades."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus

from ..model import seeded
from ..training import Training
from .event_models import SAMPLES, EventGenerator, latent

LATENT, SLOPE = 32, 0.3


def _same(inputs: int, outputs: int, kernel: int, bias: bool) -> list[nn.Module]:
    """A length-preserving convolution with an even kernel. At stride 1, a transposed one is the same thing."""
    return [nn.ZeroPad1d((kernel // 2 - 1, kernel // 2)), nn.Conv1d(inputs, outputs, kernel, bias=bias)]


class EventGAN(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Linear(LATENT, 16 * length, bias=False), nn.BatchNorm1d(16 * length)]
        layers += [nn.LeakyReLU(SLOPE), nn.Unflatten(1, (16, length))]
        for inputs, outputs in ((16, 8), (8, 4)):
            layers += [*_same(inputs, outputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.LeakyReLU(SLOPE)]
        self.generator = nn.Sequential(*layers, *_same(4, 2, 2, bias=False))
        layers = []
        for inputs, outputs in pairwise((2, 32, 64, 128)):
            layers += [*_same(inputs, outputs, outputs // 4, bias=True), nn.LeakyReLU(SLOPE), nn.Dropout(0.3)]
        self.discriminator = nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * length, 1))
        # The unit of both networks. The paper's is always a degree a millisecond, a hundred times a fixation's speed.
        self.unit = {SAMPLES["fixation"]: 0.01, SAMPLES["saccade"]: 0.2}[length]

    def draw(self, count: int, noise: torch.Generator | None = None) -> Tensor:
        return self.generator(latent(self, count, LATENT, noise)).float() * self.unit

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Non-saturating losses. Each term's gradient reaches only its own network, so one step updates both."""
        real = batch["events"] / self.unit
        fake = self.draw(len(real)) / self.unit
        on_real, on_fake = self.discriminator(torch.cat([real, fake.detach()])).float().chunk(2)
        frozen = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        return {
            "discriminator": softplus(-on_real).mean() + softplus(on_fake).mean(),
            "generator": softplus(-functional_call(self.discriminator, frozen, fake).float()).mean(),
        }


class SPEyeGAN(EventGenerator):
    """The GAN baseline of the EyeMakeYou paper. Each of its two GANs gets half of the training budget."""

    defaults = Training(steps=40_000, batch_size=256, learning_rate=1e-4, schedule="constant", clip=float("inf"))

    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed=seed)
        with seeded(seed):
            self.networks = nn.ModuleDict({kind: EventGAN(length) for kind, length in SAMPLES.items()})
