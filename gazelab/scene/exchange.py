"""Tables of annotations to and from EgoTraj's JSON: the release's one list, or a sidecar file for each session."""

import json
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from .. import storage
from ..errors import InputError
from ..session import annotations as stored
from ..writing import validate_output_path, write_atomically

RELEASE_KEYS = ["session", "pose_idx", "timestamp", "second", "gaze_dot", "annotation"]
VERSION_KEY = "gazelab_format"


def export_annotations(annotations: pd.DataFrame, path: str | Path, *, overwrite: bool = False) -> None:
    """Write annotations in the JSON form of EgoTraj's release.

    Parameters
    ----------
    annotations : pandas.DataFrame
        The result of `annotate`. Other columns follow the release's keys, and a failed frame has an empty text.
    path : str or Path
        A name that ends in .json for one list, or a directory for one sidecar file per session.
    overwrite : bool, default False
        Whether existing files may be replaced. Otherwise nothing is written if any of them exists.
    """
    if missing := [column for column in ("session", "pose_idx", "annotation") if column not in annotations]:
        raise InputError(
            f"The annotations have no column {missing[0]!r}. Give the table that gazelab.annotate returns."
        )
    if annotations.empty or annotations["session"].isna().any():
        raise InputError("annotations must have at least one row, and a name in 'session' for each row.")
    table = annotations.reindex(columns=list(dict.fromkeys([*RELEASE_KEYS, *annotations])))
    table = table.assign(annotation=table["annotation"].fillna(""), **{VERSION_KEY: storage.FORMAT_VERSION})
    path = Path(path).expanduser()
    if path.suffix.lower() == ".json":
        tables_by_path = {path: table}
    elif path.is_file():
        raise InputError(f"{path} is a file. Give a name that ends in .json, or a folder for sidecar files.")
    else:
        tables_by_path = {
            path / f"{quote(str(session), safe=' ').replace('.', '%2E')}.json": part
            for session, part in table.groupby(table["session"].astype(str), sort=False)
        }
    if len({str(target).casefold() for target in tables_by_path}) < len(tables_by_path):
        raise InputError(
            f"Cannot write sidecars to {path}: two session names differ only in case, so they share one file on macOS "
            "and Windows. Pass a path that ends in .json."
        )
    for target in tables_by_path:
        validate_output_path(target, overwrite=overwrite)
    for target, part in tables_by_path.items():
        records = part.astype(object).where(part.notna(), None).to_dict("records")
        with write_atomically(target, overwrite=overwrite) as temporary_path:
            temporary_path.write_text(json.dumps(records, default=lambda array: array.tolist()))


def read_annotations(path: str | Path) -> pd.DataFrame:
    """A row for each record of the release's JSON list, of one sidecar file, or of a folder of those."""
    records = [record | {"session": name} for name, found in stored.read_annotations(path).items() for record in found]
    if not records:
        raise InputError(f"{path} holds no annotations. Give the JSON file, or the folder of sidecar files.")
    columns = dict.fromkeys([*RELEASE_KEYS, *(key for record in records for key in record)])
    table = pd.DataFrame(records, columns=list(columns)).astype({"pose_idx": int})
    if VERSION_KEY in table:
        storage.require_version(pd.to_numeric(table.pop(VERSION_KEY), errors="coerce").max(), Path(path))
    if "status" in table:
        table["annotation"] = table["annotation"].mask(table["status"] == "failed")
    return table.sort_values(["session", "pose_idx"], ignore_index=True)
