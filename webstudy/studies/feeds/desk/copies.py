"""Stores a source's copy of a story, and decides whether it is new, known or a correction.

Each stored copy lists the versions that it replaces. A feed that was sent one of those versions is
owed the copy as a correction, and a feed that was sent another source's wording is not.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from webstudy.studies.feeds.desk.identity import Fingerprints, digest, is_different_story
from webstudy.studies.feeds.desk.versions import IncomingCopy, Recency, oldest_first
from webstudy.studies.feeds.readers.collector import is_in_future
from webstudy.studies.feeds.state import CopyRow, FeedState
from webstudy.studies.feeds.story import Story

_MAX_EARLIER_VERSIONS = 200


class CopyWriter:
    """Writes the stories of one run into the state. Kills are `kills.KillWriter`'s part.

    `source_of` names the source of an origin, or returns "" if that is no longer configured.
    """

    def __init__(self, state: FeedState, source_of: Callable[[str], str]) -> None:
        self._state = state
        self._source_of = source_of

    def store(self, key: str, versions: list[IncomingCopy], excluded_story: str = "") -> None:
        """Stores the latest of the versions that a source now has under one key.

        A folder may hold a story and its correction side by side. The latest is stored as a
        correction of the others, except of those that merely reuse its id: each of these is stored
        as a story of its own. `excluded_story` is the id of a story that these are known not to be.
        """
        if not versions:
            return
        *older, latest = oldest_first(versions)
        unrelated = [
            each
            for each in older
            if is_different_story(each.story, latest.story, bool(each.fingerprints.guid))
        ]
        replaced = {each.version for each in older if each not in unrelated}
        story_id = self._store_one(key, latest, replaced, excluded_story)
        for each in older:
            if each in unrelated:
                self._store_one(digest(key, each.version), each, set(), excluded_story=story_id)
            else:  # another source may still send this wording
                self._state.add_fingerprints(each.fingerprints.all, story_id)

    def story_id_for(self, fingerprints: Fingerprints, excluded_story: str = "") -> str:
        """Returns the id of the known story that has one of these fingerprints, or else a new id.

        A weak match does not count if the source itself tells the two apart: two items "Tides" with
        the same text are two stories if their feed gives them different ids.
        """
        for fingerprint in fingerprints.all:
            story_id = self._state.story_with_fingerprint(fingerprint)
            if not story_id or story_id == excluded_story:
                continue
            if fingerprint in fingerprints.strong:
                return story_id
            rows = self._state.rows("story", story_id)
            if not any(_source_distinguishes(fingerprints, row) for row in rows):
                return story_id
        return digest("story", fingerprints.key, fingerprints.version)

    def new_row(
        self, key: str, story_id: str, incoming: IncomingCopy, replaced: list[str]
    ) -> CopyRow:
        """Makes the row of a version that has just arrived.

        If it has `replaced` other versions, its revision is one above any that the story has had.
        """
        revision = 0
        if replaced:
            rows = self._state.rows("story", story_id)
            revision = max((row.revision for row in rows), default=0) + 1
        return CopyRow(
            key=key,
            story=story_id,
            version=incoming.version,
            revision=revision,
            earlier=join_versions(replaced),
            date=incoming.date,
            written=incoming.file_time,
            received=self._state.run,
            seen=self._state.run,
            origin=incoming.origin,
            scope=incoming.fingerprints.scope,
            guid=incoming.fingerprints.guid,
            link=incoming.fingerprints.link,
        )

    def _store_one(
        self, key: str, incoming: IncomingCopy, replaced: set[str], excluded_story: str
    ) -> str:
        """Stores one copy, and returns its story's id. What is already under its key decides:

        the same version      It is unchanged, and is only marked as seen.
        a later version       It is out of date, and is ignored.
        a different story     The source has reused the key. The old story moves to another key.
        an earlier version    It is a correction. So is a story that replaces its withholding.
        nothing               It is a new story, or a copy of one that another source has.
        """
        state = self._state
        stored = state.row(key)
        if stored and not stored.is_a_kill:
            if stored.version == incoming.version:
                self._refresh(stored, incoming)
                return stored.story
            if _is_replaced_version(incoming, stored):
                return stored.story
            old = state.full_story(key)
            if old and is_different_story(old, incoming.story, bool(incoming.fingerprints.guid)):
                state.put(stored._replace(key=digest(key, stored.version)), old)
                excluded_story = stored.story
                stored = None
            elif self._stored_story_if_later(incoming, stored):
                state.add_fingerprints(incoming.fingerprints.all, stored.story)
                return stored.story

        if stored:
            story_id = stored.story
            corrected = [stored]
        else:
            story_id = self.story_id_for(incoming.fingerprints, excluded_story)
            corrected = list(self._copies_corrected_by(incoming, story_id))
        state.add_fingerprints(incoming.fingerprints.all, story_id)
        earlier = [version for row in corrected for version in (*row.earlier.split(), row.version)]
        earlier += sorted(replaced - set(earlier))
        earlier = [version for version in earlier if version != incoming.version]
        state.put(self.new_row(key, story_id, incoming, earlier), incoming.story)
        return story_id

    def _refresh(self, stored: CopyRow, incoming: IncomingCopy) -> None:
        """Marks an unchanged copy as seen in this run, and takes over its metadata.

        The same words may come with out-of-date metadata. If version 2 only extended the embargo,
        then version 1 turning up again must not shorten it.
        """
        row = stored._replace(seen=self._state.run, origin=incoming.origin)
        later = self._stored_story_if_later(incoming, stored)
        if not later:
            self._take_terms(row, incoming)
            return
        embargo = max(later.embargo, incoming.story.embargo)
        story = replace(incoming.story, embargo=embargo, serial=later.serial, updated=later.updated)
        self._state.put(row, replace(story, usage_terms=later.usage_terms))

    def _take_terms(self, row: CopyRow, incoming: IncomingCopy) -> None:
        """Stores the same words again. New usage terms or a new embargo make them a correction."""
        story = incoming.story
        terms, embargo = self._state.terms_of(row)
        has_new_terms = story.usage_terms != (terms or "")
        if has_new_terms:
            recency = Recency(self._state.stored_story(row).serial, row.date, row.written)
            if terms is None:
                has_new_terms = incoming.recency.compare(recency) > 0
            elif recency.is_later_than(incoming.recency):  # a file that was left behind
                story = replace(story, usage_terms=terms)
                has_new_terms = False
        if has_new_terms or (story.embargo > embargo and is_in_future(story.embargo)):
            row = self.new_row(row.key, row.story, incoming, [*row.earlier.split(), row.version])
        self._state.put(row._replace(date=incoming.date), story)

    def _stored_story_if_later(self, incoming: IncomingCopy, stored: CopyRow) -> Story | None:
        """Returns the stored story if its version number or its time of change is the later one."""
        if not incoming.story.serial and incoming.date >= stored.date:  # saves most a query
            return None
        story = self._state.stored_story(stored)
        of_incoming = Recency(incoming.story.serial, incoming.story.updated, 0)
        of_stored = Recency(story.serial, story.updated, 0)
        return story if of_incoming.compare(of_stored) < 0 else None

    def _copies_corrected_by(self, incoming: IncomingCopy, story_id: str) -> Iterator[CopyRow]:
        """Yields the copies under other keys that a newly arrived copy of the story corrects.

        Two sources often word one story differently, and that alone is no correction. It is one if

        - the new copy is in the same file as the old one, which has gone from it;
        - it has the same guid and a later date; or
        - it has the same guid and link, and the old copy's source is no longer configured, as when
          a feed has moved to a new URL.
        """
        guid = incoming.fingerprints.guid
        link = incoming.fingerprints.link
        for other in self._state.rows("story", story_id):
            is_overwritten = other.origin == incoming.origin and other.seen < self._state.run
            is_later = guid and other.guid == guid and "" < other.date < incoming.date
            is_same_item = other.guid == guid and other.link == link
            has_moved = is_same_item and not self._source_of(other.origin)
            if (is_overwritten or is_later or has_moved) and incoming.version not in other.earlier:
                yield other


def join_versions(versions: Iterable[str]) -> str:
    """Formats the versions that a copy has replaced for `CopyRow.earlier`. The last 200 stay."""
    unique = list(dict.fromkeys(versions))
    return " ".join(unique[-_MAX_EARLIER_VERSIONS:])


def _is_replaced_version(incoming: IncomingCopy, stored: CopyRow) -> bool:
    """True if a version that was corrected has come back, from a cache or a forgotten file.

    With a later date or file time it does count, since the source has then undone its correction.
    """
    is_older = (incoming.date, incoming.file_time) < (stored.date, stored.written)
    return is_older and incoming.version in stored.earlier


def _source_distinguishes(fingerprints: Fingerprints, other: CopyRow) -> bool:
    """True if one source gives two copies different guids or, without a guid, different links."""
    if fingerprints.scope != other.scope:
        return False
    if fingerprints.guid:
        return other.guid not in ("", fingerprints.guid)
    return bool(fingerprints.link) and other.link not in ("", fingerprints.link)
