"""Cohen's kappa of the default detector and of REMoDNaV: `python benchmarks/agreement.py LABELLED [GAZEBASE]`.

LABELLED holds Zemblys et al.'s recordings as .npz files of x, y and label. GAZEBASE is what `open_gazebase` takes.
"""

import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from remodnav import EyegazeClassifier
from sklearn.metrics import cohen_kappa_score as kappa

import gazelab as gl
from gazelab.gaze.events import CODES, sample_labels

FIXATION, SACCADE, PSO, BLINK = CODES.values()
REMODNAV = {"FIXA": FIXATION, "PURS": FIXATION, "SACC": SACCADE, "ISAC": SACCADE}  # the rest are kinds of oscillation


def ours(gaze: gl.Gaze) -> np.ndarray:
    return sample_labels(gaze, gaze.events())


def remodnav(gaze: gl.Gaze) -> np.ndarray:
    """With its default settings. It has no class for blinks, so what it leaves unlabelled counts as one."""
    classifier, labels = EyegazeClassifier(px2deg=1, sampling_rate=gaze.rate), np.full(len(gaze), BLINK)
    for event in classifier(classifier.preproc(np.rec.fromarrays(gaze.position.T.copy(), names="x,y"))):
        start, stop = (round(event[edge] * gaze.rate) for edge in ("start_time", "end_time"))
        labels[start:stop] = REMODNAV.get(event["label"], PSO)
    return labels


def labelled(path: Path) -> pd.Series:
    file, row = np.load(path), {}
    truth = file["label"]
    gaze = gl.Gaze.from_arrays(np.arange(len(truth)) / 1000, file["x"], file["y"])
    for name, labels in (("gazelab", ours(gaze)), ("REMoDNaV", remodnav(gaze))):
        subsets = {"every sample": truth >= 0, "labelled": truth > 0, "no blinks": (truth > 0) & (truth != BLINK)}
        row |= {(name, subset): kappa(truth[rows], labels[rows]) for subset, rows in subsets.items()}
    for stride in (2, 4, 8, 16):
        slow, rows = gl.Gaze(gaze.data.isel(time=slice(None, None, stride))), truth[::stride] > 0
        row["gazelab", f"labelled, {slow.rate:g} Hz"] = kappa(truth[::stride][rows], ours(slow)[rows])
    return pd.Series(row, name=path.stem)


def gazebase(gaze: gl.Gaze) -> pd.Series:
    """The tracker's parser knows no oscillations, and labels the eyelid's movements as saccades."""
    truth = gaze.data["label"].values if "label" in gaze.data else np.zeros(len(gaze))
    labels, rows = ours(gaze), np.isin(truth, [FIXATION, SACCADE])
    subsets = {"fixation or saccade": rows, "the same, outside our blinks": rows & (labels != BLINK)}
    merged = np.where(labels == PSO, SACCADE, labels)
    return pd.Series(
        {name: kappa(truth[rows], merged[rows]) if rows.any() else np.nan for name, rows in subsets.items()}
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("remodnav").setLevel(logging.ERROR)
    print(pd.concat(map(labelled, sorted(Path(sys.argv[1]).glob("*.npz"))), axis=1).round(3))
    if sys.argv[2:]:
        table = gl.open_gazebase(sys.argv[2]).select(round=2, session=1, task="TEX").tabulate(gazebase)
        print(table.describe(percentiles=[0.1, 0.5, 0.9]).round(3))
