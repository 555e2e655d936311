"""Classifies responses and failed fetches into kinds of problem."""

import re
from collections.abc import Container

from scrapy.http import Response

from webstudy.pages.challenges import has_challenge_header, is_refusal
from webstudy.pages.headers import status_text
from webstudy.pages.patterns import RunawayPattern
from webstudy.services import FailedLeg, ServiceFailure
from webstudy.studies.links.checking.verdicts import SEVERITY

_BEFORE_ANY_REQUEST = ("dns", "dns_error", "refused", "tls", "robots", "private")
_NO_ROUTE = re.compile("unreachable|no route|cannot assign", re.IGNORECASE)
_LINKEDIN_REFUSAL = 999


def get_may_succeed(failure: ServiceFailure) -> bool:
    """True if a GET might succeed where a HEAD has failed.

    Many servers get HEAD wrong, so only a failure from before any request was sent is final.
    """
    kind = failure.legs[-1].kind
    is_an_answer = kind == "media_type"  # the server answered well, but we did not want the body
    return not is_an_answer and kind not in _BEFORE_ANY_REQUEST


def classify_response(response: Response, accepted: Container[int]) -> tuple[str, str]:
    """Returns the kind of problem that a response shows and its detail, both empty for none."""
    status = response.status
    detail = status_text(status)
    if status in accepted or 300 <= status < 400:
        return "", ""
    if status in (404, 410):
        return "missing", detail
    if status == 429:
        return "rate_limited", detail
    try:
        if status < 300:  # the headers count even where the body is not read
            is_marked = has_challenge_header(response)
            return ("blocked", f"{status}, but a challenge to robots") if is_marked else ("", "")
        if status == _LINKEDIN_REFUSAL or is_refusal(response):
            return "blocked", detail
    except RunawayPattern as error:
        return "unreadable", f"{detail}, and {error}"
    kind = "server_error" if status >= 500 else "http_error"
    return kind, detail


def classify_failure(leg: FailedLeg) -> tuple[str, str]:
    """Returns the kind of problem and its detail for a fetch that got no response."""
    if leg.kind in ("dns", "refused") and "proxy" in leg.detail:
        return "network", leg.detail
    if leg.kind == "refused" and _NO_ROUTE.search(leg.detail):  # we may merely lack IPv6
        return "network", leg.detail
    kind = leg.kind if leg.kind in SEVERITY else "http_error"
    return kind, leg.detail
