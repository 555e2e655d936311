"""Fetches one leg: through the other middlewares, from redirect to redirect."""

from base64 import b64encode
from functools import partial
from typing import Any
from urllib.parse import unquote

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.httpobj import urlparse_cached

from webstudy.fetching.dialing import ConnectTo
from webstudy.fetching.faults import Fault, diagnose
from webstudy.fetching.host_queues import HostQueues, QueuedRequest, content_type
from webstudy.fetching.interpreter import Leg
from webstudy.fetching.pacing import Pacing
from webstudy.fetching.robots import Robots
from webstudy.pages.failures import ServiceFailure
from webstudy.pages.headers import status_text
from webstudy.pages.scope import ANSWERED_PRIVATELY, SCOPE, SITEMAPS, Scope
from webstudy.pages.urls import (
    evident_address,
    host_of,
    is_private,
    origin_of,
    web_url,
    without_port,
)
from webstudy.services import EACH_LEG_DECIDES

# Stock retries would multiply ours, and robots.txt is seen to here.
_LEG_META = {"dont_retry": True, "dont_obey_robotstxt": True, "verbatim_url": True}
# What an earlier response's meta, passed on by the user, says about another request.
_NOT_INHERITED = frozenset({"redirect_times", "redirect_ttl", "redirect_urls", "redirect_reasons"})
_INHERITED_BY_ROBOTS = ("proxy", "bindaddress", "download_timeout", "download_slot", "cookiejar")


class Legs:
    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._routes = ConnectTo(settings.getlist("WEBSTUDY_CONNECT_TO"))
        self._is_public_only = settings.getbool("WEBSTUDY_PUBLIC_ONLY")
        pacing = Pacing(
            settings.getfloat("WEBSTUDY_MAX_RETRY_AFTER"),
            settings.getfloat("WEBSTUDY_MAX_CRAWL_DELAY"),
        )
        self._queues = HostQueues(crawler, self._routes, pacing)
        self._robots = Robots(pacing.asked) if settings.getbool("ROBOTSTXT_OBEY") else None
        self._robots_agent: str | None = settings["ROBOTSTXT_USER_AGENT"]

    async def fetch(self, parent: Request, meta: dict[str, Any], leg: Leg) -> Response:
        """`meta` is that of `parent` as the spider made it."""
        step = leg.step
        scope: Scope = meta.get(SCOPE) or Scope(trusted_hosts=(host_of(step.url),))
        request = Request(
            step.url,
            NO_CALLBACK,
            step.method,
            parent.headers,
            step.body,
            parent.cookies,
            {key: value for key, value in meta.items() if key not in _NOT_INHERITED} | _LEG_META,
            priority=parent.priority,
            dont_filter=parent.dont_filter,
        )
        request.headers.update(step.headers)
        if leg.is_repeat:
            request.meta["dont_cache"] = True  # or the HTTP cache would only repeat the failure
        if meta.get("allow_offsite") == EACH_LEG_DECIDES:
            del request.meta["allow_offsite"]
        try:
            response = await self._follow(request, meta, scope, leg)
            if response.status >= 400:
                raise Fault("status", status_text(response.status), response)
            found = content_type(response.headers) if scope.media_types is not None else ""
            if scope.media_types is not None and found not in scope.media_types:
                raise Fault("media_type", found or "no Content-Type", response)
        except Fault as fault:
            raise ServiceFailure([leg.failed(fault.kind, fault.detail, fault.response)]) from None
        return response

    async def _follow(
        self, request: Request, meta: dict[str, Any], scope: Scope, leg: Leg
    ) -> Response:
        middlewares = self._crawler.engine.downloader.middleware
        from_private = scope.from_private_host

        async def send(request: Request) -> Response:
            nonlocal from_private
            may_be_private = from_private or host_of(request.url) in scope.trusted_hosts
            may_be_private &= not self._is_public_only
            response = await self._send(request, meta, scope, may_be_private, leg)
            from_private = self._came_privately(request, response)
            return response

        while True:
            request = _without_credentials(request)
            try:
                result = await middlewares.download_async(send, request)
            except Exception as exception:
                raise diagnose(exception) or exception from None
            if isinstance(result, Response):
                result.request = request
                request.meta[ANSWERED_PRIVATELY] = from_private
                return result
            request = _next_hop(result, meta)
            leg.url = request.url
            if scope.avoids and scope.avoids(leg.url):
                raise Fault("avoided", "redirected out of scope")

    async def _send(
        self, request: Request, meta: dict[str, Any], scope: Scope, may_be_private: bool, leg: Leg
    ) -> Response:
        # Behind a proxy this is all that can be judged; otherwise the look-up is judged too.
        address = evident_address(without_port(host_of(request.url)))
        if address and not may_be_private and is_private(address) and not self._mapped(request):
            raise Fault("private", f"{address} is a private address")
        crawl_delay = 0.0
        if self._robots and not meta.get("dont_obey_robotstxt"):
            agent = self._robots_agent or (request.headers.get("User-Agent") or b"*").decode()
            robots_scope = Scope(
                scope.trusted_hosts, may_be_private, avoids=scope.robots_txt_avoids
            )
            download = partial(self._robots_txt, request, meta, robots_scope)
            crawl_delay = await self._robots.admit(leg, request.url, agent, download)
            request.meta[SITEMAPS] = self._robots.sitemaps(request.url)
        answered_before = leg.answered
        response = await self._queues.take(
            request, QueuedRequest(leg, scope, may_be_private, crawl_delay)
        )
        if fault := _proxy_fault(request, response, first_contact=not answered_before):
            leg.answered = answered_before
            raise fault
        leg.answered = True
        if "download_stopped" in response.flags:
            response.headers.pop("Content-Encoding", None)
        return response

    async def _robots_txt(
        self, cause: Request, meta: dict[str, Any], scope: Scope, leg: Leg
    ) -> Response:
        meta = {key: meta[key] for key in _INHERITED_BY_ROBOTS if key in meta}
        meta |= {**_LEG_META, "allow_offsite": True}
        headers = {"User-Agent": cause.headers.get("User-Agent"), "Accept": "text/plain, */*"}
        self._crawler.stats.inc_value("robotstxt/request_count")
        request = Request(leg.url, NO_CALLBACK, headers=headers, meta=meta)
        return await self._follow(request, meta, scope, leg)

    def _mapped(self, request: Request) -> bool:
        url = urlparse_cached(request)
        port = url.port or (443 if url.scheme == "https" else 80)
        return self._routes.route(url.hostname or "", port)[0] is not None

    def _came_privately(self, request: Request, response: Response) -> bool:
        """A mapped host stands in for a public one, and a proxy's address says nothing."""
        address = evident_address(without_port(host_of(request.url)))
        if address is None and not request.meta.get("proxy"):
            address = response.ip_address
        return address is not None and is_private(address) and not self._mapped(request)


def _next_hop(request: Request, meta: dict[str, Any]) -> Request:
    # Judge and fetch the same reading of the URL: 0x7f.1 is a loopback address.
    url = web_url(request.url)
    if url is None:
        raise Fault("garbled", f"redirected to {request.url}")
    if "download_slot" not in meta:
        request.meta.pop("download_slot", None)  # or the new host waits in the old one's queue
    return request if url == request.url else request.replace(url=url)


def _without_credentials(request: Request) -> Request:
    """Twisted would look up `user:password@host` as a name."""
    if "@" not in request.url.split("/", 3)[2]:
        return request
    url = urlparse_cached(request)
    bare = request.replace(url=f"{origin_of(request.url)}/{request.url.split('/', 3)[3]}")
    user, password = unquote(url.username or ""), unquote(url.password or "")
    bare.headers["Authorization"] = b"Basic " + b64encode(f"{user}:{password}".encode())
    return bare


def _proxy_fault(request: Request, response: Response, first_contact: bool) -> Fault | None:
    """Over plain http a proxy reports its own failure to connect as a response."""
    if response.status < 400 or not request.meta.get("proxy") or request.url.startswith("https"):
        return None
    if response.status == 407:
        return Fault("local", "the proxy wants a user name and password")
    note = b" ".join(response.headers.getlist("X-Squid-Error")).decode("latin-1").lower()
    is_robots = request.url.endswith("/robots.txt")
    if not note and not (first_contact and is_robots and response.status in (502, 504)):
        return None
    kind = "dns" if "dns" in note else "timeout" if response.status == 504 else "refused"
    return Fault(kind, f"the proxy answered {response.status} {note}".strip())
