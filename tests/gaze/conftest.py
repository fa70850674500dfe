import numpy as np
import pytest

import gazelab as gl


@pytest.fixture(scope="session")
def steps():
    """Makes 2 s of gaze with saccades of +4 degrees at 0.5 s, -6 at 1 s and +10 at 1.5 s, each lasting 40 ms."""

    def make(rate=1000, noise=0.005):
        time = np.arange(2 * rate) / rate
        x = sum(
            size * (1 - np.cos(np.pi * np.clip((time - at) / 0.04, 0, 1))) / 2
            for at, size in [(0.5, 4), (1, -6), (1.5, 10)]
        )
        jitter = np.random.default_rng(0).normal(0, noise, (2, len(time)))
        return time, x + jitter[0], jitter[1]

    return make


@pytest.fixture(scope="session")
def reading():
    return gl.simulate_gaze("TEX", seconds=10)
