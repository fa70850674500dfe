import mne
import numpy as np
import pymovements as pm
import pytest
import xarray as xr

import gazelab as gl

SCREENS = {
    "eyelink_binocular_example": gl.Screen((1920, 1080), (528, 297), 650),
    "eyelink_monocular_example": gl.Screen((1280, 1024), (380, 302), 680),
    "eyelink_monocular_2khz_example": gl.Screen((1280, 1024), (380, 302), 680),
}


@pytest.fixture(params=["one eye", "two eyes"])
def gaze(request):
    left, right = (gl.simulate_gaze(seconds=3, seed=seed).position for seed in (1, 2))
    position = left if request.param == "one eye" else np.stack([left, right], axis=-1)
    time = np.arange(3000) / 1000 + 2 * (np.arange(3000) >= 1000)
    return gl.Gaze.from_arrays(time, position[:, 0], position[:, 1], simulated=True)


@pytest.mark.parametrize(("there", "back"), [("to_mne", "from_mne"), ("to_pymovements", "from_pymovements")])
def test_there_and_back_keeps_samples_gaps_and_the_mark(gaze, there, back):
    returned = getattr(gl, back)(getattr(gl, there)(gaze))
    np.testing.assert_allclose(returned.time, gaze.time, atol=1e-9)
    np.testing.assert_allclose(returned.position, gaze.position, atol=1e-9)
    assert returned.mark == "simulated"


def test_up_stays_up_in_mnes_own_pixels():
    raw = gl.to_mne(gl.Gaze.from_arrays([0, 0.01], [-10, -10], [5, 5]))
    geometry = {"screen_size": (0.528, 0.297), "screen_distance": 0.65, "screen_resolution": (1920, 1080)}
    unknown = dict.fromkeys(["onset", "model", "eye", "avg_error", "max_error", "positions", "offsets", "gaze"])
    mne.preprocessing.eyetracking.convert_units(
        raw, mne.preprocessing.eyetracking.Calibration(**unknown, **geometry), "pixels"
    )
    assert (raw.get_data()[:, 0] < [960, 540]).all()
    returned = gl.from_mne(raw, SCREENS["eyelink_binocular_example"])
    np.testing.assert_allclose(returned.position[0], [-10, 5], atol=0.02)  # the centres differ by half a pixel


def test_a_clock_too_long_for_an_even_grid_is_refused():
    with pytest.raises(gl.InputError, match="above the limit"):
        gl.to_mne(gl.Gaze.from_arrays([0, 0.001, 0.002, 1e9], [0] * 4, [0] * 4))


@pytest.mark.filterwarnings("ignore::UserWarning")  # pymovements reports what these excerpts lack
@pytest.mark.parametrize("name", SCREENS)
def test_real_asc_files_agree_with_pymovements(real_data, name):
    path, screen = real_data / f"eyelink/{name}.asc", SCREENS[name]
    ours, theirs = gl.read_gaze(path, screen=screen), pm.gaze.from_asc(path)
    np.testing.assert_allclose(gl.from_pymovements(theirs, screen).time, ours.time, atol=1e-9)
    theirs.experiment = pm.Experiment(
        *screen.pixels, *np.divide(screen.size_mm, 10), screen.distance_mm / 10, "upper left", 1000
    )
    theirs.pix2deg()
    degrees = np.array(theirs.samples["position"].to_list(), float).reshape(len(ours), -1, 2) * [1, -1]
    np.testing.assert_allclose(ours.position.swapaxes(1, -1).reshape(degrees.shape), degrees, atol=1e-9)
    np.testing.assert_allclose(gl.from_pymovements(theirs).position, ours.position)


@pytest.mark.parametrize("eyes", [(), (2,)])
def test_a_gaze_goes_to_csv_and_back_with_its_mark(eyes, tmp_path):
    x, y, pupil = np.random.default_rng(0).uniform(1, 2, (3, 200, *eyes))
    x[5] = np.nan
    gaze = gl.Gaze.from_arrays(np.arange(200) / 500, x, y, pupil=pupil, target=np.ones((200, 2)), synthetic=True)
    gl.export_table(gaze.to_frame(), tmp_path / "a.csv")
    back = gl.read_gaze(tmp_path / "a.csv")
    xr.testing.assert_allclose(back.data, gaze.data)
    assert back.mark == "synthetic"
    with pytest.raises(gl.InputError, match="export_table"):
        gaze.save(tmp_path / "a.csv")
