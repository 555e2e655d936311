"""Makes values fit to show."""

import difflib
import re
from collections.abc import Iterable

_MOST_SUGGESTED = 20

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# These are harmless: a lone sign, or a signed number that may have a unit but no operator or call.
_NO_FORMULA = re.compile(
    r"(?!.*[^\W\d]\s*\()[+-][$€£¥]?\.?\d(?:[\w .,%€$£¥°()×⁻]|(?<=[\d.][eE])[+-](?=\d+$))*|[-+=]|-+"
)


def printable(text: str) -> str:
    """Makes text one line, and replaces what a terminal would act on or UTF-8 cannot hold."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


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


def format_interval(low: float | None, high: float | None) -> str:
    """Formats an interval with one decimal at each end. A missing one becomes a dash."""
    return "–" if low is None else f"{low:.1f}–{high:.1f}"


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
