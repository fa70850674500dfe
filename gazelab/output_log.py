"""A log of the files that a notebook creates under `gazelab run`, which tells them from other programs' files."""

import json
import os
import sys
from pathlib import Path
from typing import Any

LOG_VARIABLE = "GAZELAB_OUTPUT_LOG"  # the runner sets it for the kernel, whose worker processes inherit it


def log_output(path: str | bytes | os.PathLike[str]) -> None:
    """Append `path` to the log, if this process runs under `gazelab run`."""
    if log_path := os.environ.get(LOG_VARIABLE):
        with Path(log_path).open("a") as file:
            file.write(json.dumps(os.path.realpath(os.fsdecode(path))) + "\n")


def read_output_log(log_path: Path) -> set[Path]:
    complete_lines = log_path.read_text().split("\n")[:-1]
    return {Path(json.loads(line)) for line in complete_lines}


def load_ipython_extension(_: object) -> None:
    """Log the files that the kernel creates through Python itself, as with `open` or `DataFrame.to_csv`."""
    sys.addaudithook(_log_created_file)


def _log_created_file(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        is_log = str(path) == os.environ.get(LOG_VARIABLE)
        if flags & os.O_CREAT and not isinstance(path, int) and not is_log and not os.path.lexists(path):
            log_output(path)
