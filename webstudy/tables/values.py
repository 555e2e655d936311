"""Decides what a column holds: numbers, percentages, money or dates, or else text.

All its cells must fit one way of writing. If two ways fit and disagree, it stays text.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Literal, NamedTuple

from webstudy.tables.contents import CURRENCY

ColumnType = Literal["number", "percent", "money", "date", "text"]
Value = int | float | datetime | None

MISSING = frozenset({"", "-", "--", "–", "—", "−", "n/a", "n.a.", "na", "?", "…", "..."})

_MOST_DIGITS = 15  # beyond which a float is not exact
_UNIT = rf"(?:[A-Z]{{1,2}}\$|{CURRENCY}|%)"
_FIGURE = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])? ?(?:(?P<before>{_UNIT}) ?(?P<late_sign>[-−–])?)?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]{0,40}\d)?)"
    r"(?:[eE](?P<power>[-+−]?\d{1,2})| ?[×x·] ?10(?P<raised>[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,2}))?"
    rf" ?(?P<after>{_UNIT})?(?(open)\))",
    re.ASCII,
)
_LOWERED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺−", "0123456789-+-")
_DIRECTION_MARKS = dict.fromkeys(map(ord, "\u200e\u200f"))
_IP_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-4]\d|25[0-5]|\d\d?)(?:\.|$)){4}")


def _digits_with(point: str, commas: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<comma>[{commas}])\d{{3}}(?:(?P=comma)\d{{3}})*"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if point == "." else ""
    return re.compile(rf"(?P<whole>0|[1-9]\d*|{thousands}{lakhs})?(?:[{point}](?P<part>\d+))?")


_WITH_A_POINT = _digits_with(".", ",'’ ")
_WITH_A_COMMA = _digits_with(",", ".'’ ")

_MONTH = re.compile(
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?",
    re.IGNORECASE,
)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_HAS_A_YEAR = re.compile(r"(?<!\d)(?:1\d|2[01])\d\d(?!\d)")
_DATE_FORMS = [
    f"{day}{time}"
    for day in (
        *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
        *("%d M%m %Y", "M%m %d %Y", "%d-M%m-%Y"),
    )
    for time in ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S")
]


class Typed(NamedTuple):
    """A column's type and, unless that is `text`, its values. A missing one is None."""

    type: ColumnType
    values: Sequence[Value] = ()

    @property
    def dtype(self) -> object:
        """What pandas calls the type of its values."""
        if self.type in ("text", "date"):
            return str if self.type == "text" else "datetime64[s]"
        if any(isinstance(value, float) for value in self.values):
            return "float64"
        return "Int64" if None in self.values else "int64"


TEXT = Typed("text")


def read_column(cells: Sequence[str], *, is_english: bool = False) -> Typed:
    """Reads a column. `is_english` says that the comma in `1,250` stands for thousands."""
    texts = [cell.translate(_DIRECTION_MARKS).strip() for cell in cells]
    given = list(dict.fromkeys(text for text in texts if text.lower() not in MISSING))
    if not given:
        return TEXT
    kind, values = _dates(given) or _figures(given, is_english) or TEXT
    by_text = dict(zip(given, values, strict=False))
    return Typed(kind, [by_text.get(text) for text in texts]) if values else TEXT


def _dates(texts: list[str]) -> Typed | None:
    if not all(len(text) < 40 and _HAS_A_YEAR.search(text) for text in texts):
        return None
    plain = [_MONTH.sub(_month_number, re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|,", "", x)) for x in texts]
    readings = set()
    for form in _DATE_FORMS:
        try:
            readings.add(tuple(datetime.strptime(text, form) for text in plain))
        except ValueError:
            continue
    return Typed("date", readings.pop()) if len(readings) == 1 else None


def _month_number(name: re.Match[str]) -> str:
    """strptime's own names of months depend on the locale."""
    return f"M{_MONTHS.index(name[1].lower()) + 1}"


def _figures(texts: list[str], is_english: bool) -> Typed | None:
    figures = []
    for text in texts:
        figure = _FIGURE.fullmatch(text)
        if figure is None or _is_something_else(figure):
            return None
        figures.append(figure)
    units = {figure["before"] or figure["after"] for figure in figures}
    unit = units.pop()
    if units or _are_versions(texts) or _are_pairs(texts):
        return None
    by_point, by_comma = (_read(figures, form) for form in (_WITH_A_POINT, _WITH_A_COMMA))
    if by_point and by_comma and by_point != by_comma:
        has_points = any("." in figure["digits"] for figure in figures)
        if has_points or not (
            is_english or figures[0]["before"] in ("$", "US$", "USD", "£", "GBP")
        ):
            return None
    values = by_point or by_comma
    if not values:
        return None
    is_whole = all(value.as_tuple().exponent == 0 for value in values)
    kind: ColumnType = "percent" if unit == "%" else "money" if unit else "number"
    return Typed(kind, [int(value) if is_whole else float(value) for value in values])


def _is_something_else(figure: re.Match[str]) -> bool:
    """Knows a telephone number, an IP address, a code such as `12e3`, and `(5)` as a mere aside."""
    digits = figure["digits"]
    unit = figure["before"] or figure["after"]
    sign = figure["sign"]
    return bool(
        (figure["before"] and figure["after"])
        or (sign and (figure["late_sign"] or figure["open"]))
        or (figure["open"] and unit in (None, "%"))
        or (sign == "+" and not unit and re.fullmatch(r"[\d ]{9,}", digits))
        or (digits.count(".") == 3 and _IP_ADDRESS.fullmatch(digits))
        or (figure["power"] and figure["power"].isdigit() and digits.isdigit() and digits != "1")
    )


def _are_versions(texts: list[str]) -> bool:
    """Says whether the texts are in order as versions, and not as numbers: 3.9, 3.10, 3.11."""
    if not all(re.fullmatch(r"\d{1,4}\.(?:0|[1-9]\d?)", text) for text in texts):
        return False
    by_parts = sorted(texts, key=lambda text: tuple(map(int, text.split("."))))
    is_in_order = texts in (by_parts, by_parts[::-1])
    has_a_tenth = any(text.endswith(".10") for text in texts)
    return (has_a_tenth or (is_in_order and len(texts) > 2)) and by_parts != sorted(
        texts, key=float
    )


def _are_pairs(texts: list[str]) -> bool:
    """Says whether each space may as well part two numbers as a thousand, as in `215 168`."""
    return all(re.fullmatch(r"\d{3} \d{3}", text) for text in texts)


def _read(figures: list[re.Match[str]], form: re.Pattern[str]) -> list[Decimal] | None:
    values = []
    for figure in figures:
        digits = form.fullmatch(figure["digits"])
        if digits is None:
            return None
        whole = re.sub(r"\D", "", digits["whole"] or "0")
        part = digits["part"] or ""
        if len((whole + part).lstrip("0")) > _MOST_DIGITS:
            return None
        is_negative = figure["open"] or figure["late_sign"] or figure["sign"] not in (None, "+")
        power = (figure["power"] or figure["raised"] or "0").translate(_LOWERED)
        values.append(Decimal(f"{'-' if is_negative else ''}{whole}.{part}e{power}"))
    return values
