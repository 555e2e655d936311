"""Counts what a CSS selector or an XPath expression finds on a page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from turbohtml import Document, Element, parse

_ATTRIBUTE = re.compile(r"::attr\(([^()]*)\)", re.IGNORECASE)
_ATTRIBUTE_NAME = re.compile(r"\[\s*([a-zA-Z]+)\s*[]~|^$*=]")
_LITERAL = re.compile(r"""'[^']*'|"[^"]*\"""")
_BRACKET = re.compile(r"(?P<call>[a-zA-Z][\w:.-]*\s*\()|[][()]")
_OPERATOR_OR_AXIS = re.compile(r"(?:and|or|div|mod)\s*\(|.*::")


@dataclass(frozen=True)
class MeasureSelector:
    """A query that `read_selector` has checked."""

    query: str
    is_xpath: bool

    def count(self, document: Document) -> object:
        """Returns the selected nodes, or the number or truth value of an XPath expression."""
        try:
            return document.xpath(self.query) if self.is_xpath else document.select(self.query)
        except ValueError as error:  # the parser limits the steps of a regular expression
            raise ValueError(f"{self.query}: {error}") from None


def read_selector(text: str) -> MeasureSelector:
    """Reads `xpath:QUERY`, or CSS with or without `css:`. A bad one raises ValueError."""
    if text.startswith("xpath:"):
        return _read_xpath(text.removeprefix("xpath:"))
    css = _ATTRIBUTE.sub(r"[\1]", text.removeprefix("css:"))
    if "::text" in css.lower():
        raise ValueError("count the elements, or count their texts with xpath: and text()")
    for name in _ATTRIBUTE_NAME.findall(_LITERAL.sub("", css)):
        _refuse_mixed_case_attribute(name)
    try:
        Element("p").select(css)
    except ValueError as error:
        hint = "; an XPath expression begins with xpath:" if css.lstrip("(.")[:1] == "/" else ""
        raise ValueError(f"{error}{hint}") from None
    return MeasureSelector(css, is_xpath=False)


def _refuse_mixed_case_attribute(name: str) -> None:
    """Refuses SVG attributes such as `viewBox`, which the parser's CSS engine never matches."""
    spelt = next(iter(parse(f"<svg {name}>").select("svg")[0].attrs))
    if spelt != spelt.lower():
        raise ValueError(f"CSS cannot find the attribute {spelt}: write xpath://*[@{spelt}]")


def _read_xpath(query: str) -> MeasureSelector:
    trial = Element("p")
    try:
        result = trial.xpath(query)
        for part in _inner_expressions(query):
            trial.xpath(part)
    except (ValueError, TypeError, re.error) as error:
        raise ValueError(f"it is not an XPath expression ({error})") from None
    if isinstance(result, str):
        raise ValueError("it gives text, and must give nodes, a number or a truth value")
    return MeasureSelector(query, is_xpath=True)


def _inner_expressions(query: str) -> Iterator[str]:
    """Yields each predicate, function call and variable in an XPath expression.

    The parser checks these only when it evaluates them, which it may never do on an empty element.
    """
    without_literals = _LITERAL.sub(lambda literal: " " * len(literal[0]), query)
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
