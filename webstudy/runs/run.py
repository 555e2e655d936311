"""One run of a study: what its spider and its pipelines share, and the base of those pipelines."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES
from scrapy.utils.defer import deferred_from_coro

from webstudy.runs.arguments import Arguments
from webstudy.runs.columns import types_of
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.folders import (
    SUMMARY,
    RunFiles,
    leave_note,
    local_path,
    new_folder,
    remove_note,
    running_in,
)
from webstudy.runs.launching.scrapyd import job_folder
from webstudy.runs.limits import max_bytes
from webstudy.runs.publishing import Publisher
from webstudy.runs.status import ExitStatus
from webstudy.runs.store import disk_errors
from webstudy.runs.terminal import Progress, Terminal, print_error

logger = logging.getLogger(__name__)

Record = dict[str, Any]
"""One flat row for `-O` and the user's pipelines."""

_REPORTS_DIR = "WEBSTUDY_REPORTS_DIR"


class Run:
    """Holds a run's arguments, folder and faults. Each study adds its job and its store."""

    files: ClassVar[RunFiles] = RunFiles((), summary_keys=("status",))
    record: ClassVar[type | None] = None
    """The class whose fields are the columns of its records."""

    def __init__(
        self,
        crawler: Crawler,
        arguments: Arguments,
        resources: ExitStack,
        is_closing: Callable[[], bool],
    ) -> None:
        """Whatever is entered into `resources` is closed when the engine stops."""
        self.crawler = crawler
        self.settings = crawler.settings
        self.arguments = arguments
        self.resources = resources
        self.is_closing = is_closing
        """Says whether the spider has begun to close."""
        self.name = crawler.spidercls.name
        self._out = arguments.folder("out")
        self.max_bytes = max_bytes(self.settings)
        self.faults: list[str] = []
        """What has gone wrong on our side. With any of these, the exit status is 3."""
        self.export_faults: dict[str, str] = {}
        """The faults of the user's pipelines and feeds, by kind. So that they cannot change the
        course of the run, they join `faults` only when the reports are written."""
        self.result_status: int | None = None
        """The exit status by the results alone. The pipeline that reports sets it."""
        self.pipelines: list[StudyPipeline[Any]] = []
        """The study's own pipelines, in order."""
        self.publisher = None
        if arguments.get("publish"):
            self.publisher = Publisher(crawler, arguments, self.files)
        self._progress: Progress | None = None
        self._has_all_results = False
        self._reported_faults: list[str] | None = None
        self._has_ended = False

    def prepare(self) -> None:
        """Reads the arguments and opens the store, or raises `BadInput` or `CannotContinue`."""

    def new_records(self) -> Iterable[Record]:
        """Gives the records that have become final since it was last called."""
        return ()

    def last_records(self) -> Iterable[Record]:
        """Gives all that `new_records` has not given, once the pipelines have finished."""
        return self.new_records()

    def record_types(self) -> dict[str, type]:
        """Gives the type of each column of its records, for a format that has types."""
        return types_of(self.record) if self.record else {}

    def mark_started(self) -> None:
        """Marks the run's folder as that of a run which is going on and has no report yet."""
        if "folder" in vars(self):  # a study that has not asked for a folder gets none
            logger.info("The run's folder is %s", self.folder)
            self.resources.enter_context(running_in(self.folder))
            leave_note(self.folder, self.arguments.given, faults=())

    def finish_pipelines(self) -> None:
        """Tells each pipeline that no more results will come."""
        self._has_all_results = True
        for pipeline in self.pipelines:
            with self._reporting_errors_of(pipeline.finish):
                pipeline.finish()

    def update_reports(self) -> None:
        """Writes the reports, unless they are written and there has been no fault since."""
        if not self._has_all_results:
            self.report_fault("the run broke off before its records were exported")
            self.finish_pipelines()
        for why in self.export_faults.values():
            self.report_fault(why)
        if self.faults == self._reported_faults:
            return
        self._reported_faults = list(self.faults)
        for pipeline in self.pipelines:
            with self._reporting_errors_of(pipeline.write_reports):
                pipeline.write_reports()

    async def end(self) -> None:
        """Shows the result and publishes the reports. A fault in either is added to them."""
        self.update_reports()
        if self.result_status is not None:
            for pipeline in self.pipelines:
                with self._reporting_errors_of(pipeline.show_result):
                    pipeline.show_result()
            self.update_reports()
            if self.publisher:
                await self._publish(self.publisher)
        self._mark_finished()
        self._has_ended = True

    def report_files(self) -> dict[str, Path]:
        """Gives the files that `publish=` copies, by the names that they get."""
        return self.files.reports_in(self.folder)

    async def _publish(self, publisher: Publisher) -> None:
        """Copies summary.json last, so that its status there covers the copying of the rest."""
        earlier_faults = len(self.faults)
        with self._reporting_errors_of(self.report_files):
            for name, path in self.report_files().items():
                if name != SUMMARY:
                    await publisher.copy(path, name)
        self.update_reports()
        with self._reporting_errors_of(publisher.copy):
            await publisher.copy(self.folder / SUMMARY, SUMMARY)
        self.update_reports()
        if len(self.faults) == earlier_faults:
            self.terminal.say(f"Published: {publisher.address}")

    @contextmanager
    def _reporting_errors_of(self, step: Callable[..., object]) -> Iterator[None]:
        """Turns an error into a fault, so that the later steps still save their part."""
        try:
            yield
        except (BadInput, CannotContinue) as error:
            self.report_fault(str(error))
        except Exception as error:
            name = step.__qualname__
            logger.exception("Error in %s", name)
            self.report_fault(f"{name} failed: {error!r}")

    def _mark_finished(self) -> None:
        """Removes the mark of an unfinished run, or adds to it why there is no report."""
        if "folder" not in vars(self):
            return
        if self.result_status is None:
            leave_note(self.folder, self.arguments.given, self.faults)
        else:
            remove_note(self.folder)

    @property
    def exit_status(self) -> int:
        """The results decide it, unless there is a fault or the run was cut off before its end."""
        if self.faults or self.result_status is None or not self._has_ended:
            return ExitStatus.INCOMPLETE
        return self.result_status

    @property
    def served_folder(self) -> Path | None:
        """`ITEMS_DIR/PROJECT/SPIDER/JOB` on Scrapyd, unless the user has said where reports go."""
        is_chosen = self.settings[_REPORTS_DIR] != "reports" or os.environ.get(_REPORTS_DIR)
        if is_chosen or self.settings.getpriority(_REPORTS_DIR) == SETTINGS_PRIORITIES["cmdline"]:
            return None
        return job_folder(self.settings, self.arguments.scrapyds.get("_job", ""))

    def named_folder(self) -> Path | None:
        """Gives the run's folder without creating it, or None if it is to be a new, dated one."""
        return self._out or self.served_folder

    @cached_property
    def folder(self) -> Path:
        """The run's folder. It is created at its first use, so check the arguments before."""
        folder = self.named_folder()
        if folder is None:
            reports = local_path(str(self.settings[_REPORTS_DIR]), f"{_REPORTS_DIR}=")
            return new_folder(reports / self.name)
        with disk_errors(folder):
            objection = self.files.conflict_reason(folder)
            if objection:
                raise self.arguments.bad("out", objection)
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    @cached_property
    def terminal(self) -> Terminal:
        feeds = self.settings.getdict("FEEDS")
        return Terminal(stdout_is_taken=any(str(uri).startswith("stdout:") for uri in feeds))

    def progress(self, unit: str, done: int, total: int) -> Progress:
        """Starts a progress bar, or periodic lines where there is no terminal."""
        interval = self.settings.getfloat("WEBSTUDY_PROGRESS_INTERVAL")
        self._progress = Progress(unit, done, total, interval=interval)
        return self._progress

    def waiting_for(self, why: str) -> None:
        """Says in the progress line what holds the run up, until it is called with ""."""
        if self._progress:
            self._progress.show_wait(why)

    def report_fault(self, why: str) -> None:
        """Tells the user, once, of a fault on our side. The run goes on, and ends with status 3."""
        if why in self.faults:
            return
        self.faults.append(why)
        print_error(why)

    def give_up(self, why: str) -> None:
        """Reports a fault and stops the crawl. What is stored so far still gets its reports."""
        self.report_fault(why)
        if not self.is_closing():
            deferred_from_coro(self.crawler.engine.close_spider_async(reason="gave_up"))


RunType = TypeVar("RunType", bound=Run)


class _SpiderWithRun(Protocol):
    run: Any


class StudyPipeline(Generic[RunType]):
    """An item pipeline of the project's own, which works on a run.

    Its `process_item` gets each result of the spider's work, and also each record, which it must
    pass on untouched. Scrapy would close all pipelines at once, whereas these build on each other.
    So they have the methods below in place of `close_spider`, and the run calls those in order.
    """

    def __init__(self, run: RunType) -> None:
        self.run = run
        run.pipelines.append(self)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(cast(_SpiderWithRun, crawler.spider).run)

    def finish(self) -> None:
        """Completes its work after the last result, and before the last records are given."""

    def write_reports(self) -> None:
        """Writes the reports and sets `run.result_status`. It is called again after a fault."""

    def show_result(self) -> None:
        """Prints the result, once the reports are written and the feeds are stored."""
