"""Parses XML without fetching anything, and reads its elements by XPath."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TypeAlias

from lxml import etree

from webstudy.studies.feeds.cleanup import clean_line, decode_entities
from webstudy.studies.feeds.story import Unreadable

Node: TypeAlias = etree._Element

_SAFE = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}
_STRICT = etree.XMLParser(remove_comments=True, remove_pis=True, **_SAFE)
_LENIENT = etree.XMLParser(remove_comments=True, remove_pis=True, recover=True, **_SAFE)
_PREFIX = re.compile(r"""\sxmlns:([A-Za-z_][\w.-]*)\s*=\s*("[^"<]*"|'[^'<]*')""")
_BLOCKS = ("p", "li", "div", "br", "h1", "h2", "h3", "h4")


def parse_xml(xml: str) -> Node:
    """Returns the root of a document, with all tags in lower case and without namespaces."""
    try:
        root = etree.fromstring(xml, _STRICT)
    except etree.XMLSyntaxError as error:
        outside = " (outside entities are never read)" if "Entity" in error.msg else ""
        raise Unreadable(f"it is not well-formed XML: {error.msg}{outside}") from None
    for element in root.iter():
        element.tag = local_name(element)
    return root


def parse_leniently(xml: str) -> tuple[Node, bool]:
    """Returns as much of a document as can be parsed, and whether that is all of it."""
    root = etree.fromstring(xml, _LENIENT)
    return root, not _LENIENT.error_log.filter_from_fatals()


def local_name(element: Node) -> str:
    """Returns an element's tag in lower case, without its namespace."""
    return str(element.tag).rpartition("}")[2].lower()


def item_spans(xml: str, names: str) -> Iterator[tuple[int, int]]:
    """Finds where each outermost element with one of these names starts and ends in the text.

    This lets an item be parsed alone when another one is damaged. `names` is like `item|entry`.
    """
    pattern = rf"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<(/?)(?:[\w.-]+:)?(?:{names})"
    matches = re.finditer(pattern + r"(?=[\s/>])[^<>]*>", xml, re.DOTALL | re.IGNORECASE)
    tags = [tag for tag in matches if tag[1] is not None]
    # How each tag changes the depth: -1 for an end tag, 0 for an empty one, 1 for a start tag.
    steps = [-1 if tag[1] else int(not tag[0].endswith("/>")) for tag in tags]
    may_nest = sum(steps) == 0
    start = 0
    depth = 0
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


def namespace_wrapper(xml: str) -> str:
    """Returns a start tag `<context>` that declares a document's namespace prefixes.

    An item that was cut out of the document can be parsed inside it.
    """
    prefixes = dict(reversed(_PREFIX.findall(xml)))
    return f"<context{''.join(f' xmlns:{name}={uri}' for name, uri in prefixes.items())}>"


def first_text(element: Node, *paths: str) -> str:
    """Returns the first text that one of the XPath expressions finds."""
    return next((text for path in paths for text in all_texts(element, path)), "")


def all_texts(element: Node, path: str) -> list[str]:
    """Returns the text of all that an XPath expression finds, leaving out what is empty."""
    texts = (clean_line(x) if isinstance(x, str) else text_of(x) for x in select(element, path))
    return list(filter(None, texts))


def select(element: Node, path: str) -> list[Node]:
    """Returns what an XPath expression finds. Each expression is compiled once."""
    result: list[Node] = _compiled(path)(element)
    return result


@cache
def _compiled(path: str) -> etree.XPath:
    return etree.XPath(path, smart_strings=False)


def text_of(element: Node) -> str:
    """Returns an element's text as one line, with a space between its paragraphs."""
    return clean_line("".join(_pieces(element)))


def _pieces(element: Node) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        gap = " " if local_name(child) in _BLOCKS else ""
        yield from (gap, *_pieces(child), gap, child.tail or "")


def as_html(element: Node) -> str:
    """Writes an element as HTML. Entities that an agency has escaped twice are read."""
    for each in element.iter():
        each.text = each.text and decode_entities(each.text)
        each.tail = each.tail and decode_entities(each.tail)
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
    """Returns an element's `width` in pixels, or 0 if it has none."""
    width = element.get("width", "")
    return int(width) if re.fullmatch("[0-9]{1,9}", width) else 0
