"""Users' tables: reading them as they were typed or saved, joining them to a corpus, and exporting results."""

from ..attributes import RATINGS
from .cells import column_name, numbers
from .export import export_table
from .reading import Table, parse_table, read_bytes, read_table

__all__ = [
    "RATINGS",
    "Table",
    "column_name",
    "export_table",
    "numbers",
    "parse_table",
    "read_bytes",
    "read_table",
]
