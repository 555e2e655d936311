"""Finds the tables of a page, how they nest, and where their cells lie."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

from turbohtml import Axis, Document, Element

MAX_COLSPAN = 1000
MAX_ROWSPAN = 65534
MAX_SPANS_PER_CELL = 50

DATA_ROLES = frozenset({"table", "grid", "treegrid"})
LAYOUT_ROLES = frozenset({"presentation", "none"})

_LEADING_NUMBER = re.compile(r"[ \t\n\f\r]*\+?0*(\d{1,9})", re.ASCII)
_SMALL_NUMBERS = {str(number): number for number in range(100)}
_CELL_TAGS: Any = ["td", "th"]
_CHILDREN = Axis.CHILDREN
_MARKED_CELLS = "td:is([style], [scope], [role], [headers], [abbr], [axis])"

Row = list[Element]
"""The cells of one `<tr>`."""
PlacedCell = tuple[Element, int, int, int, int]
"""A cell, its first column and row, and how many columns and rows it covers."""


@dataclass(slots=True, eq=False)
class TableNode:
    """The structure of one `<table>`: its own rows and cells, and the tables directly in it."""

    element: Element
    row_groups: list[list[Row]]
    """The table's own cells, by row group and row, in the order that a browser shows them."""
    rows: list[Row]
    cells: list[Element]
    longest_row: int
    """How many cells its longest row has, whatever their spans."""
    head_rows: int
    """How many rows its <thead> has."""
    caption: Element | None
    child_tags: list[str]
    """The tags of its children."""
    depth: int = 0
    """How many tables it is nested in."""
    inner: list["TableNode"] = field(default_factory=list)
    """The tables that are nested directly in it."""
    colspans: dict[Element, int] = field(default_factory=dict)
    rowspans: dict[Element, int] = field(default_factory=dict)
    """This and `colspans` hold only the cells that have the attribute."""
    marked_cells: list[Element] = field(default_factory=list)
    """The cells that are <th>, or have a style, or an attribute meant for screen readers."""


class TableTooLarge(ValueError):
    """The table's spans would make a grid out of all proportion to its markup.

    `Table.grid` raises this, and so does whatever needs the grid. The table's label and the page's
    other tables can still be read.
    """


def find_tables(document: Document) -> list[TableNode]:
    """Finds every table of a page, in document order.

    It removes templates, scripts and styles from `document`, as a browser never shows them.
    """
    document.remove("template, script, style")
    nodes: dict[Element | None, TableNode] = {}
    for element in document.select("table"):
        node = nodes[element] = _read_table(element)
        parent = element.parent
        outer = None if parent is None else nodes.get(parent.closest("table"))
        if outer:
            node.depth = outer.depth + 1
            outer.inner.append(node)
    if nodes:
        _collect_cell_attributes(document, nodes)
    return list(nodes.values())


def _read_table(table: Element) -> TableNode:
    head: list[Row] | None = None
    groups: list[list[Row]] = []
    footers: list[list[Row]] = []
    caption = None
    child_tags = []
    # The parser puts every row into a row group.
    for child in table.find_all(True, axis=_CHILDREN):
        tag = child.tag
        child_tags.append(tag)
        if tag in ("tbody", "thead", "tfoot"):
            group = [
                row.find_all(_CELL_TAGS, axis=_CHILDREN)
                for row in child.find_all("tr", axis=_CHILDREN)
            ]
            if tag == "thead" and head is None:
                head = group
            else:
                (footers if tag == "tfoot" else groups).append(group)
        elif tag == "caption":
            caption = caption or child
    if head or footers:
        groups = [head, *groups, *footers] if head else groups + footers
    rows = groups[0] if len(groups) == 1 else list(chain(*groups))
    cells = rows[0] if len(rows) == 1 else list(chain(*rows))
    longest = len(cells) if len(rows) < 2 else max(map(len, rows))
    return TableNode(table, groups, rows, cells, longest, len(head or ()), caption, child_tags)


def _collect_cell_attributes(document: Document, nodes: dict[Element | None, TableNode]) -> None:
    """Fills in the spans and the marked cells of every table.

    Few cells have these attributes, so one search of the page is much cheaper than asking each
    cell.
    """
    owners = {cell: node for node in nodes.values() for cell in node.cells}
    for tag in _CELL_TAGS:
        for cell in document.find_all(tag, colspan=True):
            if node := owners.get(cell):
                node.colspans[cell] = _span(cell.attr("colspan"), MAX_COLSPAN) or 1
        for cell in document.find_all(tag, rowspan=True):
            if node := owners.get(cell):
                node.rowspans[cell] = _span(cell.attr("rowspan"), MAX_ROWSPAN)
    for cell in document.select("th") + document.select(_MARKED_CELLS):
        if node := owners.get(cell):
            node.marked_cells.append(cell)


def place_cells(table: TableNode, row_groups: list[list[Row]]) -> Iterator[PlacedCell]:
    """Yields where each cell lies in HTML's table model. A rowspan ends with its row group.

    Each row must step over the rowspans from above, which hostile markup can make quadratic. So it
    raises `TableTooLarge` beyond a budget for each cell.
    """
    colspans = table.colspans
    rowspans = table.rowspans
    y = 0
    budget = 1000
    for group in row_groups:
        end = y + len(group)
        open_rowspans: list[tuple[int, int, int]] = []  # first column, end column, end row
        for row in group:
            above = []
            if row and open_rowspans:
                above = sorted([span for span in open_rowspans if span[2] > y], reverse=True)
                open_rowspans = above.copy()
            budget += MAX_SPANS_PER_CELL * len(row) - len(above)
            if budget < 0:
                raise TableTooLarge(f"over {MAX_SPANS_PER_CELL} rowspans pass each cell")
            x = 0
            for cell in row:
                while above and above[-1][0] <= x:
                    x = max(x, above.pop()[1])
                width = colspans.get(cell, 1)
                height = min(rowspans[cell] or end, end - y) if cell in rowspans else 1
                if height > 1:
                    open_rowspans.append((x, x + width, y + height))
                yield cell, x, y, width, height
                x += width
            y += 1


def column_count(table: TableNode) -> int:
    """Returns the width of the table's grid, without building the grid."""
    if table.rowspans:
        return max([x + width for _, x, _, width, _ in place_cells(table, table.row_groups)])
    if table.colspans:
        width_of = table.colspans.get
        ones = repeat(1)
        return max([sum(map(width_of, row, ones)) for row in table.rows])
    return table.longest_row


def _span(value: str | None, limit: int) -> int:
    return min(leading_number(value, 1), limit)


def declared_role(table: TableNode) -> str:
    """Returns the first word of the table's ARIA `role`, in lower case."""
    role = table.element.attr("role")
    return next(iter(role.lower().split()), "") if role else ""


def is_spacer(picture: Element) -> bool:
    """True if a picture is declared to be at most two pixels wide or high."""
    return min(leading_number(picture.attr(side), 3) for side in ("width", "height")) <= 2


def leading_number(value: str | None, default: int) -> int:
    """Reads an attribute's value as HTML reads a non-negative integer."""
    if not value:
        return default
    if value in _SMALL_NUMBERS:
        return _SMALL_NUMBERS[value]
    number = _LEADING_NUMBER.match(value)
    return int(number[1]) if number else default
