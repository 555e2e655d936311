"""A check never passes what it has not checked, and never calls dead what may be alive."""

import gzip
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.madeup import replies
from tests.madeup.processes import Run, wait_until
from tests.madeup.replies import Reply, page, text
from tests.studies.links.virtual import NoAnswer
from webstudy.studies.links.checking import sitemaps

SITE = "http://site.test/"


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


@pytest.mark.parametrize(
    ("files", "given", "status", "message"),
    [
        ({}, {}, 2, "holds no file"),
        ({"README.md": "[x](y)"}, {}, 2, "holds no HTML or CSS file"),
        ({"index.html": ""}, {"exclude": "html"}, 2, "leaves out every page"),
        ({"index.html": "<p>long"}, {"settings": {"DOWNLOAD_MAXSIZE": 3}}, 3, "no file could be"),
    ],
)
def test_a_folder_with_nothing_to_read(charlie, tmp_path, files, given, status, message):
    run = charlie(root=write(tmp_path / "site", files), **given)
    assert (run.status, message in run.stderr, run.folder.exists()) == (status, True, status == 3)


def test_links_above_the_base_extensions_and_two_excludes(charlie, tmp_path):
    links = ("/style.css", "/v2/guide/", "/", "/shop", "about", "about/", "one.zip", "two.zip")
    files = {"index.html": page(*links), "style.css": "", "guide/index.html": "", "about.html": ""}
    run = charlie(
        *("-a", "exclude=one", "-a", "exclude=(?i)TWO"),
        root=write(tmp_path / "site", files),
        base_url=f"{SITE}v2/docs/",
        external=0,
        extensions="html",
    )
    assert {url.removeprefix(SITE): kind for url, (_, kind) in run.problems.items()} == {
        "style.css": "missing",
        "v2/guide/": "missing",
        "v2/docs/about/": "missing",
        "": "unchecked",
        "shop": "unchecked",
    }
    assert run.summary["why_not_checked"] == {
        "outside the checked folder": 2,
        "left out by include or exclude": 2,
    }


def test_our_own_reports_are_not_checked_and_scripts_are_no_orphans(charlie, tmp_path):
    files = {"index.html": page("gone", "old/report.html"), "lost.html": ""}
    root = write(tmp_path / "site", files | {"chunk.js": "", "a.js.map": "", "robots.txt": ""})
    for out in ("site/old", "site", "site"):
        run = charlie(root=root, out=out)
    assert list(run.problems) == [f"{root.as_uri()}/gone"]
    assert {row["page"]: row["orphan"] for row in run.rows("pages.csv")} == {
        **dict.fromkeys(("a.js.map", "chunk.js", "robots.txt"), ""),
        "index.html": "0",
        "lost.html": "1",
    }
    assert "webstudy's own reports were left out: old/" in run.stdout


def test_a_site_that_stops_listening_leaves_its_pages_unverified(web, charlie):
    closes = {"Connection": "close"}

    async def go_down(hit, writer):
        web.stop_listening()
        await Reply(page("a", "b", "c"), headers=closes)(hit, writer)

    pages = {"/": Reply(page("last"), headers=closes), "/last": go_down}
    web.add("site.test", pages | {"*": Reply("", 404, closes)})
    run = charlie(url=SITE)
    assert {severity for severity, _ in run.problems.values()} == {"unverified"}
    assert (run.status, run.summary["status"], len(run.problems)) == (3, "incomplete", 3)
    for said in (run.stderr, run.report(), charlie.report().report()):
        assert "http://site.test stopped answering during the run" in said


@pytest.mark.parametrize("failure", [Reply("", 503), Reply("", 400), NoAnswer("reset")], ids=repr)
def test_a_site_that_goes_down_leaves_its_pages_unverified(virtual, failure):
    pages = {"/": page("last"), "/last": [page("a", "b", "c"), failure], "*": failure}
    run = virtual.check(pages)
    assert {severity for severity, _ in run.problems.values()} == {"unverified"}
    assert (run.status, run.summary["status"], len(run.problems)) == (3, "incomplete", 3)
    for said in (run.stderr, run.report()):
        assert "http://site.test stopped answering during the run" in said


def test_a_site_of_which_only_the_start_page_is_served(virtual):
    assert virtual.check({"/": page(*range(10)), "*": Reply("", 502)}).status == 3


def test_a_limit_neither_counts_as_checked_nor_makes_orphans(virtual):
    pages = {"/": page("a", "http://other.test/"), "/a": page("b"), "/b": page("c"), "/c": page()}
    run = virtual.check(pages | {"/sitemap.xml": text(f"{SITE}c\n")}, max_depth=1, external=0)
    assert run.summary["checked"] == len(virtual.fetches) == 4
    assert run.summary["why_not_checked"] == {"past a limit": 1, "on other hosts": 1}
    assert [row["orphan"] for row in run.rows("pages.csv")] == ["0", "0", ""]
    assert "orphans are unknown, since a limit has left pages unread" in run.summary["notices"]


def test_a_stopped_or_killed_rerun_keeps_the_complete_check_and_does_not_pass_for_it(web, charlie):
    pages = {"/": page("hub", "gone"), "/hub": page("deep"), "/deep": page()}
    web.add("site.test", pages | {"/sitemap.xml": text(f"{SITE}deep")})
    first = charlie(url=SITE)
    reports = {name: (first.folder / name).read_bytes() for name in ("report.html", "pages.csv")}
    kept = Run(0, "", "", first.folder / "last-complete")
    web.hosts["site.test"].pages |= {"/hub": replies.hang, "/deep": page("deeper")}
    web.hosts["site.test"].pages["/deeper"] = replies.hang
    for stop in (signal.SIGKILL, signal.SIGINT):
        web.hits.clear()
        process = charlie.start(url=SITE)
        wait_until(lambda: "/deeper" in web.paths("site.test"))
        wait_until(lambda: stored_urls(first.folder) >= 6)
        process.send_signal(stop)
        run = charlie.finish(process)
        assert (run.summary["status"], kept.summary["status"]) == ("incomplete", "complete")
        assert {name: (kept.folder / name).read_bytes() for name in reports} == reports
        assert 'href="last-complete/report.html"' in run.report()
    assert (run.summary["orphans"], "orphans are unknown" in run.stdout) == (0, True)
    assert run.summary["faults"] == ["the check was stopped before its end"]
    assert run.summary["why_not_checked"] == {"not reached before the check ended": 2}
    assert charlie.report(out="run/last-complete").summary["broken"] == 1
    web.hosts["site.test"].pages |= pages
    assert (charlie(url=SITE).summary["status"], kept.folder.exists()) == ("complete", False)


def stored_urls(folder):
    with closing(sqlite3.connect(folder / "links.sqlite")) as store:
        return store.execute("SELECT count() FROM urls").fetchone()[0]


ATOM = "http://www.w3.org/2005/Atom"
LISTS = {
    "text": f"\ufeff{SITE}a\r\n\r\n# no URL\r\n {SITE}b ".encode(),
    "gzip": gzip.compress(f"{SITE}a\n{SITE}b".encode()),
    "prefix": f"""<s:urlset xmlns:s="urn:s" xmlns:i="urn:i"><s:url><s:loc>{SITE}a</s:loc>
        <i:image><i:loc>{SITE}x</i:loc></i:image></s:url>
        <s:url><s:loc><![CDATA[ {SITE}b ]]></s:loc></s:url></s:urlset>""".encode(),
    "undeclared prefix": f"<s:urlset><s:url><s:loc>{SITE}a</s:loc></s:url><s:url><s:loc>b".encode(),
    "late start": f"""\n<?xml version="1.0"?><!--{" " * 3000}--><urlset>
        <url><loc>{SITE}a</loc></url><url><loc>{SITE}b</loc></url></urlset>""".encode(),
    "utf-16": "<urlset><url><loc>a</loc></url><url><loc>b</loc></url></urlset>".encode("utf-16"),
    "rss": f"""<rss><channel><link>{SITE}x</link><item><link>{SITE}a</link></item>
        <item><link>{SITE}b</link></item></channel></rss>""".encode(),
    "atom": f"""<feed xmlns="{ATOM}"><link href="x"/><entry><link href="a"/><link rel="edit"
        href="x"/></entry><entry><link rel="alternate" href="b"/></entry></feed>""".encode(),
}


@pytest.mark.parametrize("kind", LISTS)
def test_every_kind_of_sitemap(kind):
    links = sitemaps.sitemap_links(LISTS[kind], f"{SITE}map")
    assert [link.target for link in links] == [f"{SITE}a", f"{SITE}b"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (gzip.compress(SITE.encode() * 10), "it has over 100 bytes"),
        (b"\x1f\x8b\x08" + b"\xff" * 20, "it cannot be decompressed"),
    ],
    ids=["too large", "corrupt"],
)
def test_a_sitemap_that_cannot_be_decompressed_is_an_error(monkeypatch, body, why):
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_BYTES", 100)
    with pytest.raises(ValueError, match=why):
        sitemaps.sitemap_links(body, SITE)


def test_a_named_sitemap_that_gives_nothing_is_reported(web, charlie):
    named = "".join(f"Sitemap: {url}\n" for url in (f"{SITE}gone", f"{SITE}html", "http://o.test/"))
    web.add("site.test", {"/": page(), "/html": page(), "/robots.txt": text(named)})
    assert sorted(charlie(url=SITE).summary["notices"]) == [
        "the sitemap http://o.test/ was not used: it is on another host",
        f"the sitemap {SITE}gone was not used: 404 Not Found",
        f"the sitemap {SITE}html was not used: it lists no URL as XML, RSS, Atom or text",
    ]
