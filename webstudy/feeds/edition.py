"""One feed's share of a run: the item that travels down the line."""

from dataclasses import dataclass, field
from pathlib import Path

from webstudy.feeds.config import Feed
from webstudy.feeds.files import File
from webstudy.feeds.story import Copy
from webstudy.feeds.topics import Topic
from webstudy.items import FeedRow

STAGES = ("FeedPump", "BuildTrees", "MarkUp", "Index", "CheckFeed", "Aggregate", "SendFeed")
DELIVERED, UNCHANGED, HELD, FAILED, STOPPED = "delivered", "unchanged", "held", "failed", "stopped"


class Ended(Exception):
    """A stage raises this to end an edition early. The later stages then skip it."""

    def __init__(self, result: str, detail: str = "") -> None:
        super().__init__(detail)
        self.result, self.detail = result, detail


@dataclass(repr=False, eq=False)
class Edition:
    """What one feed gets in one run. Each stage fills in more of it, until it has a `result`."""

    feed: Feed
    date: str
    number: int = 0
    stories: list[Copy] = field(default_factory=list)
    """The stories that go out, the newest first."""
    tree: dict[Topic, list[Copy]] = field(default_factory=dict)
    corrections: set[str] = field(default_factory=set)
    waiting: int = 0
    expired: int = 0
    settles: int = 0
    """The run up to which the feed is owed nothing, once this edition is delivered."""
    files: dict[str, File] = field(default_factory=dict)
    archive: Path | None = None
    size: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    result: str = ""
    detail: str = ""

    def __repr__(self) -> str:
        return f"<edition {self.number} of {self.feed.name}: {self.result or 'on the line'}>"

    def row(self) -> FeedRow:
        """Returns the edition's record for feeds.csv and `-O`."""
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
            *(round(seconds, 4) for seconds in self.seconds.values()),
        )
