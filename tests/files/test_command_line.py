import json
import subprocess
import sys
import time
import types

import nbformat
import pandas as pd
import pytest
from nbformat import v4

from gazelab import storage
from gazelab.cli import main
from gazelab.resources import BUNDLE
from gazelab.running.manifest import Manifest
from gazelab.running.steps import assign, find_steps

PARAMETERS = "data = None\nout = 'runs/gaze'\nseed = 0\nsteps: int = 3\nsizes = [1]\nlabel = 'a'\napi_key = None"
WRITE = "from pathlib import Path\nPath(out, '{name}.txt').write_text(f'{{seed}} {{steps}}')"


@pytest.fixture
def notebook(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, code=None):
        cells = [v4.new_markdown_cell(f"# <{name}>"), v4.new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})]
        cells.append(v4.new_code_cell(code or WRITE.format(name=name.split("/")[-1])))
        absent = {"kernelspec": {"name": "not-installed", "display_name": "Other"}}
        return saved(nbformat.writes(v4.new_notebook(cells=cells, metadata=absent)), f"notebooks/{name}.ipynb")

    return write


def test_order_and_typed_parameters(notebook):
    for name in ("walks/train", "walks/annotate", "gaze/evaluate", "gaze/sample", "gaze/train", "gaze/preprocess"):
        notebook(name)
    steps, _ = find_steps("all")
    assert " ".join(step.name for step in steps) == (
        "gaze/preprocess gaze/train gaze/sample gaze/evaluate walks/annotate walks/train"
    )
    assign(steps, {"gaze.train.steps": "1e3", "steps": "none", "sizes": "2,3", "label": "7", "gaze.data": "2024"})
    assert steps[1].given == {"steps": 1000, "sizes": [2, 3], "label": "7", "data": "2024"}
    assert steps[-1].given == {"steps": None, "sizes": [2, 3], "label": "7"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run gaze -p step 5", "Did you mean 'steps'? They have: api_key, data"),
        ("run gaze -p steps many", "must be a number"),
        ("run gaze -p data nowhere", "nowhere does not exist"),
        ("run gaze -p trian.steps 1", "no notebook is called 'trian'"),
        ("run gazes", "No notebook is at gazes"),
        ("run gaze --out notebooks/gaze --overwrite", "notebooks themselves"),
        ("view nowhere", "nowhere does not exist"),
        ("fetch gazbase", "Did you mean 'gazebase'?"),
        ("fetch --to here", "need the name"),
        ("fetch gazebase --videos", "EgoTraj only"),
    ],
)
def test_mistakes_are_one_line_and_nothing_runs(notebook, tmp_path, capsys, arguments, message):
    notebook("gaze/train")
    assert main(arguments.split()) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not (tmp_path / "runs").exists()


def test_a_run_its_record_and_overwriting(notebook, saved, tmp_path, capsys):
    notebook("gaze/train", WRITE.format(name="train") + "\nprint('Skipped: no <b>model</b> for', api_key)")
    data, out = saved("abc"), tmp_path / "my {results}"
    command = ["run", "gaze", "--out", str(out), "-p", "data", str(data), "-p", "api_key", "sk-0123456789"]
    assert main([*command, "-p", "seed", "4"]) == 0
    printed = capsys.readouterr().out
    assert "Skipped: no <b>model</b> for ***" in printed and printed.endswith(f"Open {out / 'index.html'}\n")
    assert (out / "train.txt").read_text() == "4 3"
    record = json.loads((out / "manifest.json").read_text())["steps"]["train"]
    assert (record["seed"], record["inputs"]["data"]["sha256"][:8]) == (4, "ba7816bf")
    assert not any("0123456789" in path.read_text() for path in out.iterdir())
    assert "<b>model" not in (out / "index.html").read_text() and "//" not in (out / "train.html").read_text()

    assert main([*command, "-p", "seed", "4"]) == main(command) == 1
    assert "from a run with seed = 4" in capsys.readouterr().err
    saved("mine", "my {results}/notes.txt")
    notebook("gaze/train", "1 / 0")
    assert main([*command, "--overwrite"]) == 1
    assert "train stopped: ZeroDivisionError" in capsys.readouterr().err
    assert (out / "notes.txt").exists() and not (out / "train.txt").exists()


def test_other_peoples_files_are_not_replaced_unasked(notebook, saved, capsys):
    notebook("gaze/train")
    saved("mine", "runs/gaze/train.txt")
    assert main(["run", "gaze/train"]) == 1
    assert "already holds files" in capsys.readouterr().err
    saved('{"gazelab_manifest": 1, "steps": {}}', "runs/gaze/manifest.json")
    page = saved("mine", "runs/gaze/train.html")
    assert main(["run", "gaze/train"]) == 1
    assert "train.html already exists" in capsys.readouterr().err
    assert page.read_text() == "mine"


def test_overwrite_deletes_only_what_the_notebook_wrote(notebook, tmp_path, capsys):
    def format_subprocess_call(code):
        return f"subprocess.run([sys.executable, '-c', {code!r}], cwd=out, check=True)"

    lines = [
        WRITE.format(name="train") + "\nimport subprocess, sys",
        "Path(out, 'anna.review.jsonl').touch()",
        format_subprocess_call("open('notes.txt', 'w').write('mine')"),
        format_subprocess_call("import gazelab, pandas; gazelab.export_table(pandas.Series([1]), 'tables/worker.csv')"),
    ]
    notebook("gaze/train", "\n".join(lines))
    out = tmp_path / "runs/gaze"
    assert main(["run", "gaze"]) == 0
    assert main(["run", "gaze", "--overwrite", "-p", "data", str(out / "tables")]) == 1
    assert "an input of this run" in capsys.readouterr().err
    notebook("gaze/train", "pass")
    assert main(["run", "gaze", "--overwrite"]) == 0
    remaining = {path.name for path in out.glob("[!.]*")}
    assert remaining == {"notes.txt", "anna.review.jsonl", "train.ipynb", "train.html", "index.html", "manifest.json"}


def test_manifest_without_output_log_spares_unrecognised_files(saved, tmp_path):
    saved("mine", "notes.txt")
    saved("page", "train.html")
    storage.save(pd.Series([1]), tmp_path / "scores.h5")
    manifest = Manifest(tmp_path)
    manifest.steps["train"] = {"status": "done", "files": manifest.present(), "watched": time.time_ns()}
    manifest.write()
    Manifest(tmp_path).remove("train")
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "manifest.json"}


def test_a_killed_run_continues_from_its_checkpoint(notebook, tmp_path, capsys):
    notebook("gaze/preprocess")
    notebook(
        "gaze/train",
        "import pathlib, time\ncheckpoint = pathlib.Path(out, 'checkpoint')\n"
        "if not checkpoint.exists():\n    checkpoint.touch()\n    time.sleep(200)",
    )
    out, deadline = tmp_path / "runs/gaze", time.monotonic() + 180
    with subprocess.Popen([sys.executable, "-m", "gazelab", "run", "gaze"], stdout=subprocess.DEVNULL) as process:
        try:
            while not (out / "checkpoint").exists():
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            assert main(["run", "gaze"]) == 1
            assert "Another run" in capsys.readouterr().err
        finally:
            process.kill()
    written = (out / "preprocess.txt").stat().st_mtime_ns
    assert main(["run", "gaze"]) == 0
    assert "1 of 2 notebooks are done" in capsys.readouterr().out
    assert (out / "preprocess.txt").stat().st_mtime_ns == written


def test_init_replaces_nothing(saved, tmp_path):
    own = saved("mine", "data_catalog.yaml")
    assert main(["init", str(tmp_path)]) == 0
    assert own.read_text() == "mine"
    name = "notebooks/gaze/preprocess.ipynb"
    assert (tmp_path / name).read_bytes() == (BUNDLE / name).read_bytes()


def test_view_hands_over_to_the_widgets(tmp_path, monkeypatch):
    calls = []
    widgets = types.SimpleNamespace(serve=lambda path, **options: calls.append((path, options)))
    monkeypatch.setitem(sys.modules, "gazelab.widgets", widgets)
    assert main(["view", str(tmp_path), "--port", "5123", "--no-browser"]) == 0
    assert calls == [(str(tmp_path), {"videos": None, "annotations": None, "port": 5123, "browser": False})]
