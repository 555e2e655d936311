"""Gives equal tables an equal name, however they are marked up and wherever they stand."""

from hashlib import blake2b

from turbohtml import Element

from webstudy.tables.grid import cell_reading, is_gone, shown_cells
from webstudy.tables.structure import TableNode
from webstudy.tables.text import INVISIBLE, changing_the_text


def digest_of(table: TableNode) -> str:
    """Hashes the text and the spans of each visible cell, row by row, without any white space.

    A census does this for every data table. So a cell is read in full only if it has markup that
    could change its text. Stored digests are compared with new ones, so the result must not change.
    """
    rows = table.rows
    special = _special_cells(table)
    if special:
        rows = [shown_cells(row) for row in rows if not is_gone(row)]
        texts = [[cell_reading(x).text if x in special else x.text for x in row] for row in rows]
    else:
        texts = [[cell.text for cell in row] for row in rows]
    text = "".join("\1".join(map("\0".join, texts)).split())
    if table.colspans or table.rowspans:
        cells = (cell for row in rows for cell in row)
        spans = [(table.colspans.get(cell, 1), table.rowspans.get(cell, 1)) for cell in cells]
        text += "".join(f"\2{at}{span}" for at, span in enumerate(spans) if span != (1, 1))
    written = text if text.isascii() else INVISIBLE.sub("", text)
    return blake2b(written.encode(errors="replace"), digest_size=8).hexdigest()


def _special_cells(table: TableNode) -> set[Element | None]:
    found = changing_the_text(table.element)
    if found and (table.inner or any(element.closest("td, th") is None for element in found)):
        return {None, *table.cells}
    cells = {element.closest("td, th") for element in found}
    # What is on a row or a row group may bear on all its cells.
    return cells if cells.issubset(table.cells) else {None, *table.cells}
