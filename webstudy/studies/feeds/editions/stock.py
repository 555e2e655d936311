"""All stories of a run, sorted into topics once for all feeds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from webstudy.studies.feeds.config import Config
from webstudy.studies.feeds.desk.editors import Decisions, decide
from webstudy.studies.feeds.editions.topics import Sorter
from webstudy.studies.feeds.state import State
from webstudy.studies.feeds.story import CANCELED, UNTIL_FURTHER_NOTICE, WITHHELD, Copy, stamp

# A format that knows nothing of kills, as a user's own may not, still says this much.
_INSTEAD_OF_THE_TEXT = {
    CANCELED: "<p>This story has been withdrawn. Do not use it.</p>",
    WITHHELD: "<p>This story has been withdrawn until further notice. Do not use it.</p>",
}


class Stock:
    """The stories that may go out, and a notice for each story that is withdrawn."""

    def __init__(self, config: Config, state: State) -> None:
        self._config = config
        self._state = state
        self.by_story: dict[str, list[Copy]] = {}
        """The copies of each story, the best first."""
        self.by_topic = defaultdict[str, list[Copy]](list)
        self.corrected: list[str] = []
        self.withdrawals: dict[str, Copy] = {}
        self.decisions = Decisions()

    def fill(self) -> Iterator[None]:
        """Loads the stories from the state, and pauses after each."""
        stored = defaultdict[str, list[Copy]](list)
        for copy in self._state.copies():
            stored[copy.id].append(copy)
        for twin in self._state.departed_twins():
            # Its time limits still hold for the others, but an endless one could never be lifted.
            is_endless = twin.embargo == UNTIL_FURTHER_NOTICE
            stored[twin.id].append(replace(twin, embargo="") if is_endless else twin)
        self.decisions = decide(self._config.orders, stored, self._state)
        for story in self.decisions.withdrawn - stored.keys():
            stored[story] = list(map(self._state.bare, self._state.rows("story", story)))
        for story in self.decisions.dropped & stored.keys():
            # Or it would go out after all when the editors tidy their file.
            if all(x.seen < self._state.run and not x.is_withdrawn for x in stored[story]):
                self._state.forget_texts(story)
        sorter = Sorter(self._config.topics)
        for story, copies in stored.items():
            kill = self._kill_among(copies)
            if kill:
                self.withdrawals[story] = _notice(kill, copies)
            elif copies:
                self._add(_reconciled([x for x in copies if not x.is_withdrawn]), sorter)
            yield

    def _kill_among(self, copies: list[Copy]) -> Copy | None:
        """A kill from any source holds for all, unless another has since released the story."""
        for copy in copies:
            if copy.status == CANCELED or (copy.status and not _is_outdated(copy, copies)):
                return copy
        if copies and copies[0].id in self.decisions.withdrawn:
            now = stamp(datetime.fromtimestamp(self._state.run, UTC))
            return replace(copies[0], status=CANCELED, date=now, notes="")
        return None

    def _add(self, copies: list[Copy], sorter: Sorter) -> None:
        story = copies[0].id
        self.by_story[story] = copies
        if any(copy.earlier for copy in copies):
            self.corrected.append(story)
        refiled = self.decisions.topics.get(story)
        for copy in copies:
            if refiled is None:
                topics: Iterable[str] = sorter.topics_of(
                    [copy.headline, copy.text], copy.categories
                )
            else:
                topics = refiled
            for topic in topics:
                self.by_topic[topic].append(copy)


def _reconciled(copies: list[Copy]) -> list[Copy]:
    """Gives each copy the categories and the time limits of all, and puts the best one first.

    The best is one that no other corrects, and of those the longest.
    """
    if len(copies) == 1:
        return copies
    current = [copy for copy in copies if not _is_outdated(copy, copies)]
    categories = tuple(dict.fromkeys(name for copy in copies for name in copy.categories))
    embargo = max(copy.embargo for copy in current)
    expires = min((copy.expires for copy in current if copy.expires), default="")
    ranked = sorted(copies, key=lambda copy: (copy not in current, -len(copy.body), copy.key))
    return [
        replace(
            x, categories=categories, embargo=max(embargo, x.embargo), expires=expires or x.expires
        )
        for x in ranked
    ]


def _is_outdated(copy: Copy, rivals: list[Copy]) -> bool:
    return any(rival.corrects(copy.revision, copy.version) for rival in rivals)


def _notice(kill: Copy, copies: list[Copy]) -> Copy:
    """Makes what a feed gets in place of a withdrawn story, as the latest version of it."""
    headlines = (copy.headline for copy in sorted(copies, key=lambda copy: copy.is_withdrawn))
    return replace(
        kill,
        key=f"{kill.id} withdrawn",
        version="withdrawn",
        revision=max(copy.revision + (not copy.is_withdrawn) for copy in copies) or 1,
        date=max(kill.date, kill.published, *(copy.date for copy in copies)),
        headline=next(filter(None, headlines), "A withdrawn story"),
        body=_INSTEAD_OF_THE_TEXT[kill.status],
        abstract="",
        attachments=(),
        embargo="",
        expires="",
    )
