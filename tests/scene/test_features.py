import shutil

import numpy as np
import pytest
import xarray as xr

import gazelab as gl
from gazelab.scene import erase, hub, perception
from gazelab.scene.frames import read_picture
from gazelab.scene.grids import class_numbers
from gazelab.session import rotation
from gazelab.session.dot import find_dot
from gazelab.session.shots import CLASSES

# The middles of the near pedestrians in the two real frames, in pixels (model-labelled).
NEAR = [[(130, 620), (320, 700), (490, 700), (830, 640)], [(185, 670), (430, 690), (705, 670)]]


@pytest.fixture
def counted(monkeypatch):
    """The number of pictures that each kind of model has been run on."""
    counts = {}
    for kind in (perception.Detector, perception.PoseEstimator, perception.Segmenter, perception.DepthEstimator):

        def call(self, pictures, *more, run=kind.__call__):
            counts[type(self).__name__] = counts.get(type(self).__name__, 0) + len(pictures)
            return run(self, pictures, *more)

        monkeypatch.setattr(kind, "__call__", call)
    return counts


def only(tiny_models, *names):
    return {name: folder if name in names else None for name, folder in tiny_models.items()}


def test_all_four_architectures_fill_a_session(walk, tiny_models, tmp_path, counted):
    session = gl.scene_features(walk, 1.0, **tiny_models)
    data = session.data
    assert data.shot_time.values.tolist() == [0, 1, 2, 3] and data.shot_index.values[[9, 10]].tolist() == [0, 1]
    assert data.people_box.shape == (4, 5, 4) and np.isfinite(data.people_box).all()
    assert data.people_pose.sel(joint="nose").isnull().all() and np.isfinite(data.people_pose[:, :, 1:]).all()
    torso = data.people_pose.sel(joint=["left_shoulder", "right_shoulder", "left_hip", "right_hip"]).mean("joint")
    np.testing.assert_allclose(data.people_center, torso, atol=1e-6)
    assert {CLASSES[n] for n in np.unique(data.segmentation)} <= {"sky", "road", "person", "sign", "other"}
    assert (data.depth.max(["grid_u", "grid_v"]) == 255).all() and (data.depth.min(["grid_u", "grid_v"]) == 0).all()
    session.save(tmp_path / "a.h5")
    xr.testing.assert_equal(gl.load(tmp_path / "a.h5").data, data)
    xr.testing.assert_identical(gl.scene_features(walk, 1.0, **tiny_models).data, data)
    assert list(counted.values()) == [4] * 4
    early = gl.scene_features(walk.between(0, 2), 1.0, **tiny_models, cache=tmp_path / "other").data
    xr.testing.assert_allclose(early, data.isel(time=slice(20), shot=slice(2)))  # later frames change nothing


def test_work_resumes_and_a_changed_model_redoes_only_its_own(walk, tiny_models, counted, monkeypatch, tmp_path):
    models = only(tiny_models, "detector", "depth")
    with monkeypatch.context() as patch:
        patch.setattr(erase, "erase_gaze", lambda *a, run=erase.erase_gaze, **k: 1 / 0 if counted else run(*a, **k))
        with pytest.raises(ZeroDivisionError):
            gl.scene_features(walk, 0.4, **models, device="cpu")
    gl.scene_features(walk, 0.4, **models)
    assert counted == {"Detector": 10, "DepthEstimator": 10}
    (shutil.copytree(models["depth"], tmp_path / "tuned") / "model.safetensors").touch()
    gl.scene_features(walk, 0.4, **models | {"depth": tmp_path / "tuned"})
    assert counted == {"Detector": 10, "DepthEstimator": 20}
    gl.scene_features(walk, 0.4, **models, hide_gaze=False)
    assert counted == {"Detector": 20, "DepthEstimator": 30}


def test_a_corpus_gives_the_same_here_and_on_a_cluster(walk, make_walk, tiny_models, tmp_path):
    from distributed import Client, LocalCluster

    blind = gl.Session.from_arrays(walk.time, walk.values("position"), name="blind")
    corpus = gl.Corpus.from_recordings([walk, blind, make_walk("second", 2, seed=1)])
    models = only(tiny_models, "detector", "depth")
    here = gl.scene_features(corpus, 1.0, **models)
    assert list(here) == ["walk", "second"] and "without video" in here.problems["blind"]
    xr.testing.assert_equal(here["walk"].data, gl.scene_features(walk, 1.0, **models).data)
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **loopback) as cluster,
        Client(cluster) as client,
    ):
        there = gl.scene_features(corpus, 1.0, **models, client=client, cache=tmp_path / "there")
    for name in here:
        xr.testing.assert_identical(here[name].data, there[name].data)


def test_features_record_their_settings_and_are_refused_for_other_samples(walk, tiny_models, tmp_path):
    gl.export_egotraj(walk, tmp_path / "walks.h5")
    corpus = gl.scene_features(gl.open_egotraj(tmp_path / "walks.h5"), 2.0, **only(tiny_models, "depth"))
    expected_versions = {"depth": hub.find_weights(tiny_models["depth"]).version}
    assert corpus["walk"].attrs["scene_settings"] == {"model_versions": expected_versions, "hide_gaze": True}
    gl.export_egotraj(walk.assign(position=-walk.data.position), tmp_path / "walks.h5", overwrite=True)
    with pytest.raises(gl.InputError, match="computed from other samples"):
        corpus["walk"]
    with pytest.raises(gl.InputError, match=r"between\(\) does not reset"):
        gl.attach_scene(walk.between(2, 4), [0, 1], boxes=[[], []])


def test_unused_arguments_and_an_unwritable_cache_fail_before_any_work(walk, tiny_models, tmp_path, counted):
    with pytest.raises(gl.InputError, match="workers= has no effect"):
        gl.scene_features(walk, **tiny_models, workers=2)
    with pytest.raises(gl.InputError, match="pose= has no effect"):
        gl.scene_features(walk, **only(tiny_models, "pose", "depth"))
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="Cannot write"):
        gl.scene_features(walk, **tiny_models, cache=tmp_path / "file" / "cache")
    assert not counted


def test_a_model_that_cannot_be_had_is_an_error(walk, tiny_models, tmp_path, monkeypatch):
    import huggingface_hub
    from safetensors.torch import load_file, save_file

    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "model_info", offline)
    headless = shutil.copytree(tiny_models["depth"], tmp_path / "headless")
    tensors = load_file(tiny_models["depth"] / "model.safetensors")
    save_file({name: value for name, value in tensors.items() if "head" not in name}, headless / "model.safetensors")
    cut = shutil.copytree(tiny_models["depth"], tmp_path / "cut")
    (cut / "model.safetensors").write_bytes((cut / "model.safetensors").read_bytes()[:5000])
    cases = {"lab/absent": "can't be downloaded", headless: "no weights for head", cut: "can't be loaded"}
    for model, message in (cases | {tiny_models["pose"]: "as a depth model"}).items():
        for source in (walk, gl.Corpus.from_recordings([walk])):
            with pytest.raises(gl.ModelUnavailable, match=message):
                gl.scene_features(source, **only(tiny_models) | {"depth": model})


def test_joints_come_back_at_their_place_in_the_picture(tiny_models, monkeypatch):
    """With a network that answers with the brightness of its crop, a joint is wherever the picture is bright."""
    from torch.nn.functional import avg_pool2d
    from transformers.models.vitpose.modeling_vitpose import VitPoseEstimatorOutput

    model = perception.PoseEstimator(hub.find_weights(tiny_models["pose"]), "cpu")
    heat = lambda pixel_values: avg_pool2d(pixel_values[:, :1].relu(), 4).repeat(1, 17, 1, 1)  # noqa: E731
    monkeypatch.setattr(model.network, "forward", lambda **inputs: VitPoseEstimatorOutput(heatmaps=heat(**inputs)))
    v, u = np.mgrid[:200, :400]
    picture = np.dstack([255 * np.exp(-((u - 300) ** 2 + (v - 60) ** 2) / 60)] * 3).astype(np.uint8)
    empty, found = model([picture, picture], [np.zeros((0, 4)), np.array([[0.6, 0.1, 0.85, 0.9]])])
    assert empty.shape == (0, 17, 2)
    np.testing.assert_allclose(found[0], [[0.75, 0.3]] * 17, atol=0.01)


def test_class_names_of_other_data_sets():
    names = ["sidewalk, pavement", "Traffic Sign (Front)", "Lane Marking - Crosswalk", "earth, ground", "Car", "bed"]
    assert [CLASSES[n] for n in class_numbers(names)] == [
        "sidewalk",
        "sign",
        "crosswalk",
        "terrain",
        "vehicle",
        "other",
    ]


def test_detr_finds_the_near_pedestrians_through_the_whole_path(street_files, downloaded, write_video, tmp_path):
    downloaded(hub.DETECTOR)
    video = write_video(tmp_path / "street.mp4", [read_picture(file) for file in street_files])
    pointers = {"video_segment": [0, 0], "video_frame": [0, 1], "has_video": [True, True]}
    session = gl.Session.from_arrays([0, 1], np.zeros((2, 3)), videos=[str(video)], **pointers)
    boxes = gl.scene_features(session, pose=None, segmenter=None, depth=None).values("people_box") * [
        912,
        960,
        912,
        960,
    ]
    for shot, near in zip(boxes, NEAR, strict=True):
        distances = np.linalg.norm((shot[:, None, :2] + shot[:, None, 2:]) / 2 - near, axis=-1)
        assert np.nanmin(distances, axis=0).max() < 60


def test_the_painted_picture_is_the_same_wherever_on_the_lattice_the_dot_was(texture, with_dot):
    ground = texture(0, (512, 480))
    step = erase.SPACING * int(np.ceil(erase.RIM * 0.016 * 480))
    first, *others = (
        erase.erase_gaze(with_dot(ground, 20 + i * step, 30 + (j + i / 2) * step)) for i, j in np.ndindex(3, 4)
    )
    assert all(np.array_equal(first, other) for other in others)
    assert find_dot(first) is None and 0.05 < (first != ground).any(axis=-1).mean() < 0.11
    assert np.array_equal(erase.erase_gaze(ground, (20, 30)), first)  # a dot that the finder missed
    assert 0.05 < (erase.erase_gaze(ground) != ground).any(axis=-1).mean() < 0.11  # none at all
    for marked in (with_dot(with_dot(ground, 100, 99), 371, 102), with_dot(ground, 200, 200, 20)):  # stereo; large
        assert not (erase.erase_gaze(marked) == [255, 0, 0]).all(axis=-1).any()


def test_real_dots_leave_no_red(street_files):
    for file, (u, v) in zip(street_files, [(578, 561), (556, 498)], strict=True):
        around = erase.erase_gaze(read_picture(file))[v - 18 : v + 18, u - 18 : u + 18].astype(int)
        disc = np.hypot(*np.mgrid[-18:18, -18:18]) < 18
        assert (around[..., 0] - around[..., 1])[disc].max() < 60


def test_features_no_longer_give_the_gaze_away(tiny_models, texture, with_dot):
    """An observer who even knows the features of the unmarked picture looks for the place that changed most."""
    model = perception.loaded(perception.DepthEstimator, hub.find_weights(tiny_models["depth"]), "cpu")
    gaze = np.random.default_rng(0).integers(40, 216, (40, 2))
    grounds = [texture(seed) for seed in range(len(gaze))]
    dotted = [with_dot(ground, *at) for ground, at in zip(grounds, gaze, strict=True)]
    erased = [erase.erase_gaze(picture) for picture in dotted]
    one_patch = [picture.copy() for picture in grounds]
    for picture, painted, (u, v) in zip(one_patch, erased, gaze, strict=True):
        picture[v - 8 : v + 9, u - 8 : u + 9] = painted[v - 8 : v + 9, u - 8 : u + 9]
    clean = np.array(model(grounds), float)

    def located(pictures):
        change = np.abs(model(pictures) - clean).reshape(len(gaze), -1)
        guess = 4 * np.column_stack(np.unravel_index(change.argmax(axis=1), (64, 64))[::-1])
        return np.mean(np.linalg.norm(guess - gaze, axis=1) < 24)

    assert located(dotted) > 0.6 and located(one_patch) > 0.4
    assert located(erased) <= 0.1  # a blind guess is right in 3%


def box(u, height, v=0.5):
    return [u - height / 6, v - height / 2, u + height / 6, v + height / 2]


def test_tracks_hold_through_a_turn_of_the_head_a_miss_and_a_change_of_rank():
    time, yaw = np.arange(6) / 2, np.array([0, 25, -15, 10, 10, 0])
    session = gl.Session.from_arrays(time, np.zeros((6, 3)), rotation.from_yaw(yaw))
    bearings, heights = np.array([-10, 12]), np.column_stack([0.2 * 1.15 ** np.arange(6), np.full(6, 0.28)])
    places = 0.5 + 0.5 * np.tan(np.radians(bearings - yaw[:, None]))
    boxes = [[box(*one) for one in zip(*shot, strict=True)] for shot in zip(places, heights, strict=True)]
    del boxes[2][1]
    boxes[5].append(box(0.95, 0.1))
    tracks = gl.attach_scene(session, time, boxes=boxes).values("people_track")
    assert tracks[:, :3].tolist() == [[0, 1, -1]] * 2 + [[1, -1, -1]] + [[1, 0, -1]] * 2 + [[1, 0, 2]]


def test_precomputed_arrays_are_scaled_ranked_and_checked(walk):
    boxes = np.array([[box(0.2, 0.6), box(0.8, 0.2), [np.nan] * 4]]) * [200, 100, 200, 100]
    depth, labels = np.tile(np.arange(300.0), (1, 150, 1)), np.arange(100).repeat(90).reshape(1, 100, 90) // 50
    poses = np.full((1, 3, 17, 2), 50.0) * np.arange(3)[:, None, None]
    given = {"boxes": boxes, "poses": poses, "depth": depth, "segmentation": labels, "classes": ["sky", "road, route"]}
    data = gl.attach_scene(walk, [1.0], **given, size=(200, 100)).data
    np.testing.assert_allclose(data.people_box[0, :3], [box(0.8, 0.2), box(0.2, 0.6), [np.nan] * 4], atol=1e-6)
    assert data.people_center[0, 0].values.tolist() == [0.25, 0.5]  # the shorter one is nearer, by depth
    assert [CLASSES[n] for n in data.segmentation.values[0, [31, 32], 0]] == ["sky", "road"]
    assert data.shot_index.values[[9, 10, 39]].tolist() == [-1, 0, -1]
    assert gl.attach_scene(walk, [0, 1], boxes=[[], []]).values("people_track").max() == -1
    for time, options, message in (
        ([1], {"boxes": boxes}, "size="),
        ([1000], {"depth": depth}, "seconds from its start"),
        ([2, 1], {"depth": depth}, "increase"),
        ([1, 2], {"depth": depth}, "1 entries for 2"),
        ([1], {"segmentation": labels * 50}, "classes="),
        ([1], {"boxes": [[1, 2, 3]]}, "any, 4"),
        ([1], {"poses": poses}, "Give boxes"),
        ([1], {"depth": depth, "classes": ["sky"]}, "classes= has no effect"),
        ([1], {"depth": depth, "size": (200, 100)}, "size= has no effect"),
    ):
        with pytest.raises(gl.InputError, match=message):
            gl.attach_scene(walk, time, **options)
