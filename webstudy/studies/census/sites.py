"""Says which site of a live census a host belongs to."""

from collections.abc import Callable, Collection

from webstudy.pages.urls import site_of, without_port


class Sites:
    """A site is a registered domain, unless the user has listed parts of that domain.

    There, a host belongs to the nearest listed name at or above it, and without one it is a site of
    its own. So no two sites share a page, whatever the order or the shard of their names.
    """

    def __init__(self, subdomains: Collection[str], is_listed: Callable[[str], bool]) -> None:
        """`subdomains` are the listed names that have a port or lie below a registered domain."""
        self._subdomains = subdomains
        self._divided = {domain: is_listed(domain) for domain in set(map(site_of, subdomains))}
        """Each domain of which a part is listed, and whether it is itself listed too."""

    def of(self, host: str) -> str:
        """Returns the name of the site that has this host, which may have a port."""
        domain = site_of(host)
        if domain not in self._divided:
            return domain
        hostname = without_port(host)
        port = host.removeprefix(hostname)
        hostname = hostname.rstrip(".")
        above = hostname
        while above.endswith(domain):
            for name in (above + port, above):
                if name in self._subdomains:
                    return name
            above = above.partition(".")[2]
        if self._divided[domain]:
            return domain
        return hostname.removeprefix("www.") + port
