"""Makes the visits of a check or a mirror: the site first, and then what lies outside."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from webstudy.items import Resources
from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import host_of
from webstudy.runs.errors import CannotContinue
from webstudy.studies.links.checking.frontier import FOLLOWED, MAX_REDIRECTS, Frontier, PlannedVisit
from webstudy.studies.links.checking.verdicts import WORTH_A_LAST_TRY
from webstudy.studies.links.checking.visiting import Asked, Visit
from webstudy.studies.links.plan import Plan

# Results are stored in batches, or sooner if no visit has ended for a while.
_BATCH = 32
_IDLE_SECONDS = 0.05

Visitor = Callable[[Asked], Awaitable[Visit]]


class Crawl:
    """Makes the visits that a frontier plans.

    Call `land` for a site, or the frontier's `check_outside` for each link that leaves a folder,
    and then `run`. The `visitor` does the fetching, of at most `at_once` URLs at a time.
    """

    def __init__(self, plan: Plan, frontier: Frontier, visitor: Visitor, at_once: int) -> None:
        self.start = plan.url
        self.is_finished = False
        self.frontier = frontier
        self._plan = plan
        self._visitor = visitor
        self._at_once = at_once
        self._ended: asyncio.Queue[asyncio.Future[Visit]] = asyncio.Queue()
        self._is_idle = False

    async def land(self) -> None:
        """Follows the start page's redirects, and plans visits to its links and the sitemaps.

        It raises `CannotContinue` if the redirects reach no HTML page.
        """
        planned = self.frontier.opening(self.start)
        for _ in range(MAX_REDIRECTS):
            visit = await self._visitor(planned.asked)
            if visit.resource.kind in WORTH_A_LAST_TRY:
                visit = await self._visitor(planned.asked)
            url = visit.resource.location.partition("#")[0]
            if not url:
                break
            hosts = {host_of(each).removeprefix("www.") for each in (url, self._plan.url)}
            if len(hosts) > 1 and not self._plan.external:
                raise CannotContinue(f"the start page redirects to another host: give url={url}")
            self.frontier.results.append(visit.resource)
            planned = self.frontier.opening(url, visit.was_private)
        page = visit.resource
        if page.anchors is None and not (page.kind == "soft_404" and page.links):
            is_html = page.location or page.media_type in HTML_TYPES
            why = page.detail or ("too many redirects" if is_html else "it is not HTML")
            raise CannotContinue(f"nothing was checked: the start page {page.url}: {why}")
        self.start = page.url
        self.frontier.begin_at(planned, visit)

    async def run(self) -> AsyncIterator[Resources]:
        """Makes the planned visits, and those that they lead to, and yields batches of results.

        A URL whose failure may be temporary gets one last try at the end.
        """
        while not self.is_finished:
            running: dict[asyncio.Future[Visit], PlannedVisit] = {}
            try:
                while self._fill(running) or self.frontier.results:
                    if len(self.frontier.results) >= _BATCH or not running or self._is_idle:
                        self._is_idle = False
                        results = tuple(self.frontier.results)
                        self.frontier.results = []
                        yield Resources(results, len(self.frontier))
                    elif not await self._collect(running):
                        return
            finally:
                for task in running:
                    task.cancel()
            self.frontier.plan_last_tries()
            self.is_finished = not self.frontier.far

    def _fill(self, running: dict[asyncio.Future[Visit], PlannedVisit]) -> bool:
        """Starts as many visits as there is room for, and says whether any is running."""
        # Outside URLs wait until the site is read: only then is it known which need more than HEAD.
        is_near = self.frontier.near or any(
            planned.need in FOLLOWED for planned in running.values()
        )
        queue = self.frontier.near if is_near else self.frontier.far
        while queue and len(running) < self._at_once:
            # Go level by level, or max_depth would cut off a page first found by a longer route.
            is_by_level = is_near and "max_depth" in self._plan.arguments
            if is_by_level and any(each.depth < queue[0].depth for each in running.values()):
                break
            planned = queue.popleft()
            if self.frontier.is_current(planned):
                task = asyncio.ensure_future(self._visitor(planned.asked))
                task.add_done_callback(self._ended.put_nowait)
                running[task] = planned
        return bool(running)

    async def _collect(self, running: dict[asyncio.Future[Visit], PlannedVisit]) -> bool:
        """Waits for a visit to end, and records it. Returns False if the spider is closing."""
        try:
            async with asyncio.timeout(_IDLE_SECONDS if self.frontier.results else None):
                task = await self._ended.get()
        except TimeoutError:
            self._is_idle = True
            return True
        if task.cancelled():
            return False
        self.frontier.record(running.pop(task), task.result())
        return True
