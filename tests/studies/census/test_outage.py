"""Our own network's failure is never recorded as dead sites.

The rules are tested on the virtual clock, and what a user sees of them on real processes.
"""

import threading
from functools import partial

import pytest

from tests.madeup.replies import Reply, once, page
from tests.studies.census.simulation import (
    BROAD_RATE_LIMITS,
    SimulatedCensus,
    SimulatedSite,
    broad_web,
    down_between,
    flapping,
)


def sites(count, **options):
    return {f"site{number}.com": SimulatedSite(**options) for number in range(count)}


def test_when_no_name_answers_the_run_stops_after_the_first_200():
    census = SimulatedCensus(sites(676, address=None), WEBSTUDY_RETRY_PAUSES="").run()
    assert census.fault.startswith("none of the first 200 names answered")
    assert census.results == {}
    assert len({host.removeprefix("www.") for host in census.dns_cache}) == 200


def test_one_slow_answer_among_the_first_200_is_enough():
    web = sites(208, address=None) | {"site199.com": SimulatedSite(1, latency=10)}
    census = SimulatedCensus(web, WEBSTUDY_RETRY_PAUSES="").run()
    assert (census.fault, census.figures) == (None, {("dns", 0, 0): 207, ("ok", 1, 0): 1})


def test_a_bad_certificate_is_an_answer():
    census = SimulatedCensus(sites(1, replies={"/robots.txt": ["tls"]})).run()
    assert (census.fault, census.outcomes) == (None, {"site0.com": "tls"})


@pytest.mark.parametrize("seconds", [2, 4.5])
def test_an_outage_at_the_very_start_is_waited_out(seconds):
    census = SimulatedCensus(sites(3, pages=5), down_between(0, seconds)).run()
    assert census.figures == {("ok", 5, 0): 3}


@pytest.mark.parametrize("seconds", [0.1, 1.5, 11])
def test_an_outage_that_ends_by_itself_costs_no_site_and_no_page(seconds):
    census = SimulatedCensus(sites(40), down_between(5, 5 + seconds), CONCURRENT_REQUESTS=10).run()
    assert (census.fault, census.figures) == (None, {("ok", 3, 0): 40})


def test_a_long_outage_stops_the_run_and_leaves_even_half_surveyed_names_pending():
    census = SimulatedCensus(sites(30), down_between(10), CONCURRENT_REQUESTS=2).run()
    assert census.fault.startswith("sites that answered earlier have stopped answering too")
    assert set(census.figures) == {("ok", 3, 0)}
    assert 10 + 12 < census.seconds < 40


def test_a_page_lost_in_the_shortest_outage_is_fetched_again():
    census = SimulatedCensus(sites(1, replies={"/1": ["reset", "reset", 200]})).run()
    assert census.figures == {("ok", 3, 0): 1}


def test_a_network_that_is_down_one_second_in_three_costs_no_site_and_no_page():
    web = sites(120, pages=5, latency=0.2)
    census = SimulatedCensus(web, flapping(), CONCURRENT_REQUESTS=20, DOWNLOAD_DELAY=0).run()
    assert (census.fault, census.figures) == (None, {("ok", 5, 0): 120})


def test_an_outage_is_noticed_although_slow_answers_keep_arriving():
    web = {f"slow{number}.com": SimulatedSite(10, latency=1) for number in range(20)}
    web |= sites(40, pages=10)
    census = SimulatedCensus(web, flapping(start=4)).run()
    assert (census.fault, census.figures) == (None, {("ok", 10, 0): 60})


def test_a_small_copy_of_the_broad_benchmark_loses_nothing():
    web, expected = broad_web(200, seed=1)
    settings = {"DOWNLOAD_TIMEOUT": 10, "CONCURRENT_REQUESTS": 50}
    census = SimulatedCensus(web, flapping(5, 35), BROAD_RATE_LIMITS, **settings).run()
    assert {name: (x.outcome, len(x.pages)) for name, x in census.results.items()} == expected


def test_broken_pages_on_a_steady_network_are_not_taken_for_an_outage():
    web = {
        f"site{n}.com": SimulatedSite(10, replies={f"/{2 * n + 1}": ["reset"]}) for n in range(4)
    }
    census = SimulatedCensus(web).run()
    for number in range(4):
        assert len(census.times_of(f"https://www.site{number}.com/{2 * number + 1}")) == 4


def test_a_minute_after_an_outage_a_dead_name_gets_its_usual_attempts():
    web = sites(120, pages=5) | {"dead.com": SimulatedSite(address=None)}
    census = SimulatedCensus(web, down_between(3, 8), CONCURRENT_REQUESTS=8).run()
    assert census.outcomes["dead.com"] == "dns"
    assert census.dns_cache["dead.com"] == 2 * len(["https", "http"])


def test_a_run_in_which_no_name_answers_says_so_unless_the_user_vouches_for_them(census):
    run = census(range="aaa-aab")
    message = "none of the first 2 names answered"
    assert (run.status, run.summary["status"]) == (3, "incomplete")
    assert run.outcomes == {"aaa.com": "pending", "aab.com": "pending"}
    assert run.summary["outcomes"]["pending"] == 2
    assert message in run.stderr
    assert "total" not in run.stdout
    assert message in run.report()
    assert message in census.report().report()

    run = census(range="aaa-aab", settings={"WEBSTUDY_NETWORK_CHECK": False})
    assert (run.status, run.outcomes) == (1, {"aaa.com": "dns", "aab.com": "dns"})
    assert "Doubt: No name turned out to be a site" in run.stdout
    assert "No page was counted" in run.stdout


def test_a_proxy_that_reaches_nothing_is_an_outage(census):
    run = census(range="aaa-aab", proxy=True)
    assert (run.status, set(run.outcomes.values())) == (3, {"pending"})


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_answers_502_for_a_while_costs_no_page(web, census, scheme):
    names = [f"www.site{number}.com" for number in range(4)]
    all_have_begun = partial(once, lambda: len({hit.host for hit in web.hits}) == len(names))

    async def last_answer(hit, writer):
        web.proxy_fails = True
        threading.Timer(0.5, setattr, (web, "proxy_fails", False)).start()
        await home(hit, writer)

    home = Reply(page("1", "2"), headers={"Connection": "close"})  # so that no tunnel stays open
    for name in names:
        pages = {"/": all_have_begun(last_answer), "*": home}
        web.add(name, pages, https="up" if scheme == "https" else "refused")
    settings = {"WEBSTUDY_RETRY_PAUSES": "0.1,0.1,10"}
    run = census(names=names, settings=settings, proxy=True)
    assert (run.status, set(run.outcomes.values())) == (0, {"ok"})
    assert (run.summary["total"]["pages"], run.summary["pages_failed"]) == (12, 0)


def test_a_run_that_an_outage_has_stopped_resumes(web, census):
    async def last_answer(hit, writer):
        await Reply(page("2"))(hit, writer)
        web.is_down = True

    names = [f"www.site{number}.com" for number in range(6)]
    for name in names:
        web.add(name, {"/": page("1"), "*": page("2")})
    web.hosts[names[2]].pages["/1"] = last_answer
    settings = {"CONCURRENT_REQUESTS": 1}
    run = census(names=names, settings=settings)
    assert run.status == 3
    assert "sites that answered earlier have stopped answering too" in run.stderr
    assert [(row["outcome"], row["pages"]) for row in run.sites.values()] == [
        *[("ok", "3")] * 2,
        *[("pending", "0")] * 4,
    ]
    assert census(names=names, settings=settings).status == 3

    web.is_down = False
    del web.hosts[names[2]].pages["/1"]
    resumed = census(names=names)
    assert (resumed.status, resumed.summary["total"]["pages"]) == (0, 18)


def test_a_resume_with_only_dead_names_left_probes_a_site_that_answered(web, census):
    web.add("aaa.com", page())
    first = census(range="aaa-aac", settings={"CONCURRENT_REQUESTS": 1, "CLOSESPIDER_ITEMCOUNT": 1})
    assert first.outcomes["aac.com"] == "pending"
    assert census(range="aaa-aac").outcomes == {"aaa.com": "ok", "aab.com": "dns", "aac.com": "dns"}
