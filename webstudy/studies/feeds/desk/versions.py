"""Tells which of two versions of a story is the later one.

Files arrive out of order, caches serve old versions, and many sources give no dates. So there are
three kinds of evidence, and the most reliable one that both versions have decides.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from webstudy.studies.feeds.desk.identity import Fingerprints
from webstudy.studies.feeds.story import Story, iso_timestamp


class Recency(NamedTuple):
    """The evidence of how recent a version is, the most reliable first."""

    serial: int
    """The source's own version number, or 0 if it has none."""
    date: str
    """When the source says that it changed or published the story, or empty."""
    file_time: float
    """When its file was written, or the `Last-Modified` of its URL."""

    def compare_serials(self, other: "Recency") -> int:
        """Returns 1 if this is later, -1 if it is earlier, and 0 if the numbers do not tell."""
        if not self.serial or not other.serial or self.serial == other.serial:
            return 0
        return 1 if self.serial > other.serial else -1

    def compare_dates(self, other: "Recency") -> int:
        """Compares by date, with the results of `compare_serials`.

        A date in the future says when a story is due, not when it was written, so it tells nothing.
        """
        if not self.date or not other.date or self.date == other.date:
            return 0
        if max(self.date, other.date) > iso_timestamp(datetime.now(UTC)):
            return 0
        return 1 if self.date > other.date else -1

    def compare(self, other: "Recency") -> int:
        """Compares by what the source itself says: the version numbers, or else the dates."""
        return self.compare_serials(other) or self.compare_dates(other)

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


def oldest_first(versions: Iterable[IncomingCopy]) -> list[IncomingCopy]:
    """Sorts by version number if all have one, then by date if all have one.

    Ties keep the order in which they were read, and files are read oldest first.
    """
    ordered = list(versions)
    if all(each.date for each in ordered):
        ordered.sort(key=lambda each: each.date)
    if all(each.story.serial for each in ordered):
        ordered.sort(key=lambda each: each.story.serial)
    return ordered
