"""Eye Know You Too (Lohr and Komogortsev, 2022): an identity embedding of 5 s of gaze velocity."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from ..corpus import Corpus
from ..errors import InputError, require_whole
from ..gaze.core import Gaze
from ..model import Model, pick_device, seeded
from ..training import Training, train
from ..training.cuda import can_run_kernel, validate_kernel
from ..training.fitting import reject_validation_settings, resolve_settings, track_fit, warn_unknown_subjects
from ..weights import validate_finite_weights
from . import losses
from .augment import AUGMENTED_FRACTION, MARGIN, remake
from .ekyt_files import read_published
from .folds import EMBEDDING, FEATURES, DenseFold, Fold, LightFold
from .layers import in_pieces
from .signals import MISSING, WINDOW, velocity, whole_filter
from .track import Track
from .windows import Arrays, Windows, open_windows


class EKYT(Model):
    """An ensemble of `folds` networks, each trained without one part of the people.

    `light=True` swaps the published architecture for a strided one that is about ten times faster.
    """

    defaults = Training(steps=20_000, batch_size=256, learning_rate=1e-2, schedule="one_cycle", clip=np.inf)

    def __init__(self, folds: int = 4, *, light: bool = False, seed: int = 0) -> None:
        super().__init__(folds=require_whole("folds", folds), light=light, seed=seed)
        kind = LightFold if light else DenseFold
        with seeded(seed):
            self.folds: list[Fold] = nn.ModuleList(kind() for _ in range(folds))  # type: ignore[assignment]
        self.eval()

    @classmethod
    def from_published(cls, folder: str | Path, device: str | None = None) -> Self:
        """The authors' weights (CC BY-NC-SA 4.0), from a folder of their checkpoints. No pickle is run.

        The model is put on `device`: by default CUDA, else MPS, else the CPU.
        """
        weights = read_published(folder)
        model = cls(len(weights))
        for fold, (path, tensors) in zip(model.folds, weights.items(), strict=True):
            validate_finite_weights(tensors, path)
            try:
                fold.load_state_dict(dict(fold.named_buffers(recurse=False)) | tensors)
            except RuntimeError:
                raise InputError(f"{path} is not an EKYT checkpoint: its layers differ. Remove it.") from None
        model.facts = {"published": True}
        return model.to(pick_device(device))

    def features(self, speed: Tensor, known: Tensor, weight: Tensor | None = None, *, dealt: bool = False) -> Tensor:
        """(batch, fold, 258) means over time, from velocities in degrees a second, optionally weighted.

        `dealt=True` gives each window to one fold in turn, at the cost of one fold. The result is (batch, 1, 258).
        """
        weight = torch.ones_like(speed[:, 0]) if weight is None else weight
        weight = weight / weight.sum(-1, keepdim=True).clamp(min=1)
        if self._can_use_kernels(speed):
            from .ekyt_kernels import pool_dense_folds

            scores = torch.stack([fold.z_score(speed, known) for fold in self.folds])
            pooled = pool_dense_folds(self.folds, scores, weight)
            return select_dealt_folds(pooled) if dealt else pooled
        # bf16 would round fixations away. fp16 keeps them, once the gradients are scaled into its range.
        half = speed.is_cuda and not self.training and torch.is_autocast_enabled()
        gain = 1024.0 if half else 1.0
        speed = _scale_gradient(speed, 1 / gain)
        with torch.autocast("cuda", torch.float16, cache_enabled=False) if half else nullcontext():
            pooled = speed.new_empty(len(speed), 1 if dealt else len(self.folds), FEATURES, dtype=torch.float32)
            for number, fold in enumerate(self.folds):
                rows, column = (slice(number, None, len(self.folds)), 0) if dealt else (slice(None), number)
                pooled[rows, column] = fold.pool(fold.z_score(speed[rows], known[rows]), weight[rows])
        return _scale_gradient(pooled, gain)

    def _can_use_kernels(self, speed: Tensor) -> bool:
        """The kernels serve dense folds whose weights and statistics are fixed."""
        is_learning = self.folds[0].training or (torch.is_grad_enabled() and self.folds[0].head.weight.requires_grad)
        return (
            not self.config["light"]
            and not is_learning
            and can_run_kernel(check_fold_kernels, speed.device, speed.requires_grad)
        )

    def project(self, features: Tensor) -> Tensor:
        """(batch, fold, 128) embeddings from `features`."""
        with torch.autocast(features.device.type, enabled=False):
            return torch.stack([fold.head(part) for fold, part in zip(self.folds, features.unbind(1), strict=True)], 1)

    def forward(self, speed: Tensor, known: Tensor) -> Tensor:
        return self.project(self.features(speed, known))

    @torch.no_grad()
    def embed(self, gaze: Gaze) -> np.ndarray:
        """A (fold, 128) array: the mean over the 5 s windows that are at least half valid.

        As in the published protocol, every valid sample counts, the edges of blinks too. Join the folds with
        `.ravel()` as EKYT does, or average them as EyeMakeYou does.
        """
        steps, status = Track.of(gaze).tensors(self.device)
        windows = cut_windows(velocity(steps), whole_filter(status > MISSING))
        embedding = in_pieces(self, *windows).mean(0).cpu().numpy()
        self.validate_output(f"the embedding of {gaze.name!r}", embedding)
        return embedding

    def fit(self, corpus: Corpus[Gaze], **settings: Any) -> Self:
        """Train each fold, validating it on the people it leaves out. `steps` is for one fold."""
        chosen = resolve_settings(self.defaults, settings)
        if len(self.folds) == 1:
            reject_validation_settings(settings, "An EKYT holds people out only with folds=2 or more.")
        with track_fit(self, chosen) as chosen, open_windows(corpus, WINDOW) as windows:
            warn_unknown_subjects(windows.subjects, "one person may be learned as several")
            self.record(self.fit_windows(windows, chosen), subjects=windows.subjects)
        return self

    def fit_windows(self, windows: Windows, settings: Training, *, augment: bool = False) -> dict[str, pd.DataFrame]:
        """Train on windows that are already cut, and return each fold's history.

        `augment` turns most groups of windows into new people, with a random pace, gain and noise spectrum.
        """
        if len(windows.subjects) < 3:
            raise InputError(f"Telling people apart needs three or more, and there are {len(windows.subjects)}.")
        parts = deal_people(windows, len(self.folds)) if len(self.folds) > 1 else [[]]
        self.requires_grad_()
        return {
            f"EKYT fold {number}": _fit_fold(fold, windows.without(part), windows.of(part), settings, number, augment)
            for number, (fold, part) in enumerate(zip(self.folds, parts, strict=True))
        }


def select_dealt_folds(values: Tensor) -> Tensor:
    """From (batch, fold, ...) values, each window's fold in turn, as (batch, 1, ...)."""
    rows = torch.arange(len(values), device=values.device)
    return values[rows, rows % values.shape[1]][:, None]


def check_fold_kernels(device: torch.device, with_backward: bool) -> None:
    """Raise unless the Triton folds agree with the plain ones on a random encoder."""
    from .ekyt_kernels import pool_dense_folds

    folds = EKYT(2).to(device).folds
    scores = torch.randn(2, 2, 2, 150, device=device, requires_grad=True)
    weight = torch.rand(2, 150, device=device)
    expected = torch.stack([fold.pool(part, weight) for fold, part in zip(folds, scores, strict=True)], 1)
    validate_kernel(pool_dense_folds(folds, scores, weight), expected, [scores] if with_backward else [])


def _scale_gradient(tensor: Tensor, gain: float) -> Tensor:
    if tensor.requires_grad and gain != 1:
        tensor = tensor.clone()
        tensor.register_hook(lambda gradient: gradient * gain)
    return tensor


def cut_windows(signal: Tensor, known: Tensor, length: int = WINDOW) -> tuple[Tensor, Tensor]:
    """A batch of one as whole windows that are at least half known, or failing that, as its best window."""
    length = min(length, known.shape[-1])
    total = pad(known[0].cumsum(0), (1, 0))
    held = total[length:] - total[:-length]  # by the window that starts at each sample
    starts = length * (2 * held[::length] >= length).nonzero()[:, 0]
    starts = starts if len(starts) else held.argmax()[None]
    return signal[0].unfold(-1, length, 1).transpose(0, 1)[starts], known[0].unfold(-1, length, 1)[starts]


def deal_people(windows: Windows, count: int) -> list[list[Any]]:
    """Parts that are balanced by head count, then by number of recordings."""
    sizes = windows.recordings["subject"].value_counts()
    parts: list[list[Any]] = [[] for _ in range(count)]
    for subject in sorted(windows.subjects, key=lambda subject: -sizes[subject]):
        min(parts, key=lambda part: (len(part), sizes.loc[part].sum())).append(subject)
    return parts


def _fit_fold(
    fold: Fold, windows: Windows, held_out: Windows, settings: Training, number: int, augment: bool
) -> pd.DataFrame:
    group_count = min(len(windows.subjects), max(2, round(settings.batch_size**0.5)))
    group_size = max(2, settings.batch_size // group_count)

    def inputs(batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        steps = batch["steps"].float()
        is_valid = batch["status"] > MISSING
        if "augmented" in batch:
            steps, is_valid = remake(steps, batch["status"], batch["augmented"], group_size, windows.length)
        return velocity(steps), whole_filter(is_valid)

    def draw(generator: np.random.Generator, source: Windows = windows) -> Arrays:
        if not augment:
            return source.draw_groups(generator, group_count, group_size)
        batch = source.draw_groups(generator, group_count, group_size, margin=int(MARGIN * windows.length))
        is_augmented = np.repeat(generator.random(group_count) < AUGMENTED_FRACTION, group_size)
        new_person = -1 - np.arange(len(is_augmented)) // group_size
        return batch | {"augmented": is_augmented, "person": np.where(is_augmented, new_person, batch["person"])}

    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        embeddings = fold(fold.z_score(*inputs(batch)))
        terms = {"similarity": losses.multi_similarity(embeddings, batch["person"])}
        if fold.training and not augment:  # held-out and augmented people have no class
            terms["classes"] = 0.1 * cross_entropy(classifier(embeddings), batch["person"])
        return terms

    generator = np.random.default_rng(settings.seed)
    sample = windows.read(generator.permutation(len(windows))[:1000])
    speed, known = inputs({name: torch.as_tensor(values) for name, values in sample.items()})
    fold.mean.copy_(speed.mT[known].mean())
    fold.deviation.copy_(speed.mT[known].std().clamp(min=1e-3))
    with seeded(settings.seed):
        classes = int(windows.recordings["person"].max()) + 1
        classifier = nn.Sequential(nn.BatchNorm1d(EMBEDDING), nn.ReLU(), nn.Linear(EMBEDDING, classes))
    validation = [draw(generator, held_out)] if len(held_out.subjects) > 1 else []
    settings = settings.update(seed=settings.seed + number)
    network = nn.ModuleList([fold, classifier])
    return train(
        network,
        loss,
        draw,
        settings,
        validation=validation,
        stage=f"EKYT fold {number}",
        data_id=windows.id,
        static_shapes=True,
    )
