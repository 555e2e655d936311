"""Runs the combinators. It does no I/O itself: its caller supplies a function to fetch a leg."""

import asyncio
import inspect
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from scrapy.http import Response

from webstudy.fetching.clock import (
    Alarm,
    Constraint,
    LegClock,
    MinimumRate,
    TimeLimit,
    Timeline,
    WaitTimer,
)
from webstudy.fetching.retrying import Backoff
from webstudy.pages.urls import without_login
from webstudy.services import Service, nodes
from webstudy.services.failures import FailedLeg, ServiceFailure

_JITTER = (0.5, 1.0)
_MIN_PAUSE = 0.001  # an endless retry of something that fails at once must not starve the loop

T = TypeVar("T")


@dataclass(slots=True, eq=False)
class Leg:
    """One run of a `get`, `post` or `head`, and how far it has got."""

    step: nodes.Fetch
    clock: LegClock
    url: str
    """The URL that redirects have led to so far."""
    is_repeat: bool = False
    """Whether this service has made the same request before."""
    connected: bool = False
    answered: bool = False
    cleanups: list[Callable[[], None]] = field(default_factory=list)
    """Each frees something that the response holds, such as a page in a browser."""

    def discard(self) -> None:
        """Frees what the leg holds, once it is known that its response will not be the winner."""
        while self.cleanups:
            self.cleanups.pop()()

    def failed(self, kind: str, detail: str, response: Response | None = None) -> FailedLeg:
        """Returns the record of this leg's failure."""
        is_for_robots_txt = kind == "robots"
        return FailedLeg(
            kind,
            detail,
            url=without_login(self.step.url)[0],
            final_url=without_login(self.url)[0],
            response=None if is_for_robots_txt else response,
            connected=self.connected,
            answered=self.answered,
            robots_txt=response if is_for_robots_txt else None,
        )


_Success: TypeAlias = tuple[Leg, Response]


class _Violation(ServiceFailure):
    """A `timeout` or a `limit` has run out.

    It propagates to the combinator that set the constraint. A `retry` or a `fallback` on the way
    must not catch it and go on.
    """

    def __init__(self, constraint: Constraint, legs: tuple[FailedLeg, ...]) -> None:
        super().__init__(legs)
        self.constraint = constraint


class Interpreter:
    """Runs one service, once. `fetch` fetches a leg, and `count` increments a named statistic."""

    def __init__(
        self, fetch: Callable[[Leg], Awaitable[Response]], count: Callable[[str], None]
    ) -> None:
        self._fetch_leg = fetch
        self._count = count
        self._tried: set[tuple[str, str, bytes]] = set()
        self._with_cleanups: list[Leg] = []

    async def run(self, service: Service) -> Response:
        """Returns the winning response, or raises `ServiceFailure`. Any other error is ours."""
        winner = None
        try:
            winner, response = await self._run(service, Timeline())
            return response
        finally:
            for leg in self._with_cleanups:
                if leg is not winner:
                    leg.discard()

    def _run(self, service: Service, timeline: Timeline) -> Awaitable[_Success]:
        match service:
            case nodes.Fetch():
                return self._fetch(service, timeline)
            case nodes.Timeout(inner, seconds):
                time_limit = TimeLimit(timeline.elapsed + seconds, seconds)
                return self._constrained(inner, time_limit, timeline)
            case nodes.Limit(inner, startup, rate) if rate:
                minimum_rate = MinimumRate(timeline.elapsed, startup, rate)
                return self._constrained(inner, minimum_rate, timeline)
            case nodes.Limit(inner):
                return self._run(inner, timeline)
            case nodes.Fallback():
                return self._fallback(service, timeline)
            case nodes.Race(choices):
                return self._first_success(choices, None, timeline)
            case nodes.Hedge(choices, delay):
                return self._first_success(choices, delay, timeline)
            case nodes.Retry():
                return self._retry(service, timeline)
            case nodes.Check():
                return self._check(service, timeline)
            case nodes.Then():
                return self._then(service, timeline)
            case nodes.Stall():
                return self._wait(WaitTimer(timeline), timeline, asyncio.Future)
            case nodes.Fail():
                raise ServiceFailure([FailedLeg("fail", "fail()")])
        raise TypeError(f"not a service that can be run: {type(service).__name__}")

    async def _fetch(self, step: nodes.Fetch, timeline: Timeline) -> _Success:
        timer = WaitTimer(timeline)
        cache_key = step.method, step.url, step.body  # all that Scrapy's HTTP cache compares
        leg = Leg(step, timer, step.url, is_repeat=cache_key in self._tried)

        def start() -> Awaitable[Response]:
            self._count("legs")
            return self._fetch_leg(leg)

        self._tried.add(cache_key)
        try:
            response = await self._wait(timer, timeline, start, leg.failed)
        except BaseException:
            leg.discard()
            raise
        if leg.cleanups:
            self._with_cleanups.append(leg)
        return leg, response

    async def _wait(
        self,
        timer: WaitTimer,
        timeline: Timeline,
        start: Callable[[], Awaitable[T]],
        describe: Callable[[str, str], FailedLeg] = FailedLeg,
    ) -> T:
        """Awaits `start()` under the timeline's monitors, as every wait of a service must.

        `describe(kind, detail)` makes the failed leg to report if a constraint ends the wait.
        """
        result = timeline.check(timeline.elapsed)
        violated = result if isinstance(result, Constraint) else None
        if violated is None:
            timer.resume()
            try:
                return await start()
            except asyncio.CancelledError:
                violated = timer.claim_cancellation()
                if violated is None:
                    raise
            finally:
                timer.close()
        raise _Violation(violated, (describe(violated.kind, str(violated)),))

    async def _constrained(
        self, inner: Service, constraint: Constraint, timeline: Timeline
    ) -> _Success:
        outer = timeline.monitors
        timeline.monitors = (*outer, constraint)
        try:
            return await self._run(inner, timeline)
        except _Violation as violation:
            if violation.constraint is not constraint:
                raise
            self._count("timeouts" if isinstance(constraint, TimeLimit) else "too_slow")
            raise ServiceFailure(violation.legs) from None
        finally:
            timeline.monitors = outer

    async def _fallback(self, service: nodes.Fallback, timeline: Timeline) -> _Success:
        failures: list[ServiceFailure] = []
        for choice in service.services:
            if failures and not _should_continue(failures[-1], service.when):
                break
            try:
                return await self._run(choice, timeline)
            except ServiceFailure as failure:
                failures.append(_without_frames(failure))
        raise _combine(failures)

    async def _retry(self, service: nodes.Retry, timeline: Timeline) -> _Success:
        failed = ServiceFailure(())
        max_pause = nodes.MAX_BACKOFF
        on_retry = None
        if isinstance(service, nodes.TunedRetry):
            max_pause = service.max_backoff
            on_retry = service.on_retry
        backoff = Backoff(service.attempts, service.backoff, max_pause, jitter=_JITTER)
        for attempt in itertools.count(1):
            began = timeline.elapsed
            try:
                return await self._run(service.service, timeline)
            except ServiceFailure as failure:
                failed = _combine([failed, failure])
                if not backoff.allows_retry(attempt) or not _should_continue(failure, service.when):
                    break
                # An attempt that took long has already spaced the next one.
                duration = timeline.elapsed - began
                pause = max(backoff.pause(attempt) - duration, _MIN_PAUSE)
                if on_retry:
                    _call(on_retry, failure, attempt, pause)
            try:
                await self._sleep(pause, timeline)
            except _Violation as violation:
                raise _combine([failed, violation]) from None
            self._count("retries")
        raise _combine([failed])  # a copy, as this frame holds `failed`

    def _sleep(self, seconds: float, timeline: Timeline) -> Awaitable[None]:
        return self._wait(WaitTimer(timeline), timeline, lambda: asyncio.sleep(seconds))

    async def _check(self, service: nodes.Check, timeline: Timeline) -> _Success:
        leg, response = await self._run(service.service, timeline)
        if _call(service.test, response):
            return leg, response
        leg.discard()
        name = getattr(service.test, "__name__", "the test")
        raise ServiceFailure([leg.failed("check", f"did not pass {name}", response)])

    async def _then(self, service: nodes.Then, timeline: Timeline) -> _Success:
        leg, response = await self._run(service.service, timeline)
        following = _call(service.following, response)
        leg.discard()
        return await self._run(nodes.as_service(following, "then"), timeline)

    async def _first_success(
        self, choices: tuple[Service, ...], delay: float | None, timeline: Timeline
    ) -> _Success:
        """Runs a race, or with a `delay` a hedge. Each choice gets a task and a timeline."""
        tasks: list[asyncio.Task[None]] = []
        failures: dict[int, ServiceFailure] = {}
        outcome: list[_Success | Exception] = []
        is_over = asyncio.Event()
        ended_at = timeline.elapsed

        def end(result: _Success | Exception) -> None:
            if not is_over.is_set():
                outcome.append(result)
                is_over.set()

        def start(index: int, at: float) -> None:
            """Starts a choice, unless it has started, does not exist, or the race is over."""
            if index != len(tasks) or index == len(choices) or is_over.is_set():
                return
            branch = timeline.branch(at)
            if delay is not None:
                branch.monitors += (Alarm(at + delay, lambda now: start(index + 1, now)),)
            tasks.append(asyncio.create_task(run(index, branch)))

        async def run(index: int, branch: Timeline) -> None:
            nonlocal ended_at
            try:
                won = await self._run(choices[index], branch)
            except ServiceFailure as failure:
                failures[index] = _without_frames(failure)
                ended_at = max(ended_at, branch.elapsed)
                if _is_local(failure):
                    end(failure)
                if not isinstance(failure, _Violation):
                    start(index + 1, branch.elapsed)
                if len(failures) == len(tasks):
                    end(_combine([failures[i] for i in sorted(failures)]))
            except Exception as error:
                end(error)
            else:
                if not is_over.is_set():
                    ended_at = branch.elapsed
                end(won)

        for index in range(len(choices) if delay is None else 1):
            start(index, timeline.elapsed)
        try:
            await is_over.wait()
            if isinstance(outcome[0], Exception):
                raise outcome[0]
            return outcome[0]
        finally:
            is_over.set()
            timeline.elapsed = ended_at
            for task in tasks:
                task.cancel()
            # `start` and `run` refer to each other, so only the collector frees what they hold.
            tasks.clear()
            failures.clear()
            outcome.clear()


def _should_continue(failure: ServiceFailure, when: nodes.FailureTest | None) -> bool:
    if isinstance(failure, _Violation) or _is_local(failure):
        return False
    return when is None or bool(_call(when, failure))


def _is_local(failure: ServiceFailure) -> bool:
    """True for a fault of this machine, which ends the service so that no other leg hides it."""
    return failure.legs[-1].kind == "local"


def _without_frames(failure: ServiceFailure) -> ServiceFailure:
    """Copies a failure, to be kept. With its traceback, it and the keeper would form a cycle."""
    return _combine([failure])


def _call(function: Callable[..., object], *arguments: object) -> object:
    """Calls a function of the user's. An async one is refused, as its result would be true."""
    result = function(*arguments)
    if inspect.iscoroutine(result):
        result.close()
        raise TypeError(f"{function!r} is async: a service takes a plain function")
    return result


def _combine(failures: list[ServiceFailure]) -> ServiceFailure:
    """Returns one failure with the legs of all. If any is a violation, so is the result."""
    legs = tuple(leg for failure in failures for leg in failure.legs)
    for failure in failures:
        if isinstance(failure, _Violation):
            return _Violation(failure.constraint, legs)
    return ServiceFailure(legs)
