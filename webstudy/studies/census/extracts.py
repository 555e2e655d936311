"""Turns a page's data tables into the JSON of tables.jsonl, for `extract=1`."""

import json

from webstudy.runs.secrets import without_logins
from webstudy.tables.structure import TableTooLarge
from webstudy.tables.table import Table, estimated_json_size, text_around

MAX_CHARACTERS_PER_PAGE = 100_000_000
EXTRACT_KEYS = (
    *("caption", "header", "header_grid", "rows"),
    *("heading", "kind", "header_columns", "types", "links", "digest"),
)
CONTEXT_KEYS = ("text_before", "text_after")

_BASE_ALLOWANCE = 2_000_000
_ALLOWANCE_PER_BYTE = 20


class Extractor:
    """Serialises the tables of one page, within a budget that grows with the page's size.

    A spanning cell is written once for each slot that it covers, so without a budget a small page
    could fill a disk.
    """

    def __init__(self, page_bytes: int) -> None:
        self._allowance = _BASE_ALLOWANCE + _ALLOWANCE_PER_BYTE * page_bytes
        self._used = 0

    def extract(self, table: Table) -> str:
        """Returns a table as JSON, or raises `TableTooLarge` if that would exceed the budget."""
        limit = min(MAX_CHARACTERS_PER_PAGE, self._allowance)
        remaining = limit - self._used
        if estimated_json_size(table, remaining) > remaining:
            raise TableTooLarge(f"this page's tables would take over {limit:,} characters")
        head = table.grid[: table.header_rows]
        body = table.grid[table.header_rows :]
        links = [[list(map(without_logins, cell)) for cell in row] for row in table.links]
        parts = {"header_grid": head, "rows": body, "links": links}
        record = {key: parts[key] if key in parts else getattr(table, key) for key in EXTRACT_KEYS}
        context = dict(zip(CONTEXT_KEYS, text_around(table), strict=True))
        text = json.dumps(record | context, ensure_ascii=False)
        self._used += len(text)
        # The context has its own limit, and must not crowd out the last of many small tables.
        self._allowance += len(json.dumps(context, ensure_ascii=False))
        return text
