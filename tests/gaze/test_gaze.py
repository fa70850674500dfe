import numpy as np
import pytest
from scipy.signal import savgol_filter, welch

import gazelab as gl
from gazelab.gaze.blinks import artefacts
from gazelab.gaze.signal import spectrum


def from_stamps(milliseconds, x=None):
    x = np.arange(len(milliseconds)) / 100 if x is None else x
    return gl.Gaze.from_arrays(np.array(milliseconds) / 1000, x, x)


def test_rows_out_of_order_are_sorted_and_counted():
    gaze = from_stamps([0, 1, 3, 2, 4, np.nan], [0, 1, 3, 2, 4, 9])
    assert gaze.position[:, 0].tolist() == [0, 1, 2, 3, 4]
    assert gaze.attrs["repairs"] == {"rows_without_time": 1, "rows_out_of_order": 1}


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_rows_gives_the_same_recording(seed):
    order = np.random.default_rng(seed).permutation(5000)
    assert np.array_equal(from_stamps(order, order / 100).position, from_stamps(np.arange(5000)).position)


@pytest.mark.parametrize("x", [None, np.zeros(400)])
@pytest.mark.parametrize("phase", [0, 1])
def test_whole_millisecond_stamps_at_2_khz_keep_every_sample(phase, x):
    gaze = from_stamps(1000 + (np.arange(400) + phase) // 2, x)
    assert np.allclose(gaze.time, np.arange(400) / 2000)


def test_rows_written_twice_are_dropped():
    rows = np.repeat(np.arange(50), 2)
    gaze = from_stamps(rows * 10, rows / 10)
    assert len(gaze) == 50 and gaze.rate == pytest.approx(100)


@pytest.mark.parametrize("first", [0, 90_000])
def test_a_reset_of_the_clock_becomes_a_gap(first):
    gaze = from_stamps([*range(first, first + 300), *range(200)])
    assert (np.diff(gaze.position[:, 0]) > 0).all()
    assert gaze.attrs["repairs"] == {"clock_jumps": 1} and "1 clock gap" in repr(gaze)


def test_integers_and_dates_are_converted_and_the_callers_arrays_stay_theirs():
    time, x = np.datetime64("2020-01-01") + np.arange(5) * np.timedelta64(4, "ms"), np.arange(5)
    gaze = gl.Gaze.from_arrays(time, x, x, pupil=x)
    x[0] = 9
    assert gaze.rate == pytest.approx(250, rel=1e-4) and gaze.position[0, 0] == gaze.data.pupil[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0], [0]), "equally long"),
        (([0, 0], [0, 1], [0, 1]), "own time"),
        (([0, 1], ["a", "b"], [0, 1]), "x must hold numbers"),
        ((np.arange(200), np.zeros(200), np.zeros(200)), "not milliseconds"),
        (([0, 0.001], [840, 841], [500, 501]), "not degrees"),
        (([0, 1], np.zeros((2, 3)), np.zeros((2, 3))), "two columns"),
    ],
)
def test_bad_arrays_are_explained(arguments, message):
    with pytest.raises(gl.InputError, match=message):
        gl.Gaze.from_arrays(*arguments)


def test_eyes_are_kept_apart():
    gaze = gl.Gaze.from_arrays([0, 0.1], [[1, 2], [np.nan, 4]], [[5, 6], [7, 8]])
    assert gaze.eye("right").position.tolist() == gaze.best_eye().position.tolist() == [[2, 6], [4, 8]]
    assert np.isnan(gaze.eye("left").position[1]).all() and gaze.velocity().dims == ("time", "axis", "eye")
    with pytest.raises(gl.InputError, match="'left'"):
        gaze.eye("left").eye("right")


def test_summary_has_a_thumbnail_and_keeps_names_as_text(reading):
    html = reading.assign_attrs(name="<b>x", task="<i>")._repr_html_()
    assert "<svg" in html and "simulated" in html and "<b>x" not in html and "<i>" not in html


@pytest.mark.parametrize(("rate", "size"), [(60, 3), (500, 5), (1000, 7), (2000, 13)])
def test_velocity_is_scipys_filter_scaled_to_the_rate(steps, rate, size):
    gaze = gl.Gaze.from_arrays(*steps(rate))
    assert np.allclose(gaze.velocity(), savgol_filter(gaze.position, size, 2, 1, 1 / rate, axis=0), atol=1e-6)


def test_velocity_crosses_neither_missing_samples_nor_gaps():
    time = np.r_[np.arange(100), 2000 + np.arange(100)] / 1000
    x = 5 * time
    x[[0, 50, -1]] = np.nan
    x[100:] += 10
    speed = gl.Gaze.from_arrays(time, x, x).velocity().values[:, 0]
    assert np.flatnonzero(np.isnan(speed)).tolist() == [*range(4), *range(47, 54), *range(196, 200)]
    assert np.allclose(speed[np.isfinite(speed)], 5)


def test_rounded_stamps_add_no_noise_to_velocity():
    time = np.arange(600) / 60
    assert np.allclose(gl.Gaze.from_arrays(time.round(3), 10 * time, time).velocity()[:, 0], 10, rtol=1e-3)


def test_spectrum_is_welchs():
    position = np.random.default_rng(0).normal(size=(2000, 2))
    _, power = spectrum(position, np.array([[0, 2000]]), 1000)
    expected = welch(position, 1000, nperseg=128, detrend="linear", axis=0)[1].sum(axis=1)
    assert np.allclose(power.mean(axis=0), expected[1:-1])


def test_artefacts_cover_the_eyelid_and_spikes_but_no_saccade(steps):
    time, x, y = steps()
    y[670:700], y[800:860] = -np.linspace(0, 40, 30), -np.linspace(40, 0, 60)
    y[700:800] = np.nan
    y[1150:1270] -= 8 * np.hanning(120)  # a half blink, which loses no sample
    x[1800] += 3
    mask = artefacts(time, np.column_stack([x, y]))
    assert mask[671:859].all() and mask[1160:1260].all() and mask[1800]
    assert mask.sum() < 190 + 120 + 10


def test_scattered_dropouts_cost_only_themselves():
    generator = np.random.default_rng(0)
    position = generator.normal(0, 0.01, (5000, 2))
    position[generator.random(5000) < 0.1] = np.nan
    assert artefacts(np.arange(5000) / 1000, position).mean() < 0.11


def test_real_blink_edges_are_masked(real_data):
    people = gl.open_gazebase(real_data / "gazebase/originals.zip")
    recordings = [gaze for _, gaze in people.map(lambda gaze: gaze, workers=1) if isinstance(gaze, gl.Gaze)]
    clean = np.concatenate([gaze.position[~artefacts(gaze.time, gaze.position)] for gaze in recordings])
    every = np.concatenate([gaze.position for gaze in recordings])
    assert np.abs(clean).max() < 26 < np.nanmax(np.abs(every))
    assert len(clean) > 0.93 * np.isfinite(every[:, 0]).sum()
