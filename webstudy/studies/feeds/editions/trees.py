"""BuildTrees: which stories a feed is owed, under which of its topics."""

from collections.abc import Iterator
from itertools import islice

from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.config import Config, Feed
from webstudy.studies.feeds.editions.edition import (
    DROPPED,
    EMBARGOED,
    EXPIRED,
    GIVEN_UP,
    ON_HOLD,
    OVER_THE_MAXIMUM,
    WAITING,
    Edition,
)
from webstudy.studies.feeds.editions.stock import Stock
from webstudy.studies.feeds.editions.topics import Topic
from webstudy.studies.feeds.state import Had, State
from webstudy.studies.feeds.story import Copy

_OTHER_CORRECTIONS = Topic("(corrections)", "other.corrections", "Other corrections")
_WITHDRAWALS = Topic("(withdrawn)", "withdrawn.stories", "Withdrawn stories")


class Newsroom:
    """Fills the editions of a run from one stock of stories."""

    def __init__(self, config: Config, state: State, patience: float) -> None:
        """`patience` is for how many seconds a story that has left its source is still sent."""
        self._config = config
        self._state = state
        self._horizon = state.run - int(patience) - 1
        self._origins: dict[tuple[Address, ...], set[str]] = {}
        self.stock = Stock(config, state)

    def fill(self) -> Iterator[None]:
        """Loads the stories from the state and sorts them into topics, pausing after each."""
        return self.stock.fill()

    def __len__(self) -> int:
        """Counts the stories that are in the sources now."""
        run = self._state.run
        return sum(any(x.seen == run for x in copies) for copies in self.stock.by_story.values())

    def most_for(self, feed: Feed) -> int:
        """Estimates a feed's size for the pump, as if it had had none of its topics' stories."""
        most = sum(len(self.stock.by_topic[topic.name]) for topic in feed.topics)
        return min(most, feed.max_stories or most)

    def build(self, edition: Edition) -> None:
        """Fills an edition with the stories, corrections and kills that its feed is owed."""
        feed = edition.feed
        state = self._state
        editions, settled = state.progress(feed.name)
        tree, owed, had = self._owed(feed, settled)
        may_have = had.keys() | state.in_transit(feed.name)
        kills = [notice for story, notice in self.stock.withdrawals.items() if story in may_have]
        tree = {_WITHDRAWALS: kills} | tree

        released = []
        for copy in owed:
            why = self._why_kept_back(copy, edition.date, is_a_correction=copy.id in had)
            if why:
                edition.kept_back.append((why, copy))
            else:
                released.append(copy)
        released.sort(key=self._from_the_top, reverse=True)
        released.sort(key=lambda copy: copy.id not in had)
        room = max(feed.max_stories - len(kills), 0) if feed.max_stories else len(released)
        edition.kept_back += ((OVER_THE_MAXIMUM, copy) for copy in released[room:])

        edition.number = editions + 1
        edition.stories = [*kills, *sorted(released[:room], key=self._from_the_top, reverse=True)]
        rank = {copy.id: number for number, copy in enumerate(edition.stories)}
        for topic, copies in tree.items():
            going = sorted(rank[copy.id] for copy in copies if copy.id in rank)
            if going:
                edition.tree[topic] = [edition.stories[number] for number in going]
        edition.corrections = {copy.id for copy in released[:room] if copy.id in had}
        left = (copy.seen - 1 for why, copy in edition.kept_back if why in WAITING)
        edition.settles = min(left, default=state.run)
        if settled < self._horizon:
            state.record(feed.name, (), self._horizon)

    def _owed(
        self, feed: Feed, settled: int
    ) -> tuple[dict[Topic, list[Copy]], list[Copy], dict[str, Had]]:
        """Gives the feed's stories by topic, those of them that it lacks, and what it has had."""
        stock = self.stock
        origins = self._origins_for(feed)

        def is_on_offer(copy: Copy) -> bool:
            return copy.seen > settled and copy.origin in origins

        def is_the_best(copy: Copy) -> bool:
            return next(filter(is_on_offer, stock.by_story[copy.id]), None) is copy

        tree = {x: list(filter(is_the_best, stock.by_topic[x.name])) for x in feed.topics}
        chosen = {copy.id: copy for copies in tree.values() for copy in copies}
        had = self._state.sent(feed.name, {*chosen, *stock.corrected, *stock.withdrawals})
        owed = [copy for copy in chosen.values() if copy.id not in had]
        for story in had.keys() & stock.corrected:
            on_offer = filter(is_on_offer, stock.by_story[story])
            owed += islice((copy for copy in on_offer if copy.corrects(*had[story])), 1)
        # Whoever has had a story gets its correction, even if that takes it out of their topics.
        tree[_OTHER_CORRECTIONS] = [copy for copy in owed if copy.id not in chosen]
        return tree, owed, had

    def _why_kept_back(self, copy: Copy, now: str, is_a_correction: bool) -> str:
        decisions = self.stock.decisions
        if copy.id in decisions.dropped and not is_a_correction:
            return DROPPED
        if copy.expires and copy.expires <= now:
            return EXPIRED
        if copy.seen <= self._horizon:
            return GIVEN_UP
        if copy.id in decisions.held:
            return ON_HOLD
        return EMBARGOED if copy.embargo > now else ""

    def _from_the_top(self, copy: Copy) -> tuple[int, str, str]:
        """Ranks a pinned story highest, and otherwise the newest."""
        pinned = self.stock.decisions.pinned
        return -pinned.get(copy.id, len(pinned)), copy.date, copy.id

    def _origins_for(self, feed: Feed) -> set[str]:
        sources = feed.sources or self._config.sources
        if sources not in self._origins:
            names = {source.name for source in sources}
            folders = [source for source in sources if not source.is_remote]
            every = {copy.origin for copies in self.stock.by_story.values() for copy in copies}
            held = (x for x in every if x in names or any(folder.holds(x) for folder in folders))
            self._origins[sources] = set(held)
        return self._origins[sources]
