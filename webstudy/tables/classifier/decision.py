"""Decides whether a table is data or layout: by rule if it is obvious, and else by the model.

The two fixed rules at the end are baselines, which reports set beside the classifier.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

from webstudy.tables.classifier import data_patterns
from webstudy.tables.classifier.features import full_features, sample_rows
from webstudy.tables.classifier.layout_patterns import is_alphabetical_index, matches_layout_pattern
from webstudy.tables.classifier.model import Model
from webstudy.tables.classifier.quick_features import Features, PageContext, quick_features
from webstudy.tables.structure import DATA_ROLES, LAYOUT_ROLES, Row, TableNode, declared_role

# The probabilities for a table that wraps others and for one that forms no grid. Each is the share
# of data among such tables in the labelled pages.
WRAPPER_PROBABILITY = 0.008
NO_GRID_PROBABILITY = 0.002
# These two are conventions, since too few labelled tables match the patterns to measure a share.
LAYOUT_PATTERN_PROBABILITY = 0.02
DATA_PATTERN_PROBABILITY = 0.95


class ModelInput(NamedTuple):
    """What the model needs for a table that no rule settles.

    `kind` is one of `data_patterns.KINDS`, or empty. The features are given as functions, so that
    they are computed only if they are needed.
    """

    kind: str
    quick_features: Callable[[], Features]
    full_features: Callable[[], Features]


def data_probability(table: TableNode, page: PageContext, model: Model) -> float:
    """Returns the probability that a table holds data and is not there for layout."""
    result = apply_rules(table, page)
    return result if isinstance(result, float) else round(model.probability(*result), 3)


def is_data(probability: float) -> bool:
    """Turns a probability into the verdict: True for data, False for layout."""
    return probability >= 0.5


def apply_rules(table: TableNode, page: PageContext) -> float | ModelInput:
    """Returns the probability of data if a rule settles the table, or else the model's input."""
    role = declared_role(table)
    if role in LAYOUT_ROLES or table.element.attr("datatable") == "0":
        return 0.0
    if role in DATA_ROLES:
        return 1.0
    if table.inner and (len(table.rows) < 2 or not table.marked_cells):
        return WRAPPER_PROBABILITY
    if not table.inner and len(table.rows) < 2:
        return NO_GRID_PROBABILITY
    if not table.inner and table.longest_row < 2:
        is_data_column = data_patterns.is_single_data_column(table)
        return DATA_PATTERN_PROBABILITY if is_data_column else NO_GRID_PROBABILITY
    rows = sample_rows(table)
    if table.inner and not _has_several_th(rows):
        return WRAPPER_PROBABILITY
    has_headers = data_patterns.has_column_headers(table, rows)
    if not _has_two_texts_in_a_row(rows):
        if has_headers or (table.marked_cells and data_patterns.is_picture_matrix(rows)):
            return DATA_PATTERN_PROBABILITY
        return NO_GRID_PROBABILITY
    if is_alphabetical_index(table, rows, has_headers=has_headers):
        return LAYOUT_PATTERN_PROBABILITY
    if not has_headers and matches_layout_pattern(table, rows):
        return LAYOUT_PATTERN_PROBABILITY
    if not has_headers and data_patterns.is_picture_matrix(rows):
        return DATA_PATTERN_PROBABILITY
    kind = data_patterns.COLUMN_HEADERS if has_headers else _other_kind(table, rows)
    return ModelInput(
        kind, partial(quick_features, rows, table, page), partial(full_features, rows, table)
    )


def _other_kind(table: TableNode, rows: list[Row]) -> str:
    if data_patterns.has_row_headers(table, rows):
        return data_patterns.ROW_HEADERS
    return data_patterns.TERMS if data_patterns.is_definition_list(table, rows) else ""


def _has_several_th(rows: list[Row]) -> bool:
    return sum(cell.tag == "th" for row in rows for cell in row) > 1


def _has_two_texts_in_a_row(rows: list[Row]) -> bool:
    for row in rows:
        if len(row) > 1:
            texts = 0
            for cell in row:
                if cell.text.strip():
                    texts += 1
                    if texts == 2:
                        return True
    return False


def is_data_by_2005_rule(table: TableNode) -> bool:
    """The rule of the 2005 study: data has more than 10 rows, nested tables' included."""
    if not table.inner:
        return len(table.rows) > 10
    return next(islice(table.element.iter_elements("tr"), 10, None), None) is not None


def is_data_by_two_row_rule(table: TableNode) -> bool:
    """A simple baseline: data holds no table, and has two rows with two cells of text each."""
    full = (row for row in table.rows if sum(1 for cell in row if cell.text.strip()) > 1)
    return not table.inner and len(list(islice(full, 2))) == 2
