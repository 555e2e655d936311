"""A stored census as data frames."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from webstudy.runs.columns import as_type
from webstudy.runs.errors import BadInput
from webstudy.runs.folders import local_path, summary_in
from webstudy.runs.launching.program import install_command
from webstudy.runs.writers import report_template
from webstudy.studies.census.results import figures, queries, reports
from webstudy.studies.census.results.records import column_types
from webstudy.studies.census.results.summary import summarise

if TYPE_CHECKING:
    from pandas import DataFrame

_KINDS = ("summary", "sites", "pages", "tables", "measures")
# The second of each pair can hold a missing value.
_DTYPES: dict[type, tuple[str, str]] = {
    bool: ("bool", "boolean"),
    int: ("int64", "Int64"),
    float: ("float64", "float64"),
    str: ("string", "string"),
    datetime: ("datetime64[us, UTC]", "datetime64[us, UTC]"),
}


class Census:
    """The results of a census. `run_census` and `open_census` give one.

    Each frame has the rows and columns of the CSV file of its name, and is read at its first use.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        """The run's folder, which has report.html and the CSV files."""
        with reports.open_for_reading(self.folder) as store:
            queries.assign_page_ids(store)
            totals = figures.sum_up(store, reports.groupings_to_report(store))
            summary = summarise(store, totals, faults=())
            self._types = {kind: column_types(store, kind) for kind in _KINDS}
        # Only summary.json knows of a fault after the counting, such as a failed export.
        faults = summary.faults or summary_in(self.folder).get("faults", [])
        self._summary = replace(summary, faults=faults)
        self.status = self._summary.status.name
        """It is `complete` or `incomplete`."""
        self.doubts = summary.doubts
        """Why the figures may describe a fault, and not the sites, in sentences."""

    @cached_property
    def summary(self) -> "DataFrame":
        """The figures by letter, and then the total."""
        totals = self._summary.totals
        return self._frame("summary", map(dict.values, totals.records(totals.letters)))

    @cached_property
    def sites(self) -> "DataFrame":
        """A row for each name."""
        with reports.open_for_reading(self.folder) as store:
            rows = map(attrgetter(*queries.SITE_COLUMNS), queries.site_rows(store))
            return self._frame("sites", rows)

    @cached_property
    def pages(self) -> "DataFrame":
        """A row for each page. Its `site` joins it to `sites`."""
        with reports.open_for_reading(self.folder) as store:
            queries.assign_page_ids(store)
            return self._frame("pages", queries.page_cells(store))

    @cached_property
    def tables(self) -> "DataFrame":
        """A row for each table. Its `page_id` joins it to `pages`."""
        with reports.open_for_reading(self.folder) as store:
            queries.assign_page_ids(store)
            return self._frame("tables", queries.table_cells(store, escaped=False))

    @cached_property
    def measures(self) -> "DataFrame":
        """The figures of each measure. It has no rows if the census has no measures."""
        return self._frame("measures", (row.cells() for row in self._summary.totals.measure_rows()))

    def by(self, key: str) -> "DataFrame":
        """The figures by any one key of `by=`, such as `year`, even if the run did not name it."""
        with reports.open_for_reading(self.folder) as store:
            groupings = reports.named_groupings(store, key)
            if len(groupings) != 1:
                raise BadInput(f'by() takes one key, as in by("year"), and not {key!r}')
            store.choose_pages(reports.groupings_to_report(store, groupings))
            totals = figures.sum_up(store, groupings)
        return self._frame("summary", map(dict.values, totals.records(totals.requested[0])))

    def __repr__(self) -> str:
        return f"<{'doubtful' if self.doubts else self.status} census in {self.folder}>"

    def _repr_html_(self) -> str:
        """Gives a notebook the headline figures and the first chart."""
        chart = next(iter(self._summary.sections.charts()), None)
        template = report_template(__package__, "census.html")
        return template.render(summary=self._summary, chart=chart, folder=self.folder)

    def _frame(self, kind: str, rows: Iterable[Iterable[object]]) -> "DataFrame":
        try:
            import pandas as pd
        except ImportError:
            why = f"the frames of a census need pandas: {install_command('pandas')}"
            raise ImportError(why) from None
        types = self._types[kind]
        columns = list(zip(*rows, strict=True)) or [()] * len(types)
        series = {}
        for (name, column_type), stored in zip(types.items(), columns, strict=True):
            values = [as_type(column_type, value) for value in stored]
            dtype, nullable = _DTYPES[column_type]
            series[name] = pd.Series(values, dtype=nullable if None in values else dtype)
        return pd.DataFrame(series)


def open_census(folder: str | os.PathLike[str]) -> Census:
    """Opens the census in a run's folder, and warns if it is incomplete or doubtful.

    It changes nothing there. Raises `ValueError` if the folder has no census.
    """
    census = Census(local_path(os.fspath(folder)))
    warn_unless_sound(census)
    return census


def warn_unless_sound(census: Census) -> None:
    """Warns at the line from which the user has called this function's caller."""
    for verdict, reasons in (("incomplete", census._summary.faults), ("doubtful", census.doubts)):
        if reasons:
            message = f"The census in {census.folder} is {verdict}: {'; '.join(reasons)}"
            warnings.warn(message, stacklevel=3)
