"""Generators' and encoders' arguments have an effect or raise, and their outputs are finite."""

import numpy as np
import pytest

import gazelab as gl
from gazelab.synthesis.curriculum import Curriculum
from gazelab.synthesis.windows import open_windows


def test_own_enrolment_has_its_effect_on_a_rated_corpus(people):
    model = gl.Synthesizer("small", enrolment="own")
    with open_windows(people, 1000) as windows:
        batch = Curriculum(model, windows, windows.of([]), model.defaults).draw(windows, np.random.default_rng(0))
    assert np.isfinite(batch["state"]).all()
    np.testing.assert_array_equal(batch["enrolment"], np.eye(16))


def test_invalid_or_ineffective_arguments_raise():
    for call, message in [
        (lambda: gl.EKYT(0), "folds must be"),
        (lambda: gl.Synthesizer("small", weights={"flow": -1}), "zero or more"),
        (lambda: gl.make_generator("VAE", "paper"), "has no effect"),
    ]:
        with pytest.raises(gl.InputError, match=message):
            call()


def test_a_non_finite_embedding_raises():
    encoder = gl.EKYT(1, light=True)
    encoder.folds[0].head.bias.data[0] = np.nan
    with pytest.raises(FloatingPointError, match="the embedding"):
        encoder.embed(gl.simulate_gaze(seconds=1))
