import os
import re
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from gazelab.widgets import serve
from playwright.sync_api import expect

import gazelab as gl

HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c29tZSBzaXh0ZWVuIGJ5dA==",
}
VISITOR = f"""
import encodings.idna, http.client, os, sys
os.setuid(65534)
for path in ("/", "/ws"):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("GET", path, headers={HANDSHAKE})
    print(connection.getresponse().status)
"""


def test_the_command_serves_only_its_page_and_keeps_unsaved_edits(walk, page, press, tmp_path):
    gl.export_egotraj({"first": walk, "second": walk}, tmp_path / "walks.h5")
    (tmp_path / "private.txt").write_text("private")
    command = [sys.executable, "-m", "gazelab", "view", "walks.h5", "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            page.goto(url)
            expect(page.get_by_label("Session")).to_have_value("first")
            page.locator(".status").click()
            press("d")
            expect(page.locator(".marks")).to_contain_text("1 bad")
            page.goto("about:blank")

            with httpx.Client(base_url=url, trust_env=False) as client:
                for path in ("private.txt", "walks.h5", f"static/{tmp_path}/private.txt"):
                    assert client.get(path).status_code in (403, 404)
                assert client.get("ws", headers=HANDSHAKE | {"Origin": "http://localhost:1"}).status_code == 403
                assert client.get("", headers={"Host": "other.invalid"}).status_code == 404
            if sys.platform == "linux":
                with open("/proc/net/tcp") as sockets:  # noqa: PTH123
                    assert f"0100007F:{urlsplit(url).port:04X} 00000000:0000 0A" in sockets.read()
            if sys.platform == "linux" and os.getuid() == 0:  # only root can act as another account
                visitor = [sys.executable, "-c", VISITOR, str(urlsplit(url).port)]
                assert subprocess.check_output(visitor, text=True).split() == ["403", "403"]
        finally:
            process.terminate()
        assert "sessions_edited.h5" in process.stdout.read()
    assert gl.open_egotraj(tmp_path / "sessions_edited.h5")["first"].bad[0]


def test_a_busy_port_is_named(walk, tmp_path):
    walk.save(tmp_path / "walk.h5")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(gl.InputError, match="Can't listen on port"):
        serve(tmp_path / "walk.h5", port=taken.getsockname()[1], browser=False)
