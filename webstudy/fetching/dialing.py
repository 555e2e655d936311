"""Opens a connection: WEBSTUDY_CONNECT_TO, then the look-up, then the address guard."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_address
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.endpoints import TCP4ClientEndpoint, TCP6ClientEndpoint
from twisted.internet.error import ConnectError, DNSLookupError

from webstudy.fetching.faults import Fault
from webstudy.pages.urls import is_private, literal_address
from webstudy.runs.errors import BadInput

_RULE = re.compile(r"(\[.+\]|[^:]*):(\d*):(\[.+\]|[^:]*):(\d*)")


class ConnectTo:
    """Rules like those of curl's --connect-to: `HOST:PORT:ADDRESS:PORT`, each part optional."""

    def __init__(self, rules: Iterable[str]) -> None:
        self._rules = []
        for rule in rules:
            parts = _RULE.fullmatch(rule.strip().lower())
            if not parts:
                raise BadInput(
                    f"WEBSTUDY_CONNECT_TO: cannot read {rule!r}; "
                    "a good value is www.example.org:443:127.0.0.1:8443"
                )
            self._rules.append([part.strip("[]") for part in parts.groups()])

    def route(self, hostname: str, port: int) -> tuple[str | None, int]:
        """The address that stands in for the host, if any, and the port."""
        for pattern, from_port, address, to_port in self._rules:
            if int(from_port or port) == port and fnmatchcase(hostname, pattern or "*"):
                return address or None, int(to_port or port)
        return None, port


@dataclass(slots=True)
class GuardedEndpoint:
    """Connects to the very addresses that it judged, so a second look-up cannot swap them."""

    reactor: Any
    hostname: str
    port: int
    may_be_private: bool
    timeout: float
    bind_address: tuple[str, int] | None

    def connect(self, factory: Any) -> Deferred[Any]:
        return Deferred.fromCoroutine(self._connect(factory))

    async def _connect(self, factory: Any) -> Any:
        if literal_address(self.hostname):
            addresses = [(self.hostname, self.port)]
        else:
            addresses = await _LookUp(self.reactor, self.hostname, self.port).done
        if not addresses:
            raise DNSLookupError(self.hostname)
        allowed = [
            (address, port)
            for address, port in addresses
            if self.may_be_private or not is_private(ip_address(address))
        ]
        if not allowed:
            raise Fault("private", f"{self.hostname} has the private address {addresses[0][0]}")
        for address, port in allowed[:-1]:
            try:
                return await self._dial(address, port, factory)
            except ConnectError:
                continue
        return await self._dial(*allowed[-1], factory)

    def _dial(self, address: str, port: int, factory: Any) -> Deferred[Any]:
        kind = TCP6ClientEndpoint if ":" in address else TCP4ClientEndpoint
        return kind(self.reactor, address, port, self.timeout, self.bind_address).connect(factory)


class _LookUp:
    """Receives the answers of the reactor's resolver."""

    def __init__(self, reactor: Any, hostname: str, port: int) -> None:
        self.done: Deferred[list[tuple[str, int]]] = Deferred()
        self._addresses: list[tuple[str, int]] = []
        reactor.nameResolver.resolveHostName(self, hostname, port)

    def resolutionBegan(self, resolution: object) -> None:
        pass

    def addressResolved(self, address: Any) -> None:
        self._addresses.append((address.host, address.port))

    def resolutionComplete(self) -> None:
        self.done.callback(self._addresses)
