from fractions import Fraction

import av
import numpy as np
import pytest

import gazelab as gl


@pytest.fixture(scope="session")
def numbered_video():
    """Write a video whose frames show their own number in binary. Its `read` gets the number back."""

    def write(path, count, first=0, stamps=None, x264="keyint=24:bframes=3:b-adapt=0:scenecut=0", **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w", options=options) as container:
            stream = container.add_stream("libx264", rate=30, options={"x264-params": x264, "preset": "veryfast"})
            codec = stream.codec_context
            codec.width, codec.height, codec.time_base = 96, 32, Fraction(1, 3000)
            for number in range(count):
                bits = (first + number) >> np.arange(12) & 1
                picture = np.tile((bits * 255).astype(np.uint8).repeat(8)[None, :, None], (32, 1, 3))
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts = number * 100 if stamps is None else int(stamps[number])
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    write.read = lambda picture: int((picture[16, 4::8, 1] > 128) @ (1 << np.arange(picture.shape[1] // 8)))
    return write


@pytest.fixture(scope="session")
def walk():
    """A clean simulated walk with turns."""
    return gl.simulate_walks(1, scene=False)["walk_01"]


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """The folder of a raw recording whose video starts 0.25 s late, and its truth."""
    folder = tmp_path_factory.mktemp("raw") / "recording"
    return folder, gl.simulate_recording(folder, 8, size=160, lag=0.25)
