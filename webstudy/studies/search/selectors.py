"""The selectors of an engine: JMESPath for JSON; CSS, XPath or an algebra `seq` for markup."""

import json
import re
from typing import Any

import jmespath
from cssselect import SelectorError
from lxml import etree
from parsel import Selector
from scrapy.http import Response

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
            return list(scope.xpath(expression))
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
