"""Decides which URLs are visited, and how: each once, the site first and then what lies outside."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace

from webstudy.items import Link, Resource, Resources
from webstudy.links.area import Area
from webstudy.links.plan import FOLDER_URL, Plan
from webstudy.links.referrers import referrer
from webstudy.links.verdicts import WORTH_A_LAST_TRY, needs_anchor
from webstudy.links.visiting import Asked, Need, Visit
from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import host_of, origin_of, web_url
from webstudy.runs.errors import CannotContinue
from webstudy.services.scope import SITEMAPS

MAX_REDIRECTS = 20

# Results are stored in batches, or sooner if no visit has ended for a while.
_BATCH = 32
_IDLE_SECONDS = 0.05
# A copy goes this far past max_depth for what its pages need: a frame, its sheet, the sheet's font.
_NESTING_OF_NEEDS = 20
_FOLLOWED = (Need.LINKS, Need.SITEMAP, Need.COPY)
_SHALLOW = (Need.EXISTENCE, Need.ANCHORS)
_NO_TARGET = ("invalid", "local_file")

Visitor = Callable[[Asked], Awaitable[Visit]]


@dataclass(slots=True)
class _PlannedVisit:
    """A URL to visit, with how much of it to read and how it was reached."""

    url: str
    need: Need
    depth: int = 0
    from_private: bool = False
    redirects: int = 0
    is_needed: bool = False
    source: str = ""
    """The first file that was found to refer to it."""
    referrer_policy: str = ""
    is_past_a_limit: bool = False
    had_last_try: bool = False

    @property
    def asked(self) -> Asked:
        sent = referrer(self.source, self.referrer_policy, self.url)
        return Asked(self.url, self.need, self.from_private, sent)

    @property
    def key(self) -> str:
        # A sitemap's address may redirect to an ordinary page, which must still get its own visit.
        return f"sitemap {self.url}" if self.need is Need.SITEMAP and self.redirects else self.url


class Crawl:
    """Plans and makes the visits of one link check or mirror.

    Call `land` for a site, or `check_outside` for each link that leaves a folder, and then `run`.
    The `visitor` does the fetching, of at most `at_once` URLs at a time. With `copies`, the crawl
    visits only what a mirror needs.
    """

    def __init__(self, plan: Plan, visitor: Visitor, at_once: int, *, copies: bool = False) -> None:
        self.start, self.is_finished = plan.url, False
        self._plan, self._visitor, self._at_once, self._copies = plan, visitor, at_once, copies
        self._area = Area(plan, plan.url)
        self._planned: dict[str, _PlannedVisit] = {}
        # Near visits are read for more links. Far ones are only checked, or are last tries.
        self._near: deque[_PlannedVisit] = deque()
        self._far: deque[_PlannedVisit] = deque()
        self._redirects: dict[str, str] = {}
        self._doubtful: list[_PlannedVisit] = []
        self._sitemaps: set[str] = set()
        self._results: list[Resource] = []
        self._ended: asyncio.Queue[asyncio.Future[Visit]] = asyncio.Queue()
        self._is_idle = False

    async def land(self) -> None:
        """Follows the start page's redirects, and plans visits to its links and the sitemaps.

        It raises `CannotContinue` if the redirects reach no HTML page.
        """
        planned = _PlannedVisit(self.start, Need.COPY if self._copies else Need.LINKS)
        for _ in range(MAX_REDIRECTS):
            self._planned[planned.url] = planned
            visit = await self._visitor(planned.asked)
            if visit.resource.kind in WORTH_A_LAST_TRY:
                visit = await self._visitor(planned.asked)
            url = visit.resource.location.partition("#")[0]
            if not url:
                break
            hosts = {host_of(each).removeprefix("www.") for each in (url, self._plan.url)}
            if len(hosts) > 1 and not self._plan.external:
                raise CannotContinue(f"the start page redirects to another host: give url={url}")
            self._results.append(visit.resource)
            planned = _PlannedVisit(url, planned.need, from_private=visit.was_private)
        page = visit.resource
        if page.anchors is None and page.kind != "soft_404":
            is_html = page.location or page.media_type in HTML_TYPES
            why = page.detail or ("too many redirects" if is_html else "it is not HTML")
            raise CannotContinue(f"nothing was checked: the start page {page.url}: {why}")
        self.start, self._area = page.url, Area(self._plan, page.url)
        if self._plan.recursive and not self._copies and visit.response:
            named = filter(None, map(web_url, visit.response.meta.get(SITEMAPS, ())))
            usual = (f"{origin_of(page.url)}/sitemap.xml", web_url("sitemap.xml", page.url))
            for sitemap in list(named) or filter(None, usual):
                if self._area.is_own_host(sitemap):
                    self._add(_PlannedVisit(sitemap, Need.SITEMAP, from_private=visit.was_private))
        self._record(planned, visit)

    def check_outside(self, link: Link) -> None:
        """Plans the check of a link that leaves a folder.

        The folder's owner is trusted, so the link may lead to a private address.
        """
        if self._plan.external and not link.target.startswith(FOLDER_URL):
            need = Need.ANCHORS if needs_anchor(link.fragment) else Need.EXISTENCE
            self._add(_PlannedVisit(link.target, need, from_private=True))

    async def run(self) -> AsyncIterator[Resources]:
        """Makes the planned visits, and those that they lead to, and yields batches of results.

        A URL whose failure may be temporary gets one last try at the end.
        """
        while not self.is_finished:
            running: dict[asyncio.Future[Visit], _PlannedVisit] = {}
            try:
                while self._fill(running) or self._results:
                    if len(self._results) >= _BATCH or not running or self._is_idle:
                        self._is_idle = False
                        results, self._results = tuple(self._results), []
                        yield Resources(results, len(self._planned))
                    elif not await self._collect(running):
                        return
            finally:
                for task in running:
                    task.cancel()
            for planned in self._worth_a_last_try():
                if not planned.had_last_try:
                    planned.had_last_try = True
                    self._far.append(planned)
            self.is_finished = not self._far

    def _fill(self, running: dict[asyncio.Future[Visit], _PlannedVisit]) -> bool:
        """Starts as many visits as there is room for, and says whether any is running."""
        # Outside URLs wait until the site is read: only then is it known which need more than HEAD.
        is_near = self._near or any(planned.need in _FOLLOWED for planned in running.values())
        queue = self._near if is_near else self._far
        while queue and len(running) < self._at_once:
            # Go level by level, or max_depth would cut off a page first found by a longer route.
            is_by_level = is_near and "max_depth" in self._plan.arguments
            if is_by_level and any(each.depth < queue[0].depth for each in running.values()):
                break
            planned = queue.popleft()
            if self._planned[planned.key] is planned:
                task = asyncio.ensure_future(self._visitor(planned.asked))
                task.add_done_callback(self._ended.put_nowait)
                running[task] = planned
        return bool(running)

    async def _collect(self, running: dict[asyncio.Future[Visit], _PlannedVisit]) -> bool:
        """Waits for a visit to end, and records it. Returns False if the spider is closing."""
        try:
            async with asyncio.timeout(_IDLE_SECONDS if self._results else None):
                task = await self._ended.get()
        except TimeoutError:
            self._is_idle = True
            return True
        if task.cancelled():
            return False
        self._record(running.pop(task), task.result())
        return True

    def _record(self, planned: _PlannedVisit, visit: Visit) -> None:
        """Keeps a visit's result, and plans visits to its redirect's target and its links."""
        resource = visit.resource
        if self._planned[planned.key] is not planned or planned.url in self._sitemaps:
            return
        if planned.need is Need.SITEMAP and resource.links:
            self._sitemaps.add(planned.url)
        if planned.key == planned.url or resource.links or planned.url not in self._planned:
            self._results.append(resource)
        if planned.need in (Need.LINKS, Need.COPY):
            resource.role = "file"
        if resource.kind in WORTH_A_LAST_TRY:
            self._doubtful.append(planned)
        if resource.location:
            self._follow_redirect(planned, resource.location, visit.was_private)
        for link in resource.links:
            self._follow_link(planned, link, visit.was_private)

    def _follow_redirect(self, planned: _PlannedVisit, location: str, from_private: bool) -> None:
        url, _, fragment = location.partition("#")
        self._redirects[planned.key] = url
        need = self._need(Link(url, fragment, 0, "", planned.is_needed))
        if need and (planned.need is Need.SITEMAP or need is Need.EXISTENCE):
            need = planned.need if planned.need is not Need.LINKS else Need.ANCHORS
        if need:
            onward = replace(planned, url=url, need=need, from_private=from_private)
            onward.redirects, onward.had_last_try = planned.redirects + 1, False
            self._add(onward)

    def _follow_link(self, page: _PlannedVisit, link: Link, from_private: bool) -> None:
        known = self._planned.get(link.target)
        is_settled = known and known.need in _FOLLOWED and not known.is_past_a_limit
        if is_settled or link.flaw in _NO_TARGET:
            return
        need = self._need(link)
        if page.need is Need.SITEMAP and need:
            if link.is_needed:  # an entry of a sitemap index
                need = Need.SITEMAP
            elif need is not Need.LINKS:
                need = None
        if need:
            planned = _PlannedVisit(link.target, need, page.depth + 1, from_private)
            planned.is_needed = link.is_needed
            if page.need is not Need.SITEMAP:
                planned.source, planned.referrer_policy = page.url, link.referrer_policy
            self._add(planned)

    def _need(self, link: Link) -> Need | None:
        """Decides how much of a link's target to read. None means that it is not visited."""
        plan, url = self._plan, link.target
        # A copied page keeps what it needs to display, whatever `include` says.
        is_wanted = not plan.excludes(url) if self._copies and link.is_needed else plan.admits(url)
        if not is_wanted or not (plan.external or self._area.is_own_host(url)):
            return None
        is_followed = self._area.has(url) and not plan.root
        if self._copies:
            return Need.COPY if link.is_needed or (is_followed and plan.recursive) else None
        if is_followed and (plan.recursive or link.is_needed):
            return Need.LINKS
        return Need.ANCHORS if needs_anchor(link.fragment) else Need.EXISTENCE

    def _add(self, planned: _PlannedVisit) -> None:
        """Queues a visit, unless it is past a limit or an earlier one makes it needless."""
        known = self._planned.get(planned.key)
        if known and not self._supersedes(planned, known):
            return
        self._planned[planned.key] = planned
        limit = ""
        if planned.need in _FOLLOWED:
            spare = _NESTING_OF_NEEDS if self._copies and planned.is_needed else 0
            limit = self._area.limit_hit(planned.url, planned.depth - spare)
        if planned.redirects > MAX_REDIRECTS:
            self._results.append(Resource(planned.url, None, "redirect_loop", "too many redirects"))
        elif limit:
            planned.is_past_a_limit = True
            self._results.append(Resource(planned.url, None, "limit", f"not fetched: {limit}"))
        elif planned.redirects and planned.need in _FOLLOWED:
            self._near.appendleft(planned)
        else:
            (self._near if planned.need in _FOLLOWED else self._far).append(planned)

    def _supersedes(self, planned: _PlannedVisit, known: _PlannedVisit) -> bool:
        """Says whether a visit to a known URL would read more of it than the earlier one."""
        if known.is_past_a_limit:
            return self._copies and planned.is_needed and not known.is_needed
        return known.need in _SHALLOW and known.need.value < planned.need.value

    def _worth_a_last_try(self) -> list[_PlannedVisit]:
        """Lists the visits whose failure may be temporary, and those in a redirect loop.

        A URL that redirects back to itself may only have wanted to set a cookie.
        """
        looping = []
        for url in self._redirects:
            step: str | None = url
            for _ in range(MAX_REDIRECTS):
                step = self._redirects.get(step or "")
                if step == url:
                    looping.append(self._planned[url])
                    break
        return [*self._doubtful, *looping]
