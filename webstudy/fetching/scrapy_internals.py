"""Everything that webstudy uses of Scrapy beyond its documented API.

No other module may touch these attributes, and a test holds to that. `check_internals` runs at the
start of each crawl, so that a Scrapy which lacks one stops the run before its first request.
"""

import asyncio
import dis
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any

import scrapy
from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import load_object

from webstudy.runs.errors import CannotContinue

if TYPE_CHECKING:
    from scrapy.extensions.feedexport import FeedExporter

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
    "scrapy.core.engine._Slot": ("closing", "nextcall"),
    "scrapy.core.scraper.Scraper": ("_check_if_closing", "slot"),
    "scrapy.core.scraper.Slot": ("closing",),
    "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": ("jars",),
    "scrapy.extensions.feedexport.FeedExporter": ("item_scraped", "slots"),
    "scrapy.utils.reactor.CallLaterOnce": ("schedule",),
}
"""The attributes that this module uses, by the class that has them."""


def check_internals() -> None:
    """Raises `CannotContinue` if the installed Scrapy lacks any of `INTERNALS`."""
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


def drop_cookie_jar(crawler: Crawler, key: str) -> None:
    """Frees one cookie jar. Scrapy would keep them all until the end of the crawl."""
    from scrapy.downloadermiddlewares.cookies import CookiesMiddleware  # slow to import

    middleware = crawler.get_downloader_middleware(CookiesMiddleware)
    if middleware:
        middleware.jars.pop(key, None)


# The engine


def is_closing(crawler: Crawler) -> bool:
    """True once the spider has begun to close.

    No signal tells us in time, since Scrapy waits for all downloads before it sends one.
    """
    slot = crawler.engine._slot
    return slot is None or slot.closing is not None


def wake_after_this_item(crawler: Crawler) -> None:
    """Makes Scrapy see whether the spider can close, once it has dealt with the current item.

    Scrapy 2.19 does not check after an item from `start()`. If that was the last of the work, it
    waits for its next heartbeat, five seconds on, or for ever if the spider is closing already.
    """
    task = asyncio.current_task()
    if task:
        task.add_done_callback(lambda _: _wake(crawler))


def _wake(crawler: Crawler) -> None:
    engine = crawler.engine
    items = engine.scraper.slot
    if engine._slot and not is_closing(crawler):
        engine._slot.nextcall.schedule()
    elif items and items.closing and not items.closing.called:
        engine.scraper._check_if_closing()


# Feed exports (-o and -O)


def detach_feeds(exporter: "FeedExporter", crawler: Crawler) -> None:
    """Keeps the spider's items out of the feeds, so that only `write_to_feeds` fills them."""
    crawler.signals.disconnect(exporter.item_scraped, signals.item_scraped)


def write_to_feeds(exporter: "FeedExporter", item: object, spider: Spider) -> None:
    """Writes one item to every feed. Unlike the signal, this lets an `OSError` through."""
    exporter.item_scraped(item, spider)


def abandon_feeds(exporter: "FeedExporter") -> None:
    """Forgets the open feeds after a failed write, or finishing them would fail again."""
    exporter.slots.clear()
