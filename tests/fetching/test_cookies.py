"""A cookie goes only to the hosts that RFC 6265 allows."""

from functools import partial

import pytest
from scrapy import Request
from scrapy.downloadermiddlewares import cookies as stock
from scrapy.http import Response

from tests.madeup.replies import Reply, page, redirect
from webstudy.fetching.cookies import StrictCookieJar
from webstudy.runs.arguments import Arguments
from webstudy.studies.links.checking.visiting import Login
from webstudy.studies.links.plan import CRAWL_ARGUMENTS, read_plan


@pytest.fixture
def middleware(monkeypatch):
    monkeypatch.setattr(stock, "_split_domain", None)  # it would download the list of suffixes
    middleware = stock.CookiesMiddleware()
    middleware.jars.default_factory = StrictCookieJar
    return middleware


def gets_a_cookie(middleware, host):
    request = Request(host if "://" in host else f"http://{host}/")
    middleware.process_request(request)
    return "Cookie" in request.headers


@pytest.mark.parametrize(
    ("setter", "attributes", "allowed", "refused"),
    [
        ("a.test", "", "a.test a.test:81 https://a.test/", "www.a.test x.y.a.test ba.test"),
        ("www.a.test", "", "www.a.test", "a.test x.www.a.test"),
        ("a.test", "Version=1", "a.test", "www.a.test"),
        ("localhost", "", "localhost", "a.localhost a.localhost.local"),
        ("localhost", "Domain=localhost", "localhost", "a.localhost"),
        ("127.0.0.1", "Domain=127.0.0.1", "127.0.0.1", "127.0.0.2"),
        ("www.a.test", "Domain=A.test", "a.test x.y.a.test", "ba.test"),
        ("a.test", "Domain=b.test", "", "a.test b.test"),
        ("a.test", "Domain=test", "", "a.test b.test"),
        ("a.test.", "Domain=test.", "", "b.test."),
        ("a.co.uk", "Domain=.co.uk", "", "a.co.uk b.co.uk"),
        ("a.bank.in", "Domain=bank.in", "", "a.bank.in b.bank.in"),
        ("github.io", "Domain=github.io", "github.io", "a.github.io"),
        ("a.test", "Secure", "https://a.test/", "a.test"),
    ],
)
def test_which_hosts_get_a_sites_cookie(middleware, setter, attributes, allowed, refused):
    request = Request(f"https://{setter}/")
    headers = {"Set-Cookie": f"k=v; {attributes}"}
    middleware.process_response(request, Response(request.url, headers=headers))
    hosts = f"{allowed} {refused}".split()
    assert list(filter(partial(gets_a_cookie, middleware), hosts)) == allowed.split()


def test_a_users_cookie_stays_with_the_host_and_the_https_that_it_was_given_for(middleware):
    middleware.process_request(Request("https://a.test/", cookies={"k": "v"}))
    hosts = ["https://a.test/", "https://www.a.test/", "http://a.test/"]
    assert [gets_a_cookie(middleware, host) for host in hosts] == [True, False, False]


def test_a_secure_cookie_that_joins_a_login_is_not_sent_over_http():
    given = {"url": "http://a.test/", "cookie": "id=1"}
    login = Login(read_plan(Arguments(given, CRAWL_ARGUMENTS)))
    headers = {"Set-Cookie": ["key=2; Path=/; SECURE", "plain=secure"]}
    login.keep_cookies("https://a.test/", Response("https://a.test/", headers=headers))
    assert login.headers_for("https://a.test/") == {"Cookie": "id=1; key=2; plain=secure"}
    assert login.headers_for("http://a.test/") == {"Cookie": "id=1; plain=secure"}
    assert login.headers_for("https://www.a.test/") == {}


def test_in_another_project_only_legs_are_held_to_the_rule(web, project):
    web.add("a.test", {"/": redirect("http://www.a.test/leg", **{"Set-Cookie": "k=v"}), "*": "ok"})
    given = "get(a).request(cookies={'mine': '1'})"
    project(given, "get(a + 'own')", "Request('http://www.a.test/plain')", in_turn=True)
    assert {hit.path: hit.headers.get("cookie") for hit in web.hits} == {
        "/": "mine=1",
        "/leg": None,
        "/own": "mine=1; k=v",
        "/plain": "mine=1; k=v",
    }


def test_a_spider_keeps_a_sites_cookie_from_its_subdomains(web, charlie):
    start = Reply(page("/own", "http://blog.a.test/"), headers={"Set-Cookie": "k=v"})
    web.add("a.test", {"/": start, "/own": page()})
    web.add("blog.a.test", page())
    assert charlie(url="http://a.test/").status == 0
    assert {hit.host for hit in web.hits if "cookie" in hit.headers} == {"a.test"}
    assert "/" in web.paths("blog.a.test")
    assert set(web.looked_up) <= {"a.test", "blog.a.test"}
