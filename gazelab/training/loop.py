"""Draw a batch, take a step, validate, checkpoint."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..model import reseed, seeded
from ..progress import progress
from .checkpoint import Run
from .cuda import CudaGraph, log_fallback
from .hardware import Team, mixed_precision, use_device
from .settings import Training
from .soap import Soap

Batch = dict[str, torch.Tensor]
Loss = Callable[[Batch], dict[str, torch.Tensor]]


def train(
    network: torch.nn.Module,
    loss: Loss,
    draw: Callable[[np.random.Generator], Mapping[str, Any]],
    settings: Training,
    *,
    validation: Sequence[Mapping[str, Any]] = (),
    stage: str = "training",
    data_id: str = "",
    static_shapes: bool = False,
) -> pd.DataFrame:
    """Minimise the sum of the terms that `loss` returns, and give the history: a row for each step.

    `draw` makes a batch of arrays from a generator, and `validation` holds batches of other people. All randomness
    follows from the seed and the step's number, so a resumed run ends on the same weights. `stage` names the
    progress bar and the checkpoint, and `data_id` keeps a checkpoint from being resumed on other data.
    `static_shapes` states that `loss` has fixed shapes and never reads a tensor's value, so CUDA can replay it.
    """
    team = Team(settings.device)
    weights = [weight for weight in network.to(team.device).parameters() if weight.requires_grad]
    kind = Soap if settings.optimizer == "soap" else partial(torch.optim.AdamW, fused=True)
    optimizer = kind(weights, betas=settings.betas, weight_decay=settings.weight_decay)
    size = sum(weight.numel() for weight in weights)
    run = Run(network, optimizer, settings.recipe() | {"data": data_id, "model size": size, "processes": team.size})
    path = Path(settings.checkpoint).expanduser() / f"{stage}.safetensors" if settings.checkpoint else None
    if path and path.exists():
        run.resume(path)
    team.wait()

    def on_device(arrays: Mapping[str, Any]) -> Batch:
        return {name: torch.as_tensor(array, device=team.device) for name, array in arrays.items()}

    def prepare(step: int) -> tuple[Mapping[str, Any], int]:
        generator = np.random.default_rng([settings.seed, step, team.rank])
        return draw(generator), int(generator.integers(2**62))

    def gradients(batch: Batch) -> dict[str, torch.Tensor]:
        optimizer.zero_grad()
        with mixed_precision(team.device):
            terms = loss(batch)
        total = torch.stack([term.float() for term in terms.values()]).sum()
        total.backward()
        return {"loss": total.detach()} | {name: term.detach().float() for name, term in terms.items()}

    def history() -> pd.DataFrame:
        table = run.history
        table.attrs = {"stage": stage, "seconds": run.seconds, "device": team.device.type}
        return table

    hidden = not settings.progress or team.rank > 0
    layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    done = settings.done(len(run.rows), run.seconds)
    with (
        torch.enable_grad(),
        use_device(team.device),
        seeded(settings.seed),
        progress(None, stage, total=1.0, initial=min(done, 1.0), bar_format=layout, disable=hidden) as bar,
    ):
        network.train()
        arrays, seed = prepare(len(run.rows))
        backward: Loss = gradients
        if (static_shapes or settings.compile) and team.device.type == "cuda" and done < 1:
            backward = _capture_step(network, gradients, on_device(arrays), settings.compile)
        saved = reported = -math.inf
        started = time.perf_counter() - run.seconds
        while done < 1:
            now = time.perf_counter()
            if path and team.rank == 0 and now - saved >= settings.checkpoint_seconds:
                run.save(path)
                saved = now
            reseed(seed)
            terms = backward(on_device(arrays))
            arrays, seed = prepare(len(run.rows) + 1)  # while a GPU is still busy
            values = torch.stack([*terms.values(), terms["loss"].new_tensor(time.perf_counter() - started)])
            team.average([values, *(weight.grad for weight in weights if weight.grad is not None)])
            norm = torch.nn.utils.clip_grad_norm_(weights, settings.clip)
            *losses, run.seconds = values.tolist()
            row = dict(zip(terms, losses, strict=True))
            _require_finite(row | {"gradient": norm.item()}, stage, len(run.rows) + 1)
            optimizer.param_groups[0]["lr"] = settings.rate_at(done)
            optimizer.step()
            run.rows.append(row)
            earlier, done = done, min(1.0, settings.done(len(run.rows), run.seconds))
            if validation and int(done * settings.validations) > int(earlier * settings.validations):
                team.average([buffer for buffer in network.buffers() if buffer.is_floating_point()])
                _validate(run, loss, [on_device(batch) for batch in validation], settings, team.device)
            bar.set_postfix(step=len(run.rows), loss=f"{row['loss']:.4g}", refresh=False)
            bar.update(done - bar.n)
            if settings.callback and team.rank == 0 and (now - reported > 1 or done == 1):
                settings.callback(history())
                reported = time.perf_counter()
    optimizer.zero_grad()
    team.average([buffer for buffer in network.buffers() if buffer.is_floating_point()])
    if path and team.rank == 0:
        run.save(path)
    if run.best:
        network.load_state_dict(run.best)
    network.eval()
    return history()


def _capture_step(network: torch.nn.Module, compute_gradients: Loss, example: Batch, compile: bool) -> Loss:
    """Return `compute_gradients` as a CUDA graph, or unchanged if it cannot be captured."""
    initial_state = deepcopy(network.state_dict())  # warm-up steps change running statistics
    try:
        return CudaGraph(compute_gradients, example, compile=compile)
    except RuntimeError as error:
        log_fallback("The CUDA graph of a training step", error)
        return compute_gradients
    finally:
        network.load_state_dict(initial_state)


def _require_finite(values: dict[str, float], stage: str, step: int) -> None:
    if bad := [name for name, value in values.items() if not math.isfinite(value)]:
        raise FloatingPointError(
            f"{stage} stopped at step {step}: NaN or infinity in {', '.join(bad)}. The weights are those of the "
            "step before. Lower learning_rate, or check the data for extreme values."
        )


@torch.no_grad()
def _validate(run: Run, loss: Loss, batches: list[Batch], settings: Training, device: torch.device) -> None:
    run.network.eval()
    reseed(settings.seed)  # the same noise each time, so that scores compare
    with mixed_precision(device):
        score = float(np.mean([sum(term.item() for term in loss(batch).values()) for batch in batches]))
    earlier = [row["validation"] for row in run.rows if not math.isnan(row.get("validation", math.nan))]
    if settings.keep_best and score < min(earlier, default=math.inf):
        run.best = deepcopy(run.network.state_dict())
    run.rows[-1]["validation"] = score
    run.network.train()
