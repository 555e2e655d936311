"""Reads `domains=FILE`: a plain list, Tranco's `rank,domain`, or a spreadsheet's CSV."""

import csv
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from webstudy.census.names import Target, read_target
from webstudy.items import Problem
from webstudy.reporting.text import printable
from webstudy.runs.errors import BadInput

_SAMPLE_LINES = 200
_DELIMITERS = ",;\t| "
_LINES_IN_A_CELL = 100
# A row may begin with a spreadsheet's error value, such as #N/A.
_COMMENT_LINE = re.compile(r'[\s"]*#(?!(?:N/A|[A-Z/0]+[!?])"?[,;\t])|sep=.$')
# Not where a column follows: there the # is part of a cell.
_TRAILING_COMMENT = re.compile(r'\s#(?:[^",;\t]|, )*$')
_BLANK = re.compile(r'[\s,;"]*')
_QUOTED_CELL = re.compile(r'[,;\t]"|"[,;\t]')
_NAME_COLUMN = re.compile(
    r"(?:(?:root|web|site|home) ?)?"
    r"(?:domain|host|url|uri|site|website|page|homepage|origin|link|address)s?(?: ?names?)?"
)


def read_domain_list(path: Path) -> Iterator[Target | Problem]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = _records(file)
        sample = list(itertools.islice(lines, _SAMPLE_LINES))
        if any("\0" in line for _, line in sample[:3]):
            raise BadInput(f"{path} is not UTF-8 text: unpack it, or save it as CSV UTF-8")
        delimiter, column = _layout([line for _, line in sample])
        header_ends = _header_length([_cells(line, delimiter) for _, line in sample], column)
        for number, line in itertools.chain(sample[header_ends:], lines):
            cells = _cells(line, delimiter)
            target = read_target(cells[column]) if column < len(cells) else None
            if target is None and not (header_ends and column < len(cells) > 1):
                target = _only_name(line)
            what = "skipped, not a host name or URL"
            yield target or Problem(
                printable(f"{path.name}, line {number}"), f"{what}: {printable(line)[:80]}"
            )


def _records(file: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines without comments and blanks; a quoted cell may go on over several."""
    lines = enumerate(file, 1)
    ahead: deque[tuple[int, str]] = deque()
    while entry := ahead.popleft() if ahead else next(lines, None):
        number, line = entry
        if _COMMENT_LINE.match(line):
            continue
        if line.count('"') % 2:
            ahead.extend(itertools.islice(lines, _LINES_IN_A_CELL - len(ahead)))
            end = next((i for i, (_, more) in enumerate(ahead) if more.count('"') % 2), None)
            if end is not None and _QUOTED_CELL.search(line + ahead[end][1]):
                line += "".join(ahead.popleft()[1] for _ in range(end + 1))
        line = _TRAILING_COMMENT.sub("", line.rstrip("\n"))
        if not _BLANK.fullmatch(line):
            yield number, line


def _only_name(line: str) -> Target | None:
    """For a line that is not laid out like the others."""
    found = {target for cell in re.split("[,;\t]", line) if (target := read_target(cell))}
    return found.pop() if len(found) == 1 else None


def _cells(line: str, delimiter: str) -> list[str]:
    if not delimiter:
        return [line.strip().strip('"')]
    if delimiter == " ":
        line = line.strip()
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [""])
    except csv.Error:
        return [line]


def _layout(lines: list[str]) -> tuple[str, int]:
    """The delimiter and the column that give the most names; a column's heading counts most."""
    scores: Counter[tuple[str, int]] = Counter({("", 0): 0})
    for delimiter in ("", *_DELIMITERS):
        rows = [_cells(line, delimiter) for line in lines]
        if delimiter and 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            continue
        found = Counter(i for row in rows for i, cell in enumerate(row) if read_target(cell))
        for column, count in sorted(found.items()):
            heading = rows[: _header_length(rows, column)][-1:]
            is_named = any(_is_heading(row, column) for row in heading)
            scores[delimiter, column] = count + is_named * len(rows)
    return scores.most_common(1)[0][0]


def _header_length(rows: list[list[str]], column: int) -> int:
    """How many rows at the top are a title and a header. Any other row there is a bad line."""
    cells = (row[column] if column < len(row) else "" for row in rows)
    above = rows[: next((i for i, cell in enumerate(cells) if read_target(cell)), 0)]
    for index, row in enumerate(above):
        if _is_heading(row, column):
            return index + 1
    for index, row in enumerate(above):
        if len(row) > 1 and all(cell.strip() and not cell.strip()[0].isdigit() for cell in row):
            return index + 1
    return int(bool(above) and above[0][0].strip().lower() in ("name", "names"))


def _is_heading(row: list[str], column: int) -> bool:
    heading = row[column].strip().lower().replace("_", " ") if column < len(row) else ""
    return bool(_NAME_COLUMN.fullmatch(heading))
