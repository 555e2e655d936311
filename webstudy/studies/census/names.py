"""The names that a census surveys, from a range of letters or from a user's list.

A name is a host as people write it: `aaa.com`, `blog.example.org`, `localhost:8000`.
"""

import itertools
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from ada_url import idna

from webstudy.pages.urls import host_of, literal_address, registered_domain, web_url, without_port

MAX_RANGE = 26**5
OTHER_GROUP = "other"

_LABEL = r"(?!-)[a-z0-9_-]{1,63}(?<!-)"
_DOMAIN = re.compile(rf"(?:{_LABEL}\.)+(?:[a-z]{{2,63}}|xn--[a-z0-9-]{{1,59}})")
_IPV4 = re.compile(r"\d+\.\d+\.\d+\.\d+(?:[:/]|$)")


class Target(NamedTuple):
    """A name that is to be surveyed."""

    name: str
    scheme: str = ""
    """Set only if the user gave both a scheme and a port, since a port speaks one scheme."""
    columns: tuple[tuple[str, str], ...] = ()
    """The other cells of its row in the user's list, as pairs of heading and text."""

    def hosts(self) -> tuple[str, ...]:
        """Returns the hosts to try, in order. For a registered domain, `www.` comes first."""
        hostname = without_port(self.name)
        domain = registered_domain(hostname)
        if domain is None:
            return (self.name,)
        with_www = f"www.{self.name}"
        return (with_www, self.name) if domain == hostname else (self.name, with_www)

    def home_pages(self) -> list[str]:
        """Returns the URLs at which to look for the home page, in order: https before http."""
        schemes = [self.scheme] if self.scheme else ["https", "http"]
        return [f"{scheme}://{host}/" for scheme in schemes for host in self.hosts()]


def read_target(text: str) -> Target | None:
    """Parses a host name or a URL as a person writes it. Returns None if it is neither.

    The name is normalised: lower case, IDNA, and no `www.`, path or default port.
    """
    text = text.strip()
    scheme, separator, rest = text.partition("://")
    if not separator:
        scheme = ""
        rest = text.lstrip("/")
    authority = rest.partition("/")[0]
    if len(authority.split()) != 1 or ("@" in authority and not scheme):
        return None
    url = web_url(f"{scheme or 'http'}://{rest}")
    if url is None:
        return None
    host = host_of(url)
    hostname = without_port(host)
    port = host[len(hostname) :]
    if port == ":443":
        port = ""
    if literal_address(hostname):
        # The URL standard reads "42" and "3.14" as addresses too; in a list they are not.
        if not (hostname.startswith("[") or _IPV4.match(rest.rpartition("@")[2] or rest)):
            return None
    else:
        hostname = hostname.removesuffix(".")
        if hostname.startswith("www.") and registered_domain(hostname) != hostname:
            hostname = hostname.removeprefix("www.")
        is_domain = len(hostname) <= 253 and _DOMAIN.fullmatch(hostname)
        is_local = hostname == "localhost" or (scheme and re.fullmatch(_LABEL, hostname))
        if not (is_domain or is_local):
            return None
    return Target(hostname + port, url.partition(":")[0] if scheme and port else "")


def group_of(name: str) -> str:
    """Returns a name's group in summary.csv: its first letter after any `www.`, or `other`."""
    name = name.lower()
    # www.com is a name like any other.
    if name.startswith("www.") and registered_domain(name) != name:
        name = name.removeprefix("www.")
    letter = (idna.decode(name) if name.startswith("xn--") else name)[:1]
    return letter if "a" <= letter <= "z" else OTHER_GROUP


def letter_range(text: str) -> Iterator[str]:
    """Returns every run of letters in a range such as `aaa-azz`, both ends included.

    A bad range raises ValueError with the reason at once, rather than during iteration.
    """
    ends = re.fullmatch(r"([a-z]{1,63})(?:\s*[-–]\s*([a-z]{1,63}))?", text.lower())
    if not ends:
        raise ValueError("it must be two runs of letters with a hyphen between them")
    first = ends[1]
    last = ends[2] or ends[1]
    if len(first) != len(last):
        raise ValueError("both ends must have the same number of letters")
    if first > last:
        raise ValueError("the first end must not come after the second")
    start = _ordinal(first)
    stop = _ordinal(last) + 1
    if stop - start > MAX_RANGE:
        raise ValueError(f"it has {stop - start:,} names, and the limit is {MAX_RANGE:,}")
    return map(_letters, range(start, stop), itertools.repeat(len(first)))


def _ordinal(letters: str) -> int:
    """Reads letters as a number in base 26, in which `a` is 0."""
    return sum(26**place * (ord(letter) - ord("a")) for place, letter in enumerate(letters[::-1]))


def _letters(ordinal: int, length: int) -> str:
    """The inverse of `_ordinal`, padded with `a` to `length` letters."""
    places = reversed(range(length))
    return "".join(string.ascii_lowercase[ordinal // 26**place % 26] for place in places)
