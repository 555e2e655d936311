"""Queries one search engine: page by page, within its rate limit, and retrying where that helps.

A single query has a wall-clock deadline, so it waits and retries only as far as that allows. A list
of queries has a `WaitPolicy`: it waits out the engine's rate limit, and its deadline is extended by
each such wait. docs/search.md has the rules for users.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from scrapy.http import Response

from webstudy.fetching.pacing import RateLimiter
from webstudy.fetching.retrying import Backoff, is_transient_leg
from webstudy.items import EngineAnswer
from webstudy.runs.formatting import printable
from webstudy.runs.waits import WaitListener
from webstudy.services import Service, ServiceFailure, check, hedge, retry
from webstudy.services.scope import SCOPE, Scope
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.replies import OK, Paginator, ResultPage, read_reply
from webstudy.studies.search.works import merge_duplicates

Downloader = Callable[[Service, dict[str, Any]], Awaitable[Response]]
"""Runs a service with the given `meta`, as `Study.download` does."""

STOPPED = "stopped: the run was ended first"

_TIMEOUT = "timeout: no whole answer by the deadline"
_WHEN_THROTTLED = Backoff(attempts=6, first_pause=2, max_pause=60)
_WHEN_FAILING = Backoff(attempts=3, first_pause=0.5)
_SLOWDOWN_FACTOR = 1.5
_MIN_SLOWED_INTERVAL = 0.5
_MAX_SLOWED_INTERVAL = 10
_SPARE_ENTRIES = 1000  # read beyond the limit, since some entries are duplicates or have no URL
_LARGE_REPLY = 1024 * 1024
_NOTICEABLE_WAIT = 1


class WaitPolicy(NamedTuple):
    """How long a list of queries may wait for an engine at a time, and who is told of each wait."""

    max_wait: float
    listener: WaitListener


def now() -> float:
    """Returns the time on the event loop's clock, in which deadlines are given."""
    return asyncio.get_running_loop().time()


class EngineLimiter(RateLimiter):
    """A rate limiter that follows an engine's description, its headers and its throttling."""

    def __init__(self, usual_interval: float, min_interval: float) -> None:
        """The engine's headers may shorten the usual interval, but not below `min_interval`."""
        super().__init__(usual_interval)
        self._usual_interval = usual_interval
        self._min_interval = min(usual_interval, min_interval)
        self._announced_interval = 0.0
        self._was_ever_served = False
        self.times_throttled = 0
        """How many requests in a row the engine has throttled."""

    @property
    def keeps_throttling(self) -> bool:
        """True once so many requests in a row were throttled that waiting is no longer worth it."""
        return not _WHEN_THROTTLED.allows_retry(self.times_throttled)

    def record(self, page: ResultPage) -> None:
        """Sets the time of the next request from the outcome of the one that has just ended."""
        self._announced_interval = page.interval or self._announced_interval
        if page.is_throttled:
            self.times_throttled += 1
            self._slow_down(page)
            self.hold(self._pause_after_throttling(page.retry_after))
        else:
            self.times_throttled = 0
            self._was_ever_served = True
            self.hold(page.retry_after)
        if self._announced_interval:
            self.interval = max(self._announced_interval, self._min_interval)
        else:
            self.interval = self._usual_interval
        self.restart_interval()

    def _pause_after_throttling(self, retry_after: float) -> float:
        if self.keeps_throttling:
            return max(retry_after, _WHEN_THROTTLED.max_pause)
        if not retry_after:
            return _WHEN_THROTTLED.pause(self.times_throttled)
        if self.times_throttled == 1:
            return retry_after
        # The pause that the engine named before was too short, so this one may be too.
        return _WHEN_THROTTLED.pause(self.times_throttled - 1, retry_after)

    def _slow_down(self, page: ResultPage) -> None:
        """Lengthens the interval for good, or every query of a list would be throttled once."""
        # If its headers had let us go faster than usual, going back to the usual rate is enough.
        was_sped_up = (
            0 < self._announced_interval < self._usual_interval
            and self._min_interval < self._usual_interval
        )
        has_just_begun = self._was_ever_served and self.times_throttled == 1
        if has_just_begun and not page.retry_after and not was_sped_up:
            longer = max(_SLOWDOWN_FACTOR * self._usual_interval, _MIN_SLOWED_INTERVAL)
            self._usual_interval = max(self._usual_interval, min(longer, _MAX_SLOWED_INTERVAL))
        self._min_interval = self._usual_interval


class EngineClient:
    """Gets one engine's results for one query after another, sharing one rate limit among them."""

    def __init__(
        self,
        engine: Engine,
        download: Downloader,
        scope: Scope,
        environment: Mapping[str, str],
        *,
        mirror_delay: float,
        wait_policy: WaitPolicy | None = None,
    ) -> None:
        """The engine's next mirror is asked too when one has taken `mirror_delay` seconds."""
        self.engine = engine
        self.seconds_held = 0.0
        """How long a list has waited in all because the engine asked for pauses."""
        self._download = download
        self._meta = {
            SCOPE: replace(scope, before_leg=self._wait_for_permit),
            "dont_obey_robotstxt": not engine.robots,
        }
        self._environment = environment
        self._mirror_delay = mirror_delay
        self._wait_policy = wait_policy
        interval = engine.interval_in(environment)
        self._limiter = EngineLimiter(interval, engine.min_interval or interval)
        self._has_responded = False
        self._transient_failures = 0  # in a row, across queries
        # The state of the current query.
        self._paginator = Paginator(engine, 0)
        self._status = STOPPED
        self._seconds = 0.0
        self._deadline = 0.0
        # The state of the current page.
        self._timeout = asyncio.timeout(None)
        self._needs_permit = False
        self._attempt_began: float | None = None
        self._parsed: dict[Response, ResultPage] = {}
        self._last_failure: ResultPage | None = None

    async def search(self, query: str, limit: int, deadline: float) -> EngineAnswer:
        """Gets up to `limit` results. A failure is not raised, but given in the answer's status.

        `deadline` is a time by `now()`. The pages that arrived before a failure are kept.
        """
        self._paginator = Paginator(self.engine, limit)
        self._status = STOPPED
        self._seconds = 0
        self._deadline = deadline
        self._status = await self._fetch_pages(query)
        return self.answer_so_far()

    def answer_so_far(self) -> EngineAnswer:
        """Returns the answer to the latest query, even if that is not finished."""
        hits = merge_duplicates(list(self._paginator.hits))[: self._paginator.limit]
        return EngineAnswer(self.engine.name, self._status, tuple(hits), round(self._seconds, 3))

    async def _fetch_pages(self, query: str) -> str:
        """Fetches pages until there are enough results or no more, and returns the status."""
        try:
            query_values = self.engine.query_placeholders(query)
        except ValueError as error:
            return f"error: {error}"
        while True:
            reason = self._why_not_wait()
            if reason:
                return f"throttled: {reason}"
            page = await self._fetch_page(query_values | self._paginator.placeholders())
            status = self._paginator.add(page) if page.status == OK else page.status
            if status:
                return status

    async def _fetch_page(self, placeholders: Mapping[str, object]) -> ResultPage:
        requests = self.engine.requests(placeholders, self._environment)
        mirrors = hedge(self._mirror_delay, *(check(each, self._is_usable) for each in requests))
        # The limiter spaces the attempts, since the pause depends on what the engine has said.
        service = retry(mirrors, attempts=None, backoff=0, when=self._should_retry)
        self._needs_permit = True
        self._last_failure = None
        self._timeout = asyncio.timeout_at(self._deadline)
        try:
            async with self._timeout:
                response = await self._download(service, self._meta)
                if len(response.body) > _LARGE_REPLY:  # parsing it would hold up the other engines
                    page = await asyncio.to_thread(self._parse, response)
                else:
                    page = self._parse(response)
        except ServiceFailure as failure:
            return self._last_failure or self._page_of_failure(failure)
        except TimeoutError:
            page = ResultPage(_TIMEOUT)
        else:
            self._has_responded = True
            self._transient_failures = 0
        finally:
            self._end_attempt()
            self._parsed = {}
        self._limiter.record(page)
        return page

    def _parse(self, response: Response) -> ResultPage:
        parsed = self._parsed  # a thread that outlives its page must not fill the next one's
        if response not in parsed:
            max_entries = self._paginator.limit + _SPARE_ENTRIES
            parsed[response] = read_reply(self.engine, response, max_entries)
        return parsed[response]

    def _is_usable(self, response: Response) -> bool:
        """False for an error within a 200 response, so that a mirror or a retry can replace it."""
        if len(response.body) > _LARGE_REPLY and len(self.engine.url) == 1:
            return True  # no refusal is this long, and it is better parsed in a thread
        return self._parse(response).status == OK

    def _page_of_failure(self, failure: ServiceFailure) -> ResultPage:
        pages = [self._parse(leg.response) for leg in failure.legs if leg.response is not None]
        if not pages:
            leg = failure.legs[0]
            return ResultPage(printable(f"{leg.kind}: {leg.detail}"))
        # Of several mirrors, one that only throttles us can be asked again.
        return max(pages, key=lambda page: page.is_throttled)

    def _should_retry(self, failure: ServiceFailure) -> bool:
        """Records a failed attempt, and says whether to make another."""
        seconds = self._end_attempt()
        page = self._page_of_failure(failure)
        self._limiter.record(page)
        self._has_responded |= any(leg.answered for leg in failure.legs)
        self._last_failure = page
        self._needs_permit = True
        if page.is_throttled:
            if self._wait_policy:  # the refused attempt counts as a part of the wait
                self._extend_deadline(seconds)
            if self._limiter.keeps_throttling:
                times = self._limiter.times_throttled
                self._give_up(page, f"it has refused {times} times in a row")
                return False
            if not (self._wait_policy or page.retry_after):
                return False
        elif not self._back_off_if_transient(failure):
            return False
        reason = self._why_not_wait()
        if reason:
            self._give_up(page, reason)
        return not reason

    def _back_off_if_transient(self, failure: ServiceFailure) -> bool:
        """Delays the next request and returns True, if a list should retry after this failure.

        The count of failures runs on across queries, so an engine that is down gets one request
        for each query until it is back.
        """
        is_transient = any(
            is_transient_leg(leg, known_host=self._has_responded) for leg in failure.legs
        )
        if not (is_transient and self._wait_policy):
            return False
        self._transient_failures += 1
        if not _WHEN_FAILING.allows_retry(self._transient_failures):
            return False
        pause = _WHEN_FAILING.pause(self._transient_failures)
        self._limiter.interval = max(self._limiter.interval, pause)
        return True

    def _give_up(self, page: ResultPage, reason: str) -> None:
        self._last_failure = page._replace(status=f"{page.status}; {reason}")

    def _why_not_wait(self) -> str:
        """Says why the next permit cannot be waited for, or returns "" if it can."""
        hold = self._limiter.held_for()
        wish = f"it wants no request for {hold:,.0f} s"
        if self._wait_policy is None:
            time_left = max(0, self._deadline - now())
            if hold > 0 and hold >= time_left:
                return wish
            delay = self._limiter.delay()
            if delay > 0 and delay >= time_left:
                return "its rate limit allows no further request by the deadline"
        elif hold > 0 and self._limiter.keeps_throttling:
            return "it keeps refusing, and is left alone for a while"
        elif hold > self._wait_policy.max_wait:
            return f"{wish}, which is longer than max_wait"
        return ""

    async def _wait_for_permit(self) -> None:
        """Is awaited before each request. The mirrors of one attempt share a permit."""
        if not self._needs_permit:
            return
        self._needs_permit = False
        if self._wait_policy is None:
            self._attempt_began = now()
            await self._limiter.acquire()
        else:
            await self._wait_outside_the_deadline(self._wait_policy.listener)
            self._attempt_began = now()

    async def _wait_outside_the_deadline(self, listener: WaitListener) -> None:
        name = self.engine.name
        hold = self._limiter.held_for()
        seconds = self._limiter.delay()
        is_held = seconds > 0 and (hold >= seconds or self._limiter.times_throttled > 0)
        if is_held or seconds > _NOTICEABLE_WAIT:
            why = "which has asked for a pause" if is_held else "to keep to its rate limit"
            listener(name, f"waiting {math.ceil(seconds)} s for {name}, {why}")
        self._extend_deadline(seconds)
        began = now()
        try:
            await self._limiter.acquire()
        finally:
            listener(name, "")
            if is_held:
                self.seconds_held += now() - began

    def _extend_deadline(self, seconds: float) -> None:
        self._deadline += seconds
        if not self._timeout.expired():
            self._timeout.reschedule(self._deadline)

    def _end_attempt(self) -> float:
        """Adds the running attempt's duration, if there is one, to the query's, and returns it."""
        seconds = 0 if self._attempt_began is None else now() - self._attempt_began
        self._attempt_began = None
        self._seconds += seconds
        return seconds
