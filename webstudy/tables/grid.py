"""Lays a table's visible cells out in rows and columns as a browser does, and hashes them."""

import re
from hashlib import blake2b
from itertools import pairwise

from turbohtml import Element, Node

from webstudy.tables.structure import PlacedCell, Row, TableNode, TableTooLarge, place_cells
from webstudy.tables.styles import parse_style
from webstudy.tables.text import (
    INVISIBLE,
    VisibleContent,
    elements_that_alter_text,
    is_display_none,
    is_hidden,
    read_content,
)

MAX_SLOTS = 5_000_000

_NO_HEIGHT = re.compile(r"(?<![\w-])height\s*:\s*0[a-z]*\s*(?:[;!]|$)", re.IGNORECASE)

Slots = list[list[Element | None]]
"""The cell that covers each position of the grid, row by row. None is a gap."""


class GridLayout:
    """Where each cell lies, without the rows and cells that take no room.

    It raises `TableTooLarge` if the spans would make the grid too large.
    """

    def __init__(self, table: TableNode) -> None:
        groups = [
            [displayed_cells(x) for x in group if not is_row_hidden(x)]
            for group in table.row_groups
        ]
        self.cells: list[PlacedCell] = list(place_cells(table, groups))
        self.height = sum(map(len, groups))
        self.width = max((x + columns for _, x, _, columns, _ in self.cells), default=0)
        covered = sum(columns * rows for *_, columns, rows in self.cells)
        if self.width * self.height > MAX_SLOTS or covered > 2 * MAX_SLOTS:
            raise TableTooLarge(
                f"its grid would have {self.height:,} rows of {self.width:,} columns; "
                f"the limit is {MAX_SLOTS:,} cells"
            )

    def slots(self) -> Slots:
        """Returns the cell that covers each slot."""
        slots: Slots = [[None] * self.width for _ in range(self.height)]
        # Backwards, so that where two cells overlap the earlier one stays.
        for cell, x, y, columns, rows in reversed(self.cells):
            for row in slots[y : y + rows]:
                row[x : x + columns] = [cell] * columns
        return slots


def undrawn_rows(slots: Slots, grid: list[list[str]]) -> set[int]:
    """Finds the rows to which a browser gives no height. Each cell with text is in another too.

    Either no cell begins in such a row, or all its cells go on into the next, or it is blank and
    declares a height of 0.
    """
    begun = []
    above: set[Element | None] = set()
    for y, row in enumerate(slots):
        own = next((cell for cell in row if cell and cell not in above), None)
        if own and (any(grid[y]) or not _has_no_height(own.parent)):
            begun.append(y)
        above = set(row)
    continued = {y for y, below in pairwise(begun) if set(slots[y]) <= {None, *slots[below]}}
    return set(range(len(slots))).difference(begun) | continued


def _has_no_height(row: Node | None) -> bool:
    if not isinstance(row, Element):
        return False
    return row.attr("height") == "0" or bool(_NO_HEIGHT.search(row.attr("style") or ""))


def displayed_cells(row: Row) -> Row:
    """Returns the cells of a row that take up room."""
    return [cell for cell in row if not is_display_none(cell)]


def is_row_hidden(row: Row) -> bool:
    """True if the markup hides a row, or its row group."""
    tr = row[0].parent if row else None
    if not isinstance(tr, Element):
        return False
    group = tr.parent
    return is_hidden(tr) or (isinstance(group, Element) and is_hidden(group))


def read_cell(cell: Element) -> VisibleContent:
    """Reads a cell. A line through its whole row strikes it out too."""
    row = cell.parent
    style = row.attr("style") if isinstance(row, Element) else None
    return VisibleContent("", []) if style and parse_style(style).is_struck else read_content(cell)


def table_digest(table: TableNode) -> str:
    """Hashes the text and the spans of the visible cells, so that equal tables get equal digests.

    White space and markup do not count. A census does this for every data table, so a cell is read
    in full only if it has markup that could alter its text. Stored digests are compared with new
    ones, so the result must never change.
    """
    rows = table.rows
    needs_full_read = _cells_needing_full_read(table)
    if needs_full_read:
        rows = [displayed_cells(row) for row in rows if not is_row_hidden(row)]
        texts = [
            [read_cell(x).text if x in needs_full_read else x.text for x in row] for row in rows
        ]
    else:
        texts = [[cell.text for cell in row] for row in rows]
    text = "".join("\1".join(map("\0".join, texts)).split())
    if table.colspans or table.rowspans:
        cells = (cell for row in rows for cell in row)
        spans = [(table.colspans.get(cell, 1), table.rowspans.get(cell, 1)) for cell in cells]
        text += "".join(f"\2{at}{span}" for at, span in enumerate(spans) if span != (1, 1))
    written = text if text.isascii() else INVISIBLE.sub("", text)
    return blake2b(written.encode(errors="replace"), digest_size=8).hexdigest()


def _cells_needing_full_read(table: TableNode) -> set[Element | None]:
    found = elements_that_alter_text(table.element)
    if found and table.inner:
        return {None, *table.cells}
    cells = {element.closest("td, th") for element in found}
    # A style on a row or a row group may affect all its cells.
    return cells.union(*(element.iter_elements(("td", "th")) for element in found))
