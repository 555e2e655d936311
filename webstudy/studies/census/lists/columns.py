"""Chooses the column of a list that has the names.

A spreadsheet may have several columns of addresses. Those of Twitter or Wikipedia have one host in
every row, whereas the sites that the list is about tell its rows apart.
"""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from webstudy.pages.urls import site_of
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import printable
from webstudy.runs.spreadsheets import Row, Sheet, as_heading
from webstudy.studies.census.lists.cells import evident_name, names_in

_SITE_WORD = r"(?:(?:root|web|site|home)_?)?(?:domain|host|url|uri|site|website|homepage|origin)s?"
_VAGUE_WORD = r"(?:(?:root|web|site|home)_?)?(?:page|link|address)(?:es|s)?"
NAME_HEADING = (
    r"web|www|webseite|(?:site|sitio|sito)_web"
    rf"|(?:{_SITE_WORD}|{_VAGUE_WORD})(?:_?(?:{_SITE_WORD}|{_VAGUE_WORD}|names?))*"
)
"""The pattern of a heading that says nothing but "these are sites"."""

_MOST_COLUMNS_NAMED = 20


class BadColumn(ValueError):
    """The list has no such column as the user has asked for."""


class ColumnSample(NamedTuple):
    """What a sample of the rows has in one column."""

    number: int
    """From 0, whereas users count from 1."""
    heading: str
    names: list[str]
    """The first name of each cell that has one."""
    filled: int
    """How many cells are not empty."""

    @property
    def title(self) -> str:
        return f'"{printable(self.heading)}"' if self.heading else str(self.number + 1)

    @property
    def distinct(self) -> int:
        return len(set(self.names))

    @property
    def repeats(self) -> bool:
        """True if its cells lead to few sites, again and again."""
        return bool(self.names) and 2 * len(set(map(site_of, self.names))) <= len(self.names)

    @property
    def holds_other_data(self) -> bool:
        return 2 * len(self.names) < self.filled

    @property
    def heading_rank(self) -> int:
        """It is 2 for `Website URL`, 1 for `Shop URL` or `Link`, and 0 for `Twitter`."""
        heading = as_heading(self.heading)
        words = re.findall("[a-z]+", heading)
        if re.fullmatch(NAME_HEADING, heading):
            return 1 if heading in ("link", "links") else 2
        return int(any(re.fullmatch(NAME_HEADING, word) for word in words))


class Choice(NamedTuple):
    """The numbers of the columns that have the names, and what to tell the user about that."""

    taken: list[int]
    passed_over: set[int]
    """The columns whose names are known not to be wanted."""
    note: str = ""


def choose_columns(sheet: Sheet, wanted: str) -> Choice:
    """Chooses by the sheet's rows, unless `wanted` is a heading or a number from 1.

    Raises `BadInput` if the choice is unclear, and `BadColumn` if `wanted` is of no use.
    """
    columns = _columns(sheet.header, list(sheet.rows))
    has_header = len(sheet.header) > 1
    with_names = [column for column in columns if column.names]
    if wanted:
        taken = [_named(wanted, columns)]
    elif not with_names or _are_sites_missing(columns):
        taken = [max(columns, key=lambda column: column.heading_rank)]
    elif has_header or any(column.holds_other_data for column in columns):
        taken = [_most_telling(with_names)]
    else:  # nothing but names, several on a line
        most = max(column.distinct for column in columns)
        taken = [each for each in columns if not each.repeats or each.distinct == most]
    numbers = {column.number for column in taken}
    others = [column for column in columns if column.number not in numbers]
    passed_over = {column.number for column in others if wanted or has_header or column.repeats}
    had_a_choice = has_header or any(column.names for column in others)
    titles = " and ".join(column.title for column in taken)
    note = f"The names are taken from column {titles}." if had_a_choice else ""
    return Choice(sorted(numbers), passed_over, note)


def _columns(header: Sequence[str], rows: list[Row]) -> list[ColumnSample]:
    widths = [len(row.cells) for row in rows]
    width = len(header) if len(header) > 1 else max(widths, default=1)
    headings = [*header, *[""] * width]
    columns = [_column(number, headings[number], rows) for number in range(width)]
    # File names and version numbers have the form of host names, as the names of an intranet do.
    evident = [each._replace(names=list(filter(evident_name, each.names))) for each in columns]
    if not any(column.names for column in evident):
        return columns
    return [
        column if column.heading_rank == 2 else narrowed
        for column, narrowed in zip(columns, evident, strict=True)
    ]


def _column(number: int, heading: str, rows: list[Row]) -> ColumnSample:
    cells = [cell for row in rows if (cell := row.cell(number))]
    names = [found[0].name for found in map(names_in, cells) if found]
    return ColumnSample(number, heading, names, len(cells))


def _named(wanted: str, columns: list[ColumnSample]) -> ColumnSample:
    matches = [column for column in columns if as_heading(column.heading) == as_heading(wanted)]
    matches = matches or [column for column in columns if str(column.number + 1) == wanted]
    if len(matches) > 1:
        raise BadColumn("the list has two columns of that name, so give its number")
    if not matches:
        titles = ", ".join(column.title for column in columns[:_MOST_COLUMNS_NAMED])
        raise BadColumn(f"the list has no such column, only {titles}")
    return matches[0]


def _are_sites_missing(columns: list[ColumnSample]) -> bool:
    """True if the column that is headed for sites is empty, and no other tells the rows apart."""
    headed = [column for column in columns if column.heading_rank == 2]
    if not headed or any(column.filled for column in headed):
        return False
    return all(column.distinct <= 1 or column.repeats for column in columns)


def _most_telling(columns: list[ColumnSample]) -> ColumnSample:
    """Returns the column that tells the rows apart. Among several that do, the heading decides."""
    most = max(column.distinct for column in columns)
    telling = [
        column
        for column in columns
        if 2 * column.distinct > most
        or (column.heading_rank == 2 and (column.distinct > 1 or not column.repeats))
    ]
    best_rank = max(column.heading_rank for column in telling)
    best_headed = [column for column in telling if column.heading_rank == best_rank]
    # If the heading is for one column and the sites are for another, neither decides.
    candidates = [column for column in best_headed if not column.repeats] or [
        column for column in telling if column in best_headed or not column.repeats
    ]
    best = max(candidates, key=lambda column: column.distinct)
    # `Domain` and `URL` may well say the same.
    if all(set(column.names) <= set(best.names) for column in candidates):
        return best
    titles = " or ".join(f"{column.title} (such as {column.names[0]})" for column in candidates)
    example = shlex.quote(printable(best.heading) or str(best.number + 1))
    raise BadInput(f"the list's names may be in column {titles}: choose, as in column={example}")
