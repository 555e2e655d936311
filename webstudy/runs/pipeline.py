"""The base of a study's own pipelines."""

from typing import Any, Generic, Protocol, Self, TypeVar, cast

from scrapy.crawler import Crawler

from webstudy.runs.run import Run

RunType = TypeVar("RunType", bound=Run)


class _SpiderWithRun(Protocol):
    run: Any


class StudyPipeline(Generic[RunType]):
    """An item pipeline that works on a run. Each of its three methods may be a coroutine."""

    def __init__(self, run: RunType) -> None:
        self.run = run

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(cast(_SpiderWithRun, crawler.spider).run)

    def open_spider(self) -> Any:
        """Prepares for the first item."""

    def process_item(self, item: Any) -> Any:
        """Deals with one item, and gives it to the next pipeline."""
        return item

    def close_spider(self) -> Any:
        """Finishes its work, after every pipeline before it has finished its own."""
