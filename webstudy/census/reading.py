"""Counts the pages of archives and HTML files, in batches that end at a checkpoint."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, suppress
from importlib import resources
from typing import IO, TypeVar

from scrapy.settings import BaseSettings

from webstudy.census.archives import ArchivedPage, Damage, read_archive
from webstudy.census.job import Job
from webstudy.census.pages import Analysis, PageReader, unreadable
from webstudy.census.remote import Remote, Unreachable
from webstudy.census.sources import SAMPLE, Source, remote_listing
from webstudy.census.store import CensusStore, PendingSource
from webstudy.errors import CannotContinue
from webstudy.items import Capture, Problem, SourceBatch
from webstudy.reporting.text import printable
from webstudy.urls import host_of, site_of, web_url

BATCH_PAGES = 500
BATCH_SECONDS = 1.0
MAX_UNREACHABLE_IN_A_ROW = 5
_READ_AHEAD = 4

T = TypeVar("T")


async def read_sources(
    store: CensusStore, job: Job, settings: BaseSettings, report: Callable[[str], None]
) -> AsyncIterator[SourceBatch]:
    remote = Remote(settings["USER_AGENT"], settings.getfloat("DOWNLOAD_TIMEOUT"))
    reader = SourceReader(job.analysis, remote, settings.getint("DOWNLOAD_MAXSIZE"))
    pending = store.pending_sources()
    if pending and pending[0].id == 0 and pending[0].source.is_listing:
        async for listed in _in_a_thread(reader.listing(pending[0].source.location)):
            store.replace_sources(listed)
        pending = store.pending_sources()
    async for result in _in_a_thread(reader.all_batches(pending)):
        if isinstance(result, str):
            report(result)
        else:
            yield result


class SourceReader:
    def __init__(self, analysis: Analysis, remote: Remote, max_bytes: int) -> None:
        self._pages, self._remote, self._max_bytes = PageReader(analysis), remote, max_bytes

    def listing(self, url: str) -> Iterator[list[Source]]:
        try:
            with self._remote.open(url) as body:
                yield remote_listing(url, body)
        except (Unreachable, OSError, ValueError) as error:
            raise CannotContinue(f"cannot read {url}: {error}") from None

    def all_batches(self, pending: list[PendingSource]) -> Iterator[SourceBatch | str]:
        """A string says why a source is left pending."""
        failures = 0
        for source in pending:
            try:
                yield from self._batches(source)
                failures = 0
            except Unreachable as error:
                yield f"cannot read {source.source.location} to its end: {error}"
                failures += 1
                if failures == MAX_UNREACHABLE_IN_A_ROW:
                    raise CannotContinue(f"stopped after {failures} failures in a row") from None

    def _batches(self, pending: PendingSource) -> Iterator[SourceBatch]:
        source, checkpoint = pending.source, pending.checkpoint
        where = printable(str(source.path or source.location))
        found: list[Capture | Problem] = []
        due = time.monotonic() + BATCH_SECONDS

        def batch(finished: bool) -> SourceBatch:
            captures = tuple(each for each in found if isinstance(each, Capture))
            problems = tuple(each for each in found if isinstance(each, Problem))
            found.clear()
            return SourceBatch(pending.id, captures, problems, checkpoint, finished)

        try:
            for position, content in enumerate(self._contents(source)):
                if position < checkpoint:
                    continue
                if isinstance(content, Damage):
                    found.append(Problem(where, printable(content.what)))
                else:
                    found += self._count(content, source, position)
                checkpoint = position + 1
                if len(found) >= BATCH_PAGES or time.monotonic() > due:
                    yield batch(finished=False)
                    due = time.monotonic() + BATCH_SECONDS
        except Unreachable:
            yield batch(finished=False)
            raise
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            found.append(Problem(where, f"cannot be read: {error.strerror or error}"))
        yield batch(finished=True)

    def _contents(self, source: Source) -> Iterator[ArchivedPage | Damage]:
        with self._open(source) as file:
            if not source.site:
                yield from read_archive(file, self._max_bytes)
            elif len(body := file.read(self._max_bytes + 1)) > self._max_bytes:
                yield Damage("not counted: it is larger than DOWNLOAD_MAXSIZE")
            else:
                yield ArchivedPage(source.location, "", body)

    def _open(self, source: Source) -> AbstractContextManager[IO[bytes]]:
        if source.location == SAMPLE:
            return (resources.files(__package__) / "sample.warc.gz").open("rb")
        return source.path.open("rb") if source.path else self._remote.open(source.location)

    def _count(self, page: ArchivedPage, source: Source, position: int) -> list[Capture | Problem]:
        # Old archives hold URLs that today's standard rejects; they are captures all the same.
        url = web_url(page.url) or f"{page.url.lower()}///"
        site = source.site or printable(site_of(host_of(url)))
        try:
            reading = self._pages.read(site, page.url, page.body, page.content_type)
        except Exception as error:
            return [unreadable(page.url, error)]
        return [Capture(site, position, reading.page), *reading.problems]


async def _in_a_thread(values: Iterator[T]) -> AsyncIterator[T]:
    """A daemon thread, so that Ctrl-C does not wait for a read that hangs."""
    loop = asyncio.get_running_loop()
    ready: asyncio.Queue[tuple[T] | Exception | None] = asyncio.Queue()
    room = threading.Semaphore(_READ_AHEAD)

    def hand_over(message: tuple[T] | Exception | None) -> None:
        room.acquire()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(ready.put_nowait, message)

    def produce() -> None:
        try:
            for value in values:
                hand_over((value,))
        except Exception as error:
            hand_over(error)
        else:
            hand_over(None)

    threading.Thread(target=produce, daemon=True).start()
    while (message := await ready.get()) is not None:
        if isinstance(message, Exception):
            raise message
        room.release()
        yield message[0]
