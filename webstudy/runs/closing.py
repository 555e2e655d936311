"""What Scrapy does not say or do when a spider is closed early."""

from scrapy.crawler import Crawler


def is_closing(crawler: Crawler) -> bool:
    """Scrapy waits for all downloads before it sends any signal that it is closing."""
    slot = crawler.engine._slot
    return slot is None or slot.closing is not None


def finish_closing(crawler: Crawler) -> None:
    """Scrapy 2.19 waits for ever if it closes while an item from `start()` is in a pipeline."""
    slot = crawler.engine.scraper.slot
    if slot and slot.closing and not slot.closing.called:
        crawler.engine.scraper._check_if_closing()
