"""Finds the crawl for `await service` and `service.run()`, or starts one."""

import asyncio
import inspect
from collections.abc import Awaitable, Coroutine, Mapping
from typing import Any, Protocol

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import load_object

# It is named and not imported, as services are only values until one is run.
_STANDALONE_CRAWL = "webstudy.fetching.standalone.StandaloneCrawl"


class ServiceRunner(Protocol):
    """What runs the services of one crawler."""

    loop: asyncio.AbstractEventLoop

    async def run(self, service: Any, meta: dict[str, Any]) -> Response:
        """Runs a `Service`, whose legs all get this meta, or raises `ServiceFailure`."""


RUNNERS: dict[Crawler, ServiceRunner] = {}
"""The crawlers that have the add-on and have not stopped."""


def require_add_on(spider: object) -> None:
    """Raises `RuntimeError` if this is a running spider whose project lacks the add-on."""
    crawler = getattr(spider, "crawler", None)
    if crawler and crawler.crawling and crawler not in RUNNERS:
        raise RuntimeError(
            'services need this in the settings: ADDONS = {"webstudy.fetching.Services": 100}'
        )


def run_standalone(service: Awaitable[Response], settings: Mapping[str, Any]) -> Response:
    """Runs a service in a crawl of its own, and waits for it."""
    if _runners_of_this_loop():
        raise RuntimeError("run() would hold up the whole crawl: write `await service` instead")
    response: Response = load_object(_STANDALONE_CRAWL)(service, settings).wait()
    return response


def coroutine_for(service: Awaitable[Response]) -> Coroutine[Any, Any, Response]:
    """Returns a coroutine that runs the service in the caller's crawl, or in one of its own."""
    spider = _awaiting_spider()
    require_add_on(spider)
    runners = _runners_of_this_loop()
    if spider and spider.crawler in RUNNERS:
        runners = [RUNNERS[spider.crawler]]
    if len(runners) > 1:
        raise RuntimeError("several crawls are running: await the service in a spider's method")
    if runners:
        return runners[0].run(service, {})
    standalone: Coroutine[Any, Any, Response] = load_object(_STANDALONE_CRAWL)(service, {}).result()
    return standalone


def _awaiting_spider() -> Spider | None:
    """Returns the nearest spider up the call stack whose method is running, if there is one."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            if isinstance(owner, Spider) and hasattr(owner, "crawler"):
                return owner
        frame = frame.f_back
    return None


def _runners_of_this_loop() -> list[ServiceRunner]:
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return []
    return [runner for runner in list(RUNNERS.values()) if runner.loop is loop]
