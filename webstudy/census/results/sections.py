"""Chooses what the report shows of each grouping and each measure: a chart, and a table's rows."""

import heapq
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from webstudy.census.groupings import LETTER, UNKNOWN, Grouping
from webstudy.census.measuring.measures import Definition
from webstudy.census.results.figures import Breakdown, GroupRow, MeasureRow, Totals
from webstudy.reporting.charts import Chart, Point, is_a_time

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
            measure.name: [_of_a_measure(breakdown, measure) for breakdown in totals.asked]
            for measure in measures
        }
        points = [_point(row.measure, *row[5:8]) for row in totals.measures.values()]
        drawn = list(filter(None, points))
        self.overview = Chart("measures.svg", "The measures", "Percent", drawn) if drawn else None

    def charts(self) -> list[Chart]:
        measured = (section for sections in self.of_measures.values() for section in sections)
        charts = [*(x.chart for x in self.of_tables), self.overview, *(x.chart for x in measured)]
        return list(filter(None, charts))


def _of_tables(breakdown: Breakdown) -> Section[GroupRow]:
    key, rows = breakdown.grouping.key, breakdown.rows[:-1]
    points = [
        _point(x.group, x.data_percent, x.data_percent_low, x.data_percent_high) for x in rows
    ]
    names = (
        f"by-{key}.svg",
        f"The share of tables that hold data, by {key}",
        "Tables that hold data",
    )
    return _section(breakdown, rows, points, names)


def _of_a_measure(breakdown: Breakdown, measure: Definition) -> Section[MeasureRow]:
    key, name, rows = breakdown.grouping.key, measure.name, breakdown.measures[measure.name]
    points = [_point(x.group, x.percent, x.percent_low, x.percent_high) for x in rows]
    axis = measure.title or (name if measure.of else f"Pages with {name}")
    return _section(
        breakdown, rows, points, (f"measures-{name}.by-{key}.svg", f"{axis}, by {key}", axis)
    )


def _section(
    breakdown: Breakdown,
    rows: list[Row],
    points: Sequence[Point | None],
    names: tuple[str, str, str],
) -> Section[Row]:
    sizes = [row.sites_reached for row in breakdown.rows[:-1]]
    shown = sorted(heapq.nlargest(MOST_GROUPS, range(len(sizes)), key=sizes.__getitem__))
    everything = list(filter(None, points))
    dated = [point for point in everything if point.label != UNKNOWN]
    is_named_as_time = any(word in breakdown.grouping.key for word in ("year", "month", "date"))
    is_over_time = bool(is_named_as_time and dated) and all(is_a_time(x.label) for x in dated)
    drawn = dated if is_over_time else list(filter(None, (points[at] for at in shown)))
    chart = Chart(*names, drawn, is_over_time, len(everything) - len(drawn)) if drawn else None
    kept = [rows[at] for at in shown]
    return Section(breakdown.grouping, kept, len(rows), chart, breakdown.large_sites)


def _point(
    label: str, percent: float | None, low: float | None, high: float | None
) -> Point | None:
    return None if percent is None else Point(label, percent, low, high)
