"""Finds the home page of a name, and so the site that the name lands on, or why there is none."""

import time
from dataclasses import replace
from functools import partial

from webstudy.census.live.outcomes import Failure, failure_of, furthest
from webstudy.census.live.retries import Cause, Retries, Setback
from webstudy.census.live.stand_ins import is_market
from webstudy.census.live.visitor import Answer, Visitor
from webstudy.census.names import Target
from webstudy.items import SurveyedName
from webstudy.pages.headers import HTML_TYPES
from webstudy.pages.urls import host_of, site_of
from webstudy.services import ServiceFailure
from webstudy.services.scope import Queue, Scope

MAX_REFRESHES = 3

_HOME = "the home page"


class Landing:
    """Follows a name's redirects and refreshes. After a failure, it can go on from where it was.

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
        self._name, self._visitor, self._retries = target.name, visitor, retries
        self._urls = target.home_pages()
        self._failures: dict[str, Failure] = {}
        self._refreshes = 0

    async def go_on(self, gives_way_from: int | None) -> Queue | None:
        """Gives the name its outcome, which a later round may improve on.

        If at least `gives_way_from` requests wait for the name's server, it asks nothing of that
        server, and gives their queue.
        """
        crowds: list[Queue] = []

        def gives_way(queue: Queue) -> bool:
            if gives_way_from is None or queue.waiting < gives_way_from or self.home:
                return False
            crowds.append(queue)
            return True

        while self._urls and (not self._failures or self._retries.is_due(_HOME)):
            for_sale = partial(is_market, name=self._name)
            scope = replace(
                self.scope, avoids=for_sale, robots_txt_avoids=for_sale, gives_way=gives_way
            )
            began = time.monotonic()
            try:
                answer = await self._visitor.visit(self._to_ask(), self._goes_on, scope, True)
            except ServiceFailure as failure:
                if crowds:
                    return crowds[0]
                self._failed([failure_of(leg, self._name) for leg in failure.legs], began)
            else:
                self._arrived(answer)
        return None

    def _to_ask(self) -> list[str]:
        """Leaves out the addresses that have given their last word, and most that timed out."""
        slow = [each for each in self._failures.values() if each.cause is Cause.TIMEOUT]
        hopeful = {url for url, x in self._failures.items() if x.cause not in (None, Cause.TIMEOUT)}
        hopeful.update([furthest(slow).leg.url] if slow else ())
        return [url for url in self._urls if url in hopeful or url not in self._failures]

    def _goes_on(self, failed: ServiceFailure) -> bool:
        """Says whether to try the name's next address, such as http after https.

        A site that has turned us away is not asked at another. Nor is one that is busy, except as
        a last try.
        """
        leg = failed.legs[-1]
        failure = failure_of(leg, self._name)
        if leg.kind in ("local", "crowded") or failure.is_refusal or failure.pause_asked_for:
            return False
        return failure.cause is not Cause.BUSY or self._retries.is_last_try(_HOME)

    def _failed(self, failures: list[Failure], began: float) -> None:
        self._failures |= {failure.leg.url: failure for failure in failures}
        last, verdict = failures[-1], furthest(self._failures.values())
        causes = [each.cause for each in failures if each.cause]
        if last.is_refusal and not last.cause:
            causes, verdict = [], last
        cause = min(causes, key=lambda cause: cause.value, default=None)
        setback = Setback(cause, began, time.monotonic()) if cause else None
        self._retries.failed(_HOME, setback, last.pause_asked_for)
        if verdict.shows_network_is_up:
            self.answered_from = verdict.leg.url
        if any(each.shows_network_is_up and not each.cause for each in failures):
            self._retries.hindsight.heard()
        leg, outcome = verdict.leg, verdict.outcome
        final_url = leg.final_url if leg.answered or outcome == "robots" else ""
        self.result = SurveyedName(self._name, outcome, verdict.detail, final_url)

    def _arrived(self, answer: Answer) -> None:
        self._retries.hindsight.heard()
        self._retries.succeeded(_HOME)
        self.home, self.answered_from = answer, answer.url
        self.scope = replace(self.scope, from_private_host=answer.came_privately)
        self.asked.update(answer.aliases, [answer.url])
        self._failures, self._urls = {}, []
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
