"""Turns one figure of a trend into a chart."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from webstudy.runs.formatting import Figure, counted
from webstudy.studies.census.presentation.charts import ChartPoint, TimeChart
from webstudy.studies.census.results.intervals import SampleSize
from webstudy.studies.census.series.folder import TREND_CHARTS
from webstudy.studies.census.series.runs import TrendRun
from webstudy.studies.census.series.trend import Indicator, Trend


class Observation(NamedTuple):
    """One run's value of a figure, over all sites and over the panel."""

    run: TrendRun
    overall: ChartPoint
    panel: ChartPoint
    method: object = None
    """A line is broken where this changes."""


class Course(NamedTuple):
    """A figure over time: its chart, and the values that the chart draws."""

    chart: TimeChart
    observations: Sequence[Observation]


def course_of(trend: Trend, indicator: Indicator) -> Course:
    """Good runs become lines with bands. The other runs become marks, which nothing joins."""
    observations = [
        Observation(
            run,
            _point(run, *indicator.estimate(run.figures)),
            _point(run, *indicator.estimate(trend.panel_figures(run))),
            indicator.method(run),
        )
        for run in trend.runs
    ]
    chart = _chart(
        observations,
        indicator.name,
        title=indicator.title,
        axis=indicator.axis,
        size_name=f"Sites with {indicator.whole}",
        panel=f"The panel: the {counted(len(trend.panel), 'site')} that every good run reached",
    )
    return Course(chart, observations)


def chart_of_a_count(trend: Trend, column: str, title: str) -> TimeChart:
    """Draws a column of the runs' total rows."""
    observations = [
        Observation(
            run,
            _point(run, Figure(getattr(run.figures.row, column)), SampleSize()),
            _point(run, Figure(None), SampleSize()),
        )
        for run in trend.runs
    ]
    return _chart(observations, column, title=title, axis=title, size_name="", unit="")


def _chart(observations: Sequence[Observation], name: str, **words: str) -> TimeChart:
    good = [each for each in observations if each.run.is_good]
    stretches = [list(each) for _, each in groupby(good, key=lambda each: each.method)]
    times = [_time_of(each.run) for each in observations]
    are_times = times[0].date() == times[-1].date() and times[0] != times[-1]
    day = f" on {times[0]:%F}" if are_times else ""
    return TimeChart(
        file_name=TREND_CHARTS.replace("*", name),
        subtitle=f"By run{day}, in UTC",
        lines=[line for each in stretches for line in _lines(x.overall for x in each)],
        panel_lines=[line for each in stretches for line in _lines(x.panel for x in each)],
        doubtful=[each.overall for each in observations if each.run.state == "doubtful"],
        incomplete=[each.overall for each in observations if each.run.state == "incomplete"],
        dates=[(x.timestamp(), f"{x:%H:%M:%S}" if are_times else f"{x:%F}") for x in times],
        **words,
    )


def _lines(points: Iterable[ChartPoint]) -> Iterator[list[ChartPoint]]:
    """Joins the points, with a gap wherever one has no value."""
    stretches = groupby(points, key=lambda point: point.figure.value is not None)
    return (list(stretch) for has_value, stretch in stretches if has_value)


def _point(run: TrendRun, figure: Figure, size: SampleSize) -> ChartPoint:
    return ChartPoint(run.name, figure, size, _time_of(run).timestamp())


def _time_of(run: TrendRun) -> datetime:
    return datetime.fromisoformat(run.started_at)
