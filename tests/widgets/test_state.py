import gc

import numpy as np
import panel as pn
import pytest
from gazelab.widgets import wire
from gazelab.widgets.session import SessionViewer

import gazelab as gl


def ask(view, method, **args):
    return view._answer({"id": 1, "method": method, "args": args, "revision": view._revision})


def test_time_and_row_are_one_state(walk):
    viewer, heard = gl.view(walk), []
    viewer.param.watch(lambda change: heard.append(change.new), "row")
    viewer.time = 2.01
    assert (viewer.row, viewer.time) == (60, pytest.approx(2))
    viewer.row = 90
    assert viewer.time == pytest.approx(3) and heard == [60, 90]


def test_saving_never_replaces_another_file(walk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walk.save("walk_edited.h5")
    viewer = gl.view(walk.mark_bad([5]))
    viewer.mark(1, 3)
    with pytest.raises(gl.InputError, match="exists already"):
        viewer.save("walk_edited.h5")
    assert viewer.unsaved and viewer.save().name == "walk_edited_2.h5" and not viewer.unsaved
    viewer.undo()
    assert viewer.unsaved and np.flatnonzero(viewer.session.bad).tolist() == [5]
    viewer.redo()
    viewer.mark(5, bad=False)
    assert np.flatnonzero(gl.open_egotraj(viewer.save())["walk"].bad).tolist() == [1, 2]
    assert not gl.load("walk_edited.h5").bad.any()


def test_thinning_keeps_the_nearest_samples_and_every_annotation():
    time = np.arange(100) / 50
    session = gl.Session.from_arrays(time, np.column_stack([time, time, time]))
    viewer = gl.view(session.with_annotations([{"pose_idx": row, "annotation": str(row)} for row in (1, 51)]))
    viewer.thin()
    np.testing.assert_allclose(viewer.session.time, np.round(np.arange(60) / 30 * 50) / 50)
    assert viewer.session.annotations["pose_idx"].tolist() == [1, 31]
    with pytest.raises(gl.InputError, match="nothing to thin"):
        viewer.thin()
    viewer.undo()
    assert len(viewer.session) == 100


def test_requests_for_a_former_session_or_a_private_method_do_nothing(walk):
    viewer = SessionViewer(gl.Corpus.from_recordings({"a": walk, "b": walk}))
    late = {"method": "_mark", "args": {"start": 0, "stop": 1, "bad": True}, "revision": viewer._revision}
    viewer.recording = "b"
    assert viewer._answer(late)["stale"] and not viewer.session.bad.any()
    assert "no request" in ask(viewer, "_rebuild")["error"]


def test_a_missing_video_file_is_named_and_the_rest_works(walk):
    viewer = gl.view(walk.assign_attrs(videos=[walk.attrs["videos"][0], "gone.mp4"]))
    there, gone = ask(viewer, "_fetch", rows=[0, 500], width=400)["result"]["moments"]
    assert there["jpeg"] and "gone.mp4" in gone["problem"]


def test_forecast_paths_and_regions_reach_the_map(walk):
    model = gl.Forecaster().fit(gl.simulate_walks(4, 30, scene=False), steps=4)
    shapes = ask(gl.view(walk, forecast=model), "_fetch", rows=[150], width=400)["result"]["moments"][0]["forecast"]
    wanted, drawn = model.predict(walk, at=[5.0]), {name: own["points"] for name, own in shapes["map"].items()}
    np.testing.assert_allclose(drawn["paths"][:, -1], wanted["paths"].values[0, :, -1, ::2], atol=1e-4)
    np.testing.assert_allclose(drawn["region"][-1, :-1].mean(axis=0), drawn["mean"][0, -1], atol=1e-3)
    np.testing.assert_allclose(drawn["truth"][0, -1], [8.5, 0], atol=1e-3)


def test_a_long_recording_sends_little_and_loses_no_spike_or_gap():
    time = np.arange(600_000) / 1000
    x = np.interp(time, [300, 300.03, 300.06], [0, 7, 0])
    explorer = gl.view(gl.Gaze.from_arrays(time + 2 * (time > 100), x, x))
    drawing = ask(explorer, "_draw", choices={"window": [0, 602]}, width=800)["result"]
    curve = drawing["real"]["curves"]["x"]
    assert len(wire.pack(drawing)) < 300_000
    assert np.nanmax(curve["values"]) == pytest.approx(7)
    assert curve["time"][np.isnan(curve["values"])] == pytest.approx([102], abs=0.5)


def test_a_view_fits_in_a_panel_layout_and_forgets_it(walk):
    viewer = gl.view(walk)
    layout = pn.Column(viewer, viewer.param.time)
    assert list(viewer._hosts) == [layout[0]]
    del layout
    gc.collect()
    assert not viewer._hosts


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        ("table", {}, "Can't view this DataFrame"),
        ("walk", {"model": 1}, "Choose from: 'forecast'"),
        ("walk", {"forecast": "best"}, "forecast= takes a model"),
        ("walk", {"time": 99}, "outside walk"),
        ("walk", {"recording": "wakl"}, "Did you mean 'walk'"),
        ("gaze", {"model": "best"}, "model= takes a trained generator"),
        ("gaze", {"identities": {}}, "identities= has no effect"),
        ("walks", {"model": "best"}, "model= has no effect"),
        ("walks", {"forecast": "best"}, "forecast= takes a model"),
        ("gazes", {"forecast": gl.ConstantVelocity()}, "forecast= has no effect"),
    ],
)
def test_bad_arguments_say_how_to_mend_them(walk, subject, options, message):
    subjects = {"walk": walk, "gaze": walk.gaze(), "table": walk.annotations}
    subjects |= {f"{name}s": gl.Corpus.from_recordings([subjects[name]]) for name in ("walk", "gaze")}
    with pytest.raises(gl.InputError, match=message):
        gl.view(subjects[subject], **options)


def test_interact_rejects_a_control_that_the_function_does_not_take():
    with pytest.raises(gl.InputError, match="Did you mean 'window'"):
        gl.widgets.interact(lambda window=1: window, windwo=(1, 5))


def test_a_misspelt_keyword_of_a_path_or_a_viewer_method_gets_a_suggestion(walk, tmp_path):
    with pytest.raises(gl.InputError, match="Did you mean 'videos'"):
        gl.view(tmp_path, vidoes=tmp_path)
    with pytest.raises(TypeError, match="Did you mean 'only_edited'"):
        gl.view(walk).save(only_editd=True)


def test_the_corpus_table_hides_placeholder_subjects(walk):
    assert "subject" not in ask(gl.view(gl.Corpus.from_recordings([walk])), "open")["result"]["index"]


def test_each_kind_of_path_opens_its_view(walk, tmp_path):
    gl.export_egotraj({"b": walk, "a": walk}, tmp_path / "sessions/both.h5")
    walk.save(tmp_path / "saved.h5")
    for name in "ab":
        gl.simulate_gaze(seconds=1).save(tmp_path / f"gaze/{name}.h5")
    (tmp_path / "notes.txt").write_text("no samples here\n")
    kinds = {"sessions": "session", "saved.h5": "session", "gaze/a.h5": "gaze", "gaze": "corpus"}
    assert {path: gl.view(tmp_path / path).kind for path in kinds} == kinds
    assert gl.view(tmp_path / "sessions/both.h5").recording == "a"
    with pytest.raises(gl.InputError, match=r"(?s)Can't view .*notes.txt.*As sessions.*As gaze"):
        gl.view(tmp_path / "notes.txt")
