"""robots.txt as RFC 9309 has it, fetched once for all the legs that need it."""

import asyncio
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from protego import Protego
from scrapy import Request
from scrapy.http import Response

from webstudy.fetching.client.messages import Fault
from webstudy.fetching.clock import Clock, SharedClock
from webstudy.fetching.interpreter import Leg
from webstudy.pages.urls import origin_of
from webstudy.services.nodes import Fetch
from webstudy.services.scope import SITEMAPS

MAX_BYTES = 512 * 1024
MAX_AGE = 24 * 60 * 60
MAX_ORIGINS = 4096

_GROUP_START = re.compile(r"^([ \t]*user[ -]?agent[ \t]*:?[ \t]*)([^#\r\n]*)", re.I | re.M)
_NOT_IN_A_TOKEN = re.compile(r"[^\w-]", re.ASCII)
_US = "us"
_OTHERS = "another"

Download = Callable[[Leg], Coroutine[Any, Any, Response]]
"""Downloads robots.txt. It raises `Fault` for a status that says nothing about the rules."""


class _Key(NamedTuple):
    """What a host's rules depend on. A host that fails us directly may answer through a proxy."""

    origin: str
    proxy: str | None
    token: str


@dataclass(frozen=True, slots=True)
class _Rules:
    parser: Protego | None
    fetched: float = field(default_factory=time.monotonic)

    @property
    def sitemaps(self) -> list[str]:
        return list(self.parser.sitemaps) if self.parser else []


@dataclass(slots=True)
class _Fetching:
    clock: SharedClock
    leg: Leg
    task: asyncio.Task[_Rules]


class Robots:
    def __init__(self, on_crawl_delay: Callable[[str, float], None]) -> None:
        self._on_crawl_delay = on_crawl_delay
        self._known: OrderedDict[_Key, _Rules] = OrderedDict()
        self._fetching: dict[_Key, _Fetching] = {}

    async def admit(self, leg: Leg, request: Request, user_agent: str, download: Download) -> float:
        """Gives the crawl delay for a request that may be made, or else raises `Fault`."""
        key = _Key(origin_of(request.url), request.meta.get("proxy"), _token_of(user_agent))
        rules = self._known.get(key)
        if rules is None or time.monotonic() - rules.fetched > MAX_AGE:
            rules = await self._wait_for(key, leg, download)
        else:
            self._known.move_to_end(key)
        request.meta[SITEMAPS] = rules.sitemaps
        if rules.parser is None:
            return 0
        if not rules.parser.can_fetch(request.url, _US):
            raise Fault("robots", "forbidden by robots.txt")
        return rules.parser.crawl_delay(_US) or 0

    async def _wait_for(self, key: _Key, leg: Leg, download: Download) -> _Rules:
        fetching = self._fetching.get(key)
        if fetching is None:
            clock = SharedClock()
            url = f"{key.origin}/robots.txt"
            own = Leg(Fetch("GET", url, b"", (), url), clock, url)
            task = asyncio.create_task(self._fetch(key, own, download))
            fetching = self._fetching[key] = _Fetching(clock, own, task)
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
                del self._fetching[key]

    async def _fetch(self, key: _Key, leg: Leg, download: Download) -> _Rules:
        """Only an answer is remembered: after a failure the next leg asks again."""
        try:
            response = await download(leg)
        except Fault as fault:
            if fault.kind == "robots":
                raise
            if fault.kind == "ignored":
                return _Rules(None)
            # The RFC lets endless redirects count as no file.
            if "redirections" not in fault.detail:
                raise Fault(fault.kind, f"robots.txt: {fault.detail}") from None
            return self._remember(key, None)
        if response.status >= 300:
            return self._remember(key, None)
        body = response.body
        if len(body) > MAX_BYTES:
            body = body[:MAX_BYTES].rpartition(b"\n")[0]
        parser = parse_rules(body.decode("utf-8-sig", errors="replace"), key.token)
        self._on_crawl_delay(key.origin.partition("//")[2], parser.crawl_delay(_US) or 0)
        return self._remember(key, parser)

    def _remember(self, key: _Key, parser: Protego | None) -> _Rules:
        rules = self._known[key] = _Rules(parser)
        if len(self._known) > MAX_ORIGINS:
            self._known.popitem(last=False)
        return rules


def parse_rules(text: str, token: str) -> Protego:
    """Parses robots.txt so that the groups whose product token is `token` have the name `_US`.

    Protego alone would also apply a group whose name is only a part of ours.
    """

    def renamed(line: re.Match[str]) -> str:
        name = line[2].strip()
        if not name or name.split()[0] == "*":
            return f"{line[1]}{name[:1]}"
        return f"{line[1]}{_US if _token_of(name) == token else _OTHERS}"

    return Protego.parse(_GROUP_START.sub(renamed, "\n".join(text.splitlines())))


def _token_of(user_agent: str) -> str:
    return _NOT_IN_A_TOKEN.split(user_agent.lstrip(" *").lower())[0]
