import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation, Slerp

import gazelab as gl
from gazelab.session import rotation, sync

XYZ, Q = list("xyz"), ["qw", "qx", "qy", "qz"]
GAZE = [f"gaze_dir_w{axis}" for axis in XYZ]


def table_of(session):
    names = ("position", "rotation", "gaze_direction")
    values = np.column_stack([1.76e9 + session.time, *(session.values(name) for name in names)])
    return pd.DataFrame(values, columns=["timestamp", *XYZ, *Q, *GAZE])


@pytest.fixture
def read(tmp_path):
    def read(table, *videos, **options):
        table.to_csv(tmp_path / "log.csv", index=False)
        return gl.read_session(tmp_path / "log.csv", *videos, **options)

    return read


def assert_same(a, b, atol=1e-6):
    for name in ("time", "position", "gaze_direction"):
        np.testing.assert_allclose(a.values(name), b.values(name), atol=atol)
    assert rotation.angle_between(a.values("rotation"), b.values("rotation")).max() < 1e-3


def test_quaternions_agree_with_scipy():
    a, b = (Rotation.random(50, rng=seed) for seed in (0, 1))
    p, q = a.as_quat(scalar_first=True), b.as_quat(scalar_first=True)
    np.testing.assert_allclose(rotation.to_matrix(rotation.multiply(p, q)), (a * b).as_matrix(), atol=1e-12)
    np.testing.assert_allclose(rotation.to_rotvec(p), a.as_rotvec(), atol=1e-12)
    np.testing.assert_allclose(rotation.angle_between(p, q), np.degrees((a.inv() * b).magnitude()))
    euler = a.as_euler("YXZ", degrees=True)[:, [1, 0, 2]]
    assert rotation.angle_between(rotation.from_euler(euler), p).max() < 1e-9
    wanted = np.linspace(0, 49, 200)
    ours = sync.resample(np.arange(50.0), {"position": np.zeros((50, 3)), "rotation": p}, wanted, 2)["rotation"]
    assert rotation.angle_between(ours, Slerp(np.arange(50), a)(wanted).as_quat(scalar_first=True)).max() < 1e-9
    np.testing.assert_allclose(rotation.rotate(rotation.from_yaw(90), rotation.FORWARD), [1, 0, 0], atol=1e-12)


def test_interpolation_stops_at_holes_and_jumps():
    time = np.array([0, 0.02, 0.04, 0.5, 0.52])
    arrays = {
        "position": np.outer([0, 0.02, 5, 5, 5], [1, 0, 0]),
        "rotation": np.tile([1.0, 0, 0, 0], (5, 1)),
        "gaze_direction": np.array([[1.0, 0, 0], [0, 0, 1], [0, 0, 1], [0, 0, 1], [np.nan] * 3]),
    }
    result = sync.resample(time, arrays, np.array([-0.2, 0.01, 0.025, 0.035, 0.3, 0.5, 0.51, 0.9]))
    np.testing.assert_allclose(result["position"][:, 0], [np.nan, 0.01, 0.02, 5, np.nan, 5, 5, np.nan])
    np.testing.assert_allclose(result["gaze_direction"][[1, 5, 6], 2], [0.5**0.5, 1, np.nan])


def test_other_names_units_and_euler_angles(read, walk):
    walk = walk.between(0, 5)
    table = table_of(walk)
    assert_same(read(table.assign(timestamp=table.timestamp * 1e3)), walk)
    assert_same(read(table.assign(timestamp=pd.to_datetime(table.timestamp, unit="s"))), walk, 2e-6)
    assert_same(read(table.loc[table.index.repeat(2)]), walk)
    odd = table.rename(columns={"timestamp": "Clock", "x": "a", "y": "b", "z": "c"})
    assert_same(read(odd, columns={"time": "Clock", "position": ["a", "b", "c"]}), walk)
    assert_same(read(odd, columns={"timestamp": "Clock", "x": "a", "y": "b", "z": "c"}), walk)
    euler = Rotation.from_quat(table[Q].to_numpy(copy=True), scalar_first=True).as_euler("YXZ", degrees=True) % 360
    table[["Rotation Y", "Rotation X", "Rotation Z"]] = euler
    assert_same(read(table.drop(columns=Q)), walk)
    with pytest.raises(gl.InputError, match=r"no position.*columns="):
        read(table.drop(columns="y"))
    with pytest.raises(gl.InputError, match="must name 3"):
        read(table, columns={"position": ["x", "y", "nope"]})


def test_a_left_turn_stays_left_in_right_handed_axes(read, walk):
    table = table_of(walk)
    table[["z", "qx", "qy", "gaze_dir_wz"]] *= -1
    assert_same(read(table, axes="openxr"), walk)
    assert "axes='openxr'" in read(table).check()["cause"].iloc[0]
    # Forward along x, then left along y, in a system with z up.
    time = np.arange(300) / 30
    ros = pd.DataFrame({"t": time, "x": time.clip(0, 5), "y": (time - 5).clip(0), "z": 1.6, "qx": 0, "qy": 0})
    half = np.radians(45) * (time - 4.5).clip(0, 1)
    session = read(ros.assign(qw=np.cos(half), qz=np.sin(half)), axes="ros")
    assert session.turns()["angle"].tolist() == [pytest.approx(-90, abs=1)]
    assert rotation.heading(session.values("rotation")[-1]) == pytest.approx(-90)


def test_two_eyes_in_the_head_frame(read, walk):
    walk = walk.between(0, 2)
    table = table_of(walk).drop(columns=GAZE)
    for side, yaw in (("left", 12), ("right", 8)):
        table[[f"{side}_gaze_dir_{axis}" for axis in XYZ]] = 3 * rotation.direction(np.array([yaw, 0]))
    session = read(table.assign(left_valid=table.index > 0), gaze_frame="head")
    np.testing.assert_allclose(session.gaze_angles()[:2], [[8, 0], [10, 0]], atol=1e-9)
    np.testing.assert_allclose(session.gaze().data.position.sel(axis="x")[:2], [[np.nan, 8], [12, 8]])


def test_rows_follow_the_frames_with_offset_and_drift(read, tmp_path, numbered_video):
    time = np.arange(250) / 50
    table = pd.DataFrame({"t": time, "x": time, "y": 0, "z": 0, "qw": 1, "qx": 0, "qy": 0, "qz": 0})
    stamps = np.cumsum(np.random.default_rng(0).integers(70, 130, 30))
    numbered_video(tmp_path / "video_a_part1.mp4", 30, stamps=stamps)
    numbered_video(tmp_path / "video_a_part2.mp4", 30, first=30)
    session = read(table, offset=[0.5, 3], drift=0.01)
    expected = np.append(0.5 + 1.01 * (stamps - stamps[0]) / 3000, 3 + 1.01 * np.arange(30) / 30)
    np.testing.assert_allclose(session.values("position")[session.has_video, 0], expected)
    assert [numbered_video.read(picture) for picture in session.frames()] == list(range(60))
    assert session.duration == pytest.approx(5, abs=0.06)
    assert session.stretches().tolist() == [[0, len(session)]]
    for options, words in [({"offset": 1.76e9}, "no frame falls"), ({"offset": [1, 1.2]}, "overlap")]:
        with pytest.raises(gl.InputError, match=words):
            read(table, **options)
    with pytest.raises(gl.InputError, match="set back"):
        read(table.assign(t=time % 3))
    processed = read(table[:60].assign(video_segment=np.arange(60) // 30, video_frame=np.arange(60) % 30))
    assert numbered_video.read(processed.frame(45)) == 45


@pytest.mark.parametrize(("part", "left"), [(1, 0), (2, 117)])
def test_a_damaged_part_costs_no_pose_and_shifts_no_frame(recording, tmp_path, part, left):
    folder = shutil.copytree(recording[0], tmp_path / "copy")
    (folder / f"video_walk_part{part}.mp4").write_bytes(b"nothing")
    session = gl.read_session(folder, offset=0.25)
    assert (session.has_video.sum(), session.duration) == (left, pytest.approx(8, abs=0.06))
    assert session.check()["fault"].tolist() == ["video"]


def test_an_absent_first_part_is_noticed(recording, tmp_path):
    folder = shutil.copytree(recording[0], tmp_path / "copy")
    (folder / "video_walk_part1.mp4").unlink()
    assert not gl.read_session(folder).has_video.any()
    assert gl.read_session(folder, offset=[0.25 + 117 / 30]).check().empty


def test_the_simulated_log_reads_back_as_its_truth(recording):
    folder, truth = recording
    assert_same(gl.read_session(folder, videos=[]), truth, 2e-6)
    assert gl.open_walks(folder.parent)["recording"].mark == "simulated"


def test_hololens_log(real_data):
    session = gl.read_session(real_data / "tables/hololens_unity_log.txt")
    assert (len(session), round(session.rate)) == (1245, 50)
    assert session.check().empty
    assert np.abs(np.median(session.gaze_angles(), axis=0)).max() < 8
