"""What kinds of thing a table holds. What is in a nested table counts for that one alone."""

import re
from collections.abc import Callable
from typing import NamedTuple

from turbohtml import Document, Element, Node, Text

from webstudy.tables.structure import TableNode, is_spacer
from webstudy.tables.text import visible_text

_PICTURES = ("img", "svg", "canvas")
_CONTROLS = ("input", "select", "textarea", "button")

# A whole cell: a sign or currency, digits with separators, and at most a short unit.
_SIGN = r"(?:\s++|[^\w\s\0])"
_NUMBER = re.compile(rf"\0{_SIGN}{{0,4}}\d[\d\s.,'’]*+{_SIGN}{{0,2}}[^\W\d]{{0,3}}{_SIGN}{{0,2}}\0")
_CURRENCY_SIGNS = "$€£¥₹₩₽₺₪¢"
_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|RUB|ZAR|DM|Rs|kr|zł"
)
_PRICE = re.compile(
    rf"[{_CURRENCY_SIGNS}] ?\.?\d|\d ?[{_CURRENCY_SIGNS}円元]|"
    rf"\b(?:{_CURRENCY_CODES})\.? ?\d|\d ?(?:{_CURRENCY_CODES}|euros?|dollars?)\b"
)
CURRENCY = "|".join([*map(re.escape, _CURRENCY_SIGNS + "円元"), _CURRENCY_CODES])
_CURRENCY = re.compile(CURRENCY)
_CURRENCY_OR_WORD = re.compile(f"{_CURRENCY.pattern}|euro|dollar")


class TableContents(NamedTuple):
    """Whether a table has pictures, form controls, cells that are numbers, and prices."""

    pictures: bool
    forms: bool
    numbers: bool
    prices: bool


def find_contents(document: Document, tables: list[TableNode]) -> list[TableContents]:
    """Returns the contents of each of a page's tables, in the order given."""
    if not tables:
        return []
    pictures = _tables_containing(document, _PICTURES, _is_not_spacer)
    forms = _tables_containing(document, _CONTROLS, _is_not_hidden)
    found = []
    for table in tables:
        element = table.element
        text = _cell_texts(table)
        numbers = _NUMBER.search(text) is not None
        prices = _has_price(text)
        found.append(TableContents(element in pictures, element in forms, numbers, prices))
    return found


def own_text(table: TableNode) -> str:
    """Returns the visible text of the caption and the cells, without that of nested tables."""
    parts = [table.caption] if table.caption else []
    parts += table.cells
    return " ".join(filter(None, (visible_text(part, nested_tables=False) for part in parts)))


def _cell_texts(table: TableNode) -> str:
    """Joins the cells' texts with a NUL on both sides of each, so that one search covers all."""
    if table.inner:
        ancestors = _ancestors_of_inner_tables(table)
        texts = [
            _text_without_tables(cell, ancestors) if cell in ancestors else cell.text
            for cell in table.cells
        ]
    else:
        texts = [cell.text for cell in table.cells]
    return "\0" + "\0".join(texts).strip() + "\0"


def _ancestors_of_inner_tables(table: TableNode) -> set[Node]:
    ancestors: set[Node] = {table.element}
    for inner in table.inner:
        parent = inner.element.parent
        while parent is not None and parent not in ancestors:
            ancestors.add(parent)
            parent = parent.parent
    return ancestors


def _text_without_tables(cell: Element, ancestors: set[Node]) -> str:
    """Returns a cell's text without its nested tables, descending only into their `ancestors`."""
    pieces: list[str] = []
    stack: list[Node] = [cell]
    while stack:
        node = stack.pop()
        if type(node) is Text:
            pieces.append(node.data)
        elif node in ancestors:
            stack += reversed(node.children)
        elif type(node) is Element:
            pieces.append(" " if node.tag == "table" else node.text)
    return "".join(pieces)


def _has_price(text: str) -> bool:
    """True if the text has a number next to a currency.

    It looks for the currency first, which is many times faster than to look for a price, and faster
    still without the words "euro" and "dollar".
    """
    currency = _CURRENCY_OR_WORD if "euro" in text or "dollar" in text else _CURRENCY
    if not currency.search(text):
        return False
    text = " ".join(text.split())
    starts = (found.start() for found in currency.finditer(text))
    return any(_PRICE.match(text, start - back) for start in starts for back in range(3))


def _tables_containing(
    document: Document, tags: tuple[str, ...], predicate: Callable[[Element], bool]
) -> set[Element | None]:
    """Returns the nearest table around each element that has one of `tags` and passes the test."""
    found: set[Element | None] = {None}
    for tag in tags:  # a single tag is looked up in the parser's index, which is faster
        for element in document.select(tag):
            table = element.closest("table")
            if table not in found and predicate(element):
                found.add(table)
    return found


def _is_not_hidden(control: Element) -> bool:
    return (control.attr("type") or "").lower() != "hidden"


def _is_not_spacer(picture: Element) -> bool:
    return not is_spacer(picture)
