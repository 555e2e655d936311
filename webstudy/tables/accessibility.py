"""What a screen reader makes of a table, as far as its markup tells."""

import re

from turbohtml import Element

from webstudy.tables.classifier import DATA_ROLES, declared_role
from webstudy.tables.structure import TableNode, leading_number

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
    if not table.element.select_one("th, td[scope], td[role]"):
        return False
    return any(
        cell.tag == "th" or cell.attr("scope") or cell.attr("role") in _HEADER_ROLES
        for row in table.rows
        for cell in row
    )


def is_announced_as_data(table: TableNode) -> bool:
    """Chromium's guess, which it hands to screen readers. Style sheets are not read."""
    element, rows = table.element, table.rows
    if role := declared_role(table):
        return role in DATA_ROLES
    if element.attr("summary") or element.attr("rules") or len(rows) >= _MANY_ROWS:
        return True
    if any(getattr(child, "tag", "") in _DATA_PARTS for child in element.children):
        return True
    cells = [cell for row in rows for cell in row]
    if len(cells) < 2:
        return False
    if any(cell.tag == "th" or not _DATA_ATTRIBUTES.isdisjoint(cell.attrs) for cell in cells):
        return True
    border = element.attr("border")
    if border is not None and leading_number(border, 1):
        return True
    enough = min(_ENOUGH_CELLS, len(cells) // 2)
    if sum(1 for cell in cells if _BORDER.search(cell.attr("style") or "")) >= enough:
        return True
    if leading_number(element.attr("cellspacing"), 2):
        own = _background(element)
        if sum(_background(cell) not in ("", own) for cell in cells) >= enough:
            return True
    return _is_striped([row[0].closest("tr") for row in rows[:_STRIPED_ROWS] if row])


def _is_striped(rows: list[Element | None]) -> bool:
    colours = [_background(row) for row in rows if row]
    return len(colours) > 2 and all(
        (colour == colours[0]) == (index % 2 == 0) for index, colour in enumerate(colours)
    )


def _background(element: Element) -> str:
    style = element.attr("style")
    styled = _BACKGROUND.search(style) if style else None
    return (styled[1] if styled else element.attr("bgcolor") or "").strip().lower().lstrip("#")
