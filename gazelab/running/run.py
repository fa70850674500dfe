"""A run: check everything, then execute the notebooks in order."""

import json
import os
import re
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import InputError, require_path
from .manifest import INDEX, LOCK, Manifest, fingerprint, get_page_names, versions
from .secrets import hide, secrets_in
from .steps import PATH_PARAMETERS, Step, assign, find_steps


def run(
    target: str, out: str | Path | None = None, parameters: Mapping[str, Any] | None = None, overwrite: bool = False
) -> Path:
    """Execute the notebooks that `target` names, and return the path of the page that links their results.

    A run that failed or was killed continues when it is repeated. Finished results are replaced only with
    `overwrite`, which deletes no file but those that these notebooks made there.
    """
    steps, default_out = find_steps(target)
    assign(steps, parameters or {})
    out = Path(out).expanduser() if out else default_out
    if out.is_file() or any(step.source.resolve() == (out / f"{step.name}.ipynb").resolve() for step in steps):
        raise InputError(f"{out} is a file, or the folder of the notebooks themselves. Choose another --out.")
    checksum = cache(lambda path: fingerprint(path, out))
    records = {step.name: _record(step, checksum) for step in steps}
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / LOCK, timeout=0):
            manifest = Manifest(out)
            for step in _to_do(steps, records, manifest, overwrite):
                kept = manifest.steps.get(step.name, {}).get("files", {})
                manifest.steps[step.name] = records[step.name] | {"files": kept}
                _run_step(step, manifest, f"[{steps.index(step) + 1}/{len(steps)}] {step.name}")
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    return out / INDEX


def _record(step: Step, checksum: Callable[[Path], str]) -> dict[str, Any]:
    """What the manifest says of a step before it runs."""
    parameters = {name: value for name, value in (step.defaults | step.given).items() if name != "out"}
    inputs = {name: _input_path(name, value) for name, value in step.given.items() if isinstance(value, str)}
    return {
        "status": "running",
        "notebook": {"path": str(step.source), "sha256": checksum(step.source)},
        "parameters": json.loads(json.dumps(hide(parameters, secrets_in(parameters)), default=str)),
        "given": sorted(step.given),
        "seed": parameters.get("seed"),
        "inputs": {name: {"path": str(path), "sha256": checksum(path)} for name, path in inputs.items() if path},
        "versions": versions(),
        "seconds": 0.0,
        "skipped": [],
    }


def _input_path(name: str, value: str) -> Path | None:
    """The file or folder that a parameter names, if any. One that must name something is checked here, early."""
    if value and os.path.exists(path := Path(value).expanduser()):  # noqa: PTH110 (False for text too long to be a path)
        return path
    if name not in PATH_PARAMETERS:
        return None
    from ..catalog import load_catalog

    catalog = load_catalog()
    return catalog.locate(value) if value.lower() in catalog.datasets else require_path(value)


def _to_do(steps: list[Step], records: dict[str, dict[str, Any]], manifest: Manifest, overwrite: bool) -> list[Step]:
    """The steps to run, once it is certain that no results are lost unasked."""
    out, earlier = manifest.out, manifest.steps
    if overwrite:
        _require_inputs_kept(records, manifest)
        for name in records.keys() & earlier.keys():
            manifest.remove(name)
        return steps
    advice = "Choose another --out, or add --overwrite."
    if not manifest.path.exists() and (manifest.present() or (out / INDEX).exists()):
        raise InputError(f"{out} already holds files, which the notebooks might replace. {advice}")
    for name in filter(earlier.__contains__, records):
        is_done = earlier[name]["status"] == "done"
        made_something = is_done or earlier[name]["files"].keys() - get_page_names(name)
        if made_something and (change := _difference(earlier[name], records[name], is_done)):
            raise InputError(f"{out} holds results of {name} from a run with {change}. {advice}")
    to_do = [step for step in steps if earlier.get(step.name, {}).get("status") != "done"]
    if not to_do:
        raise InputError(f"{out} already holds the results of this run; see {out / INDEX}. {advice}")
    for step in to_do:
        for page in get_page_names(step.name) - earlier.get(step.name, {}).get("files", {}).keys():
            if (out / page).exists():
                raise InputError(f"{out / page} already exists, and this run would replace it. {advice}")
    if len(to_do) < len(steps):
        print(f"Continuing in {out}, where {len(steps) - len(to_do)} of {len(steps)} notebooks are done.")
    return to_do


def _require_inputs_kept(records: dict[str, dict[str, Any]], manifest: Manifest) -> None:
    """Raise if starting afresh would delete an input of this run."""
    inputs = {Path(each["path"]).resolve() for record in records.values() for each in record["inputs"].values()}
    root = manifest.out.resolve()
    for name in records.keys() & manifest.steps.keys():
        for file in manifest.steps[name]["files"]:
            paths = [root / part for part in (Path(file), *Path(file).parents[:-1])]
            if inputs.intersection(paths):
                raise InputError(f"--overwrite would delete {root / file}, an input of this run. Choose another --out.")


def _difference(old: dict[str, Any], new: dict[str, Any], is_done: bool) -> str:
    for name, value in old["parameters"].items():
        if new["parameters"].get(name) != value:
            return f"{name} = {value}"
    if old["inputs"] != new["inputs"]:
        return "other input files"
    # A notebook that failed may be mended and then continued.
    return (
        "another version of the notebook" if is_done and old["notebook"]["sha256"] != new["notebook"]["sha256"] else ""
    )


def _run_step(step: Step, manifest: Manifest, title: str) -> None:
    import nbformat

    from . import kernel, pages

    record, secrets = manifest.steps[step.name], secrets_in(step.defaults | step.given)
    folder = {"out": str((manifest.out / step.name).parent)} if "out" in step.defaults else {}
    record["started"], started = datetime.now(UTC).isoformat(timespec="seconds"), time.monotonic()
    (manifest.out / step.name).parent.mkdir(parents=True, exist_ok=True)
    print(f"{title}: running {step.source}", flush=True)
    outcome: dict[str, Any] = {"status": "interrupted"}
    try:
        with manifest.watching(step.name) as log_path:
            notebook, error = kernel.execute(step.source, step.given | folder, title, log_path)
            notebook = nbformat.from_dict(hide(notebook, secrets)) if secrets else notebook
            printed = "".join(each.get("text", "") for cell in notebook.cells for each in cell.get("outputs", ()))
            prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
            pages.write_notebook(notebook, manifest.out, step.name)
            outcome = {
                "status": "failed" if error else "done",
                "error": hide(error, secrets),
                "title": next(iter(re.findall(r"(?m)^# (.+)", prose)), ""),
                "skipped": re.findall(r"(?m)^Skipped:.*", printed),
            }
    finally:
        record.update(outcome, seconds=round(time.monotonic() - started, 1))
        manifest.write()
        pages.write_index(manifest)
    for line in record["skipped"]:
        print(f"  {line}")
    if record["error"]:
        raise InputError(f"{step.name} stopped: {record['error']}\nIts output is in {manifest.out / step.name}.html")
    print(f"{title}: done in {record['seconds']:.0f} s", flush=True)
