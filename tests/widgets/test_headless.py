import nbclient
import nbformat
import pytest

CELLS = [
    "import gazelab as gl\nwalk = gl.load('walk.h5')",
    "gl.view(walk, time=3)",
    "gl.view(gl.Corpus.from_recordings({'<i>': walk}))",
    "gl.widgets.interact(lambda size=3: f'square {size**2}', size=(1, 9))",
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:jupyter_client")
def test_views_and_controls_leave_static_figures(walk, tmp_path):
    walk.save(tmp_path / "walk.h5")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    nbclient.execute(notebook, cwd=str(tmp_path))
    session, corpus, control = ([output["data"] for output in cell.outputs] for cell in notebook.cells[1:])
    assert len(session) == 1 and len(session[0]["image/png"]) > 10_000
    assert "&lt;i&gt;" in corpus[0]["text/html"] and "Faults" in corpus[0]["text/html"]
    assert control == [{"text/plain": "'square 9'"}]
