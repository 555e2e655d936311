"""A first look at a table: numbers that cost a tenth of those in `features`.

The top rows' text is taken as one string, so that there is little Python to run for each cell.
"""

import re
import string
from itertools import chain, islice

from webstudy.tables.structure import Row, TableNode, leading_number
from webstudy.tables.surroundings import Surroundings

ROWS = 7
COLUMNS = 8
MAX_ELEMENTS = 80
MAX_TEXT = 20_000

_TAGS = ("td", "th", "a", "img", "input", "select", "textarea", "b", "strong")
# Beyond ASCII, every character passes for a letter.
_CLASSES = bytes.maketrans(
    f"{string.digits}{string.ascii_letters}?".encode(), b"9" * 10 + b"a" * 53
)
_FIGURE = re.compile(rb"\0[^a9\0]{0,4}9[^a\0]*+(?=\0)")

Features = dict[str, float]


def glance(sampled: list[Row], table: TableNode, page: Surroundings) -> Features:
    """Computes the cheap features, from the table's attributes, top rows and page."""
    rows = [row[:COLUMNS] for row in sampled[:ROWS]]
    found = page.features(table) | _build(table) | _text(rows)
    return found | _elements(table, found["glance_texts"], found["glance_text_share"])


def _build(table: TableNode) -> Features:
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


def _text(rows: list[Row]) -> Features:
    # In `classes` each cell stands between NULs, a \1 parts rows, a digit is 9 and a letter "a".
    text = "\0\1\0".join(["\0".join([cell.text[:MAX_TEXT] for cell in row]) for row in rows])
    classes = f"\0{''.join(text.split())}\0".encode("ascii", "replace").translate(_CLASSES)
    written = [
        [len(cell) for cell in row.split(b"\0") if len(cell) > 1 or cell == b"9"]
        for row in classes.split(b"\1")
    ]
    widths = [len(row) for row in written if row] or [1]
    lengths = sorted(chain(*written)) or [1]
    texts = len(lengths)
    characters = sum(lengths)
    records = len(widths) - widths.count(1)
    figures = len(_FIGURE.findall(classes))
    return {
        "glance_texts": texts,
        "glance_text_share": texts / sum(map(len, rows)),
        "glance_records": records,
        "glance_record_share": records / len(widths),
        "glance_usual_rows": widths.count(widths[-1]) / len(widths),
        "glance_mean_length": characters / texts,
        "glance_median_length": lengths[texts // 2],
        "glance_greatest_length": lengths[-1],
        "glance_figures": figures,
        "glance_number_cells": figures / texts,
        "glance_digits": classes.count(b"9") / characters,
        "glance_decimals": classes.count(b"9.9") / texts,
        "glance_ends_with_colon": classes.count(b":\0") / texts,
    }


def _elements(table: TableNode, texts: float, text_share: float) -> Features:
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
