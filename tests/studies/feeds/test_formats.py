"""One run makes a feed in every format, from plain, awkward and random stories."""

import json
import random
import shutil
import subprocess
from types import SimpleNamespace

import feedparser
import pytest
from lxml import etree

from tests.conftest import missing
from tests.madeup.web import Web
from tests.studies.feeds import news
from tests.studies.feeds.conftest import MakeFeedRunner
from tests.studies.feeds.news import AS_READ, AWKWARD, FORMATS
from tests.studies.feeds.schemas import ninjs_validator, nitf_schema
from tests.studies.feeds.test_editions import HEBREW, edition_of, story
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.editions.edition import DELIVERED, FAILED, Edition
from webstudy.studies.feeds.readers.documents import read_document
from webstudy.studies.feeds.reports import delivered_archives
from webstudy.studies.feeds.story import CANCELED

SOUP = (
    *("<p>", "</p>", "<b>", "</b>", "<i>", "<sup>", "</sup>", "<code>", "<del>", "<br>", "<hr>"),
    *("<ul>", "<ol>", "<li>", "</ul>", "<dl><dt>", "<dd>", "<h3>", "</h3>", "<pre>", "</pre>"),
    *("<table>", "<caption>", "<tr>", "<td colspan=2>", "<th>", "</table>", "<blockquote>"),
    *("</blockquote>", "<a href='/a b?{c}|$d&e'>", "</a>", '<img src=p.png alt="\'<">', "<q>"),
    *("$5 ", "€ 😀 ", "]]> ", "&lt;b&gt; ", "word ", "text ", " ", "{}"),
)
STORIES = 62
TWIN = "twin_of_nitf_with_a_name_too_long_for_a_phone"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    dice = random.Random(3)
    soups = (
        news.item(f"Soup {n}", "".join(dice.choices(SOUP, k=60)), link=f"http://a.test/{n}|é[%")
        for n in range(STORIES - 2)
    )
    files = {
        "stories/awkward.txt": news.wire(
            f"\a{AWKWARD}", AWKWARD, "$5", byline=AWKWARD, category="R&D", language="en_GB"
        ),
        "stories/bare.rss": news.rss("<item><title>Only a 'headline'</title></item>"),
        "stories/soup.rss": news.rss(*soups),
    }
    folder = tmp_path_factory.mktemp("formats")
    with Web(folder) as web:
        makefeed = MakeFeedRunner(web, folder, "makefeed")
        feeds = {name: {"format": name} for name in FORMATS}
        topics = {"all": {"any": ["*"]}, "más/$ & <b>": {"any": ["jalapeño"]}}
        makefeed.set_up(
            feeds | {TWIN: {"format": "nitf", "archive": "tar.gz"}},
            files,
            topics=topics,
        )
        run = makefeed()
    assert (run.status, run.stderr) == (0, ""), run.stdout
    assert run.summary["marked_up"] == STORIES * len(FORMATS)
    for outbox in (folder / "outbox").iterdir():
        [archive] = outbox.iterdir()
        news.put(folder / outbox.name, news.unpacked(archive))
    return folder


def stories(folder, suffix):
    paths = sorted(folder.rglob(f"*.{suffix}"))
    paths = [path for path in paths if suffix in ("xml", "json") or path.parent.name == "stories"]
    assert len(paths) == STORIES
    return paths


def awkward(folder, suffix):
    return next(path for path in stories(folder, suffix) if "jalape" in path.read_text())


def test_nitf_is_valid_and_reads_back(folder, shared):
    schema = nitf_schema(shared)
    for path in stories(folder / "nitf", "xml"):
        schema.assertValid(etree.parse(path))
        assert path.read_bytes() == (folder / TWIN / "stories" / path.name).read_bytes()
    [read] = read_document(awkward(folder / "nitf", "xml").read_bytes(), "", "").stories
    # The first paragraph repeats the headline, so the reader leaves it out.
    assert (read.headline, read.byline, read.text) == (AS_READ, AS_READ, "$5")


def test_ninjs_is_valid(folder, shared):
    validator = ninjs_validator(shared)
    for path in stories(folder / "ninjs", "json"):
        validator.validate(json.loads(path.read_text()))


def test_sgml_is_valid(folder):
    program = shutil.which("onsgmls") or missing("onsgmls (OpenSP)")
    catalog = folder / "catalog"
    catalog.write_text('SGMLDECL "sgml/story.dcl"')
    command = [program, "--batch-mode", "-c", catalog, *stories(folder / "sgml", "sgml")]
    parsed = subprocess.run(command, capture_output=True, encoding="latin-1")
    assert (parsed.returncode, parsed.stderr) == (0, "")
    assert parsed.stdout.count("\n(STORY\n") == STORIES
    assert f"\n-{AS_READ}\n" in parsed.stdout


@pytest.mark.parametrize(
    ("name", "suffix"), [("html", "html"), ("nitf", "xml"), ("sgml", "sgml"), ("atom", "atom")]
)
def test_the_awkward_line_reads_right_in_xml(folder, name, suffix):
    texts = list(etree.parse(awkward(folder / name, suffix)).getroot().itertext())
    assert texts.count(AS_READ) >= 3
    assert "$5" in texts


def test_it_reads_right_in_ninjs_and_wml(folder):
    item = json.loads(awkward(folder / "ninjs", "json").read_text())
    assert (item["headlines"][0]["value"], item["language"]) == (AS_READ, "en-GB")
    assert item["bodies"][0]["value"] == f"{AS_READ}\n$5"
    deck = awkward(folder / "wml", "wml")
    assert {AS_READ, "$$5"} <= set(etree.parse(deck).getroot().itertext())
    allowed = {"wml", "card", "p", "br", "a", "img", "b", "i", "em", "strong", "big", "small"}
    for path in (folder / "wml").rglob("*.wml"):
        assert "$" not in path.read_text("ascii").replace("$$", "")
        assert {element.tag for element in etree.parse(path).iter()} <= allowed
        assert not etree.parse(path).xpath("//p//p | //a/*")


def test_a_feed_reader_reads_the_atom_feeds(folder):
    whole = feedparser.parse(folder / "atom" / "index.atom")
    assert (whole.bozo, whole.version, len(whole.entries)) == (False, "atom10", STORIES)
    [entry] = feedparser.parse(folder / "atom" / "topics" / "más-b.atom").entries
    assert entry.title == AS_READ


def test_the_pages_and_the_report_in_a_browser(folder, browser):
    tab = browser.new_page(viewport={"width": 360, "height": 700})
    tab.goto((folder / "html" / "index.html").as_uri())
    for link in ("text=más/$ & <b>", "text=jalapeño"):
        with tab.expect_navigation():
            tab.click(link)
    assert tab.inner_text("h1") == AS_READ
    tab.goto((folder / "run" / "report.html").as_uri())
    assert tab.get_by_role("row").filter(has_text="twin").count() == 2
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert max(name.bounding_box()["width"] for name in tab.get_by_role("rowheader").all()) < 160


def test_the_report_links_each_archive_unless_it_is_served(folder, browser):
    archives = sorted((folder / "outbox").glob("*/*"))
    report = folder / "run" / "report.html"
    tab = browser.new_page()
    tab.goto(report.as_uri())
    links = tab.locator("td a:visible")
    assert sorted(x.get_attribute("href") for x in links.all()) == [x.as_uri() for x in archives]
    assert str(archives[0]) not in tab.inner_text("main")
    tab.set_content(report.read_text().replace("<main>", "<main><nav></nav>", 1))
    assert links.count() == 0
    assert all(str(archive) in tab.inner_text("main") for archive in archives)


def test_a_remote_archive_has_an_address_without_its_password(tmp_path):
    deliver = Address.parse("ftp://acme:sesame@ftp.test/in/", tmp_path, ("ftp",), "deliver")
    feeds = (SimpleNamespace(name=name, deliver=deliver) for name in (DELIVERED, FAILED))
    editions = [Edition(x, "", archive=tmp_path / "a.zip", result=x.name) for x in feeds]
    assert delivered_archives(editions) == {DELIVERED: ("ftp://acme@ftp.test/in/a.zip", "")}


def test_directions_and_a_wide_table_in_a_browser(browser, tmp_path):
    hebrew = story("he", headline=f"BBC: {HEBREW}", body=f"<p>{HEBREW}.</p><p>In English.</p>")
    wide = story("en", body=f"<table><tr>{'<td>Ferries</td>' * 40}</tr></table>")
    edition = edition_of("html", [hebrew, wide, story("kill", headline=HEBREW, status=CANCELED)])
    news.put(tmp_path, {path: file.data for path, file in edition.files.items()})
    tab = browser.new_page()

    def directions(selector):
        script = "all => all.map(x => getComputedStyle(x).direction)"
        return tab.eval_on_selector_all(selector, script)

    tab.goto((tmp_path / "stories" / "he.html").as_uri())
    assert directions("nav, h1, article p:not(.about)") == ["ltr", "rtl", "rtl", "ltr"]
    with tab.expect_navigation():
        tab.click("text=The port")
    assert directions("h2, h2 + p") == ["rtl", "rtl", "ltr", "ltr", "rtl", "ltr"]
    tab.goto((tmp_path / "stories" / "en.html").as_uri())
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
