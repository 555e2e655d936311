"""The queues in which a leg's request waits before it is sent.

In order, it waits for its host's Retry-After or Crawl-delay, for the limits on concurrent legs, in
Scrapy's download slot, and last for the rate limit of its server, whose address is known by then.
The leg's clock stands still in all of them.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from webstudy.fetching import HANDLERS
from webstudy.fetching.client.messages import Fault
from webstudy.fetching.interpreter import Leg
from webstudy.fetching.pacing import (
    AdaptiveLimiter,
    Pacer,
    Permit,
    RateLimiter,
    ServerPacer,
    SharedPacer,
)
from webstudy.fetching.scrapy_internals import DownloadSlots
from webstudy.pages.headers import retry_after
from webstudy.pages.urls import host_of
from webstudy.services.scope import UNDELAYED, Scope

LEGS_PER_REQUEST = 4
MIN_LEGS = 16
QUEUED = "_webstudy_queued"
"""The key in a leg's meta under which the download handler finds its `QueuedRequest`."""
SHARES_PACING = "_WEBSTUDY_SHARES_PACING"
"""The internal setting of a session: delays and holds count across all those of the process."""

_SHARED_HOLDS = SharedPacer()
_SHARED_SLOTS = SharedPacer()


class _HostOnHold(Exception):
    """The host asked for a pause while this request was queued, so it has to queue again."""


@dataclass(slots=True)
class QueuedRequest:
    """One request of a leg, with what the download handler needs to know of it."""

    queues: "HostQueues"
    request: Request
    leg: Leg
    scope: Scope
    may_be_private: bool
    crawl_delay: float
    transport: Callable[["QueuedRequest"], Awaitable[Response]]
    """Downloads the request with our own client, unless the user has chosen another handler."""
    transfer: asyncio.Task[Any] | None = None
    """Scrapy's task for the download, while that runs."""
    is_stopped: bool = False
    limiter: AdaptiveLimiter | None = None
    permit: Permit | None = None

    @property
    def host(self) -> str:
        return host_of(self.request.url)

    async def wait_for_server(self, address: str | None) -> None:
        """Makes the last wait before the request is sent. The address is None if it is unknown."""
        if self.queues.shares_pacing:
            await self._wait_for_other_sessions()
        if self.queues.servers is not None:
            await self._acquire_permit(self.queues.servers, address)
        if self.queues.hosts.held_for(self.host):
            raise _HostOnHold
        self.queues.hold_for_crawl_delay(self.host, self.crawl_delay)
        self.leg.clock.resume()
        if self.scope.on_transfer:
            self.scope.on_transfer()

    def mark_sent(self) -> None:
        """Tells the server's rate limiter that the request is being sent now."""
        if self.limiter and self.permit:
            self.limiter.mark_sent(self.permit)

    def refund_permit(self) -> None:
        """Tells the rate limiter that the connection was refused, so the server got no request."""
        if self.limiter and self.permit:
            self.limiter.refund(self.permit)

    async def _wait_for_other_sessions(self) -> None:
        """Keeps DOWNLOAD_DELAY after their requests too, which our download slot has not seen."""
        slots = self.queues.slots
        key = slots.key_of(self.request)
        while seconds := _SHARED_SLOTS.try_acquire(key, slots.delay_of(key)):
            self.leg.clock.pause()
            await asyncio.sleep(seconds)
            slots.postpone_next(self.request, seconds)

    async def _acquire_permit(self, servers: ServerPacer, address: str | None) -> None:
        self.limiter = servers.limiter_for(self.host, address)
        self.permit = self.limiter.try_acquire()
        if self.permit:
            return
        if self.scope.defer_if and not self.leg.answered and self.scope.defer_if(self.limiter):
            raise Fault("crowded", "too many requests wait for its server")
        self.leg.clock.pause()
        began = asyncio.get_running_loop().time()
        self.permit = await servers.acquire(self.limiter)
        self.queues.slots.postpone_next(self.request, self.permit.granted_at - began)

    @contextmanager
    def cancellable(self) -> Iterator[None]:
        """Surrounds the download, which runs in a task of Scrapy's, so that it can be stopped."""
        if self.is_stopped:
            raise Fault("stopped", "stopped before it began")
        task = asyncio.current_task()
        self.transfer = task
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
    """The queues and rate limits that all the legs of one crawler share."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self.slots = DownloadSlots(crawler)
        self.shares_pacing = settings.getbool(SHARES_PACING)
        self.hosts = _SHARED_HOLDS if self.shares_pacing else Pacer(lambda host: RateLimiter())
        """The holds that hosts have asked for, by Retry-After or Crawl-delay."""
        per_address = settings.getint("WEBSTUDY_REQUESTS_PER_ADDRESS")
        period = settings.getfloat("DOWNLOAD_DELAY")
        self.servers = ServerPacer(per_address, period) if per_address else None
        self._max_retry_after = settings.getfloat("WEBSTUDY_MAX_RETRY_AFTER")
        self._max_crawl_delay = settings.getfloat("WEBSTUDY_MAX_CRAWL_DELAY")
        default_legs = max(MIN_LEGS, LEGS_PER_REQUEST * settings.getint("CONCURRENT_REQUESTS"))
        self._all_legs = asyncio.Semaphore(settings.getint("WEBSTUDY_MAX_LEGS") or default_legs)
        self._legs_by_slot: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        # A later add-on may have put its own handler in the place of ours.
        handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
        self._our_schemes = {name for name, ours in HANDLERS.items() if handlers[name] == ours}
        crawler.signals.connect(self._bytes_received, signals.bytes_received)
        crawler.signals.connect(self._headers_received, signals.headers_received)
        crawler.signals.connect(self._downloaded, signals.response_downloaded)

    async def download(self, queued: QueuedRequest) -> Response:
        """Takes a request through the queues, and returns its response."""
        clock = queued.leg.clock
        while True:
            clock.pause()
            while seconds := self.hosts.held_for(queued.host):
                clock.held(seconds)
                await asyncio.sleep(seconds)
            try:
                async with self._slot_semaphore(queued.request), self._all_legs:
                    return await self._download_in_slot(queued)
            except _HostOnHold:
                continue

    def hold_for_crawl_delay(self, host: str, seconds: float) -> None:
        """Holds back the host's next request, for WEBSTUDY_MAX_CRAWL_DELAY at most."""
        self.hosts.hold(host, min(seconds, self._max_crawl_delay))

    def _slot_semaphore(self, request: Request) -> asyncio.Semaphore:
        """Enforces the slot's concurrency: with no delay set, Scrapy lets a whole burst through."""
        key = self.slots.key_of(request)
        semaphore = self._legs_by_slot.get(key)
        if semaphore is None:
            semaphore = asyncio.Semaphore(self.slots.concurrency_of(key))
            self._legs_by_slot[key] = semaphore
        return semaphore

    async def _download_in_slot(self, queued: QueuedRequest) -> Response:
        request = queued.request
        if request.url.partition(":")[0] not in self._our_schemes:
            await queued.wait_for_server(None)
        key = self.slots.key_of(request)
        is_undelayed = str(key).startswith(UNDELAYED)
        request.meta[QUEUED] = queued
        try:
            with self.slots.without_delay(key) if is_undelayed else nullcontext():
                return await self.slots.download(request)
        except asyncio.CancelledError:
            queued.is_stopped = True
            if queued.transfer:
                queued.transfer.cancel()
            else:
                self.slots.withdraw(request)
            raise
        finally:
            if not queued.is_stopped:  # else the handler may be about to get it, and must refuse
                del request.meta[QUEUED]

    def _bytes_received(self, data: bytes, request: Request) -> None:
        if queued := _queued_of(request):
            queued.leg.clock.received(len(data))

    def _headers_received(self, request: Request) -> None:
        if queued := _queued_of(request):
            queued.leg.connected = True
            queued.leg.answered = True

    def _downloaded(self, response: Response, request: Request) -> None:
        """Applies a Retry-After or a rejection before Scrapy lets the host's next request go."""
        queued = _queued_of(request)
        if queued is None:
            return
        if response.status >= 400:
            self.hosts.hold(queued.host, min(retry_after(response), self._max_retry_after))
        if self.servers is not None and queued.limiter and queued.permit:
            self.servers.record(queued.limiter, queued.permit, queued.host, response.status)


def _queued_of(request: Request) -> QueuedRequest | None:
    return request.meta.get(QUEUED)
