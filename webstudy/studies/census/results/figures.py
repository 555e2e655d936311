"""Sums a census up by group: the rows of summary.csv, of each by-KEY.csv and of measures.csv."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from webstudy.items import MeasureCounts, SiteCounts
from webstudy.runs.formatting import Figure, percentage
from webstudy.studies.census.groupings import EVERYTHING, LETTER, TOTAL, Grouping
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.headlines import (
    DATA_SHARE,
    HEADLINES,
    TABLE_PAGES,
    Headline,
    RatioTerms,
)
from webstudy.studies.census.results.intervals import (
    ClusterSample,
    Interval,
    SampleSize,
    why_no_interval,
)
from webstudy.studies.census.store import CensusStore

MATCH_COLUMNS = ("matching_tables", "matching_data_tables")
DOMINANT_SHARE = 0.2
"""A site dominates if it has this share of a denominator, and 1.5 times the average site's."""

Cell = TypeVar("Cell")
FigureKey = Headline | str
"""A headline figure, or a measure by its name."""


class GroupRow(NamedTuple):
    """One row of summary.csv, not yet rounded. docs/reports.md explains each column."""

    group: str
    sites: int
    sites_reached: int
    pages: int
    tables: int
    data_tables: int
    layout_tables: int
    data_percent: float | None
    data_percent_low: float | None
    data_percent_high: float | None
    data_tables_2005: int
    layout_tables_2005: int
    data_percent_2005: float | None
    data_percent_site_mean: float | None
    pages_with_data_table: int
    matching_tables: int
    matching_data_tables: int
    distinct_data_tables: int | None
    data_percent_site_mean_low: float | None
    data_percent_site_mean_high: float | None
    table_pages_percent: float | None
    table_pages_percent_low: float | None
    table_pages_percent_high: float | None
    data_pages_percent: float | None
    data_pages_percent_low: float | None
    data_pages_percent_high: float | None
    layout_pages_percent: float | None
    layout_pages_percent_low: float | None
    layout_pages_percent_high: float | None

    def headline(self, headline: Headline) -> Figure:
        """Returns one of the headline figures."""
        return Figure(*(getattr(self, column) for column in figure_columns(headline.column)))

    @property
    def figure(self) -> Figure:
        return self.headline(DATA_SHARE)

    @property
    def text_2005(self) -> str:
        """The share by the 2005 rule, with the digits of the share by the classifier."""
        return percentage(self.data_percent_2005, self.figure.decimals)


class MeasureRow(NamedTuple):
    """One row of measures.csv, not yet rounded. docs/measures.md explains each column."""

    measure: str
    by: str
    group: str
    count_: float
    of: float | None
    percent: float | None
    percent_low: float | None
    percent_high: float | None
    pages_with: int
    sites_with: int
    site_mean: float | None
    site_mean_low: float | None
    site_mean_high: float | None

    @property
    def figure(self) -> Figure:
        return Figure(self.percent, self.percent_low, self.percent_high)

    @property
    def site_mean_figure(self) -> Figure:
        return Figure(self.site_mean, self.site_mean_low, self.site_mean_high)

    def cells(self) -> list[object]:
        """Returns the values for a file. `count` and `of` keep their own decimals."""
        return [*self[:5], *map(for_a_file, self[5:])]


MEASURE_COLUMNS = [field.rstrip("_") for field in MeasureRow._fields]


class SiteRatios:
    """Counts the sites that have each pair of a numerator and a denominator."""

    __slots__ = ("_frequencies", "_largest_denominator", "_largest_site")

    def __init__(self) -> None:
        self._frequencies: dict[RatioTerms, int] = {}
        self._largest_site = ""
        self._largest_denominator: float = 0

    def add(self, site: str, terms: RatioTerms) -> None:
        self._frequencies[terms] = self._frequencies.get(terms, 0) + 1
        if terms[1] > self._largest_denominator:
            self._largest_site = site
            self._largest_denominator = terms[1]

    def sample(self) -> ClusterSample:
        return sample_of(self._frequencies, self._frequencies.values())

    def size(self) -> SampleSize:
        return self.sample().size

    def dominant_site(self) -> tuple[str, str] | None:
        """Returns the site that dominates the denominator, if one does, and its percentage."""
        sample = self.sample()
        if sample.sites < 2:
            return None
        threshold = max(DOMINANT_SHARE, 1.5 / sample.sites) * sample.denominator
        if self._largest_denominator < threshold:
            return None
        return self._largest_site, percentage(100 * self._largest_denominator / sample.denominator)


class MeasureTally:
    """Collects one measure over the sites of one group."""

    def __init__(self, definition: MeasureDefinition) -> None:
        self.definition = definition
        self.ratios = SiteRatios()
        self.count: float = 0
        self.pages = 0
        self.pages_with = 0
        self.sites_with = 0

    def add(self, site: str, counts: MeasureCounts) -> None:
        """Adds one site's sums."""
        self.count += counts.count_
        self.pages += counts.pages
        self.pages_with += counts.pages_with
        self.sites_with += counts.pages_with > 0
        self.ratios.add(site, ratio_terms(self.definition, counts))

    @property
    def why_no_interval(self) -> str:
        return why_no_interval(self.ratios.sample(), self.definition.denominator_name)

    def row(self, by: str, group: str) -> MeasureRow:
        """Returns the row of measures.csv for `group` under the key `by`."""
        sample = self.ratios.sample()
        count = _rounded_count(self.count)
        of = _rounded_count(sample.denominator) if self.definition.of else None
        return MeasureRow(
            *(self.definition.name, by, group),
            *(count, of),
            *figure_of(sample),
            *(self.pages_with, self.sites_with),
            *figure_of(sample.with_equal_sites()),
        )


class GroupTally:
    """Accumulates the sites of one group into its row of summary.csv."""

    _SUMMED = ("pages", "data_tables_2005", "pages_with_data_table", *MATCH_COLUMNS)

    def __init__(self, measures: Sequence[MeasureDefinition] = ()) -> None:
        self.outcomes = Counter[str]()
        self.sums = dict.fromkeys(self._SUMMED, 0)
        self.ratios = {headline: SiteRatios() for headline in HEADLINES}
        self.distinct_data_tables: int | None = 0
        self.measures = list(map(MeasureTally, measures))

    @property
    def tables(self) -> SiteRatios:
        """Each site's data tables and all its tables."""
        return self.ratios[DATA_SHARE]

    @property
    def pages(self) -> SiteRatios:
        """Each site's pages with a table and all its pages."""
        return self.ratios[TABLE_PAGES]

    def add(self, site: SiteCounts) -> None:
        """Adds a site that was reached."""
        self.outcomes["ok"] += 1
        for column in self._SUMMED:
            self.sums[column] += getattr(site, column)
        for headline, ratios in self.ratios.items():
            ratios.add(site.site, headline.terms(site))
        for tally, counts in zip(self.measures, site.measures, strict=True):
            tally.add(site.site, counts)

    def sample(self, headline: Headline) -> ClusterSample:
        """Returns the sample whose ratio is a headline figure."""
        sample = self.ratios[headline].sample()
        return sample.with_equal_sites() if headline.is_site_mean else sample

    def sizes(self) -> dict[FigureKey, SampleSize]:
        """Returns what each figure rests on, as a pooled one."""
        sizes: dict[FigureKey, SampleSize] = {x: self.ratios[x].size() for x in HEADLINES}
        return sizes | {each.definition.name: each.ratios.size() for each in self.measures}

    def row(self, group: str) -> GroupRow:
        """Returns the row for the sites added so far, with its percentages and intervals."""
        sample = self.tables.sample()
        tables = int(sample.denominator)
        data = int(sample.numerator)
        data_2005 = self.sums["data_tables_2005"]
        figures: dict[str, Any] = {}
        for headline in HEADLINES:
            figure = figure_of(self.sample(headline))
            figures.update(zip(figure_columns(headline.column), figure, strict=True))
        return GroupRow(
            group=group,
            sites=self.outcomes.total(),
            sites_reached=self.outcomes["ok"],
            tables=tables,
            data_tables=data,
            layout_tables=tables - data,
            layout_tables_2005=tables - data_2005,
            data_percent_2005=percent(data_2005, tables),
            distinct_data_tables=self.distinct_data_tables,
            **self.sums,
            **figures,
        )


@dataclass(frozen=True)
class Breakdown:
    """A census summed up by one grouping."""

    grouping: Grouping
    rows: list[GroupRow]
    """A row for each group, and then the total."""
    measures: dict[str, list[MeasureRow]]
    """For each measure, a row for each group."""
    dominant_sites: dict[str, tuple[str, str]]
    """For each group with an interval, the site that dominates its tables, if one does."""
    sizes: dict[FigureKey, dict[str, SampleSize]]
    """What each group's figures rest on: those of tables, those of pages, and each measure."""


@dataclass(frozen=True)
class Totals:
    """A census summed up: as a whole, by letter, and by each grouping that was asked for."""

    whole: GroupTally
    letters: Breakdown
    requested: list[Breakdown]
    measures: dict[str, MeasureRow]
    """The total of each measure."""
    columns: Sequence[str]
    """The fields of `GroupRow` that this census reports."""

    def records(self, breakdown: Breakdown) -> list[dict[str, object]]:
        """Returns a breakdown's rows as dictionaries, with the columns that this census has."""
        return [
            {name: for_a_file(getattr(row, name)) for name in self.columns}
            for row in breakdown.rows
        ]

    def measure_rows(self) -> list[MeasureRow]:
        """Returns the rows of measures.csv: each measure's total, and then its groups."""
        rows = []
        for name, total in self.measures.items():
            rows += [total, *(row for each in self.requested for row in each.measures[name])]
        return rows


def sum_up(store: CensusStore, groupings: Sequence[Grouping] = ()) -> Totals:
    """Aggregates the whole store: in total, by letter, and by each of `groupings`."""
    measures = store.measures()
    whole = _tally_by(store, EVERYTHING, measures).get(TOTAL) or GroupTally(measures)
    total = whole.row(TOTAL)
    return Totals(
        whole=whole,
        letters=_breakdown(store, LETTER, (), total),
        requested=[_breakdown(store, grouping, measures, total) for grouping in groupings],
        measures={each.definition.name: each.row(TOTAL, TOTAL) for each in whole.measures},
        columns=summary_columns(store),
    )


def summary_columns(store: CensusStore) -> list[str]:
    """Returns the fields of `GroupRow` that this census reports."""
    has_match = "match" in (store.fact("arguments") or ())
    return [name for name in GroupRow._fields if has_match or name not in MATCH_COLUMNS]


def _breakdown(
    store: CensusStore, grouping: Grouping, measures: Sequence[MeasureDefinition], total: GroupRow
) -> Breakdown:
    tallies = _tally_by(store, grouping, measures)
    groups = sorted(tallies, key=grouping.sort_key)
    rows = [tallies[group].row(group) for group in groups]
    measure_rows = {
        measure.name: [tallies[group].measures[index].row(grouping.key, group) for group in groups]
        for index, measure in enumerate(measures)
    }
    dominant_sites = {}
    for row in rows:
        has_interval = bool(row.data_percent_high)
        if has_interval and (site := tallies[row.group].tables.dominant_site()):
            dominant_sites[row.group] = site
    sized: list[FigureKey] = [DATA_SHARE, TABLE_PAGES, *measure_rows]
    sizes: dict[FigureKey, dict[str, SampleSize]] = {figure: {} for figure in sized}
    for group in groups:
        of_group = tallies[group].sizes()
        for figure, by_group in sizes.items():
            by_group[group] = of_group[figure]
    return Breakdown(grouping, [*rows, total], measure_rows, dominant_sites, sizes)


def tally(
    reached: Iterable[SiteCounts],
    unreached: Mapping[tuple[str, str], int],
    measures: Sequence[MeasureDefinition] = (),
) -> dict[str, GroupTally]:
    """Adds up the reached sites by group, and the other names by group and outcome."""
    groups = defaultdict[str, GroupTally](lambda: GroupTally(measures))
    for site in reached:
        groups[site.group].add(site)
    for (group, outcome), count in unreached.items():
        groups[group].outcomes[outcome] += count
    return groups


def ratio_terms(measure: MeasureDefinition, counts: MeasureCounts) -> RatioTerms:
    """Returns the numerator and denominator of a measure. Without `of`, they count pages."""
    return (counts.count_, counts.of) if measure.of else (counts.pages_with, counts.pages)


def sample_of(terms: Collection[RatioTerms], frequencies: Iterable[int]) -> ClusterSample:
    """Returns the sample in which each pair of terms is that of so many sites."""
    numerators = [part for part, _ in terms]
    denominators = [whole for _, whole in terms]
    return ClusterSample(numerators, denominators, list(frequencies))


def percent(part: float, whole: float) -> float | None:
    """Returns a percentage, or None if the whole is 0."""
    return 100 * part / whole if whole else None


def figure_of(sample: ClusterSample) -> Figure:
    """Returns a sample's ratio and the limits of its interval, in percent."""
    return Figure(percent(sample.numerator, sample.denominator), *in_percent(sample.interval()))


def in_percent(interval: Interval | None) -> tuple[float | None, float | None]:
    """Converts an interval's limits to percentages, or to None if there is no interval."""
    if interval is None:
        return None, None
    return percent(interval.low, 1), percent(interval.high, 1)


def figure_columns(column: str) -> tuple[str, str, str]:
    """Returns the names of the columns of a figure and of its interval."""
    return column, f"{column}_low", f"{column}_high"


def for_a_file(value: Cell) -> Cell | float:
    """Rounds a percentage to the two decimals of CSV and JSON, and leaves other values alone."""
    return round(value, 2) if isinstance(value, float) else value


def _tally_by(
    store: CensusStore, grouping: Grouping, measures: Sequence[MeasureDefinition]
) -> dict[str, GroupTally]:
    reached = queries.site_counts(store, grouping, len(measures))
    groups = tally(reached, queries.unreached_names(store, grouping), measures)
    for group, distinct in queries.distinct_data_tables(store, grouping).items():
        groups[group].distinct_data_tables = distinct
    return groups


def _rounded_count(number: float) -> float:
    """Drops the noise of summing fractions, and the `.0` of a whole number."""
    return int(number) if number == int(number) else round(number, 6)
