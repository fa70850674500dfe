"""The errors for input that gazelab can't use, and the checks that raise them."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """A file or an argument can't be used. The message names it, the cause and the fix."""


class OutputExistsError(InputError, FileExistsError):
    """A write would replace a file, and `overwrite` does not permit it."""


def find_nearest_name(name: object, valid_names: Iterable[object], cutoff: float = 0.6) -> str | None:
    """Return the valid name that is most similar to `name`, ignoring case, if its similarity reaches `cutoff`."""
    candidates = {each.lower(): each for each in valid_names if isinstance(each, str)}
    matches = difflib.get_close_matches(str(name).lower(), candidates, n=1, cutoff=cutoff)
    return candidates[matches[0]] if matches else None


def suggest_name(name: object, valid_names: Iterable[object]) -> str:
    """Return " Did you mean 'x'?" to append to an error message, or "" if no valid name is similar to `name`."""
    nearest_name = find_nearest_name(name, valid_names)
    return "" if nearest_name is None else f" Did you mean {nearest_name!r}?"


def require_choice(what: str, value: T, allowed: Collection[T]) -> T:
    """Return `value`, or raise an error that suggests the nearest choice and lists what is allowed."""
    if value not in allowed:
        shown = ", ".join(repr(choice) for choice in list(allowed)[:20]) + (", ..." if len(allowed) > 20 else "")
        raise InputError(f"Unknown {what} {value!r}.{suggest_name(value, allowed)} Choose from: {shown}.")
    return value


def validate_keywords(function_name: str, keywords: Iterable[str], valid_names: Collection[str]) -> None:
    """Raise for the first of `keywords` that is not in `valid_names`, and suggest the nearest valid name."""
    for keyword in keywords:
        if keyword not in valid_names:
            raise InputError(
                f"{function_name}() got an unexpected keyword argument {keyword!r}."
                f"{suggest_name(keyword, valid_names)} Valid keywords: {', '.join(valid_names) or 'none'}."
            )


def require_whole(name: str, value: object, least: int = 1) -> int:
    """Return `value` as a plain int, which torch needs where NumPy's would do elsewhere."""
    if not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def require_path(path: str | Path) -> Path:
    """Return `path` with ~ expanded, or raise FileNotFoundError."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Check the name; relative paths start at {Path.cwd()}.")
    return path


def reject_arguments(reason: str, **arguments: object) -> None:
    """Raise if any of `arguments` is not None, since it would have no effect. `reason` says why."""
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{name}={value!r:.60} has no effect: {reason}. Leave it out.")
