"""Chooses what the report shows of each grouping and each measure: a chart, and a table's rows."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from webstudy.studies.census.groupings import LETTER, UNKNOWN, Grouping
from webstudy.studies.census.measuring.measures import Definition
from webstudy.studies.census.results.charts import Chart, Point, is_a_time
from webstudy.studies.census.results.figures import Breakdown, GroupRow, MeasureRow, Totals

MOST_GROUPS = 40
"""Of a grouping with more groups, the report shows those with the most sites."""

Row = TypeVar("Row", GroupRow, MeasureRow)


class Section(NamedTuple, Generic[Row]):
    grouping: Grouping
    rows: list[Row]
    groups: int
    """How many groups there are, including those that `rows` leaves out."""
    chart: Chart | None
    large_sites: dict[str, tuple[str, int]]


class Sections:
    """The parts of a report that have charts."""

    def __init__(self, totals: Totals) -> None:
        others = [each for each in totals.asked if each.grouping != LETTER]
        self.of_tables = [_of_tables(breakdown) for breakdown in (*others, totals.letters)]
        measures = [tally.definition for tally in totals.whole.measures]
        self.of_measures = {
            x.name: [_of_a_measure(each, x, totals.measures[x.name]) for each in totals.asked]
            for x in measures
        }
        drawn = _points([row._replace(group=name) for name, row in totals.measures.items()])
        self.overview = Chart("measures.svg", "The measures", "Percent", drawn) if drawn else None

    def charts(self) -> list[Chart]:
        measured = (section for sections in self.of_measures.values() for section in sections)
        charts = [*(x.chart for x in self.of_tables), self.overview, *(x.chart for x in measured)]
        return list(filter(None, charts))


def _of_tables(breakdown: Breakdown) -> Section[GroupRow]:
    key = breakdown.grouping.key
    axis = "Tables that hold data"
    blank = Chart(f"by-{key}.svg", f"The share of tables that hold data, by {key}", axis, ())
    return _section(breakdown, breakdown.rows, blank)


def _of_a_measure(
    breakdown: Breakdown, measure: Definition, total: MeasureRow
) -> Section[MeasureRow]:
    key = breakdown.grouping.key
    name = measure.name
    axis = measure.title or (name if measure.of else f"Pages with {name}")
    blank = Chart(f"measures-{name}.by-{key}.svg", f"{axis}, by {key}", axis, ())
    return _section(breakdown, [*breakdown.measures[name], total], blank)


def _section(breakdown: Breakdown, rows: list[Row], blank: Chart) -> Section[Row]:
    """`rows` end with the total, and `blank` is the chart without its points."""
    groups = rows[:-1]
    sizes = [row.sites_reached for row in breakdown.rows]
    largest = sorted(heapq.nlargest(MOST_GROUPS, range(len(groups)), key=sizes.__getitem__))
    shown = [groups[at] for at in largest]
    everything = _points(groups)
    dated = [point for point in everything if point.label != UNKNOWN]
    is_named_as_time = any(word in breakdown.grouping.key for word in ("year", "month", "date"))
    if is_named_as_time and dated and all(is_a_time(point.label) for point in dated):
        chart = replace(
            blank, points=dated, is_over_time=True, left_out=len(everything) - len(dated)
        )
    else:
        left_out = len(everything) - len(_points(shown))
        chart = replace(blank, points=_points(shown + rows[-1:]), left_out=left_out)
    drawn = chart if chart.points else None
    return Section(breakdown.grouping, shown, len(groups), drawn, breakdown.large_sites)


def _points(rows: Sequence[Row]) -> list[Point]:
    points = []
    for row in rows:
        percent, low, high = row.figure
        if percent is not None:
            points.append(Point(row.group, percent, low, high))
    return points
