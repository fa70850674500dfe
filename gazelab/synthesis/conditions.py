"""Identity, task and subjective state, as the networks take them."""

import logging
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import InputError, require_choice, suggest_name
from ..tables import RATINGS, column_name

LOWEST, HIGHEST = 1, 7
TASK_SLOTS = 32  # slot 0 is "any task"
FORGET_SHARE = 0.1  # of training windows lose their task, and as many their state, so that neither is needed
ANY_TASK = "any"
TASK_NAMES = {  # common names of GazeBase's tasks
    "TEX": ("reading", "read", "text", "text_reading"),
    "FXS": ("fixation", "fixations"),
    "RAN": ("random_saccades", "random_saccade", "random_oblique_saccades"),
    "HSS": ("horizontal_saccades", "horizontal_saccade"),
    "VD1": ("video", "video_viewing", "video_1", "video1"),
    "VD2": ("video_2", "video2"),
    "BLG": ("game", "gaming", "balura", "balura_game"),
}
TASK_CODES = {name: code for code, names in TASK_NAMES.items() for name in (code.lower(), *names)}

State = Mapping[str, float] | Sequence[float]

log = logging.getLogger("gazelab")


class Condition(NamedTuple):
    identity: Tensor  # (batch, features); no features where the model takes no identity
    task: Tensor  # (batch,) slots
    state: Tensor  # (batch, 3) ratings, NaN where unknown


def ratings_of(source: Mapping[str, Any], name: str) -> list[float]:
    """The three ratings in a mapping, with NaN for those that it lacks."""
    values = [source.get(rating, np.nan) for rating in RATINGS]
    for rating, value in zip(RATINGS, values, strict=True):
        if not isinstance(value, Real) or float(value) < LOWEST or float(value) > HIGHEST:
            raise InputError(f"{name} has {rating}={value!r}. Ratings are numbers from {LOWEST} to {HIGHEST}.")
    return [float(value) for value in values]


def named_ratings(state: State) -> dict[str, float]:
    if isinstance(state, Mapping):
        return {require_choice("rating", name, RATINGS): value for name, value in state.items()}
    if np.shape(state) != (len(RATINGS),):
        raise InputError(f"state={state!r} is not a set of ratings. Give a dictionary, or three numbers for {RATINGS}.")
    return dict(zip(RATINGS, state, strict=True))


def task_slot(task: Any, tasks: list[str]) -> int:
    """The slot of the task with this name in any letter case, else with the same GazeBase code, else 0."""
    slots = {name.casefold(): slot for slot, name in reversed(list(enumerate(tasks, 1)))}
    code = TASK_CODES.get(column_name(task))
    synonyms = (slot for slot, name in enumerate(tasks, 1) if code and TASK_CODES.get(column_name(name)) == code)
    return slots.get(str(task).casefold()) or next(synonyms, 0)


def resolve_task(task: Any, tasks: list[str], *, warn: bool = False) -> str:
    """Return the one of `tasks` that `task` means, or ANY_TASK. `warn` logs that fallback."""
    if slot := task_slot(task, tasks):
        return tasks[slot - 1]
    if warn and column_name(task) not in (ANY_TASK, "any_task"):
        suggestion = suggest_name(task, [*tasks, *(name for name in TASK_CODES if task_slot(name, tasks))])
        log.warning("task=%r is not among the model's tasks %s, so %r is used.%s", task, tasks, ANY_TASK, suggestion)
    return ANY_TASK


class Context(nn.Module):
    """The paper's learned task embedding and state perceptron."""

    def __init__(self, task_size: int = 128, state_size: int = 32, state_scale: float = 0.25) -> None:
        super().__init__()
        self.tasks = nn.Embedding(TASK_SLOTS, task_size)
        self.state = nn.Sequential(nn.Linear(len(RATINGS), state_size), nn.SiLU(), nn.Linear(state_size, state_size))
        self.state_scale = state_scale

    def forward(self, task: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        rated = ~state.isnan().all(-1, keepdim=True)
        if self.training:
            task = task * (torch.rand(task.shape, device=task.device) > FORGET_SHARE)
            rated = rated & (torch.rand(rated.shape, device=task.device) > FORGET_SHARE)
        scaled = ((state - LOWEST) / (HIGHEST - LOWEST)).nan_to_num(0.5)
        return self.tasks(task), self.state_scale * self.state(scaled) * rated
