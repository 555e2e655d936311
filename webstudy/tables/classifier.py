"""Data or layout? The obvious cases are settled here, and the rest go to the model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from webstudy.tables import records
from webstudy.tables.features import features, sample
from webstudy.tables.furniture import is_furniture, is_index
from webstudy.tables.glance import Features, glance
from webstudy.tables.model import Model
from webstudy.tables.structure import Row, TableNode
from webstudy.tables.surroundings import Surroundings

DATA_ROLES = frozenset({"table", "grid", "treegrid"})
LAYOUT_ROLES = frozenset({"presentation", "none"})

# The probabilities for a table that wraps others and for one that forms no grid. Each is the share
# of data among such tables in the labelled pages.
WRAPPER = 0.008
NO_GRID = 0.002
# Too few labelled tables are of the other kinds that rules settle, so these two are conventions.
FURNITURE = 0.02
RECORDS = 0.95


class Case(NamedTuple):
    """A table that is not obvious: its kind, if it has one, and functions for its features."""

    kind: str
    glance: Callable[[], Features]
    closer_look: Callable[[], Features]


def data_probability(table: TableNode, page: Surroundings, model: Model) -> float:
    """Returns the probability that a table holds data and is not there for layout."""
    case = examine(table, page)
    return case if isinstance(case, float) else round(model.probability(*case), 3)


def is_data(probability: float) -> bool:
    return probability >= 0.5


def declared_role(table: TableNode) -> str:
    """Returns the first word of the table's `role` attribute, in lower case."""
    role = table.element.attr("role")
    return next(iter(role.lower().split()), "") if role else ""


def examine(table: TableNode, page: Surroundings) -> float | Case:
    """Returns the probability if the table is an obvious case, or else a case for the model."""
    role = declared_role(table)
    if role in LAYOUT_ROLES or table.element.attr("datatable") == "0":
        return 0.0
    if role in DATA_ROLES:
        return 1.0
    if table.inner and (len(table.rows) < 2 or not table.marked):
        return WRAPPER
    if not table.inner and len(table.rows) < 2:
        return NO_GRID
    if not table.inner and table.longest_row < 2:
        return RECORDS if records.is_headed_column(table) else NO_GRID
    rows = sample(table)
    if table.inner and not _has_headers(rows):
        return WRAPPER
    headed = records.is_headed(table, rows)
    if not _has_two_texts_in_a_row(rows):
        pictured = headed or (bool(table.marked) and records.is_picture_matrix(rows))
        return RECORDS if pictured else NO_GRID
    if is_index(table, rows, headed=headed) or (not headed and is_furniture(table, rows)):
        return FURNITURE
    if not headed and records.is_picture_matrix(rows):
        return RECORDS
    kind = records.HEADED if headed else _other_kind(table, rows)
    return Case(kind, partial(glance, rows, table, page), partial(features, rows, table))


def _other_kind(table: TableNode, rows: list[Row]) -> str:
    if records.has_row_headers(table, rows):
        return records.FIELDS
    return records.TERMS if records.explains_terms(table, rows) else ""


def _has_headers(rows: list[Row]) -> bool:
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
