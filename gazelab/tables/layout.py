"""Where the table lies in a text file: its separator, its header and its last row."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from .cells import MISSING, column_name, decimal_mark, decimal_marks

SEPARATORS = "\t;,| "  # in order of preference: a comma may be a decimal mark, and a space part of a name
HEAD_ROWS, LONGEST_LINE = 60, 100_000
WORD = re.compile(r"(?<![a-z])(?!(?:nan)+(?![a-z]))[^\W\d]", re.IGNORECASE)
LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|.+")
UNIT = re.compile(r"[\[(].*[\])]|[mµμun]?s|sec|[cm]?m|m/s|px|pixels?|°|deg(rees?)?|dva|rad|hz|%|units?|a\.?u\.?|1-7|-|")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # the header's cells, as written
    start: int  # offset of the first data row
    mark: str | None  # the decimal mark, where the first rows show it


def decode(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")


def find_layout(content: bytes, expect: Collection[str] = ()) -> Layout | None:
    """The layout that best fits the top of `content`, or None where no row could be a header.

    The header is the row with most of the `expect`ed names, then with most names, so titles and notes above it
    are passed over.
    """
    head = [line[0] for line in islice(LINE.finditer(content), HEAD_ROWS)]
    lines = [decode(line[:LONGEST_LINE]) for line in head]
    shown = "".join(lines)
    splits = {each: _split(lines, each) for each in SEPARATORS[:-1] if each in shown}
    splits = {each: rows for each, rows in splits.items() if _regularity(rows) * 3 > len(rows) or len(rows) < 12}
    if not splits or (max(map(_regularity, splits.values())) < 2 < len(lines) and " " in shown):
        splits[" "] = _split([line.strip() for line in lines], " ")
    separator = max(splits, key=lambda each: _regularity(splits[each]))
    rows = splits[separator]
    # Most rows are only numbers and NaN, and are ruled out cheaply.
    scores = [_header_score(cells, expect) if WORD.search("".join(cells)) else (0, 0) for cells, _ in rows]
    if not rows or not max(scores)[1]:
        return None
    header = scores.index(max(scores))
    last = header + (len(rows) > header + 2 and _is_units(rows[header + 1][0], rows[header + 2][0]))
    mark = decimal_mark(cell for cells, _ in rows[last + 1 :] for cell in cells if "." in cell or "," in cell)
    return Layout(separator, rows[header][0], sum(map(len, head[: rows[last][1]])), mark)


def find_end(content: bytes, layout: Layout) -> tuple[int, bool]:
    """The offset where the data ends, before any footer, and whether a last row that stops midway was left out."""
    end = len(content)
    while end > layout.start:
        start = max(content.rfind(b"\n", layout.start, end - 1) + 1, layout.start)
        start = max(content.rfind(b"\r", start, max(start, end - 2)) + 1, start)
        line = decode(content[start:end]).strip("\r\n\0\x1a")
        if not is_note(line.split(layout.separator), len(layout.names)):
            unfinished = end == len(content) and content[-1] not in b"\r\n" and '"' not in line
            if unfinished and line.count(layout.separator) + 1 < len(layout.names) - layout.names.count(""):
                return start, True
            break
        end = start
    return end, False


def is_note(cells: list[str], width: int) -> bool:
    """Whether a row is blank, a comment or a lone remark rather than data."""
    filled = [cell for cell in cells if cell.strip()]
    if not filled or cells[0].startswith("# "):
        return True
    return len(cells) == 1 < width and not decimal_marks(cells[0]) and not cells[0].endswith('"')


def _split(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """The rows that hold something, each with the number of lines read up to its end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [(cells, reader.line_num) for cells in reader if "".join(cells).strip()]
    except csv.Error:
        return []


def _regularity(rows: list[tuple[list[str], int]]) -> int:
    return max(Counter(len(cells) for cells, _ in rows if len(cells) > 1).values(), default=0)


def _header_score(cells: list[str], expect: Collection[str]) -> tuple[int, int]:
    words = [cell for cell in cells if cell.strip(" +-.,0123456789") and cell.strip().lower() not in MISSING]
    names = {column_name(cell) for cell in words if not decimal_marks(cell)}
    return len(names.intersection(expect)), len(names)


def _is_units(cells: list[str], below: list[str]) -> bool:
    above_numbers = [cell.strip().lower() for cell, value in zip(cells, below, strict=False) if decimal_marks(value)]
    return bool(set(above_numbers) - set(MISSING)) and all(UNIT.fullmatch(cell) for cell in above_numbers)
