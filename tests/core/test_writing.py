import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gazelab as gl
from gazelab.writing import write_atomically


def write_text(path, text, overwrite=False):
    with write_atomically(path, overwrite=overwrite) as temporary_path:
        temporary_path.write_text(text)


def read_directory(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.fixture(params=["hard links", "no hard links"])
def file_system(request, monkeypatch):
    def refuse_link(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    if request.param == "no hard links":
        monkeypatch.setattr(Path, "hardlink_to", refuse_link)


def test_replacement_requires_overwrite(tmp_path, file_system):
    write_text(tmp_path / "a", "old")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_text(tmp_path / "a", "new")
    with pytest.raises(gl.InputError, match="True or False"):
        write_text(tmp_path / "a", "new", overwrite="no")
    assert read_directory(tmp_path) == {"a": "old"}
    write_text(tmp_path / "a", "new", overwrite=True)
    assert read_directory(tmp_path) == {"a": "new"}


@pytest.mark.parametrize("overwrite", [False, lambda path: path.read_text() == "mine"])
def test_file_created_during_the_write_is_kept(tmp_path, file_system, overwrite):
    with pytest.raises(FileExistsError), write_atomically(tmp_path / "a", overwrite=overwrite) as temporary_path:
        temporary_path.write_text("mine")
        (tmp_path / "a").write_text("theirs")
    assert read_directory(tmp_path) == {"a": "theirs"}


@pytest.mark.parametrize("name", ["a", "new/directory/a"])
def test_interrupted_write_changes_nothing(tmp_path, name):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / name, overwrite=True) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert read_directory(tmp_path) == {"a": "old"}


def test_os_error_names_the_target(tmp_path):
    with pytest.raises(OSError) as caught, write_atomically(tmp_path / "a", overwrite=False):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(tmp_path / "a"))
    with pytest.raises(FileNotFoundError, match="missing_input"), write_atomically(tmp_path / "a", overwrite=False):
        (tmp_path / "missing_input").read_text()


def test_temporary_file_is_removed_only_after_its_writer_dies(tmp_path):
    script = (
        "import sys\nfrom gazelab.writing import write_atomically\n"
        "with write_atomically(sys.argv[1], overwrite=True) as path:\n"
        "    path.write_text('half'); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path / "a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_text(tmp_path / "a", "first")
        assert [path.read_text() for path in tmp_path.glob("*.part")] == ["half"]
        writer.kill()
    write_text(tmp_path / "a", "second", overwrite=True)
    assert read_directory(tmp_path) == {"a": "second"}


def test_longest_file_name_is_accepted(tmp_path):
    write_text(tmp_path / ("眼" * 85), "text")
    assert read_directory(tmp_path) == {"眼" * 85: "text"}


@pytest.mark.skipif(os.name == "nt", reason="POSIX file modes")
def test_replacement_keeps_the_file_mode(tmp_path):
    (tmp_path / "a").touch(0o600)
    write_text(tmp_path / "a", "new", overwrite=True)
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600
