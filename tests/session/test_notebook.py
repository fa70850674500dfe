import pandas as pd
import papermill
import pytest

import gazelab as gl
from gazelab.resources import BUNDLE
from gazelab.session.street import recorder


@pytest.mark.parametrize("source", ["raw", "hallway"])
def test_the_notebook_runs_on_a_user_s_data(source, request, tmp_path):
    if source == "raw":
        data = request.getfixturevalue("recording")[0]
    else:
        walks = gl.open_egotraj(request.getfixturevalue("real_data") / "walks/hallway.h5")
        gl.export_egotraj(walks.select(subject="OA07"), data := tmp_path / "walks.h5")
    parameters = {"data": str(data), "out": str(tmp_path / "out")}
    if source == "hallway":  # as after an earlier run
        (tmp_path / "out").mkdir()
        for name in ("faults.csv", "statistics.csv", "cleaned_sessions.h5"):
            (tmp_path / "out" / name).touch()
    notebook = papermill.execute_notebook(
        BUNDLE / "notebooks/walks/preprocess.ipynb", None, parameters, progress_bar=False
    )
    outputs = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    assert ("Skipped: calibration" in outputs) == (source == "hallway")
    assert "WARNING" not in outputs
    assert ("drift" if source == "raw" else "jump") in pd.read_csv(tmp_path / "out/faults.csv")["fault"].tolist()
    cleaned = gl.open_walks(tmp_path / "out/cleaned_sessions.h5")
    assert any(session.bad.any() for session in cleaned.values()) == (source == "hallway")


def test_the_default_is_filmed_once_and_goes_through_the_pipeline(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZELAB_CACHE", str(tmp_path))
    record, calls = recorder.simulate_recording, []
    monkeypatch.setattr(recorder, "simulate_recording", lambda folder, **_: calls.append(record(folder, 5, size=160)))
    first, again = (next(iter(gl.open_walks().values())) for _ in range(2))
    assert len(calls) == 1
    assert first.data.identical(again.data)
    assert (first.mark, first.frame(30).shape, len(first.annotations)) == ("simulated", (160, 160, 3), 6)
    assert first.check().empty
    position, head, gaze = (first.values(name)[30] for name in ("position", "rotation", "gaze_direction"))
    assert first.camera.project(position + gaze, position, head) == pytest.approx(first.values("gaze_pixel")[30], abs=1)
