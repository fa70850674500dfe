import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, spearmanr

import gazelab as gl
from gazelab.synthesis.scoring.state import correlate
from gazelab.tables import RATINGS

PLANTED = [
    ("difficulty", "fixation_duration", 1),
    ("mental_tiredness", "saccade_peak_speed_per_amplitude_r", -1),
    ("eye_tiredness", "fixation_path_speed_r", 1),
]


@pytest.fixture(scope="module")
def people():
    return gl.simulate_gazebase(people=40, tasks="TEX", sessions=1, seconds=5)


def test_the_planted_effects_are_found(people):
    result = gl.state_correlations(people, workers=1).sel(task="TEX", round="pooled")
    for rating, feature, sign in PLANTED:
        cell = result.sel(rating=rating, feature=feature)
        assert cell.q < 0.05 and np.sign(cell.rho) == sign
    assert result.attrs["simulated"]


def test_shuffled_ratings_show_nothing(people):
    index, features = people.index, people.features(workers=1).drop(columns="problem")
    raw, controlled = [], []
    for seed in range(20):
        index[list(RATINGS)] = np.random.default_rng(seed).permutation(index[list(RATINGS)].to_numpy())
        result = correlate(features, index).sel(round="pooled")
        raw.append((result.p < 0.05).mean())
        controlled.append(bool((result.q < 0.05).any()))
    assert np.mean(raw) == pytest.approx(0.05, abs=0.025) and sum(controlled) <= 2


def test_correlations_match_scipy_and_count_each_person_once():
    generator = np.random.default_rng(0)
    features = pd.DataFrame(generator.normal(size=(20, 2)), columns=["a", "b"])
    features.loc[:2, "b"] = np.nan
    index = pd.DataFrame({"subject": range(20), "difficulty": generator.integers(1, 8, 20)})
    twice = (pd.concat([table] * 2, ignore_index=True) for table in (features, index))
    result = correlate(*twice).sel(round="pooled", rating="difficulty")
    rho, p = zip(*(spearmanr(index["difficulty"], features[name], nan_policy="omit") for name in "ab"), strict=True)
    assert np.allclose([result.rho, result.p, result.q], [rho, p, false_discovery_control(p)])
    assert result.people.values.tolist() == [20, 17]


def test_a_corpus_without_ratings_is_explained():
    gaze = gl.Gaze.from_arrays([0, 0.1], [0, 1], [0, 1])
    with pytest.raises(gl.InputError, match=r"corpus\.join"):
        gl.state_correlations(gl.Corpus.from_recordings([gaze]))
