"""Fetches byte ranges from Common Crawl's server, under a rate limit and with many retries.

At times that server answers 503 to everyone for minutes. Its operators ask clients to keep trying,
at most once a second. To a client that asks too fast it answers 403, also for minutes.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from scrapy.http import Response

from webstudy.fetching.client.messages import Fault
from webstudy.fetching.client.ranges import ByteRange, FileVersion
from webstudy.fetching.client.streams import MAX_RETRY_AFTER
from webstudy.fetching.pacing import RateLimiter
from webstudy.fetching.retrying import (
    COMMON_CRAWL_RATE_LIMIT,
    SLOW_DOWN,
    is_transient_leg,
    rate_limit_pause,
)
from webstudy.pages.headers import HTML_TYPES, content_type_of, header, media_type, retry_after
from webstudy.pages.urls import host_of
from webstudy.runs.errors import CannotContinue, Unreachable
from webstudy.services import FailedLeg, Service, ServiceFailure, check, get, retry
from webstudy.services.scope import SCOPE, UNDELAYED, Scope

REQUESTS_PER_DELAY = 10

_PATH = re.compile(r"\w[\w.+=-]*(?:/\w[\w.+=-]*)*", re.ASCII)
_ROOM_FOR_AN_ERROR_PAGE = 256 * 1024
_PROBE_ATTEMPTS = 3
_SECONDS_BEFORE_SPEEDING_UP = 900
_META = {
    "dont_obey_robotstxt": True,  # it forbids crawlers, but the files are there to be downloaded
    "dont_redirect": True,
    "dont_cache": True,  # Scrapy's cache takes all ranges of a file for the same request
    "download_slot": f"{UNDELAYED}Common Crawl",
}


class RequestLimits(NamedTuple):
    """How fast the server is asked, and how often for one range."""

    concurrency: int
    delay: float
    """In this many seconds, at most `REQUESTS_PER_DELAY` requests are begun."""
    attempts: int
    pause: float
    """The seconds between any two requests, from a failure until the next success."""


class FetchedRange(NamedTuple):
    """Some bytes of a file, and the size of the whole file."""

    data: bytes
    file_size: int


class RangeNotFetched(Unreachable):
    """The last attempt at a range has failed."""

    def __init__(self, url: str, reason: str, attempts: int) -> None:
        after = f", after {attempts:,} tries" if attempts > 1 else ""
        super().__init__(f"cannot fetch {url}: {reason}{after}")
        self.attempts = attempts


def is_safe_path(path: str) -> bool:
    """True if a path from the index stays below the server's URL, however it is decoded."""
    return _PATH.fullmatch(path) is not None


def url_of(base: str, path: str) -> str:
    """Gives the URL of a file below the server's `base` URL."""
    return f"{base.rstrip('/')}/{path}"


class CommonCrawlServer:
    """The one server that a census by `crawl=` asks.

    `probe_path` is a file that it must have. After a failure, a request for that file tells a dead
    server from a missing file. `waiting_for` is told why the census waits, and "" afterwards.
    """

    def __init__(
        self,
        base: str,
        probe_path: str,
        download: Callable[[Service], Awaitable[Response]],
        limits: RequestLimits,
        waiting_for: Callable[[str], None],
    ) -> None:
        self.base = base
        self._probe_path = probe_path
        self._download = download
        self._limits = limits
        self._waiting_for = waiting_for
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._usual_interval = limits.delay / REQUESTS_PER_DELAY
        self._limiter = RateLimiter(self._usual_interval)
        self._interval = self._usual_interval
        """The seconds between requests while they succeed. A rate limit widens it."""
        self._interval_changed_at = 0.0
        self._refusals = 0
        """How many 403s have come since the last success."""
        self._shown = ""
        self._has_answered = False

    async def read(
        self, path: str, start: int, length: int, file_size: int | None = None
    ) -> FetchedRange:
        """Fetches a range of a file, which must still have `file_size` if that is given.

        It raises `RangeNotFetched`, or `CannotContinue` if the server gives nothing at all.
        """
        wanted = ByteRange(start, length, FileVersion(file_size))
        async with self._slots:
            try:
                return await self._fetch(path, wanted, self._limits.attempts)
            except RangeNotFetched as failure:
                if path != self._probe_path or start:
                    await self._stop_if_server_is_down(failure)
                raise

    async def _stop_if_server_is_down(self, failure: RangeNotFetched) -> None:
        """Ends the run if the probe fails too, or each other name would wait as long in vain."""
        attempts = self._limits.attempts
        if failure.attempts >= attempts:  # the server has had its time already
            attempts = min(attempts, _PROBE_ATTEMPTS)
        try:
            await self._fetch(self._probe_path, ByteRange(0, 1), attempts)
        except RangeNotFetched:
            raise CannotContinue(f"Common Crawl's server gives nothing: {failure}") from None

    async def _fetch(self, path: str, wanted: ByteRange, attempts: int) -> FetchedRange:
        url = url_of(self.base, path)
        attempts_made = 1

        def on_retry(failure: ServiceFailure, attempt: int, _: float) -> None:
            nonlocal attempts_made
            attempts_made = attempt + 1
            leg = failure.legs[-1]
            if leg.response is not None and _is_rate_limited(leg):
                self._note_rate_limit(retry_after(leg.response))
            reason = _reason(wanted, leg)
            self._slow_down(f"{reason} (try {attempt:,} of {attempts:,})")

        # The rate limiter makes all the pauses, since they hold for all requests together.
        service = retry(
            self._get_range(url, wanted),
            attempts=max(1, attempts),
            backoff=0,
            when=lambda failure: _is_worth_retrying(wanted, failure.legs[-1], self._has_answered),
            on_retry=on_retry,
        )
        try:
            response = await self._download(service)
        except ServiceFailure as failure:
            raise RangeNotFetched(url, _reason(wanted, failure.legs[-1]), attempts_made) from None
        self._has_answered = True
        self._restore_rate()
        return _checked(wanted, response)

    def _get_range(self, url: str, wanted: ByteRange) -> Service:
        """Makes a service that waits for the rate limiter, and succeeds only with those bytes."""
        meta = _META | {
            SCOPE: Scope(trusted_hosts=(host_of(url),), before_leg=self._limiter.acquire),
            # A server that ignores Range would send a gigabyte.
            "download_maxsize": (wanted.length or 0) + _ROOM_FOR_AN_ERROR_PAGE,
        }
        request = get(url, headers=wanted.headers(), meta=meta)
        return check(request, lambda response: _mismatch(wanted, response) is None)

    def _note_rate_limit(self, asked_to_wait: float) -> None:
        """Holds all requests back, and halves the rate at which they will go on afterwards."""
        pause = self._limits.pause
        if not self._refusals:
            self._set_interval(min(max(2 * self._interval, pause / 5), pause))
        self._refusals += 1
        asked_to_wait = min(asked_to_wait, MAX_RETRY_AFTER)
        self._limiter.hold(max(asked_to_wait, rate_limit_pause(pause, self._refusals)))

    def _set_interval(self, seconds: float) -> None:
        self._interval = max(seconds, self._usual_interval)
        self._interval_changed_at = asyncio.get_running_loop().time()

    def _slow_down(self, why: str) -> None:
        self._limiter.hold(self._limits.pause)
        self._limiter.interval = max(self._usual_interval, self._limits.pause)
        self._show(f"waiting for Common Crawl: {why}")

    def _restore_rate(self) -> None:
        unchanged_for = asyncio.get_running_loop().time() - self._interval_changed_at
        if self._refusals:  # the time at the lower rate begins only now
            self._set_interval(self._interval)
        elif unchanged_for > _SECONDS_BEFORE_SPEEDING_UP:
            self._set_interval(self._interval / 2)
        self._refusals = 0
        self._limiter.interval = self._interval
        slowed = f"slowed down for Common Crawl, to a request in {self._interval:g} s"
        self._show(slowed if self._interval > self._usual_interval else "")

    def _show(self, why: str) -> None:
        if why != self._shown:
            self._shown = why
            self._waiting_for(why)


def _checked(wanted: ByteRange, response: Response) -> FetchedRange:
    file_size = wanted.check(response.status, partial(header, response), len(response.body))
    assert file_size is not None  # a range with a length is refused without it
    return FetchedRange(response.body, file_size)


def _mismatch(wanted: ByteRange, response: Response) -> Fault | None:
    try:
        _checked(wanted, response)
    except Fault as fault:
        return fault
    return None


def _is_rate_limited(leg: FailedLeg) -> bool:
    return leg.response is not None and leg.response.status == COMMON_CRAWL_RATE_LIMIT


def _is_worth_retrying(wanted: ByteRange, leg: FailedLeg, has_answered: bool) -> bool:
    """True for a transient failure, and for two wrong answers that an ailing server gives."""
    response = leg.response
    if leg.kind != "check" or response is None:
        # A mistyped mirror should fail at once, and not after a thousand attempts.
        return _is_rate_limited(leg) or is_transient_leg(leg, known_host=has_answered)
    if response.status == 200:  # a page that says "down for maintenance"
        return media_type(content_type_of(response)) in HTML_TYPES
    mismatch = _mismatch(wanted, response)
    return response.status == 206 and mismatch is not None and mismatch.kind == "range"


def _reason(wanted: ByteRange, leg: FailedLeg) -> str:
    if _is_rate_limited(leg):
        return SLOW_DOWN
    if leg.kind == "limit":
        return "the answer is larger than the range that was asked for"
    if leg.kind == "check" and leg.response is not None:
        mismatch = _mismatch(wanted, leg.response)
        if mismatch:
            return mismatch.detail
    return leg.detail
