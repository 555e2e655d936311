"""Rate limits, retries, mirrors and paging, with real services on a virtual clock."""

import asyncio
import json
from urllib.parse import parse_qsl

import pytest
from scrapy.http import Response

from tests.fetching.virtual import VirtualLoop
from tests.studies.search.stand_ins import atom, preprint
from webstudy.fetching.interpreter import Interpreter
from webstudy.services import ServiceFailure
from webstudy.services.scope import SCOPE, Scope
from webstudy.studies.search.client import EngineClient, WaitPolicy, now
from webstudy.studies.search.config import load_engines
from webstudy.studies.search.replies import requested_pause

ENGINES = load_engines(None)
ONE_WORK = {"message": {"items": [{"DOI": "10.5555/1"}]}}


def reply(body="", status=200, headers=None):
    text = body if isinstance(body, str) else json.dumps(body)
    return Response("https://e.test/", status, headers, text.encode())


def in_turn(*replies):
    waiting = list(replies)
    return lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def ask(engine, server, queries=None, limit=20, deadline=10, latency=0, listener=lambda *_: None):
    """Gives the answers to a list of so many queries, or to one, and the time of each request.

    `server` is given the query's parameters, and gives a response or the kind of a failure.
    """
    times = []

    async def download(service, meta):
        async def fetch(leg):
            leg.clock.pause()
            await meta[SCOPE].before_leg()
            leg.clock.resume()
            times.append(round(now(), 2))
            given = dict(parse_qsl(leg.url.partition("?")[2]))
            await asyncio.sleep(float(given.get("latency", latency)))
            response = server(given)
            if isinstance(response, str):
                raise ServiceFailure([leg.failed(response, "made up")])
            leg.answered = True
            if response.status >= 400:
                raise ServiceFailure([leg.failed("status", "made up", response)])
            return response

        return await Interpreter(fetch, lambda _: None).run(service)

    async def ask_all():
        client = EngineClient(
            ENGINES.get(str(engine), engine),
            download,
            Scope(),
            {"BRAVE_API_KEY": "k"},
            mirror_delay=deadline / 4,
            wait_policy=WaitPolicy(300, listener) if queries else None,
        )
        return [await client.search("a", limit, now() + deadline) for _ in range(queries or 1)]

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(ask_all()), times


def reasons(answers):
    return [answer.status.partition(":")[0] for answer in answers]


@pytest.mark.parametrize(
    ("allowed", "announced", "requests", "seconds"),
    [(1, None, 50, 49), (1, 1, 50, 49), (5, 5, 50, 9.8), (1, 5, 51, 49.2), (0.5, 0.5, 50, 98)],
)
def test_a_list_keeps_to_crossrefs_rate(allowed, announced, requests, seconds):
    headers = {"X-Rate-Limit-Limit": announced, "X-Rate-Limit-Interval": "1s"} if announced else {}
    served = [-1000]

    def server(_):
        if now() - served[-1] < 0.999 / allowed:
            return reply("", 429, {key: str(x) for key, x in headers.items()})
        served.append(now())
        return reply(ONE_WORK, 200, {key: str(x) for key, x in headers.items()})

    answers, times = ask("crossref", server, queries=50)
    assert (set(reasons(answers)), len(times), times[-1]) == ({"ok"}, requests, seconds)


def test_a_users_own_interval_is_not_shortened(tmp_path):
    (tmp_path / "e.toml").write_text("[engines.crossref]\ninterval = 4")
    quick = reply(ONE_WORK, 200, {"X-Rate-Limit-Limit": "5", "X-Rate-Limit-Interval": "1s"})
    assert ask(load_engines(tmp_path / "e.toml")["crossref"], in_turn(quick), 2)[1] == [0, 4]


def test_a_wait_is_outside_the_deadline_of_a_list_and_a_slow_answer_is_not():
    refusal = reply("", 429, {"Retry-After": "100"})
    answers, times = ask("crossref", in_turn(refusal, reply(ONE_WORK)), 1, latency=6)
    assert (reasons(answers), times) == (["ok"], [0, 106])
    assert reasons(ask("crossref", in_turn(reply(ONE_WORK)), 1, latency=11)[0]) == ["timeout"]
    answers, times = ask("stackexchange", in_turn(reply({"items": [], "backoff": 40})), 2)
    assert (reasons(answers), times) == (["ok", "ok"], [0, 40])


@pytest.mark.parametrize(
    ("headers", "reason", "times"),
    [
        ({"Retry-After": "3"}, "ok", [0, 3]),
        ({"Retry-After": "30"}, "throttled", [0]),
        ({}, "throttled", [0]),
    ],
)
def test_one_query_asks_again_only_within_its_deadline(headers, reason, times):
    answers, asked_at = ask("crossref", in_turn(reply("", 429, headers), reply(ONE_WORK)))
    assert (reasons(answers), asked_at) == ([reason], times)


def test_a_list_goes_on_without_an_engine_that_it_cannot_wait_for():
    answers, times = ask("crossref", in_turn(reply("", 429)), 50)
    assert (set(reasons(answers)), times) == ({"throttled"}, [0, 2, 6, 14, 30, 62])
    spent = {"error_id": 502, "error_message": "more requests available in 8000 seconds"}
    answers, times = ask("stackexchange", in_turn(reply(spent, 400)), 2)
    assert (times, answers[1].status) == (
        [0],
        "throttled: it wants no request for 8,000 s, which is longer than max_wait",
    )


def test_throttling_within_a_200_is_retried_and_its_wait_is_announced():
    throttled = reply({"error": {"code": "maxlag", "info": "Waiting"}}, 200, {"Retry-After": "20"})
    server = in_turn(throttled, reply({"query": {"search": []}}))
    heard = []
    (answer,), times = ask("wikipedia", server, 1, latency=1, listener=lambda _, x: heard.append(x))
    assert (answer.status, answer.seconds, times) == ("ok", 2, [0, 21])
    assert heard[-2:] == ["waiting 20 s for wikipedia, which has asked for a pause", ""]


def test_throttling_without_a_pause_slows_a_list_down_for_good():
    server = in_turn(reply(ONE_WORK), reply("", 429), reply(ONE_WORK))
    assert ask("crossref", server, 4)[1] == [0, 1, 3, 4.5, 6]


@pytest.mark.parametrize(
    ("failure", "in_a_list", "alone"),
    [
        (reply("", 502), "ok", "error"),
        (reply("", 408), "ok", "error"),
        ("reset", "ok", "reset"),
        (reply("", 404), "error", "error"),
        (reply("<p>Maintenance"), "garbled", "garbled"),
        ("dns", "dns", "dns"),
    ],
)
def test_only_a_list_retries_a_transient_failure(failure, in_a_list, alone):
    for queries, expected in ((1, in_a_list), (None, alone)):
        answers, times = ask("crossref", in_turn(failure, reply(ONE_WORK)), queries)
        assert (reasons(answers), times) == ([expected], [0, 1] if expected == "ok" else [0])


def test_an_engine_that_is_down_gets_one_request_a_query_until_it_is_back():
    down, up = reply("", 502), reply({"items": []})
    answers, times = ask("stackexchange", in_turn(*[down] * 4, up, "refused", up), 4)
    assert reasons(answers) == ["error", "error", "ok", "ok"]
    assert times == [0, 0.5, 1.5, 1.6, 1.7, 1.8, 2.3]


def test_the_delay_of_a_mirror_begins_after_the_wait_for_the_engine():
    mirrors = ["https://a.test/?latency=9", "https://b.test/?latency=0"]
    engine = ENGINES["crossref"].model_copy(update={"url": mirrors, "interval": 6})
    answers, times = ask(engine, in_turn(reply(ONE_WORK)), 2)
    assert (reasons(answers), times) == (["ok", "ok"], [0, 2.5, 8.5, 11])


@pytest.mark.parametrize(
    ("status", "limit", "remaining", "reset", "seconds"),
    [
        (429, "1, 2000", "0, 900", "1, 1419704", 1),
        (429, "1, 2000", "1, 0", "1, 1419704", 1419704),
        (429, "", "", "2, 1419704", 2),
        (200, "50, 0", "49, 0", "1, 1419704", 0),
        (200, "10", "3", "1700000040", 0),
        (403, "10", "0", "1700000040", 40),
        (403, "10", "0", "1700000040000", 40),
        (429, "x", "x", "soon", 0),
    ],
)
def test_only_a_used_up_quota_holds_us_back(status, limit, remaining, reset, seconds):
    values = {"Limit": limit, "Remaining": remaining, "Reset": reset}
    headers = {f"X-RateLimit-{name}": value for name, value in values.items()}
    assert (
        requested_pause(reply("", status, headers | {"Date": "Tue, 14 Nov 2023 22:13:20 GMT"}))
        == seconds
    )


def arxiv_with(total, largest_page=2000, empty_from=None):
    def server(given):
        start, count = int(given["start"]), min(int(given["max_results"]), largest_page)
        numbers = range(start, min(start + count, empty_from or total))
        return reply(atom([preprint(f"2001.{n:05}") for n in numbers], total))

    return server


def github_with(total, **others):
    def server(given):
        count = int(given["per_page"])
        start = (int(given["page"]) - 1) * count
        items = [{"html_url": f"/{n}"} for n in range(start, min(start + count, total))]
        body = {"total_count": total, "items": items, **others}
        return reply(body) if start < 1000 else reply({"message": "Only 1000"}, 422)

    return server


@pytest.mark.parametrize(
    ("engine", "server", "limit", "expected"),
    [
        ("arxiv", arxiv_with(9000), 1500, ("ok", 1500, 1)),
        ("arxiv", arxiv_with(30), 100, ("ok", 30, 1)),
        ("arxiv", arxiv_with(900, largest_page=40), 100, ("ok", 100, 3)),
        ("arxiv", arxiv_with(900, empty_from=40), 100, ("truncated", 40, 2)),
        ("github", github_with(5000), 1500, ("truncated", 1000, 10)),
        ("github", github_with(1000), 1500, ("ok", 1000, 10)),
        ("github", github_with(5, incomplete_results=True), 20, ("truncated", 5, 1)),
        (
            "github",
            lambda _: github_with(500)({"per_page": 100, "page": 1}),
            150,
            ("truncated", 100, 2),
        ),
        (
            ENGINES["github"].model_copy(
                update={"params": {"q": "{query}", "per_page": "{count}", "page": "1"}}
            ),
            github_with(500),
            150,
            ("truncated", 100, 1),
        ),
    ],
)
def test_a_limit_is_lifted_or_shows_in_the_status(engine, server, limit, expected):
    answers, times = ask(engine, server, 1, limit)
    assert (*reasons(answers), len(answers[0].hits), len(times)) == expected


def test_pages_that_one_query_has_no_time_for_show_in_the_status():
    (answer,), _ = ask("arxiv", arxiv_with(900, largest_page=30), limit=500)
    assert (len(answer.hits), answer.status) == (
        120,
        "throttled: its rate limit allows no further request by the deadline",
    )


def test_versions_of_one_paper_do_not_use_up_the_limit():
    pages = (("2001.00001v1", "2001.00001v2"), ("2001.00002", "2001.00003"))
    server = in_turn(*(reply(atom(map(preprint, page), 4)) for page in pages))
    (answer,), _ = ask("arxiv", server, limit=2)
    assert [hit.url[22:] for hit in answer.hits] == ["2001.00001v1", "2001.00002"]


@pytest.mark.parametrize("refusal", [reply("", 406), reply("Rate exceeded.\n")], ids=["406", "200"])
def test_arxivs_other_ways_of_throttling_are_waited_for(refusal):
    server = in_turn(refusal, refusal, reply(atom([preprint("2001.00001")], 1)))
    (answer,), times = ask("arxiv", server, 1)
    assert (answer.status, times) == ("ok", [0, 3, 7])


def test_a_short_page_of_a_larger_total_is_not_the_end():
    (answer,), _ = ask("arxiv", arxiv_with(500, largest_page=8))
    assert (answer.status, len(answer.hits)) == ("ok", 20)
    (answer,), _ = ask("arxiv", arxiv_with(500, empty_from=8))
    assert (answer.status.partition(":")[0], len(answer.hits)) == ("truncated", 8)
    (answer,), _ = ask("arxiv", in_turn(reply(atom([preprint("2001.00001")], 500))))
    assert answer.status == "truncated: its next page repeated earlier results"
