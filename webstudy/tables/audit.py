"""Checks a table's header cells, as the W3C's ACT rules a25f45 and d0f69e describe."""

from collections import Counter
from enum import IntFlag

from turbohtml import Element

from webstudy.tables.classifier import DATA_ROLES, declared_role
from webstudy.tables.structure import Placed, TableNode, TableTooLarge, place_cells
from webstudy.tables.text import concealed_by, is_hidden

MAX_COLUMNS = 20_000

_RECORDS = 5
_OF_NOTE = frozenset({"headers", "role"})
_NAMED = (
    "[aria-label]:not([aria-label='']), [title]:not([title='']), img[alt]:not([alt='']), "
    "[aria-labelledby], input:not([type=hidden i]), select"
)


class Audit(IntFlag):
    """What the markup of a table shows. A census stores this as a number, so the values stay."""

    MAY_BE_DATA = 1
    """It has a `<thead>`, a `<caption>`, a `headers` attribute, or records. That is no fault."""
    BAD_HEADERS_ATTRIBUTE = 2
    HEADER_WITHOUT_CELLS = 4
    EMPTY_HEADER = 8


NOTHING = Audit(0)


def audit(table: TableNode) -> Audit:
    """Checks one table. It raises `TableTooLarge` for one with header cells and endless spans."""
    may_be_data = table.head_rows or table.caption or _has_records(table)
    found = Audit.MAY_BE_DATA if may_be_data else NOTHING
    if not table.marked:
        return found
    marked = [x for x in table.marked if x.tag == "th" or not _OF_NOTE.isdisjoint(x.attrs)]
    referring = {cell: (cell.attr("headers") or "").split() for cell in marked}
    referring = {cell: names for cell, names in referring.items() if names}
    headers = set(filter(_is_header, marked))
    if referring:
        found |= Audit.MAY_BE_DATA
    is_a_table = declared_role(table) in ("", *DATA_ROLES)
    if not ((referring or headers) and is_a_table):
        return found
    if concealed_by(table.element) or not _is_exposed(table.element, None):
        return found
    if referring and _refers_astray(table, referring):
        found |= Audit.BAD_HEADERS_ATTRIBUTE
    exposed = [cell for cell in headers if _is_exposed(cell, table.element)]
    named = {cell for cell in exposed if cell.text.strip() or _has_a_name(cell)}
    if len(named) < len(exposed):
        found |= Audit.EMPTY_HEADER
    if named and _one_heads_nothing(table, named, headers, referring):
        found |= Audit.HEADER_WITHOUT_CELLS
    return found


def _has_records(table: TableNode) -> bool:
    """The classifier calls a table layout unseen if it has another in it, or only fields."""
    rows = table.rows
    if len(rows) < _RECORDS or 4 * len(table.inner) > len(rows):
        return False
    fewest_cells = 2 if table.inner else 3
    widths = Counter(len(row) for row in rows if len(row) >= fewest_cells)
    return max(widths.values(), default=0) >= max(_RECORDS, len(rows) / 2)


def _is_header(cell: Element) -> bool:
    role = next(iter((cell.attr("role") or "").lower().split()), "")
    return role in ("columnheader", "rowheader") if role else cell.tag == "th"


def _has_a_name(cell: Element) -> bool:
    return cell.matches(_NAMED) or cell.select_one(_NAMED) is not None


def _is_exposed(element: Element, within: Element | None) -> bool:
    """Says whether neither an element nor an ancestor below `within` is hidden from anyone."""
    node: object = element
    while isinstance(node, Element) and node != within:
        if is_hidden(node) or node.attr("aria-hidden") == "true":
            return False
        node = node.parent
    return True


def _refers_astray(table: TableNode, referring: dict[Element, list[str]]) -> bool:
    ids = {cell.attr("id") for cell in table.cells}
    return any(
        name not in ids or name == cell.attr("id")
        for cell, names in referring.items()
        for name in names
    )


def _one_heads_nothing(
    table: TableNode,
    checked: set[Element],
    headers: set[Element],
    referring: dict[Element, list[str]],
) -> bool:
    """A cell has the headers that it names, or else those above it and to its left."""
    placed = list(place_cells(table, table.row_groups))
    lowest, rightmost = _reach([each for each in placed if each[0] not in referring], placed)
    with_data = {
        row for cell, _, y, _, rows in placed if cell not in headers for row in range(y, y + rows)
    }
    named = {name for cell, x in referring.items() for name in x if name != cell.attr("id")}
    for cell, x, y, columns, rows in placed:
        if cell not in checked or cell.attr("id") in named:
            continue
        scope = (cell.attr("scope") or cell.attr("role") or "").lower()
        is_of_a_row = scope.startswith("row") or (not scope.startswith("col") and y in with_data)
        has_cells_below = scope not in ("row", "rowheader") and max(lowest[x : x + columns]) > y
        if not has_cells_below and not (is_of_a_row and max(rightmost[y : y + rows]) > x):
            return True
    return False


def _reach(cells: list[Placed], everything: list[Placed]) -> tuple[list[int], list[int]]:
    """Gives the last row in which a cell begins, for each column, and the same for each row."""
    width = max(x + columns for _, x, _, columns, _ in everything)
    if width > MAX_COLUMNS:
        raise TableTooLarge(f"it has {width:,} columns, and its headers are not checked")
    lowest = [-1] * width
    rightmost = [-1] * max(y + rows for _, _, y, _, rows in everything)
    for _, x, y, columns, rows in cells:
        lowest[x : x + columns] = [y] * columns
        for row in range(y, y + rows):
            rightmost[row] = max(rightmost[row], x)
    return lowest, rightmost
