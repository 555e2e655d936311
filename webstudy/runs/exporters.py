"""The exporter behind `-O x.csv`."""

from collections.abc import Mapping
from typing import Any

from scrapy.exporters import CsvItemExporter

from webstudy.runs.formatting import escape_formula


def one_cell(column: str, value: object) -> object:
    """Joins a list for a cell. Semicolons part authors, since a name may have a comma in it."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ("; " if column == "authors" else ",").join(value)
    return value


class InertCsvItemExporter(CsvItemExporter):
    """Writes CSV as Scrapy does, but escapes any cell that a spreadsheet would run as a formula."""

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        if name == "authors":
            value = one_cell(name, value)
        return escape_formula(super().serialize_field(field, name, value))
