"""Puts the routes of `scrapy serve` together, and serves the reports."""

import asyncio
import secrets
from pathlib import Path

from aiohttp import web

from webstudy.runs.folders import SUMMARY
from webstudy.runs.writers import report_template
from webstudy.web import security
from webstudy.web.engines import EngineCatalogue
from webstudy.web.highlighting import HighlightFetcher, HighlightRoute
from webstudy.web.home import TEXT_FIELDS, HomeRoutes
from webstudy.web.jobs import JobManager, JobRoutes
from webstudy.web.labelling import LabelRoutes, refresh_report
from webstudy.web.responses import MAX_FORM_MEGABYTES, error_page, errors_as_pages, page
from webstudy.web.runs import REPORT, ListedRun, served_file
from webstudy.web.sampling import SampleRoutes, one_change_at_a_time

_OUT_OF_DATE = (
    "Nothing has been done yet, as this form is out of date: the server has been restarted. "
    "If you sent it, send it again."
)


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
            one_change_at_a_time(),
        ]
        max_bytes = MAX_FORM_MEGABYTES * 10**6
        application = web.Application(middlewares=middlewares, client_max_size=max_bytes)
        application.on_response_prepare.append(security.add_security_headers)
        application.add_routes(
            [
                *self._home.routes(),
                *JobRoutes(self._reports, self._jobs, self._token).routes(),
                *SampleRoutes(self._reports, self._token).routes(),
                *LabelRoutes(self._reports, self._token).routes(),
                web.get("/highlight", HighlightRoute(self._fetcher).show),
                web.get("/reports/{path:.+}", self.file),
            ]
        )
        return application

    async def file(self, request: web.Request) -> web.StreamResponse:
        """Serves a file of a run. A copy of a page is sandboxed, and data comes as a download."""
        found = served_file(self._reports, request.match_info["path"])
        if found is None:
            return error_page(404, "There is no such report. Stores and mirrors are not served.")
        run, path = found
        if path.parent != run.folder and path.suffix == ".html":
            policy = {"Content-Security-Policy": security.SAVED_PAGE_POLICY}
            return web.FileResponse(path, headers=policy)
        if path.name in (REPORT, SUMMARY):
            await refresh_report(run.folder)
        if path.name != REPORT:
            return web.FileResponse(path, headers={"Content-Disposition": "attachment"})
        try:
            body = await asyncio.to_thread(self._report_with_navigation, run)
        except OSError as error:
            return error_page(500, f"The report cannot be read: {error.strerror}.")
        return web.Response(body=body, content_type="text/html", charset="utf-8")

    def _report_with_navigation(self, run: ListedRun) -> bytes:
        navigation = report_template(__package__, "above_report.html").render(
            run=run, token=self._token, allows_private=self._jobs.allows_private
        )
        report = (run.folder / REPORT).read_bytes()
        return report.replace(b"<main>", f"<main>{navigation}".encode(errors="replace"), 1)

    async def _show_stale_form(self, request: web.Request) -> web.Response:
        """Shows a form from before a restart with today's token, for the user to send once more."""
        if request.match_info.http_exception:  # no form of ours is sent there
            raise request.match_info.http_exception
        if request.path in TEXT_FIELDS:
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
