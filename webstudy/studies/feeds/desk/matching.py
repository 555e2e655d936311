"""The rule of identity: which stored story a copy or a kill belongs to.

Two items are one story if they share a fingerprint, unless a source tells them apart. It does so
by giving them different ids, or by using an id again: for an unrelated text, or after it has
cancelled the story. An item that fits several stories shows that they are one, and merges them.
"""

from collections.abc import Callable
from itertools import product

from webstudy.studies.feeds.desk.identity import Fingerprints, digest
from webstudy.studies.feeds.desk.versions import IncomingCopy, Recency
from webstudy.studies.feeds.state import CopyRow, FeedState
from webstudy.studies.feeds.story import CANCELED, WITHHELD

_MIN_WORDS_TO_COMPARE = 20
_MIN_SHARE_IN_COMMON = 0.35


class StoryMatcher:
    """Finds the story of each incoming item.

    `source_of` names the source of an origin, or returns "" if that is no longer configured.
    """

    def __init__(self, state: FeedState, source_of: Callable[[str], str]) -> None:
        self._state = state
        self._source_of = source_of

    def own_rows(self, incoming: IncomingCopy) -> list[CopyRow]:
        """Returns the copies and kills that an item's own source has sent under its id."""
        fingerprints = incoming.fingerprints
        rows = self._state.rows_with_id(fingerprints.name, fingerprints.guid, fingerprints.series)
        return [row for row in rows if self.is_own(incoming, row)]

    def is_own(self, incoming: IncomingCopy, row: CopyRow) -> bool:
        """True if a row is from an item's own source, and has its id.

        A kill may be in another format than its story, and name no supplier: a wire file that says
        only `.kill 0412` must find the Post's NITF story 0412.
        """
        if not has_same_id(incoming.fingerprints, row):
            return False
        if row.scope == incoming.fingerprints.scope:
            return True
        if not (incoming.story.is_withdrawn or row.is_an_early_kill):
            return False
        suppliers = (incoming.story.supplier, self._state.stored_story(row).supplier)
        do_differ = all(suppliers) and suppliers[0].casefold() != suppliers[1].casefold()
        return not do_differ and self._source_of(row.origin) == self._source_of(incoming.origin)

    def story_of(self, incoming: IncomingCopy, known_as: str = "") -> str:
        """Returns the id of an item's story, which is a new id if it fits no stored one.

        The other stories that it fits are merged into that one. `known_as` is the story's id if the
        caller has already chosen it.
        """
        state = self._state
        marks = incoming.fingerprints.marks
        own = self.own_rows(incoming)
        shared = state.stories_with(marks)
        known_as = known_as or next((x.story for x in own if incoming.version in x.versions), "")
        if known_as and len(shared.get(known_as, ())) == len(marks):  # it tells nothing new
            return known_as

        rows = {x: state.rows("story", x) for x in sorted({*shared, *(row.story for row in own)})}
        fitting = [x for x in rows if rows[x] and self._fits(incoming, rows[x])]
        fitting.sort(key=lambda x: self._rank(incoming, rows[x], shared.get(x, set())))
        new_id = digest("story", incoming.fingerprints.name, incoming.version)
        story_id = known_as or (fitting[-1] if fitting else state.present_id(new_id))
        for other in reversed([x for x in fitting if x != story_id]):
            if not _are_told_apart(state.rows("story", story_id), rows[other]):
                state.merge(other, story_id)
        state.add_fingerprints(marks, story_id)
        return story_id

    def is_spared(self, incoming: IncomingCopy, kill: CopyRow) -> bool:
        """True if a version was surely issued after a kill of its id. In doubt, the kill wins.

        Words that were already known are what the kill was aimed at. After a cancellation they
        never go out. After a withholding they are the release if they have a higher version number
        or, where numbers do not tell, if they are in a later file and not dated before the kill.

        New words are spared if their version number, or else their date, is later than the kill's.
        If neither tells, a later file is enough, except after a cancellation that has not met its
        story yet. That file is probably the very story, which the kill has overtaken.
        """
        recency = incoming.recency
        of_kill = Recency.of_row(kill, self._state)
        is_withheld = kill.status == WITHHELD
        # Another source's file is later whenever it is slow to pass the story on.
        is_a_later_file = recency.file_time > of_kill.file_time and self.is_own(incoming, kill)
        before = [x for x in self._state.rows("story", kill.story) if x.received <= kill.received]
        if any(incoming.version in row.versions for row in before):
            by_file = is_a_later_file and recency.compare_dates(of_kill) >= 0
            return is_withheld and (recency.compare_serials(of_kill) or by_file) > 0
        by_file = is_a_later_file and (is_withheld or not kill.is_an_early_kill)
        return (recency.compare(of_kill) or by_file) > 0

    def _fits(self, incoming: IncomingCopy, rows: list[CopyRow]) -> bool:
        """True unless a source tells an item apart from the story that has these rows."""
        fingerprints = incoming.fingerprints
        own = [row for row in rows if self.is_own(incoming, row)]
        if not own and any(_has_another_id(fingerprints, row) for row in rows):
            return False
        if incoming.story.is_withdrawn:
            return True
        kills = [row for row in own if row.is_a_kill]
        copies = [row for row in rows if has_same_id(fingerprints, row) and not row.is_a_kill]
        if copies and all(self._reuses_id(incoming, row) for row in copies):
            unnumbered = incoming.recency._replace(serial=0)  # a new story counts from 1 again
            recencies = (Recency.of_row(kill, self._state) for kill in kills)
            return not all(map(unnumbered.is_later_than, recencies))
        cancellations = [kill for kill in kills if kill.status == CANCELED]
        return not (cancellations and all(self.is_spared(incoming, x) for x in cancellations))

    def _reuses_id(self, incoming: IncomingCopy, row: CopyRow) -> bool:
        """True if a copy has the id, the link or the headline of a row, but is another story.

        A daily "Markets" column is such a case: today's text does not correct yesterday's.
        """
        new = incoming.story
        old = self._state.stored_story(row)
        has_guid = bool(incoming.fingerprints.guid)
        if incoming.version in row.versions:
            return False
        of_row = Recency(old.serial, row.date, 0)
        if new.series and new.guid != old.guid and incoming.recency.starts_again(of_row):
            return True  # they only share a slug
        old_words = self._state.word_hashes(row)
        if not old_words or incoming.recency.is_in_sequence(of_row):
            return False
        new_words = new.word_hashes
        fewer = min(len(old_words), len(new_words))
        in_common = len(old_words & new_words)
        is_unrelated = fewer >= _MIN_WORDS_TO_COMPARE and in_common < _MIN_SHARE_IN_COMMON * fewer
        if old.headline == new.headline:
            return is_unrelated and not has_guid
        has_all_changed = old_words != new_words and old.published != new.published
        return is_unrelated or (has_all_changed and not has_guid)

    def _rank(
        self, incoming: IncomingCopy, rows: list[CopyRow], shared: set[str]
    ) -> tuple[bool, bool, bool, int, tuple[int, float]]:
        """A sort key that is highest for the story that an item most likely belongs to."""
        own = [row for row in rows if self.is_own(incoming, row) and not incoming.story.status]
        return (
            bool(own),
            incoming.fingerprints.words in shared,
            any(row.status == CANCELED for row in own),
            len(shared),
            max((row.received, row.written) for row in rows),
        )


def has_same_id(fingerprints: Fingerprints, row: CopyRow) -> bool:
    """True if a row has an item's name, or else its guid or its series, in whichever source."""
    if row.name == fingerprints.name:
        return True
    is_of_its_series = "" != row.series == fingerprints.series
    return is_of_its_series or "" != row.guid == fingerprints.guid


def _has_another_id(fingerprints: Fingerprints, row: CopyRow) -> bool:
    """True if one source gives two copies different guids or, without a guid, different links."""
    if fingerprints.scope != row.scope:
        return False
    if fingerprints.guid:
        return row.guid not in ("", fingerprints.guid)
    return bool(fingerprints.link) and row.link not in ("", fingerprints.link)


def _are_told_apart(one: list[CopyRow], other: list[CopyRow]) -> bool:
    """True if a source has two stories as two: under different ids or links, or under a reused one.

    A kill that has not met its story is no story of its own.
    """
    for a, b in product(one, other):
        if a.scope != b.scope:
            continue
        if a.is_an_early_kill or b.is_an_early_kill:
            if a.name != b.name and a.guid != b.guid and a.series != b.series:
                return True
        elif a.name == b.name or (a.guid and b.guid) or (a.link and b.link):
            return True
    return False
