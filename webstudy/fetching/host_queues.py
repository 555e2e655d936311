"""Takes one request of a leg through the downloader's per-host queue and onto the wire."""

import asyncio
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from scrapy import Request, signals
from scrapy.core.downloader import Downloader
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import Headers, Response

from webstudy.fetching.dialing import ConnectTo
from webstudy.fetching.faults import Fault
from webstudy.fetching.interpreter import Leg
from webstudy.fetching.pacing import Pacing
from webstudy.fetching.transport import Transport
from webstudy.pages.headers import media_type
from webstudy.pages.scope import UNDELAYED, Scope
from webstudy.pages.urls import host_of

LEGS_PER_REQUEST = 4
MIN_LEGS = 16
_WORTH_THE_CONNECTION = 16 * 1024  # a body this small costs less than connecting again
_STOPPED = "webstudy_stopped"


@dataclass(slots=True)
class QueuedRequest:
    leg: Leg
    scope: Scope
    may_be_private: bool
    crawl_delay: float
    transfer: asyncio.Task[Any] | None = None

    def connected(self) -> None:
        self.leg.connected = True


class _NotYet(Exception):
    """The host asked for a pause while this request stood in the queue."""


class HostQueues:
    def __init__(self, crawler: Crawler, routes: ConnectTo, pacing: Pacing) -> None:
        settings = crawler.settings
        self._crawler, self._routes, self._pacing = crawler, routes, pacing
        self._room = asyncio.Semaphore(
            settings.getint("WEBSTUDY_MAX_LEGS")
            or max(MIN_LEGS, LEGS_PER_REQUEST * settings.getint("CONCURRENT_REQUESTS"))
        )
        self._rooms: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._queued: dict[Request, QueuedRequest] = {}
        self._transport: Transport | None = None
        self._downloader: Downloader | None = None
        crawler.signals.connect(self._bytes_received, signals.bytes_received)
        crawler.signals.connect(self._headers_received, signals.headers_received)
        crawler.signals.connect(self._close, signals.engine_stopped)

    async def take(self, request: Request, queued: QueuedRequest) -> Response:
        host, clock = host_of(request.url), queued.leg.clock
        clock.pause()
        while True:
            while wait := self._pacing.wait(host):
                clock.held(wait)
                await asyncio.sleep(wait)
            try:
                async with self._room_at_host(request), self._room:
                    return await self._queue(request, queued)
            except _NotYet:
                continue

    def _room_at_host(self, request: Request) -> asyncio.Semaphore:
        """With no delay set, Scrapy lets a whole burst past its limit for one host."""
        key, slot = (self._downloader or self._attach())._get_slot(request)
        if str(key).startswith(UNDELAYED):
            slot.delay = 0
        room = self._rooms.get(key)
        if room is None:
            room = self._rooms[key] = asyncio.Semaphore(slot.concurrency)
        return room

    async def _queue(self, request: Request, queued: QueuedRequest) -> Response:
        downloader = self._downloader or self._attach()
        self._queued[request] = queued
        try:
            return await downloader._enqueue_request(request)
        except asyncio.CancelledError:
            if queued.transfer:
                queued.transfer.cancel()
            elif slot := downloader.slots.get(downloader.get_slot_key(request)):
                for entry in [entry for entry in slot.queue if entry[0] is request]:
                    slot.queue.remove(entry)
            request.meta[_STOPPED] = True
            raise
        finally:
            del self._queued[request]

    def _attach(self) -> Downloader:
        """Steps between the downloader and its handlers, whichever the project has set."""
        self._downloader = self._crawler.engine.downloader
        self._handlers: DownloadHandlers = self._downloader.handlers
        self._plain_download = self._handlers.download_request_async
        self._handlers.download_request_async = self._download  # type: ignore[method-assign]
        return self._downloader

    async def _download(self, request: Request) -> Response:
        queued = self._queued.get(request)
        if queued is None:
            if request.meta.get(_STOPPED):
                raise Fault("stopped", "stopped before it began")
            return await self._plain_download(request)
        host = host_of(request.url)
        if self._pacing.wait(host):
            raise _NotYet
        self._pacing.asked(host, queued.crawl_delay)
        queued.leg.clock.resume()
        if queued.scope.on_transfer:
            queued.scope.on_transfer()
        task = queued.transfer = asyncio.current_task()
        try:
            response = await self._transfer(request, queued)
        except asyncio.CancelledError:
            if task is None or request in self._queued:
                raise
            task.uncancel()  # the task is the downloader's, and has a slot to free
            raise Fault("stopped", "stopped") from None
        finally:
            queued.transfer = None
        self._pacing.answered(host, response)
        return response

    async def _transfer(self, request: Request, queued: QueuedRequest) -> Response:
        handler = self._handlers._get_handler(request.url.partition(":")[0])
        if type(handler) is not HTTP11DownloadHandler:
            return await self._plain_download(request)
        if self._transport is None:
            self._transport = Transport(self._crawler, handler, self._routes)
        return await self._transport.download(request, queued.may_be_private, queued.connected)

    def _bytes_received(self, data: bytes, request: Request) -> None:
        if queued := self._queued.get(request):
            queued.leg.clock.received(len(data))

    def _headers_received(self, headers: Headers, request: Request, body_length: object) -> None:
        if queued := self._queued.get(request):
            queued.leg.connected = queued.leg.answered = True
            wanted = queued.scope.media_types
            is_small = isinstance(body_length, int) and body_length <= _WORTH_THE_CONNECTION
            if wanted is not None and not is_small and content_type(headers) not in wanted:
                raise StopDownload(fail=False)

    def _close(self) -> None:
        if self._transport:
            self._transport.pool.close()


def content_type(headers: Headers) -> str:
    return media_type((headers.get("Content-Type") or b"").decode("latin-1"))
