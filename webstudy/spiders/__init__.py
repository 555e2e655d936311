"""The spiders, and in `Study` what all of them do alike."""

import asyncio
import dataclasses
import itertools
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.defer import deferred_from_coro

from webstudy import __version__
from webstudy.fetching.closing import finish_closing, is_closing
from webstudy.fetching.dialing import ConnectTo
from webstudy.reporting.terminal import Progress, Terminal, complain
from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.store import disk_errors, holds_other_reports
from webstudy.services import Service

_ABOVE_THE_COMMAND_LINE = 50
_NUMBERS = (
    "CONCURRENT_REQUESTS",
    "DOWNLOAD_DELAY",
    "DOWNLOAD_MAXSIZE",
    "DOWNLOAD_TIMEOUT",
    "WEBSTUDY_DELIVERY_TIMEOUT",
    "WEBSTUDY_JOB_TIMEOUT",
    "WEBSTUDY_KEEP_DAYS",
    "WEBSTUDY_MAX_CRAWL_DELAY",
    "WEBSTUDY_MAX_RETRY_AFTER",
    "WEBSTUDY_PROGRESS_INTERVAL",
    "WEBSTUDY_WORKERS",
)


class Study(Spider):
    examples: ClassVar[Mapping[str, str]]
    """A good value for each argument."""
    export_row: ClassVar[type[Any]]
    """The one kind of record that `-O` gives."""

    def __init__(self, /, **given: object) -> None:
        super().__init__()
        self.arguments = Arguments(given, {**self.examples, "out": f"reports/my-{self.name}"})
        self.resources = ExitStack()
        self.exit_status = 3  # until the run says otherwise
        self.went_wrong = False

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        name_the_agent(settings, cls.name)
        settings.set(
            "JOBDIR", None, priority=_ABOVE_THE_COMMAND_LINE
        )  # a run resumes from its own store
        columns = [field.name for field in dataclasses.fields(cls.export_row)]
        own = {
            "item_classes": [cls.export_row],
            "fields": settings["FEED_EXPORT_FIELDS"] or columns,
        }
        feeds = {uri: own | dict(options) for uri, options in settings.getdict("FEEDS").items()}
        settings.set("FEEDS", feeds, priority=_ABOVE_THE_COMMAND_LINE)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        check_settings(crawler.settings)
        spider = super().from_crawler(crawler, *args, **kwargs)
        with spider.resources:
            spider.prepare()
            spider.resources = spider.resources.pop_all()
        crawler.signals.connect(spider.resources.close, signals.engine_stopped, weak=False)
        crawler.signals.connect(spider._crashed, signals.spider_error)
        crawler.signals.connect(spider._crashed, signals.item_error)
        for done in (signals.item_scraped, signals.item_dropped, signals.item_error):
            crawler.signals.connect(spider._item_done, done)
        return spider

    async def start(self) -> AsyncIterator[Any]:
        try:
            if self.settings.getdict("FEEDS") and not self.crawler.get_extension(FeedExporter):
                raise CannotContinue("cannot write the export (-o or -O): see the error above")
            async for output in self.work():
                if is_closing(self.crawler):
                    break
                yield output
        except CannotContinue as error:
            self.report_fault(str(error))
        except asyncio.CancelledError:
            if not is_closing(self.crawler):
                raise

    def work(self) -> AsyncIterator[Any]:
        """The items and requests to start with. May raise `CannotContinue`."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Reads the arguments and opens the store. Raises `BadInput` or `CannotContinue`."""
        raise NotImplementedError

    async def download(self, service: Service, meta: dict[str, Any]) -> Response:
        """Raises `ServiceFailure`; or is cancelled, if the spider is closing."""
        with suppress(IgnoreRequest):
            if not is_closing(self.crawler):
                return await self.crawler.engine.download_async(service.request(meta=meta))
        raise asyncio.CancelledError

    def run_folder(self, own_file: str) -> Path:
        """`own_file` is one that only this kind of run writes."""
        if out := self.arguments.get("out"):
            folder = Path(out).expanduser()
            if folder.is_file():
                raise self.arguments.bad("out", "it is a file, not a folder")
            if holds_other_reports(folder, own_file):
                raise self.arguments.bad("out", "it holds the reports of something else")
            return folder
        runs = Path(self.settings["WEBSTUDY_REPORTS_DIR"]).expanduser() / self.name
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H%M%SZ")
        with disk_errors(runs):
            runs.mkdir(parents=True, exist_ok=True)
            for number in itertools.count(1):
                folder = runs / (now if number == 1 else f"{now}-{number}")
                try:
                    folder.mkdir()
                except FileExistsError:
                    continue
                break
        return folder

    def terminal(self) -> Terminal:
        feeds = self.settings.getdict("FEEDS")
        return Terminal(stdout_is_taken=any(str(uri).startswith("stdout:") for uri in feeds))

    def progress(self, unit: str, done: int, total: int) -> Progress:
        interval = self.settings.getfloat("WEBSTUDY_PROGRESS_INTERVAL")
        return Progress(unit, done, total, interval=interval)

    def export(self, rows: Iterable[object]) -> None:
        """Feeds `-O` from the store, so that it is whole after a resume too."""
        if exporter := self.crawler.get_extension(FeedExporter):
            try:
                for row in rows:
                    exporter.item_scraped(row, self)
            except OSError as error:
                exporter.slots.clear()  # or it would fail again, with a traceback
                raise CannotContinue(f"cannot write the export (-o or -O): {error}") from error

    def report_fault(self, why: str) -> None:
        """The run will end with exit status 3."""
        self.went_wrong = True
        complain(why)
        if self.settings["LOG_FILE"]:
            self.logger.error("%s", why)

    def give_up(self, why: str) -> None:
        self.report_fault(why)
        deferred_from_coro(self.crawler.engine.close_spider_async(reason="gave_up"))

    def _item_done(self) -> None:
        asyncio.get_running_loop().call_later(0.05, finish_closing, self.crawler)

    def _crashed(self) -> None:
        self.went_wrong = True


def name_the_agent(settings: BaseSettings, name: str) -> None:
    contact = settings["WEBSTUDY_CONTACT"]
    agent = f"webstudy/{__version__} ({name}{f'; +{contact}' if contact else ''})"
    if settings.getpriority("USER_AGENT") == 0:
        settings.set("USER_AGENT", agent, priority="spider")


def check_settings(settings: BaseSettings) -> None:
    ConnectTo(settings.getlist("WEBSTUDY_CONNECT_TO"))
    for name in _NUMBERS:
        if name not in settings:  # it belongs to another spider
            continue
        read = (
            settings.getint if name.endswith(("REQUESTS", "SIZE", "WORKERS")) else settings.getfloat
        )
        try:
            is_good = 0 <= read(name) < float("inf") and (read(name) or "TIMEOUT" not in name)
        except ValueError:
            is_good = False
        if not is_good:
            raise BadInput(f"bad setting {name}={settings[name]}: a good value is {name}=10")
