import tracemalloc
from copy import deepcopy

import numpy as np
import pytest
import torch
import xarray as xr
from matplotlib.path import Path

import gazelab as gl
from gazelab.forecasting import regions
from gazelab.forecasting.ensemble import ellipse_loss
from gazelab.forecasting.layers import DecoderLayer
from gazelab.session import rotation

QUICK = {"steps": 4, "batch_size": 16, "progress": False}
TINY = {"width": 16, "hidden": 16, "patch": 15, "knots": 3}


@pytest.mark.parametrize("model", [gl.ConstantVelocity(), gl.ConstantVelocity(1.5), gl.LinearExtrapolation()])
def test_extrapolation_is_exact_on_a_straight_walk(stroll, model):
    result = model.predict(stroll(speed=1.2, yaw=90), at=[2.0, 4.01])
    assert result["at"].values.tolist() == [2.0, 4.0]
    np.testing.assert_allclose(result["position"][:, -1], [[9.6, 1.6, -7], [12, 1.6, -7]], atol=1e-4)
    np.testing.assert_allclose(result["position"], result["true_position"], atol=1e-4)


def test_constant_velocity_keeps_the_head_turning_unless_told_to_hold_it(stroll):
    session = stroll(yaw=10, turning=20)
    for turn_head, yaw in ((True, 120), (False, 50)):
        turn = gl.ConstantVelocity(turn_head=turn_head).predict(session, at=2)["rotation"].values[0, -1]
        assert rotation.heading(turn) == pytest.approx(yaw, abs=0.05)


def test_the_tuned_look_back_is_short_on_a_curve_and_long_in_noise(stroll):
    straight = stroll()
    shaken = straight.values("position") + np.random.default_rng(0).normal(0, 0.01, (300, 3))
    assert gl.ConstantVelocity("tuned").fit(stroll(turning=20)).look_back == pytest.approx(1 / 30)
    assert gl.ConstantVelocity("tuned").fit(straight.assign(position=(("time", "axis"), shaken))).look_back > 1.3


def test_forecasts_move_with_the_world_and_ignore_quaternion_signs(models, walks):
    session, turn, shift = walks["walk_04"], rotation.from_yaw(117), np.array([5000.0, 2, -300])
    signs = np.random.default_rng(0).choice([-1, 1], (len(session), 1))
    moved = session.assign(
        position=(("time", "axis"), rotation.rotate(turn, session.values("position")) + shift),
        gaze_direction=(("time", "axis"), rotation.rotate(turn, session.values("gaze_direction"))),
        rotation=(("time", "quaternion"), signs * rotation.multiply(turn, session.values("rotation"))),
    )
    for model in models.values():
        here, there = model.predict(session, at=[3, 8]), model.predict(moved, at=[3, 8])
        np.testing.assert_allclose(there["position"], rotation.rotate(turn, here["position"].values) + shift, atol=2e-3)
        assert (
            rotation.angle_between(there["rotation"].values, rotation.multiply(turn, here["rotation"].values)).max()
            < 0.2
        )


def test_models_and_forecasts_survive_saving(models, walks, tmp_path):
    for model in models.values():
        gl.save(model, tmp_path / "model")
        result = gl.load(tmp_path / "model").predict(walks["walk_04"], at=[5, 11.5])
        xr.testing.assert_identical(result, model.predict(walks["walk_04"], at=[5, 11.5]))
    gl.save(result, tmp_path / "forecast.h5")
    xr.testing.assert_identical(gl.load(tmp_path / "forecast.h5"), result)
    assert np.isnan(result["true_position"][1, -1]).all()


def test_missing_gaze_and_scenes_are_masked(models, stroll):
    for model in models.values():
        assert np.isfinite(model.predict(stroll(), at=[5])["position"]).all()
    cascade = models["cascade"]
    before = cascade.predict(stroll(), at=[5])
    other = gl.CXATransformer(**cascade.config).eval()
    other.facts = cascade.facts
    other.load_state_dict(
        {key: value + ("encoders.G" in key or "cascade.P" in key) for key, value in cascade.state_dict().items()}
    )
    xr.testing.assert_allclose(other.predict(stroll(), at=[5]), before)


@pytest.mark.parametrize(
    "variable", ["people_center", "people_box", "people_pose", "segmentation", "depth", "gaze_direction"]
)
def test_every_input_reaches_the_forecast(models, walks, variable):
    session = walks["walk_04"]
    changed = session.assign(**{variable: (session.data[variable].dims, session.values(variable)[::-1])})
    for name in ("early", "cascade", "ours"):
        assert not models[name].predict(session)["position"].equals(models[name].predict(changed)["position"]), name


def test_the_cached_decoder_equals_torchs_own_with_a_causal_mask():
    ours, peer = (
        DecoderLayer(8, 2, 16, 0.0),
        torch.nn.TransformerDecoderLayer(8, 2, 16, 0.0, batch_first=True, norm_first=True),
    )
    with torch.no_grad():
        for mine, theirs in ((ours.own, peer.self_attn), (ours.cross, peer.multihead_attn)):
            theirs.in_proj_weight.copy_(torch.cat([mine.query.weight, mine.key_value.weight]))
            theirs.in_proj_bias.copy_(torch.cat([mine.query.bias, mine.key_value.bias]))
            theirs.out_proj.load_state_dict(mine.out.state_dict())
    peer.linear1, peer.linear2 = ours.feed_forward[1], ours.feed_forward[3]
    tokens, context, earlier, outputs = torch.randn(3, 5, 8), torch.randn(3, 4, 8), None, []
    for token in tokens.split(1, dim=1):
        output, earlier = ours(token, earlier, ours.cross.remember(context))
        outputs.append(output)
    mask = torch.nn.Transformer.generate_square_subsequent_mask(5)
    torch.testing.assert_close(torch.cat(outputs, 1), peer(tokens, context, tgt_mask=mask))


def test_the_paper_preset_has_the_published_size():
    network = gl.CXATransformer().network
    assert (len(network.decoder), len(network.positions), network.embed.out_features) == (3, 105, 512)
    assert gl.EgoCast().network.encoder[1].self_attn.num_heads == 8


def test_the_same_seed_gives_the_same_model_and_a_checkpoint_resumes(walks, tmp_path):
    def fit(**more):
        return gl.Forecaster(width=8, members=2).fit(walks, **QUICK | more).predict(walks["walk_01"], at=4)

    first = fit(checkpoint=tmp_path)
    xr.testing.assert_identical(first, fit(checkpoint=tmp_path))
    xr.testing.assert_identical(first, fit())
    assert not first.equals(fit(seed=1))


@pytest.mark.parametrize(("model_class", "size"), [(gl.Forecaster, {"width": 8}), (gl.MTransformer, TINY)])
def test_the_constructors_seed_draws_the_initial_weights(walks, model_class, size):
    default, zero, one = (model_class(seed=seed, **size).fit(walks, **QUICK).fingerprint for seed in (None, 0, 1))
    assert default == zero != one


def test_non_finite_forecasts_raise(models, walks):
    for name in ("early", "cascade", "pooled", "ours"):
        damaged = deepcopy(models[name])
        next(damaged.parameters()).data.view(-1)[0] = np.nan
        with pytest.raises(FloatingPointError, match="NaN or infinity for a forecast of session 'walk_04'"):
            damaged.predict(walks["walk_04"], at=5)
        with pytest.raises(FloatingPointError):
            gl.score_forecasts(damaged, walks["walk_04"])


def test_a_long_forecast_is_allocated_once(models, stroll):
    session = stroll(turning=1, time=np.arange(30 * 1200) / 30)
    tracemalloc.start()
    result = models["ours"].predict(session)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["paths"].dtype == np.float32
    assert peak_bytes < 1.4 * result.nbytes
    last = models["ours"].predict(session, at=result["at"].values[-1])
    xr.testing.assert_allclose(result.isel(window=[-1]), last, atol=1e-3)


def test_paths_keep_their_precision_far_from_the_origin(models, stroll):
    session = stroll()
    far = session.assign(position=(("time", "axis"), session.values("position") + 5e6))
    near_paths, far_paths = (models["ours"].predict(each, at=5)["paths"].values for each in (session, far))
    np.testing.assert_allclose(far_paths - 5e6, near_paths, atol=1e-3)


def test_paper_models_passes_each_setting_to_the_models_that_have_it():
    models = gl.paper_models(horizon=2, width=8, inputs="YG")
    assert {model.protocol.horizon for model in models.values()} == {2}
    assert [model.inputs for model in models.values()] == ["Y", "Y", "YG", "YG", "YG"]
    with pytest.raises(gl.InputError, match="Did you mean 'horizon'"):
        gl.paper_models(horizn=2)


def test_memory_zero_keeps_to_the_window(walks):
    session = walks["walk_05"]
    for memory, same in ((0, True), (60, False)):
        model = gl.Forecaster(memory=memory, width=8, members=2).fit(walks, **QUICK)
        model.use("YG")
        whole, cut = (model.predict(one, at=8)["paths"] for one in (session, session.between(6.52)))
        assert np.allclose(whole, cut, atol=1e-5) == same


@pytest.mark.parametrize(
    "protocol", [{"observe": 1.5, "horizon": 3.5, "rate": 2}, {"observe": 3, "horizon": 0.5, "rate": 10}]
)
def test_the_protocol_can_be_set(walks, protocol):
    models = {
        "ours": gl.Forecaster(width=8, members=2, **protocol),
        "cxa": gl.CXATransformer("YG", "small", **TINY, **protocol),
    }
    fitted = {name: model.fit(walks.select(subject=["P01", "P02"]), **QUICK) for name, model in models.items()}
    error = gl.score_forecasts(fitted, walks["walk_05"])["error"]
    assert error.sizes["horizon"] == protocol["horizon"] * protocol["rate"]
    assert np.isfinite(error.sel(interval="estimate")).all()


def test_one_walker_is_enough_with_a_warning(stroll, caplog):
    model = gl.Forecaster(width=8).fit(stroll(turning=10), **QUICK)
    assert "one person" in caplog.text
    assert model.facts["inputs_used"] == "Y"


def test_the_forecaster_beats_constant_velocity_and_covers_as_promised(forecaster, long_walks):
    scores = gl.score_forecasts({"ours": forecaster}, long_walks[1], resamples=0).sel(interval="estimate")
    ours, baseline = scores.sel(model="ours"), scores.sel(model="Const_Vel, tuned")
    assert ours["min_ade"] < ours["energy"] < ours["ade"] < 0.75 * baseline["ade"]
    assert ours["rotation_degrees"] < baseline["rotation_degrees"]
    np.testing.assert_allclose(ours["level_coverage"], [50, 80, 90, 95], rtol=0.15)
    assert 87 < ours["coverage"] < 93
    assert forecaster.facts["inputs_used"] == "YG"


def test_drawn_regions_are_the_scored_ones_and_weights_are_sorted(forecaster, long_walks):
    session = next(iter(long_walks[1].values()))
    result = forecaster.predict(session)
    rings, truth = regions.outline(result, 0.5, 200)[:, -1], result["true_position"].values[:, -1]
    miss = truth - result["position"].values[:, -1]
    reach = regions.reach(miss, result["region_radius"].values[:, 0, -1], result["region_angle"].values[:, -1])
    inside = np.array([Path(ring).contains_point(point[::2]) for ring, point in zip(rings, truth, strict=True)])
    assert (inside == (reach <= 1))[np.abs(reach - 1) > 0.01].all()
    scored = gl.score_forecasts(forecaster, session)["level_coverage"].sel(model="Forecaster", level=0.5)[0]
    every_step = regions.reach(
        (result["true_position"] - result["position"]).values,
        result["region_radius"].values[:, 0],
        result["region_angle"].values,
    )
    assert 100 * (every_step <= 1).mean() == pytest.approx(scored.item(), abs=0.1)
    np.testing.assert_allclose(result["weight"].sum("path"), 1, atol=1e-5)
    assert (result["weight"].diff("path") <= 0).all()


def test_the_ellipse_that_is_learned_is_the_one_that_is_used():
    error, spread = np.array([0.3, 9.0, -0.8]), np.array([-0.4, 0.7, -1.1])
    loss = ellipse_loss(torch.tensor(error), torch.tensor(spread)).item()
    assert loss - spread[0] == pytest.approx(regions.reach(error, *regions.ellipses(spread)))


def test_gaze_helps_cxa_on_simulated_transitions(long_walks):
    """Gaze leads turns by construction there, so this proves the wiring and nothing about people."""
    train, test = long_walks
    training = {"steps": 250, "batch_size": 64, "learning_rate": 0.01, "progress": False}
    size = {"width": 24, "hidden": 48, "heads": 1, "patch": 15, "knots": 3}
    fitted = {inputs: gl.CXATransformer(inputs, "small", **size).fit(train, **training) for inputs in ("Y", "YG")}
    difference = gl.score_forecasts(fitted, test, resamples=200)["transition_ade_difference"]
    assert difference.sel(model="YG", reference="Y", interval="high") < 0


def test_calibrated_sessions_give_gaze_as_pixels(walks):
    lens = {
        "coefficients": [[50, 50], [2, 0], [0, -2], [0, 0], [0, 0], [0, 0]],
        "basis": "angles",
        "width": 100,
        "height": 100,
    }
    lens |= dict.fromkeys(("error", "error_90", "dots", "outliers", "lag", "drift"), 0)
    calibrated = walks["walk_01"].assign_attrs(calibration=lens)
    model = gl.CXATransformer("YG", "small", **TINY).fit(calibrated, **QUICK)
    assert model.facts["gaze"] == "pixels"
    assert model.scalers["G"].spread.max() < 0.5
    with pytest.raises(gl.InputError, match="calibrate"):
        model.predict(walks["walk_02"], at=3)


def test_mistakes_are_explained(walks, stroll):
    session, model = stroll(time=np.r_[0:150, 300:450] / 30), gl.ConstantVelocity()
    times = [-1, 1.4, 1.47, 4.9, 7, 10.5, 12, 14.97, 16, np.nan]
    assert model.can_predict(session, times).nonzero()[0].tolist() == [2, 3, 6, 7]
    mistakes = {
        "no gap, tracking jump": lambda: model.predict(session, at=[3, 7]),
        "must be seconds": lambda: model.predict(session, at="soon"),
        "one session": lambda: model.predict(walks, at=3),
        "not fitted": lambda: gl.Forecaster().predict(session, at=3),
        "people_pose": lambda: gl.CXATransformer("Y+P", "small").fit(stroll()),
        "both training and validation": lambda: model.fit(walks, walks),
        "open_egotraj": lambda: model.fit("walks.h5"),
        "Unknown setting": lambda: gl.EgoCast(widht=3),
        "Unknown setting 'steps'": lambda: gl.Forecaster(steps=10),
        "only head pose": lambda: gl.ConstantVelocity(inputs="YG"),
        "among this Forecaster's inputs": lambda: gl.Forecaster().use("YP"),
        "knots must be": lambda: gl.EgoCast(knots=0),
        "look_back": lambda: gl.ConstantVelocity(45),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(gl.InputError, match=message):
            mistake()
