"""Reads census.sqlite. Here, and only here, names that land on one site become duplicates."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import starmap
from typing import Any

from webstudy.census.names import group_of
from webstudy.census.schema import COLUMNS
from webstudy.census.store import OUTRANKS, CensusStore
from webstudy.items import FailedPage, PageRow, Problem, SiteRow
from webstudy.runs.columns import Column, columns_of

_REPORTED = [column for column in COLUMNS["tables"] if column.is_reported]
# A column that is added later goes at the very end, after `page_id` and `site`.
_FIRST, _LATER = ([x for x in _REPORTED if (x.since > 1) == is_new] for is_new in (False, True))
TABLE_COLUMNS = (
    *("url", "table_index", *(column.heading for column in _FIRST)),
    *("page_id", "site", *(column.heading for column in _LATER)),
)
PAGE_COLUMNS = (
    *(
        "page_id",
        "site",
        "url",
        "captured_at",
        "lang",
        "generator",
        "truncated",
        "source",
        "offset",
    ),
    *("tables", "data_tables", "data_tables_2005"),
)
SITE_COLUMNS = [column.name for column in columns_of(SiteRow) if column.is_reported]
FAILURE_COLUMNS = ("site", "outcome", "detail")
FAILED_PAGE_COLUMNS = ("site", *FailedPage._fields)
ACCESSIBILITY_COLUMNS = ("site", "url", "line", "table_index", "problem", "page_id")
PROBLEMS = ("no_header_cells", "layout_announced_as_data")

_IS_DUPLICATE = f"EXISTS ({OUTRANKS.format(name='names.name', site='names.landing_site')})"
# CROSS JOIN fixes the order of the loops, so that the rows come sorted from the indexes.
_COUNTED_PAGES = f"names CROSS JOIN pages ON pages.name = names.name AND NOT {_IS_DUPLICATE}"
_PAGE_ORDER = "names.name, pages.source, pages.position"
_COUNTED_TABLES = f"{_COUNTED_PAGES} CROSS JOIN tables ON tables.page = pages.id"
_TABLE_ORDER = f"{_PAGE_ORDER}, table_index"
_PAGE_ID = "(SELECT page_id FROM page_ids WHERE page = pages.id)"
_LABEL, _LABEL_2005 = (f"iif({column}, 'data', 'layout')" for column in ("is_data", "is_data_2005"))
_OUTCOME = f"iif(landing_site IS NOT NULL AND {_IS_DUPLICATE}, 'duplicate', outcome)"


def _of_first_page(column: str, own: str) -> str:
    """Writes SQL in which a site's first page stands in for the home page that archives lack."""
    first = f"SELECT {column} FROM pages WHERE name = names.name ORDER BY source, position LIMIT 1"
    return f"iif({own} = '' AND outcome = 'ok', coalesce(({first}), ''), {own})"


def _over_pages(total: str) -> str:
    summed = f"SELECT coalesce({total}, 0) FROM pages WHERE name = names.name"
    return f"iif({_OUTCOME} = 'ok', ({summed}), 0)"


_SITE_VALUES = {
    "site": "name",
    "group": "group_of(name)",
    "outcome": _OUTCOME,
    "final_url": _of_first_page("url", "final_url"),
    "title": _of_first_page("title", "names.title"),
    "pages": _over_pages("count()"),
    "tables": _over_pages("sum(tables)"),
    "data_tables": _over_pages("sum(data_tables)"),
    "data_tables_2005": _over_pages("sum(data_tables_2005)"),
    "pages_failed": f"iif({_OUTCOME} = 'ok', pages_failed, 0)",
    "pages_with_data_table": _over_pages("sum(data_tables > 0)"),
}
"""The SQL for each field of `SiteRow` that is not simply the stored column of that name."""


def _escaped(value: str) -> str:
    """Makes a value safe for a spreadsheet, and calls Python only for the few that need it."""
    return f"iif({value} GLOB '[-+=@ ]*', inert({value}), {value})"


def number_the_pages(store: CensusStore) -> None:
    """Gives each page its id, which is its site and its place there. Some queries below need it."""
    store.db.execute("DROP TABLE IF EXISTS temp.page_ids")
    store.db.execute("CREATE TEMP TABLE page_ids (page INTEGER PRIMARY KEY, page_id TEXT)")
    store.db.execute("""
        INSERT INTO page_ids SELECT id,
            name || '#' || row_number() OVER (PARTITION BY name ORDER BY source, position)
        FROM pages
    """)


def page_cells(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Yields the rows of pages.csv."""
    return store.db.execute(f"""
        WITH files AS MATERIALIZED (SELECT id AS source, shown(location) AS file FROM sources)
        SELECT {_PAGE_ID}, names.name, url, captured_at, lang, generator, truncated,
            coalesce(file || '#' || archive, file, archive), start,
            tables, data_tables, data_tables_2005
        FROM {_COUNTED_PAGES} LEFT JOIN files ON files.source = pages.source ORDER BY {_PAGE_ORDER}
    """)


def site_rows(store: CensusStore, *, only_reached: bool = False) -> Iterator[SiteRow]:
    """Yields a row for each name, sorted by name."""
    values = ", ".join(_SITE_VALUES.get(x.name, x.name) for x in columns_of(SiteRow))
    where = f"WHERE {_OUTCOME} = 'ok'" if only_reached else ""
    return starmap(SiteRow, store.db.execute(f"SELECT {values} FROM names {where} ORDER BY name"))


def unreached_names(store: CensusStore) -> Iterator[tuple[str, str, int]]:
    """Counts the names that are not `ok`, by group and outcome."""
    query = f"SELECT group_of(name), {_OUTCOME} FROM names WHERE {_OUTCOME} != 'ok'"
    counts = Counter(store.db.execute(query))
    return ((group, outcome, count) for (group, outcome), count in counts.items())


def site_cells(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Yields the rows of sites.csv. SQL escapes them, so that a million names are quick."""
    values = {name: _SITE_VALUES.get(name, name) for name in SITE_COLUMNS}
    for column in columns_of(SiteRow):
        if column.sql_type == "TEXT" and column.name not in ("group", "outcome"):
            values[column.name] = _escaped(values[column.name])
    return store.db.execute(f"SELECT {', '.join(values.values())} FROM names ORDER BY name")


def failures(store: CensusStore) -> Iterator[tuple[str, str, str]]:
    """Yields the rows of failures.csv: each name for which a reason was stored."""
    return store.db.execute(
        f"SELECT name, {_OUTCOME}, detail FROM names WHERE detail != '' ORDER BY +name"
    )


def failed_pages(store: CensusStore) -> Iterator[tuple[str, str, str, str]]:
    """Yields the rows of failed_pages.csv, which leaves out the pages of duplicates."""
    return store.db.execute(f"""
        SELECT names.name, url, failed_pages.outcome, failed_pages.detail
        FROM failed_pages CROSS JOIN names USING (name)
        WHERE NOT {_IS_DUPLICATE} ORDER BY failed_pages.name, position
    """)


def sites_with_unknown_failures(store: CensusStore) -> int:
    """Counts the sites that were surveyed by a release which did not keep failed pages."""
    query = "SELECT count() FROM names WHERE landing_site IS NOT NULL AND pages_failed IS NULL"
    return int(store.db.execute(f"{query} AND NOT {_IS_DUPLICATE}").fetchone()[0])


def page_rows(store: CensusStore) -> Iterator[PageRow]:
    """Yields the record of each page that counts, which leaves out the pages of duplicates."""
    query = f"""
        SELECT names.name, url, tables, data_tables, data_tables_2005
        FROM {_COUNTED_PAGES} ORDER BY {_PAGE_ORDER}
    """
    return (PageRow(name, group_of(name), *rest) for name, *rest in store.db.execute(query))


def truncated_pages(store: CensusStore) -> int:
    """Counts the pages of which the archive has only the first part."""
    return int(store.db.execute(f"SELECT total(truncated) FROM {_COUNTED_PAGES}").fetchone()[0])


def rendering(store: CensusStore) -> dict[str, int]:
    """Counts the pages that the browser rendered, and those that it failed on."""
    query = f"SELECT total(rendered), total(NOT rendered) FROM {_COUNTED_PAGES}"
    rendered, unrendered = map(int, store.db.execute(query).fetchone())
    return {"rendered": rendered, "unrendered": unrendered}


def table_cells(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Yields the rows of tables.csv, escaped. A URL needs no escape, as its scheme comes first."""
    of_the_page = map(_escaped, (_PAGE_ID, "names.name"))
    values = ", ".join([*map(_table_cell, _FIRST), *of_the_page, *map(_table_cell, _LATER)])
    return store.db.execute(f"""
        SELECT url, table_index, {values} FROM {_COUNTED_TABLES} ORDER BY {_TABLE_ORDER}
    """)


def _table_cell(column: Column) -> str:
    value = f"tables.{column.name}"
    if column.is_label:
        return f"iif({value}, 'data', 'layout')"
    return _escaped(value) if column.sql_type == "TEXT" else value


def table_kinds(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Counts the tables of each combination of labels, size and contents."""
    return store.db.execute(f"""
        SELECT count(), {_LABEL}, {_LABEL_2005}, min(rows, 51), min(columns, 51),
            has_pictures, has_forms, has_numbers, has_prices
        FROM {_COUNTED_TABLES}
        GROUP BY is_data + 2 * is_data_2005 + 4 * has_pictures + 8 * has_forms + 16 * has_numbers
            + 32 * has_prices + 64 * min(rows, 51) + 4096 * min(columns, 51)  -- sorts faster
    """)


def matches_by_site(store: CensusStore) -> Iterator[tuple[str, int, int]]:
    """Yields each site with its tables that fit `match=`: how many, and how many hold data."""
    return store.db.execute(f"""
        SELECT names.name, count(), sum(is_data) FROM {_COUNTED_TABLES}
        WHERE matches GROUP BY names.name
    """)


def accessibility_rows(store: CensusStore) -> Iterator[tuple[str, str, int, int, str, str]]:
    """Yields a row for each data table without header cells or layout table announced as data."""
    query = f"""
        SELECT names.name, url, line, table_index, iif(is_data, ?, ?), {_PAGE_ID}
        FROM {_COUNTED_TABLES}
        WHERE iif(is_data, NOT has_header_cells, is_announced) ORDER BY {_TABLE_ORDER}
    """
    return store.db.execute(query, PROBLEMS)


def previews(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Yields the tables that were stored with a preview, from which the examples are chosen."""
    return store.db.execute(f"""
        SELECT names.name, is_data, is_data_2005, url, line, rows, columns, probability, preview
        FROM {_COUNTED_TABLES} WHERE preview IS NOT NULL ORDER BY {_TABLE_ORDER}
    """)


def extracts(store: CensusStore) -> Iterator[dict[str, Any]]:
    """Yields the records of tables.jsonl: each extracted table, with where it was found."""
    keys = ("site", "url", "title", "table_index", "line", "probability")
    query = f"""
        SELECT names.name, url, pages.title, table_index, line, probability, extract, {_PAGE_ID}
        FROM {_COUNTED_TABLES} WHERE extract IS NOT NULL ORDER BY {_TABLE_ORDER}
    """
    for *facts, extract, page_id in store.db.execute(query):
        yield dict(zip(keys, facts, strict=True)) | json.loads(extract) | {"page_id": page_id}


def problems(store: CensusStore) -> Iterator[Problem]:
    """Yields all that was skipped or only partly read, except on the sites of duplicates."""
    query = f"""
        SELECT place, what FROM problems LEFT JOIN names USING (name)
        WHERE names.name IS NULL OR NOT {_IS_DUPLICATE}
        ORDER BY problems.name, source, position, problems.rowid
    """
    return map(Problem._make, store.db.execute(query))
