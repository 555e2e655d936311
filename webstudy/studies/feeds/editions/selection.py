"""BuildTrees: chooses the stories that each feed is owed, and files them under its topics.

`StoryPool` does once for a run what is the same for all feeds. `StorySelector` then compares the
pool with what one feed has been sent.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.config import Feed, FeedsConfig
from webstudy.studies.feeds.desk.editors import EditorDecisions, apply_rules
from webstudy.studies.feeds.desk.identity import version_of
from webstudy.studies.feeds.editions.edition import (
    DROPPED,
    EMBARGOED,
    EXPIRED,
    GIVEN_UP,
    ON_HOLD,
    OVER_MAX_STORIES,
    WAITING,
    Edition,
)
from webstudy.studies.feeds.editions.topics import Topic, TopicMatcher
from webstudy.studies.feeds.state import FeedState, SentVersion
from webstudy.studies.feeds.story import (
    CANCELED,
    UNTIL_FURTHER_NOTICE,
    WITHHELD,
    StoryCopy,
    iso_timestamp,
)

_OTHER_CORRECTIONS = Topic("(corrections)", "other.corrections", "Other corrections")
_WITHDRAWALS = Topic("(withdrawn)", "withdrawn.stories", "Withdrawn stories")
# A format that knows nothing of kills, as a user's own may not, still says this much.
_WITHDRAWAL_TEXTS = {
    CANCELED: "<p>This story has been withdrawn. Do not use it.</p>",
    WITHHELD: "<p>This story has been withdrawn until further notice. Do not use it.</p>",
}


class StoryPool:
    """The stories that may go out, by topic, and a withdrawal notice for each killed story."""

    def __init__(self, config: FeedsConfig, state: FeedState) -> None:
        self._config = config
        self._state = state
        self.by_story: dict[str, list[StoryCopy]] = {}
        """The copies of each story, the best first."""
        self.by_topic = defaultdict[str, list[StoryCopy]](list)
        self.corrected: dict[str, list[StoryCopy]] = {}
        """The copies of the stories that have ever been corrected, under each of their ids."""
        self.withdrawals: dict[str, StoryCopy] = {}
        self.embargoed: list[StoryCopy] = []
        """The best copy of each story that has an embargo, which may have ended."""
        self.decisions = EditorDecisions()
        self._aliases: dict[str, list[str]] = {}

    def load(self) -> Iterator[None]:
        """Loads the stories from the state and applies the editors' rules. Yields after each."""
        stored = self._stored_copies()
        self._aliases = self._state.aliases()
        self.decisions = apply_rules(self._config.editor_rules, stored, self._state)
        for story_id in self.decisions.withdrawn - stored.keys():
            rows = self._state.rows("story", story_id)
            stored[story_id] = list(map(self._state.copy_without_text, rows))
        for story_id in self.decisions.dropped & stored.keys():
            # Or it would go out after all when the editors tidy their file.
            if all(x.seen < self._state.run and not x.is_withdrawn for x in stored[story_id]):
                self._state.forget_texts(story_id)
        self.decisions.held.update(*map(self.ids_of, self.decisions.held))
        matcher = TopicMatcher(self._config.topics)
        for story_id, copies in stored.items():
            kill = self._kill_among(copies)
            if kill:
                notice = _withdrawal_notice(kill, copies)
                self.withdrawals |= {x: _under_id(notice, x) for x in self.ids_of(story_id)}
            elif copies:
                self._add(_reconcile(copies), matcher)
            yield

    def ids_of(self, story_id: str) -> list[str]:
        """Returns every id under which a feed may have a story.

        Two copies may go out as two stories before a third shows that they are one.
        """
        return [story_id, *self._aliases.get(story_id, ())]

    def count_in_sources(self) -> int:
        """Counts the stories that are in the sources now."""
        run = self._state.run
        return sum(any(copy.seen == run for copy in copies) for copies in self.by_story.values())

    def _stored_copies(self) -> dict[str, list[StoryCopy]]:
        """Returns the copies of each story, with those that have left while another source has it.

        The embargo and the expiry of such a copy still bind the others. An embargo without an end
        is dropped, though, since nobody could ever lift it.
        """
        stored = defaultdict[str, list[StoryCopy]](list)
        for copy in self._state.current_copies():
            stored[copy.id].append(copy)
        for copy in self._state.removed_duplicates():
            is_endless = copy.embargo == UNTIL_FURTHER_NOTICE
            stored[copy.id].append(replace(copy, embargo="") if is_endless else copy)
        return stored

    def _kill_among(self, copies: list[StoryCopy]) -> StoryCopy | None:
        """Returns the kill that is in force for a story, if any.

        A cancellation goes before a withholding, and a withdrawal by our editors counts as one.
        """
        kills = {copy.status: copy for copy in copies if copy.is_withdrawn}
        if CANCELED in kills:
            return kills[CANCELED]
        if copies and copies[0].id in self.decisions.withdrawn:
            now = iso_timestamp(datetime.fromtimestamp(self._state.run, UTC))
            return replace(copies[0], status=CANCELED, date=now, timestamp=now, notes="")
        return kills.get(WITHHELD)

    def _add(self, copies: list[StoryCopy], matcher: TopicMatcher) -> None:
        story_id = copies[0].id
        self.by_story[story_id] = copies
        if copies[0].embargo:
            self.embargoed += (_under_id(copies[0], each) for each in self.ids_of(story_id))
        if any(copy.earlier for copy in copies):
            for each in self.ids_of(story_id):
                self.corrected[each] = [_under_id(copy, each) for copy in copies]
        for copy in copies:
            topics: Iterable[str] | None = self.decisions.topics.get(story_id)
            if topics is None:
                topics = matcher.topics_of([copy.headline, copy.text], copy.categories)
            for topic in topics:
                self.by_topic[topic].append(copy)


class StorySelector:
    """Fills the editions of a run from one pool of stories."""

    def __init__(self, config: FeedsConfig, state: FeedState, keep_seconds: float) -> None:
        """A story that has left its source is still sent for `keep_seconds`."""
        self._config = config
        self._state = state
        self._cutoff = state.run - int(keep_seconds) - 1
        """A copy that was last seen in this run or earlier is given up."""
        self._origins_by_sources: dict[tuple[Address, ...], set[str]] = {}
        self.pool = StoryPool(config, state)

    def estimate_size(self, feed: Feed) -> int:
        """Returns about how many stories a feed would get if it had been sent none so far."""
        count = sum(len(self.pool.by_topic[topic.name]) for topic in feed.topics)
        return min(count, feed.max_stories or count)

    def fill(self, edition: Edition) -> None:
        """Fills an edition with the withdrawals, corrections and new stories that its feed is owed.

        Withdrawals always go. Where `max_stories` leaves too little room for the rest, corrections
        go first, then pinned stories, and then the newest.
        """
        feed = edition.feed
        editions_sent, caught_up_to = self._state.feed_progress(feed.name)
        tree, owed, sent = self._find_owed(feed, caught_up_to)
        withdrawals = self._withdrawals_for(feed, sent)

        ready = []
        for copy in owed:
            why = self._why_kept_back(copy, edition.date, is_a_correction=copy.id in sent)
            if why:
                edition.kept_back.append((why, copy))
            else:
                ready.append(copy)
        recalls = self._recall_embargoed(edition)
        withdrawals += recalls.values()
        tree = (
            {topic: [x for x in copies if x.id not in recalls] for topic, copies in tree.items()}
            if recalls
            else tree
        )
        ready = [copy for copy in ready if copy.id not in recalls]
        ready.sort(key=self._prominence, reverse=True)
        ready.sort(key=lambda copy: copy.id not in sent)
        room = max(feed.max_stories - len(withdrawals), 0) if feed.max_stories else len(ready)
        chosen = ready[:room]
        edition.kept_back += ((OVER_MAX_STORIES, copy) for copy in ready[room:])

        edition.number = editions_sent + 1
        edition.stories = [*withdrawals, *sorted(chosen, key=self._prominence, reverse=True)]
        edition.tree = _prune({_WITHDRAWALS: withdrawals} | tree, edition.stories)
        edition.corrections = {copy.id for copy in chosen if copy.id in sent}
        # The feed stays behind the oldest story that waits, so that the state keeps its text.
        before_waiting = (copy.seen - 1 for why, copy in edition.kept_back if why in WAITING)
        edition.caught_up_to = min(before_waiting, default=self._state.run)
        if caught_up_to < self._cutoff:
            self._state.record_delivery(feed.name, (), self._cutoff)

    def _find_owed(
        self, feed: Feed, caught_up_to: int
    ) -> tuple[dict[Topic, list[StoryCopy]], list[StoryCopy], dict[str, SentVersion]]:
        """Returns the feed's stories by topic, those that it lacks, and what it has been sent."""
        pool = self.pool
        origins = self._origins_for(feed)

        def is_available(copy: StoryCopy) -> bool:
            return copy.seen > caught_up_to and copy.origin in origins

        def is_best_available(copy: StoryCopy) -> bool:
            return next(filter(is_available, pool.by_story[copy.id]), None) is copy

        tree = {
            topic: list(filter(is_best_available, pool.by_topic[topic.name]))
            for topic in feed.topics
        }
        in_topics = {copy.id: copy for copies in tree.values() for copy in copies}
        candidates = chain(*map(pool.ids_of, in_topics), pool.corrected, pool.withdrawals)
        sent = self._state.sent_versions(feed.name, candidates)
        owed = [x for x in in_topics.values() if sent.keys().isdisjoint(pool.ids_of(x.id))]
        for story_id in sent.keys() & pool.corrected.keys():
            for copy in filter(is_available, pool.corrected[story_id]):
                if copy.corrects(*sent[story_id]):
                    owed.append(copy)
                    break
        # Whoever was sent a story gets its correction, even if that takes it out of their topics.
        tree[_OTHER_CORRECTIONS] = [copy for copy in owed if copy.id not in in_topics]
        return tree, owed, sent

    def _withdrawals_for(self, feed: Feed, sent: dict[str, SentVersion]) -> list[StoryCopy]:
        """Returns a notice for each killed story that the customer has or may have.

        The feed's present topics and sources do not matter. A delivery that was cut off counts,
        since its archive may have arrived.
        """
        may_have = sent.keys() | self._state.in_transit(feed.name)
        return [notice for notice in self.pool.withdrawals.values() if notice.id in may_have]

    def _recall_embargoed(self, edition: Edition) -> dict[str, StoryCopy]:
        """Returns a notice for each story that the feed has, but that is now under an embargo.

        Such a story then waits like any other, and goes out as new when the embargo ends.
        """
        embargoed = {x.id: x for x in self.pool.embargoed if x.embargo > edition.date}
        sent = self._state.sent_versions(edition.feed.name, embargoed)
        waiting = {copy.id for _, copy in edition.kept_back}
        edition.kept_back += ((EMBARGOED, embargoed[x]) for x in sent if x not in waiting)
        notices = {x: _embargo_notice(embargoed[x], sent[x], edition.date) for x in sent}
        for notice in notices.values():
            self._state.raise_revisions(notice.id, above=notice.revision)
        return notices

    def _why_kept_back(self, copy: StoryCopy, now: str, is_a_correction: bool) -> str:
        """Returns the reason why a story that the feed lacks may not go now, or "" if it may."""
        decisions = self.pool.decisions
        if copy.id in decisions.dropped and not is_a_correction:
            return DROPPED
        if copy.expires and copy.expires <= now:
            return EXPIRED
        if copy.seen <= self._cutoff:
            return GIVEN_UP
        if copy.id in decisions.held:
            return ON_HOLD
        return EMBARGOED if copy.embargo > now else ""

    def _prominence(self, copy: StoryCopy) -> tuple[int, str, str, str]:
        """A sort key that is highest for a pinned story, then the newest, and last the undated."""
        pinned = self.pool.decisions.pinned
        return -pinned.get(copy.id, len(pinned)), copy.date, copy.timestamp, copy.id

    def _origins_for(self, feed: Feed) -> set[str]:
        """Returns the files and URLs that lie within a feed's sources."""
        sources = feed.sources or self._config.sources
        if sources not in self._origins_by_sources:
            names = {source.name for source in sources}
            folders = [source for source in sources if not source.is_remote]
            origins = {copy.origin for copies in self.pool.by_story.values() for copy in copies}
            self._origins_by_sources[sources] = {
                origin
                for origin in origins
                if origin in names or any(folder.contains(origin) for folder in folders)
            }
        return self._origins_by_sources[sources]


def _prune(
    tree: dict[Topic, list[StoryCopy]], stories: list[StoryCopy]
) -> dict[Topic, list[StoryCopy]]:
    """Keeps under each topic only these stories, in their order. A topic with none is dropped."""
    positions = {copy.id: position for position, copy in enumerate(stories)}
    pruned = {}
    for topic, copies in tree.items():
        kept = sorted(positions[copy.id] for copy in copies if copy.id in positions)
        if kept:
            pruned[topic] = [stories[position] for position in kept]
    return pruned


def _reconcile(copies: list[StoryCopy]) -> list[StoryCopy]:
    """Gives each copy of a story the categories, the last embargo and the first expiry of all.

    The best copy comes first: one that no other corrects, and of those the longest.
    """
    if len(copies) == 1:
        return copies
    current = [copy for copy in copies if not _is_outdated(copy, copies)]
    categories = tuple(dict.fromkeys(name for copy in copies for name in copy.categories))
    binding = [copy for copy in copies if any(copy.version == x.version for x in current)]
    embargo = max(copy.embargo for copy in binding)
    expires = min((copy.expires for copy in binding if copy.expires), default="")
    vague = {x.expires: x.as_stated(x.expires) for x in binding if x.expires in x.vague_dates}
    ranked = sorted(copies, key=lambda copy: (copy not in current, -len(copy.body), copy.key))
    return [
        replace(
            copy,
            categories=categories,
            embargo=max(embargo, copy.embargo),
            expires=expires or copy.expires,
            vague_dates=vague | copy.vague_dates,
        )
        for copy in ranked
    ]


def _under_id(copy: StoryCopy, story_id: str) -> StoryCopy:
    return copy if copy.id == story_id else replace(copy, id=story_id)


def _is_outdated(copy: StoryCopy, others: list[StoryCopy]) -> bool:
    return any(other.corrects(copy.revision, copy.version) for other in others)


def _embargo_notice(copy: StoryCopy, sent: SentVersion, now: str) -> StoryCopy:
    """Makes the notice that withholds a story for its new embargo. It gives no new words away."""
    revision, version = sent
    if version_of(replace(copy, embargo="")) != version:
        copy = replace(copy, headline="", byline="", link="", notes="", categories=())
    until = "further notice" if copy.embargo == UNTIL_FURTHER_NOTICE else copy.embargo
    kill = replace(copy, status=WITHHELD, revision=revision + 1, timestamp=now)
    return replace(
        _withdrawal_notice(kill, [kill]),
        body=f"<p>This story is now embargoed until {until}. Do not use it.</p>",
        embargo=copy.embargo,
    )


def _withdrawal_notice(kill: StoryCopy, copies: list[StoryCopy]) -> StoryCopy:
    """Makes what a feed gets in place of a killed story.

    It has the story's id and headline, and a later revision and date than any of its copies, so
    that the customer's system replaces the story with it. No embargo or expiry holds it back.
    """
    kills_last = sorted(copies, key=lambda copy: copy.is_withdrawn)
    headline = next((copy.headline for copy in kills_last if copy.headline), "A withdrawn story")
    revisions = (copy.revision if copy.is_withdrawn else copy.revision + 1 for copy in copies)
    date = max(copy.timestamp for copy in (kill, *copies))
    return replace(
        kill,
        key=f"{kill.id} withdrawn",
        version="withdrawn",
        revision=max(revisions) or 1,
        date=date,
        timestamp=date,
        headline=headline,
        body=_WITHDRAWAL_TEXTS[kill.status],
        abstract="",
        attachments=(),
        embargo="",
        expires="",
    )
