"""Surveys one name: finds its home page, then its first pages by depth and link order."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from webstudy.items import FailedPage, Problem, SurveyedName
from webstudy.pages.urls import host_of, origin_of, site_of
from webstudy.runs.formatting import printable
from webstudy.services import ServiceFailure
from webstudy.services.scope import Queue
from webstudy.studies.census.live.landing import Landing
from webstudy.studies.census.live.outcomes import Failure, failure_of
from webstudy.studies.census.live.retries import Cause, Retries, Setback
from webstudy.studies.census.live.visitor import Answer, Visitor
from webstudy.studies.census.names import Target

FETCHES_PER_PAGE = 3
MAX_LINKS = 1000
MAX_URL_LENGTH = 8000

_NOT_PAGES = frozenset(
    """
    7z apk atom avi avif bmp bz2 css csv dmg doc docx epub exe flac flv gif gz ico ics iso jpeg jpg
    js json m4a m4v mkv mov mp3 mp4 mpeg mpg msi odp ods odt ogg pdf png ppt pptx ps rar rss rtf
    svg swf tar tgz tif tiff txt wav webm webp wmv woff woff2 xls xlsx xz zip
    """.split()  # noqa: SIM905
)
_NO_LOSS = ("not_html", "parked")  # the link leads to a file, or off the site
_NOT_ASKED = "not asked for, as the site has told us to wait longer than we do"


class Survey:
    """The survey of one name. It goes in rounds, each of `land` and then `explore`.

    Every round walks the site from its home page again, but fetches only what is new or has failed
    in a way that may pass. So the pages are those that a survey with no such faults would count.
    `is_outranked` says whether the site that a name lands on belongs to another name.
    """

    def __init__(
        self,
        target: Target,
        visitor: Visitor,
        retries: Retries,
        max_pages: int,
        trusted: bool,
        is_outranked: Callable[[str, str], bool],
    ) -> None:
        self.target = target
        self.retries = retries
        self._visitor = visitor
        self._max_pages = max_pages
        self._is_outranked = is_outranked
        self._landing = Landing(target, visitor, retries, trusted)
        self._known: dict[str, Answer | Failure] = {}
        self._walk = _Walk()

    @property
    def answered_from(self) -> str | None:
        return self._landing.answered_from

    async def land(self, gives_way_from: int | None) -> Queue | None:
        """Looks for the home page, as `Landing.go_on` describes."""
        return await self._landing.go_on(gives_way_from)

    async def explore(self) -> None:
        """Counts up to `max_pages` pages of the site, breadth first from the home page."""
        landed = self._landing.result
        home = self._landing.home
        walk = self._walk = _Walk()
        # If the site belongs to another name, this one is a duplicate and needs no pages.
        if (
            not home
            or landed.outcome != "ok"
            or self._is_outranked(landed.name, landed.landing_site)
        ):
            return
        walk.asked |= self._landing.asked
        walk.add(home.url, home)
        budget = FETCHES_PER_PAGE * self._max_pages
        while walk.links and len(walk.pages) < self._max_pages and walk.fetches < budget:
            url = next(walk.links[0], None)
            if url is None:
                walk.links.popleft()
            elif url not in walk.asked and _may_be_a_page(url) and not self._is_elsewhere(url):
                if self.retries.is_out_of_time and url not in self._known:
                    walk.failed.append(FailedPage(printable(url), "blocked", _NOT_ASKED))
                    break
                if url not in self._known or self.retries.is_due(url):
                    self._known[url] = await self._inner_page(url)
                walk.add(url, self._known[url])

    def result(self) -> SurveyedName:
        """Gives all that the last round has learnt."""
        walk = self._walk
        recorder = self._visitor.recorder
        answers = list(walk.pages.values())
        result = replace(
            self._landing.result,
            pages=tuple(answer.sight.page for answer in answers if answer.sight),
            problems=(*walk.not_counted, *walk.problems),
            failed_pages=tuple(walk.failed),
            pages_failed=len(walk.failed),
        )
        if recorder is None:
            return result
        recorded = [answer.recorded for answer in answers if answer.recorded]
        return replace(result, recording=recorder.records_of(result, recorded, walk.not_counted))

    async def _inner_page(self, url: str) -> Answer | Failure:
        # Its host's robots.txt is asked for once in a round, however many links lead there.
        if origin_of(url) in self._walk.without_robots_txt:
            failure, shared = self._walk.without_robots_txt[origin_of(url)]
            self.retries.failed(url, shared, 0)
            return failure
        is_repeat = url in self._known
        began = time.monotonic()
        scope = replace(self._landing.scope, avoids=self._is_elsewhere, is_repeat=is_repeat)
        try:
            answer = await self._visitor.visit([url], lambda _: False, scope, False)
        except ServiceFailure as failed:
            failure = failure_of(failed.legs[-1], None)
            setback = Setback(failure.cause, began, time.monotonic()) if failure.cause else None
            self.retries.failed(url, setback, failure.pause_asked_for)
            leg = failure.leg
            if setback and leg.detail.startswith("robots.txt") and leg.final_url == url:
                once = setback._replace(began=setback.ended)
                self._walk.without_robots_txt[origin_of(url)] = failure, once
            if failed.legs[-1].response is not None and failure.cause is not Cause.SILENCE:
                self.retries.hindsight.heard()
            return failure
        self.retries.hindsight.heard()
        self.retries.succeeded(url)
        return answer

    def _is_elsewhere(self, url: str) -> bool:
        return site_of(host_of(url)) != self._landing.result.landing_site


class _Walk:
    """What one round has found on its way through a site."""

    def __init__(self) -> None:
        self.pages: dict[str, Answer] = {}
        self.failed: list[FailedPage] = []
        self.problems: list[Problem] = []
        self.not_counted: list[Problem] = []
        """The problems of pages that a recording will not count either."""
        self.links: deque[Iterator[str]] = deque()
        self.asked: set[str] = set()
        self.fetches = 0
        self.without_robots_txt: dict[str, tuple[Failure, Setback]] = {}

    def add(self, url: str, found: Answer | Failure) -> None:
        self.asked.add(url)
        self.fetches += 1
        if isinstance(found, Failure):
            self._add_failure(url, found)
            return
        self.asked.update(found.aliases, [found.url])
        if found.problem:
            outcome = "limit" if found.is_too_heavy else "http_error"
            self.not_counted.append(found.problem)
            self.failed.append(FailedPage(printable(url), outcome, found.problem.what))
        elif found.sight and found.sight.is_challenge:
            self.failed.append(FailedPage(printable(url), "blocked", "a challenge page"))
        elif found.sight and found.url not in self.pages:
            self.pages[found.url] = found
            self.problems += found.sight.problems
            self.links.append(found.sight.links())

    def _add_failure(self, url: str, failure: Failure) -> None:
        leg = failure.leg
        if failure.outcome not in _NO_LOSS:
            self.failed.append(FailedPage(printable(url), failure.outcome, failure.detail))
        if leg.kind == "limit":
            self.not_counted.append(Problem(url, f"not counted: {failure.detail}"))
        is_forbidden = leg.kind == "robots" and not failure.cause and leg.final_url == url
        if is_forbidden and len(self.asked) < MAX_LINKS:
            self.fetches -= 1  # nothing was asked of the host


def _may_be_a_page(url: str) -> bool:
    _, _, authority, path = url.partition("?")[0].split("/", 3)
    _, dot, extension = path.lower().rpartition(".")
    is_file = bool(dot) and extension in _NOT_PAGES
    return len(url) <= MAX_URL_LENGTH and "@" not in authority and not is_file
