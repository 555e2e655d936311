"""Writes out the data tables of one page, for `extract=1`, within a bound on their size."""

import json

from webstudy.tables.structure import TableTooLarge
from webstudy.tables.table import Table

MAX_EXTRACT = 100_000_000
KEYS = (
    *("caption", "header", "header_grid", "rows"),
    *("heading", "kind", "header_columns", "types", "links", "digest"),
)

_ALLOWED_ANYWAY = 2_000_000
_TIMES_THE_PAGE = 20


class Extractor:
    """A spanning cell is written once for each slot, so a small page could fill a disk."""

    def __init__(self, page_bytes: int) -> None:
        self._limit = min(MAX_EXTRACT, _ALLOWED_ANYWAY + _TIMES_THE_PAGE * page_bytes)
        self._room = self._limit

    def extract(self, table: Table) -> str:
        """Gives a table as JSON, or raises `TableTooLarge` if the page has no room left for it."""
        size = table._written_size(self._room)
        if size > self._room:
            raise TableTooLarge(f"this page's tables would take over {self._limit:,} characters")
        head = table.grid[: table.header_rows]
        body = table.grid[table.header_rows :]
        parts = {"header_grid": head, "rows": body}
        record = {key: parts[key] if key in parts else getattr(table, key) for key in KEYS}
        text = json.dumps(record, ensure_ascii=False)
        self._room -= len(text)
        return text
