"""robots.txt as RFC 9309 has it, fetched once for all the legs that need it."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from protego import Protego
from scrapy.http import Response

from webstudy.fetching.clock import Clock, SharedClock
from webstudy.fetching.faults import Fault
from webstudy.fetching.interpreter import Leg
from webstudy.pages.urls import origin_of
from webstudy.services import Fetch

MAX_BYTES = 512 * 1024
MAX_AGE = 24 * 60 * 60
MAX_ORIGINS = 2048

Download = Callable[[Leg], Coroutine[Any, Any, Response]]


@dataclass(frozen=True, slots=True)
class _Rules:
    parser: Protego | None
    fetched: float = field(default_factory=time.monotonic)


@dataclass(slots=True)
class _Fetching:
    clock: SharedClock
    leg: Leg
    task: asyncio.Task[_Rules]


class Robots:
    def __init__(self, on_crawl_delay: Callable[[str, float], None]) -> None:
        self._on_crawl_delay = on_crawl_delay
        self._known: OrderedDict[str, _Rules] = OrderedDict()
        self._fetching: dict[str, _Fetching] = {}

    async def admit(self, leg: Leg, url: str, user_agent: str, download: Download) -> float:
        """The crawl delay for a URL that may be fetched. Raises `Fault` for any other."""
        origin = origin_of(url)
        token = user_agent.partition("/")[0].strip()
        rules = self._known.get(origin)
        if rules is None or time.monotonic() - rules.fetched > MAX_AGE:
            rules = await self._wait_for(origin, token, leg, download)
        else:
            self._known.move_to_end(origin)
        if rules.parser is None:
            return 0
        if not rules.parser.can_fetch(url, token):
            raise Fault("robots", "forbidden by robots.txt")
        return rules.parser.crawl_delay(token) or 0

    def sitemaps(self, url: str) -> list[str]:
        rules = self._known.get(origin_of(url))
        return list(rules.parser.sitemaps) if rules and rules.parser else []

    async def _wait_for(self, origin: str, token: str, leg: Leg, download: Download) -> _Rules:
        fetching = self._fetching.get(origin)
        if fetching is None:
            clock, url = SharedClock(), f"{origin}/robots.txt"
            own = Leg(Fetch("GET", url, b"", (), url), clock, url)
            task = asyncio.create_task(self._fetch(origin, token, own, download))
            fetching = self._fetching[origin] = _Fetching(clock, own, task)
        waiting: Clock = leg.clock
        fetching.clock.join(waiting)
        try:
            return await asyncio.shield(fetching.task)
        except Fault as fault:
            if fault.kind == "avoided":
                leg.url = fetching.leg.url
            raise
        finally:
            leg.connected |= fetching.leg.connected
            leg.answered |= fetching.leg.answered
            fetching.clock.clocks.remove(waiting)
            if not fetching.clock.clocks:
                fetching.task.cancel()
                del self._fetching[origin]

    async def _fetch(self, origin: str, token: str, leg: Leg, download: Download) -> _Rules:
        """Only an answer is remembered: after a failure the next leg asks again."""
        try:
            response = await download(leg)
        except Fault as fault:
            if fault.kind == "ignored":
                return _Rules(None)
            # The RFC lets endless redirects count as no file.
            if "redirections" not in fault.detail:
                raise Fault(fault.kind, f"robots.txt: {fault.detail}") from None
            return self._remember(origin, None)
        if response.status >= 500:
            raise Fault("robots", f"robots.txt gave {response.status}: nothing may be fetched")
        if response.status >= 300:
            return self._remember(origin, None)
        body = response.body
        if len(body) > MAX_BYTES:
            body = body[:MAX_BYTES].rpartition(b"\n")[0]
        parser = Protego.parse(body.decode("utf-8-sig", errors="replace"))
        self._on_crawl_delay(origin.partition("//")[2], parser.crawl_delay(token) or 0)
        return self._remember(origin, parser)

    def _remember(self, origin: str, parser: Protego | None) -> _Rules:
        rules = self._known[origin] = _Rules(parser)
        if len(self._known) > MAX_ORIGINS:
            self._known.popitem(last=False)
        return rules
