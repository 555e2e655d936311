"""The features of the classifier's second stage, from a bounded sample of a table's cells.

Texts are taken without white space, and tags by their presence, not their number or attributes.
That is because the 2002 corpus was re-serialised with line breaks between tags, doubled <br> and
bare <img>. Model files refer to features by name, so neither names nor meanings may change.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from math import log1p
from typing import TypeVar

from turbohtml import Element, parse

from webstudy.tables.classifier.quick_features import Features, PageContext, quick_features
from webstudy.tables.structure import Row, TableNode, find_tables, leading_number

MAX_TEXT = 400
MAX_ELEMENTS = 48

# The kinds of cell. A MARK has no word or digit, as a bullet. A MEASURE is a number with a unit,
# and a CODE is letters with some digits. A LABEL has up to 30 characters, and PROSE over 100.
EMPTY, PICTURE, MARK, CONTROL, NUMBER, MEASURE, CODE, LABEL, PHRASE, PROSE = range(10)
KIND_NAMES = (
    *("empty", "picture", "mark", "control", "number"),
    *("measure", "code", "label", "phrase", "prose"),
)

# The traits of a cell: a bit for each sort of tag that it may contain.
LINK, IMAGE, FIELD, BUTTON, BOLD, BREAK, BLOCK, HEADING, ITALIC = (1 << bit for bit in range(9))
_TRAITS_BY_TAG = {
    **dict.fromkeys(("img", "svg", "picture"), IMAGE),
    **dict.fromkeys(("select", "textarea"), FIELD),
    **dict.fromkeys(("b", "strong"), BOLD),
    **dict.fromkeys(("i", "em"), ITALIC),
    **dict.fromkeys(("ul", "ol", "dl", "hr", "blockquote", "iframe", "form"), BLOCK),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), HEADING),
    "button": BUTTON,
    "br": BREAK,
    "a": LINK,
    "input": FIELD,
}
_TRAITS_BY_INPUT_TYPE = {"hidden": 0} | dict.fromkeys(
    ("submit", "image", "button", "reset", "radio", "checkbox"), BUTTON
)

_NUMBER = re.compile(r"[\W_]{0,4}\d[\d\W]*")
_CHARACTER_CLASSES = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "9" * 10 + "a" * 52
)
_BULLET = re.compile(r"\(?(?:[a-zA-Z]|[ivx]{2,4})[.)]")
_LETTER = re.compile(r"[^\W\d_]")
_REPEATS = re.compile(r"(?<=9)9+|(?<=a)a+")
_SHAPE_LENGTH = 24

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
_TRAITS_BY_FEATURE = {
    "link": LINK,
    "image": IMAGE,
    "field": FIELD,
    "button": BUTTON,
    "bold": BOLD,
    "break": BREAK,
    "block": BLOCK,
    "heading": HEADING,
}
_COMPARED_ACROSS_COLUMNS = ("figures", "links", "length", "spread", "same_shape", "distinct")
_PROFILE_KEYS = (*_COMPARED_ACROSS_COLUMNS, "same_kind", "bold", "colons", "controls")

Value = TypeVar("Value", int, str)


class Cell:
    """A cell reduced to what the features are made of.

    `kind` is one of the kinds above, and `traits` has a bit for each sort of tag in it. `linked` is
    the share of its text that is in links. `shape` is the start of its text with each run of digits
    as 9 and of letters as a.
    """

    __slots__ = ("element", "kind", "length", "linked", "links", "shape", "text", "traits")

    def __init__(self, element: Element) -> None:
        self.element = element
        traits = BOLD if element.tag == "th" else 0
        linked = 0
        self.links = 0
        for inner in islice(element.iter_elements(), MAX_ELEMENTS):
            tag = inner.tag
            if tag == "a":
                if inner.attr("href") is not None:
                    traits |= LINK
                    self.links += 1
                    linked += len("".join(inner.text[: 2 * MAX_TEXT].split()))
            elif tag == "input":
                traits |= _TRAITS_BY_INPUT_TYPE.get((inner.attr("type") or "").lower(), FIELD)
            else:
                traits |= _TRAITS_BY_TAG.get(tag, 0)
        text = "".join(element.text.split(None, MAX_TEXT // 4))[:MAX_TEXT]
        length = len(text)
        self.traits = traits
        self.text = text
        self.length = length
        self.linked = min(1, linked / length) if length else 0
        classes = text[:_SHAPE_LENGTH].translate(_CHARACTER_CLASSES)
        if not classes.isascii():
            classes = _LETTER.sub("a", classes)
        self.shape = _REPEATS.sub("", classes) if length else ""
        if traits & (FIELD | BUTTON):
            self.kind = CONTROL
        elif not length:
            self.kind = PICTURE if traits & IMAGE else EMPTY
        elif length > 30:
            self.kind = PROSE if length > 100 else PHRASE
        elif "9" not in classes:
            self.kind = LABEL if "a" in classes and not _BULLET.fullmatch(text) else MARK
        elif _NUMBER.fullmatch(text):
            self.kind = NUMBER
        else:
            self.kind = MEASURE if 3 * classes.count("9") >= length or classes[0] == "9" else CODE


def full_features(sampled: list[Row], table: TableNode) -> Features:
    """Computes the second stage's features, from the rows that `sample_rows` has chosen."""
    rows = [[Cell(cell) for cell in row] for row in sampled]
    # Spacer rows and columns, and titles across the table, say nothing about what it holds.
    texts = [[cell for cell in row if cell.kind > MARK] for row in rows]
    records = [row for row, filled in zip(rows, texts, strict=True) if len(filled) > 1]
    widths = {len(row) for row in records}
    # The entries are the records, and any rows of the same width in which a value is missing.
    entries = [
        row for row, filled in zip(rows, texts, strict=True) if filled and len(row) in widths
    ]
    found = _markup_features(table, rows) | _character_features(rows)
    found |= _shape_features(rows, texts, records)
    found |= _content_features(rows, texts)
    found |= _column_features(entries, table.colspans)
    found |= _header_features(records)
    found |= _title_and_footer_features(rows, texts, entries)
    return found


def feature_names() -> tuple[list[str], list[str]]:
    """Returns the names of the quick features, and those that the second stage adds."""
    (table,) = find_tables(parse("<table><tr><td>a<td>b</table>"))
    return list(quick_features(table.rows, table, PageContext([table]))), list(
        full_features(table.rows, table)
    )


def sample_rows(table: TableNode) -> list[Row]:
    """Chooses rows from the top, the middle and the bottom, and cuts them to `MAX_COLUMNS`."""
    rows = [row for row in table.rows if row]
    if len(rows) > TOP_ROWS + MIDDLE_ROWS + BOTTOM_ROWS:
        middle = (TOP_ROWS + len(rows) - BOTTOM_ROWS - MIDDLE_ROWS) // 2
        rows = rows[:TOP_ROWS] + rows[middle : middle + MIDDLE_ROWS] + rows[-BOTTOM_ROWS:]
    return rows if table.longest_row <= MAX_COLUMNS else [row[:MAX_COLUMNS] for row in rows]


def _markup_features(table: TableNode, rows: list[list[Cell]]) -> Features:
    width = table.element.attr("width") or ""
    cells = [cell.element for row in rows for cell in row]
    aligns = Counter((cell.attr("align") or "").lower() for cell in cells)
    return {
        "percent_wide": leading_number(width, 0) if "%" in width else -1,
        "pixels_wide": -1 if "%" in width else leading_number(width, 0),
        "right_aligned": aligns["right"] / len(cells),
        "centred": aligns["center"] / len(cells),
    }


def _shape_features(
    rows: list[list[Cell]], texts: list[list[Cell]], records: list[list[Cell]]
) -> Features:
    """Measures how regular the rows are, counting only the cells that have text."""
    with_text = [len(row) for row in texts if row]
    modal_width, modal_share = _mode(with_text)
    return {
        "regular_rows": _mode([len(row) for row in rows])[1],
        "blank_rows": 1 - len(with_text) / len(rows),
        "records": len(records),
        "record_share": len(records) / (len(with_text) or 1),
        "texts_in_usual_row": modal_width,
        "texts_in_fullest_row": max(with_text, default=0),
        "usual_rows": modal_share,
        "texts": sum(with_text),
    }


def _content_features(rows: list[list[Cell]], texts: list[list[Cell]]) -> Features:
    """Measures what the cells hold: their kinds, their tags, and the lengths of their texts."""
    cells = [cell for row in rows for cell in row]
    with_text = [cell for row in texts for cell in row]
    count = len(with_text) or 1
    kinds = Counter(cell.kind for cell in cells)
    traits = Counter(cell.traits for cell in cells if cell.kind)
    lengths = sorted(cell.length for cell in with_text) or [0]
    short = [cell.text.lower() for cell in with_text if cell.length <= 30]
    found: Features = {
        f"{name}_cells": kinds[kind] / (len(cells) if kind <= MARK else count)
        for kind, name in enumerate(KIND_NAMES)
    }
    for name, trait in _TRAITS_BY_FEATURE.items():
        having = sum(number for held, number in traits.items() if held & trait)
        found[f"with_{name}"] = having / (traits.total() or 1)
    return found | {
        "linked_text": sum(cell.linked for cell in with_text) / count,
        "plain_texts": sum(not cell.linked and cell.kind != CONTROL for cell in with_text),
        "figures": kinds[NUMBER] + kinds[MEASURE],
        "mean_length": sum(lengths) / count,
        "median_length": lengths[len(lengths) // 2],
        "greatest_length": lengths[-1],
        "ends_with_colon": sum(cell.text.endswith(":") for cell in with_text) / count,
        "has_colon": sum(":" in cell.text[:-1] and cell.kind > MEASURE for cell in with_text)
        / count,
        "ends_with_stop": sum(cell.text.endswith((".", "!", "?")) for cell in with_text) / count,
        "navigation_words": sum(1 for text in short if _NAVIGATION.search(text)) / count,
    }


def _character_features(rows: list[list[Cell]]) -> Features:
    cells = [cell for row in rows for cell in row]
    text = " ".join(cell.text for cell in cells)
    return {
        "links_per_cell": sum(cell.links for cell in cells) / len(cells),
        "units": sum(map(text.count, "$%£€")) / len(cells),
        "separators": sum(map(text.count, "|·•[")) / len(cells),
        "contact_words": len(_CONTACT.findall(text.lower())) / len(rows),
    }


def _column_features(records: list[list[Cell]], colspans: dict[Element, int]) -> Features:
    """Measures how alike the cells of each column are, and how much the columns differ.

    Both are high in a data table.
    """
    body = records[1:] if len(records) > 2 else records
    by_position: dict[int, list[Cell]] = {}
    for row in body:
        x = 0
        for cell in row:
            if cell.kind > MARK:
                by_position.setdefault(x, []).append(cell)
            x += colspans.get(cell.element, 1)
    columns = [by_position[x] for x in sorted(by_position) if 2 * len(by_position[x]) >= len(body)]
    found: Features = {"columns": len(columns), "stray_columns": len(by_position) - len(columns)}
    profiles = [_column_profile(column) for column in columns] or [
        dict.fromkeys(_PROFILE_KEYS, -1.0)
    ]
    for name in _PROFILE_KEYS:
        values = [profile[name] for profile in profiles]
        found[f"first_column_{name}"] = values[0]
        found[f"other_columns_{name}"] = sum(values[1:]) / (len(values) - 1 or 1)
        if name in _COMPARED_ACROSS_COLUMNS:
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


def _column_profile(column: list[Cell]) -> Features:
    """Summarises one column, with a value for each of `_PROFILE_KEYS`."""
    count = len(column)
    lengths = [log1p(cell.length) for cell in column]
    length = sum(lengths) / count
    kinds = [cell.kind for cell in column]
    texts = [cell.text for cell in column]
    return {
        "figures": (kinds.count(NUMBER) + kinds.count(MEASURE)) / count,
        "links": sum(cell.linked for cell in column) / count,
        "length": length,
        "spread": sum(abs(each - length) for each in lengths) / count,
        "same_shape": _mode([cell.shape for cell in column])[1],
        "distinct": len(set(texts)) / count,
        "same_kind": _mode(kinds)[1],
        "bold": sum(1 for cell in column if cell.traits & BOLD) / count,
        "colons": sum(text.endswith(":") for text in texts) / count,
        "controls": kinds.count(CONTROL) / count,
    }


def _header_features(records: list[list[Cell]]) -> Features:
    """Measures how far the first row with two texts stands out from those below."""
    top = [cell for cell in records[0] if cell.kind > MARK] if records else []
    rest = [cell for row in records[1:] for cell in row if cell.kind > MARK]

    def traits(cells: list[Cell]) -> tuple[float, ...]:
        return (
            _mean([bool(cell.traits & (BOLD | HEADING | ITALIC)) for cell in cells]),
            _mean([cell.kind == LABEL for cell in cells]),
            _mean([cell.linked for cell in cells]),
            _mean([log1p(cell.length) for cell in cells]),
        )

    found: Features = {}
    for name, above, below in zip(
        ("emphasis", "labels", "links", "length"), traits(top), traits(rest), strict=True
    ):
        found[f"top_{name}"] = above
        found[f"top_{name}_over_rest"] = above - below
    colours = [_background_colour(row) for row in records]
    return found | {
        "top_th": _mean([cell.element.tag == "th" for cell in top]),
        "top_coloured": len(colours) > 1 and colours[0] not in colours[1:],
        "striped": _mean([a != b for a, b in pairwise(colours[1:])]),
        "top_column_names": _mean(
            [cell.length <= 30 and bool(_COLUMN_NAMES.search(cell.text.lower())) for cell in top]
        ),
        "blank_corner": bool(records) and not records[0][0].kind and bool(records[-1][0].length),
    }


def _title_and_footer_features(
    rows: list[list[Cell]], texts: list[list[Cell]], entries: list[list[Cell]]
) -> Features:
    """Measures the rows above, between and below the entries, and how the entries begin."""
    with_text = [(row, filled) for row, filled in zip(rows, texts, strict=True) if filled]
    outside_entries = [filled[0] for row, filled in with_text if row not in entries]
    title = outside_entries[0] if with_text and with_text[0][0] not in entries else None
    footer = outside_entries[-1] if with_text and with_text[-1][0] not in entries else None
    return {
        "entries": len(entries),
        "entry_share": len(entries) / (len(with_text) or 1),
        "title_length": title.length if title else 0,
        "title_stands_out": bool(title and (title.traits & BOLD or _background_colour([title]))),
        "footer_length": footer.length if footer else 0,
        "linked_asides": _mean([cell.linked for cell in outside_entries]),
        "opens_with_bullet": _mean([_first_kind(row) in (PICTURE, MARK) for row in entries]),
        "enumerated": _mean([bool(_ENUMERATION.fullmatch(row[0].text)) for row in entries]),
        "opens_with_gap": _mean([row[0].kind == EMPTY for row in entries]),
    }


def _first_kind(row: list[Cell]) -> int:
    return next(cell.kind for cell in row if cell.kind)


def _background_colour(row: list[Cell]) -> str:
    cell = row[-1].element
    line = cell.closest("tr")
    return (cell.attr("bgcolor") or (line and line.attr("bgcolor")) or "").lower()


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else 0


def _mode(values: Sequence[Value]) -> tuple[Value | int, float]:
    """Returns the value that occurs most, the first among equals, and its share."""
    if not values:
        return 0, 0
    value = max(dict.fromkeys(values), key=values.count)
    return value, values.count(value) / len(values)
