"""The Triton kernels without a GPU: their results in the interpreter, and the fallback where they cannot run."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import gazelab as gl
from gazelab.synthesis import denoiser, ekyt, inference
from gazelab.training import cuda, loop

lifecycles = runpy.run_path(str(Path(__file__).with_name("model_lifecycles.py")))


def run_in_interpreter(*arguments):
    """Triton reads TRITON_INTERPRET when it is imported, so this takes a new process."""
    pytest.importorskip("triton")
    subprocess.run([sys.executable, __file__, *arguments], check=True, env=os.environ | {"TRITON_INTERPRET": "1"})


def test_the_kernels_and_their_gradients_equal_plain_pytorch():
    run_in_interpreter()


def test_the_kernels_sample_a_real_blink_with_trained_weights(real_data, tmp_path):
    people = gl.open_gazebase(real_data / "gazebase/originals.zip")
    gl.EyeMakeYou("small").fit(lifecycles["make_people"](), steps=8, batch_size=2).save(tmp_path / "model.safetensors")
    lifecycles["cut_blink"](people, 0.7).save(tmp_path / "gaze.h5")
    run_in_interpreter(tmp_path / "model.safetensors", tmp_path / "gaze.h5")


def test_a_kernel_that_fails_or_disagrees_is_not_used(caplog):
    def raise_compiler_error(device):
        raise RuntimeError("Failed to find C compiler")

    def return_nan(device):
        cuda.validate_kernel(torch.full((3,), torch.nan), torch.ones(3), [])

    def pass_check(device):
        cuda.validate_kernel(torch.ones(3), torch.ones(3), [])

    results = [cuda._try_kernel(check, torch.device("cpu")) for check in (raise_compiler_error, return_nan, pass_check)]
    assert results == [False, False, True]
    assert "Failed to find C compiler" in caplog.text
    assert "relative error is nan" in caplog.text


def test_a_step_that_cannot_be_captured_runs_plainly(monkeypatch, caplog):
    network = torch.nn.BatchNorm1d(2)

    def fail_after_warm_up(function, example, compile):
        function(example)
        raise RuntimeError("operation not permitted when stream is capturing")

    def compute_gradients(batch):
        return {"loss": network(batch["x"])}

    monkeypatch.setattr(loop, "CudaGraph", fail_after_warm_up)
    assert loop._capture_step(network, compute_gradients, {"x": torch.ones(3, 2)}, False) is compute_gradients
    assert not network.running_mean.any()
    assert "Using plain PyTorch" in caplog.text


if __name__ == "__main__":
    torch.manual_seed(0)
    if not sys.argv[1:]:
        denoiser.check_block_kernels(torch.device("cpu"), 32, with_backward=True)
        inference.check_sampling_kernels(torch.device("cpu"), 32)
        ekyt.check_fold_kernels(torch.device("cpu"), with_backward=True)
    else:
        model, gaze = map(gl.load, sys.argv[1:])
        options = {"sampler": "ddim", "steps": 2}
        expected = model.sample(gaze, **options).position
        inference.can_run_kernel = lambda *arguments: True
        actual = model.sample(gaze, **options).position
        assert 0 < np.nanmax(np.abs(actual - expected)) < 0.01
