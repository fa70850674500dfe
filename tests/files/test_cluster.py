import os
from operator import methodcaller

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import gazelab as gl
from gazelab import limits


@pytest.fixture
def corpus(saved, tmp_path):
    saved("n,x,y\n0,1,1\n1,1", "S_1009_S1_TEX.csv")
    for name, gaze in gl.simulate_gazebase(people=6, tasks=["TEX", "RAN"], seconds=2).items():
        rows = pd.DataFrame(gaze.position, columns=["x", "y"]).round(4).to_csv(index_label="n")
        saved(rows, f"{name.replace('SIM', 'S')}.csv")
    return gl.open_gazebase(tmp_path)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path_factory.mktemp("dask")}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def test_a_cluster_gives_the_same_table_though_a_worker_dies(corpus, client, tmp_path):
    victim = tmp_path / "victim"

    def features(gaze):
        if gaze.name == "S_1004_S1_TEX" and not victim.exists():
            victim.write_text(str(os.getpid()))
            os._exit(1)  # as abrupt as a kill: the task and the results that this worker holds are lost
        return gaze.features()

    here = corpus.tabulate(methodcaller("features"), workers=1)
    there = corpus.tabulate(features, client=client)
    assert int(victim.read_text()) != os.getpid()
    assert "cut short" in there.loc["S_1009_S1_TEX", "problem"]
    pd.testing.assert_frame_equal(there, here, check_exact=True)


def test_checks_and_synthesis_on_a_cluster(client, tmp_path):
    walks = gl.simulate_walks(people=2, duration=10, scene=False)
    pd.testing.assert_frame_equal(gl.walk_statistics(walks, client=client), gl.walk_statistics(walks))
    pd.testing.assert_frame_equal(walks.check(client=client), walks.check())
    people, model = gl.simulate_gazebase(people=3, tasks="TEX", sessions=1, seconds=2), gl.Synthesizer.pretrained()
    here, there = (
        model.sample_corpus(people, tmp_path / "a"),
        model.sample_corpus(people, tmp_path / "b", client=client),
    )
    for name in people:
        np.testing.assert_allclose(there[name].position, here[name].position, atol=1e-4)


def test_local_processes_give_the_same_table_under_the_same_limits(corpus, monkeypatch):
    monkeypatch.setattr("gazelab.parallel.HELD", 5)

    def mean(gaze):
        return pd.Series({"x": gaze.data.position.mean().item(), "limit": limits.SAMPLES})

    monkeypatch.setattr(limits, "SAMPLES", 5000)
    pd.testing.assert_frame_equal(corpus.tabulate(mean, workers=2), corpus.tabulate(mean, workers=1), check_exact=True)
