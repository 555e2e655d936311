"""A page's title, language and generator, and a fast path for pages that have no table.

Most of today's pages have no table. For those, only the few tags that hold these facts are parsed.
"""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from turbohtml import Document

from webstudy.pages.headers import charset_of
from webstudy.pages.parsing import title_of
from webstudy.runs.formatting import printable
from webstudy.studies.census.platforms import WORDPRESS_LINK, platform_of

MAX_TITLE = 300

_PRIMARY_SUBTAG = re.compile(r"\s*([a-z]{2,8})(?:[-_,;\s]|$)")
_WORDPRESS_URL = re.compile(WORDPRESS_LINK)
_WORDPRESS_HREF = re.compile(rb"""\s(?i:href)\s*=\s*["']?[^"'\s>]*""" + WORDPRESS_LINK.encode())
_TAG = re.compile(rb"""<(\w+)(?=[\s/>])(?:[^>"']|"[^"]{0,4000}"|'[^']{0,4000}'){0,4000}>""")
_IGNORED_REGIONS = ((b"<!--", b"-->"), (b"<script", b"</script"), (b"<svg", b"</svg"))
_TABLE = re.compile(rb"<table", re.IGNORECASE)
_QUICK_SEARCH_BYTES = 4096  # most pages that are laid out with tables have one this early
_MAX_META_BYTES = 500
_MAX_CANDIDATES = 100
_MAX_LINKS = 500
_MAX_LINK_BYTES = 4000
_END_OF_TITLE = re.compile(rb"</title\s*>", re.IGNORECASE)
_TO_LOWER_CASE = 0x20202020  # sets the bit for lower case in each of four ASCII letters


class PageFacts(NamedTuple):
    """What pages.csv reports of a page, apart from its tables."""

    title: str
    lang: str
    """The primary subtag of its language, in lower case."""
    generator: str
    """The platform that made it, without its version."""


def read_page_facts(document: Document) -> PageFacts:
    """Reads the facts from a parsed page. Each is empty if the page does not give it."""
    root = document.find("html")
    written = (root.attr("lang") or root.attr("xml:lang") or "") if root else ""
    lang = _PRIMARY_SUBTAG.match(written.lower())
    generators = [tag.attr("content") or "" for tag in document.select("meta[name=generator i]")]
    return PageFacts(
        printable(title_of(document))[:MAX_TITLE],
        lang[1] if lang else "",
        printable(platform_of(generators, lambda: _has_wordpress_link(document))),
    )


def _has_wordpress_link(document: Document) -> bool:
    return any(_WORDPRESS_URL.search(tag.attr("href") or "") for tag in document.select("link"))


def abridge_if_tableless(body: bytes, content_type: str) -> bytes:
    """Cuts a page that surely has no table down to the tags that `read_page_facts` reads.

    Any other page is returned whole, as is one whose encoding cannot be told from those tags.
    """
    # In UTF-16 and ISO-2022-JP, a search of the bytes could miss a tag.
    is_wide = body.startswith((BOM_UTF16_BE, BOM_UTF16_LE)) or b"\0" in body[:1024]
    if (
        is_wide
        or _TABLE.search(body, 0, _QUICK_SEARCH_BYTES)
        or "16" in content_type
        or b"\x1b" in body
    ):
        return body
    tags = _TagFinder(body)
    if any(_TABLE.match(body, offset) for offset in tags.offsets_of(b"tabl")):
        return body
    generators = b"".join(tags.metas_with(b"generator"))
    link = tags.link_with(_WORDPRESS_HREF) if generators else b""
    kept = b"".join([tags.first(b"html"), generators, link, tags.title()])
    if kept.isascii() or charset_of(content_type):
        return BOM_UTF8 + kept if body.startswith(BOM_UTF8) else kept
    # With no declaration where browsers look first, the encoding depends on the whole page.
    declaration = next(tags.metas_with(b"charset", before=1024), b"")
    is_declared = b"utf-8" in declaration.lower() and not body.startswith(BOM_UTF8)
    return declaration + kept if is_declared else body


class _TagFinder:
    """Finds tags in raw bytes by the first four letters of their names.

    NumPy compares all the tags at once, which is far faster than `bytes.find`.
    """

    def __init__(self, body: bytes) -> None:
        import numpy  # a live census has no use for it until its reports

        self._body = body
        last = max(0, len(body) - 4)
        self._starts = numpy.flatnonzero(numpy.frombuffer(body, numpy.uint8, last) == ord("<"))
        # A view in which item i is the four bytes that follow offset i, as one integer.
        words = numpy.ndarray(last, "<u4", body, min(1, last), (1,))
        self._names = words[self._starts] | _TO_LOWER_CASE

    def offsets_of(self, four_letters: bytes) -> list[int]:
        found = self._names == int.from_bytes(four_letters, "little")
        offsets: list[int] = self._starts[found].tolist()
        return offsets

    def first(self, name: bytes) -> bytes:
        """Returns the first start tag with this name, or nothing."""
        tag = self._first(name)
        return tag[0] if tag else b""

    def title(self) -> bytes:
        """Returns the first `<title>` with its text and end tag, or nothing."""
        tag = self._first(b"title")
        if tag is None:
            return b""
        end = _END_OF_TITLE.search(self._body, tag.end())
        return self._body[tag.start() : end.end() if end else None]

    def metas_with(self, word: bytes, before: int | None = None) -> Iterator[bytes]:
        """Yields the `<meta>` tags that contain `word` and start ahead of the offset `before`."""
        offsets = [
            offset for offset in self.offsets_of(b"meta") if before is None or offset < before
        ]
        likely = (
            offset
            for offset in offsets
            if word in self._body[offset : offset + _MAX_META_BYTES].lower()
        )
        for offset in islice(likely, _MAX_CANDIDATES):
            tag = _TAG.match(self._body, offset)
            if tag and word in tag[0].lower() and self._is_markup(offset):
                yield tag[0]

    def link_with(self, attribute: re.Pattern[bytes]) -> bytes:
        """Returns the first `<link>` tag in which the pattern is found, or nothing."""
        for offset in self.offsets_of(b"link")[:_MAX_LINKS]:
            end = self._body.find(b">", offset, offset + _MAX_LINK_BYTES)
            if end > 0 and attribute.search(self._body, offset, end):
                tag = _TAG.match(self._body, offset)
                if tag and tag[1].lower() == b"link" and self._is_markup(offset):
                    return tag[0]
        return b""

    def _first(self, name: bytes) -> re.Match[bytes] | None:
        for offset in self.offsets_of(name[:4])[:_MAX_CANDIDATES]:
            tag = _TAG.match(self._body, offset)
            if tag and tag[1].lower() == name and self._is_markup(offset):
                return tag
        return None

    def _is_markup(self, offset: int) -> bool:
        """True if a tag is the page's own, and not in a comment, a script or a drawing."""
        before = self._body[:offset].lower()
        for start, end in _IGNORED_REGIONS:
            opened = before.rfind(start)
            if opened >= 0 and before.find(end, opened) < 0:
                return False
        return True
