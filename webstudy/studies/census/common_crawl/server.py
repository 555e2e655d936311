"""Fetches ranges of bytes from Common Crawl's server, politely and through its busy spells."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from scrapy.http import Response

from webstudy.pages.headers import HTML_TYPES, content_type_of, header, media_type
from webstudy.runs.errors import CannotContinue, Unreachable
from webstudy.services import FailedLeg, Service, ServiceFailure, check, get
from webstudy.services.scope import UNDELAYED

REQUESTS_PER_DELAY = 10

_PATH = re.compile(r"\w[\w.+=-]*(?:/\w[\w.+=-]*)*", re.ASCII)
_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-(\d{1,18})/(\d{1,18})", re.ASCII)
_PASSING_KINDS = ("dns_error", "refused", "reset", "timeout", "garbled")
_ROOM_FOR_AN_ERROR_PAGE = 256 * 1024
_LAST_TRIES = 3
_META = {
    "dont_obey_robotstxt": True,  # it forbids crawlers, but the files are there to be downloaded
    "dont_redirect": True,
    "dont_cache": True,  # Scrapy's cache takes all ranges of a file for the same request
    "download_slot": f"{UNDELAYED}Common Crawl",
}


class Manners(NamedTuple):
    """How fast the server is asked, and for how long when it is busy."""

    at_once: int
    delay: float
    """In this many seconds, at most `REQUESTS_PER_DELAY` requests are begun."""
    tries: int
    pause: float
    """The seconds between any two requests, from a failure until the next success."""


class Part(NamedTuple):
    """Some bytes of a file, and the size of the whole file."""

    data: bytes
    file_size: int


class NotFetched(Unreachable):
    """A request has failed for the last time."""

    def __init__(self, leg: FailedLeg, tries: int) -> None:
        after = f", after {tries:,} tries" if tries > 1 else ""
        super().__init__(f"cannot fetch {leg.url}: {_reason(leg)}{after}")
        self.leg = leg


def is_a_plain_path(path: str) -> bool:
    """Says whether a path from the index stays below the server's URL, however it is read."""
    return _PATH.fullmatch(path) is not None


def url_of(base: str, path: str) -> str:
    return f"{base.rstrip('/')}/{path}"


def get_range(url: str, start: int, length: int) -> Service:
    """Makes a service that succeeds only with those bytes, or all that the file has of them."""
    headers = {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}
    # A server that ignores Range would send a gigabyte.
    meta = _META | {"download_maxsize": length + _ROOM_FOR_AN_ERROR_PAGE}
    return check(get(url, headers=headers, meta=meta), partial(_is_range, start, length))


class Server:
    """The one server that a census by `crawl=` asks.

    `witness` is the path of a file that it must have, which tells its failure from that of one
    file. `waiting_for` is told why the census waits, and is given "" when that is over.
    """

    def __init__(
        self,
        base: str,
        witness: str,
        download: Callable[[Service], Awaitable[Response]],
        manners: Manners,
        waiting_for: Callable[[str], None],
    ) -> None:
        self.base = base
        self._witness = witness
        self._download = download
        self._manners = manners
        self._waiting_for = waiting_for
        self._room = asyncio.Semaphore(manners.at_once)
        self._first_in_line = asyncio.Lock()
        self._not_before = 0.0
        self._is_failing = False

    async def read(self, path: str, start: int, length: int) -> Part:
        """Fetches a range. It raises `NotFetched`, or `CannotContinue` if nothing can be had."""
        async with self._room:
            try:
                return await self._keep_trying(path, start, length, self._manners.tries)
            except NotFetched as failure:
                if path != self._witness or start:
                    await self._stop_if_all_is_lost(failure)
                raise

    async def _stop_if_all_is_lost(self, failure: NotFetched) -> None:
        """Spares each of the other names its own long wait for a server that is gone."""
        has_waited = _may_pass(failure.leg)
        tries = min(self._manners.tries, _LAST_TRIES) if has_waited else self._manners.tries
        try:
            await self._keep_trying(self._witness, 0, 1, tries)
        except NotFetched:
            raise CannotContinue(f"Common Crawl's server gives nothing: {failure}") from None

    async def _keep_trying(self, path: str, start: int, length: int, tries: int) -> Part:
        # `retry` would space the tries of each request, but the pause is for all of them together.
        service = get_range(url_of(self.base, path), start, length)
        tried = 0
        while True:
            await self._take_turn()
            tried += 1
            try:
                response = await self._download(service)
            except ServiceFailure as failure:
                leg = failure.legs[-1]
                if _may_pass(leg):
                    self._slow_down(f"{_reason(leg)} (try {tried:,} of {tries:,})")
                if tried >= tries or not _may_pass(leg):
                    raise NotFetched(leg, tried) from None
                continue
            if self._is_failing:
                self._is_failing = False
                self._waiting_for("")
            return Part(response.body, int(header(response, "Content-Range").rpartition("/")[2]))

    def _slow_down(self, why: str) -> None:
        self._is_failing = True
        self._not_before = max(self._not_before, time.monotonic() + self._manners.pause)
        self._waiting_for(f"waiting for Common Crawl: {why}")

    async def _take_turn(self) -> None:
        async with self._first_in_line:
            while self._not_before > time.monotonic():
                await asyncio.sleep(self._not_before - time.monotonic())
            usual = self._manners.delay / REQUESTS_PER_DELAY
            interval = max(usual, self._manners.pause) if self._is_failing else usual
            self._not_before = time.monotonic() + interval


def _is_range(start: int, length: int, response: Response) -> bool:
    found = _CONTENT_RANGE.fullmatch(header(response, "Content-Range"))
    if response.status != 206 or not found:
        return False
    first, last, size = map(int, found.groups())
    end = min(start + length, size)
    return (first, last + 1, len(response.body)) == (start, end, end - start)


def _may_pass(leg: FailedLeg) -> bool:
    response = leg.response
    if response is None or leg.kind not in ("status", "check"):
        return leg.kind in _PASSING_KINDS
    if response.status == 200:  # a page that says "down for maintenance"
        return media_type(content_type_of(response)) in HTML_TYPES
    return response.status in (206, 408, 429) or response.status >= 500


def _reason(leg: FailedLeg) -> str:
    if leg.kind == "check":
        return f"the answer, with status {leg.status}, is not the range that was asked for"
    if leg.kind == "limit":
        return "the answer is larger than the range that was asked for"
    return leg.detail
