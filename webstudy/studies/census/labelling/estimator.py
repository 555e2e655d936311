"""Estimates the true share of data tables from all the classifier's verdicts and a few labels.

This is two-phase sampling. The census is a cluster sample of sites, and the labels are a stratified
sample of its tables, drawn without replacement. The estimate is a difference estimator: the
classifier's count, plus its mean error in each stratum times that stratum's size. Since a stratum
has only one verdict, that equals the stratified mean of the labels, which is how it is computed. It
is unbiased however poor the classifier is.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import hypot, inf
from typing import NamedTuple

from webstudy.studies.census.labelling.sampling import Stratum
from webstudy.studies.census.results.intervals import (
    MIN_SITES,
    ClusterSample,
    Interval,
    clopper_pearson_interval,
    jackknife_variance,
    korn_graubard_interval,
)

TableCounts = Mapping[tuple[str, Stratum], int]
"""The number of tables of a census, by site and stratum."""


class SampleLabel(NamedTuple):
    """The user's label for one sampled table."""

    site: str
    stratum: Stratum
    is_data: bool


class ShareEstimate(NamedTuple):
    """The corrected share, and how good the classifier is on this census. All are from 0 to 1."""

    share: float
    interval: Interval | None
    """For sites at large: it covers the sampling of sites and of labels. None with few sites."""
    conditional_interval: Interval
    """For the sites of this census alone: it covers only the sampling of labels."""
    precision: float | None
    recall: float | None
    unlabelled_tables: int
    """How many tables lie in strata without any label, and so keep the classifier's verdict."""


class _StratumSample(NamedTuple):
    """How many tables a stratum has, how many are labelled, and how many are labelled as data."""

    stratum: Stratum
    tables: int
    labelled: int
    labelled_data: int

    @property
    def share(self) -> float:
        """The share of data among its labels. Without any, the classifier's verdict stands."""
        return self.labelled_data / self.labelled if self.labelled else float(self.stratum.is_data)

    @property
    def effective_size(self) -> float:
        """The effective number of labels, with the finite-population correction: n / (1 - n/N)."""
        correction = 1 - self.labelled / self.tables
        return self.labelled / correction if correction else inf

    def interval(self) -> Interval:
        if self.labelled == self.tables:
            return Interval(self.share, self.share)
        if not self.labelled:
            return Interval(0, 1)
        return clopper_pearson_interval(self.share, self.effective_size)


def estimate_share(tables: TableCounts, labels: Iterable[SampleLabel]) -> ShareEstimate:
    """Estimates the share of data tables, with its intervals and the classifier's accuracy.

    The margins from each stratum, and then the margin from sampling sites, are added in quadrature
    (the MOVER method), separately below and above the estimate.
    """
    labels = list(labels)
    samples = _stratum_samples(tables, labels)
    all_tables = sum(sample.tables for sample in samples.values())
    data_tables = {stratum: sample.tables * sample.share for stratum, sample in samples.items()}
    all_data = sum(data_tables.values())
    share = all_data / all_tables

    lower_margins = []
    upper_margins = []
    for sample in samples.values():
        weight = sample.tables / all_tables
        low, high = sample.interval()
        lower_margins.append(weight * (sample.share - low))
        upper_margins.append(weight * (high - sample.share))
    below = hypot(*lower_margins)
    above = hypot(*upper_margins)

    interval = None
    between_sites = _between_site_interval(tables, labels, samples, share)
    if between_sites:
        low, high = between_sites
        interval = _with_margins(share, hypot(below, share - low), hypot(above, high - share))

    predicted_data = sum(sample.tables for sample in samples.values() if sample.stratum.is_data)
    true_positives = sum(count for stratum, count in data_tables.items() if stratum.is_data)
    return ShareEstimate(
        share,
        interval,
        conditional_interval=_with_margins(share, below, above),
        precision=true_positives / predicted_data if predicted_data else None,
        recall=true_positives / all_data if share else None,
        unlabelled_tables=sum(each.tables for each in samples.values() if not each.labelled),
    )


def _stratum_samples(
    tables: TableCounts, labels: list[SampleLabel]
) -> dict[Stratum, _StratumSample]:
    sizes = Counter[Stratum]()
    for (_, stratum), count in tables.items():
        sizes[stratum] += count
    labelled = Counter(label.stratum for label in labels)
    labelled_data = Counter(label.stratum for label in labels if label.is_data)
    return {
        stratum: _StratumSample(stratum, size, labelled[stratum], labelled_data[stratum])
        for stratum, size in sorted(sizes.items())
    }


def _between_site_interval(
    tables: TableCounts,
    labels: list[SampleLabel],
    samples: dict[Stratum, _StratumSample],
    share: float,
) -> Interval | None:
    """Returns the Korn-Graubard interval that the share would have if every table were labelled.

    That needs the variance between the sites' true counts, which is estimated in two ways. The
    synthetic estimate applies each stratum's share to every site, so a poor classifier makes the
    sites look too alike. The direct estimate adds each label's residual, weighted by the inverse of
    its sampling fraction. That includes the variance of sampling the labels, which is subtracted
    again. The larger of the two variances is used.
    """
    site_sizes = Counter[str]()
    synthetic_counts = defaultdict[str, float](float)
    for (site, stratum), count in tables.items():
        site_sizes[site] += count
        synthetic_counts[site] += count * samples[stratum].share
    if len(site_sizes) < MIN_SITES:
        return None
    direct_counts = dict(synthetic_counts)
    for site, stratum, is_data in labels:
        sample = samples[stratum]
        direct_counts[site] += (is_data - sample.share) * sample.tables / sample.labelled

    sizes = list(site_sizes.values())
    synthetic = ClusterSample(list(synthetic_counts.values()), sizes)
    direct = ClusterSample(list(direct_counts.values()), sizes)
    label_variance = 0.0
    for sample in samples.values():
        if sample.labelled:
            weight = sample.tables / synthetic.denominator
            label_variance += weight**2 * sample.share * (1 - sample.share) / sample.effective_size
    synthetic_variance = jackknife_variance(synthetic.jackknife_deviations())
    direct_variance = jackknife_variance(direct.jackknife_deviations()) - label_variance
    return korn_graubard_interval(share, max(synthetic_variance, direct_variance), synthetic)


def _with_margins(share: float, below: float, above: float) -> Interval:
    return Interval(max(0, share - below), min(1, share + above))
