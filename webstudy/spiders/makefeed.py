"""`scrapy crawl makefeed`. See docs/makefeed.md."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator

from scrapy.http import Response

from webstudy.feeds.addresses import Address
from webstudy.fetching.closing import is_closing
from webstudy.items import FeedRow
from webstudy.services import Service, ServiceFailure, get, retry, timeout
from webstudy.spiders import Study

_SLICE = 0.02
_GLANCE = 0.1
_PASSING = ("dns", "refused", "reset", "timeout", 408, 429, 500, 502, 503, 504)
_ACCEPT = {"Accept": "application/rss+xml, application/atom+xml, application/xml;q=0.9, */*;q=0.5"}


def may_pass(failure: ServiceFailure) -> bool:
    leg = failure.legs[-1]
    return leg.kind in _PASSING or leg.status in _PASSING


class MakeFeed(Study):
    name = "makefeed"
    examples = {"config": "feeds.toml", "state": "feeds.state", "feeds": "acme,intranet"}
    export_row = FeedRow
    custom_settings = {
        "ITEM_PIPELINES": {
            "webstudy.feeds.stages.FeedPump": 100,
            "webstudy.feeds.stages.BuildTrees": 200,
            "webstudy.feeds.stages.MarkUp": 300,
            "webstudy.feeds.stages.Index": 400,
            "webstudy.feeds.stages.CheckFeed": 500,
            "webstudy.feeds.stages.Aggregate": 600,
            "webstudy.feeds.stages.SendFeed": 700,
            "webstudy.feeds.stages.Report": 800,
        },
        "DOWNLOAD_MAXSIZE": 64 * 1024 * 1024,
        "DOWNLOAD_TIMEOUT": 20,
        "WEBSTUDY_DELIVERY_TIMEOUT": 600,
        "WEBSTUDY_KEEP_DAYS": 14,
    }

    def policy(self, url: str) -> Service:
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        return retry(timeout(seconds, get(url, headers=_ACCEPT)), attempts=3, when=may_pass)

    def prepare(self) -> None:
        from webstudy.feeds.run import Run  # not at the start of every command

        self.run = Run(self.arguments, self.settings, self.resources, self.run_folder)
        self.line_is_empty = asyncio.Event()

    async def work(self) -> AsyncIterator[object]:
        self.run.secrets.guard_the_log()
        sources = dict.fromkeys(self.run.config.sources)
        remote = [source for source in sources if source.is_remote]
        answers = dict(zip(remote, await asyncio.gather(*map(self._fetch, remote)), strict=True))
        if all(isinstance(answers.get(source), str) for source in sources):
            self.report_fault("no source could be fetched")
        if await self.in_slices(self.run.take_in(answers), lambda: False):
            answers.clear()
            self.stopping = asyncio.ensure_future(self._until_closing())
            for edition in self.run.editions:
                yield edition
            await self.line_is_empty.wait()
            self.stopping.cancel()

    async def in_slices(self, steps: Iterator[None], is_in_the_way: Callable[[], bool]) -> bool:
        """Does the steps, and lets other work in between. False if the run is stopped meanwhile."""
        began = time.perf_counter()
        for _ in steps:
            if time.perf_counter() - began > _SLICE:
                await asyncio.sleep(_SLICE if is_in_the_way() else 0)
                if is_closing(self.crawler):
                    return False
                began = time.perf_counter()
        return True

    async def _until_closing(self) -> None:
        while not is_closing(self.crawler):
            await asyncio.sleep(_GLANCE)

    async def _fetch(self, source: Address) -> Response | str:
        """The answer, or why there is none."""
        try:
            return await self.download(self.policy(source.url().geturl()), {})
        except ValueError as error:
            return str(error)
        except ServiceFailure as failure:
            return f"it cannot be fetched: {failure.legs[-1].kind} ({failure.legs[-1].detail})"
