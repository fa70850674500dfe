"""What SP-EyeGAN and its VAE baseline share: pools of fixations and saccades, and their assembly into a recording."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..errors import InputError
from ..gaze.events.idt import idt
from ..gaze.track import Spans, Track
from ..training import Training, train
from ..training.cuda import use_deterministic_convolutions
from .conditions import Condition
from .generator import Generator
from .signals import CLEAN, KNOT_SPACING, RATE, Reference
from .windows import Windows

# The settings of Prasse et al. (2023). Velocities are in degrees a millisecond, so they are also steps.
SAMPLES = {"fixation": 100, "saccade": 30}
DISPERSION, DISPERSION_WINDOW, WIDEST_FIXATION, FASTEST = 0.6, 0.03, 2.7, 0.5
DURATIONS = {"fixation": (250, 225), "saccade": (20, 10)}  # mean and deviation, in milliseconds
CANDIDATES = 1000  # saccades from which the one nearest to each wanted amplitude is taken
MOST_WINDOWS = 4000  # that events are cut from: about 70,000 fixations, whatever the size of the corpus


class EventGenerator(Generator):
    """Joins fixations and saccades that `networks[kind].draw(count, noise)` gives. It knows no identity or task.

    `sample` aims each saccade at the next fixation of the 20 Hz reference, so that it can be scored beside the other
    generators. `sample(gaze, guided=False)` ignores the reference, and draws durations as the paper does.
    """

    anchored = False
    networks: Any

    def _fit(self, windows: Windows, held_out: Windows, settings: Training) -> dict[str, pd.DataFrame]:
        pools, spare = cut_events(windows, settings.seed), cut_events(held_out, settings.seed)
        histories = {}
        for kind, pool in pools.items():
            if len(pool) < 2:
                raise InputError(f"The corpus has no {kind}s of {SAMPLES[kind]} ms or more. Add recordings.")
            network = self.networks[kind]
            draw = _drawer(pool, settings.batch_size)
            validation = [{"events": spare[kind][:1024]}] if len(spare[kind]) else []
            stage = f"{type(self).__name__} {kind}s"
            histories[stage] = train(
                network,
                network.loss,
                draw,
                settings.share(0.5),
                validation=validation,
                stage=stage,
                data_id=windows.id,
                static_shapes=True,
            )
        return histories

    @use_deterministic_convolutions()
    def _generate(  # type: ignore[override]
        self, reference: Reference, condition: Condition, noise: torch.Generator, *, guided: bool = True
    ) -> Tensor:
        path = reference.slope[0].cpu().numpy().cumsum(-1, dtype=float).T
        generator = np.random.default_rng(noise.initial_seed())
        fixations = self.networks["fixation"].draw(len(path) // SAMPLES["fixation"] + 1, noise)
        steps = fixations.mT.reshape(-1, 2)[: len(path)].cpu().numpy().astype(float)
        saccades = self.networks["saccade"].draw(CANDIDATES, noise).mT.cpu().numpy().astype(float)
        if guided:
            _aim(steps, saccades, path)
        else:
            _wander(steps, saccades, generator)
        return torch.as_tensor(steps.T[None], dtype=torch.float32, device=self.device)


def latent(network: nn.Module, count: int, size: int, noise: torch.Generator | None) -> Tensor:
    """Gaussian input on the network's device: from a CPU generator when sampling, else from the loop's seed."""
    device = next(network.parameters()).device
    return torch.randn(count, size, generator=noise, device=device if noise is None else noise.device).to(device)


def _drawer(pool: np.ndarray, size: int) -> Callable[[np.random.Generator], dict[str, np.ndarray]]:
    return lambda generator: {"events": pool[generator.integers(len(pool), size=size)]}


def _track(position: np.ndarray, clean: np.ndarray) -> Track:
    position = np.ascontiguousarray(position)
    return Track(np.arange(len(clean)) / RATE, position, RATE, clean, np.zeros(len(clean) - 1, bool))


def cut_events(windows: Windows, seed: int) -> dict[str, np.ndarray]:
    """The velocities (event, axis, sample) at the start of each fixation and saccade that is long enough."""
    pools = {kind: [np.empty((0, 2, size), np.float32)] for kind, size in SAMPLES.items()}
    for row in np.random.default_rng(seed).permutation(len(windows))[:MOST_WINDOWS]:
        batch = windows.read(np.array([row]))
        track = _track(batch["steps"][0].cumsum(-1, dtype=float).T, batch["status"][0] == CLEAN)
        found = idt(track, threshold=DISPERSION, min_fixation=DISPERSION_WINDOW, max_saccade=0.2)
        joined = _joined(found["fixation"])
        fixations = Spans(joined)
        narrow = fixations.range(fixations.pick(track.position)).sum(axis=1) < WIDEST_FIXATION
        found["fixation"] = joined[narrow]
        for kind, size in SAMPLES.items():
            start, stop = found[kind].T
            events = track.velocity[start[stop - start >= size, None] + np.arange(size)].swapaxes(1, 2) / RATE
            pools[kind].append(events[(np.abs(events) <= FASTEST).all(axis=(1, 2))].astype(np.float32))
    return {kind: np.concatenate(parts) for kind, parts in pools.items()}


def _joined(spans: np.ndarray) -> np.ndarray:
    """Spans that touch, as one."""
    apart = spans[1:, 0] > spans[:-1, 1]
    return np.column_stack([spans[np.r_[True, apart], 0], spans[np.r_[apart, True], 1]]) if len(spans) else spans


def _wander(steps: np.ndarray, saccades: np.ndarray, generator: np.random.Generator) -> None:
    def duration(kind: str) -> int:
        while (length := round(generator.normal(*DURATIONS[kind]))) <= 0:
            pass
        return length

    row = duration("fixation")
    while row < len(steps):
        length = min(duration("saccade"), len(steps) - row)
        pieces = saccades[generator.integers(len(saccades), size=length // SAMPLES["saccade"] + 1)]
        steps[row : row + length] = pieces.reshape(-1, 2)[:length]
        row += length + duration("fixation")


def _aim(steps: np.ndarray, saccades: np.ndarray, path: np.ndarray) -> None:
    """Before each fixation of `path`, put the saccade of the nearest amplitude, turned towards that fixation."""
    fixations = _joined(
        idt(_track(path, np.ones(len(path), bool)), threshold=DISPERSION, min_fixation=0.05)["fixation"]
    )
    # A saccade cut short, as the paper's assembly cuts them, reaches targets nearer than any whole one does.
    reach = saccades.cumsum(axis=1) @ np.array([1, 1j])
    eye, done = np.zeros(2), 0
    for left, (arrival, stop) in zip(np.r_[0, fixations[:, 1]], fixations, strict=False):
        # The reference spreads a saccade over a ramp. The middle is the best guess at when it happened.
        start = min(arrival, max((left + arrival + SAMPLES["saccade"]) // 2, arrival - KNOT_SPACING))
        begin = max(done, start - SAMPLES["saccade"])
        if start - begin < 10:
            continue
        eye = eye + steps[done:begin].sum(axis=0)
        wanted = complex(*(path[arrival:stop].mean(axis=0) - eye))
        misses = np.abs(np.abs(reach[:, : start - begin]) - abs(wanted))
        whole = misses[:, -1].min() < 0.1
        pick, last = (misses[:, -1].argmin(), start - begin - 1) if whole else divmod(misses.argmin(), start - begin)
        turned = (
            saccades[pick, : last + 1] @ np.array([1, 1j]) * np.exp(1j * np.angle(wanted * reach[pick, last].conj()))
        )
        steps[begin : begin + last + 1] = np.column_stack([turned.real, turned.imag])
        done = begin
