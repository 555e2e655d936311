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

MAX_JOBS = 2
_REMEMBERED = 100
_SECONDS_TO_STOP = 20


class Busy(Exception):
    pass


@dataclass
class CrawlProcess:
    title: str
    run: str
    """Its folder, within that of all reports."""
    lines: deque[str] = field(default_factory=lambda: deque(maxlen=1))
    """The last that it said on stderr: its progress, or why it ended."""
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    is_done: bool = False
    exit_status: int | None = None


class CrawlProcesses:
    def __init__(self, reports: Path, settings: list[str], seconds: float) -> None:
        self.by_id: dict[str, CrawlProcess] = {}
        self._reports, self._seconds = reports, seconds
        self._settings = [*settings, "WEBSTUDY_PROGRESS_INTERVAL=0.5"]
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, spider: str, title: str, arguments: Mapping[str, str]) -> str:
        """Gives the job's id. Raises `Busy`."""
        if sum(not job.is_done for job in self.by_id.values()) >= MAX_JOBS:
            raise Busy
        for old in [key for key, job in self.by_id.items() if job.is_done][:-_REMEMBERED]:
            del self.by_id[old]
        key = f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}-{secrets.token_hex(3)}"
        job = self.by_id[key] = CrawlProcess(title, f"{spider}/{key}")
        given = {**arguments, "out": self._reports / job.run}
        words = [word for name, value in given.items() for word in ("-a", f"{name}={value}")]
        words += (word for setting in self._settings for word in ("-s", setting))
        self._tasks.add(task := asyncio.create_task(self._run(job, ["crawl", spider, *words])))
        task.add_done_callback(self._tasks.discard)
        return key

    async def stop_all(self) -> None:
        for job in self.by_id.values():
            job.stop.set()
        await asyncio.gather(*self._tasks)

    async def _run(self, job: CrawlProcess, words: list[str]) -> None:
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "webstudy", *words),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,  # Ctrl-C and our own signal would count as two
            )
            watch = asyncio.create_task(self._end_in_time(job, process))
            assert process.stderr is not None
            while chunk := await process.stderr.read(65536):
                job.lines.extend(chunk.decode(errors="replace").strip().splitlines())
            job.exit_status = await process.wait()
            watch.cancel()
        except OSError as error:
            job.lines.append(f"it could not be started: {error.strerror}")
        finally:
            job.is_done = True

    async def _end_in_time(self, job: CrawlProcess, process: asyncio.subprocess.Process) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(job.stop.wait(), self._seconds)
        job.stop.set()
        with suppress(ProcessLookupError):
            process.terminate()  # it writes the reports of what it has
            await asyncio.sleep(_SECONDS_TO_STOP)
            process.kill()
