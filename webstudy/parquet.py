"""The exporter behind `-O records.parquet`."""

import pickle
import tempfile
from collections.abc import Mapping
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.exporters import BaseItemExporter
from w3lib.url import file_uri_to_path

from webstudy.runs.columns import as_type
from webstudy.runs.launching.program import install_command
from webstudy.runs.run import Run

_ROWS_IN_A_GROUP = 10_000
_NO_APPENDING = "a Parquet file cannot be added to: use -O, or another name"


class ParquetExporter(BaseItemExporter):
    """Writes records with their types, and holds only one group of rows in memory.

    A Parquet file begins with its columns, but a pipeline may add one to any record. So the groups
    wait in a temporary file until the last has come.
    """

    def __init__(self, file: IO[bytes], types: Mapping[str, type], **options: Any) -> None:
        super().__init__(dont_fail=True, **options)
        if file.seekable() and file.tell():
            raise ValueError(_NO_APPENDING)
        self._file = file
        self._types = types
        fields = self.fields_to_export or ()
        self._chosen = dict(fields) if isinstance(fields, Mapping) else {x: x for x in fields}
        """The heading of each field that `FEED_EXPORT_FIELDS` names."""
        self._rows: list[dict[str, Any]] = []
        self._schemas: list[Any] = []
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115 (`finish_exporting` closes it)

    @classmethod
    def from_crawler(cls, crawler: Crawler, file: IO[bytes], **options: Any) -> Self:
        run = getattr(crawler.spider, "run", None)
        return cls(file, run.record_types() if isinstance(run, Run) else {}, **options)

    @staticmethod
    def objection(uri: str, options: Mapping[str, Any], spider: str) -> str:
        """Says why a feed cannot be written, so that this is known before the run."""
        if not find_spec("pyarrow"):
            return f"it needs pyarrow: {install_command('pyarrow')}"
        path = Path(file_uri_to_path(uri) if uri.startswith("file:") else uri)
        is_appended = not options.get("overwrite") and path.is_file() and path.stat().st_size
        return _NO_APPENDING if is_appended else ""

    def export_item(self, item: Any) -> None:
        self._rows.append(ItemAdapter(item).asdict())
        if len(self._rows) == _ROWS_IN_A_GROUP:
            self._set_aside()

    def finish_exporting(self) -> None:
        import pyarrow as pa
        from pyarrow import parquet

        self._set_aside()
        schema = self._schema()
        self._waiting.seek(0)
        headed = pa.schema(
            field.with_name(self._chosen.get(field.name, field.name)) for field in schema
        )
        with self._waiting, parquet.ParquetWriter(self._file, headed) as writer:
            for _ in self._schemas:
                group = pickle.load(self._waiting)
                for name in set(schema.names) - set(group.column_names):
                    group = group.append_column(name, pa.nulls(len(group)))
                writer.write_table(
                    group.select(schema.names).cast(schema).rename_columns(headed.names)
                )

    def _set_aside(self) -> None:
        import pyarrow as pa

        rows = self._rows
        self._rows = []
        names = self._chosen or dict.fromkeys(name for row in rows for name in row)
        group = pa.table(
            {
                name: [as_type(self._types.get(name), row.get(name)) for row in rows]
                for name in names
            }
        )
        if rows:
            pickle.dump(group, self._waiting)
            self._schemas.append(group.schema)

    def _schema(self) -> Any:
        """Gives the types that the values have, and the declared one to a column without any."""
        import pyarrow as pa

        declared: dict[type | None, Any] = {
            bool: pa.bool_(),
            int: pa.int64(),
            float: pa.float64(),
            datetime: pa.timestamp("us", "UTC"),
            list: pa.list_(pa.string()),
        }
        seen = pa.unify_schemas([pa.schema([]), *self._schemas], promote_options="permissive")
        fields = []
        for name in self._chosen or seen.names or self._types:
            kind = seen.field(name).type if name in seen.names else pa.null()
            if kind == pa.list_(pa.null()):
                kind = declared[list]
            elif kind == pa.null():
                kind = declared.get(self._types.get(name), pa.string())
            fields.append((name, kind))
        return pa.schema(fields)
