"""Runs where there is a GPU."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import gazelab as gl
from gazelab.synthesis import inference

lifecycles = runpy.run_path(str(Path(__file__).with_name("model_lifecycles.py")))
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", lifecycles["MODEL_FACTORIES"])
def test_every_model_fits_runs_and_reloads(name, tmp_path, caplog):
    lifecycles["check_lifecycle"](name, "cuda:0", tmp_path)
    assert "plain PyTorch" not in caplog.text


@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch", "ignore::UserWarning:torch")
def test_a_compiled_fit(tmp_path, caplog):
    lifecycles["check_lifecycle"]("Synthesizer", "cuda:0", tmp_path, compile=True)
    assert "plain PyTorch" not in caplog.text


@pytest.mark.parametrize("recipe", ["preconditioned", "literal"])
@pytest.mark.parametrize("model_class", [gl.EyeMakeYou, gl.DiffEyeSyn])
def test_the_fast_sampler_equals_the_plain_one_on_trained_weights(model_class, recipe, real_data, monkeypatch, caplog):
    people = gl.open_gazebase(real_data / "gazebase/originals.zip")
    encoder = gl.EKYT.from_published(real_data / "ekyt")
    model = model_class(encoder=encoder, recipe=recipe).fit(lifecycles["make_people"](), steps=60, batch_size=4)
    for seconds in (0.7, 5):
        gaze = lifecycles["cut_blink"](people, seconds)
        actual = model.sample(gaze).position
        with monkeypatch.context() as patch:
            patch.setattr(inference, "can_run_kernel", lambda *arguments: False)
            expected = model.sample(gaze).position
        assert np.nanmean(np.abs(actual - expected)) < 0.02
    longer = lifecycles["cut_blink"](people, 23.456)
    np.testing.assert_array_equal(np.isnan(model.sample(longer).position), np.isnan(longer.position))
    assert "plain PyTorch" not in caplog.text


def test_a_loaded_model_uses_the_gpu(tmp_path):
    gl.Synthesizer.pretrained("cpu").save(tmp_path / "model.safetensors")
    assert gl.load(tmp_path / "model.safetensors").device.type == "cuda"
