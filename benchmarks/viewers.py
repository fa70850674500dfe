"""How the session viewer feels in headless Chromium: a 15-minute session with 1024 x 1024 video, against its bars.

python benchmarks/viewers.py [--key-interval FRAMES] [--hosts server jupyterlab] [--forecast]
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from gazelab.widgets.moments import moments
from PIL import Image
from playwright.sync_api import sync_playwright

import gazelab as gl
from gazelab.session import shots

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/widgets"))
import rig

ROWS, PART, SIDE = 27_000, 5400, 1024

# Each time runs from the event until the browser has drawn the frame that follows the change of row.
MEASURE = """async (session) => {
  const view = session.closest(".view"), slider = session.querySelector("[aria-label=Position]");
  const rest = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
  const press = (key) => view.dispatchEvent(new KeyboardEvent("keydown", { key }));
  const row = () => Number(session.dataset.row);
  async function timed(action, wanted) {
    const began = performance.now();
    await new Promise((done) => {
      const watcher = new MutationObserver(() => row() === wanted && (watcher.disconnect(), done()));
      watcher.observe(session, { attributeFilter: ["data-row"] });
      action();
    });
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const took = performance.now() - began;
    await rest(150);
    return took;
  }
  const seek = (wanted) => timed(() => ((slider.value = wanted), slider.oninput()), wanted);
  const result = { seek: [], forward: [], back: [] };
  for (let count = 1; count <= 21; count++) result.seek.push(await seek(100 + ((count * 7919) % 26000)));
  for (let count = 0; count < 15; count++) result.forward.push(await timed(() => press("ArrowRight"), row() + 1));
  await seek(9000);
  for (let count = 0; count < 15; count++) result.back.push(await timed(() => press("ArrowLeft"), row() - 1));

  await seek(5300);  // so that playback crosses into the next video file
  const [first, began, painted] = [row(), performance.now(), new Set()];
  press(" ");
  while (performance.now() - began < 6000) {
    await new Promise(requestAnimationFrame);
    painted.add(row());
  }
  const seconds = (performance.now() - began) / 1000;
  press(" ");
  return { ...result, rate: (painted.size - 1) / seconds, pace: (row() - first) / 30 / seconds };
}"""


def long_session(folder: Path, key_interval: int) -> tuple[gl.Session, int]:
    """Walks laid end to end, and five 3-minute files that loop one clip of the filmed walk. Also the clip's length."""
    filmed, rng = gl.open_walks()["filmed_walk"], np.random.default_rng(0)
    length = key_interval * max(1, 120 // key_interval)
    grain = rng.integers(0, 6, (4, SIDE, SIDE, 1), np.uint8)  # as from a sensor, so that decoding is not too easy
    pictures = (
        np.minimum(Image.fromarray(picture).resize((SIDE, SIDE)), 250) + grain[number % 4]
        for number, picture in enumerate(filmed.frames(range(30, 30 + length)))
    )
    rig.write_video(folder / "clip.mp4", pictures, 0, key_interval, preset="veryfast", b="8M", sc_threshold="0")
    with av.open(str(folder / "part0.mp4"), "w") as looped:
        for loop in range(-(-PART // length)):
            with av.open(str(folder / "clip.mp4")) as clip:
                stream = looped.streams[0] if loop else looped.add_stream_from_template(clip.streams[0])
                shift = round(loop * length / 30 / clip.streams[0].time_base)
                for packet in filter(lambda packet: packet.size, clip.demux()):
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    looped.mux(packet)
    videos = [folder / f"part{part}.mp4" for part in range(ROWS // PART)]
    for path in videos[1:]:
        os.link(videos[0], path)
    print(f"{8 * videos[0].stat().st_size / (PART / 30) / 1e6:.1f} Mbit/s of H.264, a key frame every {key_interval}")

    walks, rows = list(gl.simulate_walks(scene=False).values()), np.arange(ROWS)
    steps = np.concatenate([np.diff(walk.values("position"), axis=0) for walk in walks])
    arrays = {
        name: np.concatenate([walk.values(name)[1:] for walk in walks]) for name in ("rotation", "gaze_direction")
    }
    session = gl.Session.from_arrays(
        1.8e9 + rows / 30,
        np.resize(steps, (ROWS, 3)).cumsum(axis=0),
        **{name: np.resize(values, (ROWS, values.shape[1])) for name, values in arrays.items()},
        video_segment=rows // PART,
        video_frame=rows % PART,
        has_video=rows >= 0,
        videos=[str(path) for path in videos],
        camera={"width": SIDE, "height": SIDE, "focal": 550.0},
        simulated=True,
    )
    taken = session.time[::15]
    scene = {
        name: np.resize(filmed.values(name), (len(taken), *filmed.values(name).shape[1:])) for name in shots.VARIABLES
    }
    texts = np.resize(filmed.annotations["annotation"].to_numpy(), ROWS // 30)
    notes = [{"pose_idx": 30 * second, "annotation": text} for second, text in enumerate(texts)]
    return shots.attach_shots(session, shots.shots_dataset(taken, scene, "simulator")).with_annotations(notes), length


def report(host: str, page, began: float, clip: int) -> None:
    session = page.locator(".session[data-row]")
    session.wait_for(timeout=120_000)
    first = time.perf_counter() - began
    page.wait_for_timeout(1000)
    result = session.evaluate(MEASURE)
    assert session.evaluate(rig.READ_FRAME) == int(session.get_attribute("data-row")) % PART % clip
    times = {"first paint": (1000 * first, 2000)} | {
        name: (np.median(result[key]), bar)
        for name, key, bar in [("step forward", "forward", 50), ("step back", "back", 50), ("far seek", "seek", 150)]
    }
    print(f"\n{host}")
    for name, (milliseconds, bar) in times.items():
        print(f"  {name:<13}{milliseconds:7.0f} ms   {milliseconds / bar:.2f} of its bar of {bar} ms")
    print(f"  playback     {result['rate']:7.1f} frames a second (bar: 25), at {result['pace']:.2f} of real time")


def report_work(session: gl.Session) -> None:
    """Python's CPU time for a moment, which other jobs disturb less than they do the clock."""
    for name, rows in {"in order": range(60), "far apart": range(100, ROWS, 1291)}.items():
        spent = []
        for row in rows:
            began = time.process_time()
            moments(session, [row], 630, None)
            spent.append(time.process_time() - began)
        print(f"CPU time of a moment, {name}: {1000 * np.median(spent):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--key-interval", type=int, default=30, help="frames between key frames")
    parser.add_argument("--hosts", nargs="+", default=["server", "jupyterlab"])
    parser.add_argument("--forecast", action="store_true", help="also draw a Forecaster's paths and regions")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright, rig.launch(playwright) as browser:
        folder = Path(name)
        session, clip = long_session(folder, options.key_interval)
        session.save(folder / "session.h5")
        model = gl.Forecaster().fit(gl.simulate_walks(4, 30, scene=False), steps=5) if options.forecast else None
        if model:
            model.save(folder / "model.safetensors")
        page, faults = rig.watched_page(browser, 1400, 1000)
        if "server" in options.hosts:
            began = time.perf_counter()
            with rig.serving(gl.view(session, forecast=model)) as url:
                page.goto(url, wait_until="commit")
                report("Served, from gl.view to a new tab", page, began, clip)
                page.goto("about:blank")
        if "jupyterlab" in options.hosts:
            loading = "gl.load('model.safetensors')" if model else None
            setup = f"import gazelab as gl\nsession, model = gl.load('session.h5'), {loading}"
            with rig.jupyter_lab(folder, [setup, "gl.view(session, forecast=model)"]) as url:
                rig.open_notebook(page, url)
                rig.run_cell(page, 0)
                began = time.perf_counter()
                rig.run_cell(page, 1)
                report("JupyterLab, from a new kernel's first gl.view", page, began, clip)
                page.goto("about:blank")
        assert not faults, faults
        print()
        report_work(session)
    print(f"\nLoad average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
