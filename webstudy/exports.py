"""Hands a run's records to the user's pipelines, and what they return to `-O`."""

import logging
import sys
from pathlib import Path
from typing import Any

from itemadapter import ItemAdapter, is_item
from scrapy.exceptions import DropItem, NotConfigured
from scrapy.extensions.feedexport import FeedExporter
from scrapy.pipelines import ItemPipelineManager
from scrapy.settings import BaseSettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import build_from_crawler, load_object

from webstudy.fetching.scrapy_internals import abandon_feeds, detach_feeds, write_to_feeds
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.formatting import counted
from webstudy.runs.run import Run, StudyPipeline

logger = logging.getLogger(__name__)


def users_pipelines(settings: BaseSettings) -> list[Any]:
    """Loads the user's classes in `ITEM_PIPELINES`, in order, or raises `BadInput`."""
    try:
        paths = build_component_list(settings["ITEM_PIPELINES"])
        if paths:  # `scrapy` finds modules beside scrapy.cfg, but `webstudy` runs in any folder
            sys.path.append(str(Path.cwd()))
        classes = list(map(load_object, paths))
    except (ImportError, NameError, TypeError, ValueError) as error:
        example = '{"mine.Pipeline": 500}'
        raise BadInput(f"bad setting ITEM_PIPELINES: {error}; a good value is {example}") from None
    # The spider runs the project's own pipelines. Run again here, they would store twice.
    return [each for each in classes if StudyPipeline not in getattr(each, "__mro__", ())]


def choose_exporters(settings: BaseSettings, spider: str) -> None:
    """Switches off the exporters that no feed uses, since Scrapy would import them all.

    Raises `BadInput` for a feed whose exporter names another spider in `only_for`.
    """
    exporters = settings.getdict("FEED_EXPORTERS")
    used = {}
    for uri, options in settings.getdict("FEEDS").items():
        name = options.get("format") or Path(str(uri)).suffix.removeprefix(".")
        if not exporters.get(name):
            continue
        used[name] = exporters[name]
        owner = getattr(load_object(used[name]), "only_for", spider)
        if owner != spider:
            raise BadInput(
                f"cannot export to {uri}: only {owner} writes .{name} files, "
                f"and {spider} writes .csv, .json or .jsonl"
            )
    priority = settings.getpriority("FEED_EXPORTERS") or 0
    settings.set("FEED_EXPORTERS", dict.fromkeys(exporters) | used, priority)


class Export(StudyPipeline[Run]):
    """Gives each record to the user's pipelines and to `-O`, once the results are stored.

    Only then is it known which records count, and a resumed run can give all of them. It also
    keeps the run's own figures safe from whatever a pipeline of the user's does.
    """

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        crawler = run.crawler
        pipelines = []
        for pipeline_class in users_pipelines(run.settings):
            try:
                pipelines.append(build_from_crawler(pipeline_class, crawler))
            except NotConfigured as reason:
                logger.warning("Disabled %s: %s", pipeline_class.__name__, reason)
        self._pipelines = ItemPipelineManager(*pipelines, crawler=crawler) if pipelines else None
        self._feeds = crawler.get_extension(FeedExporter)
        if self._feeds:  # the items that the spider yields are not the records
            detach_feeds(self._feeds, crawler)
        self._dropped = self._failed = 0
        self._first_error = ""

    async def open_spider(self) -> None:
        if self._pipelines:
            await self._pipelines.open_spider_async()

    async def close_spider(self) -> None:
        try:
            if self._pipelines or self._feeds:
                await self._export_all()
        finally:
            if self._pipelines:
                await self._pipelines.close_spider_async()

    async def _export_all(self) -> None:
        for record in self.run.records():
            item = await self._through(self._pipelines, record) if self._pipelines else record
            if item is not None and self._feeds:
                self._write(self._feeds, item)
        if self._dropped:
            self.run.terminal.say(f"Your pipelines dropped {counted(self._dropped, 'record')}.")
        if self._failed:
            raise CannotContinue(
                f"your pipelines failed on {counted(self._failed, 'record')}, which the export "
                f"lacks ({self._first_error}); the files in {self.run.folder} lack nothing"
            )

    async def _through(self, pipelines: ItemPipelineManager, record: object) -> object | None:
        stats = self.run.crawler.stats
        try:
            # As a dict, the record can be given columns of the user's own.
            item: object = await pipelines.process_item_async(ItemAdapter(record).asdict())
            if not is_item(item):
                raise TypeError(f"process_item() must return the item, not {item!r:.60}")
        except DropItem as reason:
            logger.info("Dropped %s: %s", record, reason)
            stats.inc_value("item_dropped_count")
            self._dropped += 1
        except Exception as error:
            if not self._failed:  # the others most likely have the same traceback
                logger.exception("Error processing %s", record)
                self._first_error = f"{type(error).__name__}: {error}"
            self._failed += 1
        else:
            return item
        return None

    def _write(self, feeds: FeedExporter, item: object) -> None:
        assert self.run.crawler.spider is not None
        try:
            write_to_feeds(feeds, item, self.run.crawler.spider)
        except OSError as error:
            abandon_feeds(feeds)  # or it would fail again, with a traceback
            raise CannotContinue(f"cannot write the export (-o or -O): {error}") from error
