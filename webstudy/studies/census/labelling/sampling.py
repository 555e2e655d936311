"""Draws the stratified sample of tables that the user labels: `scrapy report --sample`."""

import heapq
import random
from collections import Counter
from collections.abc import Iterator, Mapping
from enum import IntEnum
from hashlib import sha256
from itertools import islice
from math import sqrt
from typing import NamedTuple

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.studies.census.labelling.copies import ascii_part, copy_pages, copy_path
from webstudy.studies.census.labelling.sample_file import (
    SAMPLE,
    SampleRow,
    read_sample,
    write_sample,
)
from webstudy.studies.census.results import queries
from webstudy.studies.census.store import CensusStore

SEED = 2005

_CONFIDENT = 0.9
_MIN_PER_STRATUM = 2

MAX_SAMPLE = 100_000


class Stratum(IntEnum):
    """The tables of one verdict and one level of confidence, which are sampled together.

    Stored labels are weighted by these strata, whichever release drew them, so they must not
    change.
    """

    SURELY_LAYOUT = 0
    PROBABLY_LAYOUT = 1
    PROBABLY_DATA = 2
    SURELY_DATA = 3

    @property
    def is_data(self) -> bool:
        return self >= Stratum.PROBABLY_DATA


# The classifier's error rate in each stratum, for Neyman allocation. These are guesses: wrong ones
# widen the interval, and do not bias the estimate.
_ASSUMED_ERROR_RATES = (0.03, 0.3, 0.3, 0.08)


class StratifiedTable(NamedTuple):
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


def stratified_tables(store: CensusStore) -> Iterator[StratifiedTable]:
    """Yields every table that counts, in an order that depends on no worker, shard or resume."""
    queries.assign_page_ids(store)
    rows = store.db.execute(f"""
        SELECT page_id, table_index, url, names.name, pages.id,
            iif(is_data, 2 + (probability >= {_CONFIDENT}), probability > {1 - _CONFIDENT:.2f})
        FROM {queries.NUMBERED_TABLES} ORDER BY {queries.TABLE_ORDER}
    """)
    strata = list(Stratum)
    return (StratifiedTable._make((*row[:-1], strata[row[-1]])) for row in rows)


def stratified_sample(sizes: Mapping[Stratum, int], sample_size: int) -> set[tuple[Stratum, int]]:
    """Draws tables without replacement, each as its stratum and its index in that stratum.

    The sample is shared among the strata by Neyman allocation: in proportion to each one's size
    times its standard deviation. Samples are nested, so that a user can enlarge one without losing
    a label. To that end every table gets a priority, and the lowest are taken.
    """
    queues = [_by_priority(stratum, size) for stratum, size in sizes.items()]
    chosen = islice(heapq.merge(*queues), sample_size)
    return {(stratum, index) for _, stratum, index in chosen}


def _by_priority(stratum: Stratum, size: int) -> Iterator[tuple[float, Stratum, int]]:
    """Yields a stratum's indexes in seeded random order, each after its priority and the stratum.

    The first few have negative priorities, so that even a small sample reaches every stratum.
    """
    error_rate = _ASSUMED_ERROR_RATES[stratum]
    neyman_weight = size * sqrt(error_rate * (1 - error_rate))
    generator = random.Random(SEED + stratum)
    taken = set[int]()
    for rank in range(size):
        # random() is the one method whose sequence Python promises never to change.
        index = int(size * generator.random())
        while index in taken:
            index = int(size * generator.random())
        taken.add(index)
        priority = rank - _MIN_PER_STRATUM if rank < _MIN_PER_STRATUM else rank / neyman_weight
        yield priority, stratum, index


class SampleCounts(NamedTuple):
    """How many tables a sample has, and how many of them have a label, or no copy of their page."""

    tables: int
    labelled: int
    without_copy: int


def sampled_tables(store: CensusStore, size: int) -> list[StratifiedTable]:
    """Returns the sample of that size in the order of the census. It is the same on every call."""
    sizes = Counter(table.stratum for table in stratified_tables(store))
    chosen = stratified_sample(sizes, size)
    seen = Counter[Stratum]()
    found = []
    for table in stratified_tables(store):
        if (table.stratum, seen[table.stratum]) in chosen:
            found.append(table)
        seen[table.stratum] += 1
    return found


def draw_sample(store: CensusStore, size: int) -> SampleCounts:
    """Writes sample.csv, and copies its pages for the labelling page.

    The labels in an earlier sample.csv are kept. If one would be lost, it raises `BadInput`.
    """
    folder = store.folder
    path = folder / SAMPLE
    tables = sorted(sampled_tables(store, size), key=_shuffle_key)
    if not tables:
        raise BadInput(f"the census in {folder} has no table, so there is nothing to label")
    earlier = {row.key: row for row in read_sample(path)} if path.exists() else {}
    rows = []
    for table in tables:
        row = SampleRow(table.page_id, table.url, table.table_index)
        kept = earlier.get(row.key)
        is_kept = kept and ascii_part(kept.url) == ascii_part(row.url)
        rows.append(earlier.pop(row.key) if is_kept else row)
    lost = sum(bool(row.label) for row in earlier.values())
    if lost:
        raise BadInput(
            f"{path} has {counted(lost, 'label')} that this sample would lose: "
            "ask for a larger one, or move that file away"
        )
    copies = [copy_path(folder, table.page_id, table.url) for table in tables]
    copy_pages(store, {table.page: copy for table, copy in zip(tables, copies, strict=True)})
    write_sample(path, rows)
    labelled = sum(bool(row.label) for row in rows)
    return SampleCounts(len(rows), labelled, sum(not copy.exists() for copy in copies))


def _shuffle_key(table: StratifiedTable) -> bytes:
    """Orders rows by a hash, which hides the verdict and makes the first rows a fair sample."""
    return sha256(f"{table.page_id} {table.table_index}".encode(errors="replace")).digest()
