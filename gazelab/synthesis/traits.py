"""What Synthesizer measures of a person, and the compact identity vector made from it."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, pad, smooth_l1_loss

from .ekyt import EKYT, select_dealt_folds
from .folds import FEATURES
from .signals import velocity, whole_filter

FRAME = 32  # samples in a frame of the noise spectrum
SPECTRUM = 4 * (FRAME // 2 + 1)
IDENTITY = 128
SHRINKAGE = 0.02  # keeps whitening from inflating directions in which people hardly differ
EMPHASIS = 3.0  # the variance of the embedding, as a multiple of all the traits'


class Traits(NamedTuple):
    features: Tensor  # (batch, fold, 258): EKYT's last layer, which holds more than its embedding does
    spectrum: Tensor  # (batch, 68): the mean log power of the steps along x, y and both diagonals

    @classmethod
    def measure(cls, encoder: EKYT, steps: Tensor, clean: Tensor, *, dealt: bool = False) -> Self:
        """Over clean samples alone, so that blinks and data loss are no part of an identity."""
        known = whole_filter(clean)
        return cls(encoder.features(velocity(steps), known, known.float(), dealt=dealt), noise_spectrum(steps, known))

    @property
    def vector(self) -> Tensor:
        return torch.cat([self.features.flatten(1), self.spectrum], 1)


def noise_spectrum(steps: Tensor, known: Tensor) -> Tensor:
    """A mean of logarithms follows the many fixation frames, not the few fast ones."""
    x, y = steps.unbind(1)
    frames = torch.stack([x, y, x + y, x - y], 1).unfold(-1, FRAME, FRAME // 2)
    spectra = torch.view_as_real(torch.fft.rfft(frames * torch.hann_window(FRAME, device=steps.device)))
    keep = known.unfold(-1, FRAME, FRAME // 2).all(-1)[:, None, :, None]
    return (((spectra.square().sum(-1) + 1e-5).log() * keep).sum(2) / keep.sum(2).clamp(min=1)).flatten(1)


def soften(identity: Tensor) -> Tensor:
    """People far outside the training set are drawn in, where the network has seen something like them."""
    return 4 * torch.tanh(identity / 4)


class IdentitySpace(nn.Module):
    """Whitened principal components of the traits, and a Gaussian over real people in them."""

    centre: Tensor
    axes: Tensor
    typical: Tensor
    spread: Tensor

    def __init__(self, folds: int) -> None:
        super().__init__()
        size = folds * FEATURES + SPECTRUM
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("axes", torch.zeros(size, IDENTITY))
        self.register_buffer("typical", torch.zeros(IDENTITY))
        self.register_buffer("spread", torch.zeros(IDENTITY, IDENTITY))

    def forward(self, vectors: Tensor) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):
            return (vectors - self.centre) @ self.axes

    def fit(self, vectors: Tensor, encoder: EKYT) -> None:
        """Much of the embedding lies in the traits' faintest directions, so it joins them with a weight of its own."""
        data = vectors.cpu().double()
        deviation = data.std(0)
        deviation = deviation.clamp(min=0.1 * deviation.median().item())  # some features are nearly dead
        embed = pad(torch.cat([fold.head.weight for fold in encoder.folds], 1), (0, SPECTRUM)).T.to(data)
        gain = (EMPHASIS * len(deviation) / (data @ embed).var(0).sum()).sqrt()
        view = torch.cat([torch.diag(1 / deviation), gain * embed], 1)
        variances, directions = torch.linalg.eigh(torch.cov((data @ view).T))
        self.centre.copy_(data.mean(0))
        self.axes.copy_(view @ directions[:, -IDENTITY:] / (variances[-IDENTITY:] + SHRINKAGE).sqrt())

    def fit_people(self, identities: Tensor) -> None:
        """Keeps their mean and covariance, and no single person's vector."""
        variances, directions = torch.linalg.eigh(torch.cov(identities.cpu().double().T))
        self.typical.copy_(identities.mean(0))
        self.spread.copy_(directions * variances.clamp(min=0).sqrt())

    def invent(self, noise: torch.Generator | None) -> Tensor:
        if noise is None:
            return self.typical
        return self.typical + self.spread @ torch.randn(IDENTITY, generator=noise).to(self.spread)


def identity_errors(
    encoder: EKYT, space: IdentitySpace, made: Tensor, clean: Tensor, wanted: Traits
) -> dict[str, Tensor]:
    """How far generated steps are from the traits that they should have.

    A dense fold costs half as much as the rest of a training step, so each window gets only one of those.
    """
    folds = len(encoder.folds)
    dealt = not encoder.config["light"]
    measured = Traits.measure(encoder, made, clean, dealt=dealt)
    embedded = encoder.project(measured.features.expand(-1, folds, -1))
    unlike = 1 - cosine_similarity(embedded, encoder.project(wanted.features), -1)
    errors = {"spectrum": smooth_l1_loss(measured.spectrum, wanted.spectrum, beta=0.1)}
    if dealt:  # the identity space needs every fold
        return errors | {"identity": select_dealt_folds(unlike).mean()}
    return errors | {"identity": unlike.mean(), "traits": smooth_l1_loss(space(measured.vector), space(wanted.vector))}
