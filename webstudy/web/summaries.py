"""Reads from a run's summary.json what the list of runs says of it, whatever the kind of run.

The file may be of an earlier release or of a user's spider, so no key is taken for granted.
"""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple, TypeVar

from webstudy.runs.formatting import counted

_Value = TypeVar("_Value")

_REFUSED_AS_PRIVATE = re.compile("(?:is a|has the) private address")


class RunKind(StrEnum):
    """What the list of runs can be filtered by."""

    CENSUS = "census"
    SERIES = "series"
    COMPARISON = "comparison"
    CHECK = "link check"
    MIRROR = "mirror"
    SEARCH = "search"
    FEEDS = "MakeFeed"
    OTHER = "other"


# The keys of a summary, and the arguments in the note of a run that has none. The first fit wins.
_KEYS_OF_KIND = {
    RunKind.COMPARISON: {"old"},
    RunKind.CENSUS: {"groups", "source", "domains", "range", "tld", "crawl"},
    RunKind.CHECK: {"references", "url", "root"},
    RunKind.SEARCH: {"queries", "q"},
    RunKind.FEEDS: {"feeds", "config"},
}


class Caveat(NamedTuple):
    """Why a run that has reached its end is not plainly complete."""

    label: str
    sentence: str


def value_at(document: object, kind: type[_Value], *keys: str | int) -> _Value:
    """Returns what the keys lead to in some JSON, or an empty `kind` if that is of another type."""
    for key in keys:
        try:
            document = document[key]  # type: ignore[index]
        except (LookupError, TypeError):
            return kind()
    return document if isinstance(document, kind) else kind()


def kind_with(keys: Collection[str]) -> RunKind:
    """Tells the kind of a run by the keys of its summary, or by the names of its arguments."""
    fitting = (kind for kind, own in _KEYS_OF_KIND.items() if not own.isdisjoint(keys))
    return next(fitting, RunKind.OTHER)


def start_in(facts: object) -> datetime | None:
    """Finds when a run began, in its summary or among the facts of its store."""
    places = (("times", "started"), ("started",), ("runs", 0, "started"))
    written = (value_at(facts, str, *keys) for keys in places)
    try:
        return datetime.fromisoformat(next(filter(None, written), "")).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def caveats_in(summary: object, results: object) -> Iterator[Caveat]:
    """Yields what a run has left out, or has doubts about. `results` is its results.json."""
    for doubt in value_at(summary, list, "doubts")[:1]:
        yield Caveat("doubtful", str(doubt))
    if problems := value_at(summary, int, "problem_count"):
        first = ": ".join(value_at(summary, str, "problems", 0, key) for key in ("where", "what"))
        count = f"{problems:,} problems. The first is" if problems > 1 else "one problem, which is"
        yield Caveat("with problems", f"The report lists {count} in {first}")
    notices = map(str, value_at(summary, list, "notices"))
    if limits := [notice for notice in notices if notice.startswith("a limit was hit")]:
        yield Caveat("cut at a limit", f"Not all was checked, as {'; '.join(limits)}.")
    if value_at(summary, int, "failures"):
        failed = {name: why for name, why in _engine_statuses(results) if why != "ok"}
        named = "; ".join(f"{name} ({why})" for name, why in failed.items())
        yield Caveat("engines failed", f"Results are missing from {named or 'some engines'}.")
    undelivered = sum(value_at(summary, int, "results", key) for key in ("failed", "held"))
    if undelivered:
        yield Caveat("feeds not delivered", f"It did not deliver {counted(undelivered, 'feed')}.")


def has_refused_private(summary: object, results: object) -> bool:
    """True if the run has not fetched something because that was at a private address."""
    failures = [*value_at(summary, list, "faults"), *(why for _, why in _engine_statuses(results))]
    return bool(
        value_at(summary, int, "outcomes", "private")
        or value_at(summary, int, "why_not_checked", "at a private address")
        or any(_REFUSED_AS_PRIVATE.search(str(why)) for why in failures)
    )


def _engine_statuses(results: object) -> Iterator[tuple[str, str]]:
    for engine in value_at(results, list, "engines"):
        yield value_at(engine, str, "name"), value_at(engine, str, "status")
