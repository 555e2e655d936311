"""Translates between Scrapy and the client: settings, requests, signals, replies and faults."""

import logging
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from scrapy import Request, exceptions, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from webstudy.fetching.client.client import Client
from webstudy.fetching.client.errors import own_errors
from webstudy.fetching.client.messages import (
    Body,
    ClientOptions,
    Fault,
    HttpRequest,
    Listener,
    Reply,
)
from webstudy.fetching.clock import within
from webstudy.fetching.host_queues import QueuedRequest
from webstudy.fetching.resolver import resolve
from webstudy.pages.headers import REDIRECTS, declared_type, media_type
from webstudy.pages.urls import literal_address

logger = logging.getLogger(__name__)

_SMALL_BODY = 16 * 1024  # reading this much costs less than connecting again
# The user's middlewares expect the exceptions that Scrapy's own handlers raise.
_EXCEPTIONS = {
    "dns": exceptions.CannotResolveHostError,
    "dns_error": exceptions.CannotResolveHostError,
    "refused": exceptions.DownloadConnectionRefusedError,
    "timeout": exceptions.DownloadTimeoutError,
    "limit": exceptions.DownloadCancelledError,
}


def client_options(settings: BaseSettings) -> ClientOptions:
    """Reads the settings that hold for all of the client's requests."""
    has_ciphers = settings.getpriority("DOWNLOADER_CLIENT_TLS_CIPHERS")  # not Scrapy's default
    ciphers = settings["DOWNLOADER_CLIENT_TLS_CIPHERS"] if has_ciphers else None
    min_version = settings["DOWNLOAD_TLS_MIN_VERSION"] or ""
    max_version = settings["DOWNLOAD_TLS_MAX_VERSION"] or ""
    has_dns_cache = settings.getbool("DNSCACHE_ENABLED")
    return ClientOptions(
        connect_to=settings.getlist("WEBSTUDY_CONNECT_TO"),
        is_public_only=settings.getbool("WEBSTUDY_PUBLIC_ONLY"),
        verifies_certificates=settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"),
        ciphers=ciphers or "",
        tls_versions=(min_version, max_version),
        dns_timeout=settings.getfloat("DNS_TIMEOUT"),
        dns_cache_size=settings.getint("DNSCACHE_SIZE") if has_dns_cache else 0,
    )


class Transport:
    """Downloads the requests of legs as one of Scrapy's own handlers would, but with our client."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self.client = Client(client_options(settings), resolve)
        self._crawler = crawler
        self._defaults = {
            "bindaddress": settings["DOWNLOAD_BIND_ADDRESS"],
            "download_fail_on_dataloss": settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS"),
            "download_maxsize": settings.getint("DOWNLOAD_MAXSIZE"),
            "download_timeout": settings.getfloat("DOWNLOAD_TIMEOUT"),
            "download_warnsize": settings.getint("DOWNLOAD_WARNSIZE"),
        }
        crawler.signals.connect(self.client.close, signals.engine_stopped)

    async def download(self, queued: QueuedRequest) -> Response:
        """Returns the response, or raises one of Scrapy's exceptions, whose cause is a `Fault`."""
        request = queued.request
        options = self._defaults | request.meta
        seconds = options["download_timeout"]
        queued.leg.clock.resume()
        with _as_scrapys_exceptions(seconds):
            outgoing = self._outgoing(request, options, queued.may_be_private)
            outgoing.takes_cut_streams = queued.scope.takes_cut_streams
            route = await self.client.route(outgoing)
        await queued.wait_for_server(route.address)
        listener = _LegListener(self._crawler, queued)
        with _as_scrapys_exceptions(seconds):
            try:
                reply = await self.client.fetch(outgoing, route, listener)
            except Fault as fault:
                if fault.kind == "refused" and not outgoing.proxy:
                    queued.refund_permit()
                raise
            if 0 < options["download_warnsize"] < len(reply.body):
                logger.warning("The body of %s is larger than DOWNLOAD_WARNSIZE", request.url)
            return listener.response(reply)

    async def download_ordinary(self, request: Request) -> Response:
        """Downloads a request that is no leg. As in Scrapy, its host may have any address."""
        options = self._defaults | request.meta
        seconds = options["download_timeout"]
        outgoing = self._outgoing(request, options, may_be_private=True)
        listener = _DownloadListener(self._crawler, request)
        with _as_scrapys_exceptions(seconds):
            reply = await self.client.fetch(outgoing, await self.client.route(outgoing), listener)
        return listener.response(reply)

    def _outgoing(
        self, request: Request, options: dict[str, Any], may_be_private: bool
    ) -> HttpRequest:
        headers = [(name, x) for name, values in request.headers.items() for x in values]
        proxy = _proxy_url(request)
        # The header is for the proxy, and in any other case it would reach the site or come twice.
        if "@" in proxy or not proxy or request.url.startswith("https"):
            headers = [pair for pair in headers if pair[0] != b"Proxy-Authorization"]
        bind = options["bindaddress"]
        return HttpRequest(
            request.url,
            request.method,
            headers,
            request.body,
            proxy,
            may_be_private,
            options["download_maxsize"],
            (bind, 0) if isinstance(bind, str) else bind,
            allows_truncated_body=not options["download_fail_on_dataloss"],
        )


@contextmanager
def _as_scrapys_exceptions(seconds: float) -> Iterator[None]:
    """Limits the time of the block, and raises for a `Fault` what Scrapy's own handlers would."""
    try:
        with within(seconds), own_errors(exceptions.StopDownload):
            yield
    except TimeoutError:
        fault = Fault("timeout", f"not done after {seconds:g} s")
        raise exceptions.DownloadTimeoutError(fault.detail) from fault
    except Fault as fault:
        exception = _EXCEPTIONS.get(fault.kind, exceptions.DownloadFailedError)
        raise exception(fault.detail) from fault


class _DownloadListener(Listener):
    """Reports the progress of one download as Scrapy's signals, and makes its response."""

    def __init__(self, crawler: Crawler, request: Request) -> None:
        self._crawler = crawler
        self._request = request
        self._began = time.monotonic()
        self._stop: exceptions.StopDownload | None = None

    def replied(self, reply: Reply) -> Body:
        self._request.meta["download_latency"] = time.monotonic() - self._began
        self._headers = Headers(reply.headers)
        size = reply.expected_size
        if not self._send(signals.headers_received, headers=self._headers, body_length=size):
            return Body.UNWANTED
        return Body.NEEDED

    def received(self, data: bytes) -> bool:
        return self._send(signals.bytes_received, data=data)

    def response(self, reply: Reply) -> Response:
        """Returns the finished reply as a response, or raises a receiver's `StopDownload`."""
        url = self._request.url
        headers = self._headers
        is_unwanted = "download_stopped" in reply.flags and not (self._stop and reply.body)
        if is_unwanted or b"content-encoding" not in reply.headers:
            headers.pop("Content-Encoding", None)
        try:
            response_class = responsetypes.from_args(headers, url, body=reply.body)
        except ValueError:  # the name in a Content-Disposition is parsed as a URL
            response_class = Response
        if "dataloss" in reply.flags and reply.status < 300:
            self._request.meta["dont_cache"] = True  # the cache keeps no flags
        response = response_class(
            url,
            status=reply.status,
            headers=headers,
            body=reply.body,
            flags=reply.flags,
            ip_address=literal_address(reply.address),
            protocol=reply.protocol,
        )
        if self._stop and self._stop.fail:
            self._stop.response = response
            raise self._stop
        return response

    def _send(self, signal: object, **details: object) -> bool:
        """Sends a signal, and returns False if a receiver has asked to stop the download."""
        results = self._crawler.signals.send_catch_log(
            signal, request=self._request, spider=self._crawler.spider, **details
        )
        for _, result in results:
            if isinstance(result, Failure) and isinstance(result.value, exceptions.StopDownload):
                self._stop = result.value
        return self._stop is None


class _LegListener(_DownloadListener):
    """Also reports to the download's leg, which may do without the body."""

    def __init__(self, crawler: Crawler, queued: QueuedRequest) -> None:
        super().__init__(crawler, queued.request)
        self._queued = queued

    def connected(self) -> None:
        self._queued.leg.connected = True

    def sending(self) -> None:
        self._queued.mark_sent()

    def replied(self, reply: Reply) -> Body:
        """Decides from the headers whether the body is to be downloaded."""
        if super().replied(reply) is Body.UNWANTED:
            return Body.UNWANTED
        leg = self._queued.leg
        scope = self._queued.scope
        is_redirect_or_error = reply.status in REDIRECTS or reply.status >= 400
        if is_redirect_or_error and reply.status not in leg.step.accept:
            return Body.OPTIONAL
        if scope.media_types is None:
            return Body.NEEDED
        declared = media_type(declared_type(reply.headers.get(b"content-type", ())))
        if declared in scope.media_types or (scope.media_types and not declared):
            return Body.NEEDED
        size = reply.expected_size
        is_small = size is not None and size <= _SMALL_BODY
        return Body.OPTIONAL if is_small else Body.UNWANTED


def _proxy_url(request: Request) -> str:
    """Returns the request's proxy with its login, which Scrapy has moved into a header."""
    proxy: str = request.meta.get("proxy") or ""
    if not proxy:
        return ""
    scheme, _, address = proxy.rpartition("//")
    kind, _, secret = (request.headers.get("Proxy-Authorization") or b"").partition(b" ")
    if kind.lower() == b"basic" and "@" not in address:
        user, _, password = b64decode(secret).partition(b":")
        address = f"{quote(user, safe='')}:{quote(password, safe='')}@{address}"
    return f"{scheme or 'http:'}//{address}"
