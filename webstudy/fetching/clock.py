"""Measures the time that a service is charged for, which leaves out waits in our own queues.

Each sequential part of a service has a `Timeline`, and a branch of a race starts with a copy.
`timeout`, `limit` and `hedge` each add a monitor to the timeline. Whenever the service waits for
something, a `WaitTimer` advances the timeline and checks its monitors.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

RATE_WINDOW = 2.0
RATE_CHECK_INTERVAL = 0.1
MAX_LOOP_LAG = 1.0
"""A timer that fires later than this shows that our own process was suspended or busy."""

_TOLERANCE = 1e-9


class LegClock(Protocol):
    """Where a leg reports its progress, so that `timeout`, `limit` and `hedge` can judge it."""

    def pause(self) -> None:
        """The leg enters one of our own queues."""

    def resume(self) -> None:
        """The leg waits for the network again."""

    def received(self, size: int) -> None:
        """This many bytes have arrived."""

    def held(self, seconds: float) -> None:
        """The host has told us to wait this long."""


@dataclass(slots=True, eq=False)
class TimeLimit:
    """The monitor of `timeout`."""

    at: float
    seconds: float
    kind = "timeout"

    def time_to_next_check(self, timeline: "Timeline", now: float) -> float:
        return self.at - now

    def __str__(self) -> str:
        return f"not done after {self.seconds:g} s"


@dataclass(slots=True, eq=False)
class MinimumRate:
    """The monitor of `limit`."""

    since: float
    startup: float
    bytes_per_second: float
    kind = "slow"

    def time_to_next_check(self, timeline: "Timeline", now: float) -> float:
        startup_left = self.since + self.startup - now
        if startup_left > _TOLERANCE:
            return startup_left
        window_start = max(self.since, now - RATE_WINDOW)
        size = sum(size for at, size in timeline.arrivals if at >= window_start)
        is_fast_enough = size > 0 and size >= self.bytes_per_second * (now - window_start)
        return RATE_CHECK_INTERVAL if is_fast_enough else 0

    def __str__(self) -> str:
        return f"under {self.bytes_per_second:g} bytes a second after {self.startup:g} s"


@dataclass(slots=True, eq=False)
class Alarm:
    """The monitor of `hedge`. It calls `callback(now)` when it is due, and stops nothing."""

    at: float
    callback: Callable[[float], None]

    def time_to_next_check(self, timeline: "Timeline", now: float) -> float:
        if self.at - now > _TOLERANCE:
            return self.at - now
        self.callback(now)
        return math.inf


Constraint = TimeLimit | MinimumRate
"""A monitor that stops the service. It is violated when its `time_to_next_check` is 0 or less."""


@dataclass(slots=True)
class Timeline:
    """The charged time of one sequential part of a service, and the monitors that apply to it."""

    elapsed: float = 0
    monitors: tuple[Constraint | Alarm, ...] = ()
    """The outermost comes first."""
    arrivals: deque[tuple[float, int]] = field(default_factory=deque)
    """The time and size of each piece of a body that came in the last `RATE_WINDOW`."""

    def branch(self, at: float) -> "Timeline":
        """Returns the timeline for a branch of a race or a hedge that starts at this time."""
        return Timeline(at, self.monitors, self.arrivals.copy())

    def check(self, now: float) -> Constraint | float:
        """Returns the outermost violated constraint, or else the seconds until the next check."""
        soonest = math.inf
        for monitor in self.monitors:
            seconds = monitor.time_to_next_check(self, now)
            if seconds <= _TOLERANCE and not isinstance(monitor, Alarm):
                return monitor
            soonest = min(soonest, seconds)
        return soonest


class WaitTimer:
    """Times one wait on a timeline, and cancels the waiting task if a constraint is violated.

    It is the `LegClock` of a leg, and starts paused.
    """

    def __init__(self, timeline: Timeline) -> None:
        self.violated: Constraint | None = None
        self._timeline = timeline
        self._loop = asyncio.get_running_loop()
        self._task = asyncio.current_task()
        self._running_since: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._has_restarted = False

    def resume(self) -> None:
        if self._running_since is None and self._task is not None:
            self._running_since = self._loop.time()
            result = self._timeline.check(self._timeline.elapsed)
            self._schedule_check(0 if isinstance(result, Constraint) else result)

    def pause(self) -> None:
        self._timeline.elapsed = self._now()
        self._running_since = None
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def close(self) -> None:
        """Pauses for good: a download that outlives its leg cannot resume the timer."""
        self.pause()
        self._task = None

    def received(self, size: int) -> None:
        now = self._now()
        arrivals = self._timeline.arrivals
        arrivals.append((now, size))
        while arrivals[0][0] < now - RATE_WINDOW:
            arrivals.popleft()

    def held(self, seconds: float) -> None:
        """No timeout counts a host's Retry-After, but a hedge need not wait for its end."""
        now = self._now()
        for monitor in self._timeline.monitors:
            if isinstance(monitor, Alarm) and monitor.at <= now + seconds:
                monitor.callback(now)

    def claim_cancellation(self) -> Constraint | None:
        """Call this on `CancelledError`. If only this timer cancelled the task, it returns why.

        The task may then go on. With None, someone else has cancelled it, and it must re-raise.
        """
        task = asyncio.current_task()
        if self.violated is None or task is None or task.uncancel():
            return None
        return self.violated

    def _now(self) -> float:
        if self._running_since is None:
            return self._timeline.elapsed
        return self._timeline.elapsed + (self._loop.time() - self._running_since)

    def _schedule_check(self, delay: float) -> None:
        self._timer = None if delay == math.inf else self._loop.call_later(delay, self._check)

    def _check(self) -> None:
        assert self._timer is not None
        assert self._task is not None
        lag = self._loop.time() - self._timer.when()
        if lag > MAX_LOOP_LAG and not self._has_restarted:
            # The answer may have come while we could not read it, so the host is not to blame.
            self._has_restarted = True
            self._running_since = self._loop.time()
        result = self._timeline.check(self._now())
        if not isinstance(result, Constraint):
            self._schedule_check(result)
        elif self.violated is None:
            self.violated = result
            self._task.cancel()


@contextmanager
def within(seconds: float | None) -> Iterator[None]:
    """Raises `TimeoutError` if the task spends longer in the block. None and 0 set no limit.

    Unlike `asyncio.timeout`, it starts again, once, if this process was suspended or busy.
    """
    monitors = (TimeLimit(seconds, seconds),) if seconds else ()
    timer = WaitTimer(Timeline(monitors=monitors))
    timer.resume()
    try:
        yield
    except asyncio.CancelledError:
        if timer.claim_cancellation() is None:
            raise
        raise TimeoutError from None
    finally:
        timer.close()


class SharedClock:
    """The `LegClock` of a download that several legs wait for, as they do for robots.txt."""

    def __init__(self) -> None:
        self.clocks: set[LegClock] = set()
        self._is_running = False

    def join(self, clock: LegClock) -> None:
        """Adds a leg's running clock, which from now on stops whenever the download is queued."""
        self.clocks.add(clock)
        if not self._is_running:
            clock.pause()

    def pause(self) -> None:
        self._is_running = False
        for clock in self.clocks:
            clock.pause()

    def resume(self) -> None:
        self._is_running = True
        for clock in self.clocks:
            clock.resume()

    def received(self, size: int) -> None:
        for clock in self.clocks:
            clock.received(size)

    def held(self, seconds: float) -> None:
        for clock in self.clocks:
            clock.held(seconds)
