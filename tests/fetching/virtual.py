"""Runs services on a virtual clock, against hosts whose behaviour is written in their URL."""

import asyncio
import functools
import math
import selectors
from collections import Counter
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from scrapy.http import Response

from webstudy.fetching.interpreter import Interpreter
from webstudy.services import ServiceFailure, get

FOR_EVER = 1_000_000


def host(name, seconds, ok=True, queued=0, held=0, rate=0, sends_for=math.inf):
    behaviour = {"seconds": seconds, "ok": int(ok), "queued": queued, "held": held, "rate": rate}
    return get(f"http://{name}/", params=behaviour | {"sends_for": sends_for})


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now = 0.0
        loop = self

        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                loop.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


def on_virtual_clock(test):
    """Makes a plain test of an async one, in which waiting takes no real time."""

    @functools.wraps(test)
    def run_test(*arguments, **fixtures):
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.run(test(*arguments, **fixtures))

    return run_test


def now():
    return asyncio.get_running_loop().time()


@dataclass
class Result:
    winner: str | None
    """The host that answered; None for a failure; "never" if it did not end."""
    seconds: float
    started: list
    failure: ServiceFailure | None
    counts: Counter

    @property
    def ending(self):
        return self.winner, round(self.seconds, 6)


def run(service):
    started = []
    counts = Counter()
    running = set()

    async def fetch(leg):
        url = urlsplit(leg.url)
        does = {key: float(value) for key, value in parse_qsl(url.query) if key != "q"}
        started.append((url.hostname, round(loop.now, 6)))
        running.add(key := object())
        try:
            leg.clock.pause()
            if does["held"]:
                leg.clock.held(does["held"])
            await asyncio.sleep(does["queued"] + does["held"])
            leg.clock.resume()
            ticks = int(10 * min(does["seconds"], does["sends_for"])) if does["rate"] else 0
            for _ in range(ticks):
                await asyncio.sleep(0.1)
                leg.clock.received(does["rate"] / 10)
            await asyncio.sleep(does["seconds"] - ticks / 10)
        finally:
            running.remove(key)
        if not does["ok"]:
            raise ServiceFailure([leg.failed("reset", "made up")])
        return Response(leg.url)

    async def main():
        winner = None
        failure = None
        try:
            async with asyncio.timeout(FOR_EVER):
                response = await Interpreter(fetch, lambda key: counts.update([key])).run(service)
            winner = urlsplit(response.url).hostname
        except TimeoutError:
            winner = "never"
        except ServiceFailure as error:
            failure = error
        seconds = loop.now
        await asyncio.sleep(0.001)
        assert not running, "a leg was left running"
        assert len(asyncio.all_tasks()) == 1, "a task was left over"
        return Result(winner, seconds, started, failure, counts)

    def print_error(loop, context):
        complaints.append(context)

    loop = VirtualLoop()
    complaints = []
    loop.set_exception_handler(print_error)
    try:
        return loop.run_until_complete(main())
    finally:
        loop.close()
        assert not complaints
