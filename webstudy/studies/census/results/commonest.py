"""Ranks the values of each measure that has `values`: the rows of values.csv.

There may be as many values as pages, or more. So SQLite sums and sorts them, on disk if need be,
and only what the report shows is held in memory.
"""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from webstudy.runs.formatting import Figure, counted
from webstudy.studies.census.groupings import EVERYTHING, TOTAL, Grouping
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.measuring.values import MAX_VALUE_LENGTH
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.figures import Totals, figure_of
from webstudy.studies.census.results.intervals import ClusterSample
from webstudy.studies.census.store import CensusStore

MAX_VALUES_PER_GROUP = 1000


class ValueRow(NamedTuple):
    """One row of values.csv, not yet rounded. docs/measures.md explains each column."""

    measure: str
    by: str
    group: str
    value: str
    count_: int
    pages_with: int
    sites_with: int
    sites_percent: float | None
    sites_percent_low: float | None
    sites_percent_high: float | None

    @property
    def label(self) -> str:
        """The value, as a chart or a sentence shows it."""
        return self.value or "(empty)"

    @property
    def figure(self) -> Figure:
        return Figure(self.sites_percent, self.sites_percent_low, self.sites_percent_high)


VALUE_COLUMNS = [field.rstrip("_") for field in ValueRow._fields]


class Ranking(NamedTuple):
    """The most widespread values of one measure in one group."""

    rows: list[ValueRow]
    sites: int = 0
    """How many sites have a measured page. The percentages are of these."""
    distinct: int = 0
    """How many different values there are, including those that `rows` leaves out."""
    shortened: int = 0
    """How many of those were too long to be kept whole."""


class CommonestValues:
    """The rankings of a census, in a temporary table. They can be read while the store is open."""

    def __init__(self, store: CensusStore, totals: Totals) -> None:
        self._db = store.db
        self._totals = totals
        self._numbers = {each: at for at, each in enumerate(store.measures()) if each.values}
        self.measures: list[MeasureDefinition] = list(self._numbers)
        if not self.measures:
            return
        self._db.execute("DROP TABLE IF EXISTS temp.rankings")
        self._db.execute("""
            CREATE TEMP TABLE rankings (
                measure, by_key, in_group, place, value, occurrences, pages_with, sites_with,
                sites, distinct_values, shortened, PRIMARY KEY (measure, by_key, in_group, place)
            ) WITHOUT ROWID
        """)
        for measure, number in self._numbers.items():
            for grouping in (EVERYTHING, *(each.grouping for each in totals.requested)):
                self._rank(measure.name, grouping.key, queries.measured_pages_sql(grouping, number))

    def ranking(self, measure: str, by: str, group: str, limit: int) -> Ranking:
        """Returns up to `limit` values of a measure, in `group` under the key `by`."""
        query = """
            SELECT sites, distinct_values, shortened, value, occurrences, pages_with, sites_with
            FROM rankings WHERE (measure, by_key, in_group) = (?, ?, ?) ORDER BY place LIMIT ?
        """
        found = self._db.execute(query, [measure, by, group, limit]).fetchall()
        if not found:
            return Ranking([])
        sites, distinct, shortened = found[0][:3]
        rows = [
            ValueRow._make((measure, by, group, *row[3:], *_share_of_sites(row[-1], sites)))
            for row in found
        ]
        return Ranking(rows, sites, distinct, shortened)

    def joint_ranking(
        self, measure: MeasureDefinition, grouping: Grouping, groups: Sequence[str], limit: int
    ) -> Ranking:
        """Ranks the values of several groups as those of one. Call it once for a grouping."""
        pages = queries.measured_pages_sql(grouping, self._numbers[measure])
        measured = f"""
            SELECT site, '' AS in_group, tally FROM ({pages})
            WHERE in_group IN (SELECT value FROM json_each(:groups))
        """
        self._rank(measure.name, grouping.key, measured, groups=json.dumps(groups))
        return self.ranking(measure.name, grouping.key, "", limit)  # no group has an empty name

    def rows(self) -> Iterator[ValueRow]:
        """Yields the rows of values.csv, with the groups in the order of measures.csv."""
        names = {measure.name for measure in self.measures}
        for row in self._totals.measure_rows():
            if row.measure in names:
                yield from self.ranking(row.measure, row.by, row.group, MAX_VALUES_PER_GROUP).rows

    def notes(self) -> Iterator[str]:
        """Says which limits were hit. No group has more values than the total."""
        for measure in self.measures:
            total = self.ranking(measure.name, TOTAL, TOTAL, limit=1)
            if total.distinct > MAX_VALUES_PER_GROUP:
                yield (
                    f"The measure {measure.name} has {total.distinct:,} different values, and the "
                    f"limit of values.csv is the {MAX_VALUES_PER_GROUP:,} most widespread in the "
                    "total and in each group."
                )
            if total.shortened:
                yield (
                    f"The measure {measure.name} has {counted(total.shortened, 'value')} longer "
                    f"than the limit of {MAX_VALUE_LENGTH} characters. Such a value is cut there, "
                    "and ends with … and a digest of the whole."
                )

    def _rank(self, measure: str, by: str, measured: str, **parameters: str) -> None:
        """Adds the ranking of each group among the pages that the SQL `measured` selects."""
        query = f"""
            WITH sums AS (
                SELECT in_group, found.key AS value, sum(found.value) AS occurrences,
                    count() AS pages_with, count(DISTINCT site) AS sites_with
                FROM ({measured}) CROSS JOIN json_each(tally) AS found GROUP BY 1, 2
            ), ranked AS (
                SELECT *, row_number() OVER (
                    PARTITION BY in_group
                    ORDER BY sites_with DESC, pages_with DESC, occurrences DESC, value
                ) AS place FROM sums
            ), extents AS (
                SELECT in_group, count() AS distinct_values,
                    sum(length(value) > {MAX_VALUE_LENGTH}) AS shortened
                FROM sums GROUP BY 1
            ), sizes AS (
                SELECT in_group, count(DISTINCT site) AS sites FROM ({measured}) GROUP BY 1
            )
            SELECT :measure, :by, in_group, place, value, occurrences, pages_with, sites_with,
                sites, distinct_values, shortened
            FROM ranked JOIN extents USING (in_group) JOIN sizes USING (in_group)
            WHERE place <= {MAX_VALUES_PER_GROUP}
        """
        parameters |= {"measure": measure, "by": by}
        self._db.execute(f"INSERT INTO rankings {query}", parameters)


@lru_cache(maxsize=4096)
def _share_of_sites(sites_with: int, sites: int) -> Figure:
    """Each site has the value or lacks it, and counts once."""
    return figure_of(ClusterSample([1, 0], [1, 1], [sites_with, sites - sites_with]))
