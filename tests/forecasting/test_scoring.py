import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import cdist

import gazelab as gl
from gazelab.forecasting.benchmark import TABLE_3, possible_rows
from gazelab.forecasting.metrics import errors, is_transition
from gazelab.forecasting.tracks import Tracks
from gazelab.forecasting.windows import Protocol, Windows
from gazelab.session import rotation


class Still(gl.ForecastModel):
    needs_fit = False

    def forecast(self, windows):
        now = windows.past(0 * self.protocol.leads)
        return {"position": now.position, "rotation": now.rotation}


def test_errors_have_their_textbook_values():
    truth, turn = np.zeros((1, 2, 3)), rotation.from_yaw(np.full((1, 2), 40.0))
    found = errors(
        {"position": np.array([[[3.0, 0, 4], [0, 12, 5]]]), "rotation": -rotation.from_yaw([[50.0, 30]])}, truth, turn
    )
    expected = {"ade": 9, "fde": 13, "ground_ade": 5, "energy": 9, "rotation_degrees": 10, "rotation_l1": 0.3777}
    assert {key: found[key][0] for key in expected} == pytest.approx(expected, abs=1e-4)


def test_path_scores_agree_with_their_definitions():
    generator = np.random.default_rng(0)
    paths, truth, weight = (
        generator.normal(size=(6, 9, 3)),
        generator.normal(size=(9, 3)),
        generator.dirichlet(np.ones(6)),
    )
    turn = np.tile([1.0, 0, 0, 0], (1, 9, 1))
    found = errors(
        {"position": paths[:1], "rotation": turn, "paths": paths[None], "weight": weight[None]}, truth[None], turn
    )
    distance = np.linalg.norm(paths - truth, axis=2)
    spread = np.mean([weight @ cdist(paths[:, step], paths[:, step]) @ weight for step in range(9)])
    expected = [distance.mean(1).min(), distance[:, -1].min(), weight @ distance.mean(1) - spread / 2]
    assert [found[key][0] for key in ("min_ade", "min_fde", "energy")] == pytest.approx(expected, rel=1e-5)


def test_scores_resample_people_and_pair_differences(stroll, tmp_path):
    sessions = [stroll(speed, subject=who, name=f"{who}{speed}") for who, speed in (("a", 1), ("b", 2), ("b", 3))]
    scores = gl.score_forecasts({"still": Still(), "twin": Still()}, sessions)
    np.testing.assert_allclose(scores["fde"].sel(model="still"), [7, 3.5, 8.75], rtol=1e-5)
    np.testing.assert_allclose(
        scores["error"].sel(model="still", interval="estimate"), 2 * scores["horizon"], rtol=1e-5
    )
    assert (scores["ade_difference"].sel(model="still", reference="twin") == 0).all()
    assert scores["fde_difference"].sel(model="still", reference="Const_Vel, whole window")[0] == pytest.approx(
        7, abs=1e-4
    )
    assert (scores.attrs["people"], scores.attrs["windows"], scores.attrs["transitions"]) == (2, 93, 0)
    assert all("units" in score.attrs for score in scores.values())
    assert gl.score_table(scores).loc["still", "FDE (m)"] == "7.00 [3.50, 8.75]"
    gl.save(scores, tmp_path / "scores.h5")
    xr.testing.assert_identical(gl.load(tmp_path / "scores.h5"), scores)


def test_the_baseline_is_tuned_on_validation_people_and_never_on_test_people(stroll):
    curve = stroll(turning=20, name="curve")
    scores = gl.score_forecasts(gl.ConstantVelocity(), curve, validation=stroll(turning=-20, name="other"))["ade"][:, 0]
    assert scores["model"].values.tolist() == ["ConstantVelocity", "Const_Vel, tuned"]
    assert scores[0] == pytest.approx(scores[1])
    assert gl.score_forecasts(gl.ConstantVelocity(), curve)["ade"][1, 0] > 1.5 * scores[1]


def test_transitions_are_the_half_second_after_a_turn_begins(long_walks):
    session = next(iter(long_walks[0].values()))
    windows = Windows.every(Tracks.of(session), Protocol(), None)
    since = session.time[windows.rows, None] - session.turns()["time"].to_numpy()
    assert is_transition(windows).any()
    assert (is_transition(windows) == ((since > -1e-3) & (since < 0.49)).any(axis=1)).all()


def test_scoring_refuses_training_people_and_mixed_protocols(models, walks):
    with pytest.raises(gl.InputError, match="fitted on the test people"):
        gl.score_forecasts(models["tuned"], walks)
    assert gl.score_forecasts(models["tuned"], walks, allow_seen=True, resamples=0).attrs["simulated"]
    with pytest.raises(gl.InputError, match="both validation and test"):
        gl.score_forecasts(Still(), walks, validation=walks)
    with pytest.raises(gl.InputError, match="same observe"):
        gl.score_forecasts({"a": Still(), "b": Still(horizon=2)}, walks)


def test_folds_pool_every_person_and_splits_become_a_dimension(walks, tmp_path):
    splits = {"folds": gl.split_walks(walks, "folds", folds=2), "people": gl.split_walks(walks)}
    scores = gl.benchmark_forecasts({"still": Still()}, walks, splits)
    direct = gl.score_forecasts({"still": Still()}, walks)["ade"].sel(model="still")
    np.testing.assert_allclose(scores["ade"].sel(split="folds", model="still"), direct)
    assert scores["people"].values.tolist() == [5, 1]
    assert np.isnan(scores["min_ade"]).all()
    gl.save(scores, tmp_path / "scores.h5")
    xr.testing.assert_identical(gl.load(tmp_path / "scores.h5"), scores)


def test_one_call_runs_the_thirteen_rows(walks, long_walks):
    split, size = gl.split_walks(walks, validation=0), {"width": 8, "hidden": 8, "patch": 45, "knots": 1}
    scores = gl.ablate_inputs(walks, split, model=size, steps=1, batch_size=4, progress=False)
    assert scores["model"].values.tolist() == [*TABLE_3, "Const_Vel, tuned"]
    assert len(np.unique(scores["ade"].sel(interval="estimate"))) == 14
    assert possible_rows(long_walks[0]) == ["Y", "Y+G"]
    with pytest.raises(gl.InputError, match="segmentation"):
        gl.ablate_inputs(long_walks[0], split)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("hallway", [[0.532, 1.086], [0.377, 0.722]]), ("questpro", [[0.441, 0.945], [0.434, 0.869]])],
)
def test_constant_velocity_matches_independent_figures_on_real_walks(real_data, name, expected):
    scores = gl.score_forecasts(gl.ConstantVelocity(), gl.open_egotraj(real_data / "walks" / f"{name}.h5"), resamples=0)
    np.testing.assert_allclose(scores[["ade", "fde"]].sel(interval="estimate").to_dataarray().T, expected, atol=1e-3)
