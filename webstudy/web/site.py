"""The routes of `scrapy serve`."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from scrapy.http import Response

from webstudy.pages.headers import content_type_of
from webstudy.pages.urls import web_url
from webstudy.services import ServiceFailure
from webstudy.web import guards
from webstudy.web.highlighter import highlighted
from webstudy.web.labelling import Labelling
from webstudy.web.processes import MAX_RUNNING, Busy, CrawlProcess, CrawlProcesses
from webstudy.web.responses import page, refusal
from webstudy.web.runs import run_at, runs

MAX_HIGHLIGHTS = 4
MAX_PAGES = 5000
MAX_RUNS_LISTED = 200
MAX_TEXT = 300
MAX_WAIT = 45

_BAD_URL = "The address must start with http:// or https://."


class Site:
    """Answers the visitors' requests: the forms, running crawls, reports and the highlighter."""

    def __init__(
        self,
        reports: Path,
        crawls: CrawlProcesses,
        fetch: Callable[[str], Awaitable[Response]],
        host: str,
    ) -> None:
        self._reports, self._crawls, self._fetch, self._host = reports, crawls, fetch, host
        self._token = secrets.token_urlsafe()
        self._highlights = asyncio.Semaphore(MAX_HIGHLIGHTS)

    def application(self) -> web.Application:
        guard = guards.guard(self._host, self._token)
        application = web.Application(middlewares=[guard], client_max_size=16 * 1024)
        application.on_response_prepare.append(guards.add_headers)
        application.add_routes(
            [
                web.get("/", self.home),
                web.get("/highlight", self.highlight),
                web.post("/check", self.check),
                web.post("/search", self.search),
                web.get("/jobs/{id}", self.progress),
                web.post("/jobs/{id}", self.stop),
                web.get("/reports/{run:.+}/{file}", self.file),
                *Labelling(self._reports, self._token).routes(),
            ]
        )
        return application

    async def home(self, request: web.Request) -> web.Response:
        found = await asyncio.to_thread(runs, self._reports)
        running = {key: crawl for key, crawl in self._crawls.by_id.items() if not crawl.is_done}
        shown = {"runs": found[:MAX_RUNS_LISTED], "count": len(found), "running": running}
        return page("front.html", token=self._token, max_pages=MAX_PAGES, **shown)

    async def highlight(self, request: web.Request) -> web.Response:
        """Fetches the page at `url`, and shows it with `word` marked."""
        url, word = web_url(request.query.get("url", "")), request.query.get("word", "").strip()
        if url is None:
            return refusal(400, _BAD_URL)
        if not 0 < len(word) <= MAX_TEXT:
            return refusal(400, f"Give a word to mark, of at most {MAX_TEXT} characters.")
        if self._highlights.locked():
            return refusal(503, f"{MAX_HIGHLIGHTS} pages are being fetched already. Try again.")
        own_url = f"{request.scheme}://{request.host}/highlight"
        async with self._highlights:
            try:
                response = await asyncio.wait_for(self._fetch(url), MAX_WAIT)
            except TimeoutError:
                return refusal(504, f"The page did not come within {MAX_WAIT} seconds.", url)
            except ServiceFailure as failure:
                return _not_fetched(failure, url)
            fetched = response.body, content_type_of(response), response.url
            markup = await asyncio.to_thread(highlighted, *fetched, word, own_url)
        headers = {"Content-Security-Policy": guards.FOR_A_FETCHED_PAGE}
        body = markup.encode(errors="replace")
        return web.Response(body=body, content_type="text/html", charset="utf-8", headers=headers)

    async def check(self, request: web.Request) -> web.Response:
        """Starts a link check from the front page's form."""
        form = await request.post()
        url = web_url(str(form.get("url", "")))
        if url is None:
            return refusal(400, _BAD_URL)
        if "@" in url.split("/")[2]:
            return refusal(400, "A site with a login is checked from the terminal.")
        choices = {name: str(int(name in form)) for name in ("recursive", "external")}
        arguments = {"url": url, "max_pages": str(MAX_PAGES), **choices}
        return self._start("charliespider", f"Checking {url}", arguments)

    async def search(self, request: web.Request) -> web.Response:
        """Starts a meta-search from the front page's form."""
        query = " ".join(str((await request.post()).get("q", "")).replace("\0", "").split())
        if not 0 < len(query) <= MAX_TEXT:
            return refusal(400, f"Give something to search for, in at most {MAX_TEXT} characters.")
        return self._start("metasearch", f"Searching for {query}", {"q": query})

    async def progress(self, request: web.Request) -> web.Response:
        """Shows how far a crawl has come, and redirects to its report once it is complete."""
        crawl = self._crawl(request)
        run = run_at(self._reports, crawl.run) if crawl.is_done else None
        if run and crawl.exit_status in (0, 1):
            raise web.HTTPSeeOther(f"/reports/{quote(crawl.run)}/report.html")
        shown = page("job.html", job=crawl, run=run, token=self._token)
        if not crawl.is_done:
            shown.headers["Refresh"] = "1"
        return shown

    async def stop(self, request: web.Request) -> web.Response:
        self._crawl(request).stop.set()
        raise web.HTTPSeeOther(request.path)

    async def file(self, request: web.Request) -> web.StreamResponse:
        """Hands out a file of a run. All but report.html come as downloads."""
        run, name = run_at(self._reports, request.match_info["run"]), request.match_info["file"]
        if run is None or name not in run.files:
            return refusal(404, "There is no such report.")
        headers = {} if name == "report.html" else {"Content-Disposition": "attachment"}
        return web.FileResponse(self._reports / run.name / name, headers=headers)

    def _crawl(self, request: web.Request) -> CrawlProcess:
        crawl = self._crawls.by_id.get(request.match_info["id"])
        if crawl:
            return crawl
        raise web.HTTPNotFound(text="There is no such job. Finished runs are on the front page.")

    def _start(self, spider: str, title: str, arguments: dict[str, str]) -> web.Response:
        try:
            key = self._crawls.start(spider, title, arguments)
        except Busy:
            return refusal(503, f"{MAX_RUNNING} jobs are running already. Try again when one ends.")
        raise web.HTTPSeeOther(f"/jobs/{key}")


def _not_fetched(failure: ServiceFailure, url: str) -> web.Response:
    leg = failure.legs[-1]
    if leg.kind == "private":
        return refusal(403, "It leads to a private address. That needs --allow-private.")
    if leg.kind == "media_type":
        return refusal(502, f"It is not an HTML page: {leg.detail}.", url)
    return refusal(502, f"The page could not be fetched ({leg.kind}): {leg.detail}", url)
