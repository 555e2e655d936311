"""Classifies responses, failed fetches and fragments into kinds of problem, with a severity."""

import re
from collections.abc import Container
from urllib.parse import unquote

from scrapy.http import Response

from webstudy.pages.challenges import has_challenge_header, is_refusal
from webstudy.pages.headers import status_text
from webstudy.pages.patterns import RunawayPattern
from webstudy.services import FailedLeg, ServiceFailure

BROKEN = "broken"
UNVERIFIED = "unverified"
WARNING = "warning"
SEVERITIES = (BROKEN, UNVERIFIED, WARNING)
_KINDS = {
    BROKEN: "missing fragment dns refused invalid redirect_loop bad_redirect",
    UNVERIFIED: "timeout rate_limited server_error blocked robots http_error reset tls network "
    "dns_error private limit unreadable outage unchecked masked",
    WARNING: "redirect soft_404 content_base local_file",
}
SEVERITY = {kind: severity for severity, kinds in _KINDS.items() for kind in kinds.split()}
"""The severity of each kind of problem. docs/links.md explains the kinds."""

NO_CONNECTION_KINDS = frozenset({"dns", "refused"})
"""These mean a dead link only if the host has not answered in the same check."""
SITE_DOWN_KINDS = frozenset(
    {"dns_error", "tls", "network", "reset", "timeout", "server_error", "rate_limited"}
)
"""A working site gives these for a few of its pages at most."""
OUTAGE_KINDS = NO_CONNECTION_KINDS | SITE_DOWN_KINDS | {"blocked", "http_error"}
"""Every page of a site may get one of these while the site is down, or has shut us out."""

_BEFORE_ANY_REQUEST = ("dns", "dns_error", "refused", "tls", "robots", "private")
_NO_ROUTE = re.compile("unreachable|no route|cannot assign", re.IGNORECASE)
_LINKEDIN_REFUSAL = 999
_TEXT_DIRECTIVE = re.compile(":~:.*")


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


def needs_anchor(fragment: str) -> bool:
    """True if a fragment only works if the page has an anchor of that name."""
    name = _TEXT_DIRECTIVE.sub("", fragment)
    # A script reads #/page and #!page as routes.
    return bool(name) and name.lower() != "top" and not name.startswith(("/", "!"))


def has_anchor(fragment: str, anchors: Container[str]) -> bool:
    """True if a fragment works on a page that has these anchors."""
    name = _TEXT_DIRECTIVE.sub("", fragment)
    return not needs_anchor(fragment) or name in anchors or unquote(name) in anchors
