"""The one way in which every study recognises that a server turns robots away."""

import re
from typing import TYPE_CHECKING

from turbohtml import Document

from webstudy.pages.headers import PAGE_STATUSES
from webstudy.pages.parsing import parse_response, short_text, title_of

if TYPE_CHECKING:
    from scrapy.http import Response

_TITLE = re.compile(
    r"just a moment\.*|attention required!.*|access denied|ddos-guard|pardon our interruption"
    r"|checking your browser.*|are you a (?:robot|human)\??|(?:bot|human) verification"
    r"|one moment, please\.*|vercel security checkpoint",
    re.IGNORECASE,
)
_CODE = re.compile(
    rb"window\._cf_chl_opt|Incapsula incident ID|captcha-delivery\.com/|id=\"px-captcha\""
    rb"|/\.well-known/sgcaptcha/|sucuri_cloudproxy_js|id=\"anubis_challenge\""
)
_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
_REFUSING_STATUSES = frozenset({401, 403, 429, 451})
_SCANNED_BYTES = 200_000


def is_refusal(response: "Response") -> bool:
    """Says whether the server turned us away, by its status or with a challenge."""
    return response.status in _REFUSING_STATUSES or is_challenge(response)


def is_challenge(response: "Response", document: Document | None = None) -> bool:
    """Says whether the response asks its visitor to prove that they are no robot.

    A caller that has parsed the response already passes the `document`, to save the work.
    """
    if has_challenge_header(response):
        return True
    if response.status not in PAGE_STATUSES and _has_challenge_code(response.body):
        return True
    if document is None:
        document = parse_response(response)
    return is_challenge_page(document, response.body)


def has_challenge_header(response: "Response") -> bool:
    """Says whether a firewall has marked the response as its own, whatever the body is."""
    return any(name in response.headers for name in _HEADERS)


def is_challenge_page(document: Document, source: bytes) -> bool:
    """Recognises a challenge by the page alone, such as one that a browser has rendered."""
    if short_text(document) is None:  # a long page merely mentions such things
        return False
    return bool(_TITLE.fullmatch(title_of(document))) or _has_challenge_code(source)


def _has_challenge_code(source: bytes) -> bool:
    return bool(_CODE.search(source, 0, _SCANNED_BYTES))
