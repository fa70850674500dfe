import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import gazelab as gl
from gazelab.session import video as video_module
from gazelab.session.dot import find_dot, find_dots
from gazelab.session.video import Video

UNEVEN = np.cumsum(np.random.default_rng(0).integers(30, 300, 150)) + 5000
ENCODINGS = {
    "uneven.mp4": {"stamps": UNEVEN},
    "uneven.mkv": {"stamps": UNEVEN},
    "open.mp4": {"x264": "keyint=20:bframes=3:b-adapt=0:open-gop=1:scenecut=0"},
    "plain.mp4": {"x264": "keyint=1000:bframes=0"},
    "fragments.mp4": {"movflags": "frag_keyframe+empty_moov"},
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_any_order_gives_the_right_frames(tmp_path, numbered_video, name, monkeypatch):
    monkeypatch.setattr(video_module, "CACHE_BYTES", 50_000)
    rng = np.random.default_rng(1)
    wander = np.cumsum(rng.integers(-4, 7, 300)) % 150
    order = [*range(150), *range(149, -1, -1), *rng.permutation(150), *wander]
    with Video(numbered_video(tmp_path / name, 150, **ENCODINGS[name])) as video:
        assert len(video) == 150
        assert [numbered_video.read(video.frame(number)) for number in order] == order
        assert len(video._cache) < 30
        if "uneven" in name:
            np.testing.assert_allclose(video.times, (UNEVEN - UNEVEN[0]) / 3000, atol=1.1e-3)


def test_frames_that_an_edit_list_trims_are_not_counted(tmp_path, numbered_video):
    video = Video(numbered_video(tmp_path / "a.mp4", 60, stamps=np.arange(-5, 55) * 100))
    assert len(video) == 55
    assert [numbered_video.read(video.frame(number)) for number in (30, 0, 54, 3)] == [35, 5, 59, 8]


def test_threads_share_a_video(tmp_path, numbered_video):
    video, order = Video(numbered_video(tmp_path / "a.mp4", 100)), np.random.default_rng(0).integers(100, size=200)
    with ThreadPoolExecutor(4) as pool:
        assert [numbered_video.read(picture) for picture in pool.map(video.frame, order)] == order.tolist()


def test_damaged_files(tmp_path, numbered_video):
    path = numbered_video(tmp_path / "a.mp4", 100, movflags="faststart")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 4 // 5])
    assert numbered_video.read(Video(path).frame(10)) == 10
    with pytest.raises(gl.InputError, match=r"a\.mp4"):
        Video(path).frame(99)
    path.write_text("ffconcat version 1.0\nfile b.mp4\n")
    numbered_video(tmp_path / "b.mp4", 3)
    with pytest.raises(gl.InputError, match="not a video"):
        Video(path)


@pytest.fixture
def release(tmp_path, numbered_video):
    """Sessions whose row i shows the number i, from video parts of given names and lengths."""

    def make(lengths, names):
        segment = np.repeat(np.arange(len(lengths)), lengths)
        frame = np.concatenate([np.arange(length) for length in lengths])
        time = np.arange(len(frame)) / 30
        pointers = {"video_segment": segment, "video_frame": frame, "has_video": frame >= 0}
        gl.export_egotraj(
            gl.Session.from_arrays(time, np.zeros((len(time), 3)), name="s", **pointers), tmp_path / "d.h5"
        )
        for k, name in enumerate(names):
            if name is not None:
                numbered_video(tmp_path / f"videos/s/video_x_part{name}.mp4", lengths[k], first=sum(lengths[:k]))
        return gl.open_egotraj(tmp_path / "d.h5", videos=tmp_path / "videos")["s"]

    return make


@pytest.mark.parametrize("names", [range(1, 12), range(11), sorted(range(1, 12), key=str)])
def test_part_10_is_not_confused_with_part_2(release, numbered_video, names):
    session = release(list(range(4, 15)), names)
    assert [numbered_video.read(picture) for picture in session.frames()] == list(range(len(session)))


@pytest.mark.parametrize("names", [(1, None, 3), (None, 2, 3), (1, 2, None), (None, 1, 2), (0, 1, None)])
def test_an_absent_part_shifts_nothing(release, numbered_video, names):
    session = release([10, 20, 15], names)
    rows = np.flatnonzero(session.has_video)
    assert session.has_video[[0, 10, 30]].tolist() == [name is not None for name in names]
    assert [numbered_video.read(session.frame(row)) for row in rows] == rows.tolist()
    with pytest.raises(gl.InputError, match="has no file"):
        session.frame(np.flatnonzero(~session.has_video)[0])
    assert "video" in session.check().fault.tolist()


@pytest.mark.parametrize(("lengths", "names"), [([5] * 11, range(1, 12)), ([5] * 3, (1, 2, None))])
def test_parts_that_cannot_be_told_apart_are_refused_but_the_pose_loads(release, lengths, names):
    session = release(lengths, names)
    assert len(session.stretches()) == 1
    with pytest.raises(gl.InputError, match="Can't tell which"):
        session.frame(0)


def test_video_follows_a_session_that_is_cut_saved_or_pickled(release, numbered_video, tmp_path):
    cut = release([10, 20], [1, 2]).between(0.5)
    cut.save(tmp_path / "cut.h5")
    gl.export_egotraj(cut, tmp_path / "export.h5")
    (tmp_path / "other").mkdir()
    gl.export_egotraj(cut, tmp_path / "other/export.h5")
    copies = [gl.open_egotraj(tmp_path / name)["s"] for name in ("export.h5", "other/export.h5")]
    for session in (cut, gl.load(tmp_path / "cut.h5"), pickle.loads(pickle.dumps(cut)), *copies):
        assert numbered_video.read(session.frame(0)) == 15
    np.testing.assert_array_equal(cut.with_view("right").frame(3), cut.frame(3)[:, 48:])
    with pytest.raises(gl.InputError, match=r"session\.row"):
        cut.frame(0.5)


@pytest.mark.parametrize(("name", "centre"), [("street_1.jpg", (578, 561)), ("street_2.jpg", (556, 498))])
def test_dot_in_real_frames(real_data, name, centre):
    with Image.open(real_data / "frames" / name) as image:
        picture, small = np.array(image), np.array(image.resize((456, 480)))
    (dot,) = find_dots(picture)
    assert dot[:2] == pytest.approx(centre, abs=2)
    assert dot.radius == pytest.approx(15, abs=1.5)
    assert np.multiply(find_dot(small)[:2], 2) == pytest.approx(centre, abs=3)
    assert len(find_dots(np.hstack([picture, picture]))) == 2
    picture[centre[1] - 18 : centre[1] + 18, centre[0] - 18 : centre[0] + 18] = 128
    assert find_dot(picture) is None


@pytest.mark.parametrize("sign", [(310, 150, 400, 260), (500, 500, 530, 530), (20, 20, 400, 26), (0, 0, 1, 1)])
def test_dot_beside_a_sign_of_the_same_red(sign):
    image = Image.new("RGB", (1024, 1024), "gray")
    ImageDraw.Draw(image).rectangle(sign, "red")
    assert find_dot(np.array(image)) is None
    ImageDraw.Draw(image).circle((300, 200), 16, "red")
    assert find_dot(np.array(image)) == pytest.approx((300, 200, 17), abs=0.7)


def test_a_damaged_frame_is_reported_and_later_ones_still_play(release, numbered_video):
    session = release([72], [1])
    path = Path(session.attrs["videos"][0])
    with av.open(path) as container:
        packet = next(packet for packet in container.demux() if packet.pts * packet.time_base * 30 == 24)
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    assert [numbered_video.read(session.frame(row)) for row in (60, 5)] == [60, 5]
    with pytest.raises(gl.InputError, match=r"Frame 24 .* damaged"):
        session.frame(24)
    assert 24 in session.check().query("fault == 'video'")["row"].tolist()
