"""Keeping keys and passwords out of everything that a run writes."""

import re
from collections.abc import Mapping
from typing import Any

SECRET_NAME = re.compile(r"(^|_)((api|access|secret)_?key|token|secret|password|credentials?)$|^key$", re.IGNORECASE)
IN_ADDRESS = re.compile(r"://([^/@\s]+)@|://[^?\s]*\?(\S+)")  # a user and password, or a query


def secrets_in(parameters: Mapping[str, Any]) -> list[str]:
    found = []
    for name, value in parameters.items():
        if value not in (None, "", True, False) and SECRET_NAME.search(name):
            found.append(str(value))
        elif isinstance(value, str):
            found += [part for match in IN_ADDRESS.findall(value) for part in match if part]
    return found


def hide(value: Any, secrets: list[str]) -> Any:
    """`value` with *** for each secret, in all the text that it holds."""
    if isinstance(value, dict):
        return {key: hide(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [hide(item, secrets) for item in value]
    for secret in secrets:
        if secret in str(value) and isinstance(value, str):
            # A short one, such as a placeholder, must not eat into other words.
            value = (
                value.replace(secret, "***") if len(secret) > 7 else re.sub(rf"\b{re.escape(secret)}\b", "***", value)
            )
        elif secret == str(value):
            value = "***"
    return value
