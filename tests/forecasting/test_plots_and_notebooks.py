import holoviews as hv
import numpy as np
import papermill
import pytest
from bokeh.embed import json_item

import gazelab as gl
from gazelab.resources import BUNDLE


def curves(plot):
    return {curve.label: curve.array() for curve in plot.traverse(specs=[hv.Curve])}


def test_a_right_turn_is_drawn_turning_right(stroll):
    session, model = stroll(turning=20, simulated=True), gl.ConstantVelocity()
    plot = gl.plot.forecast(session, model, at=2)
    np.testing.assert_allclose(curves(plot)["what followed"][-1], session.values("position")[165, ::2], atol=1e-4)
    assert "simulated" in hv.render(plot).title.text
    for panel in gl.plot.forecast_examples({"cv": model}, session):
        assert curves(panel)["what followed"][-1, 0] > 1 > abs(curves(panel)["cv"][-1, 0])


def test_a_full_forecast_has_a_legend_and_can_be_sent_to_a_page(models, walks):
    figure = hv.render(gl.plot.forecast(walks["walk_04"], models["ours"], at=5))
    labels = [item.label.value for item in figure.legend[0].items]
    assert labels == ["90% regions", "alternatives", "best path", "observed", "what followed"]
    assert json_item(figure)["doc"]["roots"]


def test_plots_explain_what_they_lack(stroll):
    model = gl.ConstantVelocity()
    with pytest.raises(gl.InputError, match="No turn begins"):
        gl.plot.forecast_examples(model, stroll(), "transitions")
    with pytest.raises(gl.InputError, match="regions"):
        gl.plot.forecast_coverage(gl.score_forecasts(model, stroll()))


def test_the_notebooks_make_what_a_plain_corpus_allows(tmp_path):
    walks = gl.simulate_walks(4, 15, scene=False)
    bare = [
        gl.Session(session.data.drop_attrs(deep=False).assign_attrs(name=name, simulated=True))
        for name, session in walks.items()
    ]
    gl.export_egotraj(bare, tmp_path / "walks.h5")
    parameters = {"data": str(tmp_path / "walks.h5"), "out": str(tmp_path), "steps": 2}
    gl.export_table(walks.index["subject"], tmp_path / "subjects.csv")
    parameters["metadata"] = str(tmp_path / "subjects.csv")
    (tmp_path / "forecasting").mkdir()
    (tmp_path / "forecasting/split.csv").write_text("from an earlier run")
    for name in ("train", "evaluate"):
        notebook = papermill.execute_notebook(
            BUNDLE / f"notebooks/walks/{name}.ipynb", None, parameters, progress_bar=False
        )
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    assert "Skipped: the split by waypoints" in printed
    assert gl.load(tmp_path / "forecasting/table_2.h5").sizes["model"] == 7
    assert gl.load(tmp_path / "forecasting/table_3.h5")["model"].values.tolist() == ["Y", "Y+G", "Const_Vel, tuned"]
