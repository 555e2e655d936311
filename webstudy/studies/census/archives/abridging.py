"""Cuts a page that has no table down to the few tags that hold its facts.

Four in five of today's pages have no table, and searching one costs a tenth of parsing it.
"""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from itertools import islice

import stringzilla  # it searches bytes several times as fast as Python does

from webstudy.pages.headers import charset_of
from webstudy.studies.census.platforms import WORDPRESS_LINK

_LOWER_CASE = bytes(range(256)).lower()
_WORDPRESS_HREF = re.compile(rb"""\s(?i:href)\s*=\s*["']?[^"'\s>]*""" + WORDPRESS_LINK.encode())
_TAG = re.compile(rb"""<(\w+)(?=[\s/>])(?:[^>"']|"[^"]{0,4000}"|'[^']{0,4000}'){0,4000}>""")
_END_OF_TITLE = re.compile(rb"</title\s*>", re.IGNORECASE)
_IGNORED_REGIONS = ((b"<!--", b"-->"), (b"<script", b"</script"), (b"<svg", b"</svg"))
_PRESCAN_BYTES = 1024  # where browsers look for the encoding first
_MAX_TAG_BYTES = 4000
_MAX_CANDIDATES = 500


def abridge_if_tableless(body: bytes, content_type: str) -> bytes:
    """Cuts a page that surely has no table down to the tags that `read_page_facts` reads.

    Any other page is returned whole, as is one whose encoding cannot be told from those tags.
    """
    # In UTF-16 and ISO-2022-JP, a search of the bytes could miss a tag.
    is_wide = body.startswith((BOM_UTF16_BE, BOM_UTF16_LE)) or b"\0" in body[:_PRESCAN_BYTES]
    if is_wide or "16" in content_type or b"\x1b" in body:
        return body
    page = _RawPage(body)
    if page.contains(b"<table"):
        return body
    html = next(page.tags(b"html"), None)
    generators = [tag[0] for tag in page.tags(b"meta", b"generator")]
    links = (tag[0] for tag in page.tags(b"link", b"/wp-") if _WORDPRESS_HREF.search(tag[0]))
    link = next(links, b"") if generators else b""
    kept = b"".join([html[0] if html else b"", *generators, link, page.title()])
    if kept.isascii() or charset_of(content_type):
        return BOM_UTF8 + kept if body.startswith(BOM_UTF8) else kept
    # With no declaration where browsers look first, the encoding depends on the whole page.
    declaration = next(page.tags(b"meta", b"charset"), None)
    if declaration is None or declaration.start() >= _PRESCAN_BYTES or body.startswith(BOM_UTF8):
        return body
    return declaration[0] + kept if b"utf-8" in declaration[0].lower() else body


class _RawPage:
    """Finds tags in a page's bytes, without regard to case."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._lower = stringzilla.Str(stringzilla.translate(body, _LOWER_CASE))

    def contains(self, word: bytes) -> bool:
        return word in self._lower

    def title(self) -> bytes:
        """Returns the first `<title>` with its text and end tag, or nothing."""
        tag = next(self.tags(b"title"), None)
        if tag is None:
            return b""
        end = _END_OF_TITLE.search(self._body, tag.end())
        return self._body[tag.start() : end.end() if end else None]

    def tags(self, name: bytes, word: bytes = b"") -> Iterator[re.Match[bytes]]:
        """Yields the page's start tags with this name that have `word` in them."""
        for start in islice(self._candidates(b"<" + name, word), _MAX_CANDIDATES):
            tag = _TAG.match(self._body, start)
            if tag and tag[1].lower() == name and word in tag[0].lower() and self._is_markup(start):
                yield tag

    def _candidates(self, opening: bytes, word: bytes) -> Iterator[int]:
        """Yields where such tags may start. It looks for the word, as that is rarer."""
        wanted = word or opening
        end = 0
        while (found := self._lower.find(wanted, end)) >= 0:
            earliest = max(end, found - _MAX_TAG_BYTES)
            end = found + len(wanted)
            start = self._lower.rfind(opening, earliest, end)
            if start >= 0:
                yield start

    def _is_markup(self, offset: int) -> bool:
        """True if a tag is the page's own, and not in a comment, a script or a drawing."""
        before = self._lower[:offset]
        for start, end in _IGNORED_REGIONS:
            opened = before.rfind(start)
            if opened >= 0 and before.find(end, opened) < 0:
                return False
        return True
