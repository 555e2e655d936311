"""The one way in which every study recognises that a server turns robots away."""

from functools import partial
from typing import TYPE_CHECKING

from turbohtml import Document

from webstudy.pages.headers import PAGE_STATUSES, header_values
from webstudy.pages.parsing import parse_response
from webstudy.pages.signs import Evidence, Sign, signs_of

if TYPE_CHECKING:
    from scrapy.http import Response

_REFUSING_STATUSES = frozenset({401, 403, 429, 451})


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
    return signs_of("challenge").first_in_headers(partial(header_values, response)) is not None


def is_challenge_page(document: Document, source: bytes) -> bool:
    """Recognises a challenge by the page alone, such as one that a browser has rendered."""
    signs = signs_of("challenge")
    return signs.first_on(Evidence(document, source, signs.max_text)) is not None


def _has_challenge_code(source: bytes) -> bool:
    """Looks for the signs that ask for nothing but code, which on an error page is enough."""
    return any(
        sign.code and sign == Sign(sign.name, code=sign.code) and sign.fits_code(source)
        for sign in signs_of("challenge")
    )
