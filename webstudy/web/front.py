"""A spider that crawls nothing by itself: it runs the site, and lends it the guarded fetcher."""

import socket
from pathlib import Path
from typing import Any, Self

from aiohttp import web
from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider
from scrapy.http import Response
from scrapy.settings import BaseSettings

from webstudy.middlewares import ServiceMiddleware
from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import host_of
from webstudy.services import get, timeout
from webstudy.services.scope import SCOPE, Scope
from webstudy.spiders import name_the_agent
from webstudy.web.engines import Engines
from webstudy.web.highlighting import MAX_HIGHLIGHTS
from webstudy.web.processes import CrawlProcesses
from webstudy.web.site import Site


class Front(Spider):
    """Serves the site for as long as Scrapy's engine runs, and fetches for the highlighter."""

    name = "highlighter"
    custom_settings = {
        "COOKIES_ENABLED": False,  # one visitor's cookies must not go out with another's request
        "ROBOTSTXT_OBEY": False,  # a person asks for each page
        # So no request stands in a queue, where it would wait out a Retry-After in silence.
        "CONCURRENT_REQUESTS_PER_DOMAIN": MAX_HIGHLIGHTS,
        "DOWNLOAD_DELAY": 0,
        "DOWNLOAD_MAXSIZE": 5 * 1024 * 1024,
        "DOWNLOAD_TIMEOUT": 20,
    }

    def __init__(
        self, listener: socket.socket, host: str, crawl_settings: list[str], engines: Engines
    ) -> None:
        super().__init__()
        self._engines = engines
        self._listener = listener
        self._host = host
        self._crawl_settings = crawl_settings

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        name_the_agent(settings, cls.name)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._open, signals.spider_opened)
        crawler.signals.connect(spider._stay, signals.spider_idle)
        return spider

    async def fetch(self, url: str) -> Response:
        """Fetches an HTML page for a visitor, or raises `ServiceFailure`."""
        scope = Scope(
            from_private_host=True,  # WEBSTUDY_PUBLIC_ONLY, if it is set, outranks this trust
            media_types=HTML_TYPES,
            avoids=lambda target: self.pause_for(target) > 0,
        )
        service = timeout(self.settings.getfloat("DOWNLOAD_TIMEOUT"), get(url))
        # The engine's own download would go on after it was cancelled.
        return await self._services.run(service, {SCOPE: scope})

    def pause_for(self, url: str) -> float:
        """Gives the seconds that are left of the pause which the URL's host has asked for."""
        return self._services.legs.queues.pacing.wait(host_of(url))

    async def closed(self, reason: str) -> None:
        await self._runner.cleanup()
        await self._crawls.stop_all()

    async def _open(self) -> None:
        reports = Path(self.settings["WEBSTUDY_REPORTS_DIR"]).expanduser().resolve()
        seconds = self.settings.getfloat("WEBSTUDY_JOB_TIMEOUT")
        self._crawls = CrawlProcesses(reports, self._crawl_settings, seconds)
        services = self.crawler.get_downloader_middleware(ServiceMiddleware)
        assert services is not None
        self._services = services
        site = Site(reports, self._crawls, self._engines, self, self._host)
        self._runner = web.AppRunner(
            site.application(), access_log=None, shutdown_timeout=1, handler_cancellation=True
        )
        await self._runner.setup()
        listening = web.SockSite(self._runner, self._listener)
        await listening.start()
        print(f"Serving on {listening.name}/ until Ctrl-C", flush=True)

    def _stay(self) -> None:
        raise DontCloseSpider
