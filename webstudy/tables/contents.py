"""What kinds of thing a table holds. A table nested in it answers for itself."""

import re
from typing import NamedTuple

from turbohtml import Element

from webstudy.tables.structure import TableNode, leading_number
from webstudy.tables.text import visible_text

_SPACER_PIXELS = 2
_PICTURES = ("img", "svg", "canvas")
_CONTROLS = ("input", "select", "textarea", "button")

# A whole cell: a sign or currency, digits with separators, and at most a short unit.
_NUMBER = re.compile(r"\0[^\w\0]{0,4}\d[\d\s.,'’]*(?:[^\w\0]{0,2}[^\W\d]{0,3}[^\w\0]{0,2})\0")
_SIGNS = "$€£¥₹₩₽₺₪¢"
_CODES = "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|RUB|ZAR|DM|Rs|kr|zł"
_PRICE = re.compile(
    rf"[{_SIGNS}] ?\.?\d|\d ?[{_SIGNS}円元]|"
    rf"\b(?:{_CODES})\.? ?\d|\d ?(?:{_CODES}|euros?|dollars?)\b"
)
_DIGIT = re.compile(r"\d")


class Contents(NamedTuple):
    pictures: bool
    forms: bool
    numbers: bool
    prices: bool


def contents(table: TableNode) -> Contents:
    element = table.element
    cells = "\0".join(_cell_texts(table)) if table.inner or _DIGIT.search(element.text) else ""
    text = f"\0{' '.join(cells.split())}\0"
    return Contents(
        pictures=any(
            _is_own(x, table) and not _is_spacer(x) for x in element.iter_elements(_PICTURES)
        ),
        forms=any(
            _is_own(x, table) and (x.attr("type") or "").lower() != "hidden"
            for x in element.iter_elements(_CONTROLS)
        ),
        numbers=bool(_NUMBER.search(text)),
        prices=bool(_PRICE.search(text)),
    )


def own_text(table: TableNode) -> str:
    """The caption and the cells as a reader sees them, a space between each two."""
    parts = [table.caption] if table.caption else []
    parts += (cell for row in table.rows for cell in row)
    return " ".join(filter(None, (visible_text(part, nested_tables=False) for part in parts)))


def _cell_texts(table: TableNode) -> list[str]:
    wrappers = {inner.element.closest("td, th") for inner in table.inner}
    return [
        visible_text(cell, nested_tables=False) if cell in wrappers else cell.text
        for row in table.rows
        for cell in row
    ]


def _is_own(element: Element, table: TableNode) -> bool:
    return not table.inner or element.closest("table") == table.element


def _is_spacer(picture: Element) -> bool:
    sides = (leading_number(picture.attr(side), _SPACER_PIXELS + 1) for side in ("width", "height"))
    return min(sides) <= _SPACER_PIXELS
