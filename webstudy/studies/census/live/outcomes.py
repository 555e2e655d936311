"""The outcomes of a survey, and which one a failed fetch leads to. Each name gets exactly one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from webstudy.pages.challenges import is_challenge, is_refusal
from webstudy.pages.headers import PAGE_STATUSES
from webstudy.pages.parsing import parse_response, title_of
from webstudy.runs.formatting import printable
from webstudy.services import FailedLeg
from webstudy.studies.census.live.retries import Cause, cause_of, seconds_asked_for
from webstudy.studies.census.live.stand_ins import stand_in_of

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
    "placeholder": "a server's or a host's default page, or a suspended account",
    "duplicate": "lands on a site that is counted under another name",
    "not_archived": "Common Crawl has no HTML page of it with status 200",
    PENDING: "not surveyed yet",
}

_FINAL = ("robots", "blocked", "parked")
_BY_PROGRESS = (
    *("dns", "dns_error", "refused", "reset", "tls", "timeout"),
    *("limit", "private", "http_error", "not_html", "placeholder", *_FINAL),
)
_BEFORE_CONNECTING = ("dns", "dns_error", "refused", "timeout")
_BY_KIND = {"media_type": "not_html", "avoided": "parked"}


class Failure(NamedTuple):
    """What a failed leg means to a survey."""

    leg: FailedLeg
    """It has no response any more, as a survey may keep it for long."""
    outcome: str
    detail: str
    cause: Cause | None
    """How the failure may pass, or None if it will not."""
    pause_asked_for: float
    is_refusal: bool
    """Whether the site has turned us away, so that its other addresses are not tried."""

    @property
    def shows_network_is_up(self) -> bool:
        return shows_network_is_up(self.leg)


def failure_of(leg: FailedLeg, home_of: str | None) -> Failure:
    """Judges a failed leg. `home_of` is the name whose home page was asked for, if one was."""
    outcome = _outcome_of(leg)
    detail = leg.detail
    cause = cause_of(leg, home_of is None)
    is_final = outcome in _FINAL
    response = leg.response
    if home_of and response is not None and response.status >= 400:
        document = parse_response(response)
        if not is_challenge(response, document):
            found = stand_in_of(document, title_of(document), response.body, response.url, home_of)
            if found:
                outcome = found.outcome
                detail = f"{detail}: {found.detail}"
                cause = None
    bare = replace(leg, detail=detail, response=None, robots_txt=None)
    described = printable(str(bare) if home_of else detail)
    return Failure(bare, outcome, described, cause, seconds_asked_for(leg), is_final)


def shows_network_is_up(leg: FailedLeg) -> bool:
    """Says whether a host replied at all, if only with a TLS handshake that failed."""
    return leg.answered or leg.kind == "tls"


def furthest(failures: Iterable[Failure]) -> Failure:
    """Picks the attempt that came closest to a page, as it says the most about the site."""

    def progress(failure: Failure) -> tuple[bool, bool, int]:
        leg = failure.leg
        outcome = failure.outcome
        reached = leg.connected or leg.answered or outcome not in _BEFORE_CONNECTING
        return leg.answered or outcome in _FINAL, reached, _BY_PROGRESS.index(outcome)

    return max(failures, key=progress)


def _outcome_of(leg: FailedLeg) -> str:
    response = leg.response
    if leg.robots_txt is not None and is_refusal(leg.robots_txt):
        return "blocked"
    if response is not None:
        if is_refusal(response):
            return "blocked"
        if response.status not in PAGE_STATUSES:
            return "http_error"
    return leg.kind if leg.kind in MEANINGS else _BY_KIND.get(leg.kind, "http_error")
