"""The intervals have their nominal coverage, on the real counts of real sites."""

import csv
import random
from collections import Counter
from statistics import fmean

import pytest

from tests.studies.census.fast_quantiles import use_fast_quantiles
from webstudy.studies.census.results.figures import sample_of
from webstudy.studies.census.results.intervals import (
    ClusterSample,
    clopper_pearson_interval,
    difference_interval,
)

SIZES = (10, 20, 50, 100)
WIDEST = {"2002": (0.66, 0.48, 0.27, 0.18), "modern": (0.87, 0.75, 0.57, 0.43)}
WIDEST_MEAN = {"2002": (0.52, 0.34, 0.21, 0.14), "modern": (0.66, 0.45, 0.27, 0.19)}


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


def site_mean(sites):
    frequencies = Counter(sites)
    return sample_of(frequencies, frequencies.values()).with_equal_sites()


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
    assert 0.18 < low < 0.22 < 0.5 < high < 0.53


def test_sites_that_share_an_entry_give_the_same_interval():
    sites = [(n % 3, 2 + n % 4) for n in range(50)]
    frequencies = Counter(sites)
    shared = sample_of(frequencies, frequencies.values())
    assert shared.interval() == pytest.approx(share(sites).interval())


def test_one_large_site_does_not_widen_the_interval_of_no_hits():
    assert share([(0, 189)] + [(0, 1)] * 561).interval() == pytest.approx((0, 0.0065), abs=1e-4)


@pytest.mark.parametrize("sample", [share, site_mean])
def test_no_hits_give_a_narrower_interval_than_a_few_and_so_do_all_hits(sample, monkeypatch):
    use_fast_quantiles(monkeypatch)
    rng = random.Random(1)
    for _ in range(200):
        sizes = [int(rng.choice((1, 10, 50)) * rng.paretovariate(1)) for _ in range(200)]
        sizes = sizes[: rng.randint(10, 200)]
        hits = [0] * len(sizes)
        for at in rng.choices(range(len(sizes)), k=rng.randint(1, 8)):
            hits[at] = min(sizes[at], hits[at] + 1)
        sites = list(zip(hits, sizes, strict=True))
        none = sample([(0, size) for size in sizes]).interval()
        few = sample(sites).interval()
        assert none.high - none.low <= few.high - few.low + 1e-12
        every = sample([(size, size) for size in sizes]).interval()
        most = sample([(size - count, size) for count, size in sites]).interval()
        assert every.high - every.low <= most.high - most.low + 1e-12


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
@pytest.mark.parametrize("name", WIDEST_MEAN)
def test_the_coverage_of_a_mean_over_sites(populations, name, size):
    rng, sites = random.Random(size), populations[name]
    intervals = [site_mean(rng.choices(sites, k=size)).interval() for _ in range(1000)]
    assert coverage(intervals, site_mean(sites).ratio) >= 0.93
    assert fmean(high - low for low, high in intervals) < WIDEST_MEAN[name][SIZES.index(size)]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("everywhere", "once"), [(3, 0), (10, 0), (3, 30), (10, 30), (90, 5)])
def test_the_coverage_of_a_mean_that_a_few_sites_decide(everywhere, once, size, monkeypatch):
    """Of a hundred sites, some have a thing on all ten pages, some on one, and the rest on none."""
    use_fast_quantiles(monkeypatch)
    rng = random.Random(size)
    sites = [(10, 10)] * everywhere + [(1, 10)] * once + [(0, 10)] * (100 - everywhere - once)
    intervals = [site_mean(rng.choices(sites, k=size)).interval() for _ in range(400)]
    assert coverage(intervals, site_mean(sites).ratio) >= 0.93


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("remade", [0.1, 0.5, 1])
def test_a_mean_over_sites_seldom_seems_to_change_when_it_has_not(populations, remade, size):
    rng, sites = random.Random(size), populations["2002"]
    intervals = []
    for _ in range(300):
        old = rng.choices(sites, k=size)
        new = [rng.choice(sites) if rng.random() < remade else site for site in old]
        intervals.append(difference_interval(*(share(x).with_equal_sites() for x in (old, new))))
    assert coverage(intervals, 0) >= 0.93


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
