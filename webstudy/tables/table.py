"""`read_tables`, and the `Table` that it gives."""

import csv
import io
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from turbohtml import Document, Element

from webstudy.pages.parsing import parse_html
from webstudy.reporting.text import inert_cell
from webstudy.tables.classifier import data_probability, is_data
from webstudy.tables.grid import Slots, header_rows, lay_out, texts
from webstudy.tables.model import Model, bundled_model, load_model
from webstudy.tables.structure import find_tables
from webstudy.tables.surroundings import Surroundings
from webstudy.tables.text import is_hidden, visible_text

if TYPE_CHECKING:
    import pandas

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")


def read_tables(
    html: str | bytes, url: str | None = None, *, model: str | os.PathLike[str] | None = None
) -> list["Table"]:
    """Returns a `Table` for every table of an HTML page, nested ones too, in document order.

    `html` is the page as text or bytes. Nothing is fetched: `url` is only kept, as each table's
    `url`. `model` is a file from `scrapy train`, to use in place of the bundled classifier.

    >>> (table,) = read_tables("<table><tr><th>Tea<th>Price<tr><td>Green<td>5,50</table>")
    >>> table.header, table.grid[1]
    (['Tea', 'Price'], ['Green', '5,50'])
    """
    if not isinstance(html, str | bytes):
        raise TypeError(
            f"read_tables() takes a page as text or bytes, not a {type(html).__name__}: "
            "pass response.body, or path.read_bytes()"
        )
    chosen = bundled_model() if model is None else load_model(model)
    page = PageTables(parse_html(html), url, chosen)
    return [Table(page, index) for index in range(len(page.nodes))]


class PageTables:
    """What the tables of one page share."""

    def __init__(self, document: Document, url: str | None, model: Model) -> None:
        self.document, self.url, self.model = document, url, model
        self.nodes = find_tables(document)
        self.surroundings = Surroundings(self.nodes)

    @cached_property
    def headings(self) -> dict[Element, str]:
        """For each table, the last heading before it."""
        found, heading = {}, ""
        for element in self.document.iter_elements((*_HEADINGS, "table")):
            if element.tag == "table":
                found[element] = heading
            elif not any(is_hidden(x) for x in element.ancestors if isinstance(x, Element)):
                heading = visible_text(element, nested_tables=False) or heading
        return found


class Table:
    """One `<table>` of a page, as `read_tables` gives it.

    `label` says whether it holds data or is there for layout, and `grid` has its cells as text.
    `index` is its number among the page's tables, from 0, `line` is its line in the source, and
    `url` is the one given to `read_tables`. The rest is worked out when it is first asked for.
    """

    def __init__(self, page: PageTables, index: int) -> None:
        self._page, self._node = page, page.nodes[index]
        self.index = index
        self.url = page.url
        self.line = self._node.element.source_line or 0

    @cached_property
    def probability(self) -> float:
        """The classifier's probability, from 0 to 1, that the table holds data."""
        return data_probability(self._node, self._page.surroundings, self._page.model)

    @property
    def label(self) -> Literal["data", "layout"]:
        """The verdict: "data" if `probability` is at least 0.5, and otherwise "layout"."""
        return "data" if is_data(self.probability) else "layout"

    @cached_property
    def caption(self) -> str | None:
        """The visible text of the table's `<caption>`, or None if it has none."""
        if not self._node.caption:
            return None
        return visible_text(self._node.caption) or None

    @property
    def heading(self) -> str | None:
        """The text of the nearest `<h1>` to `<h6>` before the table, or None if there is none."""
        return self._page.headings[self._node.element] or None

    @cached_property
    def grid(self) -> list[list[str]]:
        """All rows, the header's too, as lists of strings of one length.

        A cell's text stands in each slot that it spans. White space is collapsed, and hidden text
        is left out. If the spans would make the grid too large, this raises `TableTooLarge`.
        """
        return texts(self._slots)

    @cached_property
    def header_rows(self) -> int:
        """How many rows at the top of `grid` are the header.

        They are those of the `<thead>`, or else the leading rows of `<th>`, or else a leading row
        of bold cells above plain ones. A title across the table above them counts too.
        """
        return header_rows(self._node, self._slots, self.grid)

    @property
    def header(self) -> list[str]:
        """A name for each column, from its header rows joined by " / ".

        The list is empty if the table has no header.
        """
        columns = zip(*self.grid[: self.header_rows], strict=True)
        return [" / ".join(dict.fromkeys(filter(None, column))) for column in columns]

    def to_csv(
        self, path: str | os.PathLike[str] | None = None, *, escape_formulas: bool = True
    ) -> str:
        """Returns the grid as CSV text, and also writes it to `path`, in UTF-8, if one is given.

        A cell that a spreadsheet would run as a formula gets a leading apostrophe, unless
        `escape_formulas` is false.
        """
        text = io.StringIO()
        rows = (map(inert_cell, row) for row in self.grid) if escape_formulas else self.grid
        csv.writer(text).writerows(rows)
        if path is not None:
            Path(path).write_text(text.getvalue(), encoding="utf-8", newline="")
        return text.getvalue()

    def to_pandas(self) -> "pandas.DataFrame":
        """Returns the rows below the header as a `DataFrame` of strings. It needs pandas.

        The header names the columns. Several header rows become a `MultiIndex`.
        """
        try:
            import pandas
        except ImportError:
            raise ImportError("to_pandas() needs pandas: pip install pandas") from None
        head, body = self.grid[: self.header_rows], self.grid[self.header_rows :]
        columns = pandas.MultiIndex.from_arrays(head) if len(head) > 1 else next(iter(head), None)
        return pandas.DataFrame(body, columns=columns, dtype=str)

    @cached_property
    def _slots(self) -> Slots:
        return lay_out(self._node)

    def __repr__(self) -> str:
        caption = f" {self.caption[:40]!r}" if self.caption else ""
        rows = len(self._node.rows)
        return f"<Table {self.index}{caption}: {self.label} ({self.probability:.2f}), {rows} rows>"
