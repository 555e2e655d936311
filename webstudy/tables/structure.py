"""Finds the tables of a page, how they nest, and where their cells lie."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from turbohtml import Axis, Document, Element

MAX_COLSPAN = 1000
MAX_ROWSPAN = 65534
MAX_SPANS_PER_CELL = 50

_LEADING_NUMBER = re.compile(r"[ \t\n\f\r]*\+?0*(\d{1,9})", re.ASCII)
_CELL_TAGS: list[str] = ["td", "th"]

Row = list[Element]


@dataclass(slots=True, eq=False)
class TableNode:
    element: Element
    row_groups: list[list[Row]]
    """The table's own cells, by row group and row, in the order that a browser shows them."""
    rows: list[Row]
    head_rows: int
    """How many rows its <thead> has."""
    caption: Element | None
    depth: int = 0
    inner: list["TableNode"] = field(default_factory=list)


class TableTooLarge(ValueError):
    """The table's spans would make a grid out of all proportion to its markup."""


class Placed(NamedTuple):
    cell: Element
    x: int
    y: int
    width: int
    height: int


def find_tables(document: Document) -> list[TableNode]:
    """In document order. Takes what a browser never shows as content out of `document`."""
    document.remove("template, script, style")
    nodes: dict[Element, TableNode] = {}
    for element in document.iter_elements("table"):
        node = nodes[element] = _node(element)
        if outer := element.parent and element.parent.closest("table"):
            node.depth = nodes[outer].depth + 1
            nodes[outer].inner.append(node)
    return list(nodes.values())


def _node(table: Element) -> TableNode:
    head: list[Row] | None = None
    bodies: list[list[Row]] = []
    feet: list[list[Row]] = []
    caption = None
    # The parser puts every row into a row group.
    for child in table.find_all(True, axis=Axis.CHILDREN):
        tag = child.tag
        if tag in ("tbody", "thead", "tfoot"):
            group = [
                row.find_all(_CELL_TAGS, axis=Axis.CHILDREN)  # type: ignore[arg-type]
                for row in child.find_all("tr", axis=Axis.CHILDREN)
            ]
            if tag == "thead" and head is None:
                head = group
            else:
                (feet if tag == "tfoot" else bodies).append(group)
        elif tag == "caption":
            caption = caption or child
    groups = [head, *bodies, *feet] if head else bodies + feet
    rows = groups[0] if len(groups) == 1 else [row for group in groups for row in group]
    return TableNode(table, groups, rows, len(head or ()), caption)


def place_cells(row_groups: list[list[Row]]) -> Iterator[Placed]:
    """HTML's table model. As in a browser, a rowspan ends with its row group."""
    y, allowance = 0, 1000
    for group in row_groups:
        end = y + len(group)
        hanging: list[tuple[int, int, int]] = []  # first column, end column, end row
        for row in group:
            if row:
                above = sorted((span for span in hanging if span[2] > y), reverse=True)
                hanging = above.copy()
                allowance += MAX_SPANS_PER_CELL * len(row) - len(above)
                if allowance < 0:
                    raise TableTooLarge(f"over {MAX_SPANS_PER_CELL} rowspans pass each cell")
            x = 0
            for cell in row:
                while above and above[-1][0] <= x:
                    x = max(x, above.pop()[1])
                width = span(cell, "colspan", MAX_COLSPAN) or 1
                height = min(span(cell, "rowspan", MAX_ROWSPAN) or end, end - y)
                if height > 1:
                    hanging.append((x, x + width, y + height))
                yield Placed(cell, x, y, width, height)
                x += width
            y += 1


def column_count(table: TableNode) -> int:
    if table.element.select_one("[colspan], [rowspan]") is None:
        return max(map(len, table.rows), default=0)
    return max((placed.x + placed.width for placed in place_cells(table.row_groups)), default=0)


def span(cell: Element, attribute: str, most: int) -> int:
    return min(leading_number(cell.attr(attribute), 1), most)


def leading_number(value: str | None, default: int) -> int:
    """An attribute's value as HTML reads a non-negative integer."""
    number = _LEADING_NUMBER.match(value) if value else None
    return int(number[1]) if number else default
