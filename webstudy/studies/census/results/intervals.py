"""The 95% intervals of a census. The site is what is sampled, since its pages are alike.

Counts by site are very skewed, so a sample often lacks the rare sites that matter most, and then
looks steadier than it is. These intervals allow for that. docs/statistics.md has their coverage.
"""

from collections.abc import Sequence
from math import exp, fsum, hypot, log, sqrt
from typing import NamedTuple

MIN_SITES = 10
"""A figure that rests on fewer sites gets no interval."""

_TAIL = 0.025
_NORMAL_LIMIT = 1.959964
_MOST_UNSEEN = -log(_TAIL)
"""How many cases a sample could be expected to have, if it has none."""
_UNSEEN_SITE = 0.1
"""How much of one site's variance is added, for the kinds of site that a sample lacks."""


class Interval(NamedTuple):
    low: float
    high: float


class Share:
    """One count as a part of another, such as data tables of tables, collected site by site."""

    def __init__(self, parts: Sequence[float], wholes: Sequence[float]) -> None:
        self.parts = parts
        self.wholes = wholes
        self.part = fsum(parts)
        self.whole = fsum(wholes)
        self.sites = sum(map(bool, wholes))

    @property
    def value(self) -> float:
        return self.part / self.whole

    @property
    def is_a_part(self) -> bool:
        """Whether no site has more of the part than of the whole. If one has, it is a ratio."""
        return all(part <= whole for part, whole in zip(self.parts, self.wholes, strict=True))

    @property
    def effective_sites(self) -> float:
        """Kish's measure: how many sites of equal size would weigh as evenly as these do."""
        return self.whole**2 / fsum(whole * whole for whole in self.wholes)

    def swings(self) -> list[float]:
        """Gives, for each site, how far the share moves if that site is left out."""
        value = self.value
        pairs = zip(self.parts, self.wholes, strict=True)
        return [(part - value * whole) / (self.whole - whole) for part, whole in pairs]

    def interval(self) -> Interval | None:
        if self.sites < MIN_SITES or not self.is_a_part:
            return None
        return interval_over_sites(self.value, jackknife(self.swings()), self)


def why_no_interval(share: Share, wholes: str) -> str:
    """Ends a sentence with why a share has no interval. `wholes` names what it is a share of."""
    if share.sites < MIN_SITES:
        have = {0: "no site has", 1: "only 1 site has"}.get(share.sites)
        return f"{have or f'only {share.sites} sites have'} {wholes}, and it takes {MIN_SITES}"
    return "" if share.is_a_part else "a site counts more than its whole, so this is not a share"


def jackknife(swings: Sequence[float]) -> float:
    """Gives the variance of a figure, from how far it moves as each site is left out."""
    return fsum(swing * swing for swing in swings)


def interval_over_sites(share: float, variance: float, sample: Share) -> Interval:
    """Gives Korn and Graubard's interval, with Kish's number of sites as its degrees of freedom.

    That is the exact binomial interval for as many unrelated tries as would have this variance.
    """
    sites = sample.effective_sites
    if not 0 < share < 1:  # nothing shows how alike a site's tables are, so assume the worst
        return binomial_interval(share, sites)
    tries = 1 / (variance / (share * (1 - share)) + _UNSEEN_SITE / sites**2)
    discount = (_NORMAL_LIMIT / _student_limit(max(1, sites - 1))) ** 2
    return binomial_interval(share, min(tries, max(sites, sample.whole)) * discount)


def binomial_interval(share: float, tries: float) -> Interval:
    """Gives Clopper and Pearson's interval for the share of hits among unrelated tries."""
    hits = share * tries
    misses = (1 - share) * tries
    low = _beta_quantile(_TAIL, hits, misses + 1) if hits > 0 else 0
    high = _beta_quantile(1 - _TAIL, hits + 1, misses) if misses > 0 else 1
    return Interval(low, high)


def change_interval(old: Share, new: Share) -> Interval | None:
    """Gives the interval of `new` less `old`, which have the same sites in the same order.

    It adds up the margins of the two shares, as Newcombe does. Then it narrows the sum by as much
    as the sites that are in both have moved together.
    """
    then = old.interval()
    now = new.interval()
    if then is None or now is None:
        return None
    below = hypot(new.value - now.low, then.high - old.value)
    above = hypot(now.high - new.value, old.value - then.low)
    old_swings = old.swings()
    new_swings = new.swings()
    swings = [second - first for first, second in zip(old_swings, new_swings, strict=True)]
    if_unpaired = jackknife(old_swings) + jackknife(new_swings)
    kept = jackknife(swings) / if_unpaired if if_unpaired > 1e-20 else 1
    sites = list(zip(old.parts, old.wholes, new.parts, new.wholes, strict=True))
    unchanged = sum(site[:2] == site[2:] for site in sites) / len(sites)
    one_remade = (unchanged + 0.25 / len(sites)) / min(old.effective_sites, new.effective_sites)

    def narrowed(margin: float) -> float:
        # Where few sites change, a sample may lack those that do: one large one, or a few others.
        unseen = max(margin * sqrt(one_remade), _MOST_UNSEEN * unchanged / len(sites))
        return hypot(margin * sqrt(kept), unseen)

    change = new.value - old.value
    return Interval(max(-1, change - narrowed(below)), min(1, change + narrowed(above)))


def _student_limit(degrees_of_freedom: float) -> float:
    beta = _beta_quantile(1 - 2 * _TAIL, 0.5, degrees_of_freedom / 2)
    return sqrt(degrees_of_freedom * beta / (1 - beta))


def _beta_quantile(chance: float, a: float, b: float) -> float:
    """Sums the density over the log of the odds. Importing SciPy would slow a small run by 5%."""
    import numpy  # here, since it would add a tenth of a second to every command

    spread = sqrt(1 / a + 1 / b + 1 / a**2 + 1 / b**2)
    # The steps are finest at the peak, as a tiny `a` or `b` gives a very long tail.
    odds = log(a / b) + min(1, spread) * numpy.sinh(
        numpy.linspace(-1, 1, 2001) * numpy.arcsinh(14 * max(1, spread))
    )
    log_density = -a * numpy.logaddexp(0, -odds) - b * numpy.logaddexp(0, odds)
    density = numpy.exp(log_density - log_density.max())
    below = numpy.append(0, numpy.cumsum((density[1:] + density[:-1]) * numpy.diff(odds)))
    return exp(-numpy.logaddexp(0, -numpy.interp(chance * below[-1], below, odds)))
