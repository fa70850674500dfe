"""A whole corpus of synthetic recordings, written to disk one at a time."""

from __future__ import annotations

import hashlib
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from .. import storage
from ..corpus import Corpus
from ..errors import InputError
from ..gaze.core import Gaze
from ..serialization import to_json
from ..subjects import PLACEHOLDER_PREFIX, is_placeholder, match_subjects
from ..weights import compute_checksum
from .conditions import RATINGS, named_ratings, resolve_task
from .directory import RECIPE, claim_directory, get_recording_path
from .identity import is_recorded, list_recordings
from .pseudonyms import Pseudonymizer, validate_key_file, write_key_file

if TYPE_CHECKING:
    from .generator import Generator

PSEUDONYMOUS_ATTRS = ("task", "task_used", "synthetic", "simulated", "generator")


class Output(NamedTuple):
    """How the recording that is made from one source recording is labelled and seeded."""

    name: str
    subject: Any
    seed: int
    identity_seed: int | None = None  # of a new identity


@dataclass(frozen=True)
class RecordingWriter:
    """The job that worker processes get: synthesise one recording and save it, unless an earlier run did."""

    model: Generator
    directory: Path
    conditions: dict[str, Any]
    outputs: dict[str, Output]  # by the source's name

    def __call__(self, gaze: Gaze) -> dict[str, Any]:
        output = self.outputs[gaze.name]
        path = get_recording_path(self.directory, output.name)
        write = self._write_named if output.identity_seed is None else self._write_pseudonymous
        attrs = write(gaze, output, path).attrs
        return {name: value for name, value in attrs.items() if pd.api.types.is_scalar(value)}

    def _write_named(self, gaze: Gaze, output: Output, path: Path) -> Gaze:
        checksum = _compute_source_checksum(gaze)
        if path.exists():
            generated = storage.load(path)
            format_1_checksum = zlib.crc32(gaze.position.tobytes())
            if generated.attrs.get("source_checksum") not in (checksum, format_1_checksum):
                raise InputError(
                    f"{path} was made from another recording named {gaze.name}, or before its samples, task or ratings "
                    "changed. Give a new folder."
                )
            if generated.attrs.get("subject") == output.subject:
                return generated
        else:
            generated = self.model.sample(gaze, seed=output.seed, **self.conditions)
        generated = generated.assign_attrs(name=output.name, subject=output.subject, source_checksum=checksum)
        generated.save(path)
        return generated

    def _write_pseudonymous(self, gaze: Gaze, output: Output, path: Path) -> Gaze:
        if path.exists():  # the recipe covers the sources
            return storage.load(path)
        identity = self.model._resolve_identity("new", output.identity_seed or 0)
        conditions: dict[str, Any] = self.conditions | {"identity": identity}
        data = self.model.sample(gaze, seed=output.seed, **conditions).data
        # The source's own ratings could be looked up in the study's table.
        kept_names = (*PSEUDONYMOUS_ATTRS, *self.conditions.get("state", ()))
        attrs = {name: value for name, value in data.attrs.items() if name in kept_names}
        data.attrs = attrs | {"name": output.name, "subject": output.subject, "start": 0.0, "identity": "new"}
        generated = Gaze(data)
        generated.save(path)
        # Modification times would give the order of the sources.
        timestamp = (self.directory / RECIPE).stat().st_mtime_ns
        os.utime(path, ns=(timestamp, timestamp))
        return generated


def sample_corpus(
    model: Generator,
    corpus: Corpus[Gaze],
    directory: Path,
    seed: int,
    keywords: dict[str, Any],
    key_file: str | Path | None,
    *,
    workers: int | None,
    client: Any,
) -> Corpus[Gaze]:
    if not isinstance(corpus, Corpus):
        raise InputError(f"sample_corpus needs a Corpus, not a {type(corpus).__name__}. See Corpus.from_recordings.")
    conditions = _resolve_conditions(model, keywords)
    identity = keywords.get("identity")
    is_pseudonymous = isinstance(identity, str) and identity == "new"
    key_path = None if key_file is None else validate_key_file(key_file, directory, identity)
    recipe = _describe_run(model, seed, conditions, identity)
    subjects = corpus.index["subject"].to_dict()
    if is_pseudonymous:
        checksums = corpus.map(_compute_source_checksum, "Reading sources", workers=workers, client=client)
        sources = [(name, subjects[name], checksum) for name, checksum in checksums if isinstance(checksum, str)]
        pseudonymizer = Pseudonymizer.from_sources(sources, seed)
        recipe["source recordings"] = pseudonymizer.derive_name("recipe")
        outputs = {str(name): _plan_pseudonymous(pseudonymizer, name, subject) for name, subject in subjects.items()}
    else:
        outputs = {
            str(name): Output(str(name), subject, zlib.crc32(f"{seed} {name}".encode()))
            for name, subject in subjects.items()
        }
    if model.device.type != "cpu" and workers is None and client is None:  # each process would create a GPU context
        workers = 1

    def compute_format_1_digest() -> str:
        # Such a directory names its sources, so pseudonymous recordings never join it.
        given = keywords | ({} if isinstance(identity, str | list | None) else {"identity": conditions["identity"]})
        text = to_json([model.fingerprint, seed, sorted(given.items())])
        return "" if is_pseudonymous else hashlib.sha256(text.encode()).hexdigest()

    with claim_directory(directory, recipe, compute_format_1_digest):
        if key_path:
            write_key_file(_make_key(subjects, outputs), key_path)
        writer = RecordingWriter(model, directory, conditions, outputs)
        results = corpus.map(writer, "Synthesising", workers=workers, client=client)
        index, problems = _collect_results(results, outputs, corpus.problems)
    test_subjects = corpus.test_subjects
    if is_pseudonymous and test_subjects is not None:
        is_test = match_subjects(corpus.index["subject"], test_subjects)
        test_subjects = sorted({outputs[str(name)].subject for name in is_test.index[is_test]})
    index = index.sort_index() if is_pseudonymous else index  # the order of the sources would identify them
    loaders = {name: partial(storage.load, get_recording_path(directory, name)) for name in index.index}
    return Corpus(index, loaders, test_subjects=test_subjects, problems=problems)


def _resolve_conditions(model: Generator, keywords: dict[str, Any]) -> dict[str, Any]:
    """Check the keywords of `sample` before anything is written, and convert each once for all the recordings."""
    model._validate_conditions(keywords)
    conditions = {name: value for name, value in keywords.items() if value is not None}
    if "identity" in conditions:
        vector = model._resolve_identity(conditions["identity"], seed=0)
        conditions["identity"] = conditions["identity"] if isinstance(conditions["identity"], str) else vector
    if "task" in conditions:
        conditions["task"] = resolve_task(conditions["task"], model.tasks, warn=True)
    if "state" in conditions:
        conditions["state"] = named_ratings(conditions["state"])
    return conditions


def _describe_run(model: Generator, seed: int, conditions: dict[str, Any], identity: Any) -> dict[str, Any]:
    recipe = model.describe_config() | {"model weights": compute_checksum(model.state_dict()), "seed": seed}
    return recipe | conditions | {"identity": _compute_identity_digest(identity)}


def _compute_identity_digest(identity: Any) -> str | None:
    """A digest that is no biometric data. Recordings are hashed in place of their vector, which varies by device."""
    if isinstance(identity, str | None):
        return identity
    members = [gaze.position for gaze in list_recordings(identity)] if is_recorded(identity) else [identity]
    return compute_checksum({str(index): np.asarray(member, np.float32) for index, member in enumerate(members)})


def _compute_source_checksum(gaze: Gaze) -> str:
    """A digest of all that `sample` reads from `gaze`."""
    if not isinstance(gaze, Gaze):
        raise InputError(f"Expected a Gaze, not a {type(gaze).__name__}. Read one with gazelab.read_gaze.")
    ratings = pd.to_numeric([gaze.attrs.get(name) for name in RATINGS], errors="coerce").astype(float)
    task = np.frombuffer(f"task {gaze.attrs.get('task')}".encode(), np.uint8)
    return compute_checksum({"time": gaze.time, "position": gaze.position, "ratings": ratings, "task": task})


def _plan_pseudonymous(pseudonymizer: Pseudonymizer, name: str, subject: Any) -> Output:
    pseudonym = pseudonymizer.derive_name(subject)
    return Output(
        name=f"{pseudonym}_{pseudonymizer.derive_name(subject, name)}",
        subject=PLACEHOLDER_PREFIX + pseudonym if is_placeholder(subject) else pseudonym,  # unknown stays unknown
        seed=pseudonymizer.derive_seed(subject, name),
        identity_seed=pseudonymizer.derive_seed(subject),
    )


def _make_key(subjects: dict[str, Any], outputs: dict[str, Output]) -> pd.DataFrame:
    rows = [(*outputs[str(name)][:2], name, subject) for name, subject in subjects.items()]
    return pd.DataFrame(rows, columns=["name", "subject", "source_name", "source_subject"])


def _collect_results(
    results: Iterable[tuple[str, Any]], outputs: dict[str, Output], known_problems: dict[str, str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The index of the recordings that were written, and the cause for each source that failed."""
    rows, problems = {}, dict(known_problems)
    for name, result in results:
        if isinstance(result, InputError):
            problems[name] = str(result)
        else:
            rows[outputs[str(name)].name] = result
    if not rows:
        raise InputError(f"Nothing was synthesised. {next(iter(problems.values()), 'The corpus is empty.')}")
    return pd.DataFrame.from_dict(rows, orient="index").drop(columns=["name", "start"], errors="ignore"), problems
