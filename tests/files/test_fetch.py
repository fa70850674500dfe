import hashlib
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import huggingface_hub
import pytest
import yaml
from huggingface_hub.utils import filter_repo_objects

import gazelab as gl
from gazelab import download, limits
from gazelab.catalog import load_catalog
from gazelab.cli import main


class Host(BaseHTTPRequestHandler):
    """Redirects to the file and serves byte ranges of it, as figshare does."""

    def do_GET(self):
        host, wanted = self.server, re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        size = len(host.content)
        first, last = (int(wanted[1]), int(wanted[2] or size - 1)) if wanted and host.ranges else (0, size - 1)
        status = 302 if self.path == "/link" else host.status or (416 if first >= size else 206 if host.ranges else 200)
        body = host.content[first : last + 1] if status in (200, 206) else b""
        self.send_response(status)
        self.send_header("Location", "/file")
        self.send_header("Content-Length", str(len(body)))
        if status == 206:
            self.send_header("Content-Range", f"bytes {first}-{last}/{size}")
        self.end_headers()
        host.sent += len(body[: host.cut_after])
        self.wfile.write(body[: host.cut_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def host(subject_zips, zipped, tmp_path, monkeypatch):
    """A loopback server with a small GazeBase, and a catalog in the working folder that points at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:

        def offer(content, **more):
            server.content = content
            file = {"name": "GazeBase_v2_0.zip", "url": f"http://127.0.0.1:{server.server_port}/link"}
            file |= {"bytes": len(content), "md5": hashlib.md5(content).hexdigest()} | more
            catalog = {"datasets": {"mirror": {"layout": "gazebase", "licence": "CC BY 4.0", "files": [file]}}}
            (tmp_path / "data_catalog.yaml").write_text(yaml.safe_dump(catalog))

        server.offer, server.sent, server.ranges, server.cut_after, server.status = offer, 0, True, None, None
        offer(zipped(subject_zips | {"filler": random.Random(0).randbytes(2_000_000)}))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("GAZELAB_DATA", str(tmp_path / "downloads"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "RETRY_WAITS", (0,))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_fetch_once_and_open_by_name(host, capsys):
    with pytest.raises(gl.InputError, match="gazelab fetch mirror"):
        gl.open_gaze("mirror")
    assert main(["fetch", "mirror"]) == main(["fetch", "mirror"]) == 0
    assert "CC BY 4.0" in capsys.readouterr().out
    assert host.sent == len(host.content)
    assert len(gl.open_gaze("mirror")) == 56


def test_a_broken_connection_loses_nothing(host):
    host.cut_after = 300_000
    assert (gl.fetch("mirror") / "GazeBase_v2_0.zip").read_bytes() == host.content
    assert host.sent == len(host.content)


@pytest.mark.parametrize(("ranges", "had"), [(True, 1000), (True, None), (False, 1000)])
def test_a_stopped_download_continues(host, saved, ranges, had):
    part, host.ranges = saved(host.content[:had], "to/GazeBase_v2_0.zip.part"), ranges
    assert (gl.fetch("mirror", "to") / "GazeBase_v2_0.zip").read_bytes() == host.content
    assert host.sent == len(host.content) - ranges * len(host.content[:had])
    assert not part.exists()


def test_a_wrong_file_is_not_kept_and_the_users_is_not_replaced(host, saved, tmp_path):
    host.content = host.content[::-1]
    with pytest.raises(gl.InputError, match="checksum"):
        gl.fetch("mirror", "to")
    assert not list((tmp_path / "to").iterdir())
    own = saved("mine", "to/GazeBase_v2_0.zip")
    with pytest.raises(gl.InputError, match="Move it away"):
        gl.fetch("mirror", "to")
    assert own.read_text() == "mine"


@pytest.mark.parametrize("status", [404, 503])
def test_a_failing_server_gives_one_line(host, capsys, status):
    host.status = status
    assert main(["fetch", "mirror"]) == 1
    assert re.fullmatch(rf"gazelab: Could not download .*status {status}.*\n", capsys.readouterr().err)


def test_chosen_subjects_come_by_range_request(host):
    assert main(["fetch", "mirror", "--subjects", "test,3", "--rounds", "1"]) == 0
    assert host.sent < len(host.content) / 4
    corpus = gl.open_gaze("mirror")
    assert (corpus.subjects, len(corpus)) == ([1, 3], 28)
    with pytest.raises(gl.InputError, match="without the round"):
        gl.fetch("mirror", subjects=[1001])
    host.ranges = False
    host.offer(b"small")
    with pytest.raises(gl.InputError, match=r"Fetch it whole|damaged"):
        gl.fetch("mirror", subjects=[2])


def test_an_archive_stays_in_its_folder_and_within_the_limit(host, zipped, tmp_path, monkeypatch):
    host.offer(zipped({"../../out.csv": "a" * 500, f"{tmp_path}/absolute.csv": "b"}), unpack=True)
    folder = gl.fetch("mirror", "a/b") / "GazeBase_v2_0"
    assert [path.is_relative_to(folder.absolute()) for path in tmp_path.rglob("*.csv")] == [True, True]
    monkeypatch.setattr(limits, "BYTES", 100)
    with pytest.raises(gl.InputError, match="above the limit"):
        gl.fetch("mirror", "c")


def test_every_shipped_entry_has_its_licence_credit_and_checksum():
    catalog = load_catalog()
    for entry in (catalog.datasets | catalog.models).values():
        assert entry.licence and entry.citation and (entry.hub or entry.homepage)
        assert all(file.md5 or file.sha256 for file in entry.files)


def test_changed_subject_archive_is_not_replaced(host, saved):
    own = saved("mine", "to/Round_1/Subject_1002.zip")
    with pytest.raises(gl.InputError, match="Move it away"):
        gl.fetch("mirror", "to", subjects=[2])
    assert own.read_text() == "mine"


@pytest.fixture
def hub_files(monkeypatch):
    """The files of a mocked hub repository, by name."""
    files = {}

    def snapshot_download(repository, local_dir, repo_type=None, **patterns):
        for name in filter_repo_objects(files, **patterns):
            local_dir.mkdir(exist_ok=True)
            (local_dir / name).write_bytes(files[name])
        return str(local_dir)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return files


@pytest.mark.parametrize("weights", [["pytorch_model.bin"], ["model.safetensors", "pytorch_model.bin"]])
def test_model_comes_with_one_set_of_weights(hub_files, tmp_path, weights):
    hub_files |= dict.fromkeys(["config.json", "modeling.py", "training.pth"], b"")
    with pytest.raises(gl.InputError, match="no file matches"):
        gl.fetch("oneformer", tmp_path)
    hub_files |= dict.fromkeys(weights, b"")
    assert {path.name for path in gl.fetch("oneformer", tmp_path).iterdir()} == {"config.json", weights[0]}


def test_egotraj_videos_are_skipped_or_unpacked(hub_files, zipped, tmp_path):
    hub_files["egotraj_dataset.h5"] = b""
    hub_files["egotraj_videos_part1.zip"] = zipped({"videos/a/video_a_part1.mp4": "a"})
    hub_files["egotraj_videos_part2.zip"] = zipped({"b/video_b_part1.mp4": "b"})
    assert [path.name for path in gl.fetch("egotraj", tmp_path).iterdir()] == ["egotraj_dataset.h5"]
    for _ in range(2):
        assert main(["fetch", "egotraj", "--videos", "--to", str(tmp_path)]) == 0
    assert {path.parent.name: path.read_text() for path in tmp_path.glob("videos/*/*")} == {"a": "a", "b": "b"}
    hub_files["egotraj_videos_part3.zip"] = zipped({"../outside.mp4": "c"})
    with pytest.raises(gl.InputError, match="outside"):
        gl.fetch("egotraj", tmp_path, videos=True)


@pytest.mark.parametrize("name", ["detr", "egotraj"])
@pytest.mark.parametrize("error", [RuntimeError("Xet error\nin detail"), Exception()])
def test_hub_client_error_gives_one_line(monkeypatch, capsys, name, error):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(side_effect=error))
    assert main(["fetch", name]) == 1
    assert re.fullmatch(r"gazelab: Could not download .*(Xet error|Exception)\n", capsys.readouterr().err)
