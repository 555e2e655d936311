"""Hands the pending sources to the workers, and their counts to the store in the sources' order."""

import asyncio
import threading
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import groupby
from typing import TypeVar

from webstudy import __version__
from webstudy.items import SourceBatch
from webstudy.pages.file_types import GZIP_MAGIC
from webstudy.runs.errors import CannotContinue, Unreachable
from webstudy.runs.secrets import without_secrets
from webstudy.runs.waits import LISTENER, Waits
from webstudy.studies.census.archives.contents import OpenUrl
from webstudy.studies.census.archives.counting import ArchiveCounter, CountResult
from webstudy.studies.census.archives.heavy_pages import BoundedWorker
from webstudy.studies.census.archives.records import has_known_length
from webstudy.studies.census.archives.sources import (
    MAX_LISTING_BYTES,
    ArchiveSource,
    PendingSource,
    remote_listing,
)
from webstudy.studies.census.archives.workers import WorkerPool
from webstudy.studies.census.run import CensusRun

MAX_UNREACHABLE_IN_A_ROW = 5
_TASKS_AHEAD_PER_WORKER = 3
_WHOLE_FILE_SIZES = range(1024**2, 2 * 1024**3)

T = TypeVar("T")


async def read_sources(
    run: CensusRun, open_url: OpenUrl, bounded: BoundedWorker
) -> AsyncIterator[SourceBatch]:
    """Yields the counted pages of every pending source, in batches that are ready to store.

    It raises `CannotContinue` if a listing cannot be read, if the workers fail, or if too many
    sources in a row are unreachable.
    """
    store = run.store
    job = run.job
    settings = run.settings
    timeout = settings.getfloat("DOWNLOAD_TIMEOUT")
    counter = ArchiveCounter(
        job.analysis, job.shard, run.max_bytes, open_url, bounded, __version__, bool(job.max_pages)
    )
    waits = Waits(run.waiting_for)
    workers = WorkerPool(settings.getint("WEBSTUDY_WORKERS"), job.cluster, timeout, waits)
    run.resources.callback(workers.close)
    pending = store.pending_sources(job.sources)
    listings = {each.id: each.source.location for each in pending if each.source.is_listing}
    if listings and not store.fact("listed"):
        fetched = (_fetch_listing(counter, url) for url in listings.values())
        listed = []
        async for archives in _iterate_in_thread(fetched, lambda: 1, waits):
            listed += archives
        store.replace_listings(list(listings), listed)
        pending = store.pending_sources(job.sources)
    failures = 0
    tasks = _submit_tasks(counter, pending, workers)
    ahead = _iterate_in_thread(
        tasks, lambda: _TASKS_AHEAD_PER_WORKER * workers.concurrency(), waits
    )
    async for task in ahead:
        batches, unreachable = await _await_result(task, workers)
        for batch in batches:
            if batch.finished:
                failures = 0
            yield batch
        if unreachable:
            run.report_fault(unreachable)
            failures += 1
            if failures == MAX_UNREACHABLE_IN_A_ROW:
                raise CannotContinue(f"stopped after {failures} failures in a row")


def _fetch_listing(counter: ArchiveCounter, url: str) -> list[ArchiveSource]:
    """Gives the archives of a remote listing. It blocks, so run it in a thread."""
    try:
        with counter.open_url(url) as body:
            text = body.read(MAX_LISTING_BYTES + 1)
            has_length = has_known_length(body)
        # Its lines are stored for good, so nothing doubtful is accepted.
        if text.removeprefix(BOM_UTF8).lstrip().startswith(b"<"):
            raise Unreachable("the server sent a web page in place of the listing")
        if not (has_length or text.startswith(GZIP_MAGIC) or text.endswith(b"\n")):
            raise Unreachable("the listing has no length, and may have broken off")
        return remote_listing(url, text)
    except (Unreachable, OSError, ValueError) as error:
        raise CannotContinue(f"cannot read {without_secrets(url)}: {error}") from None


def _submit_tasks(
    counter: ArchiveCounter, pending: list[PendingSource], workers: WorkerPool
) -> Iterator[Future[CountResult]]:
    """Gives workers whole archives if there are enough of those, and else pages read here."""
    remote = {each.id for each in pending if each.source.is_remote}
    whole = remote if len(remote) > 1 and workers.is_parallel else set()
    on_disk = {each.id for each in pending if _suits_one_task(each.source)}
    if on_disk and workers.can_read_whole_files(len(on_disk)):
        whole |= on_disk
    for are_whole, sources in groupby(pending, key=lambda each: each.id in whole):
        if are_whole:
            for source in sources:
                yield workers.submit(counter.read_and_count, source, is_small=False)
        else:
            for workload in counter.workloads(sources):
                yield workers.submit(counter.count, workload, is_small=not workload.is_full)


def _suits_one_task(source: ArchiveSource) -> bool:
    """True for a local archive that is worth a task, and whose counts fit in memory."""
    with suppress(OSError):
        path = None if source.site else source.path
        if path:
            return path.stat().st_size in _WHOLE_FILE_SIZES
    return False


async def _await_result(task: Future[CountResult], workers: WorkerPool) -> CountResult:
    loop = asyncio.get_running_loop()
    is_done = asyncio.Event()
    task.add_done_callback(lambda _: _call_threadsafe(loop, is_done.set))
    await is_done.wait()
    try:
        return task.result()
    except CannotContinue:
        raise
    except Exception as error:
        raise workers.explain(error) from None


async def _iterate_in_thread(
    values: Iterator[T], max_ahead: Callable[[], int], waits: Waits
) -> AsyncIterator[T]:
    """Runs a blocking iterator in a thread, which stays at most `max_ahead()` values ahead.

    The thread is a daemon, so that Ctrl-C does not wait for a read that hangs.
    """
    loop = asyncio.get_running_loop()
    ready: asyncio.Queue[tuple[T] | Exception | None] = asyncio.Queue()
    taken = threading.Semaphore(0)

    def produce() -> None:
        LISTENER.set(waits.note)
        ahead = 0
        try:
            for value in values:
                _call_threadsafe(loop, ready.put_nowait, (value,))
                ahead += 1
                most = max(1, max_ahead())
                while ahead >= most and taken.acquire():
                    ahead -= 1
        except Exception as error:
            _call_threadsafe(loop, ready.put_nowait, error)
        else:
            _call_threadsafe(loop, ready.put_nowait, None)

    threading.Thread(target=produce, daemon=True).start()
    while (message := await ready.get()) is not None:
        if isinstance(message, Exception):
            raise message
        yield message[0]
        taken.release()


def _call_threadsafe(
    loop: asyncio.AbstractEventLoop, call: Callable[..., object], *arguments: object
) -> None:
    with suppress(RuntimeError):  # the loop has closed
        loop.call_soon_threadsafe(call, *arguments)
