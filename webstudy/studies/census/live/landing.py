"""Finds the home page of a name, and so the site that the name lands on, or why there is none."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from webstudy.items import SurveyedName
from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import host_of
from webstudy.runs.formatting import printable
from webstudy.services import ServiceFailure
from webstudy.services.scope import Scope, ServerQueue
from webstudy.studies.census.live.fetcher import LivePage, PageFetcher
from webstudy.studies.census.live.non_sites import is_domain_market
from webstudy.studies.census.live.outcomes import (
    PENDING,
    FetchFailure,
    furthest,
    home_page_failure,
    shows_network_is_up,
)
from webstudy.studies.census.live.retries import FailedAttempt, FailureCause, SurveyRetries, now
from webstudy.studies.census.names import Target

MAX_REFRESHES = 3

# The keys under which `SurveyRetries` knows our two fetches.
_HOME = "the home page"
_PREFERRED = "a preferred address"


class HomePageFinder:
    """Follows a name's redirects and refreshes. After a failure, a later round goes on from there.

    A name's addresses, such as `https://www.aaa.com/`, are tried in order. If a later one has
    answered because an earlier one failed transiently, the earlier one is retried, and its answer
    is preferred. The name may have a private IP address only if it `is_trusted`.
    """

    def __init__(
        self,
        target: Target,
        fetcher: PageFetcher,
        retries: SurveyRetries,
        is_trusted: bool,
        site_of: Callable[[str], str],
    ) -> None:
        self.result = SurveyedName(target.name, PENDING)
        self.home: LivePage | None = None
        self.answered_url: str | None = None
        """A URL whose host gave an answer, which shows that our network was up."""
        self.scope = Scope(
            trusted_hosts=target.hosts() if is_trusted else (),
            media_types=HTML_TYPES,
            fails_on_busy_robots_txt=True,
            takes_cut_streams=True,
        )
        self.visited: set[str] = set()
        """The URLs that have led to the home page."""
        self._name = target.name
        self._fetcher = fetcher
        self._retries = retries
        self._site_of = site_of
        self._first_scope = self.scope
        self._candidates = target.home_pages()
        """Where to look next: at first the name's addresses, and later a refresh's target."""
        self._failures: dict[str, FetchFailure] = {}
        """The latest failure of each candidate."""
        self._timeouts = Counter[str]()
        self._skipped: list[FetchFailure] = []
        """The addresses that have failed so far in the attempt that is being made."""
        self._preferred: list[str] = []
        self._answered_addresses: set[str] = set()
        """The addresses that have failed, but whose host has at some time sent a response."""
        self._refreshes = 0

    async def find(self, long_queue: int | None) -> ServerQueue | None:
        """Gives the name a `result`, which a later round may improve on.

        If at least `long_queue` requests wait for the name's server, it sends that server nothing,
        and returns their queue.
        """
        full_queues: list[ServerQueue] = []

        def defer_if(queue: ServerQueue) -> bool:
            if long_queue is None or queue.waiting < long_queue or self._has_contacted_a_server():
                return False
            full_queues.append(queue)
            return True

        if self._preferred and self._retries.take_if_due(_PREFERRED):
            await self._retry_preferred_addresses()
        while self._candidates and (not self._failures or self._retries.take_if_due(_HOME)):
            began = now()
            is_first_page = self.home is None
            scope = replace(self.scope, defer_if=defer_if, is_repeat=bool(self._failures))
            page, failures = await self._fetch_first(self._urls_to_try(), scope)
            if full_queues:
                return full_queues[0]
            self._take(page, failures, began)
            if is_first_page and (page or _is_final(failures[-1])):
                self._plan_preferred_retry(failures, began)
        return None

    def _has_contacted_a_server(self) -> bool:
        """True if the name can no longer be deferred, since it would then begin all over again."""
        return self.home is not None or any(each.outcome != "dns" for each in self._skipped)

    def _urls_to_try(self) -> list[str]:
        """Returns the candidates that are untried or worth a retry.

        Timeouts are slow, so only the one that got furthest is repeated, and only once as long as
        another address may yet answer.
        """
        failures = self._failures.values()
        timeouts = [each for each in failures if each.cause is FailureCause.TIMEOUT]
        retried = {x.leg.url for x in failures if x.cause not in (None, FailureCause.TIMEOUT)}
        if timeouts:
            url = furthest(timeouts).leg.url
            if not retried or self._timeouts[url] <= 1:
                retried.add(url)
        return [url for url in self._candidates if url in retried or url not in self._failures]

    async def _fetch_first(
        self, urls: list[str], scope: Scope
    ) -> tuple[LivePage | None, list[FetchFailure]]:
        """Returns the first page that one of the URLs has, if any, and the failures before it."""
        is_for_sale = partial(is_domain_market, name=self._name)
        scope = replace(scope, avoids=is_for_sale, robots_txt_avoids=is_for_sale)
        self._skipped = []
        try:
            page = await self._fetcher.home_page(urls, self._tries_next_address, scope)
        except ServiceFailure as failure:
            return None, [home_page_failure(leg, self._name) for leg in failure.legs]
        return page, self._skipped

    def _tries_next_address(self, service_failure: ServiceFailure) -> bool:
        """True if the name's next address, such as http after https, is to be tried.

        A site that has turned us away is not asked at another. Nor is one that is busy, except in
        the last attempt.
        """
        leg = service_failure.legs[-1]
        failure = home_page_failure(leg, self._name)
        self._skipped.append(failure)
        if leg.answered:
            self._answered_addresses.add(leg.url)
        if leg.kind == "crowded" or failure.is_refusal or failure.retry_after:
            return False
        return failure.cause is not FailureCause.BUSY or self._retries.is_last_attempt(_HOME)

    async def _retry_preferred_addresses(self) -> None:
        """Starts afresh from an earlier address, if that now gives a page or a refusal."""
        began = now()
        scope = replace(self._first_scope, is_repeat=True)
        page, failures = await self._fetch_first(self._preferred, scope)
        if page or _is_final(failures[-1]):
            self.home = None
            self.visited = set()
            self._refreshes = 0
            self._failures = {}
            self._take(page, failures, began)
        self._plan_preferred_retry(failures, began)

    def _plan_preferred_retry(self, failures: list[FetchFailure], began: float) -> None:
        """Plans to retry the addresses that were skipped for a transient failure.

        Many sites have nothing at their first addresses. So one that never answered is retried
        only if our own network may have been down.
        """
        causes: dict[str, FailureCause] = {}
        for failure in failures:
            leg = failure.leg
            cause = failure.cause
            if cause is None:
                continue
            if leg.answered or leg.url in self._answered_addresses or leg.kind == "dns_error":
                causes[leg.url] = cause
            elif self._retries.health.excuses(FailedAttempt(cause, began, now())):
                is_timeout = cause is FailureCause.TIMEOUT
                causes[leg.url] = cause if is_timeout else FailureCause.UNREACHABLE
        self._preferred = list(causes)
        attempt = FailedAttempt(min(causes.values()), began, now()) if causes else None
        self._retries.note_failure(_PREFERRED, attempt, is_optional=True)

    def _take(self, page: LivePage | None, failures: list[FetchFailure], began: float) -> None:
        if page:
            self._take_page(page)
        else:
            self._take_failures(failures, began)

    def _take_failures(self, failures: list[FetchFailure], began: float) -> None:
        """Notes an attempt in which no address gave a page, and sets the outcome so far."""
        for failure in failures:
            self._failures[failure.leg.url] = failure
            self._timeouts[failure.leg.url] += failure.cause is FailureCause.TIMEOUT
            if failure.cause is None and shows_network_is_up(failure.leg):
                self._retries.health.note_answer()
        last = failures[-1]
        if _is_final(last):
            decisive = last
            causes = []
            self._candidates = []
        else:
            decisive = furthest(self._failures.values())
            causes = [each.cause for each in failures if each.cause]
        leg = decisive.leg
        self._retries.note_failure(
            _HOME,
            FailedAttempt(min(causes), began, now()) if causes else None,
            retry_after=last.retry_after,
            site_has_answered=leg.answered,
        )
        if shows_network_is_up(leg):
            self.answered_url = leg.url
        final_url = leg.final_url if leg.answered or decisive.outcome == "robots" else ""
        self.result = SurveyedName(self._name, decisive.outcome, decisive.detail, final_url)

    def _take_page(self, page: LivePage) -> None:
        self._retries.note_success(_HOME)
        self.home = page
        self.answered_url = page.url
        self.scope = replace(self.scope, from_private_host=page.is_from_private_host)
        self.visited.update(page.redirected_from, [page.url])
        self._failures = {}
        self._candidates = []
        self.result = self._judge(page)

    def _judge(self, page: LivePage) -> SurveyedName:
        """Returns the outcome that a page gives the name, and plans the fetch of its refresh."""
        summary = page.summary
        title = summary.page.title if summary else ""
        landed = SurveyedName(self._name, "ok", "", page.url, title)
        if page.is_too_heavy and page.problem:
            return replace(landed, outcome="limit", detail=page.problem.what)
        if summary and summary.is_challenge:
            return replace(landed, outcome="blocked", detail="a challenge page")
        refresh = summary.refresh_target if summary else None
        if refresh and is_domain_market(refresh, self._name):
            return replace(landed, outcome="parked", final_url=printable(refresh))
        if summary and summary.non_site:
            return replace(landed, outcome=summary.non_site.outcome, detail=summary.non_site.detail)
        if not refresh or refresh in self.visited:
            return replace(landed, landing_site=self._site_of(host_of(page.url)))
        self._refreshes += 1
        if self._refreshes <= MAX_REFRESHES:
            self._candidates = [refresh]  # and what comes of that replaces this result
        return replace(landed, outcome="limit", detail="too many refreshes")


def _is_final(failure: FetchFailure) -> bool:
    """True if the site has turned us away for good, so that nothing more is asked of it."""
    return failure.is_refusal and failure.cause is None
