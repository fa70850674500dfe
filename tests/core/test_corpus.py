import os
from functools import partial

import numpy as np
import pandas as pd
import pytest

import gazelab as gl
from gazelab import clock
from gazelab.bootstrap import bootstrap
from gazelab.parallel import ordered_map


def still(level, **attrs):
    if np.isnan(level):
        raise gl.InputError("b.csv is cut short")
    return gl.Gaze.from_arrays(np.arange(100) / 1000, np.full(100, level), np.zeros(100), **attrs)


@pytest.fixture
def corpus():
    return gl.Corpus.from_recordings(still(n, name=f"r{n}", subject=n // 2, task="AB"[n % 2]) for n in range(10))


def test_split_keeps_people_apart(corpus):
    train, test = corpus.split(seed=3)
    assert (len(train), len(test)) == (8, 2)
    assert not set(train.subjects) & set(test.subjects)
    with pytest.raises(gl.InputError, match="test side is empty"):
        corpus.select(subject=1).split()


def test_select(corpus):
    assert list(corpus.select(task="B", subject=[0, 4])) == ["r1", "r9"]
    with pytest.raises(gl.InputError, match=r"task has \['A', 'B'\]"):
        corpus.select(task="TEX")
    with pytest.raises(gl.InputError, match="Unknown column 'tsak'"):
        corpus.select(tsak="A")


def test_a_bad_file_is_named_and_the_rest_proceed(caplog):
    corpus = gl.Corpus(pd.DataFrame(index=["b", "a"]), {"a": partial(still, 2), "b": partial(still, np.nan)})
    table = corpus.tabulate(lambda gaze: pd.Series({"x": float(gaze.data.position[0, 0])}))
    assert table.x["a"] == 2
    assert table.problem.to_dict() == {"a": "", "b": "b.csv is cut short"}
    assert "b.csv" in caplog.text


def test_recordings_are_immutable(corpus):
    gaze = corpus["r1"]
    with pytest.raises(ValueError, match="read-only"):
        gaze.data.position.values[0] = 9
    gaze.data.attrs["subject"] = 9
    assert gaze.attrs["subject"] == 0
    assert gaze.duration == pytest.approx(0.1)
    assert len(gaze.between(0.01, 0.03)) == 20


def test_processes_keep_the_order():
    results = list(ordered_map(lambda n: (n * n, os.getpid()), range(20), workers=2))
    assert [square for square, _ in results] == [n * n for n in range(20)]
    assert os.getpid() not in {pid for _, pid in results}


def test_rate_of_rounded_stamps_with_a_gap():
    time = np.delete(np.round(np.arange(6001) / 60, 3), slice(30, 60))
    assert clock.rate(time) == pytest.approx(60, abs=1e-3)
    assert clock.runs(np.ones(len(time), bool), clock.gaps(time)).tolist() == [[0, 30], [30, len(time)]]


def test_bootstrap_matches_the_normal_interval():
    values = np.random.default_rng(0).normal(size=400)
    estimate, low, high = bootstrap(lambda drawn: values[drawn].mean(), len(values)).values
    assert estimate == values.mean()
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
