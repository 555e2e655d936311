"""Data or layout? The obvious cases are settled here, and the rest go to the model."""

from webstudy.tables.features import Features, features, sample
from webstudy.tables.model import Model
from webstudy.tables.structure import Row, TableNode
from webstudy.tables.surroundings import Surroundings

DATA_ROLES = frozenset({"table", "grid", "treegrid"})
LAYOUT_ROLES = frozenset({"presentation", "none"})

# The share of data among such tables in the labelled pages.
WRAPPER = 0.008
NO_GRID = 0.002


def data_probability(table: TableNode, page: Surroundings, model: Model) -> float:
    case = examine(table, page)
    return round(model.probability(case), 3) if isinstance(case, dict) else case


def is_data(probability: float) -> bool:
    return probability >= 0.5


def declared_role(table: TableNode) -> str:
    return next(iter((table.element.attr("role") or "").lower().split()), "")


def examine(table: TableNode, page: Surroundings) -> float | Features:
    """The probability of an obvious case, or else what the model needs to know."""
    role = declared_role(table)
    if role in LAYOUT_ROLES or table.element.attr("datatable") == "0":
        return 0.0
    if role in DATA_ROLES:
        return 1.0
    if len(table.rows) < 2:
        return WRAPPER if table.inner else NO_GRID
    rows = sample(table)
    if table.inner and not _has_headers(rows):
        return WRAPPER
    if not any(map(_has_two_texts, rows)):
        return NO_GRID
    return features(rows, table, page)


def _has_headers(rows: list[Row]) -> bool:
    return sum(cell.tag == "th" for row in rows for cell in row) > 1


def _has_two_texts(row: Row) -> bool:
    return len(row) > 1 and sum(1 for cell in row if cell.text.strip()) > 1
