"""Puts the versions of a story in order, and says which of them a kill is meant for."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from webstudy.studies.feeds.desk.identity import Marks
from webstudy.studies.feeds.story import WITHHELD, Story, stamp


class Told(NamedTuple):
    """A story, or its kill, as one document tells it."""

    story: Story
    marks: Marks
    origin: str
    written: float

    @property
    def date(self) -> str:
        return self.story.updated or self.story.published

    @property
    def age(self) -> "Age":
        return Age(self.story.serial, self.date, self.written)


class Age(NamedTuple):
    """What tells a later version from an earlier one, the surest first. Any may be unknown."""

    serial: int
    date: str
    written: float

    def by_serial(self, other: "Age") -> int:
        """Gives 1 if this is the later one, -1 if it is the earlier one, and 0 if that is open."""
        is_known = self.serial and other.serial
        return (self.serial > other.serial) - (self.serial < other.serial) if is_known else 0

    def by_date(self, other: "Age") -> int:
        """Compares as `by_serial` does. A date in the future says when a story is due, no more."""
        is_known = (
            self.date and other.date and max(self.date, other.date) <= stamp(datetime.now(UTC))
        )
        return (self.date > other.date) - (self.date < other.date) if is_known else 0

    def is_later_than(self, other: "Age") -> bool:
        order = self.by_serial(other) or self.by_date(other)
        return order > 0 if order else self.written > other.written


class Kill(NamedTuple):
    """A kill, with the versions of its story that were known before it came."""

    status: str
    age: Age
    versions: Collection[str]

    def spares(self, told: Told) -> bool:
        """Says whether a version came after this kill, so that the kill is not meant for it.

        In doubt it did not, since to send a killed story is worse than to keep one back.
        """
        age = told.age
        is_temporary = self.status == WITHHELD
        by_serial = age.by_serial(self.age)
        by_date = age.by_date(self.age)
        is_a_later_file = age.written > self.age.written
        if told.marks.version in self.versions:
            is_released = by_serial > 0 or (not by_serial and by_date >= 0 and is_a_later_file)
            return is_temporary and is_released
        if by_serial or by_date:
            return (by_serial or by_date) > 0
        # A kill that has not met its story yet may merely have overtaken it.
        return is_a_later_file and (is_temporary or bool(self.versions))


def in_order(versions: Iterable[Told]) -> list[Told]:
    """Sorts by the source's numbers and dates where all have one. The files' order breaks ties."""
    ordered = list(versions)
    if all(each.date for each in ordered):
        ordered.sort(key=lambda each: each.date)
    if all(each.story.serial for each in ordered):
        ordered.sort(key=lambda each: each.story.serial)
    return ordered
