"""Runs a census by `crawl=`: checks the crawls, and surveys the names a few at a time."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from itertools import islice

from scrapy.http import Response
from scrapy.settings import BaseSettings

from webstudy.fetching.client.blocking import BlockingClient
from webstudy.fetching.client.messages import Fault, HttpRequest
from webstudy.fetching.client.ranges import ByteRange
from webstudy.fetching.transport import client_options
from webstudy.items import SurveyedName
from webstudy.pages.urls import web_url
from webstudy.runs.errors import BadInput, CannotContinue, Unreachable
from webstudy.runs.formatting import printable
from webstudy.runs.tasks import TaskPool
from webstudy.services import Service
from webstudy.studies.census.common_crawl.captures import IndexedSite
from webstudy.studies.census.common_crawl.crawls import index_path
from webstudy.studies.census.common_crawl.index import MAX_BLOCKS, CrawlIndex, FetchCache
from webstudy.studies.census.common_crawl.server import CommonCrawlServer, RequestLimits, url_of
from webstudy.studies.census.common_crawl.survey import PARTLY_READ, CrawlSurvey, SurveyContext
from webstudy.studies.census.job import checked_crawls
from webstudy.studies.census.live.inspection import PageInspector
from webstudy.studies.census.run import CensusRun
from webstudy.studies.census.store import CensusStore

_SERVER_SETTING = "WEBSTUDY_COMMON_CRAWL_URL"
_NAMES_PER_REQUEST = 2
_STARTUP_TIMEOUT = 5.0
_ABOVE_THE_COMMAND_LINE = 50

_CACHED_CHUNKS = 1024  # about 32 MB
_CACHED_BLOCKS = 48  # about 50 MB
_FAULTS_SHOWN = 10
_NOTE_ON_HUGE_SITES = (
    f"Some sites are so large that their pages were chosen from {MAX_BLOCKS} blocks of the index, "
    "and not from all of it. failures.csv names them."
)


def prepare_for_crawls(run: CensusRun) -> None:
    """Raises `BadInput` for a crawl that the server does not have, before a folder is made."""
    settings = run.settings
    crawls = checked_crawls(run.arguments)
    base = _server_url(settings)
    # A range is of the file as it is stored, even if the server calls that an encoding.
    settings.set("COMPRESSION_ENABLED", False, priority=_ABOVE_THE_COMMAND_LINE)
    with ThreadPoolExecutor(1) as thread:  # this thread's event loop is busy starting the crawl
        for crawl in crawls:
            url = url_of(base, index_path(crawl))
            if thread.submit(_is_missing, url, settings).result():
                raise run.arguments.bad("crawl", f"there is no crawl {crawl}, as {url} is missing")


async def names_in_crawls(
    run: CensusRun, download: Callable[[Service], Awaitable[Response]], inspector: PageInspector
) -> AsyncIterator[SurveyedName]:
    """Surveys the pending names, and yields each that is done. One that fails stays pending."""
    job = run.job
    _, done, total = run.store.progress()
    if done == total:
        return
    limits = _request_limits(run.settings)
    base = _server_url(run.settings)
    server = CommonCrawlServer(base, index_path(job.crawls[0]), download, limits, run.waiting_for)
    indexes = await _open_indexes(job.crawls, server)
    context = SurveyContext(
        *(server, indexes, job.analysis, inspector, job.max_pages, run.max_bytes, job.pick),
        finds_shared_homes=not run.store.predates_pick(),
    )
    targets = run.store.pending_targets()
    with TaskPool[str, SurveyedName](_NAMES_PER_REQUEST * limits.concurrency) as pool:
        while True:
            for target in islice(targets, pool.room):
                site = IndexedSite(target.name, job.subdomains)
                pool.start(target.name, CrawlSurvey(site, context).run())
            if not pool:
                return
            name, task = await pool.next_finished()
            result = _result_of(task, name, run)
            if result:
                yield result


def _request_limits(settings: BaseSettings) -> RequestLimits:
    return RequestLimits(
        concurrency=max(1, settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")),
        delay=settings.getfloat("DOWNLOAD_DELAY"),
        attempts=settings.getint("WEBSTUDY_ARCHIVE_TRIES"),
        pause=settings.getfloat("WEBSTUDY_ARCHIVE_PAUSE"),
    )


def _server_url(settings: BaseSettings) -> str:
    url = web_url(str(settings[_SERVER_SETTING]))
    if url is None or "?" in url or "@" in url:
        raise BadInput(
            f"bad setting {_SERVER_SETTING}: crawl= needs an http(s) URL with no login or query; "
            f"a good value is {_SERVER_SETTING}=https://data.commoncrawl.org/"
        )
    return url


def _is_missing(url: str, settings: BaseSettings) -> bool:
    """True for a 404 or a 410. Other failures are left to the census, which retries them."""
    headers = {"User-Agent": settings["USER_AGENT"]} | ByteRange(0, 1).headers()
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    request = HttpRequest(url, headers=encoded, may_be_private=True)
    timeout = min(_STARTUP_TIMEOUT, settings.getfloat("DOWNLOAD_TIMEOUT"))
    with closing(BlockingClient(client_options(settings), timeout)) as client:
        try:
            # Only the server that the user named is asked.
            reply = client.request(request, follow_redirects=False)
        except Fault:
            return False
    return reply.status in (404, 410)


async def _open_indexes(crawls: tuple[str, ...], server: CommonCrawlServer) -> list[CrawlIndex]:
    chunks = FetchCache(_CACHED_CHUNKS)
    blocks = FetchCache(_CACHED_BLOCKS)
    indexes = [CrawlIndex(crawl, server, chunks, blocks) for crawl in crawls]
    for index in indexes:
        try:
            await index.open()
        except Unreachable as error:
            why = f"cannot read the index of {index.crawl}: {error}"
            raise CannotContinue(printable(why)) from None
    return indexes


def _result_of(
    task: asyncio.Future[SurveyedName], name: str, run: CensusRun
) -> SurveyedName | None:
    """Gives a finished survey's result. If it could not fetch, reports that and gives None."""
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
