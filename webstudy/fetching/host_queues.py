"""Takes one request of a leg through the downloader's per-host queue and onto the wire."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from webstudy.fetching import HANDLERS
from webstudy.fetching.client.messages import Fault
from webstudy.fetching.interpreter import Leg
from webstudy.fetching.pacing import AdaptiveLimiter, Pacer, Permit, RateLimiter, ServerPacer
from webstudy.fetching.transport import Transport
from webstudy.pages.headers import retry_after
from webstudy.pages.urls import host_of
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

    queues: "HostQueues"
    request: Request
    leg: Leg
    scope: Scope
    may_be_private: bool
    crawl_delay: float
    transfer: asyncio.Task[Any] | None = None
    is_stopped: bool = False
    server: AdaptiveLimiter | None = None
    permit: Permit | None = None

    @property
    def host(self) -> str:
        return host_of(self.request.url)

    async def wait_for_its_server(self, address: str | None) -> None:
        """Makes the last wait before the request is sent. The address is None if it is unknown."""
        if self.queues.servers is not None:
            await self._take_turn(self.queues.servers, address)
        if self.queues.hosts.held_for(self.host):
            raise _NotYet
        self.queues.hold_for_crawl_delay(self.host, self.crawl_delay)
        self.leg.clock.resume()
        if self.scope.on_transfer:
            self.scope.on_transfer()

    def is_being_sent(self) -> None:
        if self.server and self.permit:
            self.server.mark_sent(self.permit)

    def was_refused(self) -> None:
        """Notes that no connection was accepted, so that the server has not been asked."""
        if self.server and self.permit:
            self.server.refund(self.permit)

    async def _take_turn(self, servers: ServerPacer, address: str | None) -> None:
        server = self.server = servers.limiter_for(self.host, address)
        self.permit = server.try_acquire()
        if self.permit:
            return
        if self.scope.gives_way and not self.leg.answered and self.scope.gives_way(server):
            raise Fault("crowded", "too many requests wait for its server")
        self.leg.clock.pause()
        began = asyncio.get_running_loop().time()
        self.permit = await servers.acquire(server)
        self.queues.postpone_the_next(self.request, self.permit.granted_at - began)

    @contextmanager
    def on_the_wire(self) -> Iterator[None]:
        """Surrounds the download, which runs in a task of Scrapy's, so that it can be stopped."""
        if self.is_stopped:
            raise Fault("stopped", "stopped before it began")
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

    def __init__(self, crawler: Crawler, transport: Transport) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self.transport = transport
        self.hosts = Pacer(lambda host: RateLimiter())
        """The holds that hosts have asked for, by Retry-After or Crawl-delay."""
        self.pacing = SimpleNamespace(wait=self.hosts.held_for)  # until all use FetchControl
        self._max_retry_after = settings.getfloat("WEBSTUDY_MAX_RETRY_AFTER")
        self._max_crawl_delay = settings.getfloat("WEBSTUDY_MAX_CRAWL_DELAY")
        most = settings.getint("WEBSTUDY_REQUESTS_PER_ADDRESS")
        self.servers = ServerPacer(most, settings.getfloat("DOWNLOAD_DELAY")) if most else None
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

    async def take(self, queued: QueuedRequest) -> Response:
        """Downloads the request when its turn has come."""
        request = queued.request
        clock = queued.leg.clock
        while True:
            clock.pause()
            while wait := self.hosts.held_for(queued.host):
                clock.held(wait)
                await asyncio.sleep(wait)
            try:
                async with self._room_at_host(request), self._room:
                    return await self._queue(request, queued)
            except _NotYet:
                continue

    def hold_for_crawl_delay(self, host: str, seconds: float) -> None:
        self.hosts.hold(host, min(seconds, self._max_crawl_delay))

    def postpone_the_next(self, request: Request, seconds: float) -> None:
        """Makes DOWNLOAD_DELAY count from when the request was really sent."""
        downloader = self._crawler.engine.downloader
        slot = downloader.slots.get(downloader.get_slot_key(request))
        if slot and slot.delay and len(slot.transferring) == 1:
            slot.lastseen += seconds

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
            await queued.wait_for_its_server(None)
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
            if response.status >= 400:
                self.hosts.hold(queued.host, min(retry_after(response), self._max_retry_after))
            if self.servers is not None and queued.server and queued.permit:
                self.servers.record(queued.server, queued.permit, queued.host, response.status)
