"""Asks one engine for one query after another, within its rate limit and the deadline."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from scrapy.http import Response

from webstudy.items import EngineAnswer
from webstudy.runs.formatting import printable
from webstudy.runs.waits import WaitListener
from webstudy.services import Service, ServiceFailure
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.pace import TRIES, Pace
from webstudy.studies.search.paging import Paging
from webstudy.studies.search.replies import OK, Reading, read_reply
from webstudy.studies.search.works import distinct

Fetch = Callable[[list[Service], Callable[[Response], bool]], Awaitable[Response]]
"""Fetches one reply, given a request for each mirror and the test that a good reply passes."""


STOPPED = "stopped: the run was ended first"

_TIMEOUT = "timeout: no whole answer by the deadline"
_SPARE_ENTRIES = 1000
_LARGE_REPLY = 1024 * 1024
_NOTICEABLE_WAIT = 1


class Patience(NamedTuple):
    """How a list of queries waits for an engine. Its deadline stands still meanwhile."""

    longest_wait: float
    listener: WaitListener


def now() -> float:
    """Gives the time on the clock of the deadlines, which is the event loop's."""
    return asyncio.get_running_loop().time()


class Asker:
    """Gets one engine's results, page by page, and keeps to its rate limit across queries."""

    def __init__(
        self,
        engine: Engine,
        fetch: Fetch,
        environment: Mapping[str, str],
        patience: Patience | None = None,
    ) -> None:
        """Without `patience`, it waits only for as long as the deadline allows."""
        self.engine = engine
        self._fetch = fetch
        self._environment = environment
        self._patience = patience
        usual = engine.pause(environment)
        self._pace = Pace(usual, engine.min_interval or usual)
        self._paging = Paging(engine, 0)
        self._status = STOPPED
        self._seconds = 0.0
        self._deadline = 0.0
        self.held_for = 0.0
        """The seconds for which a list has waited in all because the engine asked for it."""

    async def ask(self, query: str, limit: int, deadline: float) -> EngineAnswer:
        """Asks for up to `limit` results. A failure shows in the answer's status.

        `deadline` is a time by `now()`. Pages that came before it are kept.
        """
        self._paging = Paging(self.engine, limit)
        self._status = STOPPED
        self._seconds = 0
        self._deadline = deadline
        self._status = await self._pages(query, limit)
        return self.answer(limit)

    def answer(self, limit: int) -> EngineAnswer:
        """Returns the answer to the latest query, as far as it has come."""
        hits = tuple(distinct(list(self._paging.hits))[:limit])
        return EngineAnswer(self.engine.name, self._status, hits, round(self._seconds, 3))

    async def _pages(self, query: str, limit: int) -> str:
        """Fetches pages until there are enough or no more, and returns the status."""
        try:
            spellings = self.engine.spellings_of(query)
        except ValueError as error:
            return f"error: {error}"
        refusal = ""
        while True:
            obstacle = self._obstacle()
            if obstacle:
                return f"{refusal}; {obstacle}" if refusal else f"throttled: {obstacle}"
            await self._wait_for_its_turn()
            reading = await self._page(spellings | self._paging.slots(), limit)
            self._pace.note(reading, now())
            if reading.is_throttled and self._pace.refusals >= TRIES:
                return f"{reading.status}; it has refused {self._pace.refusals} times in a row"
            refusal = reading.status if reading.is_throttled else ""
            if refusal and (self._patience or reading.hold):
                continue
            status = self._paging.add(reading) if reading.status == OK else reading.status
            if status:
                return status

    def _obstacle(self) -> str:
        """Says why the engine's next turn cannot be waited for, or gives "" if it can."""
        pace = self._pace
        hold = pace.held_until - now()
        wish = f"it wants no request for {hold:,.0f} s"
        if self._patience is None:
            if hold > 0 and pace.held_until >= self._deadline:
                return wish
            is_late = pace.next_turn > now() and pace.next_turn >= self._deadline
            return "its rate limit allows no further request by the deadline" if is_late else ""
        if hold > 0 and pace.refusals >= TRIES:
            return "it keeps refusing, and is left alone for a while"
        is_too_long = hold > self._patience.longest_wait
        return f"{wish}, which is longer than max_wait" if is_too_long else ""

    async def _wait_for_its_turn(self) -> None:
        began = now()
        pace = self._pace
        name = self.engine.name
        seconds = max(pace.next_turn, pace.held_until) - began
        if seconds <= 0:
            return
        if self._patience is None:
            await asyncio.sleep(seconds)
            self._seconds += seconds
            return
        is_held = pace.refusals > 0 or pace.held_until > pace.next_turn
        if is_held or seconds > _NOTICEABLE_WAIT:
            why = "which has asked for a pause" if is_held else "to keep to its rate limit"
            self._patience.listener(name, f"waiting {math.ceil(seconds)} s for {name}, {why}")
        try:
            await asyncio.sleep(seconds)
        finally:
            self._patience.listener(name, "")
            waited = now() - began
            self._deadline += waited
            self.held_for += waited if is_held else 0

    async def _page(self, slots: Mapping[str, object], limit: int) -> Reading:
        readings: dict[Response, Reading] = {}

        def read(response: Response) -> Reading:
            if response not in readings:
                readings[response] = read_reply(self.engine, response, limit + _SPARE_ENTRIES)
            return readings[response]

        def is_good(response: Response) -> bool:
            """Says whether no further mirror needs to be asked."""
            return len(self.engine.url) == 1 or read(response).status == OK

        began = now()
        requests = self.engine.requests(slots, self._environment)
        try:
            async with asyncio.timeout_at(self._deadline):
                response = await self._fetch(requests, is_good)
                # Reading megabytes takes seconds, which must not hold up the other engines.
                is_large = len(response.body) > _LARGE_REPLY
                reading = await asyncio.to_thread(read, response) if is_large else read(response)
        except TimeoutError:
            reading = Reading(_TIMEOUT)
        except ServiceFailure as failure:
            replies = [read(leg.response) for leg in failure.legs if leg.response is not None]
            unreached = Reading(printable(f"{failure.legs[0].kind}: {failure.legs[0].detail}"))
            # Of several mirrors, one that only throttles us can be asked again.
            reading = max(replies, key=lambda reply: reply.is_throttled, default=unreached)
        finally:
            self._seconds += now() - began
        if self._patience and reading.is_throttled:  # a refusal is a part of the wait
            self._deadline += now() - began
        return reading
