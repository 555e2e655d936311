"""Keeps an outage of our own network from being recorded as thousands of dead sites.

A dead site and a dead network look the same: a fetch gets no answer. So a survey with such a fetch
is held until some later request is answered, which proves that our network works. Only then is the
fetch made again, or its failure believed.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple

from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import counted
from webstudy.studies.census.live.retries import Hindsight
from webstudy.studies.census.live.survey import Survey

FIRST_NAMES = 200
"""How many names are tried before a run in which nothing has ever answered gives up."""
WITNESSES = 5
"""How many URLs that have answered are remembered, to test the network with."""
PATIENCE = 3.0
"""How many seconds a survey is held before the network is tested."""

_BETWEEN_TESTS = 0.4

_ADVICE = (
    "so our own network seems to be down. Those names are left pending; "
    "if they really are dead, add -s WEBSTUDY_NETWORK_CHECK=False"
)


class _Held(NamedTuple):
    at: float
    survey: Survey


class OutageWatch:
    """Holds back the surveys that an outage could explain, until our network is known to work."""

    def __init__(
        self,
        witnesses: Iterable[str],
        ask: Callable[[str], Awaitable[bool]],
        pause_of: Callable[[str], float],
        hindsight: Hindsight,
        longest_outage: float,
    ) -> None:
        """`witnesses` are URLs that answered in an earlier run. `ask` says if one still does.

        `pause_of` gives the seconds for which a URL's host has told us to wait.
        """
        self._pause_of = pause_of
        self._witnesses = deque(witnesses, maxlen=WITNESSES)
        self._ask = ask
        self._hindsight = hindsight
        self._longest_outage = longest_outage
        self._held: deque[_Held] = deque()
        self._up_at = float("-inf")

    @property
    def has_witnesses(self) -> bool:
        return bool(self._witnesses)

    @property
    def held(self) -> int:
        return len(self._held)

    def may_start(self, started: int) -> bool:
        """Says whether to start another survey. Until a host answers, only so many are tried."""
        return self.has_witnesses or started < FIRST_NAMES

    def answered(self, url: str, asked_at: float) -> None:
        """Notes that the network was up at `asked_at`, and remembers the URL as a witness.

        Call it only for a name's first answer. Later ones prove less, since they may use an open
        connection or a cached DNS entry.
        """
        if url not in self._witnesses:
            self._witnesses.append(url)
        self._up_at = max(self._up_at, asked_at)
        self._hindsight.heard()

    def was_up_since(self, moment: float) -> bool:
        return self._up_at >= moment

    def hold(self, survey: Survey) -> None:
        self._held.append(_Held(time.monotonic(), survey))

    def cleared(self) -> Iterator[Survey]:
        """Releases the surveys that were held before the network was last seen to work."""
        while self._held and self.was_up_since(self._held[0].at):
            yield self._held.popleft().survey

    def is_in_doubt(self, nothing_else_to_do: bool) -> bool:
        """Says whether it is time to call `settle`, as no answer has cleared the held surveys."""
        if not self._held or nothing_else_to_do:
            return bool(self._held)
        return self.has_witnesses and time.monotonic() - self._held[0].at > PATIENCE

    async def settle(self) -> None:
        """Tests the network on sites that answered earlier, until one of them answers.

        If none does for `longest_outage` seconds, or there are none, it raises `CannotContinue`.
        """
        if not self._held:  # an answer has come between the decision to test and the test
            return
        if not self._witnesses:
            raise CannotContinue(
                f"none of the first {counted(len(self._held), 'name')} answered "
                f"({self._held[0].survey.result().detail}), {_ADVICE}"
            )
        doubted_at = self._held[0].at
        deadline = time.monotonic() + self._longest_outage
        while not await self._is_up(doubted_at):
            if time.monotonic() > deadline:
                raise CannotContinue(
                    f"sites that answered earlier have stopped answering too, {_ADVICE}"
                )
            await asyncio.sleep(_BETWEEN_TESTS)

    async def _is_up(self, doubted_at: float) -> bool:
        latest_first = list(reversed(self._witnesses))
        for url in sorted(latest_first, key=self._pause_of):
            asked_at = time.monotonic()
            if await self._ask(url):
                self.answered(url, asked_at)
            else:
                self._hindsight.shaken()
            if self.was_up_since(doubted_at):
                return True
        return False
