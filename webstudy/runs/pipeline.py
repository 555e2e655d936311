"""The base of a study's own pipelines, and the item processor that runs them."""

import logging
from typing import Any, Generic, Protocol, Self, TypeVar, cast

from scrapy.crawler import Crawler
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import load_object

from webstudy.runs.closing import wake_after_this_item
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.run import Run

logger = logging.getLogger(__name__)

RunType = TypeVar("RunType", bound=Run)


class _Study(Protocol):
    run: Any
    pipelines: tuple[str | type, ...]


class StudyPipeline(Generic[RunType]):
    """An item pipeline that works on a run. Each of its three methods may be a coroutine."""

    def __init__(self, run: RunType) -> None:
        self.run = run

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(cast(_Study, crawler.spider).run)

    def open_spider(self) -> Any:
        """Prepares for the first item."""

    def process_item(self, item: Any) -> Any:
        """Deals with one item, and gives it to the next pipeline."""
        return item

    def close_spider(self) -> Any:
        """Finishes its work, after every pipeline before it has finished its own."""


class StudyProcessor:
    """Runs the pipelines that a spider names in `pipelines`. It is the `ITEM_PROCESSOR`.

    Scrapy's own processor closes all pipelines at once, whereas ours build on each other. The
    pipelines in `ITEM_PIPELINES` are the user's, and `webstudy.pipelines.Export` runs those.
    """

    def __init__(self, crawler: Crawler) -> None:
        study = cast(_Study, crawler.spider)
        self._run: Run = study.run
        self._pipelines = [load_object(path).from_crawler(crawler) for path in study.pipelines]
        self._opened: list[StudyPipeline[Any]] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def open_spider_async(self) -> None:
        self._run.note_the_start()
        for pipeline in self._pipelines:
            await ensure_awaitable(pipeline.open_spider())
            self._opened.append(pipeline)

    async def process_item_async(self, item: Any) -> Any:
        wake_after_this_item(self._run.crawler)
        try:
            for pipeline in self._pipelines:
                item = await ensure_awaitable(pipeline.process_item(item))
        except (BadInput, CannotContinue) as error:
            self._run.give_up(str(error))
        except Exception as error:
            self._run.give_up(f"an item could not be stored: {error!r}")
            raise
        return item

    async def close_spider_async(self) -> None:
        """Closes the pipelines in order. After a fault in one, the others still save their part."""
        for pipeline in self._opened:
            try:
                await ensure_awaitable(pipeline.close_spider())
            except (BadInput, CannotContinue) as error:
                self._run.report_fault(str(error))
            except Exception as error:
                logger.exception("Error while closing %s", type(pipeline).__name__)
                self._run.report_fault(f"{type(pipeline).__name__} failed: {error!r}")
        self._run.note_the_end()
