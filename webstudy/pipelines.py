"""The item pipelines of the census. Each surveyed site and each batch of saved pages passes them:

1. `StoreCensus` stores it.
2. `SumUpByGroup` adds it to the row of its letter, and keeps the `census/*` stats up to date.
3. `ReportCensus` writes the reports at the end.

The user's pipelines come after these, and get only the records: see `exports.py`. The other studies
keep their pipelines in their own packages. To add one, see docs/extending.md.
"""

import asyncio
import logging
from collections import Counter, defaultdict
from dataclasses import replace

from webstudy.items import SourceBatch, SurveyedName
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import counted
from webstudy.runs.launching.program import shell_line
from webstudy.runs.run import Record, StudyPipeline
from webstudy.studies.census.groupings import TOTAL
from webstudy.studies.census.names import group_of
from webstudy.studies.census.results import console, figures, reports, stats
from webstudy.studies.census.results.stats import RunningRow, SiteAddition, SiteAdditions
from webstudy.studies.census.run import CensusRun

logger = logging.getLogger(__name__)

CensusItem = SurveyedName | SourceBatch | Record


class StoreCensus(StudyPipeline[CensusRun]):
    """Stores each item whole or not at all, so that a census can resume after any stop."""

    def open_spider(self) -> None:
        self._pages = self.run.store.page_count()
        self._total = 0
        self._progress = self.run.progress(*self.run.store.progress())
        self._write_lock = asyncio.Lock()
        self.run.store.save_faults(())

    async def process_item(self, item: CensusItem) -> CensusItem:
        store = self.run.store
        if isinstance(item, SurveyedName):
            async with self._write_lock:
                await self._add_name(item)
            self.run.records.note_stored(item.name)
            steps = 1
            pages = len(item.pages)
        elif isinstance(item, SourceBatch):
            store.add_batch(item)
            steps = int(item.finished)
            pages = len(item.captures)
        else:
            return item
        self._pages += pages
        # A listing on the web has been replaced by its archives before the first item comes.
        self._total = self._total or store.progress().total
        self._progress.advance(steps, counted(self._pages, "page"), self._total)
        return item

    def finish(self) -> None:
        self._progress.close()
        self.run.store.mark_if_finished()
        self.run.store.save_faults(self.run.faults)
        if self.run.series:
            self.run.series.check()

    async def _add_name(self, item: SurveyedName) -> None:
        if self.run.archive is None:
            await self.run.store.add_name(item)
            return
        with self.run.archive.adding(item.recording) as (file, offset, facts):
            recorded = replace(item, recorded_file=file, recorded_offset=offset)
            await self.run.store.add_name(recorded, **facts)


class SumUpByGroup(StudyPipeline[CensusRun]):
    """Aggregates the sites into a row for each letter: the summary table, and the stats.

    The rows are running totals. Some sites turn out later to be duplicates or placeholders, so at
    the end the rows are summed once more from the store, with their intervals, for summary.csv.
    """

    def open_spider(self) -> None:
        self.rows = defaultdict(RunningRow, {TOTAL: RunningRow()})
        self.outcomes = Counter(stats.NO_OUTCOMES)
        self._additions = SiteAdditions(self.run.store)
        self._stats = self.run.crawler.stats
        for site in self._additions.of_earlier_runs():
            self._add(site)
        stats.set_running(self._stats, self.rows, self.outcomes)

    def process_item(self, item: CensusItem) -> CensusItem:
        if isinstance(item, SurveyedName | SourceBatch):
            changed = {TOTAL: self.rows[TOTAL]}
            for site in self._additions.of(item):
                letter = self._add(site)
                changed[letter] = self.rows[letter]
            stats.set_running(self._stats, changed, self.outcomes)
        return item

    def _add(self, site: SiteAddition) -> str:
        """Adds a site to the row of its letter and to the total, and returns that letter."""
        letter = group_of(site.name)
        self.rows[letter].add(site)
        self.rows[TOTAL].add(site)
        if site.outcome:
            self.outcomes[site.outcome] += 1
        return letter

    def finish(self) -> None:
        with self.run.store.transaction():
            groupings = reports.groupings_to_report(self.run.store)
            self.run.store.choose_pages(groupings)
            self.run.totals = figures.sum_up(self.run.store, groupings)
        reports.write_summary_tables(self.run.folder, self.run.totals)


class ReportCensus(StudyPipeline[CensusRun]):
    """Writes report.html and the other files, and prints the summary table."""

    def write_reports(self) -> None:
        run = self.run
        run.crawler.stats.set_value("census/status", "incomplete")  # unless they can be written
        if run.totals is None:  # summing up has failed, and has said why
            return
        try:
            summary = reports.write_reports(run.store, run.totals, run.faults)
        except CannotContinue as error:
            key, folder = ("series", run.series.folder) if run.series else ("out", run.folder)
            option = shell_line(["-a", f"{key}={folder.absolute()}"])
            raise CannotContinue(f"{error}. To go on, run again with {option}") from None
        run.result_status = summary.status.exit_status
        stats.set_final(run.crawler.stats, summary)
        self._summary = summary
        if run.series:
            run.series.write_trend()

    def show_result(self) -> None:
        run = self.run
        summary = self._summary
        console.print_summary(summary, run.folder, run.store.launch(), run.terminal)
        logger.info("The census in %s is %s", run.folder, summary.status.name)
        if run.series and run.series.report:
            run.series.report.show(run.terminal, run.series.folder)
