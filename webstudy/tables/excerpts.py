"""The visible text of a part of a page: a range of it, or the text around a table."""

import re
from collections.abc import Iterable
from copy import deepcopy
from typing import NamedTuple

from turbohtml import Document, Element, Node, Text

from webstudy.tables.text import TextWalker, selected_options, visible_text

CONTEXT_LENGTH = 1000

# The attributes by which an element decides whether and how its content is drawn.
_INHERITED = ("style", "hidden", "popover", "open", "data", "aria-hidden")
# These draw something of their own, such as quotes, which belongs to no part of their content.
_WITH_OWN_SIGNS = ("q", "select", "msqrt", "mfenced")
_PLAIN_NAME = re.compile(r"[a-z0-9-]+")
_BOUNDARY = "\ud800"  # no decoded page has a lone surrogate
_NUMBERED_BOUNDARY = re.compile(f"{_BOUNDARY}([0-9]+){_BOUNDARY}")


def visible_text_of_parts(parts: Iterable[tuple[Node, str]]) -> str:
    """Reads whole elements and stretches of text, given in document order, where they stand.

    A stretch comes with its characters. The parts are copied into empty copies of their ancestors,
    so that a hidden or struck ancestor has its usual effect, and nothing else is read.
    """
    root = Element("div")
    copies: dict[Node | None, Element] = {None: root}
    for node, characters in parts:
        _copy_part(node, characters, copies)
    return visible_text(root)


def _copy_part(node: Node, characters: str, copies: dict[Node | None, Element]) -> None:
    if isinstance(node, Element) and node.tag in ("option", "optgroup"):
        # Only a shell knows whether its option is the chosen one.
        for text in node.descendants:
            if isinstance(text, Text):
                _copy_part(text, text.data, copies)
        return
    missing = []
    parent = node.parent
    while parent is not None and parent not in copies:
        missing.append(parent)
        parent = parent.parent
    for ancestor in reversed(missing):
        copies[ancestor] = _empty_copy(ancestor)
        copies[ancestor.parent].append(copies[ancestor])
    copies[node.parent].append(deepcopy(node) if isinstance(node, Element) else Text(characters))


def _empty_copy(node: Node) -> Element:
    """Makes an element that treats its content as `node` does, and adds no text to it."""
    if not isinstance(node, Element):
        return Element("span")
    select = node.closest("select") if node.tag == "option" else None
    if select and node not in selected_options(select):
        return Element("span", {"hidden": ""})
    is_kept = _PLAIN_NAME.fullmatch(node.tag) and node.tag not in _WITH_OWN_SIGNS
    attributes = {name: node.attr(name) for name in _INHERITED if name in node.attrs}
    return Element(node.tag if is_kept else "span", attributes)


class _LocatedText(NamedTuple):
    """The visible text within an element, and where some of its descendants lie in that text."""

    text: str
    places: dict[Node, list[int]]


class TableContext:
    """Finds the visible text before and after the tables of one page, which it reads once."""

    def __init__(self, document: Document) -> None:
        self._holders: set[Node] = set()
        for table in document.select("table"):
            self._holders.update((table, *table.ancestors))
        self._texts: dict[Node, _LocatedText] = {}

    def around(self, table: Element) -> tuple[str, str]:
        """Returns up to `CONTEXT_LENGTH` characters on each side of a table, in whole words.

        If a hidden element holds the table, as a closed tab does, its text counts too.
        """
        reach = 2 * CONTEXT_LENGTH  # more than is kept, to see where a word is cut
        before: list[str] = []
        after: list[str] = []
        path = [table, *table.ancestors]
        scope = path.pop()
        while path:
            text, places = self._text_within(scope)
            depth = next((n for n, node in enumerate(path) if node in places), None)
            if depth is None:
                break
            scope = path[depth]
            del path[depth:]
            start, end = places[scope]
            before = before + text[max(0, start - reach) : start].split()
            after = text[end : end + reach].split() + after
        return _first_words(" ".join(before)[::-1])[::-1], _first_words(" ".join(after))

    def _text_within(self, scope: Node) -> _LocatedText:
        if scope not in self._texts:
            self._texts[scope] = _LocatingWalker(self._holders).read(scope)
        return self._texts[scope]


class _LocatingWalker(TextWalker):
    """Notes where tables, and the elements that may hide them, begin and end in the text."""

    def __init__(self, wanted: set[Node]) -> None:
        super().__init__(nested_tables=True)
        self._wanted = wanted
        self._met: list[Element] = []

    def read(self, scope: Node) -> _LocatedText:
        """Reads the children of `scope`, whether or not it is drawn itself."""
        self._stack += reversed(scope.children)
        self._run()
        parts = _NUMBERED_BOUNDARY.split(self.content().text)
        places: dict[Node, list[int]] = {element: [] for element in self._met}
        offset = 0
        for text, number in zip(parts[::2], parts[1::2], strict=False):
            offset += len(text)
            places[self._met[int(number)]].append(offset)
        return _LocatedText("".join(parts[::2]), places)

    def _enter(self, element: Element) -> None:
        if element in self._wanted:
            # A mark in the text keeps its place while white space is collapsed.
            boundary = f"{_BOUNDARY}{len(self._met)}{_BOUNDARY}"
            self._met.append(element)
            self._pieces.append(boundary)
            self._stack.append(boundary)
        super()._enter(element)


def _first_words(text: str) -> str:
    """Shortens a text, at a space if one is near: Chinese and Japanese have none."""
    if len(text) <= CONTEXT_LENGTH:
        return text
    space = text.rfind(" ", CONTEXT_LENGTH - 50, CONTEXT_LENGTH + 1)
    return text[: CONTEXT_LENGTH if space < 0 else space]
