"""The one way in which every study parses a page."""

import re
from collections.abc import Container, Iterator
from functools import partial
from typing import TYPE_CHECKING, AnyStr

import stringzilla
import turbohtml
from turbohtml import Document, Element, Node, Text

from webstudy.pages.headers import XHTML, charset_of, content_type_of, media_type

if TYPE_CHECKING:
    from scrapy.http import Response

SHORT_TEXT = 1500
"""A page with more characters of text than this has content of its own."""

_HIGH_BYTES = bytes(range(0x80, 0x100))
_SIGNS = bytes([0x80, 0x85, *range(0x91, 0x98), 0x99, *range(0xA0, 0xC0), 0xD7])
"""The bytes that are signs in windows-1252, such as £ and ©. Any other high byte is a letter."""
_BYTE_CLASSES = b"." * 0x80 + bytes(ord("s" if x in _SIGNS else "L") for x in _HIGH_BYTES)
_ENOUGH_LETTERS = 10
_CODE = ("script", "style")
# The group is atomic, as early releases of Python 3.11 get a possessive one wrong.
_SELF_CLOSED = (
    r"<(?!(?:area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)[\s/])"
    r"""([\w:-]++)((?>(?:[^<>"'/]|/(?!>)|"[^<"]*"|'[^<']*')*))/>"""
)


def parse_response(response: "Response") -> Document:
    """Parses a response's body by what its Content-Type header says."""
    return parse_html(response.body, content_type_of(response))


def parse_html(html: str | bytes, content_type: str = "", *, keep_source: bool = False) -> Document:
    """Builds the tree that a browser would, without running scripts.

    `content_type` gives the encoding of bytes, and says whether the page is XHTML. An
    encoding that neither it nor the page declares is detected. With
    `keep_source`, the document can be written back as it was spelt.
    """
    if media_type(content_type) == XHTML:
        html = with_end_tags(html)  # type: ignore[type-var]
    parse = partial(
        turbohtml.parse,
        html,
        allow_declarative_shadow_roots=False,
        source_locations=keep_source,
    )
    if isinstance(html, str):
        return parse()
    try:
        document = parse(encoding=charset_of(content_type))
    except LookupError:  # browsers ignore a label that they do not know
        document = parse()
    is_a_guess = document.encoding_confidence != "certain" and document.encoding != "UTF-8"
    return parse(detect_encoding=True) if is_a_guess and _shows_an_encoding(html) else document


def as_text(body: bytes, content_type: str) -> str:
    """Gives a page as HTML text, which parses to the same tree without its content type."""
    from w3lib.encoding import html_to_unicode  # the linter starts sooner without it

    encoding = parse_html(body, content_type).encoding
    _, text = html_to_unicode(f"charset={encoding}", body)
    return with_end_tags(text) if media_type(content_type) == XHTML else text


def title_of(document: Document) -> str:
    """Gives the page's title on one line. The title of a drawing in it does not count."""
    title = document.select_one("title:not(svg title)")
    return " ".join(title.text.split()) if title else ""


def texts_within(document: Document, limit: float) -> list[str] | None:
    """Gives a page's texts, or None if they have over `limit` characters."""
    body = document.find("body")
    if body is None:
        return []
    # Most pages are long, and the parser's own walk shows that many times faster than ours.
    code = sum(len(each.text) for each in body.select("script, style, template"))
    texts = []
    room = limit + code
    for text in body.stripped_strings:
        words = " ".join(text.split())
        texts += [words] if words else []
        room -= len(words)
        if room < 0:
            return None
    if code:
        texts = list(texts_in(body, without=_CODE))
    return texts if sum(map(len, texts)) <= limit else None


def texts_in(element: Element, without: Container[str]) -> Iterator[str]:
    """Yields each text in an element, except those in the elements named in `without`."""
    waiting: list[Node] = [element]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Text):
            text = " ".join(node.data.split())
            if text:
                yield text
        elif isinstance(node, Element) and node.tag not in without:
            waiting += reversed(node.children)


def _shows_an_encoding(html: bytes) -> bool:
    """From a few signs and accents the parser would guess wrong, and turn £5 into Ł5."""
    if html.isascii():
        return b"\x1b" in html  # as in ISO-2022-JP
    classes = stringzilla.Str(stringzilla.translate(html, _BYTE_CLASSES))
    return b"LL" in classes or b"Ls" in classes or classes.count(b"L") >= _ENOUGH_LETTERS


def with_end_tags(xhtml: AnyStr) -> AnyStr:
    """Spells out tags such as `<script/>`, for whose end tag an HTML parser would wait."""
    if isinstance(xhtml, str):
        return re.sub(_SELF_CLOSED, r"<\1\2></\1>", xhtml)
    return re.sub(_SELF_CLOSED.encode(), rb"<\1\2></\1>", xhtml)
