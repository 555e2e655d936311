"""Where a service runs: in the crawl of the spider that awaits it, or in a `Session`."""

import asyncio
import inspect
import weakref
from collections.abc import Awaitable, Coroutine, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, Protocol, Self, cast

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


class AwaitedSession(Protocol):
    """A `Session` as `async with` gives it."""

    def run(self, service: Any) -> Coroutine[Any, Any, Response]: ...


class Session:
    """Runs services outside any crawl, and keeps cookies, connections and robots.txt between them.

    `settings` are Scrapy's. Use it in `with` or `async with`, or call `close` when it is done.
    Within the block, `await service` runs in the session too. Threads may share it.
    """

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        if not isinstance(settings, Mapping | None):
            raise TypeError(
                f"the settings are a mapping such as {{'DOWNLOAD_DELAY': 1}}, not {settings!r}"
            )
        self._crawl = load_object(_STANDALONE_CRAWL)(settings or {})
        self._is_awaited = False
        self._crawls_around = _runners_of_this_loop()
        weakref.finalize(self, self._crawl.close)

    def run(self, service: Any) -> Response:
        """Returns the service's response, or raises `ServiceFailure`. Ctrl-C stops the service.

        In `async with`, await what it returns.
        """
        if self._is_awaited:
            return cast(Response, self._run_awaited(service))
        _refuse_to_block_a_crawl()
        self._crawl.opened.result()
        outcome: Future[Response] = self._crawl.start(service)
        try:
            return outcome.result()
        finally:
            outcome.cancel()

    def close(self) -> None:
        """Stops any service that still runs, and closes the connections."""
        self._crawl.close()
        self._crawl.join()

    def __enter__(self) -> Self:
        try:
            self._crawl.opened.result()
        except BaseException:
            self.close()
            raise
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    def __exit__(self, *details: object) -> None:
        self._leave()
        self.close()

    async def __aenter__(self) -> AwaitedSession:
        try:
            await self._opened()
        except BaseException:
            await self.__aexit__()
            raise
        self._is_awaited = True
        _ENTERED.set((*_ENTERED.get(), self))
        return cast(AwaitedSession, self)

    async def __aexit__(self, *details: object) -> None:
        self._leave()
        self._crawl.close()
        await asyncio.wrap_future(self._crawl.ended)
        self._crawl.join()

    def _leave(self) -> None:
        # Not by a token, which fails if the block ends in another task than it began in.
        _ENTERED.set(tuple(session for session in _ENTERED.get() if session is not self))

    async def _opened(self) -> None:
        await asyncio.wrap_future(self._crawl.opened)

    async def _run_awaited(self, service: Any) -> Response:
        await self._opened()
        outcome: Future[Response] = self._crawl.start(service)
        return await asyncio.wrap_future(outcome)


_ENTERED: ContextVar[tuple[Session, ...]] = ContextVar("sessions", default=())
"""The sessions in whose blocks the running code is, the innermost last."""


def coroutine_for(service: Awaitable[Response]) -> Coroutine[Any, Any, Response]:
    """Returns a coroutine that runs the service in the caller's session or crawl, or else alone."""
    spider = _awaiting_spider()
    runners = _runners_of_this_loop()
    sessions = _ENTERED.get()
    # A crawl that was started within a session's block runs its own services.
    if sessions and set(runners) <= set(sessions[-1]._crawls_around):
        return sessions[-1]._run_awaited(service)
    require_add_on(spider)
    if spider and spider.crawler in RUNNERS:
        runners = [RUNNERS[spider.crawler]]
    if len(runners) > 1:
        raise RuntimeError("several crawls are running: await the service in a spider's method")
    return runners[0].run(service, {}) if runners else _run_alone(service)


async def _run_alone(service: Awaitable[Response]) -> Response:
    async with Session() as session:
        return await session.run(service)


def _refuse_to_block_a_crawl() -> None:
    if _runners_of_this_loop():
        raise RuntimeError("run() would hold up the whole crawl: write `await service` instead")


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
