"""What every `fit` does around the loop: resolve its settings, and tie its checkpoints to the model."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from torch import Tensor

from ..errors import InputError
from ..model import Model
from ..subjects import is_placeholder
from ..weights import compute_checksum
from .hardware import suppress_spin_waiting
from .settings import Training

log = logging.getLogger("gazelab")


class InterruptedFit(NamedTuple):
    checkpoint: Path
    initial_weights: dict[str, Tensor]
    final_checksum: str  # of the weights when the fit stopped


_interrupted_fits: WeakKeyDictionary[Model, InterruptedFit] = WeakKeyDictionary()


def resolve_settings(defaults: Training, overrides: Mapping[str, Any]) -> Training:
    """Apply the keywords of a `fit` call to `defaults`, and raise for one that another makes ineffective."""
    settings = defaults.update(**overrides)
    if "steps" in overrides and overrides.get("minutes") is not None:
        raise InputError(f"Got both steps={settings.steps} and minutes={settings.minutes}, expected one budget.")
    if "checkpoint_seconds" in overrides and not settings.checkpoint:
        raise InputError("checkpoint_seconds has no effect without a checkpoint directory. Pass checkpoint= too.")
    if overrides.get("keep_best") and not settings.validations:
        raise InputError("keep_best=True has no effect with validations=0. Pass validations=1 or more.")
    return settings


def reject_validation_settings(overrides: Mapping[str, Any], fix: str) -> None:
    """Raise if a `fit` call that has no validation data was given a setting that needs some."""
    for name in ("keep_best", "validations"):
        if overrides.get(name):
            raise InputError(f"{name}={overrides[name]!r} has no effect, since this fit has no validation data. {fix}")


def warn_unknown_subjects(subjects: Collection[Any], consequence: str) -> None:
    """Log a warning if a recording with no stated subject may be of the same person as another of `subjects`."""
    if len(subjects) > 1 and (unknown_count := sum(map(is_placeholder, subjects))):
        log.warning(
            "The subject of %d recordings is unknown, and each counts as another person, so %s. "
            "Set the subjects with pattern= or corpus.join.",
            unknown_count,
            consequence,
        )


@contextmanager
def track_fit(model: Model, settings: Training, **provenance: Any) -> Iterator[Training]:
    """Yield `settings` with a record of `model` as it is before training, for checkpoints to store and compare.

    If the block raises InputError, as for another run's checkpoint, the model gets its weights and facts back. After
    any other exception it keeps the partly trained weights, until a fit with the same checkpoint starts over from the
    initial ones. `provenance` holds more entries for the record.
    """
    checkpoint = Path(settings.checkpoint).expanduser().resolve() if settings.checkpoint else None
    previous_weights, previous_facts, device = deepcopy(model.state_dict()), model.facts, model.device
    initial_weights = previous_weights
    if checkpoint:
        interrupted = _interrupted_fits.get(model)
        current = (checkpoint, compute_checksum(previous_weights))
        if interrupted and (interrupted.checkpoint, interrupted.final_checksum) == current:
            initial_weights = interrupted.initial_weights
            model.load_state_dict(initial_weights)
        settings = replace(settings, provenance=model.describe_initial_state() | provenance)
    try:
        with suppress_spin_waiting():
            yield settings
    except InputError:
        model.to(device).eval().load_state_dict(previous_weights, strict=False)
        model.facts = previous_facts
        raise
    except BaseException:
        if checkpoint:
            _interrupted_fits[model] = InterruptedFit(checkpoint, initial_weights, compute_checksum(model.state_dict()))
        raise
    _interrupted_fits.pop(model, None)
