"""A `Session` keeps state between services, for scripts, threads and notebooks."""

import asyncio
import gc
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from scrapy import Request

from tests.madeup import processes, replies
from tests.madeup.replies import Reply
from webstudy.runs.errors import BadInput
from webstudy.services import ServiceFailure, Session, check, get, stall


async def set_cookie(hit, writer):
    await Reply(headers={"Set-Cookie": hit.path.partition("?")[2]})(hit, writer)


async def show_cookie(hit, writer):
    await Reply(hit.headers.get("cookie", "none"))(hit, writer)


@pytest.fixture
def base(web):
    """A site. After the test, no thread, file or connection may be left."""

    def in_use():
        return threading.active_count(), psutil.Process().num_fds()

    gc.collect()
    threads, files = in_use()
    robots = replies.text("User-agent: *\nDisallow: /private")
    busy = Reply("", 429, {"Retry-After": 1})
    pages = {"/in": set_cookie, "/": show_cookie, "/hang": replies.hang, "/busy": busy}
    yield web.serve(pages | {"/robots.txt": robots})
    processes.wait_until(lambda: in_use()[0] <= threads and in_use()[1] <= files, 20)
    assert not web.connections


def test_it_keeps_cookies_one_connection_and_robots_txt(web, base):
    with Session({"ROBOTSTXT_OBEY": True}) as session:
        session.run(get(f"{base}/in?user=kim"))
        connections = set(web.connections)
        with pytest.raises(ServiceFailure, match="robots"):
            session.run(get(f"{base}/private"))
        assert session.run(Request(base)).text == "user=kim"
        assert (web.connections, len(connections)) == (connections, 1)
        assert get(base).run().text == "none"
    assert web.paths("127.0.0.1") == ["/robots.txt", "/in?user=kim", "/", "/"]
    with pytest.raises(RuntimeError, match="closed"):
        session.run(get(base))


def test_threads_have_sessions_of_their_own_and_share_one(base):
    def visit(number):
        with Session() as own:
            own.run(get(f"{base}/in?n={number}"))
            together.wait()
            return own.run(get(base)).text, shared.run(get(base)).text

    together = threading.Barrier(3, timeout=60)
    with Session() as shared, ThreadPoolExecutor(3) as threads:
        shared.run(get(f"{base}/in?n=all"))
        assert list(threads.map(visit, "123")) == [(f"n={n}", "n=all") for n in "123"]


def test_async_code_and_a_notebook_use_it(web, base):
    async def visit(name):
        async with Session() as session:
            await session.run(get(f"{base}/in?n={name}"))
            return (await get(base)).text

    async def cell():
        assert await asyncio.gather(visit("a"), visit("b")) == ["n=a", "n=b"]
        with Session() as session:
            session.run(get(f"{base}/in?n=c"))
            assert (await get(base)).text == "n=c"
            waiting = asyncio.ensure_future(get(f"{base}/hang"))
            while web.hits[-1].path != "/hang":
                await asyncio.sleep(0.01)
            waiting.cancel()
            while not web.hits[-1].closed_at:
                await asyncio.sleep(0.01)
        assert (await get(base)).text == "none"

    asyncio.run(asyncio.wait_for(cell(), 60))


def test_ctrl_c_stops_the_service_and_the_session_goes_on(web, base):
    async def interrupt(hit, writer):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await replies.hang(hit, writer)

    web.hosts["127.0.0.1"].pages["/interrupt"] = interrupt
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with Session() as session:
        session.run(get(f"{base}/in?user=kim"))
        with pytest.raises(KeyboardInterrupt):
            session.run(get(f"{base}/interrupt"))
        signal.signal(signal.SIGINT, before)
        processes.wait_until(lambda: web.hits[-1].closed_at)
        assert session.run(get(base)).text == "user=kim"


def test_closing_or_dropping_it_stops_everything(web, base):
    session = Session()
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(session.run, get(f"{base}/hang") | stall())
        processes.wait_until(lambda: web.hits)
        session.close()
        assert running.exception().legs[0].kind == "stopped"
    Session().run(get(base))


def test_mistakes_surface(base):
    with pytest.raises(BadInput, match="CONNECT_TO"), Session({"WEBSTUDY_CONNECT_TO": "odd"}):
        pass
    with pytest.raises(TypeError, match="are a mapping"):
        Session(base)
    with Session() as session:
        with pytest.raises(TypeError, match="takes services"):
            session.run(base)
        with pytest.raises(ZeroDivisionError):
            session.run(check(get(base), lambda response: 1 / 0))
        with pytest.raises(RuntimeError, match="would hold up"):
            session.run(check(get(base), lambda response: session.run(get(base))))
        with pytest.raises(SystemExit):
            session.run(check(get(base), lambda response: sys.exit()))


def test_the_delay_is_kept_between_bare_runs_in_a_loop_and_in_threads(web, base):
    began = time.monotonic()
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(get(base).run, [{"DOWNLOAD_DELAY": 0.2}] * 4))
    assert [hit.at - began >= 0.2 * n for n, hit in enumerate(web.hits)] == [True] * 4


def test_retry_after_is_kept_between_bare_runs(web, base):
    get(f"{base}/busy", accept=[429]).run()
    get(base).run()
    assert web.hits[1].at - web.hits[0].at >= 1


def test_the_shopping_robot():
    run = processes.finish(processes.start("python", "examples/shopping.py", "kettle"))
    assert (run.stdout, run.stderr) == ("Glass kettle: $24.00 at Corner Kitchen\n", "")
