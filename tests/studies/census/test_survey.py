"""Which pages of a site are counted, and how politely."""

import csv
import itertools
import json
import resource
import signal
import threading
import time

from tests.madeup import replies
from tests.madeup.processes import wait_until
from tests.madeup.replies import Reply, page, redirect, text


def crawled(census, **options):
    export = census.folder / "pages.jsonl"
    run = census("-O", export, **options)
    assert run.status == 0, run.stdout + run.stderr
    records = sorted(map(json.loads, export.read_text().splitlines()), key=lambda x: x["site"])
    return [record["url"].split("/", 3)[3] for record in records]


def test_pages_come_by_depth_then_link_order_however_slow_they_are(web, census):
    pages = {"/": page("b", "a"), "/a": page("a1", "a2"), "/b": Reply(page("b1", "/"), delay=0.3)}
    web.add("aaa.com", pages | {"*": page("deeper")})
    assert crawled(census, range="aaa-aaa", max_pages=5, pick="first") == ["", "b", "a", "b1", "a1"]
    assert web.paths("aaa.com") == ["/robots.txt", "/", "/b", "/a", "/b1", "/a1"]


def test_ten_pages_by_default(web, census):
    web.add("aaa.org", {"*": page(*map(str, range(50)))})
    assert len(crawled(census, range="aaa", tld="org")) == 10


def test_only_html_within_the_site_counts_and_a_final_url_once(web, census):
    links = ("#top", "mailto:a@b.example", "//other.com/", "away", "a.pdf", "feed", "old", "new")
    links += ("again", "gone", "//blog.aaa.com/post", "hidden", "file:///etc/passwd", "http://[")
    pages = {
        "/": page(*links),
        "/robots.txt": text("User-agent: webstudy\nDisallow: /hidden"),
        "/away": redirect("https://other.com/"),
        "/feed": text(replies.DATA_TABLE),
        "/old": redirect("/new"),
        "/again": redirect("/new#part"),
        "/new": '<base href="/docs/"><frameset><frame src="main"></frameset>',
        "/docs/main": page(),
    }
    web.add("aaa.com", pages)
    web.add("blog.aaa.com", {"/post": page()})
    web.add("other.com", page())
    assert crawled(census, range="aaa-aaa", pick="first") == ["", "new", "post", "docs/main"]
    assert web.paths("other.com") == []
    assert not {"/a.pdf", "/hidden"} & set(web.paths("aaa.com"))


def test_failures_are_passed_over_up_to_three_times_max_pages(web, census):
    web.add("aaa.com", {"/": page(*"1234", "good"), "/good": page(), "/2": replies.reset})
    web.add("aab.com", {"/": page(*"12345", "good"), "/good": page()})
    assert crawled(census, range="aaa-aab", max_pages=2, pick="first") == ["", "good", ""]
    assert [path for path in web.paths("aab.com") if path != "/robots.txt"] == [
        "/",
        *(f"/{n}" for n in "12345"),
    ]


def test_an_oversized_page_is_reported(web, census):
    web.add("aaa.com", {"/": page("big"), "/big": "x" * 5000})
    run = census(range="aaa-aaa", settings={"DOWNLOAD_MAXSIZE": 2000})
    assert run.status == 1
    assert "https://www.aaa.com/big: not counted" in run.stdout


def test_a_site_belongs_to_its_own_name_whichever_arrives_first(web, census):
    web.add("aaa.com", redirect("https://www.zzz.com/start"))
    web.add("zzz.com", {"/": Reply(page("1"), delay=0.5), "*": page()})
    for out, names in (("one", ["aaa.com", "zzz.com"]), ("other", ["zzz.com", "aaa.com"])):
        export = census.folder / f"{out}.csv"
        run = census("-O", export, names=names, out=out, settings={"CONCURRENT_REQUESTS": 1})
        assert run.outcomes == {"aaa.com": "duplicate", "zzz.com": "ok"}
        assert [row[:6] for row in csv.reader(export.read_text().splitlines())] == [
            ["site", "group", "url", "tables", "data_tables", "data_tables_2005"],
            ["zzz.com", "z", "https://www.zzz.com/", "2", "1", "0"],
            ["zzz.com", "z", "https://www.zzz.com/1", "2", "1", "0"],
        ]


def test_it_waits_between_requests_and_says_who_it_is(web, census):
    web.add("aaa.com", {"/robots.txt": text(""), "*": page("1", "2")})
    settings = {"DOWNLOAD_DELAY": 1.5, "RANDOMIZE_DOWNLOAD_DELAY": False, "DOWNLOAD_TIMEOUT": 1.4}
    run = census(range="aaa-aaa", settings=settings | {"WEBSTUDY_CONTACT": "me@example.org"})
    assert run.sites["aaa.com"]["final_url"] == "https://www.aaa.com/"  # our delay is no timeout
    gaps = [later.at - hit.at for hit, later in itertools.pairwise(web.hits[1:])]
    assert len(gaps) == 2
    assert min(gaps) > 1
    assert {hit.headers["user-agent"] for hit in web.hits} == {
        f"webstudy/{run.summary['versions']['webstudy']} (tablecensus; +me@example.org)"
    }


def test_few_file_descriptors_cost_time_but_no_site(web, census):
    names = [f"site{number}.com" for number in range(70)]
    for name in names:
        web.add(f"www.{name}", page())
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))}
    run = census(names=names, popen=limit)
    assert (run.status, set(run.outcomes.values())) == (0, {"ok"})


def test_robots_txt_may_redirect_off_the_site(web, census):
    web.add("aaa.com", page("//blog.aaa.com/"))
    web.add("blog.aaa.com", {"/": page(), "/robots.txt": redirect("https://cdn.test/robots.txt")})
    web.add("cdn.test", {"/robots.txt": text("")})
    assert len(crawled(census, range="aaa-aaa")) == 2


def test_a_host_is_not_blamed_while_this_process_is_suspended(web, census):
    stopped = threading.Event()
    big = replies.once(stopped.is_set, page() + " " * 3_000_000)
    web.add("aaa.com", {"/": page("big"), "/big": big})
    settings = {"DOWNLOAD_TIMEOUT": 2, "WEBSTUDY_NETWORK_CHECK": False}
    process = census.start(range="aaa-aaa", settings=settings)
    wait_until(lambda: "/big" in web.paths("aaa.com"))
    process.send_signal(signal.SIGSTOP)
    stopped.set()
    time.sleep(3.3)
    process.send_signal(signal.SIGCONT)
    assert census.finish(process).summary["total"]["pages"] == 2
