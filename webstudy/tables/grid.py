"""A table as rows of text, and how many of those rows are its header."""

import re
from collections.abc import Callable
from itertools import takewhile

from turbohtml import Element

from webstudy.tables.structure import Row, TableNode, TableTooLarge, place_cells
from webstudy.tables.text import is_hidden, takes_no_room, visible_text

MAX_SLOTS = 5_000_000
MAX_HEADER_ROWS = 8

_HEAVY = re.compile(r"font(?:-weight)?\s*:[^;]*\b(?:bold|bolder|[6-9]00)\b(?!p[xt])", re.IGNORECASE)
_BOLD_TAGS = frozenset({"b", "strong", "h1", "h2", "h3", "h4", "h5", "h6"})

Slots = list[list[Element | None]]


def lay_out(table: TableNode) -> Slots:
    """Returns the cell that covers each slot, without rows and cells that take no room.

    It raises `TableTooLarge` if the spans would make the grid too large.
    """
    groups = [[_shown(row) for row in group if not _is_gone(row)] for group in table.row_groups]
    placed = list(place_cells(table, groups))
    height = sum(map(len, groups))
    width = max((x + columns for _, x, _, columns, _ in placed), default=0)
    covered = sum(columns * rows for *_, columns, rows in placed)
    if width * height > MAX_SLOTS or covered > 2 * MAX_SLOTS:
        raise TableTooLarge(
            f"its grid would have {height:,} rows of {width:,} columns; "
            f"the limit is {MAX_SLOTS:,} cells"
        )
    slots: Slots = [[None] * width for _ in range(height)]
    # Backwards, so that where two cells overlap the earlier one stays.
    for cell, x, y, columns, rows in reversed(placed):
        for row in slots[y : y + rows]:
            row[x : x + columns] = [cell] * columns
    return slots


def _shown(row: Row) -> Row:
    return [cell for cell in row if not takes_no_room(cell)]


def _is_gone(row: Row) -> bool:
    line = row[0].parent if row else None
    if not isinstance(line, Element):
        return False
    group = line.parent
    return is_hidden(line) or (isinstance(group, Element) and is_hidden(group))


def texts(slots: Slots) -> list[list[str]]:
    """Returns the visible text in each slot, which is empty where there is no cell."""
    known: dict[Element | None, str] = {None: ""}
    for row in slots:
        known.update((cell, visible_text(cell)) for cell in set(row) if cell and cell not in known)
    return [[known[cell] for cell in row] for row in slots]


def header_rows(table: TableNode, slots: Slots, grid: list[list[str]]) -> int:
    """Counts the header's rows: those of `<thead>`, or else leading `<th>` or bold ones."""
    head = sum(not _is_gone(row) for row in table.rows[: table.head_rows])
    if head:
        return head
    rows = [
        list(dict.fromkeys(cell for cell, text in zip(cells, line, strict=True) if cell and text))
        for cells, line in zip(slots[: MAX_HEADER_ROWS + 1], grid, strict=False)
    ]
    for is_header in (_is_th, _is_bold):
        count = _leading(rows, slots, is_header)
        if count:
            return count
    return 0


def _leading(rows: list[Row], slots: Slots, is_header: Callable[[Element], bool]) -> int:
    """Counts the rows at the top that are titles, or headers by the test `is_header`."""

    def is_title(y: int) -> bool:
        return not rows[y] or (len(slots[y]) > 1 and len(set(slots[y])) == 1)

    def heads(y: int) -> bool:
        # The corner above a column of row names may be a plain cell.
        cells = rows[y][1:] if len(rows[y]) > 2 else rows[y]
        is_row_name = len(cells) == 1 < len(slots[y]) and cells[0] == slots[y][0] != slots[y][1]
        marked = sum(map(is_header, rows[y]))
        is_nearly = y == titles and is_header is _is_th and len(rows[y]) - 1 == marked > 1
        is_marked = all(map(is_header, cells)) or (
            is_nearly and not _has_row_names(rows[y + 1 :], marked)
        )
        return bool(cells) and is_marked and not is_row_name and not is_title(y)

    titles = len(list(takewhile(is_title, range(len(rows)))))
    end = titles
    while end < len(rows) and heads(end):
        end += 1
        # Bold is also used for totals, so a further row must divide a spanning cell above it.
        if is_header is _is_bold and len(set(slots[end - 1])) == len(slots[end - 1]):
            break
    if end == titles:
        return int(titles > 0 and len(slots) > 1 and bool(rows[0]) and _is_th(rows[0][0]))
    if is_header is _is_bold:
        below = [cell for row in rows[end:] for cell in row]
        return 0 if all(map(_is_bold, below)) else end
    return end if end < len(rows) or len(rows) == 1 else titles + 1


def _has_row_names(rows: list[Row], count: int) -> bool:
    return not rows or sum(map(_is_th, rows[0])) >= count


def _is_th(cell: Element) -> bool:
    is_marked = cell.tag == "th" or cell.attr("role") == "columnheader"
    return cell.attr("scope") == "col" or (is_marked and cell.attr("scope") != "row")


def _is_bold(cell: Element) -> bool:
    """Says whether the text begins in bold and a third or more is: `<b>Price</b> (in EUR)`."""
    row = cell.closest("tr")
    if cell.tag == "th" or _is_heavy(cell) or (row and _is_heavy(row)):
        return True
    bold = (inner for inner in cell.iter_elements() if inner.tag in _BOLD_TAGS or _is_heavy(inner))
    parts = ["".join(inner.text.split()) for inner in bold]
    text = "".join(cell.text.split())
    first = next(filter(None, parts), None)
    return first is not None and text.startswith(first) and 3 * sum(map(len, parts)) >= len(text)


def _is_heavy(element: Element) -> bool:
    return bool(_HEAVY.search(element.attr("style") or ""))
