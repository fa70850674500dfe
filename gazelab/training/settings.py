"""How a model is trained."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from ..errors import InputError, require_choice, require_whole


@dataclass(frozen=True)
class Training:
    """Every `fit` takes these as keyword arguments, over its own defaults."""

    steps: int = 1000
    minutes: float | None = None  # train for this long instead of `steps`; the result then depends on the machine
    batch_size: int = 32  # for each process
    optimizer: Literal["adamw", "soap"] = "adamw"  # SOAP learns more from a step, and takes longer over it
    learning_rate: float = 1e-3  # at the schedule's peak
    weight_decay: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    clip: float = 1.0  # the largest gradient norm
    schedule: Literal["constant", "cosine", "one_cycle"] = "cosine"
    seed: int = 0
    validations: int = 10  # times that the held-out people are scored
    keep_best: bool = False  # end on the weights with the lowest validation loss
    device: str | None = None  # CUDA, else MPS, else the CPU
    compile: bool = False  # on CUDA: torch.compile and a CUDA graph, for losses of fixed shape
    checkpoint: str | Path | None = None  # a folder; the same call resumes from it
    checkpoint_seconds: float = 20.0
    callback: Callable[[pd.DataFrame], None] | None = None  # given the history, about once a second
    progress: bool = True
    provenance: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # set by `track_fit`

    def __post_init__(self) -> None:
        require_choice("optimizer", self.optimizer, ("adamw", "soap"))
        require_choice("schedule", self.schedule, ("constant", "cosine", "one_cycle"))
        for name, minimum in (("steps", 1), ("batch_size", 1), ("seed", 0), ("validations", 0)):
            require_whole(name, getattr(self, name), minimum)
        for name in ("minutes", "learning_rate", "clip"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, Real) and float(value) > 0):
                raise InputError(f"{name} must be a number above zero, not {value!r}.")
        for name in ("weight_decay", "checkpoint_seconds"):
            if not (isinstance(value := getattr(self, name), Real) and float(value) >= 0):
                raise InputError(f"{name} must be a number, zero or more, not {value!r}.")
        for name in ("keep_best", "compile", "progress"):
            require_choice(f"value of {name}", getattr(self, name), (True, False))
        if not (self.callback is None or callable(self.callback)):
            raise InputError(f"callback must be a function that takes the history, not {self.callback!r}.")

    def _get_settings(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "provenance"}

    def update(self, **changes: Any) -> Self:
        for name in changes:
            require_choice("training setting", name, self._get_settings())
        return replace(self, **changes)

    def share(self, part: float) -> Self:
        """The settings for a stage that gets this part of the budget."""
        return replace(self, steps=max(1, round(self.steps * part)), minutes=self.minutes and self.minutes * part)

    def done(self, step: int, seconds: float) -> float:
        """The share of the budget that is spent."""
        return step / self.steps if self.minutes is None else seconds / (60 * self.minutes)

    def rate_at(self, done: float) -> float:
        def glide(start: float, end: float, along: float) -> float:
            return end + (start - end) * (1 + math.cos(math.pi * along)) / 2

        if self.schedule == "constant":
            return self.learning_rate
        peak = 0.3 if self.schedule == "one_cycle" else 0.03
        scale = glide(1e-2, 1, done / peak) if done < peak else glide(1, 1e-5, (done - peak) / (1 - peak))
        return self.learning_rate * scale

    def recipe(self) -> dict[str, Any]:
        """The settings that shape the weights, with the record of the model that they are applied to."""
        incidental = ("device", "compile", "checkpoint", "checkpoint_seconds", "callback", "progress")
        return {name: value for name, value in self._get_settings().items() if name not in incidental} | self.provenance
