"""HTTP connections that cannot pile up, linger, or swallow headers without end."""

import os
from collections.abc import Callable, Hashable
from typing import Any

from scrapy.core.downloader.handlers.http11 import _LenientHTTP11ClientProtocol
from twisted.internet.defer import Deferred
from twisted.internet.protocol import Factory, connectionDone
from twisted.python.failure import Failure
from twisted.web.client import HTTPConnectionPool

from webstudy.fetching.faults import Fault

MAX_HEADER_BYTES = 1024 * 1024
MAX_IDLE = 256
_IDLE_SECONDS = 20
_GOODBYE_SECONDS = 2


class Connection(_LenientHTTP11ClientProtocol):
    transport: Any
    _header_bytes = 0
    _deadline: Any = None

    def __init__(self, on_idle: Callable[["Connection"], None], reactor: Any) -> None:
        super().__init__(on_idle)
        self._reactor = reactor

    def request(self, request: Any) -> Deferred[Any]:
        self._header_bytes = 0
        response = super().request(request)
        if self._parser is not None:
            # Twisted allows a line 16 KiB, and real sites have longer ones. The total is checked.
            self._parser.MAX_LENGTH = 2 * MAX_HEADER_BYTES
        return response

    def dataReceived(self, data: bytes) -> None:
        if self._parser is not None and self._parser.bodyDecoder is None:
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                self._giveUp(Failure(Fault("limit", "the headers are larger than 1 MiB")))
                self.cut()
                return
        super().dataReceived(data)

    def cut(self) -> None:
        if self.state != "CONNECTION_LOST" and self.transport is not None:
            self.transport.abortConnection()

    def cut_soon(self) -> None:
        """A TLS peer that never answers our goodbye would keep the socket for ever."""
        if self._deadline is None and self.state != "CONNECTION_LOST":
            self._deadline = self._reactor.callLater(_GOODBYE_SECONDS, self.cut)

    def _giveUp(self, reason: Failure) -> None:
        self.cut_soon()
        super()._giveUp(reason)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self._deadline is not None and self._deadline.active():
            self._deadline.cancel()
        super().connectionLost(reason)


class _ConnectionFactory(Factory):
    noisy = False

    def __init__(self, build: Callable[[], Connection]) -> None:
        self._build = build

    def buildProtocol(self, addr: object) -> Connection:
        return self._build()


class Pool(HTTPConnectionPool):
    """Keeps connections alive, but only a bounded number over all hosts."""

    cachedConnectionTimeout = _IDLE_SECONDS

    def __init__(self, reactor: Any, per_host: int) -> None:
        super().__init__(reactor)
        open_files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 0
        self._max_idle = min(MAX_IDLE, open_files // 4) if open_files > 4 else MAX_IDLE
        self.maxPersistentPerHost = per_host or MAX_IDLE

    def getConnection(self, key: Hashable, endpoint: Any) -> Deferred[Any]:
        connection = super().getConnection(key, endpoint)
        self._forget_if_empty(key)
        return connection

    def _newConnection(self, key: Hashable, endpoint: Any) -> Deferred[Any]:
        def build() -> Connection:
            connection = Connection(lambda idle: self._putConnection(key, idle), self._reactor)
            endpoint.opened(connection)
            return connection

        connecting: Deferred[Any] = endpoint.connect(_ConnectionFactory(build))
        return connecting

    def _putConnection(self, key: Hashable, connection: Connection) -> None:
        if len(self._connections.get(key, ())) == self.maxPersistentPerHost:
            self._evict(self._connections[key][0])
        elif len(self._timeouts) == self._max_idle:
            self._evict(next(iter(self._timeouts)))
        super()._putConnection(key, connection)

    def _evict(self, connection: Connection) -> None:
        expiry = self._timeouts[connection]
        key = expiry.args[0]
        expiry.cancel()
        self._removeConnection(key, connection)

    def _removeConnection(self, key: Hashable, connection: Connection) -> None:
        connection.cut_soon()
        super()._removeConnection(key, connection)
        self._forget_if_empty(key)

    def _forget_if_empty(self, key: Hashable) -> None:
        if not self._connections.get(key, True):
            del self._connections[key]

    def close(self) -> None:
        for connection in list(self._timeouts):
            self._evict(connection)
