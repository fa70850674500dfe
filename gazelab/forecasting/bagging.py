"""Fitting the Forecaster, so that every training person also serves as a held-out one."""

from __future__ import annotations

import logging
import zlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..progress import progress
from ..training import Training, train
from . import regions
from .ensemble import ellipse_loss, norm
from .inputs import SHOT_WIDTHS
from .scaling import SCENE_FLOOR, SMALLEST_SPREAD
from .windows import Windows

if TYPE_CHECKING:
    from .forecaster import Forecaster

EXAMPLE_USES = 7  # times that a member sees each augmented window
MOST_EXAMPLES, HELD_OUT_EXAMPLES = 400_000, 12_000
BEST_PATH_SHARE = 0.58  # of the budget
# The share of training windows in which each group of features is hidden.
HIDDEN = {"motion": 0.0, "reverse": 0.0, "head": 0.0, "trail": 0.2, "habits": 0.2, "bounds": 0.2}
HIDDEN_INPUT = 0.5
REVERSED = 0.4  # share of training windows played backwards, and marked so: more walks to learn from
TURN_WEIGHT, SPREAD_WEIGHT, CHOICE_WEIGHT = 1.0, 0.03, 0.005

log = logging.getLogger("gazelab")


class Examples(NamedTuple):
    features: Tensor
    path: Tensor
    turn: Tensor  # quaternions: the present, then the knots
    unseen: Tensor  # (member, window): whether the member leaves that walker out


def fit_forecaster(
    model: Forecaster, windows: Windows, validation: Windows | None, settings: Training
) -> dict[str, Any]:
    model.reset(settings.seed)
    generator, members = np.random.default_rng(settings.seed), model.config["members"]
    unseen, kind = _leave_out(windows, members, generator)
    count = MOST_EXAMPLES if settings.minutes else settings.steps * settings.batch_size // EXAMPLE_USES
    count = int(np.clip(min(count, 4 * len(windows)), 1000, MOST_EXAMPLES))
    drawn = np.linspace(0, len(windows) - 1, count).round().astype(int)
    reverse = generator.random(count) < REVERSED * (count >= len(windows))  # only where real windows run short
    pool = _examples(model, windows[drawn].augmented(generator).backwards(reverse), unseen[:, drawn])
    floors = [SCENE_FLOOR if name in SHOT_WIDTHS else SMALLEST_SPREAD for name in model.widths]
    model.scaler.fit(pool.features[::5].numpy(), np.repeat(floors, list(model.widths.values())))
    pool = pool._replace(features=model.scaler(pool.features))

    hop = max(5, len(windows) // HELD_OUT_EXAMPLES) if len(windows) > 1000 else 1
    held_out = [(windows[::hop], unseen[:, ::hop])]
    if validation is not None:
        held_out.append((validation, np.ones((members, len(validation)), bool)))
    checks = Examples(*_joined([_examples(model, *part) for part in held_out]))
    checks = checks._replace(features=model.scaler(checks.features))

    data_id = f"{zlib.crc32(pool.path.numpy().tobytes()):x}"
    first = _fit_best_path(model, pool, checks, settings.share(BEST_PATH_SHARE), data_id)
    errors = _choose_inputs(model, checks, windows.tracks.inputs)
    second = _fit_alternatives(model, pool, settings.share(1 - BEST_PATH_SHARE), data_id)
    model.to(model.best.line.device)
    model.history = pd.concat([first, second.set_axis(second.index + len(first))])

    path, spread = (part.numpy() for part in _out_of_bag(model, checks))
    truth = np.concatenate([batch.future().position for part, _ in held_out for batch in part.batches()])
    reaches = regions.reach(truth - model.along(path), *model.ellipses(spread))
    model.factors.copy_(torch.as_tensor(regions.calibrate(reaches)))
    return {"inputs_used": min(errors, key=errors.__getitem__), "held_out_error": errors, "calibrated_on": kind}


def _leave_out(windows: Windows, members: int, generator: np.random.Generator) -> tuple[np.ndarray, str]:
    """Deal the people into groups, and have each member leave one group out."""
    people, person = np.unique(windows.person, return_inverse=True)
    groups, kind = min(members, len(people)), "held-out people"
    group = generator.permutation(len(people))[person] % groups
    if groups == 1:
        log.warning(
            "Fitting on one person: the regions are calibrated for that person, and may be too small for others."
        )
        groups, kind = min(members, len(windows)), "held-out parts of one person's walks"
        group = np.arange(len(windows)) * groups // len(windows)
    if groups == 1:
        raise InputError("The sessions hold only one window. A Forecaster needs minutes of walking to learn from.")
    return group == np.arange(members)[:, None] % groups, kind


def _examples(model: Forecaster, windows: Windows, unseen: np.ndarray) -> Examples:
    parts = []
    for batch in progress(list(windows.batches()), "Cutting windows", leave=False):
        future = batch.future(np.append(0, model.knots))
        parts.append((model.features(batch.without_future()), future.position[:, 1:], future.rotation))
    features, path, turn = (torch.as_tensor(np.concatenate(arrays)) for arrays in zip(*parts, strict=True))
    return Examples(features, path, turn, torch.as_tensor(unseen))


def _joined(parts: list[Examples]) -> list[Tensor]:
    return [torch.cat([getattr(part, name) for part in parts], int(name == "unseen")) for name in Examples._fields]


def _hiding(model: Forecaster, generator: np.random.Generator, count: int) -> Tensor:
    """A mask that hides whole groups of features at random, so that no network leans on one of them."""
    chances = [HIDDEN.get(name, HIDDEN_INPUT) for name in model.widths]
    shown = np.repeat(generator.random((count, len(chances))) >= chances, list(model.widths.values()), axis=1)
    return torch.as_tensor(shown.astype(np.float32))


def _take(values: Tensor, rows: Tensor) -> Tensor:
    return values.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def _fit_best_path(
    model: Forecaster, pool: Examples, checks: Examples, settings: Training, data_id: str
) -> pd.DataFrame:
    seen = [(~row).nonzero()[:, 0] for row in pool.unseen]
    model.best.regress(pool.features, pool.path, seen)

    def batch(
        examples: Examples, choices: list[Tensor], generator: np.random.Generator, size: int
    ) -> dict[str, Tensor]:
        rows = torch.stack([own[generator.integers(len(own), size=size)] for own in choices])
        return {name: _take(getattr(examples, name), rows) for name in ("features", "path", "turn")}

    def draw(generator: np.random.Generator) -> dict[str, Tensor]:
        size = max(1, settings.batch_size // 2)  # averaging the members evens out the noise of small batches
        drawn = batch(pool, seen, generator, size)
        drawn["features"] *= _hiding(model, generator, size)
        return drawn

    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        with torch.autocast(batch["path"].device.type, enabled=False):  # bf16 is too coarse for centimetres
            path, turn, spread = model.best(batch["features"])
        error, typical = batch["path"] - path, model.best.typical
        turn = functional.normalize(batch["turn"][:, :, :1] + turn, dim=3)
        half_sine = (1 + 1e-5 - (turn * batch["turn"][:, :, 1:]).sum(3).square()).sqrt()
        relative = torch.cat([spread[..., :1] - typical.log(), spread[..., 1:]], 3)
        return {
            "path": norm(error).mean(),
            "head": TURN_WEIGHT * half_sine.mean(),
            "regions": SPREAD_WEIGHT * ellipse_loss(error.detach() / typical, relative),
        }

    left_out = [row.nonzero()[:, 0] for row in checks.unseen]
    validation = [batch(checks, left_out, np.random.default_rng(0), 1024)]
    return train(
        model.best, loss, draw, settings, validation=validation, stage="best path", data_id=data_id, static_shapes=True
    )


@torch.no_grad()
def _out_of_bag(model: Forecaster, examples: Examples) -> tuple[Tensor, Tensor]:
    """Each window's path and spread, from the members that never saw its walker."""
    paths, spreads, device = [], [], model.best.line.device
    for features, unseen in zip(examples.features.split(1024), examples.unseen.split(1024, 1), strict=True):
        path, _, spread = model.best((features * model.shown.cpu()).to(device).expand(len(unseen), -1, -1))
        share = (unseen / unseen.sum(0))[..., None, None]
        paths.append((path.cpu() * share).sum(0))
        spreads.append((spread.cpu() * share).sum(0))
    return torch.cat(paths), torch.cat(spreads)


def _choose_inputs(model: Forecaster, checks: Examples, present: set[str]) -> dict[str, float]:
    """Keep each input only if it lowers the held-out error. Returns that error for each combination tried."""

    def error(inputs: str) -> float:
        model.use(inputs)
        return norm(_out_of_bag(model, checks)[0] - checks.path).mean().item()

    best, errors = "Y", {"Y": error("Y")}
    for letter in (letter for letter in model.inputs[1:] if letter in present):
        errors[best + letter] = error(best + letter)
        best = min(errors, key=errors.__getitem__)
    model.use(best)
    return errors


def _fit_alternatives(model: Forecaster, pool: Examples, settings: Training, data_id: str) -> pd.DataFrame:
    # Errors on people that a member never saw are as large as those to come; its training errors are too small.
    path = _out_of_bag(model, pool)[0]
    shown, typical = model.shown.cpu(), model.best.typical[-1].item()

    def draw(generator: np.random.Generator) -> dict[str, Tensor]:
        rows = torch.as_tensor(generator.integers(len(path), size=settings.batch_size))
        features = _take(pool.features, rows) * _hiding(model, generator, len(rows)) * shown
        return {"features": features, "best": _take(path, rows), "path": _take(pool.path, rows)}

    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        with torch.autocast(batch["path"].device.type, enabled=False):
            points, logits = model.alternatives(batch["features"], batch["best"], typical)
            nearest, choice = model.alternatives.loss(points, logits, batch["path"] - batch["best"])
        return {"nearest path": nearest, "weights": CHOICE_WEIGHT * choice}

    return train(model.alternatives, loss, draw, settings, stage="alternatives", data_id=data_id, static_shapes=True)
