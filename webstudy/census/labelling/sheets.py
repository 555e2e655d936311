"""Reads and writes sample.csv, which people fill in with a spreadsheet or in the browser."""

from dataclasses import dataclass
from pathlib import Path

from webstudy.reporting.files import write_csv
from webstudy.reporting.text import printable
from webstudy.runs.errors import BadInput
from webstudy.runs.spreadsheets import read_sheet, text_lines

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
    label: str = ""
    """It is `data`, `layout`, or empty."""
    others: tuple[tuple[str, str], ...] = ()
    """The cells in any columns that the user has added, each after its heading."""
    where: str = ""

    @property
    def key(self) -> tuple[str, int]:
        return self.page_id, self.table_index


def read_sample(path: Path) -> list[SampleRow]:
    """Gives each table of the file once, or raises `BadInput` that names the line at fault."""
    found: dict[tuple[str, int], SampleRow] = {}
    try:
        with path.open("rb") as file:
            sheet = read_sheet(text_lines(file, str(path)), "page_id")
            if not {"page_id", "table_index", "label"} <= set(sheet.headings):
                raise BadInput(f"{path} needs a header with the columns {', '.join(COLUMNS)}")
            for line in sheet.rows:
                cells = {name: line.cell(at) for at, name in enumerate(sheet.headings) if name}
                row = _row(cells, f"{path}, line {line.line}")
                earlier = found.setdefault(row.key, row)
                if {earlier.label, row.label} == {"data", "layout"}:
                    raise BadInput(
                        f"{row.where}: this table has the other label on an earlier line"
                    )
                earlier.label = earlier.label or row.label
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    return list(found.values())


def write_sample(path: Path, rows: list[SampleRow]) -> None:
    added = list(dict.fromkeys(heading for row in rows for heading, _ in row.others))
    cells = (
        [row.page_id, row.url, row.table_index, row.label, *map(dict(row.others).get, added)]
        for row in rows
    )
    write_csv(path, [*COLUMNS, *added], cells)


def _row(cells: dict[str, str], where: str) -> SampleRow:
    page_id, url, index, written = (cells.pop(name, "") for name in COLUMNS)
    index, label = index.removesuffix(".0"), _SPELLINGS.get(written.lower())
    if label is None:
        raise BadInput(f"{where}: a label is data, layout or empty, not {printable(written)!r:.40}")
    if not (index.isdecimal() and len(index) < 10):
        raise BadInput(f"{where}: table_index must be a whole number, not {printable(index)!r:.40}")
    if page_id[:2] in ("'=", "'+", "'-", "'@"):  # as it was escaped for a spreadsheet
        page_id = page_id[1:]
    return SampleRow(page_id, url, int(index), label, tuple(cells.items()), where)
