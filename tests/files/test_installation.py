import os
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from gazelab.resources import BUNDLE


@pytest.mark.skipif(os.name != "posix", reason="uses a POSIX environment's layout")
def test_a_wheel_works_outside_the_checkout(saved, tmp_path):
    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=BUNDLE)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"gazelab"}
    assert {"gazelab/synthesis/synthesizer.safetensors", "gazelab/widgets/__init__.py"} <= set(names)

    # The new environment borrows the dependencies. A .pth file does not bring in the editable gazelab with them.
    venv.create(tmp_path / "env", symlinks=True)
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/gazelab"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    run(command, "init", "project")
    assert (tmp_path / "project/notebooks/walks/evaluate.ipynb").exists()
    assert "gazebase" in run(command, "fetch")
    code = "import sys, gazelab; print(gazelab.resources.BUNDLE, {'numpy', 'torch', 'panel'} & sys.modules.keys())"
    assert run(python, "-c", code).split() == [str(packages / "gazelab"), "set()"]
