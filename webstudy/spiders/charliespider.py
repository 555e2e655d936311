"""`scrapy crawl charliespider`. See docs/links.md."""

from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import ClassVar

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
from webstudy.links.visiting import Need, Visit, visit
from webstudy.scope import SCOPE, Scope
from webstudy.services import Service, ServiceFailure, fallback, get, head, timeout
from webstudy.spiders import Study
from webstudy.urls import host_of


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
        own_hosts = (host_of(self.plan.url), host_of(self.crawl.start))
        is_shallow = need in (Need.EXISTENCE, Need.ANCHORS)
        cache = self.cache if is_shallow and host_of(url) not in own_hosts else None
        if cache and (known := cache.get(url, need)):
            return known
        result = await visit(url, need, from_private, self.plan, self._fetch)
        if cache:
            cache.put(result, need)
        return result

    def conclude(self) -> Iterable[object]:
        """Called once all is stored. Gives the rows for `-O`."""
        if self.cache:
            self.cache.save()
        return Findings(self.store).problems() if self.settings["FEEDS"] else ()

    async def _fetch(self, url: str, head_first: bool, scope: Scope) -> Response:
        # Each redirect is a URL of its own, so that none is fetched twice, or with the login.
        meta = {SCOPE: scope, "dont_redirect": True}
        meta["dont_merge_cookies"] = "Cookie" in self.plan.login_for(url)
        try:
            response = await self.download(self.policy(url, head_first), meta)
        except ServiceFailure as failure:
            self.login.keep_cookies(url, failure.legs[-1].response)
            raise
        self.login.keep_cookies(url, response)
        return response
