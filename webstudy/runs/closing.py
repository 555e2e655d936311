"""Works round two gaps in how Scrapy closes a spider early."""

from scrapy.crawler import Crawler


def is_closing(crawler: Crawler) -> bool:
    """Says whether the spider has begun to close.

    No signal tells us in time, since Scrapy waits for all downloads before it sends one.
    """
    slot = crawler.engine._slot
    return slot is None or slot.closing is not None


def finish_closing(crawler: Crawler) -> None:
    """Lets a spider that is closing finish, once its last item has left the pipelines.

    Scrapy 2.19 waits for ever if it closes while an item from `start()` is in a pipeline.
    """
    slot = crawler.engine.scraper.slot
    if slot and slot.closing and not slot.closing.called:
        crawler.engine.scraper._check_if_closing()
