"""The attributes that a recording's constructor or reader accepts as keywords."""

import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any

from .errors import InputError, validate_keywords

RATINGS = ("difficulty", "mental_tiredness", "eye_tiredness")  # each from 1 to 7
COMMON_ATTRIBUTES = ("name", "subject", "round", "session", "task", "run", "acq", "start", "simulated", "synthetic")
GAZE_ATTRIBUTES = (*COMMON_ATTRIBUTES, *RATINGS, "eye", "start_in_run", "cut_short", "repairs")
ROUTE_ATTRIBUTES = ("from", "to", "waypoint_start", "waypoint_end", "familiar", "gaze_lead")
SESSION_ATTRIBUTES = (*COMMON_ATTRIBUTES, *RATINGS, *ROUTE_ATTRIBUTES, "videos", "view", "camera", "calibration")


def validate_attributes(function: Callable[..., Any], keywords: Iterable[str], valid_names: Collection[str]) -> None:
    """Raise for a keyword that is not in `valid_names`, since it may be a misspelt parameter of `function`."""
    if unknown := [keyword for keyword in keywords if keyword not in valid_names]:
        parameters = list(inspect.signature(function).parameters)[:-1]
        try:
            validate_keywords(function.__qualname__, unknown, dict.fromkeys([*parameters, *valid_names]))
        except InputError as error:
            raise InputError(f"{error} Set any other attribute with .assign_attrs().") from None
