"""Picks the few tables that the report shows as examples.

The classifier and the 2005 rule each call a table data or layout. That makes four pairs of
verdicts, and the report has examples of each.
"""

import json
import zlib
from collections import defaultdict
from itertools import filterfalse, islice, product
from typing import NamedTuple

from turbohtml import Element

from webstudy.runs.formatting import printable
from webstudy.tables.structure import Row, TableNode, place_cells
from webstudy.tables.text import is_display_none, start_of_text

EXAMPLES_PER_PAIR = 3
_ROWS = 5
_ROWS_SEARCHED = 20
_COLUMNS = 5
_CHARACTERS = 50

VerdictPair = tuple[bool, bool]
"""Whether a table holds data according to the classifier, and according to the 2005 rule."""


class PreviewCell(NamedTuple):
    text: str
    colspan: int = 1
    rowspan: int = 1


class Preview(NamedTuple):
    """The top left corner of a table, as text."""

    rows: list[list[PreviewCell]]
    has_spans: bool = True
    """False if an earlier release has stored it, and so lost any spans."""


def site_rank(site: str) -> tuple[int, str]:
    """Orders sites pseudo-randomly, alike on every run. The first ones supply the examples."""
    return zlib.crc32(site.encode()), site


class PreviewSampler:
    """Makes a preview only of the tables that can still get into the report.

    For each pair of verdicts it keeps the lowest values of `site_rank` so far (bottom-k sampling),
    so the examples do not depend on the order of the pages.
    """

    def __init__(self) -> None:
        self._best_ranks: defaultdict[VerdictPair, list[tuple[int, str]]] = defaultdict(list)

    def make(self, table: TableNode, rank: tuple[int, str], verdicts: VerdictPair) -> str | None:
        """Returns a few of the table's cells as JSON, or None if it cannot become an example.

        Each site supplies at most one table for each pair of verdicts.
        """
        best = self._best_ranks[verdicts]
        if (len(best) == EXAMPLES_PER_PAIR and rank > best[-1]) or rank in best:
            return None
        rows = _corner_of(table)
        if not rows:
            return None
        best[:] = sorted([*best, rank])[:EXAMPLES_PER_PAIR]
        return json.dumps(rows)


def read_preview(stored: str) -> Preview:
    """Reads what `PreviewSampler.make` has made. Earlier releases stored only each cell's text."""
    rows = json.loads(stored)
    if isinstance(rows[0][0], str):
        return Preview([[PreviewCell(text) for text in row] for row in rows], has_spans=False)
    return Preview([[PreviewCell(*cell) for cell in row] for row in rows])


def _corner_of(table: TableNode) -> list[list[PreviewCell]]:
    """Returns the first rows with text and their first columns, with the spans cut to fit."""
    if table.colspans or table.rowspans:
        return _spanned_corner_of(table)
    rows = (
        [PreviewCell(_text_of(cell)) for cell in _first_cells(row)]
        for row in table.rows[:_ROWS_SEARCHED]
    )
    return list(islice((row for row in rows if any(cell.text for cell in row)), _ROWS))


def _spanned_corner_of(table: TableNode) -> list[list[PreviewCell]]:
    groups = []
    room = _ROWS_SEARCHED
    for group in table.row_groups[:_ROWS_SEARCHED]:
        groups.append([_first_cells(row) for row in group[:room]])
        room -= len(groups[-1])
    placed = list(place_cells(table, groups))
    # Only a column in which a cell begins is kept, or colspan=100 would use them all up.
    columns = sorted({x for _, x, *_ in placed})[:_COLUMNS]
    texts: dict[Element, str] = {}
    rows: list[int] = []
    for cell, x, y, *_ in placed:
        if len(rows) == _ROWS and y > rows[-1]:
            break
        if x in columns:
            texts[cell] = _text_of(cell)
            if texts[cell] and y not in rows:
                rows.append(y)
    begins: dict[tuple[int, int], PreviewCell] = {}
    covered = set[tuple[int, int]]()
    for cell, x, y, width, height in placed:
        own_rows = [row for row in rows if y <= row < y + height]
        own_columns = [column for column in columns if x <= column < x + width]
        if own_rows and own_columns:
            begins[own_rows[0], x] = PreviewCell(texts[cell], len(own_columns), len(own_rows))
            covered.update(product(own_rows, own_columns))
    # A gap gets an empty cell, which keeps the cells after it in their columns.
    begins |= dict.fromkeys(set(product(rows, columns)) - covered, PreviewCell(""))
    return [[begins[y, x] for x in columns if (y, x) in begins] for y in rows]


def _first_cells(row: Row) -> Row:
    return list(islice(filterfalse(is_display_none, row), _COLUMNS))


def _text_of(cell: Element) -> str:
    return _shortened(start_of_text(cell, _CHARACTERS + 1))


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _CHARACTERS else text[: _CHARACTERS - 1] + "…")
