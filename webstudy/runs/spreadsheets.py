"""The one reader of lists that people type, or save from a spreadsheet.

It finds the delimiter and the header. It passes over a `sep=` line, title rows and blank rows.
"""

import csv
import itertools
import re
from collections.abc import Callable, Iterator
from statistics import median_low
from typing import NamedTuple

_SAMPLE_LINES = 200
_TITLE_ROWS = 10
_DELIMITERS = ",;\t"
_TYPED_DELIMITERS = (*_DELIMITERS, "|", "", " ")  # with "", the whole line is one cell

# Only quotes around a whole cell let it go on over several lines. Any other, as in 5", is text.
_CELL = r' *+"(?:[^"]|"")*+" *+(?![^,;\t\n])|[^,;\t\n]*+'
_RECORD = re.compile(rf"((?:{_CELL})(?:[,;\t](?:{_CELL}))*+)\n?")
_NO_ROW = re.compile(r'[\s,;"]*|sep=.\s*')
# A row may begin with a spreadsheet's error value, such as #N/A, which is no comment.
_COMMENT_LINE = re.compile(r'[\s"]*#(?!(?:N/A|[A-Z/0]+[!?]|)"?[,;\t]).*')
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

    @property
    def looks_like_a_comment(self) -> bool:
        return _COMMENT_LINE.fullmatch(self.text) is not None


class Sheet(NamedTuple):
    """A list's header, if it has one, and the rows below it."""

    header_row: Row
    delimiter: str
    rows: Iterator[Row]

    @property
    def header(self) -> list[str]:
        return [cell.strip() for cell in self.header_row.cells]

    @property
    def headings(self) -> list[str]:
        """The header's cells in lower case, with `_` for each space."""
        return list(map(as_heading, self.header))


class _Dialect(NamedTuple):
    delimiter: str
    header: Row | None = None


def read_sheet(text: str, heading: str, is_value: Recogniser | None = None, step: int = 1) -> Sheet:
    """Reads a list whose header has a cell that matches the pattern `heading`.

    If `is_value` can tell the wanted values from other text, the header may be any, or none. Such a
    list may be typed, and so have `#` comments, unless it has a header of several columns: there a
    `#` is part of a cell. With a `step`, only a sample of the rows is given.
    """
    pattern = re.compile(heading)
    records = _without_comments(_records(text)) if is_value else _records(text)
    sample = list(itertools.islice(records, _SAMPLE_LINES))
    # A lone line with no value may be the header of rows that all begin with a rank, such as #1.
    if is_value and len(sample) == 1 and not is_value(sample[0][1]):
        sample += itertools.islice(_records_below(sample[0][0], text), _SAMPLE_LINES)
    dialect = _by_values(sample, pattern, is_value) if is_value else _by_heading(sample, pattern)
    header = dialect.header
    if is_value and header is None:
        header = _header_in_a_comment(text, dialect.delimiter, pattern)
    header = header or Row(0, "", [])
    below = _records_below(header.line, text)
    sampled: Iterator[tuple[int, str]] = itertools.islice(below, 0, None, step)
    if is_value and len(header.cells) < 2:
        sampled = _without_comments(sampled)
    rows = (Row(line, text, cells_of(text, dialect.delimiter)) for line, text in sampled)
    return Sheet(header, dialect.delimiter, rows)


def cells_of(text: str, delimiter: str) -> list[str]:
    """Splits one row."""
    if not delimiter:
        return [text.strip().strip('"')]
    if delimiter == " ":
        text = text.strip()
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [""])
    except csv.Error:
        return [text]


def as_heading(cell: str) -> str:
    return "_".join(cell.lower().split())


def _records(text: str) -> Iterator[tuple[int, str]]:
    """Yields each row's line number and text."""
    line = 1
    for match in _RECORD.finditer(text):
        record = match[1]
        if not _NO_ROW.fullmatch(record):
            yield line, record
        line += 1 + record.count("\n")


def _records_below(line: int, text: str) -> Iterator[tuple[int, str]]:
    return itertools.dropwhile(lambda record: record[0] <= line, _records(text))


def _without_comments(records: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for line, text in records:
        if "#" not in text:
            yield line, text
        elif not _COMMENT_LINE.fullmatch(text):
            yield line, _TRAILING_COMMENT.sub("", text)


def _split(records: list[tuple[int, str]], delimiter: str) -> list[Row]:
    return [Row(line, text, cells_of(text, delimiter)) for line, text in records]


def _by_heading(records: list[tuple[int, str]], heading: re.Pattern[str]) -> _Dialect:
    """Tries the delimiter that gives the most columns first."""
    splits = {each: _split(records[:_TITLE_ROWS], each) for each in _DELIMITERS}

    def width(delimiter: str) -> int:
        return max((len(row.cells) for row in splits[delimiter]), default=0)

    for delimiter in sorted(splits, key=width, reverse=True):
        for row in splits[delimiter]:
            if any(heading.fullmatch(as_heading(cell)) for cell in row.cells):
                return _Dialect(delimiter, row)
    return _Dialect(",")


def _by_values(
    records: list[tuple[int, str]], heading: re.Pattern[str], is_value: Recogniser
) -> _Dialect:
    """Takes the delimiter that gives a known heading, or else the most rows with a value."""
    scores: list[tuple[tuple[int, ...], _Dialect]] = []
    for delimiter in _TYPED_DELIMITERS:
        rows = _split(records, delimiter)
        has_value = [any(map(is_value, row.cells)) for row in rows]
        first = has_value.index(True) if any(has_value) else 0
        known = _known_header(rows, heading, is_value)
        header = known or _unknown_header(rows[:first])
        widths = [len(row.cells) for row in rows] or [1]
        splits_most_rows = median_low(widths) > 1
        if delimiter == " ":  # it splits headings and company names too, so it is the last resort
            score = (False, sum(has_value), False, 0)
        else:
            score = (bool(known), sum(has_value), bool(header), median_low(widths))
        if splits_most_rows or not delimiter or (known and len(known.cells) > 1):
            scores.append((score, _Dialect(delimiter, header)))
    return max(scores, key=lambda scored: scored[0])[1]


def _known_header(rows: list[Row], heading: re.Pattern[str], is_value: Recogniser) -> Row | None:
    """Finds the first row in which a known heading has no value above it.

    If there are values above or beside it, it must have one below it too.
    """
    filled: set[int] = set()
    for number, row in enumerate(rows, 1):
        columns = range(len(row.cells))
        values = {column for column in columns if is_value(row.cell(column))}
        headings = {column for column in columns if heading.fullmatch(as_heading(row.cell(column)))}
        cells_below = (each.cell(at) for at in headings - values for each in rows[number:])
        # Another heading may have the form of a value, as R's `Company.Name` has.
        is_plain = values <= headings and not filled
        if headings - filled and (is_plain or any(map(is_value, cells_below))):
            return row
        if values and (filled or len(list(filter(str.strip, row.cells))) > 2):
            break  # this is no title, so the values have begun
        filled |= values
    return None


def _header_in_a_comment(text: str, delimiter: str, heading: re.Pattern[str]) -> Row | None:
    """Finds a header such as `#Company,Website` among the comments at the top."""
    if not delimiter.strip(" "):
        return None
    for line, record in itertools.islice(_records(text), _TITLE_ROWS):
        if not _COMMENT_LINE.fullmatch(record):
            break
        cells = cells_of(record.replace("#", "", 1), delimiter)
        if len(cells) > 1 and any(heading.fullmatch(as_heading(cell)) for cell in cells):
            return Row(line, record, cells)
    return None


def _unknown_header(above: list[Row]) -> Row | None:
    """Finds a header with unfamiliar headings. Without one, these rows are bad lines."""
    for row in above:
        cells = list(filter(None, map(str.strip, row.cells)))
        if len(cells) > 1 and not any(cell[0].isdigit() for cell in cells):
            return row
    return above[0] if above and above[0].cell(0).lower() in ("name", "names") else None
