"""Reads census.sqlite. Here, and only here, names that land on one site become duplicates."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from webstudy.census.names import group_of
from webstudy.census.store import OUTRANKS, CensusStore
from webstudy.items import PageRow, Problem

TABLE_COLUMNS = (
    *("url", "table_index", "label", "probability", "label_2005"),
    *("rows", "columns", "depth"),
)

_IS_DUPLICATE = f"EXISTS ({OUTRANKS.format(name='names.name', site='names.landing_site')})"
# CROSS JOIN fixes the order of the loops, so that the rows come sorted from the indexes.
_COUNTED_PAGES = f"names CROSS JOIN pages ON pages.name = names.name AND NOT {_IS_DUPLICATE}"
_PAGE_ORDER = "names.name, pages.source, pages.position"
_FIRST_PAGE = "FROM pages WHERE pages.name = names.name ORDER BY source, position LIMIT 1"


class SiteRow(NamedTuple):
    site: str
    group: str
    outcome: str
    final_url: str
    title: str
    pages: int
    tables: int
    data_tables: int
    data_tables_2005: int
    pages_with_data_table: int
    detail: str


def site_rows(store: CensusStore) -> Iterator[SiteRow]:
    query = f"""
        SELECT names.name, iif({_IS_DUPLICATE}, 'duplicate', outcome),
            coalesce(nullif(final_url, ''), (SELECT url {_FIRST_PAGE}), ''),
            coalesce(nullif(names.title, ''), (SELECT title {_FIRST_PAGE}), ''),
            count(pages.id), total(tables), total(data_tables), total(data_tables_2005),
            total(data_tables > 0), detail
        FROM names LEFT JOIN pages ON pages.name = names.name
        GROUP BY names.name ORDER BY names.name
    """
    for name, outcome, url, title, *counts, detail in store.db.execute(query):
        counts = [int(count) if outcome == "ok" else 0 for count in counts]
        yield SiteRow._make((name, group_of(name), outcome, url, title, *counts, detail))


def page_rows(store: CensusStore) -> Iterator[PageRow]:
    query = f"""
        SELECT names.name, url, tables, data_tables, data_tables_2005
        FROM {_COUNTED_PAGES} ORDER BY {_PAGE_ORDER}
    """
    return (PageRow(name, group_of(name), *rest) for name, *rest in store.db.execute(query))


def table_rows(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    return store.db.execute(f"""
        SELECT url, table_index, iif(is_data, 'data', 'layout'), probability,
            iif(is_data_2005, 'data', 'layout'), rows, columns, depth
        FROM {_COUNTED_PAGES} CROSS JOIN tables ON tables.page = pages.id
        ORDER BY {_PAGE_ORDER}, table_index
    """)


def problems(store: CensusStore) -> Iterator[Problem]:
    query = f"""
        SELECT place, what FROM problems LEFT JOIN names USING (name)
        WHERE names.name IS NULL OR NOT {_IS_DUPLICATE}
        ORDER BY problems.name, source, problems.rowid
    """
    return map(Problem._make, store.db.execute(query))
