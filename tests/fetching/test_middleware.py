"""Services in somebody else's project, over real sockets."""

import gzip

from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler

from tests.madeup import replies
from tests.madeup.replies import Reply, page, redirect, text


def test_requests_are_sent_as_described(web, project):
    web.add("a.test", {"*": Reply(gzip.compress(b"hello"), headers={"Content-Encoding": "gzip"})})
    results = project(
        "get(a + 'p//q?x=[|]', params={'q': 'é &'}, headers={'X-A': 1})",
        "post(a, data={'q': ['1', '2']}).request(headers={'X-B': 'all'}, cookies={'k': 'v'})",
        "head(a)",
        in_turn=True,
    )
    assert [result["text"] for result in results] == ["hello", "hello", ""]
    got, posted, headed = web.hits
    assert (got.method, got.path, got.body) == ("GET", "/p//q?x=[|]&q=%C3%A9+%26", b"")
    assert (posted.method, posted.body, headed.method) == ("POST", b"q=1&q=2", "HEAD")
    assert posted.headers["content-type"] == "application/x-www-form-urlencoded"
    assert (got.headers["x-a"], posted.headers["x-b"], posted.headers["cookie"]) == (
        "1",
        "all",
        "k=v",
    )
    assert got.headers["user-agent"].startswith("Scrapy/")


def test_a_cut_compressed_body_fails_although_its_length_is_right(web, project):
    cut = gzip.compress(page().encode())[:-20]
    web.add("a.test", {"*": Reply(cut, headers={"Content-Encoding": "gzip"})})
    (result,) = project("get(a)")
    assert "the compressed body is cut short" in str(result)


def test_failures_wins_and_stats(web, project):
    web.add("a.test", {"/": Reply("", 503), "/hang": replies.hang, "/drip": replies.drip})
    web.add("b.test", {"/": "no table", "/late": replies.in_turn(replies.reset, page())})
    results = project(
        "fallback(get(a), timeout(0.3, get(a + 'hang')), get(c), check(get(b), has_table))",
        "retry(get(b + 'late'), backoff=0).request(meta={'mine': 1})",
        "limit(0.3, 10_000, get(a + 'drip'))",
        in_turn=True,
        settings={"CONCURRENT_REQUESTS": 1},
    )
    assert results[0]["failed"] == ["status", "timeout", "dns", "check"]
    assert "http://a.test/ status (503 Service Unavailable)" in results[0]["text"]
    assert results[1]["url"] == "http://b.test/late"
    assert "mine" in results[1]["meta"]
    assert not [key for key in results[1]["meta"] if key.startswith(("dont_", "allow_"))]
    assert results[2]["failed"] == ["slow"]
    assert web.paths("a.test").count("/") == 1  # Scrapy's own retries do not multiply ours
    stats = project.report["stats"]
    assert [stats[f"services/{key}"] for key in ("wins", "failures", "timeouts")] == [1, 2, 1]
    assert stats["services/legs"] - stats.get("services/retries", 0) == 6
    assert stats["response_received_count"] == 1


def test_other_requests_stay_as_they_were(web, project):
    pages = {"/robots.txt": text("", 503), "/": Reply("", 503, {"Retry-After": "500"})}
    base = web.serve(pages)
    (plain,) = project("Request(u)", u=f"{base}/", settings={"ROBOTSTXT_OBEY": True}, quiet=False)
    assert plain["failed"] == "HttpError"
    assert [hit.path for hit in web.hits] == ["/robots.txt"] * 3 + ["/"] * 3


def test_legs_pass_through_redirects_and_cookies_each_for_its_own_host(web, project):
    web.add("a.test", {"/": redirect("http://b.test/in"), "/again": page()})
    web.add("b.test", {"*": Reply(page(), headers={"Set-Cookie": "b=1"})})
    results = project("get(a)", "get(a + 'again')", "get(b)", in_turn=True)
    assert (results[0]["url"], "redirect_urls" in results[0]["meta"]) == ("http://b.test/in", True)
    assert [hit.headers.get("cookie") for hit in web.hits] == [None, None, None, "b=1"]


def test_legs_pass_through_the_cache_each_under_its_own_url(web, project, tmp_path):
    web.add("b.test", "from b")
    settings = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    results = project(
        "fallback(get(a), get(b))", "get(b)", "get(a)", in_turn=True, settings=settings
    )
    assert [result.get("failed") or result["text"] for result in results] == [
        "from b",
        "from b",
        ["dns"],
    ]
    assert len(web.hits) == 1


def test_legs_pass_through_a_proxy(web, project):
    web.add("a.test", {"/": redirect("https://a.test/in"), "/in": "in"})
    assert project("get(a)", proxy=True)[0]["text"] == "in"
    assert [hit.scheme for hit in web.hits] == ["proxy", "tunnel"]


class Shouting(HTTP11DownloadHandler):
    async def download_request(self, request):
        response = await super().download_request(request)
        return response.replace(body=response.body.upper())


def test_legs_use_the_projects_own_download_handler(web, project):
    base = web.serve({"/": "fine", "/hang": replies.hang})
    handlers = {"http": f"{__name__}.Shouting"}
    expression = "fallback(timeout(0.5, get(u + '/hang')), get(u))"
    (result,) = project(expression, u=base, settings={"DOWNLOAD_HANDLERS": handlers})
    assert result["text"] == "FINE"


def test_a_mistake_in_a_test_is_logged_even_if_the_errback_swallows_it(web, project):
    web.add("a.test", page())
    (result,) = project("retry(check(get(a), lambda response: response + 1))", quiet=False)
    assert (result["failed"], len(web.hits)) == ("TypeError", 1)
    assert "unsupported operand" in project.log


def test_without_the_add_on_the_error_says_what_to_add(web, project):
    assert project("get(a)", settings={"ADDONS": {}}, quiet=False) == []
    assert 'ADDONS = {"webstudy.fetching.Services": 100}' in project.log


def test_a_retry_goes_past_the_cache_and_a_url_may_carry_a_password(web, project, tmp_path):
    web.add("a.test", {"/": replies.in_turn(Reply("", 500), "mended")})
    settings = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    (result,) = project("retry(get('http://me:p%40ss@a.test/'), backoff=0)", settings=settings)
    assert (result["text"], result["url"]) == ("mended", "http://a.test/")
    assert web.hits[-1].headers["authorization"] == "Basic bWU6cEBzcw=="
