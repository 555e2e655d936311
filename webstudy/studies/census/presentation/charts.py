"""Draws charts as SVG. Each stands alone: it has its title, its sample sizes and its key."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, chain, groupby, pairwise
from math import ceil, floor, log10
from pathlib import Path
from typing import ClassVar, NamedTuple, TypedDict

from markupsafe import Markup

from webstudy.runs.folders import CHARTS
from webstudy.runs.formatting import Figure, number, printable
from webstudy.runs.writers import atomic_write, report_template
from webstudy.studies.census.presentation.typesetting import LINE_HEIGHT, text_width, wrapped
from webstudy.studies.census.results.intervals import MIN_SITES, SampleSize

WIDTH = 420

_MARGIN = 6
_KEY_INDENT = 38
_BOLD = 1.2
"""How much wider bold text may be."""
_MAX_LABEL_WIDTH = 170
_PLOT_HEIGHT = 190
_SIZES_HEIGHT = 26


class ChartPoint(NamedTuple):
    """One group's figure, and the sample that it rests on."""

    label: str
    figure: Figure
    size: SampleSize = SampleSize()
    time: float = 0
    """Its place on the axis of a `TimeChart`, in any unit."""

    @property
    def is_well_founded(self) -> bool:
        return self.size.sites >= MIN_SITES and not self.size.is_mostly_one_site


class _PlottedPoint(NamedTuple):
    """A point in SVG coordinates, cut off at the end of the scale.

    `along` is on the axis of groups or of time. Without an interval, the limits are the value.
    """

    point: ChartPoint
    tooltip: str
    along: float
    value: float
    low: float
    high: float
    is_value_beyond: bool
    is_beyond: bool
    """True if its value or its interval goes past the end of the scale."""

    @property
    def has_interval(self) -> bool:
        return self.point.figure.low is not None


class _Scale(NamedTuple):
    """The axis of values. `zero` and `end` are the coordinates of its first and last tick."""

    ticks: list[float]
    unit: str
    zero: float
    end: float

    def at(self, value: float) -> float:
        return round(self.zero + (self.end - self.zero) * min(1, value / self.ticks[-1]), 1)

    def labels(self) -> list[tuple[float, str]]:
        return [(self.at(tick), _tick_text(tick, self.unit)) for tick in self.ticks]

    def mark(self, point: ChartPoint, along: float) -> _PlottedPoint:
        figure = point.figure
        value = figure.value or 0
        low, high = (value if limit is None else limit for limit in (figure.low, figure.high))
        words = figure.in_words() if self.unit else number(figure.value)
        last = self.ticks[-1] * (1 + 1e-9)  # ticks are sums of fractions
        return _PlottedPoint(
            point,
            printable(f"{point.label}: {words}"),
            along,
            *(self.at(value), self.at(low), self.at(high)),
            is_value_beyond=value > last,
            is_beyond=high > last,
        )


def scale_ticks(points: Sequence[ChartPoint], steps: int = 5) -> list[float]:
    """Returns round numbers from 0, in up to so many `steps`, which span the well-founded points.

    A figure that one site or a few decide is often extreme, and would squeeze all the others.
    """
    founded = [point for point in points if point.is_well_founded]
    deciding = [point for point in founded if point.figure.high is not None] or founded or points
    highest = max((x.figure.high or x.figure.value or 0 for x in deciding), default=0) or 1
    unit = 10.0 ** floor(log10(highest / steps))
    step = next(unit * factor for factor in (1, 2, 5, 10) if steps * unit * factor >= highest)
    return [step * tick for tick in range(ceil(round(highest / step, 6)) + 1)]


class ChartWords(TypedDict):
    """The fields of a `Chart` that do not depend on its grouping."""

    file_name: str
    title: str
    axis: str
    size_name: str


@dataclass(frozen=True, kw_only=True)
class Chart:
    """What all charts have: a heading above the plot, and a key below it."""

    file_name: str
    """Its path in the folder of the report."""
    title: str
    subtitle: str
    axis: str
    """What the values are."""
    size_name: str
    """What the sample sizes count, as in `Sites with tables`."""
    template: ClassVar[str]

    def svg(self) -> Markup:
        """Returns the `<svg>` element, to embed in a report."""
        room = WIDTH - 2 * _MARGIN
        title = wrapped(self.title, room / _BOLD)
        subtitle = wrapped(self.subtitle, room)
        plot = self._plot()
        key = [(symbol, wrapped(words, room - _KEY_INDENT)) for symbol, words in plot.key]
        plot_top = 10 + LINE_HEIGHT * (len(title) + len(subtitle))
        key_top = plot_top + plot.height + 6
        tops = list(accumulate((LINE_HEIGHT * len(lines) for _, lines in key), initial=key_top))
        svg = report_template(__package__, self.template).render(
            name=printable(f"{self.title}. {self.subtitle}"),
            title=title,
            subtitle=subtitle,
            plot_top=plot_top,
            key=zip(tops, key, strict=False),
            width=WIDTH,
            height=tops[-1] + _MARGIN,
            margin=_MARGIN,
            key_indent=_KEY_INDENT,
            line_height=LINE_HEIGHT,
            **plot.layout,
        )
        return Markup(svg)

    def _plot(self) -> "_Plot":
        raise NotImplementedError


class _Plot(NamedTuple):
    """The part between the heading and the key, whose coordinates begin at 0."""

    height: float
    key: list[tuple[str, str]]
    """The name of each symbol that it uses, and what that means."""
    layout: Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class DotChart(Chart):
    """A row for each point, with its sample size, a dot and an error bar."""

    points: Sequence[ChartPoint]
    template = "dot_chart.svg"

    def _plot(self) -> _Plot:
        labels = [wrapped(point.label, _MAX_LABEL_WIDTH) for point in self.points]
        sizes = [number(point.size.sites) for point in self.points]
        labels_end = _MARGIN + _widest(chain.from_iterable(labels))
        sizes_end = labels_end + 10 + _widest([*sizes, "n"])
        scale = self._scale(left=sizes_end + 14)
        heights = (5 + LINE_HEIGHT * len(lines) for lines in labels)
        edges = list(accumulate(heights, initial=LINE_HEIGHT))
        middles = (sum(pair) / 2 for pair in pairwise(edges))
        marks = list(map(scale.mark, self.points, middles))
        axis = wrapped(self.axis, WIDTH - _MARGIN - sizes_end)
        layout = {
            "rows": zip(marks, labels, sizes, strict=True),
            "labels_end": labels_end,
            "sizes_end": sizes_end,
            "ticks": scale.labels(),
            "axis": axis,
            "axis_middle": (sizes_end + WIDTH - _MARGIN) / 2,
            "top": edges[0],
            "bottom": edges[-1],
        }
        key = [*_key_to(marks, "bar"), ("n", self.size_name)]
        return _Plot(edges[-1] + 22 + LINE_HEIGHT * len(axis), key, layout)

    def _scale(self, left: float) -> _Scale:
        """Takes as many ticks as there is room to label."""
        for steps in (5, 2, 1):
            ticks = scale_ticks(self.points, steps)
            right = WIDTH - _MARGIN - ceil(text_width(_tick_text(ticks[-1], "%")) / 2)
            scale = _Scale(ticks, "%", left, right)
            if _without_overlap(scale.labels()) == scale.labels():
                break
        return scale


@dataclass(frozen=True, kw_only=True)
class TimeChart(Chart):
    """Lines with bands over an axis of time, and bars of the sample sizes below them."""

    lines: Sequence[Sequence[ChartPoint]]
    dates: Sequence[tuple[float, str]]
    """The times that may be labelled, in order."""
    unit: str = "%"
    """Without one, the values are counts, which have no interval and no sample."""
    panel: str = ""
    """What the `panel_lines` are of."""
    panel_lines: Sequence[Sequence[ChartPoint]] = ()
    doubtful: Sequence[ChartPoint] = ()
    incomplete: Sequence[ChartPoint] = ()
    """No line goes through these two kinds of point."""
    template = "time_chart.svg"

    def _plot(self) -> _Plot:
        joined = list(chain(*self.lines))
        others = [*self.doubtful, *self.incomplete]
        ticks = self._ticks([*joined, *chain(*self.panel_lines)], others)
        top = LINE_HEIGHT + 4
        bottom = top + _PLOT_HEIGHT
        scale = _Scale(ticks, self.unit, bottom, top)
        axis = wrapped(self.axis, _PLOT_HEIGHT)
        sized = sorted(joined + others, key=lambda point: point.time) if self.unit else []
        largest = max((point.size.sites for point in sized), default=0)
        numbers = [*(text for _, text in scale.labels()), number(largest)]
        left = _MARGIN + LINE_HEIGHT * len(axis) + _widest(numbers) + 10
        right = WIDTH - _MARGIN
        times = [point.time for point in joined + others] + [time for time, _ in self.dates]
        inset = 4 + _widest(text for _, text in self.dates) / 2
        first = min(times)
        length = max(times) - first

        def x_of(time: float) -> float:
            share = (time - first) / length if length else 0.5
            return round(left + inset + share * (right - left - 2 * inset), 1)

        def marks(points: Iterable[ChartPoint]) -> list[_PlottedPoint]:
            return [scale.mark(point, x_of(point.time)) for point in points]

        lines = list(map(marks, self.lines))
        panel_lines = list(map(marks, self.panel_lines))
        beyond = [mark for mark in marks(sized) if mark.is_value_beyond]
        sizes = [(x_of(point.time), point.size.sites) for point in sized]
        size_labels = [(x, number(sites)) for x, sites in sizes]
        sizes_bottom = bottom + 30 + (LINE_HEIGHT + _SIZES_HEIGHT if largest else 0)
        layout = {
            "lines": lines,
            "bands": _bands(lines),
            "panel_lines": panel_lines,
            "panel_bands": _bands(panel_lines),
            "spoilt": {"doubtful": marks(self.doubtful), "incomplete": marks(self.incomplete)},
            "beyond": _without_overlap([(x.along, f"{x.point.figure.text}%") for x in beyond]),
            "radius": 2 if len(joined) > 24 else 3.5,
            "ticks": scale.labels(),
            "dates": _without_overlap([(x_of(time), text) for time, text in self.dates]),
            "axis": axis,
            "largest": largest,
            "bars": [(x, round(_SIZES_HEIGHT * sites / largest, 1)) for x, sites in sizes if sites],
            "bar_width": round(min(10, 0.7 * (right - left - 2 * inset) / (len(sizes) or 1)), 1),
            "size_labels": size_labels if _without_overlap(size_labels) == size_labels else [],
            "sizes_top": sizes_bottom - _SIZES_HEIGHT,
            "sizes_bottom": sizes_bottom,
            "left": left,
            "right": right,
            "top": top,
            "bottom": bottom,
        }
        key = [*_key_to(marks(joined), "band")] if self.unit else []
        for symbol, words, is_used in (
            ("panel", self.panel, panel_lines),
            ("doubtful", "A doubtful run", self.doubtful),
            ("incomplete", "An incomplete run", self.incomplete),
            ("n", self.size_name, largest),
        ):
            if is_used:
                key.append((symbol, words))
        return _Plot(sizes_bottom + 6, key, layout)

    def _ticks(self, joined: list[ChartPoint], others: list[ChartPoint]) -> list[float]:
        if self.unit:
            return scale_ticks(joined or others)
        smallest_with_whole_ticks = ChartPoint("", Figure(5))
        return scale_ticks([*joined, *others, smallest_with_whole_ticks])


def write_charts(folder: Path, charts: Sequence[Chart], replacing: Set[str]) -> None:
    """Writes each chart as a file, and removes the others of those that it is `replacing`."""
    for chart in charts:
        path = folder / chart.file_name
        path.parent.mkdir(exist_ok=True)
        with atomic_write(path) as file:
            file.write(f"{chart.svg()}\n")
    stale = replacing - {chart.file_name for chart in charts}
    for path in [*folder.glob("*.svg"), *folder.glob(f"{CHARTS}/*.svg")]:
        if path.relative_to(folder).as_posix() in stale:
            path.unlink()
    with suppress(OSError):  # unless it is empty
        (folder / CHARTS).rmdir()


def _key_to(marks: Sequence[_PlottedPoint], interval_symbol: str) -> Iterator[tuple[str, str]]:
    """Explains the symbols that these marks use."""
    if any(mark.has_interval for mark in marks):
        yield interval_symbol, "The estimate and its 95% interval"
    reasons = {
        f"n is under {MIN_SITES}" if mark.point.size.sites < MIN_SITES else "this is not a share"
        for mark in marks
        if not (mark.has_interval or mark.is_value_beyond)
    }
    if reasons:
        yield "lone", f"No interval, as {' or '.join(sorted(reasons))}"
    if any(mark.is_beyond for mark in marks):
        yield f"beyond_{interval_symbol}", "Goes beyond the scale"


def _bands(lines: Iterable[list[_PlottedPoint]]) -> list[list[_PlottedPoint]]:
    """Returns the stretches of the lines that have an interval."""
    stretches = (each for line in lines for each in groupby(line, lambda x: x.has_interval))
    return [list(stretch) for has_interval, stretch in stretches if has_interval]


def _without_overlap(labels: Sequence[tuple[float, str]]) -> list[tuple[float, str]]:
    """Keeps as many centred labels as there is room for at their places, always with the last."""
    kept: list[tuple[float, str]] = []
    for x, text in reversed(labels):
        if not kept or kept[0][0] - x >= 4 + (text_width(text) + text_width(kept[0][1])) / 2:
            kept.insert(0, (x, text))
    return kept


def _widest(texts: Iterable[str]) -> int:
    return ceil(max(map(text_width, texts), default=0))


def _tick_text(tick: float, unit: str) -> str:
    return f"{tick:,.10g}{unit}"
