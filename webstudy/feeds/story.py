"""A story as a source tells it, whatever format it came in."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from uuid import NAMESPACE_URL, uuid5

from webstudy.feeds.body import plain_text

MAX_HEADLINE = 1000
WITHDRAWN = "never"
"""The embargo of a story that must not go out."""

_MADE_UP_HEADLINE = 80


class Unreadable(ValueError):
    """A story or a file that is set aside."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Story:
    """Dates are `2026-01-31T12:00:00Z` or empty, so that they sort as text."""

    headline: str
    body: str
    """As `feeds.body` writes it."""
    guid: str = ""
    link: str = ""
    byline: str = ""
    supplier: str = ""
    language: str = ""
    categories: tuple[str, ...] = ()
    published: str = ""
    updated: str = ""
    embargo: str = ""

    @property
    def text(self) -> str:
        return plain_text(self.body)


@dataclass(frozen=True, slots=True, kw_only=True)
class Copy(Story):
    """One source's telling of a story, with what the state knows of it."""

    key: str
    id: str
    """The story's, which all its copies share."""
    version: str
    revision: int
    """0 at first; higher with each correction."""
    earlier: frozenset[str]
    """The versions that it corrects."""
    date: str
    """When it was last changed, or else received."""
    seen: int
    origin: str

    def corrects(self, revision: int, version: str) -> bool:
        return self.revision > revision and version in self.earlier and version != self.version

    @property
    def uri(self) -> str:
        return urn(self.id)


def urn(name: str) -> str:
    return uuid5(NAMESPACE_URL, f"webstudy:makefeed:{name}").urn


def headline_of(given: str, body: str) -> str:
    """A story without a headline gets its first words."""
    if len(given) > MAX_HEADLINE:
        raise Unreadable(f"its headline has over {MAX_HEADLINE:,} characters")
    if not (text := given or opening(plain_text(body), _MADE_UP_HEADLINE)):
        raise Unreadable("it has neither a headline nor a text")
    return text


def opening(text: str, length: int) -> str:
    start = " ".join(text[: length + 1].split())
    return start if len(text) <= length else f"{start.rsplit(' ', 1)[0]}…"


def language_of(tag: str) -> str:
    tag = tag.strip().replace("_", "-")
    return tag if re.fullmatch(r"[A-Za-z]{2,8}(-[A-Za-z0-9]{1,8})*", tag) else ""


def date_of(text: str) -> str:
    """From ISO 8601 or the form of mail headers; empty for anything else. No zone means UTC."""
    try:
        moment = datetime.fromisoformat(text) if text[:4].isdigit() else parsedate_to_datetime(text)
        return stamp(moment.replace(tzinfo=moment.tzinfo or UTC))
    except (ValueError, OverflowError):
        return ""


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
