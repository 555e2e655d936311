"""Everything that webstudy uses of Scrapy beyond its documented API.

No other module may touch these attributes, and a test holds to that. `check_internals` runs at the
start of each crawl, so that a Scrapy which lacks one stops the run before its first request.
"""

import asyncio
import dis
import logging
import traceback
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import FunctionType
from typing import Any, Literal

import scrapy
from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.utils.defer import maybe_deferred_to_future
from scrapy.utils.misc import load_object

from webstudy.runs.errors import CannotContinue

INTERNALS = {
    "scrapy.core.downloader.Downloader": (
        "_enqueue_request",
        "get_slot_key",
        "middleware",
        "per_slot_settings",
        "slots",
    ),
    "scrapy.core.downloader.Slot": ("delay", "lastseen", "queue", "transferring"),
    "scrapy.core.downloader.middleware.DownloaderMiddlewareManager": ("download_async",),
    "scrapy.core.engine.ExecutionEngine": ("_slot", "downloader", "scraper"),
    "scrapy.core.engine._Slot": ("closing",),
    "scrapy.core.scraper.Scraper": ("enqueue_scrape", "itemproc"),
    "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": ("jars",),
}
"""The attributes that this module uses, by the class that has them."""


def check_internals() -> None:
    """Raises `CannotContinue` if the installed Scrapy lacks any of `INTERNALS`.

    It cannot see a change in what an attribute means.
    """
    missing = [name for path in INTERNALS for name in _missing_from(path)]
    if missing:
        raise CannotContinue(
            f"Scrapy {scrapy.__version__} has no {', '.join(missing)}, which webstudy needs: "
            "install an earlier Scrapy or a later webstudy"
        )


def _missing_from(class_path: str) -> list[str]:
    try:
        owner = load_object(class_path)
    except (ImportError, NameError):
        return [class_path]
    return [f"{class_path}.{name}" for name in INTERNALS[class_path] if not _defines(owner, name)]


def _defines(owner: type, name: str) -> bool:
    """True if the class has the attribute, or if one of its methods assigns it.

    No instance can be asked: they exist only once it is too late to stop the crawl cleanly.
    """
    if hasattr(owner, name):
        return True
    members = (member for base in owner.__mro__ for member in vars(base).values())
    methods = (member for member in members if isinstance(member, FunctionType))
    return any(_assigns(method, name) for method in methods)


@cache
def _assigns(method: FunctionType, name: str) -> bool:
    if name not in method.__code__.co_names:
        return False
    steps = dis.get_instructions(method)
    return any(step.opname == "STORE_ATTR" and step.argval == name for step in steps)


# The downloader


async def through_middlewares(
    crawler: Crawler, request: Request, send: Callable[[Request], Awaitable[Response]]
) -> Response | Request:
    """Passes a request through the downloader middlewares, with `send` at the end of the chain.

    The public `engine.download_async` leaves no place between the middlewares and the download
    slot for the private-address check, robots.txt and the leg's clock.
    """
    middlewares: Any = crawler.engine.downloader.middleware
    result: Response | Request = await middlewares.download_async(send, request)
    return result


class DownloadSlots:
    """Scrapy's per-host queues, which legs share with ordinary requests."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        per_address = crawler.settings.getint("CONCURRENT_REQUESTS_PER_IP")
        self._concurrency = per_address or crawler.settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")

    def key_of(self, request: Request) -> str:
        """Returns the name of the request's slot, which is usually its host."""
        return self._crawler.engine.downloader.get_slot_key(request)

    def concurrency_of(self, key: str) -> int:
        """Returns how many requests a slot may have in flight."""
        own_settings = self._crawler.engine.downloader.per_slot_settings.get(key, {})
        return int(own_settings.get("concurrency", self._concurrency))

    def delay_of(self, key: str) -> float:
        """Returns the seconds between the requests of a slot that is in use."""
        slot = self._crawler.engine.downloader.slots.get(key)
        return slot.delay if slot else 0

    async def download(self, request: Request) -> Response:
        """Queues a request that has passed the middlewares, and waits for its response."""
        return await self._crawler.engine.downloader._enqueue_request(request)

    def withdraw(self, request: Request) -> None:
        """Takes a cancelled request out of its queue, where it would use up a DOWNLOAD_DELAY."""
        slot = self._crawler.engine.downloader.slots.get(self.key_of(request))
        if slot:
            for entry in [entry for entry in slot.queue if entry[0] is request]:
                slot.queue.remove(entry)

    def postpone_next(self, request: Request, seconds: float) -> None:
        """Makes DOWNLOAD_DELAY count from when a request was sent, `seconds` after it left."""
        slot = self._crawler.engine.downloader.slots.get(self.key_of(request))
        if slot and slot.delay and len(slot.transferring) == 1:
            slot.lastseen += seconds

    @contextmanager
    def without_delay(self, key: str) -> Iterator[None]:
        """Gives a slot no DOWNLOAD_DELAY if Scrapy creates it within the block."""
        slot_settings = self._crawler.engine.downloader.per_slot_settings
        slot_settings[key] = {"delay": 0}
        try:
            yield
        finally:
            slot_settings.pop(key, None)


def proxy_is_from_environment(meta: Mapping[str, Any]) -> bool:
    """True if Scrapy set `meta["proxy"]` from `http_proxy` or `https_proxy`, and not the user."""
    return bool(meta.get("_scheme_proxy"))


def use_cookie_jars(crawler: Crawler, new_jar: Callable[[], CookieJar]) -> None:
    """Has Scrapy's cookie middleware, or the user's subclass of it, make its jars so."""
    _cookie_jars(crawler).default_factory = new_jar


def drop_cookie_jar(crawler: Crawler, key: str) -> None:
    """Frees one cookie jar. Scrapy would keep them all until the end of the crawl."""
    _cookie_jars(crawler).pop(key, None)


def _cookie_jars(crawler: Crawler) -> defaultdict[Any, CookieJar]:
    from scrapy.downloadermiddlewares.cookies import CookiesMiddleware  # slow to import

    middleware = crawler.get_downloader_middleware(CookiesMiddleware)
    return middleware.jars if middleware else defaultdict()


# The engine


def is_closing(crawler: Crawler) -> bool:
    """True once the spider has begun to close.

    No signal tells us in time, since Scrapy waits for all downloads before it sends one.
    """
    slot = crawler.engine._slot
    return slot is None or slot.closing is not None


# Items


async def run_as_callback(
    crawler: Crawler, callback: Callable[[Response], AsyncIterator[Any]]
) -> None:
    """Has Scrapy treat what a function yields as a callback's output, without any download.

    Scrapy takes a callback's items one at a time, and closes no pipeline until it has them all,
    even after Ctrl-C. It does neither for `start()`. A real request would show in the downloader's
    stats, and could be lost in a middleware.
    """
    request = Request("data:,", callback)
    scrape = crawler.engine.scraper.enqueue_scrape(Response(request.url, request=request), request)
    await asyncio.shield(maybe_deferred_to_future(scrape))


async def through_pipelines(crawler: Crawler, item: object) -> None:
    """Passes an item through ITEM_PIPELINES with no signal, so that it is not counted."""
    await crawler.engine.scraper.itemproc.process_item_async(item)


def receivers_of(crawler: Crawler, signal: object) -> list[Any]:
    """Returns the functions that are connected to a signal."""
    return list(liveReceivers(getAllReceivers(crawler.signals.sender, signal)))


# Errors that Scrapy only logs

ErrorSource = Literal["feed", "record", "closing"]
"""A feed, a pipeline that was given a record, or a pipeline that was being closed."""

_ERROR_LOGGERS = (
    *("scrapy.core.engine", "scrapy.core.scraper", "scrapy.extensions.feedexport"),
    *("scrapy.utils.signal", "asyncio"),
)


@contextmanager
def intercepting_errors(handle: Callable[[ErrorSource, BaseException], bool]) -> Iterator[None]:
    """Gives `handle` each error of a feed or a pipeline. It returns whether to log the error.

    No signal or stat tells of a feed that cannot be written, or of a pipeline that fails to close.
    """

    def check(record: logging.LogRecord) -> bool:
        _, error, trace = record.exc_info or (None, None, None)
        frames = [frame for frame, _line in traceback.walk_tb(trace)]
        modules = {frame.f_globals.get("__name__") for frame in frames}
        if error and "scrapy.pipelines" in modules:
            has_record = any(frame.f_code.co_name == "process_item_async" for frame in frames)
            return handle("record" if has_record else "closing", error)
        if error and "scrapy.extensions.feedexport" in modules:
            return handle("feed", error)
        return True

    for name in _ERROR_LOGGERS:
        logging.getLogger(name).addFilter(check)
    try:
        yield
    finally:
        for name in _ERROR_LOGGERS:
            logging.getLogger(name).removeFilter(check)
