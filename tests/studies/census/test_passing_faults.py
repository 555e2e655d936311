"""A figure describes the sites, never our own haste or our network."""

import threading
from collections import Counter

import pytest

from tests.madeup import replies
from tests.madeup.processes import wait_until
from tests.madeup.replies import Reply, in_turn, page, redirect, text

REAL_PAUSES = {"WEBSTUDY_RETRY_PAUSES": "1,3,8"}
FAULTS = {
    "busy": Reply("", 429),
    "unavailable": Reply("", 503),
    "error": Reply("", 500),
    "reset": replies.reset,
    "timeout": replies.hang,
}


def figures(run):
    return Counter((x["outcome"], x["pages"], x["pages_failed"]) for x in run.sites.values())


def test_each_fault_is_asked_again_wherever_it_falls_and_nothing_else_is(web, census):
    good = {"/robots.txt": text("User-agent: *\nDisallow: /no"), "/": page("1", "no", "2", "3")}
    good |= {"/1": page(body=replies.DATA_TABLE), "*": page(body="")}
    names = {}
    for fault, reply in FAULTS.items():
        for place, path in {"robots": "/robots.txt", "home": "/", "inner": "/1"}.items():
            names[f"{fault}-{place}.test"] = path
            twice = [reply] if fault == "timeout" else [reply, reply]
            pages = good | {path: in_turn(*twice, good[path])}
            web.add(f"www.{fault}-{place}.test", pages, https="refused")
    run = census(names=names, max_pages=3, settings={"DOWNLOAD_TIMEOUT": 4})
    assert (run.status, figures(run)) == (0, {("ok", "3", "1"): len(names)})
    assert {row["tables"] for row in run.sites.values()} == {"3"}  # the pages are the first three
    for name, faulty in names.items():
        others = [path for path in web.paths(name) if path not in (faulty, "/robots.txt")]
        assert max(Counter(others).values()) == 1, name


def test_a_look_up_that_failed_is_made_again(web, census):
    web.add("aaa.com", page())
    web.add("www.aab.com", page(), address="SERVFAIL", mapped=False)
    process = census.start(names=["aaa.com", "aab.com"], settings=REAL_PAUSES)
    wait_until(lambda: web.looked_up.count("www.aab.com") >= 3)
    web.hosts["www.aab.com"].address = "127.0.0.1"
    assert census.finish(process).outcomes == {"aaa.com": "ok", "aab.com": "ok"}


def test_no_page_is_lost_in_silence(web, census):
    links = ("gone", "broken", "closed", "wall", "no", "cut", "file", "away", "fine")
    pages = {
        "/robots.txt": text("User-agent: *\nDisallow: /no"),
        "/": page(*links),
        "/broken": Reply("", 500),
        "/closed": Reply("", 403),
        "/wall": "<title>Just a moment...</title>",
        "/cut": replies.raw(replies.head(200, {"Content-Length": 99}) + b"<p>"),
        "/file": text("no page"),
        "/away": redirect("https://other.com/"),
        "/fine": page(),
    }
    web.add("aaa.com", pages)
    web.add("aab.com", redirect("https://www.aaa.com/"))
    run = census(range="aaa-aab")
    assert (run.status, figures(run)) == (0, {("ok", "2", "6"): 1, ("duplicate", "0", "0"): 1})
    rows = run.rows("failed_pages.csv")
    assert [(x["site"], x["url"].rpartition("/")[2], x["outcome"]) for x in rows] == [
        ("aaa.com", "gone", "http_error"),
        ("aaa.com", "broken", "http_error"),
        ("aaa.com", "closed", "blocked"),
        ("aaa.com", "wall", "blocked"),
        ("aaa.com", "no", "robots"),
        ("aaa.com", "cut", "reset"),
    ]
    assert (rows[0]["detail"], run.summary["pages_failed"]) == ("404 Not Found", 6)
    assert "https://www.aaa.com/gone</a></span>: 404 Not Found" in run.report()
    assert "Pages that failed: http_error 2, blocked 2" in run.stdout


def test_tries_are_bounded_and_a_refusal_or_a_long_retry_after_gets_none(web, census):
    later = Reply("", 503, {"Retry-After": "3600"})
    web.add(
        "aaa.com", {"/": page("500", "403", "404"), "/500": text("", 500), "/403": text("", 403)}
    )
    web.add("aab.com", {"/": page("1", "2", "3"), "*": later, "/robots.txt": text("")})
    web.add("aac.com", {"/": later})
    run = census(range="aaa-aac")
    assert [web.paths("aaa.com").count(path) for path in ("/500", "/403", "/404")] == [4, 1, 1]
    assert (web.paths("aab.com")[1:], web.paths("aac.com")[1:]) == (["/", "/1"], ["/"])
    details = [x["detail"] for x in run.rows("failed_pages.csv") if x["site"] == "aab.com"]
    assert [detail[:13] for detail in details] == ["503 Service U", "not asked for"]


def five_page_sites(web, count, delay):
    names = [f"site{number:03}.com" for number in range(count)]
    for name in names:
        web.add(name, {"*": Reply(page(*"1234"), delay=delay)})
    return names


def test_a_network_that_is_down_one_second_in_three_costs_no_site_and_no_page(web, census):
    names = five_page_sites(web, 120, delay=0.2)
    with web.flapping():
        run = census(names=names, settings=REAL_PAUSES | {"CONCURRENT_REQUESTS": 20})
    assert (run.status, figures(run)) == (0, {("ok", "5", "0"): 120})


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_answers_502_for_a_while_costs_no_page(web, census, scheme):
    names = five_page_sites(web, 10, delay=0.1)
    for host in web.hosts.values():
        host.https = "up" if scheme == "https" else "refused"

    def fail_for_a_while(hit):
        web.hits.append(hit)
        if len(web.hits) == 25:
            web.proxy_fails = True
            threading.Timer(1.5, setattr, (web, "proxy_fails", False)).start()

    web.on_hit = fail_for_a_while
    run = census(names=names, settings=REAL_PAUSES, proxy=True)
    assert (run.status, figures(run)) == (0, {("ok", "5", "0"): 10})


def test_an_outage_at_the_very_start_is_waited_out(web, census):
    names, web.is_down = five_page_sites(web, 3, delay=0), True
    for host in web.hosts.values():
        host.mapped = False
    process = census.start(names=names, settings=REAL_PAUSES)
    wait_until(lambda: web.looked_up)
    threading.Timer(2, setattr, (web, "is_down", False)).start()
    assert figures(census.finish(process)) == {("ok", "5", "0"): 3}


def test_a_later_address_does_not_speak_for_one_that_failed_in_passing(web, census):
    later = {
        "refusal": {"*": Reply("", 403), "/robots.txt": text("")},
        "rule": {"/robots.txt": text("User-agent: *\nDisallow: /")},
        "default": {"/": "<title>Welcome to nginx!</title><h1>Welcome to nginx!"},
        "other": {"/": page(body="")},
    }
    for name, pages in later.items():
        web.add(f"{name}.com", pages)
        web.add(f"www.{name}.com", {"/": in_turn(*[Reply("", 500)] * 2, page("1")), "/1": page()})
    run = census(names=[f"{name}.com" for name in later])
    assert figures(run) == {("ok", "2", "0"): 4}
    assert {(x["final_url"][:12], x["tables"]) for x in run.sites.values()} == {
        ("https://www.", "4")
    }


def test_the_http_cache_does_not_repeat_a_fault(web, census):
    good = {"/robots.txt": text(""), "/": page("1"), "/1": page()}
    web.add("aaa.com", {path: in_turn(Reply("", 503), reply) for path, reply in good.items()})
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": census.folder / "cache"}
    assert figures(census(range="aaa-aaa", settings=cache)) == {("ok", "2", "0"): 1}


def test_a_failing_robots_txt_is_asked_for_once_a_round_and_408_is_no_answer(web, census):
    web.add("aaa.com", page(*(f"//blog.aaa.com/{number}" for number in range(20))))
    web.add("blog.aaa.com", {"/robots.txt": text("", 500)})
    web.add("aab.com", {"/robots.txt": in_turn(text("", 408), text("User-agent: *\nDisallow: /"))})
    assert figures(census(range="aaa-aab")) == {("ok", "1", "20"): 1, ("robots", "0", "0"): 1}
    assert len(web.paths("blog.aaa.com")) == 4
