"""session.frame beside OpenCV on 1024 x 1024 H.264 with B-frames, in one run. Run: python benchmarks/video.py"""

import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

import gazelab as gl
from gazelab.session.street import recorder, view

FRAMES, SIZE = 300, 1024


def write_video(path: Path, key_interval: int) -> None:
    """A pan across a simulated street, with sensor noise."""
    walk, rng = recorder.scenic_walk(0), np.random.default_rng(0)
    pose = (walk.arrays[name][200] for name in ("position", "rotation", "gaze_direction"))
    street = view.picture(walk.crowd, 4.0, *pose, SIZE + 2 * FRAMES)
    noisy = [street // 16 * 15 + rng.integers(0, 16, street.shape, np.uint8) for _ in range(7)]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast", "g": str(key_interval)})
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = SIZE, SIZE, 6_000_000
        for k in range(FRAMES):
            picture = np.ascontiguousarray(noisy[k % 7][k : k + SIZE, 2 * k : 2 * k + SIZE])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def compare(path: Path, key_interval: int) -> None:
    rows = np.arange(FRAMES)
    pointers = {"video_segment": 0 * rows, "video_frame": rows, "has_video": rows >= 0}
    session = gl.Session.from_arrays(rows / 30, np.zeros((FRAMES, 3)), videos=[str(path)], **pointers)
    capture = cv2.VideoCapture(str(path))

    def opencv(row: int) -> np.ndarray:
        if capture.get(cv2.CAP_PROP_POS_FRAMES) != row:
            capture.set(cv2.CAP_PROP_POS_FRAMES, row)
        return cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB)

    orders = {
        "random": np.random.default_rng(0).permutation(FRAMES)[:20],
        "backwards": rows[99:69:-1],
        "forwards": rows[:120],
    }
    for name, order in orders.items():
        spent = np.zeros((2, 2))
        for block in np.array_split(order, 5):  # in turns, so that other load hits both alike
            for k, read in enumerate((session.frame, opencv)):
                started = np.array([time.perf_counter(), time.process_time()])
                for row in block.tolist():
                    read(row)
                spent[k] += np.array([time.perf_counter(), time.process_time()]) - started
        ours, theirs = 1000 * spent / len(order)
        print(
            f"key frame every {key_interval:3}, {name:9}: {ours[0]:6.1f} ms a frame, OpenCV {theirs[0]:6.1f} ms: "
            f"{theirs[0] / ours[0]:.1f}x as fast ({theirs[1] / ours[1]:.1f}x in CPU time)"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for key_interval in (30, 250):
            write_video(path := Path(folder, f"{key_interval}.mp4"), key_interval)
            compare(path, key_interval)


if __name__ == "__main__":
    main()
