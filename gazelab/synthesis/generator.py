"""What every gaze generator shares: `fit`, `sample`, and the way conditions are chosen."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from inspect import signature
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from .. import clock
from ..corpus import Corpus
from ..errors import InputError, require_choice, require_whole, suggest_name
from ..gaze.core import Gaze
from ..model import Model
from ..recording import marks
from ..training import Training
from ..training.fitting import reject_validation_settings, resolve_settings, track_fit, warn_unknown_subjects
from ..weights import compute_checksum
from .conditions import RATINGS, Condition, State, named_ratings, ratings_of, resolve_task, task_slot
from .ekyt import EKYT
from .identity import (
    Identity,
    Recordings,
    convert_identity_vector,
    is_recorded,
    list_recordings,
    validate_identity_source,
)
from .signals import CLEAN, RATE, WINDOW, Reference
from .track import Track
from .windows import Windows, open_windows

# Other attributes may name the source person, so a recording with another identity keeps only these.
KEPT_ATTRS = ("start", "task", "simulated")
CONDITION_ATTRS = ("identity", "task_used")  # of an earlier synthesis, which don't describe this one
SAMPLE_KEYWORDS = ("identity", "task", "state", "seed", "anchor", "eyelids")
LEAST_DETAIL, SHORTEST_STRETCH = 250, 60  # clean samples that an identity needs, in stretches at least this long


class Generator(Model):
    """A subclass gives `_fit` and `_generate`, and `_enrol` if it takes an identity."""

    conditions: ClassVar[frozenset[str]] = frozenset()  # of "identity", "new identity", "task" and "state"
    anchored: ClassVar[bool] = True  # whether `sample` anchors unless told otherwise
    defaults = Training()
    window = WINDOW  # samples in a training window
    identity_size = 0
    enrolment_modules: ClassVar[tuple[str, ...]] = ("ekyt",)  # the submodules that `_enrol` depends on

    @property
    def encoder(self) -> EKYT | None:
        """The identity encoder, where the model has one."""
        encoder = cast(EKYT | None, self._modules.get("ekyt"))
        if encoder is not None and self.facts and not encoder.facts:  # it was trained or loaded as part of this model
            encoder.facts = {"part of": type(self).__name__}
        return encoder

    @property
    def supports(self) -> frozenset[str]:
        """The conditions that this model, as trained, responds to."""
        return self.conditions - (set() if self.facts.get("rated") else {"state"})

    @property
    def tasks(self) -> list[str]:
        """The tasks seen in training. Any other gets the learned "any task"."""
        return self.facts.get("tasks", [])

    def _adopt(self, encoder: EKYT | dict[str, Any] | None, **blank: Any) -> None:
        """Take a copy of a supplied encoder, or make one to train. A dictionary is a saved encoder's configuration."""
        if isinstance(encoder, EKYT) and not encoder.facts:
            raise InputError("This EKYT is not trained. Call its .fit(corpus), or use EKYT.from_published(folder).")
        if not isinstance(encoder, EKYT | dict | None):
            raise InputError(f"encoder={encoder!r} is not an EKYT. For a folder, pass EKYT.from_published(folder).")
        self.config["encoder"] = encoder.config if isinstance(encoder, EKYT) else encoder
        self.ekyt = deepcopy(encoder).cpu() if isinstance(encoder, EKYT) else EKYT(**encoder or blank)

    @property
    def _encoder_is_blank(self) -> bool:
        return self.config["encoder"] is None and not self.facts

    def describe_initial_state(self) -> dict[str, Any]:
        encoder = None if self.encoder is None or self._encoder_is_blank else self.encoder.state_dict()
        return super().describe_initial_state() | {"encoder weights": encoder and compute_checksum(encoder)}

    def _describe_enrolment(self) -> dict[str, str]:
        """What an identity vector depends on. Fitting a fitted model again changes none of it."""
        state = self.state_dict()
        weights = {name: tensor for name, tensor in state.items() if name.split(".")[0] in self.enrolment_modules}
        return {"generator": type(self).__name__, "encoder_checksum": compute_checksum(weights)}

    def _fit(self, windows: Windows, held_out: Windows, settings: Training) -> dict[str, pd.DataFrame]:
        """Train, and return each stage's history. `held_out` may be empty."""
        raise NotImplementedError

    def _generate(self, reference: Reference, condition: Condition, noise: torch.Generator, **options: Any) -> Tensor:
        """Steps shaped like `reference.slope`. `noise` is a CPU generator."""
        raise NotImplementedError

    def _enrol(self, steps: Tensor, clean: Tensor) -> Tensor:
        """The identity vector of one whole recording."""
        raise NotImplementedError

    def _invent(self, noise: torch.Generator | None) -> Tensor:
        """A random identity vector, or the typical one when there is no generator."""
        raise InputError(f"{type(self).__name__} needs a 1000 Hz recording of a person: pass it as identity=.")

    def fit(self, corpus: Corpus[Gaze], *, validation: float = 0.1, **settings: Any) -> Self:
        """Train on a corpus. A fitted model continues from its weights.

        Parameters
        ----------
        corpus : Corpus
            Ratings are its index columns difficulty, mental_tiredness and eye_tiredness; add them with `corpus.join`.
        validation : float, default 0.1
            Fraction of the people to hold out for the validation loss, as long as three remain to train on.
        **settings
            Fields of `gazelab.training.Training`, which replace those of `defaults`.

        Returns
        -------
        Generator
            This model, fitted.
        """
        chosen = resolve_settings(self.defaults, settings)
        if not (isinstance(validation, Real) and 0 <= float(validation) < 1):
            raise InputError(f"validation={validation} is not a share of the people. Give a number such as 0.1, or 0.")
        with track_fit(self, chosen) as chosen, open_windows(corpus, self.window) as everyone:
            recordings, people = everyone.recordings, everyone.subjects
            warn_unknown_subjects(people, "one person may be learned as several, and validated on")
            count = min(int(np.ceil(validation * len(people))), max(len(people) - 3, 0))
            if not count:
                reject_validation_settings(settings, "Pass validation= above 0, and a corpus of four people or more.")
            held_out = [people[row] for row in np.random.default_rng(chosen.seed).permutation(len(people))[:count]]
            seen = recordings[~recordings["subject"].isin(held_out)]
            tasks = everyone.number_tasks(self.tasks, seen["subject"])
            windows = everyone.without(held_out)
            self.record(
                self._fit(windows, everyone.of(held_out), chosen),
                subjects=list(dict.fromkeys([*self.facts.get("subjects", []), *windows.subjects])),
                validation_subjects=held_out,
                tasks=tasks,
                rated=bool(self.facts.get("rated") or seen[list(RATINGS)].notna().any(axis=None)),
                rate=float(seen["rate"].median()),
                simulated=bool(self.facts.get("simulated") or "simulated" in corpus.mark),
            )
        return self.eval()

    def enrol(self, gaze: Recordings) -> xr.DataArray:
        """Compute a person's identity vector, to pass as `identity=` many times. It is biometric data.

        Parameters
        ----------
        gaze : Gaze, list of Gaze or Corpus
            Recordings of one person. Several give their mean, which depends less on one session's tracker noise.

        Returns
        -------
        xarray.DataArray
            `identity_size` values. Its attributes, which `gazelab.save` keeps, identify this model's encoder, and a
            model with another encoder refuses it.
        """
        self._require("identity")
        recordings = list_recordings(gaze)
        attrs = marks(", ".join(recording.mark for recording in recordings)) | self._describe_enrolment()
        return xr.DataArray(self._enrol_mean(recordings), dims="feature", name="identity", attrs=attrs)

    @torch.no_grad()
    def _enrol_mean(self, recordings: list[Gaze]) -> np.ndarray:
        self.eval()
        vector = np.mean([self._enrol_one(gaze) for gaze in recordings], axis=0)
        self.validate_output(f"the identity vector of {recordings[0].name!r}", vector)
        return vector

    def _enrol_one(self, gaze: Gaze) -> np.ndarray:
        track = Track.of(gaze)
        steps, status = track.tensors(self.device)
        if not self._shows_identity(gaze, track):
            raise InputError(
                f"{gaze.name} has too little detail to take an identity from. "
                f"Give a quarter of a second of unbroken gaze, recorded at {self.facts['rate'] / 2:.0f} Hz or more."
            )
        return self._enrol(steps, status == CLEAN).float().cpu().numpy()

    def sample(
        self,
        gaze: Gaze,
        *,
        identity: Identity | None = None,
        task: str | None = None,
        state: State | None = None,
        seed: int = 0,
        anchor: bool | None = None,
        eyelids: bool = False,
        **options: Any,
    ) -> Gaze:
        """Generate gaze that follows the 20 Hz reference of `gaze`, on its clock and with its gaps.

        Parameters
        ----------
        gaze : Gaze
            One eye's recording. Identity, task and state default to its own.
        identity : Gaze, list of Gaze, Corpus, array or {"new", "typical"}, optional
            Recordings of one person, or a vector from this model's `enrol`. "new" is drawn by the seed.
        task : str, optional
            One of `tasks`, or a common name such as "reading". Any other gets the learned "any task".
        state : mapping or sequence of float, optional
            Ratings from 1 to 7.
        seed : int, default 0
        anchor : bool, optional
            False integrates velocity plainly, as the paper does, and may drift.
        eyelids : bool, default False
            Around a blink, trackers report the eyelid's movement as gaze. True copies those samples from `gaze`.
        **options
            The model's own, such as `refine` or `sampler`.

        Returns
        -------
        Gaze
            Marked as synthetic. Its attribute `task_used` is the task that the model was conditioned on, or "any".

        Raises
        ------
        FloatingPointError
            If the model computes NaN or infinity.
        """
        self._validate_sample_keywords(options)
        track = Track.of(gaze)
        path, attrs = self._synthesise(gaze, track, None, identity, task, state, seed, anchor, **options)
        if eyelids:
            path = np.where(track.status == CLEAN, path, track.position)
        return track.to_gaze(gaze, path, attrs)

    def upsample(
        self,
        gaze: Gaze,
        *,
        identity: Identity | None = None,
        task: str | None = None,
        state: State | None = None,
        seed: int = 0,
    ) -> Gaze:
        """A 1000 Hz recording that passes through every clean sample of a slower one. The detail is invented."""
        track = Track.of(gaze)
        if gaze.rate > 0.9 * RATE:
            raise InputError(f"{gaze.name} is at {gaze.rate:.0f} Hz already. Use sample for a synthetic version.")
        knots = torch.as_tensor(np.isin(np.arange(len(track.status)), track.places), device=self.device)
        return track.to_fine_gaze(gaze, *self._synthesise(gaze, track, knots, identity, task, state, seed, True))

    def sample_corpus(
        self,
        corpus: Corpus[Gaze],
        folder: str | Path,
        *,
        seed: int = 0,
        key_file: str | Path | None = None,
        workers: int | None = None,
        client: Any = None,
        **conditions: Any,
    ) -> Corpus[Gaze]:
        """Write `sample` of each recording to a directory, one file at a time.

        A rerun keeps finished files. A directory that another model, seed or condition began is refused.

        Parameters
        ----------
        corpus : Corpus
        folder : str or Path
            The output directory.
        seed : int, default 0
            Each recording's own seed follows from it.
        key_file : str or Path, optional
            With ``identity="new"``: a table (.csv, .tsv or .parquet) outside `folder`, to which the source of each
            pseudonym is written. Without it, no key is written.
        workers, client : optional
            As for `Corpus.map`.
        **conditions
            The keywords of `sample`. ``identity="new"`` gives each source person one new identity and one pseudonym.

        Returns
        -------
        Corpus
            The synthetic recordings. Those from one source person have one subject.
        """
        from .streaming import sample_corpus

        self._validate_sample_keywords(conditions, "key_file", "workers", "client")
        directory, seed = Path(folder).expanduser(), require_whole("seed", seed, 0)
        return sample_corpus(self, corpus, directory, seed, conditions, key_file, workers=workers, client=client)

    def _validate_sample_keywords(self, keywords: Mapping[str, Any], *more_names: str) -> None:
        options = [
            each.name for each in signature(self._generate).parameters.values() if each.kind is each.KEYWORD_ONLY
        ]
        valid_names = [*SAMPLE_KEYWORDS, *options, *more_names]
        if unknown := [name for name in keywords if name not in valid_names]:
            raise InputError(
                f"{type(self).__name__}.sample has no option {unknown[0]!r}. It takes {', '.join(valid_names)}."
                f"{suggest_name(unknown[0], valid_names)}"
            )

    def _validate_conditions(self, conditions: Mapping[str, Any]) -> None:
        self._require(*(name for name in ("identity", "task", "state") if conditions.get(name) is not None))

    @torch.no_grad()
    def _synthesise(
        self,
        gaze: Gaze,
        track: Track,
        knots: Tensor | None,
        identity: Identity | None,
        task: str | None,
        state: State | None,
        seed: int,
        anchor: bool | None,
        **options: Any,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._validate_conditions({"identity": identity, "task": task, "state": state})
        seed = require_whole("seed", seed, 0)
        if any(part.training for part in self.children()):  # eval() takes a millisecond on the paper's network
            self.eval()
        steps, status = track.tensors(self.device)
        reference = Reference.of(steps, status == CLEAN, knots)
        noise = torch.Generator().manual_seed(seed)
        task_used = resolve_task(gaze.attrs.get("task") if task is None else task, self.tasks, warn=task is not None)
        ratings = ratings_of({**gaze.attrs, **named_ratings({} if state is None else state)}, gaze.name)
        ratings = ratings if "state" in self.supports else [np.nan] * len(RATINGS)
        identity_used = "typical" if identity is None and not self._shows_identity(gaze, track) else identity
        vector = self._identity(identity_used, steps, reference.clean, seed)
        slot, rated = torch.tensor([task_slot(task_used, self.tasks)]), torch.tensor([ratings])
        condition = Condition(*(part.to(self.device) for part in (vector[None], slot, rated)))
        generated = self._generate(reference, condition, noise, **options).float()
        generated = reference.anchor(generated) if (self.anchored if anchor is None else anchor) else generated
        path = track.integrate(generated)
        self.validate_output(f"gaze {gaze.name!r}", path)

        attrs = _inherit_attrs(gaze, identity) | {"synthetic": True, "generator": type(self).__name__, "seed": seed}
        attrs |= {"identity": _describe_identity(identity_used)} if "identity" in self.supports else {}
        attrs |= {"simulated": True} if self.facts.get("simulated") else {}
        attrs |= {"task_used": task_used} if "task" in self.supports else {}
        attrs |= {"task": task_used} if task is not None else {}
        attrs |= {name: value for name, value in zip(RATINGS, ratings, strict=True) if np.isfinite(value)}
        return path, attrs

    def _identity(self, identity: Identity | None, steps: Tensor, clean: Tensor, seed: int) -> Tensor:
        if "identity" not in self.supports:
            return torch.zeros(0)
        if identity is None:
            return self._enrol(steps, clean)
        return torch.from_numpy(self._resolve_identity(identity, seed))

    def _resolve_identity(self, identity: Identity, seed: int) -> np.ndarray:
        """The bare vector for any value of `identity=`."""
        if isinstance(identity, str):
            require_choice("identity", identity, ("new", "typical"))
            # Its own stream, so that the same seed gives the same noise whoever the person is.
            noise = torch.Generator().manual_seed(seed ^ 0x5EED) if identity == "new" else None
            return self._invent(noise).numpy(force=True)
        if is_recorded(identity):
            return self._enrol_mean(list_recordings(cast(Recordings, identity)))
        if isinstance(identity, xr.DataArray) and "encoder_checksum" in identity.attrs:
            validate_identity_source(identity, self._describe_enrolment())
        return convert_identity_vector(identity, self.identity_size)

    def _shows_identity(self, gaze: Gaze, track: Track) -> bool:
        if "identity" not in self.supports:
            return True
        stretches = np.diff(clock.runs(track.status == CLEAN))
        enough = stretches[stretches >= SHORTEST_STRETCH].sum() >= LEAST_DETAIL
        return enough and gaze.rate > 0.45 * self.facts["rate"] and not gaze.attrs.get("scripted")

    def _require(self, *conditions: str) -> None:
        name = type(self).__name__
        if not self.facts:
            raise InputError(f"This {name} is not trained. Call .fit(corpus), or use gazelab.Synthesizer.pretrained().")
        for condition in set(conditions) - self.supports:
            if condition in self.conditions:
                raise InputError(
                    f"This {name} saw no ratings in training. Fit it on corpus.join(ratings), or drop state=."
                )
            raise InputError(f"{name} takes no {condition}. Drop {condition}=, or use gazelab.Synthesizer.")


def _describe_identity(identity: Identity | None) -> str:
    if isinstance(identity, Gaze):
        return identity.name
    return "own" if identity is None else identity if isinstance(identity, str) else "given"


def _inherit_attrs(gaze: Gaze, identity: Identity | None) -> dict[str, Any]:
    """The attributes that the output takes from `gaze`, with a new name if the caller chose another identity."""
    if identity is None:
        return {name: value for name, value in gaze.attrs.items() if name not in CONDITION_ATTRS}
    output_name = f"as {identity.name}" if isinstance(identity, Gaze) else f"{_describe_identity(identity)} person"
    return {name: value for name, value in gaze.attrs.items() if name in KEPT_ATTRS} | {"name": output_name}
