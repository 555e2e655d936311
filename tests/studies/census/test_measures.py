"""`measures=`."""

import json
import re

import pytest

from tests.madeup import processes, warcs
from tests.madeup.replies import page
from webstudy.studies.census.measuring.measures import take_measures
from webstudy.studies.census.measuring.measures_file import read_measures

EXAMPLE = processes.ROOT / "examples" / "measures" / "measures.toml"
MEASURES = """
[measures.alt]
count = "img[alt]"
of = "img"
[measures.tables]
count = "xpath://table"
[measures.cited]
count = "py:mystudy.cited"
"""
STUDY = """
def cited(page):
    if "boom" in page.url:
        raise KeyError("boom")
    return page.elem("a").directly_after(page.pat("CITE"))
"""
PICTURES = "<img alt=''><img><img>CITE <a href=#>x</a>"


@pytest.fixture
def measures(tmp_path):
    (tmp_path / "mystudy.py").write_text(STUDY)
    (tmp_path / "measures.toml").write_text(MEASURES, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "measures.toml"


def taken(folder, count, html, code=""):
    (folder / "f.py").write_text(f"import numpy\ndef f(page):\n    {code or 'pass'}")
    (folder / "m.toml").write_text(f"[measures.m]\ncount = '''{count}'''")
    found = read_measures(folder / "m.toml")
    counts, problems = take_measures(found, "http://a/", html.encode(), "text/html")
    return json.loads(counts)[0], [problem.what for problem in problems]


@pytest.mark.parametrize(
    ("count", "code", "number"),
    [
        *(("P", "", 2), ("css:p:has(b)", "", 1), ("p[id=a]::attr(ID)", "", 1), ("script", "", 1)),
        *(
            ("xpath://p/@id", "", 1),
            ("xpath:count(//p) div 4", "", 0.5),
            ("xpath://comment()", "", 0),
        ),
        ("xpath://p[@id and (contains(., ']$x(') or child::text())]", "", 1),
        ("xpath:boolean(//b)", "", 1),
        ("py:f.f", "return page.css('p')", 2),
        ("py:f:f", "return page.css('p')[0]", 1),
        ("py:f.f", "return (p for p in page.css('p'))", 2),
        ("py:f.f", "return 'x' in page.text", 1),
        ("py:f.f", "return numpy.float32(2.5)", 2.5),
    ],
)
def test_what_is_counted(tmp_path, count, code, number):
    html = "<p id=a>x<b>y</b><p><template><p><template><p></template></template><script></script>"
    assert taken(tmp_path, count, html, code) == ([number], [])


@pytest.mark.parametrize(
    "code",
    [
        *("return None", "return '3'", "return -1", "return float('nan')", "return {'a': 1}"),
        *("return (False for _ in page.css('p'))", "return numpy.array([True])"),
        *("exit(0)", "1 / 0", "raise MemoryError", "raise GeneratorExit"),
    ],
)
def test_a_function_that_gives_no_count_is_a_problem(tmp_path, code):
    counts, (problem,) = taken(tmp_path, "py:f.f", "<p>", code)
    assert (counts, problem.startswith("the measure m failed: ")) == (None, True)


def test_a_function_that_edits_its_page_disturbs_no_other(tmp_path):
    (tmp_path / "f.py").write_text("def f(page):\n    page.css('p')[0].delete()\n    return 1")
    text = "[measures.a]\ncount='py:f.f'\nof='py:f.f'\n[measures.b]\ncount='p'"
    (tmp_path / "m.toml").write_text(text)
    found = take_measures(read_measures(tmp_path / "m.toml"), "http://a/", b"<p>x", "text/html")
    assert found == ("[[1,1],[1]]", [])


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("[measures.a]\ncount = 'img['", "measures.a.count = 'img[': invalid CSS"),
        ("[measures.a]\ncount = 'p'\nof = '//p'", "begins with xpath:"),
        ("[measures.a]\ncount = 'svg[viewbox]'", "write xpath://*[@viewBox]"),
        ("[measures.a]\ncount = 'p::text'", "count the elements"),
        ("[measures.a]\ncount = 'xpath://p['", "not an XPath"),
        ("[measures.a]\ncount = 'xpath://p[@a and contians(., 1)]'", "unknown function"),
        ("[measures.a]\ncount = 'xpath://p[@a and $b]'", "unbound variable"),
        ("[measures.a]\ncount = 'xpath://p[re:test(., \"(\")]'", "not an XPath"),
        ("[measures.a]\ncount = 'xpath:string(//p)'", "it gives text"),
        ("[measures.a]\ncount = 'py:nowhere.f'", "there is no nowhere.py"),
        ("[measures.a]\ncount = 'py:mystudy.typo'", "has no attribute 'typo'"),
        ("[measures.a]\ncount = 'py:textwrap.indent'", "takes one argument"),
        ("[measures.a]\ncount = 'py:broken.f'", "SyntaxError"),
        (
            "[measures.a]\ncount = 'p'\noff = 'p'",
            "measures.a.off: there is no such key; did you mean of?",
        ),
        ("[measures.a]\nof = 'p'", "measures.a.count: it is missing, as in count = "),
        ("[measures.a]\ncount = 3", "measures.a.count: it must be a text"),
        ("[measures.a]\ncount = 'p'\ntitle = ' '", "measures.a.title: it is empty"),
        ("[measures]\na = 'p'", "measures.a: it must be a table"),
        ("measures = 1", "measures: it must be a table"),
        pytest.param(
            "".join(f"measures.m{n}.count = 'p'\n" for n in range(101)),
            "limit is 100",
            id="too many",
        ),
        ("[measures.'../a']\ncount = 'p'", "must be a word"),
        ("[measures.a]\ncount = 'p'\nof = 'p'\n[measures.A_of]\ncount = 'p'", "share a column"),
        ("[measure.a]\ncount = 'p'", "measure: there is no such key; did you mean measures?"),
        ("[measures.a]\ncount = “p”", "line 2"),
        ("", "such as [measures.alt]"),
    ],
)
def test_a_bad_file_is_refused(measures, text, why):
    measures.with_name("broken.py").write_text("def f(")
    measures.write_text(text)
    with pytest.raises(ValueError, match=re.escape(why)):
        read_measures(measures)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_file_and_its_functions_in_any_encoding(tmp_path, encoding):
    def read(encoding):
        code = "def f(page):\n    return page.text.count('Müller')\n"
        text = "[measures.a]\ncount = 'py:f.f'\ntitle = 'Größe'\n"
        (tmp_path / "f.py").write_text(code, encoding, newline="\r\n")
        (tmp_path / "m.toml").write_text(text, encoding, newline="\r\n")
        return read_measures(tmp_path / "m.toml")

    found = read(encoding)
    assert found == read("utf-8")
    assert take_measures(found, "http://a/", "Müller".encode(), "text/html") == ("[[1]]", [])


def test_the_example_file_answers_its_questions():
    html = """<html lang=en><h1>A</h1><h3>B</h3><div role=grid></div><a href=/>Click  here.</a>
        <script src=//cdn.test/a.js></script><script src=b.js></script>
        <input type=date><link rel="Shortcut icon">"""
    found = read_measures(EXAMPLE)
    counts, problems = take_measures(found, "http://a.test/", html.encode(), "text/html")
    pairs = zip(found, json.loads(counts), strict=True)
    assert (len(found) >= 12, problems) == (True, [])
    assert {measure.definition.name: each for measure, each in pairs if each[0]} == {
        "aria_tables": [1],
        "language": [1],
        "vague_links": [1, 1],
        "skipped_heading": [1],
        "outside_scripts": [1, 2],
        "input_types": [1, None, {"date": 1}],
        "link_relations": [2, None, {"icon": 1, "shortcut": 1}],
    }


def test_a_live_census(web, census, measures):
    web.add("a.com", {"/": page("boom", body=PICTURES), "/boom": page(body="<img alt=x>")})
    web.add("b.org", page())
    run = census(names=["a.com", "b.org"], measures=measures, by="tld")
    assert (run.status, run.summary["status"]) == (1, "complete")
    assert (run.folder / "measures.csv").read_text().splitlines()[:5] == [
        "measure,by,group,count,of,percent,percent_low,percent_high,pages_with,sites_with,"
        "site_mean,site_mean_low,site_mean_high",
        "alt,total,total,2,4,50.00,,,2,1,50.00,,",
        "alt,tld,com,2,4,50.00,,,2,1,50.00,,",
        "alt,tld,org,0,0,,,,0,0,,,",
        "tables,total,total,2,,33.33,,,1,1,50.00,,",
    ]
    assert run.rows("measures.csv")[6]["percent"] == "50.00"  # one of the two that were measured
    assert [list(row.items())[-4:] for row in run.rows("pages.csv")[:2]] == [
        [("alt", "1"), ("alt_of", "3"), ("tables.count", "0"), ("cited", "1")],
        [("alt", "1"), ("alt_of", "1"), ("tables.count", "0"), ("cited", "")],
    ]
    assert [list(row.values()) for row in run.rows("problems.csv")] == [
        ["https://www.a.com/boom", "the measure cited failed: KeyError: 'boom'"]
    ]
    assert "cited has no value for 1 page" in run.summary["notes"][-1]
    for name in ("measures.svg", "charts/measures-alt.by-tld.svg"):
        assert (run.folder / name).read_text().strip() in run.report()

    asked = len(web.hits)
    measures.with_name("mystudy.py").write_text(STUDY.replace("CITE", "SEE"))
    assert census(names=["a.com", "b.org"], measures=measures).status == 2
    measures.write_text("[measures.a]\ncount = 'img['")
    refused = census(names=["a.com"], measures=measures, out="bad")
    assert (refused.status, refused.stderr.count("\n"), len(web.hits)) == (2, 1, asked)


def test_workers_shards_and_a_comparison(census, measures):
    def archive(name, body):
        urls = (f"http://site{number % 20}.com/{number}" for number in range(300))
        (census.folder / name).write_bytes(b"".join(warcs.record(url, body) for url in urls))
        return {"source": census.folder / name, "measures": measures, "by": "lang"}

    old, new = archive("old.warc", PICTURES), archive("new.warc", PICTURES + "<img alt>" * 5)
    whole = census(**old, out="old", settings={"WEBSTUDY_WORKERS": 2})
    counts = [row["count"] for row in whole.rows("measures.csv")]
    assert counts == ["300", "300", "0", "0", "300", "300"]
    for shard in "12":
        census(**old, shard=f"{shard}/2", out=shard)
    merged = census.report("--merge", *(census.folder / x for x in "12"), "--out", out="merged")
    for name in ("measures.csv", "pages.csv"):
        assert merged.rows(name) == whole.rows(name)

    census(**new, out="new")
    folders = (census.folder / "old", census.folder / "new")
    run = census.report("--compare", *folders, "--out", out="diff")
    alt = run.rows("measures.csv")[:2]
    assert [(x["by"], x["change"], x["verdict"]) for x in alt] == [
        ("total", "41.67", "rose"),
        ("lang", "41.67", "rose"),
    ]
    assert (alt[0]["site_mean_change"], alt[0]["site_mean_verdict"]) == ("41.67", "rose")
    assert "the measure alt on the average site? It is 33% (" in run.report()
    assert run.rows("changes-by-lang.csv")[0]["group"] == "unknown"
    census(source="sample", out="plain")
    again = census.report("--compare", folders[0], census.folder / "plain", "--out", out="diff")
    assert "in only one census, and are not compared: alt, cited, tables" in again.stdout
    assert sorted(path.name for path in again.folder.glob("*.csv")) == ["changes.csv", "sites.csv"]


def test_a_function_has_no_value_for_a_revisit_at_another_url(census, measures):
    digest = {"WARC-Payload-Digest": "sha1:a"}
    records = [warcs.record("http://a.com/", PICTURES, fields=digest)]
    records += [warcs.record(f"http://{x}.com/", "", kind="revisit", fields=digest) for x in "ab"]
    (census.folder / "a.warc").write_bytes(b"".join(records))
    run = census(source=census.folder / "a.warc", measures=measures)
    assert [(x["alt"], x["cited"]) for x in run.rows("pages.csv")] == [("1", "1")] * 2 + [("1", "")]
    assert "cited has no value for 1 page" in run.stdout
