"""Stores a source's copy of a story, and decides whether it is new, known or a correction."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from webstudy.studies.feeds.desk.identity import Marks, digest, is_another
from webstudy.studies.feeds.desk.versions import Age, Told, in_order
from webstudy.studies.feeds.state import Row, State
from webstudy.studies.feeds.story import Story

_VERSIONS_REMEMBERED = 200


class Copies:
    """Puts the stories of one run into the state.

    `source_of` names the source of an origin, unless the configuration no longer has one.
    """

    def __init__(self, state: State, source_of: Callable[[str], str]) -> None:
        self._state = state
        self._source_of = source_of

    def take(self, key: str, versions: list[Told], unlike: str = "") -> None:
        """Stores the latest of the versions that one source has of a story, if it has any.

        A correction may lie beside what it corrects, so the later date or the later file counts.
        `unlike` is a story that it is known not to be.
        """
        if not versions:
            return
        *others, latest = in_order(versions)
        apart = [x for x in others if is_another(x.story, latest.story, bool(x.marks.guid))]
        earlier = {each.marks.version for each in others if each not in apart}
        story = self._put(key, latest, earlier, unlike)
        for each in others:
            if each in apart:
                self._put(digest(key, each.marks.version), each, set(), unlike=story)
            else:  # another source may bring these words yet
                self._state.mark(each.marks.all, story)

    def story_of(self, marks: Marks, unlike: str = "") -> str:
        """Returns the id of the known story that has one of these marks, or else a new id."""
        for mark in (*marks.certain, *marks.likely):
            story = self._state.marked(mark)
            if story and story != unlike:
                others = () if mark in marks.certain else self._state.rows("story", story)
                if not any(_are_told_apart(marks, other) for other in others):
                    return story
        return digest("story", marks.copy, marks.version)

    def new_row(self, key: str, story: str, told: Told, lineage: list[str]) -> Row:
        """Makes the row of a version that has just come. `lineage` are those that it replaces."""
        state = self._state
        marks = told.marks
        others = state.rows("story", story) if lineage else ()
        revision = max((row.revision for row in others), default=0) + 1 if lineage else 0
        times = told.date, told.written, state.run, state.run
        whence = told.origin, marks.scope, marks.guid, marks.link
        return Row(key, story, marks.version, revision, history(lineage), *times, *whence)

    def _put(self, key: str, told: Told, earlier: set[str], unlike: str) -> str:
        """Stores one copy, which corrects the `earlier` versions, and returns its story's id."""
        state = self._state
        marks = told.marks
        known = state.row(key)
        if known and known.version == marks.version and not known.status:
            row = known._replace(seen=state.run, origin=told.origin)
            later = self._overtaken_by(told, known)
            if later:  # its embargo may have been extended since
                embargo = max(later.embargo, told.story.embargo)
                state.put(
                    row,
                    replace(
                        told.story, embargo=embargo, serial=later.serial, updated=later.updated
                    ),
                )
            else:
                state.put(row._replace(date=told.date), told.story)
            return known.story
        if known and not known.status:
            old = state.told(key)
            if _is_stale(told, known):
                return known.story
            if old and is_another(old, told.story, bool(marks.guid)):
                state.put(known._replace(key=digest(key, known.version)), old)
                unlike = known.story
                known = None
            elif self._overtaken_by(told, known):
                state.mark(marks.all, known.story)
                return known.story
        story = known.story if known else self.story_of(marks, unlike)
        state.mark(marks.all, story)
        corrected = [known] if known else list(self._corrected_by(told, state.rows("story", story)))
        lineage = [x for row in corrected for x in (*row.earlier.split(), row.version)]
        lineage += sorted(earlier - set(lineage))
        lineage = [version for version in lineage if version != marks.version]
        state.put(self.new_row(key, story, told, lineage), told.story)
        return story

    def _overtaken_by(self, told: Told, known: Row) -> Story | None:
        """Gives the stored version if it is the later one, by its number or its time of change."""
        if not told.story.serial and told.date >= known.date:  # which spares most a look-up
            return None
        stored = self._state.gist(known)
        ours, theirs = (Age(x.serial, x.updated, 0) for x in (told.story, stored))
        return stored if (ours.by_serial(theirs) or ours.by_date(theirs)) < 0 else None

    def _corrected_by(self, told: Told, others: list[Row]) -> Iterator[Row]:
        """Yields the other copies of the story that this one corrects.

        Another source's different words are no correction, unless its id and date say so.
        """
        marks = told.marks
        for other in others:
            is_replaced = other.origin == told.origin and other.seen < self._state.run
            is_later = marks.guid and other.guid == marks.guid and "" < other.date < told.date
            is_same_item = (other.guid, other.link) == (marks.guid, marks.link)
            has_moved = is_same_item and not self._source_of(other.origin)
            if (is_replaced or is_later or has_moved) and marks.version not in other.earlier:
                yield other


def history(lineage: Iterable[str]) -> str:
    """Writes the versions that a copy has replaced, as its row holds them."""
    return " ".join(list(dict.fromkeys(lineage))[-_VERSIONS_REMEMBERED:])


def _is_stale(told: Told, known: Row) -> bool:
    """Says whether an earlier version has come back from a cache, or was left in a folder."""
    is_older = (told.date, told.written) < (known.date, known.written)
    return is_older and told.marks.version in known.earlier


def _are_told_apart(marks: Marks, other: Row) -> bool:
    ours, theirs = (marks.guid, other.guid) if marks.guid else (marks.link, other.link)
    return marks.scope == other.scope and bool(ours and theirs) and ours != theirs
