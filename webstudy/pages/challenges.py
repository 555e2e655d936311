"""Recognises a refusal to serve robots: by status, header, or the challenge page itself."""

import re
from collections.abc import Container
from typing import Any

from turbohtml import Document

_WALL_TITLE = re.compile(
    r"just a moment\.*|attention required!.*|access denied|ddos-guard|pardon our interruption"
    r"|checking your browser.*|are you a (?:robot|human)\??|(?:bot|human) verification"
    r"|one moment, please\.*|vercel security checkpoint",
    re.IGNORECASE,
)
_WALL_CODE = re.compile(
    rb"window\._cf_chl_opt|Incapsula incident ID|captcha-delivery\.com/|id=\"px-captcha\""
    rb"|/\.well-known/sgcaptcha/|sucuri_cloudproxy_js|id=\"anubis_challenge\""
)
_WALL_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
_WALL_STATUSES = frozenset({401, 403, 429, 451})
_SCANNED_BYTES = 200_000
# A page with more to say than this merely mentions such things.
_SHORT_TEXT = 1500


def is_refusal(status: int, headers: Container[Any], body: bytes) -> bool:
    return (
        status in _WALL_STATUSES
        or any(header in headers for header in _WALL_HEADERS)
        or (status != 200 and bool(_WALL_CODE.search(body, 0, _SCANNED_BYTES)))
    )


def is_wall(document: Document, title: str, body: bytes) -> bool:
    """A challenge that comes with status 200."""
    return short_text(document) is not None and bool(
        _WALL_TITLE.fullmatch(title) or _WALL_CODE.search(body, 0, _SCANNED_BYTES)
    )


def short_text(document: Document) -> str | None:
    """The text of a page that has little."""
    body = document.find("body")
    words, length = [], 0
    for piece in body.stripped_strings if body else ():
        words += piece.split()
        length += len(piece)
        if length > _SHORT_TEXT:
            return None
    return " ".join(words)
