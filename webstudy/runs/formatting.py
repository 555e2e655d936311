"""Makes values fit to show."""

import difflib
import re
from collections.abc import Iterable
from math import floor, log10
from typing import NamedTuple

from webstudy.runs.secrets import without_logins

_MOST_SUGGESTED = 20
_MOST_DECIMALS_NEAR_AN_END = 2

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# These are harmless: a lone sign, or a signed number that may have a unit but no operator or call.
_NO_FORMULA = re.compile(
    r"(?!.*[^\W\d]\s*\()[+-][$€£¥]?\.?\d(?:[\w .,%€$£¥°()×⁻]|(?<=[\d.][eE])[+-](?=\d+$))*|[-+=]|-+"
)


def printable(text: str) -> str:
    """Makes text fit for any output: a store, a report or the terminal.

    It becomes one line, its URLs lose their logins, and what a terminal would act on or UTF-8
    cannot hold is replaced.
    """
    return _UNPRINTABLE.sub("\ufffd", " ".join(without_logins(text).split()))


def one_cell(column: str, value: object) -> object:
    """Joins a list for a cell. Semicolons part authors, since a name may have a comma in it."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ("; " if column == "authors" else ",").join(value)
    return value


def escape_formula(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return value if _NO_FORMULA.fullmatch(value) else "'" + value
    return value


def number(value: float | None) -> str:
    """Formats a number for reading, as in `1,234` or `5.60`. None becomes a dash."""
    if value is None:
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def percentage(value: float | None, decimals: int = 0) -> str:
    """Formats a percentage, without the sign %. None becomes a dash.

    0 and 100 mean none and all. A value that would only round to them gets more decimals, or else
    is written as in `<0.01`.
    """
    if value is None:
        return "–"
    if value in (0, 100):
        return f"{value:.0f}"
    most = max(decimals, _MOST_DECIMALS_NEAR_AN_END)
    for places in range(decimals, most + 1):
        if round(value, places) not in (0, 100):
            return f"{value:,.{places}f}"
    end = round(value)
    step = 10.0**-most
    return f"<{end + step:.{most}f}" if value > end else f">{end - step:.{most}f}"


class Figure(NamedTuple):
    """A percentage, or a change in points, with the limits of its 95% interval if it has one."""

    value: float | None
    low: float | None = None
    high: float | None = None

    @property
    def decimals(self) -> int:
        """The decimals that the interval supports: down to the first digit of half its width.

        A figure without an interval supports none.
        """
        if self.low is None or self.high is None or self.high <= self.low:
            return 0
        return max(0, -floor(log10((self.high - self.low) / 2)))

    @property
    def text(self) -> str:
        """The percentage alone, as in `25`."""
        return percentage(self.value, self.decimals)

    @property
    def interval_text(self) -> str:
        """The limits of the interval, for a table. A missing one is a dash."""
        return "–" if self.low is None else "–".join(self._limits())

    def in_words(self, interval_name: str = "95% interval ") -> str:
        """Gives both, as in `25% (95% interval 17 to 35)`."""
        if self.low is None:
            return f"{self.text}%"
        return f"{self.text}% ({interval_name}{' to '.join(self._limits())})"

    def _limits(self) -> list[str]:
        return [percentage(limit, self.decimals) for limit in (self.low, self.high)]


def roughly(value: float) -> str:
    """Formats an estimated count that has no interval, to two significant digits."""
    return f"{float(f'{value:.2g}'):,.10g}"


def round_nonzero(value: float, decimals: int) -> float:
    """Rounds a number, but never to zero unless it is zero, since its sign may be the news."""
    return round(value, decimals) or float(f"{round(value, 10) + 0.0:.1g}")


def signed(value: float | None, decimals: int) -> str:
    """Formats a change with its sign, and with as many decimals as it takes to show that sign."""
    if value is None:
        return "–"
    shown = round_nonzero(value, decimals)
    if round(value, decimals):
        return f"{shown:+.{decimals}f}"
    return f"{shown:+.10f}".rstrip("0") if shown else "0"


def counted(count: int, noun: str) -> str:
    """Gives a count with its noun, as in `1 page` or `1,200 pages`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Names the known word that was probably meant, or else lists the first few."""
    words = list(known)
    close = difflib.get_close_matches(wrong.lower(), words, n=1)
    if close:
        return f"did you mean {close[0]}?"
    if not words:
        return "there are none"
    more = " and more" if len(words) > _MOST_SUGGESTED else ""
    return f"there are {', '.join(words[:_MOST_SUGGESTED])}{more}"
