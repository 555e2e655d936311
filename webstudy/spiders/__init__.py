"""The project's spiders. Their base class, `Study`, has what all of them do alike."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar, Generic, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from webstudy import __version__
from webstudy.exports import arrange_pipelines, choose_exporters, records_are_read
from webstudy.fetching.client.addresses import ConnectTo
from webstudy.fetching.client.messages import LocalFault
from webstudy.fetching.scrapy_internals import (
    check_internals,
    is_closing,
    run_as_callback,
    through_pipelines,
)
from webstudy.pages.signs import use_signs
from webstudy.runs.arguments import Argument, Arguments
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.publishing import PUBLISH
from webstudy.runs.run import Record, Run, RunType
from webstudy.runs.secrets import Secrets
from webstudy.runs.validation import check_numeric_settings
from webstudy.services import Service, ServiceFailure
from webstudy.services.running import RUNNERS

logger = logging.getLogger(__name__)

_ABOVE_THE_COMMAND_LINE = 50
_SECONDS_BETWEEN_RECORDS = 0.1
_CRASH = "the spider crashed, as the log shows"


class Study(Spider, Generic[RunType]):
    """The base of the project's spiders. docs/extending.md shows how to add one.

    It checks the arguments and the settings before any request, and gives the spider a `run`,
    which it shares with its pipelines. The first line of a subclass's docstring is what `webstudy`
    lists it with.

    Its `work` yields results, such as a surveyed site, for the study's own pipelines. The items
    that Scrapy counts and exports are the run's records, which `parse` yields once they are final.
    """

    arguments: ClassVar[Mapping[str, Argument]] = {}
    """The arguments that the spider takes. Every study also takes `out` and `publish`."""
    run_class: ClassVar[str | type[Run]] = Run
    """A subclass of `Run`, or its import path."""
    pipelines: ClassVar[tuple[str | type, ...]] = ()
    """The study's own pipelines, in order. They come first in `ITEM_PIPELINES`."""
    run: RunType

    def __init__(self, /, **given: object) -> None:
        super().__init__()
        self._given = Arguments(given, self.all_arguments())
        self._in_the_pipelines: set[asyncio.Task[None]] = set()
        self._feeds_stored = asyncio.Event()
        self._ended = asyncio.Event()

    @classmethod
    def all_arguments(cls) -> dict[str, Argument]:
        """Gives the spider's own arguments, and those that every study takes."""
        meaning = f"The run's folder. The default is a new one in reports/{cls.name}/."
        return {**cls.arguments, "out": Argument(f"reports/my-{cls.name}", meaning), **PUBLISH}

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        set_user_agent(settings, cls.name)
        settings.set("JOBDIR", None, _ABOVE_THE_COMMAND_LINE)  # a run resumes from its own store

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        check_settings(crawler.settings)
        use_signs(crawler.settings.get("WEBSTUDY_SIGNS", ""))
        arrange_pipelines(crawler.settings, cls.pipelines)
        choose_exporters(crawler.settings, cls.name)
        spider = super().from_crawler(crawler, *args, **kwargs)
        resources = ExitStack()
        with ExitStack() as on_failure:
            on_failure.push(resources)
            run_class = load_object(cls.run_class)
            spider.run = run_class(crawler, spider._given, resources, partial(is_closing, crawler))
            spider.prepare()
            on_failure.pop_all()
        crawler.signals.connect(spider._release_resources, signals.engine_stopped)
        crawler.signals.connect(spider._feeds_stored.set, signals.feed_exporter_closed)
        crawler.signals.connect(spider._crashed, signals.spider_error)
        return spider

    def prepare(self) -> None:
        """Gets ready before any request is made, or raises `BadInput` or `CannotContinue`."""
        self.run.prepare()

    def work(self) -> AsyncIterator[Any]:
        """Yields the results for the study's pipelines. It may raise `CannotContinue`."""
        raise NotImplementedError

    async def start(self) -> AsyncIterator[Any]:
        Secrets().guard_the_log()
        await run_as_callback(self.crawler, self.parse)
        return
        yield  # Scrapy wants a generator

    async def parse(self, response: Response) -> AsyncIterator[Record]:
        """Does the work, and yields each record once it is final, even if the run is stopped."""
        run = self.run
        for record in self._if_read(run.new_records()):  # those of an earlier run
            yield record
        working = asyncio.create_task(self._work())
        try:
            while not working.done() and not run.is_closing():
                await asyncio.wait([working], timeout=_SECONDS_BETWEEN_RECORDS)
                for record in self._if_read(run.new_records()):
                    yield record
        finally:
            working.cancel()
        await asyncio.wait([working, *self._in_the_pipelines])
        run.finish_pipelines()
        for record in self._if_read(run.last_records()):
            yield record
        if not working.cancelled():
            working.result()  # raises any crash, for Scrapy to log and count

    async def closed(self, reason: str) -> None:
        """Ends the run, once the feeds are stored. Scrapy calls it on `spider_closed`."""
        try:
            self.run.update_reports()  # before an extension reads the stats
            if self.crawler.get_extension(FeedExporter):
                await self._feeds_stored.wait()
            await self.run.end()
        finally:
            self._ended.set()

    async def download(self, service: Service, meta: dict[str, Any]) -> Response:
        """Runs a service and gives its response.

        It raises `ServiceFailure` if the service fails by the other side's doing, and otherwise
        `CannotContinue`. It is cancelled if the spider is closing.
        """
        if self.crawler not in RUNNERS:  # the engine has stopped
            raise asyncio.CancelledError
        try:
            return await RUNNERS[self.crawler].run(service, meta)
        except ServiceFailure as failure:
            leg = failure.legs[-1]
            if leg.kind == "stopped":
                raise asyncio.CancelledError from None
            if leg.kind == "local":
                raise LocalFault(leg.detail) from None
            raise

    async def _work(self) -> None:
        """Sends each result into the pipelines. They may hold several at once."""
        try:
            if self.settings.getdict("FEEDS") and not self.crawler.get_extension(FeedExporter):
                raise CannotContinue("cannot write the export (-o or -O): see the error above")
            async for result in self.work():
                if self.run.is_closing():
                    break
                task = asyncio.create_task(self._process(result))
                self._in_the_pipelines.add(task)
                task.add_done_callback(self._in_the_pipelines.discard)
                await asyncio.sleep(0)
        except CannotContinue as error:
            logger.debug("The run cannot continue", exc_info=True)
            self.run.report_fault(str(error))
        except Exception:
            self._crashed()
            raise

    async def _process(self, result: object) -> None:
        try:
            await through_pipelines(self.crawler, result)
        except DropItem:
            pass  # it has been through the study's own pipelines, and goes no further
        except (BadInput, CannotContinue) as error:
            self.run.give_up(str(error))
        except Exception as error:
            logger.exception("Error processing a result")
            self.run.give_up(f"an item could not be stored: {error!r}")

    def _if_read(self, records: Iterable[Record]) -> Iterable[Record]:
        """Only counts the records if nothing reads them, as Scrapy's way for an item is slow."""
        if records_are_read(self.run):
            return records
        count = sum(1 for _ in records)
        if count:
            self.crawler.stats.inc_value("item_scraped_count", count)
        return ()

    def _crashed(self) -> None:
        if _CRASH not in self.run.faults:
            self.run.faults.append(_CRASH)

    async def _release_resources(self) -> None:
        # After Ctrl-C, Scrapy stops the engine without waiting for a spider that was closing.
        await self._ended.wait()
        self.run.resources.close()


def set_user_agent(settings: BaseSettings, name: str) -> None:
    """Sets an honest User-Agent with the user's contact, unless they have set their own."""
    contact = settings["WEBSTUDY_CONTACT"]
    comment = f"{name}; +{contact}" if contact else name
    agent = f"webstudy/{__version__} ({comment})"
    if settings.getpriority("USER_AGENT") == 0:
        settings.set("USER_AGENT", agent, priority="spider")


def check_settings(settings: BaseSettings) -> None:
    """Raises `BadInput` for an unusable setting, and `CannotContinue` for an unusable Scrapy."""
    check_internals()
    ConnectTo(settings.getlist("WEBSTUDY_CONNECT_TO"))
    check_numeric_settings(settings)
