"""Wherever a user's pattern runs away, that is reported with the pattern and the page."""

import json
import re

import pytest
from scrapy.http import Response

from tests.madeup import warcs
from webstudy.algebra import Page
from webstudy.pages import patterns
from webstudy.pages.signs import use_signs
from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import CannotContinue
from webstudy.services import FailedLeg
from webstudy.studies.census.live.outcomes import home_page_failure, inner_page_failure
from webstudy.studies.census.measuring.measures import Measure, MeasureDefinition, take_measures
from webstudy.studies.census.measuring.selectors import read_selector
from webstudy.studies.census.pages import Analysis, PageReader
from webstudy.studies.links.checking.classifying import classify_response
from webstudy.studies.links.plan import CHECK_ARGUMENTS, read_plan
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.replies import read_reply
from webstudy.studies.search.selectors import ReplyDocument
from webstudy.tables.classifier.model import bundled_model

RUNAWAY = "(a|aa)+$"
TEXT = "a" * 80 + "!"
SAYS = f"the pattern '{RUNAWAY}' takes too long"
URL = "http://aaa.com/"


@pytest.fixture(autouse=True)
def _little_time(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_A_PAGE", 0)


def html(body, status=200):
    return Response(URL, status, {"Content-Type": "text/html"}, body.encode())


def engine(results):
    return Engine(
        name="e", url=[URL + "?q={query}"], format="html", results=results, fields={"url": "a"}
    )


def test_match_leaves_the_table_without_an_answer_but_counted():
    body = f"<table><td>a</table>\n<table><td>{TEXT}</table><table><td>{TEXT}</table>".encode()
    reader = PageReader(Analysis(bundled_model(), match=re.compile(RUNAWAY)))
    analysed = reader.read("aaa.com", URL, body, "text/html")
    assert [table.matches for table in analysed.page.tables] == [True, None, None]
    (problem,) = analysed.problems
    assert problem.where == f"{URL}, line 2"
    assert SAYS in problem.what


def test_a_measure_has_no_value():
    query = r"//p[re:test(., '(a*)*\1b')]"
    definition = MeasureDefinition("m", query, "", "", "")
    measure = Measure(definition, read_selector(f"xpath:{query}"))
    counts, (problem,) = take_measures([measure], URL, f"<p>{TEXT}b".encode(), "text/html")
    assert (json.loads(counts), problem.where) == ([None], URL)
    assert query in problem.what


def test_pat_raises():
    with pytest.raises(ValueError, match=re.escape(SAYS)):
        Page(TEXT).pat(RUNAWAY)


@pytest.mark.parametrize("key", ["include", "exclude"])
def test_a_link_check_ends(key):
    plan = read_plan(Arguments({"url": URL, key: RUNAWAY}, CHECK_ARGUMENTS))
    with pytest.raises(CannotContinue, match=re.escape(f"{SAYS} on {URL}{TEXT}")):
        plan.admits(URL + TEXT)


def test_a_search_engine_has_an_error():
    page = read_reply(engine(f"xpath://p[re:test(., '{RUNAWAY}')]"), html(f"<p>{TEXT}"))
    assert page.status == f"error: {SAYS} on its page of results"


@pytest.mark.parametrize(
    "query",
    [
        "//p[re:test(., 'A', 'i')]",
        "//p[re:test(@id, '^$')]/text()",
        "re:test(//p, 'z')",
        "re:match(//p, '(a)(x)?')",
        "re:match(//p, '(a)(b)', 'gi')",
        "re:match(//p, 'b.', 'g')[1]",
        "re:replace(//p, '(a)', '', '\\1x')",
        "re:replace(//p, 'a', 'gi', //p/@id)",
    ],
)
def test_an_engines_xpath_finds_what_parsel_finds(query):
    document = ReplyDocument(engine("p"), html("<p id=1>ab <b>Ab</b> ab<p>c"))
    found = [each.get() for each in document.select(f"xpath:{query}")]
    assert found == document.root.xpath(query).getall() != []


def test_a_sign_leaves_an_error_page_unjudged(tmp_path):
    (tmp_path / "signs.toml").write_text(f"[[challenge]]\nname = 'a'\ntext = '{RUNAWAY}'")
    use_signs(str(tmp_path / "signs.toml"))
    try:
        response = html(TEXT, 500)
        leg = FailedLeg(URL, URL, "status", "500", response=response)
        failures = [home_page_failure(leg, "aaa.com"), inner_page_failure(leg)]
        kind, detail = classify_response(response, ())
    finally:
        use_signs("")
    assert [(each.outcome, SAYS in each.detail) for each in failures] == [("limit", True)] * 2
    assert (kind, SAYS in detail) == ("unreadable", True)


def test_a_census_goes_on_and_names_each_page(census, tmp_path):
    cells = {"one": TEXT, "two": "the price", "three": "nothing"}
    records = [
        warcs.record(URL + path, f"<table><td>{cell}", headers={"Content-Type": "text/html"})
        for path, cell in cells.items()
    ]
    (tmp_path / "a.warc").write_bytes(b"".join(records))
    run = census(source=tmp_path / "a.warc", match=f"price|{RUNAWAY}")
    assert (run.status, run.summary["total"]["tables"]) == (1, 3)
    (problem,) = run.rows("problems.csv")
    assert problem["where"] == f"{URL}one, line 1"
