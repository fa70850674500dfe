"""Fit, run, save and load each model on a given device."""

from functools import cache

import numpy as np
import torch

import gazelab as gl

TINY_TRANSFORMER = {"width": 16, "hidden": 16, "patch": 15, "knots": 3}


@cache
def make_people():
    return gl.simulate_gazebase(people=4, tasks=["TEX"], seconds=5)


@cache
def make_walks():
    return gl.simulate_walks(3, 12)


@cache
def make_dense_encoder():
    return gl.EKYT(2).fit(make_people(), steps=1, batch_size=4, device="cpu", progress=False)


def cut_blink(corpus, seconds):
    """Return `seconds` of a reading recording, starting shortly before a blink."""
    gaze = next(iter(corpus.select(task="TEX").values()))
    onset = gaze.events().query("label == 'blink' and onset > 1")["onset"].iloc[0]
    return gaze.between(onset - 0.3, onset - 0.3 + seconds)


MODEL_FACTORIES = {
    "EKYT": lambda: gl.EKYT(1),
    "Synthesizer": lambda: gl.Synthesizer("small"),
    "pretrained Synthesizer": lambda: gl.Synthesizer.pretrained("cpu"),
    "Synthesizer with a dense encoder": lambda: gl.Synthesizer("small", encoder=make_dense_encoder()),
    "EyeMakeYou": lambda: gl.EyeMakeYou("small"),
    "DiffEyeSyn": lambda: gl.DiffEyeSyn("small", encoder=make_dense_encoder()),
    "SPEyeGAN": gl.SPEyeGAN,
    "VAE": gl.VAE,
    "Forecaster": lambda: gl.Forecaster("YCBPSDG", width=16, members=2),
    "MTransformer": lambda: gl.MTransformer("YCBPSDG", "small", **TINY_TRANSFORMER),
    "CXATransformer": lambda: gl.CXATransformer("YCBPSDG", "small", **TINY_TRANSFORMER),
    "EgoCast": lambda: gl.EgoCast("YG", "small", **TINY_TRANSFORMER),
}


def compute_output(model):
    if isinstance(model, gl.ForecastModel):
        return model.predict(next(iter(make_walks().values())), at=[5.0])["position"].values
    gaze = gl.simulate_gaze(seconds=1.2, blinks=False)
    return model.embed(gaze) if isinstance(model, gl.EKYT) else model.sample(gaze, seed=1).position


def check_lifecycle(name, device, directory, **settings):
    model = MODEL_FACTORIES[name]()
    corpora = make_walks().split() if isinstance(model, gl.ForecastModel) else [make_people()]
    model.fit(*corpora, steps=4, batch_size=4, device=device, progress=False, **settings)
    expected = compute_output(model)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(compute_output(model), expected)

    path = directory / f"{name}.safetensors"
    model.save(path)
    loaded = type(model).load(path, device)
    np.testing.assert_array_equal(compute_output(loaded), expected)
    for each in (model, loaded):
        assert {tensor.device for tensor in (*each.parameters(), *each.buffers())} == {torch.device(device)}
