"""The downloader middleware that runs services. The add-on in `webstudy.fetching` enables it."""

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
from webstudy.fetching.interpreter import Interpreter
from webstudy.fetching.legs import Legs
from webstudy.pages.failures import ServiceFailure
from webstudy.pages.scope import ANSWERED_PRIVATELY, SITEMAPS
from webstudy.runs.closing import is_closing
from webstudy.services import CRAWLERS_WITH_MIDDLEWARE, EACH_LEG_DECIDES, ServiceRequest

logger = logging.getLogger(__name__)

# Scrapy shows the winning response to every middleware again; they have dealt with it already.
_HANDS_OFF = dict.fromkeys(
    ("dont_redirect", "dont_retry", "dont_cache", "dont_merge_cookies"), True
)
_OWN_FLAGS = "webstudy_own_flags"
_FROM_THE_WINNER = (
    "redirect_urls",
    "redirect_reasons",
    "download_latency",
    ANSWERED_PRIVATELY,
    SITEMAPS,
)
_CLOSING_CHECK_INTERVAL = 0.1


class ServiceMiddleware:
    """Runs the requests that `service.request()` made, and leaves all others alone."""

    def __init__(self, crawler: Crawler) -> None:
        if not is_asyncio_available():
            raise RuntimeError("services need Scrapy's default reactor: unset TWISTED_REACTOR")
        if any(name not in crawler.settings for name in DEFAULTS):
            raise RuntimeError('enable services with ADDONS = {"webstudy.fetching.Services": 100}')
        self._crawler = crawler
        self._legs = Legs(crawler)
        self._running: set[asyncio.Task[Any]] = set()
        self._interrupted: set[asyncio.Task[Any]] = set()
        self._closing_check: asyncio.TimerHandle | None = None
        CRAWLERS_WITH_MIDDLEWARE.add(crawler)
        crawler.signals.connect(self._scheduled, signals.request_scheduled)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> Request | Response | None:
        if not isinstance(request, ServiceRequest):
            return None
        task = asyncio.current_task()
        assert task is not None
        if is_closing(self._crawler):
            return _hand_back(request)
        _restore_flags(request.meta)  # another middleware may have sent us a copy
        meta = request.meta.copy()
        request.meta.update(_HANDS_OFF)
        request.meta[_OWN_FLAGS] = {key: meta[key] for key in _HANDS_OFF if key in meta}
        self._running.add(task)
        self._watch_for_closing()
        try:
            fetch = partial(self._legs.fetch, request, meta)
            response = await Interpreter(fetch, self._count).run(request.service)
        except asyncio.CancelledError:
            if task not in self._interrupted or task.uncancel():
                raise
            return _hand_back(request)
        except ServiceFailure:
            self._count("failures")
            raise
        except Exception:
            # An errback may swallow this, and a mistake in the program must not pass unseen.
            logger.exception("Error while running the service for %s", request.url)
            self._count("errors")
            raise
        finally:
            self._running.discard(task)
            self._interrupted.discard(task)
        self._count("wins")
        won = response.meta
        request.meta.update({key: won[key] for key in _FROM_THE_WINNER if key in won})
        response.request = request
        return response

    def process_response(self, request: Request, response: Response) -> Response:
        if isinstance(request, ServiceRequest):
            _restore_flags(request.meta)
            if request.meta.get("allow_offsite") == EACH_LEG_DECIDES:
                del request.meta["allow_offsite"]
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        _restore_flags(request.meta)

    def _count(self, event: str) -> None:
        self._crawler.stats.inc_value(f"services/{event}")

    def _scheduled(self, request: Request) -> None:
        if isinstance(request, ServiceRequest):
            request.scheduled = True

    def _watch_for_closing(self) -> None:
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


def _hand_back(request: ServiceRequest) -> Request:
    """Returns an interrupted request to the scheduler, which keeps it if there is a JOBDIR."""
    if not request.scheduled:
        raise IgnoreRequest("the spider is closing")
    _restore_flags(request.meta)
    return request.replace(dont_filter=True)


def _restore_flags(meta: dict[str, Any]) -> None:
    if (own := meta.pop(_OWN_FLAGS, None)) is not None:
        for key in _HANDS_OFF:
            meta.pop(key, None)
        meta.update(own)
