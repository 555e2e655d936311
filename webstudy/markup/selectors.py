"""Finds what CSS selectors and XPath expressions select: elements, text and attributes."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import NamedTuple

from cssselect import SelectorError
from parsel.csstranslator import GenericTranslator, HTMLTranslator
from turbohtml import Document, Element, Node, Text

from webstudy.markup import searches
from webstudy.markup.index import AtomIndex
from webstudy.markup.ranges import Range
from webstudy.markup.spans import Detail, Spans

PSEUDO_ELEMENT = re.compile(r"::(?:text\b|attr\()", re.IGNORECASE)
TEXT_NODE_TEST = re.compile(r"\b(?:text|node)\s*\(")
FROM_THE_ROOT = re.compile(r"[\s(]*/")

_HTML = HTMLTranslator()
_XML = GenericTranslator()


class QueryScope(NamedTuple):
    """Where a query is run: the range that counts, and the node that the query starts from."""

    scope: Range | None
    context: Node


class _SelectedNode(NamedTuple):
    start: int
    end: int
    is_text: bool = False
    value: str | None = None


def as_xpath(css: str, is_xml: bool) -> str:
    """Translates a selector with `::text` or `::attr()` just as parsel does."""
    try:
        return (_XML if is_xml else _HTML).css_to_xpath(css)
    except SelectorError as error:
        raise ValueError(f"cannot read the CSS selector {css!r}: {error}") from None


def by_css(index: AtomIndex, places: list[QueryScope], query: str) -> Spans:
    """Returns the elements that a selector selects within any of the places."""
    if ":scope" not in query.lower():
        outer = set(searches.outermost([place.scope for place in places]))
        places = [place for place in places if place.scope in outer]
    found: set[int] = set()
    for context, scopes in _by_context(places).items():
        numbers = sorted(index.numbers[x] for x in context.select(query) if x in index.numbers)
        for scope in scopes:
            found.update(numbers if scope is None else index.within(numbers, *scope))
    return Spans(index, index.ranges_of(sorted(found)))


def by_xpath(
    index: AtomIndex,
    places: list[QueryScope],
    query: str,
    namespaces: Mapping[str, str],
    *,
    strict: bool,
) -> dict[Range, Detail]:
    """Returns the ranges that an expression selects within any of the places.

    An attribute is given as its element's start tag, with its value. Text or an attribute beyond
    a place's context is refused. An element there is dropped, or refused too if `strict` is true.
    """
    found: dict[Range, Detail] = {}
    for context, scopes in _by_context(places).items():
        selected = []
        bounds = _range_of(index, context) or (0, index.length)
        for node, value in _evaluate_xpath(context, query, namespaces):
            start, end = _range_of(index, node) or (-1, -1)
            is_element = isinstance(node, Element) and value is None
            if start < bounds[0] or end > bounds[1] or (is_element and strict and node == context):
                if strict or not is_element:
                    raise _outside_scope_error(query)
            elif value is None:
                selected.append(_SelectedNode(start, end, is_text=not is_element))
            elif selected and selected[-1].start == start and selected[-1].value is not None:
                raise ValueError(
                    f"{query!r} gives several attributes of one element: "
                    "select each by itself, or read .attrib of the element"
                )
            else:
                selected.append(_SelectedNode(start, start + 1, value=value))
        selected.sort(key=lambda each: each.start)
        for scope in scopes:
            found.update(_within(selected, scope))
    return found


def check_xpath(query: str, namespaces: Mapping[str, str]) -> None:
    """Raises `ValueError` if an expression is malformed, or gives anything but nodes."""
    if not isinstance(Element("_").xpath(query, namespaces=dict(namespaces)), list):
        raise ValueError(
            f"xpath() selects elements, text and attributes, and {query!r} gives a single value: "
            "select the elements, and then use len() of the set, or .text of a piece"
        )


def _by_context(places: list[QueryScope]) -> dict[Node, list[Range | None]]:
    """Groups the places, as thousands of pieces of text may share one element."""
    scopes = defaultdict(list)
    for scope, context in places:
        scopes[context].append(scope)
    return scopes


def _evaluate_xpath(
    context: Node, query: str, namespaces: Mapping[str, str]
) -> Iterator[tuple[Node, str | None]]:
    """Yields each selected element or text with None, and each attribute's element and value."""
    nodes: list[Node] = []

    def record(call: SimpleNamespace) -> bool:
        nodes.append(call.context_node)
        return True

    # The parser gives text and attributes as strings. Only a predicate gets to see their nodes.
    results = context.xpath(
        f"({query})[record()]",
        namespaces=dict(namespaces),
        extensions={(None, "record"): record},
        smart_strings=True,
    )
    assert isinstance(results, list)
    for node, result in zip(nodes, results, strict=True):
        if isinstance(node, Element) and isinstance(result, str):
            if getattr(result, "attrname", "").partition(":")[0] != "xmlns":
                yield node, str(result)
        elif isinstance(node, Element | Text):
            yield node, None
        elif not isinstance(node, Document):  # which parsel leaves out too
            raise ValueError(
                f"xpath() selects elements, text and attributes, and {query!r} gives a "
                f"{type(node).__name__}: use * and text(), or parsel.Selector(page.markup)"
            )


def _range_of(index: AtomIndex, node: Node) -> Range | None:
    number = index.numbers.get(node)
    return None if number is None else (index.starts[number], index.ends[number])


def _within(
    selected: list[_SelectedNode], scope: Range | None
) -> Iterator[tuple[Range, str | None]]:
    """Yields what lies in a scope. Text is cut to fit, and an element may not be all of it."""
    if scope is None:
        yield from (((each.start, each.end), each.value) for each in selected)
        return
    low, high = scope
    first = bisect_left(selected, low, key=lambda each: each.start)
    last = bisect_left(selected, high, key=lambda each: each.start)
    for start, end, is_text, value in selected[max(first - 1, 0) : last]:
        if is_text:
            if max(start, low) < min(end, high):
                yield (max(start, low), min(end, high)), None
        elif low <= start and end <= high and (start, end) != scope:
            yield (start, end), value


def _outside_scope_error(query: str) -> ValueError:
    return ValueError(
        f"{query!r} selects something that is not inside the piece being searched: run the whole "
        "path on the page, as in page.xpath('//dt/following-sibling::dd[1]'), or use .parent"
    )
