"""BuildTrees: which stories a feed is owed, under which of its topics."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from webstudy.feeds.addresses import Address
from webstudy.feeds.config import Config, Feed
from webstudy.feeds.edition import Edition
from webstudy.feeds.state import State
from webstudy.feeds.story import Copy
from webstudy.feeds.topics import Sorter, Topic

_OTHER_CORRECTIONS = Topic("(corrections)", "other.corrections", "Other corrections")


class Newsroom:
    """All stories of a run by topic, sorted once for all feeds."""

    def __init__(self, config: Config, state: State, patience: float) -> None:
        """`patience` is for how many seconds a story that has left its source is still sent."""
        self._config, self._state = config, state
        self._horizon = state.run - int(patience) - 1
        self._by_topic = defaultdict[str, list[Copy]](list)
        self._by_story = defaultdict[str, list[Copy]](list)
        self._corrected: list[str] = []
        self._origins: dict[tuple[Address, ...], set[str]] = {}

    def fill(self) -> Iterator[None]:
        """Loads the stories from the state and sorts them into topics, pausing after each."""
        for copy in self._state.copies():
            self._by_story[copy.id].append(copy)
        sorter = Sorter(self._config.topics)
        for copies in self._by_story.values():
            if len(copies) > 1:
                names = tuple(dict.fromkeys(name for copy in copies for name in copy.categories))
                copies[:] = (replace(copy, categories=names) for copy in copies)
                copies.sort(key=partial(_rank, rivals=list(copies)))
            if any(copy.earlier for copy in copies):
                self._corrected.append(copies[0].id)
            for copy in copies:
                for topic in sorter.topics_of([copy.headline, copy.text], copy.categories):
                    self._by_topic[topic].append(copy)
            yield

    def __len__(self) -> int:
        """Counts the stories that are in the sources now."""
        run = self._state.run
        return sum(any(x.seen == run for x in copies) for copies in self._by_story.values())

    def most_for(self, feed: Feed) -> int:
        """Estimates a feed's size for the pump, as if it had had none of its topics' stories."""
        most = sum(len(self._by_topic[topic.name]) for topic in feed.topics)
        return min(most, feed.max_stories or most)

    def build(self, edition: Edition) -> None:
        """Fills an edition with the stories and corrections that its feed is owed."""
        feed = edition.feed
        editions, settled = self._state.progress(feed.name)
        origins = self._origins_for(feed)

        def is_on_offer(copy: Copy) -> bool:
            return copy.seen > settled and copy.origin in origins

        def is_the_best(copy: Copy) -> bool:
            return next(filter(is_on_offer, self._by_story[copy.id]), None) is copy

        tree = {x: list(filter(is_the_best, self._by_topic[x.name])) for x in feed.topics}
        chosen = {copy.id: copy for copies in tree.values() for copy in copies}
        had = self._state.sent(feed.name, {*chosen, *self._corrected})
        owed = [copy for copy in chosen.values() if copy.id not in had]
        for story in had.keys() & self._corrected:
            on_offer = filter(is_on_offer, self._by_story[story])
            owed += islice((copy for copy in on_offer if copy.corrects(*had[story])), 1)
        owed = [copy for copy in owed if not copy.is_withdrawn]
        # Whoever has had a story gets its correction, even if that takes it out of their topics.
        tree[_OTHER_CORRECTIONS] = [copy for copy in owed if copy.id not in chosen]
        current = [copy for copy in owed if copy.seen > self._horizon]
        released = [copy for copy in current if copy.embargo <= edition.date]
        released.sort(key=lambda copy: (copy.id in had, _newest(copy)), reverse=True)

        edition.number = editions + 1
        edition.stories = sorted(released[: feed.max_stories], key=_newest, reverse=True)
        rank = {copy.id: number for number, copy in enumerate(edition.stories)}
        for topic, copies in tree.items():
            going = sorted(rank[copy.id] for copy in copies if copy.id in rank)
            if going:
                edition.tree[topic] = [edition.stories[number] for number in going]
        edition.corrections = rank.keys() & had.keys()
        edition.expired, edition.waiting = len(owed) - len(current), len(current) - len(rank)
        left = (copy.seen - 1 for copy in current if copy.id not in rank)
        edition.settles = min(left, default=self._state.run)
        if settled < self._horizon:
            self._state.record(feed.name, (), self._horizon)

    def _origins_for(self, feed: Feed) -> set[str]:
        sources = feed.sources or self._config.sources
        if sources not in self._origins:
            names = {source.name for source in sources}
            folders = [source for source in sources if not source.is_remote]
            every = {copy.origin for copies in self._by_story.values() for copy in copies}
            held = (x for x in every if x in names or any(folder.holds(x) for folder in folders))
            self._origins[sources] = set(held)
        return self._origins[sources]


def _rank(copy: Copy, rivals: list[Copy]) -> tuple[bool, int, str]:
    """Orders a story's copies: those that no other corrects first, and then the longest."""
    is_outdated = any(rival.corrects(copy.revision, copy.version) for rival in rivals)
    return is_outdated, -len(copy.body), copy.key


def _newest(copy: Copy) -> tuple[str, str]:
    return copy.date, copy.id
