"""Jobs: the censuses, link checks and searches that the forms start, each a `scrapy crawl`.

`JobManager` runs the child processes, and `JobRoutes` shows their progress, and stops or
resumes them.
"""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from webstudy.runs.folders import leave_note
from webstudy.runs.launching import child
from webstudy.runs.terminal import ERROR_PREFIX
from webstudy.runs.writers import write_json
from webstudy.web import security
from webstudy.web.census_form import CensusForm
from webstudy.web.responses import page
from webstudy.web.runs import REPORT, STOP_NOTE, ListedRun, RunState, run_at

MAX_RUNNING = 2
CENSUS = "tablecensus"
BUSY = f"{MAX_RUNNING} jobs are running already. Try again when one ends."

_FINISHED_JOBS_KEPT = 100
_SPIDERS = (CENSUS, "charliespider", "metasearch")


def new_job_id() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}-{secrets.token_hex(3)}"


@dataclass
class WebJob:
    """The state of one job, as its page shows it."""

    title: str
    run: str
    """The run's folder, relative to the folder of all reports."""
    arguments: Mapping[str, str]
    last_line: str = ""
    """The last line that it wrote to stderr: its progress, or why it ended."""
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    is_done: bool = False
    why_stopped: str = "It was stopped."
    faults: list[str] = field(default_factory=list)
    """Its latest error message, or else why it ended before it had made its folder."""


class JobManager:
    """Starts jobs as child processes, and stops each that runs for over `seconds`."""

    def __init__(
        self, reports: Path, settings: list[str], seconds: float, allows_private: bool
    ) -> None:
        self.by_id: dict[str, WebJob] = {}
        self.seconds = seconds
        self.allows_private = allows_private
        self._reports = reports
        # With an interval, the last steps before a long wait would not be told.
        self._settings = [*settings, "WEBSTUDY_PROGRESS_INTERVAL=0"]
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def running(self) -> dict[str, WebJob]:
        return {key: job for key, job in self.by_id.items() if not job.is_done}

    @property
    def is_busy(self) -> bool:
        """True if no further job may be started now."""
        return len(self.running) >= MAX_RUNNING

    def census_folder(self, key: str) -> Path:
        return self._reports / CENSUS / key

    def start_census(self, key: str, form: CensusForm) -> None:
        """Begins or resumes the census whose form is saved in its folder."""
        self.start(key, CENSUS, form.title, form.arguments(self.census_folder(key)))

    def start(self, key: str, spider: str, title: str, arguments: Mapping[str, str]) -> None:
        """Starts a job with the id `key`. The caller must see to it that it is not `is_busy`."""
        finished = [each for each, job in self.by_id.items() if job.is_done]
        for old in finished[:-_FINISHED_JOBS_KEPT]:
            del self.by_id[old]
        job = WebJob(title, f"{spider}/{key}", arguments)
        self.by_id[key] = job
        given = {**arguments, "out": str(self._reports / job.run)}
        command = child.crawl_line(spider, map("=".join, given.items()), self._settings)
        task = asyncio.create_task(self._run(job, command))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def stop_all(self) -> None:
        """Tells every job to stop, and waits until all have ended."""
        for job in self.by_id.values():
            job.stop.set()
        await asyncio.gather(*self._tasks)

    async def _run(self, job: WebJob, command: bytes) -> None:
        try:
            process = await asyncio.create_subprocess_exec(
                *child.COMMAND,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,  # or it would get Ctrl-C as well as our own stop
            )
            assert process.stdin is not None
            process.stdin.write(command)
            watch = asyncio.create_task(self._stop_on_request_or_timeout(job, process))
            assert process.stderr is not None
            while chunk := await process.stderr.read(65536):
                for line in chunk.decode(errors="replace").strip().splitlines():
                    job.last_line = line.removeprefix(ERROR_PREFIX)
                    if line.startswith(ERROR_PREFIX):
                        job.faults = [job.last_line]
            exit_status = await process.wait()
            watch.cancel()
            why = _why_it_has_no_folder(job, exit_status)
        except OSError as error:
            why = f"the job could not be started: {error.strerror}"
        finally:
            job.is_done = True
        if run_at(self._reports, job.run) is None:
            job.faults = job.faults or [why]
            leave_note(self._reports / job.run, job.arguments, job.faults)
        if job.stop.is_set():
            with suppress(OSError):
                write_json(self._reports / job.run / STOP_NOTE, {"why": job.why_stopped})

    async def _stop_on_request_or_timeout(
        self, job: WebJob, process: asyncio.subprocess.Process
    ) -> None:
        try:
            await asyncio.wait_for(job.stop.wait(), self.seconds)
        except TimeoutError:
            limit = f"{self.seconds:,.10g} seconds (WEBSTUDY_JOB_TIMEOUT)"
            job.why_stopped = f"It ran out of time: a job may take {limit}."
            job.stop.set()
        assert process.stdin is not None
        process.stdin.close()  # it stops, and writes the reports of what it has
        await asyncio.sleep(child.SECONDS_TO_STOP)
        with suppress(ProcessLookupError):
            process.kill()


def _why_it_has_no_folder(job: WebJob, exit_status: int) -> str:
    if job.stop.is_set():
        return "the job was stopped before it had begun"
    if exit_status < 0:
        return "the job was killed before it had begun"
    return job.last_line or f"the job ended with exit status {exit_status}"


class JobRoutes:
    """Answers the requests under /jobs, also for a job that an earlier server started."""

    def __init__(self, reports: Path, jobs: JobManager, token: str) -> None:
        self._reports = reports
        self._jobs = jobs
        self._token = token

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/jobs/{id}", self.show),
            web.post("/jobs/{id}", self.stop),
            web.get("/jobs/{id}/progress", self.progress),
            web.post("/jobs/{id}/resume", self.resume),
        ]

    async def show(self, request: web.Request) -> web.Response:
        """Shows how far a job has come or why it failed, or redirects to its complete report."""
        key = request.match_info["id"]
        job = self._jobs.by_id.get(key)
        run = self._run(key)
        progress = self._progress(key)
        if job is None and run is None:
            raise web.HTTPNotFound(text="There is no such job. Runs are listed on the front page.")
        if not progress and run and run.status == RunState.COMPLETE:
            raise web.HTTPSeeOther(f"/reports/{quote(run.name)}/{REPORT}")
        nonce = secrets.token_urlsafe()
        response = page(
            "job.html",
            token=self._token,
            nonce=nonce,
            key=key,
            job=job,
            run=run,
            progress=progress,
            allows_private=self._jobs.allows_private,
        )
        response.headers["Content-Security-Policy"] = security.script_policy(nonce)
        return response

    async def progress(self, request: web.Request) -> web.Response:
        """Returns the progress as one line of text, with a Refresh header until the job has ended.

        The page's script asks for it. Without scripts a frame shows it, and only that reloads.
        """
        line = self._progress(request.match_info["id"])
        headers = {"Content-Security-Policy": security.OWN_FRAME_POLICY}
        if line:
            headers["Refresh"] = "1"
        return web.Response(text=line or "It has ended.", headers=headers)

    async def stop(self, request: web.Request) -> web.Response:
        job = self._jobs.by_id.get(request.match_info["id"])
        if job:
            job.stop.set()
        raise web.HTTPSeeOther(request.rel_url)

    async def resume(self, request: web.Request) -> web.Response:
        """Goes on with a census that has broken off, unless that has been done already."""
        key = request.match_info["id"]
        run = self._run(key)
        if run is None or run.form is None:
            raise web.HTTPNotFound(text="No such census was begun here.")
        if run.can_be_resumed and key not in self._jobs.running:
            if self._jobs.is_busy:
                raise web.HTTPServiceUnavailable(text=BUSY)
            self._jobs.start_census(key, run.form)
        raise web.HTTPSeeOther(f"/jobs/{key}")

    def _progress(self, key: str) -> str:
        """Says how far the job has come, or gives "" if it is not running."""
        job = self._jobs.by_id.get(key)
        if job is None:
            run = self._run(key)
            return "Working…" if run and run.status == RunState.RUNNING else ""
        if job.is_done:
            return ""
        return "Stopping…" if job.stop.is_set() else job.last_line or "Working…"

    def _run(self, key: str) -> ListedRun | None:
        found = (run_at(self._reports, f"{spider}/{key}") for spider in _SPIDERS)
        return next(filter(None, found), None)
