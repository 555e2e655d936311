"""`scrapy crawl charliespider -a url=`, against the made-up web."""

import csv
import gzip
import signal
from collections import Counter
from xml.etree import ElementTree

import pytest

from tests.conftest import Runner
from tests.madeup import replies
from tests.madeup.processes import wait_until
from tests.madeup.replies import Reply, in_turn, page, redirect, text
from tests.madeup.web import Web
from tests.studies.links.virtual import NoAnswer
from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput
from webstudy.studies.links.plan import CHECK_ARGUMENTS, read_plan

SITE, OTHER = "http://site.test/docs/", "http://other.test/"


def typed(kind, body=""):
    return Reply(body, headers={"Content-Type": kind})


def no_head(status):
    async def reply(hit, writer):
        await (Reply("", status) if hit.method == "HEAD" else Reply("fine"))(hit, writer)

    return reply


async def needs_cookie(hit, writer):
    again = redirect("/docs/cookie", **{"Set-Cookie": "seen=1"})
    await (Reply("fine") if "seen" in hit.headers.get("cookie", "") else again)(hit, writer)


VIDEO = replies.endless(replies.head(200, {"Content-Type": "video/mp4"}), b"\0" * 9999)
# The link, what answers it, and the problem that it has.
CASES = [
    ("fine#here", "<p id=here>", None),
    ("fine#absent", None, "broken fragment"),
    ("gone", Reply("", 404), "broken missing"),
    ("withdrawn", Reply("", 410), "broken missing"),
    ("moved", redirect("fine", 301), "warning redirect"),
    ("old#here", redirect("fine"), None),
    ("old#absent", None, "broken fragment"),
    ("to-part#absent", redirect("fine#here"), None),
    ("to-gone", redirect("gone", 301), "broken missing"),
    ("loop", redirect("loop"), "broken redirect_loop"),
    ("cookie", needs_cookie, None),
    ("to-file", redirect("file:///etc/passwd"), "broken bad_redirect"),
    ("soft", "<h1>Not found</h1>", "warning soft_404"),
    ("busy", Reply("", 429, {"Retry-After": "0.1"}), "unverified rate_limited"),
    ("busy-once", in_turn(Reply("", 429, {"Retry-After": "0.1"}), "fine"), None),
    ("failing", Reply("", 500), "unverified server_error"),
    ("private/x", page(), "unverified robots"),
    ("film", VIDEO, None),
    ("paper.pdf#page=2", typed("application/pdf"), None),
    ("/above", page("/never"), None),
    ("/above-gone", Reply("", 404), "broken missing"),
    ("http://[", None, "broken invalid"),
    ("file:///C:/a.doc", None, "warning local_file"),
    *[(f"{OTHER}head-{status}", no_head(status), None) for status in (403, 404, 405, 500)],
    (f"{OTHER}plain", page("never"), None),
    (f"{OTHER}doc#here", page("never", body="<p id=here>"), None),
    (f"{OTHER}doc#absent", None, "warning fragment"),
    (f"{OTHER}gone", Reply("", 404), "broken missing"),
    (f"{OTHER}wall", Reply("", 403), "unverified blocked"),
    (f"{OTHER}back", redirect(f"{SITE}only-from-outside"), None),
    ("http://nowhere.test/", None, "broken dns"),
    ("http://closed.test/", None, "broken refused"),
    ("https://expired.test/", None, "unverified tls"),
    ("http://intranet.test/", None, "unverified private"),
]


def absolute(link):
    return link if ":" in link else f"http://site.test{link}" if link[0] == "/" else SITE + link


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    links = "\n".join(f'<a href="{link}">{link}</a>' for link, _, _ in CASES)
    hosts = {"site.test": {}, "other.test": {}}
    for link, reply, _ in CASES:
        if reply is not None:
            _, _, host, path = absolute(link).partition("#")[0].split("/", 3)
            hosts[host][f"/{path}"] = reply
    hosts["site.test"] |= {
        "/docs": redirect("/docs/", 301),
        "/docs/": f"{links}\n<link rel=stylesheet href=css/a.css><a href=big></a>",
        "/docs/css/a.css": typed("text/css", "\np { background: url(gone.png) }"),
        "/docs/big": page(body="words " * 700_000 + "<a href=gone>at the end</a>"),
        "/docs/only-from-outside": page("fine"),
        "/docs/lonely": page("lonelier"),
        "/docs/lonelier": page("lonely"),
        "/robots.txt": text(
            "User-agent: *\nDisallow: /docs/private\nSitemap: http://site.test/maps"
        ),
        "/maps": "<sitemapindex><sitemap><loc>http://site.test/map.gz</loc></sitemap></sitemapindex>",
        "/map.gz": gzip.compress(
            f"<urlset><url><loc>{SITE}lonely</loc></url><url><loc>{SITE}fine</loc></url>"
            "<url><loc>http://site.test/elsewhere</loc></url></urlset>".encode()
        ),
    }
    with Web(folder) as web:
        for name, pages in hosts.items():
            web.add(name, pages)
        web.add("closed.test", {}, http="refused")
        web.add("expired.test", page(), https="wrong name")
        web.add("intranet.test", page(), mapped=False)
        charlie = Runner(web, folder, "charliespider")
        given = {"url": SITE[:-1], "header": "X-Token: s3cret", "find": "video/*"}
        run = charlie("-O", folder / "rows.csv", **given)
        yield run, web, charlie


def test_each_case_gets_its_verdict(checked):
    run, _, _ = checked
    expected = {absolute(link): tuple(problem.split()) for link, _, problem in CASES if problem}
    assert run.problems == expected | {f"{SITE}css/gone.png": ("broken", "missing")}
    assert (run.status, run.stderr, run.summary["status"]) == (1, "", "complete")


def test_every_reference_has_its_row(checked):
    run, _, charlie = checked
    rows = run.rows("problems.csv")
    assert [list(row.values()) for row in rows if row["target"] == f"{SITE}gone"] == [
        ["broken", "missing", f"{SITE}gone", SITE, "3", "gone", "404", "404 Not Found"],
        [
            "broken",
            "missing",
            f"{SITE}gone",
            f"{SITE}big",
            "1",
            "at the end",
            "404",
            "404 Not Found",
        ],
    ]
    assert {row["detail"] for row in rows if row["kind"] == "redirect"} == {
        f"moved for good to {SITE}fine"
    }
    assert list(csv.DictReader((charlie.folder / "rows.csv").read_text().splitlines())) == rows


def test_each_url_is_fetched_once_and_nothing_outside_is_followed(checked):
    _, web, _ = checked
    fetched = Counter((hit.method, f"http://{hit.host}{hit.path}") for hit in web.hits)
    retried = {SITE + x for x in ("loop", "cookie", "busy", "busy-once", "failing")}
    assert {url for (_, url), n in fetched.items() if n > 1} == retried
    assert max(fetched.values()) == 2
    assert [x for x, url in fetched if url in (f"{OTHER}plain", "http://site.test/above")] == [
        "HEAD"
    ] * 2
    assert [method for method, url in fetched if url == f"{OTHER}doc"] == ["GET"]
    assert not [
        url for _, url in fetched if "never" in url or "elsewhere" in url or "private" in url
    ]


def test_the_login_goes_to_the_start_host_only_and_into_no_file(checked):
    run, web, _ = checked
    assert {hit.host for hit in web.hits if "x-token" in hit.headers} == {"site.test"}
    assert not [path for path in run.folder.iterdir() if b"s3cret" in path.read_bytes()]


def test_pages_known_only_from_the_sitemap_are_orphans(checked):
    pages = {row.pop("page"): list(row.values()) for row in checked[0].rows("pages.csv")}
    assert pages[f"{SITE}lonely"] == pages[f"{SITE}lonelier"] == ["1", "1", "", "1", "1", "1"]
    assert pages[f"{SITE}fine"] == ["2", "0", "1", "0", "", ""]
    assert checked[0].summary["orphans"] == 2


def test_find_junit_and_writing_the_reports_again(checked):
    run, _, charlie = checked
    assert [row["url"] for row in run.rows("found.csv")] == [f"{SITE}film"]
    suite = ElementTree.parse(run.folder / "junit.xml").find("testsuite")
    counts = [len(suite.findall(x)) for x in ("testcase", "*/failure", "*/skipped")]
    assert counts == [int(suite.get(key)) for key in ("tests", "failures", "skipped")]
    assert counts[1] == run.summary["targets"]["broken"]
    before = run.report()
    (run.folder / "report.html").unlink()
    assert charlie.report().report() == before


def test_one_page_and_no_other_host(web, charlie):
    links = ("next", f"{OTHER}gone", "away", "skipped.zip", "teapot", "moved")
    pages = {"/": redirect("/sub/"), "/sub/": page(*links), "/sub/next": page("gone")}
    pages |= {"/sub/away": redirect(OTHER), "/sub/teapot": Reply("", 418)}
    web.add("site.test", pages | {"/sub/moved": redirect("next", 308)})
    options = {"recursive": 0, "external": 0, "exclude": "*.zip", "accept": "410-420"}
    run = charlie(url="http://site.test/", cookie="id=1", **options)
    assert (run.status, run.problems) == (
        0,
        {"http://site.test/sub/moved": ("warning", "redirect")},
    )
    assert (web.looked_up, run.summary["not_checked"]) == ([], 3)
    assert {hit.headers.get("cookie") for hit in web.hits if "sub" in hit.path} == {"id=1"}


def test_a_link_that_never_answers_is_unverified(web, charlie, tmp_path):
    web.add("other.test", {"/slow": replies.hang})
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text(page(f"{OTHER}slow#part"))
    run = charlie(root=tmp_path / "site", settings={"DOWNLOAD_TIMEOUT": 0.3, "ROBOTSTXT_OBEY": 0})
    assert (run.status, run.problems) == (0, {f"{OTHER}slow": ("unverified", "timeout")})


def test_traps_end_and_the_report_says_so(virtual):
    days = {f"/day/{n}": page(f"/day/{n + 1}") for n in range(200)}
    run = virtual.check({"/": page("day/0", "deep/"), "*": page("deep/")} | days)
    assert (run.status, set(run.problems.values())) == (0, {("unverified", "limit")})
    assert set(run.problems) == {"http://site.test/day/100", "http://site.test/" + "deep/" * 5}
    assert "over 100 links from the start (max_depth)" in run.report()


@pytest.mark.parametrize(
    ("robots_txt", "message"),
    [
        (text("User-agent: *\nDisallow: /"), "forbidden by robots.txt"),
        (text("", 503), "robots.txt gave 503"),
    ],
)
def test_a_start_page_behind_robots_txt_is_never_a_clean_result(web, charlie, robots_txt, message):
    web.add("site.test", {"/robots.txt": robots_txt})
    run = charlie(url="http://site.test/")
    assert (run.status, run.summary["status"]) == (3, "incomplete")
    assert message in run.stderr
    assert "broken" not in run.stdout


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (text("plain"), "it is not HTML"),
        ("<h1>Not found</h1>", "a page that says not found"),
        (Reply("", 404), "404 Not Found"),
    ],
)
def test_a_start_page_that_cannot_be_read_is_never_a_clean_result(virtual, start, message):
    run = virtual.check({"/": start})
    assert (run.status, run.summary["status"], run.summary["broken"]) == (3, "incomplete", 0)
    assert message in run.stderr


def test_the_cache_keeps_other_hosts_good_answers_until_they_expire(web, charlie):
    expired = Reply("", headers={"Cache-Control": "max-age=0"})
    web.add("other.test", {"/good": page(), "/doc": "<p id=a>", "/expired": expired})
    web.add("site.test", page(*(OTHER + x for x in ("good", "doc#a", "doc#b", "expired", "gone"))))
    first = charlie(url="http://site.test/", cache=charlie.folder / "cache").problems
    web.hits.clear()
    assert charlie(url="http://site.test/", cache=charlie.folder / "cache").problems == first
    assert set(web.paths("other.test")) == {"/robots.txt", "/expired", "/gone"}
    assert "/" in web.paths("site.test")


def test_without_a_network_other_hosts_are_not_called_dead(virtual):
    unknown = {f"http://host{n}.test/": NoAnswer("dns") for n in range(10)}
    run = virtual.check({"/": page(*unknown)} | unknown)
    assert (run.status, set(run.problems.values())) == (0, {("unverified", "network")})


def test_ctrl_c_reports_what_is_known_as_incomplete(web, charlie):
    web.add("site.test", {"/": page("gone", "next"), "/next": Reply(page("slow"), delay=0.3)})
    web.hosts["site.test"].pages["/slow"] = replies.hang
    process = charlie.start(url="http://site.test/")
    wait_until(lambda: "/slow" in web.paths("site.test"))
    process.send_signal(signal.SIGINT)
    run = charlie.finish(process)
    assert (run.status, run.stderr, run.summary["status"]) == (3, "", "incomplete")
    assert list(run.problems) == ["http://site.test/gone"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "give the page to start from"),
        ({"url": "site.test"}, "must start with http"),
        ({"url": SITE, "exclude": "(a"}, "not a regular expression"),
        ({"url": SITE, "accept": "all"}, "a good value is accept="),
        ({"url": SITE, "header": "s3cret"}, "bad argument header or cookie"),
        ({"root": "no-such"}, "no such folder"),
    ],
)
def test_bad_arguments(given, message):
    with pytest.raises(BadInput, match=message) as error:
        read_plan(Arguments(given, CHECK_ARGUMENTS))
    assert "s3cret" not in str(error.value)


def test_a_bad_argument_stops_the_run_and_shows_no_secret(charlie):
    run = charlie(url=SITE, header="s3cret")
    assert (run.status, "bad argument" in run.stderr, "s3cret" in run.stderr) == (2, True, False)


def test_the_login_of_a_sitemap_in_robots_txt_is_in_no_file(web, charlie):
    robots = text("Sitemap: http://kim:hunter2@site.test/map.txt")
    sitemap = text("http://site.test/gone")
    web.add("site.test", {"/": page(), "/robots.txt": robots, "/map.txt": sitemap})
    run = charlie(url="http://site.test/")
    assert run.summary["broken"] == 1
    assert [x.name for x in run.folder.iterdir() if b"hunter2" in x.read_bytes()] == []
