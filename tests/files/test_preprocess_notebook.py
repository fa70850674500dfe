import pandas as pd

import gazelab as gl
from gazelab.cli import main


def test_on_files_with_ratings_and_a_bad_one(saved, tmp_path):
    for name, gaze in gl.simulate_gazebase(people=3, tasks="TEX", sessions=1, seconds=8).items():
        rows = pd.DataFrame(gaze.position, columns=["x", "y"]).to_csv(index_label="n", float_format="%.4f")
        saved(rows, f"data/{name.replace('SIM', 'S')}.csv")
    saved("n,x,y\n0,NaN,NaN\n", "data/S_1009_S1_TEX.csv")
    ratings, out = saved("subject;difficulty\n2;3,5\n"), tmp_path / "out"
    parameters = ["-p", "data", str(tmp_path / "data"), "-p", "ratings", str(ratings)]
    assert main(["run", "gaze/preprocess", "--out", str(out), *parameters]) == 0
    page = (out / "preprocess.html").read_text()
    assert "1 of the 4 files" in page and "S_1009_S1_TEX.csv has no valid sample" in page
    assert gl.read_table(out / "quality.csv")["rate"].dropna().tolist() == [1000] * 3
