"""Turns the rows of a list into names, and into a `Problem` for whatever is left out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from webstudy.items import Problem
from webstudy.runs.formatting import printable
from webstudy.runs.secrets import without_logins, without_secrets
from webstudy.runs.spreadsheets import Row, Sheet, as_heading, cells_of, read_sheet
from webstudy.studies.census.lists.cells import is_one_word, names_in, other_names
from webstudy.studies.census.lists.columns import NAME_HEADING, Choice, choose_columns
from webstudy.studies.census.names import Target

_SAMPLED_ROWS = 1000
_LONGEST_QUOTE = 80
_COMMENT = re.compile(r"\s#.*")
_LOGIN_WITHOUT_SCHEME = re.compile(r"(?<![\w.-])(?!mailto:)[\w.-]+:[^\s/:]+@")


class DomainList(NamedTuple):
    """The entries of a list, which can be read only once."""

    entries: Iterator[Target | Problem]
    note: str = ""
    """Says which column has the names, if there were others."""


def read_domain_list(text: str, file_name: str, column: str = "") -> DomainList:
    """Reads a file of names: a plain list, Tranco's `rank,domain`, or a spreadsheet's CSV.

    Raises `BadInput` if it is unclear which column has the names, and `column` does not say.
    """
    heading = NAME_HEADING
    if column and not column.isdecimal():
        heading = f"{heading}|{re.escape(as_heading(column))}"
    # The sample is spread over the list, as a sorted one may have all its empty cells first.
    step = 1 + text.count("\n") // _SAMPLED_ROWS
    choice = choose_columns(read_sheet(text, heading, names_in, step), column)
    reader = _RowReader(read_sheet(text, heading, names_in), choice, file_name)
    return DomainList(reader.entries(), choice.note)


class _RowReader:
    def __init__(self, sheet: Sheet, choice: Choice, file_name: str) -> None:
        self._sheet = sheet
        self._choice = choice
        self._file_name = file_name
        self._user_columns: dict[int, str] | None = None

    def entries(self) -> Iterator[Target | Problem]:
        yield from self._lost_to_the_header()
        for row in self._sheet.rows:
            cells = self._name_cells(row)
            names = [name for cell in cells for name in names_in(cell)]
            if not names:
                if not self._is_comment(row):
                    yield self._problem(row, "skipped, not a host name or URL", row.text)
                continue
            user_cells = self._user_cells(row)
            yield from (Target(name.name, name.scheme, user_cells) for name in names)
            left_out = " ".join(self._left_out(row, cells, names))
            if left_out:
                yield self._problem(row, "skipped, unlike the rest of the line", left_out)

    def _lost_to_the_header(self) -> Iterator[Problem]:
        """A list with no header seems to have one, if the name in its first row is misspelt."""
        header = self._sheet.header_row
        for cell in map(header.cell, self._choice.taken):
            if not names_in(cell) and any(other_names(cell, (), is_for_names=True)):
                yield self._problem(header, "skipped, taken for the header", header.text)

    def _name_cells(self, row: Row) -> list[str]:
        if len(row.cells) == 1:  # it is not laid out like the others, if they have columns
            cells = row.cells
        elif len(self._choice.taken) > 1:  # one line may be longer than any in the sample
            passed_over = self._choice.passed_over
            cells = [cell for number, cell in enumerate(row.cells) if number not in passed_over]
        else:
            cells = [row.cell(self._choice.taken[0])]
        if len(row.cells) == 1 and row.looks_like_a_comment:
            return []
        return [_COMMENT.sub("", cell) for cell in cells]

    def _is_comment(self, row: Row) -> bool:
        """Under a header, a line that begins with `#` is a comment only if no name is lost."""
        if not row.looks_like_a_comment:
            return False
        return len(row.cells) == 1 or not any(names_in(cell.lstrip("# ")) for cell in row.cells)

    def _left_out(self, row: Row, name_cells: list[str], names: list[Target]) -> Iterator[str]:
        """Yields the words of a row that may be meant as names, and are not among them."""
        # One line may hold the whole list, so nothing here searches a list for each cell.
        known = {target.name for target in names}
        taken_cells = set(name_cells)
        for cell in name_cells:
            if len(name_cells) > 1 or not is_one_word(cell):
                yield from other_names(cell, known, is_for_names=True)
        passed_over = () if self._is_shifted(row) else self._choice.passed_over
        for number, cell in enumerate(row.cells):
            if "." in cell and number not in passed_over and cell.strip() not in taken_cells:
                yield from other_names(_COMMENT.sub("", cell), known, is_for_names=False)
        for line in row.text.split("\n")[1:]:
            yield from self._swallowed(line, known)

    def _swallowed(self, line: str, known: set[str]) -> Iterator[str]:
        """Yields the names of a line within quotes that reads as a row: the quotes may be stray."""
        row = Row(0, line, cells_of(line, self._sheet.delimiter))
        if len(row.cells) >= max(2, len(self._sheet.header)):
            for cell in self._name_cells(row):
                yield from other_names(cell, known, is_for_names=False)

    def _is_shifted(self, row: Row) -> bool:
        """With more cells than headings, as after an unquoted comma, no column is certain."""
        width = len(self._sheet.header)
        return width > 1 and any(map(str.strip, row.cells[width:]))

    def _user_cells(self, row: Row) -> tuple[tuple[str, str], ...]:
        """Returns a row's other cells as pairs of heading and text."""
        if self._user_columns is None:
            self._user_columns = self._other_headings(row)
        is_shifted = self._is_shifted(row)
        return tuple(
            (heading, "" if is_shifted else without_logins(row.cell(at)))
            for at, heading in self._user_columns.items()
        )

    def _other_headings(self, first_row: Row) -> dict[int, str]:
        """Without a header, a leading number is `rank` and the others are `column_2` and so on."""
        headings = self._sheet.headings
        if not headings:
            headings = [f"column_{number + 1}" for number in range(len(first_row.cells))]
            if first_row.cell(0).isdecimal():
                headings[0] = "rank"
        taken = set(self._choice.taken)
        return {at: heading for at, heading in enumerate(headings) if heading and at not in taken}

    def _problem(self, row: Row, what: str, text: str) -> Problem:
        text = _LOGIN_WITHOUT_SCHEME.sub("", without_secrets(text))
        quote = printable(text)[:_LONGEST_QUOTE]
        return Problem(printable(f"{self._file_name}, line {row.line}"), f"{what}: {quote}")
