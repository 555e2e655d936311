"""Our own network's failure is never recorded as dead sites."""

import threading

from tests.madeup.replies import Reply, in_turn, page, reset


def test_when_no_name_answers_the_run_stops_after_the_first_200(web, census):
    run = census(range="aaa-azz")
    assert run.status == 3
    assert "none of the first 200 names answered" in run.stderr
    assert (run.summary["status"], run.summary["outcomes"]["pending"]) == ("incomplete", 676)
    assert "total" not in run.stdout
    assert len({name.removeprefix("www.") for name in web.looked_up}) == 200
    assert "none of the first 200 names answered" in run.report()
    assert "none of the first 200 names answered" in census.report().report()


def test_a_short_list_of_dead_names_can_be_vouched_for(census):
    assert census(range="aaa-aab").outcomes == {"aaa.com": "pending", "aab.com": "pending"}
    run = census(range="aaa-aab", settings={"WEBSTUDY_NETWORK_CHECK": False})
    assert (run.status, run.outcomes) == (0, {"aaa.com": "dns", "aab.com": "dns"})
    assert "No page was counted" in run.stdout


def test_one_slow_answer_among_the_first_200_is_enough(web, census):
    web.add("ahr.com", {"/robots.txt": Reply("", 404, delay=1), "/": page()})  # the 200th
    run = census(range="aaa-ahz")
    assert (run.status, run.summary["outcomes"]["dns"], run.outcomes["ahr.com"]) == (0, 207, "ok")


def test_a_proxy_that_reaches_nothing_is_an_outage(census):
    run = census(range="aaa-aaz", proxy=True)
    assert (run.status, set(run.outcomes.values())) == (3, {"pending"})


def test_an_outage_midway_leaves_names_pending_even_half_surveyed_ones(web, census):
    async def last_answer(hit, writer):
        await Reply(page("2"))(hit, writer)
        web.is_down = True

    names = [f"www.site{number:02}.com" for number in range(30)]
    for name in names:
        web.add(name, {"*": page("1", "2")})
    web.hosts[names[10]].pages["/1"] = last_answer
    settings = {"CONCURRENT_REQUESTS": 2}
    run = census(names=names, settings=settings)
    assert run.status == 3
    assert "sites that answered earlier have stopped answering too" in run.stderr
    assert {(row["outcome"], row["pages"]) for row in run.sites.values()} == {
        ("ok", "3"),
        ("pending", "0"),
    }
    assert census(names=names, settings=settings).status == 3

    web.is_down = False
    del web.hosts[names[10]].pages["/1"]
    resumed = census(names=names)
    assert (resumed.status, resumed.summary["total"]["pages"]) == (0, 90)


def test_a_resume_with_only_dead_names_left_asks_a_site_that_answered(web, census):
    web.add("aaa.com", page())
    first = census(range="aaa-aac", settings={"CONCURRENT_REQUESTS": 1, "CLOSESPIDER_ITEMCOUNT": 1})
    assert first.outcomes["aac.com"] == "pending"
    assert census(range="aaa-aac").outcomes == {"aaa.com": "ok", "aab.com": "dns", "aac.com": "dns"}


def test_an_outage_that_ends_by_itself_costs_no_site(web, census):
    async def last_answer(hit, writer):
        del web.hosts[hit.host].pages["/1"]
        await Reply(page())(hit, writer)
        web.is_down = True
        threading.Timer(1.5, setattr, (web, "is_down", False)).start()

    names = [f"www.site{number:03}.com" for number in range(120)]
    for name in names:
        web.add(name, {"*": page("1", "2")}, https="refused")
    web.hosts[names[20]].pages["/1"] = last_answer
    run = census(names=names, settings={"CONCURRENT_REQUESTS": 10})
    assert {(row["outcome"], row["pages"]) for row in run.sites.values()} - {("pending", "0")} == {
        ("ok", "3")
    }


def test_a_page_lost_in_the_shortest_outage_is_fetched_again(web, census):
    web.add("aaa.com", {"/1": in_turn(reset, reset, page()), "*": page("1", "2")})
    assert census(range="aaa-aaa").sites["aaa.com"]["pages"] == "3"


def test_a_bad_certificate_is_an_answer(web, census):
    web.add("aaa.com", page(), http="refused", https="wrong name")
    assert census(range="aaa-aaa").outcomes == {"aaa.com": "tls"}
