"""Decides which URLs are visited, and how much of each is read. Each is planned once."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from webstudy.items import Link, Resource
from webstudy.pages.urls import origin_of, web_url
from webstudy.services.scope import SITEMAPS
from webstudy.studies.links.checking.area import Area
from webstudy.studies.links.checking.referrers import referrer
from webstudy.studies.links.checking.verdicts import NO_SERVICE, WORTH_A_LAST_TRY, needs_anchor
from webstudy.studies.links.checking.visiting import Asked, Need, Visit
from webstudy.studies.links.plan import FOLDER_URL, Plan

MAX_REDIRECTS = 20

# A copy goes this far past max_depth for what its pages need: a frame, its sheet, the sheet's font.
_NESTING_OF_NEEDS = 20
FOLLOWED = (Need.LINKS, Need.SITEMAP, Need.COPY)
_SHALLOW = (Need.EXISTENCE, Need.ANCHORS)
_NO_TARGET = ("invalid", "local_file")
_FILTERED = "left out by include or exclude"
_EXTERNAL = "on other hosts"
_IGNORED = "ignored by a rule"

Ignores = Callable[[str, Link], bool]
"""Says whether the user has ruled out a link on the page with the given URL."""


@dataclass(slots=True)
class PlannedVisit:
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


class _Redirect(NamedTuple):
    """Where a URL has led, and whether that answer came from a private address."""

    url: str
    fragment: str
    from_private: bool


class Frontier:
    """Holds the visits that are still to be made, and plans more from what each has found.

    With `copies`, it plans only what a mirror needs.
    """

    def __init__(self, plan: Plan, ignores: Ignores, *, copies: bool) -> None:
        self.near: deque[PlannedVisit] = deque()
        """The visits that are read for more links."""
        self.far: deque[PlannedVisit] = deque()
        """The visits that only check a URL, and the last tries."""
        self.results: list[Resource] = []
        """What has been found, and is yet to be stored."""
        self.left_out: dict[str, str] = {}
        """Why each URL that was met but is not to be visited was left out."""
        self.failures: dict[str, str] = {}
        """The kind of each failure that may be temporary, by URL, unless a later try has worked."""
        self.sound_pages: list[str] = []
        """The site's pages that have answered well, in that order."""
        self.unread_sitemaps: dict[str, str] = {}
        """Why each sitemap that the site has, or may have, gave no URL."""
        self._plan = plan
        self._ignores = ignores
        self._copies = copies
        self._area = Area(plan, plan.url)
        self._planned: dict[str, PlannedVisit] = {}
        self._redirects: dict[str, _Redirect] = {}
        self._doubtful: list[PlannedVisit] = []
        self._sitemaps: set[str] = set()

    def __len__(self) -> int:
        return len(self._planned)

    def opening(self, url: str, from_private: bool = False) -> PlannedVisit:
        """Plans the visit to the start page, or to where that redirects."""
        need = Need.COPY if self._copies else Need.LINKS
        planned = self._planned[url] = PlannedVisit(url, need, from_private=from_private)
        return planned

    def begin_at(self, planned: PlannedVisit, visit: Visit) -> None:
        """Takes the page at which the start's redirects end, and plans its links and sitemaps."""
        self._area = Area(self._plan, planned.url)
        if self._plan.recursive and not self._copies and visit.response:
            named = visit.response.meta.get(SITEMAPS, ())
            self._plan_sitemaps(planned.url, named, visit.was_private)
        self.record(planned, visit)

    def check_outside(self, source: str, link: Link) -> None:
        """Plans the check of a link that a folder has not answered.

        The folder's owner is trusted, so the link may lead to a private address.
        """
        if self._ignores(source, link):
            self._leave_out(link.target, _IGNORED)
        elif not self._plan.admits(link.target):
            self._leave_out(link.target, _FILTERED)
        elif not self._plan.external:
            self._leave_out(link.target, _EXTERNAL)
        elif not link.target.startswith(FOLDER_URL):
            need = Need.ANCHORS if needs_anchor(link.fragment) else Need.EXISTENCE
            self._add(PlannedVisit(link.target, need, from_private=True))

    def is_current(self, planned: PlannedVisit) -> bool:
        """Says whether a visit is still wanted, and not replaced by one that reads more."""
        return self._planned[planned.key] is planned

    def record(self, planned: PlannedVisit, visit: Visit) -> None:
        """Keeps a visit's result, and plans visits to its redirect's target and its links."""
        resource = visit.resource
        if not self.is_current(planned) or planned.url in self._sitemaps:
            return
        if planned.need is Need.SITEMAP:
            self._note_sitemap(planned, resource)
        if planned.key == planned.url or resource.links or planned.url not in self._planned:
            self.results.append(resource)
        if planned.need in (Need.LINKS, Need.COPY):
            resource.role = "file"
            if resource.anchors is not None and not resource.kind and self._area.has(planned.url):
                self.sound_pages.append(planned.url)
        self.failures.pop(planned.url, None)
        if resource.kind in WORTH_A_LAST_TRY:
            self._doubtful.append(planned)
            self.failures[planned.url] = resource.kind
        if resource.location:
            url, _, fragment = resource.location.partition("#")
            self._redirects[planned.key] = _Redirect(url, fragment, visit.was_private)
            self._follow_redirect(planned)
        for link in resource.links:
            self._follow_link(planned, link, visit.was_private)

    def plan_last_tries(self) -> None:
        """Plans one more visit to each URL whose failure may be temporary, if it has had none."""
        for planned in self._worth_a_last_try():
            if not planned.had_last_try:
                planned.had_last_try = True
                self.far.append(planned)

    def _plan_sitemaps(self, start: str, named: Iterable[str], from_private: bool) -> None:
        """Plans visits to the sitemaps that robots.txt names, or else to the usual places."""
        known = list(filter(None, map(web_url, named)))
        usual = (f"{origin_of(start)}/sitemap.xml", web_url("sitemap.xml", start))
        for url in known or filter(None, usual):
            if self._area.is_own_host(url):
                planned = PlannedVisit(url, Need.SITEMAP, from_private=from_private)
                planned.is_needed = bool(known)
                self._add(planned)
            else:
                self.unread_sitemaps[url] = "it is on another host"

    def _note_sitemap(self, planned: PlannedVisit, resource: Resource) -> None:
        self.unread_sitemaps.pop(planned.url, None)
        # Most sites have none at the usual place, which some of them say with a page or a 403.
        is_in_doubt = resource.kind in {*NO_SERVICE, "unreadable"} - {"blocked", "http_error"}
        if resource.links:
            self._sitemaps.add(planned.url)
        elif is_in_doubt or (planned.is_needed and not resource.location):
            why = resource.detail or "it lists no URL as XML, RSS, Atom or text"
            self.unread_sitemaps[planned.url] = why

    def _follow_redirect(self, planned: PlannedVisit) -> None:
        url, fragment, from_private = self._redirects[planned.key]
        need = self._need(Link(url, fragment, 0, "", planned.is_needed))
        if need and (planned.need is Need.SITEMAP or need is Need.EXISTENCE):
            need = planned.need if planned.need is not Need.LINKS else Need.ANCHORS
        if need:
            onward = replace(planned, url=url, need=need, from_private=from_private)
            onward.redirects = planned.redirects + 1
            onward.had_last_try = False
            self._add(onward)

    def _follow_link(self, page: PlannedVisit, link: Link, from_private: bool) -> None:
        known = self._planned.get(link.target)
        is_settled = known and known.need in FOLLOWED and not known.is_past_a_limit
        if known and is_settled and link.is_needed:
            self._mark_as_needed(known)
        if is_settled or link.flaw in _NO_TARGET:
            return
        if self._ignores(page.url, link):
            self._leave_out(link.target, _IGNORED)
            return
        need = self._need(link)
        if page.need is Need.SITEMAP and need:
            if link.is_needed:  # an entry of a sitemap index
                need = Need.SITEMAP
            elif need is not Need.LINKS:
                self._leave_out(link.target, "listed by a sitemap, outside the start's directory")
                return
        if need:
            planned = PlannedVisit(link.target, need, page.depth + 1, from_private)
            planned.is_needed = link.is_needed
            if page.need is not Need.SITEMAP:
                planned.source = page.url
                planned.referrer_policy = link.referrer_policy
            self._add(planned)

    def _mark_as_needed(self, known: PlannedVisit) -> None:
        """Lets a copy follow the redirects of a URL that was first met as a mere link."""
        if self._copies and not known.is_needed:
            known.is_needed = True
            if known.key in self._redirects:
                self._follow_redirect(known)

    def _need(self, link: Link) -> Need | None:
        """Decides how much of a link's target to read. None means that it is not visited."""
        plan = self._plan
        url = link.target
        # A copied page keeps what it needs to display, whatever `include` says.
        is_wanted = not plan.excludes(url) if self._copies and link.is_needed else plan.admits(url)
        if not is_wanted or not (plan.external or self._area.is_own_host(url)):
            self._leave_out(url, _EXTERNAL if is_wanted else _FILTERED)
            return None
        is_followed = self._area.has(url) and not plan.root
        if self._copies:
            if link.is_needed or (is_followed and plan.recursive):
                return Need.COPY
            self._leave_out(url, "not part of the copy")
            return None
        if is_followed and (plan.recursive or link.is_needed):
            return Need.LINKS
        return Need.ANCHORS if needs_anchor(link.fragment) else Need.EXISTENCE

    def _leave_out(self, url: str, why: str) -> None:
        if url not in self._planned:
            self.left_out[url] = why

    def _add(self, planned: PlannedVisit) -> None:
        """Queues a visit, unless it is past a limit or an earlier one makes it needless."""
        known = self._planned.get(planned.key)
        if known and not self._supersedes(planned, known):
            if planned.is_needed:
                self._mark_as_needed(known)
            return
        self._planned[planned.key] = planned
        self.left_out.pop(planned.url, None)
        limit = ""
        if planned.need in FOLLOWED:
            spare = _NESTING_OF_NEEDS if self._copies and planned.is_needed else 0
            limit = self._area.limit_hit(planned.url, planned.depth - spare)
        if planned.redirects > MAX_REDIRECTS:
            self.results.append(Resource(planned.url, None, "redirect_loop", "too many redirects"))
        elif limit:
            planned.is_past_a_limit = True
            self.results.append(Resource(planned.url, None, "limit", f"not fetched: {limit}"))
        elif planned.redirects and planned.need in FOLLOWED:
            self.near.appendleft(planned)
        else:
            (self.near if planned.need in FOLLOWED else self.far).append(planned)

    def _supersedes(self, planned: PlannedVisit, known: PlannedVisit) -> bool:
        """Says whether a visit to a known URL would read more of it than the earlier one."""
        if known.is_past_a_limit:
            return self._copies and planned.is_needed and not known.is_needed
        return known.need in _SHALLOW and known.need.value < planned.need.value

    def _worth_a_last_try(self) -> list[PlannedVisit]:
        """Lists the visits whose failure may be temporary, and those in a redirect loop.

        A URL that redirects back to itself may only have wanted to set a cookie.
        """
        looping = []
        targets = {key: redirect.url for key, redirect in self._redirects.items()}
        for url in targets:
            step: str | None = url
            for _ in range(MAX_REDIRECTS):
                step = targets.get(step or "")
                if step == url:
                    looping.append(self._planned[url])
                    break
        return [*self._doubtful, *looping]
