"""The exporter behind `-O x.csv`."""

from collections.abc import Mapping
from typing import Any

from scrapy.exporters import CsvItemExporter

from webstudy.reporting.text import inert_cell


class InertCsvItemExporter(CsvItemExporter):
    """Writes CSV as Scrapy does, but escapes any cell that a spreadsheet would run as a formula."""

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return inert_cell(super().serialize_field(field, name, value))
