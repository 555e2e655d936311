"""Decides which failures may pass, and whether and when their fetch is made again."""

import random
import time
from collections import deque
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from webstudy.pages.challenges import is_challenge
from webstudy.pages.headers import BUSY_STATUSES, retry_after
from webstudy.services import FailedLeg

MAX_TRIES = 10
"""No fetch is made more often than this, however many of its tries do not count."""
MAX_WAITING = 60.0
"""How many seconds a survey may spend on pauses, unless the pauses add up to more."""
MAX_REPEATED_TIMEOUTS = 3
MAX_TIME_IN_VAIN = 35.0
"""A site whose repeated tries have all failed for this many seconds gets no more of them."""
LULL = 0.25
"""If no host answers for more seconds than this, our network may have been down."""

_RECENT = 60.0
_MORE_TRIES_WHILE_SHAKY = 3
_RECOVERIES_THAT_SHOW_HASTE = 10
_LULLS_REMEMBERED = 1000


class Cause(Enum):
    """The kinds of failure that may pass, from the most hopeful to the least."""

    BUSY = auto()
    """429 or 503."""
    ERROR = auto()
    """Any other 5xx, or 408."""
    SILENCE = auto()
    """A broken connection, a failed look-up, or a proxy that could not reach the host."""
    TIMEOUT = auto()
    ABSENCE = auto()
    """No address or no connection, which is seldom passing unless our network was down."""


_UNANSWERED = (Cause.SILENCE, Cause.TIMEOUT, Cause.ABSENCE)
_COUNTED_TRIES = {Cause.TIMEOUT: 2, Cause.ABSENCE: 2}
_ALL_TRIES = {Cause.TIMEOUT: 4, Cause.BUSY: 8}


class Setback(NamedTuple):
    """One try that failed in a way that may pass."""

    cause: Cause
    began: float
    ended: float

    @property
    def is_unanswered(self) -> bool:
        """Whether an outage of our own network could explain it."""
        return self.cause in _UNANSWERED


def cause_of(leg: FailedLeg, site_has_answered: bool) -> Cause | None:
    """Says how a failure may pass, or gives None for one that is the site's last word."""
    response = leg.response or leg.robots_txt
    if response is not None:
        status = response.status
        if (status not in (408, 429) and not 500 <= status < 600) or is_challenge(response):
            return None
        if status in (502, 504) and response.meta.get("proxy") and response.url[:5] == "http:":
            return Cause.SILENCE
        return Cause.BUSY if status in BUSY_STATUSES else Cause.ERROR
    if leg.kind == "refused" and (site_has_answered or leg.answered):
        return Cause.SILENCE
    return {
        **dict.fromkeys(("reset", "dns_error"), Cause.SILENCE),
        **dict.fromkeys(("dns", "refused"), Cause.ABSENCE),
        "timeout": Cause.TIMEOUT,
    }.get(leg.kind)


def seconds_asked_for(leg: FailedLeg) -> float:
    """Gives the pause that the failure's Retry-After asks for, or 0."""
    response = leg.response or leg.robots_txt
    return max(0, retry_after(response)) if response is not None and response.status >= 400 else 0


class Hindsight:
    """What the whole crawl has seen, which may show that a failure was our fault and no site's."""

    def __init__(self, patience: float) -> None:
        """If no host answers at all, failures are put down to us for `patience` seconds."""
        self._last_heard = time.monotonic()
        self._patient_until = self._last_heard + patience
        self._lulls: deque[tuple[float, float]] = deque(maxlen=_LULLS_REMEMBERED)
        self._shaky_at = float("-inf")
        self._recoveries: deque[float] = deque(maxlen=_RECOVERIES_THAT_SHOW_HASTE)

    def heard(self) -> None:
        """Notes that some host has just answered, and remembers any long gap before that."""
        last = self._last_heard
        self._last_heard = time.monotonic()
        self._patient_until = 0
        if self._last_heard - last > LULL:
            self._lulls.append((last - LULL, self._last_heard))

    def shaken(self) -> None:
        """Notes that our network has just been seen to fail."""
        self._shaky_at = time.monotonic()

    def recovered(self, setbacks: Sequence[Setback]) -> None:
        """Notes that a fetch has succeeded after these tries."""
        if any(each.is_unanswered and self._in_a_lull(each) for each in setbacks):
            self.shaken()
        if any(each.cause is Cause.BUSY for each in setbacks):
            self._recoveries.append(time.monotonic())

    @property
    def is_shaky(self) -> bool:
        return time.monotonic() - self._shaky_at < _RECENT

    def could_be_ours(self, setback: Setback) -> bool:
        """Says whether an unanswered try is worth repeating merely in case our network was down."""
        if setback.cause is Cause.TIMEOUT:  # which costs too much to repeat on a mere suspicion
            return self.excuses(setback)
        return (
            self._in_a_lull(setback) or time.monotonic() - self._last_heard > LULL or self.is_shaky
        )

    def excuses(self, setback: Setback) -> bool:
        """Says whether a try does not count, as it fell into an outage or met our own haste."""
        now = time.monotonic()
        if setback.is_unanswered:
            is_shaky = self._shaky_at > setback.began - _RECENT
            return now < self._patient_until or (is_shaky and self._in_a_lull(setback))
        is_common = len(self._recoveries) == _RECOVERIES_THAT_SHOW_HASTE
        return setback.cause is Cause.BUSY and is_common and now - self._recoveries[0] < _RECENT

    def _in_a_lull(self, setback: Setback) -> bool:
        for began, ended in reversed(self._lulls):
            if ended < setback.began:
                break
            if began < setback.ended:
                return True
        return False


class Retries:
    """The tries of one survey, which goes in rounds. Each round asks again for what is due."""

    def __init__(self, pauses: Sequence[float], hindsight: Hindsight) -> None:
        """`pauses` are the seconds before the second try, the third, and so on."""
        self.hindsight = hindsight
        self.unanswered_at: float | None = None
        """When a try last got no answer."""
        self._pauses = pauses
        self._setbacks: dict[str, list[Setback]] = {}
        self._open: set[str] = set()
        self._due: set[str] = set()
        self._may_wait = max(MAX_WAITING, 2 * sum(pauses))
        self._not_before = 0.0
        self._repeated_timeouts = 0
        self._in_vain: list[Setback] = []
        """The repeated tries that have failed since the site last gave a page."""

    @property
    def is_out_of_time(self) -> bool:
        """Whether the site has asked for more pauses than we wait, and so is asked no more."""
        return self._may_wait < 0

    def failed(
        self, key: str, setback: Setback | None, pause_asked_for: float, has_an_answer: bool = False
    ) -> None:
        """Notes a failed try. `setback` is None if the failure will not pass.

        With `has_an_answer`, the site has answered elsewhere, which vouches for a steady network.
        """
        self._may_wait -= pause_asked_for
        self._not_before = max(self._not_before, time.monotonic() + pause_asked_for)
        earlier = self._setbacks.pop(key, [])
        if setback is None:
            self.hindsight.recovered([] if has_an_answer else earlier)
            return
        self._setbacks[key] = [*earlier, setback]
        self._open.add(key)
        if earlier and setback.cause in (Cause.ERROR, Cause.SILENCE):
            self._in_vain.append(setback)
        if setback.is_unanswered and (self.hindsight.is_shaky or not has_an_answer):
            self.unanswered_at = setback.ended
        self._repeated_timeouts += bool(earlier) and setback.cause is Cause.TIMEOUT

    def succeeded(self, key: str) -> None:
        self._in_vain.clear()
        self.hindsight.recovered(self._setbacks.pop(key, []))

    def is_due(self, key: str) -> bool:
        """Says whether to make a failed fetch again now. If not, a later round may make it."""
        if key not in self._setbacks:
            return False
        if key in self._due and self._has_tries_left(key):
            self._due.remove(key)
            return True
        self._open.add(key)
        return False

    def is_last_try(self, key: str) -> bool:
        """Says whether the try that is being made is the last, should the server be busy."""
        return self._counted(key) >= len(self._pauses)

    def next_pause(self) -> float | None:
        """Gives the seconds until the next round, or None if no fetch is worth another try."""
        pauses = [self._pause_for(key) for key in self._open if self._has_tries_left(key)]
        if not pauses or max(pauses) > self._may_wait:
            return None
        # A fixed pause could fall in step with a network that goes down at regular times.
        return max(max(pauses) * random.uniform(0.7, 1.3), self._not_before - time.monotonic())

    def begin_round(self) -> None:
        self._due = {key for key in self._open if self._has_tries_left(key)}
        self._may_wait = max(0, self._may_wait - max(map(self._pause_for, self._due), default=0))
        self._open = set()

    def _has_tries_left(self, key: str) -> bool:
        setbacks = self._setbacks.get(key)
        if not setbacks or not self._pauses:
            return False
        cause = setbacks[-1].cause
        counted = self._counted(key)
        if cause is Cause.TIMEOUT and self._repeated_timeouts >= MAX_REPEATED_TIMEOUTS:
            return False
        wasted = (x.ended - x.began for x in self._in_vain if not self.hindsight.excuses(x))
        if sum(wasted) > MAX_TIME_IN_VAIN:
            return False
        usual = len(self._pauses) + 1
        if cause is Cause.SILENCE and self.hindsight.is_shaky:
            # A busy process can miss a short outage, and so count a try that fell into it.
            usual += _MORE_TRIES_WHILE_SHAKY
        is_bounded = len(setbacks) < max(usual, _ALL_TRIES.get(cause, MAX_TRIES))
        return is_bounded and counted < _COUNTED_TRIES.get(cause, usual)

    def _counted(self, key: str) -> int:
        return sum(not self.hindsight.excuses(each) for each in self._setbacks.get(key, ()))

    def _pause_for(self, key: str) -> float:
        setbacks = self._setbacks[key]
        # A busy server gets longer pauses even if the fault is ours, and our network does not.
        tries = len(setbacks) if setbacks[-1].cause is Cause.BUSY else self._counted(key)
        return self._pauses[min(max(tries, 1), len(self._pauses)) - 1]
