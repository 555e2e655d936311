"""What the report of a census shows of each key and each measure: the tables, and their charts."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from webstudy.items import MeasureCounts
from webstudy.runs.folders import CHARTS
from webstudy.runs.formatting import counted
from webstudy.studies.census.groupings import LETTER, TOTAL, UNKNOWN, Grouping
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.presentation import periods
from webstudy.studies.census.presentation.charts import (
    Chart,
    ChartPoint,
    ChartWords,
    DotChart,
    TimeChart,
)
from webstudy.studies.census.presentation.gathering import Gathering, gather, parts_by_site, summed
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.commonest import CommonestValues, Ranking
from webstudy.studies.census.results.figures import (
    Breakdown,
    FigureKey,
    GroupRow,
    GroupTally,
    MeasureRow,
    MeasureTally,
    Totals,
)
from webstudy.studies.census.results.headlines import DATA_SHARE, TABLE_PAGES
from webstudy.studies.census.results.intervals import SampleSize
from webstudy.studies.census.store import CensusStore

_VALUES_SHOWN = 15
_VALUES_SHOWN_PER_GROUP = 5
_MAX_MEASURE_CHARTS_EMBEDDED = 4

_OVERVIEW_CHART = "measures.svg"
_TABLES_CHART = "by-{key}.svg"
_MEASURE_CHART = "measures-{name}.by-{key}.svg"
_VALUES_CHART = "values-{name}.svg"

RowType = TypeVar("RowType", GroupRow, MeasureRow)


@dataclass(frozen=True)
class GroupTable(Generic[RowType]):
    """One figure by one key: the groups that are shown, and then the others as one."""

    grouping: Grouping
    gathering: Gathering
    rows: list[tuple[RowType, SampleSize]]


class KeySection(NamedTuple):
    """The tables of a census by one key."""

    grouping: Grouping
    shares: GroupTable[GroupRow]
    """Its groups are sized by their sites with tables."""
    means: GroupTable[GroupRow]
    """Its groups are sized by their sites with pages."""
    chart: Chart | None
    dominant_sites: dict[str, tuple[str, str]]


class MeasureByKey(NamedTuple):
    """One measure by one key."""

    table: GroupTable[MeasureRow]
    chart: Chart | None
    rankings: list[tuple[str, Ranking]]
    """The commonest values for each row of the table, if the measure has `values`."""


class MeasureSection(NamedTuple):
    """One measure: in total, and by each key."""

    tally: MeasureTally
    total: MeasureRow
    values: Ranking | None
    values_chart: Chart | None
    by_key: list[MeasureByKey]


class ReportSections:
    """The sections of a report that have charts. `overview` is that of all the measures' totals."""

    def __init__(self, store: CensusStore, totals: Totals, values: CommonestValues) -> None:
        others = [each for each in totals.requested if each.grouping != LETTER]
        letters = next((x for x in totals.requested if x.grouping == LETTER), totals.letters)
        tables = {each.grouping: _KeyTables(store, totals, each) for each in (*others, letters)}
        self.of_tables = [each.of_tables() for each in tables.values()]
        requested = [tables[each.grouping] for each in totals.requested]
        self.of_measures = [
            _measure_section(tally, values, requested) for tally in totals.whole.measures
        ]
        self.overview = _overview(self.of_measures)
        self._measure_charts = [x.chart for each in self.of_measures for x in each.by_key]

    @property
    def embeds_measure_charts(self) -> bool:
        """False if there are so many charts of a measure by a key that the page links to them."""
        return len(self._measure_charts) <= _MAX_MEASURE_CHARTS_EMBEDDED

    def charts(self) -> list[Chart]:
        """Returns every chart, so that each can be written as a file."""
        charts = [section.chart for section in self.of_tables]
        charts.append(self.overview)
        charts += [section.values_chart for section in self.of_measures]
        return [chart for chart in charts + self._measure_charts if chart]


def possible_chart_files(keys: Iterable[str], measures: Collection[str]) -> set[str]:
    """Returns the path of every chart that a report with these keys and measures may have.

    Earlier releases wrote them all beside the report.
    """
    names = {_OVERVIEW_CHART, *(_VALUES_CHART.format(name=name) for name in measures)}
    for key in keys:
        names.add(_TABLES_CHART.format(key=key))
        names.update(_MEASURE_CHART.format(name=name, key=key) for name in measures)
    of_one_measure = (name for name in names if name.startswith(("measures-", "values-")))
    return names | {f"{CHARTS}/{name}" for name in of_one_measure}


class _KeyTables:
    """Makes the tables and charts of one key, for which it reads the sites at most once."""

    def __init__(self, store: CensusStore, totals: Totals, breakdown: Breakdown) -> None:
        self._store = store
        self._breakdown = breakdown
        self._grouping = breakdown.grouping
        self._total_sizes = totals.whole.sizes()
        self._groups = [row.group for row in breakdown.rows[:-1]]
        self._gatherings = {
            figure: gather(self._grouping, {x: sizes[x].sites for x in self._groups})
            for figure, sizes in breakdown.sizes.items()
        }
        self._gathered_tables = {DATA_SHARE: GroupTally(), TABLE_PAGES: GroupTally()}
        measures = [each for each in store.measures() if each.name in breakdown.measures]
        self._gathered_measures = {each.name: MeasureTally(each) for each in measures}
        if any(gathering.gathered for gathering in self._gatherings.values()):
            self._sum_up_gathered()

    def of_tables(self) -> KeySection:
        *rows, total = self._breakdown.rows
        tables = {}
        for headline, tally in self._gathered_tables.items():
            gathering = self._gatherings[headline]
            row = tally.row(gathering.label)
            unreached = queries.count_unreached(self._store, self._grouping, gathering.gathered)
            row = row._replace(sites=row.sites + unreached)
            tables[headline] = self._table(headline, rows, row, tally.sizes()[headline])
        shares = tables[DATA_SHARE]
        words: ChartWords = {
            "file_name": _TABLES_CHART.format(key=self._grouping.key),
            "title": "The share of tables that hold data",
            "axis": "Percentage of tables",
            "size_name": "Sites with tables",
        }
        chart = self._chart(DATA_SHARE, shares, rows, total, words)
        dominant_sites = self._breakdown.dominant_sites
        return KeySection(self._grouping, shares, tables[TABLE_PAGES], chart, dominant_sites)

    def of_measure(self, total: MeasureRow, values: CommonestValues) -> MeasureByKey:
        name = total.measure
        key = self._grouping.key
        rows = self._breakdown.measures[name]
        tally = self._gathered_measures[name]
        measure = tally.definition
        gathering = self._gatherings[name]
        table = self._table(name, rows, tally.row(key, gathering.label), tally.ratios.size())
        words: ChartWords = {
            "file_name": f"{CHARTS}/{_MEASURE_CHART.format(name=name, key=key)}",
            "title": measure.percent_title,
            "axis": measure.percent_axis,
            "size_name": f"Sites with {measure.denominator_name}",
        }
        chart = self._chart(name, table, rows, total, words)
        return MeasureByKey(table, chart, list(self._rankings(measure, values)))

    def _sum_up_gathered(self) -> None:
        for site, parts in parts_by_site(self._store, self._grouping):
            for headline, tally in self._gathered_tables.items():
                if gathered := self._gatherings[headline].among(parts):
                    tally.add(summed(gathered))
            for place, (name, measure_tally) in enumerate(self._gathered_measures.items()):
                if gathered := self._gatherings[name].among(parts):
                    counts = zip(*(part.measures[place] for part in gathered), strict=True)
                    measure_tally.add(site, MeasureCounts._make(map(sum, counts)))

    def _table(
        self, figure: FigureKey, rows: Sequence[RowType], gathered: RowType, size: SampleSize
    ) -> GroupTable[RowType]:
        gathering = self._gatherings[figure]
        by_group = {row.group: row for row in rows}
        sizes = self._breakdown.sizes[figure]
        sized = [(by_group[group], sizes[group]) for group in gathering.shown]
        if gathering.gathered:
            sized.append((gathered, size))
        return GroupTable(self._grouping, gathering, sized)

    def _chart(
        self,
        figure: FigureKey,
        table: GroupTable[RowType],
        rows: Sequence[RowType],
        total: RowType,
        words: ChartWords,
    ) -> Chart | None:
        """Draws the rows of the table and the total or, over time, every period."""
        key = self._grouping.key
        meaning = self._grouping.meaning
        subtitle = f"By {meaning}" if key in meaning.split() else f"By {key}: {meaning}"
        sizes = self._breakdown.sizes[figure]
        points = _points((row, sizes[row.group]) for row in rows)
        if periods.is_over_time(self._grouping, [point.label for point in points]):
            dated = [point for point in points if point.label != UNKNOWN]
            line = [point._replace(time=periods.month_number(point.label)) for point in dated]
            subtitle += ", without the group unknown" if len(dated) < len(points) else ""
            dates = periods.date_ticks([point.label for point in dated])
            return TimeChart(**words, subtitle=subtitle, lines=[line], dates=dates)
        points = _points([*table.rows, (total, self._total_sizes[figure])])
        return DotChart(**words, subtitle=subtitle, points=points) if points else None

    def _rankings(
        self, measure: MeasureDefinition, values: CommonestValues
    ) -> Iterator[tuple[str, Ranking]]:
        if not measure.values:
            return
        name = measure.name
        gathering = self._gatherings[name]
        limit = _VALUES_SHOWN_PER_GROUP
        for group in gathering.shown:
            yield group, values.ranking(name, self._grouping.key, group, limit)
        if gathering.gathered:
            ranking = values.joint_ranking(measure, self._grouping, gathering.gathered, limit)
            yield gathering.label, ranking


def _measure_section(
    tally: MeasureTally, values: CommonestValues, keys: Sequence[_KeyTables]
) -> MeasureSection:
    measure = tally.definition
    total = tally.row(TOTAL, TOTAL)
    by_key = [each.of_measure(total, values) for each in keys]
    if not measure.values:
        return MeasureSection(tally, total, None, None, by_key)
    ranking = values.ranking(measure.name, TOTAL, TOTAL, _VALUES_SHOWN)
    return MeasureSection(tally, total, ranking, _values_chart(measure, ranking), by_key)


def _values_chart(measure: MeasureDefinition, ranking: Ranking) -> Chart | None:
    if not ranking.rows:
        return None
    which = counted(ranking.distinct, "value")
    if ranking.distinct > len(ranking.rows):
        which = f"{len(ranking.rows)} most widespread of {which}"
    return DotChart(
        file_name=f"{CHARTS}/{_VALUES_CHART.format(name=measure.name)}",
        title=measure.title or f"The commonest values of {measure.name}",
        subtitle=f"The {which} of {measure.values}",
        axis="Percentage of sites with the value",
        size_name="Sites that were measured. A site may have several values",
        points=[ChartPoint(x.label, x.figure, SampleSize(ranking.sites)) for x in ranking.rows],
    )


def _overview(sections: Sequence[MeasureSection]) -> Chart | None:
    points = []
    for section in sections:
        measure = section.tally.definition
        label = measure.percent_title + (f" (of {measure.of})" if measure.of else "")
        points += _points([(section.total._replace(group=label), section.tally.ratios.size())])
    if not points:
        return None
    return DotChart(
        file_name=_OVERVIEW_CHART,
        title="The measures",
        subtitle="Over all pages",
        axis="Percentage of pages, or of what the label names",
        size_name="Sites that have what the percentage is of",
        points=points,
    )


def _points(rows: Iterable[tuple[GroupRow | MeasureRow, SampleSize]]) -> list[ChartPoint]:
    """Leaves out the groups that have no figure."""
    points = (ChartPoint(row.group, row.figure, size) for row, size in rows)
    return [point for point in points if point.figure.value is not None]
