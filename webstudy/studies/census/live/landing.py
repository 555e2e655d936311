"""Finds the home page of a name, and so the site that the name lands on, or why there is none."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from webstudy.items import SurveyedName
from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import host_of, site_of
from webstudy.services import ServiceFailure
from webstudy.services.scope import Queue, Scope
from webstudy.studies.census.live.outcomes import Failure, failure_of, furthest
from webstudy.studies.census.live.retries import Cause, Retries, Setback
from webstudy.studies.census.live.stand_ins import is_market
from webstudy.studies.census.live.visitor import Answer, Visitor
from webstudy.studies.census.names import Target

MAX_REFRESHES = 3

_HOME = "the home page"
_BETTER = "a better address"


class Landing:
    """Follows a name's redirects and refreshes. After a failure, it can go on from where it was.

    A name's addresses are tried in order. If a later one has answered for it while an earlier one
    had a fault that may pass, the earlier one is asked again, and its answer is preferred.
    The name may have a private address only if it is `trusted`.
    """

    def __init__(self, target: Target, visitor: Visitor, retries: Retries, trusted: bool) -> None:
        self.result = SurveyedName(target.name, "pending")
        self.home: Answer | None = None
        self.answered_from: str | None = None
        """A URL whose host gave an answer, which shows that our network was up."""
        self.scope = Scope(
            target.hosts() if trusted else (), media_types=HTML_TYPES, heeds_busy_robots_txt=True
        )
        self.asked: set[str] = set()
        """The URLs that have led to the home page."""
        self._name = target.name
        self._visitor = visitor
        self._retries = retries
        self._urls = target.home_pages()
        self._failures: dict[str, Failure] = {}
        self._refreshes = 0
        self._timeouts = Counter[str]()
        self._passed_over: list[Failure] = []
        self._better: list[str] = []
        self._first_scope = self.scope

    async def go_on(self, gives_way_from: int | None) -> Queue | None:
        """Gives the name its outcome, which a later round may improve on.

        If at least `gives_way_from` requests wait for the name's server, it asks nothing of that
        server, and gives their queue.
        """
        crowds: list[Queue] = []

        def gives_way(queue: Queue) -> bool:
            # A name that gives way begins again later, so it must have asked no server so far.
            has_asked = self.home or any(each.outcome != "dns" for each in self._passed_over)
            if gives_way_from is None or queue.waiting < gives_way_from or has_asked:
                return False
            crowds.append(queue)
            return True

        if self._better and self._retries.is_due(_BETTER):
            await self._ask_the_better_addresses()
        while self._urls and (not self._failures or self._retries.is_due(_HOME)):
            began = time.monotonic()
            is_first_page = self.home is None
            scope = replace(self.scope, gives_way=gives_way, is_repeat=bool(self._failures))
            answer, failures = await self._ask(self._to_ask(), scope)
            if crowds:
                return crowds[0]
            if answer:
                self._arrived(answer)
            else:
                self._failed(failures, began)
            if is_first_page and (answer or _is_final(failures[-1])):
                self._doubt(failures, began)
        return None

    async def _ask(self, urls: list[str], scope: Scope) -> tuple[Answer | None, list[Failure]]:
        """Gives the first page that one of the URLs has, if any, and the failures before it."""
        for_sale = partial(is_market, name=self._name)
        scope = replace(scope, avoids=for_sale, robots_txt_avoids=for_sale)
        self._passed_over = []
        try:
            return await self._visitor.visit(urls, self._goes_on, scope, True), self._passed_over
        except ServiceFailure as failure:
            return None, [failure_of(leg, self._name) for leg in failure.legs]

    async def _ask_the_better_addresses(self) -> None:
        began = time.monotonic()
        answer, failures = await self._ask(self._better, replace(self._first_scope, is_repeat=True))
        if answer or _is_final(failures[-1]):
            self.home = None
            self.asked = set()
            self._refreshes = 0
            self._failures = {}
            if answer:
                self._arrived(answer)
            else:
                self._failed(failures, began)
        self._doubt(failures, began)

    def _doubt(self, failures: list[Failure], began: float) -> None:
        """Plans to ask again the addresses that were passed over for a fault that may pass.

        Many a site has nothing at its first addresses. So one that never answered is doubted only
        if our own network may have been down.
        """
        hindsight = self._retries.hindsight
        now = time.monotonic()
        causes = {}
        for failure in failures:
            leg = failure.leg
            cause = failure.cause
            if cause and (leg.answered or leg.kind == "dns_error"):
                causes[leg.url] = cause
            elif cause and hindsight.could_be_ours(Setback(cause, began, now)):
                causes[leg.url] = cause if cause is Cause.TIMEOUT else Cause.ABSENCE
        self._better = list(causes)
        setback = Setback(_most_hopeful(causes.values()), began, now) if causes else None
        self._retries.failed(_BETTER, setback, 0, has_an_answer=True)

    def _to_ask(self) -> list[str]:
        """Leaves out the addresses that have given their last word, and most that timed out."""
        slow = [each for each in self._failures.values() if each.cause is Cause.TIMEOUT]
        hopeful = {url for url, x in self._failures.items() if x.cause not in (None, Cause.TIMEOUT)}
        if slow and not (hopeful and self._timeouts[furthest(slow).leg.url] > 1):
            hopeful.add(furthest(slow).leg.url)
        return [url for url in self._urls if url in hopeful or url not in self._failures]

    def _goes_on(self, failed: ServiceFailure) -> bool:
        """Says whether to try the name's next address, such as http after https.

        A site that has turned us away is not asked at another. Nor is one that is busy, except as
        a last try.
        """
        leg = failed.legs[-1]
        failure = failure_of(leg, self._name)
        self._passed_over.append(failure)
        if leg.kind in ("local", "crowded") or failure.is_refusal or failure.pause_asked_for:
            return False
        return failure.cause is not Cause.BUSY or self._retries.is_last_try(_HOME)

    def _failed(self, failures: list[Failure], began: float) -> None:
        self._failures |= {failure.leg.url: failure for failure in failures}
        last = failures[-1]
        verdict = furthest(self._failures.values())
        self._timeouts.update(each.leg.url for each in failures if each.cause is Cause.TIMEOUT)
        causes = [each.cause for each in failures if each.cause]
        if _is_final(last):
            causes = []
            verdict = last
            self._urls = []
        setback = Setback(_most_hopeful(causes), began, time.monotonic()) if causes else None
        self._retries.failed(_HOME, setback, last.pause_asked_for)
        if verdict.shows_network_is_up:
            self.answered_from = verdict.leg.url
        if any(each.shows_network_is_up and not each.cause for each in failures):
            self._retries.hindsight.heard()
        leg = verdict.leg
        outcome = verdict.outcome
        final_url = leg.final_url if leg.answered or outcome == "robots" else ""
        self.result = SurveyedName(self._name, outcome, verdict.detail, final_url)

    def _arrived(self, answer: Answer) -> None:
        self._retries.hindsight.heard()
        self._retries.succeeded(_HOME)
        self.home = answer
        self.answered_from = answer.url
        self.scope = replace(self.scope, from_private_host=answer.came_privately)
        self.asked.update(answer.aliases, [answer.url])
        self._failures = {}
        self._urls = []
        title = answer.sight.page.title if answer.sight else ""
        self.result = self._judged(answer, SurveyedName(self._name, "ok", "", answer.url, title))

    def _judged(self, answer: Answer, landed: SurveyedName) -> SurveyedName:
        """Gives the outcome of a page that came, and plans the next fetch if it refreshes."""
        sight = answer.sight
        if answer.is_too_heavy and answer.problem:
            return replace(landed, outcome="limit", detail=answer.problem.what)
        refresh = sight.refresh_target if sight else None
        if sight and sight.is_challenge:
            return replace(landed, outcome="blocked", detail="a challenge page")
        if refresh and is_market(refresh, self._name):
            return replace(landed, outcome="parked", final_url=refresh)
        if sight and sight.stand_in:
            return replace(landed, outcome=sight.stand_in.outcome, detail=sight.stand_in.detail)
        if not refresh or refresh in self.asked:
            return replace(landed, landing_site=site_of(host_of(answer.url)))
        self._refreshes += 1
        if self._refreshes <= MAX_REFRESHES:
            self._urls = [refresh]
        return replace(landed, outcome="limit", detail="too many refreshes")


def _is_final(failure: Failure) -> bool:
    return failure.is_refusal and not failure.cause


def _most_hopeful(causes: Iterable[Cause]) -> Cause:
    return min(causes, key=lambda cause: cause.value)
