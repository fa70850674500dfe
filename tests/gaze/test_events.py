import numpy as np
import pandas as pd
import pymovements as pm
import pytest
from sklearn.metrics import cohen_kappa_score

import gazelab as gl
from gazelab.gaze.events import DETECTORS, sample_labels

every_method = pytest.mark.parametrize("method", DETECTORS)


def of_kind(table, label):
    return table[table["label"] == label]


@pytest.mark.parametrize("rate", [60, 120, 250, 500, 1000, 2000])
@every_method
def test_known_saccades_at_every_rate(steps, method, rate):
    table = gl.Gaze.from_arrays(*steps(rate)).events(method)
    saccades = of_kind(table, "saccade")
    assert saccades["onset"].to_numpy() == pytest.approx([0.5, 1, 1.5], abs=0.022)
    assert saccades["amplitude"].to_numpy() == pytest.approx([4, 6, 10], abs=2 if method == "idt" else 0.1)
    assert (table["duration"] > 0).all()
    assert len(of_kind(table, "fixation")) == (0 if method == "microsaccades" else 4)
    if rate >= 500:
        assert saccades["peak_velocity"].to_numpy() == pytest.approx(np.pi / 0.08 * np.array([4, 6, 10]), rel=0.03)


def test_an_overshoot_is_an_oscillation(steps):
    time, x, y = steps()
    x[1540:1570] -= 0.5 * (1 - np.cos(np.linspace(0, np.pi, 30))) / 2
    x[1570:] -= 0.5
    table = gl.Gaze.from_arrays(time, x, y).events()
    assert table["label"].tolist()[-3:] == ["saccade", "pso", "fixation"] and len(of_kind(table, "pso")) == 1


@every_method
def test_a_blink_with_eyelid_artefacts_is_one_blink_and_no_saccade(steps, method):
    time, x, y = (values[:480] for values in steps())
    y[150:175], y[260:310] = -np.linspace(0, 30, 25), -np.linspace(30, 0, 50)
    y[175:260] = np.nan
    table = gl.Gaze.from_arrays(time, x, y).events(method)
    assert table["label"][table["label"] != "fixation"].tolist() == ["blink"]
    assert of_kind(table, "blink")["duration"].item() == pytest.approx(0.16, abs=0.005)


@every_method
def test_no_event_spans_a_hole_in_the_clock(steps, method):
    time, x, y = (values[:400] for values in steps())
    time[200:] += 2
    x[200:] += 10
    table = gl.Gaze.from_arrays(time, x, y).events(method)
    assert table["duration"].tolist() == ([] if method == "microsaccades" else [0.2, 0.2])


@pytest.mark.parametrize("method", ["mnh", "ivt", "idt"])
def test_a_hundred_samples_last_100_ms(method):
    x = np.repeat([0, 10, 0], 100)
    table = gl.Gaze.from_arrays(np.arange(300) / 1000, x, 0 * x).events(method)
    assert of_kind(table, "fixation")["duration"].tolist() == [0.1] * 3


@every_method
@pytest.mark.parametrize("x", [[1.0], [1.0, 2.0], [np.nan] * 500, [0.0] * 500])
def test_recordings_with_nothing_in_them(method, x):
    table = gl.Gaze.from_arrays(np.arange(len(x)) / 1000, x, x).events(method)
    assert {"label", "onset", "duration", "amplitude", "peak_velocity", "dispersion"} <= set(table)
    assert set(table["label"]) <= {"fixation"}


def test_two_eyes_are_never_pooled(steps, tmp_path):
    time, x, y = steps()
    gaze = gl.Gaze.from_arrays(time, np.c_[x, x / 2], np.c_[y, y], simulated=True)
    table = gaze.events()
    sizes = of_kind(table, "saccade").groupby("eye")["amplitude"].max()
    assert sizes.to_dict() == pytest.approx({"left": 10, "right": 5}, abs=0.1)
    gl.save(table, tmp_path / "events.h5")
    pd.testing.assert_frame_equal(stored := gl.load(tmp_path / "events.h5"), table)
    assert stored.attrs == {"method": "mnh", "simulated": True}


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [("hmm", {}, "'idt'"), ("ivt", {"speed": 3}, "'threshold'"), ("idt", {"min_fixation": 100}, "give 0.1")],
)
def test_bad_settings_are_explained(reading, method, settings, message):
    with pytest.raises(gl.InputError, match=message):
        reading.events(method, **settings)


def test_idt_is_the_textbook_algorithm():
    gaze = gl.simulate_gaze(seconds=3, rate=250, blinks=False)
    start, expected = 0, []
    while start + 25 <= len(gaze):
        stop = start
        while stop < len(gaze) and np.ptp(gaze.position[start : stop + 1], axis=0).sum() <= 1:
            stop += 1
        expected += [(start, stop - start)] if stop - start >= 25 else []
        start = stop if stop - start >= 25 else start + 1
    assert np.allclose(of_kind(gaze.events("idt"), "fixation")[["onset", "duration"]] * 250, expected)


def test_ivt_and_microsaccades_match_pymovements():
    gaze = gl.simulate_gaze(seconds=10, blinks=False)
    velocity = gaze.velocity().values
    # pymovements counts a duration from first sample to last, one sample short of ours.
    pairs = [
        (of_kind(gaze.events("ivt"), "fixation"), pm.events.ivt(velocity, minimum_duration=59, velocity_threshold=30)),
        (gaze.events("microsaccades", min_separation=0), pm.events.microsaccades(velocity, minimum_duration=5)),
    ]
    for ours, theirs in pairs:
        assert len(ours) > 20
        assert np.allclose(ours["onset"] * 1000, theirs.frame["onset"].to_numpy())
        assert np.allclose(ours["duration"] * 1000, theirs.frame["duration"].to_numpy() + 1)


@pytest.mark.parametrize("person", ["S1", "S2", "S4"])
@pytest.mark.parametrize(("stride", "noise"), [(1, 0), (4, 0), (1, 0.05)])
def test_kappa_against_published_labels(real_data, person, stride, noise):
    file = np.load(real_data / f"labelled/lookatpoint_{person}.npz")
    x, y, truth = (file[name][::stride] for name in ("x", "y", "label"))
    jitter = np.random.default_rng(0).normal(0, noise, (2, len(x)))
    gaze = gl.Gaze.from_arrays(np.arange(len(x)) * stride / 1000, x + jitter[0], y + jitter[1])
    assert cohen_kappa_score(truth[truth > 0], sample_labels(gaze, gaze.events())[truth > 0]) > 0.8
