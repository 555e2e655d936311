"""Every name ends with exactly one outcome."""

from collections.abc import Sequence

from webstudy.pages.challenges import (
    is_refusal,
)
from webstudy.services import FailedLeg, ServiceFailure

PENDING = "pending"
MEANINGS = {
    "ok": "surveyed",
    "dns": "the name has no address",
    "refused": "no connection was accepted",
    "reset": "the connection broke",
    "tls": "the TLS handshake or the certificate failed",
    "timeout": "no whole answer in time",
    "limit": "too large, or too many redirects",
    "private": "leads to a private address",
    "robots": "robots.txt forbids the home page, or gives a server error",
    "blocked": "turned away: 401, 403, 429, 451 or a challenge page",
    "http_error": "any other status than 200, or an answer that cannot be read",
    "not_html": "the home page is not HTML",
    "parked": "for sale or parked",
    "duplicate": "lands on a site that is counted under another name",
    PENDING: "not surveyed yet",
}
NETWORK_FAILURES = frozenset({"dns", "refused", "reset", "tls", "timeout"})

_FINAL = ("robots", "blocked", "parked")
_BY_PROGRESS = (
    *("dns", "refused", "reset", "tls", "timeout"),
    *("limit", "private", "http_error", "not_html", *_FINAL),
)
_BY_KIND = {"media_type": "not_html", "avoided": "parked"}


def outcome_of(leg: FailedLeg) -> str:
    if (response := leg.response) is not None:
        if is_refusal(response):
            return "blocked"
        if response.status != 200:
            return "http_error"
    return leg.kind if leg.kind in MEANINGS else _BY_KIND.get(leg.kind, "http_error")


def another_address_may_do(failure: ServiceFailure) -> bool:
    """We do not go round a refusal, nor go on after a fault of our own."""
    leg = failure.legs[-1]
    return leg.kind != "local" and outcome_of(leg) not in _FINAL


def shows_network_is_up(leg: FailedLeg) -> bool:
    return leg.answered or leg.kind == "tls"


def furthest(legs: Sequence[FailedLeg]) -> FailedLeg:
    def progress(leg: FailedLeg) -> tuple[bool, bool, int]:
        outcome = outcome_of(leg)
        reached = leg.connected or leg.answered or outcome not in ("dns", "refused", "timeout")
        return leg.answered or outcome in _FINAL, reached, _BY_PROGRESS.index(outcome)

    return max(legs, key=progress)
