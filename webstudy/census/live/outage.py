"""Keeps an outage of our own network from being recorded as thousands of dead sites.

A dead site and a dead network look the same: a fetch gets no answer. So the result of a survey with
such a fetch is not stored at once. It is held until some later request is answered, which proves
that our network works.

The network may also have gone down and come back in the meantime. The name is therefore surveyed a
second time, unless its fetch failed slowly while other hosts kept answering.
"""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple

from webstudy.census.names import Target
from webstudy.items import SurveyedName
from webstudy.reporting.text import counted
from webstudy.runs.errors import CannotContinue

FIRST_NAMES = 200
"""How many names are tried before a run in which nothing has ever answered gives up."""
WITNESSES = 5
"""How many URLs that have answered are remembered, to test the network with."""
PATIENCE = 3.0
"""How many seconds a result is held before the network is tested."""
LULL = 1.0
"""If no host answers for more seconds than this, the network may have been down."""

_CHEAP_TO_REPEAT = ("dns", "dns_error", "refused", "reset")
_LULLS_REMEMBERED = 1000

_ADVICE = (
    "so our own network seems to be down. Those names are left pending; "
    "if they really are dead, add -s WEBSTUDY_NETWORK_CHECK=False"
)


class Silence(NamedTuple):
    """A fetch that got no answer, which could be the fault of the site or of our network."""

    began: float
    ended: float
    outcome: str


class _Held(NamedTuple):
    at: float
    silences: list[Silence]
    target: Target
    result: SurveyedName


class OutageWatch:
    """Holds back the results that an outage could explain, until our network is known to work.

    The scheduler tells it of each answer, and offers it each result. Names that must be surveyed
    again appear in `second_tries`.
    """

    def __init__(self, witnesses: Iterable[str], ask: Callable[[str], Awaitable[bool]]) -> None:
        """`witnesses` are URLs that answered in an earlier run. `ask` says if one still does."""
        self.second_tries: deque[Target] = deque()
        self._tried_once: set[str] = set()
        self._witnesses = deque(witnesses, maxlen=WITNESSES)
        self._ask = ask
        self._held: deque[_Held] = deque()
        self._up_at = float("-inf")
        self._last_heard = time.monotonic()
        self._lulls: deque[tuple[float, float]] = deque(maxlen=_LULLS_REMEMBERED)

    def may_start(self, started: int) -> bool:
        """Says whether to start another survey. Until a host answers, only so many are tried."""
        return bool(self._witnesses) or started < FIRST_NAMES

    def answered(self, url: str, asked_at: float) -> None:
        """Notes that the network was up at `asked_at`, and remembers the URL as a witness.

        Call it only for a name's first answer. Later ones prove less, since they may use an open
        connection or a cached DNS entry.
        """
        if url not in self._witnesses:
            self._witnesses.append(url)
        self._up_at = max(self._up_at, asked_at)
        self.heard()

    def heard(self) -> None:
        """Notes that some host has just answered, and remembers any long gap before that."""
        last, self._last_heard = self._last_heard, time.monotonic()
        if self._last_heard - last > LULL:
            self._lulls.append((last, self._last_heard))

    def admits(self, target: Target, result: SurveyedName, silences: list[Silence]) -> bool:
        """Says whether the result may be stored now. If not, it is held until it is cleared."""
        if silences:
            self._held.append(_Held(time.monotonic(), silences, target, result))
        else:
            self._tried_once.discard(target.name)
        return not silences

    def cleared(self) -> Iterator[SurveyedName]:
        """Releases the held results after which the network has been seen to work.

        It yields those that can be believed, and puts the other names into `second_tries`.
        """
        while self._held and self._held[0].at <= self._up_at:
            _, silences, target, result = self._held.popleft()
            if any(map(self._is_doubtful, silences)) and target.name not in self._tried_once:
                self._tried_once.add(target.name)
                self.second_tries.append(target)
            else:
                self._tried_once.discard(target.name)
                yield result

    def _is_doubtful(self, silence: Silence) -> bool:
        """A quick failure is always worth a second try, and a slow one if it overlaps a lull."""
        return silence.outcome in _CHEAP_TO_REPEAT or any(
            silence.began < ended and began < silence.ended for began, ended in self._lulls
        )

    def is_in_doubt(self, nothing_else_to_do: bool) -> bool:
        """Says whether it is time to call `settle`, as no answer has cleared the held results."""
        if not self._held or nothing_else_to_do:
            return bool(self._held)
        return bool(self._witnesses) and time.monotonic() - self._held[0].at > PATIENCE

    async def settle(self) -> None:
        """Tests the network on sites that answered earlier.

        If none of them answers now, or there are none, it raises `CannotContinue` to stop the run.
        """
        if not self._witnesses:
            raise CannotContinue(
                f"none of the first {counted(len(self._held), 'name')} answered "
                f"({self._held[0].result.detail}), {_ADVICE}"
            )
        doubted_at = self._held[0].at
        for url in reversed(self._witnesses.copy()):
            asked_at = time.monotonic()
            if await self._ask(url):
                self.answered(url, asked_at)
            if self._up_at >= doubted_at:
                return
        raise CannotContinue(f"sites that answered earlier have stopped answering too, {_ADVICE}")
