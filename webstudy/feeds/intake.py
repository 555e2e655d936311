"""Takes the stories of a run into the state: which are new, which known, which corrections."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from webstudy.feeds.identity import Marks, digest, is_another, marks_of
from webstudy.feeds.reading import Document
from webstudy.feeds.state import Row, State
from webstudy.feeds.story import Story

_VERSIONS_REMEMBERED = 200


class _Told(NamedTuple):
    """A story as one document of this run tells it."""

    story: Story
    marks: Marks
    origin: str
    written: float

    @property
    def date(self) -> str:
        return self.story.updated or self.story.published


def take(state: State, documents: Iterable[Document], is_read: Callable[[str], bool]) -> None:
    """Stores the stories of the documents, all in one transaction.

    `is_read` says whether the configuration still has a source for an origin.
    """
    told = defaultdict[str, list[_Told]](list)
    for document in documents:
        for story, marks in marks_of(document):
            written = min(document.written, time.time())
            told[marks.copy].append(_Told(story, marks, document.origin, written))
    intake = _Intake(state, is_read)
    with state.transaction():
        for versions in told.values():
            intake.take(versions)


class _Intake:
    def __init__(self, state: State, is_read: Callable[[str], bool]) -> None:
        self._state, self._is_read = state, is_read

    def take(self, versions: list[_Told]) -> None:
        """Stores the latest of the versions that one source has of a story.

        A correction may lie beside what it corrects, so the later date or the later file counts.
        """
        if all(each.date for each in versions):
            versions.sort(key=lambda each: each.date)
        *others, latest = versions
        apart = [x for x in others if is_another(x.story, latest.story, bool(x.marks.guid))]
        earlier = {each.marks.version for each in others if each not in apart}
        story = self._put(latest.marks.copy, latest, earlier)
        for each in apart:
            self._put(digest(each.marks.copy, each.marks.version), each, set(), unlike=story)

    def _put(self, key: str, told: _Told, earlier: set[str], unlike: str = "") -> str:
        """Stores one copy, and returns the id of its story.

        `earlier` are versions that it corrects, and `unlike` is a story that it is known not to be.
        """
        state, marks = self._state, told.marks
        known = next(iter(state.rows("key", key)), None)
        if known and known.version == marks.version:
            row = known._replace(date=told.date, seen=state.run, origin=told.origin)
            state.put(row, told.story)
            return known.story
        if known and _is_stale(told, known):
            return known.story
        old = state.told(key) if known else None
        if known and old and is_another(old, told.story, bool(marks.guid)):
            state.put(known._replace(key=digest(key, known.version)), old)
            unlike, known = known.story, None
        story = known.story if known else self._story_of(marks, unlike)
        state.mark((*marks.certain, *marks.likely), story)
        others = state.rows("story", story)
        corrected = [known] if known else list(self._corrected_by(told, others))
        lineage = [x for row in corrected for x in (*row.earlier.split(), row.version)]
        lineage += sorted(earlier - set(lineage))
        lineage = [version for version in lineage if version != marks.version]
        revision = max((row.revision for row in others), default=0) + 1 if lineage else 0
        history = " ".join(lineage[-_VERSIONS_REMEMBERED:])
        times = told.date, told.written, state.run, state.run
        whence = told.origin, marks.scope, marks.guid, marks.link
        state.put(Row(key, story, marks.version, revision, history, *times, *whence), told.story)
        return story

    def _story_of(self, marks: Marks, unlike: str) -> str:
        """Returns the id of the known story that has one of these marks, or else a new id."""
        for mark in (*marks.certain, *marks.likely):
            story = self._state.marked(mark)
            if story and story != unlike:
                others = () if mark in marks.certain else self._state.rows("story", story)
                if not any(_are_told_apart(marks, other) for other in others):
                    return story
        return digest("story", marks.copy, marks.version)

    def _corrected_by(self, told: _Told, others: list[Row]) -> Iterator[Row]:
        """Yields the other copies of the story that this one corrects.

        Another source's different words are no correction, unless its id and date say so.
        """
        marks = told.marks
        for other in others:
            is_replaced = other.origin == told.origin and other.seen < self._state.run
            is_later = marks.guid and other.guid == marks.guid and "" < other.date < told.date
            is_same_item = (other.guid, other.link) == (marks.guid, marks.link)
            has_moved = is_same_item and not self._is_read(other.origin)
            if (is_replaced or is_later or has_moved) and marks.version not in other.earlier:
                yield other


def _is_stale(told: _Told, known: Row) -> bool:
    """Says whether an earlier version has come back from a cache, or was left in a folder."""
    is_older = (told.date, told.written) < (known.date, known.written)
    return is_older and told.marks.version in known.earlier


def _are_told_apart(marks: Marks, other: Row) -> bool:
    ours, theirs = (marks.guid, other.guid) if marks.guid else (marks.link, other.link)
    return marks.scope == other.scope and bool(ours and theirs) and ours != theirs
