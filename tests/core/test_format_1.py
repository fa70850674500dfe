"""Files that commit 2c44ce7 wrote from simulated data, and the outputs that it computed from them.

Never write these files again: they stand for what users have stored. Tolerances allow for another CPU's rounding.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gazelab as gl
from gazelab.model import Model

DIRECTORY = Path(__file__).with_name("format_1")


def load_model(name):
    return Model.load(DIRECTORY / f"{name}.safetensors", device="cpu")


@pytest.fixture(scope="module")
def expected():
    with np.load(DIRECTORY / "expected_outputs.npz") as arrays:
        return dict(arrays)


@pytest.fixture(scope="module")
def gaze():
    return gl.load(DIRECTORY / "reading.h5")


def test_tables():
    table = pd.DataFrame(
        {
            "label": pd.Categorical(["pso", "blink"]),
            "onset": [0.5, np.nan],
            "count": [1, 2],
            "note": ["é", None],
            "valid": [True, False],
            "date": pd.to_datetime(["2025-01-02", "2025-03-04"]).as_unit("us"),
        },
        index=pd.Index(["a", "b"], name="name"),
    )
    loaded = gl.load(DIRECTORY / "dataframe.h5")
    pd.testing.assert_frame_equal(loaded, table)
    assert loaded.attrs == {"simulated": True, "eye": None}
    pd.testing.assert_series_equal(gl.load(DIRECTORY / "series.h5"), table["onset"])


def test_data_array():
    coords = {"model": ["é"], "lag": ("lag", [1, 2], {"units": "s"})}
    array = xr.DataArray([[1.5, np.nan]], coords, name="speed", attrs={"simulated": True, "judge": None})
    xr.testing.assert_identical(gl.load(DIRECTORY / "dataarray.h5"), array)


@pytest.mark.parametrize("name", ["synthesis_scores", "forecast_scores"])
def test_scores_give_the_same_table_cells(name):
    table = gl.score_table(gl.load(DIRECTORY / f"{name}.h5"))
    expected_table = pd.read_csv(DIRECTORY / f"{name}.csv", dtype=str, keep_default_na=False)
    assert table.to_numpy().tolist() == expected_table.iloc[:, table.index.nlevels :].to_numpy().tolist()
    assert table.attrs == {"simulated": True}


@pytest.mark.parametrize("file_name", ["split.h5", "split.csv"])
def test_forecast_split(file_name):
    parts = gl.split_parts(gl.simulate_walks(5, 12, scene=False), DIRECTORY / file_name)
    assert [list(part) for part in parts] == [["walk_02", "walk_04", "walk_05"], ["walk_01"], ["walk_03"]]


def test_synthesizer(gaze, expected):
    model = load_model("synthesizer")
    assert_allclose(model.sample(gaze, seed=1).position, expected["synthesizer"], atol=1e-3)
    assert_allclose(model.sample(gaze, seed=1, identity="new").position, expected["synthesizer_new"], atol=1e-3)
    assert_allclose(model.enrol(gaze), expected["synthesizer_enrol"], atol=1e-2)


def test_bare_identity_vector(gaze, expected):
    generated = load_model("synthesizer").sample(gaze, seed=1, identity=np.load(DIRECTORY / "identity.npy"))
    assert_allclose(generated.position, expected["synthesizer_identity"], atol=1e-3)


@pytest.mark.parametrize("name", ["eyemakeyou", "diffeyesyn"])
def test_diffusion_models(name, gaze, expected):
    """Scaling the denoiser's output by 0.9 moves each of these outputs by 0.04 degrees or more."""
    model = load_model(name)
    assert_allclose(model.enrol(gaze), expected[f"{name}_enrol"], atol=1e-3)
    assert_allclose(model.sample(gaze, seed=1).position, expected[f"{name}_ddpm"], atol=5e-3)
    for sampler in ("ddpm", "fast", "ddim"):
        assert_allclose(model.sample(gaze, seed=1, sampler=sampler).position, expected[f"{name}_{sampler}"], atol=5e-3)
    unanchored = model.sample(gaze, seed=1, sampler="fast", anchor=False)
    assert_allclose(unanchored.position, expected[f"{name}_unanchored"], atol=2e-2)


@pytest.mark.parametrize("name", ["speyegan", "vae"])
def test_event_generators(name, gaze, expected):
    model = load_model(name)
    assert_allclose(model.sample(gaze, seed=1, guided=False).position, expected[name], atol=1e-3)
    assert_allclose(model.sample(gaze, seed=1).position, expected[f"{name}_guided"], atol=1e-3)


def test_ekyt(gaze, expected):
    assert_allclose(load_model("ekyt").embed(gaze), expected["ekyt"], atol=1e-3)


@pytest.mark.parametrize(
    "name",
    [
        "mtransformer",
        "cxatransformer",
        "egocast",
        "constant_velocity",
        "linear_extrapolation",
        # These constructors stored any keyword in the configuration, and ignored it.
        "constant_velocity_unknown_keyword",
        "linear_extrapolation_unknown_keyword",
        "forecaster_unknown_keywords",
    ],
)
def test_forecast_models(name, expected):
    forecast = load_model(name).predict(gl.load(DIRECTORY / "walk.h5"), at=5.9)
    poses = np.concatenate([forecast.position[0, ::8], forecast.rotation[0, ::8]], axis=1)
    assert_allclose(poses, expected[name], atol=1e-3)


def test_synthesis_directory_opens(expected):
    corpus = gl.open_gaze(DIRECTORY / "synthetic_corpus")
    assert list(corpus) == ["reading", "saccades"]
    for name, recording in corpus.items():
        assert_allclose(recording.position, expected[f"corpus_{name}"], atol=1e-5)
        assert recording.mark == "synthetic, simulated"
