"""Runs one service for a script or a notebook, which has no Scrapy project."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.reactor import is_reactor_installed

from webstudy import __version__

_DEFAULTS = {
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "EXTENSIONS_BASE": {},  # two of them would open ports
    "LOG_LEVEL": "WARNING",
    "USER_AGENT": f"webstudy/{__version__}",
}


class StandaloneCrawl:
    """A crawl in a thread of its own, so that it works whether or not the caller has a loop."""

    def __init__(self, service: Awaitable[Response], settings: Mapping[str, Any]) -> None:
        self._service = service
        self._settings = Settings(_DEFAULTS)
        self._settings.update(settings if isinstance(settings, BaseSettings) else dict(settings))
        # A project's settings may be given, but its job and its pipelines are not for this crawl.
        fixed: dict[str, Any] = {"JOBDIR": None, "TWISTED_REACTOR_ENABLED": is_reactor_installed()}
        self._settings.setdict(fixed, "cmdline")
        self._settings["ITEM_PIPELINES"].clear()
        self._settings["ADDONS"].setdefault("webstudy.fetching.Services", 100)
        self._outcome: Future[Response] = Future()

    def wait(self) -> Response:
        """Runs the service, and returns its response. Ctrl-C stops it."""
        self._start()
        try:
            return self._outcome.result()
        finally:
            self._outcome.cancel()

    async def result(self) -> Response:
        """Does what `wait` does, without blocking the caller's event loop."""
        self._start()
        return await asyncio.wrap_future(self._outcome)

    def _start(self) -> None:
        threading.Thread(target=self._run_in_thread, daemon=True).start()

    def _run_in_thread(self) -> None:
        try:
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                response = runner.run(self._crawl())
        except BaseException as error:
            if self._outcome.set_running_or_notify_cancel():
                self._outcome.set_exception(error)
        else:
            if self._outcome.set_running_or_notify_cancel():
                self._outcome.set_result(response)

    async def _crawl(self) -> Response:
        loop = asyncio.get_running_loop()
        service = self._service
        outcome = self._outcome
        tasks: list[asyncio.Future[Response]] = []

        def stop(_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(tasks[0].cancel)

        class OneService(Spider):
            name = "service"

            async def start(self) -> AsyncIterator[Any]:
                tasks.append(asyncio.ensure_future(service))
                outcome.add_done_callback(stop)
                await asyncio.wait(tasks)
                return
                yield  # Scrapy wants a generator, though there is nothing to yield

        await Crawler(OneService, self._settings).crawl_async()
        return tasks[0].result()
