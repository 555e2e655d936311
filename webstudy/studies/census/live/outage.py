"""Keeps an outage of our own network from being recorded as thousands of dead sites.

A dead site and a dead network look the same: a fetch gets no answer. So a survey with such a fetch
is held until some later request is answered, which proves that our network works. Only then is the
fetch repeated, or its failure believed.
"""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple

from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import counted
from webstudy.studies.census.live.retries import NetworkHealth, now
from webstudy.studies.census.live.survey import Survey

FIRST_NAMES = 200
"""How many names are tried before a run in which nothing has ever answered gives up."""
PROBE_URLS = 5
"""How many URLs that have answered are remembered, to test the network with."""
SECONDS_BEFORE_PROBING = 3.0
"""How long a held survey waits for another's answer before the network is tested."""

_SECONDS_BETWEEN_PROBES = 0.4

_ADVICE = (
    "so our own network seems to be down. Those names are left pending; "
    "if they really are dead, add -s WEBSTUDY_NETWORK_CHECK=False"
)


class _HeldSurvey(NamedTuple):
    since: float
    survey: Survey


class OutageWatch:
    """Holds back the surveys that an outage could explain, until our network is known to work.

    Usually another name's answer shows that. If none comes, `probe` asks sites that have answered.
    """

    def __init__(
        self,
        probe_urls: Iterable[str],
        answers: Callable[[str], Awaitable[bool]],
        held_for: Callable[[str], float],
        health: NetworkHealth,
        max_outage_seconds: float,
    ) -> None:
        """`probe_urls` answered in an earlier run, and `answers` tests whether one still does.

        `held_for` returns the seconds for which a URL's host has told us to wait.
        """
        self._probe_urls = deque(probe_urls, maxlen=PROBE_URLS)
        self._answers = answers
        self._held_for = held_for
        self._health = health
        self._max_outage_seconds = max_outage_seconds
        self._held: deque[_HeldSurvey] = deque()
        self._up_at = -math.inf

    @property
    def held_count(self) -> int:
        return len(self._held)

    def allows_another_name(self, names_started: int) -> bool:
        """True unless `FIRST_NAMES` names have been started and no host has ever answered."""
        return bool(self._probe_urls) or names_started < FIRST_NAMES

    def note_first_answer(self, url: str, requested_at: float) -> None:
        """Notes that the network was up at `requested_at`, and keeps the URL for later probes.

        A site's later answers prove less, since they may use an open connection or a cached DNS
        entry.
        """
        if url not in self._probe_urls:
            self._probe_urls.append(url)
        self._up_at = max(self._up_at, requested_at)
        self._health.note_answer()

    def hold_if_in_doubt(self, survey: Survey) -> bool:
        """Holds a survey whose round has ended, and returns True, if an outage could explain it."""
        unanswered_at = survey.retries.unanswered_at
        if unanswered_at is None or self._was_up_since(unanswered_at):
            return False
        # Until some host has answered, the surveys' own retries are our only test of the network.
        if not self._probe_urls and survey.retries.needs_another_round:
            return False
        self._held.append(_HeldSurvey(now(), survey))
        return True

    def release(self) -> Iterator[Survey]:
        """Yields the surveys that were held before the network was last seen to work."""
        while self._held and self._was_up_since(self._held[0].since):
            yield self._held.popleft().survey

    @property
    def is_overdue(self) -> bool:
        """True if a survey has been held for so long that it is time to `probe`."""
        if not self._held or not self._probe_urls:
            return False
        return now() - self._held[0].since > SECONDS_BEFORE_PROBING

    async def probe(self) -> None:
        """Asks sites that answered earlier, until the network is known to work.

        It raises `CannotContinue` if there are none, or none answers for `max_outage_seconds`.
        """
        if not self._held:  # an answer has come between the decision to probe and this call
            return
        oldest = self._held[0]
        if not self._probe_urls:
            raise CannotContinue(
                f"none of the first {counted(len(self._held), 'name')} answered "
                f"({oldest.survey.result().detail}), {_ADVICE}"
            )
        deadline = now() + self._max_outage_seconds
        while not await self._probe_each_url(oldest.since):
            if now() > deadline:
                raise CannotContinue(
                    f"sites that answered earlier have stopped answering too, {_ADVICE}"
                )
            await asyncio.sleep(_SECONDS_BETWEEN_PROBES)

    async def _probe_each_url(self, since: float) -> bool:
        """True as soon as the network is known to have been up after `since`."""
        latest_first = reversed(self._probe_urls)
        for url in sorted(latest_first, key=self._held_for):
            requested_at = now()
            if await self._answers(url):
                self.note_first_answer(url, requested_at)
            else:
                self._health.note_outage()
            if self._was_up_since(since):
                return True
        return False

    def _was_up_since(self, moment: float) -> bool:
        return self._up_at >= moment
