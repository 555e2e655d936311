"""The HTTP client: routes a request, sends it with libcurl, and works around sloppy servers."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pycurl
from cachetools import LRUCache

from webstudy.fetching.client.addresses import ConnectTo, Route, find_route
from webstudy.fetching.client.errors import HTTP2_ERRORS, fault_from_curl, own_errors
from webstudy.fetching.client.lookups import DnsCache, Resolver, system_resolver
from webstudy.fetching.client.messages import ClientOptions, Fault, HttpRequest, Listener, Reply
from webstudy.fetching.client.tls import TrustStore, allow_legacy_servers
from webstudy.fetching.client.transfer import Transfer, TransferFault
from webstudy.pages.headers import REDIRECTS, redirect_target
from webstudy.pages.urls import host_of, literal_address, web_url, without_login

MAX_CONNECTIONS = 256
"""Idle connections are closed once there are this many, or a quarter of `ulimit -n`."""
MAX_REDIRECTS = 20
MAX_ISSUER_BYTES = 100_000
MAX_URL_BYTES = 1024 * 1024
"""libcurl sends no longer request. For a much longer URL it raises an error as for a bug."""

_IDLE_SECONDS = 20
_CACHE_SIZE = 1024
_ISSUER_IS_UNKNOWN = (2, 18, 19, 20, 21)  # among OpenSSL's X509_V_ERR codes
_NOT_REMEMBERED = {pycurl.IGNORE_CONTENT_LENGTH, pycurl.HTTP_TRANSFER_DECODING}
_NO_LISTENER = Listener()

CurlOptions = dict[int, Any]
ProxyChooser = Callable[[str], str]
"""Gives the proxy for a URL, or ""."""


class Client:
    """Makes requests on the running event loop, and keeps connections alive between them."""

    def __init__(self, options: ClientOptions, resolver: Resolver = system_resolver) -> None:
        self.options = options
        self.rules = ConnectTo(options.connect_to)
        self.dns_cache = DnsCache(resolver, options.dns_timeout, options.dns_cache_size)
        with own_errors():
            self._trust_store = TrustStore()
            self._tls_options = _tls_options(options)
            # A connection that a trusted request opened must not serve one that is not trusted.
            self._pools = {may_be_private: _new_pool() for may_be_private in (False, True)}
        self._issuers: LRUCache[str, bytes] = LRUCache(_CACHE_SIZE)
        self._options_of_host: LRUCache[str, CurlOptions] = LRUCache(_CACHE_SIZE)

    async def route(self, outgoing: HttpRequest) -> Route:
        """Resolves and checks where a request connects. Raises `Fault` if it must not be made."""
        if len(outgoing.url) > MAX_URL_BYTES:
            raise Fault("limit", "the URL is too long")
        return await find_route(outgoing, self.rules, self.dns_cache)

    async def fetch(
        self, outgoing: HttpRequest, route: Route, listener: Listener = _NO_LISTENER
    ) -> Reply:
        """Makes one request, with no limit on time, and gives the reply or raises `Fault`.

        If the server needs other options than the usual ones, the request is made again with
        those. The ones that concern TLS or the protocol are remembered for the host.
        """
        host = host_of(outgoing.url)
        options = self._options_of_host.get(host, {})
        while True:
            with closing(self._new_handle(outgoing, route, options)) as curl:
                transfer = Transfer(curl, outgoing, listener)
                try:
                    reply = await transfer.run(self._pools[outgoing.may_be_private])
                    break
                except TransferFault as fault:
                    if transfer.reply:
                        raise
                    workaround = await self._workaround(fault, outgoing, route)
                    if workaround.items() <= options.items():  # there is none, or it has failed
                        raise
            options = options | workaround
            if workaround.keys() & _NOT_REMEMBERED:
                headers = (*outgoing.headers, (b"Connection", b"close"))
                outgoing = replace(outgoing, headers=headers)
            else:
                self._options_of_host[host] = options
        if reply.is_chunked and pycurl.HTTP_TRANSFER_DECODING in options:
            raise Fault("garbled", f"Transfer-Encoding: {reply.header(b'transfer-encoding')}")
        return reply

    async def send(
        self,
        outgoing: HttpRequest,
        listener: Listener = _NO_LISTENER,
        proxy_for: ProxyChooser | None = None,
    ) -> Reply:
        """Routes and makes one request that does not pass through Scrapy."""
        outgoing = self._prepared(outgoing, proxy_for)
        return await self.fetch(outgoing, await self.route(outgoing), listener)

    async def follow(
        self,
        outgoing: HttpRequest,
        listener: Listener = _NO_LISTENER,
        proxy_for: ProxyChooser | None = None,
    ) -> Reply:
        """Does as `send`, and follows redirects. One from a public host cannot go private."""
        headers = outgoing.headers
        for _ in range(MAX_REDIRECTS + 1):
            outgoing = self._prepared(outgoing, proxy_for)
            reply = await self.fetch(outgoing, await self.route(outgoing), listener)
            if reply.status not in REDIRECTS or b"location" not in reply.headers:
                return reply
            target = web_url(redirect_target(reply.headers[b"location"][-1], outgoing.url) or "")
            if target is None:
                raise Fault("garbled", f"redirected to {reply.header(b'location')}")
            is_trusted = self._came_privately(outgoing, reply.address)
            is_trusted |= outgoing.may_be_private and host_of(target) == host_of(outgoing.url)
            # The first headers are taken again, so that a login goes to no other URL.
            outgoing = replace(outgoing, url=target, headers=headers, may_be_private=is_trusted)
        raise Fault("limit", "too many redirects")

    async def close(self) -> None:
        """Cancels the look-ups, and closes all connections."""
        self.dns_cache.close()
        for pool in self._pools.values():
            await pool.aclose()

    def _prepared(self, outgoing: HttpRequest, proxy_for: ProxyChooser | None) -> HttpRequest:
        """Does what Scrapy's middlewares would: makes a header of a login, and picks the proxy."""
        url, login = without_login(outgoing.url)
        return replace(
            outgoing,
            url=url,
            headers=(*outgoing.headers, (b"Authorization", login)) if login else outgoing.headers,
            proxy=proxy_for(url) if proxy_for else outgoing.proxy,
            may_be_private=outgoing.may_be_private and not self.options.is_public_only,
        )

    def _new_handle(self, outgoing: HttpRequest, route: Route, options: CurlOptions) -> pycurl.Curl:
        curl = pycurl.Curl()
        setopt = curl.setopt
        setopt(pycurl.URL, outgoing.url)
        setopt(pycurl.PATH_AS_IS, True)
        setopt(pycurl.NOSIGNAL, True)
        setopt(pycurl.MAXAGE_CONN, _IDLE_SECONDS)
        setopt(pycurl.PROXY, outgoing.proxy)
        if outgoing.proxy:
            setopt(pycurl.NOPROXY, "")
            setopt(pycurl.PROXYPORT, route.proxy_port)
        if outgoing.proxy.startswith("https"):
            setopt(pycurl.PROXY_CAINFO, self._trust_store.file)
            setopt(pycurl.PROXY_SSL_OPTIONS, pycurl.SSLOPT_NO_REVOKE)
            setopt(pycurl.PROXY_SSL_VERIFYPEER, self.options.verifies_certificates)
            setopt(pycurl.PROXY_SSL_VERIFYHOST, 2 * self.options.verifies_certificates)
        setopt(pycurl.RESOLVE, route.resolved)
        if route.connect_to:
            setopt(pycurl.CONNECT_TO, [route.connect_to])
        if outgoing.bind_address:
            if outgoing.bind_address[0]:
                setopt(pycurl.INTERFACE, f"host!{outgoing.bind_address[0]}")
            setopt(pycurl.LOCALPORT, outgoing.bind_address[1])
        else:  # libcurl "looks up" even the address to bind to
            setopt(pycurl.RESOLVER_START_FUNCTION, _refuse_to_look_up)
        if outgoing.url.startswith("https"):
            allow_legacy_servers()
            with suppress(pycurl.error):  # Schannel has no folder of roots, and lacks the option
                curl.unsetopt(pycurl.CAPATH)
            if self.options.verifies_certificates:
                setopt(pycurl.CAINFO, self._trust_store.file)
            options = self._tls_options | options
        for option, value in options.items():
            setopt(option, value)
        return curl

    async def _workaround(
        self, fault: TransferFault, outgoing: HttpRequest, route: Route
    ) -> CurlOptions:
        """Gives the options with which a request that failed before its reply may succeed."""
        if fault.kind == "tls" and fault.certificate_error in _ISSUER_IS_UNKNOWN:
            issuers = await self._missing_issuers(outgoing, route)
            return {pycurl.CAINFO_BLOB: issuers} if issuers else {}
        if outgoing.method not in ("GET", "HEAD"):  # the server may have acted on it
            return {}
        if fault.code in HTTP2_ERRORS:
            return {pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1}
        if "content-length" in fault.detail.lower():
            return {pycurl.IGNORE_CONTENT_LENGTH: True}
        if "unsolicited transfer-encoding" in fault.detail.lower():
            return {pycurl.HTTP_TRANSFER_DECODING: False}
        return {}

    async def _missing_issuers(self, outgoing: HttpRequest, route: Route) -> bytes:
        """Makes a handshake with no request, and fetches what the server's chain lacks."""
        unchecked = {pycurl.SSL_VERIFYPEER: False, pycurl.SSL_SESSIONID_CACHE: False}
        handshake = unchecked | {pycurl.CONNECT_ONLY: True, pycurl.OPT_CERTINFO: True}
        with closing(self._new_handle(outgoing, route, handshake)) as curl:
            try:
                await self._pools[outgoing.may_be_private].perform(curl)
            except pycurl.error as error:
                code, message = error.args
                fault_from_curl(curl, code, message, bool(outgoing.proxy))  # raises if it is ours
                return b""
            fields = (field for each in curl.getinfo_raw(pycurl.INFO_CERTINFO) for field in each)
            sent = [value.decode() for name, value in fields if name == b"Cert"]
            is_private = self._came_privately(outgoing, curl.getinfo(pycurl.PRIMARY_IP))
        agent = [(name, value) for name, value in outgoing.headers if name == b"User-Agent"]
        template = HttpRequest(
            url="",
            headers=agent,
            proxy=outgoing.proxy,
            may_be_private=is_private,
            max_bytes=MAX_ISSUER_BYTES,
        )
        return await self._trust_store.complete_chain(sent, partial(self._fetch_issuer, template))

    async def _fetch_issuer(self, template: HttpRequest, address: str) -> bytes:
        url = web_url(address)
        if url and url not in self._issuers:
            with suppress(Fault):
                reply = await self.follow(replace(template, url=url))
                if reply.status == 200:
                    self._issuers[url] = reply.body
        return self._issuers.get(url or "", b"")

    def _came_privately(self, outgoing: HttpRequest, address: str) -> bool:
        answered_from = None if outgoing.proxy else literal_address(address)
        return self.rules.is_private_origin(outgoing.url, answered_from)


def _new_pool() -> pycurl.AsyncCurlMulti:
    open_files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 0
    max_connections = min(MAX_CONNECTIONS, open_files // 4) if open_files > 4 else MAX_CONNECTIONS
    pool = pycurl.AsyncCurlMulti()
    pool.setopt(pycurl.M_MAXCONNECTS, max_connections)
    return pool


def _tls_options(options: ClientOptions) -> CurlOptions:
    lowest, highest = (version.replace(".", "_") for version in options.tls_versions)
    versions = getattr(pycurl, f"SSLVERSION_{lowest or 'DEFAULT'}")
    versions |= getattr(pycurl, f"SSLVERSION_MAX_{highest or 'DEFAULT'}")
    chosen: CurlOptions = {
        pycurl.SSLVERSION: versions,
        pycurl.SSL_VERIFYPEER: options.verifies_certificates,
        pycurl.SSL_VERIFYHOST: 2 * options.verifies_certificates,
        # Only Schannel checks revocation, and it fails whenever the authority cannot be asked.
        pycurl.SSL_OPTIONS: pycurl.SSLOPT_NO_PARTIALCHAIN | pycurl.SSLOPT_NO_REVOKE,
    }
    if options.ciphers:
        chosen[pycurl.SSL_CIPHER_LIST] = options.ciphers
    return chosen


def _refuse_to_look_up() -> int:
    return 1
