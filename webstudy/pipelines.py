"""The item pipelines of the census, which close in this order:

1. `StoreCensus` stores each surveyed site and each batch of archived pages.
2. `SumUpByGroup` aggregates the stored sites into the per-letter summary table.
3. `exports.Export` gives a record of each page to the pipelines in `ITEM_PIPELINES`, and to `-O`.
4. `ReportCensus` writes the reports.

The other studies keep theirs in their own packages. To add one, see docs/extending.md.
"""

import asyncio
import logging

from webstudy.items import SourceBatch, SurveyedName
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import counted
from webstudy.runs.run import StudyPipeline
from webstudy.studies.census.results import console, figures, reports
from webstudy.studies.census.run import CensusRun

logger = logging.getLogger(__name__)


class StoreCensus(StudyPipeline[CensusRun]):
    """Stores each item whole or not at all, so that a census can resume after any stop."""

    def open_spider(self) -> None:
        self._pages = self.run.store.page_count()
        self._total = 0
        self._progress = self.run.progress(*self.run.store.progress())
        self._write_lock = asyncio.Lock()
        self.run.store.save_faults(())

    async def process_item(self, item: SurveyedName | SourceBatch) -> SurveyedName | SourceBatch:
        store = self.run.store
        if isinstance(item, SurveyedName):
            async with self._write_lock:
                await self._add_name(item)
            steps = 1
            pages = len(item.pages)
        else:
            store.add_batch(item)
            steps = int(item.finished)
            pages = len(item.captures)
        self._pages += pages
        # A listing on the web has been replaced by its archives before the first item comes.
        self._total = self._total or store.progress().total
        self._progress.advance(steps, counted(self._pages, "page"), self._total)
        return item

    def close_spider(self) -> None:
        self._progress.close()
        self.run.store.mark_if_finished()
        self.run.store.save_faults(self.run.faults)
        if self.run.series:
            self.run.series.check()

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
            groupings = reports.groupings_to_report(self.run.store)
            self.run.store.choose_pages(groupings)
            self.run.totals = figures.sum_up(self.run.store, groupings)
        reports.write_summary_tables(self.run.folder, self.run.totals)


class ReportCensus(StudyPipeline[CensusRun]):
    """Writes report.html and the other files, and prints the summary table."""

    def close_spider(self) -> None:
        run = self.run
        if run.totals is None:  # summing up has failed, and has said why
            return
        try:
            summary = reports.write_reports(run.store, run.totals, run.faults)
        except CannotContinue as error:
            raise CannotContinue(f"{error}. To go on, run again with -a out={run.folder}") from None
        run.result_status = summary.status.exit_status
        console.print_summary(summary, run.folder, run.terminal)
        logger.info("The census in %s is %s", run.folder, summary.status.name)
        if run.series:
            run.series.write_trend().show(run.terminal, run.series.folder)
