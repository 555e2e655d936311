"""`scrapy crawl tablecensus`. See docs/census.md."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response
from scrapy.resolver import dnscache

from webstudy.census.archives.scheduler import read_sources
from webstudy.census.job import EXAMPLES, read_job
from webstudy.census.live.capacity import surveys_at_once
from webstudy.census.live.outage import WITNESSES, OutageWatch
from webstudy.census.live.outcomes import another_address_may_do, shows_network_is_up
from webstudy.census.live.scheduler import SurveyScheduler
from webstudy.census.live.survey import Survey
from webstudy.census.names import Target
from webstudy.census.schema import CENSUS_FORMAT
from webstudy.census.store import CensusStore
from webstudy.items import PageRow, SourceBatch, SurveyedName
from webstudy.pages.scope import SCOPE, Scope
from webstudy.pages.urls import host_of, origin_of, without_port
from webstudy.rendering.renderer import Renderer
from webstudy.rendering.traffic import Access
from webstudy.services import Service, ServiceFailure, check, fallback, get, timeout
from webstudy.spiders import Study


def is_a_page(response: Response) -> bool:
    return response.status == 200


class TableCensus(Study):
    name = "tablecensus"
    examples = EXAMPLES
    export_row = PageRow
    custom_settings = {"ITEM_PIPELINES": {"webstudy.pipelines.CensusPipeline": 300}}

    def policy(self, urls: list[str]) -> Service:
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        return fallback(
            *(check(timeout(seconds, get(url)), is_a_page) for url in urls),
            when=another_address_may_do,
        )

    def prepare(self) -> None:
        self.job = read_job(self.arguments, self.settings["WEBSTUDY_COMMON_CRAWL_URL"])
        self.renderer = (
            None if self.job.render == "never" else Renderer(self.crawler, self.job.render)
        )
        self.store = self.resources.enter_context(
            CensusStore.open(self.run_folder(CENSUS_FORMAT.file_name), write=True)
        )
        self.store.begin(self.job, self.settings)

    def work(self) -> AsyncIterator[SurveyedName | SourceBatch]:
        return self._archives() if self.job.reads_sources else self._sites()

    def _archives(self) -> AsyncIterator[SourceBatch]:
        return read_sources(self.store, self.job, self.settings, self.resources, self.report_fault)

    async def _sites(self) -> AsyncIterator[SurveyedName]:
        watch = None
        if self.settings.getbool("WEBSTUDY_NETWORK_CHECK"):
            watch = OutageWatch(self.store.answering_urls(WITNESSES), self._answers)
        at_once = surveys_at_once(self.settings.getint("CONCURRENT_REQUESTS"))
        sweep = SurveyScheduler(self._survey, self.store.is_outranked, watch, at_once)
        cookies = self.crawler.get_downloader_middleware(CookiesMiddleware)
        async for result in sweep.run(self.store.pending_targets()):
            if cookies:
                cookies.jars.pop(result.name, None)
            yield result

    def _survey(self, target: Target) -> Survey:
        async def fetch(urls: list[str], scope: Scope) -> Response:
            return await self.download(self.policy(urls), {SCOPE: scope, "cookiejar": target.name})

        async def download(url: str, service: Service, meta: dict[str, Any]) -> Response:
            return await self.download(service, meta | {"cookiejar": target.name})

        # Nobody typed the names of a range, but a resolver of the user's own maps them.
        mapped = not str(self.settings["TWISTED_DNS_RESOLVER"]).startswith("scrapy.")
        trusted, render = self.job.is_typed or mapped, None
        if self.renderer:
            access = Access(download, target.hosts() if trusted else ())
            render = partial(self.renderer.render, access)
        return Survey(target, fetch, self.job.analysis, self.job.max_pages, trusted, render)

    async def _answers(self, url: str) -> bool:
        dnscache.pop(without_port(host_of(url)), None)
        meta = {"dont_obey_robotstxt": True, "dont_redirect": True, "dont_cache": True}
        try:
            await self.download(self.policy([f"{origin_of(url)}/robots.txt"]), meta)
        except ServiceFailure as failure:
            return shows_network_is_up(failure.legs[-1])
        return True
