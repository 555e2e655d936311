"""What each combinator does. The legs themselves are fetched by whoever calls this."""

import asyncio
import inspect
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from scrapy.http import Response

from webstudy.fetching.clock import Alarm, Bound, Clock, Deadline, Meter, MinimumRate, Strand
from webstudy.fetching.retrying import Backoff
from webstudy.services import Service, nodes
from webstudy.services.failures import FailedLeg, ServiceFailure

_JITTER = (0.5, 1.0)
_MIN_PAUSE = 0.001  # an endless retry of something that fails at once must leave the loop room

T = TypeVar("T")


@dataclass(slots=True, eq=False)
class Leg:
    """One run of a `get`, `post` or `head`, and how far it has got."""

    step: nodes.Fetch
    clock: Clock
    url: str
    is_repeat: bool = False
    connected: bool = False
    answered: bool = False
    releases: list[Callable[[], None]] = field(default_factory=list)
    """Each frees something that the response holds, such as a page in a browser."""

    def discard(self) -> None:
        """Frees what the leg holds, once it is known that its response will not be the winner."""
        while self.releases:
            self.releases.pop()()

    def failed(self, kind: str, detail: str, response: Response | None = None) -> FailedLeg:
        own, of_robots_txt = (None, response) if kind == "robots" else (response, None)
        progress = self.connected, self.answered
        return FailedLeg(kind, detail, self.step.url, self.url, own, *progress, of_robots_txt)


class _Broken(ServiceFailure):
    """Travels up to the `timeout` or `limit` that set the bound; nothing between may go on."""

    def __init__(self, bound: Bound, legs: tuple[FailedLeg, ...]) -> None:
        super().__init__(legs)
        self.bound = bound


class Interpreter:
    def __init__(
        self, fetch: Callable[[Leg], Awaitable[Response]], count: Callable[[str], None]
    ) -> None:
        self._fetch_leg = fetch
        self._count = count
        self._tried: set[tuple[str, str, bytes]] = set()
        self._holding: list[Leg] = []

    async def run(self, service: Service) -> Response:
        """Gives the winning response, or raises `ServiceFailure`. Anything else is a mistake."""
        winner = None
        try:
            winner, response = await self._run(service, Strand())
            return response
        finally:
            for leg in self._holding:
                if leg is not winner:
                    leg.discard()

    def _run(self, service: Service, strand: Strand) -> Awaitable[tuple[Leg, Response]]:
        match service:
            case nodes.Fetch():
                return self._fetch(service, strand)
            case nodes.Timeout(inner, seconds):
                return self._bounded(inner, Deadline(strand.elapsed + seconds, seconds), strand)
            case nodes.Limit(inner, startup, rate) if rate:
                return self._bounded(inner, MinimumRate(strand.elapsed, startup, rate), strand)
            case nodes.Limit(inner):
                return self._run(inner, strand)
            case nodes.Fallback():
                return self._fallback(service, strand)
            case nodes.Race(choices):
                return self._first_success(choices, None, strand)
            case nodes.Hedge(choices, delay):
                return self._first_success(choices, delay, strand)
            case nodes.Retry():
                return self._retry(service, strand)
            case nodes.Check():
                return self._check(service, strand)
            case nodes.Then():
                return self._then(service, strand)
            case nodes.Stall():
                return self._wait(Meter(strand), strand, asyncio.Future)
            case nodes.Fail():
                raise ServiceFailure([FailedLeg("fail", "fail()")])
        raise TypeError(f"not a service that can be run: {type(service).__name__}")

    async def _fetch(self, step: nodes.Fetch, strand: Strand) -> tuple[Leg, Response]:
        meter = Meter(strand)
        asked = step.method, step.url, step.body  # which is all that the HTTP cache goes by
        leg = Leg(step, meter, step.url, is_repeat=asked in self._tried)

        def start() -> Awaitable[Response]:
            self._count("legs")
            return self._fetch_leg(leg)

        self._tried.add(asked)
        try:
            response = await self._wait(meter, strand, start, leg.failed)
        except BaseException:
            leg.discard()
            raise
        if leg.releases:
            self._holding.append(leg)
        return leg, response

    async def _wait(
        self,
        meter: Meter,
        strand: Strand,
        start: Callable[[], Awaitable[T]],
        describe: Callable[[str, str], FailedLeg] = FailedLeg,
    ) -> T:
        """Every wait goes through here, so that the strand's watches are kept."""
        bound = strand.next_check(strand.elapsed)
        if isinstance(bound, float | int):
            meter.resume()
            try:
                return await start()
            except asyncio.CancelledError:
                task = asyncio.current_task()
                if meter.broken is None or task is None or task.uncancel():
                    raise
                bound = meter.broken
            finally:
                meter.close()
        raise _Broken(bound, (describe(bound.kind, str(bound)),))

    async def _bounded(self, inner: Service, bound: Bound, strand: Strand) -> tuple[Leg, Response]:
        outer = strand.watches
        strand.watches = (*outer, bound)
        try:
            return await self._run(inner, strand)
        except _Broken as broken:
            if broken.bound is not bound:
                raise
            self._count("timeouts" if isinstance(bound, Deadline) else "too_slow")
            raise ServiceFailure(broken.legs) from None
        finally:
            strand.watches = outer

    async def _fallback(self, service: nodes.Fallback, strand: Strand) -> tuple[Leg, Response]:
        failures: list[ServiceFailure] = []
        for choice in service.services:
            if failures and not _may_go_on(failures[-1], service.when):
                break
            try:
                return await self._run(choice, strand)
            except ServiceFailure as failure:
                failures.append(failure)
        raise _joined(failures)

    async def _retry(self, service: nodes.Retry, strand: Strand) -> tuple[Leg, Response]:
        failed = ServiceFailure(())
        max_pause = nodes.MAX_BACKOFF
        on_retry = None
        if isinstance(service, nodes.TunedRetry):
            max_pause = service.max_backoff
            on_retry = service.on_retry
        backoff = Backoff(service.attempts, service.backoff, max_pause, jitter=_JITTER)
        for attempt in itertools.count(1):
            began = strand.elapsed
            try:
                return await self._run(service.service, strand)
            except ServiceFailure as failure:
                failed = _joined([failed, failure])
                if not backoff.allows_retry(attempt) or not _may_go_on(failure, service.when):
                    break
                # An attempt that took long has already spaced the next one.
                duration = strand.elapsed - began
                pause = max(backoff.pause(attempt) - duration, _MIN_PAUSE)
                if on_retry:
                    _called(on_retry, failure, attempt, pause)
            try:
                await self._sleep(pause, strand)
            except _Broken as broken:
                raise _joined([failed, broken]) from None
            self._count("retries")
        raise failed

    def _sleep(self, seconds: float, strand: Strand) -> Awaitable[None]:
        return self._wait(Meter(strand), strand, lambda: asyncio.sleep(seconds))

    async def _check(self, service: nodes.Check, strand: Strand) -> tuple[Leg, Response]:
        leg, response = await self._run(service.service, strand)
        if _called(service.test, response):
            return leg, response
        leg.discard()
        name = getattr(service.test, "__name__", "the test")
        raise ServiceFailure([leg.failed("check", f"did not pass {name}", response)])

    async def _then(self, service: nodes.Then, strand: Strand) -> tuple[Leg, Response]:
        leg, response = await self._run(service.service, strand)
        following = _called(service.following, response)
        leg.discard()
        return await self._run(nodes.as_service(following, "then"), strand)

    async def _first_success(
        self, choices: tuple[Service, ...], delay: float | None, strand: Strand
    ) -> tuple[Leg, Response]:
        """A race, or with a delay a hedge."""
        tasks: list[asyncio.Task[None]] = []
        failures: dict[int, ServiceFailure] = {}
        outcome: asyncio.Future[tuple[Leg, Response]] = asyncio.Future()
        latest = strand.elapsed

        def start(index: int, at: float) -> None:
            if index != len(tasks) or index == len(choices) or outcome.done():
                return
            branch = strand.branch(at)
            if delay is not None:
                branch.watches += (Alarm(at + delay, lambda now: start(index + 1, now)),)
            tasks.append(asyncio.create_task(run(index, branch)))

        async def run(index: int, branch: Strand) -> None:
            nonlocal latest
            try:
                won = await self._run(choices[index], branch)
            except ServiceFailure as failure:
                failures[index] = failure
                latest = max(latest, branch.elapsed)
                if not isinstance(failure, _Broken):
                    start(index + 1, branch.elapsed)
                if len(failures) == len(tasks) and not outcome.done():
                    outcome.set_exception(_joined([failures[i] for i in sorted(failures)]))
            except Exception as mistake:
                if not outcome.done():
                    outcome.set_exception(mistake)
            else:
                if not outcome.done():
                    latest = branch.elapsed
                    outcome.set_result(won)

        for index in range(len(choices) if delay is None else 1):
            start(index, strand.elapsed)
        try:
            return await outcome
        finally:
            strand.elapsed = latest
            for task in tasks:
                task.cancel()
            if outcome.done() and not outcome.cancelled():
                outcome.exception()  # or asyncio logs a failure that came just as we were stopped


def _may_go_on(failure: ServiceFailure, when: nodes.FailureTest | None) -> bool:
    return not isinstance(failure, _Broken) and (when is None or bool(_called(when, failure)))


def _called(function: Callable[..., object], *arguments: object) -> object:
    result = function(*arguments)
    if inspect.iscoroutine(result):
        result.close()
        raise TypeError(f"{function!r} is async: a service takes a plain function")
    return result


def _joined(failures: list[ServiceFailure]) -> ServiceFailure:
    legs = tuple(leg for failure in failures for leg in failure.legs)
    bound = next((failure.bound for failure in failures if isinstance(failure, _Broken)), None)
    return ServiceFailure(legs) if bound is None else _Broken(bound, legs)
