"""Reads `domains=FILE`: a plain list, Tranco's `rank,domain`, or a spreadsheet's CSV."""

import re
from collections.abc import Iterator
from pathlib import Path

from webstudy.items import Problem
from webstudy.runs.formatting import printable
from webstudy.runs.spreadsheets import Row, Sheet, as_written, read_sheet, text_lines
from webstudy.studies.census.names import Target, read_target

_HEADING = (
    r"(?:(?:root|web|site|home)_?)?"
    r"(?:domain|host|url|uri|site|website|page|homepage|origin|link|address)s?(?:_?names?)?"
)


def read_domain_list(path: Path) -> Iterator[Target | Problem]:
    """Yields each name in the file, and a problem for each line that has none."""
    with path.open("rb") as file:
        sheet = read_sheet(
            text_lines(file, str(path), "surrogateescape"), _HEADING, is_value=read_target
        )
        own: dict[int, str] | None = None
        for row in sheet.rows:
            target = read_target(row.cell(sheet.column))
            if target and own is None:
                own = _own_columns(sheet, row)
            if target and own:
                target = Target(target.name, target.scheme, _own_cells(sheet, row, own))
            follows_the_header = sheet.headings and len(row.cells) > max(1, sheet.column)
            if target is None and not follows_the_header:
                target = _only_name(row.text)
            yield target or Problem(
                printable(f"{path.name}, line {row.line}"),
                f"skipped, not a host name or URL: {printable(row.text)[:80]}",
            )


def _own_columns(sheet: Sheet, first: Row) -> dict[int, str]:
    """Gives the heading of each column but that of the names, made up if there is no header."""
    headings = sheet.headings or [f"column_{number + 1}" for number in range(len(first.cells))]
    if not sheet.headings and sheet.column and first.cell(0).isdecimal():
        headings[0] = "rank"
    return {at: heading for at, heading in enumerate(headings) if heading and at != sheet.column}


def _own_cells(sheet: Sheet, row: Row, own: dict[int, str]) -> tuple[tuple[str, str], ...]:
    """In a row with more cells than the header, it is unknown which cell is in which column."""
    is_shifted = sheet.headings and any(map(str.strip, row.cells[len(sheet.headings) :]))
    return tuple((name, "" if is_shifted else as_written(row.cell(x))) for x, name in own.items())


def _only_name(line: str) -> Target | None:
    """Finds the name in a line that is not laid out like the others."""
    found = set(map(read_target, re.split("[,;\t]", line))) - {None}
    return found.pop() if len(found) == 1 else None
