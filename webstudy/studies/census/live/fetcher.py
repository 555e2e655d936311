"""Fetches, renders, records and counts pages for the survey of one name."""

import hashlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from scrapy.http import Response

from webstudy.items import Problem
from webstudy.pages.headers import content_type_of, header
from webstudy.pages.scripts import Rendering
from webstudy.runs.formatting import printable
from webstudy.services import ServiceFailure
from webstudy.services.scope import ANSWERED_PRIVATELY, Scope
from webstudy.studies.census.archives.heavy_pages import TooHeavy, is_heavy
from webstudy.studies.census.live.inspection import (
    PageInspector,
    PageSummary,
    SitePage,
    inspect_page,
)
from webstudy.studies.census.pages import (
    Analysis,
    FetchedPage,
    Origin,
    PageReader,
    analysis_problem,
)
from webstudy.studies.census.recording.writing import RecordedPage, Recorder

TriesNext = Callable[[ServiceFailure], bool]
"""Is given the failure at one URL, and returns True if the next URL is to be tried."""

DownloadFirst = Callable[[list[str], TriesNext | None, Scope], Awaitable[Response]]
"""Downloads the first of the URLs that gives a page, or raises `ServiceFailure`."""

Render = Callable[[Response, Callable[[], bool]], Awaitable[Rendering | None]]
"""Renders a page that needs it, unless the function that it is given returns True."""


class LivePage(NamedTuple):
    """A page that a site has given. It has a `summary`, or else a `problem` that says why not."""

    url: str
    redirected_from: tuple[str, ...]
    is_from_private_host: bool
    recorded: RecordedPage | None
    digest: bytes
    """Of the bytes that are counted, which are the browser's if it rendered the page."""
    summary: PageSummary | None = None
    problem: Problem | None = None
    is_too_heavy: bool = False


@dataclass
class PageFetcher:
    """Gives one survey its pages, through the crawl's network, browser and recorder."""

    name: str
    download: DownloadFirst
    analysis: Analysis
    inspector: PageInspector
    render: Render | None = None
    recorder: Recorder | None = None

    def __post_init__(self) -> None:
        self._reader = PageReader(self.analysis)

    async def home_page(self, urls: list[str], tries_next: TriesNext, scope: Scope) -> LivePage:
        """Fetches and counts the first of the URLs that gives a page.

        It raises `ServiceFailure` if none does, and `CannotContinue` if this machine is at fault.
        """
        response = await self._download(urls, tries_next, scope)
        return await self._count(response, is_home=True)

    async def inner_page(self, url: str, scope: Scope, is_compared: bool) -> LivePage:
        """Fetches and counts a page that a link leads to. It raises what `home_page` does.

        If the page `is_compared` with the home page, it is hashed as that one is.
        """
        response = await self._download([url], None, scope)
        return await self._count(response, is_home=False, is_compared=is_compared)

    async def _download(
        self, urls: list[str], tries_next: TriesNext | None, scope: Scope
    ) -> Response:
        if self.recorder:
            scope = replace(scope, on_response=self.recorder.add_response)
        return await self.download(urls, tries_next, scope)

    async def _count(
        self, response: Response, is_home: bool, is_compared: bool = False
    ) -> LivePage:
        url = response.url
        refresh = header(response, "Refresh")
        site_page = SitePage(self.name, _as_fetched(response), is_home, refresh, is_compared)
        rendering = None
        if self.render:
            rendering = await self.render(response, partial(self._needs_no_rendering, site_page))
            site_page = site_page._replace(fetched=site_page.fetched._replace(rendering=rendering))
        page = LivePage(
            url,
            redirected_from=tuple(response.meta.get("redirect_urls", ())),
            is_from_private_host=response.meta[ANSWERED_PRIVATELY],
            recorded=self.recorder.add_page(response, rendering) if self.recorder else None,
            digest=hashlib.sha256(site_page.fetched.as_counted[0]).digest(),
        )
        try:
            summary = await self.inspector.inspect(self._reader, site_page)
        except TooHeavy as error:
            problem = Problem(printable(url), f"not counted: {error}")
            return page._replace(problem=problem, is_too_heavy=True)
        except Exception as error:
            return page._replace(problem=analysis_problem(url, error))
        return page._replace(summary=summary)

    def _needs_no_rendering(self, site_page: SitePage) -> bool:
        """True if the page as served is parked, is a placeholder, or refreshes to another."""
        if is_heavy(site_page.fetched):
            return False
        try:
            # A reader gives a site's previews only once, so this trial needs its own reader.
            reader = PageReader(replace(self.analysis, measures=()))
            summary = inspect_page(reader, site_page._replace(is_home=True))
        except Exception:
            return True  # the error comes again, and is reported, when the page is counted
        leads_away = summary.refresh_target not in (None, site_page.fetched.url)
        return leads_away or summary.non_site is not None


def _as_fetched(response: Response) -> FetchedPage:
    captured_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    origin = Origin(captured_at, truncated="dataloss" in response.flags)
    head = response.headers.to_string()
    return FetchedPage(response.url, content_type_of(response), response.body, None, origin, head)
