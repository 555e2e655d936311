"""Reads what a response says about itself: its status, its media type and its dates."""

import re
import time
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus
from string import punctuation
from typing import TYPE_CHECKING
from urllib.parse import quote

from webstudy.pages.urls import absolute_url

if TYPE_CHECKING:
    from scrapy.http import Response

XHTML = "application/xhtml+xml"
HTML_TYPES = frozenset({"text/html", XHTML})
PAGE_STATUSES = (200, 203)
BUSY_STATUSES = (429, 503)
REDIRECTS = frozenset({301, 302, 303, 307, 308})

_SNIFFED_BYTES = 1445
_ONE_VALUE = re.compile(r"""(?:[^",]|"(?:[^"\\]|\\.)*"?)+""")
_VALID_TYPE = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+/[\w!#$%&'*+.^`|~-]+)(?:[\s;(]|$)", re.ASCII)
_UNKNOWN_TYPES = ("unknown/unknown", "application/unknown")
_STARTS_HTML = re.compile(
    rb"\s*<(?:!--|(?:!doctype\s+html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body"
    rb"|br|p)[\s>])",
    re.IGNORECASE,
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def status_text(status: int) -> str:
    """Gives a status with its standard phrase, as in `404 Not Found`."""
    return f"{status} {_PHRASES.get(status, '')}".strip()


def content_type_of(response: "Response") -> str:
    """Gives the Content-Type by which a browser would read a response, or "" if it is unknown."""
    declared = declared_type(response.headers.getlist("Content-Type"))
    return declared or sniffed_type(response.body, header(response, "X-Content-Type-Options"))


def declared_type(headers: Iterable[bytes | str]) -> str:
    """Gives the last valid value of the Content-Type headers, as the Fetch standard has it.

    A value with no charset keeps that of an earlier one of the same type.
    """
    return _last_valid_type(*headers)


@lru_cache(maxsize=256)
def _last_valid_type(*headers: bytes | str) -> str:
    kind = ""
    charset = None
    texts = (each.decode("latin-1") if isinstance(each, bytes) else each for each in headers)
    for value in (value for text in texts for value in _ONE_VALUE.findall(text)):
        valid = _VALID_TYPE.match(value)
        if valid and valid[1] != "*/*":
            earlier = charset if valid[1].lower() == kind else None
            kind = valid[1].lower()
            charset = charset_of(value) or earlier
    if kind in _UNKNOWN_TYPES:
        return ""
    return f"{kind}; charset={charset}" if charset else kind


def sniffed_type(body: bytes, type_options: str = "") -> str:
    """Recognises HTML that has no valid Content-Type, as the MIME Sniffing standard does.

    `type_options` is the X-Content-Type-Options header, which may forbid that.
    """
    may_sniff = type_options.partition(",")[0].strip().lower() != "nosniff"
    return "text/html" if may_sniff and _STARTS_HTML.match(body, 0, _SNIFFED_BYTES) else ""


def media_type(content_type: str) -> str:
    """Gives the type in a Content-Type, in lower case and without its parameters."""
    return content_type.partition(";")[0].strip().lower()


def redirect_target(location: bytes, url: str) -> str | None:
    """Resolves a Location header as a browser would, or gives None if it is empty or invalid."""
    written = quote(location, f"{punctuation} \t")
    return absolute_url(written, url) if written else None


def charset_of(content_type: str) -> str | None:
    charset = _CHARSET.search(content_type)
    return charset[1] if charset else None


def http_time(header: str) -> float | None:
    """Reads an HTTP date as seconds since the epoch, or gives None if it is not a date."""
    from email.utils import mktime_tz, parsedate_tz  # slow to import, and files have no headers

    try:
        parts = parsedate_tz(header)
        return None if parts is None else mktime_tz(parts)
    except (ValueError, OverflowError):
        return None


def header(response: "Response", name: str) -> str:
    """Gives a header's value as text, or "" if the response does not have it."""
    return (response.headers.get(name) or b"").decode("utf-8", errors="replace")


def header_values(response: "Response", name: str) -> list[str]:
    """Gives each value of a header that may come several times."""
    return [value.decode("utf-8", errors="replace") for value in response.headers.getlist(name)]


def content_base(response: "Response") -> str:
    """Gives the base URL in the obsolete Content-Base header, or "" if there is none."""
    return header(response, "Content-Base").strip('"')


def conditional_headers(response: "Response") -> dict[str, str]:
    """Gives the headers of a conditional GET, which asks for the document only if it changed."""
    modified = header(response, "Last-Modified")
    changed = http_time(modified)
    sent = http_time(header(response, "Date"))
    # A time in whole seconds would not show a second change within the same second.
    is_reliable = changed and not (sent and sent <= changed)
    conditions = {
        "If-None-Match": header(response, "ETag"),
        "If-Modified-Since": modified if is_reliable else "",
    }
    return {name: x for name, x in conditions.items() if x and x.isascii() and x.isprintable()}


def retry_after(response: "Response") -> float:
    """Gives the seconds that the response's Retry-After asks us to wait, or 0."""
    return seconds_to_wait(header(response, "Retry-After"), header(response, "Date"))


def seconds_to_wait(retry_after: str, date: str) -> float:
    """Reads a Retry-After header, and gives 0 if it cannot be read.

    A time in it is compared with the server's own Date, since its clock may differ from ours.
    """
    if retry_after.strip().replace(".", "", 1).isdecimal():
        return float(retry_after)
    until = http_time(retry_after)
    if until is None:
        return 0
    return until - (http_time(date) or time.time())
