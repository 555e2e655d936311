"""Says in words where a counted table is, and what shape it has."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from webstudy.runs.formatting import counted
from webstudy.studies.census.store import CensusStore

LONG_LINE = 80
"""A table that begins beyond this column is hard to find by its line alone."""

TableKey = tuple[str, int]
"""A table's `page_id` and `table_index`."""


class _StoredTable(NamedTuple):
    line: int
    start_column: int | None
    rows: int
    columns: int
    depth: int


class TablePlace(NamedTuple):
    """A table of a census, without its verdict."""

    page: int
    """The page's id in the store."""
    page_id: str
    url: str
    captured_at: str | None
    table_index: int
    position: str
    """As in `line 3, column 812`."""
    shape: str
    """As in `1 row, 1 column, holds another table`."""

    @property
    def capture(self) -> str:
        return (
            f"captured {self.captured_at[:10]}" if self.captured_at else "date of capture unknown"
        )


def find_places(store: CensusStore, keys: Iterable[TableKey]) -> dict[TableKey, TablePlace]:
    """Looks up those of the tables that the census has. `assign_page_ids` must have run."""
    indexes = defaultdict[str, list[int]](list)
    for page_id, index in keys:
        indexes[page_id].append(index)
    query = """
        SELECT id, page_id, url, captured_at FROM page_ids CROSS JOIN main.pages ON id = numbered
        WHERE page_id IN (SELECT value FROM json_each(?))
    """
    places = {}
    for page, page_id, url, captured_at in store.db.execute(query, [json.dumps(list(indexes))]):
        tables = _tables_of(store, page)
        for index in indexes[page_id]:
            if index < len(tables):
                words = _position(tables, index), _shape(tables, index)
                places[page_id, index] = TablePlace(page, page_id, url, captured_at, index, *words)
    return places


def _tables_of(store: CensusStore, page: int) -> list[_StoredTable]:
    columns = ", ".join(_StoredTable._fields)
    query = f"SELECT {columns} FROM tables WHERE page = ? ORDER BY table_index"
    return list(map(_StoredTable._make, store.db.execute(query, [page])))


def _position(tables: list[_StoredTable], index: int) -> str:
    line, column, *_ = tables[index]
    if not line:
        return f"table {index + 1} after scripts had run"
    neighbours = tables[max(index - 1, 0) : index + 2]
    shares_its_line = sum(table.line == line for table in neighbours) > 1
    if column and (column > LONG_LINE or shares_its_line):
        return f"line {line}, column {column}"
    return f"line {line}"


def _shape(tables: list[_StoredTable], index: int) -> str:
    table = tables[index]
    inner = 0
    for later in tables[index + 1 :]:
        if later.depth <= table.depth:
            break
        inner += later.depth == table.depth + 1
    parts = [counted(table.rows, "row"), counted(table.columns, "column")]
    if inner:
        parts.append("holds another table" if inner == 1 else f"holds {inner:,} other tables")
    return ", ".join(parts)
