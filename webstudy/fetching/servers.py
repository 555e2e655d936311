"""Spaces the requests to one server, however many names it answers for.

A server is known by its address. Behind a proxy no address is known, so there are two stand-ins:
one for the hosts that have said 429 or 503, and one for all others.
"""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from webstudy.pages.headers import BUSY_STATUSES

SLOWEST_INTERVAL = 1.0
MARGIN = 1.05
"""Requests are spaced this much wider than the limit, as they may bunch up on their way."""

_POLL = 0.02
_LONGEST_HANDSHAKE = 1.0
_SHORT_WINDOW = 1.0
_LONG_WINDOW = 3.0
_STALE_WINDOW = 15.0
_ENOUGH_ANSWERS = 8
_ENOUGH_REFUSALS = 4
_A_FLOOD = 20
_TOO_MANY = 0.1
_CUTS_IN_VAIN = 2
_REST = 20.0
_NO_INTERVAL = 0.002
_REMEMBERED = 5000
_UNKNOWN = "unknown"
_UNKNOWN_AND_BUSY = "unknown and busy"


class Pace:
    """Finds the interval between requests that a server will bear, from what it answers.

    Answers are judged in windows of about a second. If over a tenth of them are 429 or 503, the
    rate falls to a little under that of the good answers. It rises again while all is well.
    """

    def __init__(self, usual: float, now: float) -> None:
        self.interval = self._usual = usual
        self._good_windows = self._cuts_in_vain = 0
        self._last_share = 0.0
        self._changed_at = self._began = now
        self._answers = self._refusals = 0

    def answered(self, is_refusal: bool, asked_at: float, now: float) -> None:
        if asked_at < self._changed_at:  # it says nothing about the present rate
            return
        if not self._answers or now - self._began > _STALE_WINDOW:
            self._began = asked_at
            self._answers = 0
            self._refusals = 0
        self._answers += 1
        self._refusals += is_refusal
        seconds = now - self._began
        share = self._refusals / self._answers
        is_long = seconds >= (_SHORT_WINDOW if self._answers >= _ENOUGH_ANSWERS else _LONG_WINDOW)
        if share > _TOO_MANY and self._refusals >= (_ENOUGH_REFUSALS if is_long else _A_FLOOD):
            # Unspaced requests come in bursts, whose rate means little.
            self._slow_down(share, max(seconds, self.interval or _SHORT_WINDOW), now)
        elif is_long and share <= _TOO_MANY:
            self._speed_up()
            self._answers = 0

    def _slow_down(self, share: float, seconds: float, now: float) -> None:
        is_no_better = self._last_share and share > self._last_share - _TOO_MANY
        self._cuts_in_vain = self._cuts_in_vain + 1 if is_no_better else 0
        self._last_share = share
        self._good_windows = 0
        if self._cuts_in_vain > _CUTS_IN_VAIN:
            # Our pace is not the cause: these sites are down, and must not hold up the rest.
            self.interval = 2 * self._usual
            self._cuts_in_vain = 0
            self._last_share = 0
            self._begin_window(now + _REST)
            return
        sent = self._answers / seconds
        served = (self._answers - self._refusals) / seconds
        rate = max(sent / 4, min(0.9 * served, 0.7 * sent))
        self.interval = max(self._usual, min(SLOWEST_INTERVAL, max(1 / rate, 1.2 * self.interval)))
        self._begin_window(now)

    def _speed_up(self) -> None:
        self._good_windows += 1
        self._cuts_in_vain = 0
        self._last_share = 0
        self.interval /= 1.1 if self._good_windows <= 5 else 1.5
        if self.interval < max(self._usual, _NO_INTERVAL):
            self.interval = self._usual

    def _begin_window(self, at: float) -> None:
        self._changed_at = self._began = at
        self._answers = self._refusals = 0


@dataclass(slots=True, eq=False)
class Turn:
    """A request's leave to go to its server."""

    at: float
    sent_at: float
    """When it was sent. Until that is known, this is the latest time that is likely."""


class Server:
    """The queue of requests for one server, which gets at most `most` of them in `period` seconds.

    Turns are evenly spaced. A request is sent only when its connection is ready, so the times at
    which the last ones were really sent are checked as well.
    """

    def __init__(self, most: int, period: float) -> None:
        self.pace = Pace(period / most, time.monotonic())
        self.waiting = 0
        self._most = most
        self._period = period
        self._recent: list[Turn] = []
        self._first_in_line = asyncio.Lock()

    @property
    def is_free(self) -> bool:
        return not self.waiting and self._delay() <= 0

    def take_turn(self) -> Turn:
        """Notes that a request goes now."""
        now = time.monotonic()
        if len(self._recent) >= self._most:
            self._recent.remove(min(self._recent, key=lambda turn: turn.sent_at))
        self._recent.append(Turn(now, now + _LONGEST_HANDSHAKE))
        return self._recent[-1]

    async def wait_for_turn(self) -> Turn:
        """Waits behind the requests that came earlier, and then does what `take_turn` does."""
        self.waiting += 1
        try:
            async with self._first_in_line:
                while self._delay() > 0:  # the pace may change meanwhile
                    await asyncio.sleep(min(self._delay(), _POLL))
                return self.take_turn()
        finally:
            self.waiting -= 1

    def give_back(self, turn: Turn) -> None:
        """Lets another request have a turn in which no connection was accepted."""
        if turn in self._recent:
            self._recent.remove(turn)

    def _delay(self) -> float:
        if not self._recent:
            return 0
        free_at = self._recent[-1].at + self.pace.interval
        if self._period and len(self._recent) >= self._most:
            free_at = max(free_at, min(turn.sent_at for turn in self._recent) + self._period)
        return free_at - time.monotonic()


class Servers:
    """The servers that a crawl has lately asked. With a `period` of 0, only answers slow it."""

    def __init__(self, most: int, period: float) -> None:
        self.waiting = 0
        """How many requests wait for a server."""
        self._most = most
        self._period = MARGIN * period
        self._by_address: OrderedDict[str, Server] = OrderedDict()
        self._busy_hosts: OrderedDict[str, None] = OrderedDict()

    def of(self, host: str, address: str | None) -> Server:
        key = address or (_UNKNOWN_AND_BUSY if host in self._busy_hosts else _UNKNOWN)
        if key not in self._by_address:
            self._by_address[key] = Server(self._most, 0 if key == _UNKNOWN else self._period)
            _forget_the_oldest(self._by_address)
        self._by_address.move_to_end(key)
        return self._by_address[key]

    def answered(self, server: Server, host: str, status: int, turn: Turn) -> None:
        is_busy = status in BUSY_STATUSES
        server.pace.answered(is_busy, turn.at, time.monotonic())
        if is_busy:
            self._busy_hosts[host] = None
            _forget_the_oldest(self._busy_hosts)


def _forget_the_oldest(known: OrderedDict[str, Any]) -> None:
    if len(known) > _REMEMBERED:
        known.popitem(last=False)
