"""Runs services inside Scrapy's downloader. Only the add-on, `Services`, is public."""

from scrapy.settings import BaseSettings

DEFAULTS = {
    "WEBSTUDY_CONNECT_TO": [],
    "WEBSTUDY_MAX_CRAWL_DELAY": 30,
    "WEBSTUDY_MAX_LEGS": 0,
    "WEBSTUDY_MAX_RETRY_AFTER": 60,
}


class Services:
    """The add-on: `ADDONS = {"webstudy.fetching.Services": 100}`."""

    def update_settings(self, settings: BaseSettings) -> None:
        settings.setdict(DEFAULTS, priority="addon")
        # First in the chain: the other middlewares are for the legs, not for the whole.
        settings["DOWNLOADER_MIDDLEWARES"].setdefault("webstudy.middlewares.ServiceMiddleware", 1)
