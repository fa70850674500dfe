"""Generators by name, for notebook parameters."""

from pathlib import Path

import gazelab

from ..errors import InputError, require_choice
from .generator import Generator

WITH_PRESETS = ("Synthesizer", "EyeMakeYou", "DiffEyeSyn")
NAMES = (*WITH_PRESETS, "SPEyeGAN", "VAE", "pretrained")


def make_generator(name: str, preset: str = "small", encoder: str | Path | None = None, seed: int = 0) -> Generator:
    """An untrained generator, or the shipped one. `encoder` is a folder of published EKYT checkpoints."""
    if require_choice("model", name, NAMES) in WITH_PRESETS:
        return getattr(gazelab, name)(preset, encoder=encoder and gazelab.EKYT.from_published(encoder), seed=seed)
    if encoder:
        raise InputError(f"{name} takes no encoder. Leave encoder unset, or choose one of {', '.join(WITH_PRESETS)}.")
    if preset != "small":
        raise InputError(f"{name} has one size, so preset={preset!r} has no effect. Leave preset unset.")
    return gazelab.Synthesizer.pretrained() if name == "pretrained" else getattr(gazelab, name)(seed=seed)
