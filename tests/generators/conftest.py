import numpy as np
import pytest

import gazelab as gl


@pytest.fixture(scope="session")
def people():
    return gl.simulate_gazebase(people=4, tasks=["TEX", "RAN"], seconds=5)


@pytest.fixture(scope="session")
def diffusion_model(people):
    return gl.EyeMakeYou("small").fit(people, steps=10, batch_size=2)


@pytest.fixture(scope="session")
def pretrained():
    return gl.Synthesizer.pretrained("cpu")


@pytest.fixture(scope="session")
def blink():
    """A steady look at (2, 1) with a blink whose eyelid edges, marked valid, dive by 40 degrees."""
    time = np.arange(2345) / 1000
    x, y = np.array([[2.0], [1.0]]) + np.random.default_rng(0).normal(0, 0.005, (2, len(time)))
    y[970:1000] -= np.linspace(0, 40, 30)
    y[1100:1160] -= np.linspace(40, 0, 60)
    x[1000:1100] = x[:7] = np.nan
    return gl.Gaze.from_arrays(time, x, y, name="blink", subject=7)
