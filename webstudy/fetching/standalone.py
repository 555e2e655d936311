"""The crawl behind a `Session`, for a script or a notebook, which has no Scrapy project."""

import asyncio
import threading
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.reactor import is_reactor_installed

from webstudy import __version__
from webstudy.fetching.host_queues import SHARES_PACING
from webstudy.services import FailedLeg, Service, ServiceFailure
from webstudy.services.nodes import as_service
from webstudy.services.running import RUNNERS

_DEFAULTS = {
    "DOWNLOADER_STATS": False,  # a session shows none
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "EXTENSIONS_BASE": {},  # two of them would open ports
    "LOG_LEVEL": "WARNING",
    "RETRY_ENABLED": False,  # no leg uses Scrapy's retries, which are slow to import
    "USER_AGENT": f"webstudy/{__version__}",
}


class StandaloneCrawl:
    """A crawl that runs the services it is given, until it is closed. Any thread may use it.

    It has a thread of its own, so that it works whether or not the caller has an event loop.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.opened = _milestone()
        """Has the error, if the settings do not let the crawl start."""
        self.ended = _milestone()
        self._settings = _crawl_settings(settings)
        self._loop = asyncio.SelectorEventLoop()
        self._calls: asyncio.Queue[tuple[Service, Future[Response]] | None] = asyncio.Queue()
        self._unanswered: set[Future[Any]] = {self.opened}
        self._is_closed = False
        self._lock = threading.RLock()  # the collector may call `close` at any point
        self._thread = threading.Thread(target=self._run_in_thread, daemon=True)
        self._thread.start()

    def start(self, service: Service | Request) -> Future[Response]:
        """Starts a service. To stop it, cancel the future."""
        service = as_service(service, "run")
        outcome: Future[Response] = Future()
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the session is closed")
            self._unanswered.add(outcome)
            self._loop.call_soon_threadsafe(self._calls.put_nowait, (service, outcome))
        outcome.add_done_callback(self._unanswered.discard)
        return outcome

    def close(self) -> None:
        """Has the crawl stop its services and close its connections. It does not wait for that."""
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                self._loop.call_soon_threadsafe(self._calls.put_nowait, None)

    def join(self) -> None:
        """Waits until the crawl has ended."""
        self._thread.join()

    def _run_in_thread(self) -> None:
        reason: BaseException = ServiceFailure([FailedLeg("stopped", "the session was closed")])
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            crawl = runner.get_loop().create_task(self._crawl())
            while not crawl.done():
                try:
                    self._loop.run_until_complete(crawl)
                except BaseException as error:
                    # A `sys.exit()` in a user's function stops the loop, with sockets still open.
                    reason = error
                    self.close()
            with self._lock:
                self._is_closed = True
        for outcome in self._unanswered.copy():
            with suppress(InvalidStateError):
                outcome.set_exception(reason)
        self.ended.set_result(None)

    async def _crawl(self) -> None:
        serve = self._serve

        class SessionSpider(Spider):
            name = "service"

            async def start(self) -> AsyncIterator[Any]:
                await serve(self.crawler)
                return
                yield  # Scrapy wants a generator, though there is nothing to yield

        crawler = Crawler(SessionSpider, self._settings)
        try:
            await crawler.crawl_async()
        finally:
            RUNNERS.pop(crawler, None)  # a crawl that fails sends no signal

    async def _serve(self, crawler: Crawler) -> None:
        """Runs each service that comes in a task, and cancels those that are left at the end."""
        runner = RUNNERS[crawler]
        running: set[asyncio.Task[Response]] = set()
        self.opened.set_result(None)
        while call := await self._calls.get():
            service, outcome = call
            task = asyncio.create_task(runner.run(service, {}))
            running.add(task)
            task.add_done_callback(partial(_pass_on, outcome))
            task.add_done_callback(running.discard)
            outcome.add_done_callback(partial(_stop_if_cancelled, task))
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def _crawl_settings(given: Mapping[str, Any]) -> Settings:
    settings = Settings(_DEFAULTS)
    settings.update(given if isinstance(given, BaseSettings) else dict(given))
    # A project's settings may be given, but its job and its pipelines are not for this crawl.
    fixed: dict[str, Any] = {"JOBDIR": None, "TWISTED_REACTOR_ENABLED": is_reactor_installed()}
    settings.setdict(fixed | {SHARES_PACING: True}, "cmdline")
    settings["ITEM_PIPELINES"].clear()
    settings["ADDONS"].setdefault("webstudy.fetching.Services", 100)
    return settings


def _milestone() -> Future[None]:
    """Returns a future that none of those who wait for it can cancel."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future


def _pass_on(outcome: Future[Response], task: asyncio.Task[Response]) -> None:
    if task.cancelled():
        return
    with suppress(InvalidStateError):  # the caller has given up
        if error := task.exception():
            outcome.set_exception(error)
        else:
            outcome.set_result(task.result())


def _stop_if_cancelled(task: asyncio.Task[Response], outcome: Future[Response]) -> None:
    if outcome.cancelled():
        with suppress(RuntimeError):  # the loop has closed
            task.get_loop().call_soon_threadsafe(task.cancel)
