import holoviews as hv
import numpy as np
import pytest
import torch

import gazelab as gl
from gazelab.synthesis.event_models import _aim, cut_events
from gazelab.synthesis.windows import open_windows


@pytest.fixture(scope="module")
def people():
    return gl.simulate_gazebase(people=4, tasks="TEX", sessions=1, seconds=10)


@pytest.mark.parametrize("kind", ["SPEyeGAN", "VAE"])
def test_baselines_train_save_and_sample_like_any_generator(people, kind, tmp_path):
    model, gaze = getattr(gl, kind)().fit(people, steps=6, batch_size=4), next(iter(people.values())).between(0, 3)
    model.save(tmp_path / "model.safetensors")
    fake = model.sample(gaze, seed=1)
    assert "synthetic" in fake.mark and np.array_equal(np.isnan(fake.position), np.isnan(gaze.position))
    assert gl.load(tmp_path / "model.safetensors").sample(gaze, seed=1).data.identical(fake.data)
    for other in (model.sample(gaze, seed=2), model.sample(gaze, seed=1, guided=False)):
        assert not other.data.position.equals(fake.data.position)
    with pytest.raises(gl.InputError, match="takes no identity"):
        model.sample(gaze, identity=gaze)


def test_pools_hold_slow_fixations_and_fast_saccades(people):
    with open_windows(people, 5000) as windows:
        pools = cut_events(windows, 0)
    assert pools["fixation"].shape[1:] == (2, 100) and pools["saccade"].shape[1:] == (2, 30)
    assert np.median(np.abs(pools["fixation"])) < 0.01 and 0.1 < np.median(np.abs(pools["saccade"][:, 0])) <= 0.5


def test_each_gan_loss_trains_only_its_own_network():
    gan = gl.SPEyeGAN().networks["saccade"]
    for name in ("generator", "discriminator"):
        gan.zero_grad()
        gan.loss({"events": torch.ones(4, 2, 30)})[name].backward()
        assert {key.split(".")[0] for key, weight in gan.named_parameters() if weight.grad is not None} == {name}


def test_the_vae_learns(people):
    history = gl.VAE().fit(people, steps=80, batch_size=8, learning_rate=3e-3).history
    losses = history.loc[history["stage"] == "VAE saccades", "reconstruction"]
    assert losses[-5:].mean() < 0.5 * losses[:5].mean()


def test_saccades_are_turned_onto_the_fixations():
    path = np.column_stack(
        [np.interp(np.arange(900), [250, 300, 550, 600], stops) for stops in ([0, 3, 3, 1], [0, 4, 4, 4])]
    )
    saccades = np.linspace(0.02, 0.3, 200)[:, None, None] * np.tile([1.0, 0], (30, 1))
    steps = np.zeros((900, 2))
    _aim(steps, saccades, path)
    assert np.allclose(steps.cumsum(axis=0)[[200, 450, 899]], [[0, 0], [3, 4], [1, 4]], atol=0.1)


def test_the_comparison_has_a_marked_row_for_each_generator():
    gaze = gl.simulate_gaze(seconds=1)
    layout = gl.plot.comparison(gaze, {"ours": gaze.assign_attrs(synthetic=True)})
    assert layout.shape == (2, 2) and hv.render(layout.values()[2]).title.text == "ours (synthetic, simulated)"
