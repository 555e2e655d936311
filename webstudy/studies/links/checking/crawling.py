"""Runs the visits of a check or a mirror: the site first, then other URLs, then the retries."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable

from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import host_of, origin_of
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import counted
from webstudy.runs.tasks import TaskPool
from webstudy.studies.links.checking.frontier import FOLLOWED, MAX_REDIRECTS, Frontier, PlannedVisit
from webstudy.studies.links.checking.masking import (
    MASKED,
    EarlierSite,
    PageAnswer,
    masked_pages,
    redirects_temporarily,
)
from webstudy.studies.links.checking.verdicts import (
    NO_CONNECTION_KINDS,
    OUTAGE_KINDS,
    SITE_DOWN_KINDS,
)
from webstudy.studies.links.checking.visiting import RETRY, ReadLevel, VisitRequest, VisitResult
from webstudy.studies.links.items import Resource, Resources
from webstudy.studies.links.plan import Plan

# Results are stored in batches, or sooner if no visit has ended for a while.
_BATCH_SIZE = 32
_IDLE_SECONDS = 0.05
_FAILURES_IN_AN_OUTAGE = 10
_PROBES = 4

Visitor = Callable[[VisitRequest], Awaitable[VisitResult]]
_Visits = TaskPool[PlannedVisit, VisitResult]


class Crawl:
    """Makes the visits that a frontier plans.

    Call `visit_start_page` for a site, or the frontier's `plan_external` for each link that leaves
    a folder, and then `run`. The `visitor` does the fetching.
    """

    def __init__(
        self,
        plan: Plan,
        frontier: Frontier,
        visitor: Visitor,
        concurrency: int,
        earlier: EarlierSite,
    ) -> None:
        self.start_url = plan.url
        """The start page. After `visit_start_page`, it is where that page's redirects end."""
        self.is_finished = False
        self.masked: dict[str, Resource] = {}
        """The pages that are not believed. The visitor must give this result for each."""
        self._earlier = earlier
        self._frontier = frontier
        self._plan = plan
        self._visitor = visitor
        self._concurrency = concurrency
        self._last_transient_failure = -math.inf

    async def visit_start_page(self) -> None:
        """Follows the start page's redirects, and plans visits to its links and the sitemaps.

        Raises `CannotContinue` if the redirects reach no HTML page.
        """
        planned = self._frontier.plan_start(self.start_url)
        for _ in range(MAX_REDIRECTS):
            result = await self._visitor(planned.request._replace(is_start=True))
            url = result.resource.location.partition("#")[0]
            if not url:
                break
            if not self._plan.external and not is_same_site(url, self._plan.url):
                raise CannotContinue(f"the start page redirects to another host: give url={url}")
            self._frontier.results.append(result.resource)
            self._frontier.answers[planned.url] = PageAnswer.of(result.resource)
            login = planned.login_for(url, result.resource.location_login)
            planned = self._frontier.plan_start(url, result.was_private, login)
        page = result.resource
        why = _why_not_a_start_page(page)
        if why:
            raise CannotContinue(f"nothing was checked: the start page {page.url}: {why}")
        self.start_url = page.url
        self._frontier.record_start(planned, result)

    async def run(self) -> AsyncIterator[Resources]:
        """Makes the planned visits, and those that they lead to, and yields batches of results.

        Transient failures are retried together when all else is done, not each by `retry()`. So a
        server gets the rest of the run to recover, and a thousand dead links share one pause.
        """
        frontier = self._frontier
        with _Visits(self._concurrency) as running:
            while not self.is_finished:
                self._start_visits(running)
                if len(frontier.results) >= _BATCH_SIZE or (frontier.results and not running):
                    yield self._take_results()
                elif not running:
                    await self._retry_or_finish()
                else:
                    try:
                        async with asyncio.timeout(_IDLE_SECONDS if frontier.results else None):
                            planned, task = await running.next_finished()
                    except TimeoutError:
                        yield self._take_results()
                        continue
                    if task.cancelled():  # the spider is closing
                        return
                    self._record(planned, task.result())

    async def check_for_outage(self, uncached_visitor: Visitor) -> None:
        """Raises `CannotContinue` if the site's pages have failed because all of it went down."""
        origin = origin_of(self.start_url)
        failures = self._frontier.failures
        kinds = [kind for url, kind in failures.items() if origin_of(url) == origin]
        if kinds and await self._is_site_down(kinds, uncached_visitor):
            raise CannotContinue(
                f"{origin} stopped answering during the run, and {counted(len(kinds), 'URL')} of "
                "it could not be fetched: run it again"
            )

    async def check_for_masking(self, uncached_visitor: Visitor) -> None:
        """Raises `CannotContinue` if the site as a whole shows a login or a notice.

        Such a start page links to little, so it asks for a few pages that were not reached.
        """
        earlier = self._earlier
        answers = self._frontier.answers
        if earlier.url != self._plan.url:
            return
        pages = sorted(filter(self._frontier.is_in_scope, earlier.pages))
        unreached = [url for url in pages if url not in answers]
        is_masked = earlier.start in masked_pages(earlier, answers)
        if unreached and 2 * len(unreached) >= len(pages) and not is_masked:
            if redirects_temporarily(earlier.start, answers):
                raise CannotContinue(
                    f"the start page now redirects to {self.start_url}, which does not lead to "
                    f"{len(unreached):,} of the last run's {len(pages):,} pages. "
                    "If that is no login or outage, give that address as url="
                )
            different = {earlier.pages[url]: url for url in unreached}
            probed = list(different.values())[:_PROBES]
            with_probes = await self._probe(probed, uncached_visitor)
            is_masked = not masked_pages(earlier, with_probes).isdisjoint(probed)
        # A mirror has kept the earlier file of each masked page, but a check has not read them.
        is_mostly_unread = not self._frontier.is_mirror and 2 * len(self.masked) > len(
            earlier.pages
        )
        if is_masked or is_mostly_unread:
            raise CannotContinue(
                "pages that differed at the last run are now one and the same page, like a login "
                "or a maintenance notice. If the site has really changed so, give another out="
            )

    async def _probe(self, urls: list[str], visitor: Visitor) -> dict[str, PageAnswer]:
        """Returns the crawl's answers, with those of these URLs and of their redirects."""
        answers = dict(self._frontier.answers)
        for url in urls:
            for _ in range(MAX_REDIRECTS):
                if not url or url in answers or not self._frontier.is_in_scope(url):
                    break
                resource = (await visitor(VisitRequest(url, ReadLevel.ANCHORS))).resource
                if resource.kind in OUTAGE_KINDS:  # one error in place of every page masks them too
                    resource.fingerprint = resource.kind
                answers[url] = PageAnswer.of(resource)
                url = answers[url].location
        return answers

    def _plan_masked_pages(self) -> None:
        """Has each page that has turned out to be masked visited again, to replace its result."""
        masked = masked_pages(self._earlier, self._frontier.answers)
        if self._earlier.start in masked:  # then nothing is believed: see `check_for_masking`
            return
        why = "it has become the same as other pages, like a login or a notice"
        for url in sorted(masked - self.masked.keys()):
            status = self._frontier.answers[url].status
            earlier = self._earlier.pages[url]  # so that the next run does not believe it either
            self.masked[url] = Resource(url, status, MASKED, why, fingerprint=earlier)
            self._frontier.plan_again(url)

    async def _is_site_down(self, failure_kinds: list[str], visitor: Visitor) -> bool:
        if any(kind in NO_CONNECTION_KINDS for kind in failure_kinds):
            return True
        working_pages = self._frontier.working_pages
        unserved = sum(kind in SITE_DOWN_KINDS for kind in failure_kinds)
        if unserved >= max(len(working_pages), _FAILURES_IN_AN_OUTAGE):
            return True
        # The start page alone would not show it, as a cache in front of the site may have that.
        for url in dict.fromkeys([self.start_url, *working_pages[-1:]]):
            login = self._frontier.login_of(url)
            result = await visitor(VisitRequest(url, ReadLevel.EXISTENCE, login=login))
            if result.resource.kind:
                return True
        return False

    def _start_visits(self, running: _Visits) -> None:
        """Starts as many of the queued visits as there is room for."""
        frontier = self._frontier
        # Other URLs wait until the site is read: only then is it known which need more than HEAD.
        is_reading_site = frontier.site_queue or any(x.level in FOLLOWED for x in running.jobs)
        queue = frontier.site_queue if is_reading_site else frontier.check_queue
        # Otherwise max_depth could cut off a page that is first found by a longer route.
        is_breadth_first = is_reading_site and "max_depth" in self._plan.arguments
        while queue and running.room:
            if is_breadth_first and any(x.depth < queue[0].depth for x in running.jobs):
                break
            planned = queue.popleft()
            if frontier.is_current(planned):
                running.start(planned, self._visitor(planned.request))

    def _record(self, planned: PlannedVisit, result: VisitResult) -> None:
        if result.is_transient and RETRY.allows_retry(planned.attempts):
            self._last_transient_failure = asyncio.get_running_loop().time()
        self._frontier.record(planned, result)

    def _take_results(self) -> Resources:
        batch = Resources(tuple(self._frontier.results), len(self._frontier))
        self._frontier.results = []
        return batch

    async def _retry_or_finish(self) -> None:
        """Queues the retries, and waits out what is left of the pause after the latest failure."""
        self._frontier.plan_retries()
        if self._frontier.check_queue:
            waited = asyncio.get_running_loop().time() - self._last_transient_failure
            await asyncio.sleep(max(0, RETRY.pause(failures=1) - waited))
        else:
            self._plan_masked_pages()
            self.is_finished = not self._frontier.site_queue


def is_same_site(url: str, other: str) -> bool:
    return host_of(url).removeprefix("www.") == host_of(other).removeprefix("www.")


def _why_not_a_start_page(page: Resource) -> str:
    """Returns why a crawl cannot start from this result, or "" if it can."""
    if page.anchors is not None or (page.kind == "soft_404" and page.links):
        return ""
    if page.detail:
        return page.detail
    is_html = page.location or page.media_type in HTML_TYPES
    return "too many redirects" if is_html else "it is not HTML"
