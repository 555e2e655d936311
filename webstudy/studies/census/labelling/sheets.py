"""Reads and writes sample.csv, which people fill in with a spreadsheet or in the browser."""

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import printable
from webstudy.runs.spreadsheets import Row, as_written, read_sheet, text_lines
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
    others: tuple[tuple[str, str], ...] = ()
    """The cells in any columns that the user has added, each after its heading."""
    where: str = ""

    @property
    def key(self) -> tuple[str, int]:
        return self.page_id, self.table_index

    @property
    def label(self) -> str:
        """It is `data`, `layout`, or empty."""
        return _SPELLINGS[self.written.lower()]


def read_sample(path: Path) -> list[SampleRow]:
    """Gives each table of the file once, or raises `BadInput` that names the line at fault."""
    found: dict[tuple[str, int], SampleRow] = {}
    try:
        with path.open("rb") as file:
            sheet = read_sheet(text_lines(file, str(path), "surrogateescape"), "page_id")
            if not {"page_id", "table_index", "label"} <= set(sheet.headings):
                raise BadInput(f"{path} needs a header with the columns {', '.join(COLUMNS)}")
            for name in COLUMNS:
                if sheet.headings.count(name) > 1:
                    raise BadInput(f"{path} has two columns called {name}: rename one of them")
            for line in sheet.rows:
                row = _row(sheet.headings, line, f"{path}, line {line.line}")
                earlier = found.setdefault(row.key, row)
                if {earlier.label, row.label} == {"data", "layout"}:
                    raise BadInput(
                        f"{row.where}: this table has the other label on an earlier line"
                    )
                earlier.written = earlier.written if earlier.label else row.written
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    return list(found.values())


def write_sample(path: Path, rows: list[SampleRow]) -> None:
    added = [heading for heading, _ in max((row.others for row in rows), key=len, default=())]
    cells = (
        [row.page_id, row.url, row.table_index, row.written, *(cell for _, cell in row.others)]
        + [""] * (len(added) - len(row.others))
        for row in rows
    )
    write_csv(path, [*COLUMNS, *added], cells)


def _row(headings: list[str], line: Row, where: str) -> SampleRow:
    cells = list(zip_longest(headings, map(as_written, line.cells), fillvalue=""))
    page_id, url, index, written = (dict(cells).get(name, "").strip() for name in COLUMNS)
    index = index.removesuffix(".0")
    if written.lower() not in _SPELLINGS:
        raise BadInput(f"{where}: a label is data, layout or empty, not {printable(written)!r:.40}")
    if not (index.isdecimal() and len(index) < 10):
        raise BadInput(f"{where}: table_index must be a whole number, not {printable(index)!r:.40}")
    if page_id[:2] in ("'=", "'+", "'-", "'@"):  # as it was escaped for a spreadsheet
        page_id = page_id[1:]
    others = tuple(cell for cell in cells if cell[0] not in COLUMNS)
    return SampleRow(page_id, url, int(index), written, others, where)
