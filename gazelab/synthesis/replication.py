"""The EyeMakeYou paper's experiment from start to end, resumable at every stage."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import xarray as xr

from .. import storage
from ..corpus import Corpus
from ..errors import require_choice
from ..gaze.core import Gaze
from .ekyt import EKYT
from .eyemakeyou import PRESETS, DiffEyeSyn, EyeMakeYou
from .generator import Generator
from .scoring.cases import Cases, validate_seconds
from .scoring.score import score_synthesis, stack_tasks
from .speyegan import SPEyeGAN
from .vae import VAE


def replicate_eyemakeyou(
    corpus: Corpus[Gaze],
    output_directory: str | Path,
    *,
    preset: str = "paper",
    encoder: EKYT | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
) -> tuple[dict[str, Generator], xr.Dataset]:
    """Train the paper's four generators on the training people of a corpus, and score them on its test people.

    As in the paper, one EKYT conditions the diffusion models, trains them and judges all four. After an interruption,
    the same call continues from the last training checkpoint or the last scored task.

    Parameters
    ----------
    corpus : Corpus
        GazeBase, or any corpus that `split` divides. Join ratings to it for the state analysis.
    output_directory : str or Path
        Receives the models, their checkpoints and each task's scores.
    preset : {"paper", "small"}, default "paper"
        The size of the diffusion models and of the encoder.
    encoder : EKYT, optional
        A trained encoder, such as the published one. By default one is trained first.
    steps : int, optional
        Training steps for each model. By default each has its own budget.
    seconds : float, optional
        Gaze to score for each person and task. By default all of it.
    seed : int, default 0
        Seed of the weights, the batches and the samples.

    Returns
    -------
    models : dict of str to Generator
        The trained generators, by class name.
    scores : xarray.Dataset
        As from `score_synthesis`, with one more row for EyeMakeYou's plain integration, ``anchor=False``.
    """
    sizes = PRESETS[require_choice("preset", preset, PRESETS)]
    validate_seconds(seconds)
    directory = Path(output_directory).expanduser()
    train, test = corpus.split()

    def fit_and_save(model: Any, **settings: Any) -> Any:
        name = type(model).__name__
        settings |= {} if steps is None else {"steps": steps}
        model.fit(train, seed=seed, checkpoint=directory / "checkpoints" / name, **settings)
        model.save(directory / f"{name}.safetensors")
        return model

    # The default batches of these three take seconds on a CPU.
    batch_settings = {"batch_size": 16} if preset == "small" else {}
    if encoder is None:
        encoder = fit_and_save(EKYT(**sizes.encoder, seed=seed), **batch_settings)
    fitted = [fit_and_save(kind(preset, encoder=encoder, seed=seed)) for kind in (EyeMakeYou, DiffEyeSyn)]
    fitted += [fit_and_save(kind(seed=seed), **batch_settings) for kind in (SPEyeGAN, VAE)]
    models = {type(model).__name__: model for model in fitted}
    return models, _score_by_task(models, test, directory / "scores", seconds, seed)


def _score_by_task(
    models: dict[str, Generator], test: Corpus[Gaze], directory: Path, seconds: float | None, seed: int
) -> xr.Dataset:
    """Reuse a task's stored scores if they were computed from the same models, recordings and settings."""
    entrants = models | {"EyeMakeYou, unanchored": (models["EyeMakeYou"], {"anchor": False})}
    scores_by_task = {}
    for task, rows in Cases(test, seconds).index.groupby("task"):
        path = directory / f"{quote(str(task), safe='')}.h5"
        inputs = [[model.fingerprint for model in models.values()], rows.to_csv(), seconds, seed]
        scores = storage.load(path) if path.exists() else None
        if scores is None or scores.attrs.get("inputs") != inputs:
            scores = score_synthesis(entrants, test.select(name=rows.index), seconds=seconds, seed=seed)
            storage.save(scores.assign_attrs(inputs=inputs), path)
        scores_by_task[str(task)] = scores.isel(task=0, drop=True)
    parts = list(scores_by_task.values())
    attrs = {name: value for name, value in parts[0].attrs.items() if name != "inputs"}
    attrs["problems"] = {name: problem for part in parts for name, problem in part.attrs["problems"].items()}
    return stack_tasks(scores_by_task).assign_attrs(attrs)
