"""Sums a census up by group: the rows of summary.csv, with their intervals."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import fsum
from typing import Any, NamedTuple

from itemadapter import ItemAdapter

from webstudy.census.names import OTHER_GROUP, group_of
from webstudy.census.results import queries
from webstudy.census.store import CensusStore
from webstudy.items import SiteRow

TOTAL = "total"
MIN_SITES_FOR_INTERVAL = 10
RESAMPLES = 2000
SEED = 2005
_DRAWS_AT_A_TIME = 500_000

Counts = Sequence[int]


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


@dataclass(frozen=True)
class Totals:
    """A census summed up: a row for each group and then the total, and the names by outcome."""

    rows: list[GroupRow]
    outcomes: Counter[str]
    matches: dict[str, dict[str, int]] | None = None
    """With `match=`, the further columns of each group."""

    def records(self) -> list[dict[str, Any]]:
        """Gives the rows with all their columns."""
        further = self.matches or {}
        return [row._asdict() | further.get(row.group, {}) for row in self.rows]


class _Tally:
    """Collects the sites of one group."""

    _SUMMED = ("pages", "data_tables_2005", "pages_with_data_table")

    def __init__(self) -> None:
        self.sites = self.reached = 0
        self.sums = dict.fromkeys(self._SUMMED, 0)
        self.tables, self.data = array("q"), array("q")  # of each site that has tables

    def add(self, site: ItemAdapter) -> None:
        self.sites += 1
        self.reached += 1
        for column in self._SUMMED:
            self.sums[column] += site[column]
        if site["tables"]:
            self.tables.append(site["tables"])
            self.data.append(site["data_tables"])

    def row(self, group: str) -> GroupRow:
        tables, data = sum(self.tables), sum(self.data)
        shares = fsum(part / whole for part, whole in zip(self.data, self.tables, strict=True))
        low, high = _interval(self.data, self.tables)
        data_2005 = self.sums["data_tables_2005"]
        return GroupRow(
            group=group,
            sites=self.sites,
            sites_reached=self.reached,
            tables=tables,
            data_tables=data,
            layout_tables=tables - data,
            data_percent=percent(data, tables),
            data_percent_low=low,
            data_percent_high=high,
            layout_tables_2005=tables - data_2005,
            data_percent_2005=percent(data_2005, tables),
            data_percent_site_mean=percent(shares, len(self.tables)),
            **self.sums,
        )


class Paired:
    """Compares the sites of two censuses. A site that is in both is resampled as one unit."""

    def __init__(self) -> None:
        self._columns = [array("q") for _ in range(4)]

    def add(self, old: SiteRow | None, new: SiteRow | None) -> None:
        """Adds one site. A census that does not list it has None."""
        counts: list[int] = []
        for row in (old, new):
            counts += (row.data_tables, row.tables) if row else (0, 0)
        if any(counts):
            for column, count in zip(self._columns, counts, strict=True):
                column.append(count)

    def change(self) -> tuple[float | None, float | None, float | None]:
        """Gives the change in the share of data tables, in points, and its 95% interval."""
        sites = min(len(tables) - tables.count(0) for tables in self._columns[1::2])
        change = round(100 * _difference(*map(sum, self._columns)), 2) if sites else None
        if sites < MIN_SITES_FOR_INTERVAL:
            return change, None, None
        return change, *_bootstrap(_difference, *self._columns)


def _difference(old_data: Any, old_tables: Any, new_data: Any, new_tables: Any) -> Any:
    return new_data / new_tables - old_data / old_tables


def sum_up(store: CensusStore) -> Totals:
    """Sums up everything that is stored, whichever run or shard has stored it."""
    totals = tally(queries.site_rows(store, only_reached=True), queries.unreached_names(store))
    if "match" not in (store.fact("arguments") or ()):
        return totals
    matches = {row.group: {"matching_tables": 0, "matching_data_tables": 0} for row in totals.rows}
    for site, tables, data in queries.matches_by_site(store):
        for group in (group_of(site), TOTAL):
            matches[group]["matching_tables"] += tables
            matches[group]["matching_data_tables"] += data
    return Totals(totals.rows, totals.outcomes, matches)


def tally(reached: Iterable[object], unreached: Iterable[tuple[str, str, int]] = ()) -> Totals:
    """Adds up an item for each site, sorted by name, and the other names by group and outcome."""
    groups: defaultdict[str, _Tally] = defaultdict(_Tally)
    total = _Tally()
    for site in map(ItemAdapter, reached):
        groups[site["group"]].add(site)
        total.add(site)
    outcomes = Counter(ok=total.reached)
    for group, outcome, count in unreached:
        groups[group].sites += count
        total.sites += count
        outcomes[outcome] += count
    order = sorted(groups, key=lambda group: (group == OTHER_GROUP, group))
    return Totals([*(groups[group].row(group) for group in order), total.row(TOTAL)], outcomes)


def percent(part: float, whole: int) -> float | None:
    """Gives a percentage with two decimals, or None if the whole is 0."""
    return round(100 * part / whole, 2) if whole else None


def _interval(data: Counts, tables: Counts) -> tuple[float | None, float | None]:
    if len(tables) < MIN_SITES_FOR_INTERVAL:
        return None, None
    return _bootstrap(lambda part, whole: part / whole, data, tables)


def _bootstrap(statistic: Callable[..., Any], *columns: Counts) -> tuple[float, float]:
    """Gives the 95% interval of a statistic of the columns' sums, in percent.

    It resamples sites, since the tables of one site are not independent.
    """
    import numpy  # here, since it would add a tenth of a second to every command

    random = numpy.random.RandomState(SEED)  # the one generator whose stream NumPy never changes
    sites, counts = len(columns[0]), list(map(numpy.asarray, columns))
    values: list[float] = []
    while len(values) < RESAMPLES:
        missing = RESAMPLES - len(values)
        shape = (min(missing, max(1, _DRAWS_AT_A_TIME // sites)), sites)
        drawn = random.randint(sites, size=shape, dtype=numpy.int32)
        with numpy.errstate(invalid="ignore"):  # a draw may have no table of one census
            values += statistic(*(column.take(drawn).sum(axis=1) for column in counts)).tolist()
    low, high = numpy.nanpercentile(values, [2.5, 97.5])
    return round(100 * float(low), 2), round(100 * float(high), 2)
