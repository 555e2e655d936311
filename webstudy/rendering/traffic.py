"""Fetches what a page asks for as services, so that every guard holds for it."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from scrapy.http import Response

from webstudy.pages.scope import ANSWERED_PRIVATELY, SCOPE, UNDELAYED, Scope
from webstudy.pages.urls import host_of, origin_of, site_of, web_url
from webstudy.runs.errors import CannotContinue
from webstudy.services import Fetch, Service, ServiceFailure, timeout

MAX_REQUESTS = 500
MAX_BYTES = 100 * 1024 * 1024
MAX_CACHED_BYTES = 64 * 1024 * 1024
SHARE_OF_ANOTHER_SITE = 1 / 3

_METHODS = ("GET", "HEAD", "OPTIONS", "POST")
_OURS_TO_SET = (
    *("accept-encoding", "connection", "content-length", "cookie", "host", "user-agent"),
    *("proxy-", "sec-ch-"),
)


@dataclass(frozen=True)
class Access:
    """How a spider lets its pages fetch."""

    download: Callable[[str, Service, dict[str, Any]], Awaitable[Response]]
    """Takes the URL, its service and the meta. Raises `ServiceFailure`."""
    trusted_hosts: Collection[str]
    login_for: Callable[[str], Mapping[str, str]] = lambda url: {}
    objection_to: Callable[[str], str] = lambda url: ""


@dataclass(frozen=True)
class BrowserRequest:
    """One request of the browser."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes
    is_static: bool
    """A script or a style sheet, which the site's other pages will want too."""
    redirected_by: Response | None


class AssetCache:
    """The scripts and style sheets that were used last."""

    def __init__(self) -> None:
        self._responses: OrderedDict[Hashable, Response] = OrderedDict()
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._size = 0

    async def get(self, key: Hashable, fetch: Callable[[], Awaitable[Response]]) -> Response:
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key in self._responses:
                self._responses.move_to_end(key)
                return self._responses[key]
            response = await fetch()
            if response.status == 200:
                # Without its request, which would keep the whole page alive.
                self._responses[key] = response.replace(request=None)
                self._size += _weight(response)
            while self._size > MAX_CACHED_BYTES:
                self._size -= _weight(self._responses.popitem(last=False)[1])
            return response


class Traffic:
    """The requests of one page."""

    def __init__(self, page: Response, access: Access, assets: AssetCache, seconds: float) -> None:
        self.missed: list[str] = []
        """What the page did not get, and why."""
        self.failure = ""
        self.on_the_wire: list[str] = []
        self._page, self._access, self._assets, self._seconds = page, access, assets, seconds
        self._pending = self._requests = self._bytes = 0

    @property
    def is_queued(self) -> bool:
        """Whether the page waits only for our own politeness."""
        return self._pending > 0 and not self.on_the_wire

    async def answer(self, request: BrowserRequest) -> Response | None:
        """A redirect is an answer: the browser then asks again. Raises `CannotContinue`."""
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            self.failure = f"it makes over {MAX_REQUESTS} requests"
            return None
        if (url := web_url(request.url)) is None:
            return None
        objection = "" if request.method in _METHODS else f"{request.method} is never sent"
        if objection := objection or self._access.objection_to(url):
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
        from_private = bool((request.redirected_by or self._page).meta.get(ANSWERED_PRIVATELY))
        if not (request.is_static and request.method == "GET"):
            return await self._fetch(url, request, from_private)
        key = (origin_of(self._page.url), from_private, url, request.headers.get("Origin"))
        return await self._assets.get(key, lambda: self._fetch(url, request, from_private))

    async def _fetch(self, url: str, request: BrowserRequest, from_private: bool) -> Response:
        headers = {
            name.title(): value
            for name, value in request.headers.items()
            if not name.lower().startswith(_OURS_TO_SET)
        }
        headers |= self._access.login_for(url)
        service: Service = Fetch(request.method, url, request.body, tuple(headers.items()), url)
        if not self._is_own(url):  # a dead tracker must not cost the page
            service = timeout(self._seconds * SHARE_OF_ANOTHER_SITE, service)
        begun: list[str] = []

        def began() -> None:
            begun.append(url)
            self.on_the_wire.append(url)

        meta = {
            SCOPE: Scope(self._access.trusted_hosts, from_private, on_transfer=began),
            "download_slot": UNDELAYED + host_of(url),
            "dont_redirect": True,
        }
        try:
            return await self._access.download(url, service, meta)
        finally:
            for each in begun:
                self.on_the_wire.remove(each)

    def _failed(self, url: str, failure: ServiceFailure) -> Response | None:
        leg = failure.legs[-1]
        if leg.kind == "local":
            raise CannotContinue(f"this machine cannot fetch: {leg.detail}")
        if leg.kind == "timeout" and self._is_own(url):
            self.failure = f"{url} did not answer in time"

        self.missed.append(f"{url}: {leg.detail}")
        return leg.response

    def _is_own(self, url: str) -> bool:
        return site_of(host_of(url)) == site_of(host_of(self._page.url))


def _weight(response: Response) -> int:
    return len(response.body) + 4096
