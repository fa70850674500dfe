import numpy as np
import pytest
import torch
from scipy.signal import savgol_filter

import gazelab as gl
from gazelab.synthesis import signals
from gazelab.synthesis.augment import remake
from gazelab.synthesis.preprocess import preprocess
from gazelab.synthesis.signals import Reference
from gazelab.synthesis.track import Track
from gazelab.synthesis.windows import open_windows

PATH = np.random.default_rng(0).normal(0, 0.05, (2, 1001)).cumsum(-1)
STEPS = torch.tensor(np.diff(PATH, prepend=PATH[:, :1]))[None]
ALL_CLEAN = torch.ones(1, 1001, dtype=torch.bool)


def test_velocity_is_savitzky_golay():
    expected = savgol_filter(PATH, 7, 2, deriv=1, delta=0.001, mode="nearest")
    np.testing.assert_allclose(signals.velocity(STEPS)[0], expected, atol=1e-9)


def test_normalisation_round_trips_and_saturates():
    speeds = torch.tensor([-5000, -500, 0, 3, 900], dtype=torch.float64)
    assert signals.normalise(speeds)[1] == pytest.approx(-(0.5**0.5))
    np.testing.assert_allclose(signals.denormalise(signals.normalise(speeds)), [-971.5, -500, 0, 3, 900], atol=0.03)


def test_the_reference_is_decimation_and_linear_interpolation():
    expected = [np.interp(np.arange(1001), np.arange(0, 1001, 50), axis[::50]) for axis in PATH]
    np.testing.assert_allclose(Reference.of(STEPS, ALL_CLEAN).slope[0].cumsum(-1), expected - PATH[:, :1], atol=1e-12)


def test_anchoring_meets_the_knots_and_leaves_fixations_level():
    true, made = torch.zeros(2, 1, 2, 1001, dtype=torch.float64)
    true[0, 0, 510:530], made[0, 0, 520:540] = 0.25, 0.2
    path = Reference.of(true, ALL_CLEAN).anchor(made).cumsum(-1)[0, 0]
    np.testing.assert_allclose(path[::50], true.cumsum(-1)[0, 0, ::50], atol=1e-12)
    assert path[515] < 0.002  # a straight-line correction would have climbed 0.3 degrees by now


def test_a_blink_stays_out_of_the_reference(blink):
    position = gl.reference(blink).position
    np.testing.assert_array_equal(np.isnan(position), np.isnan(blink.position))
    assert np.nanmax(np.abs(position - [2, 1])) < 0.7
    data = preprocess(blink)
    assert abs(data.velocity).max() < 700
    assert not data.clean[975:1155].any()
    assert data.clean[10:900].all()


def test_unchanged_windows_pass_through_augmentation():
    steps, status = STEPS.float().expand(4, -1, -1), torch.full((4, 1001), signals.CLEAN)
    made, clean = remake(steps, status, torch.tensor([False, False, True, True]), 2, 800)
    assert torch.equal(made[0, :, 1:], steps[0, :, 1:800])
    assert torch.equal(made[2], made[3])  # one group is one person
    assert not torch.allclose(made[2], made[0], atol=0.01)
    assert clean.all()


def test_windows_hold_the_recordings_own_samples(people):
    with open_windows(people, 1000) as windows:
        one = windows.of([people.subjects[1]])
        batch = one.read(np.array([0]))
        row = windows.recordings.iloc[one.table.recording[0]]
        gaze = people[list(people)[one.table.recording[0]]]
        start = one.table.start[0] - row["first"]
        np.testing.assert_allclose(
            batch["steps"][0], Track.of(gaze).steps[:, start : start + 1000], rtol=1e-3, atol=1e-6
        )
        assert batch["state"][0, 0] == gaze.attrs["difficulty"]
        groups = windows.draw_groups(np.random.default_rng(0), 4, 3, margin=200)["person"].reshape(4, 3)
        assert sorted(groups[:, 0]) == [0, 1, 2, 3]
        assert (groups == groups[:, :1]).all()
