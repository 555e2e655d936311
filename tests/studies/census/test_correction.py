"""The sample, and the estimate that its labels give, as plain functions."""

import csv
import io
import random
import tarfile
from collections import Counter, defaultdict
from operator import itemgetter
from statistics import fmean

import pytest

from tests.studies.census.fast_quantiles import use_fast_quantiles
from webstudy.studies.census.labelling.estimator import SampleLabel, estimate_share
from webstudy.studies.census.labelling.sampling import Stratum, stratified_sample

SURE_NO, NO, YES, SURE_YES = Stratum
CLASSIFIERS = {
    "misses half the data": lambda rng, is_data: is_data and rng.random() < 0.5,
    "calls a fifth of the layout data": lambda rng, is_data: is_data or rng.random() < 0.2,
    "tosses a coin": lambda rng, is_data: rng.random() < 0.5,
    "says layout to all": lambda rng, is_data: False,
    "errs once in a hundred": lambda rng, is_data: is_data != (rng.random() < 0.01),
}


@pytest.fixture(scope="module")
def sites(shared):
    """The true labels of each site of 2002, from at most ten of its pages."""
    with tarfile.open(shared / "data" / "tables" / "wang-hu-2002.tar.xz", "r|xz") as files:
        labels = next(files.extractfile(x).read() for x in files if x.name.endswith("labels.csv"))
    pages = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader(io.StringIO(labels.decode())):
        pages[row["site"]][row["page"]].append(row["label"] == "data")
    return [[x for page in list(site.values())[:10] for x in page] for site in pages.values()]


def corrected(rng, census, size):
    """Labels a sample of a census, which has a list of strata and true labels for each site."""
    strata = defaultdict(list)
    for site, tables in enumerate(census):
        name = str(site)
        for stratum, is_data in tables:
            strata[stratum].append((name, is_data))
    counts = {}
    for stratum, tables in strata.items():
        rng.shuffle(tables)  # the sample has a fixed seed
        counts |= {(site, stratum): n for site, n in Counter(map(itemgetter(0), tables)).items()}
    labels = []
    sizes = {stratum: len(tables) for stratum, tables in strata.items()}
    for stratum, index in stratified_sample(sizes, size):
        site, is_data = strata[stratum][index]
        labels.append(SampleLabel(site, stratum, is_data))
    return estimate_share(counts, labels)


def stratified(rng, sites, says_data):
    def stratum(is_data):
        return Stratum(rng.choice((2, 3, 3) if says_data(rng, is_data) else (0, 0, 0, 0, 1)))

    return [[(stratum(is_data), is_data) for is_data in site] for site in sites]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_estimate_is_unbiased_and_its_intervals_cover(sites, name, monkeypatch):
    use_fast_quantiles(monkeypatch)
    rng = random.Random(name)
    population = stratified(rng, sites, CLASSIFIERS[name])
    truth = fmean(x for site in sites for x in site)
    errors, covered, covered_here = [], [], []
    for _ in range(250):
        census = rng.choices(population, k=rng.choice((20, 50, 200)))
        here = fmean(is_data for site in census for _, is_data in site)
        found = corrected(rng, census, 200)
        errors.append(found.share - here)
        covered.append(found.interval.low <= truth <= found.interval.high)
        covered_here.append(
            found.conditional_interval.low - 1e-9 <= here <= found.conditional_interval.high + 1e-9
        )
    assert abs(fmean(errors)) < 0.005
    assert min(fmean(covered), fmean(covered_here)) >= 0.93


def test_the_figures_of_a_small_case():
    tables = {("a", SURE_NO): 80, ("a", SURE_YES): 20}
    labels = [SampleLabel("a", SURE_NO, x < 1) for x in range(8)]
    found = estimate_share(tables, labels + [SampleLabel("a", SURE_YES, x < 3) for x in range(4)])
    assert (found.share, found.precision, found.recall, found.interval) == (0.25, 0.75, 0.6, None)
    half = estimate_share(tables, labels)
    assert (half.share, half.unlabelled_tables, half.conditional_interval.low < 0.1) == (
        0.3,
        20,
        True,
    )


def test_a_sample_reaches_every_stratum_and_samples_are_nested():
    sizes = {SURE_NO: 100_000, NO: 1, YES: 30, SURE_YES: 9000}
    small, large = stratified_sample(sizes, 50), stratified_sample(sizes, 400)
    assert (len(small), len(large), small < large) == (50, 400, True)
    assert Counter(stratum for stratum, _ in small) == {SURE_NO: 41, NO: 1, YES: 2, SURE_YES: 6}
    assert stratified_sample({YES: 3}, 400) == {(YES, 0), (YES, 1), (YES, 2)}
