"""Chromium, a server and JupyterLab on this computer, and video whose frames show their own numbers.

benchmarks/viewers.py uses these too.
"""

import asyncio
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import av
import nbformat
import numpy as np
from gazelab.widgets.server import ADDRESS, run

BITS = 16  # of a frame's number, as black and white blocks across the top of the picture
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

# Reads the number back from the canvas. `view` is the session viewer's element.
READ_FRAME = f"""(view) => {{
  const canvas = view.querySelector("canvas[aria-label=Frame]");
  const side = Math.min(canvas.width, canvas.height);
  const [left, top] = [(canvas.width - side) / 2, (canvas.height - side) / 2];
  const line = canvas.getContext("2d").getImageData(left, top + side / 32, side, 1).data;
  let number = 0;
  for (let bit = 0; bit < {BITS}; bit++) number += (line[4 * Math.floor((bit + 0.5) * side / {BITS})] > 128) << bit;
  return number;
}}"""


def chromium_path():
    return os.environ.get("GAZELAB_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")


def launch(playwright):
    return playwright.chromium.launch(executable_path=chromium_path(), args=QUIET)


def watched_page(browser, width=1200, height=900, **options):
    """A page, and a list that collects its console errors and any request that would leave this computer."""
    page, faults = browser.new_page(viewport={"width": width, "height": height}, **options), []

    def refuse(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    def is_remote(url):
        return urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname not in ("localhost", ADDRESS)

    page.route(is_remote, refuse)
    page.on("console", lambda message: message.type == "error" and faults.append(f"{message.text} {message.location}"))
    page.on("pageerror", lambda error: faults.append(f"{error} {error.stack}"))
    return page, faults


@contextmanager
def serving(view):
    """The address of the server behind `gazelab view`, run on a thread so that the caller keeps the view."""
    loop = asyncio.new_event_loop()
    with socket.create_server((ADDRESS, 0)) as listener:
        task = loop.create_task(run(view, listener, "test"))

        def work():
            with suppress(asyncio.CancelledError), asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.get_loop().run_until_complete(task)

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        try:
            yield f"http://localhost:{listener.getsockname()[1]}/"
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join()


@contextmanager
def jupyter_lab(folder, cells):
    """The address of a notebook with these cells, in a JupyterLab with its own settings and no news feed."""
    folder, token = Path(folder), secrets.token_hex(16)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(notebook, folder / "trial.ipynb")
    settings = folder / "jupyter/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text(json.dumps({"fetchNews": "false"}))
    options = [
        *("--no-browser", "--allow-root", f"--ip={ADDRESS}", "--port=0", f"--IdentityProvider.token={token}"),
        *("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LabApp.extension_manager=readonly"),
        *("--LabApp.expose_app_in_browser=True", "--LanguageServerManager.autodetect=False"),
    ]
    homes = {name: str(folder / "jupyter") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    log = folder / "lab.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=folder,
            env=os.environ | homes | {"PATH": path},
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            while not (found := re.search(r"http://127\.0\.0\.1:[1-9]\d*", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"{found[0]}/doc/tree/trial.ipynb?token={token}"
        finally:
            process.terminate()


def open_notebook(page, url):
    page.goto(url)
    is_idle = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    page.wait_for_function(is_idle, timeout=120_000)


def run_cell(page, number):
    """Run a cell, and wait until it has finished."""
    page.evaluate(
        """async (number) => {
          const notebook = jupyterapp.shell.currentWidget.content;
          notebook.deselectAll();
          notebook.activeCellIndex = number;
          await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        number,
    )


def write_video(path, pictures, first=0, key_interval=30, **options):
    """H.264 at 30 frames a second, with each frame's number, from `first`, written into it."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"g": str(key_interval)} | options)
        for number, picture in enumerate(pictures, first):
            side = len(picture)
            if number == first:
                stream.codec_context.width = stream.codec_context.height = side
            picture = picture.copy()
            picture[: side // BITS] = np.repeat(255 * (number >> np.arange(BITS) & 1), side // BITS)[:, None]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
