"""Finds a site's captures among the lines of the index, and puts them in the order to fetch.

A line's key is its URL in SURT form: `https://www.aaa.com/x` is `com,aaa)/x`. As that drops `www.`
and `www2.`, the key alone cannot say which site a page belongs to.
"""

import json
import re
from collections.abc import Collection, Iterable
from hashlib import blake2b
from typing import NamedTuple

from webstudy.pages.headers import HTML_TYPES, PAGE_STATUSES, declared_type, media_type
from webstudy.pages.urls import host_of, literal_address, page_key, site_of, web_url, without_port

_TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)\d*", re.ASCII)
_PAGE_STATUSES = (*map(str, PAGE_STATUSES), "", "-")

_WWW = re.compile(r"www\d*\.")


class IndexedCapture(NamedTuple):
    """What the index says of one record. `status` and `mime` are empty if it does not say."""

    key: str
    captured_at: str
    url: str
    status: str
    mime: str
    filename: str
    offset: int
    length: int
    digest: str

    @property
    def may_be_a_page(self) -> bool:
        """False if the index shows that it is no HTML page, by its status or its type."""
        # The index also has each robots.txt, and where that led, which is often an HTML page.
        is_robots_txt = self.key.endswith(")/robots.txt") or "/robotstxt/" in self.filename
        return (
            self.status in _PAGE_STATUSES and self.mime in (*HTML_TYPES, "") and not is_robots_txt
        )

    @property
    def is_surely_a_page(self) -> bool:
        """True if the index gives both its status and its type, and they are those of a page."""
        return bool(self.may_be_a_page and self.status.isdigit() and self.mime)

    @property
    def is_home_page(self) -> bool:
        return self.key.partition(")")[2] == "/"


def parse_line(line: bytes) -> IndexedCapture | None:
    """Reads a line, and gives None if its URL is none that a browser would fetch.

    It raises ValueError if the line is damaged.
    """
    key, timestamp, rest = line.decode(errors="replace").split(" ", 2)
    fields = json.loads(rest, strict=False)
    time = _TIME.fullmatch(timestamp)
    try:
        url = web_url(str(fields["url"]))
        filename = str(fields["filename"])
        offset = int(fields["offset"])
        length = int(fields["length"])
    except (KeyError, TypeError) as error:
        raise ValueError(f"a field is missing or wrong: {error}") from None
    if offset < 0 or length < 1:
        raise ValueError("its offset or length is wrong")
    if url is None:
        return None
    mime = _media_type(str(fields.get("mime", "")), str(fields.get("mime-detected", "")))
    when = "{}-{}-{}T{}:{}:{}Z".format(*time.groups()) if time else ""
    status = str(fields.get("status", ""))
    digest = str(fields.get("digest", ""))
    return IndexedCapture(key, when, url, status, mime, filename, offset, length, digest)


def _media_type(declared: str, detected: str) -> str:
    """Gives a capture's type, or "" if it may be HTML and only its record can tell."""
    declared = media_type(declared_type([declared]))
    detected = media_type(declared_type([detected]))
    if declared:
        return declared
    return "" if detected in HTML_TYPES or detected.startswith("text/") else detected


def choose_captures(captures: Iterable[IndexedCapture]) -> list[IndexedCapture]:
    """Gives one capture of each page, those nearest to the home page first, as in `pick=first`.

    Pages without a query come before those with one, and then those with fewer slashes. Among
    equals a hash of the key decides, as the alphabet would favour /about and /2004.
    """
    chosen: list[IndexedCapture] = []
    seen: set[str] = set()
    for capture in sorted(captures, key=_rank):
        keys = {capture.key, page_key(capture.url)}
        if seen.isdisjoint(keys):
            chosen.append(capture)
        seen |= keys
    return chosen


def _rank(capture: IndexedCapture) -> tuple[object, ...]:
    path, has_query, _ = capture.key.partition(")")[2].partition("?")
    tie_break = blake2b(capture.key.encode(), digest_size=8).digest()
    page = (not capture.is_home_page, has_query, path.count("/"), tie_break)
    is_a_mirror = re.match(r"www\d", host_of(capture.url)) is not None
    return (*page, not capture.is_surely_a_page, is_a_mirror, capture.captured_at, capture)


class IndexedSite:
    """A name with its subdomains, except those that are among the census's `other_names`."""

    def __init__(self, name: str, other_names: Collection[str] = ()) -> None:
        self.name = name
        self._other_names = other_names
        self._hostname = without_port(name)
        self._port = name.removeprefix(self._hostname)

    def host_prefixes(self) -> list[bytes]:
        """Gives the key prefixes of the name's own host. Only one like www.com has several."""
        hostnames = [self._hostname]
        while dropped := _WWW.match(hostnames[-1]):
            hostnames.append(hostnames[-1][dropped.end() :])
        keys = [_reversed(hostname) for hostname in hostnames]
        if literal_address(self._hostname):  # indexers differ on whether to reverse an address
            keys.append(self._hostname.strip("[]"))
        return [f"{key}{self._port})".encode() for key in dict.fromkeys(keys)]

    def subdomain_prefixes(self) -> list[bytes]:
        """Gives the key prefix of the name's subdomains. An IP address has none."""
        if literal_address(self._hostname):
            return []
        return [f"{_reversed(self._hostname)},".encode()]

    def owns(self, url: str) -> bool:
        """True if a URL from `web_url` is on this site."""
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
