"""The front page, and the forms on it that start a job."""

import asyncio
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aiohttp import web

from webstudy.pages.urls import web_url
from webstudy.runs.errors import BadInput
from webstudy.web.engines import EngineCatalogue, EngineOption, preselected
from webstudy.web.jobs import MAX_RUNNING, JobManager, TooManyJobs
from webstudy.web.responses import BAD_URL, MAX_TEXT, page, query_number
from webstudy.web.runs import ListedRun, list_runs

MAX_PAGES = 5000
RUNS_ON_A_PAGE = 50

_CHECKBOXES = ("recursive", "external")


class HomeRoutes:
    """Shows the forms and the runs. A form that is refused comes back as it was filled in."""

    def __init__(
        self, reports: Path, jobs: JobManager, engines: EngineCatalogue, token: str
    ) -> None:
        self._reports = reports
        self._jobs = jobs
        self._engines = engines
        self._token = token
        self._last_chosen: list[str] | None = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self.show),
            web.post("/check", self.check),
            web.post("/search", self.search),
        ]

    async def show(self, request: web.Request) -> web.Response:
        return await self._render(200, query_number(request, "page"))

    async def check(self, request: web.Request) -> web.Response:
        """Starts a link check."""
        form = await request.post()
        url = web_url(str(form.get("url", "")))
        if url is None:
            return await self.redisplay_form(request, 400, BAD_URL)
        if "@" in url.split("/")[2]:
            why = "A site with a login is checked from the terminal."
            return await self.redisplay_form(request, 400, why)
        choices = {name: str(int(name in form)) for name in _CHECKBOXES}
        arguments = {"url": url, "max_pages": str(MAX_PAGES), **choices}
        return await self._start(request, "charliespider", f"Checking {url}", arguments)

    async def search(self, request: web.Request) -> web.Response:
        """Starts a meta-search, which asks the chosen engines and no others."""
        form = await request.post()
        query = " ".join(str(form.get("q", "")).replace("\0", "").split())
        chosen = await _chosen_engines(request)
        try:
            options = self._engines.options()
            chosen = preselected(options) if chosen is None else chosen
            _validate_search(query, chosen, options)
        except BadInput as error:
            return await self.redisplay_form(request, 400, str(error))
        self._last_chosen = chosen
        arguments = {"q": query, "engines": ",".join(chosen)}
        if self._engines.config:
            arguments["config"] = str(self._engines.config)
        return await self._start(request, "metasearch", f"Searching for {query}", arguments)

    async def redisplay_form(self, request: web.Request, status: int, why: str) -> web.Response:
        """Shows the form that the request came from, with what was typed and why it is refused."""
        form = await request.post()
        if request.path == "/check":
            typed = {name: form.get(name, "") for name in ("url", *_CHECKBOXES)}
            return await self._render(status, 1, refused={"check": why}, **typed)
        chosen = await _chosen_engines(request)
        query = form.get("q", "")
        return await self._render(status, 1, refused={"search": why}, q=query, chosen=chosen)

    async def _start(
        self, request: web.Request, spider: str, title: str, arguments: Mapping[str, str]
    ) -> web.Response:
        try:
            key = self._jobs.start(spider, title, arguments)
        except TooManyJobs:
            why = f"{MAX_RUNNING} jobs are running already. Try again when one ends."
            return await self.redisplay_form(request, 503, why)
        raise web.HTTPSeeOther(f"/jobs/{key}")

    async def _render(self, status: int, number: int, /, **given: Any) -> web.Response:
        """Shows the forms, empty but for what is `given`, and one page of the list of runs."""
        values: dict[str, Any] = {"url": "", "q": "", "refused": {}, "chosen": self._last_chosen}
        values |= dict.fromkeys(_CHECKBOXES, True) | given
        try:
            values |= {"options": self._engines.options(), "bad_engines": ""}
        except BadInput as error:
            values |= {"options": [], "bad_engines": str(error)}
        if values["chosen"] is None:
            values["chosen"] = preselected(values["options"])
        values["jobs"] = {key: job for key, job in self._jobs.by_id.items() if not job.is_done}
        values |= {"token": self._token, "max_pages": MAX_PAGES}
        runs = await asyncio.to_thread(list_runs, self._reports)
        values |= _paginate(runs, number)
        # A run reads its files when the template asks about it.
        return await asyncio.to_thread(page, "front.html", status, **values)


async def _chosen_engines(request: web.Request) -> list[str] | None:
    """Names the engines that were ticked, or gives None if the form had no such field.

    Our form always sends one empty value, so that ticking none does not mean the usual ones.
    """
    form = await request.post()
    if "engines" not in form:
        return None
    return list(dict.fromkeys(str(name) for name in form.getall("engines") if name))


def _validate_search(query: str, chosen: list[str], options: list[EngineOption]) -> None:
    if not 0 < len(query) <= MAX_TEXT:
        raise BadInput(f"Give something to search for, in at most {MAX_TEXT} characters.")
    if not chosen:
        raise BadInput("Choose at least one engine.")
    reasons = {option.name: option.why_unusable for option in options}
    for name in chosen:
        why_unusable = reasons.get(name, "is not known here")
        if why_unusable:
            raise BadInput(f"The engine {name} {why_unusable}.")


def _paginate(found: list[ListedRun], number: int) -> dict[str, Any]:
    pages = math.ceil(len(found) / RUNS_ON_A_PAGE)
    number = max(1, min(number, pages))
    skipped = (number - 1) * RUNS_ON_A_PAGE
    shown = found[skipped : skipped + RUNS_ON_A_PAGE]
    return {"runs": shown, "count": len(found), "number": number, "pages": pages}
