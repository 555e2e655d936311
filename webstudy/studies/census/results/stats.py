"""The running totals of a census, and the `census/*` stats that show them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scrapy.statscollectors import StatsCollector

from webstudy.items import CountedPage, SourceBatch, SurveyedName
from webstudy.studies.census.groupings import TOTAL
from webstudy.studies.census.live.outcomes import MEANINGS, PENDING
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.figures import GroupRow, for_a_file, percent
from webstudy.studies.census.results.summary import CensusSummary
from webstudy.studies.census.store import CensusStore

NO_OUTCOMES = dict.fromkeys(MEANINGS, 0)
"""Every outcome has its stat from the start, since a monitor may skip one that is missing."""


class SiteAddition(NamedTuple):
    """What a site adds to its row. The site of an archive comes page by page."""

    name: str
    outcome: str
    """It is empty if the name has been counted already."""
    pages: int = 0
    tables: int = 0
    data_tables: int = 0


@dataclass(slots=True)
class RunningRow:
    """The counts of a row of summary.csv, so far."""

    sites: int = 0
    sites_reached: int = 0
    pages: int = 0
    tables: int = 0
    data_tables: int = 0

    def add(self, site: SiteAddition) -> None:
        self.sites += bool(site.outcome)
        self.sites_reached += site.outcome == "ok"
        self.pages += site.pages
        self.tables += site.tables
        self.data_tables += site.data_tables


class SiteAdditions:
    """Says what each stored item adds to the running totals."""

    def __init__(self, store: CensusStore) -> None:
        self._store = store
        (self._last_name,) = store.db.execute("SELECT coalesce(max(id), 0) FROM names").fetchone()

    def of_earlier_runs(self) -> Iterator[SiteAddition]:
        """Yields the sites that a resumed census has stored already."""
        for site in queries.site_rows(self._store, f"outcome != '{PENDING}'"):
            yield SiteAddition(site.site, site.outcome, site.pages, site.tables, site.data_tables)

    def of(self, item: SurveyedName | SourceBatch) -> Iterator[SiteAddition]:
        """Yields what an item adds. It must have been stored."""
        if isinstance(item, SourceBatch):
            yield from self._new_names()
            yield from (_addition(site, "", page) for site, _, page in item.captures)
        elif self._store.is_outranked(item.name, item.landing_site):
            yield SiteAddition(item.name, "duplicate")
        else:
            yield _addition(item.name, item.outcome, *item.pages)

    def _new_names(self) -> Iterator[SiteAddition]:
        query = "SELECT id, name, outcome FROM names WHERE id > ? ORDER BY id"
        for name_id, name, outcome in self._store.db.execute(query, [self._last_name]).fetchall():
            self._last_name = name_id
            yield SiteAddition(name, outcome)


def _addition(name: str, outcome: str, *pages: CountedPage) -> SiteAddition:
    labels = [table.is_data for page in pages for table in page.tables]
    return SiteAddition(name, outcome, len(pages), len(labels), sum(labels))


def set_running(
    stats: StatsCollector, rows: Mapping[str, RunningRow | GroupRow], outcomes: Mapping[str, int]
) -> None:
    """Sets the stats of some rows, by their letter or `total`, and those of all outcomes."""
    for group, row in rows.items():
        prefix = "census" if group == TOTAL else f"census/group/{group}"
        stats.set_value(f"{prefix}/names", row.sites)
        stats.set_value(f"{prefix}/sites_reached", row.sites_reached)
        stats.set_value(f"{prefix}/pages", row.pages)
        stats.set_value(f"{prefix}/tables", row.tables)
        stats.set_value(f"{prefix}/data_tables", row.data_tables)
        stats.set_value(f"{prefix}/layout_tables", row.tables - row.data_tables)
        stats.set_value(f"{prefix}/data_percent", for_a_file(percent(row.data_tables, row.tables)))
    for outcome, count in outcomes.items():
        stats.set_value(f"census/outcome/{outcome}", count)


def set_final(stats: StatsCollector, summary: CensusSummary) -> None:
    """Replaces the running totals by the figures of the reports, and adds the run's status."""
    set_running(stats, {row.group: row for row in summary.rows}, NO_OUTCOMES | summary.outcomes)
    stats.set_value("census/status", summary.status.name)
    stats.set_value("census/doubts", len(summary.doubts))
