"""Surveys one name: finds its home page, then follows links to the pages that count."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from webstudy.items import FailedPage, Problem, SurveyedName
from webstudy.pages.urls import host_of, origin_of
from webstudy.runs.formatting import printable
from webstudy.services import FailedLeg, ServiceFailure
from webstudy.services.scope import ServerQueue
from webstudy.studies.census.live.fetcher import LivePage, PageFetcher
from webstudy.studies.census.live.frontier import FirstLinks, KnownLinks, SpreadLinks
from webstudy.studies.census.live.landing import HomePageFinder
from webstudy.studies.census.live.outcomes import FetchFailure, inner_page_failure
from webstudy.studies.census.live.retries import FailedAttempt, FailureCause, SurveyRetries, now
from webstudy.studies.census.names import Target
from webstudy.studies.census.picking import FIRST
from webstudy.studies.census.shared_pages import is_same_page

FETCHES_PER_PAGE = 3
"""A survey gives up after trying this many links for each page that it is to count."""
MAX_UNCHARGED_LINKS = 1000
"""Among a site's first so many links, one that robots.txt forbids does not count as a fetch."""
MAX_URL_LENGTH = 8000

_FILE_EXTENSIONS = frozenset(
    """
    7z apk atom avi avif bmp bz2 css csv dmg doc docx epub exe flac flv gif gz ico ics iso jpeg jpg
    js json m4a m4v mkv mov mp3 mp4 mpeg mpg msi odp ods odt ogg pdf png ppt pptx ps rar rss rtf
    svg swf tar tgz tif tiff txt wav webm webp wmv woff woff2 xls xlsx xz zip
    """.split()  # noqa: SIM905
)
_NO_PAGE_LOST = ("not_html", "parked")  # the link leads to a file, or off the site
_NOT_REQUESTED = "not asked for, as the site has told us to wait longer than we do"


@dataclass(frozen=True)
class SurveyRules:
    """What all the surveys of a census go by."""

    max_pages: int
    pick: str | None
    counts_copies: bool
    """Whether the same bytes under two URLs are two pages."""
    finds_shared_homes: bool
    """Whether a home page that many unrelated names share is a placeholder."""
    is_trusted: bool
    """Whether a name may have a private IP address."""
    site_of: Callable[[str], str]
    """Gives the site that a host belongs to."""
    is_outranked: Callable[[str, str], bool]
    """Is given a name and the site that it lands on. True if that site belongs to another name."""


class Survey:
    """The survey of one name. It goes in rounds, each of `find_home_page` and then `count_pages`.

    Every round walks the site from its home page again, but fetches only what is new or due for a
    retry. So the pages are those that a survey with no transient failures would count.
    """

    def __init__(
        self, target: Target, fetcher: PageFetcher, retries: SurveyRetries, rules: SurveyRules
    ) -> None:
        self.target = target
        self.retries = retries
        self._fetcher = fetcher
        self._rules = rules
        self._finder = HomePageFinder(target, fetcher, retries, rules.is_trusted, rules.site_of)
        self._fetched: dict[str, LivePage | FetchFailure] = {}
        self._walk = _SiteWalk(rules.counts_copies)

    @property
    def answered_url(self) -> str | None:
        """A URL of this name whose host has answered, if there is one."""
        return self._finder.answered_url

    async def find_home_page(self, long_queue: int | None) -> ServerQueue | None:
        """Looks for the home page, as `HomePageFinder.find` describes."""
        return await self._finder.find(long_queue)

    async def count_pages(self) -> None:
        """Counts up to `max_pages` pages of the site, from the home page on."""
        landed = self._finder.result
        home = self._finder.home
        rules = self._rules
        walk = self._walk = _SiteWalk(rules.counts_copies)
        if home is None or landed.outcome != "ok":
            return
        if rules.is_outranked(landed.name, landed.landing_site):
            return  # this name is a duplicate, and needs no pages
        walk.visited |= self._finder.visited
        frontier = self._new_frontier()
        walk.add(home.url, home, frontier)
        max_fetches = FETCHES_PER_PAGE * rules.max_pages
        while len(walk.found) < rules.max_pages and walk.fetches < max_fetches:
            url = frontier.next_link()
            if url is None:
                break
            is_new = url not in self._fetched
            if is_new and self.retries.is_out_of_time:
                walk.failed.append(FailedPage(printable(url), "blocked", _NOT_REQUESTED))
                break
            if is_new and len(self._fetched) >= max_fetches and self.retries.needs_another_round:
                break  # a retry may lead elsewhere, and enough has been fetched on a guess
            if is_new or self.retries.take_if_due(url):
                self._fetched[url] = await self._fetch(url)
            walk.add(url, self._fetched[url], frontier)

    def result(self) -> SurveyedName:
        """Returns what the last round has found, as the item that is stored."""
        walk = self._walk
        pages = walk.pages.values()
        result = replace(
            self._finder.result,
            pages=tuple(page.summary.page for page in pages if page.summary),
            problems=(*walk.not_counted, *walk.problems),
            failed_pages=tuple(walk.failed),
            pages_failed=len(walk.failed),
            home_hash=self._hash_if_only_page() if walk.pages else None,
        )
        recorder = self._fetcher.recorder
        if recorder is None:
            return result
        recorded = [page.recorded for page in pages if page.recorded]
        return replace(result, recording=recorder.records_of(result, recorded, walk.not_counted))

    def _hash_if_only_page(self) -> str | None:
        """Returns the home page's hash, if no link of it leads to another page of the site.

        A web filter gives its one page for every path, so a link back to that page is no link.
        """
        home = self._finder.home
        if not (home and home.summary and self._rules.finds_shared_homes):
            return None
        if home.summary.has_inner_links and not self._fetched:
            return None
        has_failures = any(isinstance(each, FetchFailure) for each in self._fetched.values())
        return home.summary.page_hash if self._may_be_one_page() and not has_failures else None

    def _may_be_one_page(self) -> bool:
        """True until a second page is found. After that, no page need be hashed."""
        home = self._finder.home
        home_hash = home.summary.page_hash if home and home.summary else None
        if home_hash is None:
            return False
        summaries = (x.summary for x in self._fetched.values() if isinstance(x, LivePage))
        return all(each and is_same_page(home_hash, each.page_hash) for each in summaries)

    async def _fetch(self, url: str) -> LivePage | FetchFailure:
        began = now()
        # A failing robots.txt is requested once in a round, however many links lead to its host.
        robots_failure = self._walk.robots_failures.get(origin_of(url))
        if robots_failure:
            self.retries.note_failure(url, _attempt(robots_failure, began))
            return robots_failure
        is_repeat = url in self._fetched
        scope = replace(self._finder.scope, avoids=self._is_off_site, is_repeat=is_repeat)
        try:
            page = await self._fetcher.inner_page(url, scope, self._may_be_one_page())
        except ServiceFailure as failure:
            return self._note_failure(url, failure.legs[-1], began)
        self.retries.note_success(url)
        return page

    def _note_failure(self, url: str, leg: FailedLeg, began: float) -> FetchFailure:
        failure = inner_page_failure(leg)
        if leg.response is not None and failure.cause is not FailureCause.NO_ANSWER:
            self.retries.health.note_answer()
        attempt = _attempt(failure, began)
        self.retries.note_failure(
            url, attempt, retry_after=failure.retry_after, site_has_answered=True
        )
        if attempt and leg.detail.startswith("robots.txt") and leg.final_url == url:
            self._walk.robots_failures[origin_of(url)] = failure
        return failure

    def _is_off_site(self, url: str) -> bool:
        return self._rules.site_of(host_of(url)) != self._finder.result.landing_site

    def _is_wanted(self, url: str) -> bool:
        return url not in self._walk.visited and not self._is_off_site(url) and _may_be_a_page(url)

    def _new_frontier(self) -> KnownLinks:
        if self._rules.pick == FIRST:
            return FirstLinks(self._is_wanted)
        return SpreadLinks(self._finder.result.landing_site, self._is_wanted)


class _SiteWalk:
    """What one round has found on its way through a site."""

    def __init__(self, counts_copies: bool) -> None:
        self.pages: dict[str, LivePage] = {}
        self.found: set[str] = set()
        """The URLs of those pages and of their copies. A copy uses up one of `max_pages` too."""
        self.failed: list[FailedPage] = []
        self.problems: list[Problem] = []
        self.not_counted: list[Problem] = []
        """The problems of pages that a recording will not count either."""
        self.visited: set[str] = set()
        self.fetches = 0
        self.robots_failures: dict[str, FetchFailure] = {}
        """The transient failure of each origin whose robots.txt could not be had."""
        self._counts_copies = counts_copies
        self._digests: set[bytes] = set()

    def add(self, url: str, found: LivePage | FetchFailure, frontier: KnownLinks) -> None:
        """Takes in what a link has led to, and gives the frontier each page that is found."""
        self.visited.add(url)
        self.fetches += 1
        if isinstance(found, FetchFailure):
            self._add_failure(url, found)
            return
        self.visited.update(found.redirected_from, [found.url])
        if found.problem:
            outcome = "limit" if found.is_too_heavy else "http_error"
            self.not_counted.append(found.problem)
            self.failed.append(FailedPage(printable(url), outcome, found.problem.what))
        elif found.summary and found.summary.is_challenge:
            self.failed.append(FailedPage(printable(url), "blocked", "a challenge page"))
        elif found.summary and found.url not in self.found:
            self.found.add(found.url)
            # At another URL, the same relative links may lead to other pages.
            frontier.add_page(found.url, found.summary.base, found.summary.references)
            if self._counts_copies or found.digest not in self._digests:
                self._digests.add(found.digest)
                self.pages[found.url] = found
                self.problems += found.summary.problems

    def _add_failure(self, url: str, failure: FetchFailure) -> None:
        leg = failure.leg
        if failure.outcome not in _NO_PAGE_LOST:
            self.failed.append(FailedPage(printable(url), failure.outcome, failure.detail))
        if leg.kind == "limit":
            self.not_counted.append(Problem(url, f"not counted: {failure.detail}"))
        is_forbidden = leg.kind == "robots" and not failure.cause and leg.final_url == url
        if is_forbidden and len(self.visited) < MAX_UNCHARGED_LINKS:
            self.fetches -= 1  # the page was never requested


def _attempt(failure: FetchFailure, began: float) -> FailedAttempt | None:
    """Returns the attempt that has just ended in this failure, or None if that is permanent."""
    return FailedAttempt(failure.cause, began, now()) if failure.cause else None


def _may_be_a_page(url: str) -> bool:
    """False for a link to a file, one with a login, and one that is too long to request."""
    _, _, authority, path = url.partition("?")[0].split("/", 3)
    _, dot, extension = path.lower().rpartition(".")
    is_file = bool(dot) and extension in _FILE_EXTENSIONS
    return len(url) <= MAX_URL_LENGTH and "@" not in authority and not is_file
