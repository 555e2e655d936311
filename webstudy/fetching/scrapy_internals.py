"""Works round the gaps in how Scrapy closes a spider."""

import asyncio

from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.extensions.feedexport import FeedExporter


def is_closing(crawler: Crawler) -> bool:
    """Says whether the spider has begun to close.

    No signal tells us in time, since Scrapy waits for all downloads before it sends one.
    """
    slot = crawler.engine._slot
    return slot is None or slot.closing is not None


def wake_after_this_item(crawler: Crawler) -> None:
    """Makes Scrapy see whether the spider can close, once it has dealt with the current item.

    Scrapy 2.19 does not look after an item from `start()`. If that was the last of the work, it
    waits for its next heartbeat, five seconds on, or for ever if the spider is closing already.
    """
    task = asyncio.current_task()
    if task:
        task.add_done_callback(lambda _: _wake(crawler))


def drop_cookie_jar(crawler: Crawler, key: str) -> None:
    """Frees one cookie jar. Scrapy keeps them all until the end of the crawl."""
    middleware = crawler.get_downloader_middleware(CookiesMiddleware)
    if middleware:
        middleware.jars.pop(key, None)


def abandon_feeds(exporter: FeedExporter) -> None:
    """Makes the exporter forget its open feeds, so that it does not try to finish them."""
    exporter.slots.clear()


def _wake(crawler: Crawler) -> None:
    engine = crawler.engine
    items = engine.scraper.slot
    if engine._slot and not is_closing(crawler):
        engine._slot.nextcall.schedule()
    elif items and items.closing and not items.closing.called:
        engine.scraper._check_if_closing()
