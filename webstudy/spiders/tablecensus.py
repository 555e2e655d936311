"""The table census, which is run as `scrapy crawl tablecensus`. See docs/census.md."""

from collections.abc import AsyncIterator
from functools import cached_property, partial
from typing import Any

from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response
from scrapy.utils.misc import load_object

from webstudy.census.archives.scheduler import read_sources
from webstudy.census.job import ARGUMENTS
from webstudy.census.live.capacity import surveys_at_once
from webstudy.census.live.outage import WITNESSES, OutageWatch
from webstudy.census.live.outcomes import another_address_may_do, shows_network_is_up
from webstudy.census.live.scheduler import SurveyScheduler
from webstudy.census.live.survey import Survey
from webstudy.census.names import Target
from webstudy.census.run import CensusRun
from webstudy.fetching.transport import client_options
from webstudy.items import SourceBatch, SurveyedName
from webstudy.middlewares import ServiceMiddleware
from webstudy.pages.headers import PAGE_STATUSES
from webstudy.pages.urls import host_of, origin_of, without_port
from webstudy.rendering.renderer import renderer_for
from webstudy.rendering.traffic import Access
from webstudy.services import Service, ServiceFailure, check, fallback, get, timeout
from webstudy.services.scope import SCOPE, Scope
from webstudy.spiders import Study


def is_a_page(response: Response) -> bool:
    return response.status in PAGE_STATUSES


class TableCensus(Study[CensusRun]):
    """Counts the data tables and the layout tables of live sites or web archives."""

    name = "tablecensus"
    arguments = ARGUMENTS
    run_class = CensusRun
    pipelines = (
        "webstudy.pipelines.StoreCensus",
        "webstudy.pipelines.SumUpByGroup",
        "webstudy.pipelines.Export",
        "webstudy.pipelines.ReportCensus",
    )

    def policy(self, urls: list[str]) -> Service:
        """Tries each URL in turn until one gives a page, but stops if the site turns us away."""
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        return fallback(
            *(check(timeout(seconds, get(url)), is_a_page) for url in urls),
            when=another_address_may_do,
        )

    def prepare(self) -> None:
        self.renderer = renderer_for(self.crawler, self.run.arguments)
        super().prepare()

    def work(self) -> AsyncIterator[SurveyedName | SourceBatch]:
        if not self.run.job.reads_sources:
            return self._sites()
        from webstudy.fetching.client.streams import Streams  # other runs start sooner without it

        agent, seconds = self.settings["USER_AGENT"], self.settings.getfloat("DOWNLOAD_TIMEOUT")
        return read_sources(self.run, Streams(client_options(self.settings), agent, seconds).open)

    async def _sites(self) -> AsyncIterator[SurveyedName]:
        watch = None
        if self.settings.getbool("WEBSTUDY_NETWORK_CHECK"):
            watch = OutageWatch(self.run.store.answering_urls(WITNESSES), self._answers)
        at_once = surveys_at_once(self.settings.getint("CONCURRENT_REQUESTS"))
        scheduler = SurveyScheduler(self._survey, self.run.store.is_outranked, watch, at_once)
        cookies = self.crawler.get_downloader_middleware(CookiesMiddleware)
        async for result in scheduler.run(self.run.store.pending_targets()):
            if cookies:
                cookies.jars.pop(result.name, None)
            yield result

    def _survey(self, target: Target) -> Survey:
        async def fetch(urls: list[str], scope: Scope) -> Response:
            return await self.download(self.policy(urls), {SCOPE: scope, "cookiejar": target.name})

        async def download(url: str, service: Service, meta: dict[str, Any]) -> Response:
            return await self.download(service, meta | {"cookiejar": target.name})

        # The user did not choose the names of a range one by one, so they may not lead to private
        # addresses, unless a resolver of the user's own sends them there.
        trusted, render = self.run.job.is_typed or self._has_own_resolver, None
        if self.renderer:
            access = Access(download, target.hosts() if trusted else ())
            render = partial(self.renderer.render, access)
        return Survey(target, fetch, self.run.job.analysis, self.run.job.max_pages, trusted, render)

    @cached_property
    def _has_own_resolver(self) -> bool:
        resolver = load_object(self.settings["TWISTED_DNS_RESOLVER"])
        return not resolver.__module__.startswith("scrapy.")

    async def _answers(self, url: str) -> bool:
        """Tests our network by asking the URL's host for robots.txt, with a fresh DNS look-up."""
        middleware = self.crawler.get_downloader_middleware(ServiceMiddleware)
        assert middleware is not None
        middleware.legs.transport.client.look_ups.forget(without_port(host_of(url)))
        meta = {"dont_obey_robotstxt": True, "dont_redirect": True, "dont_cache": True}
        try:
            await self.download(self.policy([f"{origin_of(url)}/robots.txt"]), meta)
        except ServiceFailure as failure:
            return shows_network_is_up(failure.legs[-1])
        return True
