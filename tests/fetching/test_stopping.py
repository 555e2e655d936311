"""A stopped leg is really stopped, and leaves nothing behind."""

import signal
import socket

import pytest

from tests.madeup import replies
from tests.madeup.processes import wait_until
from tests.madeup.replies import Reply, page

TRIES = 3


@pytest.mark.parametrize("proxy", [False, True], ids=["direct", "proxy"])
def test_the_server_sees_the_losers_socket_close_within_100_ms(web, project, proxy):
    def loser_has_arrived():
        return 2 * len(web.paths("b.test")) == len(web.hits)

    web.add("a.test", {"/headers": replies.hang, "/body": replies.drip})
    web.add("b.test", replies.once(loser_has_arrived, Reply(page(), delay=0.1)))
    web.add("c.test", {}, https="silent")  # in the handshake; through the proxy, in CONNECT
    losers = ["https://c.test/"]
    losers += [f"{s}://a.test/{phase}" for s in ("http", "https") for phase in ("headers", "body")]
    races = [f"get('{url}') | get(b)" for url in losers for _ in range(TRIES)]
    results = project(*races, in_turn=True, audit=True, proxy=proxy)
    stopped = [hit for hit in web.hits if hit.host != "b.test"]
    wait_until(lambda: all(hit.closed_at for hit in stopped))
    lags = [hit.closed_at - result["at"] for hit, result in zip(stopped, results, strict=True)]
    for url, first in zip(losers, range(0, len(races), TRIES), strict=True):
        # The best of a few, since a busy machine can delay any one of them.
        assert min(lags[first : first + TRIES]) < 0.1, url
    assert len({result["files"] for result in results}) == 1


def test_a_leg_is_stopped_while_it_connects(project):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        address = server.getsockname()
        with socket.create_connection(address):  # fills the queue: the next SYN gets no answer
            url = f"http://127.0.0.1:{address[1]}/"
            expressions = ("fail()", "timeout(0.3, get(u))")
            before, after = project(*expressions, u=url, in_turn=True, audit=True)
    assert (after["failed"], after["files"]) == (["timeout"], before["files"])


def test_a_leg_stopped_in_the_queue_is_never_sent_and_costs_no_turn(web, project):
    web.add("a.test", {"*": page()})
    web.add("b.test", page())
    races = ["get(a + 'loser') | get(b)"] * 8
    slots = {"a.test": {"delay": 2, "jitter": 0}}
    project("get(a)", *races, "get(a)", in_turn=True, settings={"DOWNLOAD_SLOTS": slots})
    assert web.paths("a.test").count("/loser") <= 1  # one may fall on the end of a delay


def test_a_race_works_at_a_concurrency_of_one_and_legs_are_bounded(web, project):
    at_once = 0
    most = 0

    async def slow_failure(hit, writer):
        nonlocal at_once, most
        at_once += 1
        most = max(most, at_once)
        await replies.once(lambda: most >= 16, Reply("", 500, delay=0.7))(hit, writer)
        at_once -= 1

    for number in range(40):
        web.add(f"h{number}.test", {"/": slow_failure})
    web.add("a.test", {"/": replies.hang})
    web.add("b.test", page())
    wide = "timeout(2, race(*(get(f'http://h{n}.test/') for n in range(40))))"
    won, lost = project("get(a) | get(b)", wide, settings={"CONCURRENT_REQUESTS": 1})
    assert (won["url"], lost["failed"], most) == ("http://b.test/", ["status"] * 40, 16)


def test_after_hundreds_of_races_nothing_is_left_over(web, project):
    web.add("a.test", {"/": replies.hang})
    web.add("b.test", "won")
    project(*["get(a) | get(b)"] * 50, audit=True)
    few = project.report
    results = project(*["get(a) | get(b)"] * 450, audit=True)
    many = project.report
    assert [result["text"] for result in results] == ["won"] * 450
    assert many["in_slots"] == 0
    assert many["files"] <= few["files"] + 8  # connections to b that are kept alive
    assert many["live_objects"] <= few["live_objects"] + 20
    # Two containers a race are this test's own record of it.
    assert many["all_objects"] - few["all_objects"] < 2 * 400 + 300


def test_ctrl_c_ends_an_endless_retry_and_a_stall_and_a_jobdir_keeps_them(web, project, tmp_path):
    web.add("a.test", Reply("", 500))
    settings = {"JOBDIR": str(tmp_path / "job")}
    endless = (
        "retry(get(a), attempts=None, backoff=0.05)",
        "retry(fail(), attempts=None, backoff=0)",
    )
    process = project.start(*endless, "stall()", settings=settings)
    wait_until(lambda: len(web.hits) > 3)
    process.send_signal(signal.SIGINT)
    assert project.finish(process) == []

    web.add("a.test", "mended")
    (resumed,) = project(settings=settings | {"CLOSESPIDER_PAGECOUNT": 1})
    assert resumed["text"] == "mended"
