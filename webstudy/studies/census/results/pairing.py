"""Works out how a share has changed between two censuses, with each site paired with itself."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from webstudy.runs.formatting import number, signed, visibly
from webstudy.studies.census.groupings import Grouping
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.figures import Column, figure_of, part_and_whole
from webstudy.studies.census.results.intervals import change_interval, why_no_interval
from webstudy.studies.census.store import CensusStore

TABLES = ""
"""Stands for the share of data tables among the names of measures."""

Counts = tuple[float, float]


class Change(NamedTuple):
    """A share in both censuses, in percent, and its change in points. Each has its interval."""

    old_percent: float | None
    old_percent_low: float | None
    old_percent_high: float | None
    new_percent: float | None
    new_percent_low: float | None
    new_percent_high: float | None
    change: float | None
    change_low: float | None
    change_high: float | None
    verdict: str
    """It is `rose` or `fell` if the change is more than chance, or else `chance` or `unknown`."""


class Paired:
    """Collects one share of two censuses, site by site."""

    def __init__(self) -> None:
        self._old = Column()
        self._new = Column()

    def add(self, old: Counts, new: Counts) -> None:
        """Adds the part and the whole of one site. A census that lacks the site has zeros."""
        if any(old) or any(new):
            self._old.add("", *old)
            self._new.add("", *new)

    def change(self) -> Change:
        old = self._old.share()
        new = self._new.share()
        change = _in_points(new.value - old.value) if old.whole and new.whole else None
        interval = change_interval(old, new)
        if interval is None:
            return Change(*figure_of(old), *figure_of(new), change, None, None, "unknown")
        low, high = map(_in_points, interval)
        verdict = "rose" if low > 0 else "fell" if high < 0 else "chance"
        return Change(*figure_of(old), *figure_of(new), change, low, high, verdict)

    def in_words(self, what: str, wholes: str) -> str:
        """Says what became of the share, and whether that is more than chance."""
        found = self.change()
        shares = {"old": self._old.share(), "new": self._new.share()}
        if found.change is None:
            side = "new" if shares["old"].whole else "old"
            return f"{what} cannot be compared, as no site of the {side} census has {wholes}."
        old = number(found.old_percent)
        new = number(found.new_percent)
        moved = f"went from {old}% to {new}% ({signed(found.change, 2)} points)"
        start = f"{what} {moved if found.change else f'stayed at {new}%'}."
        for side, share in shares.items():
            why = why_no_interval(share, wholes)
            if why:
                return (
                    f"{start} Whether that is chance cannot be told: in the {side} census, {why}."
                )
        interval = f"the 95% interval of the change, {interval_in_words(found)} points,"
        if found.verdict == "chance":
            return f"{start} That may be chance, as {interval} includes zero."
        return f"{start} That is more than chance, as {interval} does not include zero."


def pair_up(
    old: CensusStore, new: CensusStore, groupings: Sequence[Grouping]
) -> dict[tuple[str, str], Paired]:
    """Collects each share by its measure and group, given the grouping of each census."""
    paired = defaultdict[tuple[str, str], Paired](Paired)
    sides = [_shares(store, groupings[side], side) for side, store in enumerate((old, new))]
    for (_, group), found in groupby(heapq.merge(*sides), key=itemgetter(0)):
        by_side = {side: shares for _, side, shares in found}
        then = by_side.get(0, {})
        now = by_side.get(1, {})
        for name in then | now:
            paired[name, group].add(then.get(name, (0, 0)), now.get(name, (0, 0)))
    return paired


def interval_in_words(change: Change) -> str:
    if change.change_low is None:
        return "–"
    return f"{signed(change.change_low, 1)} to {signed(change.change_high, 1)}"


def _shares(
    store: CensusStore, grouping: Grouping, side: int
) -> Iterator[tuple[tuple[str, str], int, dict[str, Counts]]]:
    measures = store.measures()
    for site in queries.site_counts(store, grouping, len(measures)):
        shares: dict[str, Counts] = {TABLES: (site.data_tables, site.tables)}
        for measure, counts in zip(measures, site.measures, strict=True):
            shares[measure.name] = part_and_whole(measure, counts)
        yield (site.site, site.group), side, shares


def _in_points(difference: float) -> float:
    return visibly(100 * difference, 2)
