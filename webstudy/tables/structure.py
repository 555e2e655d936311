"""Finds the tables of a page, their own rows and cells, and how they nest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from turbohtml import Axis, Document, Element

MAX_COLSPAN = 1000
MAX_ROWSPAN = 65534

_ROW_GROUPS = frozenset({"thead", "tbody", "tfoot"})
_LEADING_NUMBER = re.compile(r"[ \t\n\f\r]*\+?0*(\d{1,9})", re.ASCII)


@dataclass(slots=True)
class TableNode:
    element: Element
    row_groups: list[list[list[Element]]]
    """The table's own cells, by row group and row."""
    depth: int = 0
    holds_table: bool = False
    row_descendants: int = 0

    @property
    def rows(self) -> Iterator[list[Element]]:
        return (row for group in self.row_groups for row in group)


def find_tables(document: Document) -> list[TableNode]:
    """In document order. Takes what a browser never shows as content out of `document`."""
    document.remove("template, script, style")
    nodes: dict[Element, TableNode] = {}
    for element in document.iter_elements("table"):
        node = nodes[element] = TableNode(element, list(_row_groups(element)))
        outer = element.parent.closest("table") if element.parent else None
        if outer:
            node.depth, nodes[outer].holds_table = nodes[outer].depth + 1, True
        node.row_descendants = sum(1 for _ in element.iter_elements("tr"))
    return list(nodes.values())


def _row_groups(table: Element) -> Iterator[list[list[Element]]]:
    # The parser puts every row into a row group.
    for group in table.children:
        if isinstance(group, Element) and group.tag in _ROW_GROUPS:
            rows = group.find_all("tr", axis=Axis.CHILDREN)
            yield [row.find_all(["td", "th"], axis=Axis.CHILDREN) for row in rows]


def column_count(table: TableNode) -> int:
    """The width of the grid in HTML's table model."""
    width = 0
    for group in table.row_groups:
        hanging: list[tuple[int, int, int]] = []  # first column, end column, end row
        for y, row in enumerate(group):
            above = sorted((span for span in hanging if span[2] > y), reverse=True)
            hanging = above.copy()
            x = 0
            for cell in row:
                while above and above[-1][0] <= x:
                    x = max(x, above.pop()[1])
                columns = _span(cell, "colspan", MAX_COLSPAN) or 1
                rows = _span(cell, "rowspan", MAX_ROWSPAN) or len(group)
                if rows > 1:
                    hanging.append((x, x + columns, y + rows))
                x += columns
            width = max(width, x)
    return width


def _span(cell: Element, attribute: str, most: int) -> int:
    value = cell.attr(attribute)
    number = _LEADING_NUMBER.match(value) if value else None
    return min(int(number[1]), most) if number else 1
