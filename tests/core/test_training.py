import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import gazelab as gl
from gazelab.model import seeded
from gazelab.training import Training, train
from gazelab.training.hardware import suppress_spin_waiting


def fit(poison=None, **settings):
    """Learn y = 3x through dropout and batch statistics, so that any lost state changes the result."""
    with seeded(0):
        network = torch.nn.Sequential(
            torch.nn.Linear(1, 16), torch.nn.BatchNorm1d(16), torch.nn.Dropout(0.05), torch.nn.Linear(16, 1)
        )
    calls = iter(range(1, 10**6))

    def loss(batch):
        error = (network(batch["x"]) - 3 * batch["x"]).square().mean()
        return {"error": error * poison(next(calls)) if poison and network.training else error}

    def draw(generator):
        return {"x": generator.normal(size=(64, 1)).astype("f4")}

    settings = Training(steps=100, learning_rate=0.05, device="cpu").update(**settings)
    history = train(network, loss, draw, settings, validation=[draw(np.random.default_rng(9))])
    return torch.cat([value.flatten() for value in network.state_dict().values()]), history


def test_it_learns_and_reports():
    seen, state = [], torch.get_rng_state()
    _, history = fit(callback=seen.append)
    assert history.validation.count() == 10
    assert history.validation.iloc[-1] < 0.05
    assert len(seen[-1]) == 100
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("keep_best", [False, True])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, keep_best):
    def interrupt(step):
        if step == 37:
            raise KeyboardInterrupt
        return 1

    with pytest.raises(KeyboardInterrupt):
        fit(interrupt, checkpoint=tmp_path, checkpoint_seconds=0, keep_best=keep_best)
    steps = []
    resumed, history = fit(lambda step: steps.append(step) or 1, checkpoint=tmp_path, keep_best=keep_best)
    assert (len(steps), len(history)) == (64, 100)
    assert torch.equal(resumed, fit(keep_best=keep_best)[0])
    with pytest.raises(gl.InputError, match=r"another run \(it differs in seed\)"):
        fit(checkpoint=tmp_path, seed=1, keep_best=keep_best)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    assert subprocess.run([sys.executable, __file__, "killed", tmp_path]).returncode == -signal.SIGKILL
    assert torch.equal(fit(checkpoint=tmp_path)[0], fit()[0])


def test_two_processes_end_on_the_same_weights(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run([*torchrun, "--master-port=29617", __file__, "team", tmp_path], check=True, timeout=300)
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in (0, 1))
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, fit()[0])  # each process brought its own batches


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_spin_waiting_is_suppressed_by_more_threads_than_cpus():
    def count_threads():
        return len(list(Path("/proc/self/task").iterdir()))

    initial_thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        outside = count_threads()
        python_threads = threading.active_count()
        with suppress_spin_waiting():
            openmp_workers = count_threads() - outside - (threading.active_count() - python_threads)
        assert openmp_workers >= os.cpu_count()
        assert threading.active_count() == python_threads
    finally:
        torch.set_num_threads(initial_thread_count)


def test_a_fit_accepts_the_tf32_setting():
    expected, _ = fit(steps=3)
    matmul = torch.backends.cuda.matmul
    previous = matmul.fp32_precision
    matmul.fp32_precision = "tf32"
    try:
        assert torch.equal(fit(steps=3)[0], expected)
    finally:
        matmul.fp32_precision = previous


def test_nan_names_the_step():
    with pytest.raises(FloatingPointError, match="step 5: NaN or infinity in loss, error"):
        fit(lambda step: np.nan if step == 5 else 1)


def test_a_misspelt_setting_lists_the_real_ones():
    with pytest.raises(gl.InputError, match=r"'step'.*'steps'"):
        fit(step=3)


if __name__ == "__main__":
    mode, folder = sys.argv[1:]
    if mode == "killed":
        fit(lambda step: step < 50 or signal.raise_signal(signal.SIGKILL), checkpoint=folder, checkpoint_seconds=0)
    else:
        weights, _ = fit(checkpoint=folder)
        np.save(f"{folder}/{torch.distributed.get_rank()}.npy", weights)
