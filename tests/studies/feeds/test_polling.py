"""Sources are polled with conditional GET, and a 304 stands for the cached response."""

import asyncio
import base64
from pathlib import Path

import pytest
from scrapy.http import Response

from tests.madeup.replies import Reply
from tests.studies.feeds import news
from tests.studies.feeds.customers import files_in, outcomes
from webstudy.pages.headers import conditional_headers
from webstudy.services.failures import FailedLeg, ServiceFailure
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.readers.polling import Poller
from webstudy.studies.feeds.state import FeedState

MONDAY, TUESDAY = "Mon, 04 Mar 2024 10:00:00 GMT", "Tue, 05 Mar 2024 10:00:00 GMT"
URL = "http://paper.test/rss"
TAGGED = Response(URL, headers={"ETag": '"1"'}, body=b"one\ntwo")
UNCHANGED = Response(URL, 304)
IF_CHANGED = {"If-None-Match": '"1"'}


@pytest.mark.parametrize(
    ("headers", "conditions"),
    [
        ({"ETag": 'W/"a"'}, {"If-None-Match": 'W/"a"'}),
        ({"Last-Modified": MONDAY}, {"If-Modified-Since": MONDAY}),
        ({"Last-Modified": MONDAY, "Date": TUESDAY}, {"If-Modified-Since": MONDAY}),
        ({"Last-Modified": MONDAY, "Date": MONDAY}, {}),
        ({"Last-Modified": TUESDAY, "Date": MONDAY, "ETag": '"1"'}, IF_CHANGED),
        ({"Last-Modified": "lately", "ETag": b'"\xff"'}, {}),
    ],
)
def test_conditions(headers, conditions):
    assert conditional_headers(Response(URL, headers=headers)) == conditions


@pytest.fixture
def poll(tmp_path):
    """Polls in a run of its own. Gives the body or the failure, and each request's conditions."""

    def poll(*replies, url=URL):
        waiting, asked = list(replies), []

        async def fetch(url, conditions):
            asked.append(conditions)
            reply = waiting.pop(0)
            if isinstance(reply, int):
                raise ServiceFailure(
                    [FailedLeg("status", str(reply), response=Response(url, reply))]
                )
            if isinstance(reply, str):
                raise ServiceFailure([FailedLeg(reply, "made up")])
            return reply

        source = Address.parse(url, Path(), ("http",), "sources")
        with FeedState.open(tmp_path, write=True) as state:
            state.begin_run(["acme"])
            answer = asyncio.run(Poller(state, fetch).poll([source]))[source]
        return getattr(answer, "body", answer), asked

    return poll


def test_the_cached_response_outlasts_a_failure_but_does_not_hide_it(poll):
    assert poll(TAGGED) == (TAGGED.body, [{}])
    assert poll(UNCHANGED) == (TAGGED.body, [IF_CHANGED])
    assert poll(503) == ("it cannot be fetched: status (503)", [IF_CHANGED])
    assert poll("reset") == ("it cannot be fetched: reset (made up)", [IF_CHANGED])
    assert poll(UNCHANGED) == (TAGGED.body, [IF_CHANGED])
    assert poll(Response(URL, body=b"untagged")) == (b"untagged", [IF_CHANGED])
    failure, asked = poll(UNCHANGED)
    assert ("304 Not Modified to a plain request" in failure, asked) == (True, [{}])


@pytest.mark.parametrize("reply", [Response("http://paper.test/moved", 304), 400, 412])
def test_a_response_that_tells_nothing_leads_to_a_plain_request(poll, reply):
    poll(TAGGED)
    assert poll(reply, TAGGED.replace(body=b"new")) == (b"new", [IF_CHANGED, {}])
    assert poll(UNCHANGED)[0] == b"new"


def test_a_cached_response_holds_only_for_its_own_url(poll, monkeypatch):
    for edition in ("north", "south"):
        monkeypatch.setenv("EDITION", edition)
        assert poll(TAGGED, url=URL + "?${EDITION}")[1] == [{}]
    poll(TAGGED)
    assert poll(TAGGED, url=URL + "?${EDITION}")[1] == [{}]


def test_after_a_304_the_stories_are_still_in_the_source(web, makefeed):
    env = {"KEY": "key-of-the-desk", "PW": "opensesame"}
    statuses = []

    async def paper(hit, writer):
        statuses.append(304 if hit.headers.get("if-none-match") == hit.path else 200)
        items = news.item("Café", link="/cafe"), news.item("B")
        body = news.rss(*items, link=f"http://paper.test{hit.path}").decode()
        headers = {"ETag": hit.path, "Content-Type": "text/xml; charset=latin-1"}
        sent = body.encode("latin-1") if statuses[-1] == 200 else b""
        await Reply(sent, statuses[-1], headers)(hit, writer)

    web.add("paper.test", {"/rss?key=key-of-the-desk": paper})
    sources = ["http://desk:${PW}@paper.test/rss?key=${KEY}"]
    makefeed.set_up({"first": {}, "late": {"deliver": "feeds.toml/blocked"}}, sources=sources)
    assert makefeed(env=env).status == 1
    makefeed.set_up({"first": {}, "late": {}, "new": {}}, sources=sources)
    run = makefeed(env=env)
    assert (run.status, statuses, run.summary["stories"]) == (0, [200, 304], 2), run.stderr
    assert outcomes(run)["first"] == ("unchanged", "")
    assert [makefeed.delivered(feed) for feed in ("first", "late", "new")] == [[["B", "Café"]]] * 3
    stored = repr(files_in(makefeed.folder / "feeds.state"))
    login = base64.b64encode(b"desk:opensesame").decode()
    assert [secret for secret in (*env.values(), login) if secret in stored] == []
