import re
import time

import numpy as np
import pytest
import rig
from gazelab.widgets import moments
from gazelab.widgets.session import SessionViewer
from playwright.sync_api import expect

import gazelab as gl

PIXEL = """(canvas, [u, v]) => {
  const side = Math.min(canvas.width, canvas.height);
  const [x, y] = [(canvas.width - side) / 2 + u * side, (canvas.height - side) / 2 + v * side];
  return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)];
}"""
# Notes what each part shows, whenever the row changes.
WATCH = f"""(view) => {{
  window.seen = [];
  const text = (selector) => view.querySelector(selector).textContent;
  new MutationObserver(() => seen.push({{
    at: performance.now(), row: Number(view.dataset.row), frame: ({rig.READ_FRAME})(view),
    note: text(".notes p"), where: text(".where"),
  }})).observe(view, {{ attributeFilter: ["data-row"] }});
}}"""


@pytest.fixture
def shows(page):
    def shows(row, frame=True):
        expect(page.locator(".session")).to_have_attribute("data-row", str(row))
        assert not frame or page.locator(".session").evaluate(rig.READ_FRAME) == row

    return shows


def test_keys_boxes_and_clicks_go_to_the_right_row(walk, page, show, press, shows, soon):
    viewer = show(gl.view(walk))
    steps = {"ArrowRight": 1, "ArrowDown": 11, "PageDown": 111, "ArrowUp": 101, "ArrowLeft": 100, "End": 899}
    for key, row in (steps | {"PageUp": 799, "Home": 0}).items():
        press(key)
        shows(row)
    press("t")
    page.keyboard.type("0:15,5d")  # D would mark the sample, if it counted as a key here
    press("Backspace", "Enter")
    shows(465)
    soon(lambda: viewer.row == 465)
    assert viewer.time == pytest.approx(15.5) and not viewer.session.bad.any()
    expect(page.locator(".status")).to_contain_text("2026-01-01 10:00:15.500 UTC")
    expect(page.locator(".stamp")).to_have_text("part 1 · frame 15")
    press("g")
    page.keyboard.type("9000\n")
    expect(page.locator(".toast")).to_have_text("Give a row from 0 to 899.")
    page.get_by_label("Go to row").fill("302")
    press("Enter")
    expect(page.locator(".problem")).to_have_text("This sample has no frame.")

    viewer.time = 4
    shows(120)
    box = page.get_by_label("Map", exact=True).bounding_box()  # six metres high, with the walker in the middle
    page.mouse.click(box["x"] + box["width"] / 2 + box["height"] / 6, box["y"] + box["height"] / 2)
    shows(150)
    lines = page.get_by_label("Time lines")
    lines.click(position={"x": lines.bounding_box()["width"] * 0.8, "y": 30})
    soon(lambda: abs(viewer.row - 720) <= 1)
    page.get_by_label("Position").fill("40")
    shows(40)

    page.locator(".status").click()
    press("f")
    shows(600)
    expect(page.locator(".status .fault")).to_contain_text("jump: Tracking moves the head 3.00 m")
    press("/")
    page.keyboard.type("zebra\n")
    shows(630)
    press("Escape", "n")
    shows(210)
    expect(page.locator(".notes mark")).to_have_text("Zebra")
    expect(page.locator(".tally")).to_have_text("1 of 2")
    viewer.row = 60
    expect(page.locator(".notes p")).to_contain_text("<b>bold</b>")
    assert page.locator(".notes :is(img, b)").count() == 0
    press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next fault")


def test_overlays_are_drawn_where_the_data_says(walk, page, show, press, shows):
    show(gl.view(walk, forecast=gl.ConstantVelocity(), time=5))
    shows(150)
    frame = page.get_by_label("Frame", exact=True)

    def is_grey(u, v):
        return np.ptp(frame.evaluate(PIXEL, [u, v])) < 12

    # The gaze ring's edge, the box's edge, and the path on the ground 3 m ahead.
    places = {"1": (0.25 - 0.036, 0.5), "2": (0.6, 0.5), "5": (0.5, 0.5 + 0.5 * moments.EYE_HEIGHT / 3)}
    assert is_grey(0.1, 0.3)
    for key, place in places.items():
        assert not is_grey(*place)
        press(key)
        assert is_grey(*place)
    press("3")
    expect(page.locator(".classes")).to_have_text("sky")
    assert np.argmax(frame.evaluate(PIXEL, [0.1, 0.3])) == 2
    press("3", "4")
    assert min(frame.evaluate(PIXEL, [0.1, 0.3])[:2]) > 200
    expect(page.locator(".map .legend")).to_contain_text("0.00 m off")
    press("Home")
    expect(page.locator(".map .legend")).to_contain_text("too little past")


def test_slow_drawing_skips_frames_pauses_at_once_and_the_last_request_wins(
    walk, page, show, press, shows, monkeypatch
):
    asked, picture = [], moments._picture

    def slow(session, row, width):
        asked.append(row)
        time.sleep(0.1)
        return picture(session, row, width)

    monkeypatch.setattr(moments, "_picture", slow)
    show(gl.view(walk, time=10.5))
    shows(315)
    page.locator(".session").evaluate(WATCH)
    press(" ")
    page.wait_for_function("seen.at(-1)?.row > 480")
    stopped = page.locator(".view").evaluate(
        "(view) => (view.dispatchEvent(new KeyboardEvent('keydown', {key: ' '})), seen.length)"
    )
    page.wait_for_timeout(1200)
    seen = page.evaluate("seen")
    assert len(seen) == stopped
    assert len(seen) < (seen[-1]["row"] - 315) / 2
    assert all(np.diff([moment["row"] for moment in seen]) > 0)
    for moment in seen:
        assert moment["frame"] == moment["row"]
        assert moment["note"].startswith(f"Second {moment['row'] // 30}:")
        assert moment["where"].startswith(f"x {moment['row'] / 30:.2f}")

    page.get_by_label("Position").evaluate(
        "(slider) => { for (let row = 700; row <= 800; row += 5) { slider.value = row; slider.oninput(); } }"
    )
    shows(800)
    assert not set(asked) & set(range(705, 795))


def test_edits_survive_undo_another_session_a_reload_and_saving(walk, page, show, press, shows, soon, tmp_path):
    bare = gl.Session.from_arrays(np.arange(120) / 60, np.linspace([0, 0, 0], [2, 0, 0], 120), name="<i>bare")
    viewer = show(SessionViewer(gl.Corpus.from_recordings([walk, bare])))
    press("d", "d", "d", "ArrowLeft", "k", "ArrowDown", "i", "ArrowDown", "o", "d", "PageDown", "d", "z")
    wanted = [0, 1, *range(13, 24)]
    expect(page.get_by_label("Redo")).to_be_enabled()
    assert np.flatnonzero(viewer.session.bad).tolist() == wanted
    expect(page.locator(".marks")).to_have_text("887 kept · 13 bad")
    viewer.row = 12
    shows(12)
    press("Enter", "ArrowRight")
    shows(24)

    page.get_by_label("Session").select_option("<i>bare")
    expect(page.locator(".head")).to_contain_text("no video")
    press("r")
    expect(page.locator(".transport")).to_contain_text(re.compile(r"/ (59|60)$"))
    press("End", "d")
    soon(lambda: viewer.session.bad[-1])
    page.reload()
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("File").fill(str(tmp_path / "clean.h5"))
    press("Enter")
    expect(page.locator(".toast")).to_contain_text("Saved")
    saved = gl.open_egotraj(tmp_path / "clean.h5")
    assert np.flatnonzero(saved["walk"].bad).tolist() == wanted
    assert saved["walk"].annotations.equals(walk.annotations)
    assert saved["<i>bare"].rate == pytest.approx(30, rel=0.02) and saved["<i>bare"].bad.sum() == 1
    assert not viewer.unsaved


def test_awkward_sessions_open_and_play_to_their_end(page, show, press, shows):
    time, place = np.arange(20) / 30, np.linspace([0, 0, 0], [1, 0, 0], 20)
    sessions = {
        "one row": gl.Session.from_arrays([0], [[0, 0, 0]]),
        "no pose": gl.Session.from_arrays(time, place * np.nan),
        "clock goes back": gl.Session.from_arrays(np.r_[time[:10], time[:10]], place),
    }
    viewer = show(SessionViewer(gl.Corpus.from_recordings(sessions), forecast=gl.ConstantVelocity()))
    for name, session in sessions.items():
        viewer.recording = name
        expect(page.get_by_label("Session")).to_have_value(name)
        shows(0, frame=False)
        press(" ")
        shows(len(session) - 1, frame=False)
        expect(page.get_by_label("Play (Space)")).to_be_visible()
