"""Stores a source's copy of a story, and decides whether it is new, known or a correction.

Each stored copy lists the versions that it replaces. A feed that was sent one of those versions is
owed the copy as a correction, and a feed that was sent another source's wording is not.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from webstudy.studies.feeds.desk.kills import KillWriter
from webstudy.studies.feeds.desk.matching import StoryMatcher, has_same_id
from webstudy.studies.feeds.desk.versions import IncomingCopy, Recency, join_versions
from webstudy.studies.feeds.readers.collector import is_in_future
from webstudy.studies.feeds.state import CopyRow, FeedState
from webstudy.studies.feeds.story import Story


class CopyWriter:
    """Writes the copies of one run into the state, those of killed stories too."""

    def __init__(
        self,
        state: FeedState,
        matcher: StoryMatcher,
        kills: KillWriter,
        source_of: Callable[[str], str],
    ) -> None:
        self._state = state
        self._matcher = matcher
        self._kills = kills
        self._source_of = source_of

    def store(self, incoming: IncomingCopy, following: list[IncomingCopy]) -> None:
        """Stores one copy. The copy that its source had of the story decides how:

        the same version      It is unchanged, and is only marked as seen.
        a later version       It is out of date, and is recorded as replaced.
        an earlier version    It is a correction. So is the release of a withheld story.
        none                  It is a new story, or a copy of one that another source has.

        `following` are the later items that the source has under the same id.
        """
        state = self._state
        story_id = self._matcher.story_of(incoming)
        rows = state.rows("story", story_id)
        copies = [row for row in rows if not row.is_a_kill]
        stored = next((row for row in copies if self._matcher.is_own(incoming, row)), None)
        if stored and _is_leftover(incoming, stored, following):
            return
        later = stored and self._stored_story_if_later(incoming, stored)
        is_unchanged = stored and stored.version == incoming.version
        if stored and not is_unchanged and (later or _has_come_back(incoming, stored)):
            self._record_as_replaced(stored, incoming.version)
            self._kills.keep_in_force(incoming, rows)
            return

        released = [] if later else self._kills.released_by(incoming, rows)
        if stored and is_unchanged and not released:
            self._refresh(stored, incoming, later)
        else:
            corrected = [stored] if stored else [x for x in copies if self._corrects(incoming, x)]
            self._write(incoming, story_id, stored, corrected + released)
        for kill in released:
            state.delete(kill)
        self._kills.keep_in_force(incoming, [row for row in rows if row not in released])

    def _write(
        self, incoming: IncomingCopy, story_id: str, stored: CopyRow | None, replaced: list[CopyRow]
    ) -> None:
        """Stores a new version, which is a revision above the copies and kills that it replaces."""
        row = incoming.as_row(story_id, self._state.run)
        if stored:
            row = row._replace(key=stored.key, name=stored.name)
        if replaced:
            earlier = (x for old in replaced for x in (*old.earlier.split(), old.version))
            row = row._replace(
                earlier=join_versions(x for x in earlier if x != incoming.version),
                revision=self._state.next_revision(story_id),
            )
        self._state.put(row, incoming.story)

    def _record_as_replaced(self, stored: CopyRow, version: str) -> None:
        """Makes a copy correct a version that arrives late, which another source may have sent."""
        if version in stored.versions:
            return
        row = stored._replace(earlier=join_versions([version, *stored.earlier.split()]))
        if stored.version not in stored.earlier:  # or its new terms would be sent again
            row = row._replace(revision=self._state.next_revision(row.story))
        self._state.put_row(row)

    def _refresh(self, stored: CopyRow, incoming: IncomingCopy, later: Story | None) -> None:
        """Marks an unchanged copy as seen in this run, and takes over its metadata.

        The same words may come with out-of-date metadata. If version 2 only extended the embargo,
        then version 1 turning up again must not shorten it.
        """
        series = incoming.fingerprints.series
        row = stored._replace(seen=self._state.run, origin=incoming.origin, series=series)
        if not later:
            self._take_terms(row, incoming)
            return
        embargo = max(later.embargo, incoming.story.embargo)
        story = replace(incoming.story, embargo=embargo, serial=later.serial, updated=later.updated)
        vague = later.vague_dates | story.vague_dates
        self._state.put(row, replace(story, usage_terms=later.usage_terms, vague_dates=vague))

    def _take_terms(self, row: CopyRow, incoming: IncomingCopy) -> None:
        """Stores the same words again. New usage terms or a new embargo make them a correction."""
        state = self._state
        story = incoming.story
        terms, embargo = state.terms_of(row)
        has_new_terms = story.usage_terms != (terms or "")
        if has_new_terms:
            recency = Recency.of_row(row, state)
            if terms is None:
                has_new_terms = incoming.recency.compare(recency) > 0
            elif recency.is_later_than(incoming.recency):  # a file that was left behind
                story = replace(story, usage_terms=terms)
                has_new_terms = False
        if has_new_terms or (story.embargo > embargo and is_in_future(story.embargo)):
            row = row._replace(
                earlier=join_versions(row.versions),
                revision=state.next_revision(row.story),
                written=incoming.file_time,
                received=state.run,
            )
        state.put(row._replace(date=incoming.date), story)

    def _stored_story_if_later(self, incoming: IncomingCopy, stored: CopyRow) -> Story | None:
        """Returns the stored story if its version number or its time of change is the later one."""
        if not incoming.story.serial and incoming.date >= stored.date:  # saves most a query
            return None
        story = self._state.stored_story(stored)
        of_incoming = Recency(incoming.story.serial, incoming.story.updated, 0)
        date = story.updated if _have_comparable_dates(incoming.story, story) else ""
        of_stored = Recency(story.serial, date, 0)
        return story if of_incoming.compare(of_stored) < 0 else None

    def _corrects(self, incoming: IncomingCopy, other: CopyRow) -> bool:
        """True if a newly arrived copy corrects one that the story has under another name.

        Two sources often word one story differently, and that alone is no correction. It is one if

        - the new copy is in the same file as the old one, which has gone from it;
        - it has the same id and a later date; or
        - it has the same guid and link, and the old copy's source is no longer configured, as when
          a feed has moved to a new URL.
        """
        fingerprints = incoming.fingerprints
        is_overwritten = other.origin == incoming.origin and other.seen < self._state.run
        by_date = incoming.recency.compare_dates(Recency(0, other.date, 0))
        is_later = has_same_id(fingerprints, other) and by_date > 0
        is_same_item = other.guid == fingerprints.guid and other.link == fingerprints.link
        has_moved = is_same_item and not self._source_of(other.origin)
        return (is_overwritten or is_later or has_moved) and incoming.version not in other.earlier


def _have_comparable_dates(one: Story, other: Story) -> bool:
    """False if two times of change are so close that a missing zone or hour could reverse them.

    That is so when a source has just been given its zone, and its stored dates have none.
    """
    if not (one.updated and other.updated):
        return False
    are_of_one_kind = len(one.as_stated(one.updated)) == len(other.as_stated(other.updated))
    gap = datetime.fromisoformat(one.updated) - datetime.fromisoformat(other.updated)
    return are_of_one_kind or abs(gap) >= timedelta(days=1)


def _is_leftover(incoming: IncomingCopy, stored: CopyRow, following: list[IncomingCopy]) -> bool:
    """True for a known version that lies beside a later item, which speaks for the story."""
    later = [x for x in following if x.fingerprints.name == incoming.fingerprints.name]
    versions = {each.version for each in later if not each.story.is_withdrawn}
    if incoming.version == stored.version:
        return incoming.version in versions
    return incoming.version in stored.versions and stored.version in versions


def _has_come_back(incoming: IncomingCopy, stored: CopyRow) -> bool:
    """True if a version that was corrected is back, from a cache or a forgotten file.

    With a later date or file time it does count, since the source has then undone its correction.
    """
    is_older = Recency(0, stored.date, stored.written).is_later_than(incoming.recency)
    return is_older and incoming.version in stored.versions
