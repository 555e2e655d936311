"""Counts a heavy page, live or saved, in a process with a limit on its time and memory."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from typing import Any, TypeVar

import stringzilla

from webstudy.pages.signs import use_signs
from webstudy.runs.errors import CannotContinue
from webstudy.studies.census.archives.workers import set_up_worker
from webstudy.studies.census.pages import FetchedPage

HEAVY_BYTES = 3 * 1024 * 1024
HEAVY_TAGS = 30_000

_IDLE_SECONDS = 5  # after which the worker process ends, and so gives its memory back

Result = TypeVar("Result")


class TooHeavy(Exception):
    """The page could not be counted within the limit on time or memory. The message says which."""


def is_heavy(fetched: FetchedPage) -> bool:
    """True if counting the page could take more than a moment, or much memory."""
    rendered = fetched.rendering.body if fetched.rendering else b""
    return _is_heavy_html(fetched.body) or _is_heavy_html(rendered)


def _is_heavy_html(html: bytes) -> bool:
    if len(html) > HEAVY_BYTES:
        return True
    return len(html) > 2 * HEAVY_TAGS and stringzilla.count(html, b"<") > HEAVY_TAGS


class BoundedWorker:
    """A process that is limited to `seconds` a call and to `megabytes`, where 0 is no limit.

    It starts at its first call. `signs` is the path of the user's own signs, which it loads. A
    pickled copy has the same limits, and a process of its own.
    """

    def __init__(self, seconds: float, megabytes: int, signs: str = "") -> None:
        self.seconds = seconds
        self._megabytes = megabytes
        self._signs = signs
        self._executor: Any = None
        self._is_closed = False
        self._starting = threading.Lock()
        self._one_at_a_time = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return BoundedWorker, (self.seconds, self._megabytes, self._signs)

    def run(self, call: Callable[..., Result], *arguments: object) -> Result:
        """Waits for the result of a call, or raises `TooHeavy`."""
        with self._one_at_a_time, self.running(call, *arguments) as task:
            return task.result(self.seconds or None)

    @contextmanager
    def running(self, call: Callable[..., Result], *arguments: object) -> Iterator[Future[Result]]:
        """Begins a call, for which the block waits `seconds`. Either limit raises `TooHeavy`."""
        try:
            yield self._submit(call, *arguments)
        except TimeoutError:
            why = f"counting it takes over {self.seconds:g} s (WEBSTUDY_PAGE_SECONDS)"
        except (MemoryError, BrokenExecutor):
            why = f"counting it takes over {self._megabytes:,} MB (WEBSTUDY_PAGE_MEGABYTES)"
        else:
            return
        self._kill()
        raise TooHeavy(why)

    def close(self) -> None:
        """Ends the process for good, whatever it is doing."""
        self._is_closed = True
        self._kill()

    def _kill(self) -> None:
        with self._starting:
            if self._executor:
                self._executor.shutdown(kill_workers=True)
                self._executor = None

    def _submit(self, call: Callable[..., Result], *arguments: object) -> Future[Result]:
        import loky  # most runs meet no heavy page, and start sooner without it

        with self._starting:
            if self._is_closed:
                raise CannotContinue("the run has ended")
            self._executor = self._executor or loky.ProcessPoolExecutor(
                1,
                timeout=_IDLE_SECONDS,
                initializer=_set_up_bounded_worker,
                initargs=(os.getpid(), self._signs, self._megabytes),
            )
            task: Future[Result] = self._executor.submit(call, *arguments)
        return task


def _set_up_bounded_worker(parent: int, signs: str, megabytes: int) -> None:
    set_up_worker(parent)
    use_signs(signs)
    if megabytes and sys.platform == "linux":  # elsewhere this limit is absent, or not enforced
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        limit = megabytes * 1_000_000
        if hard == resource.RLIM_INFINITY or limit < hard:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
