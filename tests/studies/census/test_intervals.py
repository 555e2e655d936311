"""The intervals have their nominal coverage, on the real counts of real sites."""

import csv
import random
from statistics import fmean

import pytest

from tests.studies.census.fast_quantiles import use_fast_quantiles
from webstudy.studies.census.results.intervals import (
    ClusterSample,
    clopper_pearson_interval,
    difference_interval,
)

SIZES = (10, 20, 50, 100)
WIDEST = {"2002": (0.66, 0.48, 0.27, 0.18), "modern": (0.87, 0.75, 0.57, 0.43)}


@pytest.fixture(scope="module")
def site_counts(shared):
    found = {}
    for name in WIDEST:
        with (shared / "data" / "sites" / f"{name}.csv").open() as file:
            found[name] = [(int(x["data_tables"]), int(x["tables"])) for x in csv.DictReader(file)]
    return found


@pytest.fixture
def populations(site_counts, monkeypatch):
    use_fast_quantiles(monkeypatch)
    return site_counts


def share(sites):
    return ClusterSample(*zip(*sites, strict=True))


def coverage(intervals, truth):
    return fmean(low <= truth <= high for low, high in intervals)


@pytest.mark.parametrize(
    ("successes", "size", "limits"),
    [(5, 10, (0.18709, 0.81291)), (0, 20, (0, 0.16843)), (1e5, 1e7, (0.009938, 0.010062))],
)
def test_the_clopper_pearson_interval_matches_textbook_values(successes, size, limits):
    assert clopper_pearson_interval(successes / size, size) == pytest.approx(limits, rel=1e-4)


def test_a_sample_without_variance_still_has_an_interval():
    assert share([(0, 500)] * 10).interval() == pytest.approx((0, 0.3085), abs=1e-4)
    low, high = share([(3, 10)] * 10).interval()
    assert 0.18 < low < 0.22 < 0.39 < high < 0.43


def test_a_ratio_that_is_no_proportion_has_no_interval():
    assert share([(1, 2)] * 20 + [(3, 2)]).interval() is None


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", WIDEST)
def test_the_coverage_of_a_share(populations, name, size):
    rng, sites = random.Random(size), populations[name]
    intervals = [share(rng.choices(sites, k=size)).interval() for _ in range(3000)]
    assert coverage(intervals, share(sites).ratio) >= 0.93
    assert fmean(high - low for low, high in intervals) < WIDEST[name][SIZES.index(size)]


@pytest.mark.parametrize("size", SIZES)
def test_the_coverage_of_a_change_between_different_sites(populations, size):
    rng, absent = random.Random(size), [(0, 0)] * size
    old, new = populations.values()
    intervals = [
        difference_interval(
            share(rng.choices(old, k=size) + absent), share(absent + rng.choices(new, k=size))
        )
        for _ in range(600)
    ]
    assert coverage(intervals, share(new).ratio - share(old).ratio) >= 0.93


@pytest.mark.parametrize("size", SIZES)
def test_the_coverage_of_a_change_in_which_three_sites_in_ten_are_remade(populations, size):
    rng, (old, modern) = random.Random(size), populations.values()
    new = [rng.choice(modern) if rng.random() < 0.3 else site for site in old]
    draws = (rng.choices(range(len(old)), k=size) for _ in range(600))
    pairs = [[share([side[at] for at in drawn]) for side in (old, new)] for drawn in draws]
    intervals = [difference_interval(*pair) for pair in pairs]
    assert coverage(intervals, share(new).ratio - share(old).ratio) >= 0.93
    apart = fmean(high - low for low, high in (then.interval() for then, _ in pairs)) * 2**0.5
    assert fmean(high - low for low, high in intervals) < apart or size == 10


@pytest.mark.parametrize(("had_it", "adopting"), [(0.5, 0.03), (0.5, 0.1), (0.1, 0.012), (0, 0.04)])
def test_the_coverage_of_a_change_that_few_sites_make(had_it, adopting, monkeypatch):
    use_fast_quantiles(monkeypatch)
    rng, intervals = random.Random(1), []
    for _ in range(400):
        old = [rng.random() < had_it for _ in range(100)]
        new = [has_it or rng.random() < adopting for has_it in old]
        intervals.append(
            difference_interval(ClusterSample(old, [1] * 100), ClusterSample(new, [1] * 100))
        )
    assert coverage(intervals, (1 - had_it) * adopting) >= 0.93
