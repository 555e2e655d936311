"""The front with real TLS, and with the report of a delivery to a real server."""

import ssl

import trustme

from tests.conftest import Runner
from tests.madeup.replies import page, redirect
from tests.studies.feeds import news
from tests.studies.feeds.customers import PASSWORD, STORIES, ftp_server
from webstudy.algebra import Page


def test_a_check_and_a_highlight_over_https(web, serve):
    self_made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("forged.test").configure_cert(self_made)
    web.add("forged.test", {"/": "word"}, tls=self_made)
    links = page("gone", "https://forged.test/")
    web.add("site.test", {"/": links, "/old": redirect("/new"), "/new": "a word <a href=/>b</a>"})
    site = serve()
    job = site.post("check", url="https://site.test/", recursive="on", external="on")

    marked = Page(site.get("highlight", url="https://site.test/old", word="word").text)
    assert [mark.text for mark in marked.elem("mark")] == ["word"]
    assert marked.elem("base")[0].link == "https://site.test/new"
    assert "url=https%3A%2F%2Fsite.test%2F&" in marked.elem("a")[0].link
    refused = site.get("highlight", url="https://forged.test/", word="word")
    assert (refused.status_code, "(tls)" in refused.text) == (502, True)

    problems = site.outcome(job).url.removeprefix(site.url).replace("report.html", "problems.csv")
    assert "missing,https://site.test/gone" in site.get(problems).text
    assert "tls,https://forged.test/" in site.get(problems).text
    assert {(hit.scheme, hit.host) for hit in web.hits} == {("https", "site.test")}


def test_makefeeds_report_after_a_delivery_to_a_server(tmp_path, web, serve):
    with ftp_server(tmp_path / "ftp", ["acme"]) as ftp:
        feeds = {"acme": ftp.feed("acme", "ftps"), "wrong": ftp.feed("acme", password="hunter2")}
        news.put(tmp_path, {"feeds.toml": news.toml(feeds), **STORIES})
        makefeed = Runner(web, tmp_path, "makefeed")
        makefeed(config=tmp_path / "feeds.toml", out="reports/news", env=ftp.env)
    (archive,) = ftp.names("acme")
    site = serve()
    front, report = site.get(kind="MakeFeed").text, site.get("reports/news/report.html").text
    assert "It did not deliver 1 feed" in front
    assert f"127.0.0.1:{ftp.port}/{archive}" in Page(report).text
    assert "530" in Page(report).text
    for link in Page(report).elem("a"):
        href = link.attrib["href"]
        answer = site.get("" if href == "/" else f"reports/news/{href}")
        assert answer.status_code == 200
        assert [x for x in (PASSWORD, "hunter2") if x in answer.text + report] == []
