"""Reads census.sqlite. Here, and only here, names that land on one site become duplicates."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from webstudy.census.names import group_of
from webstudy.census.store import OUTRANKS, CensusStore
from webstudy.items import PageRow, Problem

TABLE_COLUMNS = (
    *("url", "table_index", "label", "probability", "label_2005"),
    *("rows", "columns", "depth", "line"),
    *("has_pictures", "has_forms", "has_numbers", "has_prices", "has_header_cells"),
    *("announced_as_data", "matches"),
)
ACCESSIBILITY_COLUMNS = ("site", "url", "line", "table_index", "problem")
PROBLEMS = ("no_header_cells", "layout_announced_as_data")

_IS_DUPLICATE = f"EXISTS ({OUTRANKS.format(name='names.name', site='names.landing_site')})"
# CROSS JOIN fixes the order of the loops, so that the rows come sorted from the indexes.
_COUNTED_PAGES = f"names CROSS JOIN pages ON pages.name = names.name AND NOT {_IS_DUPLICATE}"
_PAGE_ORDER = "names.name, pages.source, pages.position"
_COUNTED_TABLES = f"{_COUNTED_PAGES} CROSS JOIN tables ON tables.page = pages.id"
_TABLE_ORDER = f"{_PAGE_ORDER}, table_index"
_LABEL, _LABEL_2005 = (f"iif({column}, 'data', 'layout')" for column in ("is_data", "is_data_2005"))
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


def rendering(store: CensusStore) -> dict[str, int]:
    query = f"SELECT total(rendered), total(NOT rendered) FROM {_COUNTED_PAGES}"
    rendered, unrendered = map(int, store.db.execute(query).fetchone())
    return {"rendered": rendered, "unrendered": unrendered}


def table_rows(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """The only text from the web is the URL, which starts with its scheme: no formula."""
    return store.db.execute(f"""
        SELECT url, table_index, {_LABEL}, probability, {_LABEL_2005}, rows, columns, depth, line,
            has_pictures, has_forms, has_numbers, has_prices, has_header_cells, is_announced,
            matches
        FROM {_COUNTED_TABLES} ORDER BY {_TABLE_ORDER}
    """)


def table_kinds(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """How many tables there are of each combination of verdicts, size and contents."""
    return store.db.execute(f"""
        SELECT count(), {_LABEL}, {_LABEL_2005}, min(rows, 51), min(columns, 51),
            has_pictures, has_forms, has_numbers, has_prices
        FROM {_COUNTED_TABLES}
        GROUP BY is_data + 2 * is_data_2005 + 4 * has_pictures + 8 * has_forms + 16 * has_numbers
            + 32 * has_prices + 64 * min(rows, 51) + 4096 * min(columns, 51)  -- sorts faster
    """)


def matches_by_site(store: CensusStore) -> Iterator[tuple[str, int, int]]:
    return store.db.execute(f"""
        SELECT names.name, count(), sum(is_data) FROM {_COUNTED_TABLES}
        WHERE matches GROUP BY names.name
    """)


def accessibility_rows(store: CensusStore) -> Iterator[tuple[str, str, int, int, str]]:
    query = f"""
        SELECT names.name, url, line, table_index, iif(is_data, ?, ?) FROM {_COUNTED_TABLES}
        WHERE iif(is_data, NOT has_header_cells, is_announced) ORDER BY {_TABLE_ORDER}
    """
    return store.db.execute(query, PROBLEMS)


def previews(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    return store.db.execute(f"""
        SELECT names.name, is_data, is_data_2005, url, line, rows, columns, probability, preview
        FROM {_COUNTED_TABLES} WHERE preview IS NOT NULL ORDER BY {_TABLE_ORDER}
    """)


def extracts(store: CensusStore) -> Iterator[dict[str, Any]]:
    keys = ("site", "url", "title", "table_index", "line", "probability")
    query = f"""
        SELECT names.name, url, pages.title, table_index, line, probability, extract
        FROM {_COUNTED_TABLES} WHERE extract IS NOT NULL ORDER BY {_TABLE_ORDER}
    """
    for *facts, extract in store.db.execute(query):
        yield dict(zip(keys, facts, strict=True)) | json.loads(extract)


def problems(store: CensusStore) -> Iterator[Problem]:
    query = f"""
        SELECT place, what FROM problems LEFT JOIN names USING (name)
        WHERE names.name IS NULL OR NOT {_IS_DUPLICATE}
        ORDER BY problems.name, source, position, problems.rowid
    """
    return map(Problem._make, store.db.execute(query))
