"""Chooses the groups that get a row of their own on a page, and gathers the others into one.

A site may lie in several of the gathered groups, and must count once in their row. So that row is
summed from the sites again, and not from the rows of its groups.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from webstudy.items import SiteCounts
from webstudy.runs.formatting import counted
from webstudy.studies.census.groupings import Grouping
from webstudy.studies.census.presentation.periods import is_over_time
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.intervals import MIN_SITES
from webstudy.studies.census.store import CensusStore

MAX_GROUPS_SHOWN = 40

_MAX_NAMED = 10
_SUMMED = [field.name for field in fields(SiteCounts) if field.type is int]


@dataclass(frozen=True)
class Gathering:
    """How one table divides the groups of a key."""

    shown: list[str]
    gathered: list[str]
    """The largest first. It has none, or at least two."""

    @property
    def label(self) -> str:
        """The name of the row of the gathered groups."""
        return counted(len(self.gathered), "smaller group" if self.shown else "small group")

    @property
    def names(self) -> str:
        """The first few of the gathered groups, for a sentence."""
        more = len(self.gathered) - _MAX_NAMED
        return ", ".join(self.gathered[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")

    def among(self, parts: list[SiteCounts]) -> list[SiteCounts]:
        """Returns those parts of a site that lie in the gathered groups."""
        return [part for part in parts if part.group in self._members]

    @cached_property
    def _members(self) -> frozenset[str]:
        return frozenset(self.gathered)


def gather(grouping: Grouping, sites: Mapping[str, int]) -> Gathering:
    """Divides groups by the number of `sites` that a figure rests on in each.

    Those with enough for an interval are shown, the largest first. Periods and bands of ranks keep
    their own order. A single small group is shown too, as its row would only lose its name.
    """
    in_order = sorted(sites, key=grouping.sort_key)
    by_size = sorted(in_order, key=lambda group: -sites[group])
    count = min(MAX_GROUPS_SHOWN, sum(size >= MIN_SITES for size in sites.values()))
    if count + 1 == len(sites):
        count += 1
    shown = by_size[:count]
    if grouping.is_rank or is_over_time(grouping, sites):
        shown.sort(key=grouping.sort_key)
    return Gathering(shown, by_size[count:])


def parts_by_site(store: CensusStore, grouping: Grouping) -> Iterator[tuple[str, list[SiteCounts]]]:
    """Yields each reached site with its sums in each of its groups, sorted by site."""
    counts = queries.site_counts(store, grouping, len(store.measures()))
    for site, parts in groupby(counts, key=attrgetter("site")):
        yield site, list(parts)


def summed(parts: list[SiteCounts]) -> SiteCounts:
    """Adds up the parts of one site, apart from their measures."""
    sums = {name: sum(getattr(part, name) for part in parts) for name in _SUMMED}
    return SiteCounts(parts[0].site, "", measures=(), **sums)
