"""Annotations, reviews, scene features and viewer edits that format version 1 wrote, from simulated data."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gazelab as gl
from gazelab.scene import features, hub


@pytest.fixture(autouse=True)
def fixture_copy(tmp_path, monkeypatch):
    """Run in a copy, since the sessions hold a relative video path and the caches are appended to."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format_1") / "scene", tmp_path / "scene"))


def assert_fixture_annotations(table):
    assert table["pose_idx"].tolist() == [0, 10, 20, 30]
    assert table["status"].tolist() == ["failed", "ok", "ok", "ok"]
    assert table["context"][1:].tolist() == ["park", "road", "plaza"]
    assert table["annotation"][1:].tolist() == ["Café ☕"] * 3
    assert set(table["model_version"]) == {"fixture"}


@pytest.mark.parametrize("path", ["annotations.json", "sidecars", "release.json"])
def test_exported_annotations_open_and_attach(path):
    table = gl.read_annotations(path)
    assert_fixture_annotations(table)
    assert_fixture_annotations(gl.load("walk.h5").with_annotations(table).annotations)
    assert_fixture_annotations(gl.open_egotraj("features_egotraj.h5", annotations=path)["walk"].annotations)


def test_saved_annotations_open():
    assert_fixture_annotations(gl.load("annotations.h5"))
    assert_fixture_annotations(gl.open_egotraj("annotated.h5")["walk"].annotations)


def test_cached_answers_are_reused_and_the_cached_failure_is_requested_again():
    requested_texts = []

    def iterate_replies(prompt, questions, constrained):
        requested_texts.extend(text for _, text in questions)
        return enumerate([""] * len(questions))

    model = SimpleNamespace(name="vlm", version="fixture", prompt="steps", batch=4, can_constrain=True)
    model.iterate_replies = iterate_replies
    table = gl.annotate(gl.load("walk.h5"), model=model, cache="cache")
    expected = gl.load("annotations.h5")
    pd.testing.assert_frame_equal(table[list(expected)], expected)
    assert len(requested_texts) == 3 and all("motion is unknown" in text for text in requested_texts)


def test_reviews_open_with_the_same_sample_verdicts_and_scores():
    table = gl.load("annotations.h5")
    assert gl.review_sample(table, 2)["time"].tolist() == [0, 2]
    assert gl.review_sample(table, 3, seed=1)["time"].tolist() == [0, 1, 2]
    review = gl.Review(table, "reviews", "Zoë Lee", simulated=True)
    assert [len(review.verdict(index)) for index in range(4)] == [0, 5, 0, 1]
    assert review.verdict(1)["context"] == "stairs" and review.verdict(3) == {"intent": "go straight"}
    gl.simulate_reviews(table, "reviews", seed=5)  # format 1 does not say which verdicts a person changed
    pd.testing.assert_frame_equal(gl.agreement(table, "reviews"), gl.load("agreement.h5"))
    pd.testing.assert_frame_equal(gl.failure_modes(table, "reviews"), gl.load("failure_modes.h5"))


def test_scene_features_open_from_each_file_and_from_the_cache(monkeypatch):
    saved = gl.load("features.h5").data
    assert saved["shot_time"].values.tolist() == [0, 2] and saved["people_pose"].shape == (2, 5, 17, 2)
    xr.testing.assert_equal(gl.open_egotraj("features_egotraj.h5")["walk"].data, saved)
    monkeypatch.setattr(features, "find_weights", lambda name: hub.Weights(name, Path("absent"), "fixture"))
    models = {name: name for name in ("detector", "pose", "segmenter", "depth")}
    xr.testing.assert_allclose(gl.scene_features(gl.load("walk.h5"), 2.0, cache="cache", **models).data, saved)


def test_viewer_edits_open():
    sessions = gl.open_egotraj("viewer_edits.h5")
    assert np.flatnonzero(sessions["walk"].bad).tolist() == [3, 5]
    thinned = sessions["fast"]
    assert len(thinned) == 30 and np.flatnonzero(thinned.bad).tolist() == [10, 11]
    assert thinned.annotations[["pose_idx", "time"]].to_numpy().tolist() == [[16, 0.54]]
