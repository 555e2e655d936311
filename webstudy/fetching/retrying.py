"""Which failures are transient, and how long to wait before the next attempt.

Wherever a service can run, write `retry(service, when=is_transient_failure)`. Code that cannot run
one, such as a blocking download or an upload, writes its loop around a `Backoff`. This module does
not import Scrapy, because worker processes use it.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from webstudy.services.failures import FailedLeg, ServiceFailure

_TRANSIENT_KINDS = frozenset({"dns_error", "reset", "slow", "timeout"})
_NO_WEB_SERVER_KINDS = frozenset({"dns", "garbled", "refused"})
_MAX_DOUBLINGS = 64  # more would overflow a float in an endless retry

COMMON_CRAWL_RATE_LIMIT = 403
"""The status by which Common Crawl, and no other server, asks a client to slow down."""
SLOW_DOWN = "403, which from Common Crawl means: slow down"


def is_transient_status(status: int) -> bool:
    """True for the HTTP statuses that are worth another attempt: 408, 429 and any 5xx."""
    return status in (408, 429) or 500 <= status < 600


def is_transient(kind: str, status: int | None = None, *, known_host: bool = True) -> bool:
    """True if the same request may well succeed a little later.

    `kind` is one of the kinds of failure in docs/services.md: `dns` is a name that does not exist,
    and `dns_error` a look-up that failed. If the server answered, its `status` decides instead.

    A name that does not resolve, a refused connection and an answer that is not HTTP usually mean
    that there is no web server. So they are transient only for a `known_host`: one that the user
    named as a server, or that has answered before.
    """
    if status is not None:
        return is_transient_status(status)
    return kind in _TRANSIENT_KINDS or (known_host and kind in _NO_WEB_SERVER_KINDS)


def is_transient_leg(leg: "FailedLeg", *, known_host: bool = True) -> bool:
    """Applies `is_transient` to a leg, which is one fetch of a service with its redirects.

    If robots.txt answered with an error status, that status decides.
    """
    response = leg.response or leg.robots_txt
    status = None if response is None else response.status
    return is_transient(leg.kind, status, known_host=known_host)


def is_transient_failure(failure: "ServiceFailure") -> bool:
    """True if a service's last leg failed transiently on a known host. For `retry(when=...)`."""
    return is_transient_leg(failure.legs[-1])


@dataclass(frozen=True, slots=True)
class Backoff:
    """A retry policy: how many attempts to make, with pauses that double. Times are in seconds."""

    attempts: int | None = 3
    """How many attempts in all, the first included. None sets no limit."""
    first_pause: float = 0.5
    max_pause: float = 10.0
    """Where the doubling stops. A longer `first_pause` is kept, and does not grow."""
    max_retry_after: float = math.inf
    """A server whose Retry-After is longer than this gets no further attempt."""
    jitter: tuple[float, float] = (1.0, 1.0)
    """Each pause is multiplied by a random factor in this range, so that clients spread out."""
    pauses: tuple[float, ...] = ()
    """If given, these are the pauses, in place of the doubling. The last one repeats."""

    @classmethod
    def from_pauses(cls, pauses: Sequence[float], jitter: tuple[float, float] = (1.0, 1.0)) -> Self:
        """Returns the policy that makes one more attempt after each of these pauses."""
        return cls(len(pauses) + 1, jitter=jitter, pauses=tuple(pauses))

    def allows_retry(self, attempts_made: int, retry_after: float = 0) -> bool:
        """True if another attempt may follow this many failed ones."""
        has_attempts_left = self.attempts is None or attempts_made < self.attempts
        return has_attempts_left and retry_after <= self.max_retry_after

    def pause(self, failures: int, retry_after: float = 0) -> float:
        """Returns the wait after this many failures in a row, which is at least `retry_after`."""
        return max(self.nominal_pause(failures) * random.uniform(*self.jitter), retry_after)

    def nominal_pause(self, failures: int) -> float:
        """Returns the wait after this many failures in a row, before any jitter."""
        earlier = max(failures - 1, 0)
        if self.pauses:
            return self.pauses[min(earlier, len(self.pauses) - 1)]
        doubled = self.first_pause * 2.0 ** min(earlier, _MAX_DOUBLINGS)
        return max(self.first_pause, min(doubled, self.max_pause))


def rate_limit_pause(pause: float, refusals: int) -> float:
    """Returns the wait after this many of Common Crawl's 403s in a row, which go on for minutes.

    It doubles from the usual `pause` to ten times that.
    """
    return Backoff(first_pause=pause, max_pause=10 * pause).pause(refusals)
