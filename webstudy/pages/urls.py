"""The rules for URLs: which can be fetched, which are one page or site, and which are private."""

import re
from base64 import b64encode
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING
from urllib.parse import unquote, unquote_to_bytes

from ada_url import URL, join_url

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_LOOPBACK = IPv4Address("127.0.0.1")
_TRACKING = re.compile(
    r"utm_\w+|[dfg]b?clid|msclkid|yclid|igshid|mc_[ce]id|_ga|_gl|_hs(?:enc|mi)|[gw]braid"
)
_LOCAL_TLDS = ("test", "example", "invalid", "localhost", "local", "internal", "lan", "corp")
_ESCAPE = re.compile("%[0-9a-fA-F]{2}")


def absolute_url(reference: str, base: str | None = None) -> str | None:
    """Resolves a reference of any scheme as a browser would, or gives None if it is invalid."""
    try:
        return str(URL(reference).href) if base is None else join_url(base, reference)
    except ValueError:
        return None


def web_url(reference: str, base: str | None = None) -> str | None:
    """Gives the http(s) URL that a browser would request, with no fragment, or else None."""
    url = absolute_url(reference, base) or ""
    return url.partition("#")[0] if url.startswith(("http://", "https://")) else None


def host_of(url: str) -> str:
    """Gives the host of a URL from `web_url`, with its port unless that is the default."""
    return url.split("/", 3)[2].rpartition("@")[2]


def origin_of(url: str) -> str:
    return f"{url.partition(':')[0]}://{host_of(url)}"


def with_login_of(other: str, url: str) -> str:
    """Gives a URL the `user:password@` of another, if both have the same origin."""
    if origin_of(url) != origin_of(other):
        return url
    return "/".join([*other.split("/", 3)[:3], url.split("/", 3)[3]])


def without_login(url: str) -> tuple[str, bytes]:
    """Takes any `user:password@` out of a URL, and gives it as an Authorization header's value."""
    scheme, _, authority, rest = url.split("/", 3)
    login, at_sign, host = authority.rpartition("@")
    if not at_sign:
        return url, b""
    user, _, password = login.partition(":")
    secret = unquote_to_bytes(f"{user}:{password}")
    return f"{scheme}//{host}/{rest}", b"Basic " + b64encode(secret)


def without_port(host: str) -> str:
    return host if host.endswith("]") else host.rsplit(":", 1)[0]


def page_key(url: str) -> str:
    """Gives a key that is equal for different spellings of one page's URL, and only for those.

    It ignores the scheme, `www.`, a final slash, tracking parameters and an ordinary fragment.
    """
    url, _, fragment = _ESCAPE.sub(_one_spelling, url).partition("#")
    address, _, query = url.partition("?")
    host = host_of(url).removeprefix("www.")
    path = address.split("/", 3)[3]
    if host in ("doi.org", "dx.doi.org") and path.startswith("10."):
        return doi_key(unquote(path))
    parameters = [
        pair
        for pair in query.split("&")
        if pair and not _TRACKING.fullmatch(pair.partition("=")[0])
    ]
    route = fragment if fragment.startswith(("/", "!")) else ""  # a single-page app's route
    return f"{host}/{path.removesuffix('/')}?{'&'.join(parameters)}#{route}"


def _one_spelling(escape: re.Match[str]) -> str:
    """Decodes a harmless escape. One that could be taken for a delimiter stays, in upper case."""
    character = unquote(escape[0])
    return character if character.isalnum() or character in "-_~()'!*" else escape[0].upper()


def doi_key(doi: str) -> str:
    """Gives one key for a DOI, whether it is written bare, with `doi:` or as a doi.org URL."""
    return "doi:" + re.sub(r"^(?:doi:|https?://(?:dx\.)?doi\.org/)", "", doi.lower())


@lru_cache(maxsize=4096)
def registered_domain(hostname: str) -> str | None:
    """Gives the name that an owner registers, such as `bbc.co.uk` for `news.bbc.co.uk`.

    An IP address or a single label has none.
    """
    if literal_address(hostname) or "." not in hostname:
        return None
    return _suffix_list().privatesuffix(hostname) or hostname


def is_public_suffix(name: str) -> bool:
    """True for a name under which anyone may register, such as `co.uk`, and for a single label."""
    return _suffix_list().privatesuffix(name) is None


def has_known_tld(hostname: str) -> bool:
    """True if a name ends in a real top-level domain, or in one that is kept for local use."""
    is_local = "." in hostname and hostname.rpartition(".")[2] in _LOCAL_TLDS
    return is_local or _suffix_list().publicsuffix(hostname, accept_unknown=False) is not None


@cache
def _suffix_list() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def site_of(host: str) -> str:
    """Gives the site that a host belongs to, which is its registered domain.

    A host that has no registered domain is a site of its own, port included.
    """
    return registered_domain(without_port(host).rstrip(".")) or host


@lru_cache(maxsize=1024)
def literal_address(hostname: str) -> Address | None:
    """Gives the IP address that the host name spells out, or None for an ordinary name."""
    if not (hostname[-1:].isdigit() or ":" in hostname):
        return None
    try:
        return ip_address(hostname.strip("[]"))
    except ValueError:
        return None


def evident_address(hostname: str) -> Address | None:
    """Gives a host's address if that needs no look-up: for an IP address, or for `localhost`."""
    if hostname.rstrip(".").rpartition(".")[2] == "localhost":
        return _LOOPBACK
    return literal_address(hostname)


@lru_cache(maxsize=1024)
def is_private(address: Address) -> bool:
    """Says whether the address is anything other than a host on the public internet."""
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_private(IPv4Address(address.packed[-4:]))
        embedded = address.ipv4_mapped or address.sixtofour
        if embedded:
            return is_private(embedded)
    return not address.is_global or address.is_multicast
