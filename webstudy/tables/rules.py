"""The two verdicts on a table."""

from webstudy.tables.structure import TableNode

CLASSIFIER = "holds no table, and at least two rows have two cells with text"


def is_data_by_2005_rule(table: TableNode) -> bool:
    return table.row_descendants > 10


def data_probability(table: TableNode) -> float:
    """1 if it holds no table, and at least two rows have two cells with text; else 0."""
    if table.holds_table:
        return 0.0
    full_rows = 0
    for row in table.rows:
        full_rows += sum(1 for cell in row if cell.text.strip()) >= 2
        if full_rows == 2:
            return 1.0
    return 0.0
