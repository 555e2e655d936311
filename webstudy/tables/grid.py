"""Lays a table's cells out in rows and columns, as a browser shows them."""

from turbohtml import Element

from webstudy.tables.structure import Placed, Row, TableNode, TableTooLarge, place_cells
from webstudy.tables.styles import look_of
from webstudy.tables.text import Reading, is_hidden, read, takes_no_room

MAX_SLOTS = 5_000_000

Slots = list[list[Element | None]]


class Layout:
    """Where each cell lies, without the rows and cells that take no room.

    It raises `TableTooLarge` if the spans would make the grid too large.
    """

    def __init__(self, table: TableNode) -> None:
        groups = [[shown_cells(x) for x in group if not is_gone(x)] for group in table.row_groups]
        self.cells: list[Placed] = list(place_cells(table, groups))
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


def shown_cells(row: Row) -> Row:
    return [cell for cell in row if not takes_no_room(cell)]


def is_gone(row: Row) -> bool:
    """Says whether the markup hides a row, or its row group."""
    line = row[0].parent if row else None
    if not isinstance(line, Element):
        return False
    group = line.parent
    return is_hidden(line) or (isinstance(group, Element) and is_hidden(group))


def cell_reading(cell: Element) -> Reading:
    """Reads a cell. A line through its whole row strikes it out too."""
    row = cell.parent
    style = row.attr("style") if isinstance(row, Element) else None
    return Reading("", []) if style and look_of(style).is_struck else read(cell)
