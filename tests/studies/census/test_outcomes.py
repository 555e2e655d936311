"""One crawl of a web that has every outcome, directly and through a proxy."""

import gzip

import pytest
from scrapy.resolver import CachingThreadedResolver
from scrapy.settings import Settings

from tests.conftest import Runner
from tests.madeup import replies
from tests.madeup.replies import Reply, page, redirect, text
from tests.madeup.web import LIVE, REFUSING, Web
from webstudy.fetching.resolver import has_custom_resolver
from webstudy.studies.census.live.outcomes import MEANINGS

SETTINGS = {"DOWNLOAD_MAXSIZE": 1_000_000}
EXPECTED = {}
NEEDS_DIRECT_CONNECTIONS = (
    "nowhere.com",
    "inward-by-name.com",
    "moved-nowhere.com",
    "servfail.com",
)


def populate(web):
    def site(outcome, name, pages, **options):
        EXPECTED[name] = outcome
        if pages is not None:
            web.add(name, pages, **options)

    site("ok", "plain.com", page(title="Plain"))
    site("ok", "http-only.com", page(), https="refused")
    site("ok", "bad-certificate.com", page(), https="wrong name")
    site("ok", "bare.com", page())
    del web.hosts["www.bare.com"]
    site("ok", "robots-403.com", {"/": page(), "/robots.txt": text("Disallow: /", 403)})
    site("ok", "robots-loop.com", {"/": page(), "/robots.txt": redirect("/robots.txt")})
    site("ok", "xhtml.com", Reply(page(), headers={"Content-Type": "application/xhtml+xml"}))
    site("ok", "odd-charset.com", Reply(page(), headers={"Content-Type": "text/html;charset=x"}))
    site("ok", "cookie.com", {"/": needs_cookie})
    site("ok", "refreshing.com", '<meta http-equiv="refresh" content="5; url=/">' + page())
    site("ok", "news.com", page(body="<p>This domain is for sale, he said. " + "Words. " * 400))
    site("ok", "bad-refresh.com", '<meta http-equiv=refresh content="0;url=http://[">')
    site("ok", "long-header.com", Reply(page(), headers={"X-Policy": "x" * 50_000}))
    site("parked", "to-sale.com", redirect("https://for-sale.com/"))
    site("dns", "nowhere.com", None)
    site("dns_error", "servfail.com", page(), address="SERVFAIL", mapped=False)
    site("ok", "two-addresses.com", page(), address=f"{REFUSING} ::1 {LIVE}", mapped=False)
    site("dns", "moved-nowhere.com", redirect("http://gone.com/"), https="refused")
    site("refused", "closed.com", page(), http="refused", https="refused")
    site("reset", "reset.com", {"/": replies.reset})
    site("reset", "robots-reset.com", {"/": page(), "/robots.txt": replies.reset})
    site("reset", "cut.com", replies.raw(replies.head(200, {"Content-Length": 99}) + b"<p>"))
    site("tls", "tls.com", page(), http="refused", https="wrong name")
    site("limit", "loop.com", {"/": redirect("/a"), "/a": redirect("/")})
    site("limit", "flood.com", {"/": replies.flood})
    site("limit", "headers.com", {"/": replies.endless_headers})
    bomb = gzip.compress(b" " * 5_000_000)
    site("limit", "bomb.com", Reply(bomb, headers={"Content-Encoding": "gzip"}))
    site("private", "inward.com", redirect(f"http://127.0.0.1:{web.ports['http']}/secret"))
    site("private", "inward-hex.com", redirect(f"http://0x7f.1:{web.ports['http']}/secret"))
    site("private", "inward-by-name.com", redirect("http://intranet.test/secret"))
    web.add("intranet.test", {"*": page()}, mapped=False)
    site("robots", "robots.com", {"/": page(), "/robots.txt": text("User-agent: *\nDisallow: /")})
    site("robots", "robots-503.com", {"/": page(), "/robots.txt": text("", 503)})
    site("blocked", "forbidden.com", Reply("No", 403))
    site("blocked", "busy.com", Reply("Slow down", 429))
    site("blocked", "challenge.com", Reply("", 503, {"cf-mitigated": "challenge"}))
    site("blocked", "wall.com", "<title>Just a moment...</title>")
    site("http_error", "missing.com", {})
    site("http_error", "broken.com", Reply("Oops", 500), https="wrong name")
    site("http_error", "empty.com", Reply("", 204))
    site("http_error", "to-file.com", redirect("file:///etc/passwd"))
    site("http_error", "bad-location.com", redirect("http://[/"))
    site("http_error", "bad-gzip.com", Reply("plain", headers={"Content-Encoding": "gzip"}))
    site("http_error", "not-http.com", replies.raw(b"220 mail server ready\r\n\r\n"))
    site("not_html", "pdf.com", Reply("%PDF", headers={"Content-Type": "application/pdf"}))
    video = replies.head(200, {"Content-Type": "video/mp4", "Content-Encoding": "br"})
    site("not_html", "video.com", replies.endless(video, b"\0" * 9999))
    site("parked", "for-sale.com", "<title>for-sale.com is for sale</title>" + replies.DATA_TABLE)
    site("parked", "market.com", {"*": redirect("https://www.hugedomains.com/?d=market.com")})
    site("parked", "lander.com", '<script>window.location.href="/lander"</script>')
    site("placeholder", "new-server.com", "<title>Welcome to nginx!</title><h1>Welcome to nginx!")
    site("placeholder", "unpaid.com", Reply("<title>Account Suspended</title>", 503))
    site("blocked", "robots-429.com", {"/": page(), "/robots.txt": text("", 429)})
    site("duplicate", "alias.com", redirect("https://www.plain.com/"))
    site("duplicate", "meta.com", '<meta http-equiv=refresh content="0;url=//www.plain.com/">')
    site("ok", "first.com", redirect("https://shop.unlisted.org/"))
    site("duplicate", "second.com", redirect("https://www.unlisted.org/"))
    site("ok", "to-ann.com", redirect("https://ann.github.io/"))
    site("ok", "to-bob.com", redirect("https://bob.github.io/"))
    for name in ("shop.unlisted.org", "unlisted.org", "ann.github.io", "bob.github.io"):
        web.add(name, page())


async def needs_cookie(hit, writer):
    reply = Reply(page()) if "cookie" in hit.headers else redirect("/", **{"Set-Cookie": "a=1"})
    await reply(hit, writer)


def expected():
    return {name.removeprefix("www."): outcome for name, outcome in EXPECTED.items()}


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outcomes")
    with Web(folder) as web:
        populate(web)
        yield Runner(web, folder)(names=reversed(EXPECTED), settings=SETTINGS), web


def test_every_name_gets_its_outcome(crawl):
    run, _ = crawl
    assert (run.status, run.stderr) == (0, ""), run.stderr
    assert run.outcomes == expected()
    tested_elsewhere = {"pending", "not_archived", "timeout"}
    assert set(run.outcomes.values()) == set(MEANINGS) - tested_elsewhere


def test_hosts_that_never_finish_time_out_directly_and_through_a_proxy(web, census):
    web.add("www.firewalled.com", page(), https="silent")
    web.add("www.hang.com", {"/": replies.hang}, http="refused")
    web.add("www.drip.com", {"/": replies.drip}, http="refused")
    web.add("www.robots-hang.com", {"/robots.txt": replies.hang}, http="refused")
    (census.folder / "slow.txt").write_text("\n".join(web.hosts))
    options = {"domains": census.folder / "slow.txt", "settings": {"DOWNLOAD_TIMEOUT": 1.5}}
    routes = ("direct", "proxy")
    started = {out: census.start(out=out, proxy=out == "proxy", **options) for out in routes}
    for out, process in started.items():
        run = census.finish(process, out)
        assert (run.status, run.stderr) == (0, "")
        assert run.outcomes == {
            "firewalled.com": "ok",
            **dict.fromkeys(("hang.com", "drip.com", "robots-hang.com"), "timeout"),
        }


def test_only_ok_sites_are_counted(crawl):
    run, _ = crawl
    reached = list(expected().values()).count("ok")
    total = run.summary["total"]
    assert (total["sites"], total["sites_reached"]) == (len(EXPECTED), reached)
    assert total["pages"] == run.summary["outcomes"]["ok"] == reached
    assert {row["pages"] for row in run.sites.values() if row["outcome"] != "ok"} == {"0"}


def test_the_first_address_that_works_is_surveyed(crawl):
    sites = crawl[0].sites
    assert sites["plain.com"]["final_url"] == "https://www.plain.com/"
    assert sites["plain.com"]["title"] == "Plain"
    assert sites["bare.com"]["final_url"] == "https://bare.com/"
    assert sites["bad-certificate.com"]["final_url"] == "http://www.bad-certificate.com/"
    assert sites["alias.com"]["final_url"] == "https://www.plain.com/"


def test_a_refusal_is_not_gone_round(crawl):
    _, web = crawl
    assert web.paths("robots.com") == ["/robots.txt"]
    assert web.paths("robots-503.com") == web.paths("robots-429.com") == ["/robots.txt"] * 4
    assert web.paths("forbidden.com") == web.paths("challenge.com") == ["/robots.txt", "/"]
    assert web.paths("missing.com").count("/") == 4


def test_private_addresses_and_name_markets_are_not_visited(crawl):
    _, web = crawl
    assert not [hit for hit in web.hits if hit.host in ("127.0.0.1", "intranet.test")]
    assert "intranet.test" in web.looked_up
    assert "www.hugedomains.com" not in web.looked_up


def test_failures_are_explained(crawl):
    details = {row["site"]: row["detail"] for row in crawl[0].rows("failures.csv")}
    assert "500 Internal Server Error" in details["broken.com"]
    assert "robots.txt" in details["robots-reset.com"]
    assert "DOWNLOAD_MAXSIZE" in details["bomb.com"]


def test_through_a_proxy(web, census):
    populate(web)
    names = [name for name in expected() if name not in NEEDS_DIRECT_CONNECTIONS]
    run = census(names=names, settings=SETTINGS, proxy=True)
    assert run.outcomes == {name: expected()[name] for name in names}
    assert {hit.scheme for hit in web.hits} == {"proxy", "tunnel"}
    assert web.looked_up == []
    assert not [hit for hit in web.hits if hit.path == "/secret"]


def test_a_typed_host_may_be_private_but_a_generated_one_may_not(web, census):
    web.add("aaa.com", page("/more"), mapped=False)
    web.add("aab.com", page())
    assert census(range="aaa-aab").outcomes == {"aaa.com": "private", "aab.com": "ok"}
    assert web.paths("aaa.com") == []
    base = web.serve({"/": redirect("http://www.aaa.com/")})
    run = census(names=["aaa.com", base], out="typed")
    assert run.outcomes == {"aaa.com": "ok", base.removeprefix("http://"): "duplicate"}


class OwnResolver(CachingThreadedResolver):
    pass


def test_only_a_resolver_of_ones_own_makes_a_range_trusted(web, census):
    web.add("aaa.com", page(), mapped=False)
    settings = {"TWISTED_DNS_RESOLVER": f"{__name__}.OwnResolver"}
    assert census(range="aaa-aaa", settings=settings).outcomes == {"aaa.com": "ok"}


@pytest.mark.parametrize("resolver", [CachingThreadedResolver, OwnResolver])
def test_a_resolver_may_be_given_as_a_class(resolver):
    settings = Settings({"TWISTED_DNS_RESOLVER": resolver})
    assert has_custom_resolver(settings) == (resolver is OwnResolver)
