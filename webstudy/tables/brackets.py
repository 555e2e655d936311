"""Decides what figures in brackets mean: `(612.40)` may be a loss, a standard error or a note."""

import re
from itertools import compress, pairwise

from webstudy.tables.values import MISSING, YEAR, Brackets, WrittenNumber, split_figure

_STATISTIC = (
    r"\b(?:standard|std\.?|st\.) ?(?:err|dev)|\b[tzp][- ](?:stat|value|ratio|score)"
    r"|margins? of error|(?<![\w.])(?:s\.? ?[ed]|sem|moe)\.?(?!\w)"
)
_NAMES_A_STATISTIC = re.compile(rf"{_STATISTIC}|^\(?(?:[tzp]|error)\)?$", re.IGNORECASE)
_NAMES_A_NOTE = re.compile(
    r"^(?:(?:foot)?notes?|refs?\.?|references?|sources?)$|\brank", re.IGNORECASE
)
_NAMES_A_BALANCE = re.compile(
    r"\b(?:loss|profit|deficit|earning|expense|cost|change|decrease|net\b|balance)", re.IGNORECASE
)
_IN_BRACKETS = re.compile(r"\bin (?:parenthes|bracket)", re.IGNORECASE)
_NAMES_A_LOSS = re.compile(r"\b(?:loss|negative|deficit|decrease|unfavou?rable)", re.IGNORECASE)
_SMALL = re.compile(r"\d\d?")
_CENTS_OR_THOUSANDS = re.compile(r"[.,]\d\d$|^[1-9]\d{0,2}[.,'’ ]\d{3}")

_Figures = dict[int, WrittenNumber]
"""The figures of one column, by their row."""


def read_brackets(
    rows: list[list[str]], names: list[str], notes: set[str], *, aligned: set[int]
) -> list[Brackets]:
    """Returns what brackets mean in each column, judging by the whole table.

    `names` has a name for each column. `notes` has all the texts outside the records. The
    `aligned` columns had their signs in cells of their own, as only a statement has.
    """
    if not any("(" in text and split_figure(text) for row in rows for text in row):
        return ["unknown"] * len(names)
    columns = [_figures(rows, x) for x in range(len(names))]
    bracketed = [x for x, column in enumerate(columns) if _in_brackets(column)]
    is_label = [not _in_brackets(column) for column in columns]
    labels = [list(compress(row, is_label)) for row in rows]
    has_statistics = (
        any(map(_explains_brackets, notes))
        or any(_has_minus_signs_too(columns[x]) for x in bracketed)
        or _are_under_estimates([columns[x] for x in bracketed], labels)
    )
    doubtful = set(bracketed) - aligned
    asides = {x for x in doubtful if _is_an_aside(columns[x], names[x])}
    asides |= {x for x in bracketed if has_statistics or _NAMES_A_STATISTIC.search(names[x])}
    is_accounting = any(
        x in aligned
        or _shows_losses(columns[x], names[x], follows_figures=x > 0 and bool(columns[x - 1]))
        for x in set(bracketed) - asides
    )
    others: Brackets = "negative" if is_accounting else "unknown"
    return ["aside" if x in asides else others for x in range(len(names))]


def _figures(rows: list[list[str]], x: int) -> _Figures:
    found = (split_figure(row[x]) for row in rows)
    return {y: figure for y, figure in enumerate(found) if figure}


def _in_brackets(column: _Figures) -> list[WrittenNumber]:
    return [figure for figure in column.values() if figure.is_bracketed]


def _plain(column: _Figures) -> list[WrittenNumber]:
    return [figure for figure in column.values() if not figure.is_bracketed]


def _explains_brackets(note: str) -> bool:
    """True for a note such as "Standard errors in parentheses", unless it speaks of losses."""
    return bool(_IN_BRACKETS.search(note)) and not _NAMES_A_LOSS.search(note)


def _has_minus_signs_too(column: _Figures) -> bool:
    """A column that writes negatives with a minus sign has its brackets for something else."""
    has_minus = any(figure.has_minus for figure in column.values())
    return has_minus and not all(figure.is_money for figure in _in_brackets(column))


def _are_under_estimates(columns: list[_Figures], labels: list[list[str]]) -> bool:
    """True if the brackets are in rows that only add to the row above, as standard errors do."""
    rows = {y for column in columns for y in column if column[y].is_bracketed}
    # The models of a regression are numbered (1), (2), (3) across its top.
    rows -= {0} if all(_is_small(column[0]) for column in columns if 0 in column) else set()
    if not rows or 0 in rows:
        return False
    if any(any(label) for label in labels):
        return all(_adds_to(labels[y], labels[y - 1]) for y in rows)
    # Without labels, only the strict turns of a figure and a small one in brackets show it.
    is_large = any("," in x.digits and "." in x.digits for y in columns for x in _in_brackets(y))
    pairs = (pair for column in columns for pair in pairwise(column.values()))
    return (
        not is_large and len(rows) > 1 and all(a.is_bracketed != b.is_bracketed for a, b in pairs)
    )


def _adds_to(label: list[str], above: list[str]) -> bool:
    """True if a row has no label of its own, or is labelled as a statistic."""
    own = [text for text, other in zip(label, above, strict=True) if text != other]
    own = [text for text in own if text.lower() not in MISSING]
    return not own or any(map(_NAMES_A_STATISTIC.search, own))


def _is_an_aside(column: _Figures, name: str) -> bool:
    """True if a column's brackets hold note marks or years, whatever others hold."""
    last_name = name.rpartition(" / ")[2]
    if _NAMES_A_NOTE.search(last_name):
        return True
    bracketed = _in_brackets(column)
    plain = _plain(column)
    if all(not figure.unit and YEAR.fullmatch(figure.digits) for figure in column.values()):
        return True
    if not plain:
        return all(map(_is_small, bracketed)) and not _NAMES_A_BALANCE.search(name)
    # A mark in place of a value is not written as the values are.
    has_cents = all(re.search(r"[.,]\d\d?$", figure.digits) for figure in plain)
    return has_cents and any(map(_is_a_digit, bracketed))


def _shows_losses(column: _Figures, name: str, *, follows_figures: bool) -> bool:
    """True if a column's brackets can only be an accountant's."""
    bracketed = _in_brackets(column)
    if _NAMES_A_BALANCE.search(name):
        return True
    if _plain(column):
        has_money = any(figure.is_money for figure in column.values())
        return has_money or not all(map(_is_a_digit, bracketed)) or _has_a_total(column)
    # Brackets all the way down are mostly a remark on the figures beside them.
    return not follows_figures and any(
        figure.is_money or (not figure.unit and _CENTS_OR_THOUSANDS.search(figure.digits))
        for figure in bracketed
    )


def _has_a_total(column: _Figures) -> bool:
    """True if the last figure is the sum of the others, with those in brackets taken away."""
    *terms, total = (
        int(re.sub(r"\D", "", figure.digits)) * (-1 if figure.is_bracketed else 1)
        for figure in column.values()
    )
    return sum(terms) == total


def _is_small(figure: WrittenNumber) -> bool:
    return not figure.unit and bool(_SMALL.fullmatch(figure.digits))


def _is_a_digit(figure: WrittenNumber) -> bool:
    return not figure.unit and len(figure.digits) == 1
