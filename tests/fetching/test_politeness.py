"""robots.txt, Retry-After and delays. Only lower bounds on time are asserted."""

import itertools
import time
from email.utils import formatdate

import pytest
from scrapy.http import Response

from tests.madeup import replies
from tests.madeup.replies import Reply, in_turn, page, redirect, text
from webstudy.pages.headers import retry_after

OBEY = {"ROBOTSTXT_OBEY": True, "USER_AGENT": "ourbot/1.0 (+https://otherbot.example)"}
NOTHING = "User-agent: *\nDisallow: /\n"
ROBOTS = {
    "absent": (text(NOTHING, 404), True),
    "forbidden": (text(NOTHING, 403), True),
    "failing": (text("", 500), False),
    "bom": (text("\ufeff" + NOTHING), False),
    "moved": (redirect("http://bom.test/robots.txt"), False),
    "own-group": (text(NOTHING + "User-agent: OurBot\nAllow: /"), True),
    "other-group": (text("User-agent: otherbot\nDisallow: /"), True),
    "a-prefix-of-ours": (text("User-agent: our\nDisallow: /"), True),
    "ours-is-a-prefix": (text("User-agent: ourbot-news\nDisallow: /"), True),
    "with-a-version": (text("User-agent: x\rUser-Agent : ourbot/2.0 # us\rDisallow: /"), False),
    "longest-match": (text(NOTHING + "Allow: /pa*e$"), True),
    "large": (text("# padding\n" * 50_000 + NOTHING + "# padding\n" * 50_000), False),
}


def gaps(hits):
    return [later.at - hit.at for hit, later in itertools.pairwise(hits)]


def test_robots_txt_by_rfc_9309(web, project):
    for name, (reply, _) in ROBOTS.items():
        web.add(f"{name}.test", {"/robots.txt": reply, "/page": page()})
    results = project(*(f"get('http://{name}.test/page')" for name in ROBOTS), settings=OBEY)
    assert {name: result.get("failed") for name, result in zip(ROBOTS, results, strict=True)} == {
        name: None if allowed else ["robots"] for name, (_, allowed) in ROBOTS.items()
    }


def test_robots_txt_is_fetched_once_holds_for_redirects_and_is_asked_again_after_a_failure(
    web, project
):
    web.add(
        "a.test", {"/robots.txt": Reply("", delay=1.2), "/": redirect("//b.test/"), "*": page()}
    )
    web.add("b.test", {"/robots.txt": text(NOTHING)})
    web.add("c.test", {"/robots.txt": in_turn(text("", 503), text("")), "/": page()})
    results = project(
        "timeout(0.1, get(a + '1'))", "get(a + '2')", "get(a)", "retry(get(c))", settings=OBEY
    )
    assert [result.get("failed") for result in results] == [["timeout"], None, ["robots"], None]
    assert sorted(web.paths("a.test")) == ["/", "/2", "/robots.txt"]


def test_crawl_delay_is_honoured_up_to_the_maximum_and_is_no_timeout(web, project):
    web.add("a.test", {"/robots.txt": text("User-agent: *\nCrawl-delay: 0.25"), "*": page()})
    web.add("b.test", {"/robots.txt": text("User-agent: *\nCrawl-delay: 86400"), "*": page()})
    expressions = [f"timeout(1.5, get({host} + '{n}'))" for host in "ab" for n in range(3)]
    results = project(*expressions, settings=OBEY | {"WEBSTUDY_MAX_CRAWL_DELAY": 0.6})
    assert [result.get("failed") for result in results] == [None] * 6
    for host, delay in (("a.test", 0.25), ("b.test", 0.6)):
        hits = [hit for hit in web.hits if hit.host == host]
        assert sum(gaps(hits)) >= 3 * delay


def test_retry_after_holds_back_the_whole_host_and_no_other_up_to_the_maximum(web, project):
    expressions = ["fallback(timeout(0.7, stall()), get(b))"]
    for name, header in (("a", "2"), ("c", "86400")):
        rejection = Reply("", 429, {"Retry-After": header})
        web.add(f"{name}.test", {"/": in_turn(rejection, page()), "*": page()})
        expressions += [
            f"retry(get({name}), backoff=0).request(priority=1)",
            f"fallback(timeout(0.7, stall()), timeout(1.5, get({name} + 'other')))",
        ]
    web.add("b.test", page())
    settings = {"DOWNLOAD_DELAY": 0.01, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
    results = project(*expressions, settings=settings | {"WEBSTUDY_MAX_RETRY_AFTER": 2.5})
    assert [result.get("failed") for result in results] == [None] * 5
    assert "b.test" in [hit.host for hit in web.hits[:3]]
    for host, seconds in (("a.test", 2), ("c.test", 2.5)):
        rejected, *later = (hit for hit in web.hits if hit.host == host)
        assert [hit.at - rejected.at >= seconds for hit in later] == [True, True]


@pytest.mark.parametrize("proxy", [False, True], ids=["direct", "proxy"])
def test_rejections_slow_down_the_requests_to_all_names_of_a_server(web, project, proxy):
    for number in range(20):
        web.add(f"h{number}.test", Reply("", 503))
    flood = "race(*(get(f'http://h{n}.test/') for n in range(20)))"
    names = ["a", "b", "c"]
    for name in names:
        web.add(f"{name}.test", page())
    settings = {"WEBSTUDY_REQUESTS_PER_ADDRESS": 10}
    project(
        flood, *(f"get({name})" for name in names), settings=settings, in_turn=True, proxy=proxy
    )
    assert len(web.hits) == 23
    assert web.hits[-1].at - web.hits[-3].at > 0.2


def test_a_leg_waits_for_its_own_rate_limiter_and_that_is_no_timeout(web, project):
    web.add("a.test", {"/": redirect("/in"), "/in": in_turn(Reply("", 500), page())})
    scope = "Scope(['a.test'], before_leg=RateLimiter(1.5).acquire)"
    (result,) = project(f"timeout(1.2, retry(get(a, meta={{SCOPE: {scope}}}), backoff=0))")
    assert result["url"] == "http://a.test/in"
    assert web.paths("a.test") == ["/", "/in", "/", "/in"]
    assert sum(gaps(web.hits)) > 0.5


def test_retry_after_holds_back_requests_that_are_already_queued(web, project):
    web.add("a.test", {"*": in_turn(Reply("", 503, {"Retry-After": "1"}, delay=0.3), page())})
    settings = {"DOWNLOAD_DELAY": 0.05, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
    project(*(f"get(a + '{n}')" for n in range(4)), settings=settings)
    assert (len(web.hits), gaps(web.hits)[0] >= 1.3) == (4, True)


def test_retry_after_as_a_date_is_read_against_the_servers_clock():
    def seconds(value, **headers):
        return retry_after(Response("http://a.test/", headers={"Retry-After": value} | headers))

    assert seconds("Sun, 06 Nov 1994 08:49:37 GMT", Date="Sunday, 06-Nov-94 08:49:30 GMT") == 7
    assert 90 < seconds(formatdate(time.time() + 100, usegmt=True)) <= 100
    assert [seconds(value) for value in (" 3 ", "-1", "soon", "nan", "")] == [3, 0, 0, 0, 0]


def test_legs_share_the_per_host_delay_with_plain_requests(web, project):
    base = web.serve({"*": page(), "/hang": replies.hang})
    expressions = ("get(u + '/1')", "Request(u + '/2')", "timeout(1.7, get(u + '/3'))")
    settings = {"DOWNLOAD_DELAY": 1, "RANDOMIZE_DOWNLOAD_DELAY": False}
    results = project(*expressions, u=base, settings=settings)
    assert [result.get("failed") for result in results] == [None] * 3
    assert sum(gaps(web.hits)) > 1.1


def test_the_limit_for_one_host_holds_with_no_delay(web, project):
    web.add("a.test", {"*": Reply(page(), delay=0.2)})
    project(*(f"get(a + '{n}')" for n in range(6)), settings={"CONCURRENT_REQUESTS_PER_DOMAIN": 2})
    assert web.hits[-1].at - web.hits[0].at >= 0.4
