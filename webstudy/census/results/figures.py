"""The rows of summary.csv."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import fsum
from typing import Any, NamedTuple

from webstudy.census.names import OTHER_GROUP
from webstudy.census.results.queries import SiteRow

TOTAL = "total"
MIN_SITES_FOR_INTERVAL = 10
RESAMPLES = 2000
SEED = 2005
_DRAWS_AT_A_TIME = 500_000

Counts = Sequence[int]


class GroupRow(NamedTuple):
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


class _Tally:
    def __init__(self) -> None:
        self.sites = self.reached = self.pages = self.data_2005 = self.pages_with_data = 0
        self.tables, self.data = array("q"), array("q")  # of the sites that have tables

    def add(self, site: SiteRow) -> None:
        self.sites += 1
        self.reached += site.outcome == "ok"
        self.pages += site.pages
        self.data_2005 += site.data_tables_2005
        self.pages_with_data += site.pages_with_data_table
        if site.tables:
            self.tables.append(site.tables)
            self.data.append(site.data_tables)

    def row(self, group: str) -> GroupRow:
        tables, data = sum(self.tables), sum(self.data)
        shares = fsum(part / whole for part, whole in zip(self.data, self.tables, strict=True))
        low, high = _interval(self.data, self.tables)
        return GroupRow(
            group=group,
            sites=self.sites,
            sites_reached=self.reached,
            pages=self.pages,
            tables=tables,
            data_tables=data,
            layout_tables=tables - data,
            data_percent=percent(data, tables),
            data_percent_low=low,
            data_percent_high=high,
            data_tables_2005=self.data_2005,
            layout_tables_2005=tables - self.data_2005,
            data_percent_2005=percent(self.data_2005, tables),
            data_percent_site_mean=percent(shares, len(self.tables)),
            pages_with_data_table=self.pages_with_data,
        )


class Paired:
    """The sites of two censuses. One that is in both is resampled as one."""

    def __init__(self) -> None:
        self._columns = [array("q") for _ in range(4)]

    def add(self, old: SiteRow | None, new: SiteRow | None) -> None:
        counts = [n for x in (old, new) for n in ((x.data_tables, x.tables) if x else (0, 0))]
        if any(counts):
            for column, count in zip(self._columns, counts, strict=True):
                column.append(count)

    def change(self) -> tuple[float | None, float | None, float | None]:
        """Of the share of data tables, in points; and its interval."""
        sites = min(len(tables) - tables.count(0) for tables in self._columns[1::2])
        change = round(100 * _difference(*map(sum, self._columns)), 2) if sites else None
        if sites < MIN_SITES_FOR_INTERVAL:
            return change, None, None
        return change, *_bootstrap(_difference, *self._columns)


def _difference(old_data: Any, old_tables: Any, new_data: Any, new_tables: Any) -> Any:
    return new_data / new_tables - old_data / old_tables


def tally(sites: Iterable[SiteRow]) -> tuple[list[GroupRow], Counter[str]]:
    """From sites sorted by name: a row for each group, then the total; and the outcomes."""
    groups: defaultdict[str, _Tally] = defaultdict(_Tally)
    total, outcomes = _Tally(), Counter[str]()
    for site in sites:
        groups[site.group].add(site)
        total.add(site)
        outcomes[site.outcome] += 1
    order = sorted(groups, key=lambda group: (group == OTHER_GROUP, group))
    return [*(groups[group].row(group) for group in order), total.row(TOTAL)], outcomes


def percent(part: float, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def _interval(data: Counts, tables: Counts) -> tuple[float | None, float | None]:
    if len(tables) < MIN_SITES_FOR_INTERVAL:
        return None, None
    return _bootstrap(lambda part, whole: part / whole, data, tables)


def _bootstrap(statistic: Callable[..., Any], *columns: Counts) -> tuple[float, float]:
    """The 95% interval of a statistic of the columns' sums, in percent.

    It resamples sites, since the tables of one site are not independent.
    """
    import numpy  # here, since it would add a tenth of a second to every command

    random = numpy.random.RandomState(SEED)  # the one generator whose stream NumPy never changes
    sites, counts = len(columns[0]), list(map(numpy.asarray, columns))
    values: list[float] = []
    while missing := RESAMPLES - len(values):
        shape = (min(missing, max(1, _DRAWS_AT_A_TIME // sites)), sites)
        drawn = random.randint(sites, size=shape, dtype=numpy.int32)
        with numpy.errstate(invalid="ignore"):  # a draw may have no table of one census
            values += statistic(*(column.take(drawn).sum(axis=1) for column in counts)).tolist()
    low, high = numpy.nanpercentile(values, [2.5, 97.5])
    return round(100 * float(low), 2), round(100 * float(high), 2)
