"""The link checker, which is run as `scrapy crawl charliespider`. See docs/links.md."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any, ClassVar

from scrapy.http import Response

from webstudy.fetching.rendering.renderer import renderer_for
from webstudy.fetching.rendering.traffic import Access
from webstudy.items import Resources
from webstudy.pages.urls import host_of
from webstudy.runs.errors import CannotContinue
from webstudy.services import Service, ServiceFailure, fallback, get, head, timeout
from webstudy.services.scope import SCOPE, Scope
from webstudy.spiders import Study
from webstudy.studies.links.checking.crawling import Crawl
from webstudy.studies.links.checking.frontier import Frontier
from webstudy.studies.links.checking.login import Login
from webstudy.studies.links.checking.outage import rule_out_an_outage
from webstudy.studies.links.checking.verdicts import get_may_differ
from webstudy.studies.links.checking.visiting import Asked, Need, Visit, render, visit
from webstudy.studies.links.plan import CHECK_ARGUMENTS
from webstudy.studies.links.run import LinkRun


class CharlieSpider(Study[LinkRun]):
    """Checks the links of a site or a folder, and finds its orphaned pages."""

    name = "charliespider"
    arguments = CHECK_ARGUMENTS
    run_class = LinkRun
    pipelines: ClassVar[tuple[str | type, ...]] = (
        "webstudy.studies.links.pipelines.StoreLinks",
        "webstudy.exports.Export",
        "webstudy.studies.links.pipelines.ReportLinks",
    )
    custom_settings = {
        "CONCURRENT_REQUESTS": 64,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
        "DOWNLOAD_DELAY": 0.1,
    }

    def policy(self, asked: Asked) -> Service:
        """Asks with HEAD where that will do, and with GET where HEAD fails."""
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        headers = self.headers_for(asked)
        methods = (head, get) if asked.need is Need.EXISTENCE else (get,)
        return fallback(
            *(timeout(seconds, method(asked.url, headers=headers)) for method in methods),
            when=get_may_differ,
        )

    def headers_for(self, asked: Asked) -> dict[str, str]:
        """Gives the Referer and the login's headers, which may have a Referer of the user's own."""
        referer = {"Referer": asked.referrer} if asked.referrer else {}
        return referer | self.login.headers_for(asked.url)

    def prepare(self) -> None:
        self.renderer = renderer_for(self.crawler, self.run.arguments)
        super().prepare()
        self.plan = self.run.plan
        self.login = Login(self.run.plan)
        at_once = self.settings.getint("CONCURRENT_REQUESTS") or 64
        self.frontier = Frontier(self.plan, self.run.ignores, copies=self.run.makes_copies)
        self.crawl = Crawl(self.plan, self.frontier, self.visit, at_once)
        self.run.left_out = self.frontier.left_out

    async def work(self) -> AsyncIterator[Resources]:
        run = self.run
        crawl = self.crawl
        if run.site:
            for batch in run.site.read(self.frontier.check_outside):
                yield batch
            if run.site.unread.keys() >= set(run.site.to_read()):
                raise CannotContinue("nothing was checked: no file could be read")
        else:
            await crawl.land()
            run.start_url = crawl.start
        async for batch in crawl.run():
            yield batch
        for url, why in self.frontier.unread_sitemaps.items():
            run.notices.append(f"the sitemap {url} was not used: {why}")
        if crawl.is_finished and not run.site:
            await rule_out_an_outage(crawl.start, self.frontier, self._ask_again)
        run.is_finished = crawl.is_finished

    async def _ask_again(self, url: str) -> Visit:
        """Asks whether a page answers, past the cache and whatever a mirror has stored."""
        return await visit(
            Asked(url, Need.EXISTENCE), self.plan, partial(CharlieSpider.fetch, self)
        )

    async def visit(self, asked: Asked) -> Visit:
        """Finds out what is asked about one URL, from the link cache where that is allowed."""
        url = asked.url
        need = asked.need
        is_shallow = need in (Need.EXISTENCE, Need.ANCHORS)
        cache = self.run.cache if is_shallow and not self._is_own(url) else None
        known = cache.get(url, need) if cache else None
        if known:
            return known
        result = await visit(asked, self.plan, self.fetch)
        # A page whose links we follow is ours, even on a host that the start has just moved to.
        if self.renderer and (need is Need.LINKS or self._is_own(url)):
            await render(result, need, partial(self.renderer.render, self._access(url)))
        if cache:
            cache.put(result, need)
        return result

    def _is_own(self, url: str) -> bool:
        return host_of(url) in (host_of(self.plan.url), host_of(self.crawl.start))

    def _access(self, page: str) -> Access:
        def objection_to(url: str) -> str:
            if not (self.plan.external or self._is_own(url) or host_of(url) == host_of(page)):
                return "on another host (external=0)"
            return "excluded" if self.plan.excludes(url) else ""

        def login_for(url: str) -> dict[str, str]:
            return self.login.headers_for(url) if self.plan.login_for(page) else {}

        return Access(self._download, (host_of(self.plan.url),), login_for, objection_to)

    async def fetch(self, asked: Asked, scope: Scope) -> Response:
        """Fetches one URL without following its redirect, or raises `ServiceFailure`."""
        # Each redirect is a URL of its own, so that none is fetched twice, or with the login.
        meta = {SCOPE: scope, "dont_redirect": True}
        return await self._download(asked.url, self.policy(asked), meta)

    async def _download(self, url: str, service: Service, meta: dict[str, Any]) -> Response:
        meta["dont_merge_cookies"] = "Cookie" in self.plan.login_for(url)
        try:
            response = await self.download(service, meta)
        except ServiceFailure as failure:
            self.login.keep_cookies(url, failure.legs[-1].response)
            raise
        self.login.keep_cookies(url, response)
        return response
