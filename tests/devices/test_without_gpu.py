"""Faults that a GPU would show, found on a CPU: wrong dtypes under bf16 autocast, and tensors on the wrong device."""

import runpy
from pathlib import Path

import pytest
import torch

from gazelab.synthesis import curriculum
from gazelab.training import loop

lifecycles = runpy.run_path(str(Path(__file__).with_name("model_lifecycles.py")))
simulated = runpy.run_path(str(Path(__file__).with_name("simulated_device.py")))


@pytest.mark.parametrize("name", lifecycles["MODEL_FACTORIES"])
def test_every_model_runs_under_autocast_on_another_device(name, tmp_path, monkeypatch):
    for module in (loop, curriculum):
        monkeypatch.setattr(module, "mixed_precision", lambda _: torch.autocast("cpu", cache_enabled=False))
    with simulated["SimulatedDevice"]():
        lifecycles["check_lifecycle"](name, simulated["DEVICE"], tmp_path)


def test_the_simulated_device_rejects_what_cuda_does():
    with simulated["SimulatedDevice"]():
        layer = torch.nn.Linear(2, 2).to(simulated["DEVICE"])
        with pytest.raises(RuntimeError, match="tensors on both"):
            layer(torch.ones(2))
        output = layer(torch.ones(2, device=layer.weight.device)).detach()
        with pytest.raises(TypeError, match="to NumPy"):
            output.numpy()
        assert output.cpu().numpy().shape == (2,)
