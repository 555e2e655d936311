"""The records that a census exports: rows of its CSV files, each given once, when it is final."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from webstudy.items import CountedPage, CountedTable, SiteRow
from webstudy.runs.columns import types_of
from webstudy.runs.run import Record
from webstudy.studies.census.names import group_of
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.figures import (
    MEASURE_COLUMNS,
    GroupRow,
    MeasureRow,
    Totals,
    summary_columns,
)
from webstudy.studies.census.schema import COLUMNS
from webstudy.studies.census.store import CensusStore

STARTED_AT = "run_started_at"

_FIRST_PAGE_COLUMNS = ("site", "group", "url", "tables", "data_tables", "data_tables_2005")
_RESERVED = ("group", STARTED_AT)
_MAX_REMEMBERED_SITES = 20_000
# A name that lands on another site may yet be outranked, and a bare home page may yet turn out to
# be shared. Once a name is stored, this stays true of it, or stays false.
_IS_FINAL = """(
    outcome != 'pending' AND coalesce(landing_site, names.name) = names.name AND home_hash IS NULL
)"""

Selection = tuple[str, Sequence[object]]
"""An SQL condition on names and their pages, with its parameters."""


def column_types(store: CensusStore, kind: str, reserved: tuple[str, ...] = ()) -> dict[str, type]:
    """Gives the typed columns of `summary`, `sites`, `pages`, `tables` or `measures`, in order."""
    if kind == "summary":
        return {name: types_of(GroupRow)[name] for name in summary_columns(store)}
    if kind == "sites":
        return types_of(SiteRow)
    if kind == "measures":
        return dict(zip(MEASURE_COLUMNS, types_of(MeasureRow).values(), strict=True))
    fields = types_of(CountedPage if kind == "pages" else CountedTable)
    types = {x.heading: str if x.is_label else fields[x.name] for x in COLUMNS[kind]}
    types |= {"page_id": str, "site": str, "url": str, "table_index": int, "captured_at": datetime}
    if kind == "tables":
        return {name: types[name] for name in queries.TABLE_COLUMNS}
    types |= {"tables": int, "data_tables": int, "data_tables_2005": int}
    own = {name: types[name] for name in queries.PAGE_COLUMNS}
    # A measure's function may give fractions.
    return {name: own.get(name, float) for name in queries.page_columns(store, reserved)}


class FinalNames:
    """Selects the names of a survey that nothing can change any more."""

    def __init__(self) -> None:
        self.stored: list[str] = []
        """The names that were stored since the last selection."""
        self._has_begun = False

    def new(self) -> Selection | None:
        """Selects what has become final since the last call."""
        if not self._has_begun:
            self._has_begun = True
            return _IS_FINAL, ()
        if not self.stored:
            return None
        names = json.dumps(self.stored)
        self.stored.clear()
        return f"names.name IN (SELECT value FROM json_each(?)) AND {_IS_FINAL}", [names]

    def rest(self) -> Selection:
        """Selects what `new` never does."""
        return f"NOT {_IS_FINAL}", ()


class FinalPages:
    """Selects the pages of archives whose `page_id` nothing can change any more.

    That id numbers a site's pages in the order of the sources. So no page is final behind a
    revisit, which becomes a page at the end, or behind a source that was skipped. Nor is it in a
    recording, whose names may be duplicates or placeholders.
    """

    def __init__(self, store: CensusStore, *, holds_all: bool) -> None:
        self._db = store.db
        self._holds_all = holds_all
        self._last_page = 0

    def new(self) -> Selection | None:
        """Selects what has become final since the last call."""
        (last,) = self._db.execute("SELECT coalesce(max(id), 0) FROM pages").fetchone()
        if self._holds_all or last == self._last_page:
            return None
        self._holds_all = self._may_change()
        if self._holds_all:
            return None
        between = [self._last_page + 1, last]
        self._last_page = last
        return "pages.id BETWEEN ? AND ?", between

    def rest(self) -> Selection:
        """Selects what `new` has not."""
        return "pages.id > ?", [self._last_page]

    def _may_change(self) -> bool:
        query = """
            SELECT EXISTS (SELECT 1 FROM revisits)
            OR EXISTS (SELECT 1 FROM names WHERE landing_site IS NOT NULL)
            OR EXISTS (
                SELECT 1 FROM sources WHERE NOT finished
                AND id >= coalesce((SELECT source FROM pages WHERE id = :given), 0)
                AND id < (SELECT max(source) FROM pages WHERE id > :given)
            )
        """
        return bool(self._db.execute(query, {"given": self._last_page}).fetchone()[0])


class CensusRecords:
    """Reads the records of one `kind` from the store: `summary`, `sites`, `pages` or `tables`."""

    def __init__(self, store: CensusStore, kind: str, *, reads_sources: bool) -> None:
        self._store = store
        self._kind = kind
        self._started = {STARTED_AT: store.fact("runs")[0]["started"]}
        self._final: FinalNames | FinalPages = FinalNames()
        if reads_sources:
            # Any later record may be a page of any site, and the one that max_pages chooses.
            self._final = FinalPages(store, holds_all=kind == "sites" or bool(store.pick()))
        self._page_numbers: dict[str, int] = {}

    def types(self) -> dict[str, type]:
        """Gives the columns of the records in order, with their types."""
        types = column_types(self._store, self._kind, _RESERVED)
        if self._kind == "pages":
            types = {name: types.get(name, str) for name in (*_FIRST_PAGE_COLUMNS, *types)}
        return types | {STARTED_AT: datetime}

    def note_stored(self, name: str) -> None:
        """Notes that a name's survey has been stored."""
        if isinstance(self._final, FinalNames):
            self._final.stored.append(name)

    def new(self) -> Iterator[Record]:
        """Yields the records that have become final, beginning with those of earlier runs."""
        selection = self._final.new()
        if selection:
            yield from self._selected(selection)

    def last(self, totals: Totals) -> Iterator[Record]:
        """Yields all the other records, once the census is summed up."""
        if self._kind == "summary":
            yield from (row | self._started for row in totals.records(totals.letters))
        elif self._kind == "sites" and isinstance(self._final, FinalPages):
            yield from self._sites(("TRUE", ()))
        else:
            yield from self.new()
            yield from self._selected(self._final.rest())

    def _selected(self, selection: Selection) -> Iterator[Record]:
        readers = {"sites": self._sites, "pages": self._pages, "tables": self._tables}
        if self._kind in readers:
            yield from readers[self._kind](selection)

    def _sites(self, selection: Selection) -> Iterator[Record]:
        for site in queries.site_rows(self._store, *selection):
            yield {name: getattr(site, name) for name in queries.SITE_COLUMNS} | self._started

    def _pages(self, selection: Selection) -> Iterator[Record]:
        columns = queries.page_columns(self._store, _RESERVED)
        blank = dict.fromkeys([*_FIRST_PAGE_COLUMNS, *columns]) | self._started
        for _, cells in self._numbered_pages(selection):
            record = blank.copy()
            record.update(zip(columns, cells, strict=True), group=group_of(cells[1]))
            yield record

    def _tables(self, selection: Selection) -> Iterator[Record]:
        for page, (page_id, site, url, *_) in self._numbered_pages(selection):
            for cells in queries.table_values(self._store, page, page_id, site, url):
                yield dict(zip(queries.TABLE_COLUMNS, cells, strict=True)) | self._started

    def _numbered_pages(self, selection: Selection) -> Iterator[tuple[int, list[Any]]]:
        """Yields the id of each page in the store, and its row of pages.csv."""
        numbers = self._page_numbers
        for page, source, position, site, *cells in queries.page_values(self._store, *selection):
            if len(numbers) > _MAX_REMEMBERED_SITES:
                numbers.clear()
            before = numbers.get(site) or queries.pages_before(self._store, site, source, position)
            numbers[site] = before + 1
            yield page, [f"{site}#{before + 1}", site, *cells]
