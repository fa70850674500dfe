import numpy as np
import pytest

import gazelab as gl
from gazelab.session import rotation

TINY = {"width": 16, "hidden": 16, "patch": 15, "knots": 3}


@pytest.fixture(scope="session")
def walks():
    """Short simulated walks with every scene input."""
    return gl.simulate_walks(5, 12)


@pytest.fixture(scope="session")
def long_walks():
    return gl.simulate_walks(16, scene=False).split(0.4)


@pytest.fixture(scope="session")
def forecaster(long_walks):
    return gl.Forecaster(width=48, members=4).fit(long_walks[0], steps=500, batch_size=128, progress=False)


@pytest.fixture(scope="session")
def models(walks):
    """One of each kind, with every input and barely trained."""
    train, every = walks.select(subject=["P01", "P02", "P03"]), "YCBPSDG"
    kinds = {
        "constant": gl.ConstantVelocity(),
        "tuned": gl.ConstantVelocity("tuned"),
        "linear": gl.LinearExtrapolation(),
        "early": gl.MTransformer(every, "small", **TINY),
        "cascade": gl.CXATransformer(every, "small", **TINY),
        "pooled": gl.EgoCast("YG", "small", **TINY),
        "ours": gl.Forecaster(every, width=16, members=2),
    }
    fitted = {name: model.fit(train, steps=4, batch_size=16, progress=False) for name, model in kinds.items()}
    fitted["ours"].use(every)
    return fitted


@pytest.fixture(scope="session")
def stroll():
    """Makes a walker who starts along `yaw`, turns right at `turning` degrees a second and faces the way ahead."""

    def make(speed=1.0, yaw=0.0, turning=0.0, time=None, **attrs):
        time = np.arange(300) / 30 if time is None else time
        heading = yaw + turning * time
        if turning:
            ground = (
                speed / np.radians(turning) * (np.exp(1j * np.radians(heading)) - np.exp(1j * np.radians(yaw))) / 1j
            )
        else:
            ground = speed * time * np.exp(1j * np.radians(yaw))
        position = np.column_stack([ground.imag + 3, 1.6 + 0 * time, ground.real - 7])
        return gl.Session.from_arrays(time, position, rotation.from_yaw(heading), **attrs)

    return make
