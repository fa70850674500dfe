"""Four-fold accuracy of every forecaster on one file of walks. It takes about twenty minutes on one core.

    python benchmarks/long/forecast_accuracy.py WALKS.h5 FOLDER [MODEL ...]

Fitted models are kept in FOLDER, so a second run only scores them. Naming models fits just those, without scoring.
"""

import sys
import time
from copy import deepcopy
from pathlib import Path

import gazelab as gl
from gazelab.forecasting.benchmark import pool
from gazelab.forecasting.scoring import summarize, tally

data, folder, only = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
walks = gl.open_egotraj(data)
split = gl.split_walks(walks, "folds")
models = gl.paper_models("small") | {
    "CXA-Transformer, Y+G": gl.CXATransformer("Y+G", "small"),
    "Forecaster, memory=0": gl.Forecaster(memory=0),
    "Forecaster": gl.Forecaster(),
}

totals = []
for fold in range(split.shape[1]):
    train, _, test = gl.split_parts(walks, split, fold)
    fitted = {}
    for name in only or models:
        path = folder / data.stem / f"{name} {fold}.safetensors"
        if not path.exists():
            started = time.process_time()
            models[name].fit(train, progress=False).save(path)
            print(f"Fold {fold}, {name}: fitted in {time.process_time() - started:.0f} CPU s", flush=True)
        fitted[name] = gl.load(path)
    if not only:
        print(f"Fold {fold}: the Forecaster keeps the inputs {fitted['Forecaster'].facts['inputs_used']}")
        for name, inputs in {"Forecaster, gaze hidden": "Y", "Forecaster, gaze shown": "YG"}.items():
            fitted[name] = deepcopy(fitted["Forecaster"])
            fitted[name].use(inputs)
        totals.append(tally(fitted, test))

if totals:
    scores = summarize(pool(totals))
    gl.save(scores, folder / f"{data.stem}.h5")
    print(scores.attrs)
    for group in ("paper", "uncertainty", "transitions"):
        print(gl.score_table(scores, group).to_string(), end="\n\n")
    for reference in ("Forecaster", "Forecaster, memory=0", "Forecaster, gaze hidden", "CXA-Transformer"):
        print(f"Less {reference}:", gl.score_table(scores, "differences", reference=reference).to_string(), sep="\n")
    print("Fold 0 alone:", gl.score_table(summarize(totals[0]), ["ade", "min_ade", "coverage"]).to_string(), sep="\n")
