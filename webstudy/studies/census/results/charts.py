"""Draws percentages with their intervals as SVG, for a report and as files of their own."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from math import ceil, floor, log10
from pathlib import Path
from typing import NamedTuple
from unicodedata import east_asian_width

from markupsafe import Markup

from webstudy.runs.writers import report_template, whole_file

WIDTH = 420

_TIME = re.compile(r"(\d{4})(?:\.0|-(0[1-9]|1[0-2])(?:-([0-3]\d))?)?")
_LONGEST_LABEL = 90
_WIDEST_LABEL = 180
_LINE_HEIGHT = 15
_MOST_TIME_TICKS = 6


class Point(NamedTuple):
    label: str
    percent: float
    low: float | None
    high: float | None


class _Mark(NamedTuple):
    """A point in the picture. `low` and `high` are places along the axis of percentages."""

    point: Point
    along: float
    value: float
    low: float | None
    high: float | None


def is_a_time(label: str) -> bool:
    """Says whether a label is a year, a month or a day, such as `2024` or `2024-02`."""
    return bool(_TIME.fullmatch(label))


@dataclass(frozen=True)
class Chart:
    """Has a row with a dot and a bar for each point or, over time, a line with a band."""

    file_name: str
    title: str
    axis: str
    """What the percentages are."""
    points: Sequence[Point]
    is_over_time: bool = False
    left_out: int = 0
    """How many more groups have a percentage, and are not drawn."""

    @property
    def has_lone_points(self) -> bool:
        return any(point.low is None for point in self.points)

    def svg(self) -> Markup:
        layout = self._over_time() if self.is_over_time else self._in_rows()
        return Markup(
            report_template(__package__, "chart.svg").render(chart=self, width=WIDTH, **layout)
        )

    def write(self, folder: Path) -> None:
        with whole_file(folder / self.file_name) as file:
            file.write(f"{self.svg()}\n")

    def _in_rows(self) -> dict[str, object]:
        labels = [_lines(_shortened(point.label), _WIDEST_LABEL) for point in self.points]
        left = round(14 + max(_width(line) for lines in labels for line in lines))
        edges = list(accumulate((5 + _LINE_HEIGHT * len(lines) for lines in labels), initial=8))
        marks, ticks = self._scaled([sum(pair) / 2 for pair in pairwise(edges)], left, WIDTH - 24)
        axis = _lines(self.axis, WIDTH - left)
        height = edges[-1] + 29 + _LINE_HEIGHT * len(axis)
        box = {"left": left, "top": edges[0], "bottom": edges[-1], "height": height}
        return {"marks": marks, "ticks": ticks, "labels": labels, "axis": axis, **box}

    def _over_time(self) -> dict[str, object]:
        right = WIDTH - 12
        top = 12
        bottom = 250
        axis = _lines(self.axis, bottom - top)
        left = 47 + _LINE_HEIGHT * len(axis)
        times = [_in_months(point.label) for point in self.points]
        first = int(min(times))
        last = max(times)

        def place_of(time: float) -> float:
            share = (time - first) / (last - first) if last > first else 0.5
            return round(left + 22 + share * (right - left - 44), 1)

        marks, ticks = self._scaled(list(map(place_of, times)), bottom, top)
        are_months = any("-" in point.label for point in self.points)
        dates = [(place_of(time), label) for time, label in _dates(times, are_months)]
        runs = groupby(marks, key=lambda mark: mark.low is not None)
        bands = [list(run) for has_interval, run in runs if has_interval]
        box = {"left": left, "right": right, "top": top, "bottom": bottom, "height": bottom + 28}
        return {"marks": marks, "ticks": ticks, "dates": dates, "bands": bands, "axis": axis} | box

    def _scaled(
        self, places: list[float], zero: float, end: float
    ) -> tuple[list[_Mark], list[tuple[float, str]]]:
        """Puts the points and the ticks on an axis from 0 to a round number above them all."""
        highest = max(point.high or point.percent for point in self.points) or 1
        unit = 10.0 ** floor(log10(highest / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= highest)
        steps = ceil(round(highest / step, 6))

        def at(percent: float) -> float:
            return round(zero + (end - zero) * percent / (step * steps), 1)

        marks = [
            _Mark(point, place, at(point.percent), *(x if x is None else at(x) for x in point[2:]))
            for point, place in zip(self.points, places, strict=True)
        ]
        return marks, [(at(step * tick), f"{step * tick:g}%") for tick in range(steps + 1)]


def _in_months(label: str) -> float:
    year, month, day = [*label.removesuffix(".0").split("-"), "1", "1"][:3]
    return 12 * int(year) + int(month) - 1 + (int(day) - 1) / 31


def _dates(times: list[float], are_months: bool) -> list[tuple[int, str]]:
    """Picks the dates on the axis: those of the points if there is room, and else round ones."""
    first = int(min(times))
    last = max(times)
    ticks = list(map(int, times))
    gaps = (later - earlier for earlier, later in pairwise(times))
    if ticks != times or any(gap * _MOST_TIME_TICKS < last - first for gap in gaps):
        steps = [*((1, 2, 3, 6) if are_months else ()), *(12 * n for n in (1, 2, 5, 10, 50, 2000))]
        step = next(step for step in steps if step * _MOST_TIME_TICKS >= last - first)
        ticks = list(range(step * ceil(first / step), int(last) + 1, step))
    return [(at, f"{at // 12}-{at % 12 + 1:02}" if are_months else str(at // 12)) for at in ticks]


def _shortened(label: str) -> str:
    """Keeps both ends, since the paths of files differ at the end."""
    return label if len(label) <= _LONGEST_LABEL else f"{label[:29]}…{label[30 - _LONGEST_LABEL :]}"


def _lines(text: str, room: float) -> list[str]:
    return textwrap.wrap(text, max(1, int(len(text) * room / _width(text)))) or [""]


def _width(text: str) -> float:
    """Guesses generously how wide a text is drawn."""
    sizes = (13 if east_asian_width(x) in "WF" else 10 if x.isupper() else 7.6 for x in text)
    return sum(sizes) or 1
