"""95% confidence intervals for the percentages of a census.

A census is a cluster sample. Sites are sampled, and the tables of one site are alike because they
come from the same templates. So an interval that took the tables as independent would be far too
narrow: their design effect, the factor by which clustering inflates the variance, is large.

Counts by site are also very skewed. A sample often lacks the rare large sites that matter most, and
then underestimates its own variance. The terms below that mention unsampled sites allow for that.
They are our own additions to the textbook methods, and docs/statistics.md has their coverage.

A mean with no upper bound gets no interval: in samples of 10 to 100 sites, the same method held the
true number of tables a site only 79 to 92% of the time.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from math import exp, fsum, hypot, log, sqrt
from operator import eq, le, mul
from typing import NamedTuple

MIN_SITES = 10
"""A figure that rests on fewer sites gets no interval."""

_TAIL = 0.025
"""The probability on each side of a 95% interval."""
_Z_CRITICAL = 1.959964
"""The standard normal distribution's quantile for that tail."""
_POISSON_LIMIT_FOR_ZERO = -log(_TAIL)
"""The upper confidence limit for the expected number of events when none was seen: about 3.7."""
_UNSAMPLED_SITE_WEIGHT = 0.1
"""The fraction of one site's variance that is added for the kinds of site that a sample lacks."""


class Interval(NamedTuple):
    """The limits of a 95% confidence interval."""

    low: float
    high: float


class SampleSize(NamedTuple):
    """What a figure rests on."""

    sites: int = 0
    is_mostly_one_site: bool = False


class ClusterSample:
    """Two counts for each site, such as its data tables and all its tables, and their ratio.

    Sites with the same two counts may share an entry, and `frequencies` then says how many sites
    each entry stands for. So a million sites take little more room than a thousand.
    """

    def __init__(
        self,
        numerators: Sequence[float],
        denominators: Sequence[float],
        frequencies: Sequence[int] = (),
    ) -> None:
        self.numerators = numerators
        self.denominators = denominators
        self.frequencies = frequencies or [1] * len(numerators)
        self.numerator = fsum(map(mul, numerators, self.frequencies))
        self.denominator = fsum(map(mul, denominators, self.frequencies))
        self.sites = sum(compress(self.frequencies, denominators))
        """The number of clusters: the sites whose denominator is not 0."""
        self.observations = self.denominator
        """The number of tables, pages or the like that the ratio rests on."""
        self.is_proportion = all(map(le, numerators, denominators))
        """True if no site's numerator exceeds its denominator, as a binomial interval requires."""

    def with_equal_sites(self) -> "ClusterSample":
        """Returns the sample whose ratio is the mean of the sites' own ratios.

        Each site counts once in it, except that one whose denominator is 0 has no ratio.
        """
        ratios = [part / whole if whole else 0 for part, whole in self.by_site()]
        sample = ClusterSample(ratios, list(map(bool, self.denominators)), self.frequencies)
        sample.observations = self.observations
        sample.is_proportion = self.is_proportion
        return sample

    @property
    def ratio(self) -> float:
        """The ratio estimator: the sum of the numerators over the sum of the denominators."""
        return self.numerator / self.denominator

    @property
    def effective_sites(self) -> float:
        """Kish's effective sample size, with each site weighted by its denominator.

        It is the number of sites if all are equally large, and near 1 if one dominates.
        """
        squares = (size * size for size in self.denominators)
        return self.denominator**2 / fsum(map(mul, squares, self.frequencies))

    @property
    def size(self) -> SampleSize:
        """A site weighs as much as its denominator or, where that is larger, its numerator."""
        weights = list(map(max, self.numerators, self.denominators))
        total = fsum(map(mul, weights, self.frequencies))
        return SampleSize(self.sites, is_mostly_one_site=2 * max(weights, default=0) > total)

    def by_site(self) -> Iterator[tuple[float, float]]:
        """Yields each entry's numerator and denominator."""
        return zip(self.numerators, self.denominators, strict=True)

    def jackknife_deviations(self) -> list[float]:
        """Returns, for each site, the ratio less the ratio with that site left out.

        An entry for several sites is scaled, so that its square is the sum of their squares.
        """
        ratio = self.ratio
        total = self.denominator
        deviations = ((part - ratio * whole) / (total - whole) for part, whole in self.by_site())
        return list(map(mul, deviations, map(sqrt, self.frequencies)))

    def interval(self) -> Interval | None:
        """Returns the ratio's interval, or None for a reason that `why_no_interval` gives."""
        if self.sites < MIN_SITES or not self.is_proportion:
            return None
        variance = jackknife_variance(self.jackknife_deviations())
        return korn_graubard_interval(self.ratio, variance, self)


def why_no_interval(sample: ClusterSample, denominator_name: str) -> str:
    """Returns why a sample has no interval, as the end of a sentence, or "" if it has one.

    `denominator_name` is what the denominators count, such as "tables".
    """
    if sample.sites < MIN_SITES:
        singular = {0: "no site has", 1: "only 1 site has"}
        sites_have = singular.get(sample.sites, f"only {sample.sites} sites have")
        return f"{sites_have} {denominator_name}, and it takes {MIN_SITES}"
    if not sample.is_proportion:
        return "a site counts more than its whole, so this is not a share"
    return ""


def jackknife_variance(deviations: Sequence[float]) -> float:
    """Returns the delete-one-cluster jackknife variance of an estimate.

    The usual factor (n - 1) / n is left out, which errs on the wide side.
    """
    return fsum(deviation * deviation for deviation in deviations)


def korn_graubard_interval(proportion: float, variance: float, sample: ClusterSample) -> Interval:
    """Returns the Korn-Graubard interval for a proportion from a cluster sample.

    That is the Clopper-Pearson interval at the effective sample size p(1 - p) / variance, which is
    the number of tables divided by the design effect. Since the variance is itself estimated, that
    size is reduced by (z / t)², where t has Kish's number of sites less 1 as degrees of freedom.

    The variance knows nothing of a kind of site that the sample lacks, which matters most when
    there are few hits or none. So the interval always has room for such sites to be all hits, or
    all misses. With no hits, or only hits, that room is all of it, and so no interval is narrower.
    """
    unsampled = 1 - _TAIL ** (1 / sample.sites)  # the largest share of sites that may be missed
    low = proportion * (1 - unsampled)
    high = proportion + (1 - proportion) * unsampled
    if not 0 < proportion < 1:
        return Interval(low, high)
    sites = sample.effective_sites
    relative_variance = variance / (proportion * (1 - proportion))
    effective_size = 1 / (relative_variance + _UNSAMPLED_SITE_WEIGHT / sites**2)
    # The design effect is taken to be at least 1.
    effective_size = min(effective_size, max(sites, sample.observations))
    t_critical = _t_critical(degrees_of_freedom=max(1, sites - 1))
    exact = clopper_pearson_interval(proportion, effective_size * (_Z_CRITICAL / t_critical) ** 2)
    return Interval(min(low, exact.low), max(high, exact.high))


def clopper_pearson_interval(proportion: float, sample_size: float) -> Interval:
    """Returns the Clopper-Pearson (exact binomial) interval. The size need not be whole."""
    successes = proportion * sample_size
    failures = (1 - proportion) * sample_size
    low = _beta_quantile(_TAIL, successes, failures + 1) if successes > 0 else 0
    high = _beta_quantile(1 - _TAIL, successes + 1, failures) if failures > 0 else 1
    return Interval(low, high)


def difference_interval(old: ClusterSample, new: ClusterSample) -> Interval | None:
    """Returns the interval of the new ratio less the old one, or None if either has no interval.

    The samples are paired: they list the same sites in the same order, with zeros for a site that
    only the other has. The margins of the two intervals are added in quadrature, as in Newcombe's
    method (also called MOVER). The sum is then scaled by the square root of the paired jackknife
    variance over the unpaired one, which is small if the sites have moved together.
    """
    old_interval = old.interval()
    new_interval = new.interval()
    if old_interval is None or new_interval is None:
        return None
    lower_margin = hypot(new.ratio - new_interval.low, old_interval.high - old.ratio)
    upper_margin = hypot(new_interval.high - new.ratio, old.ratio - old_interval.low)
    variance_ratio = _paired_over_unpaired_variance(old, new)

    # If few sites change, the paired variance is near 0, and yet unsampled sites may have changed.
    # So allow for the larger of two misses: one site that changed wholly, or a few rare events.
    pairs = sum(old.frequencies)
    is_unchanged = map(eq, old.by_site(), new.by_site())
    unchanged_share = sum(compress(old.frequencies, is_unchanged)) / pairs
    effective_sites = min(old.effective_sites, new.effective_sites)
    one_site_variance_ratio = (unchanged_share + 0.25 / pairs) / effective_sites
    rare_event_margin = _POISSON_LIMIT_FOR_ZERO * unchanged_share / pairs

    def paired_margin(margin: float) -> float:
        unsampled = max(margin * sqrt(one_site_variance_ratio), rare_event_margin)
        return hypot(margin * sqrt(variance_ratio), unsampled)

    difference = new.ratio - old.ratio
    low = difference - paired_margin(lower_margin)
    high = difference + paired_margin(upper_margin)
    return Interval(max(-1, low), min(1, high))


def _paired_over_unpaired_variance(old: ClusterSample, new: ClusterSample) -> float:
    old_deviations = old.jackknife_deviations()
    new_deviations = new.jackknife_deviations()
    paired = [now - then for then, now in zip(old_deviations, new_deviations, strict=True)]
    unpaired_variance = jackknife_variance(old_deviations) + jackknife_variance(new_deviations)
    return jackknife_variance(paired) / unpaired_variance if unpaired_variance > 1e-20 else 1


@lru_cache(maxsize=1024)
def _t_critical(degrees_of_freedom: float) -> float:
    """Returns the two-sided 95% critical value of Student's t, by way of the beta distribution."""
    beta = _beta_quantile(1 - 2 * _TAIL, 0.5, degrees_of_freedom / 2)
    return sqrt(degrees_of_freedom * beta / (1 - beta))


def _beta_quantile(probability: float, a: float, b: float) -> float:
    """Returns a quantile of the beta distribution, as `scipy.stats.beta.ppf` does.

    Importing SciPy would slow a small run by 5%. So this integrates the density of the log-odds
    by the trapezoidal rule, and interpolates in the resulting distribution function.
    """
    import numpy  # here, since it would add a tenth of a second to every command

    spread = sqrt(1 / a + 1 / b + 1 / a**2 + 1 / b**2)
    # The steps are finest at the mode, as a tiny `a` or `b` gives a very long tail.
    steps = numpy.linspace(-1, 1, 2001) * numpy.arcsinh(14 * max(1, spread))
    log_odds = log(a / b) + min(1, spread) * numpy.sinh(steps)
    log_density = -a * numpy.logaddexp(0, -log_odds) - b * numpy.logaddexp(0, log_odds)
    density = numpy.exp(log_density - log_density.max())
    trapezoids = (density[1:] + density[:-1]) * numpy.diff(log_odds)
    cumulative = numpy.append(0, numpy.cumsum(trapezoids))
    quantile = numpy.interp(probability * cumulative[-1], cumulative, log_odds)
    return exp(-numpy.logaddexp(0, -quantile))  # the logistic function, without overflow
