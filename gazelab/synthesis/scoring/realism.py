"""Whether events, noise and dynamics look like those of real gaze.

Each model's signal is compared with the recordings that it imitates. The real row compares those with the same
people's other recordings, which shows how far apart two real samples of this size are.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import rel_entr
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from .observation import Observation
from .panel import Panel, mean

BINS = 20  # of equal shares of the real events, so that no model's outliers can widen them
AMPLITUDES = 2.0 ** np.arange(-1, 6)  # degrees: the centres of the main sequence's octaves
POWER = 0.6  # peak speed grows about as this power of amplitude, which levels it within an octave
MOST_CHUNKS = 2000  # of each class; the classifier's time grows with their square

Row = Sequence[Observation | None]


def realism_scores(panel: Panel, real: Sequence[Observation], rows: list[Row]) -> dict[str, xr.DataArray]:
    accuracy = np.array([_classifier_accuracy(panel, real, row) for row in rows])
    return (
        _divergences(panel, real, rows)
        | _spectra(panel, real, rows)
        | _main_sequence(panel, real, rows)
        | {"classifier_accuracy": panel.interval(lambda drawn: mean(accuracy[:, drawn]))}
    )


def jensen_shannon(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The divergence in bits between counts along the last axis: 0 for equal shares, 1 for no overlap."""
    p, q = (counts / counts.sum(axis=-1, keepdims=True) for counts in (first, second))
    return (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)).sum(axis=-1) / (2 * np.log(2))


def _events(row: Row, name: str) -> list[np.ndarray]:
    return [np.empty(0) if seen is None else seen.events[name] for seen in row]


def _divergences(panel: Panel, real: Sequence[Observation], rows: list[Row]) -> dict[str, xr.DataArray]:
    names = list(real[0].events)
    counts = np.zeros((1 + len(rows), len(names), BINS + 2, panel.size))
    for measure, name in enumerate(names):
        truth = np.concatenate(_events(real, name))
        truth = truth[np.isfinite(truth)] if np.isfinite(truth).any() else np.zeros(1)
        # The outer two bins lie beyond nearly all real values. The nudge keeps ties in duration on one side.
        edges = np.quantile(truth, np.linspace(0.005, 0.995, BINS + 1)) * (1 + 1e-6)
        for number, row in enumerate([real, *rows]):
            for person, values in enumerate(panel.pooled(_events(row, name))):
                bins = np.searchsorted(edges, values[np.isfinite(values)])
                counts[number, measure, :, person] = np.bincount(bins, minlength=BINS + 2)
    absent = np.array([all(seen is None for seen in row) for row in rows])[:, None]

    def divergences(drawn: np.ndarray) -> np.ndarray:
        total = counts @ np.bincount(drawn, minlength=panel.size)
        # A signal without any such event is as wrong as can be, not exempt.
        each = np.where(total[1:].any(axis=-1), jensen_shannon(total[:1], total[1:]), 1)
        each = np.where(absent | ~total[0].any(axis=-1), np.nan, each)
        return np.column_stack([mean(each), each])

    result = panel.interval(divergences, "measure", distance=True)
    each = result.isel(measure=slice(1, None)).assign_coords(measure=names)
    return {"divergence": result.isel(measure=0), "divergences": each}


def _spectra(panel: Panel, real: Sequence[Observation], rows: list[Row]) -> dict[str, xr.DataArray]:
    hertz = real[0].spectrum.index.to_numpy().round(1)

    def level(seen: Observation | None) -> np.ndarray:
        return hertz * np.nan if seen is None else np.interp(hertz, seen.spectrum.index, seen.spectrum)

    levels = np.array([[level(seen) for seen in row] for row in [real, *rows]])
    errors = np.sqrt(mean((levels[1:] - levels[:1]) ** 2))
    people = panel.means(np.delete(levels, 1, axis=0)).swapaxes(1, 2)
    curve = panel.interval(lambda drawn: mean(people[..., drawn]), "frequency").assign_coords(frequency=hertz)
    return panel.average({"spectrum_error": errors}, median=True) | {"spectrum": curve}


def _main_sequence(panel: Panel, real: Sequence[Observation], rows: list[Row]) -> dict[str, xr.DataArray]:
    sums = np.zeros((2, 1 + len(rows), len(AMPLITUDES), panel.size))
    for number, row in enumerate([real, *rows]):
        pairs = zip(
            *(panel.pooled(_events(row, f"saccade {name}")) for name in ("amplitude", "peak speed")), strict=True
        )
        for person, (amplitude, peak) in enumerate(pairs):
            octave = np.log2(np.maximum(amplitude, 1e-9) / AMPLITUDES[0]).round().astype(int)
            kept = (octave >= 0) & (octave < len(AMPLITUDES))
            levelled = np.log(peak[kept] * (AMPLITUDES[octave[kept]] / amplitude[kept]) ** POWER)
            for part, weights in zip(sums, (None, levelled), strict=True):
                part[number, :, person] = np.bincount(octave[kept], weights, len(AMPLITUDES))

    def curves(drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, total = sums @ np.bincount(drawn, minlength=panel.size)
        return np.exp(total / count), count[0]

    def error(drawn: np.ndarray) -> np.ndarray:
        peaks, weight = curves(drawn)
        off = 100 * np.abs(peaks[1:] / peaks[0] - 1)
        return np.nansum(off * weight, axis=1) / (np.isfinite(off) * weight).sum(axis=1)

    curve = panel.interval(lambda drawn: np.delete(curves(drawn)[0], 1, axis=0), "amplitude")
    return {
        "main_sequence_error": panel.interval(error, distance=True),
        "main_sequence": curve.assign_coords(amplitude=AMPLITUDES),
    }


def _classifier_accuracy(panel: Panel, real: Sequence[Observation], row: Row) -> np.ndarray:
    """For each person, the balanced accuracy (%) of a support vector machine that was trained on other people."""
    accuracy, none = np.full(panel.size, np.nan), real[0].chunks[:0]
    sides = [panel.pooled([none if seen is None else seen.chunks for seen in side]) for side in (real, row)]
    counts = np.minimum([min(map(len, pair)) for pair in zip(*sides, strict=True)], max(2, MOST_CHUNKS // panel.size))
    if (people := np.count_nonzero(counts)) < 3:
        return accuracy
    picked = [
        own[np.linspace(0, len(own) - 1, n).astype(int)] for side in sides for own, n in zip(side, counts, strict=True)
    ]
    person, truth = np.tile(np.repeat(np.arange(panel.size), counts), 2), np.repeat([0, 1], counts.sum())
    classifier, folds = make_pipeline(StandardScaler(), SVC(C=10)), GroupKFold(min(5, int(people)))
    right = cross_val_predict(classifier, np.concatenate(picked), truth, groups=person, cv=folds) == truth
    return np.divide(50 * np.bincount(person, right, panel.size), counts, out=accuracy, where=counts > 0)
