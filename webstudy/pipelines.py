"""The item pipelines of the studies. Each spider names its own, which close in that order.

A census goes through four:

1. `StoreCensus` stores each surveyed site and each batch of archived pages.
2. `SumUpByGroup` aggregates the stored sites into the per-letter summary table.
3. `Export` gives a record of each page to the pipelines in `ITEM_PIPELINES`, and to `-O`.
4. `ReportCensus` writes the reports.

MakeFeed's seven stages are pipelines too, in `webstudy.feeds.stages`. To add a pipeline of your
own, see docs/extending.md.
"""

import asyncio
import logging

from webstudy.census.results import figures, showing
from webstudy.census.results import reports as census_reports
from webstudy.census.run import CensusRun
from webstudy.items import QueryResult, Resources, SourceBatch, SurveyedName
from webstudy.links import reports as link_reports
from webstudy.links.run import LinkRun
from webstudy.reporting.text import counted
from webstudy.runs.errors import CannotContinue
from webstudy.runs.export import Export
from webstudy.runs.pipeline import StudyPipeline
from webstudy.search import reports as search_reports
from webstudy.search.run import SearchRun

logger = logging.getLogger(__name__)

__all__ = [
    "CollectResults",
    "Export",
    "ReportCensus",
    "ReportLinks",
    "ReportSearch",
    "StoreCensus",
    "StoreLinks",
    "SumUpByGroup",
]


class StoreCensus(StudyPipeline[CensusRun]):
    """Stores each item whole or not at all, so that a census can resume after any stop."""

    def open_spider(self) -> None:
        self._pages, self._total = self.run.store.page_count(), 0
        self._progress = self.run.progress(*self.run.store.progress())
        self._one_at_a_time = asyncio.Lock()
        self.run.store.keep_faults(())

    async def process_item(self, item: SurveyedName | SourceBatch) -> SurveyedName | SourceBatch:
        store = self.run.store
        if isinstance(item, SurveyedName):
            async with self._one_at_a_time:
                await self._add_name(item)
            steps, pages = 1, len(item.pages)
        else:
            store.add_batch(item)
            steps, pages = int(item.finished), len(item.captures)
        self._pages += pages
        # A listing on the web has been replaced by its archives before the first item comes.
        self._total = self._total or store.progress()[2]
        self._progress.advance(steps, counted(self._pages, "page"), self._total)
        return item

    def close_spider(self) -> None:
        self._progress.close()
        self.run.store.mark_if_finished()
        self.run.store.keep_faults(self.run.faults)

    async def _add_name(self, item: SurveyedName) -> None:
        if self.run.archive is None:
            await self.run.store.add_name(item)
            return
        with self.run.archive.adding(item.recording) as facts:
            await self.run.store.add_name(item, **facts)


class SumUpByGroup(StudyPipeline[CensusRun]):
    """Aggregates an item for each site into a row for each letter, and writes summary.csv.

    It does the same for each grouping that `by=` names, and for the measures.

    The items come from the store, as only that has the sites of earlier runs too, and knows
    which names have turned out to be duplicates.
    """

    def close_spider(self) -> None:
        with self.run.store.transaction():
            groupings = census_reports.groupings_of(self.run.store)
            self.run.totals = figures.sum_up(self.run.store, groupings)
        census_reports.write_summary_tables(self.run.folder, self.run.totals)


class ReportCensus(StudyPipeline[CensusRun]):
    """Writes report.html and the other files, and prints the summary table."""

    def close_spider(self) -> None:
        run = self.run
        if run.totals is None:  # summing up has failed, and has said why
            return
        try:
            summary = census_reports.write_reports(run.store, run.totals, run.faults)
        except CannotContinue as error:
            raise CannotContinue(f"{error}. To go on, run again with -a out={run.folder}") from None
        run.verdict = summary.exit_status
        showing.show(summary, run.folder, run.terminal)
        logger.info("The census in %s is %s", run.folder, summary.status)


class StoreLinks(StudyPipeline[LinkRun]):
    """Stores what came of each URL, and at the end saves the cache or the mirror."""

    def open_spider(self) -> None:
        self._progress = self.run.progress("URLs", 0, 1)
        self._seen: set[str] = set()
        self._has_failed = False

    def process_item(self, item: Resources) -> Resources:
        if not self._has_failed:  # an item refers to URLs that those before it have stored
            self._has_failed = True
            self.run.store.add(item.resources)
            self._has_failed = False
        before = len(self._seen)
        self._seen.update(resource.url for resource in item.resources)
        self._progress.advance(len(self._seen) - before, "", item.known)
        return item

    def close_spider(self) -> None:
        self._progress.close()
        self.run.note_how_it_ended()
        self.run.save()
        self.run.mark_if_finished()


class ReportLinks(StudyPipeline[LinkRun]):
    """Judges each link, writes the reports, and prints the gravest problems."""

    def close_spider(self) -> None:
        run = self.run
        outcome = link_reports.write_reports(run.store, run.faults)
        # For a copy, whatever could not be fetched is a finding.
        is_lacking = run.makes_copies and outcome.summary["unverified"] > 0
        run.verdict = outcome.exit_status or int(is_lacking)
        link_reports.show(outcome, run.folder, run.terminal)


class CollectResults(StudyPipeline[SearchRun]):
    """Keeps each query's result, and what has come of a query that a stop cut short."""

    def open_spider(self) -> None:
        self._progress = self.run.progress("queries", 0, len(self.run.job.queries))

    def process_item(self, item: QueryResult) -> QueryResult:
        self.run.results.append(item)
        self._progress.advance(1, "")
        return item

    def close_spider(self) -> None:
        self._progress.close()
        if unfinished := self.run.unfinished_result():
            self.run.results.append(unfinished)
            self.run.faults.append("the run was stopped in the middle of a query")


class ReportSearch(StudyPipeline[SearchRun]):
    """Writes the merged results, and prints those of the first queries."""

    def close_spider(self) -> None:
        run = self.run
        faults = list(map(run.secrets.hidden, run.faults))
        run.verdict = search_reports.write_reports(
            run.folder, run.results, len(run.job.queries), run.arguments.given, faults
        )
        search_reports.show_waits(run.askers, run.terminal)
        search_reports.show(run.results, run.folder, run.terminal)
