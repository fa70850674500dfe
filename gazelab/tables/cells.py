"""What the cells of a table mean: names, numbers in either convention, and missing values."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError

MISSING = ["", "nan", "-nan", "na", "n/a", "null", "none", "-", "--", ".", "#n/a", "#div/0!", "#value!", "#num!"]

# A number for each decimal mark, with the other mark allowed between thousands.
NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?$"
    r"|^[+-]?inf(inity)?$"
    for mark, other in (".,", ",.")
}
_NUMBER = {mark: re.compile(pattern) for mark, pattern in NUMBER.items()}


def column_name(text: object) -> str:
    """The one spelling of a column's name: "Position X", "position-x" and "POSITION_X " are all position_x."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", str(text)).casefold()).strip("_")


def normalize_key(value: object, numbered: bool = False) -> str:
    """The one spelling of a value that identifies a row: "007" and 7.0 are "7", and so is "S7" if `numbered`."""
    text = str(value).strip()
    match = re.fullmatch(r"(?:[^\W\d]+[ -]?)?(-?\d+)(?:\.0*)?" if numbered else r"(-?\d+)(?:\.0*)?", text)
    return str(int(match[1])) if match else column_name(text)


def decimal_marks(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number: both for 12 and 1,234, one for 1,5, none for text."""
    cell = cell.strip().lower()
    return [mark for mark, pattern in _NUMBER.items() if pattern.match(cell)]


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that more of the first telling cells need, or None where none tells."""
    votes = list(islice((marks[0] for cell in cells if len(marks := decimal_marks(cell)) == 1), 15))
    return max(".,", key=votes.count) if votes else None


def typed(text: pa.ChunkedArray, mark: str | None) -> pa.ChunkedArray:
    """A column of text as numbers or truth values if every cell is one, else as trimmed text.

    `mark` is the table's decimal mark, which settles a column such as 1,234 that reads both ways.
    """
    # A log repeats a few words many times, so each is looked at once.
    cells = text.unique()
    rows = pc.index_in(text, cells)
    if pa.types.is_binary(cells.type):  # pyarrow's type for a column that is not all UTF-8
        cells = pa.array([cell.decode(errors="replace") for cell in cells.to_pylist()])
    return _typed(cells, mark).take(rows)


def _typed(text: pa.Array, mark: str | None) -> pa.Array:
    text = pc.utf8_trim(text.fill_null(""), " \t\r\n\0\xa0")
    plain = pc.utf8_lower(text)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pa.array([unicodedata.normalize("NFC", cell) for cell in text.to_pylist()], pa.string())
        plain = pc.replace_substring(pc.utf8_normalize(plain, "NFKC"), "−", "-")
    plain = pc.if_else(pc.is_in(plain, pa.array(MISSING)), None, plain)
    if plain.null_count == len(plain):
        return plain.cast(pa.float64())
    if pc.all(pc.match_substring_regex(plain, "^(true|false)$")).as_py():
        return pc.equal(plain, "true")
    fits = [each for each, pattern in NUMBER.items() if pc.all(pc.match_substring_regex(plain, pattern)).as_py()]
    if len(fits) == 2 and pc.any(pc.match_substring_regex(plain, "[.,]")).as_py():
        has_comma = pc.any(pc.match_substring(plain, ",")).as_py()
        fits = [mark] if mark else [] if has_comma else ["."]
    if not fits:
        return pc.if_else(pc.equal(text, ""), None, text)
    digits = pc.replace_substring_regex(plain, "^[+]|[ ',]" if fits[0] == "." else "^[+]|[ '.]", "")
    whole = pc.all(pc.match_substring_regex(digits, r"^-?\d{1,19}$")).as_py()
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return digits.cast(pa.int64()) if whole and pc.max(pc.abs(values)).as_py() < 9e18 else values


def numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """A column of `read_table`'s result as floats, or an error that names the cell which is not a number."""
    source = table.attrs.get("source", "The table")
    if column not in table:
        raise no_column(source, column, table.columns)
    try:
        return table[column].to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError):
        raise not_numbers(source, column, table[column].dropna().items()) from None


def no_column(source: str, column: str, present: Iterable[str]) -> InputError:
    return InputError(f"{source} has no column {column!r}. Its columns are: {', '.join(list(present)[:40])}.")


def not_numbers(source: str, column: str, cells: Iterable[tuple[object, object]]) -> InputError:
    """The error for a column that stayed text, given its (row, cell) pairs."""
    unclear = ""
    for row, cell in cells:
        text = str(cell)
        if cell is not None and text.lower() not in MISSING and not decimal_marks(text):
            place = f"data row {row + 1}" if isinstance(row, int) else f"row {row}"
            return InputError(f"{source}, {place}: {column} is {text[:40]!r}, not a number. Correct or empty the cell.")
        unclear = unclear or ("," in text and text) or ""
    return InputError(
        f"{source}: in {column}, the comma of {unclear!r} could mark decimals or thousands. "
        "Save the table with one decimal mark and no thousands separators."
    )
