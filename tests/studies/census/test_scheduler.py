"""In which order, and how many at a time, names are surveyed. All on the virtual clock."""

import asyncio
import logging

from tests.fetching.virtual import on_virtual_clock
from tests.studies.census.simulation import SimulatedCensus, SimulatedSite
from webstudy.studies.census.live.outage import OutageWatch
from webstudy.studies.census.live.retries import NetworkHealth
from webstudy.studies.census.live.survey import Survey


def first_request_times(census):
    return {request.name: request.at for request in reversed(census.requests)}


def test_no_more_surveys_run_at_once_than_there_are_slots():
    sites = {f"site{number}.com": SimulatedSite(pages=1, latency=5) for number in range(6)}
    census = SimulatedCensus(sites, CONCURRENT_REQUESTS=2).run()
    assert sorted(map(round, first_request_times(census).values())) == [0, 0, 10, 10, 20, 20]


def test_a_survey_that_pauses_gives_its_slot_to_the_next_name():
    sites = {"flaky.com": SimulatedSite(replies={"/1": [500, 200]}), "next.com": SimulatedSite()}
    census = SimulatedCensus(sites, CONCURRENT_REQUESTS=1, WEBSTUDY_RETRY_PAUSES=[30]).run()
    assert list(census.results) == ["next.com", "flaky.com"]
    assert census.figures == {("ok", 3, 0): 2}


def test_names_on_a_busy_server_are_deferred_and_each_is_requested_once():
    sites = {f"busy{number}.com": SimulatedSite(1, address="shared") for number in range(100)}
    sites["other.com"] = SimulatedSite(1)
    census = SimulatedCensus(sites, CONCURRENT_REQUESTS=20).run()
    assert first_request_times(census)["other.com"] < 1
    assert census.figures == {("ok", 1, 0): 101}
    assert len(census.requests) == 202


def test_a_slow_probe_holds_up_nothing_once_other_hosts_have_answered():
    sites = {"dead.com": SimulatedSite(address=None), "slow.com": SimulatedSite(1, latency=4)}
    sites |= {f"site{number}.com": SimulatedSite(1, dns_seconds=5) for number in range(6)}
    census = SimulatedCensus(sites, CONCURRENT_REQUESTS=2, DOWNLOAD_TIMEOUT=600)
    census.elsewhere["hangs.com"] = SimulatedSite(replies={"/robots.txt": ["timeout"]})
    census.run(answered_earlier=["https://hangs.com/"])
    assert census.figures == {("ok", 1, 0): 7, ("dns", 0, 0): 1}
    assert len(census.times_of("https://hangs.com/robots.txt")) == 1
    assert census.finished_at["site5.com"] < 60


@on_virtual_clock
async def test_the_network_needs_no_probe_once_an_answer_has_released_the_held_surveys():
    class Unanswered:
        class retries:
            unanswered_at = 0

    watch = OutageWatch(["http://a/"], None, len, NetworkHealth(0), 0)
    survey = Unanswered()
    assert watch.hold_if_in_doubt(survey)
    probe = watch.probe()
    await asyncio.sleep(1)
    watch.note_first_answer("http://b/", 1)
    assert list(watch.release()) == [survey]
    assert await probe is None


def test_a_survey_that_crashes_leaves_its_name_pending_and_the_others_go_on(monkeypatch, caplog):
    count_pages = Survey.count_pages

    async def crash_once(survey):
        if survey.target.name == "bad.com":
            raise ValueError("a mistake")
        await count_pages(survey)

    monkeypatch.setattr(Survey, "count_pages", crash_once)
    with caplog.at_level(logging.ERROR):
        census = SimulatedCensus({"bad.com": SimulatedSite(), "good.com": SimulatedSite()}).run()
    assert (census.outcomes, census.fault) == ({"good.com": "ok"}, None)
    assert "Error in bad.com, which is left pending" in caplog.text


def test_a_fault_of_this_machine_stops_the_run():
    sites = {"aaa.com": SimulatedSite(replies={"/1": ["local"]})}
    census = SimulatedCensus(sites).run()
    assert (census.results, census.fault) == ({}, "this machine cannot fetch: made up")
