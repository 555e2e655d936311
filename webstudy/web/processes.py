"""The checks and searches that visitors start, each a `scrapy crawl` of its own."""

import asyncio
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from webstudy.runs.unfinished import leave_note
from webstudy.web import tethered
from webstudy.web.runs import run_at

MAX_RUNNING = 2
_REMEMBERED = 100
_AN_ERROR = "webstudy: "


class Busy(Exception):
    """As many crawls as are allowed at once are running already."""


@dataclass
class CrawlProcess:
    """The state of one check or search, as its page shows it."""

    title: str
    run: str
    """The run's folder, relative to the folder of all reports."""
    arguments: Mapping[str, str]
    last_line: str = ""
    """The last line that it wrote to stderr: its progress, or why it ended."""
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    is_done: bool = False
    ran_out_after: float = 0
    """The time limit in seconds, if that is what stopped it."""
    faults: list[str] = field(default_factory=list)
    """Its latest error message, or else why it ended before it had made its folder."""


class CrawlProcesses:
    """Starts crawls as child processes, and stops each that runs for over `seconds`."""

    def __init__(self, reports: Path, settings: list[str], seconds: float) -> None:
        self.by_id: dict[str, CrawlProcess] = {}
        self._reports = reports
        self._seconds = seconds
        self._settings = [*settings, "WEBSTUDY_PROGRESS_INTERVAL=0.5"]
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, spider: str, title: str, arguments: Mapping[str, str]) -> str:
        """Starts a crawl and returns its id, or raises `Busy` if too many are running."""
        if sum(not crawl.is_done for crawl in self.by_id.values()) >= MAX_RUNNING:
            raise Busy
        for old in [key for key, crawl in self.by_id.items() if crawl.is_done][:-_REMEMBERED]:
            del self.by_id[old]
        key = f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}-{secrets.token_hex(3)}"
        crawl = self.by_id[key] = CrawlProcess(title, f"{spider}/{key}", arguments)
        given = {**arguments, "out": self._reports / crawl.run}
        words = [word for name, value in given.items() for word in ("-a", f"{name}={value}")]
        words += (word for setting in self._settings for word in ("-s", setting))
        task = asyncio.create_task(self._run(crawl, ["crawl", spider, *words]))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return key

    async def stop_all(self) -> None:
        """Tells every crawl to stop, and waits until all have ended."""
        for crawl in self.by_id.values():
            crawl.stop.set()
        await asyncio.gather(*self._tasks)

    async def _run(self, crawl: CrawlProcess, words: list[str]) -> None:
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", tethered.__name__, *words),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,  # or it would get Ctrl-C as well as our own stop
            )
            watch = asyncio.create_task(self._end_in_time(crawl, process))
            assert process.stderr is not None
            while chunk := await process.stderr.read(65536):
                for line in chunk.decode(errors="replace").strip().splitlines():
                    crawl.last_line = line.removeprefix(_AN_ERROR)
                    if line.startswith(_AN_ERROR):
                        crawl.faults = [crawl.last_line]
            exit_status = await process.wait()
            watch.cancel()
            why = _why_without_a_report(crawl, exit_status)
        except OSError as error:
            why = f"the job could not be started: {error.strerror}"
        finally:
            crawl.is_done = True
        if run_at(self._reports, crawl.run) is None:
            crawl.faults = crawl.faults or [why]
            leave_note(self._reports / crawl.run, crawl.arguments, crawl.faults)

    async def _end_in_time(self, crawl: CrawlProcess, process: asyncio.subprocess.Process) -> None:
        try:
            await asyncio.wait_for(crawl.stop.wait(), self._seconds)
        except TimeoutError:
            crawl.ran_out_after = self._seconds
            crawl.stop.set()
        assert process.stdin is not None
        process.stdin.close()  # it stops, and writes the reports of what it has
        await asyncio.sleep(tethered.SECONDS_TO_STOP)
        with suppress(ProcessLookupError):
            process.kill()


def _why_without_a_report(crawl: CrawlProcess, exit_status: int) -> str:
    if crawl.stop.is_set():
        return "the job was stopped before it had begun"
    if exit_status < 0:
        return "the job was killed before it had begun"
    return crawl.last_line or f"the job ended with exit status {exit_status}"
