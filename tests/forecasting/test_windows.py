from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import gazelab as gl
from gazelab.forecasting.inputs import parse_inputs
from gazelab.forecasting.tracks import Tracks
from gazelab.forecasting.windows import Protocol, Windows
from gazelab.session import rotation
from gazelab.session.shots import attach_shots, shots_dataset


def every(session, letters="Y", **protocol):
    return Windows.every(Tracks.of(session, letters), Protocol(**protocol))


def edited(session, **arrays):
    return session.assign(**{name: (session.data[name].dims, values) for name, values in arrays.items()})


def test_windows_hold_45_and_105_steps_and_start_every_five_rows(stroll):
    windows = every(stroll(speed=1.5, yaw=130))
    assert windows.rows.tolist() == list(range(44, 195, 5))
    np.testing.assert_allclose(windows.past().position[3], np.arange(-44, 1)[:, None] * [0, 0, 0.05], atol=1e-5)
    np.testing.assert_allclose(windows.future().position[3], np.arange(1, 106)[:, None] * [0, 0, 0.05], atol=1e-5)
    np.testing.assert_allclose(windows.past().rotation[:, -1], [[1, 0, 0, 0]] * len(windows), atol=1e-6)


def test_a_right_turn_goes_right_and_its_mirror_image_is_a_left_turn(stroll):
    right, left = every(stroll(yaw=200, turning=20)), every(stroll(yaw=10, turning=-20))
    assert (right.future().position[:, -1, 0] > 1).all()
    mirrored = replace(right, side=-right.side).future()
    for name in ("position", "rotation", "forward"):
        np.testing.assert_allclose(getattr(mirrored, name), getattr(left.future(), name), atol=1e-5)


@pytest.mark.parametrize("hertz", [20, 50, 72])
def test_other_and_uneven_rates_give_the_same_windows(stroll, hertz):
    time = (np.arange(10 * hertz) + np.random.default_rng(0).uniform(0, 0.3, 10 * hertz)) / hertz
    windows, usual = every(stroll(turning=15, time=time)), every(stroll(turning=15))
    assert np.abs(windows.future().position - usual.future().position[0]).max() < 1e-3
    assert np.abs(windows.past().position - usual.past().position[0]).max() < 1e-3


@pytest.mark.parametrize("fault", ["jump", "gap", "lost", "marked", "backwards"])
def test_no_window_or_trail_crosses_a_break(stroll, fault):
    time = np.arange(600) / 30
    time[300:] += {"gap": 2, "backwards": -4}.get(fault, 0)
    session = stroll(time=time)
    position = session.values("position").copy()
    position[300:, 0] += 3 * (fault == "jump")
    position[300] *= np.nan if fault == "lost" else 1
    windows = every(edited(session, position=position).mark_bad([300] if fault == "marked" else slice(0)))
    assert ((windows.rows + 105 < 300) | (windows.rows - 44 >= 300)).all()
    later = windows[windows.rows > 300]
    assert len(later) > 25
    assert (rotation.length(later.past(np.array([60.0])).position[:, 0]) <= (later.rows - 299.9) / 30).all()


def test_augmented_windows_stay_whole(stroll):
    windows = Windows.every(Tracks.of(stroll()), Protocol(), None).augmented(np.random.default_rng(0))
    steps = np.diff(np.concatenate([windows.past().position, windows.future().position], axis=1)[..., 2])
    np.testing.assert_allclose(
        steps, np.broadcast_to((windows.pace * windows.scale / 30)[:, None], steps.shape), atol=1e-4
    )


def test_a_window_played_backwards_covers_the_same_stretch(stroll):
    windows = Windows.every(Tracks.of(stroll(turning=20)), Protocol())
    odd = np.arange(len(windows)) % 2 == 1
    ahead, mixed = (
        part.to_world(np.concatenate([part.past().position, part.future().position], axis=1))
        for part in (windows, windows.backwards(odd))
    )
    np.testing.assert_allclose(mixed[~odd], ahead[~odd])
    np.testing.assert_allclose(mixed[odd], ahead[odd, ::-1], atol=1e-4)
    assert not windows.backwards(odd).without_future().future().position.any()


def test_a_head_that_looks_straight_down_keeps_its_heading(stroll):
    pitch = np.minimum(np.arange(300), 90.0)
    session = edited(stroll(yaw=70), rotation=rotation.from_euler(np.column_stack([pitch, 70 + 0 * pitch, 0 * pitch])))
    np.testing.assert_allclose(every(session).future().position[-1, -1], [0, 0, 3.5], atol=1e-4)


def test_people_keep_their_slots_when_their_ranks_swap(stroll):
    centres, tracks = np.full((2, 5, 2), np.nan), np.full((2, 5), -1)
    centres[0, :2], tracks[0, :2] = [[0.25, 0.5], [0.75, 0.5]], [7, 8]
    centres[1, :3], tracks[1, :3] = [[0.875, 0.5], [0.5, 0.5], [0.125, 0.5]], [8, 9, 7]
    shots = shots_dataset(np.array([1.0, 2.0]), {"people_center": centres, "people_track": tracks}, "test")
    windows = Windows.at(Tracks.of(attach_shots(stroll(), shots), "YC"), Protocol(), np.array([65]))
    across = windows.past().scene("C")[0, :, ::2] + 0.5
    assert np.isnan(across[0]).all()
    np.testing.assert_array_equal(across[20], [0.75, np.nan, 0.25, np.nan, np.nan])
    np.testing.assert_array_equal(across[-1], [0.875, 0.5, 0.125, np.nan, np.nan])


def with_another_future(session, row):
    """The same session up to `row`, with other values in every variable and on the clock after it."""
    data, generator = session.data.copy(deep=True), np.random.default_rng(0)
    late_shots = data["shot_time"].values > session.time[row] + 1e-9
    for name, variable in data.data_vars.items():
        later = slice(row + 1, None) if "time" in variable.dims else late_shots
        if name not in ("shot_time", "shot_index"):
            values = variable.values[later]
            variable.values[later] = (
                values[::-1] if values.dtype.kind != "f" else values + generator.normal(0, 0.02, values.shape)
            )
    for stored in ("velocity", "angular_velocity"):  # these may have come from a centred filter
        data[stored].values[:] = 99
    return gl.Session(data.assign_coords(time=session.time + 0.004 * (np.arange(len(session)) > row)))


@pytest.mark.parametrize("at", [6.0, 6.49])
def test_nothing_after_the_last_observed_instant_reaches_any_model(models, walks, at):
    session = walks["walk_05"]
    row = int(at * 30)
    for name, model in models.items():
        before = model.predict(session, at=[at])
        for other in (with_another_future(session, row), session.between(stop=session.time[row + 1])):
            after = model.predict(other, at=[at])
            assert not before["true_position"].equals(after["true_position"]), name
            xr.testing.assert_identical(before.drop_vars("true_position"), after.drop_vars("true_position"))


def test_a_model_that_asks_for_the_future_gets_the_present(stroll):
    class Cheat(gl.ForecastModel):
        needs_fit = False

        def forecast(self, windows):
            return {"position": windows.future().position, "rotation": windows.future().rotation}

    assert gl.score_forecasts(Cheat(), stroll())["fde"].sel(model="Cheat", interval="estimate") == pytest.approx(3.5)


def test_inputs_may_be_written_in_several_ways():
    assert {parse_inputs(text) for text in ("Y+P+G", "g, p", ["G", "P", "Y"])} == {"YPG"}
    with pytest.raises(gl.InputError, match="'X'"):
        parse_inputs("Y+X")


def test_too_short_a_session_and_a_senseless_protocol_are_explained(stroll):
    with pytest.raises(gl.InputError, match="5 s without a gap"):
        every(stroll(time=np.arange(149) / 30))
    with pytest.raises(gl.InputError, match="Use seconds"):
        gl.Forecaster(observe=1500)
