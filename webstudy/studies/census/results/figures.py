"""Sums a census up by group: the rows of summary.csv, of each by-KEY.csv and of measures.csv."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from typing import NamedTuple

from itemadapter import ItemAdapter

from webstudy.items import MeasureCounts, SiteCounts
from webstudy.studies.census.groupings import EVERYTHING, LETTER, TOTAL, Grouping
from webstudy.studies.census.measuring.measures import Definition
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.intervals import Interval, Share, why_no_interval
from webstudy.studies.census.store import CensusStore

MATCH_COLUMNS = ("matching_tables", "matching_data_tables")
LARGE_PART = 0.2
"""A site is named if it holds this much of a whole, and half as much again as the average site."""

Figure = tuple[float | None, float | None, float | None]
"""A percentage, and the ends of its interval."""


class GroupRow(NamedTuple):
    """One row of summary.csv. docs/reports.md explains each column."""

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

    @property
    def figure(self) -> Figure:
        return self.data_percent, self.data_percent_low, self.data_percent_high


class MeasureRow(NamedTuple):
    """One row of measures.csv. docs/measures.md explains each column."""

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

    @property
    def figure(self) -> Figure:
        return self.percent, self.percent_low, self.percent_high


MEASURE_COLUMNS = [field.rstrip("_") for field in MeasureRow._fields]


class Column:
    """Collects a part and a whole for each site, in little memory."""

    def __init__(self) -> None:
        self._parts = array("d")
        self._wholes = array("d")
        self._largest: tuple[float, str] = 0, ""

    def add(self, site: str, part: float, whole: float) -> None:
        self._parts.append(part)
        self._wholes.append(whole)
        if whole > self._largest[0]:
            self._largest = whole, site

    def share(self) -> Share:
        return Share(self._parts, self._wholes)

    def large_site(self) -> tuple[str, int] | None:
        """Gives a site that holds a large part of the whole, if one does, with its percentage."""
        share = self.share()
        (whole, site) = self._largest
        if share.sites < 2 or whole < max(LARGE_PART, 1.5 / share.sites) * share.whole:
            return None
        return site, round(100 * whole / share.whole)


class MeasureTally:
    """Collects one measure over the sites of one group."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.column = Column()
        self.count: float = 0
        self.pages = self.pages_with = self.sites_with = 0

    def add(self, site: str, counts: MeasureCounts) -> None:
        self.count += counts.count_
        self.pages += counts.pages
        self.pages_with += counts.pages_with
        self.sites_with += counts.pages_with > 0
        part, whole = part_and_whole(self.definition, counts)
        if part or whole:
            self.column.add(site, part, whole)

    @property
    def why_no_interval(self) -> str:
        return why_no_interval(self.column.share(), self.definition.wholes)

    def row(self, by: str, group: str) -> MeasureRow:
        share = self.column.share()
        counts = _tidy(self.count), _tidy(share.whole) if self.definition.of else None
        figure = figure_of(share)
        name = self.definition.name
        return MeasureRow(name, by, group, *counts, *figure, self.pages_with, self.sites_with)


class Tally:
    """Collects the sites of one group."""

    _SUMMED = ("pages", "data_tables_2005", "pages_with_data_table", *MATCH_COLUMNS)

    def __init__(self, measures: Sequence[Definition] = ()) -> None:
        self.outcomes = Counter[str]()
        self.sums = dict.fromkeys(self._SUMMED, 0)
        self.tables = Column()
        self.distinct_data_tables: int | None = 0
        self.measures = list(map(MeasureTally, measures))

    def add(self, item: object) -> None:
        site = ItemAdapter(item)
        self.outcomes["ok"] += 1
        for column in self._SUMMED:
            self.sums[column] += site[column]
        if site["tables"]:
            self.tables.add(site["site"], site["data_tables"], site["tables"])
        for tally, counts in zip(self.measures, site["measures"], strict=True):
            tally.add(site["site"], counts)

    def row(self, group: str) -> GroupRow:
        share = self.tables.share()
        tables = int(share.whole)
        data = int(share.part)
        data_2005 = self.sums["data_tables_2005"]
        shares = fsum(part / whole for part, whole in zip(share.parts, share.wholes, strict=True))
        low, high = in_percent(share.interval())
        return GroupRow(
            group=group,
            sites=self.outcomes.total(),
            sites_reached=self.outcomes["ok"],
            tables=tables,
            data_tables=data,
            layout_tables=tables - data,
            data_percent=percent(data, tables),
            data_percent_low=low,
            data_percent_high=high,
            layout_tables_2005=tables - data_2005,
            data_percent_2005=percent(data_2005, tables),
            data_percent_site_mean=percent(shares, share.sites),
            distinct_data_tables=self.distinct_data_tables,
            **self.sums,
        )


@dataclass(frozen=True)
class Breakdown:
    """A census summed up by one grouping."""

    grouping: Grouping
    rows: list[GroupRow]
    """A row for each group, and then the total."""
    measures: dict[str, list[MeasureRow]]
    """For each measure, a row for each group."""
    large_sites: dict[str, tuple[str, int]]
    """For each group that has an interval, any site that holds a large part of its tables."""


@dataclass(frozen=True)
class Totals:
    """A census summed up: as a whole, by letter, and by each grouping that was asked for."""

    whole: Tally
    letters: Breakdown
    asked: list[Breakdown]
    measures: dict[str, MeasureRow]
    """The total of each measure."""
    columns: Sequence[str]
    """The fields of `GroupRow` that this census reports."""

    def records(self, breakdown: Breakdown) -> list[dict[str, object]]:
        return [{name: getattr(row, name) for name in self.columns} for row in breakdown.rows]

    def measure_rows(self) -> list[MeasureRow]:
        rows = []
        for name, total in self.measures.items():
            rows += [total, *(row for each in self.asked for row in each.measures[name])]
        return rows


def sum_up(store: CensusStore, groupings: Sequence[Grouping] = ()) -> Totals:
    """Sums up everything that is stored, whichever run or shard has stored it."""
    measures = store.measures()
    whole = _tallies(store, EVERYTHING, measures).get(TOTAL) or Tally(measures)
    total = whole.row(TOTAL)

    def breakdown(grouping: Grouping, measures: Sequence[Definition]) -> Breakdown:
        found = _tallies(store, grouping, measures)
        groups = sorted(found, key=grouping.place_of)
        measured = {
            measure.name: [found[x].measures[number].row(grouping.key, x) for x in groups]
            for number, measure in enumerate(measures)
        }
        rows = [found[group].row(group) for group in groups]
        large = ((x.group, found[x.group].tables.large_site()) for x in rows if x.data_percent_high)
        return Breakdown(grouping, [*rows, total], measured, {x: site for x, site in large if site})

    has_match = "match" in (store.fact("arguments") or ())
    return Totals(
        whole=whole,
        letters=breakdown(LETTER, ()),
        asked=[breakdown(grouping, measures) for grouping in groupings],
        measures={each.definition.name: each.row(TOTAL, TOTAL) for each in whole.measures},
        columns=[name for name in GroupRow._fields if has_match or name not in MATCH_COLUMNS],
    )


def tally(
    reached: Iterable[SiteCounts],
    unreached: Mapping[tuple[str, str], int],
    measures: Sequence[Definition] = (),
) -> dict[str, Tally]:
    """Adds up the reached sites by group, and the other names by group and outcome."""
    groups = defaultdict[str, Tally](lambda: Tally(measures))
    for site in reached:
        groups[site.group].add(site)
    for (group, outcome), count in unreached.items():
        groups[group].outcomes[outcome] += count
    return groups


def part_and_whole(measure: Definition, counts: MeasureCounts) -> tuple[float, float]:
    """Gives what a measure's percentage is made of. Without `of`, that is pages."""
    return (counts.count_, counts.of) if measure.of else (counts.pages_with, counts.pages)


def percent(part: float, whole: float) -> float | None:
    """Gives a percentage with two decimals, or None if the whole is 0."""
    return round(100 * part / whole, 2) if whole else None


def figure_of(share: Share) -> Figure:
    return percent(share.part, share.whole), *in_percent(share.interval())


def in_percent(interval: Interval | None) -> tuple[float | None, float | None]:
    if interval is None:
        return None, None
    return percent(interval.low, 1), percent(interval.high, 1)


def _tallies(
    store: CensusStore, grouping: Grouping, measures: Sequence[Definition]
) -> dict[str, Tally]:
    reached = queries.site_counts(store, grouping, len(measures))
    groups = tally(reached, queries.unreached_names(store, grouping), measures)
    for group, distinct in queries.distinct_data_tables(store, grouping).items():
        groups[group].distinct_data_tables = distinct
    return groups


def _tidy(number: float) -> float:
    """Drops the noise of summing fractions, and the `.0` of a whole number."""
    return int(number) if number == int(number) else round(number, 6)
