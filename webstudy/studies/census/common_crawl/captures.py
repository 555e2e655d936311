"""Reads the lines of the index, and puts a site's captures in the order in which they are taken."""

import json
import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

from webstudy.pages.headers import HTML_TYPES, media_type
from webstudy.pages.urls import host_of, page_key, web_url

_TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)\d*", re.ASCII)
_NO_TYPE = ("", "unk")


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

    @property
    def may_be_a_page(self) -> bool:
        # The index also has each robots.txt, and where that led, which is often an HTML page.
        is_robots_txt = self.key.endswith(")/robots.txt") or "/robotstxt/" in self.filename
        return self.status in ("200", "") and self.mime in (*HTML_TYPES, "") and not is_robots_txt

    @property
    def is_surely_a_page(self) -> bool:
        return bool(self.may_be_a_page and self.status and self.mime)

    @property
    def is_a_front_page(self) -> bool:
        return self.key.partition(")")[2] == "/"


def read_line(line: bytes) -> IndexedCapture | None:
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
    mime, detected = (media_type(str(fields.get(name, ""))) for name in ("mime", "mime-detected"))
    if mime in _NO_TYPE:  # then the record decides, unless Common Crawl found it to be a file
        mime = "" if detected in (*HTML_TYPES, *_NO_TYPE) else detected
    when = "{}-{}-{}T{}:{}:{}Z".format(*time.groups()) if time else ""
    status = str(fields.get("status", ""))
    return IndexedCapture(key, when, url, status, mime, filename, offset, length) if url else None


def in_order(captures: Iterable[IndexedCapture]) -> list[IndexedCapture]:
    """Gives one capture of each page, those nearest to the home page first.

    Pages without a query come before those with one, and then those with fewer slashes. Among
    equals a hash of the key decides, as the alphabet would favour /about and /2004.
    """
    chosen: list[IndexedCapture] = []
    seen: set[str] = set()
    for capture in sorted(captures, key=_rank):
        spellings = {capture.key, page_key(capture.url)}
        if seen.isdisjoint(spellings):
            chosen.append(capture)
        seen |= spellings
    return chosen


def _rank(capture: IndexedCapture) -> tuple[object, ...]:
    path, has_query, _ = capture.key.partition(")")[2].partition("?")
    lot = blake2b(capture.key.encode(), digest_size=8).digest()
    page = (not capture.is_a_front_page, has_query, path.count("/"), lot)
    is_a_mirror = re.match(r"www\d", host_of(capture.url)) is not None
    return (*page, not capture.is_surely_a_page, is_a_mirror, capture.captured_at, capture)
