"""Decides whether and when a survey repeats a failed fetch.

A survey does not use `retry()`, which pauses for one fetch at a time. It goes in rounds, so that
all of a site's failed pages share one pause, and so that between two rounds the scheduler can
check our own network and give the survey's slot to another.
"""

import asyncio
import math
from enum import IntEnum, auto
from typing import NamedTuple

from webstudy.fetching.retrying import Backoff, is_transient_leg
from webstudy.pages.challenges import is_challenge
from webstudy.pages.headers import BUSY_STATUSES
from webstudy.services import FailedLeg

MAX_PAUSE_SECONDS = 60.0
"""How long a survey may pause in all, unless the user's own pauses need more."""
MAX_FUTILE_SECONDS = 35.0
"""A site gets no more retries once they have failed for this long without giving a page."""
MAX_REPEATED_TIMEOUTS = 3
"""A site's timeouts are no longer retried once this many retries have timed out too."""
SITES_THAT_SHOW_AN_OUTAGE = 3
GRACE_SECONDS = 60.0
"""For how long after an outage or a rate limit was seen a failure may still be due to it."""


class FailureCause(IntEnum):
    """The failures that are worth a retry, from the likeliest to be over soon to the least."""

    BUSY = auto()
    """429 or 503."""
    SERVER_ERROR = auto()
    """Any other 5xx, 408, or an answer that cannot be read."""
    NO_ANSWER = auto()
    """A broken connection, a failed look-up, or a proxy that could not reach the host."""
    TIMEOUT = auto()
    UNREACHABLE = auto()
    """No address or no connection. This is permanent, unless our own network was down."""

    @property
    def is_unanswered(self) -> bool:
        """True if an outage of our own network could explain it."""
        return self not in (FailureCause.BUSY, FailureCause.SERVER_ERROR)


# A timeout is slow to repeat, and an unreachable host is usually dead.
_RETRIED_ONCE = (FailureCause.TIMEOUT, FailureCause.UNREACHABLE)
# The limits on all attempts, the excused ones included. On a network that is down a third of the
# time, 10 attempts would lose one page in 59,000, and 16 lose one in 43 million.
_MAX_ATTEMPTS = {
    FailureCause.BUSY: 8,
    FailureCause.NO_ANSWER: 16,
    FailureCause.TIMEOUT: 4,
    FailureCause.UNREACHABLE: 16,
}


class FailedAttempt(NamedTuple):
    """One attempt at a fetch that is worth a retry. Its times are on the event loop's clock."""

    cause: FailureCause
    began: float
    ended: float


def now() -> float:
    """Returns the time on the event loop's clock, which tests replace with a virtual one."""
    return asyncio.get_running_loop().time()


def cause_of(leg: FailedLeg, site_has_answered: bool) -> FailureCause | None:
    """Classifies a failure that is worth a retry, and returns None for a permanent one."""
    known_host = site_has_answered or leg.answered
    if leg.kind == "dns" or (leg.kind == "refused" and not known_host):
        return FailureCause.UNREACHABLE
    if not is_transient_leg(leg, known_host=known_host):
        return None
    response = leg.response or leg.robots_txt
    if response is None:
        if leg.kind == "garbled":
            return FailureCause.SERVER_ERROR
        return FailureCause.TIMEOUT if leg.kind == "timeout" else FailureCause.NO_ANSWER
    if is_challenge(response):
        return None
    # Over plain http, a proxy reports its own failure to connect as a response.
    is_from_proxy = response.meta.get("proxy") and response.url.startswith("http:")
    if is_from_proxy and response.status in (502, 504):
        return FailureCause.NO_ANSWER
    return FailureCause.BUSY if response.status in BUSY_STATUSES else FailureCause.SERVER_ERROR


class NetworkHealth:
    """What all surveys together have seen, which may show that a failure was ours and no site's.

    It keeps two times: until when our own network is suspect, and until when our request rate is.
    An attempt that fails before then is excused, which means that it uses up no retry.
    """

    def __init__(self, startup_grace: float) -> None:
        """The network starts as suspect, until a host answers or `startup_grace` seconds pass."""
        self._network_suspect_until = now() + startup_grace
        self._rate_suspect_until = -math.inf
        self._is_starting = True
        self._sites_cut_off: set[str] = set()
        """The sites that have lost a connection since any host last answered."""

    def note_answer(self) -> None:
        """Notes that some host has just answered."""
        self._sites_cut_off.clear()
        if self._is_starting:
            self._is_starting = False
            self._network_suspect_until = min(self._network_suspect_until, now())

    def note_lost_connection(self, name: str) -> None:
        """Notes that a site which was answering has stopped. Several in a row show an outage.

        Waiting for all hosts to fall silent would miss a short outage, because the answers to
        earlier requests keep arriving.
        """
        self._sites_cut_off.add(name)
        if len(self._sites_cut_off) >= SITES_THAT_SHOW_AN_OUTAGE:
            self.note_outage()

    def note_outage(self) -> None:
        """Notes that our own network has just been seen to fail."""
        self._is_starting = False
        self._network_suspect_until = now() + GRACE_SECONDS

    def note_rate_limit(self) -> None:
        """Notes that a fetch got its final answer after a 429 or 503, so we had asked too fast."""
        self._rate_suspect_until = now() + GRACE_SECONDS

    def excuses(self, attempt: FailedAttempt) -> bool:
        """True if the attempt may have failed in a local outage or under a rate limit."""
        if attempt.cause.is_unanswered:
            return attempt.ended < self._network_suspect_until
        return attempt.cause is FailureCause.BUSY and attempt.ended < self._rate_suspect_until


class SurveyRetries:
    """The failed fetches of one survey, and which of them its next round is to repeat.

    A fetch is known by a key, such as its URL. The survey reports how each attempt ended, and asks
    `take_if_due` before it repeats one. Between rounds, the scheduler calls `plan_round`.
    """

    def __init__(self, name: str, backoff: Backoff, health: NetworkHealth) -> None:
        self.health = health
        self.unanswered_at: float | None = None
        """When an attempt last failed in a way that an outage could explain."""
        self._name = name
        self._backoff = backoff
        self._attempts: dict[str, list[FailedAttempt]] = {}
        self._wanted: set[str] = set()
        """The failed fetches that this round has come across. Others are no longer needed."""
        self._due: set[str] = set()
        self._pause_budget = max(MAX_PAUSE_SECONDS, 2 * sum(backoff.pauses))
        self._not_before = 0.0
        self._repeated_timeouts = 0
        self._futile: list[FailedAttempt] = []
        """The retries that have failed since the site last gave a page."""

    @property
    def is_out_of_time(self) -> bool:
        """True if the site's Retry-After has asked for more waiting than a survey does."""
        return self._pause_budget < 0

    @property
    def needs_another_round(self) -> bool:
        """True if some failed fetch has an attempt left, and there is time to pause for it."""
        pauses = [self._nominal_pause(key) for key in self._to_retry()]
        return bool(pauses) and max(pauses) <= self._pause_budget

    def note_success(self, key: str) -> None:
        """Notes that a fetch has given a page."""
        self.health.note_answer()
        self._futile.clear()
        self._close(key)

    def note_failure(
        self,
        key: str,
        attempt: FailedAttempt | None,
        *,
        retry_after: float = 0,
        site_has_answered: bool = False,
        is_optional: bool = False,
    ) -> None:
        """Notes that a fetch has failed. `attempt` is None if the failure is permanent.

        A fetch `is_optional` if the name has its answer from another address, which also shows
        that our network was up.
        """
        self._pause_budget -= retry_after
        self._not_before = max(self._not_before, now() + retry_after)
        if attempt is None:
            self._close(key)
            return
        cause = attempt.cause
        is_retry = key in self._attempts
        self._attempts.setdefault(key, []).append(attempt)
        self._wanted.add(key)
        if cause.is_unanswered and (not is_optional or self.health.excuses(attempt)):
            self.unanswered_at = attempt.ended
        if not is_retry:
            # A retry that fails says less about our network, as that page may simply be broken.
            if site_has_answered and cause is FailureCause.NO_ANSWER:
                self.health.note_lost_connection(self._name)
        elif cause is FailureCause.TIMEOUT:
            self._repeated_timeouts += 1
        elif cause in (FailureCause.SERVER_ERROR, FailureCause.NO_ANSWER):
            self._futile.append(attempt)

    def take_if_due(self, key: str) -> bool:
        """True, once a round, if a failed fetch is to be repeated now. A later round may yet be."""
        if key not in self._attempts:
            return False
        if key in self._due and self._has_attempts_left(key):
            self._due.remove(key)
            return True
        self._wanted.add(key)
        return False

    def is_last_attempt(self, key: str) -> bool:
        """True if no retry would follow a 429 or 503 to the attempt that is being made."""
        return not self._backoff.allows_retry(self._counted(key) + 1)

    def plan_round(self) -> float | None:
        """Chooses the fetches to repeat, and returns the pause before them, or None if done."""
        if not self.needs_another_round:
            return None
        self._due = self._to_retry()
        self._wanted = set()
        slowest = max(self._due, key=self._nominal_pause)
        self._pause_budget -= self._nominal_pause(slowest)
        return self._backoff.pause(self._backoff_step(slowest), self._not_before - now())

    def _close(self, key: str) -> None:
        """Forgets a fetch that has got its final answer."""
        attempts = self._attempts.pop(key, ())
        if any(attempt.cause is FailureCause.BUSY for attempt in attempts):
            self.health.note_rate_limit()

    def _to_retry(self) -> set[str]:
        return {key for key in self._wanted if self._has_attempts_left(key)}

    def _has_attempts_left(self, key: str) -> bool:
        attempts = self._attempts.get(key)
        if not attempts or not self._backoff.allows_retry(1):
            return False
        cause = attempts[-1].cause
        if cause is FailureCause.TIMEOUT and self._repeated_timeouts >= MAX_REPEATED_TIMEOUTS:
            return False
        if self._futile_seconds() > MAX_FUTILE_SECONDS:
            return False
        alike = sum(attempt.cause is cause for attempt in attempts)
        if alike >= _MAX_ATTEMPTS.get(cause, 0) and not self._backoff.allows_retry(alike):
            return False
        counted = self._counted(key)
        return counted <= 1 if cause in _RETRIED_ONCE else self._backoff.allows_retry(counted)

    def _futile_seconds(self) -> float:
        counted = (each for each in self._futile if not self.health.excuses(each))
        return sum(attempt.ended - attempt.began for attempt in counted)

    def _counted(self, key: str) -> int:
        """Returns how many of a fetch's failed attempts are not excused."""
        return sum(not self.health.excuses(attempt) for attempt in self._attempts.get(key, ()))

    def _backoff_step(self, key: str) -> int:
        # A busy server needs longer pauses even if the fault is ours, but our network does not.
        attempts = self._attempts[key]
        return len(attempts) if attempts[-1].cause is FailureCause.BUSY else self._counted(key)

    def _nominal_pause(self, key: str) -> float:
        return self._backoff.nominal_pause(self._backoff_step(key))
