"""What a screen reader makes of a table, as far as its markup tells."""

import re
from typing import cast

from turbohtml import Element

from webstudy.tables.classifier import DATA_ROLES, declared_role
from webstudy.tables.structure import Row, TableNode, leading_number

_MANY_ROWS = 20
_ENOUGH_CELLS = 10
_STRIPED_ROWS = 5
_HEADER_ROLES = ("columnheader", "rowheader")
_DATA_PARTS = frozenset({"caption", "thead", "tfoot", "colgroup"})
_DATA_ATTRIBUTES = frozenset({"headers", "abbr", "axis", "scope"})
_BORDER = re.compile(
    r"\bborder(?:-(?:top|bottom|left|right|style))?\s*:[^;]*(?:solid|dotted|dashed)"
)
_BACKGROUND = re.compile(r"\bbackground(?:-color)?\s*:\s*([^;]+)")


def has_header_cells(table: TableNode) -> bool:
    """Says whether any cell is marked as a header: by `<th>`, `scope` or its role."""
    return bool(table.marked) and any(
        cell.tag == "th" or cell.attr("scope") or cell.attr("role") in _HEADER_ROLES
        for cell in table.marked
    )


def is_announced_as_data(table: TableNode) -> bool:
    """Says whether Chromium would present the table to a screen reader as data.

    This follows Chromium's own guess, but style sheets are not read.
    """
    element = table.element
    role = declared_role(table)
    if role:
        return role in DATA_ROLES
    if element.attr("summary") or element.attr("rules") or len(table.rows) >= _MANY_ROWS:
        return True
    if not _DATA_PARTS.isdisjoint(table.parts):
        return True
    if len(table.cells) < 2:
        return False
    border = element.attr("border")
    if border is not None and leading_number(border, 1):
        return True
    enough = min(_ENOUGH_CELLS, len(table.cells) // 2)
    if table.marked and _are_marked_as_data(table.marked, enough):
        return True
    if leading_number(element.attr("cellspacing"), 2) and _coloured_cells(table) >= enough:
        return True
    return len(table.rows) > 2 and _is_striped(table.rows[:_STRIPED_ROWS])


def _are_marked_as_data(cells: list[Element], enough: int) -> bool:
    if any(cell.tag == "th" or not _DATA_ATTRIBUTES.isdisjoint(cell.attrs) for cell in cells):
        return True
    return sum(1 for cell in cells if _BORDER.search(cell.attr("style") or "")) >= enough


def _coloured_cells(table: TableNode) -> int:
    if not table.marked and not table.element.find("td", bgcolor=True):
        return 0
    plain = ("", _background(table.element))
    return sum([_background(cell) not in plain for cell in table.cells])


def _is_striped(rows: list[Row]) -> bool:
    colours: list[str] = []
    for row in filter(None, rows):
        colours.append(_background(cast(Element, row[0].parent)))
        if (colours[-1] == colours[0]) != (len(colours) % 2 == 1):
            return False
    return len(colours) > 2


def _background(element: Element) -> str:
    style = element.attr("style")
    styled = _BACKGROUND.search(style) if style else None
    return (styled[1] if styled else element.attr("bgcolor") or "").strip().lower().lstrip("#")
