"""How a screen reader treats a table, and whether its header cells pass the W3C's rules."""

import re
from collections import Counter
from enum import IntFlag
from typing import cast

from turbohtml import Element

from webstudy.tables.structure import (
    DATA_ROLES,
    PlacedCell,
    Row,
    TableNode,
    TableTooLarge,
    declared_role,
    leading_number,
    place_cells,
)
from webstudy.tables.text import hiding_ancestor, is_hidden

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

MAX_COLUMNS = 20_000

_MIN_RECORDS = 5
_AUDITED_ATTRIBUTES = frozenset({"headers", "role"})
_HAS_ACCESSIBLE_NAME = (
    "[aria-label]:not([aria-label='']), [title]:not([title='']), img[alt]:not([alt='']), "
    "[aria-labelledby], input:not([type=hidden i]), select"
)


def has_header_cells(table: TableNode) -> bool:
    """True if any cell is marked as a header: by `<th>`, `scope` or its role."""
    return bool(table.marked_cells) and any(
        cell.tag == "th" or cell.attr("scope") or cell.attr("role") in _HEADER_ROLES
        for cell in table.marked_cells
    )


def is_announced_as_data(table: TableNode) -> bool:
    """True if Chromium would present the table to a screen reader as data.

    This follows Chromium's own heuristic and thresholds, but style sheets are not read.
    """
    element = table.element
    role = declared_role(table)
    if role:
        return role in DATA_ROLES
    if element.attr("summary") or element.attr("rules") or len(table.rows) >= _MANY_ROWS:
        return True
    if not _DATA_PARTS.isdisjoint(table.child_tags):
        return True
    if len(table.cells) < 2:
        return False
    border = element.attr("border")
    if border is not None and leading_number(border, 1):
        return True
    threshold = min(_ENOUGH_CELLS, len(table.cells) // 2)
    if table.marked_cells and _are_marked_as_data(table.marked_cells, threshold):
        return True
    if leading_number(element.attr("cellspacing"), 2) and _count_coloured_cells(table) >= threshold:
        return True
    return len(table.rows) > 2 and _is_striped(table.rows[:_STRIPED_ROWS])


def _are_marked_as_data(cells: list[Element], threshold: int) -> bool:
    if any(cell.tag == "th" or not _DATA_ATTRIBUTES.isdisjoint(cell.attrs) for cell in cells):
        return True
    return sum(1 for cell in cells if _BORDER.search(cell.attr("style") or "")) >= threshold


def _count_coloured_cells(table: TableNode) -> int:
    if not table.marked_cells and not table.element.find("td", bgcolor=True):
        return 0
    plain = ("", _background(table.element))
    return sum([_background(cell) not in plain for cell in table.cells])


def _is_striped(rows: list[Row]) -> bool:
    """True if the rows alternate between the first row's background and another (zebra stripes)."""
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


class AuditFlags(IntFlag):
    """What the audit of a table has found. A census stores the values, so they must not change."""

    MAY_BE_DATA = 1
    """Not a fault: it has a `<thead>`, a `<caption>`, a `headers` attribute, or regular rows."""
    BAD_HEADERS_ATTRIBUTE = 2
    HEADER_WITHOUT_CELLS = 4
    EMPTY_HEADER = 8


_NO_FLAGS = AuditFlags(0)


def audit_headers(table: TableNode) -> AuditFlags:
    """Checks a table's header cells, as the W3C's ACT rules a25f45 and d0f69e describe.

    Raises `TableTooLarge` if it has header cells and its grid is too large to lay out.
    """
    may_be_data = table.head_rows or table.caption or _has_records(table)
    flags = AuditFlags.MAY_BE_DATA if may_be_data else _NO_FLAGS
    if not table.marked_cells:
        return flags
    audited = [
        x
        for x in table.marked_cells
        if x.tag == "th" or not _AUDITED_ATTRIBUTES.isdisjoint(x.attrs)
    ]
    references = {cell: (cell.attr("headers") or "").split() for cell in audited}
    references = {cell: names for cell, names in references.items() if names}
    headers = set(filter(_is_header, audited))
    if references:
        flags |= AuditFlags.MAY_BE_DATA
    is_a_table = declared_role(table) in ("", *DATA_ROLES)
    if not ((references or headers) and is_a_table):
        return flags
    if hiding_ancestor(table.element) or not _is_exposed(table.element, None):
        return flags
    if references and _has_bad_reference(table, references):
        flags |= AuditFlags.BAD_HEADERS_ATTRIBUTE
    exposed = [cell for cell in headers if _is_exposed(cell, table.element)]
    named = {cell for cell in exposed if cell.text.strip() or _has_accessible_name(cell)}
    if len(named) < len(exposed):
        flags |= AuditFlags.EMPTY_HEADER
    if named and _has_header_without_cells(table, named, headers, references):
        flags |= AuditFlags.HEADER_WITHOUT_CELLS
    return flags


def _has_records(table: TableNode) -> bool:
    """True if most rows have the same number of cells, as the records of a data table do.

    The classifier's rules call a table layout if it holds another table, or only form fields. This
    check keeps us from advising `role="presentation"` for such a table when it may be data.
    """
    rows = table.rows
    if len(rows) < _MIN_RECORDS or 4 * len(table.inner) > len(rows):
        return False
    fewest_cells = 2 if table.inner else 3
    widths = Counter(len(row) for row in rows if len(row) >= fewest_cells)
    return max(widths.values(), default=0) >= max(_MIN_RECORDS, len(rows) / 2)


def _is_header(cell: Element) -> bool:
    role = next(iter((cell.attr("role") or "").lower().split()), "")
    return role in ("columnheader", "rowheader") if role else cell.tag == "th"


def _has_accessible_name(cell: Element) -> bool:
    return cell.matches(_HAS_ACCESSIBLE_NAME) or cell.select_one(_HAS_ACCESSIBLE_NAME) is not None


def _is_exposed(element: Element, within: Element | None) -> bool:
    """True if neither the element nor any ancestor below `within` is hidden or `aria-hidden`."""
    node: object = element
    while isinstance(node, Element) and node != within:
        if is_hidden(node) or node.attr("aria-hidden") == "true":
            return False
        node = node.parent
    return True


def _has_bad_reference(table: TableNode, references: dict[Element, list[str]]) -> bool:
    """True if a `headers` attribute names anything but another cell of the same table."""
    ids = {cell.attr("id") for cell in table.cells}
    return any(
        name not in ids or name == cell.attr("id")
        for cell, names in references.items()
        for name in names
    )


def _has_header_without_cells(
    table: TableNode,
    checked: set[Element],
    headers: set[Element],
    references: dict[Element, list[str]],
) -> bool:
    """True if any of the `checked` header cells has no cell assigned to it.

    A cell is assigned to the headers that its `headers` attribute names, or else to those above it
    and to its left.
    """
    placed = list(place_cells(table, table.row_groups))
    implicit = [each for each in placed if each[0] not in references]
    lowest, rightmost = _last_cell_positions(implicit, placed)
    rows_with_data = {
        row for cell, _, y, _, rows in placed if cell not in headers for row in range(y, y + rows)
    }
    referenced_ids = {
        name for cell, names in references.items() for name in names if name != cell.attr("id")
    }
    for cell, x, y, columns, rows in placed:
        if cell not in checked or cell.attr("id") in referenced_ids:
            continue
        scope = (cell.attr("scope") or cell.attr("role") or "").lower()
        stands_beside_data = not scope.startswith("col") and y in rows_with_data
        is_row_header = scope.startswith("row") or stands_beside_data
        has_cells_below = scope not in ("row", "rowheader") and max(lowest[x : x + columns]) > y
        if not (has_cells_below or (is_row_header and max(rightmost[y : y + rows]) > x)):
            return True
    return False


def _last_cell_positions(
    cells: list[PlacedCell], all_cells: list[PlacedCell]
) -> tuple[list[int], list[int]]:
    """Returns where the last of `cells` starts: its row in each column, its column in each row."""
    width = max(x + columns for _, x, _, columns, _ in all_cells)
    if width > MAX_COLUMNS:
        raise TableTooLarge(f"it has {width:,} columns, and its headers are not checked")
    lowest = [-1] * width
    rightmost = [-1] * max(y + rows for _, _, y, _, rows in all_cells)
    for _, x, y, columns, rows in cells:
        lowest[x : x + columns] = [y] * columns
        for row in range(y, y + rows):
            rightmost[row] = max(rightmost[row], x)
    return lowest, rightmost
