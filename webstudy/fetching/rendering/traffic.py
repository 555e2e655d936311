"""Fetches what a rendered page asks for through our own services, so that every guard applies."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache
from scrapy.http import Response

from webstudy.pages.urls import host_of, origin_of, site_of, web_url
from webstudy.services import Service, ServiceFailure, timeout
from webstudy.services.nodes import Fetch
from webstudy.services.scope import ANSWERED_PRIVATELY, SCOPE, UNDELAYED, Scope

MAX_REQUESTS = 500
MAX_BYTES = 100 * 1024 * 1024
MAX_CACHED_BYTES = 64 * 1024 * 1024
THIRD_PARTY_TIME_SHARE = 1 / 3
"""How much of the page's time limit one request to another site may take."""

_METHODS = ("GET", "HEAD", "OPTIONS", "POST")
_HEADERS_THAT_WE_SET = (
    *("accept-encoding", "connection", "content-length", "cookie", "host", "user-agent"),
    *("proxy-", "sec-ch-"),
)


@dataclass(frozen=True)
class RenderAccess:
    """What a spider gives the renderer, so that its pages fetch by the spider's own rules."""

    download: Callable[[str, Service, dict[str, Any]], Awaitable[Response]]
    """Runs a URL's service with the given meta, and raises `ServiceFailure` if that fails."""
    trusted_hosts: Collection[str]
    login_for: Callable[[str], Mapping[str, str]] = lambda url: {}
    """Returns the headers with which to log in at a URL."""
    reason_to_refuse: Callable[[str], str] = lambda url: ""
    """Returns the reason why a URL must not be fetched, or "" if it may be."""


@dataclass(frozen=True)
class BrowserRequest:
    """A request that the browser wants to make, and that we make in its place."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes
    is_static: bool
    """Whether it is for a script or a style sheet, which the site's other pages will want too."""
    redirected_by: Response | None


class AssetCache:
    """Keeps the most recently used scripts and style sheets, for the other pages of a site."""

    def __init__(self) -> None:
        self._responses: LRUCache[Hashable, Response] = LRUCache(MAX_CACHED_BYTES, _cached_size)
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get(self, key: Hashable, fetch: Callable[[], Awaitable[Response]]) -> Response:
        """Returns the cached response or fetches it. Callers with one key wait for each other."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key in self._responses:
                return self._responses[key]
            response = await fetch()
            if response.status == 200 and _cached_size(response) <= MAX_CACHED_BYTES:
                # The request is left out, as it would keep the whole page in memory.
                self._responses[key] = response.replace(request=None)
            return response


class PageTraffic:
    """Fetches what one page asks for, within limits on the number of requests and their size."""

    def __init__(
        self, page: Response, access: RenderAccess, assets: AssetCache, seconds: float
    ) -> None:
        self.missed: list[str] = []
        """What the page did not get, and why."""
        self.failure = ""
        """If the page cannot be rendered after all, this says why."""
        self.in_flight: list[str] = []
        """The URLs that have left our own queues and are being fetched."""
        self._page = page
        self._access = access
        self._assets = assets
        self._seconds = seconds
        self._pending = 0
        self._requests = 0
        self._bytes = 0

    @property
    def is_queued(self) -> bool:
        """Whether all that the page waits for is still in our own queues, held for politeness."""
        return self._pending > 0 and not self.in_flight

    async def answer(self, request: BrowserRequest) -> Response | None:
        """Returns the response to a request, or None if it is refused or gets no response.

        A redirect is not followed, since the browser will ask for its target. If this machine
        cannot fetch at all, `CannotContinue` is raised.
        """
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            self.failure = f"it makes over {MAX_REQUESTS} requests"
            return None
        url = web_url(request.url)
        if url is None:
            return None
        if request.method in _METHODS:
            objection = self._access.reason_to_refuse(url)
        else:
            objection = f"{request.method} is never sent"
        if objection:
            self.missed.append(f"{url}: {objection}")
            return None
        self._pending += 1
        try:
            response = await self._get(url, request)
        except ServiceFailure as failure:
            return self._failed(url, failure)
        finally:
            self._pending -= 1
        self._bytes += len(response.body)
        if self._bytes > MAX_BYTES:
            self.failure = f"it loads over {MAX_BYTES >> 20} MiB"
        return response

    async def _get(self, url: str, request: BrowserRequest) -> Response:
        referrer = request.redirected_by or self._page
        from_private = bool(referrer.meta.get(ANSWERED_PRIVATELY))
        if not (request.is_static and request.method == "GET"):
            return await self._fetch(url, request, from_private)
        key = (origin_of(self._page.url), from_private, url, request.headers.get("Origin"))
        return await self._assets.get(key, lambda: self._fetch(url, request, from_private))

    async def _fetch(self, url: str, request: BrowserRequest, from_private: bool) -> Response:
        headers = {
            name.title(): value
            for name, value in request.headers.items()
            if not name.lower().startswith(_HEADERS_THAT_WE_SET)
        }
        headers |= self._access.login_for(url)
        service: Service = Fetch(request.method, url, request.body, tuple(headers.items()), url)
        if not self._is_same_site(url):  # a dead tracker must not use up the page's time
            service = timeout(self._seconds * THIRD_PARTY_TIME_SHARE, service)
        begun: list[str] = []

        def began() -> None:
            begun.append(url)
            self.in_flight.append(url)

        meta = {
            SCOPE: Scope(self._access.trusted_hosts, from_private, on_transfer=began),
            "download_slot": UNDELAYED + host_of(url),
            "dont_redirect": True,
        }
        try:
            return await self._access.download(url, service, meta)
        finally:
            for each in begun:
                self.in_flight.remove(each)

    def _failed(self, url: str, failure: ServiceFailure) -> Response | None:
        """Records a failed request, and returns its error response if it has one."""
        leg = failure.legs[-1]
        if leg.kind == "timeout" and self._is_same_site(url):
            self.failure = f"{url} did not answer in time"

        self.missed.append(f"{url}: {leg.detail}")
        return leg.response

    def _is_same_site(self, url: str) -> bool:
        return site_of(host_of(url)) == site_of(host_of(self._page.url))


def _cached_size(response: Response) -> int:
    """Estimates the bytes that a cached response takes up, headers and objects included."""
    return len(response.body) + 4096
