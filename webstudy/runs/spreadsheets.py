"""The one reader of lists that people type, or save from a spreadsheet.

It finds the delimiter, the header and the wanted column. It passes over a `sep=` line,
title rows and blank rows.
"""

import csv
import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

_SAMPLE_LINES = 200
_TITLE_ROWS = 10
_LINES_IN_A_CELL = 100
_DELIMITERS = ",;\t"
_TYPED_DELIMITERS = ("", *_DELIMITERS, "|", " ")  # with "", the whole line is one cell

_LINE = re.compile(r".*\n|.+")
_SEPARATOR_LINE = re.compile(r"sep=.\s*")
_BLANK = re.compile(r'[\s,;"]*')
_QUOTED_CELL = re.compile(r'[,;\t]"|"[,;\t]')
# A row may begin with a spreadsheet's error value, such as #N/A, which is no comment.
_COMMENT_LINE = re.compile(r'[\s"]*#(?!(?:N/A|[A-Z/0]+[!?]|)"?[,;\t])')
# Under a header, a row may also begin with a rank such as #1.
_NUMBERED_ROW = re.compile(r'[\s"]*#\d.*[,;\t]')
# Where another column follows, the # is part of a cell.
_TRAILING_COMMENT = re.compile(r'\s#(?:[^",;\t]|, )*$')

Recogniser = Callable[[str], object]


class Row(NamedTuple):
    """One row of a list. `line` is where it begins in the file, from 1."""

    line: int
    text: str
    cells: list[str]

    def cell(self, column: int) -> str:
        """Gives a cell without the spaces around it. A short row ends in empty cells."""
        return self.cells[column].strip() if column < len(self.cells) else ""


class Sheet(NamedTuple):
    """The rows below the header, and the number of the wanted column."""

    headings: list[str]
    """The header's cells in lower case, with `_` for each space. A list may have none."""
    column: int
    rows: Iterator[Row]


class _Dialect(NamedTuple):
    delimiter: str
    column: int
    top_rows: int
    """How many rows the titles and the header take."""


def read_sheet(text: str, heading: str, is_value: Recogniser | None = None) -> Sheet:
    """Finds the column whose heading matches the pattern `heading`, or else takes the first.

    If `is_value` can tell the wanted values from other text, the list needs no header: the column
    with the most such values is taken. Such a list may be typed, and so have `#` comments.
    """
    # io.StringIO would copy the text at four bytes a character: 100 MB for a million names.
    lines = (line[0] for line in _LINE.finditer(text))
    records = _records(lines, is_typed=is_value is not None)
    sample = list(itertools.islice(records, _SAMPLE_LINES))
    texts = [text for _, text in sample]
    pattern = re.compile(heading)
    if is_value:
        texts = [_TRAILING_COMMENT.sub("", text) for text in texts]
    dialect = _by_values(texts, pattern, is_value) if is_value else _by_heading(texts, pattern)
    header = _cells(texts[dialect.top_rows - 1], dialect.delimiter) if dialect.top_rows else []
    below: Iterator[tuple[int, str]] = itertools.chain(sample[dialect.top_rows :], records)
    if is_value and len(header) < 2:
        below = (entry for entry in below if not _COMMENT_LINE.match(entry[1]))
    if is_value and len(header) <= dialect.column + 1:  # or the # is in a cell of the user's own
        below = ((line, _TRAILING_COMMENT.sub("", text)) for line, text in below)
    rows = (Row(line, text, _cells(text, dialect.delimiter)) for line, text in below)
    return Sheet(list(map(_as_heading, header)), dialect.column, rows)


def _records(lines: Iterator[str], is_typed: bool) -> Iterator[tuple[int, str]]:
    """Yields each row's line number and text. A quoted cell may go on over several lines."""
    numbered = enumerate(lines, 1)
    ahead: deque[tuple[int, str]] = deque()
    while True:
        entry = ahead.popleft() if ahead else next(numbered, None)
        if entry is None:
            return
        number, text = entry
        is_comment = is_typed and _COMMENT_LINE.match(text) and not _NUMBERED_ROW.match(text)
        if is_comment or _SEPARATOR_LINE.fullmatch(text):
            continue
        if text.count('"') % 2:
            ahead.extend(itertools.islice(numbered, _LINES_IN_A_CELL - len(ahead)))
            end = next((i for i, (_, more) in enumerate(ahead) if more.count('"') % 2), None)
            # In a typed list, two stray quotes must not swallow the lines between them.
            if end is not None and (not is_typed or _QUOTED_CELL.search(text + ahead[end][1])):
                text += "".join(ahead.popleft()[1] for _ in range(end + 1))
        text = text.rstrip("\n")
        if not _BLANK.fullmatch(text):
            yield number, text


def _cells(text: str, delimiter: str) -> list[str]:
    if not delimiter:
        return [text.strip().strip('"')]
    if delimiter == " ":
        text = text.strip()
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [""])
    except csv.Error:
        return [text]


def _as_heading(cell: str) -> str:
    return cell.strip().lower().replace(" ", "_")


def _by_heading(texts: list[str], heading: re.Pattern[str]) -> _Dialect:
    """Tries the delimiter that gives the most columns first."""
    splits = {each: [_cells(text, each) for text in texts[:_TITLE_ROWS]] for each in _DELIMITERS}
    for delimiter in sorted(splits, key=lambda each: -max(map(len, splits[each]), default=0)):
        for number, row in enumerate(splits[delimiter], 1):
            for column, cell in enumerate(row):
                if heading.fullmatch(_as_heading(cell)):
                    return _Dialect(delimiter, column, number)
    return _Dialect(",", 0, 0)


def _by_values(texts: list[str], heading: re.Pattern[str], is_value: Recogniser) -> _Dialect:
    """Takes the delimiter and the column that give the most values. A heading counts most."""
    scores = Counter({_Dialect("", 0, 0): 0})
    for delimiter in _TYPED_DELIMITERS:
        rows = [Row(0, text, _cells(text, delimiter)) for text in texts]
        if delimiter and 2 * sum(len(row.cells) > 1 for row in rows) <= len(rows):
            continue
        found = Counter(i for row in rows for i, cell in enumerate(row.cells) if is_value(cell))
        for column, count in sorted(found.items()):
            first = next(i for i, row in enumerate(rows) if is_value(row.cell(column)))
            headings = (_as_heading(row.cell(column)) for row in rows[:first])
            named = next((i for i, x in enumerate(headings, 1) if heading.fullmatch(x)), 0)
            top_rows = named or _unknown_header(rows[:first])
            scores[_Dialect(delimiter, column, top_rows)] = count + (len(rows) if named else 0)
    return scores.most_common(1)[0][0]


def _unknown_header(above: list[Row]) -> int:
    """Counts the rows up to a header with unfamiliar headings. Without one, they are bad lines."""
    for number, row in enumerate(above, 1):
        cells = [cell.strip() for cell in row.cells]
        if len(cells) > 1 and all(cell and not cell[0].isdigit() for cell in cells):
            return number
    return 1 if above and above[0].cell(0).lower() in ("name", "names") else 0
