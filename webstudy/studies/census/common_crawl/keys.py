"""Says where in the index the pages of a name are, and which of the URLs there are its own.

A key is a URL in SURT form: `https://www.aaa.com/x` is `com,aaa)/x`. As it drops `www.` and
`www2.`, the key alone cannot say whose a page is.
"""

import re
from collections.abc import Collection

from webstudy.pages.urls import host_of, literal_address, site_of, without_port

_WWW = re.compile(r"www\d*\.")


class Site:
    """A name with its subdomains, except those that are among the census's `other_names`."""

    def __init__(self, name: str, other_names: Collection[str] = ()) -> None:
        self.name = name
        self._other_names = other_names
        self._hostname = without_port(name)
        self._port = name.removeprefix(self._hostname)

    def own_prefixes(self) -> list[bytes]:
        """Gives how the keys of the name itself begin. Only a name like www.com has several."""
        hostnames = [self._hostname]
        while dropped := _WWW.match(hostnames[-1]):
            hostnames.append(hostnames[-1][dropped.end() :])
        keys = [_reversed(hostname) for hostname in hostnames]
        if literal_address(self._hostname):  # indexers differ on whether to reverse an address
            keys.append(self._hostname.strip("[]"))
        return [f"{key}{self._port})".encode() for key in dict.fromkeys(keys)]

    def subdomain_prefixes(self) -> list[bytes]:
        if literal_address(self._hostname):
            return []
        return [f"{_reversed(self._hostname)},".encode()]

    def has(self, url: str) -> bool:
        """Says whether a URL from `web_url` is on this site."""
        host = host_of(url)
        hostname = without_port(host).removesuffix(".")
        if host.removeprefix(without_port(host)) != self._port:
            return False
        # Below a public suffix such as uk.com, each name has another owner.
        is_www = _WWW.fullmatch(hostname.removesuffix(self._hostname))
        if not is_www and site_of(hostname + self._port) != site_of(self.name):
            return False
        while hostname and hostname != self._hostname:
            if hostname + self._port in self._other_names:
                return False
            hostname = hostname.partition(".")[2]
        return bool(hostname)


def _reversed(hostname: str) -> str:
    return ",".join(reversed(hostname.strip("[]").split(".")))
