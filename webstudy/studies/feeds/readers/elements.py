"""Parses XML without fetching anything, and looks into its elements."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TypeAlias

from lxml import etree

from webstudy.studies.feeds.cleanup import plain, with_entities_read
from webstudy.studies.feeds.story import Unreadable

Node: TypeAlias = etree._Element

_SAFE = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}
_STRICT = etree.XMLParser(remove_comments=True, remove_pis=True, **_SAFE)
_LENIENT = etree.XMLParser(remove_comments=True, remove_pis=True, recover=True, **_SAFE)
_PREFIX = re.compile(r"""\sxmlns:([A-Za-z_][\w.-]*)\s*=\s*("[^"<]*"|'[^'<]*')""")
_BLOCKS = ("p", "li", "div", "br", "h1", "h2", "h3", "h4")


def parsed(xml: str) -> Node:
    """Returns the root of a document, whose tags are in lower case and have no namespace."""
    try:
        root = etree.fromstring(xml, _STRICT)
    except etree.XMLSyntaxError as error:
        outside = " (outside entities are never read)" if "Entity" in error.msg else ""
        raise Unreadable(f"it is not well-formed XML: {error.msg}{outside}") from None
    for element in root.iter():
        element.tag = local_name(element)
    return root


def salvaged(xml: str) -> tuple[Node, bool]:
    """Returns as much of a document as can be parsed, and whether that is all of it."""
    root = etree.fromstring(xml, _LENIENT)
    return root, not _LENIENT.error_log.filter_from_fatals()


def local_name(element: Node) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def item_spans(xml: str, names: str) -> Iterator[tuple[int, int]]:
    """Finds where each outermost element with one of these names starts and ends in the text.

    This lets an item be parsed alone when another one is damaged. `names` is like `item|entry`.
    """
    pattern = rf"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<(/?)(?:[\w.-]+:)?(?:{names})"
    found = re.finditer(pattern + r"(?=[\s/>])[^<>]*>", xml, re.DOTALL | re.IGNORECASE)
    tags = [tag for tag in found if tag[1] is not None]
    steps = [-1 if tag[1] else int(not tag[0].endswith("/>")) for tag in tags]
    may_nest = sum(steps) == 0
    start = depth = 0
    for tag, step in zip(tags, steps, strict=True):
        if tag[1] and not depth:
            continue
        if depth and not tag[1] and not may_nest:  # the item before has no end tag
            yield start, tag.start()
            depth = 0
        if not depth:
            start = tag.start()
        depth += step
        if not depth:
            yield start, tag.end()
    if depth:
        yield start, len(xml)


def context_of(xml: str) -> str:
    """Returns the start tag `<context>`, which declares the namespace prefixes of a document."""
    prefixes = dict(reversed(_PREFIX.findall(xml)))
    return f"<context{''.join(f' xmlns:{name}={uri}' for name, uri in prefixes.items())}>"


def value(element: Node, *paths: str) -> str:
    """Returns the first text that one of the XPath expressions finds."""
    return next((text for path in paths for text in values(element, path)), "")


def values(element: Node, path: str) -> list[str]:
    """Returns the text of all that an XPath expression finds, leaving out what is empty."""
    texts = (plain(x) if isinstance(x, str) else text_of(x) for x in select(element, path))
    return list(filter(None, texts))


def select(element: Node, path: str) -> list[Node]:
    found: list[Node] = _compiled(path)(element)
    return found


@cache
def _compiled(path: str) -> etree.XPath:
    return etree.XPath(path, smart_strings=False)


def text_of(element: Node) -> str:
    """Returns an element's text as one line, with a space between its paragraphs."""
    return plain("".join(_pieces(element)))


def _pieces(element: Node) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        gap = " " if local_name(child) in _BLOCKS else ""
        yield from (gap, *_pieces(child), gap, child.tail or "")


def as_html(element: Node) -> str:
    """Writes an element as HTML. Entities that an agency has escaped twice are read."""
    for each in element.iter():
        each.text = each.text and with_entities_read(each.text)
        each.tail = each.tail and with_entities_read(each.tail)
    return str(etree.tostring(element, method="html", encoding="unicode", with_tail=False))


def as_xml(element: Node) -> str:
    return str(etree.tostring(element, encoding="unicode", with_tail=False))


def remove(element: Node) -> None:
    """Takes an element out of its tree, and leaves the text that follows it."""
    parent = element.getparent()
    before = element.getprevious()
    if before is None:
        parent.text = (parent.text or "") + (element.tail or "")
    else:
        before.tail = (before.tail or "") + (element.tail or "")
    parent.remove(element)


def width_of(element: Node) -> int:
    width = element.get("width", "")
    return int(width) if re.fullmatch("[0-9]{1,9}", width) else 0
