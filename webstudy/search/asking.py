"""Asks one engine for one query after another, within its rate limit and the deadline."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping

from scrapy.http import Response

from webstudy.items import EngineAnswer, Hit
from webstudy.pages.urls import page_key
from webstudy.reporting.text import printable
from webstudy.search.engine import Engine
from webstudy.search.replies import OK, Reading, read_reply
from webstudy.services import Service, ServiceFailure

Fetch = Callable[[list[Service], Callable[[Response], bool]], Awaitable[Response]]
"""Fetches one reply, given a request for each mirror and the test that a good reply passes."""


STOPPED = "stopped: the run was ended first"

_LONGEST_PAUSE = 60


class Asker:
    """Gets one engine's results, page by page, and keeps to its rate limit across queries."""

    def __init__(self, engine: Engine, fetch: Fetch, environment: Mapping[str, str]) -> None:
        self.engine, self._fetch, self._environment = engine, fetch, environment
        self.next_turn = 0.0
        """When its rate limit allows the next request, on the monotonic clock."""
        self._held_until = 0.0
        self._hits: dict[str, Hit] = {}
        self._status, self._began, self._ended = STOPPED, 0.0, 0.0

    async def ask(self, query: str, limit: int, deadline: float) -> EngineAnswer:
        """Asks for up to `limit` results. A failure shows in the answer's status.

        `deadline` is a time on the monotonic clock. Pages that came before it are kept.
        """
        self._hits, self._status, self._began = {}, STOPPED, time.monotonic()
        try:
            async with asyncio.timeout(deadline - self._began):
                most = min(limit, self.engine.max_results)
                self._status = await self._pages(query, most, deadline, self._hits)
        except TimeoutError:
            self._status = "timeout: no whole answer by the deadline"
        self._ended = time.monotonic()
        return self.answer(limit)

    def answer(self, limit: int) -> EngineAnswer:
        """Returns the answer to the latest query, as far as it has come."""
        seconds = (time.monotonic() if self._status == STOPPED else self._ended) - self._began
        hits = tuple(self._hits.values())[:limit]
        return EngineAnswer(self.engine.name, self._status, hits, round(seconds, 3))

    async def _pages(self, query: str, limit: int, deadline: float, hits: dict[str, Hit]) -> str:
        """Fetches pages into `hits` until there are enough or no more, and returns the status."""
        engine = self.engine
        if len(query) > engine.max_query:
            return f"error: it takes at most {engine.max_query} characters"
        count, offset, page = min(limit, engine.page_size), engine.first_offset, engine.first_page
        while True:
            if self._held_until >= deadline:
                seconds = self._held_until - time.monotonic()
                return f"throttled: it wants no request for {seconds:.0f} s"
            if self.next_turn >= deadline:
                return "throttled: its rate limit allows no further page by the deadline"
            await asyncio.sleep(max(self.next_turn, self._held_until) - time.monotonic())
            reading = await self._page(
                {"query": query, "count": count, "offset": offset, "page": page}
            )
            known = len(hits)
            for hit in reading.hits:
                hits.setdefault(page_key(hit.url), hit)
            is_short = engine.uses("count") and not engine.more and reading.entries < count
            can_page = (
                reading.has_more and not is_short and (engine.uses("offset") or engine.uses("page"))
            )
            if reading.status != OK or len(hits) >= limit or len(hits) == known or not can_page:
                return reading.status
            offset, page = offset + reading.entries, page + 1

    async def _page(self, slots: Mapping[str, object]) -> Reading:
        readings: dict[Response, Reading] = {}

        def read(response: Response) -> Reading:
            if response not in readings:
                readings[response] = read_reply(self.engine, response)
            return readings[response]

        requests = self.engine.requests(slots, self._environment)
        try:
            reading = read(
                await self._fetch(requests, lambda response: read(response).status == OK)
            )
        except ServiceFailure as failure:
            leg = next((leg for leg in failure.legs if leg.response is not None), failure.legs[0])
            unreached = Reading(printable(f"{leg.kind}: {leg.detail}"))
            reading = unreached if leg.response is None else read(leg.response)
        finally:
            self.next_turn = time.monotonic() + self.engine.pause(self._environment)
        self._held_until = time.monotonic() + reading.hold
        # The next query of a list waits for a short pause, rather than go without this engine.
        if reading.status == OK and reading.hold <= _LONGEST_PAUSE:
            self.next_turn = max(self.next_turn, self._held_until)
        return reading
