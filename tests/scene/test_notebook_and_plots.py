import json

import holoviews as hv
import numpy as np
import papermill
import pytest

import gazelab as gl
from gazelab.resources import BUNDLE


def test_cards_show_text_as_text(walk, server, answer):
    answer["narration"] = "<script>alert(1)</script>"
    server.respond = lambda body: (
        "?" if "unknown" in json.dumps(body["messages"][0]["content"][2]) else json.dumps(answer)
    )
    html = gl.plot.annotations(gl.annotate(walk, model=server.model()), walk, count=3).data
    assert html.count("<img") == 3 and html.count("&lt;script&gt;") == 2 and "<script" not in html
    assert html.count("No annotation: the reply") == 1
    blind = walk.assign_attrs(videos=[]).with_annotations([{"pose_idx": 3, "annotation": "Prose alone."}])
    assert "Prose alone." in gl.plot.annotations(blind.annotations, blind).data


def test_a_box_is_drawn_where_it_lies_in_the_picture(walk):
    session = gl.attach_scene(walk, [1], boxes=[[[0.1, 0.2, 0.3, 0.6]]], depth=np.ones((1, 8, 8)))
    plot = gl.plot.scene(session, 1.5)
    [box] = plot.traverse(specs=[hv.Rectangles])
    np.testing.assert_allclose(box.array(), [[0.1, 0.4, 0.3, 0.8]], atol=1e-6)
    assert len(plot) == 2
    with pytest.raises(gl.InputError, match="no scene features at 0 s"):
        gl.plot.scene(session, 0)


def test_a_rerun_of_the_notebook_with_more_frames_keeps_a_correction(walk, server, tmp_path, monkeypatch):
    def run_notebook(frame_count):
        parameters = {"data": str(tmp_path / "walk.h5"), "out": str(tmp_path), "server": server.address}
        notebook_path = BUNDLE / "notebooks/walks/annotate.ipynb"
        papermill.execute_notebook(notebook_path, None, parameters | {"frames": frame_count}, progress_bar=False)
        return gl.read_annotations(tmp_path / "annotate/sidecars")

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no models"))
    walk.save(tmp_path / "walk.h5")
    sample = run_notebook(8)
    review = gl.Review(sample, tmp_path / "annotate/simulated_reviews", "Simulated A", simulated=True)
    review.record(7, context="stairs")
    larger_sample = run_notebook(10)
    assert len(larger_sample) == 10 and set(sample.time) < set(larger_sample.time)
    assert review.verdict(7)["context"] == "stairs"


@pytest.mark.parametrize("served", [False, True])
def test_the_notebook_without_the_hub_says_what_it_skips(walk, server, tmp_path, monkeypatch, served):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no models"))
    walk.save(tmp_path / "walk.h5")
    parameters = {"data": str(tmp_path / "walk.h5"), "out": str(tmp_path), "server": server.address if served else None}
    notebook = papermill.execute_notebook(
        BUNDLE / "notebooks/walks/annotate.ipynb", None, parameters, progress_bar=False
    )
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    lines = "".join(output.get("text", "") for output in outputs).splitlines()
    skipped = [line.split(".")[0] for line in lines if line.startswith("Skipped:")]
    assert skipped == ["Skipped: annotation and its review"] * (not served) + ["Skipped: scene features"]
    assert ("simulated reviews" in json.dumps(outputs)) == (tmp_path / "annotate/sidecars/walk.json").exists() == served
