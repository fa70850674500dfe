"""A least-squares discriminator that keeps Synthesizer's saccades and noise realistic while it learns identity."""

import torch
from torch import Tensor, nn
from torch.func import functional_call

from .flow import PatchNetwork, compress
from .signals import masked_mean
from .traits import IDENTITY

BLUR = 0.002  # degrees of added noise, so that the tracker's rounding doesn't give real data away


class Critic(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.person = nn.Sequential(nn.Tanh(), nn.Linear(IDENTITY, 64), nn.SiLU())
        self.network = PatchNetwork(width, 3, 64, outputs=1)

    def forward(self, steps: Tensor, guide: Tensor, identity: Tensor, clean: Tensor) -> Tensor:
        signal = compress(steps + BLUR * torch.randn_like(steps)) * clean[:, None]
        return self.network(signal, guide, self.person(identity / 2))

    def losses(
        self, real: Tensor, made: Tensor, guide: Tensor, identity: Tensor, asked: Tensor, clean: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The generator's loss and the critic's own. Each reaches only its owner's weights."""
        frozen = {name: weight.detach() for name, weight in self.named_parameters()}
        fooled = (functional_call(self, frozen, (made, guide, asked, clean)) - 1).square()
        caught = (self(real, guide, identity, clean) - 1).square() + self(made.detach(), guide, asked, clean).square()
        return masked_mean(fooled, clean), masked_mean(caught, clean)
