"""How well reviewers agree with each other and with the model: EgoTraj's table 6 and its audit of failures."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .journal import Journal
from .review import find_review_files, frame_keys, validate_provenance
from .schema import FIELDS


def agreement(sample: pd.DataFrame, folder: str | Path) -> pd.DataFrame:
    """For each field, Cohen's kappa between the reviewers in `folder`, and the model's accuracy against them.

    `agreement` is the plain share of equal labels, on the `double_reviewed` frames. With more than two reviewers,
    both are means over pairs. `accuracy` is on the `settled` frames, where most of the reviewers gave one label.
    A frame that the model failed to annotate counts as wrong.
    """
    verdicts, attrs = _verdicts(sample, folder)
    rows = {}
    for name, field in FIELDS.items():
        labels, reference = verdicts[name], _reference(verdicts[name])
        pairs = [both for pair in combinations(labels, 2) if len(both := labels[list(pair)].dropna().to_numpy())]
        rows[field.title] = {
            "kappa": pd.Series([kappa(*both.T) for both in pairs], dtype=float).mean(),
            "agreement": pd.Series([np.mean(both[:, 0] == both[:, 1]) for both in pairs], dtype=float).mean(),
            "double_reviewed": int((labels.count(axis=1) > 1).sum()),
            "accuracy": (_model_labels(sample, name)[reference.index] == reference).astype(float).mean(),
            "settled": len(reference),
        }
    return _marked(pd.DataFrame.from_dict(rows, orient="index"), "field", attrs)


def kappa(first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's kappa. It is undefined (NaN) if both always give the same one label."""
    chance = sum(np.mean(first == label) * np.mean(second == label) for label in set(first))
    return float((np.mean(first == second) - chance) / (1 - chance)) if chance < 1 else np.nan


def failure_modes(sample: pd.DataFrame, folder: str | Path) -> pd.DataFrame:
    """How often the model makes each kind of error: `frames` of those `settled` for that field, and their `share`."""
    verdicts, attrs = _verdicts(sample, folder)
    right = {name: _reference(verdicts[name]) for name in FIELDS}
    said = {name: _model_labels(sample, name)[right[name].index] for name in FIELDS}
    wrong = {name: (said[name] != right[name]) & (said[name] != "") for name in FIELDS}
    there, seen = (labels["agents"].str.contains("pedestrians").astype(bool) for labels in (right, said))
    obstacle = (said["signals"] == "obstacle") | (right["signals"] == "obstacle")
    modes = {
        "missed pedestrians": wrong["agents"] & there & ~seen,
        "invented pedestrians": wrong["agents"] & seen & ~there,
        "wrong vehicles or cyclists": wrong["agents"] & (seen == there),
        "misread traffic signal": wrong["signals"] & ~obstacle,
        "missed or invented obstacle": wrong["signals"] & obstacle,
        "gaze-target mismatch": wrong["gaze_target"],
        "wrong context": wrong["context"],
        "wrong intent": wrong["intent"],
        "no answer": said["context"] == "",
    }
    table = pd.DataFrame([(int(hit.sum()), len(hit)) for hit in modes.values()], list(modes), ["frames", "settled"])
    return _marked(table.assign(share=table["frames"] / table["settled"]), "failure", attrs)


def _verdicts(sample: pd.DataFrame, folder: str | Path) -> tuple[dict[str, pd.DataFrame], dict[str, object]]:
    """For each field, a row for each frame and a column for each reviewer."""
    keys = frame_keys(sample)
    labels: dict[str, dict[str, list[str | None]]] = {name: {} for name in FIELDS}
    reviewers, kinds = {}, set()
    for path in find_review_files(folder):
        journal = Journal(path)
        validate_provenance(sample, journal)
        stored = journal.entries
        for name in FIELDS:
            entries = [stored.get(f"{key} {name}") for key in keys]
            labels[name][path.name] = [entry["label"] if entry else None for entry in entries]
            for entry in filter(None, entries):
                reviewers[path.name] = entry["reviewer"]
                kinds.add(entry["simulated"])
    if len(kinds) > 1:
        raise InputError(f"{folder} mixes simulated reviews with people's. Move the simulated ones to another folder.")
    tables = {name: pd.DataFrame(columns, range(len(keys)), dtype=object) for name, columns in labels.items()}
    return tables, {"reviewers": list(reviewers.values())} | ({"simulated": True} if True in kinds else {})


def _reference(labels: pd.DataFrame) -> pd.Series:
    """The label of each frame on which more than half of its reviewers agree."""
    settled = {}
    for number, row in enumerate(labels.to_numpy().tolist()):
        given = [label for label in row if isinstance(label, str)]
        if given and 2 * given.count(commonest := max(given, key=given.count)) > len(given):
            settled[number] = commonest
    return pd.Series(list(settled.values()), np.array(list(settled), int), dtype=object)


def _model_labels(sample: pd.DataFrame, name: str) -> pd.Series:
    return pd.Series([label if isinstance(label, str) else "" for label in sample[name]], dtype=object)


def _marked(table: pd.DataFrame, rows: str, attrs: dict[str, object]) -> pd.DataFrame:
    table = table.rename_axis(index=rows, columns="simulated reviews" if attrs.get("simulated") else None)
    table.attrs = dict(attrs)
    return table
