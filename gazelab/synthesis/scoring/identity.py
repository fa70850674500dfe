"""Whose eyes a signal seems to come from, according to an identity encoder.

Cosines use the mean of the folds' embeddings, as the EyeMakeYou paper does. Recognition (EER, d', rank 1) uses the
folds joined, as the EKYT paper does.
"""

from typing import Any

import numpy as np
import torch
import xarray as xr

from ..ekyt import EKYT
from .panel import Panel, mean

# A signal's embeddings under each identity that it can be asked for.
OWN, ENROLLED, SWAPPED, NEW = range(4)


def shares_weights(judge: EKYT, model: Any) -> bool:
    """Whether any fold of the judge is also in the model's own encoder."""
    encoder = getattr(model, "encoder", None)
    return encoder is not None and any(
        torch.equal(next(ours.parameters()).cpu(), next(theirs.parameters()).cpu())
        for ours in judge.folds
        for theirs in encoder.folds
    )


def identity_scores(panel: Panel, made: np.ndarray, donor: np.ndarray) -> dict[str, xr.DataArray]:
    """`made` is (model, case, variant, fold, feature), with the real row first and NaN for what does not exist.

    The real row's enrolled variant is the other recording itself. `donor` numbers each case's donor, or is -1.
    """
    cases, first = np.arange(len(donor)), np.unique(panel.person, return_index=True)[1]
    is_own, is_donor = (who[:, None] == np.arange(panel.size) for who in (panel.person, donor))

    def compare(variant: int, gallery: np.ndarray, joined: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The similarity to each case's own entry in the gallery, and to one entry of each other person."""
        probes, gallery = _unit(made[:, :, variant], joined), _unit(gallery, joined)
        return (probes * gallery).sum(-1), np.where(is_own, np.nan, probes @ gallery[first].T)

    real, other = made[0, :, OWN], made[0, :, ENROLLED]
    (own, strangers), (source, others) = compare(OWN, real), compare(SWAPPED, real)
    to_donor = np.where(donor >= 0, others[:, cases, donor], np.nan)
    joined_source, joined_others = compare(SWAPPED, real, joined=True)
    rivals = np.where(is_own, joined_source[..., None], np.where(is_donor, np.nan, joined_others))
    genuine, impostor = compare(OWN, other, joined=True)
    scores = panel.average(
        {
            "cosine": own,
            "cosine_enrolled": compare(ENROLLED, real)[0],
            "cosine_strangers": mean(strangers),
            "cosine_donor": to_donor,
            "cosine_source": source,
            "nearer_donor": _wins(to_donor, source[..., None]),
            "rank_1_donor": _wins(np.where(donor >= 0, joined_others[:, cases, donor], np.nan), rivals),
            "rank_1": _wins(genuine, impostor),
            "cosine_new": compare(NEW, real)[0],
            "rank_1_new": _wins(*compare(NEW, other, joined=True)),
            "rank_1_new_source": _wins(*compare(NEW, real, joined=True)),
        }
    )
    trials = [Trials(*pair, panel.person) for pair in zip(genuine, impostor, strict=True)]
    both = panel.interval(lambda drawn: [each.scores(np.bincount(drawn, minlength=panel.size)) for each in trials], "n")
    return scores | {"eer": both.isel(n=0), "d_prime": both.isel(n=1)}


class Trials:
    """Genuine (case) and impostor (case, person) similarities, sorted once so that people can be reweighted fast."""

    def __init__(self, genuine: np.ndarray, impostor: np.ndarray, person: np.ndarray) -> None:
        case, against = np.nonzero(np.isfinite(impostor))
        own = np.flatnonzero(np.isfinite(genuine))
        values = np.r_[genuine[own], impostor[case, against]]
        order = np.argsort(values)
        self.values, self.probe = values[order], person[np.r_[own, case]][order]
        self.gallery = np.r_[person[own], against][order]
        self.thresholds = np.flatnonzero(np.diff(self.values, append=np.inf) > 0)

    def scores(self, counts: np.ndarray) -> tuple[float, float]:
        """The equal error rate (%) and d', with each person counted this many times."""
        same = self.probe == self.gallery
        weights = counts[self.probe] * np.array([same, ~same * counts[self.gallery]], float)
        if not weights.any(axis=1).all():
            return np.nan, np.nan
        weights /= weights.sum(axis=1, keepdims=True)
        rejected, turned_away = np.c_[np.zeros(2), weights.cumsum(axis=1)[:, self.thresholds]]
        means = weights @ self.values
        spread = np.sqrt(np.mean(weights @ self.values**2 - means**2))
        return 100 * np.interp(1, rejected + turned_away, rejected), abs(means[0] - means[1]) / spread


def _unit(embeddings: np.ndarray, joined: bool) -> np.ndarray:
    vectors = embeddings.reshape(*embeddings.shape[:-2], -1) if joined else embeddings.mean(axis=-2)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _wins(similarity: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """100 where the similarity beats every rival's, 0 where not, and NaN where there is no contest."""
    best = np.fmax.reduce(rivals, axis=-1)
    return np.where(np.isnan(similarity + best), np.nan, 100.0 * (similarity > best))
