"""Surveys the pending names of a census in Common Crawl, a few at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import nullcontext
from itertools import islice

from webstudy.items import SurveyedName
from webstudy.runs.errors import CannotContinue, Unreachable
from webstudy.runs.formatting import printable
from webstudy.studies.census.common_crawl.cache import Cache
from webstudy.studies.census.common_crawl.index import MAX_BLOCKS, Index
from webstudy.studies.census.common_crawl.keys import Site
from webstudy.studies.census.common_crawl.server import Server
from webstudy.studies.census.common_crawl.survey import PARTLY_READ, CrawlSurvey, Means
from webstudy.studies.census.live.heavy_pages import HeavyPages
from webstudy.studies.census.run import CensusRun
from webstudy.studies.census.store import CensusStore

_PIECES_KEPT = 1024
_BLOCKS_KEPT = 48  # about 32 MB and 50 MB
_FAULTS_SHOWN = 10
_NOTE_ON_HUGE_SITES = (
    f"Some sites are so large that their pages were chosen from {MAX_BLOCKS} blocks of the index, "
    "and not from all of it. failures.csv names them."
)


async def survey_in_crawls(
    run: CensusRun, server: Server, heavy_pages: HeavyPages, names_at_once: int
) -> AsyncIterator[SurveyedName]:
    """Yields each name that was surveyed in full. The others stay pending, with a fault."""
    job = run.job
    (_, done, total) = run.store.progress()
    if done == total:
        return
    indexes = await _opened(job.crawls, server)
    means = Means(server, indexes, job.analysis, heavy_pages, job.max_pages, run.max_bytes)
    targets = run.store.pending_targets()
    running: dict[asyncio.Task[SurveyedName], str] = {}
    try:
        while True:
            for target in islice(targets, names_at_once - len(running)):
                survey = CrawlSurvey(Site(target.name, job.subdomains), means)
                running[asyncio.create_task(survey.run())] = target.name
            if not running:
                return
            ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                result = _result_of(task, running.pop(task), run)
                if result:
                    yield result
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def _opened(crawls: tuple[str, ...], server: Server) -> list[Index]:
    pieces = Cache(_PIECES_KEPT)
    blocks = Cache(_BLOCKS_KEPT)
    indexes = [Index(crawl, server, pieces, blocks) for crawl in crawls]
    for index in indexes:
        try:
            await index.open()
        except Unreachable as error:
            raise CannotContinue(printable(f"no index of {index.crawl}: {error}")) from None
    return indexes


def _result_of(task: asyncio.Task[SurveyedName], name: str, run: CensusRun) -> SurveyedName | None:
    try:
        result = task.result()
    except Unreachable as error:
        is_shown = len(run.faults) < _FAULTS_SHOWN
        why = printable(f"{name} stays pending: {error}")
        run.report_fault(why if is_shown else "more names stay pending: see sites.csv")
        return None
    if result.detail.startswith(PARTLY_READ):
        _add_note(run.store, _NOTE_ON_HUGE_SITES)
    return result


def _add_note(store: CensusStore, note: str) -> None:
    notes = store.fact("notes") or []
    if note not in notes:
        # A page of very many tables may be half stored.
        with nullcontext() if store.db.in_transaction else store.transaction():
            store.note(notes=[*notes, note])
