"""Scores with intervals, from each test person's summed errors."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..bootstrap import bootstrap
from ..errors import InputError, require_whole
from ..progress import progress
from ..training.fitting import warn_unknown_subjects
from .base import ForecastModel
from .baselines import ConstantVelocity
from .inputs import parse_inputs
from .kinematics import best_look_back
from .metrics import errors, is_transition
from .regions import LEVELS
from .tracks import Tracks, Walks
from .windows import STRIDE, Protocol, Windows

TUNED, UNTUNED = "Const_Vel, tuned", "Const_Vel, whole window"

log = logging.getLogger("gazelab")

Models = Mapping[str, ForecastModel] | ForecastModel


class Score(NamedTuple):
    long_name: str
    units: str
    group: str = ""  # for score_table
    dims: tuple[str, ...] = ()
    detail: bool = False


SCORES = {
    "ade": Score("ADE", "m", "paper"),
    "fde": Score("FDE", "m", "paper"),
    "rotation_l1": Score("head L1", "1", "paper"),
    "rotation_degrees": Score("head angle", "°", "paper"),
    "min_ade": Score("minADE", "m", "uncertainty"),
    "min_fde": Score("minFDE", "m", "uncertainty", detail=True),
    "energy": Score("energy score", "m", "uncertainty", detail=True),
    "coverage": Score("90% coverage", "%", "uncertainty"),
    "area": Score("90% area", "m²", "uncertainty", detail=True),
    "transition_ade": Score("transition ADE", "m", "transitions", detail=True),
    "transition_fde": Score("transition FDE", "m", "transitions", detail=True),
    "ground_ade": Score("ground-plane ADE", "m", detail=True),
    "ground_fde": Score("ground-plane FDE", "m", detail=True),
    "path_coverage": Score("whole paths inside the 90% regions", "%", detail=True),
    "error": Score("error", "m", dims=("horizon",)),
    "horizon_coverage": Score("90% coverage", "%", dims=("horizon",)),
    "level_coverage": Score("coverage", "%", dims=("level",)),
}
COMPARED = ("ade", "fde", "rotation_degrees", "transition_ade")


def score_forecasts(
    models: Models,
    test: Walks,
    *,
    validation: Walks | None = None,
    stride: float = STRIDE,
    resamples: int = 1000,
    seed: int = 0,
    allow_seen: bool = False,
) -> xr.Dataset:
    """Score fitted models on the same windows of `test`, with 95% intervals from resampling its people.

    Constant velocity with the head held still is always added. Its look-back is tuned on `validation`, or else is
    the one that the first fitted model's `fit` tuned; with neither, it is the whole window. A test person whom a
    model was fitted on is an error, unless `allow_seen`. `gazelab.score_table` shows the result.
    """
    resamples, seed = require_whole("resamples", resamples, 0), require_whole("seed", seed, 0)
    return summarize(tally(models, test, validation, stride, allow_seen), resamples, seed)


def named(models: Models) -> dict[str, ForecastModel]:
    found = {type(models).__name__: models} if isinstance(models, ForecastModel) else models
    if not (isinstance(found, Mapping) and found and all(isinstance(item, ForecastModel) for item in found.values())):
        raise InputError('Give forecasters by name, as in {"ours": gazelab.Forecaster().fit(train)}.')
    if len(protocols := {model.protocol for model in found.values()}) > 1:
        raise InputError(f"The models differ in {protocols}. Give them all the same observe, horizon and rate.")
    if TUNED in found or UNTUNED in found:
        raise InputError(f"The names {TUNED!r} and {UNTUNED!r} are kept for the baseline. Choose another.")
    return {str(name): model for name, model in found.items()}


def tally(
    models: Models, test: Walks, validation: Walks | None = None, stride: float = STRIDE, allow_seen: bool = False
) -> xr.Dataset:
    """Each model's errors summed over each person's windows, with the counts `windows` and `transitions`."""
    models = named(models)
    for model in models.values():
        model.require_fitted()
    protocol = next(iter(models.values())).protocol
    tracks = Tracks.of(test, parse_inputs(model.inputs for model in models.values()))
    for name, model in models.items():
        _check(name, model, tracks, allow_seen)
    warn_unknown_subjects(tracks.people, "the intervals may be too narrow, and a training person may go unnoticed")
    models |= _baseline(models, protocol, validation, [] if allow_seen else tracks.people)
    windows = Windows.every(tracks, protocol, stride)
    person, turning, people = windows.person, is_transition(windows), len(tracks.people)
    sizes = {"horizon": len(protocol.leads), "level": len(LEVELS)}
    sums = {
        name: np.full((people, len(models), *(sizes[dim] for dim in score.dims)), np.nan)
        for name, score in SCORES.items()
    }
    for rows in progress(np.array_split(np.arange(len(windows)), -(-len(windows) // 512)), "Scoring"):
        batch, owners = windows[rows], np.equal.outer(np.arange(people), person[rows]).astype(float)
        future = batch.future()
        for place, (name, model) in enumerate(models.items()):
            found = errors(model.forecast_blind(batch), future.position, future.rotation)
            found |= {f"transition_{key}": found[key] * turning[rows] for key in ("ade", "fde")}
            for key, values in found.items():
                model.validate_output(f"the score {key} of {name!r}", values)
                sums[key][:, place] = np.nan_to_num(sums[key][:, place]) + owners @ values
    variables: dict[str, tuple] = {key: (("person", "model", *SCORES[key].dims), total) for key, total in sums.items()}
    variables["windows"] = ("person", np.bincount(person, minlength=people))
    variables["transitions"] = ("person", np.bincount(person[turning], minlength=people))
    coords = {
        "person": [str(name) for name in tracks.people],
        "model": list(models),
        "horizon": ("horizon", protocol.leads, {"units": "s"}),
        "level": list(LEVELS),
        "paths": ("model", [model.config.get("paths", 1) for model in models.values()]),
    }
    totals = xr.Dataset(variables, coords, {"simulated": tracks.simulated, "observe": protocol.observe})
    return totals.isel(person=totals["windows"].values > 0)


def _check(name: str, model: ForecastModel, tracks: Tracks, allow_seen: bool) -> None:
    if not allow_seen and (seen := tracks.find_shared_people(model.facts.get("people", []))):
        raise InputError(
            f"{name} was fitted on the test people {seen[:5]}, which would flatter it. Use gazelab.split_walks, "
            "or pass allow_seen=True if that is meant or these are other people with the same names."
        )
    if absent := set(model.facts.get("inputs_used", model.inputs)) - tracks.inputs:
        log.warning("No test session has the input %s, so %s forecasts without it.", "+".join(sorted(absent)), name)


def _baseline(
    models: dict[str, ForecastModel], protocol: Protocol, validation: Walks | None, tested: list[Any]
) -> dict[str, ForecastModel]:
    if validation is None:
        tuned = next((model.facts["look_back"] for model in models.values() if "look_back" in model.facts), None)
    else:
        tracks = Tracks.of(validation)
        if shared := tracks.find_shared_people(tested):
            raise InputError(f"{shared[:5]} are in both validation and test. Split with gazelab.split_walks.")
        tuned = best_look_back(Windows.every(tracks, protocol))
    steps = {"observe": protocol.observe, "horizon": protocol.horizon, "rate": protocol.rate}
    return {TUNED if tuned else UNTUNED: ConstantVelocity(tuned or protocol.observe, turn_head=False, **steps)}


def summarize(totals: xr.Dataset, resamples: int = 1000, seed: int = 0) -> xr.Dataset:
    """Means over windows with their intervals, and paired differences, from what `tally` gives."""

    def mean(sums: xr.DataArray, key: str) -> xr.DataArray:
        counts, values = totals["transitions" if key.startswith("transition") else "windows"].values, sums.values

        def statistic(drawn: np.ndarray) -> np.ndarray:
            return values[drawn].sum(axis=0) / (counts[drawn].sum() or np.nan)

        return bootstrap(statistic, len(counts), dims=tuple(map(str, sums.dims[1:])), resamples=resamples, seed=seed)

    scores = {}
    for key, score in SCORES.items():
        attrs = {"long_name": score.long_name, "units": score.units, "group": score.group, "detail": score.detail}
        scores[key] = mean(totals[key], key).assign_attrs(attrs)
    for key in COMPARED:
        sums = totals[key].drop_vars("paths")
        attrs = {"long_name": f"{SCORES[key].long_name} difference", "units": SCORES[key].units, "group": "differences"}
        scores[f"{key}_difference"] = mean(sums - sums.rename(model="reference"), key).assign_attrs(attrs, detail=True)
    coords = {name: totals[name].variable for name in ("model", "horizon", "level", "paths")}
    counts = {name: int(totals[name].sum()) for name in ("windows", "transitions")}
    attrs = totals.attrs | counts | {"people": totals.sizes["person"], "resamples": resamples}
    return xr.Dataset(scores, coords | {"reference": totals["model"].values}, attrs)
