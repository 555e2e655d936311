"""Reads an engine's reply into hits, or into the reason why there are none."""

import re
import time
from typing import Any, NamedTuple
from urllib.parse import quote

from scrapy.http import Response

from webstudy.items import Hit
from webstudy.pages.challenges import has_challenge_header, is_challenge, is_refusal
from webstudy.pages.headers import header, retry_after
from webstudy.pages.parsing import parse_html
from webstudy.pages.urls import absolute_url
from webstudy.reporting.text import printable
from webstudy.search.engine import Engine
from webstudy.search.selecting import FIELDS, Reply
from webstudy.tables.text import visible_text

OK = "ok"
MAX_ENTRIES = 1000
MAX_SNIPPET = 500

_USUAL_HOLD = 60
_ESCAPED_HIGHLIGHT = re.compile("</?strong>")


class Reading(NamedTuple):
    """What came of one page of results. `status` is "ok", or says what went wrong."""

    status: str
    hits: tuple[Hit, ...] = ()
    entries: int = 0
    """How many results the reply had, usable or not."""
    has_more: bool = False
    hold: float = 0
    """Seconds for which the engine wants no further request."""


_CHALLENGED = Reading("blocked: a challenge page")


def read_reply(engine: Engine, response: Response) -> Reading:
    """Reads one page of results. A challenge page is reported as such, never as "no results"."""
    hold = _hold(response)
    # Results in JSON or XML may quote a challenge, so only their headers are judged up front.
    is_blocked = is_challenge if engine.format == "html" else has_challenge_header
    if response.status < 400 and is_blocked(response):
        return _CHALLENGED
    try:
        reply = Reply(engine, response)
        hold = max(hold, float(reply.text(engine.backoff) or 0))
        error, is_throttled = reply.text(engine.error), bool(reply.select(engine.throttled))
        if response.status >= 400 or error or is_throttled:
            return _refusal(response, error, is_throttled, hold)
        entries = reply.select(engine.results)
        is_known_empty = bool(reply.select(engine.empty)) or (
            engine.format == "json" and entries == []
        )
        if not is_known_empty and not (isinstance(entries, list) and entries):
            raise ValueError("it has no results, and does not say that there are none")
        entries = entries[:MAX_ENTRIES] if isinstance(entries, list) else None
        hits = tuple(
            filter(None, (_hit(engine, reply, entry, response.url) for entry in entries or ()))
        )
        if entries and not hits:
            raise ValueError("none of its results has a URL")
        has_more = bool(reply.select(engine.more)) if engine.more else True
    except (ValueError, RecursionError) as error:
        if response.status >= 400:
            return _refusal(response, "", False, hold)
        if is_challenge(response):
            return _CHALLENGED
        return Reading(printable(f"garbled: {error}")[:200], hold=hold)
    return Reading(OK, hits, len(entries or ()), has_more, hold)


def _refusal(response: Response, error: str, is_throttled: bool, hold: float) -> Reading:
    status = response.status
    bad_status = f"status {status}" if status >= 400 else ""
    why = printable(", ".join(filter(None, (bad_status, error))))[:200]
    if is_throttled or status == 429 or (hold and status in (403, 503)):
        return Reading(f"throttled: {why}", hold=hold or _USUAL_HOLD)
    is_blocked = is_refusal(response)
    return Reading(f"{'blocked' if is_blocked else 'error'}: {why}", hold=hold)


def _hold(response: Response) -> float:
    """Returns the seconds for which the response's headers ask us to send no request."""
    reset = header(response, "X-RateLimit-Reset")
    is_spent = header(response, "X-RateLimit-Remaining") == "0" and reset.isdecimal()
    return max(0, retry_after(response), float(reset) - time.time() if is_spent else 0)


def _hit(engine: Engine, reply: Reply, entry: Any, base: str) -> Hit | None:
    if entry is None:
        return None
    texts = {name: reply.text(engine.fields.get(name, ""), entry) for name in FIELDS}
    for name in set(engine.html) & set(texts):
        body = parse_html(f"<body>{texts[name]}")
        body.remove("script, style")
        # Xapian's Omega escapes its highlighting twice.
        texts[name] = _ESCAPED_HIGHLIGHT.sub("", visible_text(body.root) if body.root else "")
    address = texts["url"].strip()
    if address and engine.link:
        written = {"{url}": address, "{url_}": address.replace(" ", "_")}
        address = re.sub(r"\{url_?\}", lambda x: quote(written[x[0]], "/:(),;!*@$'"), engine.link)
    url = absolute_url(address, base) if address else None
    if url is None or not url.startswith(("http://", "https://")):
        return None
    title, snippet = printable(texts["title"]), printable(texts["snippet"])
    snippet = snippet if len(snippet) <= MAX_SNIPPET else snippet[: MAX_SNIPPET - 1] + "…"
    return Hit(url, title or url, snippet, texts["doi"].strip())
