"""The server behind `gazelab view`."""

from __future__ import annotations

import asyncio
import json
import os
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any, cast

from tornado.httpserver import HTTPServer
from tornado.web import Application, HTTPError, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from gazelab.arguments import suggest_keywords
from gazelab.errors import InputError

from .base import Message, View
from .opening import view_path
from .wire import pack, program

ADDRESS = "127.0.0.1"
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title} · gazelab</title><link rel="icon" href="data:,">
<body style="margin: 0; background: #10141a; --gazelab-page: 100vh; --gazelab-corner: 0; --gazelab-outline: 0">
<script type="module" src="app.js"></script>"""
ENTRY = """
const socket = new WebSocket(new URL("ws", location.href).href.replace("http", "ws"));
socket.binaryType = "arraybuffer";
socket.onopen = () => {
  const app = start(document.body, (request) => socket.send(JSON.stringify(request)));
  socket.onmessage = ({ data }) => app.receive(new DataView(data));
  socket.onclose = () => app.shell.say("The server has stopped. Run gazelab view again.", Infinity);
  app.shell.focus();
};
"""


@suggest_keywords
def serve(
    path: str | Path,
    *,
    videos: str | Path | None = None,
    annotations: str | Path | None = None,
    port: int = 0,
    browser: bool = True,
) -> None:
    """Show a file or folder at an address on this computer, until interrupted. Port 0 takes a free one.

    Unsaved edits are offered on the next start. After Ctrl-C they are also in a new file in the working directory.
    """
    view = view_path(path, videos, annotations)
    try:
        listener = socket.create_server((ADDRESS, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Can't listen on port {port} ({error}). Choose another, or leave it out.") from None
    with listener:
        url = f"http://localhost:{listener.getsockname()[1]}/"
        print(f"Viewing {path} at {url}\nPress Ctrl-C to stop.", flush=True)
        if recoverable := getattr(view, "recoverable", None):
            print(f"The page offers to restore unsaved edits to {', '.join(recoverable)}.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        try:
            asyncio.run(run(view, listener, Path(path).name))
        finally:
            if getattr(view, "unsaved", False):
                print(f"Your unsaved edits are in {view.save_backup()}", flush=True)  # type: ignore[attr-defined]


async def run(view: View, listener: socket.socket, title: str) -> None:
    """Serve one view to every tab, so that reloading the page loses nothing."""
    tabs: set[Tab] = set()
    routes: list[Any] = [
        ("/", Text, {"kind": "text/html", "text": PAGE.format(title=escape(title))}),
        ("/app.js", Text, {"kind": "text/javascript", "text": program() + ENTRY}),
        ("/ws", Tab, {"view": view, "tabs": tabs}),
    ]
    application = Application(log_function=lambda _: None)
    # A site can point its own name at this computer, so other names get nothing. Tornado checks the page's origin.
    application.add_handlers(r"(localhost|127\.0\.0\.1)$", routes)
    server = HTTPServer(application)
    listener.setblocking(False)
    server.add_socket(listener)
    try:
        await asyncio.Event().wait()
    finally:
        server.stop()
        for tab in list(tabs):
            tab.stream.close()


def is_another_account(connection: socket.socket) -> bool:
    """Whether Linux, which most shared computers run, says that another user than this one or root is connecting."""
    if sys.platform != "linux":
        return False
    ends = [f":{port:04X}" for _, port in (connection.getpeername(), connection.getsockname())]
    rows = (line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines())
    return any([end[-5:] for end in row[1:3]] == ends and int(row[7]) not in (os.getuid(), 0) for row in rows)


class Private(RequestHandler):
    def prepare(self) -> None:
        if is_another_account(cast(Any, self.request.connection).stream.socket):
            raise HTTPError(403, reason="This viewer belongs to another account")


class Text(Private):
    def initialize(self, kind: str, text: str) -> None:
        self.kind, self.text = kind, text

    def get(self) -> None:
        self.set_header("Content-Type", f"{self.kind}; charset=utf-8")
        self.set_header("X-Frame-Options", "DENY")
        self.write(self.text)


class Tab(Private, WebSocketHandler):
    def initialize(self, view: View, tabs: set[Tab]) -> None:
        self.view, self.tabs, self.loop = view, tabs, asyncio.get_running_loop()

    def open(self, *_: str, **__: str) -> None:
        self.set_nodelay(True)
        self.stream = cast(Any, self.ws_connection).stream
        self.tabs.add(self)
        self.view._hosts.add(self)

    def on_close(self) -> None:
        self.tabs.discard(self)
        self.view._hosts.discard(self)

    def on_message(self, message: str | bytes) -> None:
        self.deliver(self.view._answer(json.loads(message)))

    def deliver(self, message: Message) -> None:
        self.loop.call_soon_threadsafe(self._write, pack(message))

    def _write(self, packed: bytes) -> None:
        with suppress(WebSocketClosedError):  # a tab may close at any time, and that is no fault
            self.write_message(packed, binary=True).add_done_callback(lambda done: done.cancelled() or done.exception())
