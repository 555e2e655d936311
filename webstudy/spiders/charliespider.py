"""The link checker, which is run as `scrapy crawl charliespider`. See docs/links.md."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any, ClassVar

from scrapy.http import Response

from webstudy.fetching.rendering.renderer import renderer_for
from webstudy.fetching.rendering.traffic import RenderAccess
from webstudy.fetching.retrying import is_transient_failure
from webstudy.pages.urls import host_of
from webstudy.services import Service, ServiceFailure, fallback, get, head, retry, timeout
from webstudy.services.scope import SCOPE, Scope
from webstudy.spiders import Study
from webstudy.studies.links.checking import visiting
from webstudy.studies.links.checking.classifying import get_may_succeed
from webstudy.studies.links.checking.crawling import Crawl
from webstudy.studies.links.checking.frontier import Frontier
from webstudy.studies.links.checking.visiting import (
    RETRY,
    Login,
    ReadLevel,
    VisitRequest,
    VisitResult,
)
from webstudy.studies.links.items import Resources
from webstudy.studies.links.plan import CHECK_ARGUMENTS
from webstudy.studies.links.run import LinkRun

_CONCURRENCY = 64


class CharlieSpider(Study[LinkRun]):
    """Checks the links of a site or a folder, and finds its orphaned pages."""

    name = "charliespider"
    arguments = CHECK_ARGUMENTS
    run_class = LinkRun
    pipelines: ClassVar[tuple[str | type, ...]] = (
        "webstudy.studies.links.pipelines.StoreLinks",
        "webstudy.studies.links.pipelines.ReportLinks",
    )
    custom_settings = {
        "CONCURRENT_REQUESTS": _CONCURRENCY,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
        "DOWNLOAD_DELAY": 0.1,
    }

    def policy(self, request: VisitRequest) -> Service:
        """Returns the service for one URL: HEAD where that will do, and GET where HEAD fails."""
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        headers = self.headers_for(request)
        service = timeout(seconds, get(request.url, headers=headers))
        if request.level is ReadLevel.EXISTENCE:
            by_head = timeout(seconds, head(request.url, headers=headers))
            return fallback(by_head, service, when=get_may_succeed)
        if request.is_start:  # `Crawl.run` retries the other URLs at its end
            return retry(service, RETRY.attempts, RETRY.first_pause, when=is_transient_failure)
        return service

    def headers_for(self, request: VisitRequest) -> dict[str, str]:
        """Returns the Referer and the login's headers, which may replace that Referer."""
        headers = {"Referer": request.referrer} if request.referrer else {}
        headers |= self.login.headers_for(request.url)
        if request.login:
            headers["Authorization"] = request.login.decode()
        return headers

    def prepare(self) -> None:
        self.renderer = renderer_for(self.crawler, self.run.arguments)
        super().prepare()
        self.plan = self.run.plan
        self.login = Login(self.plan)
        concurrency = self.settings.getint("CONCURRENT_REQUESTS") or _CONCURRENCY
        self.frontier = Frontier(self.plan, self.run.ignores, is_mirror=self.run.is_mirror)
        self.crawl = Crawl(self.plan, self.frontier, self.visit, concurrency, self.run.earlier)
        self.run.left_out = self.frontier.left_out

    async def work(self) -> AsyncIterator[Resources]:
        run = self.run
        crawl = self.crawl
        if run.site:
            for batch in run.read_files(self.frontier.plan_external):
                yield batch
        else:
            await crawl.visit_start_page()
            run.start_url = crawl.start_url
        async for batch in crawl.run():
            yield batch
        for url, why in self.frontier.unread_sitemaps.items():
            run.notices.append(f"the sitemap {url} was not used: {why}")
        if crawl.is_finished and not run.site:
            await crawl.check_for_outage(self.visit_uncached)
            await crawl.check_for_masking(self.visit_uncached)
        run.is_finished = crawl.is_finished

    async def visit(self, request: VisitRequest) -> VisitResult:
        """Visits one URL, or takes the result from the link cache, and renders the site's pages."""
        url = request.url
        level = request.level
        if url in self.crawl.masked:
            return VisitResult(self.crawl.masked[url])
        is_only_checked = level in (ReadLevel.EXISTENCE, ReadLevel.ANCHORS)
        is_cacheable = is_only_checked and not self.is_own_host(url) and not request.login
        cache = self.run.cache if is_cacheable else None
        cached = cache.get(url, level) if cache else None
        if cached:
            return cached
        result = await visiting.visit(request, self.plan, self.fetch)
        # A page whose links we follow is ours, even on a host that the start has just moved to.
        if self.renderer and (level is ReadLevel.LINKS or self.is_own_host(url)):
            render = partial(self.renderer.render, self._browser_access(url))
            await visiting.render(result, level, render)
        if cache:
            cache.put(result, level)
        return result

    async def visit_uncached(self, request: VisitRequest) -> VisitResult:
        """Visits a URL on the web, bypassing the link cache and whatever a mirror has stored."""
        return await visiting.visit(request, self.plan, partial(CharlieSpider.fetch, self))

    async def fetch(self, request: VisitRequest, scope: Scope) -> Response:
        """Fetches one URL without following its redirect, or raises `ServiceFailure`."""
        # Each redirect is a URL of its own, so that none is fetched twice, or with the login.
        meta = {SCOPE: scope, "dont_redirect": True}
        return await self._download_logged_in(request.url, self.policy(request), meta)

    def is_own_host(self, url: str) -> bool:
        """True if a URL is on the start page's host, before or after its redirects."""
        return host_of(url) in (host_of(self.plan.url), host_of(self.crawl.start_url))

    def _browser_access(self, page: str) -> RenderAccess:
        """Returns what the browser may fetch, and with which login, while it renders a page."""

        def why_refused(url: str) -> str:
            is_local = self.is_own_host(url) or host_of(url) == host_of(page)
            if not (is_local or self.plan.external):
                return "on another host (external=0)"
            return "excluded" if self.plan.excludes(url) else ""

        def login_for(url: str) -> dict[str, str]:
            return self.login.headers_for(url) if self.plan.login_for(page) else {}

        return RenderAccess(
            self._download_logged_in, (host_of(self.plan.url),), login_for, why_refused
        )

    async def _download_logged_in(
        self, url: str, service: Service, meta: dict[str, Any]
    ) -> Response:
        meta["dont_merge_cookies"] = "Cookie" in self.plan.login_for(url)
        try:
            response = await self.download(service, meta)
        except ServiceFailure as failure:
            self.login.keep_cookies(url, failure.legs[-1].response)
            raise
        self.login.keep_cookies(url, response)
        return response
