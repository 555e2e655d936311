"""Applies kills: a source's notices that a story must not be used.

An agency kills a story that is false or libellous, or that went out by mistake. The kill names the
story by its guid and has one of two statuses: `canceled` is for good, and `withheld` lasts until
the agency releases the story again. Every feed that was sent the story must get a withdrawal
notice, and no other feed may get the story.

A stored kill takes the place of its story's copy, under the same key. What makes it hard is order:

    a kill may arrive before its story                  `KillMatcher.move_early_kills`
    it may be in another format, or name no supplier    `KillMatcher.keys_for`
    the killed story's file may stay in the folder      `Kill.spares`, `_canceled_fingerprint`
    the kill's file may stay after a release            `KillWriter._is_superseded`
    the source may use the guid again                   `KillWriter._free_key`

Wherever the order is in doubt the kill wins, since sending a killed story is worse than holding a
good one back. `editions.selection` extends a kill to the story's copies in other sources, and makes
the withdrawal notices.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from webstudy.studies.feeds.desk.copies import CopyWriter, join_versions
from webstudy.studies.feeds.desk.identity import copy_key, digest
from webstudy.studies.feeds.desk.versions import IncomingCopy, Recency, oldest_first
from webstudy.studies.feeds.state import CopyRow, FeedState
from webstudy.studies.feeds.story import CANCELED, WITHHELD, Story


class Kill(NamedTuple):
    """The kill that is in force under a key."""

    status: str
    recency: Recency
    known_versions: Collection[str]
    """The versions of its story that had arrived before. Empty if the kill came first."""

    def spares(self, incoming: IncomingCopy) -> bool:
        """True if a version was surely issued after this kill, so that it may be sent.

        Words that were already known are what the kill was aimed at. After a cancellation they
        never go out. After a withholding they are the release if they have a higher version number
        or, where numbers do not tell, if they are in a later file and not dated before the kill.

        New words are spared if their version number, or else their date, is later than the kill's:
        a kill numbered 3 spares version 4, but not a version 2 that arrives late. If neither tells,
        a later file is enough, except after a cancellation that has not met its story yet. That
        file is probably the very story, which the kill has overtaken.
        """
        recency = incoming.recency
        is_withheld = self.status == WITHHELD
        is_a_later_file = recency.file_time > self.recency.file_time
        if incoming.version in self.known_versions:
            if not is_withheld:
                return False
            by_serial = recency.compare_serials(self.recency)
            if by_serial:
                return by_serial > 0
            return is_a_later_file and recency.compare_dates(self.recency) >= 0
        order = recency.compare(self.recency)
        if order:
            return order > 0
        return is_a_later_file and (is_withheld or bool(self.known_versions))


class KillMatcher:
    """Finds the copies that a kill is aimed at.

    A kill matches the stories that have its guid in its source, unless the two name different
    suppliers. Comparing keys is not enough, because a key also depends on the format and the
    supplier: a wire file that says only `.kill 0412` must find the Post's NITF story 0412.
    """

    def __init__(
        self, state: FeedState, stories: Iterable[IncomingCopy], source_of: Callable[[str], str]
    ) -> None:
        """`stories` are those that were read in this run."""
        self._state = state
        self._source_of = source_of
        self._incoming_by_guid = defaultdict[str, list[IncomingCopy]](list)
        for incoming in stories:
            if incoming.fingerprints.guid:
                self._incoming_by_guid[incoming.fingerprints.guid].append(incoming)

    def move_early_kills(self) -> None:
        """Moves each stored kill whose story has now arrived to the key of that story.

        A kill that arrives before its story is stored under its own key. If the story then comes
        with another key, the kill has to be there to stop it.
        """
        state = self._state
        for row in state.early_kills():
            kill = state.stored_story(row)
            if row.key != copy_key(row.scope, kill.guid):  # it has given its key to a later story
                continue
            candidates = self._incoming_by_guid.get(row.guid, ())
            if any(incoming.fingerprints.key == row.key for incoming in candidates):
                continue
            for incoming in candidates:
                is_new = not state.row(incoming.fingerprints.key)
                if is_new and self._matches(row.origin, kill, incoming.origin, incoming.story):
                    state.put(row._replace(scope=incoming.fingerprints.scope), kill)
                    state.move(row.key, incoming.fingerprints.key)
                    break

    def keys_for(self, kill: IncomingCopy) -> list[str]:
        """Returns the keys under which a kill applies. The first of these rules that fits decides.

        1. A kill without a guid, or whose own scope has a story with its guid, has its own key.
        2. A kill file that was applied in an earlier run keeps the stories that it killed then. It
           may stay in its folder for months, and must not kill what gets the same guid later.
        3. It applies to every matching story, stored or incoming. If suppliers P and Q both have a
           story 7, a kill of 7 that names no supplier kills both.
        4. With no match, it waits under its own key for its story to arrive.
        """
        fingerprints = kill.fingerprints
        state = self._state
        if not fingerprints.guid:
            return [fingerprints.key]
        incoming = self._incoming_by_guid.get(fingerprints.guid, ())
        stored = [row for row in state.rows("guid", fingerprints.guid) if not row.is_an_early_kill]
        known_scopes = {each.fingerprints.scope for each in incoming} | {x.scope for x in stored}
        if fingerprints.scope in known_scopes:
            return [fingerprints.key]

        matching = [
            row
            for row in stored
            if self._matches(kill.origin, kill.story, row.origin, state.stored_story(row))
        ]
        scopes = [
            row.scope
            for row in matching
            if row.is_a_kill and row.origin == kill.origin and row.written == kill.file_time
        ]
        if not scopes:
            scopes = [row.scope for row in matching]
            for each in incoming:
                if self._matches(kill.origin, kill.story, each.origin, each.story):
                    scopes.append(each.fingerprints.scope)
        keys = [copy_key(scope, kill.story.guid) for scope in dict.fromkeys(scopes)]
        return keys or [fingerprints.key]

    def _matches(self, kill_origin: str, kill: Story, origin: str, story: Story) -> bool:
        """True if a kill and a story are from one source, and do not name different suppliers."""
        suppliers = {kill.supplier.casefold(), story.supplier.casefold()} - {""}
        return len(suppliers) <= 1 and self._source_of(kill_origin) == self._source_of(origin)


class KillWriter:
    """Writes kills into the state, and passes to `CopyWriter` the stories that they let through.

    A withheld story that is released takes its key back, and is the same story as before. What
    comes under the guid of a canceled story is a new story, with a new id.
    """

    def __init__(self, state: FeedState, copies: CopyWriter) -> None:
        self._state = state
        self._copies = copies
        self.notes: list[str] = []
        """What the kills have done in this run, for the report."""

    def store(self, key: str, incoming: list[IncomingCopy]) -> None:
        """Stores all that a source now has under one key: versions of a story, and kills of it.

        The kill in force is the latest incoming one, or else the stored one. The versions that it
        does not spare are recorded as killed, and any that it spares then take over the key.
        """
        stored = self._state.row(key)
        stored_kill = stored if stored and stored.is_a_kill else None
        kills = []
        versions = []
        for each in incoming:
            if each.story.is_withdrawn:
                if not self._is_superseded(each, stored):
                    kills.append(each)
            elif not self._state.story_with_fingerprint(_canceled_fingerprint(key, each.version)):
                versions.append(each)

        new_kill = oldest_first(kills)[-1] if kills else None
        if new_kill:
            kill = Kill(new_kill.story.status, new_kill.recency, _story_versions(stored))
        elif stored_kill:
            kill = Kill(stored_kill.status, self._recency_of(stored_kill), _story_versions(stored))
        else:
            self._copies.store(key, versions)
            return

        killed = [each for each in versions if not kill.spares(each)]
        spared = [each for each in versions if each not in killed]
        if not stored_kill:  # the story gets its id first, for the kill to take over
            self._copies.store(key, killed)
        row = self._store_kill(key, new_kill, killed)
        if spared:
            self._free_key(row, kills)
            self._copies.store(
                key, spared, excluded_story=row.story if row.status == CANCELED else ""
            )

    def _is_superseded(self, kill: IncomingCopy, stored: CopyRow | None) -> bool:
        """True if a kill is only a leftover, since a later story has already taken over its key.

        Files stay in folders, so each run reads the kill again. A kill in the same words that is
        later than the stored story is a second kill, though, and does count.
        """
        if not stored:
            return False
        fingerprint = _superseded_fingerprint(stored.key, kill.version)
        if not self._state.story_with_fingerprint(fingerprint):
            return False
        return not kill.recency.is_later_than(self._recency_of(stored))

    def _recency_of(self, row: CopyRow) -> Recency:
        return Recency(self._state.stored_story(row).serial, row.date, row.written)

    def _store_kill(
        self, key: str, new_kill: IncomingCopy | None, killed: list[IncomingCopy]
    ) -> CopyRow:
        """Stores a new kill under its story's key, or renews the stored one, and returns its row.

        The fingerprints of the `killed` versions are tied to the killed story, so that the same
        words are stopped when another source sends them.
        """
        state = self._state
        row = state.row(key)
        story = state.stored_story(row) if row else None
        versions = _story_versions(row)
        if row and row.is_an_early_kill and killed:
            row, story = self._link_early_kill(row, killed[-1])
        for each in killed:
            if row and each.version not in versions:
                state.add_fingerprints(each.fingerprints.all, row.story)
                versions.append(each.version)
                self.notes.append(f"{each.origin} is not sent, since its story is withdrawn")
        if new_kill and not _is_same_kill(new_kill, row):
            row = self._new_kill_row(key, row, new_kill, versions)
            story = _publishable_part(new_kill.story, story)
            self.notes.append(self._describe(row, story, has_met_its_story=bool(versions)))
        assert row
        assert story
        row = row._replace(earlier=join_versions(versions), seen=state.run)
        state.put(row, story)
        if row.status == CANCELED:
            canceled = (_canceled_fingerprint(key, version) for version in versions)
            state.add_fingerprints(canceled, row.story)
        return row

    def _link_early_kill(self, kill: CopyRow, target: IncomingCopy) -> tuple[CopyRow, Story]:
        """Gives a kill that came first the story id and the headline of the story that followed.

        Until now the kill had only a guid. The story's text may show that another source has sent
        the same story, and with that story's id the kill withdraws that copy too.
        """
        has_other_copies = len(self._state.rows("story", kill.story)) != 1
        if not has_other_copies:
            kill = kill._replace(story=self._copies.story_id_for(target.fingerprints))
        return kill, replace(self._state.stored_story(kill), headline=target.story.headline)

    def _new_kill_row(
        self, key: str, stored: CopyRow | None, kill: IncomingCopy, versions: list[str]
    ) -> CopyRow:
        """Makes the row of a kill. It keeps the story id and the scope of the row it replaces."""
        story_id = stored.story if stored else self._copies.story_id_for(kill.fingerprints)
        self._state.add_fingerprints(kill.fingerprints.all, story_id)
        row = self._copies.new_row(key, story_id, kill, versions)
        return row._replace(status=kill.story.status, scope=(stored or row).scope)

    def _describe(self, kill: CopyRow, story: Story, has_met_its_story: bool) -> str:
        """Returns the report's note on a new kill. It says so if the kill matches no story."""
        copies = [self._state.stored_story(row) for row in self._state.rows("story", kill.story)]
        name = next((each.headline for each in (story, *copies) if each.headline), story.guid)
        note = f'{kill.origin} withdraws "{name}"'
        if has_met_its_story or copies:
            return note
        return f"{note}, which is no known story. It will not be sent if it comes"

    def _free_key(self, kill: CopyRow, incoming_kills: Iterable[IncomingCopy]) -> None:
        """Lets a version that was issued after a kill take over its key.

        The kills are recorded as superseded, in case their files are read again. A withholding is
        then simply overwritten. A cancellation moves to another key, because a feed that was
        unreachable may still be owed its withdrawal notice.
        """
        versions = {kill.version, *(each.version for each in incoming_kills)}
        superseded = (_superseded_fingerprint(kill.key, version) for version in versions)
        self._state.add_fingerprints(superseded, kill.story)
        if kill.status == CANCELED:
            self._state.move(kill.key, digest(kill.key, kill.version, kill.story))


def _story_versions(row: CopyRow | None) -> list[str]:
    """Lists the versions of the story that a row has held. A kill's own version is not one."""
    if row is None:
        return []
    earlier = row.earlier.split()
    return earlier if row.is_a_kill else [*earlier, row.version]


def _is_same_kill(kill: IncomingCopy, row: CopyRow | None) -> bool:
    return row is not None and row.status == kill.story.status and row.version == kill.version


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
    )


def _canceled_fingerprint(key: str, version: str) -> str:
    """Marks a version as canceled. It stays so even after another story has taken over the key."""
    return digest("killed", key, version)


def _superseded_fingerprint(key: str, version: str) -> str:
    """Marks a kill as one that has given up its key to a later story."""
    return digest("spent", key, version)
