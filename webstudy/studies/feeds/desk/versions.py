"""Tells which of two versions of a story is the later one.

Files arrive out of order, caches serve old versions, and many sources give no dates. So there are
three kinds of evidence, and the most reliable one that both versions have decides.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from webstudy.studies.feeds.desk.identity import Fingerprints, digest
from webstudy.studies.feeds.state import CopyRow, FeedState
from webstudy.studies.feeds.story import Story, iso_timestamp

_MAX_EARLIER_VERSIONS = 200


class Recency(NamedTuple):
    """The evidence of how recent a version is, the most reliable first."""

    serial: int
    """The source's own version number, or 0 if it has none."""
    date: str
    """When the source says that it changed or published the story, or empty."""
    file_time: float
    """When its file was written, or the `Last-Modified` of its URL."""

    @classmethod
    def of_row(cls, row: CopyRow, state: FeedState) -> "Recency":
        return cls(state.stored_story(row).serial, row.date, row.written)

    def compare_serials(self, other: "Recency") -> int:
        """Returns 1 if this is later, -1 if it is earlier, and 0 if the numbers do not tell."""
        if not self.serial or not other.serial or self.serial == other.serial:
            return 0
        return 1 if self.serial > other.serial else -1

    def compare_dates(self, other: "Recency") -> int:
        """Compares by date, with the results of `compare_serials`."""
        if self.date == other.date or not (_is_past(self.date) and _is_past(other.date)):
            return 0
        return 1 if self.date > other.date else -1

    def compare(self, other: "Recency") -> int:
        """Compares by what the source itself says: the version numbers, or else the dates."""
        return self.compare_serials(other) or self.compare_dates(other)

    def is_in_sequence(self, other: "Recency") -> bool:
        """True if the numbers make two versions one story's. Wires reuse an id after a day."""
        by_number = self.compare_serials(other)
        by_date = self.compare_dates(other)
        if not by_date:
            return by_number > 0
        gap = datetime.fromisoformat(self.date) - datetime.fromisoformat(other.date)
        return by_number == by_date and abs(gap) < timedelta(days=1)

    def starts_again(self, other: "Recency") -> bool:
        """True if this has the other's version number, or a lower one but a later date."""
        is_lower = self.compare_serials(other) < 0
        return self.serial == other.serial > 0 or (is_lower and self.compare_dates(other) > 0)

    def is_later_than(self, other: "Recency") -> bool:
        """True if the source says that this is later or, where it does not say, the file is."""
        order = self.compare(other)
        return order > 0 if order else self.file_time > other.file_time


class IncomingCopy(NamedTuple):
    """A story or a kill that was read in this run, before it is matched with the state."""

    story: Story
    fingerprints: Fingerprints
    origin: str
    file_time: float

    @property
    def version(self) -> str:
        return self.fingerprints.version

    @property
    def date(self) -> str:
        return self.story.updated or self.story.published

    @property
    def recency(self) -> Recency:
        return Recency(self.story.serial, self.date, self.file_time)

    def as_row(self, story_id: str, run: int) -> CopyRow:
        """Makes the row of a copy or a kill that has just arrived, and replaces nothing."""
        fingerprints = self.fingerprints
        return CopyRow(
            key=digest(fingerprints.name, story_id, self.version, self.story.status),
            story=story_id,
            version=self.version,
            revision=0,
            earlier="",
            date=self.date,
            written=self.file_time,
            received=run,
            seen=run,
            origin=self.origin,
            scope=fingerprints.scope,
            guid=fingerprints.guid,
            link=fingerprints.link,
            status=self.story.status,
            name=fingerprints.name,
            series=fingerprints.series,
        )


def join_versions(versions: Iterable[str]) -> str:
    """Formats versions for `CopyRow.earlier`. The last 200 stay."""
    unique = list(dict.fromkeys(versions))
    return " ".join(unique[-_MAX_EARLIER_VERSIONS:])


def oldest_first(versions: Iterable[IncomingCopy]) -> list[IncomingCopy]:
    """Sorts by version number if all have one, then by date if all have one, then by file time.

    Ties keep the order in which they were read.
    """
    ordered = sorted(versions, key=lambda each: each.file_time)
    if all(_is_past(each.date) for each in ordered):
        ordered.sort(key=lambda each: each.date)
    if all(each.story.serial for each in ordered):
        ordered.sort(key=lambda each: each.story.serial)
    return ordered


def _is_past(date: str) -> bool:
    """A date in the future says when a story is due, not when it was written. It tells nothing."""
    return "" < date <= iso_timestamp(datetime.now(UTC))
