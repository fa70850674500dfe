"""Executing one notebook with papermill, in this interpreter."""

import io
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient.exceptions import DeadKernelError
from traitlets import Unicode
from traitlets.config import Config

from .. import output_log
from ..progress import progress

BAR = "{desc}: cell {n} of {total} [{elapsed}]{postfix}"


class _ThisPython(AsyncKernelManager):
    """Starts the running interpreter, whichever kernels are installed and whichever one the notebook names."""

    log_path = Unicode(config=True)

    @property
    def kernel_spec(self) -> KernelSpec:
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        extension = f"--IPKernelApp.extra_extensions={output_log.__name__}"
        # Spinning OpenMP threads slow every model down when another process occupies a core.
        wait_policy = os.environ.get("OMP_WAIT_POLICY", "PASSIVE")
        variables = {output_log.LOG_VARIABLE: self.log_path, "OMP_WAIT_POLICY": wait_policy}
        return KernelSpec(argv=[*command, extension], env=variables, language="python")

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        # What cells print goes to the notebook. Here the kernel only complains of being shut down.
        await super().start_kernel(**options | {"stderr": subprocess.DEVNULL})


class _Lines(io.TextIOBase):
    def __init__(self, receive: Callable[[str], None]) -> None:
        self.receive = receive

    def write(self, text: str) -> int:
        for line in filter(str.strip, text.splitlines()):
            self.receive(line.strip())
        return len(text)


def execute(source: Path, parameters: dict[str, Any], title: str, log_path: Path) -> tuple[nbformat.NotebookNode, str]:
    """The executed notebook, and the error that stopped it or ''. The notebook's own progress shows beside the bar."""
    notebook = nbformat.read(source, as_version=4)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    bar = progress(None, title, total=len(notebook.cells) + bool(parameters), leave=False, disable=None, bar_format=BAR)

    def relay(line: str) -> None:
        if "%|" in line:
            bar.set_postfix_str(re.sub(r"\|.*\|", "", line))

    def advance(**_: Any) -> None:
        bar.set_postfix_str("", refresh=False)
        bar.update()

    # The scratch copy may hold secret parameters, so it lives in a folder that only this user can read.
    with bar, tempfile.TemporaryDirectory() as scratch:
        executed, error = Path(scratch, "executed.ipynb"), ""
        sockets = {"connection_file": str(Path(scratch, "k.json")), "transport": "ipc" if os.name == "posix" else "tcp"}
        try:
            papermill.execute_notebook(
                notebook,
                str(executed),
                parameters,
                kernel_manager_class=_ThisPython,
                config=Config(KernelManager=Config(sockets, log_path=str(log_path))),
                progress_bar=False,
                request_save_on_cell_execute=False,
                autosave_cell_every=0,
                start_timeout=300,
                stderr_file=_Lines(relay),
                on_cell_start=advance,
            )
        except papermill.PapermillExecutionError as failure:
            is_plain = failure.ename in ("InputError", "FileNotFoundError")
            error = failure.evalue if is_plain else f"{failure.ename}: {failure.evalue}"
        except DeadKernelError:
            error = "Its kernel died, perhaps for lack of memory."
        return nbformat.read(executed, as_version=4), error
