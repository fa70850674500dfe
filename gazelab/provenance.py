"""Comparing the record of what made a stored result with the call that is about to use it."""

from collections.abc import Mapping
from typing import Any

from .errors import InputError
from .serialization import from_json, to_json


def validate_provenance(stored: Mapping[str, Any], current: Mapping[str, Any], problem: str, fix: str) -> None:
    """Raise an error that names each entry in which the records differ, between the texts `problem` and `fix`."""
    values = {name: (stored.get(name), current.get(name)) for name in {**current, **stored}}
    differences = {
        name: f"{name} was {old!r:.60} and is now {new!r:.60}"
        for name, (old, new) in values.items()
        if from_json(to_json(old)) != from_json(to_json(new))
    }
    if differences:
        details = "; ".join(differences.values())
        raise InputError(f"{problem} (it differs in {', '.join(differences)}): {details}. {fix}")
