"""Finds what is to run a service that is awaited, or run by itself."""

import asyncio
import inspect
from collections.abc import Coroutine, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import load_object

if TYPE_CHECKING:
    from webstudy.services.nodes import Service

# It is named and not imported, as services are only values until one is run.
_LONE_CRAWL = "webstudy.fetching.standalone.LoneCrawl"


class Runner(Protocol):
    """What runs the services of one crawler."""

    loop: asyncio.AbstractEventLoop

    async def run(self, service: "Service", meta: dict[str, Any]) -> Response: ...


RUNNERS: dict[Crawler, Runner] = {}
"""The crawlers that have the add-on and have not stopped."""


def require_the_add_on(spider: object) -> None:
    """Raises `RuntimeError` if this is a running spider whose project lacks the add-on."""
    crawler = getattr(spider, "crawler", None)
    if crawler and crawler.crawling and crawler not in RUNNERS:
        raise RuntimeError(
            'services need this in the settings: ADDONS = {"webstudy.fetching.Services": 100}'
        )


def run_alone(service: "Service", settings: Mapping[str, Any]) -> Response:
    """Runs a service in a crawl of its own, and waits for it."""
    if _runners_of_this_loop():
        raise RuntimeError("run() would hold up the whole crawl: write `await service` instead")
    response: Response = load_object(_LONE_CRAWL)(service, settings).wait()
    return response


def awaitable(service: "Service") -> Coroutine[Any, Any, Response]:
    """Gives what runs the service for the code that is awaiting it."""
    spider = _awaiting_spider()
    require_the_add_on(spider)
    runners = _runners_of_this_loop()
    if spider and spider.crawler in RUNNERS:
        runners = [RUNNERS[spider.crawler]]
    if len(runners) > 1:
        raise RuntimeError("several crawls are running: await the service in a spider's method")
    if runners:
        return runners[0].run(service, {})
    alone: Coroutine[Any, Any, Response] = load_object(_LONE_CRAWL)(service, {}).result()
    return alone


def _awaiting_spider() -> Spider | None:
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            if isinstance(owner, Spider) and hasattr(owner, "crawler"):
                return owner
        frame = frame.f_back
    return None


def _runners_of_this_loop() -> list[Runner]:
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return []
    return [runner for runner in list(RUNNERS.values()) if runner.loop is loop]
