"""Picks the few tables that the report shows from each corner of the two rules' agreement."""

import json
import zlib
from collections import defaultdict
from itertools import islice

from webstudy.reporting.text import printable
from webstudy.tables.structure import TableNode
from webstudy.tables.text import visible_text

EXAMPLES_PER_CORNER = 3
_ROWS, _COLUMNS, _CHARACTERS = 5, 5, 50

Corner = tuple[bool, bool]
"""Whether it is data by the classifier, and by the 2005 rule."""


def site_rank(site: str) -> tuple[int, str]:
    """A shuffle that is the same on every run. The report takes the sites that come first."""
    return zlib.crc32(site.encode()), site


class Previews:
    """Makes a preview only of tables that can still get into the report."""

    def __init__(self) -> None:
        self._best: defaultdict[Corner, list[tuple[int, str]]] = defaultdict(list)

    def of(self, table: TableNode, rank: tuple[int, str], corner: Corner) -> str | None:
        best = self._best[corner]
        if (len(best) == EXAMPLES_PER_CORNER and rank > best[-1]) or rank in best:
            return None
        rows = (
            [_short(visible_text(cell, nested_tables=False)) for cell in row[:_COLUMNS]]
            for row in table.rows[: 4 * _ROWS]
        )
        if not (written := list(islice(filter(any, rows), _ROWS))):
            return None
        best[:] = sorted([*best, rank])[:EXAMPLES_PER_CORNER]
        return json.dumps(written)


def _short(text: str) -> str:
    return printable(text if len(text) <= _CHARACTERS else text[: _CHARACTERS - 1] + "…")
