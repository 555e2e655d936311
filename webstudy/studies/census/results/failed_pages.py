"""Sums up the pages of surveyed sites that could not be counted."""

from collections import Counter
from dataclasses import dataclass

from webstudy.studies.census.results import queries
from webstudy.studies.census.store import CensusStore

SHOWN = 50


@dataclass(frozen=True)
class FailedPages:
    """What the reports say of the failed pages. They are no findings, as dead links are normal."""

    by_outcome: dict[str, int]
    sites: int
    """How many sites have any."""
    first: list[tuple[str, str, str, str]]
    """The first rows of failed_pages.csv."""
    unknown_sites: int
    """How many sites were surveyed before failed pages were kept."""

    @property
    def count(self) -> int:
        return sum(self.by_outcome.values())


def sum_up_failed_pages(store: CensusStore) -> FailedPages:
    outcomes = Counter[str]()
    sites = 0
    last_site = None
    first: list[tuple[str, str, str, str]] = []
    for row in queries.failed_pages(store):
        site, _, outcome, _ = row
        outcomes[outcome] += 1
        sites = sites + (site != last_site)
        last_site = site
        if len(first) < SHOWN:
            first.append(row)
    unknown = queries.sites_with_unknown_failures(store)
    return FailedPages(dict(outcomes.most_common()), sites, first, unknown)
