"""Derives accessibility findings from what is stored of each table, and sums them up by site."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from webstudy.studies.census.evidence.places import TableKey
from webstudy.studies.census.results import queries
from webstudy.studies.census.store import CensusStore
from webstudy.tables.accessibility import AuditFlags

SITES_IN_THE_REPORT = 50
SURELY_LAYOUT = 0.1
"""We advise `role="presentation"` only for a table whose probability of data is below this."""


class ProblemKind(NamedTuple):
    """One kind of finding: what the report calls it, the rule that it breaks, and the remedy."""

    description: str
    rule: str
    remedy: str


_CRITERION = "WCAG 1.3.1"
PROBLEMS = {
    "no_header_cells": ProblemKind(
        "Data without header cells", _CRITERION, "Mark the headers as <th>."
    ),
    "layout_announced_as_data": ProblemKind(
        "Layout announced as data", _CRITERION, 'Give the table role="presentation".'
    ),
    "review": ProblemKind(
        "Announced as data, and may be layout",
        _CRITERION,
        "Look at the table. If it holds data, leave its markup as it is.",
    ),
    "bad_headers_attribute": ProblemKind(
        "A headers attribute that names no other cell of its table",
        f"{_CRITERION}, ACT a25f45",
        "Give it the ids of the header cells.",
    ),
    "header_without_cells": ProblemKind(
        "A header cell that heads no cell",
        f"{_CRITERION}, ACT d0f69e",
        "Add the missing cells, or make it a <td>.",
    ),
    "empty_header": ProblemKind(
        "An empty header cell", _CRITERION, "Give it text, or make it a <td>."
    ),
}
_HEADER_FLAGS = {
    "bad_headers_attribute": AuditFlags.BAD_HEADERS_ATTRIBUTE.value,
    "header_without_cells": AuditFlags.HEADER_WITHOUT_CELLS.value,
    "empty_header": AuditFlags.EMPTY_HEADER.value,
}
_MAY_BE_DATA = AuditFlags.MAY_BE_DATA.value


class AccessibilityFinding(NamedTuple):
    """One row of accessibility.csv."""

    site: str
    url: str
    line: int
    table_index: int
    problem: str
    page_id: str
    rule: str
    probability: float
    column: int | None


class SiteFindings(NamedTuple):
    """How many tables of a site have each problem, and the first of them."""

    site: str
    tables: Counter[str]
    first: dict[str, AccessibilityFinding]


@dataclass(frozen=True)
class AccessibilitySummary:
    """What the reports say of the findings."""

    tables: dict[str, int]
    """How many tables have each problem."""
    sites: int
    worst: list[SiteFindings]
    unchecked: int
    """How many tables have headers that were not checked against the ACT rules."""

    def shown_tables(self) -> list[TableKey]:
        """Returns the tables that the report leads to."""
        return [(x.page_id, x.table_index) for site in self.worst for x in site.first.values()]


def findings(store: CensusStore) -> Iterator[AccessibilityFinding]:
    """Yields each problem of each table, in the order of the census."""
    rows = store.db.execute(f"""
        SELECT names.name, url, line, table_index, page_id, probability, start_column,
            is_data, has_header_cells, is_announced, audit
        FROM {queries.NUMBERED_TABLES}
        WHERE iif(is_data, NOT has_header_cells, is_announced) OR audit > {_MAY_BE_DATA}
        ORDER BY {queries.TABLE_ORDER}
    """)
    for site, url, line, index, page_id, probability, column, *facts in rows:
        for problem in problems_of(probability, *facts):
            rule = PROBLEMS[problem].rule
            yield AccessibilityFinding(
                site, url, line, index, problem, page_id, rule, probability, column
            )


def problems_of(
    probability: float, is_data: bool, has_header_cells: bool, is_announced: bool, audit: int | None
) -> list[str]:
    """Returns the keys in `PROBLEMS` that apply to a table.

    `role="presentation"` would break a data table, so a table that is not surely layout gets
    `review` instead of that advice.
    """
    flags = audit or 0
    found = []
    if is_data and not has_header_cells:
        found.append("no_header_cells")
    if is_announced and not is_data:
        is_safe = probability < SURELY_LAYOUT and not has_header_cells
        is_safe = is_safe and not flags & _MAY_BE_DATA
        found.append("layout_announced_as_data" if is_safe else "review")
    return found + [problem for problem, flag in _HEADER_FLAGS.items() if flags & flag]


def sum_up_accessibility(store: CensusStore) -> AccessibilitySummary:
    """Counts the findings in one pass, and keeps the details of the worst sites only."""
    tables = Counter[str]()
    sites = 0

    def by_site() -> Iterator[SiteFindings]:
        nonlocal sites
        for name, found in groupby(findings(store), key=attrgetter("site")):
            site = SiteFindings(name, Counter(), {})
            for finding in found:
                site.tables[finding.problem] += 1
                site.first.setdefault(finding.problem, finding)
            tables.update(site.tables)
            sites += 1
            yield site

    worst = heapq.nlargest(SITES_IN_THE_REPORT, by_site(), key=lambda site: site.tables.total())
    query = (
        f"SELECT count() FROM {queries.NUMBERED_TABLES} WHERE audit IS NULL AND has_header_cells"
    )
    (unchecked,) = store.db.execute(query).fetchone()
    return AccessibilitySummary(
        {problem: tables[problem] for problem in PROBLEMS}, sites, worst, unchecked
    )
