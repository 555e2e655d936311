"""Recognises tables whose markup shows that they hold records: by headers, terms or icons."""

import re

from turbohtml import Element

from webstudy.tables.classifier.layout_patterns import (
    is_menu_word,
    is_note_word,
    is_pager_link,
    link_density,
    short_text,
)
from webstudy.tables.structure import Row, TableNode

COLUMN_HEADERS = "column headers"
ROW_HEADERS = "row headers"
TERMS = "terms"
KINDS = (COLUMN_HEADERS, ROW_HEADERS, TERMS)
"""The kinds to which a model file may give a fixed probability, by these names."""

MAX_TITLE_ROWS = 2
MAX_TERM = 120
MAX_COLUMN_CELLS = 16

_CODE = "code, tt, kbd, samp, var"
_CONTROLS = "input:not([type=hidden]), select, textarea"
_NAVIGATION = "nav, footer, [role=navigation]"
_PAGE_PARTS = "h1, h2, h3, form, iframe"
_NAMED_PICTURE = "img[alt]:not([alt='']), [aria-label], [title], svg title"
_MARGIN = re.compile(r"\s*+(?:\[[a-z, ]{2,10}\]\s*)?")
_WORD = re.compile(r"\w")
# An option, or a name as programs spell it and prose does not.
_IDENTIFIER = re.compile(
    r"--?[a-zA-Z].{0,40}|(?:[a-z_]|[A-Z][A-Za-z]*(?:_|[a-z][A-Z]))\w+", re.ASCII
)


def has_column_headers(table: TableNode, rows: list[Row]) -> bool:
    """True if header cells name two or more columns, and records stand below them."""
    top = _header_row_index(table, rows)
    if top is None:
        return False
    header = rows[top]
    body = [row for row in rows[top + 1 :] if len(row) > 1 and row[-1].tag == "td"]
    records = [row for row in body if any(map(_has_value, row))]
    if not records or any(map(is_pager_link, header)):
        return False
    if table.element.closest(_NAVIGATION) and any(map(_is_panel, records[0])):
        return False
    if len(records) == 1 and not table.head_rows:
        # Titles above the panels of a page look like a header above one record.
        return not table.inner and not any(_is_panel(cell) for cell in records[0])
    cells = [cell for row in records for cell in row]
    if any(cell.text.strip() and link_density(cell) < 0.9 for cell in cells):
        return True
    # Nothing but links and pictures is left, and menus have titles too.
    if all(map(link_density, header)):  # they may be links that sort the columns
        return bool(table.head_rows) and all(short_text(cell).count(" ") < 2 for cell in header)
    return not _is_menu(table, header, cells)


def is_single_data_column(table: TableNode) -> bool:
    """True if a table of one column has a header and records, unlike a box or a sidebar."""
    if not table.cells or not (table.head_rows or table.cells[0].tag == "th"):
        return False
    header, *cells = table.cells[:MAX_COLUMN_CELLS]
    if cells and cells[0].tag == "th":  # the first was a title
        header, *cells = cells
    entries = [cell for cell in cells if cell.tag == "td" and _has_value(cell)]
    declared = bool(table.head_rows) or header.attr("scope") == "col"
    if (
        len(entries) < (1 if declared else 2)
        or not short_text(header)
        or is_note_word(short_text(header))
    ):
        return False
    if link_density(header) > 0.9 or _is_menu(table, [header], entries):
        return False
    if any(cell.select_one(f"{_CONTROLS}, {_PAGE_PARTS}") for cell in entries):
        return False
    if declared:
        return True
    if any(cell.tag == "th" for cell in cells) or any(map(_is_panel, entries)):
        return False
    if table.depth or any(table.element.attr(name) for name in ("align", "bgcolor", "width")):
        # It is placed as a sidebar is, so only short and plain entries count as records.
        plain = [cell for cell in entries if not cell.select_one("a[href]")]
        return 4 * sum(len(short_text(cell)) <= MAX_TERM for cell in plain) >= 3 * len(cells)
    return True


def is_picture_matrix(rows: list[Row]) -> bool:
    """True if a few pictures with alt text recur beside named rows, under named columns."""
    if len(rows) < 2:
        return False
    header, *body = rows
    if header[0].tag == "th" and header[-1].tag == "td":
        return _has_icons_beside_row_headers(rows)
    if len(body) < 2 or len(header) < 2 or len(body[-1]) != len(header):
        return False
    if body[-1][-1].text.strip() or not all(cell.text.strip() for cell in header[1:]):
        return False
    if not all(len(row) == len(header) and row[0].text.strip() for row in body):
        return False
    return _are_repeated_icons([cell for row in body for cell in row[1:]])


def _has_icons_beside_row_headers(rows: list[Row]) -> bool:
    if not all(row[0].tag == "th" and row[0].text.strip() for row in rows):
        return False
    return _are_repeated_icons([cell for row in rows for cell in row[1:]])


def _are_repeated_icons(cells: list[Element]) -> bool:
    """True if most cells are just a picture, and alt texts recur, as for ticks and crosses."""
    pictures = [cell.select_one("img[alt]") for cell in cells if not cell.text.strip()]
    names = [name for picture in pictures if picture and (name := picture.attr("alt"))]
    return 2 * len(names) > len(cells) and len(set(names)) < len(names)


def has_row_headers(table: TableNode, rows: list[Row]) -> bool:
    """True if each row is a header cell and its values, as in a list of properties."""
    if not table.marked_cells or table.inner:
        return False
    # A long name may have a row to itself, and then the row of its value opens with a gap.
    pairs = [row for row in rows if len(row) > 1 and (row[0].tag == "th" or _has_value(row[0]))]
    if len(pairs) < 2 or any(row[0].tag != "th" or row[1].tag != "td" for row in pairs):
        return False
    if not all(_WORD.search(row[0].text) for row in pairs) or table.element.select_one(_CONTROLS):
        return False
    return any(row[1].text.strip() and link_density(row[1]) < 0.9 for row in pairs)


def is_definition_list(table: TableNode, rows: list[Row]) -> bool:
    """True if each row opens with a term from code, and goes on to say something of it."""
    pairs = [row for row in rows if len(row) > 1]
    if len(pairs) < 2 or not _is_term(_without_margin(pairs[-1])[0]):
        return False
    entries = [row for row in map(_without_margin, pairs) if _is_term(row[0])]
    if len(entries) < max(2, len(pairs) - 1) or table.element.select_one(_CONTROLS):
        return False
    return 2 * sum(_is_explained(row) for row in entries) > len(entries)


def _without_margin(row: Row) -> Row:
    """Leaves out a first cell that only indents the row, or holds a remark such as "[in]"."""
    return row[1:] if len(row) > 2 and _MARGIN.fullmatch(row[0].text) else row


def _is_term(cell: Element) -> bool:
    text = cell.text.strip()
    if len(text) > MAX_TERM:
        return False
    return bool(_IDENTIFIER.fullmatch(text) or (text and cell.select_one(_CODE)))


def _is_explained(row: Row) -> bool:
    # One word will do only beside code, since any list of names may be set in columns.
    is_pair = len(row) == 2 and bool(row[0].select_one(_CODE))
    for cell in row[1:]:
        text = short_text(cell)
        if not text or link_density(cell) >= 0.9:
            continue
        code = cell.select_one(_CODE)
        is_only_code = code and short_text(code) == text
        if not is_only_code and (is_pair or " " in text):
            return True
    return False


def _header_row_index(table: TableNode, rows: list[Row]) -> int | None:
    """Returns the index of the row of column headers, below any titles, or None."""
    if not (table.marked_cells or table.head_rows):
        return None
    for position, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if len(row) < 2:
            continue
        if position >= table.head_rows and not any(map(_is_header, row)):
            return None
        named = [cell for cell in row if _has_value(cell)]
        if position >= table.head_rows and not all(map(_is_header, named)):
            return None
        if len(named) > 1 or (named == row[1:] and named[0].text.strip() and len(rows) > 2):
            return position
    return None


def _is_header(cell: Element) -> bool:
    return cell.tag == "th" or cell.attr("scope") == "col" or cell.attr("role") == "columnheader"


def _has_value(cell: Element) -> bool:
    return bool(cell.text.strip() or cell.select_one(_NAMED_PICTURE))


def _is_panel(cell: Element) -> bool:
    """True if a cell is a region of a page: it has a form, a heading or a list of links."""
    if cell.select_one(f"{_CONTROLS}, {_PAGE_PARTS}"):
        return True
    is_list = len(cell.select("a[href]")) > 2 and link_density(cell) > 0.7
    return is_list and not cell.select_one(_CODE)


def _is_menu(table: TableNode, header: Row, cells: list[Element]) -> bool:
    if table.element.closest(_NAVIGATION):
        return True
    if all(is_menu_word(short_text(cell)) for cell in header):
        return True
    links = [cell for cell in cells if link_density(cell) and not cell.select_one(_CODE)]
    return 4 * sum(is_menu_word(short_text(cell)) for cell in links) >= len(cells)
