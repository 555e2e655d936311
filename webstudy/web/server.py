"""Runs the web server as a spider, so that the highlighter can use the project's fetcher."""

import socket
from pathlib import Path
from typing import Any, Self

from aiohttp import web
from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider
from scrapy.http import Response
from scrapy.settings import BaseSettings

from webstudy.middlewares import fetch_control
from webstudy.pages.headers import HTML_TYPES
from webstudy.services import get, timeout
from webstudy.services.running import RUNNERS
from webstudy.services.scope import SCOPE, Scope
from webstudy.spiders import set_user_agent
from webstudy.web.engines import EngineCatalogue
from webstudy.web.highlighting import MAX_HIGHLIGHTS
from webstudy.web.jobs import JobManager
from webstudy.web.site import WebApp


class ServerSpider(Spider):
    """Serves the site for as long as Scrapy's engine runs, and fetches for the highlighter."""

    name = "highlighter"
    custom_settings = {
        "COOKIES_ENABLED": False,  # one visitor's cookies must not go out with another's request
        "ROBOTSTXT_OBEY": False,  # a person asks for each page
        # No request may be queued, because there it would wait out a Retry-After unannounced.
        "CONCURRENT_REQUESTS_PER_DOMAIN": MAX_HIGHLIGHTS,
        "DOWNLOAD_DELAY": 0,
        "DOWNLOAD_MAXSIZE": 5 * 1024 * 1024,
        "DOWNLOAD_TIMEOUT": 20,
    }

    def __init__(
        self, listener: socket.socket, host: str, job_settings: list[str], engines: EngineCatalogue
    ) -> None:
        super().__init__()
        self._engines = engines
        self._listener = listener
        self._host = host
        self._job_settings = job_settings

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        set_user_agent(settings, cls.name)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._start_serving, signals.spider_opened)
        crawler.signals.connect(spider._keep_open, signals.spider_idle)
        return spider

    async def fetch(self, url: str) -> Response:
        """Fetches an HTML page for a visitor, or raises `ServiceFailure`."""
        scope = Scope(
            from_private_host=True,  # WEBSTUDY_PUBLIC_ONLY, if it is set, outranks this trust
            media_types=HTML_TYPES,
            avoids=lambda target: self.held_for(target) > 0,
        )
        service = timeout(self.settings.getfloat("DOWNLOAD_TIMEOUT"), get(url))
        # A request through Scrapy's engine could not be cancelled when the browser disconnects.
        return await RUNNERS[self.crawler].run(service, {SCOPE: scope})

    def held_for(self, url: str) -> float:
        """Returns the seconds that are left of the pause which the URL's host has asked for."""
        return fetch_control(self.crawler).held_for(url)

    async def closed(self, reason: str) -> None:
        await self._runner.cleanup()
        await self._jobs.stop_all()

    async def _start_serving(self) -> None:
        reports = Path(self.settings["WEBSTUDY_REPORTS_DIR"]).expanduser().resolve()
        seconds = self.settings.getfloat("WEBSTUDY_JOB_TIMEOUT")
        allows_private = not self.settings.getbool("WEBSTUDY_PUBLIC_ONLY")
        self._jobs = JobManager(reports, self._job_settings, seconds, allows_private)
        site = WebApp(reports, self._jobs, self._engines, self, self._host)
        self._runner = web.AppRunner(
            site.application(), access_log=None, shutdown_timeout=1, handler_cancellation=True
        )
        await self._runner.setup()
        listening = web.SockSite(self._runner, self._listener)
        await listening.start()
        print(f"Serving on {listening.name}/ until Ctrl-C", flush=True)

    def _keep_open(self) -> None:
        raise DontCloseSpider
