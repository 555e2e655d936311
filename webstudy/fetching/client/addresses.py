"""Decides where a request connects, and keeps it from private addresses (the SSRF guard).

WEBSTUDY_CONNECT_TO is applied first, then the name is resolved, and then its addresses are checked.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from urllib.parse import urlsplit

from webstudy.fetching.client.lookups import DnsCache
from webstudy.fetching.client.messages import Fault, HttpRequest, LocalFault
from webstudy.pages.urls import (
    Address,
    evident_address,
    host_of,
    is_private,
    literal_address,
    web_url,
    without_port,
)
from webstudy.runs.errors import BadInput

_PROXY_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080
_PROXIES_THAT_WANT_AN_ADDRESS = ("socks4", "socks5")
_PROXY_SCHEMES = (*_PROXY_PORTS, *_PROXIES_THAT_WANT_AN_ADDRESS, "socks4a", "socks5h")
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
            pattern, from_port, address, to_port = (part.strip("[]") for part in parts.groups())
            self._rules.append((_matcher(pattern or "*"), from_port, address, to_port))

    def route(self, url: str) -> tuple[str | None, int]:
        """Gives the address to which the URL's host is mapped, or None, and the port to use."""
        hostname, port = endpoint_of(url)
        for matches, from_port, address, to_port in self._rules:
            if matches(hostname) and int(from_port or port) == port:
                return address or None, int(to_port or port)
        return None, port

    def applies_to(self, url: str) -> bool:
        """True if a rule gives the URL another address or another port."""
        parsed = web_url(url)
        return parsed is not None and self.route(parsed) != (None, endpoint_of(parsed)[1])

    def is_mapped(self, url: str) -> bool:
        """True if a rule gives the URL's host another address."""
        return self.route(url)[0] is not None

    def refuse_if_evidently_private(self, url: str) -> None:
        """Raises `Fault` for a host that is private without a look-up, such as 10.0.0.1.

        Behind a proxy, which resolves names itself, that is all that can be checked.
        """
        address = evident_address(without_port(host_of(url)))
        if address and is_private(address) and not self.is_mapped(url):
            raise Fault("private", f"{address} is a private address")

    def is_private_origin(self, url: str, answered_from: Address | None) -> bool:
        """True if a response came from a private host, and so may redirect to another.

        `answered_from` is None behind a proxy. A mapped host counts as a public one.
        """
        address = evident_address(without_port(host_of(url))) or answered_from
        return address is not None and is_private(address) and not self.is_mapped(url)


@dataclass(slots=True)
class Route:
    """Where a request connects, in libcurl's notation.

    libcurl resolves nothing itself, so it can only connect to addresses that have been checked.
    """

    resolved: list[str] = field(default_factory=list)
    """An entry for CURLOPT_RESOLVE for each host on the way."""
    connect_to: str = ""
    proxy_port: int = 0
    address: str | None = None
    """The address by which the host's server is known, unless a proxy looks the host up."""

    def add(self, hostname: str, port: int, addresses: Sequence[str]) -> None:
        """Tells libcurl a host's addresses."""
        listed = ",".join(map(_bracketed, addresses))
        # The plus sign lets the entry expire, or libcurl would keep every name for ever.
        self.resolved.append(f"+{_bracketed(hostname)}:{port}:{listed}")


async def find_route(outgoing: HttpRequest, rules: ConnectTo, dns: DnsCache) -> Route:
    """Resolves the host and any proxy. Raises `Fault` if that fails or the host is forbidden."""
    route = Route()
    hostname, port = endpoint_of(outgoing.url)
    may_be_private = outgoing.may_be_private
    if outgoing.proxy:
        if not may_be_private:
            rules.refuse_if_evidently_private(outgoing.url)
        await _add_proxy(route, outgoing.proxy, dns)
        if outgoing.proxy.partition(":")[0] not in _PROXIES_THAT_WANT_AN_ADDRESS:
            return route
    else:
        mapped_address, mapped_port = rules.route(outgoing.url)
        if mapped_address or mapped_port != port:
            hostname = mapped_address or hostname
            port = mapped_port
            may_be_private |= mapped_address is not None
            route.connect_to = f"::{_bracketed(hostname)}:{port}"
    addresses = await dns.addresses(hostname)
    allowed = addresses if may_be_private else list(filter(_is_public, addresses))
    if not allowed:
        raise Fault("private", f"{hostname} has the private address {addresses[0]}")
    route.add(hostname, port, allowed)
    route.address = min(allowed)  # a name server may give them in any order
    return route


def endpoint_of(url: str) -> tuple[str, int]:
    """Gives a URL's host name, with no brackets, and its port."""
    host = host_of(url)
    hostname = without_port(host)
    port = host[len(hostname) + 1 :] or (443 if url.startswith("https") else 80)
    return hostname.strip("[]"), int(port)


async def _add_proxy(route: Route, proxy: str, dns: DnsCache) -> None:
    try:
        parts = urlsplit(proxy)
        route.proxy_port = parts.port or _PROXY_PORTS.get(parts.scheme, _SOCKS_PORT)
    except ValueError as error:
        raise LocalFault(f"the proxy's URL cannot be read: {error}") from None
    if not parts.hostname or parts.scheme not in _PROXY_SCHEMES:
        raise LocalFault("the proxy's URL is not one such as http://proxy.example:3128")
    try:
        route.add(parts.hostname, route.proxy_port, await dns.addresses(parts.hostname))
    except Fault as fault:
        raise Fault(fault.kind, f"the proxy: {fault.detail}") from None


def _matcher(pattern: str) -> Callable[[str], object]:
    is_plain = not set(pattern) & set("*?[")
    return pattern.__eq__ if is_plain else re.compile(translate(pattern)).match


def _is_public(address: str) -> bool:
    parsed = literal_address(address)
    return parsed is not None and not is_private(parsed)


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
