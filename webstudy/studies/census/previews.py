"""Picks the few tables that the report shows as examples.

The classifier and the 2005 rule each call a table data or layout. That makes four pairs of
verdicts, and the report has examples of each.
"""

import json
import zlib
from collections import defaultdict
from itertools import islice

from webstudy.runs.formatting import printable
from webstudy.tables.structure import TableNode
from webstudy.tables.text import start_of_text

EXAMPLES_PER_PAIR = 3
_ROWS = 5
_COLUMNS = 5
_CHARACTERS = 50

VerdictPair = tuple[bool, bool]
"""Whether a table holds data according to the classifier, and according to the 2005 rule."""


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
        rows = (
            [_shortened(start_of_text(cell, _CHARACTERS + 1)) for cell in row[:_COLUMNS]]
            for row in table.rows[: 4 * _ROWS]
        )
        rows_with_text = list(islice(filter(any, rows), _ROWS))
        if not rows_with_text:
            return None
        best[:] = sorted([*best, rank])[:EXAMPLES_PER_PAIR]
        return json.dumps(rows_with_text)


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _CHARACTERS else text[: _CHARACTERS - 1] + "…")
