"""Tells dead sites from a dead network of our own.

A result that silence went into is held back until a request made after it gets an answer.
"""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable

from webstudy.errors import CannotContinue
from webstudy.items import SurveyedName
from webstudy.reporting.text import counted

FIRST_NAMES = 200
WITNESSES = 5
PATIENCE = 3.0

_ADVICE = (
    "so our own network seems to be down. Those names are left pending; "
    "if they really are dead, add -s WEBSTUDY_NETWORK_CHECK=False"
)


class OutageWatch:
    def __init__(self, witnesses: Iterable[str], ask: Callable[[str], Awaitable[bool]]) -> None:
        """`witnesses` are URLs that answered in an earlier run; `ask` tries one of them."""
        self._witnesses = deque(witnesses, maxlen=WITNESSES)
        self._ask = ask
        self._held: deque[tuple[float, SurveyedName]] = deque()
        self._up_at = float("-inf")

    def may_start(self, started: int) -> bool:
        return bool(self._witnesses) or started < FIRST_NAMES

    def answered(self, url: str, asked_at: float) -> None:
        """Only for a name's first answer: later ones ride on an open connection or cached DNS."""
        if url not in self._witnesses:
            self._witnesses.append(url)
        self._up_at = max(self._up_at, asked_at)

    def hold(self, result: SurveyedName) -> None:
        self._held.append((time.monotonic(), result))

    def cleared(self) -> Iterable[SurveyedName]:
        while self._held and self._held[0][0] <= self._up_at:
            yield self._held.popleft()[1]

    def is_in_doubt(self, nothing_else_to_do: bool) -> bool:
        if not self._held or nothing_else_to_do:
            return bool(self._held)
        return bool(self._witnesses) and time.monotonic() - self._held[0][0] > PATIENCE

    async def settle(self) -> None:
        """Asks sites that answered earlier. Raises `CannotContinue` if none answers now."""
        if not self._witnesses:
            first = self._held[0][1]
            raise CannotContinue(
                f"none of the first {counted(len(self._held), 'name')} answered "
                f"({first.detail}), {_ADVICE}"
            )
        doubted_at = self._held[0][0]
        for url in reversed(self._witnesses.copy()):
            asked_at = time.monotonic()
            if await self._ask(url):
                self.answered(url, asked_at)
            if self._up_at >= doubted_at:
                return
        raise CannotContinue(f"sites that answered earlier have stopped answering too, {_ADVICE}")
