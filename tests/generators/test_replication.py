import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gazelab as gl
from gazelab.cli import main
from gazelab.synthesis import replication


def test_a_replication_resumes_and_refuses_other_settings(tmp_path, monkeypatch):
    people = gl.simulate_gazebase(4, ["RAN", "TEX"], sessions=1, seconds=5)
    settings = {"preset": "small", "steps": 2, "seconds": 1}
    scored_tasks = []

    def score_and_interrupt_once(models, corpus, **options):
        scored_tasks.append(corpus.index["task"].iloc[0])
        if len(scored_tasks) == 2:
            raise KeyboardInterrupt
        return gl.score_synthesis(models, corpus, resamples=0, **options)

    monkeypatch.setattr(replication, "score_synthesis", score_and_interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        gl.replicate_eyemakeyou(people, tmp_path, **settings)
    models, scores = gl.replicate_eyemakeyou(people, tmp_path, **settings)
    assert scored_tasks == ["RAN", "TEX", "TEX"]
    assert list(models) == ["EyeMakeYou", "DiffEyeSyn", "SPEyeGAN", "VAE"]
    assert not set(models["EyeMakeYou"].facts["subjects"]) & set(people.split()[1].subjects)
    np.testing.assert_allclose(scores.cosine.sel(model="real", interval="estimate"), [1, 1])
    with pytest.raises(gl.InputError, match="differs in steps"):
        gl.replicate_eyemakeyou(people, tmp_path, **settings | {"steps": 3})


def test_published_values_stand_beside_measured_ones():
    coords = {"model": ["real", "VAE"], "task": ["RAN"], "percentile": ["U50|E50", "U95|E95"], "interval": ["estimate"]}
    accuracy = xr.DataArray(np.arange(4.0).reshape(2, 1, 2, 1), coords)
    table = gl.compare_with_paper(xr.Dataset({"accuracy": accuracy}), "accuracy")
    assert table.loc["VAE", "RAN, U95|E95"].to_dict() == {"ours": 3.0, "paper": 34.75}
    np.testing.assert_array_equal(table.loc["real", "HSS, U95|E95"], [np.nan, 30.85])
    without_targets = gl.compare_with_paper(xr.Dataset(coords=coords), "precision")
    np.testing.assert_array_equal(without_targets.loc["VAE", "RAN, U95|E95"], [np.nan, 0.17])


def test_the_notebook_writes_the_three_tables(tmp_path):
    assert main(["run", "eyemakeyou", "--out", str(tmp_path), "-p", "steps", "2", "-p", "seconds", "1"]) == 0
    tables = [pd.read_csv(tmp_path / f"table_{number}.csv").set_index(["model", "task"]) for number in (1, 2, 3)]
    assert tables[0].loc[("EyeMakeYou", "RAN, U50|E50"), "paper"] == 2.81
    assert tables[2].loc[("real", "TEX"), "ours"] == pytest.approx(1)
