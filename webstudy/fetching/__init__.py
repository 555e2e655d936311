"""Runs services inside Scrapy's downloader. Only the add-on, `Services`, is public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # workers import the client from this package, and start sooner without Scrapy
    from scrapy.settings import BaseSettings

DEFAULTS = {
    "WEBSTUDY_CONNECT_TO": [],
    "WEBSTUDY_MAX_CRAWL_DELAY": 30,
    "WEBSTUDY_MAX_LEGS": 0,
    "WEBSTUDY_MAX_RETRY_AFTER": 60,
    "WEBSTUDY_REQUESTS_PER_ADDRESS": 0,
}
HANDLERS = {
    "http": "webstudy.fetching.handler.HttpHandler",
    "https": "webstudy.fetching.handler.HttpsHandler",
}
USERS_HANDLERS = "_WEBSTUDY_USERS_HANDLERS"
"""The internal setting that keeps the download handlers which ours wrap."""

_ADDON_PRIORITY = 15
_PROJECT_PRIORITY = 20


class Services:
    """The add-on: `ADDONS = {"webstudy.fetching.Services": 100}`."""

    def update_settings(self, settings: "BaseSettings") -> None:
        """Installs the middleware and the handlers, or raises if this Scrapy cannot run them."""
        from webstudy.fetching.scrapy_internals import check_internals

        check_internals()
        settings.setdict(DEFAULTS, priority="addon")
        # First in the chain: the other middlewares are for the legs, not for the whole.
        settings["DOWNLOADER_MIDDLEWARES"].setdefault("webstudy.middlewares.ServiceMiddleware", 1)
        handlers = settings["DOWNLOAD_HANDLERS"]
        users_handlers = settings.getdict(USERS_HANDLERS)
        # Without a reactor, Scrapy sets its own handlers as if they were the project's.
        has_reactor = settings.getbool("TWISTED_REACTOR_ENABLED")
        priority = _ADDON_PRIORITY if has_reactor else _PROJECT_PRIORITY
        for scheme, ours in HANDLERS.items():
            if scheme not in handlers:
                handlers.set(scheme, ours, priority)
            elif handlers[scheme] not in (None, ours):
                users_handlers[scheme] = handlers[scheme]
                handlers.set(scheme, ours, max(handlers.getpriority(scheme) or 0, priority))
        settings.set(USERS_HANDLERS, users_handlers, priority="addon")
