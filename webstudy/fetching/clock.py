"""The time that a service is charged for, which leaves out our own queues.

Each sequential line of work, a strand, keeps its own time, and a branch starts with a copy.
`timeout`, `limit` and `hedge` set watches on a strand; whatever it is waiting for enforces them.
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
_TOLERANCE = 1e-9
OUR_OWN_LAG = 1.0


class Clock(Protocol):
    """What a leg reports while it runs."""

    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def received(self, size: int) -> None: ...
    def held(self, seconds: float) -> None: ...


@dataclass(slots=True, eq=False)
class Deadline:
    at: float
    seconds: float
    kind = "timeout"

    def remaining(self, strand: "Strand", now: float) -> float:
        return self.at - now

    def __str__(self) -> str:
        return f"not done after {self.seconds:g} s"


@dataclass(slots=True, eq=False)
class MinimumRate:
    since: float
    startup: float
    bytes_per_second: float
    kind = "slow"

    def remaining(self, strand: "Strand", now: float) -> float:
        if (early := self.since + self.startup - now) > _TOLERANCE:
            return early
        start = max(self.since, now - RATE_WINDOW)
        size = sum(size for at, size in strand.arrivals if at >= start)
        fast_enough = size > 0 and size >= self.bytes_per_second * (now - start)
        return RATE_CHECK_INTERVAL if fast_enough else 0

    def __str__(self) -> str:
        return f"under {self.bytes_per_second:g} bytes a second after {self.startup:g} s"


@dataclass(slots=True, eq=False)
class Alarm:
    """Rings at a time, and stops nothing."""

    at: float
    ring: Callable[[float], None]

    def remaining(self, strand: "Strand", now: float) -> float:
        if self.at - now > _TOLERANCE:
            return self.at - now
        self.ring(now)
        return math.inf


Bound = Deadline | MinimumRate


@dataclass(slots=True)
class Strand:
    elapsed: float = 0
    watches: tuple[Bound | Alarm, ...] = ()
    arrivals: deque[tuple[float, int]] = field(default_factory=deque)

    def branch(self, at: float) -> "Strand":
        return Strand(at, self.watches, self.arrivals.copy())

    def next_check(self, now: float) -> Bound | float:
        """The outermost bound that is broken, or else the time until one may be."""
        soonest = math.inf
        for watch in self.watches:
            remaining = watch.remaining(self, now)
            if remaining <= _TOLERANCE and not isinstance(watch, Alarm):
                return watch
            soonest = min(soonest, remaining)
        return soonest


class Meter:
    """Times one wait of a strand, and cancels the waiting task when a bound is broken."""

    def __init__(self, strand: Strand) -> None:
        self.broken: Bound | None = None
        self._strand = strand
        self._loop = asyncio.get_running_loop()
        self._task = asyncio.current_task()
        self._since: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._forgave_lag = False

    def resume(self) -> None:
        if self._since is None and self._task is not None:
            self._since = self._loop.time()
            check = self._strand.next_check(self._strand.elapsed)
            self._arm(check if isinstance(check, float | int) else 0)

    def pause(self) -> None:
        self._strand.elapsed = self._now()
        self._since = None
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def close(self) -> None:
        self.pause()
        self._task = None

    def received(self, size: int) -> None:
        now = self._now()
        arrivals = self._strand.arrivals
        arrivals.append((now, size))
        while arrivals[0][0] < now - RATE_WINDOW:
            arrivals.popleft()

    def held(self, seconds: float) -> None:
        """A host has told us to wait: no timeout counts that, but a hedge need not sit it out."""
        now = self._now()
        for watch in self._strand.watches:
            if isinstance(watch, Alarm) and watch.at <= now + seconds:
                watch.ring(now)

    def _now(self) -> float:
        running = 0 if self._since is None else self._loop.time() - self._since
        return self._strand.elapsed + running

    def _arm(self, delay: float) -> None:
        self._timer = None if delay == math.inf else self._loop.call_later(delay, self._check)

    def _check(self) -> None:
        assert self._timer is not None
        assert self._task is not None
        if self._loop.time() - self._timer.when() > OUR_OWN_LAG and not self._forgave_lag:
            # This process was suspended or busy, so the host has not had a fair hearing.
            self._forgave_lag = True
            self._since = self._loop.time()
        check = self._strand.next_check(self._now())
        if isinstance(check, float | int):
            self._arm(check)
        elif self.broken is None:
            self.broken = check
            self._task.cancel()


@contextmanager
def within(seconds: float | None) -> Iterator[None]:
    """Raises `TimeoutError` if the task spends longer in the block. None and 0 set no limit.

    Unlike `asyncio.timeout`, it starts again, once, if this process was suspended or busy.
    """
    meter = Meter(Strand(watches=(Deadline(seconds, seconds),) if seconds else ()))
    meter.resume()
    try:
        yield
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if meter.broken is None or task is None or task.uncancel():
            raise
        raise TimeoutError from None
    finally:
        meter.close()


class SharedClock:
    """Reports one download, of robots.txt, to all the legs that wait for it."""

    def __init__(self) -> None:
        self.clocks: set[Clock] = set()
        self._running = False

    def join(self, clock: Clock) -> None:
        self.clocks.add(clock)
        if not self._running:
            clock.pause()

    def pause(self) -> None:
        self._running = False
        for clock in self.clocks:
            clock.pause()

    def resume(self) -> None:
        self._running = True
        for clock in self.clocks:
            clock.resume()

    def received(self, size: int) -> None:
        for clock in self.clocks:
            clock.received(size)

    def held(self, seconds: float) -> None:
        for clock in self.clocks:
            clock.held(seconds)
