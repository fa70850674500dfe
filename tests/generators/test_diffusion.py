import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import gazelab as gl
from gazelab.model import seeded
from gazelab.synthesis import diffusion, losses
from gazelab.synthesis.inference import FoldedDenoiser
from gazelab.synthesis.recipes import LiteralRecipe, PreconditionedRecipe
from gazelab.synthesis.track import Track

plain_forward = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/plain_denoiser.py"))["plain_forward"]


def normals(seed, *shape):
    generator = torch.Generator().manual_seed(seed)
    return lambda: torch.randn(shape, generator=generator)


def test_ddpm_matches_diffusers():
    from diffusers import DDPMScheduler

    def denoiser(noisy, step):
        return torch.sin(noisy + step / 10)

    scheduler, generator = DDPMScheduler(50, 1e-4, 0.05, clip_sample=False), torch.Generator().manual_seed(1)
    expected = start = normals(0, 1, 2, 100)()
    for step in scheduler.timesteps:
        expected = scheduler.step(denoiser(expected, step), step, expected, generator).prev_sample
    torch.testing.assert_close(diffusion.denoise(denoiser, start, normals(1, 1, 2, 100)), expected, atol=1e-3, rtol=0)


def test_six_steps_fall_at_diffwaves_times():
    seen = []
    diffusion.denoise(lambda noisy, step: seen.append(step) or noisy, torch.zeros(1), normals(0, 1), "fast")
    np.testing.assert_allclose(seen, [42.919, 22.992, 10.452, 4.087, 0.894, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("sampler", "steps", "kept"), [("ddpm", None, 0.92), ("ddim", 50, 0.96), ("ddim", 10, 0.85), ("fast", None, 0.65)]
)
def test_samplers_recover_a_known_gaussian(sampler, steps, kept):
    """With the ideal denoiser the mean is exact, and fewer steps lose some of the spread."""
    mean, deviation, fresh = 0.4, 0.3, normals(0, 100_000)

    def ideal(noisy, step):
        signal = np.interp(step, np.arange(50), diffusion.SIGNAL**0.5) ** 2
        return (1 - signal) ** 0.5 * (noisy - signal**0.5 * mean) / (signal * deviation**2 + 1 - signal)

    start = diffusion.diffuse(mean + deviation * fresh(), fresh(), torch.tensor(diffusion.levels(sampler, steps)[0]))
    made = diffusion.denoise(ideal, start.float(), fresh, sampler, steps)
    assert made.mean().item() == pytest.approx(mean, abs=0.004)
    assert kept < made.std().item() / deviation < 1.01


@pytest.mark.parametrize("length", [300, 1500])
@torch.no_grad()
def test_the_fast_denoisers_equal_the_plain_one(length):
    network = gl.EyeMakeYou().denoiser
    assert [block.conv.dilation[0] for block in network.blocks] == [2**power for power in range(10)] * 3
    with seeded(0):
        for weight in network.parameters():
            weight += 0.02 * torch.randn_like(weight)
        noisy, guide, *conditions = (torch.randn(1, *shape) for shape in [(2, length), (2, length), (288,), (128,)])
    inputs = noisy, guide, noisy.new_full((1,), 3.5), *conditions
    expected = plain_forward(network, *inputs)
    for result in (network(*inputs), FoldedDenoiser(network, *conditions, [9.0, 3.5]).bind(guide)(noisy, 3.5)):
        assert (result - expected).norm() / expected.norm() < 1e-4


@pytest.mark.parametrize("sampler", ["ddpm", "fast"])
def test_an_untrained_preconditioned_network_is_the_ideal_gaussian_denoiser(sampler):
    """With no network output, sampling returns the reference plus noise of at most the assumed deviation."""
    recipe = PreconditionedRecipe()
    draw_noise = normals(0, 100_000)
    reference = torch.full((100_000,), 0.4)
    levels = diffusion.levels(sampler)
    levels_by_step = dict(zip(diffusion.find_steps(levels), levels, strict=True))

    def predict_noise(noisy, step):
        return recipe.predict_noise(torch.zeros_like, noisy, reference, levels_by_step[step])

    start = diffusion.diffuse(reference, draw_noise(), torch.tensor(levels[0]))
    generated = diffusion.denoise(predict_noise, start, draw_noise, sampler)
    assert generated.mean().item() == pytest.approx(0.4, abs=3e-4)
    assert 0.6 < generated.std().item() / recipe.deviation < 1


def test_the_recipe_is_saved_and_checked(people, tmp_path):
    model = gl.EyeMakeYou("small", recipe="literal").fit(people, steps=2, batch_size=2)
    assert list(model.weights) == ["noise", "identity", "spectral", "drift", "smoothness"]
    assert list(gl.DiffEyeSyn("small", recipe="literal").weights) == ["noise", "identity"]
    model.save(tmp_path / "model.safetensors")
    assert type(gl.load(tmp_path / "model.safetensors").recipe) is LiteralRecipe
    with pytest.raises(gl.InputError, match="Did you mean 'literal'"):
        gl.EyeMakeYou(recipe="litteral")


def test_loss_terms_by_hand():
    still, mask = torch.zeros(1, 2, 1000), torch.ones(1, 1000, dtype=torch.bool)
    assert losses.drift(still + 2, still, mask).item() == pytest.approx(1.001)  # 2 degrees a second, for a second
    zigzag = still + torch.arange(1000) % 2
    assert losses.smoothness(zigzag, still, still[:, 0] + 30, mask).item() == pytest.approx(np.exp(-1))
    identity_loss = losses.identity(torch.tensor([[1.0, 0], [-1, -1]]), torch.ones(2, 2), torch.tensor([True, False]))
    assert identity_loss.item() == pytest.approx(1 - 0.5**0.5)
    assert losses.spectral(zigzag, zigzag) == 0 < losses.spectral(zigzag, still)


def test_eyelid_artefacts_do_not_reach_the_loss(diffusion_model, blink):
    steps, status = Track.of(blink).tensors("cpu")
    worse = steps.clone()
    worse[..., 985] -= 9
    worse[..., 1130] += 9
    terms = []
    for signal in (steps, worse):
        batch = {"steps": signal, "status": status, "task": torch.zeros(1, dtype=int), "state": torch.ones(1, 3)}
        with seeded(0):
            terms.append({name: term.item() for name, term in diffusion_model.loss(batch).items()})
    assert list(terms[0]) == ["noise", "identity", "spectral", "drift", "reconstruction", "speeds"]
    assert terms[1] == pytest.approx(terms[0], rel=1e-3, abs=1e-6)


def test_the_noise_loss_falls(people, diffusion_model):
    encoder = gl.EKYT(1, light=True)
    encoder.load_state_dict(diffusion_model.encoder.state_dict())
    encoder.facts = {"steps": 1}
    model = gl.DiffEyeSyn("small", encoder=encoder, recipe="literal", weights={"identity": 0})
    model.fit(people, steps=60, batch_size=2)
    assert model.history.noise.tail(10).mean() < 0.5 * model.history.noise[1]
    assert model.encoder.fingerprint == encoder.fingerprint
    with pytest.raises(gl.InputError, match="DiffEyeSyn takes no state"):
        model.sample(next(iter(people.values())), state=[1, 1, 1])
