"""Reads what a response says about itself: its status, its media type and its dates."""

import re
import time
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrapy.http import Response

XHTML = "application/xhtml+xml"
HTML_TYPES = frozenset({"text/html", XHTML})

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def status_text(status: int) -> str:
    """Gives a status with its standard phrase, as in `404 Not Found`."""
    return f"{status} {_PHRASES.get(status, '')}".strip()


def media_type(content_type: str) -> str:
    """Gives the type in a Content-Type header, in lower case and without its parameters."""
    return re.split("[;,]", content_type, maxsplit=1)[0].strip().lower()


def charset_of(content_type: str) -> str | None:
    charset = _CHARSET.search(content_type)
    return charset[1] if charset else None


def http_time(header: str) -> float | None:
    """Reads an HTTP date as seconds since the epoch, or gives None if it is not a date."""
    try:
        parts = parsedate_tz(header)
        return None if parts is None else mktime_tz(parts)
    except (ValueError, OverflowError):
        return None


def header(response: "Response", name: str) -> str:
    """Gives a header's value as text, or "" if the response does not have it."""
    return (response.headers.get(name) or b"").decode("utf-8", errors="replace")


def content_base(response: "Response") -> str:
    """Gives the base URL in the obsolete Content-Base header, or "" if there is none."""
    return header(response, "Content-Base").strip('"')


def retry_after(response: "Response") -> float:
    """Gives the seconds that Retry-After asks us to wait, or 0 if it cannot be read.

    A date is compared with the server's own Date header, since its clock may differ from ours.
    """
    value = header(response, "Retry-After")
    if value.strip().replace(".", "", 1).isdecimal():
        return float(value)
    until = http_time(value)
    if until is None:
        return 0
    now = http_time(header(response, "Date")) or time.time()
    return until - now
