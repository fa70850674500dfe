"""Annotations go to the sample that they describe, and are refused for any other recording."""

import json

import numpy as np
import pandas as pd
import pytest

import gazelab as gl


@pytest.fixture
def table(walk, server):
    return gl.annotate(walk, model=server.model())


def test_annotations_of_an_excerpt_keep_their_time_by_every_route(walk, server, tmp_path):
    excerpt = walk.between(2, 4)
    table = gl.annotate(excerpt, model=server.model())
    gl.export_annotations(table, tmp_path / "table.json")
    gl.export_egotraj(excerpt.with_annotations(table), tmp_path / "excerpt.h5", annotations=tmp_path / "release.json")
    gl.export_egotraj(walk, tmp_path / "walk.h5")
    sessions = [walk.with_annotations(table)]
    for path in (tmp_path / "table.json", tmp_path / "release.json"):
        sessions.append(walk.with_annotations(gl.read_annotations(path)))
        sessions.append(gl.open_egotraj(tmp_path / "walk.h5", annotations=path)["walk"])
    for session in sessions:
        assert session.annotations[["pose_idx", "time"]].to_numpy().tolist() == [[20, 2], [30, 3]]


@pytest.mark.parametrize("dropped_columns", [[], ["time"]])
def test_an_excerpt_takes_only_its_own_annotations(walk, table, dropped_columns):
    tables = pd.concat([table, table.assign(session="other")]).drop(columns=dropped_columns)
    annotations = walk.between(1.5, 3).with_annotations(tables).annotations
    assert annotations[["session", "pose_idx", "time"]].to_numpy().tolist() == [["walk", 5, 2]]


def test_another_recording_is_refused_with_the_difference_named(walk, table, tmp_path):
    sessions_by_message = {
        "describe session 'walk', got session 'other'": walk.assign_attrs(name="other"),
        "start=0.000, expected start=60.000": walk.assign_attrs(start=60.0),
        "head position": walk.assign(position=walk.data.position + 1),
        "no sample at the time": walk.between(3.5, 4),
    }
    for message, session in sessions_by_message.items():
        with pytest.raises(gl.InputError, match=message):
            session.with_annotations(table)
        with pytest.raises(gl.InputError, match=message):
            gl.plot.annotations(table, session)
        with pytest.raises(gl.InputError, match=message if session.name == "walk" else "not in sessions="):
            gl.view(gl.Review(table, tmp_path, "Ann"), sessions=session)
    gl.export_egotraj(sessions_by_message["head position"], tmp_path / "other.h5")
    gl.export_annotations(table, tmp_path / "table.json")
    with pytest.raises(gl.InputError, match="head position"):
        gl.open_egotraj(tmp_path / "other.h5", annotations=tmp_path / "table.json")["walk"]


def test_a_renamed_session_accepts_its_own_annotations(walk, table):
    renamed = walk.with_annotations(table).assign_attrs(name="renamed")
    edited = renamed.with_annotations(renamed.annotations.assign(annotation="edited"))
    assert edited.annotations.annotation.tolist() == ["edited"] * 4


def test_an_annotation_follows_its_frame_to_the_row_that_now_shows_it(walk, table):
    shifted = walk.assign(video_frame=walk.data.video_frame - 2)
    annotations = shifted.with_annotations(table).annotations
    assert annotations.pose_idx.tolist() == [2, 12, 22, 32]
    np.testing.assert_allclose(annotations.timestamp, annotations.time)
    assert walk.with_annotations(annotations).annotations.pose_idx.tolist() == [0, 10, 20, 30]


@pytest.mark.parametrize("row", ["30", "30.0", " 30 ", 30.0])
def test_a_quoted_row_index_is_a_number(walk, tmp_path, row):
    records = [{"session": "walk", "pose_idx": row, "annotation": "text"}]
    (tmp_path / "notes.json").write_text(json.dumps(records))
    assert gl.read_annotations(tmp_path / "notes.json").pose_idx.tolist() == [30]
    assert walk.with_annotations(records).annotations.time.tolist() == [3]


@pytest.mark.parametrize("row", ["30.5", "thirty", True, None, [30], "nan"])
def test_any_other_row_index_is_refused(walk, tmp_path, row):
    records = [{"session": "walk", "pose_idx": row, "annotation": "text"}]
    (tmp_path / "notes.json").write_text(json.dumps(records))
    with pytest.raises(gl.InputError, match="pose_idx"):
        gl.read_annotations(tmp_path / "notes.json")
    with pytest.raises(gl.InputError, match="pose_idx"):
        walk.with_annotations(records)


def test_plots_refuse_a_time_outside_the_session(walk):
    with pytest.raises(gl.InputError, match="time=99 is outside walk"):
        gl.plot.erased_gaze(walk, 99)
