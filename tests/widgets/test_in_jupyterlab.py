import pytest
import rig
from playwright.sync_api import expect

CELLS = [
    "import gazelab as gl\nviewer = gl.view(gl.load('walk.h5'))\nviewer",
    "print('at', viewer.row, 'bad', viewer.session.bad.sum())",
    "viewer.time = 20",
    "from gazelab.widgets import interact\ninteract(lambda size=3: f'square {size**2}', size=(1, 9))",
]


def test_the_viewer_in_a_cell(walk, page, press, tmp_path):
    pytest.importorskip("jupyterlab")
    walk.save(tmp_path / "walk.h5")
    with rig.jupyter_lab(tmp_path, CELLS) as url:
        rig.open_notebook(page, url)
        rig.run_cell(page, 0)
        session, cells = page.locator(".session"), page.locator(".jp-CodeCell")
        expect(session).to_have_attribute("data-row", "0")

        # In JupyterLab itself, D D deletes the cell, the arrows leave it, and Z brings cells back.
        page.locator(".session .status").click()
        press("d", "d", "d", "z", "ArrowDown", "a", "b")
        expect(session).to_have_attribute("data-row", "13")
        expect(page.locator(".marks")).to_contain_text("2 bad")
        assert session.evaluate(rig.READ_FRAME) == 13
        assert page.evaluate("jupyterapp.shell.currentWidget.content.widgets.length") == len(CELLS)

        cells.nth(1).locator(".cm-content").click()
        press("End")
        page.keyboard.type(" # d k")
        press("ArrowLeft")
        rig.run_cell(page, 1)
        expect(cells.nth(1)).to_contain_text("# d k")
        expect(cells.nth(1)).to_contain_text("at 13 bad 2")

        rig.run_cell(page, 2)
        expect(session).to_have_attribute("data-row", "600")
        assert session.evaluate(rig.READ_FRAME) == 600
        page.get_by_label("Play (Space)").click()
        page.wait_for_function("(view) => view.dataset.row > 620", arg=session.element_handle())
        press(" ")
        assert session.evaluate(f"(view) => ({rig.READ_FRAME})(view) == view.dataset.row")

        rig.run_cell(page, 3)
        expect(cells.nth(3)).to_contain_text("'square 9'")
        page.locator(".noUi-handle").press("ArrowRight")
        expect(cells.nth(3)).to_contain_text("'square 16'")
        page.goto("about:blank")
