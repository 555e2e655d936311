"""Every study parses a page, and recognises a challenge, in the same way."""

import pytest
from scrapy.http import HtmlResponse

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, Reply
from webstudy.algebra import Page
from webstudy.pages.challenges import is_challenge, is_refusal
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.replies import read_reply

XHTML_TYPE = {"Content-Type": "application/xhtml+xml"}
XHTML = f'<html><head><title/><script src="a.js"/></head><body>{DATA_TABLE}</body></html>'
RESULT = '<li><a href="https://a.test/">Help</a>'


def response(body, status=200, headers=None):
    return HtmlResponse("https://e.test/", status, headers, body.encode(), encoding="utf-8")


def test_xhtml_has_its_tables_live_in_an_archive_and_in_a_file(web, census):
    web.add("aaa.com", Reply(XHTML, headers=XHTML_TYPE))
    (census.folder / "in").mkdir()
    (census.folder / "in" / "a.xhtml").write_text(XHTML)
    (census.folder / "in" / "a.warc").write_bytes(
        warcs.record("http://a.test/", XHTML, 200, XHTML_TYPE)
    )
    runs = census(range="aaa-aaa"), census(source=census.folder / "in", out="saved")
    assert [run.summary["total"]["tables"] for run in runs] == [1, 2]


def test_only_xhtml_closes_a_script_by_a_slash():
    assert len(Page.from_response(response(XHTML, headers=XHTML_TYPE)).elem("table")) == 1
    assert len(Page.from_response(response(XHTML)).elem("table")) == 0


CHALLENGES = [
    response(f"<title>Just a\n moment...</title>{RESULT}"),
    response(f"<title>Just a moment...</title>{RESULT}", 503),
    response(f"<body><script>{'x = 1;' * 1000} window._cf_chl_opt = 1</script>{RESULT}"),
    response(RESULT, 202, {"x-amzn-waf-action": "challenge"}),
]


@pytest.mark.parametrize("challenge", CHALLENGES)
def test_a_challenge_is_one_for_the_search_too(challenge):
    engine = Engine(
        name="e",
        url=["https://e.test/?q={query}"],
        format="html",
        results="li",
        fields={"url": "a::attr(href)"},
    )
    assert read_reply(engine, response(RESULT)).status == "ok"
    assert (is_challenge(challenge), is_refusal(challenge)) == (True, True)
    assert read_reply(engine, challenge).status.startswith("blocked")


def test_a_long_page_that_mentions_a_challenge_is_none():
    assert not is_challenge(response("<title>Access denied</title>" + "<p>How to mend it." * 200))
