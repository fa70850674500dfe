import pytest
import torch

from gazelab.model import seeded
from gazelab.training import Training, train


def regress(size, stop=None, **settings):
    """Learn a linear map whose inputs vary a hundred times more along some oblique directions than along others."""
    with seeded(0):
        network, truth = torch.nn.Linear(size, size), torch.randn(size, size) / size**0.5
        mixing = torch.logspace(0, -2, size)[:, None] * torch.linalg.qr(torch.randn(size, size)).Q
    steps = iter(range(10**6))

    def loss(batch):
        if next(steps) == stop:
            raise KeyboardInterrupt
        inputs = batch["x"] @ mixing
        return {"error": (network(inputs) - inputs @ truth.T).square().mean()}

    settings = Training(steps=300, learning_rate=0.03, device="cpu", progress=False).update(**settings)
    train(network, loss, lambda generator: {"x": generator.normal(size=(64, size)).astype("f4")}, settings)
    return network.weight.detach(), truth


def test_it_finds_the_faint_directions_that_adamw_misses():
    soap, adamw = (torch.dist(*regress(24, optimizer=name)) for name in ("soap", "adamw"))
    assert soap < adamw / 2


def test_on_thin_weights_it_is_adamw():
    soap, adamw = (regress(8, optimizer=name, steps=30, weight_decay=0.1)[0] for name in ("soap", "adamw"))
    torch.testing.assert_close(soap, adamw, atol=1e-4, rtol=0)


@pytest.mark.parametrize("stop", [1, 37])
def test_it_resumes_to_the_same_weights(tmp_path, stop):
    settings = {"optimizer": "soap", "steps": 60}
    with pytest.raises(KeyboardInterrupt):
        regress(24, stop, checkpoint=tmp_path, checkpoint_seconds=0, **settings)
    assert torch.equal(regress(24, checkpoint=tmp_path, **settings)[0], regress(24, **settings)[0])
