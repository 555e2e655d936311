"""A news story, whatever format it came in."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5
from zlib import crc32

from webstudy.studies.feeds.body import plain_text

MAX_HEADLINE = 1000
UNTIL_FURTHER_NOTICE = "never"
"""The embargo of a story that has no time of release, or one that cannot be read."""
CANCELED = "canceled"
WITHHELD = "withheld"
"""The status of a story that is killed for good, and of one that is pulled but may come back."""

_EXCERPT_AS_HEADLINE = 80


class Unreadable(ValueError):
    """A story or a file cannot be read, and is skipped. The message tells the user why."""


class Attachment(NamedTuple):
    """A picture or an enclosure that goes with a story, and does not stand in its body."""

    url: str
    """An http(s) URL, or a path as the story's file has it, from that file's folder."""
    media_type: str = ""
    """As the source gives it. It is `image/*` for a picture of an unknown type."""
    caption: str = ""
    credit: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Story:
    """A news story as it was read from a source.

    Dates are like `2026-01-31T12:00:00Z`, or empty, so that they sort as text. For that, one with
    no zone is taken for UTC. Whatever goes out must have it `as_stated`.
    """

    headline: str
    body: str
    """The text, in the subset of XHTML that the module `body` writes."""
    guid: str = ""
    series: str = ""
    """The id that all its versions share, if the source gives each of them a guid of its own."""
    link: str = ""
    byline: str = ""
    supplier: str = ""
    language: str = ""
    categories: tuple[str, ...] = ()
    published: str = ""
    updated: str = ""
    embargo: str = ""
    """The time before which it must not go out, or `UNTIL_FURTHER_NOTICE`."""
    expires: str = ""
    status: str = ""
    """It is `CANCELED` or `WITHHELD` for a kill, which may lack a headline and a body."""
    serial: int = 0
    """The source's own number for this version of the story, if it counts them."""
    abstract: str = ""
    copyright: str = ""
    usage_terms: str = ""
    notes: str = ""
    """The editor's notes, which are not for publication."""
    urgency: int | None = None
    """From 1, the most urgent, to 9."""
    attachments: tuple[Attachment, ...] = ()
    vague_dates: dict[str, str] = field(default_factory=dict, compare=False)
    """For each of its dates that is only a day or a local time, that day or time."""

    def as_stated(self, date: str) -> str:
        """Gives one of its dates with no more than the source has said, such as `2026-01-31`."""
        return self.vague_dates.get(date, date)

    @property
    def is_withdrawn(self) -> bool:
        """True for a kill: a notice that the story with this guid must not be used."""
        return bool(self.status)

    @property
    def text(self) -> str:
        return plain_text(self.body)

    @property
    def word_hashes(self) -> set[str]:
        """The different words of its text, as hashes that are short enough to keep for a year."""
        words = set(self.text.casefold().split())
        return {f"{crc32(word.encode(errors='replace')) & 0xFFFF:04x}" for word in words}


@dataclass(frozen=True, slots=True, kw_only=True)
class StoryCopy(Story):
    """One source's copy of a story, with what the state knows of it. Templates see this."""

    key: str
    id: str
    """The story's id, which all its copies share."""
    version: str
    revision: int
    """This is 0 at first, and rises with each correction."""
    earlier: frozenset[str]
    """The versions that it corrects. Its own is among them if only its terms have changed."""
    date: str
    """When its source says that it was last changed, as stated. It may be empty."""
    timestamp: str
    """That date if it has a zone, or else when it was received, for a format that needs one."""
    seen: int
    """The last run in which it was in its source."""
    origin: str
    """The file or URL that it was read from."""

    def corrects(self, revision: int, version: str) -> bool:
        """True if this copy replaces the given revision and version of its story."""
        return self.revision > revision and version in self.earlier

    @property
    def uri(self) -> str:
        return urn(self.id)


def urn(name: str) -> str:
    """Returns a `urn:uuid:` that is always the same for the same name."""
    return uuid5(NAMESPACE_URL, f"webstudy:makefeed:{name}").urn


def headline_or_excerpt(given: str, body: str) -> str:
    """Returns the given headline, or the body's first words for a story that has none."""
    if len(given) > MAX_HEADLINE:
        raise Unreadable(f"its headline has over {MAX_HEADLINE:,} characters")
    text = given or excerpt(plain_text(body), _EXCERPT_AS_HEADLINE)
    if not text:
        raise Unreadable("it has neither a headline nor a text")
    return text


def excerpt(text: str, length: int) -> str:
    """Returns about the first `length` characters of a text, cut at the end of a word."""
    start = " ".join(text[: length + 1].split())
    return start if len(text) <= length else f"{start.rsplit(' ', 1)[0]}…"


def language_tag(tag: str) -> str:
    """Returns a well-formed language tag, or "" for anything else."""
    tag = tag.strip().replace("_", "-")
    return tag if re.fullmatch(r"[A-Za-z]{2,8}(-[A-Za-z0-9]{1,8})*", tag) else ""


def has_zone(date: str) -> bool:
    """True for a date as it is stated, unless it is empty, only a day, or a local time."""
    return date.endswith("Z")


def iso_timestamp(moment: datetime) -> str:
    """Formats a moment as a story's dates are, as in `2026-01-31T12:00:00Z`."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
