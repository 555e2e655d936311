"""The outcomes of a survey, and which one a failed fetch leads to. Each name gets exactly one."""

from collections.abc import Sequence

from webstudy.pages.challenges import is_refusal
from webstudy.pages.headers import PAGE_STATUSES
from webstudy.services import FailedLeg, ServiceFailure

PENDING = "pending"
MEANINGS = {
    "ok": "surveyed",
    "dns": "the name has no address",
    "dns_error": "the look-up failed, so the name may yet have an address",
    "refused": "no connection was accepted",
    "reset": "the connection broke",
    "tls": "the TLS handshake or the certificate failed",
    "timeout": "no whole answer in time",
    "limit": "too large, or too many redirects",
    "private": "leads to a private address",
    "robots": "robots.txt forbids the home page, or gives a server error",
    "blocked": "turned away: 401, 403, 429, 451 or a challenge page",
    "http_error": "any other status than 200 or 203, or an answer that cannot be read",
    "not_html": "the home page is not HTML",
    "parked": "for sale or parked",
    "duplicate": "lands on a site that is counted under another name",
    PENDING: "not surveyed yet",
}
NETWORK_FAILURES = frozenset({"dns", "dns_error", "refused", "reset", "tls", "timeout"})

_FINAL = ("robots", "blocked", "parked")
_BY_PROGRESS = (
    *("dns", "dns_error", "refused", "reset", "tls", "timeout"),
    *("limit", "private", "http_error", "not_html", *_FINAL),
)
_BEFORE_CONNECTING = ("dns", "dns_error", "refused", "timeout")
_BY_KIND = {"media_type": "not_html", "avoided": "parked"}


def outcome_of(leg: FailedLeg) -> str:
    """Gives the outcome that a name has if this failed attempt is the one that counts."""
    response = leg.response
    if response is not None:
        if is_refusal(response):
            return "blocked"
        if response.status not in PAGE_STATUSES:
            return "http_error"
    return leg.kind if leg.kind in MEANINGS else _BY_KIND.get(leg.kind, "http_error")


def another_address_may_do(failure: ServiceFailure) -> bool:
    """Says whether to try the name's next URL, such as http after https.

    A site that has turned us away is not asked again at another address, and a fault of this
    machine would only happen again.
    """
    leg = failure.legs[-1]
    return leg.kind != "local" and outcome_of(leg) not in _FINAL


def shows_network_is_up(leg: FailedLeg) -> bool:
    """Says whether a host replied at all, if only with a TLS handshake that failed."""
    return leg.answered or leg.kind == "tls"


def furthest(legs: Sequence[FailedLeg]) -> FailedLeg:
    """Picks the attempt that came closest to a page, as it says the most about the site."""

    def progress(leg: FailedLeg) -> tuple[bool, bool, int]:
        outcome = outcome_of(leg)
        reached = leg.connected or leg.answered or outcome not in _BEFORE_CONNECTING
        return leg.answered or outcome in _FINAL, reached, _BY_PROGRESS.index(outcome)

    return max(legs, key=progress)
