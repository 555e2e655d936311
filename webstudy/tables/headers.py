"""Finds a table's header rows and header columns, and so what kind of table it is."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Literal

from turbohtml import Element

from webstudy.tables.grid import Slots, is_row_hidden, undrawn_rows
from webstudy.tables.structure import Row, TableNode
from webstudy.tables.values import MISSING, YEAR

TableKind = Literal["relational", "entity", "matrix", "list"]

MAX_HEADER_ROWS = 8

_MAX_BODY_ROWS = 200
_MOSTLY = 0.8
_MAX_NAME_LENGTH = 60
_BOLD_STYLE = re.compile(
    r"font(?:-weight)?\s*:[^;]*\b(?:bold|bolder|[6-9]00)\b(?!p[xt])", re.IGNORECASE
)
_BOLD_TAGS = frozenset({"b", "strong", "h1", "h2", "h3", "h4", "h5", "h6"})
# A number, date or time, with at most a sign, a currency or a short unit.
_NUMERIC = re.compile(r"\W{0,3}(?:[A-Z]{1,3}\W{1,2})?\d[\d\W]*(?:[^\W\d]{1,4}\W{0,2})?")
# Words that stand in for a number in a column of numbers.
_PLACEHOLDER = re.compile(
    r"none|free|unknown|tb[acd]|nil|closed|sold out|call|varies|unlimited|pending|(?-i:[ivxl]+)"
    r"|absent|abs\.?|excused|exempt|sick|ill|injured|missing|withdrawn|withdrew|retired|cancell?ed"
    r"|postponed|disqualified|incomplete|withheld|suppressed|trace|unavailable|out of stock|null"
    r"|nan|dn[fspq]|dsq|dq|wd|poa|n[./]?[acdrs]\.?|(?:no|not|did not|on) (?:data|show|result|score"
    r"|entry|available|applicable|reported|known|rated|ranked|tested|finish|start|play|request)",
    re.IGNORECASE,
)
# What the first column is often called, and no thing in it is.
_COLUMN_NAME = re.compile(
    r"name|item|product|model|type|category|class|group|team|player|student|pupil|employee|country"
    r"|state|region|city|year|month|day|date|description|status|variable",
    re.IGNORECASE,
)
_REMARK = re.compile(r"\((?=[^()]*[^\W\d]{3})[^()]*\)")
_WORD = re.compile(r"[^\W\d]{3}")
_PROPERTY = re.compile(
    r"age|height|weight|width|length|depth|size|price|year|born|died|founded|population|area|phone",
    re.IGNORECASE,
)


class HeaderDetector:
    """Finds the headers and the kind of one table.

    `slots` has the cell at each position of the grid, and `grid` has its text. Throughout, `y` is
    the index of a row and `x` that of a column.
    """

    def __init__(self, table: TableNode, slots: Slots, grid: list[list[str]]) -> None:
        self._table = table
        self._slots = slots
        self._grid = grid
        self._width = len(grid[0]) if grid else 0

    @cached_property
    def header_rows(self) -> int:
        """How many rows at the top are titles, column headers, or remarks on those."""
        count = self._count_header_rows()
        has_names = not all(map(self.is_spanning_row, range(count)))
        rest = range(count, min(len(self._grid) - 1, MAX_HEADER_ROWS) if has_names else 0)
        return count + len(list(takewhile(self._adds_to_the_header, rest)))

    def _adds_to_the_header(self, y: int) -> bool:
        """True for a row without a name that has only remarks, such as "(unaudited)", or years."""
        name, *others = self._grid[y]
        if not any(others) or (name and not _REMARK.fullmatch(name)):
            return False
        if all(map(_REMARK.fullmatch, filter(None, others))):
            return True
        below = (
            self._grid[row][x] for row in self._body_rows(y + 1) for x in range(1, self._width)
        )
        years = list(filter(None, others))
        return len(years) > 1 and all(map(_is_a_year, years)) and not any(map(_is_a_year, below))

    def _count_header_rows(self) -> int:
        """Counts the titles and the column headers.

        The evidence is tried from strongest to weakest: `<thead>`, `<th>`, bold text, and then
        words above columns of numbers.
        """
        head = sum(not is_row_hidden(row) for row in self._table.rows[: self._table.head_rows])
        if not all(map(self.is_spanning_row, range(head))):
            return head
        rows = [self._cells_with_text(y) for y in range(min(len(self._slots), MAX_HEADER_ROWS + 1))]
        titles = len(list(takewhile(self.is_spanning_row, range(len(rows)))))
        marked = self._count_marked_header_rows(
            rows, titles, _is_column_th
        ) or self._count_marked_header_rows(rows, titles, _is_bold)
        if marked:
            return marked
        if (
            titles < len(rows)
            and self._has_spanning_labels(titles)
            and self._is_header_above_numbers(titles + 1)
        ):
            return titles + 2
        if self._is_header_above_numbers(titles):
            return titles + 1
        is_titled = titles > 0 and len(self._slots) > 1 and rows[0] and _is_bold(rows[0][0])
        return head or int(bool(is_titled))

    @cached_property
    def undrawn_rows(self) -> set[int]:
        """The rows to which a browser gives no height."""
        return undrawn_rows(self._slots, self._grid)

    @cached_property
    def has_column_names(self) -> bool:
        """Whether the header is more than a title across the table."""
        return not all(map(self.is_spanning_row, range(self.header_rows)))

    @cached_property
    def header_columns(self) -> int:
        """How many columns at the left hold the names of the rows."""
        records = self._body_rows(self.header_rows)
        if not records or self._width < 2:
            return 0
        marked = takewhile(lambda x: self._is_mostly(records, x, _is_row_th), range(self._width))
        count = len(list(marked))
        if count:
            return count if count < self._width else 1
        return int(self._first_column_has_names(records))

    @cached_property
    def kind(self) -> TableKind:
        """The kind of table, as `Table.kind` describes it."""
        records = self._body_rows(self.header_rows)
        names = self.header_columns
        filled = [x for x in range(self._width) if any(self._grid[y][x] for y in records)]
        values = [self._grid[y][x] for y in records for x in filled if x >= names]
        if len(filled) < 2 and (self._width < 2 or not self.has_column_names):
            return "list"
        if not self.has_column_names:
            if names and self._has_properties(records, [x for x in filled if x >= names]):
                return "entity"
            return "list" if self._is_wrapped_list(records) else "relational"
        if names and self._width - names > 1:
            return "matrix" if self._has_a_blank_corner() or _are_alike(values) else "relational"
        return "entity" if names and _mix_numbers_and_words(values) else "relational"

    def is_spanning_row(self, y: int) -> bool:
        """True if a row is blank, or is one cell across the table, such as a title."""
        cells = list(filter(None, self._slots[y]))  # a longer row may have widened the grid
        is_wide = len(cells) > max(1, self._width / 2)
        return not any(self._grid[y]) or (is_wide and len(set(cells)) == 1)

    def heads_a_section(self, y: int) -> bool:
        """True for a spanning row, or one with only words that span from the first column."""
        if self.is_spanning_row(y):
            return True
        cells = self._slots[y]
        is_wide = len(cells) > 1 and cells[0] == cells[1]
        return (
            is_wide and self._cells_with_text(y) == cells[:1] and not _is_numeric(self._grid[y][0])
        )

    def _cells_with_text(self, y: int) -> Row:
        """Returns each cell of a row that has text, once however many slots it spans."""
        pairs = zip(self._slots[y], self._grid[y], strict=True)
        return list(dict.fromkeys(cell for cell, text in pairs if cell and text))

    def _body_rows(self, first: int) -> list[int]:
        """Returns the indexes of the rows from `first` on that hold records, up to a limit."""
        rows = range(first, min(len(self._grid), first + _MAX_BODY_ROWS))
        return [y for y in rows if not self.is_spanning_row(y) and y not in self.undrawn_rows]

    def _count_marked_header_rows(
        self, rows: list[Row], titles: int, is_header: Callable[[Element], bool]
    ) -> int:
        """Counts the `titles` and the rows below them whose cells pass `is_header`.

        It returns 0 if no row passes.
        """
        slots = self._slots

        def is_header_row(y: int) -> bool:
            # The corner above a column of row names may be a plain cell.
            cells = rows[y][1:] if len(rows[y]) > 2 else rows[y]
            is_row_name = len(cells) == 1 < len(slots[y]) and cells[0] == slots[y][0] != slots[y][1]
            marked = sum(map(is_header, rows[y]))
            is_marked = all(map(is_header, cells))
            all_but_one = len(rows[y]) - 1 == marked > 1
            if not is_marked and all_but_one and y == titles and is_header is _is_column_th:
                is_marked = not _has_row_names(rows[y + 1 :], marked)
            return bool(cells) and is_marked and not is_row_name and not self.is_spanning_row(y)

        end = titles
        while end < len(rows) and is_header_row(end):
            end += 1
            # Bold is also used for totals, so a further row must divide a spanning cell above it.
            if is_header is _is_bold and len(set(slots[end - 1])) == len(slots[end - 1]):
                break
        # Row names that span down from a row of their own belong to the records.
        while titles + 1 < end < len(rows) and set(slots[end - 1]) <= {None, *slots[end]}:
            end -= 1
        if end == titles:
            return 0
        if is_header is _is_bold:
            below = [cell for row in rows[end:] for cell in row]
            return 0 if all(map(_is_bold, below)) or self._is_a_bold_record(titles) else end
        return end if end < len(rows) or len(rows) == 1 else titles + 1

    def _has_spanning_labels(self, y: int) -> bool:
        """True if a row has a spanning cell and no number, as the upper row of a header does."""
        return len(set(self._slots[y])) < self._width and not any(map(_is_numeric, self._grid[y]))

    def _is_a_bold_record(self, y: int) -> bool:
        """True if a row is a name and its values, which are merely set in bold."""
        first, *others = self._slots[y]
        name, *values = self._grid[y]
        if not (first and name and others):
            return False
        if first.tag == "th" and self._is_mostly(self._body_rows(y + 1), 0, _is_row_th):
            return not any(cell and cell.tag == "th" for cell in others)
        return not _is_bold(first) and all(map(_is_numeric, values)) and not _are_years(values)

    def _is_header_above_numbers(self, y: int) -> bool:
        """True if a row of plain cells has words, or a run of years, above all the figures."""
        records = self._body_rows(y + 1)
        if len(records) < 2 or self._width < 2:
            return False
        top = self._grid[y]
        columns = [
            _without_missing(self._grid[row][x] for row in records) for x in range(self._width)
        ]
        is_a_title = self._width > 2 and len(set(filter(None, top))) < 2
        if (
            is_a_title
            or self._is_key_value_row(y, columns[0])
            or max(map(len, top)) > _MAX_NAME_LENGTH
        ):
            return False
        numeric_columns = [
            x for x, cells in enumerate(columns) if _fraction(map(_is_numeric, cells)) >= _MOSTLY
        ]
        named = [x for x in numeric_columns if top[x] or x]  # a column of ranks may have no name
        numeric_headings = [x for x, text in enumerate(top) if _is_numeric(text)]
        if numeric_headings:
            has_years_below = any(
                _fraction(map(_is_a_year, columns[x])) >= _MOSTLY for x in numeric_headings
            )
            years = {self._slots[y][x]: top[x] for x in numeric_headings}  # each may span columns
            if has_years_below or not _are_years(list(years.values())):
                return False
        for x in set(named) - set(numeric_headings):
            if top[x].lower() in MISSING or _looks_like_a_value(top[x], columns[x]):
                return False
        return not self._stand_in_for_figures(y, [x for x in named if len(columns[x]) > 1])

    def _stand_in_for_figures(self, y: int, named: list[int]) -> bool:
        """True if the words in the `named` columns are values, such as "absent", and no names."""
        top = self._grid[y]
        words = [top[x] for x in named]
        if not words:
            return True
        if 0 not in named and _COLUMN_NAME.fullmatch(top[0]):
            return False
        known = [bool(_PLACEHOLDER.fullmatch(word)) for word in words]
        if all(known):
            return True
        if not top[0] or 0 in named:
            return False
        # The names of neighbouring columns differ, and begin with a capital if the first does.
        are_neighbours = any(x + 1 == after for x, after in pairwise(named))
        is_repeated = are_neighbours and len(set(words)) == 1 and bool(_WORD.match(words[0]))
        is_lower_case = top[0][0].isupper() and all(map(str.islower, words))
        is_one_cell = len({self._slots[y][x] for x in named}) == 1
        return (is_repeated and not is_one_cell) or (is_lower_case and any(known))

    def _is_key_value_row(self, y: int, names_below: list[str]) -> bool:
        """True if a row is the first property of a thing, such as its name, and the value."""
        cell = self._slots[y][0]
        name = self._grid[y][0]
        if self._width != 2 or not (cell and name):
            return False
        has_properties = _fraction(bool(_PROPERTY.fullmatch(each)) for each in names_below) >= 0.5
        return name.endswith(":") or _is_bold(cell) or has_properties

    def _first_column_has_names(self, records: list[int]) -> bool:
        """True if the first column names the rows, although its cells are not `<th>`."""
        names = [self._grid[y][0] for y in records]
        if self.has_column_names and self._has_a_blank_corner():
            return _fraction(map(bool, names)) >= _MOSTLY
        if self._is_mostly(records, 0, _is_bold) and not self._is_mostly(records, 1, _is_bold):
            return True
        if _fraction(name.endswith((":", "：")) for name in names) >= _MOSTLY:
            return True
        if self.has_column_names or self._width != 2 or len(set(names)) < len(names):
            return False
        if self._is_key_value_row(records[0], names[1:]):
            return True
        # The values of one thing are of different sorts, and those of one column are not.
        values = _without_missing(self._grid[y][1] for y in records)
        are_words = not any(
            _is_numeric(name) or not 0 < len(name) <= _MAX_NAME_LENGTH for name in names
        )
        return are_words and 0 < _fraction(map(_is_numeric, values)) < _MOSTLY

    def _has_properties(self, records: list[int], columns: list[int]) -> bool:
        """True if the rows are the properties of a thing, rather than things themselves."""
        if _fraction(_is_numeric(self._grid[y][0]) for y in records) >= _MOSTLY:
            return False
        columns = [x for x in columns if _fraction(bool(self._grid[y][x]) for y in records) > 0.5]
        if len(columns) < 2 or self._is_mostly(records, columns[1], _is_row_th):
            return True
        return _mix_numbers_and_words([self._grid[y][columns[0]] for y in records])

    def _is_wrapped_list(self, records: list[int]) -> bool:
        """True if the cells are words in order, which are merely set in several columns."""
        rows = [[text.casefold() for text in self._grid[y]] for y in records]
        across = [text for row in rows for text in row if text]
        down = [text for column in zip(*rows, strict=True) for text in column if text]
        is_in_order = any(_fraction(a <= b for a, b in pairwise(x)) >= 0.9 for x in (across, down))
        if len(rows) == 1:
            return True
        return len(across) > 5 and is_in_order and not any(map(_is_numeric, across))

    def _has_a_blank_corner(self) -> bool:
        return not any(
            self._grid[y][0] for y in range(self.header_rows) if not self.is_spanning_row(y)
        )

    def _is_mostly(self, rows: list[int], x: int, test: Callable[[Element], bool]) -> bool:
        cells = (self._slots[y][x] for y in rows if self._grid[y][x])
        return _fraction(bool(cell and test(cell)) for cell in cells) >= _MOSTLY


def _fraction(truths: Iterable[bool]) -> float:
    found = list(truths)
    return sum(found) / len(found) if found else 0


def _without_missing(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if text.lower() not in MISSING]


def _is_numeric(text: str) -> bool:
    """True if a text is a number, an amount, a date or a time."""
    return len(text) <= _MAX_NAME_LENGTH and bool(_NUMERIC.fullmatch(text))


def _looks_like_a_value(text: str, column: list[str]) -> bool:
    """True if a text is mostly digits, or comes again below, and so is a value itself."""
    return text in column or 2 * sum(map(str.isdigit, text)) > len(text)


def _is_a_year(text: str) -> bool:
    return bool(YEAR.fullmatch(text))


def _are_years(texts: list[str]) -> bool:
    """True if the texts are a rising or falling run of years, as over the columns of a series."""
    if len(texts) < 2 or not all(map(_is_a_year, texts)):
        return False
    steps = [int(second) - int(first) for first, second in pairwise(texts)]
    return all(0 < step <= 25 for step in steps) or all(0 < -step <= 25 for step in steps)


def _mix_numbers_and_words(values: list[str]) -> bool:
    return 1 - _MOSTLY <= _fraction(map(_is_numeric, _without_missing(values))) < _MOSTLY


def _are_alike(values: list[str]) -> bool:
    """True if all the values are figures of one form, or a few words such as yes and no."""
    given = _without_missing(values)
    if all(map(_is_numeric, given)):
        return len({re.sub(r"^[-+−]|\d+(?:[, ]\d{3})*", "", text) for text in given}) == 1
    return len(set(given)) <= min(3, len(given) / 2)


def _has_row_names(rows: list[Row], count: int) -> bool:
    """True if the first of `rows` has `count` header cells too, which then are row headers."""
    return not rows or sum(map(_is_column_th, rows[0])) >= count


def _is_column_th(cell: Element) -> bool:
    is_marked = cell.tag == "th" or cell.attr("role") == "columnheader"
    return cell.attr("scope") == "col" or (is_marked and cell.attr("scope") != "row")


def _is_row_th(cell: Element) -> bool:
    return cell.tag == "th" or cell.attr("scope") == "row" or cell.attr("role") == "rowheader"


def _is_bold(cell: Element) -> bool:
    """True if the text begins in bold and a third or more is: `<b>Price</b> (in EUR)`."""
    row = cell.closest("tr")
    if cell.tag == "th" or _has_bold_style(cell) or (row and _has_bold_style(row)):
        return True
    bold = (
        inner for inner in cell.iter_elements() if inner.tag in _BOLD_TAGS or _has_bold_style(inner)
    )
    parts = ["".join(inner.text.split()) for inner in bold]
    text = "".join(cell.text.split())
    first = next(filter(None, parts), None)
    return first is not None and text.startswith(first) and 3 * sum(map(len, parts)) >= len(text)


def _has_bold_style(element: Element) -> bool:
    return bool(_BOLD_STYLE.search(element.attr("style") or ""))
