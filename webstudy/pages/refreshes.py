"""Finds where a page sends its visitors at once, other than by an HTTP redirect."""

import re
from html import escape

from turbohtml import Document, Element

from webstudy.pages.parsing import parse_html, texts_in
from webstudy.pages.urls import web_url

MAX_DELAY = 10
"""A refresh after more seconds than this leaves time to read the page, so it is no redirect."""

_MAX_SCRIPT = 2000
_NOT_SHOWN = ("script", "style", "noscript", "template")
_COMMENTS = re.compile(r"^\s*(?://|<!--|-->).*$|/\*[\s\S]*?\*/", re.MULTILINE)
_SETS_LOCATION = re.compile(
    r"""
    (?:(?:window\.)?onload\s*=\s*(?:function\s*\(\)|\(\)\s*=>)\s*\{?\s*)?
    (?:(?:window|document|self|top|parent)\.)*location
    (?:(?:\.href)?\s*=|\.(?:replace|assign)\s*\()\s*
    (?P<quote>["'`])(?P<url>(?:\\/|[^"'`\\$\n])*)(?P=quote)
    [\s);}]*(?://.*)?
    """,
    re.VERBOSE,
)


def refresh_target(document: Document, url: str, base: str, refresh_header: str) -> str | None:
    """Gives the URL that a page's Refresh header or its `<meta>` refresh leads to."""
    if refresh_header:
        as_meta = parse_html(f'<meta http-equiv=refresh content="{escape(refresh_header)}">')
        target = _meta_refresh(as_meta, url)
        if target:
            return target
    document.remove("noscript meta")
    return _meta_refresh(document, base)


def scripted_redirect(document: Document) -> tuple[str, Element] | None:
    """Finds a script that does nothing but set `location`, on a page that has no text.

    It gives the target as it is written, and the element that holds the script.
    """
    body = document.find("body")
    if body is None or not document.select_one("script:not([src]), body[onload]"):
        return None
    if any(texts_in(body, without=_NOT_SHOWN)):
        return None
    scripts = [(x.text, x) for x in document.select("script:not([src])")]
    for code, element in (*scripts, (body.attr("onload") or "", body)):
        if len(code) <= _MAX_SCRIPT:
            found = _SETS_LOCATION.fullmatch(_COMMENTS.sub("", code).strip())
            if found:
                return found["url"].replace("\\/", "/"), element
    return None


def _meta_refresh(document: Document, base: str) -> str | None:
    try:
        refresh = document.meta_refresh(base)
    except ValueError:  # its URL cannot be read
        return None
    return web_url(refresh[1]) if refresh and refresh[0] <= MAX_DELAY else None
