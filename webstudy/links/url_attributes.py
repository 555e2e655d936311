"""The attributes of an HTML page that can hold a URL, and how it is written in each."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from turbohtml import Document, Element

from webstudy.links import css


class Syntax(NamedTuple):
    """How to find and to rewrite the URLs in one kind of value, such as a `srcset`."""

    urls: Callable[[str], list[tuple[str, int]]]
    """Lists the URLs in a value, each with its line within the value, counted from 1."""
    rewritten: Callable[[str, Callable[[str], str]], str]


def _by_pattern(pattern: str) -> Syntax:
    """Makes a syntax from a regular expression whose group `url` matches each URL."""
    compiled = re.compile(pattern, re.IGNORECASE)

    def rewritten(value: str, change: Callable[[str], str]) -> str:
        for match in reversed(list(compiled.finditer(value))):
            value = value[: match.start("url")] + change(match["url"]) + value[match.end("url") :]
        return value

    return Syntax(
        lambda value: [(match["url"], 1) for match in compiled.finditer(value)], rewritten
    )


URL = Syntax(lambda value: [(value, 1)], lambda value, change: change(value))
CSS = Syntax(css.urls_in, css.rewritten)
# A candidate's URL may hold commas; only white space, or a comma at its very end, ends it.
SRCSET = _by_pattern(r"(?P<url>[^\s,](?:\S*[^\s,])?)(?:,+|(?:[^,(]|\([^)]*\)?)*)")
REFRESH = _by_pattern(
    r"""^\s*[\d.]+(?:\s*[;,]|\s)\s*+(?>(?:url\s*=\s*)?)(?>(?P<quote>['"])?)"""
    r"""(?P<url>(?(quote)(?:(?!(?P=quote)).)+|.+))"""
)


class UrlAttribute(NamedTuple):
    """An attribute that holds URLs, or the text of a `<style>` element."""

    element: Element
    attribute: str
    """The attribute's name, which is empty for the element's own text."""
    value: str
    syntax: Syntax
    is_needed: bool
    """Whether the page needs what it names in order to display."""


_LINKS = {"a": ("href", "xlink:href"), "area": ("href",), "form": ("action",), "img": ("longdesc",)}
_LINKS |= dict.fromkeys(("blockquote", "q", "del", "ins"), ("cite",))
_NEEDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("audio", "embed", "frame", "iframe", "input", "track"), ("src",)),
    **dict.fromkeys(("img", "source"), ("src", "srcset")),
    **dict.fromkeys(("image", "use", "feImage"), ("href", "xlink:href")),
    "script": ("src", "href", "xlink:href"),
    "video": ("src", "poster"),
    "object": ("data",),
    "link": ("href", "imagesrcset"),
}
_ATTRIBUTES = {
    tag: [(name, False) for name in _LINKS.get(tag, ())] + [(x, True) for x in _NEEDS.get(tag, ())]
    for tag in _LINKS | _NEEDS
}
_TAGS = (*_ATTRIBUTES, "meta", "style")
_NOT_FETCHED = frozenset({"preconnect", "dns-prefetch", "pingback", "profile"})
_DISPLAYED = frozenset({"stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload"})
_META_URLS = frozenset({"og:url", "og:image", "og:audio", "og:video", "twitter:image"})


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
    for element in document.select("[style*='(' i], [background]"):
        for attribute, syntax in (("style", CSS), ("background", URL)):
            if value := element.attr(attribute):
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
