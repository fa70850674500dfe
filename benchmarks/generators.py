"""Sampling and training speed beside the paper's model in plain eager PyTorch, on this machine's best device.

python benchmarks/generators.py
"""

import time
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from plain_denoiser import plain_forward, plain_sample

import gazelab as gl
from gazelab.model import pick_device
from gazelab.synthesis.inference import FoldedDenoiser
from gazelab.training import loop
from gazelab.training.hardware import mixed_precision

DEVICE = pick_device()
ON_GPU = DEVICE.type == "cuda"
STEP_FLOP = 9.8e9  # one step on one window


def measure_seconds(call, repeat_count):
    durations = []
    for _ in range(repeat_count):
        started = time.perf_counter()
        call()
        if ON_GPU:
            torch.cuda.synchronize()
        durations.append(time.perf_counter() - started)
    return np.median(durations)


def make_paper_model(**options):
    """Random weights take as long as trained ones."""
    encoder = gl.EKYT()
    encoder.facts = {"published": False}
    model = gl.EyeMakeYou(encoder=encoder, **options)
    with torch.no_grad():
        for weight in model.denoiser.parameters():
            weight += 0.01 * torch.randn_like(weight)
    model.facts = {"rate": 1000.0}
    return model.to(DEVICE)


@torch.no_grad()
def benchmark_sampling():
    model = make_paper_model()
    network = model.denoiser
    conditions = torch.randn(1, 288, device=DEVICE), torch.randn(1, 128, device=DEVICE)
    noisy, guide = torch.randn(2, 1, 2, 5000, device=DEVICE)
    expected = plain_forward(network, noisy, guide, noisy.new_full((1,), 7), *conditions)
    actual = FoldedDenoiser(network, *conditions, [7.0]).bind(guide)(noisy, 7.0)
    print(f"Relative error of the fast denoiser: {(actual - expected).norm() / expected.norm():.1e}")
    for length in (5, 60):
        gaze = gl.simulate_gaze(task="TEX", seconds=length)
        windows = torch.randn(length // 5, 2, 5000, device=DEVICE)
        with mixed_precision(DEVICE):
            plain_sample(network, windows[: None if ON_GPU else 1], *conditions, steps=[1])
            plain = measure_seconds(partial(plain_sample, network, windows, *conditions), 3 if ON_GPU else 1)
        print(f"{length} s of gaze: plain {'bf16' if ON_GPU else 'float32'} sampler {plain:.3f} s")
        model.sample(gaze.between(0, length if ON_GPU else 1), sampler="fast")
        ours = measure_seconds(partial(model.sample, gaze), 9 if ON_GPU else 1)
        rate = STEP_FLOP * 50 * len(windows) / ours / 1e12
        print(f"  EyeMakeYou {ours:.4f} s, {plain / ours:.1f} times faster, {rate:.3g} TFLOP/s")
        calls = {
            "EyeMakeYou, six steps": partial(model.sample, gaze, sampler="fast"),
            "Synthesizer": partial(gl.Synthesizer.pretrained().sample, gaze),
        }
        for name, call in calls.items():
            ours = measure_seconds(call, 9 if ON_GPU or name == "Synthesizer" else 1)
            print(f"  {name} {ours:.4f} s, {plain / ours:.0f} times faster")


def compute_plain_features(encoder, speed, known):
    pooled = []
    for fold in encoder.folds:
        scores = fold.z_score(speed, known)
        active = scores
        for conv, norm in zip(fold.convs, fold.norms, strict=True):
            scores = torch.cat([scores, conv(active)], 1)
            active = norm(scores).relu()
        pooled.append(active.mean(-1).float())
    return torch.stack(pooled, 1)


def measure_step_seconds(model, corpus, **settings):
    """The second fit is timed, since kernels are chosen on first use."""
    model.fit(corpus, steps=3, progress=False, **settings)
    return model.fit(corpus, steps=60, progress=False, **settings).facts["seconds"] / 60


def benchmark_training():
    people = gl.simulate_gazebase(people=4, tasks=["TEX"], seconds=20)
    for recipe in ("preconditioned", "literal"):
        ours = measure_step_seconds(make_paper_model(recipe=recipe), people, batch_size=32, validation=0)
        model = make_paper_model(recipe=recipe)
        with (
            patch.object(type(model.denoiser), "forward", plain_forward),
            patch.object(gl.EKYT, "features", compute_plain_features),
            patch.object(loop, "_capture_step", lambda network, compute_gradients, *_: compute_gradients),
        ):
            plain = measure_step_seconds(model, people, batch_size=32, validation=0)
        print(f"Step, {recipe}: plain {plain * 1e3:.1f} ms, ours {ours * 1e3:.1f} ms, {plain / ours:.1f} times faster")


def benchmark_forecaster():
    walks = gl.simulate_walks(8, scene=False)
    torch.set_num_threads(1)
    gl.Forecaster().fit(walks, steps=10, progress=False)
    fit = partial(gl.Forecaster().fit, walks, steps=1000, progress=False)
    on_cpu, on_gpu = (measure_seconds(partial(fit, device=device), 1) for device in ("cpu", "cuda"))
    print(
        f"Forecaster, 1000 steps: one CPU core {on_cpu:.1f} s, GPU {on_gpu:.1f} s, {on_cpu / on_gpu:.1f} times faster"
    )


if __name__ == "__main__":
    print(torch.cuda.get_device_name() if ON_GPU else f"{DEVICE.type}, {torch.get_num_threads()} threads")
    benchmark_sampling()
    if ON_GPU:
        benchmark_training()
        benchmark_forecaster()
