"""BuildTrees: which stories a feed is owed, under which of its topics."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from webstudy.feeds.addresses import Address
from webstudy.feeds.config import Config, Feed
from webstudy.feeds.edition import Edition
from webstudy.feeds.state import State
from webstudy.feeds.story import Copy
from webstudy.feeds.topics import Sorter


class Newsroom:
    """All stories of a run by topic, sorted once for all feeds."""

    def __init__(self, config: Config, state: State, patience: float) -> None:
        """`patience` is for how many seconds a story that has left its source is still sent."""
        self._config, self._state = config, state
        self._horizon = min(state.run - int(patience), state.run) - 1
        self._by_topic = defaultdict[str, list[Copy]](list)
        self._by_story = defaultdict[str, list[Copy]](list)
        self._origins: dict[Address, set[str]] = {}

    def fill(self) -> Iterator[None]:
        for copy in self._state.copies():
            self._by_story[copy.id].append(copy)
        sorter = Sorter(self._config.topics)
        for copies in self._by_story.values():
            if len(copies) > 1:
                names = tuple(dict.fromkeys(name for copy in copies for name in copy.categories))
                copies[:] = (replace(copy, categories=names) for copy in copies)
                copies.sort(key=lambda copy: (-copy.revision, -len(copy.body), copy.key))
            for copy in copies:
                for topic in sorter.topics_of([copy.headline, copy.text], copy.categories):
                    self._by_topic[topic].append(copy)
            yield

    def __len__(self) -> int:
        """The stories that are in the sources now."""
        run = self._state.run
        return sum(any(x.seen == run for x in copies) for copies in self._by_story.values())

    def most_for(self, feed: Feed) -> int:
        most = sum(len(self._by_topic[topic.name]) for topic in feed.topics)
        return min(most, feed.max_stories or most)

    def build(self, edition: Edition) -> None:
        feed = edition.feed
        editions, settled = self._state.progress(feed.name)
        origins = self._origins_for(feed)

        def is_on_offer(copy: Copy) -> bool:
            return copy.seen > settled and (origins is None or copy.origin in origins)

        def is_the_best(copy: Copy) -> bool:
            return next(filter(is_on_offer, self._by_story[copy.id]), None) is copy

        tree = {x: list(filter(is_the_best, self._by_topic[x.name])) for x in feed.topics}
        chosen = {copy.id: copy for copies in tree.values() for copy in copies}
        had = self._state.sent(feed.name, chosen)
        owed = [x for x in chosen.values() if x.id not in had or _corrects(x, *had[x.id])]
        current = [copy for copy in owed if copy.seen > self._horizon]
        released = [copy for copy in current if copy.embargo <= edition.date]
        released.sort(key=lambda copy: (copy.id in had, _newest(copy)), reverse=True)

        edition.number = editions + 1
        edition.stories = sorted(released[: feed.max_stories], key=_newest, reverse=True)
        rank = {copy.id: number for number, copy in enumerate(edition.stories)}
        for topic, copies in tree.items():
            if going := [copy for copy in copies if copy.id in rank]:
                edition.tree[topic] = sorted(going, key=lambda copy: rank[copy.id])
        edition.corrections = rank.keys() & had.keys()
        edition.expired, edition.waiting = len(owed) - len(current), len(current) - len(rank)
        left = (copy.seen - 1 for copy in current if copy.id not in rank)
        edition.settles = min(left, default=self._state.run)
        if settled < self._horizon:
            self._state.record(feed.name, (), self._horizon)

    def _origins_for(self, feed: Feed) -> set[str] | None:
        for source in set(feed.sources) - self._origins.keys():
            every = (copy.origin for copies in self._by_story.values() for copy in copies)
            self._origins[source] = set(filter(source.holds, every))
        return (
            set[str]().union(*map(self._origins.__getitem__, feed.sources))
            if feed.sources
            else None
        )


def _corrects(copy: Copy, revision: int, version: str) -> bool:
    return copy.revision > revision and copy.version != version


def _newest(copy: Copy) -> tuple[str, str]:
    return copy.date, copy.id
