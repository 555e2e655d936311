"""The download handlers of the add-on. They send legs with libcurl, and pass on other requests."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from contextlib import suppress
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
from webstudy.fetching.client.addresses import ConnectTo
from webstudy.fetching.host_queues import QUEUED, QueuedRequest
from webstudy.fetching.interpreter import Leg
from webstudy.fetching.transport import Transport

# It is not imported unless it is needed, as that takes a quarter of a second.
_STOCK_HANDLER = "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"
_INCLUDE_PAGE = "playwright_include_page"
_PAGE = "playwright_page"
_closing_pages: set[asyncio.Task[None]] = set()


class HttpHandler(BaseDownloadHandler):
    """Wraps the handler that the project would have had without the add-on.

    That handler gets every request that is not a leg, unless `WEBSTUDY_CONNECT_TO` sends it
    elsewhere. If the user chose the handler, it gets them all.
    """

    scheme: ClassVar[str] = "http"

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        settings = crawler.settings
        chosen = settings.getdict(USERS_HANDLERS).get(self.scheme)
        self._inner_class = chosen or settings["DOWNLOAD_HANDLERS_BASE"][self.scheme]
        is_stock = not chosen or global_object_name(load_object(chosen)) == _STOCK_HANDLER
        # A context factory holds such things as a client certificate, in Twisted's own terms.
        has_own_tls = bool(settings.getpriority("DOWNLOADER_CLIENTCONTEXTFACTORY"))
        self._uses_our_client = is_stock and not (has_own_tls and self.scheme == "https")
        self._connect_to = ConnectTo(settings.getlist("WEBSTUDY_CONNECT_TO"))
        if chosen and not is_stock and not getattr(load_object(chosen), "lazy", True):
            _ = self._inner  # it may need the engine_started signal

    async def download_request(self, request: Request) -> Response:
        queued: QueuedRequest | None = request.meta.get(QUEUED)
        if queued is None:
            if self._uses_our_client and self._connect_to.applies_to(request.url):
                return await self._transport.download_ordinary(request)
            return await self._delegate(request)
        with queued.cancellable():
            if self._uses_our_client:
                return await queued.transport(queued)
            await queued.wait_for_server(None)
            queued.mark_sent()
            if request.meta.get("playwright"):
                return await _download_in_browser(self._delegate, request, queued.leg)
            return await self._delegate(request)

    async def close(self) -> None:
        if "_inner" in vars(self) and hasattr(self._inner, "close"):
            await ensure_awaitable(self._inner.close())

    @cached_property
    def _transport(self) -> Transport:
        return Transport(self.crawler)

    @cached_property
    def _inner(self) -> Any:
        return build_from_crawler(load_object(self._inner_class), self.crawler)

    async def _delegate(self, request: Request) -> Response:
        download = self._inner.download_request
        # A handler from before Scrapy 2.14 takes the spider too, and returns a Deferred.
        extra = () if inspect.iscoroutinefunction(download) else (self.crawler.spider,)
        response: Response = await ensure_awaitable(download(request, *extra))
        return response


class HttpsHandler(HttpHandler):
    """The same as `HttpHandler`, for https."""

    scheme = "https"


async def _download_in_browser(
    download: Callable[[Request], Coroutine[Any, Any, Response]], request: Request, leg: Leg
) -> Response:
    """Downloads a leg with scrapy-playwright's handler, and closes its page unless the leg wins.

    Nobody else could close it, and an open page takes up one of the browser's few places for ever.
    A page that the user supplied is left open.
    """
    if request.meta.get(_PAGE):
        return await download(request)
    is_wanted = request.meta.get(_INCLUDE_PAGE)
    request.meta[_INCLUDE_PAGE] = True  # or we could not reach the page of a leg that is stopped
    task = asyncio.create_task(download(request))

    def close_page_soon() -> None:
        closing = asyncio.create_task(_close_page(task, request))
        _closing_pages.add(closing)
        closing.add_done_callback(_closing_pages.discard)

    try:
        response = await asyncio.shield(task)
    except BaseException:
        close_page_soon()
        raise
    if is_wanted:
        leg.cleanups.append(close_page_soon)
    else:
        del request.meta[_INCLUDE_PAGE]
        await _close_page(task, request)
    return response


async def _close_page(download: asyncio.Task[Response], request: Request) -> None:
    # If the handler were cancelled while it opens the page, that page would be out of reach.
    while _PAGE not in request.meta and not download.done():
        await asyncio.wait([download], timeout=0.02)
    download.cancel()
    await asyncio.gather(download, return_exceptions=True)
    with suppress(Exception):  # there is no page, or the browser has closed
        await request.meta.pop(_PAGE).close()
