import json
import shutil

import holoviews as hv
import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter

import gazelab as gl

PLOTS = ["trace", "scanpath", "heatmap", "main_sequence", "spectrum"]


@pytest.mark.parametrize("name", PLOTS)
def test_plots_draw_and_say_that_data_are_simulated(reading, name):
    assert "simulated" in hv.render(getattr(gl.plot, name)(reading)).title.text


@pytest.mark.parametrize("name", PLOTS)
def test_plots_survive_two_eyes_with_nothing_in_them(name):
    nothing = np.full((300, 2), np.nan)
    assert hv.render(getattr(gl.plot, name)(gl.Gaze.from_arrays(np.arange(300) / 1000, nothing, nothing)))


def test_a_long_trace_is_thinned_but_keeps_its_peaks_and_gaps():
    time, (x, y) = np.arange(100_000) / 1000, np.random.default_rng(0).normal(0, 0.01, (2, 100_000))
    x[12_345], y[54_321] = 7, -5
    time[70_000:] += 2
    curves = gl.plot.trace(gl.Gaze.from_arrays(time, x, y), events=None).traverse(
        lambda curve: curve.array(), [hv.Curve]
    )
    assert np.nanmax(curves[0][:, 1]) == 7 and np.nanmin(curves[1][:, 1]) == -5
    assert all(len(curve) < 3000 and np.isnan(curve[:, 1]).sum() == 1 for curve in curves)


def test_overlaid_recordings_carry_their_marks(reading):
    panels = gl.plot.trace({"real": reading, "ours": reading.assign_attrs(synthetic=True)})
    assert [curve.label for curve in panels.values()[0]] == ["real", "ours (synthetic)"]


def test_up_and_left_stay_up_and_left_and_dwell_adds_up():
    x = np.repeat([-5.0, 5.0], [1500, 500])
    image = gl.plot.heatmap(gl.Gaze.from_arrays(np.arange(2000) / 1000, x, -x))
    assert image[-5, 5] == pytest.approx(3 * image[5, -5], rel=0.05) and image[5, 5] == 0
    assert image.data.sum() / image.xdensity / image.ydensity == pytest.approx(2, rel=1e-3)


def test_live_loss_keeps_a_panel_for_each_stage():
    callback, losses = gl.plot.LiveLoss(), pd.DataFrame({"loss": np.linspace(2, 0.01, 900), "validation": np.nan})
    for table in (losses[:10], losses, losses[:5] * 2, losses * 2):
        callback(table)
    assert [len(stage) for stage in callback.stages] == [900, 900]
    assert hv.render(gl.plot.history(losses)).y_scale.__class__.__name__ == "LogScale"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_headless_notebook_shows_plots_offline_and_zooms_to_every_sample(tmp_path):
    from playwright.sync_api import sync_playwright

    cells = [
        "import gazelab as gl, numpy as np, pandas as pd\nlive = gl.plot.LiveLoss()\n"
        "for steps in (5, 50): live(pd.DataFrame({'loss': 1 / np.arange(1, steps)}))",
        "time = np.arange(100_000) / 1000\n"
        "gl.plot.trace(gl.Gaze.from_arrays(time, np.sin(time), time / 9, name='</script>'), events=None)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook).execute()
    assert sum("image/png" in output.get("data", {}) for output in notebook.cells[0].outputs) == 1
    assert len(json.dumps(notebook)) < 5e6
    page_path, requests = tmp_path / "page.html", []
    page_path.write_text(HTMLExporter(mathjax_url="", require_js_url="").from_notebook_node(notebook)[0], "utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route("http*://**", lambda route: (requests.append(route.request.url), route.abort()))
        page.goto(page_path.as_uri())
        page.wait_for_function("window.gazelabBokeh?.documents[0]?.is_idle")
        shown = page.evaluate(
            """() => { const plot = gazelabBokeh.documents[0].roots()[0]
                       plot.x_range.setv({start: 50, end: 50.5})
                       const source = plot.renderers[0].data_source
                       return new Promise(done => setTimeout(() => done(source.data.time), 300)) }"""
        )
    assert np.allclose(np.diff(shown), 0.001, atol=2e-5) and 500 <= len(shown) < 505 and not requests
