import random

import pytest
from scrapy.http import Response

from webstudy.items import EngineAnswer, Hit
from webstudy.pages.urls import page_key
from webstudy.runs.errors import BadInput
from webstudy.studies.search.config import load_engines
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.opensearch import engine_of
from webstudy.studies.search.replies import read_reply
from webstudy.studies.search.selectors import check_selectors
from webstudy.studies.search.works import fuse

ENGINES = load_engines(None)
DESCRIPTION = """<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
<ShortName>Mine</ShortName>{}
<Url type="application/rss+xml" template="{}"/></OpenSearchDescription>"""
ENGINES["opensearch"] = engine_of(
    DESCRIPTION.format("", "/s?q={searchTerms}").encode(), "http://a.test/"
)


def read(name, body, status=200, headers=None):
    body = body.encode() if isinstance(body, str) else body
    return read_reply(ENGINES[name], Response("https://e.test/w/api", status, headers, body))


@pytest.mark.parametrize(
    ("name", "file", "url", "words"),
    [
        (
            "wikipedia",
            "mediawiki/search.json",
            "https://e.test/wiki/North_America",
            "North America is",
        ),
        (
            "hackernews",
            "hackernews/search-trimmed.json",
            "https://github.com/ahujasid/",
            "AbletonMCP",
        ),
        ("stackexchange", "stackexchange/search.json", "https://stackoverflow.com/", 'the "yield"'),
        (
            "arxiv",
            "arxiv/search-page1.atom",
            "https://arxiv.org/abs/2202.12139",
            "Deep Learning (DL)",
        ),
        (
            "crossref",
            "crossref/select.json",
            "https://doi.org/10.1093/obo/",
            "Communicating Ecology",
        ),
        ("github", "github/repositories.json", "https://github.com/", "/"),
        ("searxng", "searxng/search.json", "https://example.org/algebra", "Pieces and piece sets"),
        (
            "opensearch",
            "opensearch/omega-results.rss",
            "https://example.org/algebra",
            "of a web page",
        ),
    ],
)
def test_recorded_results(shared, name, file, url, words):
    page = read(name, (shared / "data" / "search" / file).read_bytes())
    assert (page.status, len(page.hits)) == ("ok", page.entries)
    assert page.hits[0].url.startswith(url)
    assert words in f"{page.hits[0].title} {page.hits[0].snippet}"


@pytest.mark.parametrize(
    ("name", "file", "status", "expected"),
    [
        ("arxiv", "arxiv/empty.atom", 200, "ok"),
        ("arxiv", "arxiv/error-400.atom", 200, "error: incorrect id format"),
        ("crossref", "crossref/error-filter.json", 400, "error: status 400, This route"),
        ("searxng", "searxng/empty-engine-suspended.json", 200, "error: limited, Suspended"),
    ],
)
def test_recorded_replies_without_results(shared, name, file, status, expected):
    page = read(name, (shared / "data" / "search" / file).read_bytes(), status)
    assert (page.status[: len(expected)], page.hits) == (expected, ())


@pytest.mark.parametrize(
    ("name", "body", "status", "expected"),
    [
        ("wikipedia", '{"query": {"search": []}}', 200, "ok"),
        ("brave", '{"query": {"original": "x"}}', 200, "ok"),
        ("wikipedia", '{"error": {"code": "x", "info": "No"}}', 200, "error"),
        ("stackexchange", '{"error_id": 502, "error_message": "slow"}', 400, "throttled"),
        ("github", '{"message": "API rate limit exceeded"}', 403, "throttled"),
        ("hackernews", "", 429, "throttled"),
        ("searxng", "<h1>Forbidden", 403, "blocked"),
        ("hackernews", "<title>Just a moment...</title>", 200, "blocked"),
        ("hackernews", '{"other": 1}', 200, "garbled"),
        ("hackernews", '{"hits": [{"title": "x"}, 5]}', 200, "garbled"),
        ("github", '{"items": [{"html_url": "javascript:x()"}]}', 200, "garbled"),
        ("arxiv", "<feed><entry>", 200, "garbled"),
        ("arxiv", "<html></html>", 200, "garbled"),
    ],
)
def test_a_failure_is_never_no_results(name, body, status, expected):
    assert read(name, body, status).status.partition(":")[0] == expected


def test_the_same_page_and_different_ones():
    same = ("http://www.a.test/p/?x=1", "https://a.test/p?utm_source=s&x=1&fbclid=2#part")
    assert page_key(same[0]) == page_key(same[1])
    assert page_key("https://doi.org/10.1/AB") == page_key("http://dx.doi.org/10.1%2Fab")
    assert page_key("http://a.test/%c3%a9_%28b%29") == page_key("http://a.test/%C3%A9_(b)")
    paths = ("p", "P", "p?id=1", "p?id=2", "p?ref=x", "p#/1", "p#/2", "p/q", "p%2Fq")
    different = [*(f"http://a.test/{x}" for x in paths), "http://a.test:81/p", "http://w.a.test/p"]
    assert len(set(map(page_key, different))) == len(different)


def test_fusion_by_rank_and_weight_in_any_order_of_answers():
    def answer(name, *hits):
        return EngineAnswer(name, "ok", hits, 0)

    x, y, z = (Hit(f"http://{name}.test/", name) for name in "xyz")
    paper, by_doi = (
        Hit("http://arxiv.test/1", "Paper", "", "10.1/A"),
        Hit("https://doi.org/10.1/a", "P"),
    )
    answers = [answer("a", x, y, paper), answer("b", y, z, by_doi), answer("c", z)]
    rows = fuse("q", answers, {"c": 0.5}, 10)
    assert [(row.title, row.engines) for row in rows] == [
        *[("y", ["a", "b"]), ("Paper", ["a", "b"]), ("z", ["b", "c"]), ("x", ["a"])]
    ]
    assert rows[0].score == round(1 / 61 + 1 / 62, 6)
    for seed in range(6):
        assert fuse("q", random.Random(seed).sample(answers, 3), {"c": 0.5}, 10) == rows


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[engines.x]\nurl = 'http://a.test/'", "engines.x.results: it is missing"),
        ("[engines.github]\nwieght = 2", "engines.github.wieght: .* did you mean weight"),
        (
            "[engines.github]\nweight = 'high'",
            "engines.github.weight: it must be a number, as in weight = 0.5",
        ),
        ("[engines.github]\nparams = { q = '{qery}' }", "engines.github.params: it must use"),
        (
            "[engines.github]\nfields = { url = 'a[' }",
            "engines.github.fields.url: it is a bad selector",
        ),
        ("[engines.arxiv]\nresults = 'xpath://['", "engines.arxiv.results: it is a bad selector"),
        ("[engines.github]\nurl = 'ftp://a.test/'", "engines.github.url: it must start with"),
        ("[engines.github]\nurl = []", "engines.github.url: "),
        (
            "[engines.github]\nformat = 'yaml'",
            "engines.github.format: it must be json, html or xml",
        ),
        ("[engines.github]\npage_size = 0", "engines.github.page_size: it must be more than 0"),
        ("[engines.github]\ninterval = inf", "engines.github.interval: it must be a number"),
        ("[engines.github]\nname = 'x'", "engines.github.name: there is no such key"),
        ("[engines.github]\nfields = { titel = 'a' }", "github.fields.titel: .* mean title"),
        ("[engines.github]\nparams = { page = 1.5 }", "engines.github.params"),
        ("[engines.x]\nlike = 'y'", "there is no engine y"),
        ("[x]", r"like \[engines.mine\]"),
        ("[engines.x", "cannot read"),
    ],
)
def test_a_mistake_in_the_configuration_names_its_key(tmp_path, toml, message):
    (tmp_path / "e.toml").write_text(toml, encoding="utf-8-sig")
    with pytest.raises(BadInput, match=message):
        load_engines(tmp_path / "e.toml")


def test_the_built_in_engines_have_good_selectors():
    for engine in ENGINES.values():
        check_selectors(engine)


def test_numbers_booleans_and_single_values_need_no_quotes_or_brackets(tmp_path):
    toml = "[engines.github]\nparams = { n = 5, all = true }\nhtml = 'title'\nweight = 2"
    (tmp_path / "e.toml").write_text(toml)
    engine = load_engines(tmp_path / "e.toml")["github"]
    assert (engine.params["n"], engine.params["all"], engine.params["q"]) == (
        "5",
        "true",
        "{query}",
    )
    assert (engine.html, engine.weight) == (["title"], 2)


def test_variables_are_escaped_and_no_value_is_expanded_in_turn():
    engine = Engine(
        name="e",
        url=["${MY_URL}/${KEY}/{query}"],
        params={"key": "${KEY}", "unset": "${OTHER?}"},
        results="items",
        fields={"url": "link"},
    )
    environment = {"MY_URL": "https://a.test/s/", "KEY": " a/{query}\n"}
    (request,) = engine.requests({"query": "${KEY}"}, environment)
    expected = "https://a.test/s/a%2F%7Bquery%7D/%24%7BKEY%7D?key=a%2F%7Bquery%7D"
    assert (request.first_url(), engine.missing_variables({})) == (expected, ["KEY", "MY_URL"])


@pytest.mark.parametrize(
    ("extra", "template", "message"),
    [
        ("<SyndicationRight>closed</SyndicationRight>", "/?q={searchTerms}", "SyndicationRight"),
        ("", "/?q={searchTerms}&amp;box={geo:box}", "needs {geo:box}"),
        ("", "/?q={searchTerms}&amp;k=${count}", "no web address"),
        ("", "file:///{searchTerms}", "no web address"),
    ],
)
def test_descriptions_that_cannot_be_used(extra, template, message):
    with pytest.raises(ValueError, match=message):
        engine_of(DESCRIPTION.format(extra, template).encode(), "http://a.test/")


def test_an_rss_item_is_known_by_its_link_before_its_guid():
    engine = engine_of(DESCRIPTION.format("", "/?q={searchTerms}").encode(), "http://a.test/")
    items = "<item><guid>id-7</guid><link>/real</link></item><item><guid>/only</guid></item>"
    reply = Response("http://a.test/", body=f"<rss><channel>{items}</channel></rss>".encode())
    urls = [hit.url for hit in read_reply(engine, reply).hits]
    assert urls == ["http://a.test/real", "http://a.test/only"]
