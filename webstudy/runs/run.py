"""One run of a study: what its spider and its pipelines share, and the base of those pipelines."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES
from scrapy.utils.defer import deferred_from_coro

from webstudy.runs.arguments import Arguments
from webstudy.runs.folders import (
    RunFiles,
    leave_note,
    local_path,
    new_folder,
    remove_note,
    running_in,
)
from webstudy.runs.launching.scrapyd import job_folder
from webstudy.runs.limits import max_bytes
from webstudy.runs.status import ExitStatus
from webstudy.runs.store import disk_errors
from webstudy.runs.terminal import Progress, Terminal, print_error

logger = logging.getLogger(__name__)

_REPORTS_DIR = "WEBSTUDY_REPORTS_DIR"


class Run:
    """Holds a run's arguments, folder and faults. Each study adds its job and its store."""

    files: ClassVar[RunFiles] = RunFiles((), summary_keys=("status",))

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
        self.result_status: int | None = None
        """The exit status by the results alone. The pipeline that reports sets it."""
        self._progress: Progress | None = None

    def prepare(self) -> None:
        """Reads the arguments and opens the store, or raises `BadInput` or `CannotContinue`."""

    def records(self) -> Iterable[object]:
        """Gives the flat records for `-O` and the user's pipelines, once everything is stored."""
        return ()

    def mark_started(self) -> None:
        """Marks the run's folder as that of a run which is going on and has no report yet."""
        if "folder" in vars(self):  # a study that has not asked for a folder gets none
            logger.info("The run's folder is %s", self.folder)
            self.resources.enter_context(running_in(self.folder))
            leave_note(self.folder, self.arguments.given, faults=())

    def mark_finished(self) -> None:
        """Removes the mark of an unfinished run, or adds to it why there is no report."""
        if "folder" not in vars(self):
            return
        if self.result_status is None:
            leave_note(self.folder, self.arguments.given, self.faults)
        else:
            remove_note(self.folder)

    @property
    def exit_status(self) -> int:
        """The results decide it, unless there is a fault or no pipeline has reported them."""
        if self.faults or self.result_status is None:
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
