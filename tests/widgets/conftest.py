import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import gazelab as gl
from gazelab.session import rotation, shots

sys.path.insert(0, str(Path(__file__).parent))

import rig

ROWS, PART, SIDE = 900, 450, 128
JUMP, UNFILMED = 600, slice(300, 305)
MARKUP = "<img src=x onerror=console.error('ran')> <b>bold</b>"


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path_factory, monkeypatch):
    """Keep each test's unsaved edits from being offered to the next test, or to the user."""
    monkeypatch.setenv("GAZELAB_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def walk(tmp_path_factory):
    """30 s along +x at 1 m/s, with a jump. Row i has frame i and the annotation of second i // 30."""
    folder = tmp_path_factory.mktemp("video")
    videos = [folder / f"video_walk_part{part}.mp4" for part in (0, 1)]
    for part, path in enumerate(videos):
        rig.write_video(path, [np.full((SIDE, SIDE, 3), 90, np.uint8)] * PART, part * PART, preset="veryfast")
    rows = np.arange(ROWS)
    time, filmed = rows / 30, np.ones(ROWS, bool)
    filmed[UNFILMED] = False
    session = gl.Session.from_arrays(
        1_767_261_600 + time,
        np.column_stack([time, 1.6 + 0 * time, 3.0 * (rows >= JUMP)]),
        rotation.from_yaw(np.full(ROWS, 90.0)),
        gaze_direction=rotation.direction(np.column_stack([90 + 5 * np.sin(3 * time), np.cos(2 * time)])),
        gaze_pixel=np.tile([31.5, 63.5], (ROWS, 1)),
        video_segment=rows // PART,
        video_frame=rows % PART,
        has_video=filmed,
        videos=[str(path) for path in videos],
        camera={"width": SIDE, "height": SIDE, "focal": 64.0},
        name="walk",
    )
    taken = session.time[::15]
    box = np.full((len(taken), shots.PEOPLE, 4), np.nan)
    box[:, 0] = 0.6, 0.3, 0.8, 0.7
    grid = np.ones((len(taken), shots.GRID, shots.GRID))
    scene = {"people_box": box, "segmentation": grid * shots.CLASSES.index("sky"), "depth": 255 * grid}
    words = {7: "a Zebra crossing", 21: "another zebra", 2: MARKUP}
    notes = [
        {"pose_idx": 30 * second, "annotation": f"Second {second}: {words.get(second, '')}"} for second in range(30)
    ]
    return shots.attach_shots(session, shots.shots_dataset(taken, scene, "test")).with_annotations(notes)


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other modules' tests must not meet
def browser():
    if not rig.chromium_path():
        pytest.skip("Chromium is neither on PATH nor named by GAZELAB_CHROMIUM")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, rig.launch(playwright) as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """A page that fails its test on a console error or a request that would leave this computer."""
    page, faults = rig.watched_page(browser)
    page.set_default_timeout(60_000)
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def show(page):
    """Serves a view, opens it in `page`, and gives it the focus."""
    with ExitStack() as servers:

        def show(view):
            page.goto(servers.enter_context(rig.serving(view)))
            page.locator(".view[data-kind] .head").first.click(position={"x": 1, "y": 1})
            page.keyboard.press("Shift")
            return view

        yield show
        page.goto("about:blank")


@pytest.fixture
def press(page):
    return lambda *keys: [page.keyboard.press(key) for key in keys]


@pytest.fixture
def soon(page):
    """Waits until something that the page reports to Python has become true there."""

    def soon(condition):
        for _ in range(600):
            if condition():
                return
            page.wait_for_timeout(50)
        assert condition()

    return soon
