"""The attributes of an HTML page that can hold a URL, and how it is written in each."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from turbohtml import Document, Element

from webstudy.studies.links.checking import css


class UrlSyntax(NamedTuple):
    """How URLs are written in one kind of value, such as a `srcset`."""

    spans: Callable[[str], list[css.UrlSpan]]
    """Lists the URLs in a value, with their positions."""
    escape: Callable[[str], str] = str
    """Escapes a URL so that it can replace one of those."""

    def urls(self, value: str) -> list[tuple[str, int]]:
        """Lists the URLs in a value, each with its line within the value, counted from 1."""
        return [(each.url, each.line) for each in self.spans(value)]


def _by_pattern(pattern: str, delimiters: str) -> UrlSyntax:
    """Makes a syntax from a regular expression whose group `url` matches each URL.

    `delimiters` matches the characters that would end a URL too early.
    """
    compiled = re.compile(pattern, re.IGNORECASE | re.ASCII)

    def spans(value: str) -> list[css.UrlSpan]:
        return [css.UrlSpan(match["url"], *match.span("url")) for match in compiled.finditer(value)]

    def escape(url: str) -> str:
        return re.sub(delimiters, lambda match: quote(match[0]), url)

    return UrlSyntax(spans, escape)


def _lazy(syntax: UrlSyntax, url_pattern: re.Pattern[str]) -> UrlSyntax:
    """Narrows a syntax to what looks like a URL, as scripts keep other data in such attributes."""

    def is_url(text: str) -> bool:
        return bool(url_pattern.match(text)) and not _PLACEHOLDER_OR_DATA.search(text)

    def spans(value: str) -> list[css.UrlSpan]:
        return [span for span in syntax.spans(value) if is_url(span.url.strip())]

    return syntax._replace(spans=spans)


URL = UrlSyntax(lambda value: [css.UrlSpan(value, 0, len(value))])
CSS = UrlSyntax(css.url_spans, css.escape_url)
# A candidate's URL may hold commas; only white space, or a comma at its very end, ends it.
SRCSET = _by_pattern(r"(?P<url>[^\s,](?:\S*[^\s,])?)(?:,+|(?:[^,(]|\([^)]*\)?)*)", ",$")
REFRESH = _by_pattern(
    r"""^\s*[\d.]+(?:\s*[;,]|\s)\s*+(?>(?:url\s*=\s*)?)(?>(?P<quote>['"])?)"""
    r"""(?P<url>(?(quote)(?:(?!(?P=quote)).)+|.+))""",
    "'",
)

# In SVG, these attributes are short for the CSS properties of the same names.
_PAINTS = ("fill", "stroke", "mask", "clip-path", "filter")
_PAINT = CSS._replace(
    spans=lambda value: [each._replace(property="fill") for each in css.url_spans(value)]
)

_PICTURE_NAME = r"[^?#]*\.(?:a?png|avif|bmp|gif|ico|jpe?g|jxl|svg|webp)(?:[?#]|$)"
_PICTURE = re.compile(_PICTURE_NAME, re.IGNORECASE)
_PICTURE_OR_ADDRESS = re.compile(
    rf"{_PICTURE_NAME}|(?:https?://|\.{{0,2}}/)\S+$|[\w./-]+\?\w+=\S*$"
    r"|[\w./-]+\.(?:html?|php|mp[34]|ogg|webm)$",
    re.IGNORECASE,
)
_PLACEHOLDER_OR_DATA = re.compile(r"""[{}<>"]|%7B|%s|^\[|url\(|^/9j/|\.\w+[,|;]\S*\.\w+$""")
_LAZY_URL = _lazy(URL, _PICTURE_OR_ADDRESS)
_LAZY_PICTURE = _lazy(URL, _PICTURE)
_LAZY_SRCSET = _lazy(SRCSET, _PICTURE_OR_ADDRESS)
_LAZY_CSS = _lazy(CSS, _PICTURE_OR_ADDRESS)
_LAZY_ATTRIBUTES = (
    *("data-src", "data-lazy-src", "data-original", "data-poster"),
    *("data-bg", "data-background-image", "data-srcset", "data-lazy-srcset"),
)
_LAZY_TAGS = ("img", "source", "iframe", "video", "audio")


class UrlAttribute(NamedTuple):
    """An attribute that holds URLs, or the text of a `<style>` element."""

    element: Element
    attribute: str
    """The attribute's name, which is empty for the element's own text."""
    value: str
    syntax: UrlSyntax
    is_needed: bool
    """Whether it names an asset: something that the page needs in order to display."""


_LINKS = {"a": ("href", "xlink:href"), "area": ("href",), "form": ("action",), "img": ("longdesc",)}
_LINKS |= dict.fromkeys(("blockquote", "q", "del", "ins"), ("cite",))
_ASSETS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("audio", "embed", "frame", "iframe", "input", "track"), ("src",)),
    **dict.fromkeys(("img", "source"), ("src", "srcset")),
    **dict.fromkeys(("image", "use", "feImage"), ("href", "xlink:href")),
    "script": ("src", "href", "xlink:href"),
    "video": ("src", "poster"),
    "object": ("data",),
    "link": ("href", "imagesrcset"),
}
# For each tag, its attributes that hold URLs, and whether each names an asset.
_ATTRIBUTES = {
    tag: [(name, False) for name in _LINKS.get(tag, ())] + [(x, True) for x in _ASSETS.get(tag, ())]
    for tag in _LINKS | _ASSETS
}
_TAGS = (*_ATTRIBUTES, "meta", "style")
_NOT_FETCHED = frozenset({"preconnect", "dns-prefetch", "pingback", "profile"})
_DISPLAYED = frozenset({"stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload"})
_META_URLS = frozenset({"og:url", "og:image", "og:audio", "og:video", "twitter:image"})
_WITH_STYLE_URLS = f"{css.may_have_urls('style')}, [background]"
_WITH_LAZY_URLS = ", ".join(f"[{name}]" for name in _LAZY_ATTRIBUTES)
_WITH_PAINT_URLS = ", ".join(f"svg {css.may_have_urls(name)}" for name in _PAINTS)


def url_attributes(document: Document) -> Iterator[UrlAttribute]:
    """Yields the attributes and `<style>` texts that name something to follow or to fetch."""
    for element in document.iter_elements(_TAGS):
        tag = element.tag
        href = element.attr("href") if tag == "a" else None
        if href is not None:
            yield UrlAttribute(element, "href", href, URL, False)
        elif tag == "style":
            yield UrlAttribute(element, "", element.text, CSS, True)
        elif tag == "meta":
            yield from _meta(element)
        else:
            yield from _attributes(element, tag)
    for element in document.select(_WITH_STYLE_URLS):
        for attribute, syntax in (("style", CSS), ("background", URL)):
            if value := element.attr(attribute):
                yield UrlAttribute(element, attribute, value, syntax, True)
    for element in document.select(_WITH_LAZY_URLS):
        yield from _lazy_attributes(element)
    if document.find("svg"):
        for element in document.select(_WITH_PAINT_URLS):
            for attribute in _PAINTS:
                if value := element.attr(attribute):
                    yield UrlAttribute(element, attribute, value, _PAINT, True)


def _lazy_attributes(element: Element) -> Iterator[UrlAttribute]:
    """Yields the attributes from which a script takes a picture when it scrolls into view."""
    single = _LAZY_URL if element.tag in _LAZY_TAGS else _LAZY_PICTURE
    for attribute in _LAZY_ATTRIBUTES:
        value = element.attr(attribute)
        if not value:
            continue
        if "url(" in value:
            syntax = _LAZY_CSS
        elif attribute.endswith("srcset"):
            syntax = _LAZY_SRCSET
        else:
            syntax = single
        yield UrlAttribute(element, attribute, value, syntax, True)


def _attributes(element: Element, tag: str) -> Iterator[UrlAttribute]:
    relations = set((element.attr("rel") or "").lower().split()) if tag == "link" else set()
    is_posted = tag == "form" and (element.attr("method") or "").lower() in ("post", "dialog")
    if is_posted or (relations and relations <= _NOT_FETCHED):
        return
    for attribute, is_needed in _ATTRIBUTES[tag]:
        value = element.attr(attribute)
        # <use href="#icon"> means this page whatever its base is, and a script may add the icon.
        if value and not (is_needed and value.startswith("#")):
            syntax = SRCSET if attribute.endswith("srcset") else URL
            if tag == "link" and not relations & _DISPLAYED:
                is_needed = False
            yield UrlAttribute(element, attribute, value, syntax, is_needed)


def _meta(element: Element) -> Iterator[UrlAttribute]:
    content = element.attr("content") or ""
    if (element.attr("http-equiv") or "").lower() == "refresh":
        yield UrlAttribute(element, "content", content, REFRESH, False)
    elif content and (element.attr("property") or element.attr("name")) in _META_URLS:
        yield UrlAttribute(element, "content", content, URL, False)
