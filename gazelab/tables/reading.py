"""The one reader for delimited tables, as trackers write them, spreadsheets save them and people type them."""

import bz2
import csv
import gzip
import io
import logging
import lzma
import sys
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .. import limits
from ..errors import InputError, require_path
from .cells import column_name, no_column, not_numbers, typed
from .layout import Layout, decode, find_end, find_layout, is_note

PACKED: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}

log = logging.getLogger("gazelab")


@dataclass(frozen=True)
class Table:
    """Typed columns under their `column_name`. `cut_short` says that a last row which stops midway was left out."""

    columns: pa.Table
    source: str
    cut_short: bool = False

    @property
    def names(self) -> list[str]:
        return self.columns.column_names

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        if name not in self:
            raise no_column(self.source, name, self.names)
        return self.columns[name]

    def filter(self, keep: pa.ChunkedArray) -> "Table":
        return Table(self.columns.filter(keep), self.source, self.cut_short)

    def to_frame(self) -> pd.DataFrame:
        frame = self.columns.to_pandas(ignore_metadata=True)
        frame.attrs = {"source": self.source, "cut_short": self.cut_short}
        return frame

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, or as integers where it is whole and complete."""
        column = self[name]
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            if pa.types.is_temporal(column.type) or pa.types.is_string(column.type):
                raise not_numbers(self.source, name, enumerate(column.to_pylist()))
            column = column.cast(pa.float64())
        return column.to_numpy()


def read_table(path: str | Path, expect: Collection[str] = ()) -> pd.DataFrame:
    """Read a delimited or Parquet table. Columns get their `column_name`, and the index counts data rows from 0.

    The separator, decimal mark and header row are found from the content; `expect` names columns that help to
    find the header. `attrs` holds `source` and `cut_short`.
    """
    table = parse_table(read_bytes(path), str(path), expect)
    if table.cut_short:
        log.warning("%s stops in the middle of its last row, which was left out.", path)
    return table.to_frame()


def read_bytes(path: str | Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz, .xz or .bz2."""
    path = require_path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give one of its files.")
    limits.require_bytes(path.stat().st_size, str(path))
    if path.suffix.lower() not in PACKED:
        return path.read_bytes()
    content = io.BytesIO()
    with PACKED[path.suffix.lower()](path) as file:
        try:
            while content.write(file.read(2**24)):
                limits.require_bytes(content.tell(), str(path))
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{path} is damaged or cut short ({error}). Copy or download it again.") from None
    return content.getvalue()


def parse_table(content: bytes, source: str, expect: Collection[str] = ()) -> Table:
    """The table in `content`; `source` names it in errors."""
    if content.startswith(b"PAR1"):
        return _from_parquet(content, source)
    if content[:500].count(0) > 3:
        raise InputError(f"{source} is not UTF-8 text. Export it as text; in a spreadsheet, save as 'CSV UTF-8'.")
    layout = find_layout(content, expect)
    if layout is None:
        cause = "has no row of column names" if decode(content[:999]).strip() else "is empty"
        raise InputError(f"{source} {cause}. Give a table with a header row above its data.")
    end, cut_short = find_end(content, layout)
    if end <= layout.start:
        raise InputError(f"{source} has no data below its header. Export or download it again.")
    try:
        columns = _regular_rows(memoryview(content)[layout.start : end], layout)
        columns = [typed(each, layout.mark) if each.type in (pa.string(), pa.binary()) else each for each in columns]
    except pa.ArrowInvalid:
        columns = _irregular_rows(content, end, layout, source)
    return Table(_named(columns, layout.names, source), source, cut_short)


def _regular_rows(body: memoryview, layout: Layout) -> list[pa.ChunkedArray]:
    if layout.separator == " " or b' "' in bytes(body[:10_000]):
        raise pa.ArrowInvalid("pyarrow does not skip spaces before a cell")
    # Importing Numba costs more than one file gains, and pyarrow's threads win on very large files.
    if "numba" in sys.modules and 2**17 < len(body) < 2**25 and layout.separator != layout.mark:
        from .plain import plain_columns

        if columns := plain_columns(body, len(layout.names), layout.separator, layout.mark or "."):
            return columns
    return pyarrow.csv.read_csv(
        pa.py_buffer(body),
        pyarrow.csv.ReadOptions(column_names=[str(number) for number in range(len(layout.names))]),
        pyarrow.csv.ParseOptions(delimiter=layout.separator),
        pyarrow.csv.ConvertOptions(null_values=["", "NaN", "nan"], decimal_point=layout.mark or "."),
    ).columns


def _irregular_rows(content: bytes, end: int, layout: Layout, source: str) -> list[pa.ChunkedArray]:
    """The slower way, for rows of unequal length. A row may lack only remarks at its end, never numbers."""
    lines: Any = io.StringIO(decode(content[layout.start : end]), newline="")
    if layout.separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    above, width = len(content[: layout.start].splitlines()), len(layout.names)
    rows, shortest = [], (width, 0)

    def misfit(count: int, line: int) -> InputError:
        return InputError(
            f"{source}, line {above + line}: {count} cells under a header of {width}, so it is unclear which is "
            f"which. Give each row one cell a column, and put quotes around a cell that holds {layout.separator!r}."
        )

    try:
        for cells in reader:
            if not is_note(cells, width):
                if "".join(cells[width:]).strip():
                    raise misfit(len(cells), reader.line_num)
                shortest = min(shortest, (len(cells), reader.line_num))
                rows.append(cells[:width] + [""] * (width - len(cells)))
    except csv.Error as error:
        raise InputError(f"{source}, line {above + reader.line_num}: {error}. Check for an unclosed quote.") from None
    columns = [typed(pa.chunked_array([[row[at] for row in rows]], pa.string()), layout.mark) for at in range(width)]
    if any(not pa.types.is_string(each.type) and each.null_count < len(each) for each in columns[shortest[0] :]):
        raise misfit(*shortest)
    return columns


def _from_parquet(content: bytes, source: str) -> Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        limits.require_bytes(file.metadata.num_rows * file.metadata.num_columns * 8, source)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is damaged or cut short ({error}). Copy or export it again.") from None
    columns = [each.cast(pa.string()) if pa.types.is_large_string(each.type) else each for each in table.columns]
    return Table(_named(columns, table.column_names, source), source)


def _named(columns: list[pa.ChunkedArray], header: list[str], source: str) -> pa.Table:
    """Columns under their names, without nameless empty columns or empty rows."""
    named: dict[str, pa.ChunkedArray] = {}
    for number, (column, cell) in enumerate(zip(columns, header, strict=True), 1):
        name = column_name(cell)
        if name in named and not named[name].equals(column):
            raise InputError(f"{source} has two columns called {name!r}, with different values. Rename one.")
        if name or column.null_count < len(column):
            named[name or f"column_{number}"] = column
    table = pa.table(named)
    if named and all(column.null_count for column in table.columns):
        table = table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
    if not table.num_rows:
        raise InputError(f"{source} has no data below its header. Export or download it again.")
    return table
