"""The SQL that reads census.sqlite for the reports.

Several names may redirect to one site. The store keeps them all, and these queries alone decide
which one owns the site and which are duplicates. So the result does not depend on the order of the
crawl. A name whose home page many others share is `ok` in the store too, and a placeholder here.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any

from webstudy.items import FailedPage, MeasureCounts, Problem, SiteCounts, SiteRow
from webstudy.runs.columns import Column, columns_of
from webstudy.runs.formatting import printable
from webstudy.studies.census.extracts import CONTEXT_KEYS, EXTRACT_KEYS
from webstudy.studies.census.groupings import SOURCE, Grouping
from webstudy.studies.census.schema import COLUMNS
from webstudy.studies.census.shared_pages import SHARED_DETAIL
from webstudy.studies.census.store import BETTER_CLAIM_SQL, CensusStore

_REPORTED = [column for column in COLUMNS["tables"] if column.is_reported]
# A column that is added later goes at the very end, after `page_id` and `site`.
_ORIGINAL_COLUMNS = [column for column in _REPORTED if column.since == 1]
_ADDED_COLUMNS = [column for column in _REPORTED if column.since > 1]
TABLE_COLUMNS = (
    *("url", "table_index", *(column.heading for column in _ORIGINAL_COLUMNS)),
    *("page_id", "site", *(column.heading for column in _ADDED_COLUMNS)),
)
PAGE_COLUMNS = (
    *("page_id", "site", "url", "captured_at", "lang", "generator", "truncated", "source"),
    *("offset", "tables", "data_tables", "data_tables_2005"),
)
SITE_COLUMNS = [column.name for column in columns_of(SiteRow)]
FAILURE_COLUMNS = ("site", "outcome", "detail")
FAILED_PAGE_COLUMNS = ("site", *FailedPage._fields)

_IS_DUPLICATE = f"EXISTS ({BETTER_CLAIM_SQL.format(name='names.name', site='names.landing_site')})"
_IS_SHARED = "(names.home_hash IS NOT NULL AND names.name IN shared_homes)"
_IS_SET_ASIDE = f"({_IS_SHARED} OR {_IS_DUPLICATE})"
# CROSS JOIN fixes the order of the loops, so that the rows come sorted from the indexes.
_COUNTED_PAGES = f"names CROSS JOIN pages ON pages.name = names.name AND NOT {_IS_SET_ASIDE}"
_PAGE_ORDER = "names.name, pages.source, pages.position"
_COUNTED_TABLES = f"{_COUNTED_PAGES} CROSS JOIN tables ON tables.page = pages.id"
TABLE_ORDER = f"{_PAGE_ORDER}, table_index"
NUMBERED_PAGES = f"{_COUNTED_PAGES} CROSS JOIN page_ids ON numbered = pages.id"
NUMBERED_TABLES = f"{NUMBERED_PAGES} CROSS JOIN tables ON tables.page = pages.id"
"""These two have the column `page_id` as well, once `assign_page_ids` has run."""
_LABEL = "iif(is_data, 'data', 'layout')"
_LABEL_2005 = "iif(is_data_2005, 'data', 'layout')"
_OUTCOME = f"""CASE WHEN landing_site IS NULL THEN outcome WHEN {_IS_SHARED} THEN 'placeholder'
    WHEN {_IS_DUPLICATE} THEN 'duplicate' ELSE outcome END"""


def _or_of_first_page(column: str, own: str) -> str:
    """Returns SQL for a name's `own` column, or else for `column` of the site's first page.

    A site from an archive has no home page to take its URL and title from.
    """
    first = f"SELECT {column} FROM pages WHERE name = names.name ORDER BY source, position LIMIT 1"
    return f"iif({own} = '' AND outcome = 'ok', coalesce(({first}), ''), {own})"


def _sum_over_pages(total: str) -> str:
    """Returns SQL for an aggregate over a site's pages, which is 0 unless the site is `ok`."""
    summed = f"SELECT coalesce({total}, 0) FROM pages WHERE name = names.name"
    return f"iif({_OUTCOME} = 'ok', ({summed}), 0)"


_SITE_VALUES = {
    "site": "name",
    "group": "group_of(name)",
    "outcome": _OUTCOME,
    "final_url": _or_of_first_page("url", "final_url"),
    "title": _or_of_first_page("title", "names.title"),
    "pages": _sum_over_pages("count()"),
    "tables": _sum_over_pages("sum(tables)"),
    "data_tables": _sum_over_pages("sum(data_tables)"),
    "data_tables_2005": _sum_over_pages("sum(data_tables_2005)"),
    "pages_failed": f"iif({_OUTCOME} = 'ok', pages_failed, 0)",
}
"""The SQL for each field of `SiteRow` that is not simply the stored column of that name."""


def _escaped(value: str) -> str:
    """Wraps SQL so that no spreadsheet runs its value, calling Python only for values at risk."""
    return f"iif({value} GLOB '[-+=@ ]*', inert({value}), {value})"


def assign_page_ids(store: CensusStore) -> None:
    """Fills the temporary table `page_ids` with ids such as `aaa.com#3`.

    Every query that uses `NUMBERED_PAGES` or `NUMBERED_TABLES` needs this to have run.
    """
    store.db.execute("DROP TABLE IF EXISTS temp.page_ids")
    store.db.execute("CREATE TEMP TABLE page_ids (numbered INTEGER PRIMARY KEY, page_id TEXT)")
    store.db.execute("""
        INSERT INTO page_ids SELECT id,
            name || '#' || row_number() OVER (PARTITION BY name ORDER BY source, position)
        FROM pages
    """)


def page_columns(store: CensusStore, reserved: tuple[str, ...] = ()) -> list[str]:
    """Returns the header of pages.csv. It ends with the measures, which avoid `reserved` names."""
    taken = (*PAGE_COLUMNS, *reserved)
    return [*PAGE_COLUMNS, *(x for each in store.measures() for x in each.headings(taken))]


def page_cells(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Yields the rows of pages.csv."""
    return store.db.execute(f"""
        SELECT page_id, {_page_values(store)}
        FROM {NUMBERED_PAGES} {SOURCE.join} ORDER BY {_PAGE_ORDER}
    """)


def page_values(
    store: CensusStore, condition: str, parameters: Sequence[object]
) -> Iterator[tuple[Any, ...]]:
    """Yields some rows of pages.csv, with the page's id, source and position for `page_id`."""
    # Neither this join, unlike SOURCE's, nor this order makes SQLite read more than those pages.
    query = f"""
        SELECT pages.id, pages.source, pages.position, {_page_values(store)}
        FROM names JOIN pages ON pages.name = names.name AND NOT {_IS_SET_ASIDE}
        LEFT JOIN (SELECT id AS source_id, display_location(location) AS file FROM sources)
            ON source_id = pages.source
        WHERE {condition} ORDER BY +{_PAGE_ORDER}
    """
    return store.db.execute(query, parameters)


def pages_before(store: CensusStore, site: str, source: int, position: int) -> int:
    """Counts the pages of a site that pages.csv has before the one at this place."""
    query = "SELECT count() FROM pages WHERE name = ? AND (source, position) < (?, ?)"
    return int(store.db.execute(query, [site, source, position]).fetchone()[0])


def _page_values(store: CensusStore) -> str:
    """Returns the SQL for the columns of pages.csv after `page_id`."""
    measures = "".join(
        f", json_extract(measures, '$[{number}][{side}]')"
        for number, measure in enumerate(store.measures())
        for side in range(2 if measure.of else 1)
    )
    return f"""
        names.name, url, captured_at, lang, generator, truncated,
        {SOURCE.value_sql}, start, tables, data_tables, data_tables_2005 {measures}
    """


def site_rows(
    store: CensusStore, condition: str = "TRUE", parameters: Sequence[object] = ()
) -> Iterator[SiteRow]:
    """Yields a row for each name that meets the SQL `condition`, sorted by name."""
    values = ", ".join(_SITE_VALUES.get(name, name) for name in SITE_COLUMNS)
    query = f"SELECT {values} FROM names WHERE {condition} ORDER BY name"
    return starmap(SiteRow, store.db.execute(query, parameters))


def site_counts(store: CensusStore, grouping: Grouping, measures: int) -> Iterator[SiteCounts]:
    """Yields the sums of each reached site in each of its groups, sorted by site and group.

    `measures` is the number of measures to sum.
    """
    # The columns are selected in the order of the fields of `SiteCounts` and `MeasureCounts`.
    sums = ["tables", "data_tables", "data_tables_2005", "data_tables > 0"]
    matching = "(SELECT {} FROM tables WHERE page = pages.id AND matches)"
    has_match = "match" in (store.fact("arguments") or ())
    sums += [matching.format(each) if has_match else "0" for each in ("count()", "sum(is_data)")]
    sums += ["tables > 0", "tables > data_tables"]
    fixed_columns = 3 + len(sums)
    for number in range(measures):
        count = f"json_extract(measures, '$[{number}][0]')"
        of = f"json_extract(measures, '$[{number}][1]')"
        sums += [count, of, f"{count} IS NOT NULL", f"{count} > 0"]
    rows = store.db.execute(f"""
        SELECT names.name, {grouping.group_sql}, count(pages.id),
            {", ".join(f"coalesce(sum({each}), 0)" for each in sums)}
        FROM {_reached_pages(grouping)} GROUP BY 1, 2 ORDER BY 1, 2
    """)
    for row in rows:
        site = SiteCounts(*row[:fixed_columns])
        site.measures = tuple(
            MeasureCounts(*row[at : at + 4]) for at in range(fixed_columns, len(row), 4)
        )
        yield site


def measured_pages_sql(grouping: Grouping, measure: int) -> str:
    """Returns SQL for the `site`, group and `tally` of values of each page that has the measure."""
    # With a LIMIT, SQLite finds the group once for each page rather than for each of its values.
    return f"""
        SELECT names.name AS site, {grouping.group_sql} AS in_group,
            json_extract(measures, '$[{measure}][2]') AS tally
        FROM {_reached_pages(grouping)} AND tally IS NOT NULL LIMIT -1
    """


def _reached_pages(grouping: Grouping) -> str:
    """Returns the joins and the WHERE clause for the pages of reached sites, with their groups."""
    joins = [grouping.join, "LEFT JOIN pages ON pages.name = names.name"]
    if grouping.is_per_page:
        joins = ["CROSS JOIN pages ON pages.name = names.name", grouping.join]
    return f"names {' '.join(joins)} WHERE {_OUTCOME} = 'ok'"


def unreached_names(store: CensusStore, grouping: Grouping) -> Counter[tuple[str, str]]:
    """Counts the names that are not `ok`, by group and outcome.

    They have no page, so a grouping by a page's facts leaves them out.
    """
    if grouping.is_per_page:
        return Counter()
    query = f"SELECT {grouping.group_sql}, {_OUTCOME} FROM names {grouping.join}"
    return Counter(store.db.execute(f"{query} WHERE {_OUTCOME} != 'ok'"))


def count_unreached(store: CensusStore, grouping: Grouping, groups: Sequence[str]) -> int:
    """Counts the names that are not `ok` and lie in any of the groups, each once."""
    if grouping.is_per_page or not groups:
        return 0
    query = f"""
        SELECT count(DISTINCT names.name) FROM names {grouping.join}
        WHERE {_OUTCOME} != 'ok' AND {grouping.group_sql} IN (SELECT value FROM json_each(?))
    """
    return int(store.db.execute(query, [json.dumps(groups)]).fetchone()[0])


def distinct_data_tables(store: CensusStore, grouping: Grouping) -> dict[str, int | None]:
    """Counts the different data tables of each group, or returns None if some have no digest."""
    distinct = "iif(count(tables.digest) = count(), count(DISTINCT tables.digest), NULL)"
    rows = store.db.execute(f"""
        SELECT {grouping.group_sql}, {distinct}
        FROM {_COUNTED_PAGES} AND data_tables {grouping.join}
            CROSS JOIN tables ON tables.page = pages.id AND is_data
        GROUP BY 1
    """)
    return dict(rows)


def capture_dates(store: CensusStore) -> tuple[str | None, str | None]:
    """Returns the days on which the first and the last page were captured, if any is known."""
    day = "nullif(substr(captured_at, 1, 10), '')"
    first, last = store.db.execute(f"SELECT min({day}), max({day}) FROM pages").fetchone()
    return first, last


def pages_without_facts(store: CensusStore) -> int:
    """Counts the pages that an earlier release stored without date, language and generator."""
    query = f"SELECT count() FROM {_COUNTED_PAGES} WHERE lang IS NULL"
    return int(store.db.execute(query).fetchone()[0])


def site_cells(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Yields the rows of sites.csv. SQL escapes them, so that a million names are quick."""
    values = {name: _SITE_VALUES.get(name, name) for name in SITE_COLUMNS}
    for column in columns_of(SiteRow):
        if column.sql_type == "TEXT" and column.name not in ("group", "outcome"):
            values[column.name] = _escaped(values[column.name])
    return store.db.execute(f"SELECT {', '.join(values.values())} FROM names ORDER BY name")


def failures(store: CensusStore) -> Iterator[tuple[str, str, str]]:
    """Yields the rows of failures.csv: each name for which a reason was stored."""
    query = f"""
        SELECT name, {_OUTCOME}, iif({_IS_SHARED}, ?, detail) AS why
        FROM names WHERE why != '' ORDER BY +name
    """
    return store.db.execute(query, [SHARED_DETAIL])


def outcomes_by_name(store: CensusStore) -> Iterator[tuple[str, str]]:
    """Yields each name with its outcome, in no particular order."""
    return store.db.execute(f"SELECT name, {_OUTCOME} FROM names")


def answering_sites(store: CensusStore) -> set[str]:
    """Returns the sites that a live census reached. Those of an archive were never asked."""
    query = f"SELECT name FROM names WHERE final_url != '' AND {_OUTCOME} = 'ok'"
    return {name for (name,) in store.db.execute(query)}


def names_on_unlisted_sites(store: CensusStore) -> list[str]:
    """Returns the names that land on a site which no name of the census has as its own."""
    query = f"""
        SELECT name FROM names WHERE landing_site IS NOT NULL AND NOT {_IS_SHARED}
        AND landing_site NOT IN (SELECT name FROM names WHERE name = landing_site)
    """
    return [name for (name,) in store.db.execute(query)]


def inner_page_counts(store: CensusStore) -> Iterator[tuple[str, int]]:
    """Yields each site of which more than the home page was counted, with how many more."""
    # `main` has the pages that `max_pages` hides of a recording, whose failed pages stay too.
    return store.db.execute(f"""
        SELECT names.name, count() - 1 FROM names CROSS JOIN main.pages USING (name)
        WHERE NOT {_IS_SET_ASIDE} GROUP BY 1 HAVING count() > 1
    """)


def failed_pages(store: CensusStore) -> Iterator[tuple[str, str, str, str]]:
    """Yields the rows of failed_pages.csv, which leaves out the pages of duplicates."""
    return store.db.execute(f"""
        SELECT names.name, url, failed_pages.outcome, failed_pages.detail
        FROM failed_pages CROSS JOIN names USING (name)
        WHERE NOT {_IS_SET_ASIDE} ORDER BY failed_pages.name, position
    """)


def sites_with_unknown_failures(store: CensusStore) -> int:
    """Counts the sites that were surveyed by a release which did not keep failed pages."""
    query = "SELECT count() FROM names WHERE landing_site IS NOT NULL AND pages_failed IS NULL"
    return int(store.db.execute(f"{query} AND NOT {_IS_DUPLICATE}").fetchone()[0])


def truncated_pages(store: CensusStore) -> int:
    """Counts the pages of which the archive has only the first part."""
    return int(store.db.execute(f"SELECT total(truncated) FROM {_COUNTED_PAGES}").fetchone()[0])


def rendering(store: CensusStore) -> dict[str, int]:
    """Counts the pages that the browser rendered, and those that it failed on."""
    query = f"SELECT total(rendered), total(NOT rendered) FROM {_COUNTED_PAGES}"
    rendered, unrendered = map(int, store.db.execute(query).fetchone())
    return {"rendered": rendered, "unrendered": unrendered}


def table_cells(store: CensusStore, escaped: bool = True) -> Iterator[tuple[Any, ...]]:
    """Yields the rows of tables.csv. A URL needs no escape, as its scheme comes first."""
    cell = _table_cell if escaped else _table_value
    of_the_page = map(_escaped if escaped else str, ("page_id", "names.name"))
    values = ", ".join([*map(cell, _ORIGINAL_COLUMNS), *of_the_page, *map(cell, _ADDED_COLUMNS)])
    return store.db.execute(f"""
        SELECT url, table_index, {values} FROM {NUMBERED_TABLES} ORDER BY {TABLE_ORDER}
    """)


def table_values(
    store: CensusStore, page: int, page_id: str, site: str, url: str
) -> Iterator[tuple[Any, ...]]:
    """Yields one page's rows of tables.csv, not escaped. `page` is its id in the store."""
    return store.db.execute(_TABLES_OF_A_PAGE, [url, page_id, site, page])


def _table_cell(column: Column) -> str:
    value = _table_value(column)
    return _escaped(value) if column.sql_type == "TEXT" else value


def _table_value(column: Column) -> str:
    value = f"tables.{column.name}"
    return f"iif({value}, 'data', 'layout')" if column.is_label else value


_TABLES_OF_A_PAGE = "SELECT ?, table_index, {} FROM tables WHERE page = ? ORDER BY 2".format(
    ", ".join([*map(_table_value, _ORIGINAL_COLUMNS), "?, ?", *map(_table_value, _ADDED_COLUMNS)])
)


def table_kinds(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Counts the tables of each combination of labels, size and contents."""
    return store.db.execute(f"""
        SELECT count(), {_LABEL}, {_LABEL_2005}, min(rows, 51), min(columns, 51),
            has_pictures, has_forms, has_numbers, has_prices
        FROM {_COUNTED_TABLES}
        GROUP BY is_data + 2 * is_data_2005 + 4 * has_pictures + 8 * has_forms + 16 * has_numbers
            + 32 * has_prices + 64 * min(rows, 51) + 4096 * min(columns, 51)  -- sorts faster
    """)


def previews(store: CensusStore) -> Iterator[tuple[Any, ...]]:
    """Yields the tables that were stored with a preview, from which the examples are chosen."""
    return store.db.execute(f"""
        SELECT names.name, is_data, is_data_2005, page_id, table_index, probability, preview
        FROM {NUMBERED_TABLES} WHERE preview IS NOT NULL ORDER BY {TABLE_ORDER}
    """)


def extracts(store: CensusStore) -> Iterator[dict[str, Any]]:
    """Yields the records of tables.jsonl: each extracted table, with where it was found."""
    keys = ("site", "url", "title", "table_index", "line", "probability")
    query = f"""
        SELECT names.name, url, pages.title, table_index, line, probability, extract, page_id,
            nullif(lang, ''), nullif(captured_at, '')
        FROM {NUMBERED_TABLES} WHERE extract IS NOT NULL ORDER BY {TABLE_ORDER}
    """
    for *facts, extract, page_id, lang, captured_at in store.db.execute(query):
        record = dict(zip(keys, facts, strict=True))
        # This sets the order of the keys, of which an earlier release may have stored fewer.
        record |= dict.fromkeys((*EXTRACT_KEYS, "page_id", *CONTEXT_KEYS))
        record |= json.loads(extract)
        yield record | {"page_id": page_id, "lang": lang, "captured_at": captured_at}


def problems(store: CensusStore) -> Iterator[Problem]:
    """Yields all that was skipped or only partly read, except on the sites of duplicates."""
    query = f"""
        SELECT place, what FROM problems LEFT JOIN names USING (name)
        WHERE names.name IS NULL OR NOT {_IS_SET_ASIDE}
        ORDER BY problems.name, source, position, problems.rowid
    """
    # An earlier release may have stored a login.
    return (Problem(*map(printable, row)) for row in store.db.execute(query))
