import av
import numpy as np
import pytest
import torch

import gazelab as gl
from gazelab.scene import hub, privacy
from gazelab.scene.frames import read_picture
from gazelab.session.video import Video

FACE = np.where(np.indices((16, 16)).sum(axis=0)[..., None] // 2 % 2, 255, [0, 0, 0]).astype(np.uint8)


def detail(picture, left, top, right, bottom):
    return np.abs(np.diff(picture[top:bottom, left:right, 1].astype(int), axis=1)).mean()


def find_faces(pictures):
    found = []
    for picture in pictures:
        v, u = np.nonzero(picture.min(axis=-1) > 235)
        corners = [[u.min(), v.min(), u.max() + 1, v.max() + 1]] if u.size > 20 else np.zeros((0, 4))
        found.append(corners / np.tile(picture.shape[1::-1], 2))
    return found


def stamps(path):
    with av.open(str(path)) as file:
        return [frame.pts * frame.time_base for frame in file.decode(video=0)]


@pytest.fixture
def clip(texture, write_video, tmp_path):
    def make(lefts, pans=None, **options):
        world, pictures = texture(0, (640, 192), 3), []
        for left, pan in zip(lefts, pans or [0] * len(lefts), strict=True):
            picture = world.copy()
            picture[80:96, left : left + 16] = FACE
            pictures.append(np.rot90(picture[:, pan : pan + 256], -options.get("rotation", 0) // 90))
        return write_video(tmp_path / "in.mp4", pictures, **options)

    return make


@pytest.mark.parametrize("rotation", [0, 90])
def test_frames_and_stamps_stay_and_only_the_face_goes(clip, tmp_path, rotation):
    source = clip([60] * 12, stamps=500 + np.cumsum([33, 40, 20, 90] * 3), rotation=rotation)
    report = gl.blur_video(source, tmp_path / "out.mp4", detector=find_faces)
    assert (
        stamps(tmp_path / "out.mp4") == stamps(source)
        and len(report) == 12
        and report.blurred.between(0.005, 0.05).all()
    )
    with Video(source) as before, Video(tmp_path / "out.mp4") as after:
        for old, new in zip(before, after, strict=True):
            assert detail(new, 60, 80, 76, 96) < 0.05 * detail(old, 60, 80, 76, 96)
            assert np.abs(old[:, 120:].astype(int) - new[:, 120:]).mean() < 5
    gl.save(report, tmp_path / "report.h5")
    assert gl.load(tmp_path / "report.h5").equals(report)


@pytest.mark.parametrize(
    ("lefts", "pans"),
    [([20 + 9 * n for n in range(20)], None), ([220] * 20, [int(90 - 80 * np.cos(n / 2.5)) for n in range(20)])],
    ids=["runner", "shaking head"],
)
def test_a_moving_face_stays_covered_while_the_detector_misses_it(clip, tmp_path, lefts, pans):
    calls = iter(range(99))

    def unreliable(pictures):
        return [boxes[:0] if next(calls) in (2, 3) else boxes for boxes in find_faces(pictures)]

    source = clip(lefts, pans, stamps=np.arange(20) * 100 / 3)
    report = gl.blur_video(source, tmp_path / "out.mp4", detector=unreliable)
    assert (report.found == 0).sum() == 2 and report.found.isna().sum() == 12
    with Video(tmp_path / "out.mp4") as after:
        assert not any(map(len, find_faces(after)))


def test_an_interrupted_run_leaves_nothing_and_keeps_the_former_copy(clip, tmp_path, monkeypatch):
    source, target = clip([60] * 40), tmp_path / "shared" / "out.mp4"
    target.parent.mkdir()
    target.write_bytes(b"former")
    calls = iter(range(35))
    monkeypatch.setattr(privacy, "_blur", lambda *_: 1 / (34 - next(calls)))
    with pytest.raises(ZeroDivisionError):
        gl.blur_video(source, target, detector=find_faces, overwrite=True)
    assert list(target.parent.iterdir()) == [target] and target.read_bytes() == b"former"


def test_bad_input(clip, tmp_path):
    source, out = clip([60] * 3), tmp_path / "out.mp4"
    (tmp_path / "link.mp4").symlink_to(source)
    for arguments, options, message in (
        ((source, tmp_path / "link.mp4"), {}, "the original"),
        ((source, tmp_path / "out.avi"), {}, "ends in .mp4"),
        ((__file__, out), {}, "not a video"),
        ((source, out), {"threshold": 30}, "between 0 and 1"),
        ((source, out), {"faces": __file__}, "TorchScript"),
        ((source, out), {"detector": lambda pictures: [[[5, 5, 50, 50]] for _ in pictures]}, "fractions"),
        ((source, out), {"detector": lambda images: [[[0.4, 0.5, 0.1, 0.2]] for _ in images]}, "x, y, width, height"),
        ((source, out), {"detector": lambda images: [np.full((4, 5), 0.5) for _ in images]}, r"shape \(4, 5\)"),
        ((source, out), {"detector": lambda images: []}, "one array of boxes for each"),
        ((source, out), {"detector": lambda images: [[] for _ in images]}, "found nothing"),
        ((source, out), {"detector": lambda images: [[[0, 0, 0, 0], [1.2, 0, 1.4, 1]] for _ in images]}, "nothing"),
        ((source, out), {"threshold": 0.5}, "threshold= has no effect"),
        ((source, out), {"device": "cpu"}, "device= has no effect"),
        ((source, out), {"detector": None}, "needs both"),
        ((source, out), {"detector": "name", "faces": source, "plates": source, "trust": True}, "detector= has no"),
    ):
        with pytest.raises(gl.InputError, match=message):
            gl.blur_video(*arguments, **{"detector": find_faces} | options)
    assert not out.exists()


def test_an_unblurred_copy_and_a_replacement_each_need_permission(clip, tmp_path):
    source = clip([60] * 3)
    target = tmp_path / "out.mp4"
    report = gl.blur_video(source, target, detector=lambda images: [[] for _ in images], allow_unblurred=True)
    assert report.blurred.max() == 0
    content = target.read_bytes()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        gl.blur_video(source, target, detector=pytest.fail)
    assert target.read_bytes() == content
    gl.blur_video(source, target, detector=find_faces, overwrite=True)
    assert target.read_bytes() != content


class LikeEgoBlur(torch.nn.Module):
    def forward(self, image):
        assert image.dtype == torch.uint8 and image.shape[0] == 3
        boxes = torch.tensor([[60, 80, 76, 96], [150, 20, 250, 180]]).float()
        return boxes, torch.zeros(2), torch.tensor([0.9, 0.01]), torch.tensor(image.shape[1:])


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_egoblur_files_take_over(clip, tmp_path):
    torch.jit.script(LikeEgoBlur()).save(tmp_path / "face.jit")
    weights = dict.fromkeys(["faces", "plates"], tmp_path / "face.jit")
    source = clip([60] * 3)
    with pytest.raises(gl.InputError, match="trust=True"):
        gl.blur_video(source, tmp_path / "out.mp4", **weights)
    report = gl.blur_video(source, tmp_path / "out.mp4", trust=True, **weights)
    with Video(tmp_path / "out.mp4") as after:
        assert not any(map(len, find_faces(after))) and report.blurred.max() < 0.05


def test_out_of_the_box_on_a_real_frame(street_files, downloaded, write_video, tmp_path):
    downloaded(hub.DETECTOR)
    source = write_video(tmp_path / "in.mp4", [read_picture(street_files[0])])
    gl.blur_video(source, tmp_path / "out.mp4")
    with Video(source) as before, Video(tmp_path / "out.mp4") as after:
        old, new = before.frame(0), after.frame(0)
    heads, car, crowd = [(80, 440, 160, 540), (300, 535, 345, 585)], (170, 530, 300, 585), (510, 500, 600, 540)
    assert all(detail(new, *place) < 0.3 * detail(old, *place) for place in (*heads, car, crowd))
    assert detail(new, 450, 270, 650, 380) > 0.7 * detail(old, 450, 270, 650, 380)  # the tree
