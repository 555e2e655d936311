"""Lays one figure of a trend out as a line chart. templates/trend.html draws it."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from webstudy.runs.formatting import Figure
from webstudy.studies.census.results.charts import WIDTH, axis_ticks
from webstudy.studies.census.series.runs import TrendRun

_LEFT = 58
_RIGHT = WIDTH - 8
_TOP = 10
_BOTTOM = 190
_MARGIN = 34
"""The room beside the first and the last run, for half of a date."""
_DATE_WIDTH = 84


class Observation(NamedTuple):
    """One run's value of a figure, over all sites and over the panel."""

    run: TrendRun
    figure: Figure
    panel: Figure = Figure(None)
    method: object = None
    """A line is broken where this changes."""


class Vertex(NamedTuple):
    """A value in SVG coordinates. Without an interval, its limits are the value itself."""

    run: TrendRun
    x: float
    y: float
    low: float
    high: float


class TrendChart:
    """Good runs become lines with bands. The other runs become marks, which nothing joins."""

    width = WIDTH
    left = _LEFT
    right = _RIGHT
    top = _TOP
    bottom = _BOTTOM

    def __init__(self, title: str, observations: Sequence[Observation], unit: str = "%") -> None:
        self.title = title
        self.observations = observations
        self.unit = unit
        self._times = [_time_of(each.run) for each in observations]
        figures = [figure for each in observations for figure in (each.figure, each.panel)]
        highest = max(figure.high or figure.value or 0 for figure in figures)
        ticks = axis_ticks(highest if unit else max(highest, 5))  # a count has whole ticks
        self._axis_end = ticks[-1]
        self.ticks = [(self._y(tick), f"{tick:,.10g}{unit}") for tick in ticks]
        good = [each for each in observations if each.run.is_good]
        stretches = [list(each) for _, each in groupby(good, key=lambda each: each.method)]
        self.lines = [x for each in stretches for x in self._lines(each, is_panel=False)]
        self.panel_lines = [x for each in stretches for x in self._lines(each, is_panel=True)]
        spoilt = [each for each in observations if not each.run.is_good]
        self.spoilt_runs = [self._x(_time_of(each.run)) for each in spoilt]
        self.marks = [self._vertex(x.run, x.figure) for x in spoilt if x.figure.value is not None]

    def dates(self) -> list[tuple[float, str]]:
        """Returns the dates of as many runs as there is room for, always with the newest."""
        is_one_day = self._times[0].date() == self._times[-1].date()
        labels: list[tuple[float, str]] = []
        for time in reversed(self._times):
            if not labels or labels[-1][0] - self._x(time) >= _DATE_WIDTH:
                is_time = is_one_day and self._times[0] != self._times[-1]
                labels.append((self._x(time), f"{time:%H:%M:%S}" if is_time else f"{time:%F}"))
        return labels

    def _lines(self, observations: list[Observation], *, is_panel: bool) -> list[list[Vertex]]:
        """Joins the observations, with a gap wherever one has no value."""
        values = [(each.run, each.panel if is_panel else each.figure) for each in observations]
        stretches = groupby(values, key=lambda pair: pair[1].value is not None)
        return [
            [self._vertex(*x) for x in stretch] for has_value, stretch in stretches if has_value
        ]

    def _vertex(self, run: TrendRun, figure: Figure) -> Vertex:
        value = figure.value or 0
        limits = (value if limit is None else limit for limit in (figure.low, figure.high))
        return Vertex(run, self._x(_time_of(run)), self._y(value), *map(self._y, limits))

    def _x(self, time: datetime) -> float:
        length = self._times[-1] - self._times[0]
        share = (time - self._times[0]) / length if length else 0.5
        return round(_LEFT + _MARGIN + share * (_RIGHT - _LEFT - 2 * _MARGIN), 1)

    def _y(self, value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / self._axis_end, 1)


def _time_of(run: TrendRun) -> datetime:
    return datetime.fromisoformat(run.started_at)
