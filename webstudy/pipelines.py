"""Item pipelines: items go into the run's store, and from the store come the reports."""

from typing import Self

from scrapy.crawler import Crawler

from webstudy.census.reports import show, write_reports
from webstudy.census.results import page_rows
from webstudy.errors import BadInput, CannotContinue
from webstudy.items import SourceBatch, SurveyedName
from webstudy.reporting.terminal import Progress
from webstudy.reporting.text import counted
from webstudy.spiders.tablecensus import TableCensus


class CensusPipeline:
    def __init__(self, spider: TableCensus) -> None:
        self._spider, self._store = spider, spider.store
        self._accepting = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert isinstance(crawler.spider, TableCensus)
        return cls(crawler.spider)

    def open_spider(self) -> None:
        self._pages = self._store.page_count()
        self._progress = Progress(*self._store.progress())

    def process_item(self, item: SurveyedName | SourceBatch) -> SurveyedName | SourceBatch:
        if not self._accepting:  # a later checkpoint must not be stored past a lost one
            return item
        try:
            self._accepting = False
            if isinstance(item, SurveyedName):
                self._store.add_name(item)
                steps, pages = 1, len(item.pages)
            else:
                self._store.add_batch(item)
                steps, pages = int(item.finished), len(item.captures)
            self._accepting = True
        except (BadInput, CannotContinue) as error:
            self._spider.give_up(str(error))
        else:
            self._pages += pages
            self._progress.advance(steps, counted(self._pages, "page"))
        return item

    def close_spider(self) -> None:
        spider = self._spider
        self._progress.close()
        self._accepting = False
        try:
            self._store.mark_if_finished()
            summary = write_reports(self._store)
            show(summary, self._store.folder, spider.terminal())
            spider.export(page_rows(self._store))
        except (BadInput, CannotContinue) as error:
            spider.report_fault(f"{error}. To go on, run again with -a out={self._store.folder}")
        else:
            spider.logger.info("The census in %s is %s", self._store.folder, summary.status)
            spider.exit_status = 3 if spider.went_wrong else summary.exit_status
