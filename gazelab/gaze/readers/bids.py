"""BIDS eye tracking: a headerless `_physio.tsv.gz` for each eye, described by JSON sidecars."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...tables import parse_table, read_bytes
from ..screen import Screen
from .mapped import SIDES, read_mapped
from .samples import TICKS_A_SECOND, Samples

PHYSIO = re.compile(r"(sub-.+?)(_recording-[^_]+)?_physio\.tsv(\.gz)?")
ENTITIES = {"sub": "subject", "ses": "session"}
COLUMNS = {"time": "timestamp", "x": "x_coordinate", "y": "y_coordinate", "pupil": "pupil_size"}
UNITS = {"pix": "px", "px": "px", "deg": "deg", "°": "deg", "dva": "deg", "rad": "rad", "mm": "mm", "norm": "fraction"}
ORIGINS = {("top", "left"): "top left", ("bottom", "left"): "bottom left", ("center", "center"): "center"}


def index(files: list[Path]) -> dict[Path, dict[str, Any]]:
    """One file of each eye-tracking recording among `files`, with the entities in its name."""
    runs: dict[Path, Path] = {}
    for file in files:
        if match := PHYSIO.fullmatch(file.name):
            with suppress(InputError):  # a broken sidecar is reported when its recording is read
                if not _is_eyetrack(_sidecar(file, "physio")):
                    continue
            runs.setdefault(file.with_name(match[1]), file)
    return {file: _facts(run.name) for run, file in runs.items()}


def read_bids(
    path: Path, screen: Screen | None, time_unit: str | None, unit: str | None
) -> tuple[Samples, Screen | None]:
    """The samples, with both eyes if the other eye's file lies beside this one, and the screen that they refer to."""
    run = PHYSIO.sub(r"\1", path.name)
    sidecar = _sidecar(path, "physio")
    if not _is_eyetrack(sidecar):
        raise InputError(
            f"{path} has no JSON sidecar whose Columns include x_coordinate and y_coordinate. "
            f"Put {path.name.partition('.')[0]}.json beside it."
        )
    eye = str(sidecar.get("RecordedEye")).lower()
    files = find_eye_files(path.parent, run) | {eye: path}
    if eye in SIDES and files.keys() >= set(SIDES):
        samples = _both(*(_one_eye(files[side], _sidecar(files[side], "physio"), time_unit, unit) for side in SIDES))
    else:
        samples = _one_eye(path, sidecar, time_unit, unit)
        samples.attrs = {"eye": eye} if eye in SIDES else {}
    samples.attrs |= {"name": run} | _facts(run)
    if isinstance(offset := sidecar.get("StartTime"), int | float):
        samples.attrs["start_in_run"] = offset
    if samples.unit in ("deg", "rad"):
        return samples, screen
    shown = (sidecar | _sidecar(path, "events")).get("StimulusPresentation") or {}
    with suppress(KeyError, TypeError):
        samples.origin = None if screen and screen.origin else ORIGINS[tuple(shown["ScreenOrigin"])]
    return samples, screen or _screen(shown, path)


def find_eye_files(directory: Path, run: str) -> dict[str, Path]:
    """Map each `RecordedEye` of a run, in lower case, to its `_physio.tsv.gz`."""
    files = {}
    for file in sorted(directory.glob("*_physio.tsv*")):
        match = PHYSIO.fullmatch(file.name)
        if match and match[1] == run and _is_eyetrack(sidecar := _sidecar(file, "physio")):
            files[str(sidecar.get("RecordedEye")).lower()] = file
    return files


def _one_eye(path: Path, sidecar: dict[str, Any], time_unit: str | None, unit: str | None) -> Samples:
    content, header = read_bytes(path), "\t".join(map(str, sidecar["Columns"])).encode()
    table = parse_table(
        content if content.startswith(header) else header + b"\n" + content, str(path), COLUMNS.values()
    )
    columns = {role: name for role, name in COLUMNS.items() if name in table}
    rate = sidecar.get("SamplingFrequency")
    rate = rate if isinstance(rate, int | float) and rate > 0 else None
    if time_unit is None and "time" in columns:
        time_unit = _units(sidecar, "timestamp").replace("µ", "u").replace("μ", "u")
        step = np.nanmean(np.sort(np.diff(table.numbers("timestamp")[:100]))[:-10]) if len(table.columns) > 20 else 0
        if time_unit not in TICKS_A_SECOND:  # optional in BIDS, but the stated rate leaves only one
            fits = (name for name, ticks in TICKS_A_SECOND.items() if rate and 0.3 < step * rate / ticks < 3)
            time_unit = next(fits, None)
    stated = _units(sidecar, "x_coordinate") or str(sidecar.get("SampleCoordinateUnits", "")).lower()
    unit = unit or next((ours for theirs, ours in UNITS.items() if stated.startswith(theirs)), None)
    return replace(read_mapped(table, columns, time_unit, unit, rate), cut_short=table.cut_short)


def _both(left: Samples, right: Samples) -> Samples:
    """Two eyes on the union of their stamps."""
    frames = []
    for eye in (left, right):
        frame = pd.DataFrame({"x": eye.x, "y": eye.y, "pupil": np.nan if eye.pupil is None else eye.pupil}, eye.time)
        frames.append(frame.set_index(frame.groupby(level=0).cumcount(), append=True))
    joined = pd.concat(frames, axis=1, sort=not np.array_equal(left.time, right.time))
    arrays: Any = {name: joined[name].to_numpy(float) for name in ("x", "y", "pupil")}
    return replace(left, time=joined.index.get_level_values(0).to_numpy(), **arrays)


def _screen(shown: dict[str, Any], path: Path) -> Screen | None:
    try:
        distance = np.atleast_1d(np.asarray(shown["ScreenDistance"], float))[-1]
        width, height = 1000 * np.asarray(shown["ScreenSize"], float)
        pixels = tuple(shown["ScreenResolution"])
    except (KeyError, TypeError, ValueError):
        return None
    if max(distance, width / 1000) > 10:
        raise InputError(
            f"The screen of {path} is not described in metres, as BIDS requires. Mend it, or give screen=."
        )
    return Screen(pixels, (width, height), 1000 * distance)


def _sidecar(path: Path, suffix: str) -> dict[str, Any]:
    """What applies to `path` from the JSON files in its folder and those above; nearer and fuller names win."""
    merged: dict[str, Any] = {}
    entities = set(path.name.split("_")[:-1])
    for folder in path.absolute().parents[:4]:
        fitting = [file for file in folder.glob(f"*{suffix}.json") if set(file.stem.split("_")) - entities == {suffix}]
        for file in sorted(fitting, key=lambda file: -len(file.name)):
            merged = read_json_object(file) | merged
        if (folder / "dataset_description.json").exists():
            break
    return merged


def read_json_object(path: Path) -> dict[str, Any]:
    try:
        return json.loads(read_bytes(path)) | {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object ({error}). Mend it.") from None


def _is_eyetrack(sidecar: dict[str, Any]) -> bool:
    return isinstance(sidecar.get("Columns"), list) and "x_coordinate" in sidecar["Columns"]


def _units(sidecar: dict[str, Any], column: str) -> str:
    return str(sidecar[column].get("Units", "")).lower() if isinstance(sidecar.get(column), dict) else ""


def _facts(run: str) -> dict[str, Any]:
    pairs = dict(part.partition("-")[::2] for part in run.split("_"))
    return {ENTITIES.get(key, key): pairs[key] for key in ("sub", "ses", "task", "acq", "run") if key in pairs}
