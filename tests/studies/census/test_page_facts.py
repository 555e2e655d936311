"""pages.csv, the ids of pages, revisits, and the fast path for pages with no table."""

import json
import random
import tarfile
from itertools import permutations

import pytest

from tests.madeup.replies import DATA_TABLE, head, page
from webstudy.pages.parsing import parse_html
from webstudy.studies.census.archives.abridging import abridge_if_tableless
from webstudy.studies.census.page_facts import read_page_facts

HEAD = '<html lang="de-CH"><meta name=Generator content="Hugo 0.1"><title>Crème</title>'


def facts(html, content_type="text/html"):
    return read_page_facts(parse_html(html, content_type))


@pytest.mark.parametrize(
    ("written", "product"),
    [
        ("WordPress 6.4.2", "WordPress"),
        ("Drupal 10 (https://www.drupal.org)", "Drupal"),
        ("Joomla! - Open Source Content Management", "Joomla!"),
        ("Microsoft FrontPage 4.0", "Microsoft FrontPage"),
        ("Jekyll v3.9.3", "Jekyll"),
        ("mkdocs-1.5.3, mkdocs-material-9.5", "mkdocs"),
        ("Mozilla/4.7 [en] (Win98; I) [Netscape]", "Mozilla"),
        ("TYPO3 CMS", "TYPO3 CMS"),
    ],
)
def test_a_generator_is_named_without_its_version(written, product):
    assert facts(f'<meta name=generator content="{written}">').generator == product


THEME = "<link rel=stylesheet href='/wp-content/themes/a/style.css'>"


@pytest.mark.parametrize(
    ("generators", "rest", "platform"),
    [
        (["Unheard-of 2.1", "WordPress 6.4", "WPML ver:4.6"], "", "WordPress"),
        (["Unheard-of 2.1", "Drupal 10", ""], "", "Drupal"),
        (["Starlight v0.2", "Astro v4"], "", "Astro"),
        (["WP Rocket 3.15"], "", "WordPress"),
        (["Helix - a template for Joomla"], "", "Joomla!"),
        (["Unheard-of 2.1"], THEME, "WordPress"),
        (["Unheard-of 2.1"], f"<!--{THEME}--><link href=/wp-content/uploads/a.png>", "Unheard-of"),
        (["Hugo 0.1"], THEME, "Hugo"),
        (["Gallery plugin 3", "Unheard-of 2.1"], "", "Unheard-of"),
        (["Gallery 3", "Unheard-of CMS 2.1"], "", "Unheard-of CMS"),
        (["WPS Office"], "", "WPS Office"),
        ([], THEME, ""),
    ],
)
def test_the_generator_is_the_platform_in_any_order(generators, rest, platform):
    for order in permutations(generators):
        tags = "".join(f'<meta name=generator content="{each}">' for each in order)
        body = (tags + rest).encode()
        assert facts(body).generator == facts(abridge_if_tableless(body, "")).generator == platform


@pytest.mark.parametrize(("written", "lang"), [("EN_us", "en"), ("zh-Hant", "zh"), ("{{x}}", "")])
def test_a_language_is_its_primary_subtag(written, lang):
    assert facts(f'<html lang="{written}">').lang == lang


@pytest.mark.parametrize("rest", ["<p>Words", "<TaBlE\n><tr><td>1", "<table"])
@pytest.mark.parametrize(
    ("start", "encoding", "content_type"),
    [
        ("<meta charset=utf-8>", "utf-8", "text/html"),
        ("", "utf-8-sig", "text/html; charset=latin1"),
        ("", "cp1252", "text/html; charset=latin1"),
        ("<meta charset=latin1>", "cp1252", "text/html"),
        ("", "utf-16", "text/html"),
        ("", "utf-16-be", "text/html; charset=unicodeFFFE"),
        ("<!--<html lang=fr><title>No</title>--><script>'<title>No'</script>", "utf-8", ""),
    ],
)
def test_abridging_changes_nothing(start, encoding, content_type, rest):
    body = f"{start}{HEAD}{rest}".encode(encoding)
    short, whole = (
        parse_html(x, content_type) for x in (abridge_if_tableless(body, content_type), body)
    )
    assert read_page_facts(short) == read_page_facts(whole) == ("Crème", "de", "Hugo")
    assert len(short.select("table")) == len(whole.select("table")) == (">" in rest[3:])


@pytest.mark.parametrize("body", [b"", b"<", b"<p>", b"<html", b"<title>a"])
def test_abridging_takes_the_smallest_pages(body):
    assert facts(abridge_if_tableless(body, "")) == facts(body)


PARTS = [
    *("<HTML LANG=de>", "<Title>Crème</TITLE >", "<titles>No</titles>", "</head>", "<p>Words"),
    *("<META content='Gallery 3' NAME=Generator>", "<meta name=generator\ncontent='A > B'>"),
    *("<meta name=about content='a generator'>", "<metal name=generator content=No>"),
    *("<link href=/wp-content/uploads/a.png>", THEME, "<a href=/wp-json/>", " " * 5000),
    *("<!--<meta name=generator content=No>-->", "<svg><title>No</title></svg>", "generator"),
    *("<SCRIPT>regenerator('<meta name=generator content=No>')</Script>", "<meta charset=UTF-8>"),
]


def test_abridging_changes_nothing_wherever_the_tags_stand():
    dice = random.Random(1)
    for _ in range(1000):
        body = "".join(dice.sample(PARTS, dice.randrange(len(PARTS)))).encode()
        assert facts(abridge_if_tableless(body, "")) == facts(body), body


def test_abridging_changes_nothing_on_real_pages_and_applies_to_most(shared):
    with tarfile.open(shared / "data" / "pages" / "modern-mix.tar.xz", "r|xz") as files:
        bodies = [files.extractfile(x).read() for x in files if x.name.endswith(".html")]
    shortened = [
        (x, short) for x in bodies if (short := abridge_if_tableless(x, "text/html")) is not x
    ]
    assert len(shortened) > 300
    for body, short in shortened:
        whole = parse_html(body, "text/html")
        assert facts(short) == read_page_facts(whole)
        assert not whole.select("table")


def capture(kind, url, day, digest, body=""):
    http = head() + body.encode()
    fields = f"WARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: 2020-01-{day}T10:00:00Z"
    fields += f"\r\nWARC-Payload-Digest: sha1:{digest * 32}\r\nContent-Length: {len(http)}"
    return f"WARC/1.0\r\n{fields}\r\n\r\n".encode() + http + b"\r\n\r\n"


def test_each_capture_keeps_its_facts_and_a_revisit_is_one_wherever_its_original_lies(census):
    folder = census.folder / "in"
    folder.mkdir()
    revisits = [capture("revisit", f"http://{x}.example/", "02", "A") for x in "abcd"]
    (folder / "1.warc").write_bytes(
        b"".join([*revisits, capture("revisit", "http://z.example/", "02", "Z")])
    )
    (folder / "2.warc").write_bytes(
        capture("response", "http://a.example/", "01", "A", HEAD + DATA_TABLE)
    )
    run = census(source=folder, extract=1)
    first, second, *others = (list(row.values()) for row in run.rows("pages.csv"))
    same = ["de", "Hugo", "0"]
    assert first == [
        "a.example#1",
        "a.example",
        "http://a.example/",
        "2020-01-02T10:00:00Z",
        *same,
        str(folder / "1.warc"),
        "0",
        "1",
        "1",
        "0",
    ]
    assert (second[0], second[3], len(others)) == ("a.example#2", "2020-01-01T10:00:00Z", 3)
    assert (run.status, run.summary["revisits_without_original"]) == (0, 1)
    assert "1 revisit record could not be counted" in run.stdout
    ids = [row["page_id"] for row in run.rows("pages.csv")]
    lines = (run.folder / "tables.jsonl").read_text().splitlines()
    for key in ("page_id", "lang", "captured_at"):
        assert [json.loads(line)[key] for line in lines] == [x[key] for x in run.rows("pages.csv")]
    for name in ("tables.csv", "accessibility.csv"):
        assert [(x["page_id"], x["site"]) for x in run.rows(name)] == [(x, x[:-2]) for x in ids]

    for number in "123":
        census(source=folder, extract=1, shard=f"{number}/3", out=number)
    shards = (census.folder / number for number in "123")
    merged = census.report("--merge", *shards, "--out", out="merged")
    assert (merged.figures(), merged.rows("pages.csv")) == (run.figures(), run.rows("pages.csv"))


def test_live_pages_have_them_too(web, census):
    web.add("aaa.com", {"/": HEAD + page("1"), "/1": page()})
    home, inner = census(range="aaa-aaa").rows("pages.csv")
    assert (home["page_id"], home["lang"], home["generator"]) == ("aaa.com#1", "de", "Hugo")
    assert (inner["page_id"], inner["lang"], inner["source"]) == ("aaa.com#2", "", "")
    assert home["captured_at"][10::9] == "TZ"
