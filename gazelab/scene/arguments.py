"""Checks of arguments."""

from __future__ import annotations

import math
from numbers import Real
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from ..session.core import Session


def require_seconds(name: str, value: float) -> float:
    if not isinstance(value, Real) or not 0 < value < math.inf:
        raise InputError(f"{name}={value!r} is not possible. Give a time in seconds, above 0.")
    return float(value)


def require_time_in_session(time: float, session: Session) -> float:
    """Return `time`, or raise if it lies more than a second outside the session."""
    start = session.time.min()
    end = session.time.max()
    if not start - 1 <= time <= end + 1:
        raise InputError(f"time={time} is outside {session.name}, which runs from {start:g} to {end:g} s.")
    return time


def reject_unused_arguments(condition: str, **is_passed: bool) -> None:
    """Raise for the first argument that was passed although it has no effect under `condition`."""
    for name, passed in is_passed.items():
        if passed:
            raise InputError(f"{name}= has no effect {condition}. Remove the argument.")
