"""The outcomes of a survey, and which one a failed fetch leads to. Each name gets exactly one."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from webstudy.pages.challenges import is_challenge, is_refusal
from webstudy.pages.headers import PAGE_STATUSES, header_values, retry_after
from webstudy.pages.parsing import parse_response, title_of
from webstudy.pages.patterns import RunawayPattern
from webstudy.runs.formatting import printable
from webstudy.services import FailedLeg
from webstudy.studies.census.live.non_sites import NonSite, detect_non_site, non_site_by_headers
from webstudy.studies.census.live.retries import FailureCause, cause_of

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
    "placeholder": "a default page, a suspended account, or a page that many unrelated names share",
    "duplicate": "lands on a site that is counted under another name",
    "not_archived": "Common Crawl has no HTML page of it with status 200",
    PENDING: "not surveyed yet",
}

_REFUSALS = ("robots", "blocked", "parked")
_BY_PROGRESS = (
    *("dns", "dns_error", "refused", "reset", "tls", "timeout"),
    *("limit", "private", "http_error", "not_html", "placeholder", *_REFUSALS),
)
_BEFORE_CONNECTING = ("dns", "dns_error", "refused", "timeout")
_OUTCOME_OF_KIND = {"media_type": "not_html", "avoided": "parked"}


class FetchFailure(NamedTuple):
    """What a failed leg means to a survey."""

    leg: FailedLeg
    """Its responses are removed, as a survey may keep it for a long time."""
    outcome: str
    detail: str
    cause: FailureCause | None
    """Why it is worth a retry, or None if it is permanent."""
    retry_after: float
    is_refusal: bool
    """Whether the site has turned us away, so that its other addresses are not tried."""


def home_page_failure(leg: FailedLeg, name: str) -> FetchFailure:
    """Judges a failure to get the home page of `name`. An error page may be a placeholder."""
    try:
        failure = _failure(leg, site_has_answered=False)
        non_site = _non_site_in(leg, name)
    except RunawayPattern as error:
        failure = _unjudged(leg, error)
        non_site = None
    if non_site:
        leg = replace(failure.leg, detail=f"{leg.detail}: {non_site.detail}")
        failure = failure._replace(leg=leg, outcome=non_site.outcome, cause=None)
    return failure._replace(detail=printable(str(failure.leg)))


def inner_page_failure(leg: FailedLeg) -> FetchFailure:
    """Judges a failure to get a page that a link leads to."""
    try:
        return _failure(leg, site_has_answered=True)
    except RunawayPattern as error:
        return _unjudged(leg, error)


def shows_network_is_up(leg: FailedLeg) -> bool:
    """True if a host replied at all, if only with a TLS handshake that failed."""
    return leg.answered or leg.kind == "tls"


def furthest(failures: Iterable[FetchFailure]) -> FetchFailure:
    """Picks the failure that came closest to a page, as it says the most about the site."""

    def progress(failure: FetchFailure) -> tuple[bool, bool, int]:
        leg = failure.leg
        outcome = failure.outcome
        answered = leg.answered or outcome in _REFUSALS
        connected = leg.connected or leg.answered or outcome not in _BEFORE_CONNECTING
        return answered, connected, _BY_PROGRESS.index(outcome)

    return max(failures, key=progress)


def _failure(leg: FailedLeg, site_has_answered: bool) -> FetchFailure:
    outcome = _outcome_of(leg)
    response = leg.response or leg.robots_txt
    asked_to_wait = retry_after(response) if response is not None and response.status >= 400 else 0
    return FetchFailure(
        leg=replace(leg, response=None, robots_txt=None),
        outcome=outcome,
        detail=printable(leg.detail),
        cause=cause_of(leg, site_has_answered),
        retry_after=max(0, asked_to_wait),
        is_refusal=outcome in _REFUSALS,
    )


def _unjudged(leg: FailedLeg, error: RunawayPattern) -> FetchFailure:
    """Stands for an error page on which a user's sign has run away. It may have been a refusal."""
    detail = printable(f"{leg.detail}, and {error} on that page")
    leg = replace(leg, detail=detail, response=None, robots_txt=None)
    return FetchFailure(leg, "limit", detail, cause=None, retry_after=0, is_refusal=True)


def _non_site_in(leg: FailedLeg, name: str) -> NonSite | None:
    answer = leg.response or leg.robots_txt
    by_headers = non_site_by_headers(partial(header_values, answer), name) if answer else None
    response = leg.response
    if by_headers or response is None or response.status < 400:
        return by_headers
    document = parse_response(response)
    if is_challenge(response, document):
        return None
    return detect_non_site(document, title_of(document), response.body, response.url, name)


def _outcome_of(leg: FailedLeg) -> str:
    response = leg.response
    if leg.robots_txt is not None and is_refusal(leg.robots_txt):
        return "blocked"
    if response is not None:
        if is_refusal(response):
            return "blocked"
        if response.status not in PAGE_STATUSES:
            return "http_error"
    if leg.kind in MEANINGS:
        return leg.kind
    return _OUTCOME_OF_KIND.get(leg.kind, "http_error")
