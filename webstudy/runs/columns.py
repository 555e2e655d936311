"""Lets the field of a record be the only place where a stored column is declared."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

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
    annotated = get_type_hints(record, include_extras=True)
    columns = []
    for name, kind in types_of(record).items():
        if kind in _SQL_TYPES:
            (column,) = getattr(annotated[name], "__metadata__", [Column()])
            heading = column.heading or name
            sql_type = _SQL_TYPES[kind]
            columns.append(replace(column, name=name, heading=heading, sql_type=sql_type))
    return columns


def types_of(record: type) -> dict[str, type]:
    """Gives the type of each field of a record, such as `int` for `int | None`."""
    types = {}
    for name, hint in get_type_hints(record).items():
        kind = get_args(hint)[0] if get_origin(hint) in (Union, UnionType) else hint
        types[name] = get_origin(kind) or kind
    return types


def as_type(kind: type | None, value: object) -> object:
    """Gives a stored value its column's type: SQLite has neither dates nor truth values.

    A value that is nothing of the kind, as after a user's pipeline, stays as it is.
    """
    if kind is datetime and isinstance(value, str):
        with suppress(ValueError):
            return datetime.fromisoformat(value) if value else None
    if kind is bool and value in (0, 1):
        return bool(value)
    return float(value) if kind is float and isinstance(value, int) else value
