import socket

import numpy as np
import pandas as pd
import pytest
import rig
from playwright.sync_api import expect

import gazelab as gl


def test_explorer_follows_its_thresholds_window_and_pointer(page, show, press, soon):
    time = np.arange(4000) / 1000
    steps = np.interp(time, [1, 1.04, 2, 2.04, 3, 3.04], [0, 2, 2, 10, 10, 12])  # at 50, 200 and 50 degrees a second
    explorer = show(gl.view(gl.Gaze.from_arrays(time, steps, 0 * time, name="<b>steps</b>")))
    expect(page.locator(".title")).to_have_text("<b>steps</b>")
    page.get_by_label("Detector", exact=True).select_option("I-VT")
    soon(lambda: explorer.method == "ivt")
    expect(page.locator("b.saccades")).to_have_text("3")
    page.get_by_label("Speed threshold").fill("100")
    expect(page.locator("b.saccades")).to_have_text("1")
    assert explorer.settings == {"threshold": 100}
    assert explorer.events.query("label == 'saccade'")["amplitude"].item() == pytest.approx(8, abs=0.3)

    explorer.window = (2.2, 2.8)
    expect(page.locator("b.saccades")).to_have_text("0")
    page.get_by_label("Time lines").hover()
    expect(page.locator(".stack").first).to_have_text("x10.00°")
    expect(page.locator(".dot")).to_be_visible()
    page.get_by_label("Time lines").click()
    press("ArrowLeft")
    soon(lambda: explorer.window == pytest.approx((2.05, 2.65)))


def test_explorer_redraws_synthetic_gaze_and_disables_what_the_model_lacks(page, show, soon):
    model, gaze, other = (
        gl.Synthesizer.pretrained(),
        gl.simulate_gaze(seconds=2),
        gl.simulate_gaze(subject=2, seconds=2),
    )
    model.facts = model.facts | {"rated": False}
    explorer = show(gl.view(gaze, model=model, identities={"other": other}))
    expect(page.get_by_label("Eye tiredness")).to_be_disabled()
    expect(page.locator("b.saccades")).to_have_count(2)
    picture = page.get_by_label("Scanpath, synthetic")
    before = picture.evaluate("(canvas) => canvas.toDataURL()")
    page.get_by_label("Identity", exact=True).select_option("other")
    page.get_by_label("Seed").fill("3")
    soon(lambda: explorer.seed == 3 and picture.evaluate("(canvas) => canvas.toDataURL()") != before)
    np.testing.assert_array_equal(explorer.synthetic.position, model.sample(gaze, identity=other, seed=3).position)

    model.facts = model.facts | {"rated": True}
    explorer = show(gl.view(gaze, model=model))
    page.get_by_label("Eye tiredness").fill("7")
    soon(lambda: explorer.state == {"eye_tiredness": 7})
    assert explorer.synthetic.attrs["eye_tiredness"] == 7


def test_corpus_sorts_by_quality_opens_rows_and_names_a_bad_file(page, show, press, tmp_path):
    time = np.arange(1000) / 1000
    for subject, lost in enumerate([30, 5, 100], 1):
        x = np.where(np.arange(1000) < lost, np.nan, np.sin(time))
        pd.DataFrame({"time_s": time, "x_deg": x, "y_deg": x}).to_csv(tmp_path / f"p{subject}.csv", index=False)
    (tmp_path / "p4.csv").write_text("nothing of use\n")
    browser = show(gl.view(tmp_path))
    names = page.locator("tbody td:first-child")
    expect(page.locator("tbody tr").last).to_contain_text("p4.csv")
    page.get_by_text("Lost (%)").click()
    expect(names).to_have_text(["p2", "p1", "p3", "p4"])
    page.get_by_text("Lost (%)").click()
    expect(names).to_have_text(["p3", "p1", "p2", "p4"])
    expect(page.locator("tbody tr").first).to_contain_text("10.0")
    names.first.click()
    expect(page.locator(".gaze .title")).to_have_text("p3")
    press("ArrowDown")
    expect(page.locator(".gaze .title")).to_have_text("p1")
    names.last.click()
    expect(page.locator(".toast").last).to_contain_text("p4.csv")
    assert browser.recording == browser.viewer.gaze.name == "p1"
    page.get_by_label("Filter").fill("P2")
    expect(names).to_have_text(["p2"])


def test_corpus_of_sessions_keeps_edits_and_keys_apart(walk, page, show, press, soon):
    browser = show(gl.view(gl.Corpus.from_recordings({f"walk {number}": walk for number in range(700)})))
    assert page.locator("tbody tr").count() < 60
    page.get_by_text("walk 1", exact=True).click()
    page.locator(".session .status").click()
    press("ArrowDown", "d")
    soon(lambda: browser.viewer.session.bad[10])
    assert browser.recording == "walk 1"
    browser.recording = "walk 699"
    expect(page.locator("tr[aria-selected=true]")).to_contain_text("walk 699")
    expect(page.locator(".marks")).to_have_text("900 kept · 0 bad")
    page.get_by_label("Session").select_option("walk 1")
    expect(page.locator(".marks")).to_contain_text("1 bad")
    assert browser.recording == "walk 1"


def test_review_by_keyboard_is_saved_private_and_scored(walk, page, show, press, tmp_path):
    said = {"context": "sidewalk", "agents": "none", "signals": "none", "gaze_target": "sky", "intent": "stop"}
    sample = pd.DataFrame({"session": "walk", "pose_idx": [30, 60, 90], "annotation": "<b>text</b>", **said})
    sample.loc[2, list(said)] = None

    def review(name):
        return gl.Review(sample, tmp_path, name)

    show(gl.view(review("Ann"), sessions=walk))
    expect(page.locator(".column p")).to_have_text("<b>text</b>")
    press("Enter", "2", "a", "2", "a")  # faster than the replies
    expect(page.locator(".count")).to_have_text("Frame 3 of 3 · 2 done")
    assert review("Ann").verdict(0) == said | {"agents": "pedestrians"}
    assert review("Ann").verdict(1) == said | {"context": "crosswalk"}
    press("a")
    expect(page.locator(".toast")).to_contain_text("The model gave no answer")

    show(gl.view(review("Ann"), sessions=walk))  # as after a restart
    expect(page.locator(".count")).to_have_text("Frame 3 of 3 · 2 done")
    press("ArrowLeft")
    expect(page.locator(".corrected [aria-pressed=true]")).to_contain_text("crosswalk")

    show(gl.view(review("Bo"), sessions=walk))
    expect(page.locator(".count")).to_have_text("Frame 1 of 3 · 0 done")
    assert page.locator(".chip[aria-pressed=true]").count() == 0
    press("a", "a")
    agree = page.locator(".agreement tr", has_text="Reviewers agree").locator("b")
    expect(agree).to_have_text(["50%", "50%", "100%", "100%", "100%"])
    press("ArrowLeft", "Backspace")
    expect(agree).to_have_text(["100%", "0%", "100%", "100%", "100%"])


def test_review_gives_one_verdict_for_each_deliberate_action_and_undoes_it(walk, page, show, press, tmp_path):
    labels = {"context": "sidewalk", "agents": "none", "signals": "none", "gaze_target": "sky", "intent": "stop"}
    review = gl.Review(pd.DataFrame({"session": "walk", "pose_idx": [30, 60, 90, 120], **labels}), tmp_path, "Ann")
    show(gl.view(review, sessions=walk))
    count = page.locator(".count")
    press("2", "a")
    expect(count).to_have_text("Frame 2 of 4 · 1 done")
    page.get_by_role("button", name="Accept all").dblclick(delay=150)
    page.keyboard.down("a")
    page.keyboard.down("a")  # auto-repeat
    page.keyboard.up("a")
    press("Shift+Enter", "ArrowLeft", "ArrowLeft", "ArrowLeft", "Shift+Enter", "Enter")
    expect(page.locator(".toast")).to_contain_text("keeps your correction")
    expect(count).to_have_text("Frame 1 of 4 · 3 done")
    expected = labels | {"context": "crosswalk"}
    assert review.verdict(0) == expected and review.verdict(3) == {}

    press("Backspace", "ArrowRight")
    expect(count).to_have_text("Frame 2 of 4 · 2 done")
    press("z")
    expect(count).to_have_text("Frame 1 of 4 · 3 done")
    assert review.verdict(0) == expected
    page.get_by_label("Undo (Z)").click()
    expect(count).to_have_text("Frame 3 of 4 · 2 done")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_view_works_inside_a_panel_app(walk, page, press, soon):
    import panel as pn

    viewer = gl.view(walk)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    app = pn.Column(viewer, sizing_mode="stretch_width")
    server = pn.serve(
        app,
        port=port,
        address="127.0.0.1",
        websocket_origin=f"127.0.0.1:{port}",
        threaded=True,
        show=False,
        verbose=False,
    )
    try:
        soon(lambda: is_listening(port))
        page.goto(f"http://127.0.0.1:{port}/")
        page.locator(".status").click()
        press("PageDown")
        soon(lambda: viewer.row == 100)
        assert page.locator(".session").evaluate(rig.READ_FRAME) == 100
        page.goto("about:blank")
    finally:
        server.stop()
        server.join()
