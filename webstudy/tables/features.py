"""The numbers that the model judges a table by, from a bounded sample of its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import log1p
from typing import TypeVar

from turbohtml import Element, parse

from webstudy.tables import cells as c
from webstudy.tables.cells import Cell
from webstudy.tables.glance import Features, glance
from webstudy.tables.structure import Row, TableNode, find_tables, leading_number
from webstudy.tables.surroundings import Surroundings

TOP_ROWS = 10
MIDDLE_ROWS = 4
BOTTOM_ROWS = 2
MAX_COLUMNS = 14

_COLUMN_NAMES = re.compile(
    "name|date|time|total|price|number|year|type|title|rank|description|size|cost|rate|change"
    "|average|amount|status|location|value|score|percent|state|country|code|model|version|%"
)
_NAVIGATION = re.compile(
    r"home(?:page)?$|search|log(?:in|out)|sign(?:in|up)|contactus|aboutus|sitemap|copyright|©"
    r"|privacy|clickhere|subscribe|password|^next|^previous|^back|^more|advertis|^help|^faq"
)
_CONTACT = re.compile(r"phone|fax|tel\b|e-?mail|address")
_ENUMERATION = re.compile(r"\(?\d{1,2}[.)]")
_TRAITS = {
    "link": c.LINK,
    "image": c.IMAGE,
    "field": c.FIELD,
    "button": c.BUTTON,
    "bold": c.BOLD,
    "break": c.BREAK,
    "block": c.BLOCK,
    "heading": c.HEADING,
}

Value = TypeVar("Value", int, str)


def features(sampled: list[Row], table: TableNode) -> Features:
    """Computes the features of a closer look, from the rows that `sample` has chosen."""
    rows = [[Cell(cell) for cell in row] for row in sampled]
    # Spacer rows and columns, and titles across the table, say nothing about what it holds.
    texts = [[cell for cell in row if cell.kind > c.MARK] for row in rows]
    records = [row for row, filled in zip(rows, texts, strict=True) if len(filled) > 1]
    widths = {len(row) for row in records}
    # The entries are the records, and any rows of the same width in which a value is missing.
    entries = [
        row for row, filled in zip(rows, texts, strict=True) if filled and len(row) in widths
    ]
    found = _markup(table, rows) | _characters(rows)
    found |= _shape(rows, texts, records)
    found |= _contents(rows, texts)
    found |= _columns(entries, table.colspans)
    found |= _header(records)
    found |= _frame(rows, texts, entries)
    return found


def feature_names() -> tuple[list[str], list[str]]:
    """Returns the names of the features of a glance, and those of a closer look."""
    (table,) = find_tables(parse("<table><tr><td>a<td>b</table>"))
    return list(glance(table.rows, table, Surroundings([table]))), list(features(table.rows, table))


def sample(table: TableNode) -> list[Row]:
    """Chooses rows from the top, the middle and the bottom, and cuts them to `MAX_COLUMNS`."""
    rows = [row for row in table.rows if row]
    if len(rows) > TOP_ROWS + MIDDLE_ROWS + BOTTOM_ROWS:
        middle = (TOP_ROWS + len(rows) - BOTTOM_ROWS - MIDDLE_ROWS) // 2
        rows = rows[:TOP_ROWS] + rows[middle : middle + MIDDLE_ROWS] + rows[-BOTTOM_ROWS:]
    return rows if table.longest_row <= MAX_COLUMNS else [row[:MAX_COLUMNS] for row in rows]


def _markup(table: TableNode, rows: list[list[Cell]]) -> Features:
    width = table.element.attr("width") or ""
    cells = [cell.element for row in rows for cell in row]
    aligns = Counter((cell.attr("align") or "").lower() for cell in cells)
    return {
        "percent_wide": leading_number(width, 0) if "%" in width else -1,
        "pixels_wide": -1 if "%" in width else leading_number(width, 0),
        "right_aligned": aligns["right"] / len(cells),
        "centred": aligns["center"] / len(cells),
    }


def _shape(rows: list[list[Cell]], texts: list[list[Cell]], records: list[list[Cell]]) -> Features:
    written = [len(row) for row in texts if row]
    usual, as_usual = _commonest(written)
    return {
        "regular_rows": _commonest([len(row) for row in rows])[1],
        "blank_rows": 1 - len(written) / len(rows),
        "records": len(records),
        "record_share": len(records) / (len(written) or 1),
        "texts_in_usual_row": usual,
        "texts_in_fullest_row": max(written, default=0),
        "usual_rows": as_usual,
        "texts": sum(written),
    }


def _contents(rows: list[list[Cell]], texts: list[list[Cell]]) -> Features:
    cells = [cell for row in rows for cell in row]
    written = [cell for row in texts for cell in row]
    count = len(written) or 1
    kinds = Counter(cell.kind for cell in cells)
    traits = Counter(cell.traits for cell in cells if cell.kind)
    lengths = sorted(cell.length for cell in written) or [0]
    short = [cell.text.lower() for cell in written if cell.length <= 30]
    found: Features = {
        f"{name}_cells": kinds[kind] / (len(cells) if kind <= c.MARK else count)
        for kind, name in enumerate(c.KIND_NAMES)
    }
    for name, trait in _TRAITS.items():
        having = sum(number for held, number in traits.items() if held & trait)
        found[f"with_{name}"] = having / (traits.total() or 1)
    return found | {
        "linked_text": sum(cell.linked for cell in written) / count,
        "plain_texts": sum(not cell.linked and cell.kind != c.CONTROL for cell in written),
        "figures": kinds[c.NUMBER] + kinds[c.MEASURE],
        "mean_length": sum(lengths) / count,
        "median_length": lengths[len(lengths) // 2],
        "greatest_length": lengths[-1],
        "ends_with_colon": sum(cell.text.endswith(":") for cell in written) / count,
        "has_colon": sum(":" in cell.text[:-1] and cell.kind > c.MEASURE for cell in written)
        / count,
        "ends_with_stop": sum(cell.text.endswith((".", "!", "?")) for cell in written) / count,
        "navigation_words": sum(1 for text in short if _NAVIGATION.search(text)) / count,
    }


def _characters(rows: list[list[Cell]]) -> Features:
    cells = [cell for row in rows for cell in row]
    text = " ".join(cell.text for cell in cells)
    return {
        "links_per_cell": sum(cell.links for cell in cells) / len(cells),
        "units": sum(map(text.count, "$%£€")) / len(cells),
        "separators": sum(map(text.count, "|·•[")) / len(cells),
        "contact_words": len(_CONTACT.findall(text.lower())) / len(rows),
    }


def _columns(records: list[list[Cell]], colspans: dict[Element, int]) -> Features:
    """Measures how alike the cells of each column are, and how much the columns differ.

    Both are high in a data table.
    """
    body = records[1:] if len(records) > 2 else records
    by_position: dict[int, list[Cell]] = {}
    for row in body:
        x = 0
        for cell in row:
            if cell.kind > c.MARK:
                by_position.setdefault(x, []).append(cell)
            x += colspans.get(cell.element, 1)
    columns = [by_position[x] for x in sorted(by_position) if 2 * len(by_position[x]) >= len(body)]
    found: Features = {"columns": len(columns), "stray_columns": len(by_position) - len(columns)}
    profiles = [_profile(column) for column in columns] or [dict.fromkeys(_PROFILE, -1.0)]
    for name in _PROFILE:
        values = [profile[name] for profile in profiles]
        found[f"first_column_{name}"] = values[0]
        found[f"other_columns_{name}"] = sum(values[1:]) / (len(values) - 1 or 1)
        if name in _COMPARED:
            found[f"least_column_{name}"] = min(values)
            found[f"most_column_{name}"] = max(values)
            found[f"contrast_of_{name}"] = max(values) - min(values)
    found["alike_across"] = _mean(
        [a.kind == b.kind and a.traits == b.traits for row in body for a, b in pairwise(row)]
    )
    found["alike_down"] = _mean(
        [a.kind == b.kind and a.traits == b.traits for col in columns for a, b in pairwise(col)]
    )
    found["down_minus_across"] = found["alike_down"] - found["alike_across"]
    return found


_COMPARED = ("figures", "links", "length", "spread", "same_shape", "distinct")
_PROFILE = (*_COMPARED, "same_kind", "bold", "colons", "controls")


def _profile(column: list[Cell]) -> Features:
    count = len(column)
    lengths = [log1p(cell.length) for cell in column]
    length = sum(lengths) / count
    kinds = [cell.kind for cell in column]
    texts = [cell.text for cell in column]
    return {
        "figures": (kinds.count(c.NUMBER) + kinds.count(c.MEASURE)) / count,
        "links": sum(cell.linked for cell in column) / count,
        "length": length,
        "spread": sum(abs(each - length) for each in lengths) / count,
        "same_shape": _commonest([cell.shape for cell in column])[1],
        "distinct": len(set(texts)) / count,
        "same_kind": _commonest(kinds)[1],
        "bold": sum(1 for cell in column if cell.traits & c.BOLD) / count,
        "colons": sum(text.endswith(":") for text in texts) / count,
        "controls": kinds.count(c.CONTROL) / count,
    }


def _header(records: list[list[Cell]]) -> Features:
    """Measures how far the first row with two texts stands out from those below."""
    top = [cell for cell in records[0] if cell.kind > c.MARK] if records else []
    rest = [cell for row in records[1:] for cell in row if cell.kind > c.MARK]

    def traits(cells: list[Cell]) -> tuple[float, ...]:
        return (
            _mean([bool(cell.traits & (c.BOLD | c.HEADING | c.ITALIC)) for cell in cells]),
            _mean([cell.kind == c.LABEL for cell in cells]),
            _mean([cell.linked for cell in cells]),
            _mean([log1p(cell.length) for cell in cells]),
        )

    found: Features = {}
    for name, above, below in zip(
        ("emphasis", "labels", "links", "length"), traits(top), traits(rest), strict=True
    ):
        found[f"top_{name}"] = above
        found[f"top_{name}_over_rest"] = above - below
    colours = [_colour(row) for row in records]
    return found | {
        "top_th": _mean([cell.element.tag == "th" for cell in top]),
        "top_coloured": len(colours) > 1 and colours[0] not in colours[1:],
        "striped": _mean([a != b for a, b in pairwise(colours[1:])]),
        "top_column_names": _mean(
            [cell.length <= 30 and bool(_COLUMN_NAMES.search(cell.text.lower())) for cell in top]
        ),
        "blank_corner": bool(records) and not records[0][0].kind and bool(records[-1][0].length),
    }


def _frame(rows: list[list[Cell]], texts: list[list[Cell]], entries: list[list[Cell]]) -> Features:
    """Measures what stands above, between and below the entries."""
    written = [(row, filled) for row, filled in zip(rows, texts, strict=True) if filled]
    asides = [filled[0] for row, filled in written if row not in entries]
    top, bottom = (written[end] if written else ([], []) for end in (0, -1))
    title = top[1][0] if top[1] and top[0] not in entries else None
    footer = bottom[1][0] if bottom[1] and bottom[0] not in entries else None
    return {
        "entries": len(entries),
        "entry_share": len(entries) / (len(written) or 1),
        "title_length": title.length if title else 0,
        "title_stands_out": bool(title and (title.traits & c.BOLD or _colour([title]))),
        "footer_length": footer.length if footer else 0,
        "linked_asides": _mean([cell.linked for cell in asides]),
        "opens_with_bullet": _mean([_opener(row) in (c.PICTURE, c.MARK) for row in entries]),
        "enumerated": _mean([bool(_ENUMERATION.fullmatch(row[0].text)) for row in entries]),
        "opens_with_gap": _mean([row[0].kind == c.EMPTY for row in entries]),
    }


def _opener(row: list[Cell]) -> int:
    return next(cell.kind for cell in row if cell.kind)


def _colour(row: list[Cell]) -> str:
    cell = row[-1].element
    line = cell.closest("tr")
    return (cell.attr("bgcolor") or (line and line.attr("bgcolor")) or "").lower()


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else 0


def _commonest(values: Sequence[Value]) -> tuple[Value | int, float]:
    """Returns the value that occurs most, the first among equals, and its share."""
    if not values:
        return 0, 0
    value = max(dict.fromkeys(values), key=values.count)
    return value, values.count(value) / len(values)
