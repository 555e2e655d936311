"""The project's spiders. Their base class, `Study`, has what all of them do alike."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar, Generic, Self, cast

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import load_object

from webstudy import __version__
from webstudy.exports import choose_exporters, users_pipelines
from webstudy.fetching.client.addresses import ConnectTo
from webstudy.fetching.scrapy_internals import check_internals, is_closing, wake_after_this_item
from webstudy.pages.signs import use_signs
from webstudy.runs.arguments import Argument, Arguments, check_numeric_settings
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.run import Run, RunType, StudyPipeline
from webstudy.services import Service, ServiceFailure
from webstudy.services.running import RUNNERS

logger = logging.getLogger(__name__)

_ABOVE_THE_COMMAND_LINE = 50


class Study(Spider, Generic[RunType]):
    """The base of the project's spiders. docs/extending.md shows how to add one.

    It checks the arguments and the settings before any request, and gives the spider a `run`,
    which it shares with its pipelines. The first line of a subclass's docstring is what `webstudy`
    lists it with.
    """

    arguments: ClassVar[Mapping[str, Argument]] = {}
    """The arguments that the spider takes. Every study also takes `out`."""
    run_class: ClassVar[str | type[Run]] = Run
    """A subclass of `Run`, or its import path."""
    pipelines: ClassVar[tuple[str | type, ...]] = ()
    """The study's own pipelines, in order. `ITEM_PIPELINES` is left to the user."""
    run: RunType

    def __init__(self, /, **given: object) -> None:
        super().__init__()
        self._given = Arguments(given, self.all_arguments())

    @classmethod
    def all_arguments(cls) -> dict[str, Argument]:
        """Gives the spider's own arguments, and those that every study takes."""
        meaning = f"The run's folder. The default is a new one in reports/{cls.name}/."
        return {**cls.arguments, "out": Argument(f"reports/my-{cls.name}", meaning)}

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        set_user_agent(settings, cls.name)
        fixed = {
            "JOBDIR": None,  # a run resumes from its own store
            "ITEM_PROCESSOR": "webstudy.spiders.StudyProcessor",
        }
        settings.setdict(fixed, priority=_ABOVE_THE_COMMAND_LINE)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        check_settings(crawler.settings)
        use_signs(crawler.settings.get("WEBSTUDY_SIGNS", ""))
        users_pipelines(crawler.settings)
        choose_exporters(crawler.settings, cls.name)
        spider = super().from_crawler(crawler, *args, **kwargs)
        resources = ExitStack()
        with ExitStack() as on_failure:
            on_failure.push(resources)
            run_class = load_object(cls.run_class)
            spider.run = run_class(crawler, spider._given, resources, partial(is_closing, crawler))
            spider.prepare()
            on_failure.pop_all()
        crawler.signals.connect(resources.close, signals.engine_stopped, weak=False)
        crawler.signals.connect(spider._crashed, signals.spider_error)
        return spider

    def prepare(self) -> None:
        """Gets ready before any request is made, or raises `BadInput` or `CannotContinue`."""
        self.run.prepare()

    def work(self) -> AsyncIterator[Any]:
        """Yields the items and requests to start with. It may raise `CannotContinue`."""
        raise NotImplementedError

    async def start(self) -> AsyncIterator[Any]:
        try:
            if self.settings.getdict("FEEDS") and not self.crawler.get_extension(FeedExporter):
                raise CannotContinue("cannot write the export (-o or -O): see the error above")
            async for output in self.work():
                if is_closing(self.crawler):
                    break
                yield output
        except CannotContinue as error:
            self.run.report_fault(str(error))
        except asyncio.CancelledError:
            if not is_closing(self.crawler):
                raise

    async def download(self, service: Service, meta: dict[str, Any]) -> Response:
        """Runs a service and gives its response.

        It raises `ServiceFailure` if the service fails, and is cancelled if the spider is closing.
        """
        if self.crawler not in RUNNERS:  # the engine has stopped
            raise asyncio.CancelledError
        try:
            return await RUNNERS[self.crawler].run(service, meta)
        except ServiceFailure as failure:
            if failure.legs[-1].kind == "stopped":
                raise asyncio.CancelledError from None
            raise

    def _crashed(self) -> None:
        self.run.faults.append("the spider crashed, as the log shows")


class StudyProcessor:
    """Runs the pipelines that a spider names in `pipelines`. It is the `ITEM_PROCESSOR`.

    Scrapy's own processor closes all pipelines at once, whereas ours build on each other. The
    pipelines in `ITEM_PIPELINES` are the user's, and `webstudy.exports.Export` runs those.
    """

    def __init__(self, crawler: Crawler) -> None:
        study = cast(Study[Run], crawler.spider)
        self._run: Run = study.run
        self._pipelines = [load_object(path).from_crawler(crawler) for path in study.pipelines]
        self._opened: list[StudyPipeline[Any]] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def open_spider_async(self) -> None:
        self._run.mark_started()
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
        self._run.mark_finished()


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
