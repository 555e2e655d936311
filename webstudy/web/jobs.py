"""The page that shows a job's progress and stops it."""

import secrets
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from webstudy.web import guards
from webstudy.web.processes import CrawlProcesses
from webstudy.web.responses import page
from webstudy.web.runs import REPORT, Run, run_at

_SPIDERS = ("charliespider", "metasearch")


class Jobs:
    """Answers the requests under /jobs, also for a job that an earlier server started."""

    def __init__(self, reports: Path, crawls: CrawlProcesses, token: str) -> None:
        self._reports = reports
        self._crawls = crawls
        self._token = token

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/jobs/{id}", self.show),
            web.post("/jobs/{id}", self.stop),
            web.get("/jobs/{id}/progress", self.progress),
        ]

    async def show(self, request: web.Request) -> web.Response:
        """Shows how far a job has come or why it failed, or redirects to its complete report."""
        key = request.match_info["id"]
        job = self._crawls.by_id.get(key)
        run = self._run(key)
        progress = self._progress(key)
        if job is None and run is None:
            raise web.HTTPNotFound(text="There is no such job. Runs are listed on the front page.")
        if not progress and run and run.status == "complete":
            raise web.HTTPSeeOther(f"/reports/{quote(run.name)}/{REPORT}")
        nonce = secrets.token_urlsafe()
        facts = {"key": key, "job": job, "run": run, "progress": progress}
        response = page("job.html", token=self._token, nonce=nonce, **facts)
        response.headers["Content-Security-Policy"] = guards.for_a_page_with_a_script(nonce)
        return response

    async def progress(self, request: web.Request) -> web.Response:
        """Gives the progress as one line of text, with a Refresh header until the job has ended.

        The page's script asks for it. Without scripts a frame shows it, and only that reloads.
        """
        line = self._progress(request.match_info["id"])
        headers = {"Content-Security-Policy": guards.FOR_A_FRAME_OF_OURS}
        if line:
            headers["Refresh"] = "1"
        return web.Response(text=line or "It has ended.", headers=headers)

    async def stop(self, request: web.Request) -> web.Response:
        job = self._crawls.by_id.get(request.match_info["id"])
        if job:
            job.stop.set()
        raise web.HTTPSeeOther(request.rel_url)

    def _progress(self, key: str) -> str:
        """Says how far the job has come, or gives "" if it is not running."""
        job = self._crawls.by_id.get(key)
        if job is None:
            run = self._run(key)
            return "Working…" if run and run.status == "running" else ""
        if job.is_done:
            return ""
        return "Stopping…" if job.stop.is_set() else job.last_line or "Working…"

    def _run(self, key: str) -> Run | None:
        found = (run_at(self._reports, f"{spider}/{key}") for spider in _SPIDERS)
        return next(filter(None, found), None)
