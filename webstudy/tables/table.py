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
    """Every table of a page, in document order. `model` is a file from `scrapy train`."""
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
    """One `<table>`. Everything about it is worked out when it is first asked for."""

    def __init__(self, page: PageTables, index: int) -> None:
        self._page, self._node = page, page.nodes[index]
        self.index = index
        self.url = page.url
        self.line = self._node.element.source_line or 0

    @cached_property
    def probability(self) -> float:
        """That the table holds data."""
        return data_probability(self._node, self._page.surroundings, self._page.model)

    @property
    def label(self) -> Literal["data", "layout"]:
        return "data" if is_data(self.probability) else "layout"

    @cached_property
    def caption(self) -> str | None:
        return (self._node.caption and visible_text(self._node.caption)) or None

    @property
    def heading(self) -> str | None:
        """The nearest heading before the table."""
        return self._page.headings[self._node.element] or None

    @cached_property
    def grid(self) -> list[list[str]]:
        """All rows, of one length. A cell's text stands in each slot that it spans."""
        return texts(self._slots)

    @cached_property
    def header_rows(self) -> int:
        return header_rows(self._node, self._slots, self.grid)

    @property
    def header(self) -> list[str]:
        """One name for each column, its header rows joined by " / "; empty without a header."""
        columns = zip(*self.grid[: self.header_rows], strict=True)
        return [" / ".join(dict.fromkeys(filter(None, column))) for column in columns]

    def to_csv(
        self, path: str | os.PathLike[str] | None = None, *, escape_formulas: bool = True
    ) -> str:
        """The grid as CSV, which is also written to `path` if that is given."""
        text = io.StringIO()
        rows = (map(inert_cell, row) for row in self.grid) if escape_formulas else self.grid
        csv.writer(text).writerows(rows)
        if path is not None:
            Path(path).write_text(text.getvalue(), encoding="utf-8", newline="")
        return text.getvalue()

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows below the header, with every cell as text."""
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
