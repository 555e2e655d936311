"""Rate limiting: when the next request may go to a host, a server or a search engine.

A `RateLimiter` spaces the requests to one such target, and a `Pacer` keeps one for each key. All
times are seconds on the running event loop's clock. docs/census.md has the rules for users.
"""

import asyncio
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from cachetools import LRUCache

from webstudy.pages.headers import BUSY_STATUSES

MAX_INTERVAL = 1.0
"""However many requests a server rejects, it is still sent one in this many seconds."""
MARGIN = 1.05
"""Requests are spaced this much wider than a server's limit, as they may bunch up on their way."""

_TOLERANCE = 1e-6
_LONGEST_HANDSHAKE = 1.0
_MAX_KEYS = 50_000
_MAX_SERVERS = 5000
_UNKNOWN = "unknown"
_UNKNOWN_AND_BUSY = "unknown and busy"

# How `AdaptiveRate` samples responses, and reacts to them.
_SHORT_WINDOW = 1.0
_LONG_WINDOW = 3.0
_STALE_WINDOW = 15.0
_RESPONSES_FOR_A_SHORT_WINDOW = 8
_REJECTIONS_IN_A_FULL_WINDOW = 4
_REJECTIONS_IN_ANY_WINDOW = 20
_TOLERATED_SHARE = 0.1
_MAX_FUTILE_CUTS = 2
_COOLDOWN = 20.0
_CAUTIOUS_WINDOWS = 5
_NEGLIGIBLE_INTERVAL = 0.002


def _now() -> float:
    return asyncio.get_running_loop().time()


@dataclass(slots=True, eq=False)
class Permit:
    """A rate limiter's permit for one request."""

    granted_at: float
    sent_at: float
    """When the request was sent. Until that is known, this is the latest time that is likely."""


class RateLimiter:
    """Lets requests go in the order of their arrival, at least `interval` seconds apart.

    With `Scope(before_leg=limiter.acquire)`, every attempt of a service waits for it.

    A request leaves only once its connection is ready, so evenly spaced permits can still reach
    the server in a bunch. With a `period`, no more than `limit` are really sent in that time.
    """

    def __init__(self, interval: float = 0, *, limit: int = 1, period: float = 0) -> None:
        self.waiting = 0
        """How many requests wait for a permit."""
        self._interval = interval
        self._limit = limit
        self._period = period
        self._held_until = -math.inf
        self._restarted_at = -math.inf
        self._recent: list[Permit] = []
        self._first_in_line = asyncio.Lock()
        self._changed: asyncio.Event | None = None

    @property
    def interval(self) -> float:
        """The seconds between two permits. A change applies to waiting requests too."""
        return self._interval

    @interval.setter
    def interval(self, seconds: float) -> None:
        if seconds != self._interval:
            self._interval = seconds
            self._wake()

    def hold(self, seconds: float) -> None:
        """Grants no permit for this long, as after a Retry-After. It never shortens a hold."""
        self._held_until = max(self._held_until, _now() + seconds)

    def held_for(self) -> float:
        """Returns the seconds that are left of a hold, or 0."""
        return _time_until(self._held_until)

    def restart_interval(self) -> None:
        """Counts the interval from now, for a limit that runs from the end of a request."""
        self._restarted_at = _now()

    def delay(self) -> float:
        """Returns the seconds until the next permit, whether for the interval or for a hold."""
        last_granted = self._recent[-1].granted_at if self._recent else -math.inf
        free_at = max(last_granted, self._restarted_at) + self._interval
        if self._period and len(self._recent) >= self._limit:
            earliest_sent = min(permit.sent_at for permit in self._recent)
            free_at = max(free_at, earliest_sent + self._period)
        return _time_until(max(free_at, self._held_until))

    def try_acquire(self) -> Permit | None:
        """Returns a permit if one can be had without waiting."""
        return None if self.waiting or self.delay() else self._grant()

    async def acquire(self) -> Permit:
        """Waits behind the requests that came earlier, and returns a permit."""
        self.waiting += 1
        try:
            async with self._first_in_line:
                while seconds := self.delay():
                    await self._sleep_until_changed(seconds)
                return self._grant()
        finally:
            self.waiting -= 1

    def mark_sent(self, permit: Permit) -> None:
        """Records that the permit's request is being sent now."""
        permit.sent_at = _now()
        self._wake()

    def refund(self, permit: Permit) -> None:
        """Takes back a permit whose request never reached the server."""
        if permit in self._recent:
            self._recent.remove(permit)
            self._wake()

    def _grant(self) -> Permit:
        if len(self._recent) >= self._limit:
            self._recent.remove(min(self._recent, key=lambda permit: permit.sent_at))
        now = _now()
        permit = Permit(now, now + _LONGEST_HANDSHAKE)
        self._recent.append(permit)
        return permit

    async def _sleep_until_changed(self, seconds: float) -> None:
        self._changed = asyncio.Event()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    def _wake(self) -> None:
        if self._changed:
            self._changed.set()


def _time_until(time: float) -> float:
    seconds = time - _now()
    return seconds if seconds > _TOLERANCE else 0


class AdaptiveRate:
    """Finds the interval between requests that a server will bear, from its responses.

    Responses are judged in windows of about a second. If over a tenth of them are rejections (429
    or 503), the rate falls to a little under that of the others. It rises again while all is well.
    """

    def __init__(self, usual_interval: float, now: float) -> None:
        self.interval = usual_interval
        self._usual_interval = usual_interval
        self._good_windows = 0
        self._futile_cuts = 0
        self._share_at_last_cut = 0.0
        self._changed_at = now
        self._window_began = now
        self._responses = 0
        self._rejections = 0

    def record(self, is_rejection: bool, requested_at: float, now: float) -> None:
        """Takes in one response, and adjusts `interval` if that completes a window."""
        if requested_at < self._changed_at:  # it says nothing about the present rate
            return
        if not self._responses or now - self._window_began > _STALE_WINDOW:
            self._window_began = requested_at
            self._responses = 0
            self._rejections = 0
        self._responses += 1
        self._rejections += is_rejection

        seconds = now - self._window_began
        has_many = self._responses >= _RESPONSES_FOR_A_SHORT_WINDOW
        is_full = seconds >= (_SHORT_WINDOW if has_many else _LONG_WINDOW)
        share = self._rejections / self._responses
        enough = _REJECTIONS_IN_A_FULL_WINDOW if is_full else _REJECTIONS_IN_ANY_WINDOW
        if share > _TOLERATED_SHARE and self._rejections >= enough:
            # Unspaced requests come in bursts, whose rate means little.
            self._slow_down(share, max(seconds, self.interval or _SHORT_WINDOW), now)
        elif is_full and share <= _TOLERATED_SHARE:
            self._speed_up()
            self._responses = 0

    def _slow_down(self, share: float, seconds: float, now: float) -> None:
        previous = self._share_at_last_cut
        is_no_better = previous > 0 and share > previous - _TOLERATED_SHARE
        self._futile_cuts = self._futile_cuts + 1 if is_no_better else 0
        self._share_at_last_cut = share
        self._good_windows = 0
        if self._futile_cuts > _MAX_FUTILE_CUTS:
            # Our rate is not the cause: these sites are down, and must not hold up the rest.
            self.interval = 2 * self._usual_interval
            self._futile_cuts = 0
            self._share_at_last_cut = 0
            self._start_window(now + _COOLDOWN)
            return
        sent_rate = self._responses / seconds
        served_rate = (self._responses - self._rejections) / seconds
        rate = max(sent_rate / 4, min(0.9 * served_rate, 0.7 * sent_rate))
        longer = max(1 / rate, 1.2 * self.interval)
        self.interval = max(self._usual_interval, min(longer, MAX_INTERVAL))
        self._start_window(now)

    def _speed_up(self) -> None:
        self._good_windows += 1
        self._futile_cuts = 0
        self._share_at_last_cut = 0
        self.interval /= 1.1 if self._good_windows <= _CAUTIOUS_WINDOWS else 1.5
        if self.interval < max(self._usual_interval, _NEGLIGIBLE_INTERVAL):
            self.interval = self._usual_interval

    def _start_window(self, at: float) -> None:
        self._changed_at = at
        self._window_began = at
        self._responses = 0
        self._rejections = 0


class AdaptiveLimiter(RateLimiter):
    """Allows `limit` requests in `period` seconds, or fewer while the server rejects them."""

    def __init__(self, limit: int, period: float) -> None:
        super().__init__(period / limit, limit=limit, period=period)
        self._rate = AdaptiveRate(self.interval, _now())

    def record(self, permit: Permit, is_rejection: bool) -> None:
        """Takes in the response to a permit's request."""
        self._rate.record(is_rejection, permit.granted_at, _now())
        self.interval = self._rate.interval


Limiter = TypeVar("Limiter", bound=RateLimiter)


class Pacer(LRUCache[str, Limiter]):
    """One rate limiter for each key, made by `new_limiter(key)` when it is first looked up.

    Beyond `max_keys`, the least recently used is forgotten.
    """

    def __init__(self, new_limiter: Callable[[str], Limiter], max_keys: int = _MAX_KEYS) -> None:
        super().__init__(max_keys)
        self._new_limiter = new_limiter

    def __missing__(self, key: str) -> Limiter:
        limiter = self._new_limiter(key)
        self[key] = limiter
        return limiter

    def hold(self, key: str, seconds: float) -> None:
        """Holds back the requests for a key. With no time to wait, no limiter is made."""
        if seconds > 0:
            self[key].hold(seconds)

    def held_for(self, key: str) -> float:
        """Returns the seconds that are left of a key's hold, or 0."""
        return self[key].held_for() if key in self else 0


class SharedPacer(Pacer[RateLimiter]):
    """A pacer for several event loops, each in a thread of its own."""

    def __init__(self) -> None:
        super().__init__(lambda key: RateLimiter())
        self._lock = threading.Lock()

    def hold(self, key: str, seconds: float) -> None:
        with self._lock:
            super().hold(key, seconds)

    def held_for(self, key: str) -> float:
        with self._lock:
            return super().held_for(key)

    def try_acquire(self, key: str, interval: float) -> float:
        """Takes a permit and returns 0, or returns the seconds until the last is `interval` old."""
        with self._lock:
            limiter = self[key]
            limiter.interval = interval
            seconds = limiter.delay()
            if not seconds:
                limiter.try_acquire()
            return seconds


class ServerPacer(Pacer[AdaptiveLimiter]):
    """The pacer whose key is a server's address, so that all its host names share one limit.

    Behind a proxy no address is known, so two keys stand in: one for the hosts that have answered
    429 or 503, and one for all others. With a `period` of 0, only rejections slow a server down.
    """

    def __init__(self, limit: int, period: float) -> None:
        def new_limiter(key: str) -> AdaptiveLimiter:
            return AdaptiveLimiter(limit, 0 if key == _UNKNOWN else MARGIN * period)

        super().__init__(new_limiter, _MAX_SERVERS)
        self.waiting = 0
        """How many requests wait for any server."""
        self._busy_hosts: LRUCache[str, bool] = LRUCache(_MAX_SERVERS)

    def limiter_for(self, host: str, address: str | None) -> AdaptiveLimiter:
        """Returns the limiter of the host's server. `address` is None if it is unknown."""
        if address:
            return self[address]
        return self[_UNKNOWN_AND_BUSY if host in self._busy_hosts else _UNKNOWN]

    async def acquire(self, limiter: RateLimiter) -> Permit:
        """Waits for one server's permit, and counts in `waiting` meanwhile."""
        self.waiting += 1
        try:
            return await limiter.acquire()
        finally:
            self.waiting -= 1

    def record(self, limiter: AdaptiveLimiter, permit: Permit, host: str, status: int) -> None:
        """Takes in the status with which a host answered a permit's request."""
        is_rejection = status in BUSY_STATUSES
        limiter.record(permit, is_rejection)
        if is_rejection:
            self._busy_hosts[host] = True
