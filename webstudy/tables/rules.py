"""Verdicts by fixed rules, to set beside the classifier's."""

from itertools import islice

from webstudy.tables.structure import TableNode


def is_data_by_2005_rule(table: TableNode) -> bool:
    """Says whether the table has more than 10 rows, those of nested tables included."""
    if not table.inner:
        return len(table.rows) > 10
    return next(islice(table.element.iter_elements("tr"), 10, None), None) is not None


def is_data_by_two_rows(table: TableNode) -> bool:
    """Says whether it holds no table, and has two or more rows with two cells of text."""
    full = (row for row in table.rows if sum(1 for cell in row if cell.text.strip()) > 1)
    return not table.inner and len(list(islice(full, 2))) == 2
