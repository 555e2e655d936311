"""`read_tables`, and the `Table` that it gives."""

import csv
import io
import os
from collections import Counter
from copy import deepcopy
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from turbohtml import Document, Element

from webstudy.pages.parsing import parse_html
from webstudy.pages.urls import absolute_url
from webstudy.runs.formatting import escape_formula
from webstudy.runs.launching.program import install_command
from webstudy.tables.classifier.decision import data_probability, is_data
from webstudy.tables.classifier.model import Model, bundled_model, load_model
from webstudy.tables.classifier.quick_features import PageContext
from webstudy.tables.excerpts import TableContext
from webstudy.tables.grid import GridLayout, Slots, read_cell, table_digest
from webstudy.tables.headers import HeaderDetector, TableKind
from webstudy.tables.records import NamedColumn, TableBody, column_names, read_columns
from webstudy.tables.structure import TableTooLarge, find_tables
from webstudy.tables.text import VisibleContent, hiding_ancestor, visible_text
from webstudy.tables.values import ColumnType

if TYPE_CHECKING:
    import pandas

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_SCRIPT_SCHEMES = ("javascript:", "data:", "vbscript:")
_JSON_CHARACTERS_PER_SLOT = 8


@runtime_checkable
class TableSource(Protocol):
    """A page, piece or piece set of the algebra, which this library does not import."""

    def _read_tables(self, url: str | None, model: Model) -> list["Table"]: ...


def read_tables(
    html: str | bytes | TableSource,
    url: str | None = None,
    *,
    model: str | os.PathLike[str] | None = None,
) -> list["Table"]:
    """Returns a `Table` for every table of an HTML page, nested ones too, in document order.

    `html` is the page as text or bytes, or a `Page` of the algebra. A piece or a piece set gives
    the tables that lie wholly in it. Nothing is fetched: `url` is what links are resolved against.
    `model` is a file from `scrapy train`, to use in place of the bundled classifier.

    >>> (table,) = read_tables("<table><tr><th>Tea<th>Price<tr><td>Green<td>5,50</table>")
    >>> table.header, table.grid[1]
    (['Tea', 'Price'], ['Green', '5,50'])
    """
    if not isinstance(html, str | bytes | TableSource):
        raise TypeError(
            f"read_tables() takes text, bytes, a Page or a piece, not a {type(html).__name__}: "
            "pass response.body, or path.read_bytes()"
        )
    chosen = bundled_model() if model is None else load_model(model)
    if isinstance(html, TableSource):
        return html._read_tables(url, chosen)
    return PageTables(parse_html(html), url, chosen).tables()


class PageTables:
    """The tables of one parsed page, with what they share: the model, headings and base URL."""

    def __init__(self, document: Document, url: str | None, model: Model) -> None:
        self.document = document
        self.url = url
        self.model = model
        self.nodes = find_tables(document)
        self.context = PageContext(self.nodes)

    def tables(self) -> list["Table"]:
        return [Table(self, index) for index in range(len(self.nodes))]

    def line_of(self, table: Element) -> int:
        return table.source_line or 0

    @cached_property
    def headings(self) -> dict[Element, str]:
        """For each table, the last heading before it that is drawn whenever the table is.

        A heading inside a data table heads nothing outside that table.
        """
        tables = {table._node.element: table for table in self.tables()}
        found: dict[Element, str] = {}
        # The last heading by what hides it, and by the nearest data table around it.
        last: dict[tuple[Element | None, Element | None], tuple[int, str]] = {}
        for number, element in enumerate(self.document.iter_elements((*_HEADINGS, "table"))):
            hidden_by = hiding_ancestor(element)
            around = [x for x in element.ancestors if isinstance(x, Element) and x in tables]
            if element.tag == "table":
                scopes = product((None, hidden_by), (None, *around))
                found[element] = max(last.get(scope, (-1, "")) for scope in scopes)[1]
            elif text := visible_text(element, nested_tables=False):
                owner = next((x for x in around if tables[x].label == "data"), None)
                last[hidden_by, owner] = number, text
        return found

    @cached_property
    def surroundings(self) -> TableContext:
        return TableContext(self.document)

    @cached_property
    def base(self) -> str | None:
        """The URL against which links are resolved: the page's `<base>`, or else its own."""
        element = self.document.select_one("base[href]")
        return (element and absolute_url(element.attr("href") or "", self.url)) or self.url

    def resolve_link(self, reference: str) -> str | None:
        """Makes a link absolute if it can. Returns None for `javascript:` and the like."""
        url = absolute_url(reference, self.base) or reference.strip()
        return None if not url or url.lower().startswith(_SCRIPT_SCHEMES) else url


class CopiedTables(PageTables):
    """The tables of a document that others may edit, read from a copy of it as it is now."""

    def __init__(self, document: Document, url: str | None, model: Model) -> None:
        copy = deepcopy(document)
        self._originals = dict(zip(copy.select("table"), document.select("table"), strict=True))
        super().__init__(copy, url, model)
        self.indexes = {self._originals[x.element]: index for index, x in enumerate(self.nodes)}
        """The index of each table, by its element in the original."""

    def line_of(self, table: Element) -> int:
        return super().line_of(self._originals[table])  # a copy has no lines


class Table:
    """One `<table>` of a page, as `read_tables` gives it.

    `label` says whether it holds data or is there for layout, and `grid` has its cells as text.
    `index` is its number among the page's tables, from 0, `line` is its line in the source, and
    `url` is the one given to `read_tables`. The rest is worked out when it is first asked for.
    """

    def __init__(self, page: PageTables, index: int) -> None:
        self._page = page
        self._node = page.nodes[index]
        self.index = index
        self.url = page.url
        self.line = page.line_of(self._node.element)

    @cached_property
    def probability(self) -> float:
        """The classifier's probability, from 0 to 1, that the table holds data."""
        return data_probability(self._node, self._page.context, self._page.model)

    @property
    def label(self) -> Literal["data", "layout"]:
        """The verdict: "data" if `probability` is at least 0.5, and otherwise "layout"."""
        return "data" if is_data(self.probability) else "layout"

    @cached_property
    def caption(self) -> str | None:
        """The text of its `<caption>`, or of a title across a table without column names.

        It is None if the table has neither.
        """
        if self._node.caption:
            return visible_text(self._node.caption) or None
        try:
            is_titled = self.header_rows and not self._headers.has_column_names
        except TableTooLarge:
            return None
        return next(filter(None, self.grid[0]), None) if is_titled else None

    @property
    def heading(self) -> str | None:
        """The text of the nearest `<h1>` to `<h6>` before the table, or None if there is none.

        One inside an earlier data table does not count.
        """
        return self._page.headings[self._node.element] or None

    @cached_property
    def grid(self) -> list[list[str]]:
        """All rows, the header's too, as lists of strings of one length.

        A cell's text stands in each slot that it spans. White space is collapsed, and hidden text
        is left out. If the spans would make the grid too large, this raises `TableTooLarge`.
        """
        return [[self._cell_contents[cell].text for cell in row] for row in self._slots]

    @cached_property
    def links(self) -> list[list[list[str]]]:
        """For each slot of `grid`, the URLs that its cell links to.

        They are absolute if the page's `url` was given, or if it has a `<base>`.
        """
        return [[self._cell_contents[cell].links.copy() for cell in row] for row in self._slots]

    @cached_property
    def digest(self) -> str:
        """Sixteen hexadecimal digits, which are the same for tables whose cells say the same."""
        return table_digest(self._node)

    @property
    def header_rows(self) -> int:
        """How many rows at the top of `grid` are the header.

        They are those of the `<thead>`, or else the leading rows of `<th>`, or else a leading row
        of bold cells above plain ones, or of words above figures. A title across the table counts
        too.
        """
        return self._headers.header_rows

    @property
    def header_columns(self) -> int:
        """How many columns at the left of `grid` hold the names of the rows."""
        return self._headers.header_columns

    @property
    def kind(self) -> TableKind:
        """What the table is like, if it holds data.

        A "relational" one has a row for each thing, an "entity" has names down the side, as in an
        infobox, a "matrix" has values by two sets of names, and a "list" has single items.
        """
        return self._headers.kind

    @property
    def types(self) -> list[ColumnType]:
        """For each column, what it holds: "number", "percent", "money", "date" or "text"."""
        return [column.typed.type for column in self._columns]

    @property
    def header(self) -> list[str]:
        """A name for each column, from its header rows joined by " / ".

        The list is empty if the table has no header, or only a title.
        """
        return column_names(self._name_rows)

    def to_csv(
        self, path: str | os.PathLike[str] | None = None, *, escape_formulas: bool = True
    ) -> str:
        """Returns the grid as CSV text, and also writes it to `path`, in UTF-8, if one is given.

        A cell that a spreadsheet would run as a formula gets a leading apostrophe, unless
        `escape_formulas` is false.
        """
        text = io.StringIO()
        rows = (map(escape_formula, row) for row in self.grid) if escape_formulas else self.grid
        csv.writer(text).writerows(rows)
        if path is not None:
            Path(path).write_text(text.getvalue(), encoding="utf-8", newline="")
        return text.getvalue()

    def to_pandas(self, *, typed: bool = False) -> "pandas.DataFrame":
        """Returns the drawn rows below the header as a `DataFrame`. It needs pandas.

        By default all cells are strings, and several header rows become a `MultiIndex`. With
        `typed`, each column has one name of its own, and the type that `types` gives.
        """
        try:
            import pandas
        except ImportError:
            raise ImportError(f"to_pandas() needs pandas: {install_command('pandas')}") from None
        if not typed:
            head = self._name_rows
            body = [self.grid[y] for y in self._body_rows]
            names = pandas.MultiIndex.from_arrays(head) if len(head) > 1 else next(iter(head), None)
            return pandas.DataFrame(body, columns=names, dtype=str)
        series = {}
        unique = _unique_names([column.name for column in self._columns])
        for name, (_, texts, column) in zip(unique, self._columns, strict=True):
            series[name] = pandas.Series(column.values or texts, dtype=column.dtype)
        return pandas.DataFrame(series)

    @cached_property
    def _layout(self) -> GridLayout:
        return GridLayout(self._node)

    @cached_property
    def _slots(self) -> Slots:
        return self._layout.slots()

    @cached_property
    def _cell_contents(self) -> dict[Element | None, VisibleContent]:
        contents: dict[Element | None, VisibleContent] = {None: VisibleContent("", [])}
        for cell, *_ in self._layout.cells:
            content = read_cell(cell)
            urls = filter(None, map(self._page.resolve_link, content.links))
            contents[cell] = content._replace(links=list(dict.fromkeys(urls)))
        return contents

    @cached_property
    def _headers(self) -> HeaderDetector:
        return HeaderDetector(self._node, self._slots, self.grid)

    @property
    def _name_rows(self) -> list[list[str]]:
        return self.grid[: self.header_rows] if self._headers.has_column_names else []

    @cached_property
    def _body_rows(self) -> list[int]:
        """The indexes of the rows under the header that a browser draws."""
        rows = range(self.header_rows, len(self.grid))
        return [y for y in rows if y not in self._headers.undrawn_rows]

    @cached_property
    def _columns(self) -> list[NamedColumn]:
        """The columns of the typed frame."""
        head = self.grid[: self.header_rows]
        rows = [self.grid[y] for y in self._body_rows]
        slots = [self._slots[y] for y in self._body_rows]
        non_records = {
            number
            for number, y in enumerate(self._body_rows)
            if self._headers.heads_a_section(y) or self.grid[y] in head
        }
        run_together = {
            x
            for number, cells in enumerate(slots)
            for x, cell in enumerate(cells)
            if self._cell_contents[cell].has_two_numbers and number not in non_records
        }
        with_language = self._node.element.closest("[lang]")
        language = (with_language and with_language.attr("lang")) or ""
        return read_columns(
            TableBody(rows, slots, non_records, run_together),
            self._name_rows,
            self._layout.width,
            caption=self.caption or "",
            is_english=language.lower().split("-")[0] == "en",
        )

    def __repr__(self) -> str:
        caption = f" {self.caption[:40]!r}" if self.caption else ""
        rows = len(self._node.rows)
        return f"<Table {self.index}{caption}: {self.label} ({self.probability:.2f}), {rows} rows>"


def estimated_json_size(table: Table, limit: int) -> int:
    """Estimates the characters in a table's `grid` and `links` as JSON, without building either.

    If the empty slots alone exceed `limit`, it returns their size and reads no cell.
    """
    layout = table._layout
    size = _JSON_CHARACTERS_PER_SLOT * layout.width * layout.height
    if size > limit:
        return size
    for cell, _, _, columns, rows in layout.cells:
        text, links, _ = table._cell_contents[cell]
        size += columns * rows * (len(text) + sum(len(link) + 4 for link in links))
    return size


def text_around(table: Table) -> tuple[str, str]:
    """Returns the visible text just before a table, and just after it."""
    return table._page.surroundings.around(table._node.element)


def _unique_names(names: list[str]) -> list[str]:
    """Names each blank column by its number, and numbers a name that comes again."""
    written = set(names)
    taken = dict[str, None]()
    repeats = Counter[str]()
    for number, name in enumerate(names, 1):
        unique = stem = name or f"column_{number}"
        while unique in taken or (unique != name and unique in written):
            repeats[stem] += 1
            unique = f"{stem}_{repeats[stem] + 1}"
        taken[unique] = None
    return list(taken)
