"""Lets the field of a record be the only place where a stored column is declared."""

from dataclasses import dataclass, replace
from typing import get_args, get_type_hints

_SQL_TYPES = {bool: "INTEGER", int: "INTEGER", float: "REAL", str: "TEXT"}


@dataclass(frozen=True)
class Column:
    """Says how a field is stored and reported. Attach it as `Annotated[int, Column(...)]`."""

    since: int = 1
    """The format version that added it. Rows that are older have no value in it."""
    heading: str = ""
    """Its name in a CSV file, if that is not the field's."""
    is_label: bool = False
    """Whether a CSV file has `data` or `layout` for it, instead of 1 or 0."""
    is_reported: bool = True
    """Whether a CSV file has it at all."""
    name: str = ""
    """`columns_of` fills in this and `sql_type` from the field."""
    sql_type: str = ""


def columns_of(record: type) -> list[Column]:
    """Gives a column for each field of a record that holds one number, text or truth value."""
    plain = get_type_hints(record)
    annotated = get_type_hints(record, include_extras=True)
    columns = []
    for name, hint in plain.items():
        kinds = set(get_args(hint) or [hint]) - {type(None)}
        if kinds <= _SQL_TYPES.keys():
            (column,) = getattr(annotated[name], "__metadata__", [Column()])
            heading = column.heading or name
            sql_type = _SQL_TYPES[kinds.pop()]
            columns.append(replace(column, name=name, heading=heading, sql_type=sql_type))
    return columns
