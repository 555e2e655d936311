"""Picks the few tables that the report shows as examples.

The classifier and the 2005 rule each call a table data or layout. That makes four combinations,
called corners, and the report has examples of each.
"""

import json
import zlib
from collections import defaultdict
from itertools import islice

from webstudy.runs.formatting import printable
from webstudy.tables.structure import TableNode
from webstudy.tables.text import start_of_text

EXAMPLES_PER_CORNER = 3
_ROWS = 5
_COLUMNS = 5
_CHARACTERS = 50

Corner = tuple[bool, bool]
"""Whether a table holds data according to the classifier, and according to the 2005 rule."""


def site_rank(site: str) -> tuple[int, str]:
    """Orders sites at random, but alike on every run. The first ones supply the examples."""
    return zlib.crc32(site.encode()), site


class Previews:
    """Makes a preview only of tables that can still get into the report."""

    def __init__(self) -> None:
        self._best: defaultdict[Corner, list[tuple[int, str]]] = defaultdict(list)

    def of(self, table: TableNode, rank: tuple[int, str], corner: Corner) -> str | None:
        """Gives a few of the table's cells as JSON, or None if it cannot become an example.

        Each site gives at most one table to each corner.
        """
        best = self._best[corner]
        if (len(best) == EXAMPLES_PER_CORNER and rank > best[-1]) or rank in best:
            return None
        rows = (
            [_short(start_of_text(cell, _CHARACTERS + 1)) for cell in row[:_COLUMNS]]
            for row in table.rows[: 4 * _ROWS]
        )
        written = list(islice(filter(any, rows), _ROWS))
        if not written:
            return None
        best[:] = sorted([*best, rank])[:EXAMPLES_PER_CORNER]
        return json.dumps(written)


def _short(text: str) -> str:
    return printable(text if len(text) <= _CHARACTERS else text[: _CHARACTERS - 1] + "…")
