"""Draws the sample of a census that is to be labelled: `scrapy report --sample`."""

from collections import Counter
from hashlib import sha256
from typing import NamedTuple

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.studies.census.labelling.copies import copy_of, copy_pages, plain_url
from webstudy.studies.census.labelling.sheets import SAMPLE, SampleRow, read_sample, write_sample
from webstudy.studies.census.labelling.strata import Stratum, Verdict, draw, verdicts
from webstudy.studies.census.store import CensusStore

MAX_SAMPLE = 100_000


class Drawn(NamedTuple):
    """How many tables a sample has, and how many of them have a label, or no copy of their page."""

    tables: int
    labelled: int
    without_copy: int


def drawn_tables(store: CensusStore, size: int) -> list[Verdict]:
    """Gives the draw of that size, which is the same on every call, in the order of the census."""
    chosen = draw(Counter(verdict.stratum for verdict in verdicts(store)), size)
    places = Counter[Stratum]()
    found = []
    for verdict in verdicts(store):
        if (verdict.stratum, places[verdict.stratum]) in chosen:
            found.append(verdict)
        places[verdict.stratum] += 1
    return found


def write_draw(store: CensusStore, size: int) -> Drawn:
    """Writes sample.csv, and copies its pages. The labels in an earlier sample.csv are kept."""
    folder = store.folder
    path = store.folder / SAMPLE
    tables = sorted(drawn_tables(store, size), key=_shuffled)
    if not tables:
        raise BadInput(f"the census in {folder} has no table, so there is nothing to label")
    earlier = {row.key: row for row in read_sample(path)} if path.exists() else {}
    rows = []
    for table in tables:
        row = SampleRow(table.page_id, table.url, table.table_index)
        kept = earlier.get(row.key)
        is_kept = kept and plain_url(kept.url) == plain_url(row.url)
        rows.append(earlier.pop(row.key) if is_kept else row)
    lost = sum(bool(row.label) for row in earlier.values())
    if lost:
        raise BadInput(
            f"{path} has {counted(lost, 'label')} that this sample would lose: "
            "ask for a larger one, or move that file away"
        )
    copies = [copy_of(folder, table.page_id, table.url) for table in tables]
    copy_pages(store, {table.page: copy for table, copy in zip(tables, copies, strict=True)})
    write_sample(path, rows)
    labelled = sum(bool(row.label) for row in rows)
    return Drawn(len(rows), labelled, sum(not copy.exists() for copy in copies))


def _shuffled(table: Verdict) -> bytes:
    """The order must not betray the verdict, and the first rows must be a fair sample too."""
    return sha256(f"{table.page_id} {table.table_index}".encode(errors="replace")).digest()
