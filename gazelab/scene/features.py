"""People, segmentation and depth for the forecasters, from a session's video."""

from __future__ import annotations

import base64
import logging
import zlib
from collections.abc import Callable
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from .. import storage
from ..cache import cache_folder
from ..corpus import Corpus
from ..errors import InputError
from ..model import pick_device
from ..progress import progress
from ..session.core import Session
from ..session.shots import GRID, JOINTS, PEOPLE, attach_shots
from . import erase, frames
from .arguments import reject_unused_arguments, require_seconds
from .assembly import assemble
from .hub import DEPTH, DETECTOR, POSE, SEGMENTER, ModelUnavailable, Weights, find_weights
from .journal import Journal, digest
from .people import nearest_first
from .perception import DepthEstimator, Detector, PoseEstimator, Segmenter, batch_size, loaded
from .provenance import compute_session_checksum

log = logging.getLogger("gazelab")

PERSON_SCORE = 0.8
# In the order in which they run: poses are found for the nearest boxes only.
LAYOUTS: dict[str, tuple[Any, type, tuple[int, ...]]] = {
    "boxes": (Detector, np.float32, (-1, 4)),
    "depth": (DepthEstimator, np.uint8, (GRID, GRID)),
    "segmentation": (Segmenter, np.uint8, (GRID, GRID)),
    "poses": (PoseEstimator, np.float32, (-1, len(JOINTS), 2)),
}

Name = str | Path | None


def scene_features(
    source: Session | Corpus[Session],
    every: float = 0.5,
    *,
    detector: Name = DETECTOR,
    pose: Name = POSE,
    segmenter: Name = SEGMENTER,
    depth: Name = DEPTH,
    hide_gaze: bool = True,
    cache: Name = None,
    device: str | None = None,
    workers: int | None = None,
    client: Any = None,
) -> Any:
    """The session, or corpus of sessions, with the features of a frame every `every` seconds.

    Each model is a name or a folder, or None to leave its features out. The gaze dot is painted out first, unless
    `hide_gaze` is False. Each model's results are kept in the folder `cache` as they come, so the same call continues
    after an interruption. A corpus is shared between `workers` processes, or over the cluster of a Dask `client`.
    """
    if not isinstance(source, Session | Corpus):
        raise InputError(f"Can't find features in a {type(source).__name__}. Give a Session or a Corpus of them.")
    if isinstance(source, Session):
        reject_unused_arguments("on a single Session", workers=workers is not None, client=client is not None)
    if not detector:
        reject_unused_arguments("without a detector", pose=pose not in (None, POSE))
    names = {"boxes": detector, "depth": depth, "segmentation": segmenter, "poses": pose if detector else None}
    if not any(names.values()):
        raise InputError("Every model is None. Name a detector, a segmenter or a depth model.")
    require_seconds("every", every)
    models = {part: name for part, name in names.items() if name}
    for argument, name in zip(("detector", "depth", "segmenter", "pose"), names.values(), strict=True):
        try:
            if name:
                find_weights(name)  # fail, or download, once and before any work
        except ModelUnavailable as error:
            raise ModelUnavailable(f"{error} {argument}=None leaves it out.") from None
    folder = cache_folder(cache) / "scene"
    job = partial(_shots, models=models, every=every, hide_gaze=hide_gaze, folder=folder, device=device)
    if isinstance(source, Session):
        return attach_shots(source, job(source))
    if workers is None and client is None and pick_device(device).type != "cpu":
        workers = 1  # one process fills a GPU
    files, problems = {}, {}
    for name, shots in source.map(partial(_or_unavailable, job), "Scene features", workers=workers, client=client):
        if isinstance(shots, ModelUnavailable):
            raise shots
        if isinstance(shots, InputError):
            problems[name] = str(shots)
        else:  # on disk, so that memory does not grow with the corpus
            files[name] = folder / "sessions" / f"{_content_name(shots)}.h5"
            storage.save(shots, files[name])
    if not files:
        raise InputError(f"No session gave scene features. {next(iter(problems.values()), 'The corpus is empty.')}")
    loaders = {name: partial(_with_shots, source._loaders[name], file) for name, file in files.items()}
    return Corpus(
        source.index.loc[list(files)], loaders, test_subjects=source.test_subjects, problems=source.problems | problems
    )


def _or_unavailable(job: Callable[[Session], xr.Dataset], session: Session) -> xr.Dataset | ModelUnavailable:
    """A model that does not load ends the job, where a bad session would only be skipped."""
    try:
        return job(session).assign_attrs(session_checksum=compute_session_checksum(session))
    except ModelUnavailable as error:
        return error


def _content_name(shots: xr.Dataset) -> str:
    return digest(shots.attrs, {name: _pack(values.values) for name, values in shots.data_vars.items()})


def _with_shots(load: Callable[[], Session], file: Path) -> Session:
    session = load()
    shots = storage.load(file)
    if shots.attrs.pop("session_checksum") != compute_session_checksum(session):
        raise InputError(
            f"The scene features in {file} were computed from other samples than the session now has. "
            "Its file has changed: call scene_features again."
        )
    return attach_shots(session, shots)


def _shots(
    session: Session, models: dict[str, str | Path], every: float, hide_gaze: bool, folder: Path, device: str | None
) -> xr.Dataset:
    rows = frames.sampled_rows(session, every).tolist()
    weights = {part: find_weights(name) for part, name in models.items()}
    gazes = {row: frames.gaze_pixel(session, row) if hide_gaze else None for row in rows}
    keys = {row: digest(name, gazes[row]) for row, name in zip(rows, frames.frame_names(session, rows), strict=True)}
    journals = {}
    for part in weights:
        needed = [
            weights[one].version for one in (("boxes", "depth", part) if part == "poses" else (part,)) if one in weights
        ]
        settings_digest = digest(part, needed, hide_gaze and erase.METHOD, PERSON_SCORE)
        journals[part] = Journal(folder / settings_digest / f"{digest(session.name)}.jsonl")
    store = _Store(journals)

    wanted = [row for row in rows if not store.has(keys[row])]
    if wanted:
        for journal in journals.values():
            journal.require_writable()
    work, damage = zip(wanted, frames.pictures(session, wanted), strict=True), None
    with progress(None, session.name, total=len(rows), initial=len(rows) - len(wanted), unit="frame") as bar:
        while batch := list(islice(work, batch_size(device))):
            shown = []
            for row, picture in batch:
                if isinstance(picture, InputError):
                    damage = picture
                    continue
                seed = int(keys[row], 16)
                shown.append((keys[row], erase.erase_gaze(picture, gazes[row], seed=seed) if hide_gaze else picture))
            for _, alike in groupby(shown, lambda pair: pair[1].shape):
                _perceive(dict(alike), store, weights, device)
            bar.update(len(batch))

    done = [row for row in rows if store.has(keys[row])]
    if damage and not done:
        raise damage
    if damage:
        log.warning("%d frames of %s have no features. %s", len(rows) - len(done), session.name, damage)
    results = {part: [store.get(part, keys[row]) for row in done] for part in weights}
    source = ", ".join(one.name for one in weights.values())
    settings = {"model_versions": {part: one.version for part, one in weights.items()}, "hide_gaze": bool(hide_gaze)}
    return assemble(session, session.time[done], source, settings, **results)


def _perceive(pictures: dict[str, np.ndarray], store: _Store, weights: dict[str, Weights], device: str | None) -> None:
    """Run each model on the pictures for which it has no result."""
    for part, journal in store.journals.items():
        if keys := [key for key in pictures if key not in journal.entries]:
            model, shown = loaded(LAYOUTS[part][0], weights[part], device), [pictures[key] for key in keys]
            if part == "boxes":
                results = model(shown, ["person"], PERSON_SCORE)
            elif part == "poses":
                results = model(shown, [store.get("boxes", key)[:PEOPLE] for key in keys])
            else:
                results = model(shown)
            journal.update({key: _pack(one.astype(LAYOUTS[part][1])) for key, one in zip(keys, results, strict=True)})


class _Store:
    """A session's results, with a journal for each model so that changing one keeps the work of the others."""

    def __init__(self, journals: dict[str, Journal]) -> None:
        self.journals = journals

    def has(self, key: str) -> bool:
        return all(key in journal.entries for journal in self.journals.values())

    def get(self, part: str, key: str) -> np.ndarray:
        """One frame's result. Boxes come nearest first."""
        _, dtype, shape = LAYOUTS[part]
        values: np.ndarray = np.frombuffer(
            zlib.decompress(base64.b64decode(self.journals[part].entries[key])), dtype
        ).reshape(shape)
        if part == "boxes":
            return values[nearest_first(values, self.get("depth", key) if "depth" in self.journals else None)]
        return values


def _pack(values: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()
