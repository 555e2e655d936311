"""Puts the routes of `scrapy serve` together, and hands out the reports."""

import asyncio
import secrets
from pathlib import Path

from aiohttp import web

from webstudy.web import guards
from webstudy.web.engines import Engines
from webstudy.web.highlighting import Fetcher, Highlighting
from webstudy.web.home import Home
from webstudy.web.jobs import Jobs
from webstudy.web.labelling import Labelling
from webstudy.web.processes import CrawlProcesses
from webstudy.web.responses import errors_as_pages, page, refusal
from webstudy.web.runs import REPORT, run_at

_OUT_OF_DATE = (
    "Nothing has been done yet, as this form is out of date: the server has been restarted. "
    "If you sent it, send it again."
)
# It is added as a report is served, because on disk it would lead nowhere.
_WAY_BACK = b'\n<nav aria-label="Site"><p><a href="/">The front page, with all runs</a></p></nav>'


class Site:
    """Answers the visitors' requests: the forms, running crawls, reports and the highlighter."""

    def __init__(
        self, reports: Path, crawls: CrawlProcesses, engines: Engines, fetcher: Fetcher, host: str
    ) -> None:
        self._reports = reports
        self._crawls = crawls
        self._fetcher = fetcher
        self._host = host
        self._token = secrets.token_urlsafe()
        self._home = Home(reports, crawls, engines, self._token)

    def application(self) -> web.Application:
        middlewares = [errors_as_pages, guards.guard(self._host, self._token, self._ask_again)]
        application = web.Application(middlewares=middlewares, client_max_size=16 * 1024)
        application.on_response_prepare.append(guards.add_headers)
        application.add_routes(
            [
                *self._home.routes(),
                *Jobs(self._reports, self._crawls, self._token).routes(),
                *Labelling(self._reports, self._token).routes(),
                web.get("/highlight", Highlighting(self._fetcher).show),
                web.get("/reports/{run:.+}/{file}", self.file),
            ]
        )
        return application

    async def file(self, request: web.Request) -> web.StreamResponse:
        """Hands out a file of a run. All but report.html come as downloads."""
        run = run_at(self._reports, request.match_info["run"])
        name = request.match_info["file"]
        if run is None or name not in run.files:
            return refusal(404, "There is no such report. Stores and mirrors are not served.")
        if name != REPORT:
            headers = {"Content-Disposition": "attachment"}
            return web.FileResponse(run.folder / name, headers=headers)
        try:
            report = await asyncio.to_thread((run.folder / name).read_bytes)
        except OSError as error:
            return refusal(500, f"The report cannot be read: {error.strerror}.")
        body = report.replace(b"<main>", b"<main>" + _WAY_BACK, 1)
        return web.Response(body=body, content_type="text/html", charset="utf-8")

    async def _ask_again(self, request: web.Request) -> web.Response:
        """Shows a form from before a restart with today's token, for the user to send once more."""
        if request.match_info.http_exception:  # no form of ours is sent there
            raise request.match_info.http_exception
        if request.path in ("/check", "/search"):
            return await self._home.hand_back(request, 403, _OUT_OF_DATE)
        form = await request.post()
        fields = [(name, value) for name, value in form.items() if name != "token"]
        facts = {"reason": _OUT_OF_DATE, "path": request.path, "fields": fields}
        return page("send_again.html", 403, token=self._token, **facts)
