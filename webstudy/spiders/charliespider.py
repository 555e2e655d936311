"""`scrapy crawl charliespider`. See docs/links.md."""

from collections.abc import AsyncIterator, Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from scrapy.http import Response

from webstudy.items import ProblemRow, Resources
from webstudy.links.cache import Cache
from webstudy.links.crawling import Crawl
from webstudy.links.findings import Findings
from webstudy.links.folder import Folder
from webstudy.links.login import Login
from webstudy.links.plan import CHECK_EXAMPLES, read_plan
from webstudy.links.store import LINKS_FORMAT, LinkStore
from webstudy.links.verdicts import get_may_differ
from webstudy.links.visiting import Need, Visit, render, visit
from webstudy.pages.scope import SCOPE, Scope
from webstudy.pages.urls import host_of
from webstudy.rendering.renderer import Renderer
from webstudy.rendering.traffic import Access
from webstudy.services import Service, ServiceFailure, fallback, get, head, timeout
from webstudy.spiders import Study


class CharlieSpider(Study):
    name = "charliespider"
    examples = CHECK_EXAMPLES
    export_row: ClassVar[type] = ProblemRow
    makes_copies = False
    custom_settings = {
        "ITEM_PIPELINES": {"webstudy.pipelines.LinkPipeline": 300},
        "CONCURRENT_REQUESTS": 64,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
        "DOWNLOAD_DELAY": 0.1,
    }

    def policy(self, url: str, head_first: bool) -> Service:
        seconds, login = self.settings.getfloat("DOWNLOAD_TIMEOUT"), self.login.headers_for(url)
        methods = (head, get) if head_first else (get,)
        return fallback(
            *(timeout(seconds, method(url, headers=login)) for method in methods),
            when=get_may_differ,
        )

    def prepare(self) -> None:
        self.plan = read_plan(self.arguments)
        self.login = Login(self.plan)
        mode = self.plan.render
        self.renderer = None if mode == "never" else Renderer(self.crawler, mode)
        start = self.arguments.get("start")
        if self.plan.root and start and not (self.plan.root / start).exists():
            raise self.arguments.bad("start", "there is no such file in the folder")
        cache = self.arguments.get("cache")
        self.cache = Cache(Path(cache).expanduser()) if cache else None
        folder = self.run_folder(LINKS_FORMAT.file_name)
        self.store = self.resources.enter_context(LinkStore.open(folder, write=True))
        self.store.begin(self.plan, self.name)
        at_once = self.settings.getint("CONCURRENT_REQUESTS") or 64
        self.crawl = Crawl(self.plan, self.visit, at_once, copies=self.makes_copies)
        self.start_url: str | None = None
        self.notices: list[str] = []

    async def work(self) -> AsyncIterator[Resources]:
        if self.plan.root:
            max_bytes = self.settings.getint("DOWNLOAD_MAXSIZE")
            folder = Folder(self.plan, self.plan.root, self.store.folder, max_bytes)
            self.notices = folder.notices
            if start := folder.served(Path(self.arguments.get("start", "/")).as_posix()):
                self.start_url = folder.url_of(start)
            else:
                self.notices.append("with no index file, orphans are unknown: give start=FILE")
            for batch in folder.read(self.crawl.check_outside):
                yield batch
        else:
            await self.crawl.land()
            self.start_url = self.crawl.start
        async for batch in self.crawl.run():
            yield batch

    async def visit(self, url: str, need: Need, from_private: bool) -> Visit:
        is_shallow = need in (Need.EXISTENCE, Need.ANCHORS)
        cache = self.cache if is_shallow and not self._is_own(url) else None
        if cache and (known := cache.get(url, need)):
            return known
        result = await visit(url, need, from_private, self.plan, self._fetch)
        # What is followed may be on a host that the start page has only just redirected to.
        if self.renderer and (need is Need.LINKS or self._is_own(url)):
            await render(result, need, partial(self.renderer.render, self._access(url)))
        if cache:
            cache.put(result, need)
        return result

    def conclude(self) -> Iterable[object]:
        """Called once all is stored. Gives the rows for `-O`."""
        if self.cache:
            self.cache.save()
        return Findings(self.store).problems() if self.settings["FEEDS"] else ()

    def _is_own(self, url: str) -> bool:
        return host_of(url) in (host_of(self.plan.url), host_of(self.crawl.start))

    def _access(self, page: str) -> Access:
        def objection_to(url: str) -> str:
            if not (self.plan.external or self._is_own(url) or host_of(url) == host_of(page)):
                return "on another host (external=0)"
            return "excluded" if self.plan.exclude and self.plan.exclude.search(url) else ""

        def login_for(url: str) -> dict[str, str]:
            return self.login.headers_for(url) if self.plan.login_for(page) else {}

        return Access(self._download, (host_of(self.plan.url),), login_for, objection_to)

    async def _fetch(self, url: str, head_first: bool, scope: Scope) -> Response:
        # Each redirect is a URL of its own, so that none is fetched twice, or with the login.
        meta = {SCOPE: scope, "dont_redirect": True}
        return await self._download(url, self.policy(url, head_first), meta)

    async def _download(self, url: str, service: Service, meta: dict[str, Any]) -> Response:
        meta["dont_merge_cookies"] = "Cookie" in self.plan.login_for(url)
        try:
            response = await self.download(service, meta)
        except ServiceFailure as failure:
            self.login.keep_cookies(url, failure.legs[-1].response)
            raise
        self.login.keep_cookies(url, response)
        return response
