"""Fetches one leg: through the other middlewares and robots.txt, from redirect to redirect.

A known failure of the other side is given one of the kinds in docs/services.md. Any other error is
ours, and ends the whole service.
"""

import asyncio
import os
import traceback
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from OpenSSL import SSL
from scrapy import Request, exceptions
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from service_identity import CertificateError, VerificationError
from twisted.internet import error
from twisted.python.failure import Failure

from webstudy.fetching.client.errors import (
    OUT_OF_RESOURCES,
    PROXY_WANTS_A_LOGIN,
    TOO_LARGE,
    as_our_fault,
    check_resources,
)
from webstudy.fetching.client.messages import Fault, LocalFault
from webstudy.fetching.cookies import IS_LEG
from webstudy.fetching.host_queues import HostQueues, QueuedRequest
from webstudy.fetching.interpreter import Leg
from webstudy.fetching.retrying import is_transient_status
from webstudy.fetching.robots import RobotsChecker
from webstudy.fetching.scrapy_internals import through_middlewares
from webstudy.fetching.transport import Transport
from webstudy.pages.headers import (
    REDIRECTS,
    content_type_of,
    media_type,
    redirect_target,
    status_text,
)
from webstudy.pages.urls import host_of, web_url, without_login
from webstudy.runs.errors import CannotContinue
from webstudy.services.failures import ServiceFailure
from webstudy.services.identity import POSTED, digest_of
from webstudy.services.nodes import OFFSITE_PER_LEG, Fetch
from webstudy.services.referrers import Referrer
from webstudy.services.scope import ANSWERED_PRIVATELY, SCOPE, Scope

# Stock retries would multiply ours, and robots.txt is checked here.
LEG_META = {"dont_retry": True, "dont_obey_robotstxt": True, "verbatim_url": True, IS_LEG: True}
# What an earlier response's meta, passed on by the user, says about another request.
_NOT_INHERITED = ("redirect_times", "redirect_ttl", "redirect_urls", "redirect_reasons")
_INHERITED_BY_ROBOTS = ("proxy", "bindaddress", "download_timeout", "download_slot", "cookiejar")

# These read what a server sent, and raise errors of every type for what they cannot read. The
# downloader's are those of a handler that the user chose, as our own client's are all known.
_READERS_OF_REPLIES = {
    "scrapy.core.downloader",
    "scrapy.downloadermiddlewares.cookies",
    "scrapy.downloadermiddlewares.httpcompression",
    "scrapy.downloadermiddlewares.redirect",
}
_NEVER_A_HOSTS_DOING = (
    *(TypeError, AttributeError, NameError, LookupError, AssertionError, RuntimeError),
    *(ImportError, MemoryError, exceptions.NotSupported),
)

# The first that occurs anywhere among an exception's causes decides.
_KINDS: tuple[tuple[str, tuple[type[BaseException], ...]], ...] = (
    ("timeout", (exceptions.DownloadTimeoutError, error.TimeoutError, error.TCPTimedOutError)),
    ("limit", (exceptions.DownloadCancelledError,)),
    ("dns", (exceptions.CannotResolveHostError, error.DNSLookupError, error.UnknownHostError)),
    ("tls", (SSL.Error, VerificationError, CertificateError)),
    ("refused", (exceptions.DownloadConnectionRefusedError, error.ConnectError)),
    ("reset", (exceptions.ResponseDataLossError, error.ConnectionClosed, ConnectionError)),
)


class Legs:
    """Fetches the legs of all the services of one crawler."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self.transport = Transport(crawler)
        self._client = self.transport.client
        self.queues = HostQueues(crawler)
        obeys = settings.getbool("ROBOTSTXT_OBEY")
        self._robots = RobotsChecker(self.queues.hold_for_crawl_delay) if obeys else None
        self._robots_agent: str | None = settings["ROBOTSTXT_USER_AGENT"]

    async def fetch(self, parent: Request | None, meta: dict[str, Any], leg: Leg) -> Response:
        """Returns the leg's response, or raises `ServiceFailure`.

        `parent` is the service's request, if it has one, and `meta` is as the spider gave it.
        """
        step = leg.step
        meta = meta | dict(step.meta)
        scope: Scope = meta.get(SCOPE) or Scope(trusted_hosts=(host_of(step.url),))
        if scope.before_leg:
            leg.clock.pause()
            await scope.before_leg()
            leg.clock.resume()
        try:
            response = await self._follow(_first_request(step, parent, meta), meta, scope, leg)
            if response.status >= 400 and response.status not in step.accept:
                raise Fault("status", status_text(response.status), response)
            if scope.media_types is not None:
                found = media_type(content_type_of(response))
                if found not in scope.media_types:
                    raise Fault("media_type", found or "no Content-Type", response)
        except Fault as fault:
            raise ServiceFailure([leg.failed(fault.kind, fault.detail, fault.response)]) from None
        except LocalFault as fault:
            raise ServiceFailure([leg.failed("local", fault.detail)]) from None
        if response.status in step.accept:  # or HttpErrorMiddleware would keep it from the callback
            response.meta["handle_httpstatus_list"] = list(step.accept)
        return response

    async def _follow(
        self, request: Request, meta: dict[str, Any], scope: Scope, leg: Leg
    ) -> Response:
        """Sends the request and those that redirects lead to, and returns the last response."""
        from_private = scope.from_private_host
        # The HTTP cache would only repeat the failure, but it should get the new answer.
        bypasses_cache = (leg.is_repeat or scope.is_repeat) and not meta.get("dont_cache")

        async def send(request: Request) -> Response:
            nonlocal from_private
            may_be_private = from_private or host_of(request.url) in scope.trusted_hosts
            may_be_private &= not self._client.options.is_public_only
            if bypasses_cache:
                request.meta.pop("dont_cache", None)
            response = await self._send(request, meta, scope, may_be_private, leg)
            address = None if request.meta.get("proxy") else response.ip_address
            from_private = self._client.rules.is_private_origin(request.url, address)
            if scope.on_response and response.status in REDIRECTS:
                scope.on_response(response)
            _resolve_location(request, response)
            return response

        while True:
            request = _with_login_as_header(request)
            if scope.referrer:
                _name_referrer(request, scope.referrer, leg.step)
            if bypasses_cache:
                request.meta["dont_cache"] = True
            try:
                result = await through_middlewares(self._crawler, request, send)
            except Exception as exception:
                fault = _diagnose(exception)
                # Scrapy's frames hold the exception and the body: with a traceback, it is a cycle.
                exception.__traceback__ = None
                raise Fault(fault.kind, fault.detail, fault.response) from None
            except asyncio.CancelledError as cancelled:
                if cancelled.__context__:  # it came while Scrapy was passing such an exception on
                    cancelled.__context__.__traceback__ = None
                raise
            if isinstance(result, Response):
                result.request = request
                request.meta[ANSWERED_PRIVATELY] = from_private
                if scope.on_response and result.status not in REDIRECTS:
                    scope.on_response(result)
                return result
            request = _next_hop(result, meta)
            leg.url, _ = without_login(request.url)
            if scope.avoids and scope.avoids(leg.url):
                raise Fault("avoided", "redirected out of scope")

    async def _send(
        self, request: Request, meta: dict[str, Any], scope: Scope, may_be_private: bool, leg: Leg
    ) -> Response:
        """Checks one request against the address rules and robots.txt, and downloads it."""
        if not may_be_private:  # a handler of the user's would not check the address at all
            self._client.rules.refuse_if_evidently_private(request.url)
        crawl_delay = 0.0
        if self._robots and not meta.get("dont_obey_robotstxt"):
            agent = self._robots_agent or (request.headers.get("User-Agent") or b"*").decode()
            robots_scope = replace(
                scope,
                from_private_host=may_be_private,
                avoids=scope.robots_txt_avoids,
                media_types=None,
                on_transfer=None,
                referrer=None,
            )
            download = partial(self._download_robots_txt, request, meta, robots_scope)
            crawl_delay = await self._robots.check(leg, request, agent, download)
        answered_before = leg.answered
        queued = QueuedRequest(
            self.queues, request, leg, scope, may_be_private, crawl_delay, self.transport.download
        )
        response = await self.queues.download(queued)
        fault = _proxy_fault(request, response, first_contact=not answered_before)
        if fault:
            leg.answered = answered_before
            raise fault
        leg.answered = True
        return response

    async def _download_robots_txt(
        self, cause: Request, meta: dict[str, Any], scope: Scope, leg: Leg
    ) -> Response:
        """Downloads the robots.txt that the request `cause` needs, by the same route."""
        meta = {key: meta[key] for key in _INHERITED_BY_ROBOTS if key in meta}
        meta |= {**LEG_META, "allow_offsite": True}
        headers = {"User-Agent": cause.headers.get("User-Agent"), "Accept": "text/plain, */*"}
        self._crawler.stats.inc_value("robotstxt/request_count")
        request = Request(leg.url, NO_CALLBACK, headers=headers, meta=meta)
        response = await self._follow(request, meta, scope, leg)
        is_busy = scope.fails_on_busy_robots_txt and is_transient_status(response.status)
        if response.status >= 500 or is_busy:
            detail = f"robots.txt gave {response.status}: nothing may be fetched"
            raise Fault("robots", detail, response)
        return response


def _first_request(step: Fetch, parent: Request | None, meta: dict[str, Any]) -> Request:
    """Builds a leg's request, with the headers, cookies and priority of the service's request."""
    meta = meta | LEG_META
    for key in _NOT_INHERITED:
        meta.pop(key, None)
    if meta.get("allow_offsite") == OFFSITE_PER_LEG:
        del meta["allow_offsite"]
    if step.accept:  # so that an accepted redirect is not followed
        meta["handle_httpstatus_list"] = list(step.accept)
    meta.pop(POSTED, None)
    if step.body:
        meta[POSTED] = digest_of(step.body)
    if step.original:
        request = step.original.replace(url=step.url, callback=NO_CALLBACK, meta=meta)
    else:
        request = Request(step.url, NO_CALLBACK, step.method, step.headers, step.body, meta=meta)
    if parent:
        request.priority += parent.priority
        request.dont_filter |= parent.dont_filter
        own = request.cookies
        common = parent.cookies
        request.cookies = (
            [*_cookie_list(common), *_cookie_list(own)] if own and common else own or common
        )
        for name, values in parent.headers.items():
            request.headers.setlistdefault(name, list(values))
    return request


def _cookie_list(cookies: Any) -> list[Any]:
    """Returns cookies in the longer of the two forms that Scrapy takes."""
    if isinstance(cookies, dict):
        return [{"name": name, "value": value} for name, value in cookies.items()]
    return list(cookies)


def _resolve_location(request: Request, response: Response) -> None:
    """Resolves a redirect's target as a browser would, before Scrapy follows it in its own way."""
    if response.status in REDIRECTS and not request.meta.get("dont_redirect"):
        target = redirect_target(response.headers.get("Location") or b"", request.url)
        if target:
            response.headers["Location"] = target


def _next_hop(request: Request, meta: dict[str, Any]) -> Request:
    """Prepares the request that a middleware has returned, which is usually a redirect."""
    # Check and fetch the same normalised URL: 0x7f.1 is a loopback address.
    url = web_url(request.url)
    if url is None:
        raise Fault("garbled", f"redirected to {request.url}")
    if "download_slot" not in meta:
        request.meta.pop("download_slot", None)  # or the new host waits in the old one's queue
    return request if url == request.url else request.replace(url=url)


def _with_login_as_header(request: Request) -> Request:
    """Moves `user:password@` from the URL into the Authorization header."""
    url, login = without_login(request.url)
    if login:
        request = request.replace(url=url)
        request.headers["Authorization"] = login
    return request


def _name_referrer(request: Request, referrer: Referrer, step: Fetch) -> None:
    """Sets the Referer and Origin headers, unless the user has given them."""
    given = {name.title() for name, _ in step.headers}
    for name, value in referrer.headers_for(request).items():
        if name in given:
            continue
        request.headers.pop(name, None)
        if value:
            request.headers[name] = value


def _proxy_fault(request: Request, response: Response, first_contact: bool) -> Fault | None:
    """Over plain http a proxy reports its own failure to connect as a response."""
    if response.status < 400 or not request.meta.get("proxy") or request.url.startswith("https"):
        return None
    if response.status == 407:
        raise LocalFault(PROXY_WANTS_A_LOGIN)
    note = b" ".join(response.headers.getlist("X-Squid-Error")).decode("latin-1").lower()
    is_robots = request.url.endswith("/robots.txt")
    looks_unreachable = first_contact and is_robots and response.status in (502, 504)
    if not note and not looks_unreachable:
        return None
    detail = f"the proxy answered {response.status} {note}".strip()
    if "dns" in note:
        return Fault("dns", detail)
    return Fault("timeout" if response.status == 504 else "refused", detail)


def _diagnose(exception: Exception) -> Fault:
    """Returns the other side's fault behind an exception, or raises `CannotContinue` if none is."""
    if isinstance(exception, CannotContinue):
        raise exception
    causes = list(_causes(exception))
    for cause in causes:
        if isinstance(cause, Fault):
            return cause
        number = _error_number(cause)
        if number in OUT_OF_RESOURCES:
            raise LocalFault(os.strerror(number))
    if isinstance(exception, exceptions.StopDownload):
        return Fault("ignored", "stopped by a receiver of a signal")
    if isinstance(exception, exceptions.IgnoreRequest):
        text = str(exception)
        over_limit = "max redirections" in text or "DOWNLOAD_MAXSIZE" in text
        return Fault("limit" if over_limit else "ignored", text or "dropped by a middleware")
    if type(exception).__name__ == "TunnelError":  # its module is slow to import
        if "'status': 407" in str(exception):
            raise LocalFault(PROXY_WANTS_A_LOGIN)
        return Fault("refused", str(exception))
    steps = traceback.walk_tb(exception.__traceback__)
    modules = {frame.f_globals.get("__name__") for frame, _ in steps}
    is_from_a_reader = bool(modules & _READERS_OF_REPLIES)
    if isinstance(exception, OSError) and not is_from_a_reader:  # a middleware's own connection
        raise as_our_fault(exception) from exception
    for kind, classes in _KINDS:
        for cause in causes:
            if isinstance(cause, classes):
                detail = str(cause) or type(cause).__name__
                if kind == "limit":
                    detail = TOO_LARGE
                if kind in ("dns", "refused"):
                    check_resources()  # running out of sockets looks just like a dead host
                return Fault(kind, detail)
    if not is_from_a_reader or isinstance(exception, _NEVER_A_HOSTS_DOING):
        raise as_our_fault(exception) from exception
    return Fault("garbled", f"{type(causes[-1]).__name__}: {causes[-1]}")


def _causes(exception: BaseException) -> Iterator[BaseException]:
    yield exception
    reasons: list[Failure] = getattr(exception, "reasons", [])
    for cause in (exception.__cause__, *(reason.value for reason in reasons)):
        if cause is not None:
            yield from _causes(cause)


def _error_number(exception: BaseException) -> int:
    if isinstance(exception, error.ConnectError):
        return exception.osError if isinstance(exception.osError, int) else 0
    return (exception.errno or 0) if isinstance(exception, OSError) else 0
