"""Reads and writes sample.csv, which people fill in with a spreadsheet or in the browser."""

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import printable
from webstudy.runs.spreadsheets import Row, read_sheet
from webstudy.runs.user_files import read_text
from webstudy.runs.writers import write_csv

SAMPLE = "sample.csv"
COLUMNS = ("page_id", "url", "table_index", "label")

_SPELLINGS = {
    **dict.fromkeys(("data", "d"), "data"),
    **dict.fromkeys(("layout", "l"), "layout"),
    **dict.fromkeys(("", "?", "unsure"), ""),
}


@dataclass
class SampleRow:
    """One table that is to be labelled."""

    page_id: str
    url: str
    table_index: int
    written: str = ""
    """Its label, as the user has spelt it."""
    user_cells: tuple[tuple[str, str], ...] = ()
    """The cells in any columns that the user has added, as pairs of heading and text."""
    where: str = ""
    """Its file and line, for error messages."""

    @property
    def key(self) -> tuple[str, int]:
        return self.page_id, self.table_index

    @property
    def label(self) -> str:
        """It is `data`, `layout`, or empty."""
        return _SPELLINGS[self.written.lower()]


def read_sample(path: Path) -> list[SampleRow]:
    """Returns each table of the file once, or raises `BadInput` that names the line at fault."""
    try:
        text = read_text(path)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"cannot read {path}: {error}") from None
    sheet = read_sheet(text, "page_id")
    if not {"page_id", "table_index", "label"} <= set(sheet.headings):
        raise BadInput(f"{path} needs a header with the columns {', '.join(COLUMNS)}")
    for name in COLUMNS:
        if sheet.headings.count(name) > 1:
            raise BadInput(f"{path} has two columns called {name}: rename one of them")
    rows: dict[tuple[str, int], SampleRow] = {}
    for line in sheet.rows:
        row = _parse_row(sheet.headings, line, f"{path}, line {line.line}")
        first = rows.setdefault(row.key, row)
        if {first.label, row.label} == {"data", "layout"}:
            raise BadInput(f"{row.where}: this table has the other label on an earlier line")
        if not first.label:
            first.written = row.written
    return list(rows.values())


def write_sample(path: Path, rows: list[SampleRow]) -> None:
    """Writes the rows in UTF-8, with any columns that the user has added."""
    widest = max((row.user_cells for row in rows), key=len, default=())
    user_headings = [heading for heading, _ in widest]

    def cells(row: SampleRow) -> list[object]:
        texts = [text for _, text in row.user_cells]
        padding = [""] * (len(user_headings) - len(texts))
        return [row.page_id, row.url, row.table_index, row.written, *texts, *padding]

    write_csv(path, [*COLUMNS, *user_headings], map(cells, rows))


def _parse_row(headings: list[str], line: Row, where: str) -> SampleRow:
    cells = list(zip_longest(headings, line.cells, fillvalue=""))
    page_id, url, index, written = (dict(cells).get(name, "").strip() for name in COLUMNS)
    index = index.removesuffix(".0")
    if written.lower() not in _SPELLINGS:
        raise BadInput(f"{where}: a label is data, layout or empty, not {printable(written)!r:.40}")
    if not (index.isdecimal() and len(index) < 10):
        raise BadInput(f"{where}: table_index must be a whole number, not {printable(index)!r:.40}")
    if page_id[:2] in ("'=", "'+", "'-", "'@"):  # as it was escaped for a spreadsheet
        page_id = page_id[1:]
    user_cells = tuple(cell for cell in cells if cell[0] not in COLUMNS)
    return SampleRow(page_id, url, int(index), written, user_cells, where)
