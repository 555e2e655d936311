"""What a page says of itself: its title, its language and what made it.

Most of today's pages have no table. For those, only the few tags that say these things are parsed.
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

MAX_TITLE = 300
MAX_GENERATOR = 100

_PRIMARY_SUBTAG = re.compile(r"\s*([a-z]{2,8})(?:[-_,;\s]|$)")
_AFTER_THE_PRODUCT = re.compile(
    r"[\s/:_-]+(?:v|ver|version)?[.:]?\s*\d|\s[-–—|]\s|\s*[(\[;,]", re.IGNORECASE
)
_TAG = re.compile(rb"""<(\w+)(?=[\s/>])(?:[^>"']|"[^"]{0,4000}"|'[^']{0,4000}'){0,4000}>""")
_NOT_MARKUP = ((b"<!--", b"-->"), (b"<script", b"</script"), (b"<svg", b"</svg"))
_TABLE = re.compile(rb"<table", re.IGNORECASE)
_TOP = 4096  # where most pages that are laid out with tables have their first
_LONGEST_META = 500
_MOST_LOOKS = 100
_END_OF_TITLE = re.compile(rb"</title\s*>", re.IGNORECASE)
_TO_LOWER_CASE = 0x20202020


class PageFacts(NamedTuple):
    title: str
    lang: str
    """The primary subtag of its language, in lower case."""
    generator: str
    """The product that made it, without its version."""


def facts_of(document: Document) -> PageFacts:
    """Reads the facts. Each is empty if the page does not give it."""
    root = document.find("html")
    made_by = document.select_one("meta[name=generator i]")
    written = (root.attr("lang") or root.attr("xml:lang") or "") if root else ""
    lang = _PRIMARY_SUBTAG.match(written.lower())
    generator = " ".join((made_by.attr("content") or "").split()) if made_by else ""
    return PageFacts(
        printable(title_of(document))[:MAX_TITLE],
        lang[1] if lang else "",
        printable(_AFTER_THE_PRODUCT.split(generator[:MAX_GENERATOR])[0]),
    )


def abridged(body: bytes, content_type: str) -> bytes:
    """Gives only the tags that `facts_of` reads, if the page surely has no table, or else all."""
    # In UTF-16 and ISO-2022-JP, a search of the bytes could miss a tag.
    is_wide = body.startswith((BOM_UTF16_BE, BOM_UTF16_LE)) or b"\0" in body[:1024]
    if is_wide or _TABLE.search(body, 0, _TOP) or "16" in content_type or b"\x1b" in body:
        return body
    tags = _Tags(body)
    if any(_TABLE.match(body, at) for at in tags.places_of(b"tabl")):
        return body
    kept = b"".join([tags.first(b"html"), *tags.metas_with(b"generator"), tags.title()])
    if kept.isascii() or charset_of(content_type):
        return BOM_UTF8 + kept if body.startswith(BOM_UTF8) else kept
    # With no declaration where browsers look first, the encoding depends on the whole page.
    declaration = next(tags.metas_with(b"charset", before=1024), b"")
    is_declared = b"utf-8" in declaration.lower() and not body.startswith(BOM_UTF8)
    return declaration + kept if is_declared else body


class _Tags:
    """Finds tags by the first four letters of their names, far faster than `bytes.find`."""

    def __init__(self, body: bytes) -> None:
        import numpy  # a live census has no use for it until its reports

        self._body = body
        last = max(0, len(body) - 4)
        self._starts = numpy.flatnonzero(numpy.frombuffer(body, numpy.uint8, last) == ord("<"))
        words = numpy.ndarray(last, "<u4", body, min(1, last), (1,))
        self._names = words[self._starts] | _TO_LOWER_CASE

    def places_of(self, four_letters: bytes) -> list[int]:
        found = self._names == int.from_bytes(four_letters, "little")
        places: list[int] = self._starts[found].tolist()
        return places

    def first(self, name: bytes) -> bytes:
        tag = self._first(name)
        return tag[0] if tag else b""

    def title(self) -> bytes:
        tag = self._first(b"title")
        if tag is None:
            return b""
        end = _END_OF_TITLE.search(self._body, tag.end())
        return self._body[tag.start() : end.end() if end else None]

    def metas_with(self, word: bytes, before: int | None = None) -> Iterator[bytes]:
        places = [at for at in self.places_of(b"meta") if before is None or at < before]
        likely = (at for at in places if word in self._body[at : at + _LONGEST_META].lower())
        for at in islice(likely, _MOST_LOOKS):
            tag = _TAG.match(self._body, at)
            if tag and word in tag[0].lower() and self._is_markup(at):
                yield tag[0]

    def _first(self, name: bytes) -> re.Match[bytes] | None:
        for at in self.places_of(name[:4])[:_MOST_LOOKS]:
            tag = _TAG.match(self._body, at)
            if tag and tag[1].lower() == name and self._is_markup(at):
                return tag
        return None

    def _is_markup(self, at: int) -> bool:
        """Says whether a tag is the page's own, and not in a comment, a script or a drawing."""
        before = self._body[:at].lower()
        for start, end in _NOT_MARKUP:
            opened = before.rfind(start)
            if opened >= 0 and before.find(end, opened) < 0:
                return False
        return True
