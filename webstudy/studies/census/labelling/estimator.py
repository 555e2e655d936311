"""Estimates the true share of data tables from all the verdicts and a few labels.

It is a difference estimator: the classifier's count, plus its mean error on the labelled tables of
each stratum times that stratum's size. So it is unbiased however poor the classifier is.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import hypot, inf
from typing import NamedTuple

from webstudy.studies.census.labelling.strata import Stratum
from webstudy.studies.census.results.intervals import (
    MIN_SITES,
    Interval,
    Share,
    binomial_interval,
    interval_over_sites,
    jackknife,
)


class Label(NamedTuple):
    site: str
    stratum: Stratum
    is_data: bool


class Estimate(NamedTuple):
    """The corrected share, and how good the classifier is on this census. All are from 0 to 1."""

    share: float
    interval: Interval | None
    """It allows for the sampling of sites and of labels. There is none with too few sites."""
    of_these_sites: Interval
    """This allows for the sampling of labels only."""
    precision: float | None
    recall: float | None
    unlabelled_tables: int
    """How many tables lie in strata without any label, and so keep the classifier's verdict."""


class _Part(NamedTuple):
    """One stratum: its tables, and those of them that are labelled, and labelled as data."""

    stratum: Stratum
    tables: int
    labelled: int
    data: int

    @property
    def share(self) -> float:
        return self.data / self.labelled if self.labelled else float(self.stratum.is_data)

    @property
    def tries(self) -> float:
        """What the labels are worth, since none is drawn twice."""
        left = 1 - self.labelled / self.tables
        return self.labelled / left if left else inf

    def interval(self) -> Interval:
        if self.labelled == self.tables:
            return Interval(self.share, self.share)
        return binomial_interval(self.share, self.tries) if self.labelled else Interval(0, 1)


def estimate(tables: Mapping[tuple[str, Stratum], int], labels: Iterable[Label]) -> Estimate:
    """`tables` has the number of tables in each site and stratum."""
    labelled = list(labels)
    parts = _parts(tables, labelled)
    everything = sum(part.tables for part in parts.values())
    data = {stratum: part.tables * part.share for stratum, part in parts.items()}
    share = sum(data.values()) / everything
    limits = [(part.tables / everything, part.share, part.interval()) for part in parts.values()]
    below = hypot(*(weight * (value - low) for weight, value, (low, _) in limits))
    above = hypot(*(weight * (high - value) for weight, value, (_, high) in limits))
    of_these_sites = _around(share, below, above)
    interval = None
    over_sites = _over_sites(tables, labelled, parts, share)
    if over_sites:
        low, high = over_sites
        interval = _around(share, hypot(below, share - low), hypot(above, high - share))
    called_data = sum(part.tables for part in parts.values() if part.stratum.is_data)
    found = sum(count for stratum, count in data.items() if stratum.is_data)
    return Estimate(
        share,
        interval,
        of_these_sites,
        precision=found / called_data if called_data else None,
        recall=found / sum(data.values()) if share else None,
        unlabelled_tables=sum(part.tables for part in parts.values() if not part.labelled),
    )


def _parts(tables: Mapping[tuple[str, Stratum], int], labels: list[Label]) -> dict[Stratum, _Part]:
    sizes = Counter[Stratum]()
    for (_, stratum), count in tables.items():
        sizes[stratum] += count
    labelled = Counter(label.stratum for label in labels)
    data = Counter(label.stratum for label in labels if label.is_data)
    return {x: _Part(x, size, labelled[x], data[x]) for x, size in sorted(sizes.items())}


def _over_sites(
    tables: Mapping[tuple[str, Stratum], int],
    labels: list[Label],
    parts: dict[Stratum, _Part],
    share: float,
) -> Interval | None:
    """Gives the interval that the share would have if every table were labelled.

    A poor classifier hides how much the sites differ. So each site's data tables are estimated in
    the same way as the total, and the noise that the labels add to that is taken off again.
    """
    wholes = Counter[str]()
    expected = defaultdict[str, float](float)
    for (site, stratum), count in tables.items():
        wholes[site] += count
        expected[site] += count * parts[stratum].share
    if len(wholes) < MIN_SITES:
        return None
    estimated = dict(expected)
    for site, stratum, is_data in labels:
        part = parts[stratum]
        estimated[site] += (is_data - part.share) * part.tables / part.labelled
    sizes = list(wholes.values())
    smooth, noisy = (Share(list(each.values()), sizes) for each in (expected, estimated))
    noise = sum(
        (part.tables / smooth.whole) ** 2 * part.share * (1 - part.share) / part.tries
        for part in parts.values()
        if part.labelled
    )
    variance = max(jackknife(smooth.swings()), jackknife(noisy.swings()) - noise)
    return interval_over_sites(share, variance, smooth)


def _around(share: float, below: float, above: float) -> Interval:
    return Interval(max(0, share - below), min(1, share + above))
