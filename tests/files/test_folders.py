import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import gazelab as gl
from gazelab import limits
from gazelab.gaze.readers import gazebase

ROWS = "Time (ms),X (deg),Y (deg)\n0,1,2\n1,1,2\n"


@pytest.mark.parametrize("form", ["release", "large release", "subject zips", "tables"])
def test_gazebase_in_each_form(form, subject_zips, zipped, saved, tmp_path, monkeypatch):
    if "release" in form:
        saved(zipped(subject_zips), "GazeBase_v2_0.zip")
        monkeypatch.setattr(gazebase, "LOOK_INSIDE", 0 if "large" in form else 1e9)
    for name, content in subject_zips.items() if "release" not in form else ():
        path = saved(content, name)
        if form == "tables":
            with zipfile.ZipFile(path) as archive:
                archive.extractall(path.with_suffix(""))
            path.unlink()
    corpus = pickle.loads(pickle.dumps(gl.open_gaze(tmp_path)))
    assert len(corpus) == 56
    assert corpus["S_1003_S2_VD1"].position[0].tolist() == [3, 0.5]
    train, test = corpus.split()
    assert (train.subjects, test.subjects, len(test)) == ([2, 3], [1], 28)


def test_bad_files_are_listed_and_the_rest_proceed(subject_zips, saved, tmp_path):
    saved(subject_zips["Round_1/Subject_1001.zip"], "Subject_1001.zip")
    cut = saved(subject_zips["Round_1/Subject_1002.zip"][:-50], "Subject_1002.zip")
    saved("n,x,y\n0,NaN,NaN\n", "S_1003_S1_TEX.csv")
    saved(b"\0\5", "._S_1003_S1_TEX.csv")
    table = gl.open_gazebase(tmp_path).tabulate(lambda gaze: pd.Series({"samples": len(gaze)}))
    assert (table["samples"] == 30).sum() == 14
    assert set(table.index[table["problem"] != ""]) == {"Subject_1002.zip", "S_1003_S1_TEX"}
    with pytest.raises(gl.InputError, match=r"Subject_1002\.zip is damaged or cut short"):
        gl.open_gazebase(cut)


def test_a_member_that_unpacks_beyond_the_limit_is_refused(subject_zips, saved, monkeypatch):
    corpus = gl.open_gazebase(saved(subject_zips["Round_1/Subject_1001.zip"], "Subject_1001.zip"))
    monkeypatch.setattr(limits, "BYTES", 100)
    with pytest.raises(gl.InputError, match="above the limit"):
        corpus["S_1001_S1_TEX"]


def test_the_original_files(real_data):
    corpus = gl.open_gazebase(real_data / "gazebase/originals.zip")
    assert len(corpus) == 5
    with (
        zipfile.ZipFile(real_data / "gazebase/originals.zip") as outer,
        outer.open("Round_1/Subject_1001.zip") as inner,
    ):
        table = pd.read_csv(zipfile.Path(inner, "S1/S1_Reading/S_1001_S1_TEX.csv").open())
    np.testing.assert_allclose(corpus["S_1001_S1_TEX"].position, table[["x", "y"]], atol=1e-12)
    rounds = json.loads((real_data / "gazebase/subjects_by_round.json").read_text())
    assert list(corpus.test_subjects) == rounds["round_6"]


def test_a_pattern_names_the_index(saved, tmp_path):
    for name in ("p07/read_1.csv", "p07/free_view_2.CSV", "p12/read_1.csv", "p12/notes.txt"):
        saved(ROWS, name)
    with pytest.raises(gl.InputError, match="unclear who was recorded"):
        gl.open_gaze(tmp_path)
    with pytest.raises(gl.InputError, match=r"no file that matches.*p07/free_view_2"):
        gl.open_gaze(tmp_path, pattern="{subject}.asc")
    corpus = gl.open_gaze(tmp_path, pattern="p{subject}/{task}_{run:d}.csv")
    assert corpus.index.values.tolist() == [[7, "free_view", 2], [7, "read", 1], [12, "read", 1]]
    assert corpus["p12/read_1"].position[0].tolist() == [1, 2]


def test_saved_recordings_are_indexed_by_their_attributes(saved, tmp_path):
    for subject in (3, 4):
        gl.simulate_gaze(subject=subject, seconds=1).save(tmp_path / f"{subject}.h5")
    saved((tmp_path / "3.h5").read_bytes()[:999], "cut.h5")
    corpus = gl.open_gaze(tmp_path)
    assert (corpus.subjects, corpus.mark, list(corpus.problems)) == ([3, 4], "simulated", ["cut.h5"])


CATALOG = """
Datasets:
  My Study:
    Path: raw
    pattern: "{subject}.csv"
    columns: {time: T, x: H, y: V}
    Time unit: MS
    screen: {pixels: [1001, 601], size_mm: [1001, 601], distance_mm: 500}
"""


def test_an_entry_in_the_users_catalog(saved, tmp_path, monkeypatch):
    saved("\ufeff" + CATALOG.replace("\n", "\r\n"), "data_catalog.yaml")
    saved("T,H,V\n0,1000,300\n", "raw/ann.csv")
    monkeypatch.chdir(saved("subject,difficulty\nAnn,3\n", "notebooks/ratings.csv").parent)
    gaze = gl.open_gaze("my study", ratings="ratings.csv")["ann"]
    assert gaze.position.tolist() == [[45, 0]]
    assert gaze.attrs["difficulty"] == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CATALOG.replace("pattern", "patern"), "My Study > patern: unknown key"),
        (CATALOG + "    path: other\n", "repeated.*line 9"),
        (CATALOG.replace('"', ""), "not valid YAML"),
        (CATALOG.replace("500", "far"), "distance_mm"),
        ("datasets: {a: {files: [{name: ../b, url: 'http://localhost/b'}]}}", "name"),
        ("version: 2", "Upgrade"),
    ],
)
def test_a_wrong_catalog_names_the_place(saved, text, message):
    with pytest.raises(gl.InputError, match=message):
        gl.fetch("my study", catalog=saved(text, "data_catalog.yaml"))
