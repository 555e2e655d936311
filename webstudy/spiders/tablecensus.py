"""The table census, which is run as `scrapy crawl tablecensus`. See docs/census.md."""

from collections.abc import AsyncIterator
from functools import partial

from scrapy.http import Response

from webstudy.fetching.rendering.renderer import renderer_for
from webstudy.fetching.transport import client_options
from webstudy.items import SourceBatch, SurveyedName
from webstudy.middlewares import fetch_control
from webstudy.pages.headers import PAGE_STATUSES
from webstudy.services import Service, check, fallback, get, timeout
from webstudy.spiders import Study
from webstudy.studies.census.archives.heavy_pages import BoundedWorker
from webstudy.studies.census.archives.scheduler import read_sources
from webstudy.studies.census.common_crawl.crawling import names_in_crawls, prepare_for_crawls
from webstudy.studies.census.job import ARGUMENTS
from webstudy.studies.census.live.crawl import LiveCensus, read_backoff
from webstudy.studies.census.live.fetcher import TriesNext
from webstudy.studies.census.live.inspection import PageInspector
from webstudy.studies.census.run import CensusRun


def is_a_page(response: Response) -> bool:
    """True if the response has a status whose body counts as a page: 200 or 203."""
    return response.status in PAGE_STATUSES


class TableCensus(Study[CensusRun]):
    """Counts the data tables and the layout tables of live sites or web archives."""

    name = "tablecensus"
    arguments = ARGUMENTS
    run_class = CensusRun
    pipelines = (
        "webstudy.pipelines.StoreCensus",
        "webstudy.pipelines.SumUpByGroup",
        "webstudy.pipelines.ReportCensus",
    )
    custom_settings = {"WEBSTUDY_REQUESTS_PER_ADDRESS": 10}

    def policy(self, urls: list[str], tries_next: TriesNext | None = None) -> Service:
        """Tries each URL in turn until one gives a page, or `tries_next` says to stop."""
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        attempts = (check(timeout(seconds, get(url)), is_a_page) for url in urls)
        return fallback(*attempts, when=tries_next)

    def prepare(self) -> None:
        self.renderer = renderer_for(self.crawler, self.run.arguments)
        self._backoff = read_backoff(self.settings)
        if self.run.arguments.get("crawl"):
            prepare_for_crawls(self.run)
        super().prepare()

    def work(self) -> AsyncIterator[SurveyedName | SourceBatch]:
        if self.run.job.crawls:
            return names_in_crawls(self.run, partial(self.download, meta={}), self._new_inspector())
        if self.run.job.reads_sources:
            return self._saved_pages()
        return self._live_sites()

    def _live_sites(self) -> AsyncIterator[SurveyedName]:
        census = LiveCensus(
            run=self.run,
            policy=self.policy,
            download=self.download,
            control=fetch_control(self.crawler),
            backoff=self._backoff,
            inspector=self._new_inspector(),
            renderer=self.renderer,
        )
        return census.results()

    def _saved_pages(self) -> AsyncIterator[SourceBatch]:
        from webstudy.fetching.client.streams import UrlOpener  # other runs start sooner without it

        streams = UrlOpener.from_settings(self.settings, client_options(self.settings))
        return read_sources(self.run, streams.open, self._new_worker())

    def _new_inspector(self) -> PageInspector:
        return PageInspector(self._new_worker(self.settings["WEBSTUDY_SIGNS"]))

    def _new_worker(self, signs: str = "") -> BoundedWorker:
        seconds = self.settings.getfloat("WEBSTUDY_PAGE_SECONDS")
        megabytes = self.settings.getint("WEBSTUDY_PAGE_MEGABYTES")
        worker = BoundedWorker(seconds, megabytes, signs)
        self.run.resources.callback(worker.close)
        return worker
