"""Applies kills: a source's notices that a story must not be used.

An agency kills a story that is false or libellous, or that went out by mistake. A kill has one of
two statuses: `canceled` is for good, and `withheld` lasts until the story is released. It is stored
as a row of its story, beside the copies, and so holds for every copy that the story has or gets. A
kill that arrives first begins the story. `editions.selection` makes the withdrawal notices.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from webstudy.studies.feeds.desk.identity import digest
from webstudy.studies.feeds.desk.matching import StoryMatcher, has_same_id
from webstudy.studies.feeds.desk.versions import IncomingCopy, Recency, join_versions
from webstudy.studies.feeds.state import CopyRow, FeedState
from webstudy.studies.feeds.story import WITHHELD, Story


class KillWriter:
    """Writes the kills of one run into the state, and tells what they do to the copies."""

    def __init__(
        self, state: FeedState, matcher: StoryMatcher, source_of: Callable[[str], str]
    ) -> None:
        self._state = state
        self._matcher = matcher
        self._source_of = source_of
        self.notes: list[str] = []
        """What the kills have done in this run, for the report."""

    def renew(self, kill: IncomingCopy) -> bool:
        """Marks the stored kills in these words as seen, and gives them any later number and date.

        Returns True if the kill has yet to be applied: it is unknown, or later than those.
        """
        state = self._state
        stored = [row for row in self._matcher.own_rows(kill) if _is_same_kill(kill, row)]
        outdated = [x for x in stored if kill.recency.is_later_than(Recency.of_row(x, state))]
        for row in stored:
            state.put_row(row._replace(seen=state.run))
        for row in outdated:
            story = state.stored_story(row)
            vague = story.vague_dates | kill.story.vague_dates
            story = replace(story, serial=kill.story.serial, updated=kill.date, vague_dates=vague)
            state.put(row._replace(seen=state.run, date=kill.date, written=kill.file_time), story)
        return len(outdated) == len(stored)

    def store(self, kill: IncomingCopy) -> None:
        """Kills the stories that its source has under a kill's id, or else the story that it fits.

        If suppliers P and Q both have a story 7, a kill of 7 that names no supplier kills both.
        """
        own = self._matcher.own_rows(kill)
        is_repeated = any(kill.version in (row.version, *row.versions) for row in own)
        self.renew(kill)  # the same words may have come earlier in this run
        by_name = defaultdict[tuple[str, str], list[CopyRow]](list)
        met = [row for row in own if not row.is_an_early_kill]
        for row in [row for row in met if row.scope == kill.fingerprints.scope] or met:
            by_name[row.scope, row.name if kill.story.series else ""].append(row)
        for rows in by_name.values():
            target = max(rows, key=lambda row: self._likelihood(kill, row))
            if not self._is_out_of_date(kill, target, is_repeated):
                story_id = self._matcher.story_of(kill, self._state.present_id(target.story))
                self._write(kill, story_id, target)
        if not by_name:
            story_id = self._matcher.story_of(kill)
            rows = self._state.rows("story", story_id)
            if not any(_has_released(row, kill, self._state) for row in rows):
                self._write(kill, story_id, None)

    def released_by(self, incoming: IncomingCopy, rows: list[CopyRow]) -> list[CopyRow]:
        """Returns the withholdings among a story's rows that a copy ends, from whichever source."""
        withheld = [row for row in rows if row.status == WITHHELD]
        of_its_id = [row for row in withheld if has_same_id(incoming.fingerprints, row)]
        return [row for row in of_its_id if self._matcher.is_spared(incoming, row)]

    def keep_in_force(self, incoming: IncomingCopy, rows: list[CopyRow]) -> None:
        """Renews the kills among the rows of a copy's story, which must last as long as it does.

        Those of its own source record its version.
        """
        for row in rows:
            if not row.is_a_kill:
                continue
            kill = row._replace(seen=self._state.run)
            if incoming.version not in row.versions and self._matcher.is_own(incoming, row):
                kill = kill._replace(
                    earlier=join_versions([*row.versions, incoming.version]),
                    revision=self._state.next_revision(row.story),
                    scope=incoming.fingerprints.scope,
                    name=incoming.fingerprints.name,
                )
                self.notes.append(f"{incoming.origin} is not sent, since its story is withdrawn")
            self._state.put_row(kill)

    def extend_to_reprints(self) -> None:
        """Merges into each killed story the stories that other sources have in its very words.

        A source that gives every version a new id tells them apart, so they are not merged as they
        arrive. Only the source of the kill can say that the same words are another story.
        """
        state = self._state
        for kill in state.kills():
            story_id = state.present_id(kill.story)
            versions = {x for row in state.rows("story", story_id) for x in row.versions}
            for reprint in (row for version in versions for row in state.rows("version", version)):
                if reprint.story == story_id or not state.word_hashes(reprint):
                    continue
                sources = {self._source_of(x.origin) for x in state.rows("story", reprint.story)}
                if sources and self._source_of(kill.origin) not in sources:
                    state.merge(reprint.story, story_id)

    def _likelihood(self, kill: IncomingCopy, row: CopyRow) -> tuple[object, ...]:
        """A sort key that is highest for the story that a kill means, if its id has had several."""
        unnumbered = Recency(0, row.date, row.written)  # each story counts from 1
        is_earlier = not unnumbered.is_later_than(kill.recency)
        is_numbered_later = Recency.of_row(row, self._state).compare_serials(kill.recency) > 0
        return (
            is_earlier and not is_numbered_later,
            not row.is_a_kill,
            row.guid == kill.fingerprints.guid,
            self._state.stored_story(row).headline == kill.story.headline,
            (row.date, row.received, row.written),
        )

    def _is_out_of_date(self, kill: IncomingCopy, target: CopyRow, is_repeated: bool) -> bool:
        """True if a story is later than a kill that came before, or than a withholding's number."""
        recency = Recency.of_row(target, self._state)
        if is_repeated:
            return recency.is_later_than(kill.recency)
        return kill.story.status == WITHHELD and recency.compare_serials(kill.recency) > 0

    def _write(self, kill: IncomingCopy, story_id: str, target: CopyRow | None) -> None:
        """Adds a kill to a story that lacks it. `target` is its source's copy of that, if any."""
        state = self._state
        rows = state.rows("story", story_id)
        if any(_is_same_kill(kill, row) and self._matcher.is_own(kill, row) for row in rows):
            return
        row = kill.as_row(story_id, state.run)._replace(revision=state.next_revision(story_id))
        if target:
            row = row._replace(
                key=digest(row.key, target.name),
                earlier=join_versions(target.versions),
                scope=target.scope,
                name=target.name,
            )
        killed = target or next(iter(rows), None)
        story = _publishable_part(kill.story, state.stored_story(killed) if killed else None)
        state.put(row, story)
        note = f'{kill.origin} withdraws "{story.headline or story.guid}"'
        unknown = ", which is no known story. It will not be sent if it comes"
        self.notes.append(note if any(each.versions for each in rows) else note + unknown)


def _is_same_kill(kill: IncomingCopy, row: CopyRow) -> bool:
    return row.status == kill.story.status and row.version == kill.version


def _has_released(row: CopyRow, kill: IncomingCopy, state: FeedState) -> bool:
    return kill.version in row.versions and Recency.of_row(row, state).is_later_than(kill.recency)


def _publishable_part(kill: Story, killed: Story | None) -> Story:
    """Returns what customers may be told of a kill: which story it is for, and why.

    The kill's text is dropped, as it often quotes the very words that are killed. The headline is
    the story's own, by which customers know it. The reason is in the kill's notes, or else in its
    headline, as in "KILL: wrong name".
    """
    headline = (killed.headline if killed else "") or kill.headline
    reason = kill.notes or (kill.headline if kill.headline != headline else "")
    original = killed or kill
    return Story(
        headline=headline,
        body="",
        guid=kill.guid,
        link=original.link or kill.link,
        supplier=original.supplier or kill.supplier,
        language=original.language or kill.language,
        published=original.published,
        updated=kill.updated or kill.published,
        status=kill.status,
        serial=kill.serial,
        notes=reason,
        urgency=kill.urgency,
        vague_dates=original.vague_dates | kill.vague_dates,
    )
