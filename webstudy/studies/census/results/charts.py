"""Chooses what the report shows of each grouping and measure, and draws it as SVG."""

import heapq
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from math import ceil, floor, log10
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar
from unicodedata import east_asian_width

from markupsafe import Markup

from webstudy.runs.formatting import Figure
from webstudy.runs.writers import atomic_write, report_template
from webstudy.studies.census.groupings import LETTER, TOTAL, UNKNOWN, Grouping
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.results.commonest import CommonestValues, Ranking
from webstudy.studies.census.results.figures import Breakdown, GroupRow, MeasureRow, Totals

WIDTH = 420

_DATE = re.compile(r"(\d{4})(?:\.0|-(0[1-9]|1[0-2])(?:-([0-3]\d))?)?")
_MAX_LABEL_CHARACTERS = 90
_MAX_LABEL_WIDTH = 180
_LINE_HEIGHT = 15
_MAX_DATE_TICKS = 6

MAX_GROUPS_SHOWN = 40
"""Of a grouping with more groups, the report shows those with the most sites."""
_VALUES_SHOWN = 15
_VALUES_SHOWN_PER_GROUP = 5

RowType = TypeVar("RowType", GroupRow, MeasureRow)


class ChartPoint(NamedTuple):
    """One group's percentage and the limits of its interval, which may be missing."""

    label: str
    percent: float
    low: float | None
    high: float | None

    @property
    def figure(self) -> Figure:
        return Figure(self.percent, self.low, self.high)


class _PlottedPoint(NamedTuple):
    """A point in SVG coordinates.

    `along` is on the axis of groups or of time. `value`, `low` and `high` are on the axis of
    percentages.
    """

    point: ChartPoint
    along: float
    value: float
    low: float | None
    high: float | None


def is_date(label: str) -> bool:
    """True if a label is a year, a month or a day, such as `2024` or `2024-02`."""
    return bool(_DATE.fullmatch(label))


@dataclass(frozen=True)
class Chart:
    """A dot and an error bar for each point or, for a time series, a line with a band."""

    file_name: str
    title: str
    axis: str
    """What the percentages are."""
    points: Sequence[ChartPoint]
    is_over_time: bool = False
    left_out: int = 0
    """How many more groups have a percentage, and are not drawn."""

    @property
    def has_points_without_interval(self) -> bool:
        """True if any point has no interval."""
        return any(point.low is None for point in self.points)

    def svg(self) -> Markup:
        """Returns the `<svg>` element, to embed in a report."""
        layout = self._layout_as_time_series() if self.is_over_time else self._layout_as_rows()
        return Markup(
            report_template(__package__, "chart.svg").render(chart=self, width=WIDTH, **layout)
        )

    def write(self, folder: Path) -> None:
        """Writes the chart as a file of its own in `folder`."""
        with atomic_write(folder / self.file_name) as file:
            file.write(f"{self.svg()}\n")

    def _layout_as_rows(self) -> dict[str, object]:
        labels = [_wrapped(_shortened(point.label), _MAX_LABEL_WIDTH) for point in self.points]
        left = round(14 + max(_text_width(line) for lines in labels for line in lines))
        edges = list(accumulate((5 + _LINE_HEIGHT * len(lines) for lines in labels), initial=8))
        middles = [sum(pair) / 2 for pair in pairwise(edges)]
        marks, ticks = self._plot_points(middles, left, WIDTH - 24)
        axis = _wrapped(self.axis, WIDTH - left)
        height = edges[-1] + 29 + _LINE_HEIGHT * len(axis)
        box = {"left": left, "top": edges[0], "bottom": edges[-1], "height": height}
        return {"marks": marks, "ticks": ticks, "labels": labels, "axis": axis, **box}

    def _layout_as_time_series(self) -> dict[str, object]:
        right = WIDTH - 12
        top = 12
        bottom = 250
        axis = _wrapped(self.axis, bottom - top)
        left = 47 + _LINE_HEIGHT * len(axis)
        times = [_month_number(point.label) for point in self.points]
        first = int(min(times))
        last = max(times)

        def x_of(time: float) -> float:
            share = (time - first) / (last - first) if last > first else 0.5
            return round(left + 22 + share * (right - left - 44), 1)

        marks, ticks = self._plot_points(list(map(x_of, times)), bottom, top)
        are_months = any("-" in point.label for point in self.points)
        dates = [(x_of(time), label) for time, label in _date_ticks(times, are_months)]
        runs = groupby(marks, key=lambda mark: mark.low is not None)
        bands = [list(run) for has_interval, run in runs if has_interval]
        box = {"left": left, "right": right, "top": top, "bottom": bottom, "height": bottom + 28}
        return {"marks": marks, "ticks": ticks, "dates": dates, "bands": bands, "axis": axis} | box

    def _plot_points(
        self, positions: list[float], zero: float, end: float
    ) -> tuple[list[_PlottedPoint], list[tuple[float, str]]]:
        """Scales the points, and the ticks of an axis from 0 to a round number above them all.

        `zero` and `end` are the coordinates of that axis's ends.
        """
        ticks = axis_ticks(max(point.high or point.percent for point in self.points))

        def at(percent: float) -> float:
            return round(zero + (end - zero) * percent / ticks[-1], 1)

        marks = []
        for point, position in zip(self.points, positions, strict=True):
            low = None if point.low is None else at(point.low)
            high = None if point.high is None else at(point.high)
            marks.append(_PlottedPoint(point, position, at(point.percent), low, high))
        return marks, [(at(tick), f"{tick:g}%") for tick in ticks]


def axis_ticks(highest: float) -> list[float]:
    """Returns up to six round numbers at equal steps, from 0 to `highest` or just above it."""
    highest = highest or 1
    unit = 10.0 ** floor(log10(highest / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= highest)
    return [step * tick for tick in range(ceil(round(highest / step, 6)) + 1)]


def _month_number(label: str) -> float:
    """Returns a date as the number of months since year 0."""
    year, month, day = [*label.removesuffix(".0").split("-"), "1", "1"][:3]
    return 12 * int(year) + int(month) - 1 + (int(day) - 1) / 31


def _date_ticks(times: list[float], are_months: bool) -> list[tuple[int, str]]:
    """Picks the dates on the axis: those of the points if there is room, and else round ones."""
    first = int(min(times))
    last = max(times)
    ticks = list(map(int, times))
    gaps = (later - earlier for earlier, later in pairwise(times))
    if ticks != times or any(gap * _MAX_DATE_TICKS < last - first for gap in gaps):
        steps = [1, 2, 3, 6] if are_months else []
        steps += [12 * years for years in (1, 2, 5, 10, 50, 2000)]
        step = next(step for step in steps if step * _MAX_DATE_TICKS >= last - first)
        ticks = list(range(step * ceil(first / step), int(last) + 1, step))
    return [(at, f"{at // 12}-{at % 12 + 1:02}" if are_months else str(at // 12)) for at in ticks]


def _shortened(label: str) -> str:
    """Cuts out the middle of a long label, since the paths of files differ at the end."""
    if len(label) <= _MAX_LABEL_CHARACTERS:
        return label
    return f"{label[:29]}…{label[30 - _MAX_LABEL_CHARACTERS :]}"


def _wrapped(text: str, room: float) -> list[str]:
    return textwrap.wrap(text, max(1, int(len(text) * room / _text_width(text)))) or [""]


def _text_width(text: str) -> float:
    """Estimates the width of a text in SVG units, erring on the wide side."""
    return sum(map(_character_width, text)) or 1


def _character_width(character: str) -> float:
    if character in "mwMW@%" or east_asian_width(character) in "WF":
        return 13
    return 10 if character.isupper() else 7.6


class ReportSection(NamedTuple, Generic[RowType]):
    """What the report shows of one grouping: its largest groups, and their chart."""

    grouping: Grouping
    rows: list[RowType]
    groups: int
    """How many groups there are, including those that `rows` leaves out."""
    chart: Chart | None
    dominant_sites: dict[str, tuple[str, str]]


class ValuesSection(NamedTuple):
    """What the report shows of a measure's values: the top ones, in total and in some groups."""

    total: Ranking
    chart: Chart | None
    groups: dict[str, dict[str, Ranking]]
    """For each key, the ranking of each group that the measure's section shows."""


class ReportSections:
    """The sections of a report that have charts.

    `of_tables` has one for each grouping, `of_measures` has the same for each measure, and
    `overview` is the chart of all the measures' totals. `of_values` has one for each measure that
    has `values`.
    """

    def __init__(self, totals: Totals, values: CommonestValues) -> None:
        others = [each for each in totals.requested if each.grouping != LETTER]
        self.of_tables = [_tables_section(breakdown) for breakdown in (*others, totals.letters)]
        measures = [tally.definition for tally in totals.whole.measures]
        self.of_measures = {
            x.name: [
                _measure_section(each, x, totals.measures[x.name]) for each in totals.requested
            ]
            for x in measures
        }
        drawn = _points([row._replace(group=name) for name, row in totals.measures.items()])
        self.overview = Chart("measures.svg", "The measures", "Percent", drawn) if drawn else None
        self.of_values = {
            x.name: _values_section(values, x, self.of_measures[x.name]) for x in values.measures
        }

    def charts(self) -> list[Chart]:
        """Returns every chart, so that each can also be written as a file."""
        charts = [section.chart for section in self.of_tables]
        charts.append(self.overview)
        charts += [section.chart for section in self.of_values.values()]
        for sections in self.of_measures.values():
            charts += [section.chart for section in sections]
        return [chart for chart in charts if chart]


def _tables_section(breakdown: Breakdown) -> ReportSection[GroupRow]:
    key = breakdown.grouping.key
    axis = "Tables that hold data"
    empty_chart = Chart(f"by-{key}.svg", f"The share of tables that hold data, by {key}", axis, ())
    return _section(breakdown, breakdown.rows, empty_chart)


def _measure_section(
    breakdown: Breakdown, measure: MeasureDefinition, total: MeasureRow
) -> ReportSection[MeasureRow]:
    key = breakdown.grouping.key
    name = measure.name
    axis = measure.percent_title or (name if measure.of else f"Pages with {name}")
    empty_chart = Chart(f"measures-{name}.by-{key}.svg", f"{axis}, by {key}", axis, ())
    return _section(breakdown, [*breakdown.measures[name], total], empty_chart)


def _values_section(
    values: CommonestValues, measure: MeasureDefinition, sections: list[ReportSection[MeasureRow]]
) -> ValuesSection:
    name = measure.name
    total = values.ranking(name, TOTAL, TOTAL, _VALUES_SHOWN)
    points = [ChartPoint._make((row.label, *row.figure)) for row in total.rows]
    title = f"The commonest values of {name}"
    chart = Chart(f"values-{name}.svg", title, "Sites with the value", points)
    groups = {
        section.grouping.key: {
            row.group: values.ranking(name, row.by, row.group, _VALUES_SHOWN_PER_GROUP)
            for row in section.rows
        }
        for section in sections
    }
    return ValuesSection(total, chart if points else None, groups)


def _section(
    breakdown: Breakdown, rows: list[RowType], empty_chart: Chart
) -> ReportSection[RowType]:
    """Picks the groups to show, and fills the chart. `rows` ends with the total.

    A grouping by date becomes a time series of all its groups.
    """
    groups = rows[:-1]
    sizes = [row.sites_reached for row in breakdown.rows]
    largest = sorted(heapq.nlargest(MAX_GROUPS_SHOWN, range(len(groups)), key=sizes.__getitem__))
    shown = [groups[at] for at in largest]
    points = _points(groups)
    dated = [point for point in points if point.label != UNKNOWN]
    is_named_as_time = any(word in breakdown.grouping.key for word in ("year", "month", "date"))
    if is_named_as_time and dated and all(is_date(point.label) for point in dated):
        chart = replace(
            empty_chart, points=dated, is_over_time=True, left_out=len(points) - len(dated)
        )
    else:
        left_out = len(points) - len(_points(shown))
        chart = replace(empty_chart, points=_points(shown + rows[-1:]), left_out=left_out)
    drawn = chart if chart.points else None
    return ReportSection(breakdown.grouping, shown, len(groups), drawn, breakdown.dominant_sites)


def _points(rows: Sequence[RowType]) -> list[ChartPoint]:
    points = []
    for row in rows:
        percent, low, high = row.figure
        if percent is not None:
            points.append(ChartPoint(row.group, percent, low, high))
    return points
