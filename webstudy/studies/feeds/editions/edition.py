"""An edition, which is the item that passes through the stages, and the queue that orders them."""

import asyncio
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webstudy.items import FeedRow
from webstudy.studies.feeds.config import Feed
from webstudy.studies.feeds.editions.files import EditionFile
from webstudy.studies.feeds.editions.formats import RenderedStory
from webstudy.studies.feeds.editions.topics import Topic
from webstudy.studies.feeds.media import MediaFile
from webstudy.studies.feeds.story import StoryCopy

STAGES = ("FeedPump", "BuildTrees", "MarkUp", "Index", "CheckFeed", "Aggregate", "SendFeed")

# The results of an edition. One that is held has failed CheckFeed.
DELIVERED = "delivered"
UNCHANGED = "unchanged"
HELD = "held"
FAILED = "failed"
STOPPED = "stopped"
PREVIEWED = "previewed"

# Why a story of a feed's topics is not in its edition. Those that wait go with a later one.
EMBARGOED = "embargoed"
ON_HOLD = "on_hold"
OVER_MAX_STORIES = "over_max_stories"
WAITING = (EMBARGOED, ON_HOLD, OVER_MAX_STORIES)
EXPIRED = "expired"
DROPPED = "dropped"
GIVEN_UP = "given_up"

_LANE_LIMITS = (100, 1000)
"""The most stories of a feed in each lane but the last."""


class EditionEnded(Exception):
    """A stage raises this to end an edition early. The later stages then skip it."""

    def __init__(self, result: str, detail: str = "") -> None:
        super().__init__(detail)
        self.result = result
        self.detail = detail


@dataclass(repr=False, eq=False)
class Edition:
    """What one feed gets in one run. Each stage fills in more of it, until it has a `result`."""

    feed: Feed
    date: str
    number: int = 0
    stories: list[StoryCopy] = field(default_factory=list)
    """The stories that go out: kills first, then those that are pinned, then the newest."""
    tree: dict[Topic, list[StoryCopy]] = field(default_factory=dict)
    """The same stories by topic. One story may be under several."""
    corrections: set[str] = field(default_factory=set)
    """The ids of the stories that correct what this feed was sent before."""
    kept_back: list[tuple[str, StoryCopy]] = field(default_factory=list)
    """The stories that the feed lacks but does not get now, each after the reason."""
    caught_up_to: int = 0
    """The run up to which the feed is owed nothing, once this edition is delivered."""
    pictures: dict[str, dict[str, MediaFile]] = field(default_factory=dict)
    """The copied pictures and enclosures, by the story's id and then by the URL that it has."""
    entries: dict[str, RenderedStory] = field(default_factory=dict)
    """The stories as they are marked up, by their ids."""
    files: dict[str, EditionFile] = field(default_factory=dict)
    archive: Path | None = None
    size: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    result: str = ""
    detail: str = ""

    def __repr__(self) -> str:
        return f"<edition {self.number} of {self.feed.name}: {self.result or 'in progress'}>"

    def status_of(self, story: StoryCopy) -> str:
        """Returns a story's status in the manifest: `withdrawn`, `corrected` or `new`."""
        if story.is_withdrawn:
            return "withdrawn"
        return "corrected" if story.id in self.corrections else "new"

    def topics_by_story(self) -> dict[str, list[Topic]]:
        topics = defaultdict[str, list[Topic]](list)
        for topic, stories in self.tree.items():
            for story in stories:
                topics[story.id].append(topic)
        return topics

    def count_kept_back(self, *reasons: str) -> int:
        return sum(why in reasons for why, _ in self.kept_back)

    @property
    def waiting(self) -> int:
        return self.count_kept_back(*WAITING)

    def picture_files(self) -> dict[str, MediaFile]:
        """Returns the copied pictures and enclosures, each once, by their paths in the archive."""
        return {file.path: file for files in self.pictures.values() for file in files.values()}

    def free_contents(self) -> None:
        """Frees the memory of the files, once they are packed or no longer needed."""
        self.files = {}
        self.entries = {}
        self.pictures = {}

    def row(self) -> FeedRow:
        """Returns the edition's record for feeds.csv and `-O`."""
        seconds: dict[str, Any] = {
            f"{stage.lower()}_seconds": round(x, 4) for stage, x in self.seconds.items()
        }
        return FeedRow(
            self.feed.name,
            self.result or STOPPED,
            len(self.stories),
            len(self.corrections),
            self.waiting,
            self.size,
            self.feed.format.name,
            self.archive.name if self.archive else "",
            self.feed.deliver.name,
            self.detail,
            withdrawn=sum(story.is_withdrawn for story in self.stories),
            expired=self.count_kept_back(EXPIRED),
            dropped=self.count_kept_back(DROPPED),
            **seconds,
        )


class EditionQueue:
    """Decides when each edition may start, for the stage FeedPump.

    Editions of similar size share a lane, ordered by priority and then by size. Each lane works on
    one edition at a time. The lanes run side by side, so small feeds pass big ones.
    """

    def __init__(self, sizes: Mapping[Edition, int]) -> None:
        self._not_arrived = set(sizes)
        self._turns = {edition: asyncio.Future[None]() for edition in sizes}
        self._lane_of = {
            edition: bisect_left(_LANE_LIMITS, size) for edition, size in sizes.items()
        }
        self._lanes = [deque[Edition]() for _ in range(len(_LANE_LIMITS) + 1)]
        for edition in sorted(sizes, key=lambda each: (-each.feed.priority, sizes[each])):
            self._lanes[self._lane_of[edition]].append(edition)

    def wait_for_turn(self, edition: Edition) -> asyncio.Future[None]:
        """Returns a future that is done when the edition may start.

        No turn comes before all editions have asked, or the first would keep the others from
        asking.
        """
        self._not_arrived.remove(edition)
        if not self._not_arrived:
            heads = (lane[0] for lane in self._lanes if lane)
            for head in sorted(heads, key=lambda each: -each.feed.priority):
                self._turns[head].set_result(None)
        return self._turns[edition]

    def release(self, edition: Edition) -> None:
        """Gives the turn to the next edition in this one's lane, if this one has it."""
        lane = self._lanes[self._lane_of[edition]]
        if lane and lane[0] is edition and self._turns[edition].done():
            lane.popleft()
            if lane:
                self._turns[lane[0]].set_result(None)

    def has_smaller_waiting(self, edition: Edition) -> bool:
        """True if a lane of smaller feeds still has work to do."""
        return any(self._lanes[: self._lane_of[edition]])
