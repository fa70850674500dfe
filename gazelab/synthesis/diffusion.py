"""The DDPM noise schedule and its samplers. They know nothing about gaze."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError, require_choice

BETAS = np.linspace(1e-4, 0.05, 50)
SIGNAL = np.cumprod(1 - BETAS)  # the paper's ᾱ: the share of variance that is still signal at each step
FAST_BETAS = np.array([1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5])  # DiffWave's six steps (Kong et al., 2021)
SAMPLERS = ("ddpm", "fast", "ddim")

Denoiser = Callable[[Tensor, float], Tensor]  # (noisy, zero-based step) -> the noise in it


def diffuse(clean: Tensor, noise: Tensor, signal: Tensor) -> Tensor:
    return signal.sqrt() * clean + (1 - signal).sqrt() * noise


def undiffuse(noisy: Tensor, noise: Tensor, signal: Tensor) -> Tensor:
    return (noisy - (1 - signal).sqrt() * noise) / signal.sqrt()


def levels(sampler: str = "ddpm", steps: int | None = None) -> np.ndarray:
    """The ᾱ values that a sampler visits, from the noisiest."""
    if require_choice("sampler", sampler, SAMPLERS) != "ddim":
        if steps is not None:
            raise InputError(
                f"The {sampler} sampler has a fixed number of steps. Use sampler='ddim' with steps={steps}."
            )
        return (SIGNAL if sampler == "ddpm" else np.cumprod(1 - FAST_BETAS))[::-1]
    if steps is not None and not 1 <= steps <= len(BETAS):
        raise InputError(f"steps={steps} is out of range. Give 1 to {len(BETAS)}.")
    log_ratio = np.log(SIGNAL / (1 - SIGNAL))
    return 1 / (1 + np.exp(-np.linspace(log_ratio[-1], log_ratio[0], steps or 10)))


def find_steps(signal_levels: np.ndarray) -> list[float]:
    """The zero-based steps, possibly fractional, at which the training schedule has these ᾱ values."""
    return np.interp(-np.sqrt(signal_levels), -np.sqrt(SIGNAL), np.arange(len(SIGNAL))).tolist()


def denoise(
    denoiser: Denoiser, noisy: Tensor, fresh: Callable[[], Tensor], sampler: str = "ddpm", steps: int | None = None
) -> Tensor:
    """Run the reverse process from the sampler's noisiest level. `fresh` draws unit noise shaped like `noisy`."""
    visited = levels(sampler, steps)
    for step, (signal, following) in zip(find_steps(visited), pairwise([*visited.tolist(), 1.0]), strict=True):
        noise = denoiser(noisy, step).float()
        # DDPM is the member of the DDIM family whose fresh noise has the posterior's variance.
        variance = 0.0 if sampler == "ddim" else (1 - signal / following) * (1 - following) / (1 - signal)
        kept = (following / signal) ** 0.5
        noisy = torch.add(
            kept * noisy, noise, alpha=max(1 - following - variance, 0) ** 0.5 - kept * (1 - signal) ** 0.5
        )
        if variance:
            noisy = noisy.add(fresh(), alpha=variance**0.5)
    return noisy
