"""The EyeMakeYou paper's tables 1 to 3, beside measured scores."""

import pandas as pd
import xarray as xr

from ...errors import InputError, require_choice

MEDIAN = "U50|E50"
WORST = "U95|E95"

# The values that the paper's text quotes, by score, model and task. Tables 1 and 2 have one for each percentile.
PUBLISHED: dict[str, dict[str, dict[str, float | dict[str, float]]]] = {
    "accuracy": {
        "real": {"HSS": {WORST: 30.85}},
        "EyeMakeYou": {"HSS": {MEDIAN: 3.60, WORST: 31.15}, "RAN": {MEDIAN: 2.81, WORST: 28.77}},
        "DiffEyeSyn": {"HSS": {MEDIAN: 3.73, WORST: 38.61}, "RAN": {MEDIAN: 4.06, WORST: 26.77}},
        "SPEyeGAN": {"HSS": {MEDIAN: 15.45, WORST: 52.73}, "RAN": {MEDIAN: 13.63, WORST: 47.07}},
        "VAE": {"HSS": {MEDIAN: 18.65, WORST: 50.81}, "RAN": {MEDIAN: 13.50, WORST: 34.75}},
    },
    "precision": {
        "EyeMakeYou": {"HSS": {MEDIAN: 0.01, WORST: 0.21}, "RAN": {MEDIAN: 0.01, WORST: 0.29}},
        "DiffEyeSyn": {"HSS": {MEDIAN: 0.01, WORST: 0.35}, "RAN": {MEDIAN: 0.01, WORST: 0.29}},
        "SPEyeGAN": {"HSS": {MEDIAN: 0.01, WORST: 0.37}, "RAN": {MEDIAN: 0.01, WORST: 0.41}},
        "VAE": {"HSS": {MEDIAN: 0.01, WORST: 0.23}, "RAN": {MEDIAN: 0.01, WORST: 0.17}},
    },
    "cosine": {
        "EyeMakeYou": {"BLG": 0.95, "FXS": 0.91, "HSS": 0.95, "RAN": 0.94},
        "DiffEyeSyn": {"BLG": 0.92, "HSS": 0.91, "RAN": 0.89},
        "VAE": {"BLG": 0.78, "HSS": 0.73, "RAN": 0.71},
    },
}


def compare_with_paper(scores: xr.Dataset, score: str) -> pd.DataFrame:
    """Tabulate one of the EyeMakeYou paper's tables, with its published values beside the measured ones.

    Parameters
    ----------
    scores : xarray.Dataset
        From `score_synthesis` or `replicate_eyemakeyou`. Models match the paper's by their class names.
    score : {"accuracy", "precision", "cosine"}
        The paper's table 1, 2 or 3. The first two are in degrees.

    Returns
    -------
    pandas.DataFrame
        A row for each model, and the columns "ours" and "paper" under each task. NaN where there is no value.
    """
    published = pd.json_normalize(list(PUBLISHED[require_choice("score", score, PUBLISHED)].values()))
    published.index = pd.Index(PUBLISHED[score])
    published.columns = published.columns.str.replace(".", ", ", regex=False)
    if not isinstance(scores, xr.Dataset) or "model" not in scores.dims:
        raise InputError(f"scores is a {type(scores).__name__}, expected the result of score_synthesis.")
    measured = pd.DataFrame(index=scores["model"].values)
    if score in scores:  # accuracy and precision need a task with targets
        estimates = scores[score].sel(interval="estimate", drop=True).to_series()
        measured = estimates.unstack("model").dropna(how="all").T.reindex(measured.index)
        measured.columns = pd.Index([label if isinstance(label, str) else ", ".join(label) for label in measured])
    labels = sorted({*measured.columns, *published.columns})
    sources = {"ours": measured, "paper": published}
    table = pd.DataFrame(
        {(label, name): source.get(label) for label in labels for name, source in sources.items()},
        index=measured.index,
        dtype=float,
    )
    table.attrs = {"simulated": True} if scores.attrs.get("simulated") else {}
    return table.rename_axis(index="model", columns=["task", "simulated data" if table.attrs else None])
