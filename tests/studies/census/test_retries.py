"""How often and when a failed fetch is repeated. All on the virtual clock."""

import itertools

import pytest
from scrapy import Request
from scrapy.http import Response

from tests.studies.census.simulation import SimulatedCensus, SimulatedSite
from webstudy.services import FailedLeg
from webstudy.studies.census.live.retries import FailureCause, cause_of

HOME = "https://www.aaa.com/"
OTHER_ORIGINS = ("https://aaa.com", "http://www.aaa.com", "http://aaa.com")


def survey(replies, pages=3, others=None, **settings):
    """Surveys aaa.com, beside a healthy site whose answers show that our network works."""
    sites = {"aaa.com": SimulatedSite(pages, replies=replies), "healthy.com": SimulatedSite(1)}
    return SimulatedCensus(sites | (others or {}), **settings).run()


def pages_of(census):
    return [page.url.removeprefix(HOME) for page in census.results["aaa.com"].pages]


@pytest.mark.parametrize("path", ["/robots.txt", "/", "/1"])
@pytest.mark.parametrize("failure", [408, 429, 500, 503, "reset", "dns_error", "timeout"])
def test_a_transient_failure_costs_no_page_wherever_it_falls(failure, path):
    failures = [failure] if failure == "timeout" else [failure] * 3
    replies = {f"{origin}/robots.txt": ["refused"] for origin in OTHER_ORIGINS}
    census = survey(replies | {HOME + path[1:]: [*failures, 200]}, pages=14)
    assert pages_of(census) == ["", "9", "6", "12", "11", "8", "5", "3", "1", "2"]
    assert census.results["aaa.com"].pages_failed == 0
    assert len(census.times_of(f"{HOME}2")) == 1


@pytest.mark.parametrize(
    ("failure", "attempts"),
    [
        *((failure, 4) for failure in (408, 429, 500, 503, "reset", "refused", "garbled")),
        *((failure, 2) for failure in ("timeout", "dns")),
        *((failure, 1) for failure in (401, 403, 404, "tls", "limit")),
    ],
)
def test_attempts_at_an_inner_page(failure, attempts):
    census = survey({"/1": [failure]})
    assert len(census.times_of(f"{HOME}1")) == attempts
    assert census.results["aaa.com"].pages_failed == 1


def test_a_dead_name_gets_two_attempts():
    others = {"none.com": SimulatedSite(address=None), "shut.com": SimulatedSite(refuses=True)}
    census = survey({}, others=others, CONCURRENT_REQUESTS=1)
    assert census.dns_cache["www.none.com"] == 2 * len(["https", "http"])
    assert len(census.times_of("https://www.shut.com/robots.txt")) == 2


def test_a_name_whose_look_ups_fail_for_a_while_is_surveyed():
    census = survey({"/robots.txt": ["dns_error"] * 12 + [200]})
    assert census.outcomes["aaa.com"] == "ok"


def test_the_pauses_are_the_users_with_some_jitter():
    census = survey({"/1": [500]}, DOWNLOAD_DELAY=0, WEBSTUDY_RETRY_PAUSES="10,20,40,5")
    gaps = [later - at for at, later in itertools.pairwise(census.times_of(f"{HOME}1"))]
    assert gaps == pytest.approx([10, 20, 40, 5], rel=0.32)
    assert gaps != pytest.approx([10, 20, 40, 5], rel=0.05)


def test_with_no_pauses_nothing_is_retried():
    census = survey({"/1": ["reset", 200], "/2": ["timeout", 200]}, WEBSTUDY_RETRY_PAUSES="")
    assert pages_of(census) == [""]


def test_all_failed_pages_of_a_site_share_each_pause():
    census = survey({f"/{page}": [500, 500, 500, 200] for page in range(9)}, 9, DOWNLOAD_DELAY=0)
    assert len(pages_of(census)) == 9
    assert census.finished_at["aaa.com"] < 1.4 * (1 + 3 + 8)


def test_retry_after_is_obeyed_for_a_minute_in_all():
    census = survey({"/1": [(503, 25)]})
    times = census.times_of(f"{HOME}1")
    assert len(times) == 3
    assert min(later - at for at, later in itertools.pairwise(times)) >= 25


def test_a_site_whose_retries_time_out_three_times_gets_no_more():
    census = survey({f"/{page}": ["timeout"] for page in range(1, 6)}, pages=6)
    assert [len(census.times_of(f"{HOME}{page}")) for page in (5, 3, 1, 2, 4)] == [2, 2, 2, 1, 1]


def test_a_site_whose_retries_have_failed_for_35_seconds_gets_no_more():
    sites = {"aaa.com": SimulatedSite(latency=20, replies={"/1": [500]})}
    assert len(SimulatedCensus(sites).run().times_of(f"{HOME}1")) == 3


def test_a_busy_site_gets_eight_attempts_once_another_has_shown_a_rate_limit():
    others = {"limited.com": SimulatedSite(replies={"/": [429, 200]})}
    census = survey({"/1": [503], "/2": [500]}, others=others)
    assert [len(census.times_of(f"{HOME}{page}")) for page in (1, 2)] == [8, 4]


def test_a_busy_address_is_gone_round_only_in_the_last_attempt():
    census = survey({HOME: [503]})
    assert census.results["aaa.com"].final_url == "https://aaa.com/"
    assert census.times_of("https://aaa.com/")[0] > census.times_of(HOME)[3]


@pytest.mark.parametrize("failure", [500, "reset"])
def test_an_address_that_has_answered_is_retried_and_preferred_to_a_later_one(failure):
    census = survey({HOME: [failure] * 3 + [200]})
    assert census.results["aaa.com"].final_url == HOME


def test_an_address_that_never_answered_is_not_retried_once_a_later_one_has():
    census = survey({f"{HOME}robots.txt": ["refused"]})
    assert census.results["aaa.com"].final_url == "https://aaa.com/"
    assert len(census.times_of(f"{HOME}robots.txt")) == 1


@pytest.mark.parametrize(
    ("url", "meta", "headers", "cause"),
    [
        ("http://a/", {"proxy": "http://p"}, {}, FailureCause.NO_ANSWER),
        ("https://a/", {"proxy": "http://p"}, {}, FailureCause.SERVER_ERROR),
        ("http://a/", {}, {}, FailureCause.SERVER_ERROR),
        ("http://a/", {}, {"cf-mitigated": "challenge"}, None),
    ],
)
def test_a_502_may_be_the_sites_the_proxys_or_a_challenge(url, meta, headers, cause):
    response = Response(url, 502, headers, request=Request(url, meta=meta))
    assert cause_of(FailedLeg("status", "502", url, url, response), True) is cause
