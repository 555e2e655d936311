"""Scrapy's HTTP/1.1 handler, changed for legs: guarded, and cut off at once when stopped."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import certifi
from scrapy import Request
from scrapy.core.downloader.contextfactory import _ScrapyClientContextFactory
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler, _ScrapyAgent
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils._download_handlers import normalize_bind_address, wrap_twisted_exceptions
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet._sslverify import ClientTLSOptions
from twisted.internet.defer import Deferred
from twisted.internet.endpoints import wrapClientTLS
from twisted.internet.ssl import CertificateOptions, platformTrust
from twisted.web.client import URI, Agent
from twisted.web.iweb import IPolicyForHTTPS
from zope.interface import implementer

from webstudy.fetching.clock import OUR_OWN_LAG
from webstudy.fetching.connections import Connection, Pool
from webstudy.fetching.dialing import ConnectTo, GuardedEndpoint


class Transport:
    def __init__(self, crawler: Crawler, handler: HTTP11DownloadHandler, routes: ConnectTo) -> None:
        from twisted.internet import reactor

        self.crawler, self.handler, self.routes = crawler, handler, routes
        self.reactor: Any = reactor
        self.pool = Pool(reactor, crawler.settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN"))
        self.tls: Any = handler._contextFactory
        if type(self.tls) is _ScrapyClientContextFactory and self.tls._verify_certificates:
            self.tls = _VerifyingPolicy(self.tls)

    async def download(
        self, request: Request, may_be_private: bool, on_connect: Callable[[], None]
    ) -> Response:
        exchange = _Exchange(self, may_be_private, on_connect)
        response = None
        try:
            with wrap_twisted_exceptions():
                response = await maybe_deferred_to_future(exchange.download_request(request))
            return response
        finally:
            if response is None or "download_stopped" in response.flags:
                exchange.cut()


@implementer(IPolicyForHTTPS)
class _VerifyingPolicy:
    """Scrapy loads the trust store anew for each request; this loads it once."""

    def __init__(self, stock: _ScrapyClientContextFactory) -> None:
        self._stock = stock

    @cached_property
    def _options(self) -> CertificateOptions:
        options = CertificateOptions(
            trustRoot=platformTrust(), **self._stock._get_cert_options_kwargs()
        )
        # OpenSSL finds no system store on macOS or Windows.
        options.getContext().load_verify_locations(certifi.where())
        return options

    def creatorForNetloc(self, hostname: bytes, port: int) -> ClientTLSOptions:
        return ClientTLSOptions(self._options.clientConnectionForTLS, hostname.decode("ascii"))


class _Exchange(_ScrapyAgent):
    """One request. It stands in for the pool too, so as to learn which connections it opens."""

    persistent = True

    def __init__(
        self, transport: Transport, may_be_private: bool, on_connect: Callable[[], None]
    ) -> None:
        handler = transport.handler
        super().__init__(
            contextFactory=transport.tls,
            bindAddress=handler._bind_address,
            pool=self,  # type: ignore[arg-type]
            maxsize=handler._default_maxsize,
            warnsize=handler._default_warnsize,
            fail_on_dataloss=handler._fail_on_dataloss,
            crawler=transport.crawler,
            tls_verbose_logging=handler._tls_verbose_logging,
        )
        self._transport = transport
        self._may_be_private = may_be_private
        self._on_connect = on_connect
        self._opened: list[Connection] = []
        self._cut = False
        self._bind: tuple[str, int] | None = None
        self._timeout = 0.0

    def _get_agent(self, request: Request, timeout: float) -> Agent:
        if request.meta.get("proxy"):
            return super()._get_agent(request, timeout)
        self._timeout = timeout
        self._bind = normalize_bind_address(request.meta.get("bindaddress") or self._bindAddress)
        agent: Agent = Agent.usingEndpointFactory(self._transport.reactor, self, self)
        return agent

    def download_request(self, request: Request) -> Deferred[Response]:
        response = super().download_request(request)
        timer: Any = self._timeout_cl
        if timer.active():
            self._forgive_lag(timer, timer.getTime() - self._transport.reactor.seconds())
        return response

    def _forgive_lag(self, timer: Any, seconds: float) -> None:
        """If this process was suspended or busy, DOWNLOAD_TIMEOUT starts again, once."""
        reactor, expire = self._transport.reactor, timer.func

        def expire_unless_late() -> None:
            if reactor.seconds() - timer.getTime() > OUR_OWN_LAG:
                self._timeout_cl = reactor.callLater(seconds, expire)
            else:
                expire()

        timer.func = expire_unless_late

    def endpointForURI(self, uri: URI) -> Any:
        hostname = uri.host.decode("ascii")
        address, port = self._transport.routes.route(hostname, uri.port)
        endpoint: Any = GuardedEndpoint(
            self._transport.reactor,
            address or hostname,
            port,
            self._may_be_private or address is not None,
            self._timeout,
            self._bind,
        )
        if uri.scheme == b"https":
            return wrapClientTLS(self._transport.tls.creatorForNetloc(uri.host, port), endpoint)
        return endpoint

    def getConnection(self, key: Hashable, endpoint: Any) -> Deferred[Any]:
        # A connection that a trusted request opened must not serve one that is not.
        key = (key, self._bind, self._may_be_private)
        return self._transport.pool.getConnection(key, _Watched(endpoint, self._open))

    def _open(self, connection: Connection) -> None:
        self._opened.append(connection)
        self._on_connect()
        if self._cut:
            self._transport.reactor.callLater(0, connection.cut)

    def cut(self) -> None:
        """Cancelling closes the socket in most phases, but not while a tunnel is being opened."""
        self._cut = True
        for connection in self._opened:
            connection.cut()


class _Watched:
    def __init__(self, endpoint: Any, opened: Callable[[Connection], None]) -> None:
        self.connect = endpoint.connect
        self.opened = opened
