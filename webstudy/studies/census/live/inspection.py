"""Counts one fetched page, and keeps what a survey needs of it but not the parsed document.

A heavy page is counted in another process, so that the other surveys go on meanwhile.
"""

import asyncio
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from webstudy.items import CountedPage, Problem
from webstudy.pages.challenges import is_challenge_page
from webstudy.pages.scripts import has_empty_mount_point, shows_nothing
from webstudy.pages.signs import signs_of, use_signs
from webstudy.pages.urls import host_of, origin_of, page_key, site_of, web_url
from webstudy.studies.census.analysis import analyse_page
from webstudy.studies.census.archives.headers import HeaderFields
from webstudy.studies.census.archives.workers import set_up_worker
from webstudy.studies.census.live.non_sites import (
    NonSite,
    detect_non_site,
    non_site_by_headers,
    spellings_of,
)
from webstudy.studies.census.pages import AnalysedPage, Analysis, FetchedPage, PageReader
from webstudy.studies.census.shared_pages import hash_page

HEAVY_BYTES = 3 * 1024 * 1024
HEAVY_TAGS = 30_000

MAX_LINKS_OF_A_SHARED_PAGE = 10
"""A home page with more links into its site is taken for a real one, wherever they lead."""

_SCRIPT = re.compile(rb"<script\b", re.IGNORECASE)
_IDLE_SECONDS = 5  # after which the worker process ends, and so gives its memory back


class SitePage(NamedTuple):
    """A page that the survey of `name` has fetched. It can be pickled, and sent to a worker."""

    name: str
    fetched: FetchedPage
    is_home: bool
    refresh_header: str
    is_compared: bool = False
    """Whether an inner page gets a `page_hash`, to tell if it is only the home page again."""


@dataclass(frozen=True, slots=True)
class PageSummary:
    """What a survey keeps of a page. The last three fields are filled in for a home page only."""

    page: CountedPage
    problems: tuple[Problem, ...]
    base: str
    references: Sequence[str]
    is_challenge: bool
    page_hash: str | None = None
    """From `hash_page`, for a page that may be one which many names share."""
    has_inner_links: bool = False
    refresh_target: str | None = None
    non_site: NonSite | None = None


class TooHeavy(Exception):
    """The page could not be counted within the limit on time or memory. The message says which."""


def inspect_page(reader: PageReader, site_page: SitePage) -> PageSummary:
    """Counts a page's tables, and finds its links and whether it is a real page at all."""
    name = site_page.name
    fetched = site_page.fetched
    analysed = analyse_page(reader, name, fetched)
    page = analysed.page
    document = analysed.document
    header_values = HeaderFields(fetched.head).all
    is_marked = signs_of("challenge").first_in_headers(header_values) is not None
    is_challenge = is_marked or is_challenge_page(document, fetched.body)
    summary = PageSummary(
        page, analysed.problems, analysed.base(), analysed.references(), is_challenge
    )
    if site_page.is_compared:
        summary = replace(summary, page_hash=_hash_of(analysed, site_page))
    if not site_page.is_home:
        return summary
    links = len(list(islice(_inner_links(summary), MAX_LINKS_OF_A_SHARED_PAGE + 1)))
    if links <= MAX_LINKS_OF_A_SHARED_PAGE:
        summary = replace(summary, page_hash=_hash_of(analysed, site_page))
    non_site = non_site_by_headers(header_values, name)
    if non_site:
        summary = replace(summary, is_challenge=False)
    else:
        non_site = detect_non_site(document, page.title, fetched.body, fetched.url, name)
    refresh_target = analysed.refresh_target(site_page.refresh_header)
    return replace(
        summary, has_inner_links=links > 0, refresh_target=refresh_target, non_site=non_site
    )


def _inner_links(home: PageSummary) -> Iterator[str]:
    """Yields a home page's links to other URLs of its site."""
    own_url = web_url(home.page.url)
    if own_url is None:  # old archives hold URLs that today's standard rejects
        return
    site = site_of(host_of(own_url))
    itself = {page_key(own_url), page_key(f"{origin_of(own_url)}/")}
    for reference in home.references:
        url = web_url(reference, home.base)
        if url and site_of(host_of(url)) == site and page_key(url) not in itself:
            yield url


def _hash_of(analysed: AnalysedPage, site_page: SitePage) -> str | None:
    """Hashes a page, unless it has a data table, or is a shell that its scripts have yet to fill.

    The shells of one framework are alike, however different the sites that they become.
    """
    document = analysed.document
    fetched = site_page.fetched
    if any(table.is_data for table in analysed.page.tables):
        return None
    is_empty = has_empty_mount_point(document) or shows_nothing(document)
    if is_empty and _SCRIPT.search(fetched.body):  # the document has lost its scripts
        return None
    return hash_page(document, spellings_of(site_page.name, host_of(fetched.url)))


def is_heavy(fetched: FetchedPage) -> bool:
    """True if counting the page could hold up the crawl for more than a moment."""
    rendered = fetched.rendering.body if fetched.rendering else b""
    return _is_heavy_html(fetched.body) or _is_heavy_html(rendered)


def _is_heavy_html(html: bytes) -> bool:
    if len(html) > HEAVY_BYTES:
        return True
    return len(html) > 2 * HEAVY_TAGS and html.count(b"<") > HEAVY_TAGS


class PageInspector:
    """Counts ordinary pages in this process, and heavy ones one at a time in a worker process.

    The worker is limited to `seconds` a page and to `megabytes`, where 0 is no limit. `signs` is
    the path of the user's own signs, which the worker must load too.
    """

    def __init__(self, signs: str, seconds: float, megabytes: int) -> None:
        self._signs = signs
        self._seconds = seconds
        self._megabytes = megabytes
        self._executor: Any = None
        self._one_at_a_time = asyncio.Lock()

    async def inspect(self, reader: PageReader, site_page: SitePage) -> PageSummary:
        """Does what `inspect_page` does, or raises `TooHeavy`."""
        if not is_heavy(site_page.fetched):
            return inspect_page(reader, site_page)
        async with self._one_at_a_time:
            return await self._inspect_in_worker(reader.analysis, site_page)

    def close(self) -> None:
        """Ends the worker process, whatever it is doing."""
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    async def _inspect_in_worker(self, analysis: Analysis, site_page: SitePage) -> PageSummary:
        task: Future[PageSummary] = self._worker().submit(_inspect_afresh, analysis, site_page)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(task), self._seconds or None)
        except TimeoutError:
            why = f"counting it takes over {self._seconds:g} s (WEBSTUDY_PAGE_SECONDS)"
        except (MemoryError, BrokenExecutor):
            why = f"counting it takes over {self._megabytes:,} MB (WEBSTUDY_PAGE_MEGABYTES)"
        self.close()
        raise TooHeavy(why)

    def _worker(self) -> Any:
        if self._executor is None:
            import loky  # most runs meet no heavy page, and start sooner without it

            self._executor = loky.ProcessPoolExecutor(
                1,
                timeout=_IDLE_SECONDS,
                initializer=_set_up_worker,
                initargs=(os.getpid(), self._signs, self._megabytes),
            )
        return self._executor


def _set_up_worker(parent: int, signs: str, megabytes: int) -> None:
    set_up_worker(parent)
    use_signs(signs)
    if megabytes and sys.platform == "linux":  # elsewhere this limit is absent, or not enforced
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        limit = megabytes * 1_000_000
        if hard == resource.RLIM_INFINITY or limit < hard:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))


def _inspect_afresh(analysis: Analysis, site_page: SitePage) -> PageSummary:
    return inspect_page(PageReader(analysis), site_page)
