"""Reads an engine's reply into hits, or into the reason why there are none."""

import re
from typing import NamedTuple

from scrapy.http import Response

from webstudy.items import Hit
from webstudy.pages.challenges import has_challenge_header, is_challenge, is_refusal
from webstudy.runs.formatting import printable
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.hits import hit_of
from webstudy.studies.search.quotas import hold_of, interval_of
from webstudy.studies.search.selecting import Reply

OK = "ok"

_WAIT_IN_A_MESSAGE = re.compile(r"\bin (\d{1,9}) seconds?\b")


class Reading(NamedTuple):
    """What came of one page of results. `status` is "ok", or says what went wrong."""

    status: str
    hits: tuple[Hit, ...] = ()
    entries: int = 0
    """How many results the reply had, usable or not."""
    unread: int = 0
    """How many of those were past the number that was to be read."""
    has_more: bool | None = None
    """Whether it says that another page follows. It is None if the engine never says."""
    total: int | None = None
    is_incomplete: bool = False
    hold: float = 0
    """Seconds for which the engine wants no further request."""
    interval: float = 0
    """The seconds between requests that its headers allow, or 0 if they do not say."""

    @property
    def is_throttled(self) -> bool:
        return self.status.startswith("throttled")


_CHALLENGED = Reading("blocked: a challenge page")


def read_reply(engine: Engine, response: Response, most: int | None = None) -> Reading:
    """Reads one page of results, or its first `most` entries.

    A challenge page is reported as such, never as "no results".
    """
    return _reading(engine, response, most)._replace(interval=interval_of(response))


def _reading(engine: Engine, response: Response, most: int | None) -> Reading:
    hold = hold_of(response)
    # Results in JSON or XML may quote a challenge, so only their headers are judged up front.
    is_blocked = is_challenge if engine.format == "html" else has_challenge_header
    if response.status < 400 and is_blocked(response):
        return _CHALLENGED
    try:
        reply = Reply(engine, response)
        hold = max(hold, float(reply.text(engine.backoff) or 0))
        error = reply.text(engine.error)
        is_throttled = bool(reply.select(engine.throttled))
        if response.status >= 400 or error or is_throttled:
            return _refusal(response, error, is_throttled, hold)
        return _results(engine, reply, response.url, most)._replace(hold=hold)
    except (ValueError, RecursionError) as error:
        if response.status >= 400:
            return _refusal(response, "", False, hold)
        if is_challenge(response):
            return _CHALLENGED
        return Reading(printable(f"garbled: {error}")[:200], hold=hold)


def _results(engine: Engine, reply: Reply, base: str, most: int | None) -> Reading:
    found = reply.select(engine.results)
    entries = found if isinstance(found, list) else []
    is_known_empty = bool(reply.select(engine.empty)) or (engine.format == "json" and found == [])
    if not entries and not is_known_empty:
        raise ValueError("it has no results, and does not say that there are none")
    to_read = entries[:most]
    hits = tuple(filter(None, (hit_of(engine, reply, entry, base) for entry in to_read)))
    if entries and not hits:
        raise ValueError("none of its results has a URL")
    total = reply.text(engine.total).strip()
    return Reading(
        OK,
        hits,
        len(entries),
        unread=len(entries) - len(to_read),
        has_more=bool(reply.select(engine.more)) if engine.more else None,
        total=int(total) if total.isdecimal() else None,
        is_incomplete=bool(reply.select(engine.incomplete)),
    )


def _refusal(response: Response, error: str, is_throttled: bool, hold: float) -> Reading:
    status = response.status
    bad_status = f"status {status}" if status >= 400 else ""
    why = printable(", ".join(filter(None, (bad_status, error))))[:200]
    if is_throttled or status == 429 or (hold and status in (403, 503)):
        named = _WAIT_IN_A_MESSAGE.search(error)  # as Stack Exchange does for its daily quota
        return Reading(f"throttled: {why}", hold=hold or (int(named[1]) if named else 0))
    is_blocked = is_refusal(response)
    return Reading(f"{'blocked' if is_blocked else 'error'}: {why}", hold=hold)
