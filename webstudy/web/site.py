"""Puts the routes of `scrapy serve` together, and serves the reports."""

import asyncio
import secrets
from pathlib import Path

from aiohttp import web

from webstudy.web import security
from webstudy.web.engines import EngineCatalogue
from webstudy.web.highlighting import HighlightFetcher, HighlightRoute
from webstudy.web.home import HomeRoutes
from webstudy.web.jobs import JobManager, JobRoutes
from webstudy.web.labelling import LabelRoutes
from webstudy.web.responses import error_page, errors_as_pages, page
from webstudy.web.runs import REPORT, run_at

_OUT_OF_DATE = (
    "Nothing has been done yet, as this form is out of date: the server has been restarted. "
    "If you sent it, send it again."
)
# It is added as a report is served, because on disk it would lead nowhere.
_WAY_BACK = b'\n<nav aria-label="WebApp"><p><a href="/">The front page, with all runs</a></p></nav>'


class WebApp:
    """Answers the visitors' requests: the forms, running jobs, reports and the highlighter."""

    def __init__(
        self,
        reports: Path,
        jobs: JobManager,
        engines: EngineCatalogue,
        fetcher: HighlightFetcher,
        host: str,
    ) -> None:
        self._reports = reports
        self._jobs = jobs
        self._fetcher = fetcher
        self._host = host
        self._token = secrets.token_urlsafe()
        self._home = HomeRoutes(reports, jobs, engines, self._token)

    def application(self) -> web.Application:
        """Builds the aiohttp application, with its middlewares and routes."""
        middlewares = [
            errors_as_pages,
            security.cross_site_guard(self._host, self._token, self._show_stale_form),
        ]
        application = web.Application(middlewares=middlewares, client_max_size=16 * 1024)
        application.on_response_prepare.append(security.add_security_headers)
        application.add_routes(
            [
                *self._home.routes(),
                *JobRoutes(self._reports, self._jobs, self._token).routes(),
                *LabelRoutes(self._reports, self._token).routes(),
                web.get("/highlight", HighlightRoute(self._fetcher).show),
                web.get("/reports/{run:.+}/{file}", self.file),
            ]
        )
        return application

    async def file(self, request: web.Request) -> web.StreamResponse:
        """Serves a file of a run. All but report.html come as downloads."""
        run = run_at(self._reports, request.match_info["run"])
        name = request.match_info["file"]
        if run is None or name not in run.files:
            return error_page(404, "There is no such report. Stores and mirrors are not served.")
        if name != REPORT:
            headers = {"Content-Disposition": "attachment"}
            return web.FileResponse(run.folder / name, headers=headers)
        try:
            report = await asyncio.to_thread((run.folder / name).read_bytes)
        except OSError as error:
            return error_page(500, f"The report cannot be read: {error.strerror}.")
        body = report.replace(b"<main>", b"<main>" + _WAY_BACK, 1)
        return web.Response(body=body, content_type="text/html", charset="utf-8")

    async def _show_stale_form(self, request: web.Request) -> web.Response:
        """Shows a form from before a restart with today's token, for the user to send once more."""
        if request.match_info.http_exception:  # no form of ours is sent there
            raise request.match_info.http_exception
        if request.path in ("/check", "/search"):
            return await self._home.redisplay_form(request, 403, _OUT_OF_DATE)
        form = await request.post()
        fields = [(name, value) for name, value in form.items() if name != "token"]
        return page(
            "send_again.html",
            403,
            token=self._token,
            reason=_OUT_OF_DATE,
            path=request.path,
            fields=fields,
        )
