import json
import logging

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gazelab as gl

ROWS = 40


def fill(group, **changes):
    time = np.arange(ROWS) / 20
    arrays = {
        "pose/timestamp": 1.76e9 + time,
        "pose/position": np.outer(time, [0, 0, 1.2]).astype("f4"),
        "pose/rotation": np.tile([1.0, 0, 0, 0], (ROWS, 1)),
        "gaze/direction": np.tile([0.0, 0, 1], (ROWS, 1)),
    } | {key.replace("__", "/"): value for key, value in changes.items()}
    for path, values in arrays.items():
        if values is not None:
            group[path] = values
    return group


@pytest.fixture
def write(tmp_path):
    def write(**changes):
        with h5py.File(tmp_path / "d.h5", "w") as file:
            attrs = {"from": "Gym", "to": np.bytes_("Café".encode()), "waypoint_start": [1.5, 2], "name": "x"}
            fill(file.create_group("a"), **changes).attrs.update(attrs)
            fill(file.create_group("b"))
        return tmp_path / "d.h5"

    return write


def test_attributes_become_columns_and_the_input_is_untouched(write):
    path = write()
    before = path.read_bytes()
    walks = gl.open_egotraj(path).join(pd.DataFrame({"name": ["a", "b"], "familiar": [True, False]}))
    assert walks.index.loc["a", ["from", "to", "waypoint_start", "file_name"]].tolist() == [
        "Gym",
        "Café",
        (1.5, 2),
        "x",
    ]
    session = walks.select(familiar=True)["a"]
    assert (session.rate, session.attrs["start"], session.name) == (pytest.approx(20), 1.76e9, "a")
    assert session.statistics()["mean_speed"] == pytest.approx(1.2, abs=1e-4)
    assert path.read_bytes() == before
    with pytest.raises(gl.InputError, match="without video"):
        session.frame(0)


def test_a_file_for_each_session_and_one_that_is_broken(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        with h5py.File(tmp_path / name / "data.h5", "w") as file:
            fill(file)
    (tmp_path / "cut.h5").write_bytes((tmp_path / "one/data.h5").read_bytes()[:900])
    walks = gl.open_walks(tmp_path)
    assert list(walks) == ["one", "two"]
    assert "damaged" in walks.problems["cut.h5"]
    assert len(gl.open_egotraj(tmp_path / "one/data.h5")["data"]) == ROWS


@pytest.mark.parametrize("scale", [10**3, 10**6, 10**9])
def test_integer_time_stamps(write, scale):
    session = gl.open_egotraj(write(pose__timestamp=1_760_000_000 * scale + np.arange(ROWS) * scale // 20))["a"]
    np.testing.assert_allclose(session.time, np.arange(ROWS) / 20)
    assert session.attrs["start"] == 1.76e9


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"pose__rotation": None}, "no array pose/rotation"),
        ({"pose__position": np.zeros((3, ROWS))}, "pose/position.*Transpose"),
        ({"gaze__direction": np.zeros((ROWS - 1, 3))}, "gaze/direction"),
        ({"pose__position": np.full((ROWS, 3), b"x")}, "pose/position.*numbers"),
        ({"pose__timestamp": np.full(ROWS, np.nan)}, "row 0 of pose/timestamp"),
        ({"pose__timestamp": (1.76e9 + np.arange(ROWS) / 30).astype("f4")}, "float64"),
        ({"pose__velocity": h5py.ExternalLink("other.h5", "/b/pose/position")}, "pose/velocity in another file"),
        ({"gazelab": "{"}, "damaged"),
    ],
)
def test_a_wrong_array_is_named_and_spares_the_other_sessions(write, changes, words):
    walks = gl.open_egotraj(write(**changes))
    with pytest.raises(gl.InputError, match=f"Session a of .*d.h5.*{words}"):
        walks["a"]
    assert gl.walk_statistics(walks)["problem"].astype(bool).to_dict() == {"a": True, "b": False}


def test_huge_declared_arrays_are_refused(write):
    with h5py.File(path := write(pose__timestamp=None), "a") as file:
        file.create_dataset("a/pose/timestamp", (10**11,), "f8", chunks=(100,))
    with pytest.raises(gl.InputError, match="limit"):
        gl.open_egotraj(path)["a"]


@pytest.mark.parametrize("absent", [-1, np.nan])
def test_video_arrays_are_optional(write, absent):
    frame = np.where(np.arange(ROWS) < 5, absent, np.arange(ROWS))
    session = gl.open_egotraj(write(video__frame=frame))["a"]
    assert session.values("has_video").tolist() == (np.arange(ROWS) >= 5).tolist()
    with pytest.raises(gl.InputError, match="videos="):
        session.frame(9)


def test_annotations_keep_their_keys_and_their_samples(write, tmp_path):
    records = [
        {"session": "a", "pose_idx": 30, "annotation": "<b>é", "gaze_dot": {"x": 1}, "mood": "calm"},
        {"session": "a", "pose_idx": 2, "annotation": "first", "gaze_dot": None},
        {"session": "a", "pose_idx": 999, "annotation": "stray", "gaze_dot": [1, 2]},
    ]
    (notes := tmp_path / "notes.json").write_text(json.dumps(records), "utf-8-sig")
    walks = gl.open_egotraj(write(), annotations=notes)
    assert walks["a"].annotations["annotation"].tolist() == ["first", "<b>é"]
    assert walks["a"].between(1).annotations[["pose_idx", "mood"]].to_numpy().tolist() == [[10, "calm"]]
    assert walks["b"].annotations.empty
    assert "annotation" in walks["a"].check()["fault"].tolist()
    for text, words in [("[{", "not valid JSON"), ("[{}]", "pose_idx"), ('[{"session":"z","pose_idx":0}]', "others")]:
        notes.write_text(text)
        with pytest.raises(gl.InputError, match=words):
            gl.open_egotraj(write(), annotations=notes)


def test_export_and_save_lose_nothing(tmp_path):
    session = gl.simulate_walks(1, 4)["walk_01"].between(1).mark_bad([3, 4])
    session = session.assign(word=("time", ["é"] * len(session))).assign_attrs(nothing=None, table={"a": [1]})
    gl.export_egotraj(session, tmp_path / "a.h5", annotations=tmp_path / "a.json")
    session.save(tmp_path / "b.h5")
    assert gl.open_walks(tmp_path / "b.h5")["walk_01"].data.identical(session.data)
    back = gl.open_egotraj(tmp_path / "a.h5")["walk_01"]
    xr.testing.assert_identical(back.data, session.data)
    assert back.data.dtypes == session.data.dtypes
    released = gl.open_egotraj(tmp_path / "a.h5", annotations=tmp_path / "a.json")["walk_01"]
    assert released.annotations["pose_idx"].tolist() == session.annotations["pose_idx"].tolist() == [0, 30, 60]
    with h5py.File(tmp_path / "a.h5") as file:
        assert file["walk_01"].attrs["from"] == session.attrs["from"]
        np.testing.assert_array_equal(file["walk_01/pose/rotation"], session.values("rotation"))
    with pytest.raises(gl.InputError, match="names must differ"):
        gl.export_egotraj([session, session], tmp_path / "a.h5", overwrite=True)
    assert list(gl.open_egotraj(tmp_path / "a.h5")) == ["walk_01"]


def test_the_other_quaternion_order_is_caught_and_can_be_read(walk, tmp_path, caplog):
    gl.export_egotraj(walk.assign(rotation=walk.data.rotation.roll(quaternion=-1)), tmp_path / "a.h5")
    with caplog.at_level(logging.WARNING, "gazelab"):
        faults = gl.open_egotraj(tmp_path / "a.h5")[walk.name].check()
    assert faults["fault"].tolist() == ["quaternion order"]
    assert "quaternion='xyzw'" in faults["cause"][0]
    assert "quaternion='xyzw'" in caplog.text
    assert gl.open_egotraj(tmp_path / "a.h5", quaternion="xyzw")[walk.name].check().empty


def test_real_files(real_data):
    hallway = gl.open_egotraj(real_data / "walks/hallway.h5")
    faults = hallway.check()
    assert faults.index[faults["fault"] == "jump"].tolist() == ["OA07_5", "OA08_0", "OA11_7"]
    assert not faults["fault"].isin(["quaternion order", "axes"]).any()
    quest = gl.open_egotraj(real_data / "walks/questpro.h5").select(subject=["user101", "user116"])
    assert set(quest.check()["fault"]) == {"jump"}
    for session in (hallway["OA01_0"], quest["user101_nyc"]):
        swapped = session.assign(rotation=session.data.rotation.roll(quaternion=-1))
        assert "quaternion order" in swapped.check()["fault"].tolist()
        assert "fixation" in session.gaze().events()["label"].tolist()


def test_a_data_set_is_not_replaced_by_a_part_of_it(walk, tmp_path):
    path = tmp_path / "walks.h5"
    gl.export_egotraj({"a": walk, "b": walk}, path)
    with pytest.raises(gl.InputError, match="overwrite=True"):
        gl.export_egotraj(gl.open_egotraj(path), path)
    with pytest.raises(gl.InputError, match="already exists"):
        walk.save(path)
    with pytest.raises(gl.InputError, match="already exists"):
        gl.ConstantVelocity().save(path)
    gl.export_egotraj(gl.open_egotraj(path), path, overwrite=True)
    assert list(gl.open_egotraj(path)) == ["a", "b"]
    gl.export_egotraj({"a": walk}, path, overwrite=True)
    assert list(gl.open_egotraj(path)) == ["a"]


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_file_that_is_open_in_h5py_is_read(write, mode):
    path = write()
    with h5py.File(path, mode):
        assert len(gl.open_egotraj(path)["a"]) == len(gl.open_walks(path)["b"]) == ROWS
