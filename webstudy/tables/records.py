"""Turns the rows under a table's header into typed columns."""

from itertools import compress
from typing import NamedTuple

from webstudy.tables.amounts import join_amounts
from webstudy.tables.brackets import read_brackets
from webstudy.tables.grid import Slots
from webstudy.tables.values import TEXT, TypedColumn, has_english_currency, read_column


class TableBody(NamedTuple):
    """The drawn rows under a header."""

    rows: list[list[str]]
    slots: Slots
    non_records: set[int]
    """The rows that head a section or repeat the header."""
    run_together: set[int]
    """The columns in which a cell has numbers on two lines."""


class NamedColumn(NamedTuple):
    """A column of the typed frame. Its name may be blank."""

    name: str
    texts: list[str]
    typed: TypedColumn


def column_names(head: list[list[str]]) -> list[str]:
    """Joins the header rows of each column."""
    return [" / ".join(dict.fromkeys(filter(None, column))) for column in zip(*head, strict=True)]


def read_columns(
    body: TableBody, head: list[list[str]], width: int, *, caption: str, is_english: bool
) -> list[NamedColumn]:
    """Types each column. What is in a row that is no record counts as missing."""
    blank = [""] * width
    records = [blank if y in body.non_records else row for y, row in enumerate(body.rows)]
    records, moved_to = join_amounts(records, body.slots, head)
    names = column_names(head) or blank
    if head and moved_to:
        names = _names_after_joining(head, records, moved_to)
    notes = {caption, *names, *(text for y in body.non_records for text in body.rows[y])}
    brackets = read_brackets(records, names, notes, aligned=set(moved_to.values()))
    if moved_to or "negative" in brackets:  # a statement has its currency on only a few figures
        is_english = is_english or any(has_english_currency(x) for row in records for x in row)

    def typed(x: int, rows: list[list[str]]) -> TypedColumn:
        column = read_column([row[x] for row in rows], is_english=is_english, brackets=brackets[x])
        return TEXT if column.type != "date" and x in body.run_together else column

    shown = [body.rows[y] if y in body.non_records else row for y, row in enumerate(records)]
    types = [typed(x, records) for x in range(width)]
    is_text = [each.type == "text" for each in types]
    narrow = (shown[y] for y in body.non_records if 0 < sum(map(bool, shown[y])) <= width / 2)
    if (types and not any(is_text)) or not all(any(compress(row, is_text)) for row in narrow):
        types[0] = typed(0, shown)  # or the names of the sections would be lost
    return [NamedColumn(names[x], [row[x] for row in shown], types[x]) for x in range(width)]


def _names_after_joining(
    head: list[list[str]], records: list[list[str]], moved_to: dict[int, int]
) -> list[str]:
    """Gives the names above columns of signs to their amounts, and none to the gaps between."""
    rows = [row.copy() for row in head]
    for row in rows:
        for x, main in moved_to.items():
            row[main] = row[main] or row[x]
            row[x] = ""
    names = column_names(rows)
    amounts = {names[main] for main in moved_to.values()}
    is_a_gap = [not any(texts) for texts in zip(*records, strict=True)]
    return ["" if is_a_gap[x] and name in amounts else name for x, name in enumerate(names)]
