"""Decides which URLs are visited, and how: each once, the site first and then what lies outside."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from webstudy.errors import CannotContinue
from webstudy.items import Link, Resource, Resources
from webstudy.links.area import Area
from webstudy.links.plan import FOLDER_URL, Plan
from webstudy.links.verdicts import WORTH_A_LAST_TRY, needs_anchor
from webstudy.links.visiting import Need, Visit
from webstudy.media import HTML_TYPES
from webstudy.scope import SITEMAPS
from webstudy.urls import host_of, origin_of, web_url

MAX_REDIRECTS = 20

_FOLLOWED = (Need.LINKS, Need.SITEMAP, Need.COPY)
_SHALLOW = (Need.EXISTENCE, Need.ANCHORS)
_NO_TARGET = ("invalid", "local_file")

Visitor = Callable[[str, Need, bool], Awaitable[Visit]]


@dataclass(slots=True)
class _Job:
    url: str
    need: Need
    depth: int = 0
    from_private: bool = False
    redirects: int = 0
    is_needed: bool = False
    had_last_try: bool = False

    @property
    def key(self) -> str:
        # A sitemap's address may redirect to an ordinary page, which must still get its own visit.
        return f"sitemap {self.url}" if self.need is Need.SITEMAP and self.redirects else self.url


class Crawl:
    def __init__(self, plan: Plan, visitor: Visitor, at_once: int, *, copies: bool = False) -> None:
        self.start, self.is_finished = plan.url, False
        self._plan, self._visitor, self._at_once, self._copies = plan, visitor, at_once, copies
        self._area = Area(plan, plan.url)
        self._jobs: dict[str, _Job] = {}
        self._near: deque[_Job] = deque()
        self._far: deque[_Job] = deque()
        self._redirects: dict[str, str] = {}
        self._doubtful: list[_Job] = []
        self._sitemaps: set[str] = set()
        self._results: list[Resource] = []

    async def land(self) -> None:
        """Follows the start page's redirects. Raises `CannotContinue` if they reach no page."""
        job = _Job(self.start, Need.COPY if self._copies else Need.LINKS)
        for _ in range(MAX_REDIRECTS):
            self._jobs[job.url] = job
            visit = await self._visitor(job.url, job.need, job.from_private)
            if visit.resource.kind in WORTH_A_LAST_TRY:
                visit = await self._visitor(job.url, job.need, job.from_private)
            if not (url := visit.resource.location.partition("#")[0]):
                break
            hosts = {host_of(each).removeprefix("www.") for each in (url, self._plan.url)}
            if len(hosts) > 1 and not self._plan.external:
                raise CannotContinue(f"the start page redirects to another host: give url={url}")
            self._results.append(visit.resource)
            job = _Job(url, job.need, from_private=visit.was_private)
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
                    self._add(_Job(sitemap, Need.SITEMAP, from_private=visit.was_private))
        self._took(job, visit)

    def check_outside(self, link: Link) -> None:
        """For a link out of a folder, whose owner is trusted."""
        if self._plan.external and not link.target.startswith(FOLDER_URL):
            need = Need.ANCHORS if needs_anchor(link.fragment) else Need.EXISTENCE
            self._add(_Job(link.target, need, from_private=True))

    async def run(self) -> AsyncIterator[Resources]:
        while not self.is_finished:
            running: dict[asyncio.Future[Visit], _Job] = {}
            try:
                while self._fill(running) or self._results:
                    if self._results:
                        results, self._results = tuple(self._results), []
                        yield Resources(results, len(self._jobs))
                    elif not await self._collect(running):
                        return
            finally:
                for task in running:
                    task.cancel()
            for job in self._doubts():
                if not job.had_last_try:
                    job.had_last_try = True
                    self._far.append(job)
            self.is_finished = not self._far

    def _fill(self, running: dict[asyncio.Future[Visit], _Job]) -> bool:
        # Outside URLs wait for the whole site, when it is known which need more than a HEAD.
        is_near = self._near or any(job.need in _FOLLOWED for job in running.values())
        queue = self._near if is_near else self._far
        while queue and len(running) < self._at_once:
            # Level by level, so that no page is cut off for being found by a long way first.
            is_by_level = is_near and "max_depth" in self._plan.arguments
            if is_by_level and any(each.depth < queue[0].depth for each in running.values()):
                break
            job = queue.popleft()
            if self._jobs[job.key] is job:
                visit = self._visitor(job.url, job.need, job.from_private)
                running[asyncio.ensure_future(visit)] = job
        return bool(running)

    async def _collect(self, running: dict[asyncio.Future[Visit], _Job]) -> bool:
        """False if the spider is closing."""
        done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        if any(task.cancelled() for task in done):
            return False
        for task in done:
            self._took(running.pop(task), task.result())
        return True

    def _took(self, job: _Job, visit: Visit) -> None:
        resource, is_private = visit.resource, visit.was_private
        if self._jobs[job.key] is not job or job.url in self._sitemaps:
            return
        if job.need is Need.SITEMAP and resource.links:
            self._sitemaps.add(job.url)
        if job.key == job.url or resource.links or job.url not in self._jobs:
            self._results.append(resource)
        if job.need in (Need.LINKS, Need.COPY):
            resource.role = "file"
        if resource.kind in WORTH_A_LAST_TRY:
            self._doubtful.append(job)
        if resource.location:
            url, _, fragment = resource.location.partition("#")
            self._redirects[job.key] = url
            need = self._need(Link(url, fragment, 0, "", job.is_needed))
            if need and (job.need is Need.SITEMAP or need is Need.EXISTENCE):
                need = job.need if job.need is not Need.LINKS else Need.ANCHORS
            if need:
                self._add(_Job(url, need, job.depth, is_private, job.redirects + 1, job.is_needed))
        for link in resource.links:
            known = self._jobs.get(link.target)
            if (known and known.need in _FOLLOWED) or link.flaw in _NO_TARGET:
                continue
            need = self._need(link)
            if job.need is Need.SITEMAP and need:
                need = Need.SITEMAP if link.is_needed else need if need is Need.LINKS else None
            if need:
                self._add(_Job(link.target, need, job.depth + 1, is_private, 0, link.is_needed))

    def _need(self, link: Link) -> Need | None:
        plan, url = self._plan, link.target
        if not plan.admits(url) or not (plan.external or self._area.is_own_host(url)):
            return None
        is_followed = self._area.has(url) and not plan.root
        if self._copies:
            return Need.COPY if link.is_needed or (is_followed and plan.recursive) else None
        if is_followed and (plan.recursive or link.is_needed):
            return Need.LINKS
        return Need.ANCHORS if needs_anchor(link.fragment) else Need.EXISTENCE

    def _add(self, job: _Job) -> None:
        known = self._jobs.get(job.key)
        if known and not (known.need in _SHALLOW and known.need.value < job.need.value):
            return
        self._jobs[job.key] = job  # in place of one that would read less
        limit = self._area.limit_hit(job.url, job.depth) if job.need in _FOLLOWED else ""
        if job.redirects > MAX_REDIRECTS:
            self._results.append(Resource(job.url, None, "redirect_loop", "too many redirects"))
        elif limit:
            self._results.append(Resource(job.url, None, "limit", f"not fetched: {limit}"))
        elif job.redirects and job.need in _FOLLOWED:
            self._near.appendleft(job)
        else:
            (self._near if job.need in _FOLLOWED else self._far).append(job)

    def _doubts(self) -> list[_Job]:
        """Also each URL that redirects back to itself: it may only have wanted to set a cookie."""
        looping = []
        for url in self._redirects:
            step: str | None = url
            for _ in range(MAX_REDIRECTS):
                if (step := self._redirects.get(step or "")) == url:
                    looping.append(self._jobs[url])
                    break
        return [*self._doubtful, *looping]
