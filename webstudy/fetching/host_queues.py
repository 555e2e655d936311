"""Takes one request of a leg through the downloader's per-host queue and onto the wire."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from webstudy.fetching import HANDLERS
from webstudy.fetching.client.messages import Fault
from webstudy.fetching.interpreter import Leg
from webstudy.fetching.pacing import Pacing
from webstudy.fetching.transport import Transport
from webstudy.services.scope import UNDELAYED, Scope

LEGS_PER_REQUEST = 4
MIN_LEGS = 16
QUEUED = "_webstudy_queued"
"""The key in a leg's meta under which the download handler finds its `QueuedRequest`."""


class _NotYet(Exception):
    """The host asked for a pause while this request stood in the queue."""


@dataclass(slots=True)
class QueuedRequest:
    """One request of a leg, with what the download handler needs to know of it."""

    host: str
    leg: Leg
    scope: Scope
    may_be_private: bool
    crawl_delay: float
    pacing: Pacing
    transport: Transport
    transfer: asyncio.Task[Any] | None = None
    is_stopped: bool = False

    def begin(self) -> None:
        """Notes that the request has left our queues, so that the time is now the host's."""
        if self.is_stopped:
            raise Fault("stopped", "stopped before it began")
        if self.pacing.wait(self.host):
            raise _NotYet
        self.pacing.asked(self.host, self.crawl_delay)
        self.leg.clock.resume()
        if self.scope.on_transfer:
            self.scope.on_transfer()

    @contextmanager
    def on_the_wire(self) -> Iterator[None]:
        """Surrounds the download, which runs in a task of Scrapy's, so that it can be stopped."""
        self.begin()
        task = self.transfer = asyncio.current_task()
        try:
            yield
        except asyncio.CancelledError:
            if task is None or not self.is_stopped:
                raise
            task.uncancel()  # the task is the downloader's, and has a slot to free
            raise Fault("stopped", "stopped") from None
        finally:
            self.transfer = None


class HostQueues:
    """Makes legs wait for their host, for room among the legs, and for Scrapy's download slot."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._room = asyncio.Semaphore(
            settings.getint("WEBSTUDY_MAX_LEGS")
            or max(MIN_LEGS, LEGS_PER_REQUEST * settings.getint("CONCURRENT_REQUESTS"))
        )
        self._rooms: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        # A later add-on may have put its own handler in the place of ours.
        handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
        self._handled = {scheme for scheme, ours in HANDLERS.items() if handlers[scheme] == ours}
        crawler.signals.connect(self._bytes_received, signals.bytes_received)
        crawler.signals.connect(self._headers_received, signals.headers_received)
        crawler.signals.connect(self._downloaded, signals.response_downloaded)

    async def take(self, request: Request, queued: QueuedRequest) -> Response:
        """Downloads the request when its turn has come."""
        clock = queued.leg.clock
        clock.pause()
        while True:
            while wait := queued.pacing.wait(queued.host):
                clock.held(wait)
                await asyncio.sleep(wait)
            try:
                async with self._room_at_host(request), self._room:
                    return await self._queue(request, queued)
            except _NotYet:
                continue

    def _room_at_host(self, request: Request) -> asyncio.Semaphore:
        """With no delay set, Scrapy lets a whole burst past its limit for one host."""
        downloader = self._crawler.engine.downloader
        key = downloader.get_slot_key(request)
        room = self._rooms.get(key)
        if room is None:
            usual = downloader.ip_concurrency or downloader.domain_concurrency
            most = downloader.per_slot_settings.get(key, {}).get("concurrency", usual)
            room = self._rooms[key] = asyncio.Semaphore(most)
        return room

    async def _queue(self, request: Request, queued: QueuedRequest) -> Response:
        downloader = self._crawler.engine.downloader
        key = downloader.get_slot_key(request)
        is_undelayed = str(key).startswith(UNDELAYED)
        if is_undelayed:
            downloader.per_slot_settings[key] = {"delay": 0}
        if request.url.partition(":")[0] not in self._handled:
            queued.begin()
        request.meta[QUEUED] = queued
        try:
            return await downloader._enqueue_request(request)
        except asyncio.CancelledError:
            queued.is_stopped = True
            if queued.transfer:
                queued.transfer.cancel()
            elif key in downloader.slots:
                waiting = downloader.slots[key].queue
                for entry in [entry for entry in waiting if entry[0] is request]:
                    waiting.remove(entry)
            raise
        finally:
            if not queued.is_stopped:  # else the handler may be about to get it, and must refuse
                del request.meta[QUEUED]
            if is_undelayed:
                downloader.per_slot_settings.pop(key, None)

    def _bytes_received(self, data: bytes, request: Request) -> None:
        if QUEUED in request.meta:
            request.meta[QUEUED].leg.clock.received(len(data))

    def _headers_received(self, request: Request) -> None:
        if QUEUED in request.meta:
            leg = request.meta[QUEUED].leg
            leg.connected = leg.answered = True

    def _downloaded(self, response: Response, request: Request) -> None:
        """Notes a Retry-After before Scrapy lets the host's next request go."""
        if QUEUED in request.meta:
            queued = request.meta[QUEUED]
            queued.pacing.answered(queued.host, response)
