"""Makes values fit to show."""

import re

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A signed number, perhaps with a unit but with no operator or call in it; or a lone sign.
_NO_FORMULA = re.compile(r"(?!.*[^\W\d]\s*\()[+-][$€£¥]?\.?\d[\w .,%€$£¥°()]*|[-+=]|-+")


def printable(text: str) -> str:
    """One line, without what a terminal would act on or UTF-8 cannot hold."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def inert_cell(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula; after an apostrophe it is text."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return value if _NO_FORMULA.fullmatch(value) else "'" + value
    return value


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def span(low: float | None, high: float | None) -> str:
    return "–" if low is None else f"{low:.1f}–{high:.1f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
