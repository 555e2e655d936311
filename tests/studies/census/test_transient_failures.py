"""Transient failures over real connections. test_retries.py has the rules themselves."""

from collections import Counter

import pytest

from tests.conftest import Runner
from tests.madeup import replies
from tests.madeup.replies import Reply, in_turn, page, redirect, text
from tests.madeup.web import Web

FAILURES = {
    "busy": Reply("", 429),
    "unavailable": Reply("", 503),
    "error": Reply("", 500),
    "reset": replies.reset,
}
PLACES = {"robots": "/robots.txt", "home": "/", "inner": "/1"}
FLAKY_PATHS = {f"{kind}-{place}.test": path for kind in FAILURES for place, path in PLACES.items()}
LATER_ADDRESSES = {
    "refusal.com": {"*": Reply("", 403), "/robots.txt": text("")},
    "rule.com": {"/robots.txt": text("User-agent: *\nDisallow: /")},
    "default.com": {"/": "<title>Welcome to nginx!</title><h1>Welcome to nginx!"},
    "other.com": {"/": page(body="")},
}


def figures(run, names=None):
    rows = [run.sites[name] for name in names] if names else run.sites.values()
    return Counter((row["outcome"], row["pages"], row["pages_failed"]) for row in rows)


def populate(web):
    good = {
        "/robots.txt": text("User-agent: *\nDisallow: /no"),
        "/": page("1", "no", "2", "3"),
        "/1": page(body=replies.DATA_TABLE),
        "*": page(body=""),
    }
    for name, path in FLAKY_PATHS.items():
        failure = FAILURES[name.partition("-")[0]]
        web.add(
            f"www.{name}", good | {path: in_turn(failure, failure, good[path])}, https="refused"
        )
    for name, pages in LATER_ADDRESSES.items():
        web.add(name, pages)
        web.add(f"www.{name}", {"/": in_turn(*[Reply("", 500)] * 2, page("1")), "/1": page()})
    errors = {"/500": text("", 500), "/403": text("", 403)}
    web.add("errors.com", {"/": page("500", "403", "404")} | errors)
    in_an_hour = Reply("", 503, {"Retry-After": "3600"})
    web.add("inner-waits.com", {"/": page("1", "2", "3"), "*": in_an_hour, "/robots.txt": text("")})
    web.add("home-waits.com", {"/": in_an_hour})
    web.add("has-a-blog.com", page(*(f"//blog.has-a-blog.com/{number}" for number in range(8))))
    web.add("blog.has-a-blog.com", {"/robots.txt": text("", 500)})
    forbidding = text("User-agent: *\nDisallow: /")
    web.add("robots-408.com", {"/robots.txt": in_turn(text("", 408), forbidding)})


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transient")
    with Web(folder) as web:
        populate(web)
        names = {name.removeprefix("www.") for name in web.hosts} - {"blog.has-a-blog.com"}
        # All these sites share one address, whose rate limiter their 429s would slow down.
        settings = {"WEBSTUDY_REQUESTS_PER_ADDRESS": 0}
        yield (
            Runner(web, folder)(names=sorted(names), max_pages=3, pick="first", settings=settings),
            web,
        )


def test_each_failure_is_retried_wherever_it_falls_and_nothing_else_is(crawl):
    run, web = crawl
    assert (run.status, figures(run, FLAKY_PATHS)) == (0, {("ok", "3", "1"): len(FLAKY_PATHS)})
    for name, flaky in FLAKY_PATHS.items():
        assert run.sites[name]["tables"] == "3", "the pages are the first three"
        others = [path for path in web.paths(name) if path not in (flaky, "/robots.txt")]
        assert max(Counter(others).values()) == 1, name


def test_attempts_are_bounded_and_a_refusal_or_a_long_retry_after_gets_only_one(crawl):
    run, web = crawl
    assert [web.paths("errors.com").count(path) for path in ("/500", "/403", "/404")] == [4, 1, 1]
    assert web.paths("inner-waits.com")[1:] == ["/", "/1"]
    assert web.paths("home-waits.com")[1:] == ["/"]
    details = [x["detail"] for x in run.rows("failed_pages.csv") if x["site"] == "inner-waits.com"]
    assert [detail[:13] for detail in details] == ["503 Service U", "not asked for"]


def test_a_later_address_does_not_speak_for_one_that_failed_transiently(crawl):
    run, _ = crawl
    assert figures(run, LATER_ADDRESSES) == {("ok", "2", "0"): 4}
    for name in LATER_ADDRESSES:
        assert run.sites[name]["final_url"] == f"https://www.{name}/"
        assert run.sites[name]["tables"] == "4"


def test_a_failing_robots_txt_is_requested_once_a_round_and_408_is_no_answer(crawl):
    run, web = crawl
    assert figures(run, ["has-a-blog.com"]) == {("ok", "1", "8"): 1}
    assert len(web.paths("blog.has-a-blog.com")) == 4
    assert figures(run, ["robots-408.com"]) == {("robots", "0", "0"): 1}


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
    run = census(range="aaa-aab", pick="first")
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


def test_the_http_cache_does_not_repeat_a_failure(web, census):
    good = {"/robots.txt": text(""), "/": page("1"), "/1": page()}
    web.add("aaa.com", {path: in_turn(Reply("", 503), reply) for path, reply in good.items()})
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": census.folder / "cache"}
    assert figures(census(range="aaa-aaa", settings=cache)) == {("ok", "2", "0"): 1}
