"""Any table of samples, given what its columns are."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, require_choice
from ...tables import Table, column_name
from .samples import Samples

SIDES = ("left", "right")
VALID, INVALID = ("1", "true", "yes", "valid"), ("0", "false", "no", "invalid")
ROLES = (
    "time",
    *(f"{side}{part}" for side in ("", "left_", "right_") for part in ("x", "y", "pupil", "valid")),
    "target_x",
    "target_y",
)

# The units that a column's name may end in, as in "Time (ms)" or gaze_x_px.
TIME_ENDINGS = {"s": "s", "sec": "s", "seconds": "s", "ms": "ms", "msec": "ms", "us": "us", "μs": "us", "ns": "ns"}
POSITION_ENDINGS = {"deg": "deg", "degrees": "deg", "dva": "deg", "rad": "rad", "px": "px", "pix": "px", "pixels": "px"}
_ENDING = re.compile(f"_({'|'.join([*TIME_ENDINGS, *POSITION_ENDINGS, 'mm'])})$")


def roles_by_name(names: list[str]) -> dict[str, str]:
    """The columns whose names say what they are: time, x, x_left, "Gaze Y (px)" and the like."""
    found: dict[str, list[str]] = {}
    for name in names:
        role = re.sub(r"^(.+)_(left|right)$", r"\2_\1", _ENDING.sub("", name).removeprefix("gaze_"))
        found.setdefault("time" if role in ("t", "timestamp") else role, []).append(name)
    roles = {role: found[role][0] for role in ROLES if len(found.get(role, ())) == 1}
    return roles if {"x", "left_x", "right_x"} & roles.keys() else {}


def validate_roles(columns: Mapping[str, str]) -> None:
    """Raise for a key of `columns` that is unknown, or that `read_mapped` would not use beside the others."""
    roles = {require_choice("key of columns", role, ROLES) for role in columns}
    sides = [f"{side}_" for side in SIDES if f"{side}_x" in roles] or [""]
    used = {"time", *(side + axis for side in sides for axis in "xy")}
    used |= {f"{side}valid" if f"{side}valid" in roles else "valid" for side in sides}
    if "pupil" in roles or all(f"{side}pupil" in roles for side in sides):
        used |= {f"{side}pupil" if f"{side}pupil" in roles else "pupil" for side in sides}
    if {"target_x", "target_y"} <= roles:
        used |= {"target_x", "target_y"}
    if unused := sorted(roles - used):
        raise InputError(
            f"columns[{unused[0]!r}] has no effect beside {sorted(roles & used)}. "
            "Name its counterpart for the other axis or eye, or leave it out."
        )


def read_mapped(
    table: Table, columns: Mapping[str, str], time_unit: str | None, unit: str | None, rate: float | None = None
) -> Samples:
    """The samples in `table`, where `columns` maps each of `ROLES` that it has to the name of a column."""
    roles = {role: column_name(name) for role, name in columns.items()}
    sides = [f"{side}_" for side in SIDES if f"{side}_x" in roles] or [""]
    if missing := [side + axis for side in sides for axis in "xy" if side + axis not in roles]:
        raise InputError(f"{table.source}: name the column for {missing[0]!r} in columns=. It has {table.names[:40]}.")

    def by_eye(part: str) -> np.ndarray:
        values = [table.numbers(roles.get(side + part) or roles[part]) for side in sides]
        for number, side in enumerate(sides):
            if flag := roles.get(f"{side}valid") or roles.get("valid"):
                values[number] = np.where(is_set(table, flag), values[number], np.nan)
        return values[0] if len(sides) == 1 else np.column_stack(values)

    x, y = by_eye("x"), by_eye("y")
    if "time" in roles:
        time, time_unit = _time(table, roles["time"], time_unit)
    elif rate and rate > 0:
        time, time_unit = np.arange(len(x)) / rate, "s"
    else:
        raise InputError(f"{table.source}: name the column for 'time' in columns=, or give rate= in Hz.")
    unit = unit or POSITION_ENDINGS.get(roles[f"{sides[0]}x"].rpartition("_")[2])
    samples = Samples(time, x, y, time_unit, unit)
    if "pupil" in roles or all(f"{side}pupil" in roles for side in sides):
        samples.pupil = by_eye("pupil")
    if "target_x" in roles and "target_y" in roles and table[roles["target_x"]].null_count < len(x):
        samples.target = np.column_stack([table.numbers(roles["target_x"]), table.numbers(roles["target_y"])])
    if len(sides) == 1 and sides[0]:
        samples.attrs["eye"] = sides[0].rstrip("_")
    return samples


def _time(table: Table, name: str, time_unit: str | None) -> tuple[np.ndarray, str]:
    column = table[name]
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        return column.cast(pa.int64()).to_numpy(), column.type.unit
    time_unit = time_unit or TIME_ENDINGS.get(name.rpartition("_")[2])
    if time_unit is None:
        raise InputError(f"{table.source} does not say what {name!r} counts. Give time_unit='s', 'ms', 'us' or 'ns'.")
    return table.numbers(name), time_unit


def is_set(table: Table, name: str) -> np.ndarray:
    words = pc.utf8_lower(table[name].cast(pa.string()))
    if unknown := set(words.drop_null().unique().to_pylist()) - {*VALID, *INVALID}:
        raise InputError(
            f"{table.source}: {name} holds {min(unknown)!r}, whose meaning is unknown. Use one of {VALID} for a valid "
            f"sample and {INVALID} for the rest, or leave it out of columns=."
        )
    return pc.is_in(words, pa.array(VALID)).to_numpy()
