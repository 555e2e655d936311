"""Joins amounts that are split over cells, as `$`, `(317` and `)` are in a financial statement."""

import re
from typing import NamedTuple

from webstudy.tables.grid import Slots
from webstudy.tables.values import MISSING, MONEY_SIGN, split_figure

_OPENING = re.compile(rf"{MONEY_SIGN}|(?:{MONEY_SIGN} ?)?\(|\( ?{MONEY_SIGN}")
_CLOSING = re.compile(rf"(?:%|{MONEY_SIGN})? ?\)|(?:\) ?)?%|\) ?{MONEY_SIGN}")
_CURRENCY = re.compile(MONEY_SIGN)
_NOTE_MARK = re.compile(r"(?:[(\[⁽]\w{1,2}[)\]⁾]|[*†‡, ⁰¹²³⁴⁵⁶⁷⁸⁹])+")
_MAX_SIGN_COLUMNS = 3  # on one side of an amount


class JoinedRows(NamedTuple):
    """A table's rows, with each amount whole in one cell."""

    rows: list[list[str]]
    moved_to: dict[int, int]
    """For each column that held signs, the column of their amounts."""


def join_amounts(rows: list[list[str]], slots: Slots, head: list[list[str]]) -> JoinedRows:
    """Moves signs that stand in columns of their own to their figures. `head` names the columns."""
    texts = {text for row in rows for text in row}
    if not any(_OPENING.fullmatch(text) or _CLOSING.fullmatch(text) for text in texts):
        return JoinedRows(rows, {})
    return _AmountJoiner(rows, slots, head).join()


class _AmountJoiner:
    """Throughout, `main` is a column of figures, and `x` one beside it that may hold its signs."""

    def __init__(self, rows: list[list[str]], slots: Slots, head: list[list[str]]) -> None:
        self._rows = [row.copy() for row in rows]
        self._slots = slots
        self._head = head
        self._columns = {x: set(texts) for x, texts in enumerate(zip(*rows, strict=True))}
        self._moved_to: dict[int, int] = {}

    def join(self) -> JoinedRows:
        filled = [x for x, texts in self._columns.items() if any(texts)]
        currencies = [x for x in filled if any(map(_CURRENCY.fullmatch, self._columns[x]))]
        # In `12 | € | 13 | €`, only the last sign shows which figure each belongs to.
        is_currency_last = bool(currencies) and not any(
            _is_a_figure(text) for x in filled if x > currencies[-1] for text in self._columns[x]
        )
        # From the right, as a figure that spans its sign's column is aligned with the others there.
        for at, main in reversed(list(enumerate(filled))):
            if main in self._moved_to or not any(map(_is_a_figure, self._columns[main])):
                continue
            right = filled[at + 1 : at + 1 + _MAX_SIGN_COLUMNS]
            left = filled[max(0, at - _MAX_SIGN_COLUMNS) : at][::-1]
            if any(map(_CLOSING.fullmatch, self._columns[main])):
                continue  # a column of closing brackets, across which a figure spans
            self._take(main, right, (_CLOSING, _CURRENCY) if is_currency_last else (_CLOSING,))
            self._take(main, left, () if is_currency_last else (_OPENING,))
        return JoinedRows(self._rows, self._moved_to)

    def _take(self, main: int, beside: list[int], signs: tuple[re.Pattern[str], ...]) -> None:
        """Takes the signs from the columns `beside`, nearest first, while they have only those."""
        for x in beside:
            found = {text for text in self._columns[x] if any(y.fullmatch(text) for y in signs)}
            is_split = main in self._moved_to.values()
            if x in self._moved_to or not (found or is_split):
                return
            if not self._holds_signs(x, main, found):
                return
            self._moved_to[x] = main
            for row, cells in zip(self._rows, self._slots, strict=True):
                if cells[x] == cells[main]:
                    row[x] = ""
                elif row[x] in found:
                    if row[main].lower() not in MISSING:
                        row[main] = row[x] + row[main] if x < main else row[main] + row[x]
                    row[x] = ""

    def _holds_signs(self, x: int, main: int, signs: set[str]) -> bool:
        """True if a column has nothing of its own but `signs`, each beside a figure or a gap."""
        closes_brackets = any(
            row[x] in signs and ")" in row[x] and "(" in row[main] for row in self._rows
        )
        has_own_name = any(row[x] and row[main] and row[x] != row[main] for row in self._head)
        currencies = {sign for sign in signs if _CURRENCY.fullmatch(sign)}
        if not closes_brackets and (has_own_name or len(currencies) > 1):
            return False  # a column of units
        outer = x - 1 if x < main else x + 1
        joins = 0
        for row, cells in zip(self._rows, self._slots, strict=True):
            if not row[x]:
                continue
            if cells[x] == cells[main]:
                joins += not signs
            elif row[x] in signs:
                joins += _is_a_figure(row[main])
            elif not signs:
                return False
            elif not (closes_brackets or _NOTE_MARK.fullmatch(row[x]) or row[x].lower() in MISSING):
                is_a_wide_label = 0 <= outer < len(cells) and cells[x] == cells[outer]
                if not is_a_wide_label:
                    return False
        return joins > 0


def _is_a_figure(text: str) -> bool:
    """True for digits, which may still lack a bracket."""
    return split_figure(text.strip("() ")) is not None
