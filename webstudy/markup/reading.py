"""Reads what lies between two marks, at a cost that does not depend on the rest of the page."""

from collections.abc import Iterator
from enum import Enum, auto
from html import escape

from turbohtml import DocumentFragment, Element, Html, Namespace, Node

from webstudy.markup.marks import (
    AFTER,
    BEFORE,
    CLOSING,
    NOT_TEXT,
    OPENED,
    Characters,
    Mark,
    first_child,
    open_at,
)
from webstudy.markup.tree import Tree

VOID = frozenset(
    """
    area base basefont bgsound br col embed frame hr img input keygen link meta param source track
    wbr
    """.split()  # noqa: SIM905
)
UNESCAPED = frozenset({"script", "style", "xmp", "iframe", "noembed", "noframes", "plaintext"})

_DROP_LEADING_NEWLINE = ("pre", "textarea", "listing")
_AS_XML = Html(xml=True)


class Step(Enum):
    """What `walk` has passed: a whole node, some text, a start tag or an end tag."""

    WHOLE = auto()
    CHARACTERS = auto()
    OPEN = auto()
    CLOSE = auto()


def walk(tree: Tree, start: Mark, end: Mark) -> Iterator[tuple[Step, Node, str]]:
    """Yields what lies between two marks, each step with its node and any characters.

    An element that straddles a mark gives only its one tag, and is not yielded whole.
    """
    straddling = set(open_at(end))
    node, at = start
    while True:
        if isinstance(node, Characters):
            is_last = node == end.node
            yield Step.CHARACTERS, node, tree.data(node)[at : end.at if is_last else None]
            if is_last:
                return
        else:
            # A template's content has no tags of its own, and so is never a whole.
            if at == BEFORE and (node in straddling or isinstance(node, DocumentFragment)):
                yield Step.OPEN, node, ""
                at = OPENED
            if at == OPENED and (node, at) != end:
                child = first_child(node)
                if child is not None:
                    node = child
                    at = BEFORE
                    continue
                at = CLOSING
            if (node, at) == end:
                return
            yield Step.CLOSE if at == CLOSING else Step.WHOLE, node, ""
            if (node, AFTER) == end:
                return
        following = node.next_sibling
        if following is not None:
            node = following
            at = BEFORE
        else:
            assert node.parent is not None
            node = node.parent
            at = CLOSING


def text_between(tree: Tree, start: Mark, end: Mark) -> str:
    """Returns the text between two marks, without scripts and styles."""
    pieces = []
    for step, node, data in walk(tree, start, end):
        if step is Step.CHARACTERS and is_text(tree, node):
            pieces.append(data)
        elif step is Step.WHOLE and isinstance(node, Element):
            pieces.append(text_of(tree, node))
    return "".join(pieces)


def parts_between(tree: Tree, start: Mark, end: Mark) -> Iterator[tuple[Node, str]]:
    """Yields the outermost whole elements between two marks, and the characters outside those."""
    for step, node, data in walk(tree, start, end):
        if data or (step is Step.WHOLE and isinstance(node, Element)):
            yield node, data


def characters_between(tree: Tree, start: Mark, end: Mark) -> str:
    """Returns the text between two marks, or if they lie in one script or style, its code."""
    around = enclosing_element(start, end)
    if around is not None and around.tag in NOT_TEXT and not tree.is_xml:
        return "".join(data for _, _, data in walk(tree, start, end))
    return text_between(tree, start, end)


def text_of(tree: Tree, element: Element) -> str:
    """Returns an element's text, without scripts and styles."""
    if not tree.is_xml and next(element.iter_elements(NOT_TEXT, True), None) is None:
        return element.text
    nodes = element.descendants
    return "".join(x.data for x in nodes if isinstance(x, Characters) and is_text(tree, x))


def is_text(tree: Tree, node: Node) -> bool:
    """Says whether a node's characters count as text, which a script's or style's do not."""
    return tree.is_xml or getattr(node.parent, "tag", "") not in NOT_TEXT


def markup_between(tree: Tree, start: Mark, end: Mark) -> str:
    """Returns well-nested markup: an element that straddles a mark gets its missing tag."""
    missing: list[str] = []
    pieces: list[str] = []
    unclosed: list[Element] = []
    for step, node, data in walk(tree, start, end):
        if step is Step.CHARACTERS:
            is_raw = is_html(tree, node.parent, UNESCAPED)
            pieces.append(data if is_raw else escape(data, quote=False).replace("\r", "&#13;"))
        elif step is Step.WHOLE:
            pieces.append(markup_of(tree, node))
        elif isinstance(node, Element) and step is Step.OPEN:
            pieces.append(_start_tag(node))
            unclosed.append(node)
        elif isinstance(node, Element):
            missing.append(_start_tag(node))
            pieces.append(_end_tag(tree, node))
    closing = [_end_tag(tree, element) for element in reversed(unclosed)]
    return "".join([*reversed(missing), *pieces, *closing])


def markup_of(tree: Tree, node: Node) -> str:
    """Serialises a node such that parsing the result gives the same text."""
    if tree.is_xml:
        return node.serialize(_AS_XML)
    # A parser drops the first line break in <pre>, so the serialiser writes an extra one. An empty
    # text that an edit has left ahead of it would prevent that, so those are taken out meanwhile.
    empties = [
        (x, text)
        for x in node.iter_elements(_DROP_LEADING_NEWLINE, True)
        for text in _leading_empty_texts(x)
    ]
    for _, text in empties:
        text.extract()
    markup = node.html
    for element, text in reversed(empties):
        element.insert(0, text)
    # <plaintext> has no end: whatever follows it would be read as its text.
    is_endless = "</plaintext>" in markup and node.select_one("plaintext") is not None
    return markup.rpartition("</plaintext>")[0] if is_endless else markup


def _leading_empty_texts(element: Element) -> Iterator[Node]:
    node = first_child(element)
    while isinstance(node, Characters) and not node.data:
        yield node
        node = node.next_sibling


def is_html(tree: Tree, node: Node | None, names: frozenset[str]) -> bool:
    """Says whether a node is an HTML element, not SVG or XML, with one of these names."""
    return (
        not tree.is_xml
        and isinstance(node, Element)
        and node.tag in names
        and node.namespace is Namespace.HTML
    )


def enclosing_element(start: Mark, end: Mark) -> Element | None:
    """Returns the smallest element around both marks, if there is one."""
    around_end = set(open_at(end))
    return next((x for x in open_at(start) if x in around_end and isinstance(x, Element)), None)


def _start_tag(element: Element) -> str:
    attributes = (f' {name}="{escape(element.attr(name) or "")}"' for name in element.attrs)
    return f"<{element.tag}{''.join(attributes)}>"


def _end_tag(tree: Tree, element: Element) -> str:
    return "" if is_html(tree, element, VOID) else f"</{element.tag}>"
