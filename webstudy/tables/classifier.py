"""Data or layout? The obvious cases are settled here, and the rest go to the model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from webstudy.tables.features import features, sample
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


class Case(NamedTuple):
    """A table that is not obvious: its cheap features, and a function for the costly ones."""

    glance: Features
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
    if not table.inner and (len(table.rows) < 2 or table.longest_row < 2):
        return NO_GRID
    rows = sample(table)
    if table.inner and not _has_headers(rows):
        return WRAPPER
    if not _has_two_texts_in_a_row(rows):
        return NO_GRID
    return Case(glance(rows, table, page), partial(features, rows, table))


def _has_headers(rows: list[Row]) -> bool:
    return sum(cell.tag == "th" for row in rows for cell in row) > 1


def _has_two_texts_in_a_row(rows: list[Row]) -> bool:
    for row in rows:
        if len(row) > 1 and len([cell for cell in row if cell.text.strip()]) > 1:
            return True
    return False
