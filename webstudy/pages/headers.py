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
    return f"{status} {_PHRASES.get(status, '')}".strip()


def media_type(content_type: str) -> str:
    return re.split("[;,]", content_type, maxsplit=1)[0].strip().lower()


def charset_of(content_type: str) -> str | None:
    charset = _CHARSET.search(content_type)
    return charset[1] if charset else None


def http_time(header: str) -> float | None:
    try:
        parts = parsedate_tz(header)
        return None if parts is None else mktime_tz(parts)
    except (ValueError, OverflowError):
        return None


def header(response: "Response", name: str) -> str:
    return (response.headers.get(name) or b"").decode("utf-8", errors="replace")


def content_base(response: "Response") -> str:
    return header(response, "Content-Base").strip('"')


def retry_after(response: "Response") -> float:
    """Seconds to wait. A date is read against the server's own clock, which may be off."""
    value = header(response, "Retry-After")
    if value.strip().replace(".", "", 1).isdecimal():
        return float(value)
    until = http_time(value)
    return 0 if until is None else until - (http_time(header(response, "Date")) or time.time())
