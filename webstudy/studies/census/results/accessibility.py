"""Turns what is stored of each table into findings of accessibility, and sums them up by site."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from webstudy.studies.census.results import queries
from webstudy.studies.census.store import CensusStore
from webstudy.tables.audit import Audit

SITES_IN_THE_REPORT = 50
SURELY_LAYOUT = 0.1
"""Only a table whose probability of data is below this is told to hide from screen readers."""


class Problem(NamedTuple):
    words: str
    rule: str
    remedy: str


_CRITERION = "WCAG 1.3.1"
PROBLEMS = {
    "no_header_cells": Problem(
        "Data without header cells", _CRITERION, "Mark the headers as <th>."
    ),
    "layout_announced_as_data": Problem(
        "Layout announced as data", _CRITERION, 'Give the table role="presentation".'
    ),
    "review": Problem(
        "Announced as data, and may be layout",
        _CRITERION,
        "Look at the table. If it holds data, leave its markup as it is.",
    ),
    "bad_headers_attribute": Problem(
        "A headers attribute that names no other cell of its table",
        f"{_CRITERION}, ACT a25f45",
        "Give it the ids of the header cells.",
    ),
    "header_without_cells": Problem(
        "A header cell that heads no cell",
        f"{_CRITERION}, ACT d0f69e",
        "Add the missing cells, or make it a <td>.",
    ),
    "empty_header": Problem("An empty header cell", _CRITERION, "Give it text, or make it a <td>."),
}
_FAULTS = {
    "bad_headers_attribute": Audit.BAD_HEADERS_ATTRIBUTE.value,
    "header_without_cells": Audit.HEADER_WITHOUT_CELLS.value,
    "empty_header": Audit.EMPTY_HEADER.value,
}
_MAY_BE_DATA = Audit.MAY_BE_DATA.value


class Finding(NamedTuple):
    """One row of accessibility.csv."""

    site: str
    url: str
    line: int
    table_index: int
    problem: str
    page_id: str
    rule: str
    probability: float


class SiteFindings(NamedTuple):
    """How many tables of a site have each problem, and the first of them."""

    site: str
    tables: Counter[str]
    first: dict[str, Finding]


@dataclass(frozen=True)
class Accessibility:
    """What the reports say of the findings."""

    tables: dict[str, int]
    """How many tables have each problem."""
    sites: int
    worst: list[SiteFindings]
    unchecked: int
    """How many tables have headers that were not checked against the ACT rules."""


def findings(store: CensusStore) -> Iterator[Finding]:
    """Yields each problem of each table, in the order of the census."""
    rows = store.db.execute(f"""
        SELECT names.name, url, line, table_index, page_id, probability,
            is_data, has_header_cells, is_announced, audit
        FROM {queries.NUMBERED_TABLES}
        WHERE iif(is_data, NOT has_header_cells, is_announced) OR audit > {_MAY_BE_DATA}
        ORDER BY {queries.TABLE_ORDER}
    """)
    for site, url, line, index, page_id, probability, *facts in rows:
        for problem in problems_of(probability, *facts):
            rule = PROBLEMS[problem].rule
            yield Finding(site, url, line, index, problem, page_id, rule, probability)


def problems_of(
    probability: float, is_data: bool, has_header_cells: bool, is_announced: bool, audit: int | None
) -> list[str]:
    """Names a table's problems. It never gives advice that could break a data table."""
    flags = audit or 0
    found = []
    if is_data and not has_header_cells:
        found.append("no_header_cells")
    if is_announced and not is_data:
        is_safe = probability < SURELY_LAYOUT and not has_header_cells
        found.append(
            "layout_announced_as_data" if is_safe and not flags & _MAY_BE_DATA else "review"
        )
    return found + [problem for problem, flag in _FAULTS.items() if flags & flag]


def sum_up_accessibility(store: CensusStore) -> Accessibility:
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
    return Accessibility(
        {problem: tables[problem] for problem in PROBLEMS}, sites, worst, unchecked
    )
