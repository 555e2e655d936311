"""Surveys one name in the crawls: chooses its captures, fetches their records and counts them."""

import io
from dataclasses import dataclass
from itertools import islice

from webstudy.items import CountedPage, FailedPage, Problem, SurveyedName
from webstudy.pages.urls import web_url
from webstudy.runs.formatting import counted, printable
from webstudy.studies.census.archives.blocks import MAX_HEADER_BYTES
from webstudy.studies.census.archives.choosing import in_order_of_choice
from webstudy.studies.census.archives.heavy_pages import TooHeavy
from webstudy.studies.census.archives.records import Damage, read_archive
from webstudy.studies.census.common_crawl.captures import (
    IndexedCapture,
    IndexedSite,
    choose_captures,
    parse_line,
)
from webstudy.studies.census.common_crawl.index import MAX_BLOCKS, CrawlIndex
from webstudy.studies.census.common_crawl.server import CommonCrawlServer, is_safe_path, url_of
from webstudy.studies.census.live.inspection import PageInspector, PageSummary, SitePage
from webstudy.studies.census.live.survey import FETCHES_PER_PAGE
from webstudy.studies.census.pages import Analysis, FetchedPage, PageReader, analysis_problem
from webstudy.studies.census.picking import FIRST
from webstudy.studies.census.shared_pages import is_same_page

PARTLY_READ = "only a part of its index was read"
"""How the `detail` of a name begins if it has more blocks than are read."""

_MAX_CONTENTS = 3  # a page, with any damage before it and after it


@dataclass(frozen=True)
class SurveyContext:
    """What the surveys of all names share."""

    server: CommonCrawlServer
    indexes: list[CrawlIndex]
    analysis: Analysis
    inspector: PageInspector
    max_pages: int
    max_bytes: int
    pick: str | None
    finds_shared_homes: bool


class _NotCounted(Exception):
    """A capture gave no page, and would give none on another run."""

    def __init__(self, what: str, outcome: str = "http_error") -> None:
        super().__init__(what)
        self.outcome = outcome


class CrawlSurvey:
    """Counts the pages that the crawls have of one name. Call `run` once."""

    def __init__(self, site: IndexedSite, context: SurveyContext) -> None:
        self._site = site
        self._context = context
        self._reader = PageReader(context.analysis)
        self._pages: list[CountedPage] = []
        self._home_hashes: list[str] = []
        """The hash of each counted home page that has no link into the site."""
        self._problems: list[Problem] = []
        self._failed: list[FailedPage] = []
        self._non_sites: list[FailedPage] = []
        """The home pages that were parked or placeholders: at most one for each crawl."""
        self._partly_read: list[str] = []
        self._capture_count = 0

    async def run(self) -> SurveyedName:
        """Gives all that the crawls have of the name, or raises `Unreachable`."""
        for index in self._context.indexes:
            await self._survey_crawl(index)
        return self._result()

    def _result(self) -> SurveyedName:
        name = self._site.name
        problems = tuple(self._problems)
        if not self._pages and self._non_sites:
            url, outcome, detail = self._non_sites[-1]
            return SurveyedName(name, outcome, detail, url, problems=problems)
        detail = f"{PARTLY_READ} in {', '.join(self._partly_read)}" if self._partly_read else ""
        if not self._pages and not self._failed:
            others = f"{counted(self._capture_count, 'capture')}, but no HTML page with status 200"
            detail = detail or (others if self._capture_count else "no capture")
            return SurveyedName(name, "not_archived", detail, problems=problems)
        failed = (*self._failed, *self._non_sites)
        return SurveyedName(
            name,
            "ok",
            detail,
            landing_site=name,
            pages=tuple(self._pages),
            problems=problems,
            failed_pages=failed,
            pages_failed=len(failed),
            home_hash=self._hash_if_only_page(),
        )

    def _hash_if_only_page(self) -> str | None:
        """Returns the home page's hash, if that one page is all that every crawl has."""
        hashes = self._home_hashes
        if not hashes or len(hashes) < len(self._pages) or not self._context.finds_shared_homes:
            return None
        return hashes[0] if all(is_same_page(hashes[0], each) for each in hashes) else None

    async def _survey_crawl(self, index: CrawlIndex) -> None:
        """Counts the name's pages. With `pick=first`, its subdomains only make up a shortfall."""
        wanted_pages = len(self._pages) + self._context.max_pages
        fetches_left = FETCHES_PER_PAGE * self._context.max_pages
        of_host = self._site.host_prefixes()
        of_subdomains = self._site.subdomain_prefixes()
        is_first = self._context.pick == FIRST
        for prefixes in [of_host, of_subdomains] if is_first else [of_host + of_subdomains]:
            for capture in await self._candidates(index, prefixes):
                is_home = capture.is_home_page and capture.key.encode().startswith(tuple(of_host))
                non_site = await self._count_capture(capture, is_home)
                if non_site:
                    detail = f"{non_site.detail} ({index.crawl})"
                    self._non_sites.append(non_site._replace(detail=detail))
                if non_site or len(self._pages) == wanted_pages:
                    return
                fetches_left -= 1
                if not fetches_left:
                    self._add_problem(
                        f"{index.crawl}: given up, as too many of its records gave no page"
                    )
                    return
        if index.crawl in self._partly_read:
            self._add_problem(
                f"{index.crawl}: fewer than max_pages pages were found, but there may be more "
                f"beyond the {MAX_BLOCKS} blocks of the index that are read"
            )

    async def _candidates(self, index: CrawlIndex, prefixes: list[bytes]) -> list[IndexedCapture]:
        """Gives the site's captures with these key prefixes, in the order to fetch them."""
        captures = []
        for prefix in prefixes:
            lines, is_complete = await index.lines(prefix)
            if not is_complete and index.crawl not in self._partly_read:
                self._partly_read.append(index.crawl)
            for line in lines:
                try:
                    capture = parse_line(line)
                except ValueError as error:
                    key = line.partition(b" ")[0].decode(errors="replace")
                    self._add_problem(
                        f"{index.crawl}: the index's line for {key} is damaged: {error}"
                    )
                    continue
                if capture and self._site.owns(capture.url):
                    captures.append(capture)
        self._capture_count += len(captures)
        pages = choose_captures(capture for capture in captures if capture.may_be_a_page)
        if self._context.pick == FIRST:
            return pages
        return list(in_order_of_choice(self._site.name, pages))

    async def _count_capture(self, capture: IndexedCapture, is_home: bool) -> FailedPage | None:
        """Counts a capture. A parked or placeholder home page is returned, and not counted."""
        url = printable(capture.url)
        try:
            page = await self._fetch(capture)
            if page is None:
                return None
            summary = await self._inspect(SitePage(self._site.name, page, is_home, ""))
        except _NotCounted as error:
            what = printable(f"{_place_of(capture)} was not counted: {error}")
            self._problems.append(Problem(url, what))
            self._failed.append(FailedPage(url, error.outcome, what))
            return None
        if summary.is_challenge:
            self._failed.append(FailedPage(url, "blocked", "a challenge page"))
        elif summary.non_site:
            return FailedPage(url, *summary.non_site)
        else:
            self._pages.append(summary.page)
            self._problems += summary.problems
            if summary.page_hash and not summary.has_inner_links:
                self._home_hashes.append(summary.page_hash)
        return None

    async def _fetch(self, capture: IndexedCapture) -> FetchedPage | None:
        """Gives the record's page, or None if it has none and the index did not promise one."""
        server = self._context.server
        max_bytes = self._context.max_bytes
        if not is_safe_path(capture.filename):
            raise _NotCounted("that is no path on Common Crawl's server")
        if capture.length > max_bytes + MAX_HEADER_BYTES:
            raise _NotCounted("it is larger than DOWNLOAD_MAXSIZE", "limit")
        part = await server.read(capture.filename, capture.offset, capture.length)
        # A small record may unpack to any number of pages, which must not all be held.
        contents = list(islice(read_archive(io.BytesIO(part.data), max_bytes), _MAX_CONTENTS))
        damage = [each.what for each in contents if isinstance(each, Damage)]
        page = next((each for each in contents if isinstance(each, FetchedPage)), None)
        if page is None:
            if damage:
                is_too_large = capture.length > max_bytes
                raise _NotCounted(damage[0], "limit" if is_too_large else "http_error")
            if capture.is_surely_a_page:
                raise _NotCounted("it is not the HTML page that the index says")
            return None
        # A page of the Wayback Machine is read as the one whose URL its own ends with.
        if not capture.url.endswith(web_url(page.url) or page.url):
            raise _NotCounted(f"it is of another URL, {page.url}")
        for what in damage:  # the reader has saved the page, so it counts, as with source=
            problem = Problem(printable(capture.url), printable(f"{_place_of(capture)}: {what}"))
            self._problems.append(problem)
        origin = page.origin._replace(
            source=url_of(server.base, capture.filename),
            offset=capture.offset,
            captured_at=page.origin.captured_at or capture.captured_at,
        )
        return page._replace(origin=origin)

    async def _inspect(self, site_page: SitePage) -> PageSummary:
        try:
            return await self._context.inspector.inspect(self._reader, site_page)
        except TooHeavy as error:
            raise _NotCounted(str(error), "limit") from None
        except Exception as error:
            raise _NotCounted(analysis_problem(site_page.fetched.url, error).what) from None

    def _add_problem(self, what: str) -> None:
        self._problems.append(Problem(self._site.name, printable(what)))


def _place_of(capture: IndexedCapture) -> str:
    return f"the record at byte {capture.offset:,} of {capture.filename}"
