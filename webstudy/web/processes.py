"""The checks and searches that visitors start, each a `scrapy crawl` of its own."""

import asyncio
import secrets
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

MAX_RUNNING = 2
_REMEMBERED = 100
_SECONDS_TO_STOP = 20


class Busy(Exception):
    """As many crawls as are allowed at once are running already."""


@dataclass
class CrawlProcess:
    """The state of one check or search, as its page shows it."""

    title: str
    run: str
    """The run's folder, relative to the folder of all reports."""
    lines: deque[str] = field(default_factory=lambda: deque(maxlen=1))
    """The last line that it wrote to stderr: its progress, or why it ended."""
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    is_done: bool = False
    exit_status: int | None = None


class CrawlProcesses:
    """Starts crawls as child processes, and stops each that runs for over `seconds`."""

    def __init__(self, reports: Path, settings: list[str], seconds: float) -> None:
        self.by_id: dict[str, CrawlProcess] = {}
        self._reports, self._seconds = reports, seconds
        self._settings = [*settings, "WEBSTUDY_PROGRESS_INTERVAL=0.5"]
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, spider: str, title: str, arguments: Mapping[str, str]) -> str:
        """Starts a crawl and returns its id, or raises `Busy` if too many are running."""
        if sum(not crawl.is_done for crawl in self.by_id.values()) >= MAX_RUNNING:
            raise Busy
        for old in [key for key, crawl in self.by_id.items() if crawl.is_done][:-_REMEMBERED]:
            del self.by_id[old]
        key = f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}-{secrets.token_hex(3)}"
        crawl = self.by_id[key] = CrawlProcess(title, f"{spider}/{key}")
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
                *(sys.executable, "-m", "webstudy", *words),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,  # or it would get Ctrl-C as well as our own signal
            )
            watch = asyncio.create_task(self._end_in_time(crawl, process))
            assert process.stderr is not None
            while chunk := await process.stderr.read(65536):
                crawl.lines.extend(chunk.decode(errors="replace").strip().splitlines())
            crawl.exit_status = await process.wait()
            watch.cancel()
        except OSError as error:
            crawl.lines.append(f"it could not be started: {error.strerror}")
        finally:
            crawl.is_done = True

    async def _end_in_time(self, crawl: CrawlProcess, process: asyncio.subprocess.Process) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(crawl.stop.wait(), self._seconds)
        crawl.stop.set()
        with suppress(ProcessLookupError):
            process.terminate()  # it writes the reports of what it has
            await asyncio.sleep(_SECONDS_TO_STOP)
            process.kill()
