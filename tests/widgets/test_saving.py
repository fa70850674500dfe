"""The session viewer's edits survive the process, and its saved files never shrink."""

import re
import signal
import subprocess
import sys

import h5py
import numpy as np
import pytest
from playwright.sync_api import expect

import gazelab as gl


def make_session(name="a", speed=1.0):
    time = np.arange(100) / 50
    return gl.Session.from_arrays(time, np.outer(time, [0, 0, speed]), name=name, simulated=True)


def read_marks(path):
    return {name: np.flatnonzero(session.bad).tolist() for name, session in gl.open_egotraj(path).items()}


def damage_session(path, name):
    with h5py.File(path, "a") as file:
        del file[f"{name}/pose/position"]


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gl.export_egotraj([make_session(name) for name in "abc"], "walks.h5")
    return tmp_path / "walks.h5"


def test_a_later_save_or_backup_never_shrinks_a_saved_file(source):
    viewer = gl.view(source)
    viewer.mark(1)
    path = viewer.save()
    viewer.mark(2)
    with h5py.File(path, locking=False):  # as when the user inspects the file meanwhile
        assert sys.platform == "win32" or viewer.save(only_edited=True) == path
    viewer.save(only_edited=True)
    viewer.undo()
    assert read_marks(viewer.save_backup()) == {"a": [1]}
    assert read_marks(path) == {"a": [1, 2], "b": [], "c": []}
    damage_session(source, "b")
    with pytest.raises(gl.InputError, match="would lose session b"):
        viewer.save()
    assert read_marks(path) == {"a": [1, 2], "b": [], "c": []}


def test_a_saved_file_that_another_writer_changed_needs_overwrite(source):
    viewer = gl.view(source)
    path = viewer.save()
    gl.export_egotraj(make_session("other"), path, overwrite=True)
    with pytest.raises(FileExistsError):
        viewer.save(path)
    assert viewer.save() != path and list(read_marks(path)) == ["other"]
    viewer.save(source, only_edited=True, overwrite=True)
    assert list(read_marks(source)) == ["a", "b", "c"]


def test_saving_skips_and_names_a_damaged_session(source, page, show, press, caplog):
    damage_session(source, "b")
    viewer = show(gl.view(source))
    press("d", "s")
    page.get_by_role("button", name="Save the file").click()
    expect(page.get_by_role("dialog")).to_contain_text("Session b of")
    assert read_marks("sessions_edited.h5") == {"a": [0], "c": []}
    assert list(viewer.problems) == ["b"] and "without b" in caplog.text and not viewer.unsaved


def test_unsaved_edits_are_offered_until_they_are_saved(source):
    session = make_session().mark_bad([50])
    first = gl.view(session)
    first.mark(50, bad=False)
    first.thin()
    first.mark(10, 20)
    first.mark(30)
    first.undo()
    assert gl.view(make_session(speed=2)).recoverable == gl.view(make_session("b")).recoverable == []

    second = gl.view(session)
    assert second.recoverable == ["a"] and second.session is not first.session and len(second.session) == 100
    second.recover_edits()
    assert second.session.data.identical(first.session.data) and second.unsaved and second.recoverable == []
    assert gl.view(session).recoverable == ["a"]
    second.save()
    assert gl.view(session).recoverable == []


def test_the_edits_of_several_viewers_are_merged_and_only_discarded_on_request(source):
    for name, row in (("a", 1), ("a", 2), ("c", 3)):
        gl.view(source, recording=name).mark(row)
    viewer = gl.view(source)
    viewer.mark(4)
    viewer.recover_edits()
    assert read_marks(viewer.save_backup()) == {"a": [1, 2, 4], "c": [3]}
    assert gl.view("sessions_edited.h5").recoverable == []
    viewer.undo()
    assert np.flatnonzero(viewer.session.bad).tolist() == [4]

    other = gl.view(source)
    viewer.mark(5)  # after the offer, so the discard must keep it
    other.discard_recoverable_edits()
    assert other.recoverable == [] and gl.view(source).recoverable == ["a"]


def test_an_unwritable_cache_is_reported_and_the_edit_can_be_saved(source, page, show, press, monkeypatch):
    monkeypatch.setenv("GAZELAB_CACHE", str(source / "cache"))
    viewer = show(gl.view(source))
    press("d")
    expect(page.get_by_role("alert")).to_contain_text("Edits are in memory only")
    assert read_marks(viewer.save())["a"] == [0]
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGHUP"])
def test_marks_survive_the_end_of_the_server_and_are_restored_in_the_page(source, page, show, press, signal_name):
    command = [sys.executable, "-m", "gazelab", "view", str(source), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(re.search(r"http://\S+", process.stdout.readline())[0])
            page.locator(".status").click()
            press("d")
            expect(page.locator(".marks")).to_contain_text("1 bad")
            page.goto("about:blank")  # a pending request to the dead server would log a console error
        finally:
            process.send_signal(getattr(signal, signal_name))
    show(gl.view(source))
    expect(page.get_by_role("alert")).to_contain_text("to 1 session: a")
    expect(page.locator(".marks")).to_contain_text("0 bad")
    page.get_by_role("button", name="Restore edits").click()
    expect(page.locator(".marks")).to_contain_text("1 bad")
    expect(page.get_by_role("alert")).to_have_count(0)

    show(gl.view(source))
    page.get_by_role("button", name="Discard").click()
    assert gl.view(source).recoverable == ["a"]
    page.get_by_role("button", name="Delete the edits").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert gl.view(source).recoverable == []
