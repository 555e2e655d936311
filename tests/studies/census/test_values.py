"""Measures with `values`, and values.csv."""

import json
import re
from xml.etree import ElementTree

import pytest

from tests.madeup import warcs
from tests.madeup.replies import page, redirect
from webstudy.studies.census.measuring.measures import take_measures
from webstudy.studies.census.measuring.measures_file import read_measures

HTML = """<!doctype html><html lang=en-GB><input type=text><input type=" text\n"><input type=TEXT>
<input type><input><p title="a, b::text">x<b>y</b> <!--z--></p><template><input type=no></template>
<script>1<2</script><svg viewBox="0 1"></svg>"""
TYPES = {"text": 2, "TEXT": 1, "": 1}


def write(folder, text, code="pass"):
    (folder / "f.py").write_text(f"def f(page):\n    {code}")
    (folder / "m.toml").write_text(text)
    return folder / "m.toml"


def taken(folder, values, code="pass", more=""):
    found = read_measures(write(folder, f"[measures.m]\nvalues = '''{values}'''\n{more}", code))
    counts, problems = take_measures(found, "http://a/", HTML.encode(), "text/html")
    return json.loads(counts)[0], [problem.what for problem in problems]


@pytest.mark.parametrize(
    ("values", "tally"),
    [
        ("input::attr(type)", TYPES),
        ("css:INPUT::ATTR(Type), body > ::attr('type')", TYPES),
        ("[type=text]::attr(type), ::attr(lang)", {"text": 1, "TEXT": 1, "en-GB": 1}),
        ("[title='a, b::text']::text", {"x": 1}),
        ("p ::text", {"x": 1, "y": 1}),
        ("b, script::text", {"y": 1, "1<2": 1}),
        ("svg::attr(viewBox)", {"0 1": 1}),
        ("xpath://input/@type", TYPES),
        ("xpath://p/node()", {"x": 1, "y": 1, "z": 1}),
        ("xpath:/node()[not(self::html)] | //p", {"xy": 1}),
        ("xpath:substring-before(/html/@lang, '-')", {"en": 1}),
        ("xpath:string(//nothing)", {}),
    ],
)
def test_the_values_of_a_selector(tmp_path, values, tally):
    assert taken(tmp_path, values) == ([sum(tally.values()), None, tally], [])


@pytest.mark.parametrize(
    ("code", "tally"),
    [
        ("return page.css('input::attr(type)').getall()", TYPES),
        ("return page.css('input::attr(type)')", TYPES),
        ("return (x.attrib.get('type') for x in page.css('input'))", TYPES),
        ("return page.css('p')[0]", {"xy": 1}),
        ("return page.css('script::text')", {"1<2": 1}),
        ("return 'one value'", {"one value": 1}),
        ("return None", {}),
        ("return {'e\\u0301', '\\xe9'}", {"é": 2}),
        ("return ['\\0\\x1b\\ud800\\u202e', 'ftp://kim:pw@a/']", {"\ufffd" * 4: 1, "ftp://a/": 1}),
    ],
)
def test_the_values_of_a_function(tmp_path, code, tally):
    assert taken(tmp_path, "py:f.f", code) == ([sum(tally.values()), None, tally], [])


@pytest.mark.parametrize("code", ["return 3", "return [b'a']", "return {'a': 2}", "yield 1 / 0"])
def test_a_function_that_gives_no_strings_is_a_problem(tmp_path, code):
    found, (problem,) = taken(tmp_path, "py:f.f", code)
    assert (found, problem.startswith("the measure m failed: ")) == (None, True)


def test_values_go_with_count_and_of(tmp_path):
    assert taken(tmp_path, "input::attr(type)", more="of = 'input'") == ([4, 5, TYPES], [])
    assert taken(tmp_path, "input::attr(type)", more="count = 'p'") == ([1, None, TYPES], [])


def test_a_page_keeps_its_commonest_values(tmp_path):
    code = "return [*{f'{n:05}' for n in range(10_000)}, 'z', 'z']"
    (count, _, tally), (problem,) = taken(tmp_path, "py:f.f", code)
    assert (count, len(tally), tally["z"], "09999" in tally) == (10_002, 10_000, 2, False)
    assert "has 10,001 different values, and the limit for a page is its 10,000" in problem


@pytest.mark.parametrize(
    ("values", "why"),
    [
        *((x, "must end with ::attr(NAME) or ::text") for x in ("p", "a::text, b", "a::attr(*)")),
        *((x, "invalid CSS") for x in ("p[::text", "a::text b::text")),
        ("//a/@href", "begins with xpath:"),
        ("xpath://p[contians(., 1)]", "unknown function"),
        ("xpath:count(//p)", "put string() around a number"),
        ("py:f.typo", "has no attribute 'typo'"),
    ],
)
def test_a_bad_query_is_refused(tmp_path, values, why):
    with pytest.raises(ValueError, match=f"^measures.m.values = .*{re.escape(why)}"):
        taken(tmp_path, values)


def inputs(*types):
    return "".join(f"<input type='{each}'>" for each in types)


def test_a_live_census(web, census, tmp_path):
    markup = "</text><script>&#1;"
    web.add("a.com", {"/": page("2", body=inputs(*"aaab")), "/2": page(body=inputs("a", "=1+1"))})
    web.add("b.org", page(body=inputs("b", "", markup)))
    web.add("c.org", page())
    web.add("alias.com", redirect("https://www.a.com/"))
    names = ["alias.com", "a.com", "b.org", "c.org", "dead.com"]
    measures = write(tmp_path, "[measures.t]\nvalues = 'input::attr(type)'")
    run = census(names=names, measures=measures, by="tld", publish=tmp_path / "public")
    assert run.status == 0
    assert (tmp_path / "public" / "values.csv").read_text().splitlines()[:9] == [
        "measure,by,group,value,count,pages_with,sites_with,"
        "sites_percent,sites_percent_low,sites_percent_high",
        "t,total,total,b,2,2,2,66.67,,",
        "t,total,total,a,4,2,1,33.33,,",
        "t,total,total,,1,1,1,33.33,,",
        "t,total,total,</text><script>\ufffd,1,1,1,33.33,,",
        "t,total,total,'=1+1,1,1,1,33.33,,",
        "t,tld,com,a,4,2,1,100.00,,",
        "t,tld,com,'=1+1,1,1,1,100.00,,",
        "t,tld,com,b,1,1,1,100.00,,",
    ]
    assert [row["t"] for row in run.rows("pages.csv")] == ["4", "2", "3", "0"]
    chart = (tmp_path / "public" / "charts" / "values-t.svg").read_text().strip()
    assert {"(empty)", "</text><script>\ufffd"} <= set(ElementTree.fromstring(chart).itertext())
    assert (chart in run.report(), "<script>" in run.report()) == (True, False)
    measures.write_text("[measures.t]\nvalues = 'input::attr(name)'")
    assert census(names=names, measures=measures).status == 2


def test_limits_hold_whatever_the_order_the_workers_and_the_shards(census, tmp_path):
    def archive(name, numbers):
        path = tmp_path / name
        with path.open("wb") as file:
            for n in numbers:
                body = inputs(*(f"{n}-{x}" for x in range(4)), "L" * 200 + "ab"[n % 20 < 5])
                file.write(warcs.record(f"http://site{n % 20}.com/{n}", body))
        return {"source": path, "measures": measures}

    text = "[measures.b]\ncount = '[type$=Lb]'\n[measures.t]\nvalues = 'input::attr(type)'"
    measures = write(tmp_path, text)
    whole = census(**archive("a.warc", range(300)), by="tld", settings={"WEBSTUDY_WORKERS": 2})
    rows = whole.rows("values.csv")
    assert [row["by"] for row in rows] == ["total"] * 1000 + ["tld"] * 1000
    assert [(len(x["value"]), x["sites_with"]) for x in rows[:2]] == [(209, "15"), (209, "5")]
    same_sites = whole.rows("measures.csv")[0]
    for end in ("", "_low", "_high"):
        assert rows[1][f"sites_percent{end}"] == same_sites[f"site_mean{end}"] != ""
    notes = " ".join(whole.summary["notes"])
    assert "t has 1,202 different values" in notes
    assert "t has 2 values longer than the limit of 200" in notes

    backwards = archive("b.warc", reversed(range(300)))
    for shard in "12":
        census(**backwards, shard=f"{shard}/2", out=shard)
    shards = (census.folder / shard for shard in "12")
    merged = census.report("--merge", *shards, "--by", "tld", "--out", out="merged")
    assert merged.rows("values.csv") == rows
    compared = census.report("--compare", whole.folder, merged.folder, "--out", out="diff")
    assert compared.rows("measures.csv")[-1]["measure"] == "t"


def test_revisits_and_max_pages(census, tmp_path):
    digest = {"WARC-Payload-Digest": "sha1:a"}
    records = [
        warcs.record("http://a.com/", inputs("home"), fields=digest),
        warcs.record("http://a.com/inner", inputs("inner")),
        warcs.record("http://b.com/", "", kind="revisit", fields=digest),
    ]
    (tmp_path / "a.warc").write_bytes(b"".join(records))
    text = "[measures.css]\nvalues = '::attr(type)'\n[measures.url]\nvalues = 'py:f.f'"
    measures = write(tmp_path, text, "return page.url")
    run = census(source=tmp_path / "a.warc", measures=measures, max_pages=1)
    assert [(x["value"], x["sites_with"], x["sites_percent"]) for x in run.rows("values.csv")] == [
        ("home", "2", "100.00"),
        ("http://a.com/", "1", "100.00"),  # the function has no answer for b.com
    ]
