import numpy as np
import pytest
import xarray as xr

import gazelab as gl
from gazelab.clock import runs
from gazelab.gaze.simulator import traits_of


def saccades(gaze):
    """Onset, amplitude and peak speed of the true saccades."""
    place = gaze.position @ [1, 1j]
    rows = [(a, b) for a, b in runs(gaze.data.label.values == 2) if b < len(gaze)]
    return np.array(
        [(gaze.time[a], abs(place[b] - place[a]), 1000 * abs(np.diff(place[a:b])).max()) for a, b in rows]
    ).T


def jitter(gaze):
    return np.nanmedian(np.abs(np.diff(gaze.position, axis=0)))


def test_a_seed_gives_one_recording():
    first, again, other = (gl.simulate_gaze(seconds=3, seed=seed) for seed in (1, 1, 2))
    xr.testing.assert_identical(first.data, again.data)
    assert not np.allclose(first.position, other.position, equal_nan=True)
    assert "simulated" in repr(first)


@pytest.mark.parametrize("task", ["FXS", "HSS", "RAN", "TEX", "VD1", "VD2", "BLG"])
def test_labels_are_the_truth(task):
    gaze = gl.simulate_gaze(task, subject=2, seconds=40, noise=0)
    label, speed = gaze.data.label.values, 1000 * np.hypot(*np.diff(gaze.position, axis=0).T)
    assert {1, 2, 5} <= set(label)
    assert (label[np.isnan(gaze.position[:, 0])] == 5).all()
    assert speed[(label[1:] == 1) & (label[:-1] == 1)].max() < 21
    assert np.abs(gaze.position[label != 5]).max() < 25
    assert ("target" in gaze.data) == (task in ("FXS", "HSS", "RAN"))


def test_saccades_follow_the_persons_main_sequence_and_latency():
    gaze, traits = gl.simulate_gaze("RAN", subject=3, seconds=60, noise=0, blinks=False), traits_of(3)
    onset, amplitude, peak = saccades(gaze)
    assert np.median(peak / traits.peak_speed(amplitude)) == pytest.approx(1, abs=0.03)
    assert np.median(onset[amplitude > 4] % 1) == pytest.approx(traits.latency, abs=0.015)
    assert np.abs(gaze.position - gaze.data.target.values)[900::1000].mean() < 0.4


def test_each_rating_has_its_planted_effect():
    def at(**ratings):
        return gl.simulate_gaze("TEX", seconds=60, **ratings)

    def vigour(gaze):
        _, amplitude, peak = saccades(gaze)
        return np.median(peak / traits_of(1).peak_speed(amplitude))

    assert jitter(at(eye_tiredness=7)) / jitter(at(eye_tiredness=2)) == pytest.approx(4, rel=0.15)
    assert vigour(at(mental_tiredness=7)) / vigour(at()) == pytest.approx(0.79, abs=0.03)
    easy, hard = (np.median(np.diff(saccades(at(difficulty=score))[0])) for score in (1, 7))
    assert hard / easy == pytest.approx(1.24 / 0.76, rel=0.15)


def test_a_corpus_carries_the_ratings_that_shaped_it():
    corpus = gl.simulate_gazebase(people=5, tasks="TEX", rounds=[2], seconds=3)
    assert (len(corpus), corpus.mark) == (10, "simulated")
    row = corpus.index.drop(columns="simulated").loc["SIM_2004_S2_TEX"]
    xr.testing.assert_equal(corpus["SIM_2004_S2_TEX"].data, gl.simulate_gaze(seconds=3, **row).data)


@pytest.mark.parametrize(
    "wrong", [{"task": "reading"}, {"seconds": 0}, {"seconds": 1e9}, {"difficulty": 9}, {"seed": -1}]
)
def test_wrong_settings(wrong):
    with pytest.raises(gl.InputError):
        gl.simulate_gaze(**wrong)
