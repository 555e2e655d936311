"""The download handlers of the add-on. They send legs with libcurl, and pass on other requests."""

import inspect
from functools import cached_property
from typing import Any, ClassVar

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy.utils.python import global_object_name

from webstudy.fetching import USERS_HANDLERS
from webstudy.fetching.browser_pages import download_in_browser
from webstudy.fetching.host_queues import QUEUED, QueuedRequest

# It is not imported unless it is needed, as that takes a quarter of a second.
_TWISTEDS = "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"


class HttpHandler(BaseDownloadHandler):
    """Stands in front of the handler that the project would have had without the add-on.

    That handler gets every request that is not a leg. It gets the legs too if the user chose it.
    """

    scheme: ClassVar[str] = "http"

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        settings = crawler.settings
        chosen = settings.getdict(USERS_HANDLERS).get(self.scheme)
        self._their_class = chosen or settings["DOWNLOAD_HANDLERS_BASE"][self.scheme]
        is_stock = not chosen or global_object_name(load_object(chosen)) == _TWISTEDS
        # A context factory holds such things as a client certificate, in Twisted's own terms.
        has_own_tls = bool(settings.getpriority("DOWNLOADER_CLIENTCONTEXTFACTORY"))
        self._takes_legs = is_stock and not (has_own_tls and self.scheme == "https")
        if chosen and not is_stock and not getattr(load_object(chosen), "lazy", True):
            _ = self._theirs  # it may need to hear the engine start

    async def download_request(self, request: Request) -> Response:
        queued: QueuedRequest | None = request.meta.get(QUEUED)
        if queued is None:
            return await self._pass_on(request)
        with queued.on_the_wire():
            if self._takes_legs:
                return await queued.queues.transport.download(request, queued)
            await queued.wait_for_its_server(None)
            queued.is_being_sent()
            if request.meta.get("playwright"):
                return await download_in_browser(self._pass_on, request, queued.leg)
            return await self._pass_on(request)

    async def close(self) -> None:
        if "_theirs" in vars(self) and hasattr(self._theirs, "close"):
            await ensure_awaitable(self._theirs.close())

    @cached_property
    def _theirs(self) -> Any:
        return build_from_crawler(load_object(self._their_class), self.crawler)

    async def _pass_on(self, request: Request) -> Response:
        download = self._theirs.download_request
        # A handler from before Scrapy 2.14 takes the spider too, and gives a Deferred.
        extra = () if inspect.iscoroutinefunction(download) else (self.crawler.spider,)
        response: Response = await ensure_awaitable(download(request, *extra))
        return response


class HttpsHandler(HttpHandler):
    scheme = "https"
