"""Surveys one name: finds its home page, then its first pages by depth and link order."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial

from scrapy.http import Response

from webstudy.census.live.outage import Silence
from webstudy.census.live.outcomes import (
    NETWORK_FAILURES,
    furthest,
    outcome_of,
    shows_network_is_up,
)
from webstudy.census.live.rendered import rendered, unrendered
from webstudy.census.live.stand_ins import is_market, stand_in_of
from webstudy.census.names import Target
from webstudy.census.pages import AnalysedPage, Analysis, PageReader, unreadable
from webstudy.items import CountedPage, Problem, SurveyedName
from webstudy.pages.challenges import is_challenge
from webstudy.pages.headers import HTML_TYPES, content_type_of, header
from webstudy.pages.scripts import RENDERED_TYPE, Rendering
from webstudy.pages.urls import host_of, site_of
from webstudy.reporting.text import printable
from webstudy.runs.errors import CannotContinue
from webstudy.services import FailedLeg, ServiceFailure
from webstudy.services.scope import ANSWERED_PRIVATELY, Scope

FETCHES_PER_PAGE = 3
MAX_LINKS = 1000
MAX_REFRESHES = 3
MAX_URL_LENGTH = 8000

_NOT_PAGES = frozenset(
    """
    7z apk atom avi avif bmp bz2 css csv dmg doc docx epub exe flac flv gif gz ico ics iso jpeg jpg
    js json m4a m4v mkv mov mp3 mp4 mpeg mpg msi odp ods odt ogg pdf png ppt pptx ps rar rss rtf
    svg swf tar tgz tif tiff txt wav webm webp wmv woff woff2 xls xlsx xz zip
    """.split()  # noqa: SIM905
)

Fetch = Callable[[list[str], Scope], Awaitable[Response]]
"""Fetches the first of the URLs that gives a page, or raises `ServiceFailure`."""

Render = Callable[[Response, Callable[[], bool]], Awaitable[Rendering | None]]
"""Renders a page that needs it, unless the function that it is given returns True."""


class Survey:
    """The visit to one name: `land` finds its home page, and `explore` counts its pages.

    The name may have a private address only if it is `trusted`.
    """

    def __init__(
        self,
        target: Target,
        fetch: Fetch,
        analysis: Analysis,
        max_pages: int,
        trusted: bool,
        render: Render | None = None,
    ) -> None:
        self.answered_from: str | None = None
        """A URL whose host gave an answer, which shows that our network was up."""
        self.silences: list[Silence] = []
        """The fetches that got no answer, which an outage of our network could explain."""
        self._name, self._target = target.name, target
        self._fetcher, self._max_pages = fetch, max_pages
        self._scope = Scope(trusted_hosts=target.hosts() if trusted else (), media_types=HTML_TYPES)
        self._analysis, self._reader = analysis, PageReader(analysis)
        self._render = render
        self._fetches = 0
        self._asked: set[str] = set()
        self._problems: list[Problem] = []
        self._home: AnalysedPage | None = None

    async def land(self) -> SurveyedName:
        """Follows the home page's redirects and refreshes, and gives the name its outcome.

        The result says which site the name has landed on, but has no pages yet.
        """
        urls = self._target.home_pages()
        for_sale = partial(is_market, name=self._name)
        scope = replace(self._scope, avoids=for_sale, robots_txt_avoids=for_sale)
        for _ in range(MAX_REFRESHES + 1):
            try:
                response = await self._fetch(urls, scope)
            except ServiceFailure as failure:
                return self._failed(failure.legs)
            self.answered_from = url = response.url
            home = self._home = await self._read(response)
            landed = SurveyedName(self._name, "ok", "", url, home.page.title if home else "")
            scope = replace(scope, from_private_host=response.meta[ANSWERED_PRIVATELY])
            self._scope = replace(scope, avoids=None, robots_txt_avoids=None)
            refresh = home.refresh_target(header(response, "Refresh")) if home else None
            if home and is_challenge(response, home.document):
                return replace(landed, outcome="blocked", detail="a challenge page")
            if refresh and is_market(refresh, self._name):
                return replace(landed, outcome="parked", final_url=refresh)
            if home and self._is_parked(home, response):
                return replace(landed, outcome="parked")
            if not refresh or refresh in self._asked:
                return replace(landed, landing_site=site_of(host_of(url)))
            urls = [refresh]
        return replace(landed, outcome="limit", detail="too many refreshes")

    async def explore(self, landed: SurveyedName, heard: Callable[[], None]) -> SurveyedName:
        """Adds up to `max_pages` pages to the result of `land`, breadth first from the home page.

        It stays on the site that the name landed on, and calls `heard` whenever the host answers.
        """

        def is_elsewhere(url: str) -> bool:
            return site_of(host_of(url)) != landed.landing_site

        pages: dict[str, CountedPage] = {}
        links: deque[Iterator[str]] = deque()

        def count(analysed: AnalysedPage | None) -> None:
            if analysed and analysed.page.url not in pages:
                pages[analysed.page.url] = analysed.page
                self._problems += analysed.problems
                links.append(analysed.links())

        count(self._home)
        self._home = None
        scope = replace(self._scope, avoids=is_elsewhere)
        budget = FETCHES_PER_PAGE * self._max_pages
        while links and len(pages) < self._max_pages and self._fetches < budget:
            url = next(links[0], None)
            if url is None:
                links.popleft()
            elif url not in self._asked and _may_be_a_page(url) and not is_elsewhere(url):
                self._asked.add(url)
                count(await self._inner_page(url, scope, heard))
        return replace(landed, pages=tuple(pages.values()), problems=tuple(self._problems))

    async def _inner_page(
        self, url: str, scope: Scope, heard: Callable[[], None]
    ) -> AnalysedPage | None:
        try:
            response = await self._fetch([url], scope)
        except ServiceFailure as failure:
            leg = failure.legs[-1]
            if leg.response is not None:
                heard()
            if leg.kind == "limit":
                self._problems.append(Problem(url, printable(f"not counted: {leg.detail}")))
            if leg.kind == "robots" and leg.final_url == url and len(self._asked) < MAX_LINKS:
                self._fetches -= 1  # nothing was asked of the host
            return None
        heard()
        analysed = await self._read(response)
        is_blocked = analysed and is_challenge(response, analysed.document)
        return None if is_blocked else analysed

    async def _fetch(self, urls: list[str], scope: Scope) -> Response:
        self._fetches += 1
        began = time.monotonic()
        try:
            response = await self._fetcher(urls, scope)
        except ServiceFailure as failure:
            leg = failure.legs[-1]
            if leg.kind == "local":
                raise CannotContinue(f"this machine cannot fetch: {leg.detail}") from None
            outcome = outcome_of(furthest(failure.legs))
            if outcome in NETWORK_FAILURES:
                self.silences.append(Silence(began, time.monotonic(), outcome))
            raise
        self._asked.update(response.meta.get("redirect_urls", ()), [response.url])
        return response

    async def _read(self, response: Response) -> AnalysedPage | None:
        rendering = None
        if self._render:
            rendering = await self._render(response, partial(self._is_placeholder, response))
        try:
            if rendering is None:
                return self._as_served(response, self._reader)
            if rendering.failure:
                return unrendered(self._as_served(response, self._reader), rendering.failure)
            made = self._reader.read(self._name, response.url, rendering.body, RENDERED_TYPE)
            return rendered(made, response, rendering)
        except Exception as error:
            self._problems.append(unreadable(response.url, error))
            return None

    def _as_served(self, response: Response, reader: PageReader) -> AnalysedPage:
        return reader.read(self._name, response.url, response.body, content_type_of(response))

    def _is_placeholder(self, response: Response) -> bool:
        """Says whether the page is parked or refreshes to another, and so is not to be rendered."""
        try:
            # A reader gives a site's previews only once, so this trial needs its own reader.
            analysed = self._as_served(response, PageReader(self._analysis))
        except Exception:
            return True  # the error comes again, and is reported, when the page is counted
        is_refresh = analysed.refresh_target(header(response, "Refresh")) not in (
            None,
            response.url,
        )
        return is_refresh or self._is_parked(analysed, response)

    def _is_parked(self, analysed: AnalysedPage, response: Response) -> bool:
        document, title = analysed.document, analysed.page.title
        return stand_in_of(document, title, response.body, response.url, self._name) is not None

    def _failed(self, legs: tuple[FailedLeg, ...]) -> SurveyedName:
        leg = furthest(legs)
        outcome = outcome_of(leg)
        if shows_network_is_up(leg):
            self.answered_from = leg.url
        final_url = leg.final_url if leg.answered or outcome == "robots" else ""
        return SurveyedName(self._name, outcome, printable(str(leg)), final_url)


def _may_be_a_page(url: str) -> bool:
    _, _, authority, path = url.partition("?")[0].split("/", 3)
    _, dot, extension = path.lower().rpartition(".")
    is_file = bool(dot) and extension in _NOT_PAGES
    return len(url) <= MAX_URL_LENGTH and "@" not in authority and not is_file
