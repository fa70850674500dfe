"""Scene features and blurring: speed beside plain loops, tracking against the simulator's truth, and leaked gaze.

python benchmarks/scene.py
"""

import tempfile
import time
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from PIL import Image
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import r2_score
from transformers import pipeline

import gazelab as gl
from gazelab.scene import erase, hub
from gazelab.scene.frames import DOT_RADIUS, sampled_rows


def cpu(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def detection(session, folder):
    settings = {"pose": None, "segmenter": None, "depth": None}
    peer = pipeline("object-detection", str(hub.find_weights(hub.DETECTOR).folder))
    peer(Image.fromarray(session.frame(30)))
    gl.scene_features(session, 99, cache=folder / "warm", **settings)
    ours, again = (cpu(lambda: gl.scene_features(session, 5, cache=folder, **settings)) for _ in range(2))
    rows = sampled_rows(session, 5)
    theirs = cpu(lambda: [peer(Image.fromarray(picture)) for picture in session.frames(rows)])
    print(
        f"People: {ours / len(rows):.2f} CPU s a frame, {theirs / ours:.2f} times the speed of transformers' pipeline"
    )
    print(f"  from the cache: {again / ours:.3f} of that time")


def blurring(session, folder):
    source = session.attrs["videos"][0]
    boxes = np.random.default_rng(0).uniform(0, 0.8, (8, 2))
    boxes = np.hstack([boxes, boxes + np.array([0.08, 0.2])])

    def copy():
        with av.open(source) as old, av.open(str(folder / "copy.mp4"), "w") as new:
            stream = new.add_stream("libx264", 30, {"crf": "18", "preset": "veryfast", "bf": "0", "g": "30"})
            codec, before = stream.codec_context, old.streams.video[0].codec_context
            codec.width, codec.height = before.width, before.height
            for frame in old.decode(video=0):
                frame.pict_type = av.video.frame.PictureType.NONE
                new.mux(stream.encode(frame))
            new.mux(stream.encode())

    ours = cpu(lambda: gl.blur_video(source, folder / "blurred.mp4", detector=lambda shown: [boxes] * len(shown)))
    print(f"Blurring 8 boxes a frame, without the detector: {ours / cpu(copy):.2f} times a plain re-encoding")


def tracking(walks):
    kept = pairs = 0
    for walk in walks:
        truth = walk.values("people_track"), walk.values("people_box")
        ours = gl.attach_scene(walk, walk.values("shot_time"), boxes=truth[1])
        numbers = [
            {
                person: tracks[np.nanargmin(np.abs(boxes - box).sum(axis=1))]
                for person, box in zip(people, true_boxes, strict=True)
                if person >= 0 and box[3] > box[1]
            }
            for people, true_boxes, tracks, boxes in zip(
                *truth, ours.values("people_track"), ours.values("people_box"), strict=True
            )
        ]
        for before, after in pairwise(numbers):
            pairs += len(before.keys() & after.keys())
            kept += len(before.items() & after.items())
    print(f"Tracking true boxes (simulated): {kept / pairs:.1%} of {pairs:,} steps keep the person's number")


def leak(walks, camera):
    """Nothing in a painted picture tells more about the dot than where the lattice lies. How much is that?"""
    step = erase.SPACING * np.ceil(erase.RIM * DOT_RADIUS * camera.height)
    pixels = []
    for walk in walks:
        ahead = camera.project(walk.values("gaze_direction")[::15], np.zeros(3), walk.values("rotation")[::15])
        pixels.append(ahead[((ahead >= 0) & (ahead < camera.height)).all(axis=1)])
    train, test = np.concatenate(pixels[::2]), np.concatenate(pixels[1::2])
    known, asked = (np.column_stack(erase.lattice_origin(*part.T, step)) for part in (train, test))
    guess = ExtraTreesRegressor(50, min_samples_leaf=20, random_state=0).fit(known, train).predict(asked)
    explained, spread = r2_score(test, guess, multioutput="raw_values"), test.std(axis=0) / step
    print(f"Gaze variance that the lattice's place explains (simulated), across and down: {explained.round(2)}")
    print(f"  gaze spreads over {spread.round(2)} lattice steps")


def main():
    corpus = gl.open_walks()
    session, walks = corpus["filmed_walk"], [corpus[name] for name in corpus if name != "filmed_walk"]
    with tempfile.TemporaryDirectory() as folder:
        detection(session, Path(folder))
        blurring(session, Path(folder))
    tracking(walks)
    leak(walks, session.camera)


if __name__ == "__main__":
    main()
