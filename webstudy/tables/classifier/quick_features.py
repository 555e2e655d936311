"""The features of the classifier's first stage, which cost a tenth of those in `features`.

The text of the top rows is handled as one string, so that little Python runs for each cell. Model
files refer to features by name, so the names, many of which begin with `glance_`, must not change.
"""

import re
import string
from collections import Counter
from itertools import chain, islice

from webstudy.tables.structure import Row, TableNode, leading_number

MAX_ROWS = 7
MAX_COLUMNS = 8
MAX_ELEMENTS = 80
MAX_TEXT = 20_000

_TAGS = ("td", "th", "a", "img", "input", "select", "textarea", "b", "strong")
# A character beyond ASCII is encoded as ?, and so counts as a letter.
_CHARACTER_CLASSES = bytes.maketrans(
    f"{string.digits}{string.ascii_letters}?".encode(), b"9" * 10 + b"a" * 53
)
_NUMERIC_CELL = re.compile(rb"\0[^a9\0]{0,4}9[^a\0]*+(?=\0)")

Features = dict[str, float]


class PageContext:
    """Computes the features that depend on a page's other tables, such as how many are alike."""

    def __init__(self, tables: list[TableNode]) -> None:
        self._tables = tables
        self._structures: Counter[object] = Counter()
        self._wrappers_and_single_rows = 0

    def features(self, table: TableNode) -> dict[str, float]:
        if not self._structures:  # most pages have only obvious cases, and never get here
            self._structures.update(map(_structure_key, self._tables))
            self._wrappers_and_single_rows = sum(
                bool(each.inner) or len(each.rows) < 2 for each in self._tables
            )
        return {
            "depth": table.depth,
            "tables_on_page": len(self._tables),
            "frames_on_page": self._wrappers_and_single_rows,
            "tables_built_alike": self._structures[_structure_key(table)],
        }


def _structure_key(table: TableNode) -> object:
    """Returns a key that is equal for tables from the same template."""
    if len(table.rows) < 2:
        return table.longest_row, table.longest_row, frozenset(table.element.attrs)
    return len(table.rows[0]), max(map(len, table.rows[:16])), frozenset(table.element.attrs)


def quick_features(sampled: list[Row], table: TableNode, page: PageContext) -> Features:
    """Computes the cheap features, from the table's attributes, top rows and page."""
    rows = [row[:MAX_COLUMNS] for row in sampled[:MAX_ROWS]]
    found = page.features(table) | _markup_features(table) | _text_features(rows)
    return found | _element_features(table, found["glance_texts"], found["glance_text_share"])


def _markup_features(table: TableNode) -> Features:
    element = table.element
    cells = len(table.cells)
    border = element.attr("border")
    return {
        "rows": len(table.rows),
        "cells_in_longest_row": table.longest_row,
        "fullness": cells / (len(table.rows) * table.longest_row),
        "colspan_share": len(table.colspans) / cells,
        "rowspan_share": len(table.rowspans) / cells,
        "border": -1 if border is None else min(leading_number(border, 1), 2),
        "cellpadding": leading_number(element.attr("cellpadding"), -1),
        "cellspacing": leading_number(element.attr("cellspacing"), -1),
        "has_caption": table.caption is not None,
        "has_thead": table.head_rows > 0,
        "in_form": element.closest("form") is not None,
    }


def _text_features(rows: list[Row]) -> Features:
    # In `classes` a digit is 9, a letter is "a", a cell stands between NULs, and \1 ends a row.
    text = "\0\1\0".join(["\0".join([cell.text[:MAX_TEXT] for cell in row]) for row in rows])
    squeezed = f"\0{''.join(text.split())}\0"
    classes = squeezed.encode("ascii", "replace").translate(_CHARACTER_CLASSES)
    # A single character counts as text only if it is a digit, which leaves out bullets.
    lengths_by_row = [
        [len(cell) for cell in row.split(b"\0") if len(cell) > 1 or cell == b"9"]
        for row in classes.split(b"\1")
    ]
    widths = [len(row) for row in lengths_by_row if row] or [1]
    lengths = sorted(chain(*lengths_by_row)) or [1]
    texts = len(lengths)
    characters = sum(lengths)
    records = len(widths) - widths.count(1)
    numeric_cells = len(_NUMERIC_CELL.findall(classes))
    return {
        "glance_texts": texts,
        "glance_text_share": texts / sum(map(len, rows)),
        "glance_records": records,
        "glance_record_share": records / len(widths),
        "glance_usual_rows": widths.count(widths[-1]) / len(widths),
        "glance_mean_length": characters / texts,
        "glance_median_length": lengths[texts // 2],
        "glance_greatest_length": lengths[-1],
        "glance_figures": numeric_cells,
        "glance_number_cells": numeric_cells / texts,
        "glance_digits": classes.count(b"9") / characters,
        "glance_decimals": classes.count(b"9.9") / texts,
        "glance_ends_with_colon": classes.count(b":\0") / texts,
    }


def _element_features(table: TableNode, texts: float, text_share: float) -> Features:
    count = [x.tag for x in islice(table.element.iter_elements(_TAGS), MAX_ELEMENTS)].count
    cells = count("td") + count("th") or 1
    links = count("a") / (cells * text_share)
    return {
        "glance_th_share": count("th") / cells,
        "glance_links_per_cell": links,
        "glance_plain_texts": texts * (1 - links),
        "glance_with_image": count("img") / cells,
        "glance_with_field": (count("input") + count("select") + count("textarea")) / cells,
        "glance_with_bold": (count("b") + count("strong")) / (cells * text_share),
    }
