"""One feed's share of a run: the item that travels down the line."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webstudy.items import FeedRow
from webstudy.studies.feeds.config import Feed
from webstudy.studies.feeds.editions.files import File
from webstudy.studies.feeds.editions.formats import Entry
from webstudy.studies.feeds.editions.media import MediaFile
from webstudy.studies.feeds.editions.topics import Topic
from webstudy.studies.feeds.story import Copy

STAGES = ("FeedPump", "BuildTrees", "MarkUp", "Index", "CheckFeed", "Aggregate", "SendFeed")
DELIVERED = "delivered"
UNCHANGED = "unchanged"
HELD = "held"
FAILED = "failed"
STOPPED = "stopped"
PREVIEWED = "previewed"

# Why a story of a feed's topics is not in its edition. Those that wait go with a later one.
EMBARGOED, ON_HOLD, OVER_THE_MAXIMUM = WAITING = "embargoed", "on_hold", "over_max_stories"
EXPIRED = "expired"
DROPPED = "dropped"
GIVEN_UP = "given_up"


class Ended(Exception):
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
    stories: list[Copy] = field(default_factory=list)
    """The stories that go out: kills first, then those that are pinned, then the newest."""
    tree: dict[Topic, list[Copy]] = field(default_factory=dict)
    corrections: set[str] = field(default_factory=set)
    kept_back: list[tuple[str, Copy]] = field(default_factory=list)
    """The stories that the feed lacks but does not get now, each after the reason."""
    settles: int = 0
    """The run up to which the feed is owed nothing, once this edition is delivered."""
    pictures: dict[str, dict[str, MediaFile]] = field(default_factory=dict)
    """The copied pictures and enclosures, by the story's id and then by the URL that it has."""
    entries: dict[str, Entry] = field(default_factory=dict)
    """The stories as they are marked up, by their ids."""
    files: dict[str, File] = field(default_factory=dict)
    archive: Path | None = None
    size: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    result: str = ""
    detail: str = ""

    def __repr__(self) -> str:
        return f"<edition {self.number} of {self.feed.name}: {self.result or 'on the line'}>"

    def status_of(self, story: Copy) -> str:
        """Says what a story of this edition is to its feed."""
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
