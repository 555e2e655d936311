"""The table census, which is run as `scrapy crawl tablecensus`. See docs/census.md."""

import math
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from webstudy.fetching.legs import Legs
from webstudy.fetching.rendering.renderer import renderer_for
from webstudy.fetching.rendering.traffic import Access
from webstudy.fetching.transport import client_options
from webstudy.items import SourceBatch, SurveyedName
from webstudy.middlewares import ServiceMiddleware
from webstudy.pages.headers import PAGE_STATUSES
from webstudy.pages.urls import host_of, origin_of, without_port
from webstudy.runs.errors import BadInput
from webstudy.services import Service, ServiceFailure, check, fallback, get, timeout
from webstudy.services.scope import SCOPE, Scope
from webstudy.spiders import Study
from webstudy.studies.census.archives.scheduler import read_sources
from webstudy.studies.census.common_crawl.crawling import names_in_crawls, prepare_for_crawls
from webstudy.studies.census.job import ARGUMENTS
from webstudy.studies.census.live.capacity import surveys_at_once
from webstudy.studies.census.live.heavy_pages import HeavyPages
from webstudy.studies.census.live.outage import WITNESSES, OutageWatch
from webstudy.studies.census.live.outcomes import shows_network_is_up
from webstudy.studies.census.live.retries import Hindsight, Retries
from webstudy.studies.census.live.scheduler import SurveyScheduler
from webstudy.studies.census.live.survey import Survey
from webstudy.studies.census.live.visitor import GoesOn, Visitor
from webstudy.studies.census.names import Target
from webstudy.studies.census.recording.writing import Recorder
from webstudy.studies.census.run import CensusRun

_PATIENCE_AT_THE_START = 5.0


def is_a_page(response: Response) -> bool:
    return response.status in PAGE_STATUSES


def retry_pauses(settings: BaseSettings) -> list[float]:
    """Reads WEBSTUDY_RETRY_PAUSES, and raises `BadInput` if it is not a list of seconds."""
    name = "WEBSTUDY_RETRY_PAUSES"
    with suppress(TypeError, ValueError):
        pauses = [float(each) for each in settings.getlist(name)]
        if all(0 <= pause < math.inf for pause in pauses):
            return pauses
    raise BadInput(f"bad setting {name}={settings[name]}: a good value is {name}=1,3,8")


class TableCensus(Study[CensusRun]):
    """Counts the data tables and the layout tables of live sites or web archives."""

    name = "tablecensus"
    arguments = ARGUMENTS
    run_class = CensusRun
    pipelines = (
        "webstudy.pipelines.StoreCensus",
        "webstudy.pipelines.SumUpByGroup",
        "webstudy.exports.Export",
        "webstudy.pipelines.ReportCensus",
    )
    custom_settings = {"WEBSTUDY_REQUESTS_PER_ADDRESS": 10}

    def policy(self, urls: list[str], goes_on: GoesOn | None = None) -> Service:
        """Tries each URL in turn until one gives a page, or `goes_on` says to stop."""
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        tries = (check(timeout(seconds, get(url)), is_a_page) for url in urls)
        return fallback(*tries, when=goes_on)

    def prepare(self) -> None:
        self.renderer = renderer_for(self.crawler, self.run.arguments)
        self._pauses = retry_pauses(self.settings)
        if self.run.arguments.get("crawl"):
            prepare_for_crawls(self.run)
        super().prepare()

    def work(self) -> AsyncIterator[SurveyedName | SourceBatch]:
        if self.run.job.crawls:
            return names_in_crawls(self.run, partial(self.download, meta={}), self._heavy_pages)
        if not self.run.job.reads_sources:
            return self._sites()
        from webstudy.fetching.client.streams import Streams  # other runs start sooner without it

        streams = Streams.from_settings(self.settings, client_options(self.settings))
        return read_sources(self.run, streams.open)

    async def _sites(self) -> AsyncIterator[SurveyedName]:
        settings = self.settings
        store = self.run.store
        checks_network = settings.getbool("WEBSTUDY_NETWORK_CHECK")
        patience = sum(self._pauses) if checks_network else 0
        self._hindsight = Hindsight(min(patience, _PATIENCE_AT_THE_START))
        witnesses = store.answering_urls(WITNESSES)
        watch = OutageWatch(witnesses, self._answers, self._pause_of, self._hindsight, patience)
        servers = self._legs.queues.servers
        scheduler = SurveyScheduler(
            self._survey,
            lambda: servers.waiting if servers else 0,
            watch if checks_network else None,
            surveys_at_once(settings.getint("CONCURRENT_REQUESTS")),
        )
        cookies = self.crawler.get_downloader_middleware(CookiesMiddleware)
        async for result in scheduler.run(store.pending_targets()):
            if cookies:
                cookies.jars.pop(result.name, None)
            yield result

    def _survey(self, target: Target) -> Survey:
        async def fetch(urls: list[str], goes_on: GoesOn, scope: Scope) -> Response:
            meta = {SCOPE: scope, "cookiejar": target.name}
            return await self.download(self.policy(urls, goes_on), meta)

        async def download(url: str, service: Service, meta: dict[str, Any]) -> Response:
            return await self.download(service, meta | {"cookiejar": target.name})

        # The user did not choose the names of a range one by one, so they may not lead to private
        # addresses, unless a resolver of the user's own sends them there.
        trusted = self.run.job.is_typed or self._has_own_resolver
        render = None
        if self.renderer:
            access = Access(download, target.hosts() if trusted else ())
            render = partial(self.renderer.render, access)
        job = self.run.job
        recorder = Recorder(target.name) if job.records else None
        visitor = Visitor(target.name, fetch, job.analysis, self._heavy_pages, render, recorder)
        retries = Retries(self._pauses, self._hindsight)
        return Survey(target, visitor, retries, job.max_pages, trusted, self.run.store.is_outranked)

    @cached_property
    def _heavy_pages(self) -> HeavyPages:
        heavy_pages = HeavyPages(
            self.run.job.analysis,
            self.settings["WEBSTUDY_SIGNS"],
            self.settings.getfloat("WEBSTUDY_PAGE_SECONDS"),
            self.settings.getint("WEBSTUDY_PAGE_MEGABYTES"),
        )
        self.run.resources.callback(heavy_pages.close)
        return heavy_pages

    @cached_property
    def _legs(self) -> Legs:
        middleware = self.crawler.get_downloader_middleware(ServiceMiddleware)
        assert middleware is not None
        return middleware.legs

    @cached_property
    def _has_own_resolver(self) -> bool:
        resolver = load_object(self.settings["TWISTED_DNS_RESOLVER"])
        return not resolver.__module__.startswith("scrapy.")

    def _pause_of(self, url: str) -> float:
        return self._legs.queues.pacing.wait(host_of(url))

    async def _answers(self, url: str) -> bool:
        """Tests our network by asking the URL's host for robots.txt, with a fresh DNS look-up."""
        self._legs.transport.client.look_ups.forget(without_port(host_of(url)))
        meta = {"dont_obey_robotstxt": True, "dont_redirect": True, "dont_cache": True}
        try:
            await self.download(self.policy([f"{origin_of(url)}/robots.txt"]), meta)
        except ServiceFailure as failure:
            return shows_network_is_up(failure.legs[-1])
        return True
