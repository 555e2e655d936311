"""The tables of an HTML page: data or layout, and what they hold. See docs/tables.md."""

from webstudy.tables.structure import TableTooLarge
from webstudy.tables.table import Table, read_tables

__all__ = ["Table", "TableTooLarge", "read_tables"]
