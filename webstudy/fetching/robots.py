"""robots.txt as RFC 9309 has it, fetched once for all the legs that need it."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, NamedTuple

from cachetools import TTLCache
from protego import Protego
from scrapy import Request
from scrapy.http import Response

from webstudy.fetching.client.messages import Fault
from webstudy.fetching.clock import SharedClock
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

DownloadRobotsTxt = Callable[[Leg], Coroutine[Any, Any, Response]]
"""Downloads robots.txt. It raises `Fault` for a status that says nothing about the rules."""


class _RobotsKey(NamedTuple):
    """What a host's rules depend on. A host that fails us directly may answer through a proxy."""

    origin: str
    proxy: str | None
    token: str


@dataclass(frozen=True, slots=True)
class _RobotsRules:
    """What one robots.txt says."""

    parser: Protego | None
    """None if the host has no robots.txt, so that everything is allowed."""

    @property
    def sitemaps(self) -> list[str]:
        return list(self.parser.sitemaps) if self.parser else []


@dataclass(slots=True)
class _RobotsDownload:
    """A download of robots.txt that is under way. It is cancelled when no leg waits for it."""

    clock: SharedClock
    leg: Leg
    task: asyncio.Task[_RobotsRules]


class RobotsChecker:
    """Checks requests against robots.txt, which it caches for each origin.

    `on_crawl_delay(host, seconds)` is called after each download, which itself counts as a request.
    """

    def __init__(self, on_crawl_delay: Callable[[str, float], None]) -> None:
        self._on_crawl_delay = on_crawl_delay
        self._cache: TTLCache[_RobotsKey, _RobotsRules] = TTLCache(MAX_ORIGINS, MAX_AGE)
        self._downloads: dict[_RobotsKey, _RobotsDownload] = {}

    async def check(
        self, leg: Leg, request: Request, user_agent: str, download: DownloadRobotsTxt
    ) -> float:
        """Returns the Crawl-delay if the request is allowed, and otherwise raises `Fault`."""
        key = _RobotsKey(
            origin_of(request.url), request.meta.get("proxy"), _product_token(user_agent)
        )
        rules = self._cache.get(key)
        if rules is None:
            rules = await self._wait_for(key, leg, download)
        request.meta[SITEMAPS] = rules.sitemaps
        if rules.parser is None:
            return 0
        if not rules.parser.can_fetch(request.url, _US):
            raise Fault("robots", "forbidden by robots.txt")
        return rules.parser.crawl_delay(_US) or 0

    async def _wait_for(
        self, key: _RobotsKey, leg: Leg, download: DownloadRobotsTxt
    ) -> _RobotsRules:
        fetching = self._downloads.get(key)
        if fetching is None:
            clock = SharedClock()
            url = f"{key.origin}/robots.txt"
            robots_leg = Leg(Fetch("GET", url, b"", (), url), clock, url)
            task = asyncio.create_task(self._fetch(key, robots_leg, download))
            fetching = _RobotsDownload(clock, robots_leg, task)
            self._downloads[key] = fetching
        fetching.clock.join(leg.clock)
        try:
            return await asyncio.shield(fetching.task)
        except Fault as fault:
            if fault.kind == "avoided":
                leg.url = fetching.leg.url
            raise
        finally:
            leg.connected |= fetching.leg.connected
            leg.answered |= fetching.leg.answered
            fetching.clock.clocks.remove(leg.clock)
            if not fetching.clock.clocks:
                fetching.task.cancel()
                del self._downloads[key]

    async def _fetch(self, key: _RobotsKey, leg: Leg, download: DownloadRobotsTxt) -> _RobotsRules:
        """Downloads and parses the rules. A failure is not cached, so the next leg asks again."""
        try:
            response = await download(leg)
        except Fault as fault:
            if fault.kind == "robots":
                raise
            if fault.kind == "ignored":
                return _RobotsRules(None)
            # The RFC lets endless redirects count as no file.
            if "redirections" not in fault.detail:
                raise Fault(fault.kind, f"robots.txt: {fault.detail}") from None
            return self._store(key, None)
        if response.status >= 300:
            return self._store(key, None)
        body = response.body
        if len(body) > MAX_BYTES:
            body = body[:MAX_BYTES].rpartition(b"\n")[0]
        parser = parse_rules(body.decode("utf-8-sig", errors="replace"), key.token)
        self._on_crawl_delay(key.origin.partition("//")[2], parser.crawl_delay(_US) or 0)
        return self._store(key, parser)

    def _store(self, key: _RobotsKey, parser: Protego | None) -> _RobotsRules:
        rules = _RobotsRules(parser)
        self._cache[key] = rules
        return rules


def parse_rules(text: str, token: str) -> Protego:
    """Parses robots.txt so that the groups whose product token is `token` have the name `_US`.

    Protego alone would also apply a group whose name is only a part of ours.
    """

    def renamed(line: re.Match[str]) -> str:
        name = line[2].strip()
        if not name or name.split()[0] == "*":
            return f"{line[1]}{name[:1]}"
        return f"{line[1]}{_US if _product_token(name) == token else _OTHERS}"

    return Protego.parse(_GROUP_START.sub(renamed, "\n".join(text.splitlines())))


def _product_token(user_agent: str) -> str:
    """Returns the product token: `ourbot` for `OurBot/1.0 (...)`."""
    return _NOT_IN_A_TOKEN.split(user_agent.lstrip(" *").lower())[0]
