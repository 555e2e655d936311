"""Item pipelines: items go into the run's store, and from the store come the reports."""

from typing import Self

from scrapy.crawler import Crawler

from webstudy.census.results import reports as census_reports
from webstudy.census.results.queries import page_rows
from webstudy.items import QueryResult, Resources, SourceBatch, SurveyedName
from webstudy.links import reports as link_reports
from webstudy.reporting.text import counted
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.store import now
from webstudy.search import reports as search_reports
from webstudy.spiders.charliespider import CharlieSpider
from webstudy.spiders.metasearch import MetaSearch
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
        self._pages, self._total = self._store.page_count(), 0
        self._progress = self._spider.progress(*self._store.progress())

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
            # A listing on the web has become its archives by the time that the first item comes.
            self._total = self._total or self._store.progress()[2]
            self._progress.advance(steps, counted(self._pages, "page"), self._total)
        return item

    def close_spider(self) -> None:
        spider = self._spider
        self._progress.close()
        self._accepting = False
        try:
            self._store.mark_if_finished()
            summary = census_reports.write_reports(self._store)
            census_reports.show(summary, self._store.folder, spider.terminal())
            spider.export(page_rows(self._store))
        except (BadInput, CannotContinue) as error:
            spider.report_fault(f"{error}. To go on, run again with -a out={self._store.folder}")
        else:
            spider.logger.info("The census in %s is %s", self._store.folder, summary.status)
            spider.exit_status = 3 if spider.went_wrong else summary.exit_status


class LinkPipeline:
    def __init__(self, spider: CharlieSpider) -> None:
        self._spider, self._store = spider, spider.store
        self._accepting = True
        self._seen: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert isinstance(crawler.spider, CharlieSpider)
        return cls(crawler.spider)

    def open_spider(self) -> None:
        self._progress = self._spider.progress("URLs", 0, 1)

    def process_item(self, item: Resources) -> Resources:
        try:
            if self._accepting:
                self._store.add(item.resources)
        except CannotContinue as error:
            self._accepting = False
            self._spider.give_up(str(error))
        before = len(self._seen)
        self._seen.update(resource.url for resource in item.resources)
        self._progress.advance(len(self._seen) - before, "", item.known)
        return item

    def close_spider(self) -> None:
        spider, store = self._spider, self._store
        self._progress.close()
        self._accepting = False
        try:
            with store.transaction():
                store.note(start=spider.start_url, notices=spider.notices)
            rows = spider.conclude()
            if spider.crawl.is_finished and not spider.went_wrong:
                with store.transaction():
                    store.note(finished=now())
            outcome = link_reports.write_reports(store)
            link_reports.show(outcome, store.folder, spider.terminal())
            spider.export(rows)
        except (BadInput, CannotContinue) as error:
            spider.report_fault(str(error))
        else:
            # For a copy, whatever could not be fetched is a finding.
            is_lacking = spider.makes_copies and outcome.summary["unverified"] > 0
            spider.exit_status = outcome.exit_status or int(is_lacking)


class SearchPipeline:
    def __init__(self, spider: MetaSearch) -> None:
        self._spider = spider
        self._results: list[QueryResult] = []
        self._progress = spider.progress("queries", 0, len(spider.job.queries))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert isinstance(crawler.spider, MetaSearch)
        return cls(crawler.spider)

    def process_item(self, item: QueryResult) -> QueryResult:
        self._results.append(item)
        self._progress.advance(1, "")
        return item

    def close_spider(self) -> None:
        spider, results = self._spider, self._results
        self._progress.close()
        latest = spider.latest_result()
        if latest and latest.answers and latest.query not in {each.query for each in results}:
            results.append(latest)
            spider.went_wrong = True
        try:
            queries, given = len(spider.job.queries), spider.arguments.given
            status = search_reports.write_reports(spider.folder, results, queries, given)
            search_reports.show(results, spider.folder, spider.terminal())
            spider.export(row for result in results for row in result.rows)
        except CannotContinue as error:
            spider.report_fault(str(error))
        else:
            spider.exit_status = 3 if spider.went_wrong else status
