"""Takes kills into the state, and keeps the stories that they are meant for from coming back."""

from collections.abc import Iterable
from dataclasses import replace

from webstudy.studies.feeds.desk.copies import Copies, history
from webstudy.studies.feeds.desk.identity import digest
from webstudy.studies.feeds.desk.versions import Age, Kill, Told, in_order
from webstudy.studies.feeds.state import Row, State
from webstudy.studies.feeds.story import CANCELED, Story


class Kills:
    """Applies the kills of a run, and those of earlier runs, to the stories of a run.

    A kill takes the place of its story's copy. A withheld story takes it back when it is released,
    whereas what comes after a cancellation under the same id is a new story.
    """

    def __init__(self, state: State, copies: Copies) -> None:
        self._state = state
        self._copies = copies
        self.notes: list[str] = []
        """What the kills have done in this run."""

    def take(self, key: str, versions: list[Told]) -> None:
        """Stores what one source now has under a key: versions of a story, and any kills of it."""
        state = self._state
        known = self._state.row(key)
        notices = [x for x in versions if x.story.is_withdrawn and not self._is_spent(x, known)]
        usable = [x for x in versions if not x.story.is_withdrawn]
        usable = [x for x in usable if not state.marked(_killed(key, x.marks.version))]
        if not notices and not (known and known.status):
            self._copies.take(key, usable)
            return
        notice = in_order(notices)[-1] if notices else None
        kill = self._kill(notice, known)
        victims = [each for each in usable if not kill.spares(each)]
        if not (known and known.status):
            self._copies.take(key, victims)
        row = self._put(key, notice, victims)
        survivors = [each for each in usable if each not in victims]
        if survivors:
            self._make_way(row, notices)
            self._copies.take(key, survivors, unlike=row.story if row.status == CANCELED else "")

    def _is_spent(self, notice: Told, known: Row | None) -> bool:
        """Says whether a kill that was left in its source has been overtaken by a later story."""
        if not known or not self._state.marked(_spent(known.key, notice.marks.version)):
            return False
        return not notice.age.is_later_than(self._age_of(known))

    def _kill(self, notice: Told | None, known: Row | None) -> Kill:
        versions = _versions_before_the_kill(known)
        if notice:
            return Kill(notice.story.status, notice.age, versions)
        assert known
        return Kill(known.status, self._age_of(known), versions)

    def _age_of(self, row: Row) -> Age:
        return Age(self._state.gist(row).serial, row.date, row.written)

    def _put(self, key: str, notice: Told | None, victims: list[Told]) -> Row:
        """Stores a kill under its story's key, or notes that the stored one is still needed."""
        state = self._state
        row = state.row(key)
        story = state.gist(row) if row else None
        lineage = _versions_before_the_kill(row)
        if row and row.is_an_early_kill and victims:
            row, story = self._joined(row, victims[-1])
        for victim in victims:
            if row and victim.marks.version not in lineage:
                state.mark(victim.marks.all, row.story)
                lineage.append(victim.marks.version)
                self.notes.append(f"{victim.origin} is not sent, since its story is withdrawn")
        if notice and not (row and (row.status, row.version) == _what_it_says(notice)):
            row = self._new_row(key, row, notice, lineage)
            story = _without_the_text(notice.story, story)
            self.notes.append(self._note_on(row, story, bool(lineage)))
        assert row
        assert story
        row = row._replace(earlier=history(lineage), seen=state.run)
        state.put(row, story)
        if row.status == CANCELED:
            state.mark((_killed(key, version) for version in lineage), row.story)
        return row

    def _note_on(self, kill: Row, story: Story, has_met_its_story: bool) -> str:
        others = [self._state.gist(row) for row in self._state.rows("story", kill.story)]
        name = next((x.headline for x in (story, *others) if x.headline), story.guid)
        note = f'{kill.origin} withdraws "{name}"'
        if has_met_its_story or others:
            return note
        return f"{note}, which is no known story. It will not be sent if it comes"

    def _joined(self, kill: Row, victim: Told) -> tuple[Row, Story]:
        """Ties a kill to the story that it has overtaken, so that it holds in other sources too."""
        state = self._state
        is_alone = len(state.rows("story", kill.story)) == 1
        story = self._copies.story_of(victim.marks) if is_alone else kill.story
        notice = state.gist(kill)
        return kill._replace(story=story), replace(notice, headline=victim.story.headline)

    def _new_row(self, key: str, known: Row | None, notice: Told, lineage: list[str]) -> Row:
        story = known.story if known else self._copies.story_of(notice.marks)
        self._state.mark(notice.marks.all, story)
        row = self._copies.new_row(key, story, notice, lineage)
        return row._replace(status=notice.story.status, scope=(known or row).scope)

    def _make_way(self, kill: Row, notices: Iterable[Told]) -> None:
        """Frees a key for what has come after its kill."""
        versions = {kill.version, *(each.marks.version for each in notices)}
        self._state.mark((_spent(kill.key, version) for version in versions), kill.story)
        if kill.status == CANCELED:  # some feeds may still be owed it
            self._state.move(kill.key, digest(kill.key, kill.version, kill.story))


def _versions_before_the_kill(row: Row | None) -> list[str]:
    if row is None:
        return []
    return row.earlier.split() if row.status else [*row.earlier.split(), row.version]


def _what_it_says(notice: Told) -> tuple[str, str]:
    return notice.story.status, notice.marks.version


def _without_the_text(notice: Story, old: Story | None) -> Story:
    """Keeps of a kill what may be passed on. Its text may repeat the very words that are killed."""
    headline = (old.headline if old else "") or notice.headline
    reason = notice.notes or (notice.headline if notice.headline != headline else "")
    known = old or notice
    return Story(
        headline=headline,
        body="",
        guid=notice.guid,
        link=known.link or notice.link,
        supplier=known.supplier or notice.supplier,
        language=known.language or notice.language,
        published=known.published,
        updated=notice.updated or notice.published,
        status=notice.status,
        serial=notice.serial,
        notes=reason,
        urgency=notice.urgency,
    )


def _killed(key: str, version: str) -> str:
    return digest("killed", key, version)


def _spent(key: str, version: str) -> str:
    return digest("spent", key, version)
