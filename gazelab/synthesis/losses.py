"""Loss terms. All have fixed shapes, so that a CUDA graph can hold them."""

from numbers import Real

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize, smooth_l1_loss

from ..errors import InputError, require_choice
from .signals import RATE, masked_mean, velocity, whole_filter


def reweigh(defaults: dict[str, float], changes: dict[str, float] | None) -> dict[str, float]:
    for name, value in (changes or {}).items():
        if not (isinstance(value, Real) and 0 <= float(value) < torch.inf):
            raise InputError(f"weights[{name!r}] must be a finite number, zero or more, not {value!r}.")
    return defaults | {require_choice("loss", name, defaults): value for name, value in (changes or {}).items()}


def multi_similarity(
    embeddings: Tensor, people: Tensor, alpha: float = 2, beta: float = 50, base: float = 0.5
) -> Tensor:
    """Wang et al. (2019), with their pair mining at a margin of 0.1."""
    unit = normalize(embeddings.float(), dim=1)
    similarity = (unit[:, None] * unit).sum(-1)  # not a matrix product, which mixed precision would round
    same = people[:, None] == people
    positive, negative = same & ~torch.eye(len(people), dtype=torch.bool, device=people.device), ~same
    hardest_negative = similarity.masked_fill(~negative, -torch.inf).amax(1, keepdim=True)
    hardest_positive = similarity.masked_fill(~positive, torch.inf).amin(1, keepdim=True)
    pull = (torch.exp(-alpha * (similarity - base)) * (positive & (similarity < hardest_negative + 0.1))).sum(1)
    push = (torch.exp(beta * (similarity - base)) * (negative & (similarity > hardest_positive - 0.1))).sum(1)
    return (pull.log1p() / alpha + push.log1p() / beta).mean()


def identity(made: Tensor, real: Tensor, mask: Tensor) -> Tensor:
    """One minus the cosine between (batch, features) embeddings, averaged over the rows that `mask` keeps."""
    return masked_mean(1 - cosine_similarity(made.float(), real.float(), dim=-1)[:, None], mask)


def spectral(made: Tensor, real: Tensor, sizes: tuple[int, ...] = (64, 256, 1024)) -> Tensor:
    """The distance between log magnitudes of short-time spectra, at several resolutions."""
    both, distances = torch.cat([made, real]).flatten(0, 1), []
    for size in sizes:
        window = torch.hann_window(size, device=made.device)
        spectra = torch.stft(both, size, size // 4, window=window, pad_mode="constant", return_complex=True)
        first, second = spectra.abs().log1p().chunk(2)
        distances.append((first - second).abs().mean())
    return torch.stack(distances).mean()


def drift(made: Tensor, real: Tensor, mask: Tensor) -> Tensor:
    """The mean distance, in degrees, between the paths that two velocities integrate to."""
    return masked_mean(((made - real) * mask[:, None]).cumsum(-1).abs() / RATE, mask)


def smoothness(made: Tensor, real: Tensor, speed: Tensor, mask: Tensor) -> Tensor:
    """The error in sample-to-sample change, weighted towards fixations by the true `speed`."""
    weight = torch.exp(-speed[:, None, 1:] / 30)
    return masked_mean(weight * (made - real).diff().abs(), mask[:, 1:] & mask[:, :-1])


def speeds(made: Tensor, real: Tensor, clean: Tensor) -> Tensor:
    """Compares log speeds, smoothed and from sample to sample, at ranks that crowd towards the fastest samples."""
    ranks = torch.logspace(-2.7, -0.2, 24, device=made.device) * clean.sum(-1)[:, None, None]

    def ranked(steps: Tensor) -> Tensor:
        both = torch.stack([velocity(steps) / RATE, steps], 1) * whole_filter(clean)[:, None, None]
        ordered = (both.square().sum(2) + 0.003**2).sort(descending=True).values
        return ordered.gather(-1, ranks.long().expand(-1, 2, -1)).log() / 2

    return smooth_l1_loss(ranked(made), ranked(real), beta=0.05)
