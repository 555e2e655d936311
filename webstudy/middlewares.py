"""The downloader middleware that runs services, and what spiders may ask of it.

The add-on in `webstudy.fetching` enables it.
"""

import asyncio
import logging
from functools import partial
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.asyncio import is_asyncio_available

from webstudy.fetching import DEFAULTS
from webstudy.fetching.control import FetchControl
from webstudy.fetching.cookies import StrictCookieJar
from webstudy.fetching.interpreter import Interpreter
from webstudy.fetching.legs import LEG_META, Legs
from webstudy.fetching.scrapy_internals import (
    is_closing,
    proxy_is_from_environment,
    use_cookie_jars,
)
from webstudy.services import FailedLeg, Service, ServiceFailure
from webstudy.services.nodes import OFFSITE_PER_LEG, ServiceRequest
from webstudy.services.running import RUNNERS

logger = logging.getLogger(__name__)

# Scrapy shows the winning response to every middleware again; they have dealt with it already.
_BYPASS_FLAGS = dict.fromkeys(
    ("dont_redirect", "dont_retry", "dont_cache", "dont_merge_cookies"), True
)
_OWN_FLAGS = "webstudy_own_flags"  # the values that the user gave those flags
_WINNERS_META = "webstudy_winners_meta"
# These would be wrong for another request, to which the user may pass the response's meta on.
_ONLY_FOR_THE_LEG = frozenset({*LEG_META, "dont_cache", "download_slot", "download_timeout"})
_CLOSING_CHECK_INTERVAL = 0.1


class _SpiderClosing(Exception):
    """The service was stopped because the spider is closing."""


class ServiceMiddleware:
    """Runs the requests that `service.request()` made, and leaves all others alone."""

    def __init__(self, crawler: Crawler) -> None:
        if not is_asyncio_available():
            raise RuntimeError("services need Scrapy's default reactor: unset TWISTED_REACTOR")
        if any(name not in crawler.settings for name in DEFAULTS):
            raise RuntimeError('enable services with ADDONS = {"webstudy.fetching.Services": 100}')
        self.legs = Legs(crawler)
        self.loop = asyncio.get_event_loop()
        self._crawler = crawler
        self._running: set[asyncio.Task[Any]] = set()
        self._interrupted: set[asyncio.Task[Any]] = set()
        self._closing_check: asyncio.TimerHandle | None = None
        RUNNERS[crawler] = self
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._scheduled, signals.request_scheduled)
        crawler.signals.connect(self._stopped, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def run(self, service: Service, meta: dict[str, Any]) -> Response:
        """Runs a service that is awaited, and so needs no request of its own."""
        try:
            response = await self._interpret(service, None, meta)
        except _SpiderClosing:
            raise ServiceFailure([FailedLeg("stopped", "the spider is closing")]) from None
        logger.debug("Fetched (%d) %s", response.status, response.url)
        self._crawler.signals.send_catch_log(
            signals.response_received,
            response=response,
            request=response.request,
            spider=self._crawler.spider,
        )
        return response

    async def process_request(self, request: Request) -> Request | Response | None:
        """Runs the request's service, and returns the winning response."""
        if not isinstance(request, ServiceRequest):
            return None
        _restore_flags(request.meta)  # another middleware may have sent us a copy
        meta = request.meta.copy()
        request.meta.update(_BYPASS_FLAGS)
        request.meta[_OWN_FLAGS] = {key: meta[key] for key in _BYPASS_FLAGS if key in meta}
        try:
            response = await self._interpret(request.service, request, meta)
        except _SpiderClosing:
            return _reschedule(request)
        except ServiceFailure:
            raise
        except Exception:
            # An errback may swallow this, and a bug in the program must not pass unseen.
            logger.exception("Error while running the service for %s", request.url)
            raise
        request.meta[_WINNERS_META] = _meta_for_callback(response.meta)
        response.request = request
        return response

    def process_response(self, request: Request, response: Response) -> Response:
        """Gives the response the winning leg's URL and meta, after the other middlewares."""
        if isinstance(request, ServiceRequest):
            _restore_flags(request.meta)
            if request.meta.get("allow_offsite") == OFFSITE_PER_LEG:
                del request.meta["allow_offsite"]
            request.meta.update(request.meta.pop(_WINNERS_META, {}))
            if response.url != request.url:
                verbatim = request.meta | {"verbatim_url": True}
                response.request = request.replace(url=response.url, meta=verbatim)
                if "verbatim_url" not in request.meta:
                    del response.request.meta["verbatim_url"]
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        _restore_flags(request.meta)

    async def _interpret(
        self, service: Service, parent: Request | None, meta: dict[str, Any]
    ) -> Response:
        """Runs a service and counts its outcome, or raises `_SpiderClosing`."""
        task = asyncio.current_task()
        assert task is not None
        if is_closing(self._crawler):
            raise _SpiderClosing
        self._running.add(task)
        self._watch_for_closing()
        try:
            fetch = partial(self.legs.fetch, parent, meta)
            response = await Interpreter(fetch, self._count).run(service)
        except asyncio.CancelledError:
            if task not in self._interrupted or task.uncancel():
                raise
            raise _SpiderClosing from None
        except Exception as error:
            self._count("failures" if isinstance(error, ServiceFailure) else "errors")
            raise
        finally:
            self._running.discard(task)
            self._interrupted.discard(task)
        self._count("wins")
        return response

    def _count(self, event: str) -> None:
        self._crawler.stats.inc_value(f"services/{event}")

    def _opened(self) -> None:
        legs_only = not self._crawler.settings.getbool("_WEBSTUDY_STRICT_COOKIES")
        use_cookie_jars(self._crawler, partial(StrictCookieJar, legs_only))

    def _scheduled(self, request: Request) -> None:
        if isinstance(request, ServiceRequest):
            request.scheduled = True

    def _stopped(self) -> None:
        RUNNERS.pop(self._crawler, None)

    def _watch_for_closing(self) -> None:
        """Polls while services run, as Scrapy would wait for ever for an endless `retry`."""
        if self._closing_check is None and self._running:
            loop = asyncio.get_running_loop()
            self._closing_check = loop.call_later(_CLOSING_CHECK_INTERVAL, self._check_closing)

    def _check_closing(self) -> None:
        self._closing_check = None
        if is_closing(self._crawler):
            for task in self._running - self._interrupted:
                self._interrupted.add(task)
                task.cancel()
        self._watch_for_closing()


def fetch_control(crawler: Crawler) -> FetchControl:
    """Returns the control of a crawl's fetcher, which exists once the crawl has its engine."""
    middleware = crawler.get_downloader_middleware(ServiceMiddleware)
    assert middleware is not None
    return FetchControl(crawler, middleware.legs)


def _meta_for_callback(meta: dict[str, Any]) -> dict[str, Any]:
    """Picks from the winning leg's meta what the callback is to see, such as a browser's page."""
    hidden = _ONLY_FOR_THE_LEG
    if proxy_is_from_environment(meta):
        hidden |= {"proxy"}
    return {
        key: value
        for key, value in meta.items()
        if key not in hidden and not str(key).startswith("_")
    }


def _reschedule(request: ServiceRequest) -> Request:
    """Returns an interrupted request to the scheduler, which keeps it if there is a JOBDIR."""
    if not request.scheduled:
        raise IgnoreRequest("the spider is closing")
    _restore_flags(request.meta)
    return request.replace(dont_filter=True)


def _restore_flags(meta: dict[str, Any]) -> None:
    """Undoes `_BYPASS_FLAGS`, so that the meta is again as the user gave it."""
    own = meta.pop(_OWN_FLAGS, None)
    if own is not None:
        for key in _BYPASS_FLAGS:
            meta.pop(key, None)
        meta.update(own)
