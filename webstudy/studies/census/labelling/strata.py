"""Divides the tables by what the classifier said of them, and draws a sample from each part."""

import heapq
import random
from collections.abc import Iterator, Mapping
from enum import IntEnum
from itertools import islice
from math import sqrt
from typing import NamedTuple

from webstudy.studies.census.results import queries
from webstudy.studies.census.store import CensusStore

SEED = 2005

_SURE = 0.9
_FIRST_OF_EACH = 2


class Stratum(IntEnum):
    """Stored labels are weighted by these, whichever release has drawn them, so they must stay."""

    SURELY_LAYOUT = 0
    PROBABLY_LAYOUT = 1
    PROBABLY_DATA = 2
    SURELY_DATA = 3

    @property
    def is_data(self) -> bool:
        return self >= Stratum.PROBABLY_DATA


# These guesses only share the sample out. If they are wrong, the interval is merely wider.
_GUESSED_ERRORS = (0.03, 0.3, 0.3, 0.08)


class Verdict(NamedTuple):
    """One table of a census, and the stratum in which the classifier has put it."""

    page_id: str
    table_index: int
    url: str
    site: str
    page: int
    """The page's id in the store."""
    stratum: Stratum

    @property
    def key(self) -> tuple[str, int]:
        return self.page_id, self.table_index


def verdicts(store: CensusStore) -> Iterator[Verdict]:
    """Yields every table that counts, in an order that depends on no worker, shard or resume."""
    queries.number_the_pages(store)
    rows = store.db.execute(f"""
        SELECT page_id, table_index, url, names.name, pages.id,
            iif(is_data, 2 + (probability >= {_SURE}), probability > {1 - _SURE:.2f})
        FROM {queries.NUMBERED_TABLES} ORDER BY {queries.TABLE_ORDER}
    """)
    strata = list(Stratum)
    return (Verdict._make((*row[:-1], strata[row[-1]])) for row in rows)


def draw(sizes: Mapping[Stratum, int], wanted: int) -> set[tuple[Stratum, int]]:
    """Picks tables, each as its stratum and its place there. A draw holds every smaller one."""
    queues = (_turns(stratum, size) for stratum, size in sizes.items())
    return {(stratum, place) for _, stratum, place in islice(heapq.merge(*queues), wanted)}


def _turns(stratum: Stratum, size: int) -> Iterator[tuple[float, Stratum, int]]:
    """Yields a stratum's places in random order, each after the time at which its turn comes.

    The turns come as often as Neyman's allocation asks for, but every stratum gets a few at once.
    """
    errors = _GUESSED_ERRORS[stratum]
    rate = size * sqrt(errors * (1 - errors))
    dice = random.Random(SEED + stratum)
    taken = set[int]()
    for turn in range(size):
        place = int(size * dice.random())  # the one method whose stream Python never changes
        while place in taken:
            place = int(size * dice.random())
        taken.add(place)
        yield (turn - _FIRST_OF_EACH if turn < _FIRST_OF_EACH else turn / rate), stratum, place
