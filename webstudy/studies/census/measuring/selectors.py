"""Finds what a CSS selector or an XPath expression selects on a page: nodes, or their values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from turbohtml import Comment, Document, Element, Text, parse

_ATTRIBUTE = re.compile(r"::attr\(([^()]*)\)", re.IGNORECASE)
_VALUE_SELECTOR = re.compile(
    r"\s*(?P<elements>.*?)::(?:text|attr\(\s*(?P<attribute>[^()\s*]+)\s*\))\s*(?:,(?!\s*$)|$)",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE_NAME = re.compile(r"\[\s*([a-zA-Z]+)\s*[]~|^$*=]")
_LITERAL = re.compile(r"""'[^']*'|"[^"]*\"""")
_BRACKET = re.compile(r"(?P<call>[a-zA-Z][\w:.-]*\s*\()|[][()]")
_OPERATOR_OR_AXIS = re.compile(r"(?:and|or|div|mod)\s*\(|.*::")


@dataclass(frozen=True)
class MeasureSelector:
    """A query that `read_selector` has checked."""

    query: str
    is_xpath: bool

    def find(self, document: Document) -> object:
        """Returns the selected nodes, or the number or truth value of an XPath expression."""
        return _by_xpath(document, self.query) if self.is_xpath else document.select(self.query)


@dataclass(frozen=True)
class CssValues:
    """A list of CSS selectors that end with `::attr()` or `::text`."""

    parts: tuple[tuple[str, str | None], ...]
    """Each selector of elements, with the attribute to read of them, or None for their text."""

    def find(self, document: Document) -> Iterator[str]:
        """Yields the values. What several parts select is given once, as in parsel."""
        selected = ((each, name) for css, name in self.parts for each in document.select(css))
        for element, name in dict.fromkeys(selected):
            if name is None:
                texts = (node.data for node in element.children if isinstance(node, Text))
                yield from filter(str.strip, texts)
            elif (value := element.attr(name)) is not None:
                yield value


@dataclass(frozen=True)
class XPathValues:
    """An XPath expression that gives nodes or a text."""

    query: str

    def find(self, document: Document) -> Iterator[str]:
        """Yields the value of each attribute, and the text of any other node unless it is blank."""
        result = _by_xpath(document, self.query, smart_strings=True)
        for node in [result] if isinstance(result, str) else result:
            text = node if isinstance(node, str) else _text_of(node)
            if text.strip() or getattr(node, "attrname", None):
                yield text


def read_value_selector(text: str) -> CssValues | XPathValues:
    """Reads the selector of `values`, which `read_selector` does for counts."""
    if text.startswith("xpath:"):
        query = text.removeprefix("xpath:")
        if not isinstance(_try_xpath(query), list | str):
            raise ValueError("it must give nodes or text: put string() around a number")
        return XPathValues(query)
    # The parser's own engine selects the elements, so that they are those which `count` would find.
    parts: list[tuple[str, str | None]] = []
    rest = text.removeprefix("css:")
    while rest or not parts:
        part = _VALUE_SELECTOR.match(_without_literals(rest))
        if not part:
            _check_css(_ATTRIBUTE.sub("", rest))
            raise ValueError("it must end with ::attr(NAME) or ::text, as in input::attr(type)")
        css = _with_implied_elements(rest[slice(*part.span("elements"))])
        _check_css(css)
        attribute = part["attribute"] and rest[slice(*part.span("attribute"))].strip("'\"").lower()
        parts.append((css, attribute))
        rest = rest[part.end() :]
    return CssValues(tuple(parts))


def read_selector(text: str) -> MeasureSelector:
    """Reads `xpath:QUERY`, or CSS with or without `css:`. A bad one raises ValueError."""
    if text.startswith("xpath:"):
        query = text.removeprefix("xpath:")
        if isinstance(_try_xpath(query), str):
            raise ValueError("it gives text, and must give nodes, a number or a truth value")
        return MeasureSelector(query, is_xpath=True)
    css = _ATTRIBUTE.sub(r"[\1]", text.removeprefix("css:"))
    if "::text" in css.lower():
        raise ValueError("count the elements, or count their texts with xpath: and text()")
    _check_css(css)
    return MeasureSelector(css, is_xpath=False)


def _by_xpath(document: Document, query: str, smart_strings: bool = False) -> Any:
    try:
        return document.xpath(query, smart_strings=smart_strings)
    except ValueError as error:  # the parser limits the steps of a regular expression
        raise ValueError(f"{query}: {error}") from None


def _text_of(node: Document | Element | Comment) -> str:
    return node.data if isinstance(node, Comment) else node.text


def _with_implied_elements(css: str) -> str:
    """Completes what stands before `::`. As in parsel, `p ::text` is all the text within a `p`."""
    if not css or css.rstrip().endswith((">", "+", "~", ",")):
        return f"{css}*"
    return f"{css}, {css}*" if css[-1].isspace() else css


def _check_css(css: str) -> None:
    for name in _ATTRIBUTE_NAME.findall(_LITERAL.sub("", css)):
        _refuse_mixed_case_attribute(name)
    try:
        Element("p").select(css)
    except ValueError as error:
        hint = "; an XPath expression begins with xpath:" if css.lstrip("(.")[:1] == "/" else ""
        raise ValueError(f"{error}{hint}") from None


def _refuse_mixed_case_attribute(name: str) -> None:
    """Refuses SVG attributes such as `viewBox`, which the parser's CSS engine never matches."""
    spelt = next(iter(parse(f"<svg {name}>").select("svg")[0].attrs))
    if spelt != spelt.lower():
        raise ValueError(f"CSS cannot find the attribute {spelt}: write xpath://*[@{spelt}]")


def _try_xpath(query: str) -> object:
    """Returns what an expression gives for an empty element. A bad one raises ValueError."""
    trial = Element("p")
    try:
        result = trial.xpath(query)
        for part in _inner_expressions(query):
            trial.xpath(part)
    except (ValueError, TypeError, re.error) as error:
        raise ValueError(f"it is not an XPath expression ({error})") from None
    return result


def _without_literals(query: str) -> str:
    """Masks what is in quotes, and leaves all else in its place."""
    return _LITERAL.sub(lambda literal: "'" * len(literal[0]), query)


def _inner_expressions(query: str) -> Iterator[str]:
    """Yields each predicate, function call and variable in an XPath expression.

    The parser checks these only when it evaluates them, which it may never do on an empty element.
    """
    without_literals = _without_literals(query)
    yield from re.findall(r"\$[\w-]+", without_literals)
    opened: list[re.Match[str]] = []
    for bracket in _BRACKET.finditer(without_literals):
        if bracket[0] not in ")]":
            opened.append(bracket)
            continue
        start = opened.pop()
        if start[0] == "[":
            yield query[start.end() : bracket.start()]
        elif start["call"] and not _OPERATOR_OR_AXIS.match(start[0]):
            yield query[start.start() : bracket.end()]
