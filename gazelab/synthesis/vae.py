"""The convolutional VAE of Fuhl et al. (2021), in the form that the SP-EyeGAN paper compares with."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ..model import seeded
from ..training import Training
from .event_models import SAMPLES, EventGenerator, latent

LENGTH, LATENT = 64, 2
UNITS = {"fixation": 0.005, "saccade": 0.05}  # degrees a millisecond: the deviation of the decoder's Gaussian


class EventVAE(nn.Module):
    """Works on 64 samples: a saccade is padded to them, and a fixation is two draws, cut to length."""

    def __init__(self, length: int, unit: float) -> None:
        super().__init__()
        self.length, self.unit = length, unit
        self.encoder = nn.Sequential(
            *(nn.Conv1d(2, 64, 7, padding=3), nn.ReLU(), nn.AvgPool1d(2)),
            *(nn.Conv1d(64, 32, 7, padding=3), nn.ReLU(), nn.AvgPool1d(2)),
            *(nn.Conv1d(32, 2, 16), nn.LeakyReLU(), nn.Flatten(), nn.Linear(2, 2 * LATENT)),
        )
        self.decoder = nn.Sequential(
            *(nn.Unflatten(1, (LATENT, 1)), nn.ConvTranspose1d(LATENT, 32, 32), nn.ReLU()),
            *(nn.ConvTranspose1d(32, 64, 33), nn.ReLU(), nn.ConvTranspose1d(64, 2, 1)),
        )

    def draw(self, count: int, noise: torch.Generator | None = None) -> Tensor:
        pieces = [self.decoder(latent(self, count, LATENT, noise)) for _ in range(-(-self.length // LENGTH))]
        return torch.cat(pieces, -1)[..., : self.length] * self.unit

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        real = batch["events"][..., :LENGTH] / self.unit
        mean, log_variance = self.encoder(pad(real, (0, LENGTH - real.shape[-1]))).float().chunk(2, -1)
        made = self.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())[..., : real.shape[-1]]
        return {
            "reconstruction": (made.float() - real).square().sum((1, 2)).mean() / 2,
            "divergence": (mean.square() + log_variance.exp() - log_variance - 1).sum(-1).mean() / 2,
        }


class VAE(EventGenerator):
    """The VAE baseline of the EyeMakeYou paper: one network for fixations and one for saccades."""

    defaults = Training(steps=20_000, batch_size=256, learning_rate=1e-3)

    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed=seed)
        with seeded(seed):
            self.networks = nn.ModuleDict({kind: EventVAE(length, UNITS[kind]) for kind, length in SAMPLES.items()})
