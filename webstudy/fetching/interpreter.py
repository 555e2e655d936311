"""What each combinator does. The legs themselves are fetched by whoever calls this."""

import asyncio
import inspect
import itertools
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from scrapy.http import Response

from webstudy import services
from webstudy.fetching.clock import Alarm, Bound, Clock, Deadline, Meter, MinimumRate, Strand
from webstudy.pages.failures import FailedLeg, ServiceFailure
from webstudy.services import Service

MAX_BACKOFF = 10.0
_MIN_PAUSE = 0.001  # an endless retry of something that fails at once must leave the loop room

T = TypeVar("T")


@dataclass(slots=True)
class Leg:
    """One run of a `get`, `post` or `head`, and how far it has got."""

    step: services.Fetch
    clock: Clock
    url: str
    is_repeat: bool = False
    connected: bool = False
    answered: bool = False

    def failed(self, kind: str, detail: str, response: Response | None = None) -> FailedLeg:
        return FailedLeg(
            kind, detail, self.step.url, self.url, response, self.connected, self.answered
        )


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
        self._tried: set[services.Fetch] = set()

    async def run(self, service: Service) -> Response:
        """The winning response. Raises `ServiceFailure`; any other exception is a mistake."""
        _, response = await self._run(service, Strand())
        return response

    def _run(self, service: Service, strand: Strand) -> Awaitable[tuple[Leg, Response]]:
        match service:
            case services.Fetch():
                return self._fetch(service, strand)
            case services.Timeout(inner, seconds):
                return self._bounded(inner, Deadline(strand.elapsed + seconds, seconds), strand)
            case services.Limit(inner, startup, rate) if rate:
                return self._bounded(inner, MinimumRate(strand.elapsed, startup, rate), strand)
            case services.Limit(inner):
                return self._run(inner, strand)
            case services.Fallback():
                return self._fallback(service, strand)
            case services.Race(choices):
                return self._first_success(choices, None, strand)
            case services.Hedge(choices, delay):
                return self._first_success(choices, delay, strand)
            case services.Retry():
                return self._retry(service, strand)
            case services.Check():
                return self._check(service, strand)
            case services.Stall():
                return self._wait(Meter(strand), strand, asyncio.Future)
            case services.Fail():
                raise ServiceFailure([FailedLeg("fail", "fail()")])
        raise TypeError(f"not a service that can be run: {type(service).__name__}")

    async def _fetch(self, step: services.Fetch, strand: Strand) -> tuple[Leg, Response]:
        meter = Meter(strand)
        leg = Leg(step, meter, step.url, is_repeat=step in self._tried)

        def start() -> Awaitable[Response]:
            self._count("legs")
            return self._fetch_leg(leg)

        self._tried.add(step)
        return leg, await self._wait(meter, strand, start, leg.failed)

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

    async def _fallback(self, service: services.Fallback, strand: Strand) -> tuple[Leg, Response]:
        failures: list[ServiceFailure] = []
        for choice in service.services:
            if failures and not _may_go_on(failures[-1], service.when):
                break
            try:
                return await self._run(choice, strand)
            except ServiceFailure as failure:
                failures.append(failure)
        raise _joined(failures)

    async def _retry(self, service: services.Retry, strand: Strand) -> tuple[Leg, Response]:
        failed = ServiceFailure(())
        ceiling = service.backoff
        for attempt in itertools.count(1):
            began = strand.elapsed
            try:
                return await self._run(service.service, strand)
            except ServiceFailure as failure:
                failed = _joined([failed, failure])
                if attempt == service.attempts or not _may_go_on(failure, service.when):
                    break
            # A try that took long has already spaced the next one.
            pause = ceiling * random.uniform(0.5, 1) - (strand.elapsed - began)
            ceiling = max(service.backoff, min(2 * ceiling, MAX_BACKOFF))
            try:
                await self._sleep(max(pause, _MIN_PAUSE), strand)
            except _Broken as broken:
                raise _joined([failed, broken]) from None
            self._count("retries")
        raise failed

    def _sleep(self, seconds: float, strand: Strand) -> Awaitable[None]:
        return self._wait(Meter(strand), strand, lambda: asyncio.sleep(seconds))

    async def _check(self, service: services.Check, strand: Strand) -> tuple[Leg, Response]:
        leg, response = await self._run(service.service, strand)
        if _holds(service.test, response):
            return leg, response
        name = getattr(service.test, "__name__", "the test")
        raise ServiceFailure([leg.failed("check", f"did not pass {name}", response)])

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


def _may_go_on(failure: ServiceFailure, when: services.FailureTest | None) -> bool:
    return not isinstance(failure, _Broken) and (when is None or _holds(when, failure))


def _holds(test: Callable[[Any], object], value: object) -> bool:
    verdict = test(value)
    if inspect.iscoroutine(verdict):
        verdict.close()
        raise TypeError(f"{test!r} is async: the test of a service is a plain function")
    return bool(verdict)


def _joined(failures: list[ServiceFailure]) -> ServiceFailure:
    legs = tuple(leg for failure in failures for leg in failure.legs)
    bound = next((failure.bound for failure in failures if isinstance(failure, _Broken)), None)
    return ServiceFailure(legs) if bound is None else _Broken(bound, legs)
