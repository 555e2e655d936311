"""Counts one fetched page, and keeps what a survey needs of it but not the parsed document.

A heavy page is counted in another process, so that the other surveys go on meanwhile.
"""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from webstudy.items import CountedPage, Problem
from webstudy.pages.challenges import is_challenge_page
from webstudy.pages.scripts import has_empty_mount_point, shows_nothing
from webstudy.pages.signs import signs_of
from webstudy.pages.urls import host_of, origin_of, page_key, site_of, web_url
from webstudy.studies.census.analysis import analyse_page
from webstudy.studies.census.archives.headers import HeaderFields
from webstudy.studies.census.archives.heavy_pages import BoundedWorker, is_heavy
from webstudy.studies.census.live.non_sites import (
    NonSite,
    detect_non_site,
    non_site_by_headers,
    spellings_of,
)
from webstudy.studies.census.pages import AnalysedPage, Analysis, FetchedPage, PageReader
from webstudy.studies.census.shared_pages import hash_page

MAX_LINKS_OF_A_SHARED_PAGE = 10
"""A home page with more links into its site is taken for a real one, wherever they lead."""

_SCRIPT = re.compile(rb"<script\b", re.IGNORECASE)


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


class PageInspector:
    """Counts ordinary pages in this process, and heavy ones one at a time in the worker."""

    def __init__(self, worker: BoundedWorker) -> None:
        self._worker = worker
        self._one_at_a_time = asyncio.Lock()

    async def inspect(self, reader: PageReader, site_page: SitePage) -> PageSummary:
        """Does what `inspect_page` does, or raises `TooHeavy`."""
        if not is_heavy(site_page.fetched):
            return inspect_page(reader, site_page)
        worker = self._worker
        async with self._one_at_a_time:
            with worker.running(_inspect_afresh, reader.analysis, site_page) as task:
                return await asyncio.wait_for(asyncio.wrap_future(task), worker.seconds or None)


def _inspect_afresh(analysis: Analysis, site_page: SitePage) -> PageSummary:
    return inspect_page(PageReader(analysis), site_page)
