"""Patterns that say what file names mean, as in "{subject}_{task}.csv"."""

import re

import pandas as pd

from .errors import InputError
from .tables.cells import column_name


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Return an expression for the paths that end as `pattern` does. {run:d} is digits, {round:1} one character."""
    expression = ""
    field_names = set()
    for part in re.split(r"(\{[^{}]*\}|\*)", pattern):
        if field := re.fullmatch(r"\{\s*([^\W\d][\w ]*)(?::(\d*)(d?))?\}", part):
            name = column_name(field[1])
            width = f"{{{field[2]}}}" if field[2] else "+?"
            letters = "[0-9]" if field[3] else "[^/]"
            expression += f"(?P={name})" if name in field_names else f"(?P<{name}>{letters}{width})"
            field_names.add(name)
        elif "{" in part or "}" in part:
            raise InputError(f"{part!r} in the pattern {pattern!r} is not a field. Write one as {{subject}}.")
        else:
            expression += "[^/]*" if part == "*" else re.escape(part)
    if (field_names and "subject" not in field_names) or "name" in field_names:
        raise InputError(f"The pattern {pattern!r} must have a {{subject}} field, and none called {{name}}.")
    return re.compile(f"(?:.*/)?{expression}", re.IGNORECASE)


def convert_digit_columns(index: pd.DataFrame) -> pd.DataFrame:
    """Convert columns of digits to integers, unless that would merge two values. Subjects 007 and 7 do merge."""
    index = index.copy()
    for column in index:
        digits = index[column].astype(str)
        if digits.str.fullmatch(r"[0-9]{1,18}").all():
            numbers = digits.astype(int)
            if column == "subject" or numbers.nunique() == digits.nunique():
                index[column] = numbers
    return index
