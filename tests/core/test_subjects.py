"""`split` keeps each person on one side, whichever way the corpus was made."""

import h5py
import numpy as np
import pandas as pd
import pytest

import gazelab as gl

NAMES = [f"p{person}_{task}" for person in (1, 2, 3) for task in "ab"]
SUBJECT_TABLE = pd.DataFrame({"name": NAMES, "participant": [name[:2] for name in NAMES]})


def make_gaze(**attrs):
    return gl.Gaze.from_arrays([0, 0.001], [0, 0], [0, 0], **attrs)


def write_log(path, row_count=30, **columns):
    time = np.arange(row_count) / 30
    pose = {"timestamp": time, "x": 0, "y": 1.6, "z": time, "qw": 1, "qx": 0, "qy": 0, "qz": 0}
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(pose | columns).to_csv(path, index=False)


def write_egotraj(path, names):
    with h5py.File(path, "w") as file:
        for name in names:
            file[f"{name}/pose/timestamp"] = np.arange(3) / 30
            file[f"{name}/pose/position"] = np.zeros((3, 3))
            file[f"{name}/pose/rotation"] = np.tile([1.0, 0, 0, 0], (3, 1))
    return path


def assert_people_stay_together(corpus):
    assert len(corpus.subjects) == 3
    for seed in range(5):
        train, test = corpus.split(seed=seed)
        assert len(test) == 2
        assert not {name[:2] for name in train} & {name[:2] for name in test}


def assert_split_is_refused(corpus):
    with pytest.raises(gl.InputError, match=r"subject of .* is unknown.*pattern=.*join"):
        corpus.split()


@pytest.fixture
def logs(tmp_path):
    for name in NAMES:
        write_log(tmp_path / "raw" / name / "head_log.csv")
    return tmp_path / "raw"


@pytest.mark.parametrize("pattern", ["{subject}_{task}", "{subject}_*/", "p{subject:d}_{task}/*.csv"])
def test_pattern_sets_the_subject_of_raw_logs(logs, pattern):
    assert_split_is_refused(gl.open_walks(logs))
    assert_people_stay_together(gl.open_walks(logs, pattern=pattern))


def test_session_that_the_pattern_misses_stays_unknown(logs):
    write_log(logs / "pilot/log.csv")
    assert_split_is_refused(gl.open_walks(logs, pattern="{subject}_{task}"))
    with pytest.raises(gl.InputError, match="finds no subject"):
        gl.open_walks(logs, pattern="{subject}-{task}")


def test_nested_directories_with_equal_names(tmp_path):
    for name in NAMES:
        write_log(tmp_path / name.replace("_", "/") / "log.csv")
    assert_people_stay_together(gl.open_walks(tmp_path, pattern="{subject}/{task}"))


@pytest.mark.parametrize("column", ["subject", "Participant ID"])
def test_column_sets_the_subject_of_raw_logs(tmp_path, column):
    for name in NAMES:
        write_log(tmp_path / name / "log.csv", 3000, **{column: name[:2].upper() if "a" in name else name[:2]})
    assert_people_stay_together(gl.open_walks(tmp_path))
    assert gl.read_session(tmp_path / "p2_b").attrs["subject"] == "p2"
    write_log(tmp_path / "both.csv", **{column: ["p1", "p2"] * 15})
    with pytest.raises(gl.InputError, match="several people"):
        gl.read_session(tmp_path / "both.csv")


def test_join_sets_the_subject(logs):
    SUBJECT_TABLE.to_csv(logs / "subjects.csv", index=False)
    walks = gl.open_walks(logs)
    assert (list(walks), list(walks.problems)) == (NAMES, ["subjects.csv"])
    assert_people_stay_together(walks.join(logs / "subjects.csv"))
    assert_split_is_refused(walks.join(SUBJECT_TABLE[:5]))
    assert_people_stay_together(walks.join(SUBJECT_TABLE[:3]).join(SUBJECT_TABLE[3:]))


def test_join_cannot_divide_a_person(logs):
    walks = gl.open_walks(logs, pattern="{subject}_{task}")
    with pytest.raises(gl.InputError, match="would divide subject 'p1'"):
        walks.join(SUBJECT_TABLE.assign(participant=list("xyzzww")), on="name")


def test_published_split_follows_renamed_subjects():
    corpus = gl.Corpus.from_recordings(make_gaze(name=name, subject=int(name[1])) for name in NAMES)
    corpus.test_subjects = [2]
    assert list(corpus.join(SUBJECT_TABLE, on="name").split()[1]) == ["p2_a", "p2_b"]
    with pytest.raises(gl.InputError, match="seed=1 has no effect"):
        corpus.split(seed=1)


def test_unknown_subject_stays_unknown_in_every_copy(logs, tmp_path):
    walks = gl.open_walks(logs)
    gl.export_egotraj(walks, tmp_path / "egotraj_dataset.h5")
    gl.export_egotraj([gl.read_session(logs / name) for name in NAMES], tmp_path / "export.h5")
    for name, session in walks.items():
        session.save(tmp_path / "sessions" / f"{name}.h5")
        session.gaze().save(tmp_path / "gaze" / f"{name}.h5")
    copies = [
        walks.select(name=NAMES),
        gl.Corpus.from_recordings(walks),
        gl.open_gaze(tmp_path / "gaze"),
        gl.open_gaze(tmp_path / "gaze", pattern="*"),
        *(gl.open_walks(tmp_path / name) for name in ("egotraj_dataset.h5", "export.h5", "sessions")),
    ]
    for corpus in copies:
        assert_split_is_refused(corpus)
        assert_people_stay_together(corpus.join(SUBJECT_TABLE))


def test_directory_of_saved_sessions(logs, tmp_path):
    for name, session in gl.open_walks(logs, pattern="{subject}_{task}").items():
        session.save(tmp_path / "saved" / name / "session.h5")
    gl.save(SUBJECT_TABLE, tmp_path / "saved/table.h5")
    walks = gl.open_walks(tmp_path / "saved")
    assert (list(walks), list(walks.problems), len(walks["p1_a"])) == (NAMES, ["table.h5"], 30)
    assert_people_stay_together(walks)


def test_only_the_release_has_one_person_for_each_session(tmp_path):
    names = [f"20251020_16342{number}" for number in range(5)]
    for path in (write_egotraj(tmp_path / "copy.h5", names), write_egotraj(tmp_path / "egotraj_dataset.h5", NAMES)):
        walks = gl.open_egotraj(path)
        assert walks.subjects == list(walks)
        assert len(walks.split()[1]) == 1
    assert_people_stay_together(walks.join(SUBJECT_TABLE))
    own_file = write_egotraj(tmp_path / "own.h5", NAMES)
    assert_split_is_refused(gl.open_egotraj(own_file))
    assert_people_stay_together(gl.open_walks(own_file, pattern="{subject}_{task}"))


@pytest.mark.parametrize("spellings", [("p1", "P1"), ("1", "01"), ("p1", "P01")])
def test_spellings_in_file_names_are_one_person(tmp_path, spellings):
    for name in (f"{spellings[0]}_read", f"{spellings[1]}_scan", "2_read"):
        gl.export_table(make_gaze().to_frame(), tmp_path / f"{name}.csv")
    corpus = gl.open_gaze(tmp_path, pattern="{subject}_{task}.csv")
    assert len(corpus.subjects) == 2
    assert [len(corpus.select(subject=spelling)) for spelling in spellings] == [2, 2]
    assert corpus.join(pd.DataFrame({"subject": [spellings[1], "2"], "age": [30, 40]})).index["age"].sum() == 100


def test_spellings_in_attributes_are_one_person():
    subjects = [7, 7.0, "007", " Anna", "anna ", "ANNA", 70]
    corpus = gl.Corpus.from_recordings(make_gaze(subject=subject) for subject in subjects)
    assert corpus.subjects == [7, 70, " Anna"]


@pytest.mark.parametrize("attrs", [{}, {"subject": None}, {"subject": np.nan}, {"subject": " "}])
def test_one_recording_without_subject_stops_the_split(attrs):
    assert_split_is_refused(gl.Corpus.from_recordings([make_gaze(subject=1), make_gaze(subject=2), make_gaze(**attrs)]))


@pytest.mark.parametrize("suffix", [".csv", ".h5"])
def test_pattern_cannot_divide_a_known_person(tmp_path, suffix):
    for name in ("S_1001_S1_TEX", "S_2001_S1_TEX"):
        path = tmp_path / f"{name}{suffix}"
        make_gaze(subject=1).save(path) if suffix == ".h5" else path.write_text("n,x,y\n0,1,1\n")
    with pytest.raises(gl.InputError, match=r"would divide subject 1 into \[1001, 2001\]"):
        gl.open_gaze(tmp_path, pattern="S_{subject}_*")
    assert gl.open_gaze(tmp_path, pattern="S_{round:1}{subject}_*").subjects == [1]
