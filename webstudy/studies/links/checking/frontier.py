"""The crawl frontier: decides which URLs to visit, and how much of each to read."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import unquote

from webstudy.pages.urls import host_of, origin_of, web_url, without_login
from webstudy.services.scope import SITEMAPS
from webstudy.studies.links.checking.masking import MASKED, PageAnswer
from webstudy.studies.links.checking.referrers import referrer
from webstudy.studies.links.checking.verdicts import OUTAGE_KINDS, SITE_DOWN_KINDS, needs_anchor
from webstudy.studies.links.checking.visiting import RETRY, ReadLevel, VisitRequest, VisitResult
from webstudy.studies.links.items import Link, Resource
from webstudy.studies.links.plan import EXTERNAL, FILTERED, FOLDER_URL, IGNORED, Plan

MAX_REDIRECTS = 20
MAX_URL_LENGTH = 8000
MAX_REPEATS = 4
MAX_QUERIES = 10_000
FOLLOWED = (ReadLevel.LINKS, ReadLevel.SITEMAP, ReadLevel.COPY)
"""The levels at which a URL is read for more links."""

# A mirror goes this far past max_depth for a page's assets: a frame, its sheet, the sheet's font.
_EXTRA_DEPTH_FOR_ASSETS = 20
_FLAWS_WITHOUT_TARGET = ("invalid", "local_file")
# These reasons are stored, and are keys of `why_not_checked` in summary.json.
_NOT_COPIED = "not part of the copy"
_ONLY_IN_A_SITEMAP = "listed by a sitemap, outside the start's directory"

IgnoreTest = Callable[[str, Link], bool]
"""Takes a page's URL and a link on it, and is true if the user's rules ignore the link."""


@dataclass(slots=True)
class PlannedVisit:
    """A URL to visit, with how much of it to read and how it was reached."""

    url: str
    level: ReadLevel
    depth: int = 0
    from_private: bool = False
    redirects: int = 0
    is_needed: bool = False
    """Whether it is an asset of a page, or a sitemap that robots.txt or an index names."""
    source: str = ""
    """The first page that was found to link to it."""
    referrer_policy: str = ""
    is_past_a_limit: bool = False
    attempts: int = 1
    login: bytes = b""

    def login_for(self, url: str, its_own: bytes) -> bytes:
        """Gives the login for a URL that this one leads to. A login stays within its origin."""
        is_inherited = self.login and not its_own and origin_of(url) == origin_of(self.url)
        return self.login if is_inherited else its_own

    @property
    def request(self) -> VisitRequest:
        header = referrer(self.source, self.referrer_policy, self.url)
        return VisitRequest(self.url, self.level, self.from_private, header, login=self.login)

    @property
    def key(self) -> str:
        """What duplicates are recognised by, which is nearly always the URL."""
        # A sitemap's address may redirect to an ordinary page, which must still get its own visit.
        if self.level is ReadLevel.SITEMAP and self.redirects:
            return f"sitemap {self.url}"
        return self.url


class _SeenRedirect(NamedTuple):
    """Where a URL redirects to, and whether that answer came from a private address."""

    url: str
    fragment: str
    from_private: bool
    login: bytes


class CrawlScope:
    """The host and directory in which links are followed, and the limits against crawler traps."""

    def __init__(self, plan: Plan, start_url: str) -> None:
        """`start_url` is where the start page's redirects end."""
        self._plan = plan
        self._host = host_of(start_url)
        given = _path(plan.url)
        final = _path(start_url)
        # /docs may turn out to be a directory; / may lead to /en/ and still mean the whole site.
        candidates = (f"{given}/", _directory(given), _directory(final))
        self._directory = next(each for each in candidates if final.startswith(each))
        self._queries_by_path: Counter[str] = Counter()
        self._pages = 0

    def contains(self, url: str) -> bool:
        return host_of(url) == self._host and f"{_path(url)}/".startswith(self._directory)

    def is_own_host(self, url: str) -> bool:
        """True if a URL is on the start page's host, before or after its redirects."""
        return host_of(url) in (self._host, host_of(self._plan.url))

    def count_page(self, url: str, depth: int) -> str:
        """Counts a new URL to follow. Returns the limit that it exceeds, or "" for none."""
        plan = self._plan
        path = _path(url)
        if depth > plan.max_depth:
            return f"over {plan.max_depth:,} links from the start (max_depth)"
        if len(url) > MAX_URL_LENGTH:
            return f"over {MAX_URL_LENGTH:,} characters long"
        if path.count("/") > MAX_REPEATS:
            segments = Counter(path.split("/")[1:])
            if max(segments.values()) > MAX_REPEATS:
                return f"a part of its path occurs over {MAX_REPEATS} times"
        if "?" in url:
            self._queries_by_path[path] += 1
            if self._queries_by_path[path] > MAX_QUERIES:
                return f"over {MAX_QUERIES:,} queries of one path"
        self._pages += 1
        return f"over {plan.max_pages:,} URLs (max_pages)" if self._pages >= plan.max_pages else ""


class Frontier:
    """Queues the visits that are still to be made, and plans more from the result of each.

    A URL is planned once, unless a later link needs more of it: a page that was only checked for
    existence is fetched again if a link to it has a fragment.
    """

    def __init__(self, plan: Plan, ignores: IgnoreTest, *, is_mirror: bool) -> None:
        self.site_queue: deque[PlannedVisit] = deque()
        """The visits that are read for more links."""
        self.check_queue: deque[PlannedVisit] = deque()
        """The visits that only check a URL, and the retries."""
        self.results: list[Resource] = []
        """The results that are yet to be stored."""
        self.left_out: dict[str, str] = {}
        """The URLs that were found but are not to be visited, each with the reason."""
        self.failures: dict[str, str] = {}
        """The URLs whose latest visit failed as in an outage, each with the kind of failure."""
        self.working_pages: list[str] = []
        """The site's pages that were read without a problem, in that order."""
        self.unread_sitemaps: dict[str, str] = {}
        """The sitemaps that gave no URL, each with the reason."""
        self.answers: dict[str, PageAnswer] = {}
        """What each visited URL has last answered."""
        self._plan = plan
        self._ignores = ignores
        self.is_mirror = is_mirror
        self._scope = CrawlScope(plan, plan.url)
        self._planned: dict[str, PlannedVisit] = {}
        self._redirects: dict[str, _SeenRedirect] = {}
        self._transient_failures: list[PlannedVisit] = []
        self._read_sitemaps: set[str] = set()

    def __len__(self) -> int:
        return len(self._planned)

    def plan_start(self, url: str, from_private: bool = False, login: bytes = b"") -> PlannedVisit:
        """Plans the visit to the start page, or to where that redirects. It is not queued."""
        level = ReadLevel.COPY if self.is_mirror else ReadLevel.LINKS
        planned = PlannedVisit(url, level, from_private=from_private, login=login)
        self._planned[url] = planned
        return planned

    def record_start(self, planned: PlannedVisit, result: VisitResult) -> None:
        """Records the page at which the start's redirects end, and plans its links and sitemaps."""
        self._scope = CrawlScope(self._plan, planned.url)
        if self._plan.recursive and not self.is_mirror and result.response:
            in_robots_txt = result.response.meta.get(SITEMAPS, ())
            self._plan_sitemaps(planned.url, in_robots_txt, result.was_private)
        self.record(planned, result)

    def plan_external(self, source: str, link: Link) -> None:
        """Plans the check of a link that leads out of a folder.

        The folder's owner is trusted, so the link may lead to a private address.
        """
        why = self._plan.why_left_out(link.target, is_ignored=self._ignores(source, link))
        if why:
            self._leave_out(link.target, why)
        elif not link.target.startswith(FOLDER_URL):
            level = _level_to_check(link)
            self._add(PlannedVisit(link.target, level, from_private=True, login=link.login))

    def login_of(self, url: str) -> bytes:
        """Gives the login with which a URL was visited, if its link or redirect had one."""
        return self._planned[url].login

    def is_in_scope(self, url: str) -> bool:
        """True if this crawl would follow a link to the URL."""
        return self._plan.recursive and self._scope.contains(url) and self._plan.admits(url)

    def plan_again(self, url: str) -> None:
        """Queues another visit to a URL that has been visited."""
        self.site_queue.append(self._planned[url])

    def is_current(self, planned: PlannedVisit) -> bool:
        """True unless the visit has been replaced by one that reads more of the same URL."""
        return self._planned[planned.key] is planned

    def record(self, planned: PlannedVisit, result: VisitResult) -> None:
        """Keeps a visit's result, and plans visits to its redirect's target and its links."""
        resource = result.resource
        if not self.is_current(planned) or planned.url in self._read_sitemaps:
            return
        if planned.level is ReadLevel.SITEMAP:
            self._record_sitemap(planned, resource)
        # If a sitemap's address has led to an ordinary page, that page's own result must stay.
        if planned.key == planned.url or resource.links or planned.url not in self._planned:
            self.results.append(resource)
        if planned.level in (ReadLevel.LINKS, ReadLevel.COPY):
            resource.role = "file"
            is_working_page = resource.anchors is not None and not resource.kind
            if is_working_page and self._scope.contains(planned.url):
                self.working_pages.append(planned.url)
        # A page that is read as a sitemap has no fingerprint, and MASKED is only our verdict.
        if planned.level is not ReadLevel.SITEMAP and resource.kind != MASKED:
            self.answers[planned.url] = PageAnswer.of(resource)
        self.failures.pop(planned.url, None)
        if not resource.location:  # it may have redirected to itself with a login
            self._redirects.pop(planned.key, None)
        if resource.kind in OUTAGE_KINDS:
            self.failures[planned.url] = resource.kind
        if result.is_transient:
            self._transient_failures.append(planned)
        from_private = result.was_private
        if resource.location:
            url, _, fragment = resource.location.partition("#")
            login = planned.login_for(url, resource.location_login)
            self._redirects[planned.key] = _SeenRedirect(url, fragment, from_private, login)
            self._follow_redirect(planned)
        for link in resource.links:
            self._follow_link(planned, link, from_private)

    def plan_retries(self) -> None:
        """Queues another attempt at each URL that failed transiently or is in a redirect loop.

        A URL that redirects back to itself may only have wanted to set a cookie.
        """
        for planned in (*self._transient_failures, *self._redirect_loops()):
            if RETRY.allows_retry(planned.attempts):
                planned.attempts += 1
                self.check_queue.append(planned)
        self._transient_failures.clear()

    def _plan_sitemaps(self, start: str, in_robots_txt: Iterable[str], from_private: bool) -> None:
        """Plans visits to the sitemaps that robots.txt names, or else to the usual places."""
        named = list(filter(None, map(web_url, in_robots_txt)))
        usual = (f"{origin_of(start)}/sitemap.xml", web_url("sitemap.xml", start))
        for url, login in map(without_login, named or filter(None, usual)):
            if self._scope.is_own_host(url):
                planned = PlannedVisit(url, ReadLevel.SITEMAP, from_private=from_private)
                planned.login = login
                planned.is_needed = bool(named)
                self._add(planned)
            else:
                self.unread_sitemaps[url] = "it is on another host"

    def _record_sitemap(self, planned: PlannedVisit, resource: Resource) -> None:
        self.unread_sitemaps.pop(planned.url, None)
        # Most sites have none at the usual place, which some of them say with a page or a 403.
        may_exist = resource.kind in SITE_DOWN_KINDS or resource.kind == "unreadable"
        if resource.links:
            self._read_sitemaps.add(planned.url)
        elif may_exist or (planned.is_needed and not resource.location):
            why = resource.detail or "it lists no URL as XML, RSS, Atom or text"
            self.unread_sitemaps[planned.url] = why

    def _follow_redirect(self, planned: PlannedVisit) -> None:
        url, fragment, from_private, login = self._redirects[planned.key]
        level = self._choose_level(Link(url, fragment, 0, "", planned.is_needed))
        if level is None:
            return
        # The target answers for the links to the URL that redirects, fragments included.
        if planned.level is ReadLevel.SITEMAP or level is ReadLevel.EXISTENCE:
            level = ReadLevel.ANCHORS if planned.level is ReadLevel.LINKS else planned.level
        target = replace(planned, url=url, level=level, from_private=from_private, login=login)
        target.redirects = planned.redirects + 1
        target.attempts = 1
        self._add(target)

    def _follow_link(self, page: PlannedVisit, link: Link, from_private: bool) -> None:
        known = self._planned.get(link.target)
        if known and known.level in FOLLOWED and not known.is_past_a_limit:
            if link.is_needed:
                self._mark_as_asset(known)
            return
        if link.flaw in _FLAWS_WITHOUT_TARGET:
            return
        if self._ignores(page.url, link):
            self._leave_out(link.target, IGNORED)
            return
        level = self._choose_level(link)
        if level is None:
            return
        planned = PlannedVisit(link.target, level, page.depth + 1, from_private)
        planned.is_needed = link.is_needed
        planned.login = page.login_for(link.target, link.login)
        if page.level is not ReadLevel.SITEMAP:
            planned.source = page.url
            planned.referrer_policy = link.referrer_policy
        elif link.is_needed:  # an entry of a sitemap index
            planned.level = ReadLevel.SITEMAP
        elif level is not ReadLevel.LINKS:
            self._leave_out(link.target, _ONLY_IN_A_SITEMAP)
            return
        self._add(planned)

    def _mark_as_asset(self, known: PlannedVisit) -> None:
        """Lets a mirror follow the redirects of an asset that was first found as a mere link."""
        if self.is_mirror and not known.is_needed:
            known.is_needed = True
            if known.key in self._redirects:
                self._follow_redirect(known)

    def _choose_level(self, link: Link) -> ReadLevel | None:
        """Decides how much of a link's target to read, or leaves it out and returns None."""
        plan = self._plan
        url = link.target
        # A copied page keeps its assets, whatever `include` says.
        is_copied_asset = self.is_mirror and link.is_needed
        is_wanted = not plan.excludes(url) if is_copied_asset else plan.admits(url)
        if not is_wanted or not (plan.external or self._scope.is_own_host(url)):
            self._leave_out(url, EXTERNAL if is_wanted else FILTERED)
            return None
        is_in_scope = self._scope.contains(url) and not plan.root
        if self.is_mirror:
            if link.is_needed or (is_in_scope and plan.recursive):
                return ReadLevel.COPY
            self._leave_out(url, _NOT_COPIED)
            return None
        if is_in_scope and (plan.recursive or link.is_needed):
            return ReadLevel.LINKS
        return _level_to_check(link)

    def _leave_out(self, url: str, why: str) -> None:
        if url not in self._planned:
            self.left_out[url] = why

    def _add(self, planned: PlannedVisit) -> None:
        """Queues a visit, unless it is past a limit or an earlier one makes it needless."""
        known = self._planned.get(planned.key)
        if known and not self._supersedes(planned, known):
            if planned.is_needed:
                self._mark_as_asset(known)
            return
        self._planned[planned.key] = planned
        self.left_out.pop(planned.url, None)
        limit = ""
        if planned.level in FOLLOWED:
            extra_depth = _EXTRA_DEPTH_FOR_ASSETS if self.is_mirror and planned.is_needed else 0
            limit = self._scope.count_page(planned.url, planned.depth - extra_depth)
        if planned.redirects > MAX_REDIRECTS:
            self.results.append(Resource(planned.url, None, "redirect_loop", "too many redirects"))
        elif limit:
            planned.is_past_a_limit = True
            self.results.append(Resource(planned.url, None, "limit", f"not fetched: {limit}"))
        elif planned.level not in FOLLOWED:
            self.check_queue.append(planned)
        elif planned.redirects:
            self.site_queue.appendleft(planned)
        else:
            self.site_queue.append(planned)

    def _supersedes(self, planned: PlannedVisit, known: PlannedVisit) -> bool:
        """True if a new visit to a known URL would read more of it than the earlier one."""
        if planned.login and not known.login:
            return not known.is_past_a_limit and known.level.value <= planned.level.value
        if known.is_past_a_limit:
            return self.is_mirror and planned.is_needed and not known.is_needed
        return known.level not in FOLLOWED and known.level.value < planned.level.value

    def _redirect_loops(self) -> list[PlannedVisit]:
        """Lists the visits whose redirects lead back to their own URL."""
        looping = []
        targets = {key: redirect.url for key, redirect in self._redirects.items()}
        for url in targets:
            step = url
            for _ in range(MAX_REDIRECTS):
                step = targets.get(step, "")
                if step == url:
                    looping.append(self._planned[url])
                    break
        return looping


def _level_to_check(link: Link) -> ReadLevel:
    """Returns how much must be read to check a link whose target is not followed."""
    return ReadLevel.ANCHORS if needs_anchor(link.fragment) else ReadLevel.EXISTENCE


def _path(url: str) -> str:
    return "/" + unquote(url.partition("?")[0].split("/", 3)[3])


def _directory(path: str) -> str:
    return path.rpartition("/")[0] + "/"
