"""The searches, which a page and a piece have alike."""

import re
from collections.abc import Mapping
from typing import Generic

from turbohtml import Element, Node

from webstudy.markup import searches
from webstudy.markup.index import Index
from webstudy.markup.ranges import Range, Ranges
from webstudy.markup.spans import Detail, SetMaker, SetType, Spans

_NAME = re.compile(r"[^\s<>/,.#\[\]*=]+(?:\.[^\s<>/,.#\[\]*=]+)*")
_PSEUDO_ELEMENT = re.compile(r"::(?:text\b|attr\()")


class Scope(Generic[SetType]):
    """Something that can be searched. Each search gives a `SetType`, which its page makes."""

    __slots__ = ()
    page: SetMaker[SetType]

    def elem(self, name: str | None = None) -> SetType:
        """Finds all elements, or those of one name. In HTML its letter case does not matter.

        A search within an element never gives that element itself.
        """
        if name is not None and not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ValueError(f"elem() takes one element name; for {name!r} try css(), or |")
        index, scope = self._scope()
        found = searches.elements(index, scope, name, self.page.is_xml)
        return self.page._set(Spans(index, index.ranges_of(found)))

    def pat(self, regex: str | re.Pattern[str]) -> SetType:
        """Finds the matches of a regular expression in the text, with the tags left out.

        So `Web` finds `W<b>e</b>b`. Empty matches are dropped. Each piece has its match's `groups`.
        """
        index, scope = self._scope()
        found = searches.matches(index, scope or (0, index.length), re.compile(regex))
        return self.page._set(Spans(index, *found))

    def pcdata(self) -> SetType:
        """Finds each longest stretch of text between tags. A comment does not end one."""
        index, scope = self._scope()
        found = searches.text_stretches(index, scope or (0, index.length))
        return self.page._set(Spans(index, Ranges.of(list(found))))

    def seq(self, pattern: str, *, strict: bool = False) -> SetType:
        """Finds runs of siblings, as in `"b # i"`: a name takes an element, and `#` text.

        Runs are found at any depth, and may overlap. Each piece's `parts` are what the items took.
        Comments, and blank text that no `#` asks for, are skipped unless `strict` is true.
        """
        names = _words("seq", pattern, "#", example="b # i")
        index, scope = self._scope()
        runs = searches.sequences(
            index, scope or (0, index.length), names, strict, self.page.is_xml
        )
        found: dict[Range, Detail] = {(parts[0][0], parts[-1][1]): parts for parts in runs}
        if scope and len(names) == 1 and names != ["#"]:
            found.pop(scope, None)
        return self.page._set(Spans.of_mapping(index, found))

    def para(self, names: str) -> SetType:
        """Finds the stretches between the start or end tags of some names, as in `"br p"`.

        If the first word is `-`, all tags but the named ones cut. Blank stretches are dropped.
        """
        words = _words("para", names, "-", example="br p")
        index, scope = self._scope()
        start, end = scope or (0, index.length)
        if scope and start < end and index.element_at(start, end):
            start, end = start + 1, end - 1
        found = searches.paragraphs(index, (start, end), words, self.page.is_xml)
        return self.page._set(Spans(index, Ranges.of(list(found))))

    def css(self, query: str) -> SetType:
        """Finds the elements that a CSS selector selects, within this page or piece.

        `::text` and `::attr()` raise `ValueError`: read `text` or `attrib` of the pieces instead.
        """
        if _PSEUDO_ELEMENT.search(query):
            raise ValueError(
                f"css() selects elements: for {query!r}, read .text or .attrib of them"
            )
        return self._selected(self._context().select(query))

    def xpath(self, query: str, namespaces: Mapping[str, str] | None = None) -> SetType:
        """Finds the elements that an XPath expression selects, within this page or piece.

        `namespaces` maps the expression's prefixes to URIs. An expression that gives anything but
        elements raises `ValueError`.
        """
        found = self._context().xpath(query, namespaces=dict(namespaces or {}))
        elements = [x for x in found if isinstance(x, Element)] if isinstance(found, list) else None
        if elements is None or elements != found:
            raise ValueError(f"xpath() selects elements, and {query!r} gives something else")
        return self._selected(elements)

    def _scope(self) -> tuple[Index, Range | None]:
        raise NotImplementedError

    def _context(self) -> Node:
        raise NotImplementedError

    def _selected(self, elements: list[Element]) -> SetType:
        index, scope = self._scope()
        numbers = sorted({index.numbers[x] for x in elements if x in index.numbers})
        found = numbers if scope is None else index.within(numbers, *scope)
        return self.page._set(Spans(index, index.ranges_of(found)))


def _words(search: str, text: str, special: str, example: str) -> list[str]:
    words = text.split() if isinstance(text, str) else []
    if not words or not all(word == special or _NAME.fullmatch(word) for word in words):
        raise ValueError(
            f"{search}() takes names with spaces between, as {example!r}, not {text!r}"
        )
    return words
