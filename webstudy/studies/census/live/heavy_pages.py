"""Counts heavy pages in another process, so that the other surveys go on meanwhile."""

import asyncio
import os
import sys
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from webstudy.pages.signs import use_signs
from webstudy.studies.census.archives.workers import set_up_worker
from webstudy.studies.census.live.sights import Sight, Visit, look_at
from webstudy.studies.census.pages import Analysis, PageReader

HEAVY_BYTES = 3 * 1024 * 1024
HEAVY_TAGS = 30_000

_IDLE_SECONDS = 5  # after which the process ends, and so gives its memory back


class TooHeavy(Exception):
    """The page could not be counted within the bounds. The message says which."""


def is_heavy(visit: Visit) -> bool:
    """Says whether counting the page could hold up the crawl for more than a moment."""
    body = visit.fetched.body
    rendering = visit.fetched.rendering
    return any(
        len(html) > HEAVY_BYTES or (len(html) > 2 * HEAVY_TAGS and html.count(b"<") > HEAVY_TAGS)
        for html in (body, rendering.body if rendering else b"")
    )


class HeavyPages:
    """Counts one page at a time, within `seconds` and `megabytes`. A bound of 0 is none."""

    def __init__(self, analysis: Analysis, signs: str, seconds: float, megabytes: int) -> None:
        self._analysis = analysis
        self._signs = signs
        self._seconds = seconds
        self._megabytes = megabytes
        self._executor: Any = None
        self._one_at_a_time = asyncio.Lock()

    async def look_at(self, visit: Visit) -> Sight:
        """Does what `sights.look_at` does, or raises `TooHeavy`."""
        async with self._one_at_a_time:
            task: Future[Sight] = self._started().submit(_look_at, self._analysis, visit)
            try:
                return await asyncio.wait_for(asyncio.wrap_future(task), self._seconds or None)
            except TimeoutError:
                why = f"counting it takes over {self._seconds:g} s (WEBSTUDY_PAGE_SECONDS)"
            except (MemoryError, BrokenExecutor):
                why = f"counting it takes over {self._megabytes:,} MB (WEBSTUDY_PAGE_MEGABYTES)"
            self.close()
            raise TooHeavy(why)

    def close(self) -> None:
        """Ends the process, whatever it is doing."""
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def _started(self) -> Any:
        if self._executor is None:
            import loky

            given = os.getpid(), self._signs, self._megabytes
            self._executor = loky.ProcessPoolExecutor(
                1, timeout=_IDLE_SECONDS, initializer=_set_up, initargs=given
            )
        return self._executor


def _set_up(parent: int, signs: str, megabytes: int) -> None:
    set_up_worker(parent)
    use_signs(signs)
    if megabytes and sys.platform == "linux":  # elsewhere this limit is absent, or not enforced
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        most = megabytes * 1_000_000
        if hard == resource.RLIM_INFINITY or most < hard:
            resource.setrlimit(resource.RLIMIT_DATA, (most, hard))


def _look_at(analysis: Analysis, visit: Visit) -> Sight:
    return look_at(PageReader(analysis), visit)
