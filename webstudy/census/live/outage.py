"""Tells dead sites from a dead network of our own.

A result that silence went into is held back until a request made after it gets an answer. The
network may have gone and come back meanwhile, so the name is then surveyed a second time, unless it
failed slowly while other hosts kept answering.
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
WITNESSES = 5
PATIENCE = 3.0
LULL = 1.0

_CHEAP_TO_REPEAT = ("dns", "refused", "reset")
_LULLS_REMEMBERED = 1000

_ADVICE = (
    "so our own network seems to be down. Those names are left pending; "
    "if they really are dead, add -s WEBSTUDY_NETWORK_CHECK=False"
)


class Silence(NamedTuple):
    """A fetch whose failure could be an outage on our side."""

    began: float
    ended: float
    outcome: str


class _Held(NamedTuple):
    at: float
    silences: list[Silence]
    target: Target
    result: SurveyedName


class OutageWatch:
    def __init__(self, witnesses: Iterable[str], ask: Callable[[str], Awaitable[bool]]) -> None:
        """`witnesses` are URLs that answered in an earlier run; `ask` tries one of them."""
        self.second_tries: deque[Target] = deque()
        self._tried_once: set[str] = set()
        self._witnesses = deque(witnesses, maxlen=WITNESSES)
        self._ask = ask
        self._held: deque[_Held] = deque()
        self._up_at = float("-inf")
        self._last_heard = time.monotonic()
        self._lulls: deque[tuple[float, float]] = deque(maxlen=_LULLS_REMEMBERED)

    def may_start(self, started: int) -> bool:
        return bool(self._witnesses) or started < FIRST_NAMES

    def answered(self, url: str, asked_at: float) -> None:
        """Only for a name's first answer: later ones ride on an open connection or cached DNS."""
        if url not in self._witnesses:
            self._witnesses.append(url)
        self._up_at = max(self._up_at, asked_at)
        self.heard()

    def heard(self) -> None:
        """Some host has just answered some request."""
        last, self._last_heard = self._last_heard, time.monotonic()
        if self._last_heard - last > LULL:
            self._lulls.append((last, self._last_heard))

    def admits(self, target: Target, result: SurveyedName, silences: list[Silence]) -> bool:
        """Whether the result may be stored now. If not, it is held."""
        if silences:
            self._held.append(_Held(time.monotonic(), silences, target, result))
        else:
            self._tried_once.discard(target.name)
        return not silences

    def cleared(self) -> Iterator[SurveyedName]:
        while self._held and self._held[0].at <= self._up_at:
            _, silences, target, result = self._held.popleft()
            if any(map(self._is_doubtful, silences)) and target.name not in self._tried_once:
                self._tried_once.add(target.name)
                self.second_tries.append(target)
            else:
                self._tried_once.discard(target.name)
                yield result

    def _is_doubtful(self, silence: Silence) -> bool:
        return silence.outcome in _CHEAP_TO_REPEAT or any(
            silence.began < ended and began < silence.ended for began, ended in self._lulls
        )

    def is_in_doubt(self, nothing_else_to_do: bool) -> bool:
        if not self._held or nothing_else_to_do:
            return bool(self._held)
        return bool(self._witnesses) and time.monotonic() - self._held[0].at > PATIENCE

    async def settle(self) -> None:
        """Asks sites that answered earlier. Raises `CannotContinue` if none answers now."""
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
