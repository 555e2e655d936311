"""Counts the pages of archives and HTML files, in batches that end at a checkpoint."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from importlib import resources
from pathlib import Path
from typing import IO, TypeVar
from urllib.request import url2pathname

from webstudy.census.archives import ArchivedPage, Damage, read_archive
from webstudy.census.pages import read_page, unreadable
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
    store: CensusStore, remote: Remote, max_bytes: int, report: Callable[[str], None]
) -> AsyncIterator[SourceBatch]:
    pending = store.pending_sources()
    if pending and pending[0].id == 0 and pending[0].source.is_listing:
        async for listed in _in_a_thread(_listed(pending[0].source.location, remote)):
            store.replace_sources(listed)
        pending = store.pending_sources()
    async for result in _in_a_thread(_all_batches(pending, remote, max_bytes)):
        if isinstance(result, str):
            report(result)
        else:
            yield result


def _listed(url: str, remote: Remote) -> Iterator[list[Source]]:
    try:
        with remote.open(url) as body:
            yield remote_listing(url, body)
    except (Unreachable, OSError, ValueError) as error:
        raise CannotContinue(f"cannot read {url}: {error}") from None


def _all_batches(
    pending: list[PendingSource], remote: Remote, max_bytes: int
) -> Iterator[SourceBatch | str]:
    unreachable = 0
    for source in pending:
        try:
            yield from _batches(source, partial(_open, source.source, remote), max_bytes)
            unreachable = 0
        except Unreachable as error:
            yield f"cannot read {source.source.location} to its end: {error}"
            unreachable += 1
            if unreachable == MAX_UNREACHABLE_IN_A_ROW:
                raise CannotContinue(
                    f"stopped after {unreachable} such failures in a row"
                ) from None


def _open(source: Source, remote: Remote) -> AbstractContextManager[IO[bytes]]:
    if source.location == SAMPLE:
        return (resources.files(__package__) / "sample.warc.gz").open("rb")
    return remote.open(source.location) if source.is_remote else _path(source).open("rb")


def _path(source: Source) -> Path:
    return Path(url2pathname(source.location.removeprefix("file://")))


def _batches(
    pending: PendingSource, opened: Callable[[], AbstractContextManager[IO[bytes]]], max_bytes: int
) -> Iterator[SourceBatch]:
    source, checkpoint = pending.source, pending.checkpoint
    where = printable(
        str(_path(source)) if source.location.startswith("file:") else source.location
    )
    captures: list[Capture] = []
    problems: list[Problem] = []
    due = time.monotonic() + BATCH_SECONDS

    def batch(finished: bool) -> SourceBatch:
        whole = SourceBatch(pending.id, tuple(captures), tuple(problems), checkpoint, finished)
        captures.clear()
        problems.clear()
        return whole

    try:
        with opened() as file:
            for position, found in enumerate(_contents(source, file, max_bytes)):
                if position < checkpoint:
                    continue
                if isinstance(found, Damage):
                    problems.append(Problem(where, printable(found.what)))
                else:
                    _count(found, source, position, captures, problems)
                checkpoint = position + 1
                if len(captures) + len(problems) >= BATCH_PAGES or time.monotonic() > due:
                    yield batch(finished=False)
                    due = time.monotonic() + BATCH_SECONDS
    except Unreachable:
        yield batch(finished=False)
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        problems.append(Problem(where, f"cannot be read: {error.strerror or error}"))
    yield batch(finished=True)


def _contents(source: Source, file: IO[bytes], max_bytes: int) -> Iterator[ArchivedPage | Damage]:
    if not source.site:
        yield from read_archive(file, max_bytes)
    elif len(body := file.read(max_bytes + 1)) > max_bytes:
        yield Damage("not counted: it is larger than DOWNLOAD_MAXSIZE")
    else:
        yield ArchivedPage(source.location, "", body)


def _count(
    found: ArchivedPage,
    source: Source,
    position: int,
    captures: list[Capture],
    problems: list[Problem],
) -> None:
    try:
        reading = read_page(found.url, found.body, found.content_type)
    except Exception as error:
        problems.append(unreadable(found.url, error))
        return
    # Old archives hold URLs that today's standard rejects; they are captures all the same.
    url = web_url(found.url) or f"{found.url.lower()}///"
    captures.append(
        Capture(source.site or printable(site_of(host_of(url))), position, reading.page)
    )
    problems += reading.problems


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
