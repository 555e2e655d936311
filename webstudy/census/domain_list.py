"""Reads `domains=FILE`: a plain list, Tranco's `rank,domain`, or a spreadsheet's CSV."""

import re
from collections.abc import Iterator
from pathlib import Path

from webstudy.census.names import Target, read_target
from webstudy.items import Problem
from webstudy.reporting.text import printable
from webstudy.runs.spreadsheets import read_sheet, text_lines

_HEADING = (
    r"(?:(?:root|web|site|home)_?)?"
    r"(?:domain|host|url|uri|site|website|page|homepage|origin|link|address)s?(?:_?names?)?"
)


def read_domain_list(path: Path) -> Iterator[Target | Problem]:
    """Yields each name in the file, and a problem for each line that has none."""
    with path.open("rb") as file:
        sheet = read_sheet(text_lines(file, str(path)), _HEADING, is_value=read_target)
        for row in sheet.rows:
            target = read_target(row.cell(sheet.column))
            follows_the_header = sheet.headings and len(row.cells) > max(1, sheet.column)
            if target is None and not follows_the_header:
                target = _only_name(row.text)
            yield target or Problem(
                printable(f"{path.name}, line {row.line}"),
                f"skipped, not a host name or URL: {printable(row.text)[:80]}",
            )


def _only_name(line: str) -> Target | None:
    """Finds the name in a line that is not laid out like the others."""
    found = set(map(read_target, re.split("[,;\t]", line))) - {None}
    return found.pop() if len(found) == 1 else None
