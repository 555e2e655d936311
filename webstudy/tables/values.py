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
Brackets = Literal["negative", "aside", "unknown"]
"""What a figure in brackets is. If that is unknown, only one with a currency is negative."""
Value = int | float | datetime | None

MISSING = frozenset({"", "-", "--", "–", "—", "−", "n/a", "n.a.", "na", "?", "…", "..."})

YEAR = re.compile(r"(?:1[6-9]|20)\d\d")
MONEY_SIGN = rf"(?:[A-Z]{{1,2}}\$|{CURRENCY})"

_MAX_DIGITS = 15  # beyond which a float is not exact
_UNIT = rf"(?:{MONEY_SIGN}|%)"
_ENGLISH_CURRENCIES = ("$", "US$", "USD", "£", "GBP")
_BRACKETED = re.compile(rf"(?P<before>{_UNIT})? ?\( ?(?P<inner>[^()]*?) ?\) ?(?P<after>{_UNIT})?")
_NO_AMOUNT = re.compile(rf"{MONEY_SIGN} ?[-–—−]+|[-–—−]+ ?%")
_NUMBER = re.compile(
    rf"(?P<sign>[-+−–])? ?(?:(?P<before>{_UNIT}) ?(?P<late_sign>[-−–])?)?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]{0,40}\d)?)"
    r"(?:[eE](?P<power>[-+−]?\d{1,2})| ?[×x·] ?10(?P<raised>[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,2}))?"
    rf" ?(?P<after>{_UNIT})?",
    re.ASCII,
)
_FROM_SUPERSCRIPT = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺−", "0123456789-+-")
_DIRECTION_MARKS = dict.fromkeys(map(ord, "\u200e\u200f"))
_IP_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-4]\d|25[0-5]|\d\d?)(?:\.|$)){4}")


def _digits_pattern(decimal_mark: str, group_marks: str) -> re.Pattern[str]:
    """Matches digits with this decimal mark, grouped in thousands by one of `group_marks`."""
    thousands = rf"[1-9]\d{{0,2}}(?P<comma>[{group_marks}])\d{{3}}(?:(?P=comma)\d{{3}})*"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal_mark == "." else ""
    return re.compile(
        rf"(?P<whole>0|[1-9]\d*|{thousands}{lakhs})?(?:[{decimal_mark}](?P<part>\d+))?"
    )


_DECIMAL_POINT = _digits_pattern(".", ",'’ ")
_DECIMAL_COMMA = _digits_pattern(",", ".'’ ")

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


class TypedColumn(NamedTuple):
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


TEXT = TypedColumn("text")


class WrittenNumber(NamedTuple):
    """A number as it is written, before its decimal mark is known."""

    digits: str
    unit: str
    power: str
    has_minus: bool
    is_bracketed: bool
    is_unit_first: bool

    @property
    def is_money(self) -> bool:
        return self.unit not in ("", "%")


def split_figure(text: str) -> WrittenNumber | None:
    """Takes a number, a percentage or an amount apart. Returns None for any other text."""
    text = text.translate(_DIRECTION_MARKS).strip()
    bracketed = _BRACKETED.fullmatch(text)
    number = _NUMBER.fullmatch("".join(bracketed.groups("")) if bracketed else text)
    if number is None or _only_looks_like_a_number(number) or (bracketed and number["sign"] == "+"):
        return None
    return WrittenNumber(
        digits=number["digits"],
        unit=number["before"] or number["after"] or "",
        power=(number["power"] or number["raised"] or "0").translate(_FROM_SUPERSCRIPT),
        has_minus=bool(number["late_sign"]) or number["sign"] not in (None, "+"),
        is_bracketed=bool(bracketed),
        is_unit_first=bool(number["before"]),
    )


def has_english_currency(text: str) -> bool:
    """True for an amount after `$` or `£`, in which a comma separates thousands."""
    figure = split_figure(text)
    return figure is not None and figure.is_unit_first and figure.unit in _ENGLISH_CURRENCIES


def read_column(
    cells: Sequence[str], *, is_english: bool = False, brackets: Brackets = "unknown"
) -> TypedColumn:
    """Infers a column's type from the texts of its cells, and converts them.

    `is_english` says that the comma in an otherwise ambiguous `1,250` separates thousands.
    """
    texts = [cell.translate(_DIRECTION_MARKS).strip() for cell in cells]
    given = [x for x in texts if x.lower() not in MISSING and not _NO_AMOUNT.fullmatch(x)]
    distinct = list(dict.fromkeys(given))
    if not distinct:
        return TEXT
    kind, values = _parse_dates(distinct) or _parse_numbers(distinct, is_english, brackets) or TEXT
    by_text = dict(zip(distinct, values, strict=False))
    return TypedColumn(kind, [by_text.get(text) for text in texts]) if values else TEXT


def _parse_dates(texts: list[str]) -> TypedColumn | None:
    """Returns the dates if the formats that fit every text agree on them, and otherwise None."""
    if not all(len(text) < 40 and _HAS_A_YEAR.search(text) for text in texts):
        return None
    plain = [_MONTH.sub(_month_number, re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|,", "", x)) for x in texts]
    interpretations = set()
    for form in _DATE_FORMS:
        try:
            interpretations.add(tuple(datetime.strptime(text, form) for text in plain))
        except ValueError:
            continue
    return TypedColumn("date", interpretations.pop()) if len(interpretations) == 1 else None


def _month_number(name: re.Match[str]) -> str:
    """Replaces a month's name by `M` and its number, as strptime's names depend on the locale."""
    return f"M{_MONTHS.index(name[1].lower()) + 1}"


def _parse_numbers(texts: list[str], is_english: bool, brackets: Brackets) -> TypedColumn | None:
    """Returns the numbers if all have the same unit and a clear decimal mark, or else None."""
    figures = []
    for text in texts:
        figure = split_figure(text)
        if figure is None or (figure.is_bracketed and not _is_a_loss(figure, brackets)):
            return None
        figures.append(figure)
    unit = _common_unit(figures, is_accounting=brackets == "negative")
    if unit is None or _are_versions(texts) or _may_be_pairs(texts):
        return None
    by_point = _to_decimals(figures, _DECIMAL_POINT)
    by_comma = _to_decimals(figures, _DECIMAL_COMMA)
    if by_point and by_comma and by_point != by_comma:
        has_points = any("." in figure.digits for figure in figures)
        if has_points or not (is_english or has_english_currency(texts[0])):
            return None
    values = by_point or by_comma
    if not values:
        return None
    is_whole = all(value.as_tuple().exponent == 0 for value in values)
    kind: ColumnType = "percent" if unit == "%" else "money" if unit else "number"
    return TypedColumn(kind, [int(value) if is_whole else float(value) for value in values])


def _is_a_loss(figure: WrittenNumber, brackets: Brackets) -> bool:
    is_negative = figure.is_money if brackets == "unknown" else brackets == "negative"
    return is_negative and not figure.has_minus


def _common_unit(figures: list[WrittenNumber], is_accounting: bool) -> str | None:
    """Returns the unit of all the figures, which may be "", or None if they differ.

    A statement has its currency only on the first figure and on totals. A bare year among them
    is a heading, and no amount.
    """
    units = {figure.unit for figure in figures}
    if len(units) == 1:
        return units.pop()
    money = [figure for figure in figures if figure.is_money]
    if not money or units != {money[0].unit, ""}:
        return None
    has_a_year = any(not figure.unit and YEAR.fullmatch(figure.digits) for figure in figures)
    is_statement = is_accounting or (figures[0].is_money and len(money) > 1)
    return money[0].unit if is_statement and not has_a_year else None


def _only_looks_like_a_number(number: re.Match[str]) -> bool:
    """True for a phone number, an IP address, or a code such as `12e3`."""
    digits = number["digits"]
    unit = number["before"] or number["after"]
    sign = number["sign"]
    return bool(
        (number["before"] and number["after"])
        or (sign and number["late_sign"])
        or (sign == "+" and not unit and re.fullmatch(r"[\d ]{9,}", digits))
        or (digits.count(".") == 3 and _IP_ADDRESS.fullmatch(digits))
        or (number["power"] and number["power"].isdigit() and digits.isdigit() and digits != "1")
    )


def _are_versions(texts: list[str]) -> bool:
    """True if the texts are in order as versions, and not as numbers: 3.9, 3.10, 3.11."""
    if not all(re.fullmatch(r"\d{1,4}\.(?:0|[1-9]\d?)", text) for text in texts):
        return False
    by_parts = sorted(texts, key=lambda text: tuple(map(int, text.split("."))))
    is_in_order = texts in (by_parts, by_parts[::-1])
    has_a_tenth = any(text.endswith(".10") for text in texts)
    orders_differ = by_parts != sorted(texts, key=float)
    return orders_differ and (has_a_tenth or (is_in_order and len(texts) > 2))


def _may_be_pairs(texts: list[str]) -> bool:
    """True if each text could be two numbers as well as one with a separator, as in `215 168`."""
    return all(re.fullmatch(r"\d{3} \d{3}", text) for text in texts)


def _to_decimals(figures: list[WrittenNumber], form: re.Pattern[str]) -> list[Decimal] | None:
    values = []
    for figure in figures:
        digits = form.fullmatch(figure.digits)
        if digits is None:
            return None
        whole = re.sub(r"\D", "", digits["whole"] or "0")
        part = digits["part"] or ""
        if len((whole + part).lstrip("0")) > _MAX_DIGITS:
            return None
        sign = "-" if figure.has_minus or figure.is_bracketed else ""
        values.append(Decimal(f"{sign}{whole}.{part}e{figure.power}"))
    return values
