"""The selectors of an engine: JMESPath for JSON; CSS, XPath or an algebra `seq` for markup."""

import json
import re
from functools import cache
from typing import Any

import jmespath
from cssselect import SelectorError
from lxml import etree
from parsel import Selector
from scrapy.http import Response

from webstudy.pages.patterns import TimedPattern
from webstudy.studies.search.engine import Engine

_SELECTOR_KEYS = (
    "results",
    "more",
    "total",
    "incomplete",
    "empty",
    "error",
    "throttled",
    "backoff",
)
_STRING_VALUE = etree.XPath("string()")
_SEQ_FIELD = re.compile(r"(\d+)(?:@([\w:-]+))?")
# lxml's own re: functions have no time limit, and cannot be replaced within their namespace.
_TIMED_NAMESPACE = "urn:webstudy:regular-expressions"


class ReplyDocument:
    """An engine's reply, parsed so that the engine's selectors can be run on it.

    Making one raises `ValueError` if the body is not in the engine's format.
    """

    def __init__(self, engine: Engine, response: Response) -> None:
        self._is_json = engine.format == "json"
        if self._is_json:
            self.root: Any = json.loads(response.body)
            return
        # It loads NumPy, which a search of JSON engines does without.
        from webstudy.algebra import Page

        # Page refuses XML that is cut off or ill formed, which parsel would accept.
        if engine.format == "xml":
            self._page = Page(response.body, xml=True)
        else:
            self._page = Page.from_response(response, xml=False)
        self.root = Selector(self._page.markup, type="xml" if self._page.is_xml else "html")
        self._regex_functions = etree.Extension(_RegexFunctions(), ns=_TIMED_NAMESPACE)
        if self._page.is_xml:
            self.root.remove_namespaces()

    def select(self, selector: str, scope: Any = None) -> Any:
        """Runs a selector on the reply, or on one result of it.

        It returns the selected value for JSON, a list for markup, and None for an empty selector.
        """
        scope = self.root if scope is None else scope
        if not selector:
            return None
        if self._is_json:
            return jmespath.search(selector, scope)
        if not isinstance(scope, Selector):
            return _seq_field(scope, selector)
        language, _, expression = selector.partition(":")
        if language == "seq":
            return list(self._page.seq(expression))
        if language == "xpath":
            return self._xpath(scope, expression)
        return list(scope.css(selector.removeprefix("css:")))

    def text(self, selector: str, scope: Any = None) -> str:
        """Returns what a selector selects, as text. In markup, that is the first with any text."""
        value = self.select(selector, scope)
        if value is None or value is False:
            return ""
        if self._is_json:
            return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        texts = (_text_of(found) for found in value)
        return next((text for text in texts if text.strip()), "")

    def values(self, selector: str, scope: Any) -> list[Any]:
        """Returns all that a selector selects: the values of JSON, or the texts of markup."""
        value = self.select(selector, scope)
        if self._is_json:
            return value if isinstance(value, list) else [value]
        return list(map(_text_of, value or ()))

    def _xpath(self, scope: Selector, expression: str) -> list[Selector]:
        if "re:" not in expression or not etree.iselement(scope.root):
            return list(scope.xpath(expression))
        namespaces = {**scope.namespaces, "re": _TIMED_NAMESPACE}
        try:
            found = scope.root.xpath(
                expression, namespaces=namespaces, extensions=self._regex_functions
            )
        except (etree.XPathError, re.error, TypeError) as error:
            raise ValueError(f"XPath error: {error} in {expression}") from None
        values = found if isinstance(found, list) else [found]
        return [Selector(root=value, type=scope.type) for value in values]


class _RegexFunctions:
    """EXSLT's `re:test`, `re:match` and `re:replace`. Each pattern has its time for one reply."""

    def __init__(self) -> None:
        self._timed = cache(TimedPattern[str])

    def test(self, _: object, text: Any, pattern: Any, flags: Any = "") -> bool:
        return self._compile(pattern, flags).search(_as_string(text)) is not None

    def match(self, _: object, text: Any, pattern: Any, flags: Any = "") -> list[Any]:
        """Gives `<match>` elements: the first match and its groups, or with `g` each match."""
        timed = self._compile(pattern, flags)
        if "g" in _as_string(flags):
            matches = timed.matches(_as_string(text))
            texts = ["".join(each.groups("") or each[0]) for each in matches]
        else:
            first = timed.search(_as_string(text))
            texts = [first[0], *first.groups("")] if first else []
        parent = etree.Element("matches")
        for each in texts:
            etree.SubElement(parent, "match").text = each
        return list(parent)

    def replace(self, _: object, text: Any, pattern: Any, flags: Any, replacement: Any) -> str:
        count = 0 if "g" in _as_string(flags) else 1
        return self._compile(pattern, flags).sub(_as_string(replacement), _as_string(text), count)

    def _compile(self, pattern: Any, flags: Any) -> TimedPattern[str]:
        case = re.IGNORECASE if "i" in _as_string(flags) else re.NOFLAG
        return self._timed(re.compile(_as_string(pattern), case))


def _as_string(argument: Any) -> str:
    """Converts the argument of an XPath function. Of a set of nodes, the first counts."""
    if isinstance(argument, list):
        argument = argument[0] if argument else ""
    return str(_STRING_VALUE(argument) if etree.iselement(argument) else argument)


def check_selectors(engine: Engine) -> None:
    """Raises a `ValueError` that begins with its key if one of the selectors is malformed."""
    empty_body = b"{}" if engine.format == "json" else b"<a/>"
    document = ReplyDocument(engine, Response("data:,", body=empty_body))
    selectors = {key: getattr(engine, key) for key in _SELECTOR_KEYS}
    selectors |= {f"fields.{name}": selector for name, selector in engine.fields.items()}
    for key, selector in selectors.items():
        try:
            if engine.results.startswith("seq:") and key.startswith("fields."):
                _check_seq_field(selector, pattern=engine.results.removeprefix("seq:"))
            elif engine.format != "json":
                document.select(selector)
            elif selector:
                jmespath.compile(selector)
        except (ValueError, SelectorError) as error:
            why = str(error).splitlines()[0]
            raise ValueError(f"{key}: it is a bad selector: {why}") from None


def _check_seq_field(selector: str, pattern: str) -> None:
    field = _SEQ_FIELD.fullmatch(selector)
    if not field or int(field[1]) >= len(pattern.split()):
        raise ValueError("after seq: it is an item's number from 0, as in 1 or 1@href")


def _seq_field(piece: Any, selector: str) -> list[str]:
    """Reads a field such as `1` or `1@href` from a run of siblings that `seq:` has found."""
    number, _, attribute = selector.partition("@")
    part = piece.parts[int(number)]
    return [part.attrib.get(attribute, "") if attribute else part.text]


def _text_of(found: Any) -> str:
    if isinstance(found, str):
        return found
    if not isinstance(found, Selector):
        return str(found.text)
    is_a_value = isinstance(found.root, str | float | bool)
    return str(found.get() if is_a_value else _STRING_VALUE(found.root))
